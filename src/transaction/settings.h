#ifndef RF_TRANSACTION_SETTINGS_H
#define RF_TRANSACTION_SETTINGS_H

#include <string.h>

#include <reelfeed/writer.h>

#include "base/error.h"

#define RF_MOST_VIDEO_FPS 1000
#define RF_USUAL_VIDEO_FPS 25
#define RF_USUAL_JPEG_QUALITY 95

typedef enum rf_frames_form {
    RF_FRAMES_AS_ARRAYS,
    RF_FRAMES_AS_IMAGES,
    RF_FRAMES_AS_VIDEOS,
} rf_frames_form;

/* A format that can be written. */
typedef struct rf_target {
    const char *name;
    const char *suffixes[2]; /* of the paths that get it by default */
    rf_frames_form frames;
    const char *const *compressors; /* with frames as arrays: the codecs, ending with NULL */
    const struct rf_target_ops *ops;
} rf_target;

/* How frames are, or are to be, encoded. */
typedef struct rf_encoding {
    const char *codec;
    uint32_t quality, gop;
    double fps;
} rf_encoding;

/* A writer's options, checked, with the defaults filled in and texts that last. */
typedef struct rf_write_settings {
    rf_writer_opts opts;
    const rf_target *target;
    rf_encoding asked;  /* the options that were given, and zeros for the others */
    bool copies_frames; /* they were encoded for this dataset */
    uint64_t capacity;  /* of a buffer, in rows */
    bool is_in_memory;  /* the same */
} rf_write_settings;

rf_status rf_write_settings_make(const rf_writer_opts *opts, const rf_target *target,
                                 rf_write_settings *out, rf_error *err);

static inline bool rf_is_image_codec(const char *codec)
{
    return strcmp(codec, "jpeg") == 0 || strcmp(codec, "png") == 0;
}

/* The name that lasts, if the format can write this codec, and else NULL. */
const char *rf_writable_codec(const rf_write_settings *settings, const char *name);

/* Tells on_loss. */
rf_status rf_announce(const rf_write_settings *settings, rf_error *err, const char *format, ...)
    RF_PRINTF(3);

#endif
