/* What a layout needs while it fills in a dataset. */
#ifndef RF_LAYOUT_OPENER_H
#define RF_LAYOUT_OPENER_H

#include "column/concat.h"
#include "column/image.h"
#include "dataset/dataset.h"
#include "format/video/video.h"
#include "io/folder.h"
#include "layout/description.h"

/* What its name and its neighbours say that a file is. */
typedef enum rf_file_role {
    RF_FILE_ALONE,
    RF_FILE_IN_SERIES, /* it holds whole episodes, unless ids say otherwise */
    RF_FILE_IS_PART,   /* of a table that was cut anywhere */
    RF_FILE_IS_EPISODE,
} rf_file_role;

typedef struct rf_opener {
    rf_dataset *dataset;
    const rf_dataset_opts *opts;
    rf_plan *plan; /* its index may block */
    rf_error *err;
    rf_description *described; /* from the options, or else from the folder */
    const char *pattern; /* what followed the source in the user's path, if that had wildcards */
    const char *member;  /* and what followed it, if it is an archive */
    uint32_t archives;   /* that have been entered */
    struct rf_episode_table *table; /* the user's, or NULL */
    bool may_enter; /* the source is what the user named, and may stand for something in it */
    const rf_names *entries; /* of the source, if it is a folder that can be listed; else none */
    rf_container *container; /* if the source is one */
    const rf_names *members; /* of a folder whose files are to be one container */
    rf_file_role role;
    bool is_as_stored;   /* with no log joined to it, and no names or shapes given back */
    uint64_t sample_row; /* whose value tells whether a column holds images */
} rf_opener;

/* detect.c: finds what reads the dataset's source, and has it fill in the dataset. */
rf_status rf_opener_detect(const rf_opener *o);
/* The same for a source inside it, which becomes the dataset's own. It takes that over, and it is
 * NULL if memory ran out. */
rf_status rf_opener_enter(const rf_opener *o, rf_source *inner);
/* container.c: the same for a source of this format. RF_DECLINED if it is not. */
rf_status rf_opener_open_as(const rf_opener *o, const rf_container_format *format, bool is_folder);
/* folder/contents.c: the files that match a pattern, end to end. */
rf_status rf_opener_open_matches(const rf_opener *o, const char *pattern);
/* A folder with no layout of its own stands for the data that is in it. */
rf_status rf_opener_open_contents(const rf_opener *o);

/* open.c: one of the dataset's files as a dataset that is not sealed. It may run on any thread. */
rf_status rf_opener_open_part(const rf_opener *o, rf_source *source, rf_file_role role,
                              rf_dataset **out, rf_error *err);

/* For a writer. `layout` may be NULL. */
rf_status rf_dataset_open_as_stored(const char *path, const char *layout, rf_dataset **out,
                                    rf_error *err);

/* forms.c: gives the columns the names and shapes that they had before a writer stored them. */
rf_status rf_opener_restore_forms(const rf_opener *o);

/* declared.c: gives the columns the shapes, kinds and ranges that the description declares. */
rf_status rf_opener_apply_declarations(const rf_opener *o);
/* Adds to the former layout for the columns that have another shape or kind than they had. */
void rf_opener_note_former_columns(const rf_opener *o);
/* For a layout that is about to add a column which it used to leave out. */
void rf_opener_note_former_list(const rf_opener *o);
/* Replaces a column with a view that is, or is not, of images. */
rf_status rf_opener_declare_kind(const rf_opener *o, rf_named_column *named, bool is_image);

/* choice.c */
/* For each episode, whether the options keep it. Free the list also if this fails. */
rf_status rf_opener_choose_episodes(const rf_opener *o, uint8_t **out);
rf_status rf_opener_apply_choices(const rf_opener *o);

/* attributes.c: takes what writers have left in the attributes of this group, if it is there. */
rf_status rf_opener_add_attributes(const rf_opener *o, const char *group);

/* episode_data.c: the attributes of each episode's group, or of a file that is one episode. */
rf_status rf_opener_add_episode_attributes(const rf_opener *o);
/* Takes over a column with a row for each episode, which the layout does not depend on. */
rf_status rf_opener_add_episode_data(const rf_opener *o, const char *name, rf_column *column);

/* stored.c: these come once the episodes and the columns are there. Splits name episodes by these
 * ids, which ascend, or without them by their places. */
rf_status rf_opener_apply_stored(const rf_opener *o, rf_cursor text, const int64_t *ids);
/* From a string, or from an array of its bytes. */
rf_status rf_opener_read_stored(const rf_opener *o, const rf_column *column);
/* `count` if it is not among them. */
size_t rf_place_of_id(const int64_t *ids, size_t count, int64_t id);

/* images.c */
/* For an array of any kind. The format stays RF_IMAGE_NONE unless its rows are images' files. */
rf_status rf_opener_find_images(const rf_opener *o, const char *name, const rf_column *column,
                                bool is_bgr, rf_image_info *info);
/* A new reference: to the images, or with no format to the column itself. */
rf_status rf_opener_decode(rf_column *column, rf_image_info info, rf_column **out, rf_error *err);
/* Takes over a column of bytes, and adds it as images if it holds them. Of `how`, the info is
 * filled in. Unless it is flat or makes floats, 8-bit grey becomes RGB. */
rf_status rf_opener_add_bytes(const rf_opener *o, const char *name, rf_column *bytes,
                              rf_image_reading how);

/* opener.c */
typedef rf_status rf_parse_fn(void *user, rf_cursor bytes, rf_error *err);
/* Parses a file in the dataset's folder. RF_ABSENT if there is none. */
rf_status rf_opener_read_file(const rf_opener *o, const char *name, rf_parse_fn *parse, void *user);
rf_status rf_opener_read_json(const rf_opener *o, const char *name, json_t **out);
rf_status rf_opener_describe_video(const rf_opener *o, const rf_video_file *file,
                                   rf_video_info *out);

/* For the video that a column is to be like: makes deep grey RGB if that is asked for. */
void rf_opener_settle_grey(const rf_opener *o, rf_video_info *like);

/* The name of the layout that is asked for, or NULL. */
static inline const char *rf_opener_asked_layout(const rf_opener *o)
{
    return o->opts->layout ? o->opts->layout : o->described->name;
}

/* Whether a column of this name, before any renaming, may be among those that are asked for. */
bool rf_opener_wants(const rf_opener *o, const char *column);
/* Sets the layout, and fails if another was asked for. */
rf_status rf_opener_set_layout(const rf_opener *o, const char *layout);
bool rf_opener_is_raw(const rf_opener *o, const char *column);
/* For a layout whose episodes are whichever files it finds. */
void rf_opener_note_listing(const rf_opener *o);
/* Gives the source a size. */
rf_status rf_opener_probe(const rf_opener *o, const rf_source *source);
/* Takes over the column. */
rf_status rf_opener_add(const rf_opener *o, const char *name, rf_column *column);
/* Turns the last error into a skipped column, if it is only about a feature. */
rf_status rf_opener_skip_unsupported(const rf_opener *o, const char *name, rf_status status);
/* Adds a column with a video for each episode. The episodes lie end to end. */
rf_status rf_opener_add_videos(const rf_opener *o, const char *name, const rf_video_file *files);

/* A column of each episode's part, end to end. An empty episode may make none. */
rf_status rf_opener_join(const rf_opener *o, rf_part_fn *make, const void *user, rf_column **out);

#endif
