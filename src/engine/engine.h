/* The engine: requests for rows go in, filled arrays come out. It knows nothing of episodes. */
#ifndef RF_ENGINE_ENGINE_H
#define RF_ENGINE_ENGINE_H

#include <reelfeed/batch.h>

#include "column/column.h"
#include "engine/frame_writer.h"

/* Owns threads, I/O, caches and a budget. */
typedef struct rf_context rf_context;
/* A window of batches that are planned together, so a row that they share is decoded once. */
typedef struct rf_job rf_job;

/* One array of each batch. */
typedef struct rf_output {
    const char *name;
    const rf_column *column; /* NULL: `choose` writes the values itself */
    uint64_t rows;           /* of the column, in one sample */
    bool planar;             /* rows of (H, W, C) become (C, H, W) */
    rf_dtype dtype;
    uint32_t ndim;
    uint64_t shape[RF_MAX_DIMS - 1]; /* of one sample */
    bool has_steps;                  /* its rows are flattened into steps */
    bool is_cached;                  /* the frame cache serves it */
} rf_output;

/* A row's key in the frame cache is its number plus this. Outputs of one column share their rows.
 */
static inline uint64_t rf_output_key_base(const rf_output *outputs, const rf_output *output)
{
    uint64_t first = 0;
    while (outputs[first].column != output->column)
        first++;
    return first * RF_MAX_ROWS;
}

void rf_context_close_idle_files(rf_context *context);

/* Fails, as a job would, if the images of one differ in size. */
rf_status rf_outputs_check_sizes(const rf_output *outputs, size_t count, rf_error *err);

/* In place of a row: zeros, or nulls. */
#define RF_NO_ROW UINT64_MAX

/* Says what a sample is: writes its row numbers, as uint64_t, to slots[k] for each output k with a
 * column, and its values for each without. Returns what its transforms draw from. Runs on any
 * thread, and perhaps more than once. */
typedef uint64_t rf_choose_fn(const void *user, uint64_t sample, void *const *slots);

/* Zeros for none. */
typedef struct rf_cache_spec {
    rf_frame_cache *frames;
    rf_frame_writer *writer; /* may be NULL */
    uint64_t time;           /* of the job's first batch, in the cache's future */
    bool takes_all;          /* and not only the outputs that say so */
    bool is_forced;          /* also rows that cost nothing to read again */
} rf_cache_spec;

/* What this points to must outlive the job. */
typedef struct rf_job_spec {
    const rf_output *outputs;
    size_t output_count;
    rf_choose_fn *choose;
    const void *user;
    uint64_t samples;
    uint64_t batch_size; /* the last batch may be short; 0: one sample, with no batch axis */
    bool outside_budget; /* the arrays are the caller's from the start */
    rf_cache_spec caches;
} rf_job_spec;

/* Where a job failed. */
typedef struct rf_blame {
    const rf_output *output; /* NULL if no column is at fault */
    uint64_t row;
} rf_blame;

typedef struct rf_context_opts {
    uint32_t threads; /* 0: whoever waits for a job does the work */
    uint64_t memory;
    uint64_t thread_bytes; /* what a thread's decoders hold: rf_job_thread_bytes */
    bool may_grow;         /* raise the budget if one job cannot run in it */
    uint64_t max_idle; /* most bytes in caches and idle buffers; 0: whatever the budget leaves */
    uint64_t recycled_bytes; /* of the budget, for freed plans that wait to be used again */
    uint64_t small_bytes; /* columns up to this size are cached as they are decoded, at the least */
    rf_frame_cache *frame_cache; /* may be NULL; it gives of its own bytes if a job cannot run */
    bool is_pinned;
    uint32_t cuda_device;
} rf_context_opts;

typedef struct rf_context_stats {
    uint64_t cache_hits, cache_misses, disk_hits, disk_misses, requests, retries, bytes_read,
        rows_decoded, rows_written, memory_budget, memory_peak;
    uint64_t frames_decoded, frames_written; /* of images and videos; on the way to others too */
} rf_context_stats;

typedef enum rf_work_stage {
    RF_STAGE_PLAN,
    RF_STAGE_READ, /* or waiting for reads */
    RF_STAGE_DECODE,
    RF_STAGE_MEMORY, /* waiting for it */
    RF_STAGES,
} rf_work_stage;

/* The threads' time, added up. */
typedef struct rf_stage_times {
    uint64_t ns[RF_STAGES];
} rf_stage_times;

rf_stage_times rf_context_stage_times(rf_context *context);

/* The variable REELFEED_MEMORY, or else this rank's share of the machine. */
rf_status rf_default_memory(uint32_t local_ranks, uint64_t *bytes, rf_error *err);
/* What a job holds from start to end, and the smallest budget that it runs in. */
uint64_t rf_job_bytes(const rf_job_spec *spec);
uint64_t rf_job_min_memory(const rf_job_spec *spec, uint32_t threads);
uint64_t rf_job_thread_bytes(const rf_job_spec *spec);

rf_status rf_context_create(const rf_context_opts *opts, rf_context **out, rf_error *err);
/* Only once its jobs are released. */
void rf_context_destroy(rf_context *context);
rf_context_stats rf_context_get_stats(rf_context *context);
/* Shrinks caches and idle buffers to what the budget leaves. */
void rf_context_settle(rf_context *context);

/* Jobs get memory in the order in which they are submitted. */
rf_status rf_job_submit(rf_context *context, const rf_job_spec *spec, rf_job **out, rf_error *err);
/* RF_OK, RF_TIMEOUT or the job's error, with `blame`. It checks in, and after RF_ERR_CANCELLED the
 * job goes on. */
rf_status rf_job_wait(rf_job *job, uint64_t deadline_ns, rf_blame *blame, rf_error *err);
bool rf_job_is_done(const rf_job *job);
/* Of a job that is done: since its first work began. */
uint64_t rf_job_duration_ns(const rf_job *job);

/* Hands over a batch of the oldest job, once that has succeeded. It leaves the budget. */
rf_batch *rf_job_take(rf_job *job, size_t batch);
/* Stops the job if need be, and waits until nothing is writing to its memory. */
void rf_job_release(rf_job *job);

/* Reads outside a loader share one context in each process. It has no threads, is made when first
 * needed, again after a fork, and ends when its last user leaves. */
void rf_shared_context_join(void);
void rf_shared_context_leave(void);
rf_status rf_shared_context(rf_context **out, rf_error *err);
/* A plan there, whose index waits for its reads. It must not move. */
typedef struct rf_own_plan {
    rf_context *context;
    rf_index_reader index;
    rf_codecs codecs;
    rf_plan plan;
} rf_own_plan;

rf_status rf_own_plan_begin(rf_own_plan *own, rf_error *err);
void rf_own_plan_end(rf_own_plan *own);

/* rf_check_in for a thread whose helpers may be waiting there. */
rf_status rf_shared_context_check_in(rf_error *err);

/* Runs a job of one batch there, on the calling thread. */
rf_status rf_run_now(const rf_job_spec *spec, rf_batch **out, rf_blame *blame, rf_error *err);

#endif
