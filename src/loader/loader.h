#ifndef RF_LOADER_LOADER_H
#define RF_LOADER_LOADER_H

#include <reelfeed/loader.h>

#include "dataset/clips.h"
#include "order/order.h"

typedef struct rf_position {
    uint64_t epoch, batch;
} rf_position;

/* Consecutive batches of one epoch, made by one job. */
typedef struct rf_stretch {
    const rf_loader *loader;
    rf_epoch_order order;
    rf_position first;
    uint64_t batches;
    rf_job *job;
} rf_stretch;

struct rf_loader {
    rf_refs refs;
    uint64_t fork_generation;
    rf_clips *clips;
    rf_order order;
    uint64_t samples, length; /* of an epoch */
    rf_output *outputs;       /* the clips', and then the ids */
    size_t output_count;
    rf_context *context;
    uint32_t threads;
    uint64_t stretch_batches;
    size_t capacity; /* of the queue */

    pthread_mutex_t lock;
    bool started;
    uint64_t next_epoch;
    rf_position delivered, submitted; /* the next batch to be so */
    uint64_t singles;                 /* batches to submit one by one, to find which one fails */
    rf_stretch *queue;                /* a ring */
    size_t head, queued;
    rf_loader_stats stats;
};

/* The job for `samples` samples, but for its choose and user. */
rf_job_spec rf_loader_job_spec(const rf_loader *loader, uint64_t samples);
/* Stops and forgets all that was made ahead. */
void rf_loader_flush(rf_loader *loader);

#endif
