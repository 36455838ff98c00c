/* What the files that make a dataset's clips share. */
#ifndef RF_CLIPS_BUILDER_H
#define RF_CLIPS_BUILDER_H

#include "clips/clips.h"

typedef struct rf_clips_builder {
    rf_clips *clips;
    rf_clips_opts opts;
    const rf_option *goal_keys;
    rf_column **cached;  /* by the dataset's columns */
    rf_offsets *offsets; /* for each of the options' windows, until it has been added */
    size_t offset_count;
    rf_error *err;
} rf_clips_builder;

/* windows.c */

/* Checks the options' windows and reads their offsets, which takes no time. */
rf_status rf_windows_prepare(rf_clips_builder *b);
/* Adds all windows and their outputs, once the clips have been counted. */
rf_status rf_windows_add(rf_clips_builder *b);

/* anchors.c: finds the rows that are anchors, and counts the clips. */
rf_status rf_anchors_find(const rf_clips_builder *b);

#endif
