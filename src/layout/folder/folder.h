/* A folder with no layout of its own. Its *series* is the containers that make the dataset, and a
 * *recording* is one camera's view of one episode: a video, or numbered images. */
#ifndef RF_LAYOUT_FOLDER_FOLDER_H
#define RF_LAYOUT_FOLDER_FOLDER_H

#include "layout/folder/inventory.h"

/* series.c */

/* Marks the containers that belong together as used. It may be one, or none. Fails if it is not
 * clear which they are. */
rf_status rf_choose_series(const rf_opener *o, rf_inventory *inventory);
rf_file_role rf_role_of_file(const char *path);
/* The length of the word in a path that says which split the file is of, or 0. */
size_t rf_find_split_word(const char *path, const char **out);

/* patterns.c: adds the paths that match a pattern, in natural order. Free them also if this fails.
 */
rf_status rf_find_files(const rf_opener *o, const char *pattern, rf_names *out);
/* Whether so much of a name has a list such as "{000..099}". */
bool rf_has_brace_list(const char *name, size_t length);

/* files.c */

/* These files of the dataset's folder, end to end. `homes` gets a path for each episode, which says
 * where it lies and what its number is. */
rf_status rf_open_files(const rf_opener *o, const rf_names *paths, rf_names *homes);
/* The same of a dataset whose episodes are all in one container, which is in `folder`: "" or a path
 * with a slash at its end. */
rf_status rf_add_homes(const rf_dataset *dataset, const char *folder, size_t length,
                       rf_names *homes, rf_error *err);

/* recordings.c */

#define RF_UNKNOWN UINT64_MAX

typedef struct rf_recording {
    char *name;          /* its path, less the suffix and a frame's number */
    size_t first, count; /* among the files */
    rf_video_file video; /* with no source for images */
    char *camera;        /* NULL until it has been given one, and an episode */
    uint64_t episode;
    uint64_t frames; /* RF_UNKNOWN until it is measured, or if that failed */
    rf_video_info info;
} rf_recording;

typedef struct rf_recordings {
    RF_VEC(rf_recording) all;
    RF_VEC(rf_item *) files;
} rf_recordings;

/* Videos first, in the inventory's order. Free them also if this fails. */
rf_status rf_recordings_find(const rf_opener *o, rf_inventory *inventory, rf_recordings *out);
void rf_recordings_free(rf_recordings *recordings);
/* Gives it a camera's name, from which words that name nothing are taken out. */
rf_status rf_recording_assign(rf_recording *recording, uint64_t episode, const char *words,
                              rf_error *err);

#define RF_UNNAMED_CAMERA "pixels"

/* measure.c: counts the frames of those that have a camera: all of them, or those that are wanted
 * and not damaged. */
rf_status rf_recordings_measure(const rf_opener *o, rf_recordings *recordings, bool needs_all);

/* collection.c: for videos that are an episode each. */

/* Leaves only those that the episode table has, renumbers them, and lists their rows there. */
rf_status rf_collection_keep_listed(const rf_opener *o, rf_recordings *recordings, uint64_t *rows,
                                    uint64_t *episodes);
/* Adds the episode data. `rows` is NULL if there is no table. */
rf_status rf_collection_describe(const rf_opener *o, const rf_recordings *recordings,
                                 const uint64_t *rows);
/* The same for a dataset that is one video. */
rf_status rf_collection_describe_one(const rf_opener *o, const rf_video_info *info);

/* pairing.c: gives recordings to the episodes, by their folders and their numbers. */
rf_status rf_pair_recordings(const rf_opener *o, const rf_names *homes, rf_recordings *recordings);

/* droid.c. The first comes before the recordings are measured, and the second after. */
rf_status rf_droid_name_cameras(const rf_opener *o, const rf_inventory *inventory,
                                rf_recordings *recordings);
void rf_droid_trim_episodes(const rf_opener *o, const rf_recordings *recordings);
/* If so its episode's length depends on it, whether or not it is wanted. */
bool rf_droid_has_recorded(const rf_recording *recording);

/* cameras.c: adds a column for each camera that fits the episodes, and says why the others are left
 * out. Returns in `added` how many there are. */
rf_status rf_add_cameras(const rf_opener *o, rf_recordings *recordings, size_t *added);
/* Unless the episode has a video's times already. */
rf_status rf_set_video_clock(rf_dataset *dataset, uint64_t episode, const rf_video_file *file,
                             const rf_video_info *info, rf_error *err);

/* media.c */
bool rf_is_layout_of_recordings(const char *name);
/* Recordings with no arrays beside them. RF_DECLINED if there are none. Those that a pattern
 * has matched are an episode each, whatever their names. */
rf_status rf_open_recordings(const rf_opener *o, rf_recordings *recordings, bool are_matches);

#endif
