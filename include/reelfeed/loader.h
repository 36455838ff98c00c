/* A loader: batches of clips, made ahead by worker threads inside a memory budget. */
#ifndef REELFEED_LOADER_H
#define REELFEED_LOADER_H

#include <reelfeed/clips.h>
#include <reelfeed/order.h>

/* Calls on one loader take turns: a waiting rf_loader_next holds up the others. In a forked
 * child, all that can fail give RF_ERR_STATE. */
typedef struct rf_loader rf_loader;

enum rf_loader_flags {
    /* Leave out the clips that do not fill a batch on every rank. */
    RF_LOADER_DROP_LAST = 1,
    /* Never repeat a clip to give all ranks the same number. */
    RF_LOADER_UNEVEN = 2,
    /* Add the int64 arrays "clip_id", "episode_id" and "row_id" and the bool array "is_repeat". */
    RF_LOADER_WITH_IDS = 4,
    /* A pass goes on through epoch after epoch. */
    RF_LOADER_ENDLESS = 8,
    /* Batches are page-locked. Release an array only once any copy from it has ended. */
    RF_LOADER_PINNED = 16,
    /* For one pass that fills the frame_folder: it waits for the disk, also at its end, and looks
     * no further. */
    RF_LOADER_FILLS_FOLDER = 32,
    /* It can be moved on to later snapshots of its data: see rf_loader_move. */
    RF_LOADER_FOLLOWS = 64,
};

#define RF_THREADS_CALLER (-1) /* no workers: rf_loader_next does the work */
#define RF_WAIT_FOREVER (-1)
/* For `frame_cache`: none; and the default's size, but also for frames that cost nothing to read
 * again. */
#define RF_FRAME_CACHE_OFF (UINT64_MAX - 1)
#define RF_FRAME_CACHE_AUTO UINT64_MAX

/* Writes the clips of an epoch, in their order. It must give the same on all ranks, and again after
 * a restore. It is called inside the loader's calls, perhaps an epoch ahead; returning false fails
 * the first batch that needs it with RF_ERR_CANCELLED. */
typedef bool rf_sampler_fn(void *user, uint64_t epoch, uint64_t *ids, size_t count);

typedef struct rf_loader_opts {
    uint64_t struct_size;
    uint32_t batch_size; /* 0: 1 */
    rf_shuffle shuffle;
    uint64_t seed;
    uint32_t rank;
    uint32_t world_size; /* 0: 1 */
    uint64_t flags;      /* rf_loader_flags */
    int32_t threads;     /* the most; 0: this rank's share of the cores. Cut to fit `memory` */
    uint32_t prefetch;   /* most batches made ahead; 0: chosen from their size */
    uint64_t memory;     /* bytes; 0: this rank's share of the machine's or the cgroup's memory */
    const rf_partition_opts *partition; /* NULL: round robin */
    uint32_t run_length;                /* of a grouped shuffle; 0: 8 */
    uint32_t lanes;                     /* runs that it plays at once; 0: batch_size * world_size */
    /* The state is saved there, atomically, each time this rank has delivered so many samples. */
    const char *checkpoint_path;
    uint64_t checkpoint_interval; /* 0: 1000 */
    /* In place of a shuffle. The ranks share its sequence out as they would the clips. */
    rf_sampler_fn *sampler;
    void *sampler_user;
    uint64_t sampler_length;
    const char *transforms; /* as in rf_clips_opts, and after those */
    /* Bytes of `memory` that keep the decoded frames which are wanted soonest. 0: what the batches
     * leave, for frames that are compressed, remote or resized. */
    uint64_t frame_cache;
    uint32_t local_ranks; /* that share this machine; 0: as the launcher's variables say */
    uint32_t cuda_device; /* whose context locks the pages */
    /* Above 0, a sample whose data is damaged or missing is replaced by another clip, until this
     * share of the rank's epoch has been. Storage that fails is always an error. */
    double most_skipped;
    /* Called inside rf_loader_next, for each batch that has substitutes, with the first's cause. */
    void (*on_skip)(void *user, uint64_t samples, const rf_error *cause);
    void *skip_user;
    /* Of a sampler that gives only one rank's part, and so takes the place of `rank` and
     * `world_size`. They keep the ranks' random draws apart. */
    uint32_t sampler_rank, sampler_world_size;
    uint64_t block_size; /* of a block shuffle: the clips in play, over all ranks; 0: 4096 */
    /* Where decoded frames are kept on disk too, for other ranks and later runs. NULL: the variable
     * REELFEED_FRAME_CACHE, or else nowhere. */
    const char *frame_folder;
    uint64_t frame_folder_size; /* 0: REELFEED_FRAME_CACHE_SIZE, or else half the free space */
} rf_loader_opts;

#define RF_LOADER_OPTS(...) ((rf_loader_opts){.struct_size = sizeof(rf_loader_opts), __VA_ARGS__})

/* Counts run from the loader's creation. Work done ahead of delivery is included. */
typedef struct rf_loader_stats {
    uint64_t struct_size;      /* set by the caller */
    uint64_t batches;          /* delivered */
    uint64_t samples;          /* delivered */
    uint64_t samples_repeated; /* of those, to keep the ranks level */
    uint64_t samples_dropped;  /* of this rank's clips, in the epochs that it has finished */
    uint64_t samples_skipped;  /* and replaced by others */
    uint64_t prefetch_hits;    /* batches that were ready when they were asked for */
    uint64_t prefetch_misses;
    uint64_t checkpoints;
    uint64_t requests; /* reads of data and of indexes */
    uint64_t retries;  /* of those: after a failure, or beside a straggler */
    uint64_t bytes_read;
    uint64_t cache_hits; /* of indexes and of small decoded columns */
    uint64_t cache_misses;
    uint64_t disk_cache_hits; /* reads that took no request */
    uint64_t disk_cache_misses;
    uint64_t rows_decoded;
    uint64_t rows_written;   /* more than rows_decoded where clips share rows */
    uint64_t frames_decoded; /* of images and videos, also on the way to others */
    uint64_t frames_delivered;
    uint64_t frame_cache_hits;
    uint64_t frame_cache_misses;
    uint64_t frame_cache_bytes;
    uint64_t threads;
    uint64_t memory_budget;
    uint64_t memory_peak;     /* of what the budget bounds */
    double mean_load_seconds; /* from the start of the work on a batch until it is ready */
    double wait_seconds;      /* spent inside rf_loader_next */
    /* That, divided by what the threads were doing or waiting for. */
    double wait_plan_seconds, wait_read_seconds, wait_decode_seconds, wait_memory_seconds;
    char bottleneck[256];                            /* a sentence for people */
    uint64_t frame_folder_hits, frame_folder_writes; /* frames that came from it, and went to it */
    /* Estimates of the frames that a sample decodes once an exact shuffle is under way: with no
     * cache, with this budget's, and with a block shuffle instead. With a frame_folder of
     * `all_frames_bytes`, or so much more memory, it is none after the first epoch. */
    double frames_without_cache, frames_with_cache, frames_with_blocks;
    uint64_t all_frames_bytes;
    bool is_frame_folder_full;
    char advice[512]; /* the same, for people; empty if there is nothing to gain */
} rf_loader_stats;

#define RF_LOADER_STATS_INIT ((rf_loader_stats){.struct_size = sizeof(rf_loader_stats)})

/* Refuses options that leave an epoch with no batch, and a checkpoint_path that cannot be written.
 * RF_ERR_BUDGET if `memory` cannot hold one batch, and RF_ERR_NOT_FOUND if chunks of frames are
 * missing. Callbacks and their pointers must last as long as the loader. End `out` with
 * rf_loader_release. */
RF_API rf_status rf_loader_create(rf_clips *clips, const rf_loader_opts *opts, rf_loader **out,
                                  rf_error *err);
RF_API rf_loader *rf_loader_retain(rf_loader *loader);
/* The last release stops the workers. Batches already delivered stay valid. */
RF_API void rf_loader_release(rf_loader *loader);

/* Batches in one epoch, on this rank. */
RF_API uint64_t rf_loader_length(const rf_loader *loader);

/* Chooses the epoch of the next pass. The pass under way is not affected. */
RF_API rf_status rf_loader_set_epoch(rf_loader *loader, uint64_t epoch, rf_error *err);

/* Begins a pass over the epoch that was set, or else the one after the last pass (at first, 0).
 * From a position that was restored, it goes on, unless another epoch was set. */
RF_API rf_status rf_loader_start(rf_loader *loader, rf_error *err);

/* Delivers the next batch of the pass, beginning the first pass if need be. Returns RF_OK,
 * RF_TIMEOUT, RF_END (until rf_loader_start is called) or an error. An error comes at the batch
 * that it belongs to and skips nothing: the next call tries that batch again.
 * It reads. End `out` with rf_batch_release; it is no longer in the budget, and may outlive the
 * loader. */
RF_API rf_status rf_loader_next(rf_loader *loader, int64_t timeout_ms, rf_batch **out,
                                rf_error *err);

/* For a caller that works on batches before it uses them, such as copying them to a device. As
 * rf_loader_next, but the batch counts as delivered, in the state, the checkpoints and the
 * statistics, only at its rf_loader_confirm. While any is unconfirmed, an endless pass too gives
 * RF_END at its epoch's end, and rf_loader_next is refused. A new pass or position forgets them.
 * `batch_seed` gets a number for the caller's own draws, which follows from the seed, the epoch,
 * the rank and the batch's place. */
RF_API rf_status rf_loader_next_ahead(rf_loader *loader, int64_t timeout_ms, rf_batch **out,
                                      uint64_t *batch_seed, rf_error *err);
/* Of the oldest. If its checkpoint cannot be saved, it stays unconfirmed.
 * RF_ERR_STATE if none is unconfirmed. */
RF_API rf_status rf_loader_confirm(rf_loader *loader, rf_error *err);
/* Has the unconfirmed batches come again. */
RF_API rf_status rf_loader_rewind(rf_loader *loader, rf_error *err);

/* For a loader with RF_LOADER_FOLLOWS. Unless it is endless, its pass has rf_loader_length batches
 * however often it moves; with several ranks, that length stays the first clips'. */

/* No more batches are made ahead. Once those that were have been given, the next call gives RF_END
 * until the loader has moved. */
RF_API rf_status rf_loader_hold(rf_loader *loader, rf_error *err);

typedef enum rf_loader_progress {
    RF_UNDER_WAY = 0,
    RF_READY_TO_MOVE = 1, /* it is held, and has delivered all that it had made */
    RF_PASS_IS_OVER = 2,
} rf_loader_progress;

RF_API rf_status rf_loader_get_progress(rf_loader *loader, rf_loader_progress *out, rf_error *err);

/* Goes on with a new epoch of these clips, whose samples must be of the same form. What was made
 * ahead is dropped. `snapshot`, which may be NULL, is any text by which the caller can find the
 * data again: a state has it as "snapshot" in "follow". With `keeps_episodes`, the caller says that
 * an episode with the same number in the same source is the same, so that its frames stay cached.
 * RF_ERR_STATE if batches are unconfirmed. */
RF_API rf_status rf_loader_move(rf_loader *loader, rf_clips *clips, const char *snapshot,
                                bool keeps_episodes, rf_error *err);

/* Where the delivered batches have got to, as JSON, which the caller gives to free(). */
RF_API rf_status rf_loader_get_state(rf_loader *loader, char **json, rf_error *err);

/* These four set the position, in constant time, and drop what was made ahead. A state that does
 * not fit is refused with what differs. */
RF_API rf_status rf_loader_set_state(rf_loader *loader, const char *json, rf_error *err);
/* From checkpoint_path; RF_END if there is no such file. */
RF_API rf_status rf_loader_load_checkpoint(rf_loader *loader, rf_error *err);
/* To where all ranks together have taken this many samples since epoch 0 began, repeats included.
 */
RF_API rf_status rf_loader_seek(rf_loader *loader, uint64_t samples, rf_error *err);
/* To the start of the current epoch. */
RF_API rf_status rf_loader_reset(rf_loader *loader, rf_error *err);

/* Takes each rank's samples a second, 0 for a silent one. All ranks must give the same figures at
 * the same step. If the partition is adaptive, this sets the batch sizes from the next epoch on.
 * Both outputs have an item for each rank, and may be NULL. */
RF_API rf_status rf_loader_rebalance(rf_loader *loader, const double *rates, rf_health *health,
                                     uint32_t *batch_sizes, rf_error *err);

RF_API rf_status rf_loader_get_stats(rf_loader *loader, rf_loader_stats *stats, rf_error *err);

#endif
