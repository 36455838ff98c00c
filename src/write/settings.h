#ifndef RF_WRITE_SETTINGS_H
#define RF_WRITE_SETTINGS_H

#include <reelfeed/writer.h>

#include "base/error.h"

#define RF_MOST_VIDEO_FPS 1000

typedef enum rf_container {
    RF_TO_HDF5,
    RF_TO_LANCE,
    RF_TO_FOLDER,
} rf_container;

/* How frames are, or are to be, encoded. */
typedef struct rf_encoding {
    const char *codec;
    uint32_t quality, gop;
    double fps;
} rf_encoding;

/* A writer's options, checked, with the defaults filled in and texts that last. */
typedef struct rf_write_settings {
    rf_writer_opts opts;
    rf_container container;
    bool makes_videos;
    rf_encoding asked; /* the options that were given, and zeros for the others */
} rf_write_settings;

/* `found` is the format of the dataset that is appended to, or NULL. */
rf_status rf_write_settings_make(const rf_writer_opts *opts, const char *path, const char *found,
                                 rf_write_settings *out, rf_error *err);

/* The name that lasts, if the format can write this codec, and else NULL. */
const char *rf_writable_codec(const rf_write_settings *settings, const char *name);

/* Tells on_loss. */
rf_status rf_announce(const rf_write_settings *settings, rf_error *err, const char *format, ...)
    RF_PRINTF(3);

#endif
