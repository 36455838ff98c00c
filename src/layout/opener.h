/* What a layout needs while it fills in a dataset. */
#ifndef RF_LAYOUT_OPENER_H
#define RF_LAYOUT_OPENER_H

#include "column/concat.h"
#include "column/image.h"
#include "dataset/dataset.h"
#include "format/video/video.h"
#include "io/folder.h"
#include "layout/description.h"

typedef struct rf_opener {
    rf_dataset *dataset;
    const rf_dataset_opts *opts;
    rf_plan *plan; /* its index may block */
    rf_error *err;
    rf_description *described; /* from the options, or else from the folder */
    bool may_enter; /* the source is what the user named, and may stand for something in it */
    const rf_names *entries; /* of the source, if it is a folder that can be listed; else none */
    rf_container *container; /* if the source is one */
    uint64_t sample_row;     /* whose value tells whether a column holds images */
} rf_opener;

/* detect.c: finds what reads the dataset's source, and has it fill in the dataset. */
rf_status rf_opener_detect(const rf_opener *o);
/* The same for a source inside it, which becomes the dataset's own. It takes that over, and it is
 * NULL if memory ran out. */
rf_status rf_opener_enter(const rf_opener *o, rf_source *inner);
/* container.c: the same for a source of this format. RF_DECLINED if it is not. */
rf_status rf_opener_open_as(const rf_opener *o, const rf_container_format *format, bool is_folder);
/* files.c: the files that match a pattern, end to end. */
rf_status rf_opener_open_files(const rf_opener *o, const char *pattern);
/* The same for several files of a folder, if the name of the first shows that they cannot be
 * versions or splits of one dataset. Else RF_DECLINED. */
rf_status rf_opener_open_series(const rf_opener *o, const char *first);

/* open.c: one of the dataset's files as a dataset that is not sealed. It may run on any thread. */
rf_status rf_opener_open_part(const rf_opener *o, rf_source *source, rf_dataset **out,
                              rf_error *err);

/* choice.c */
/* For each episode, whether the options keep it. Free the list also if this fails. */
rf_status rf_opener_choose_episodes(const rf_opener *o, uint8_t **out);
rf_status rf_opener_apply_choices(const rf_opener *o);

/* attributes.c: takes what writers have left in the attributes of this group, if it is there. */
rf_status rf_opener_add_attributes(const rf_opener *o, const char *group);

/* stored.c: these come once the episodes and the columns are there. Splits name episodes by these
 * ids, which ascend, or without them by their places. */
rf_status rf_opener_apply_stored(const rf_opener *o, rf_cursor text, const int64_t *ids);
/* From a string, or from an array of its bytes. */
rf_status rf_opener_read_stored(const rf_opener *o, const rf_column *column);
/* `count` if it is not among them. */
size_t rf_place_of_id(const int64_t *ids, size_t count, int64_t id);

/* opener.c */
typedef rf_status rf_parse_fn(void *user, rf_cursor bytes, rf_error *err);
/* Parses a file in the dataset's folder. RF_ABSENT if there is none. */
rf_status rf_opener_read_file(const rf_opener *o, const char *name, rf_parse_fn *parse, void *user);
rf_status rf_opener_describe_video(const rf_opener *o, const rf_video_file *file,
                                   rf_video_info *out);
/* For an array of any kind. The format stays RF_IMAGE_NONE unless its rows are images' files. */
rf_status rf_opener_find_images(const rf_opener *o, const char *name, const rf_column *column,
                                bool is_bgr, rf_image_info *info);
/* A new reference: to the images, or with no format to the column itself. */
rf_status rf_opener_decode(rf_column *column, rf_image_info info, rf_column **out, rf_error *err);
/* Adds it as those two make it. */
rf_status rf_opener_add_array(const rf_opener *o, const char *name, rf_column *column, bool is_bgr);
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
/* Takes over a column of bytes, and adds it as images if its first row that is not null is one.
 * Unless `keep_grey`, 8-bit grey becomes RGB. */
rf_status rf_opener_add_bytes(const rf_opener *o, const char *name, rf_column *bytes,
                              bool keep_grey);
/* Adds a column with a video for each episode. The episodes lie end to end. */
rf_status rf_opener_add_videos(const rf_opener *o, const char *name, const rf_video_file *files);

/* A column of each episode's part, end to end. An empty episode may make none. */
rf_status rf_opener_join(const rf_opener *o, rf_part_fn *make, const void *user, rf_column **out);

#endif
