#ifndef RF_LOADER_LOADER_H
#define RF_LOADER_LOADER_H

#include <reelfeed/loader.h>

#include "clips/blocks.h"
#include "order/state.h"

/* The next batch to be taken, or submitted. */
typedef struct rf_position {
    rf_epoch_order order;
    uint64_t step;
} rf_position;

/* Consecutive batches of one epoch, made by one job. */
typedef struct rf_batch_group {
    const rf_loader *loader;
    rf_position first;
    uint64_t batches;
    rf_job *job;
    uint64_t time;           /* of the first batch, in the frame cache's future */
    uint64_t first_sample;   /* of the first batch */
    const uint8_t *attempts; /* NULL, or for each of the one batch's samples, which substitute */
} rf_batch_group;

typedef struct rf_skipping {
    double most_share;
    void (*report)(void *user, uint64_t samples, const rf_error *cause);
    void *user;
    uint8_t *attempts; /* of the next batch to be delivered, if `in_batch` is not 0 */
    uint64_t in_batch, in_epoch;
    rf_error first_fault;
} rf_skipping;

/* A sampler's clips for one epoch. */
typedef struct rf_sampled {
    uint64_t *ids, epoch;
    bool is_filled;
} rf_sampled;

/* What the frame cache serves, or could. */
typedef struct rf_frame_needs {
    uint64_t rows, bytes, most_bytes; /* of all frames: as expected, and at worst */
    uint64_t least_cost, most_cost;   /* of a frame */
    uint64_t uses;                    /* by one sample */
    uint64_t capacity;                /* the bytes that the cache has, or would have */
} rf_frame_needs;

/* How far the frame cache has been told the future. */
typedef struct rf_look_ahead {
    rf_position at;
    uint64_t sample, time; /* in that batch, and the batch's */
    bool has_begun;
    void **slots; /* for one sample */
    uint64_t *keys;
} rf_look_ahead;

struct rf_loader {
    rf_refs refs;
    uint64_t fork_generation;
    rf_clips *clips;
    rf_order order;
    rf_clips_lineup lineup; /* of a block shuffle */
    rf_sampler_fn *sampler;
    void *sampler_user;
    uint32_t sampler_rank, sampler_world_size;
    rf_sampled sampled[2]; /* for even and odd epochs */
    rf_fingerprint fingerprint;
    uint64_t length;        /* of an epoch */
    uint64_t largest_batch; /* that this rank can come to have */
    bool is_endless, fills_folder, follows;
    rf_loader_opts opts; /* if it follows: with its own transforms, and no other pointer to use */
    double threshold;
    uint32_t most_share;
    char *checkpoint_path;
    uint64_t checkpoint_interval;
    rf_output *outputs;      /* the clips', and then the ids */
    rf_column **transformed; /* by output: those that are its own */
    size_t output_count;
    rf_cache_spec caches;
    rf_frame_needs needs;
    rf_context *context;
    uint32_t threads;
    uint64_t group_batches;
    size_t capacity; /* of the queue */
    bool has_large_batches;

    pthread_mutex_t lock;
    rf_position taken, submitted;
    uint64_t submitted_time;
    rf_look_ahead ahead;
    uint64_t delivered; /* steps of taken's epoch; behind it by the unconfirmed batches */
    bool is_placed;     /* `taken` was set for the next pass, which has not begun */
    bool has_next_epoch, has_moved_since; /* it was set, and a batch was delivered after that */
    uint64_t next_epoch;
    /* If it follows. */
    char *snapshot;
    bool is_held;
    uint64_t batches_left;          /* to be taken in this pass */
    uint32_t *shares, *next_shares; /* NULL unless adaptive: of this epoch, and of later ones */
    uint64_t singles;               /* batches to submit one by one, to find which one fails */
    rf_batch_group *queue;          /* a ring */
    size_t head, queued;
    rf_skipping skipping;
    uint64_t unsaved; /* samples since the last checkpoint */
    bool has_waited;  /* for the next batch */
    uint64_t first_call_ns, last_call_ns;
    double load_seconds;
    rf_loader_stats stats;
};

/* create.c: with a default budget that is less by what the caller holds. */
rf_status rf_loader_create_beside(rf_clips *clips, const rf_loader_opts *opts, uint64_t held_bytes,
                                  rf_loader **out, rf_error *err);

rf_status rf_loader_set_outputs(rf_loader *loader, const rf_loader_opts *opts, rf_error *err);
/* And all that was made of them. */
void rf_loader_free_clips(rf_loader *loader);

/* loader.c */

rf_status rf_loader_fill_queue(rf_loader *loader, rf_error *err);

/* The job for `samples` samples, but for its choose and user. */
rf_job_spec rf_loader_job_spec(const rf_loader *loader, uint64_t batch_size, uint64_t samples);
rf_status rf_loader_submit(rf_loader *loader, rf_batch_group *group, uint64_t batch_size,
                           uint64_t samples, rf_error *err);
rf_status rf_loader_lock(rf_loader *loader, rf_error *err);

/* Stops and forgets all that was made ahead. */
void rf_loader_flush(rf_loader *loader);

/* Makes this the place at which the pass under way goes on, or the next begins. */
void rf_loader_place(rf_loader *loader, rf_origin origin);

/* Fills a sample's slots, as an rf_choose_fn does. With an `attempt`, it is that substitute. */
uint64_t rf_loader_choose(const rf_loader *loader, const rf_epoch_order *order, uint64_t sample,
                          uint8_t attempt, void *const *slots);
rf_position rf_loader_start_of(const rf_loader *loader, uint64_t epoch);

/* caches.c */

/* Says which outputs the frame cache serves, and what they need. */
void rf_loader_choose_cached(rf_loader *loader, const rf_loader_opts *opts);
/* The bytes of the budget that the cache cannot do without. */
uint64_t rf_loader_least_cache(const rf_loader *loader, const rf_loader_opts *opts);
/* Takes the cache's bytes out of the context's, of which `spare` are not needed for batches. */
rf_status rf_loader_add_caches(rf_loader *loader, const rf_loader_opts *opts, uint64_t spare,
                               rf_context_opts *context, rf_error *err);

/* look_ahead.c */

rf_status rf_look_ahead_init(rf_loader *loader, rf_error *err);
/* Before a group of batches is submitted. It never calls a sampler. */
void rf_look_ahead_for(rf_loader *loader, const rf_batch_group *group);
/* For when the batches to come are no longer those that were foreseen. */
void rf_look_ahead_restart(rf_loader *loader);

/* advice.c */

void rf_loader_advise(const rf_loader *loader, rf_loader_stats *stats);

/* skip.c */
/* For the next batch to be delivered, with nothing queued. */
rf_status rf_loader_find_substitutes(rf_loader *loader, uint64_t samples, rf_error *err);

/* set_order.c */
rf_status rf_loader_set_order(rf_loader *loader, const rf_loader_opts *opts, rf_error *err);

/* classes.c */
rf_status rf_loader_add_strata(rf_strata *strata, const rf_clips *clips,
                               const rf_partition_opts *opts, rf_error *err);

/* resume.c: saves the state that the next batch will leave, if it is time to. */
rf_status rf_loader_checkpoint(rf_loader *loader, uint64_t samples, rf_error *err);
rf_status rf_loader_set_checkpoint_path(rf_loader *loader, const char *path, rf_error *err);

/* stats.c */
void rf_loader_count_taken(rf_loader *loader, const rf_job *job);
void rf_loader_count_delivered(rf_loader *loader, uint64_t samples);
void rf_loader_count_wait(rf_loader *loader, uint64_t began, const rf_stage_times *before);

#endif
