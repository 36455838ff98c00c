#ifndef RF_WRITE_SETTINGS_H
#define RF_WRITE_SETTINGS_H

#include <reelfeed/writer.h>

#include "base/error.h"

typedef enum rf_container {
    RF_TO_HDF5,
    RF_TO_LANCE,
    RF_TO_FOLDER,
} rf_container;

/* A writer's options, checked, with the defaults filled in and texts that last. */
typedef struct rf_write_settings {
    rf_writer_opts opts;
    rf_container container;
    bool makes_videos;
    bool may_copy; /* frames that come encoded */
} rf_write_settings;

/* `found` is the format of the dataset that is appended to, or NULL. */
rf_status rf_write_settings_make(const rf_writer_opts *opts, const char *path, const char *found,
                                 rf_write_settings *out, rf_error *err);

/* Tells on_loss. */
rf_status rf_announce(const rf_write_settings *settings, rf_error *err, const char *format, ...)
    RF_PRINTF(3);

#endif
