/* What people mean by the names of files, groups and arrays. Each takes `length` bytes of a name.
 */
#ifndef RF_LAYOUT_NAMING_H
#define RF_LAYOUT_NAMING_H

#include "base/text.h"

#define RF_DIGITS "0123456789"
#define RF_SEPARATORS "_-. /"

/* "episode", "demo", "traj" and the like, in any letter case. */
bool rf_is_episode_word(const char *name, size_t length);
/* The length of such a word and its number, as in "episode_12", if the name begins so. Else 0. */
size_t rf_episode_name_length(const char *name, size_t length);

static inline bool rf_is_episode_name(const char *name, size_t length)
{
    return length && rf_episode_name_length(name, length) == length;
}

/* Whether it has a word for a camera or its place, such as "wrist", "cam0" or "rgb". */
bool rf_names_camera(const char *name, size_t length);
/* The same, or for anything else that a scene has several of, such as "robot1". */
bool rf_names_device(const char *name, size_t length);
/* Whether it has a word such as "action", "reward" or "done". */
bool rf_names_transition(const char *name, size_t length);
/* "videos", "frames" and the like, which say what files are and not whose. */
bool rf_is_media_word(const char *name, size_t length);
/* "part-0000", "shard3", "train-00000-of-00004". */
bool rf_names_part(const char *name, size_t length);
/* "train", "val" and the like. */
bool rf_is_split_word(const char *name, size_t length);
/* Whether it has a word such as "v2". */
bool rf_names_version(const char *name, size_t length);

/* Whether all of it is the name of a camera, such as "cam_high", "wrist" or "left_eye". */
bool rf_is_camera_name(const char *name, size_t length);

/* A number, a date or a hexadecimal id in a name or a path. */
typedef struct rf_name_number {
    size_t word; /* where an episode's word before it begins; else the same as `start` */
    size_t start, end;
    bool is_label; /* of a camera, a version or a format, as in "cam0", "v2" or "mp4" */
} rf_name_number;

/* Moves on to the next. Zero it to begin. False if there is no more. */
bool rf_next_number(const char *name, size_t length, rf_name_number *number);
/* The first that an episode's word comes before. False if there is none. */
bool rf_find_episode_number(const char *name, size_t length, rf_name_number *out);

/* With a star for each number, date or hexadecimal id. Versions are left as they are. */
rf_text rf_name_pattern(const char *name, size_t length);

#endif
