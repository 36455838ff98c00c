/* The engine's insides. A job passes through four kinds of work:
 *
 *   prepare  (job.c)      gets the arrays, asks for the rows and sorts them; leaves a planner an
 * output planner  (planner.c)  has a column locate some rows, and cuts the units into tasks task
 * (task.c)     reads its units' bytes and decodes them into the arrays finish   (job.c)      puts
 * strings and bytes end to end, if there are any
 *
 * schedule.c decides what runs, and alone touches the queues and the budget. */
#ifndef RF_ENGINE_INTERNAL_H
#define RF_ENGINE_INTERNAL_H

#include "base/assert.h"
#include "engine/batch.h"
#include "engine/batch_sink.h"
#include "engine/engine.h"
#include "pool/pool.h"

/* A task takes units until their input and output come to about this. */
#define RF_TASK_BYTES RF_MIB(1)
/* The most that a task reads in the gaps between merged ranges. */
#define RF_TASK_GAP_BYTES RF_KIB(256)
/* The least that a planner gets for its plan and the index pages that it pins. */
#define RF_PLANNER_MIN_BYTES RF_KIB(512)

/* What one thread needs to run work. */
typedef struct rf_runner {
    rf_link link;
    rf_context *context;
    rf_codecs codecs;
    uint64_t read_ns; /* of the work that it is running */
    pthread_t thread;
} rf_runner;

/* A job's queues, most urgent first. */
typedef enum rf_queue {
    RF_QUEUE_RESUMED, /* its bytes have come; it has its memory */
    RF_QUEUE_FILL,    /* gives memory back when it ends */
    RF_QUEUE_PLAN,    /* keeps memory when it ends, so it must leave the reserve alone */
    RF_QUEUE_BLOCKED, /* it has its memory, and waits for another's claim */
    RF_QUEUE_COUNT,
} rf_queue;

typedef struct rf_work rf_work;

typedef struct rf_work_ops {
    rf_queue queue;
    /* Runs without the lock, and may list further work in `next`. RF_AGAIN means that it has
     * called rf_work_park and submitted reads: it may already be running elsewhere. */
    rf_status (*run)(rf_work *work, rf_runner *runner, rf_list *next, rf_error *err);
    /* Called once, under the lock, whether or not it ran. Returns the bytes to give back. */
    uint64_t (*end)(rf_work *work);
} rf_work_ops;

/* A pass over a GOP or a chunk. While one task makes it, others that need the same wait, and then
 * mostly find their rows in the frame cache. Or the index pages that a planner is fetching. */
typedef struct rf_claim {
    const rf_column *column;
    uint64_t pass;
    const rf_index_reader *index;
} rf_claim;

struct rf_work {
    rf_link link;
    const rf_work_ops *ops;
    rf_job *job;
    uint64_t charge; /* all the memory that it will need */
    bool admitted;   /* the charge has been made */
    uint64_t reads;  /* that it waits for */
    rf_blame blame;
    rf_claim claim; /* that it holds or waits for */
    bool holds_claim;
    rf_link claim_link;
};

/* One output's rows, over the whole job. */
typedef struct rf_row_requests {
    uint64_t *ids; /* ascending and distinct, once prepared */
    size_t count;
    size_t *first_dest;
    rf_dest *dests;
    rf_value *values; /* strings and bytes: what the dests point into */
    rf_use *uses;     /* transformed images: the same */
    rf_batch_sink sink;
} rf_row_requests;

struct rf_job {
    rf_link link;
    rf_context *context;
    rf_job_spec spec;
    rf_work own; /* prepare, then finish */
    uint64_t planner_bytes;
    uint64_t small_bytes; /* a column this small is cached as it is decoded */

    /* Under the context's lock. */
    rf_list queues[RF_QUEUE_COUNT];
    size_t open;          /* work that has not ended */
    uint64_t charge;      /* left by work that has ended */
    atomic_bool stopping; /* also read by the reads in flight */
    bool done, needs_finish;
    uint64_t file_changes;    /* when it started */
    bool is_stale, has_rerun; /* a file changed meanwhile, so its index may have been out of date */
    uint64_t began_ns, ended_ns;
    rf_error error;
    rf_blame blame;
    rf_arena values; /* copies of the variable outputs' values, until it finishes */

    size_t batch_count;
    rf_batch **batches;
    rf_row_requests *requests;
};

struct rf_context {
    rf_context_opts opts;
    uint64_t standing_bytes; /* what is used with no job: the threads' decoders and the recycler */
    rf_io *io;
    rf_cache cache;
    rf_pool *pool;
    rf_recycler *recycler;
    rf_runner *workers;
    uint32_t started;

    pthread_mutex_t lock;
    pthread_cond_t work_queued, job_changed;
    rf_list jobs;   /* oldest first */
    rf_list claims; /* the work that holds one */
    rf_list spare_runners;
    size_t queued;
    size_t busy;      /* work that is running or waiting for reads */
    size_t scans;     /* threads that planners have started, which may outlast their work */
    uint64_t reserve; /* enough for the largest task that is expected */
    bool closing;
    bool is_short_of_memory; /* for the work that comes next */
    rf_stage_times times;
    uint64_t sleepers, slept_until; /* when their time was last added */

    /* Written under the lock, and read without it. */
    _Atomic uint64_t limit, used, peak;
    _Atomic uint64_t reads_out, rows_decoded, rows_written, frames_decoded, frames_written;
};

/* context.c */
/* A buffer that has been charged for. */
rf_status rf_context_buffer(rf_context *context, uint64_t bytes, rf_buffer **out, rf_error *err);
/* Rounds up to one of few sizes, so that buffers of varying size are reused. */
uint64_t rf_size_class(uint64_t bytes);

/* schedule.c */
void *rf_worker_main(void *runner);
/* Call before submitting reads, with rf_work_fetched to be called when they end. */
void rf_work_park(rf_work *work, uint64_t reads);
rf_fetched_fn rf_work_fetched;
/* RF_OK once the work holds the claim, which it does until it ends. With RF_AGAIN it has been
 * parked, and will run again. Work that holds one must not ask for another. */
rf_status rf_work_claim(rf_work *work, rf_claim claim);
/* The same for the misses of an index. It leaves to other claims what they are fetching, and waits
 * only if that is all. Once its own have come, the second call shares them and ends the claim. */
rf_status rf_work_claim_misses(rf_work *work, rf_index_reader *index);
void rf_work_share_fetched(rf_work *work, rf_index_reader *index);

/* cost.c */
/* What its arrays of a fixed size take in one batch. */
uint64_t rf_job_batch_bytes(const rf_job_spec *spec);
uint64_t rf_job_reserve(const rf_job_spec *spec);

/* job.c */
extern const rf_work_ops rf_prepare_ops, rf_finish_ops;
/* Frees what the job's work has made, so that it can start again. */
void rf_job_clear(rf_job *job);

/* requests.c */
#define RF_REQUEST_BYTES 32
rf_status rf_row_requests_init(rf_row_requests *requests, size_t count, rf_error *err);
/* From a row and a dest for each use, to distinct rows with their dests. */
void rf_row_requests_group(rf_row_requests *requests);
void rf_row_requests_destroy(rf_row_requests *requests);

/* planner.c and task.c */
typedef struct rf_planner {
    rf_work work;
    const rf_column *column; /* the output's, or rf_cached_rows_column */
    rf_batch_sink sink;
    rf_rows rows;
    rf_index_reader index;
    rf_plan plan;
    rf_read *reads; /* the plan's ranges, merged */
    RF_VEC(struct rf_task) tasks;
    bool passes_over_disk; /* its rows were said to be there, and were not */
    bool has_waited;       /* for misses */
    size_t users;          /* itself and its tasks */
    uint64_t plan_bytes;   /* the part of its charge that lasts as long as they do */
} rf_planner;

typedef struct rf_task {
    rf_work work;
    rf_planner *planner;
    size_t first_unit;
    size_t unit, end_unit; /* the next to decode */
    size_t read, end_read; /* the next to read */
    uint64_t scratch_bytes, input_bytes, value_bytes;
    uint64_t lasting_bytes; /* the part of its charge that lasts as long as the job */
    rf_buffer *buffer;
    const rf_source *unchecked; /* has been read since it was last checked */
    uint64_t rows_decoded, video_frames;
    rf_arena values;
    rf_batch_sink sink;
} rf_task;

extern const rf_work_ops rf_task_ops;
rf_status rf_planner_add(rf_job *job, const rf_output *output, const rf_column *column,
                         rf_rows rows, uint64_t bytes, rf_list *next, rf_error *err);
/* Returns the bytes to give back, which are none until the last user leaves. */
uint64_t rf_planner_leave(rf_planner *planner);
/* Gives the sink this thread's decoders and scratch for transforms, and a place to say why it
 * refuses a row. */
rf_status rf_planner_lend_scratch(const rf_planner *planner, rf_batch_sink *sink, rf_codecs *codecs,
                                  rf_error *refusal, rf_error *err);
uint64_t rf_task_buffer_bytes(const rf_task *task);

/* cached_rows.c */

extern const rf_column rf_cached_rows_column;
rf_caching rf_caching_of(const rf_job_spec *spec, const rf_output *output);
/* Some of an output's ids, which are all marked or all not. */
rf_rows rf_rows_of_output(const rf_output *output, const uint64_t *ids, size_t count);
/* After `locate`: says of each unit whether it is worth caching, and whether it is on disk.
 * Restartable. */
rf_status rf_find_cached_units(rf_planner *planner, rf_error *err);
bool rf_unit_is_in_memory(const rf_batch_sink *sink, const rf_unit *unit);
/* Both give false if a row is not there after all. Some may have been delivered by then. */
bool rf_deliver_from_memory(rf_batch_sink *sink, const rf_unit *unit);
bool rf_deliver_from_disk(rf_batch_sink *sink, const rf_unit *unit);
/* Whether a record of this size is one that the sink can deliver. */
bool rf_record_fits(const rf_batch_sink *sink, const rf_row_header *header, uint64_t size);

#endif
