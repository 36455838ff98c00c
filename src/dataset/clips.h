#ifndef RF_DATASET_CLIPS_H
#define RF_DATASET_CLIPS_H

#include <reelfeed/clips.h>

#include "dataset/dataset.h"

/* The rows of one output, relative to the sample's own. They are held to its episode. */
typedef struct rf_window {
    uint64_t count;
    int64_t *offsets; /* NULL: 0, stride, 2 * stride... */
    uint64_t stride;
    rf_column *column; /* NULL: the output says which rows were held back */
    char *name;
} rf_window;

struct rf_clips {
    rf_refs refs;
    rf_dataset *dataset;
    uint64_t count, frameskip;
    uint64_t *ends; /* the number after each episode's last clip */
    size_t output_count;
    rf_output *outputs;
    rf_window *windows;
};

typedef struct rf_place {
    uint64_t episode, row;
} rf_place;

/* Fills a sample's slots, as an rf_choose_fn does, and says where the clip begins. */
rf_place rf_clips_choose(const rf_clips *clips, uint64_t id, void *const *slots);
bool rf_clips_has_output(const rf_clips *clips, const char *name);

#endif
