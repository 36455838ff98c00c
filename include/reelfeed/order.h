/* How an epoch's clips are shuffled, and shared out among ranks. */
#ifndef REELFEED_ORDER_H
#define REELFEED_ORDER_H

#include <reelfeed/core.h>

typedef enum rf_shuffle {
    RF_SHUFFLE_EXACT = 0,   /* each epoch is a new permutation of all clips */
    RF_SHUFFLE_NONE = 1,    /* the dataset's order */
    RF_SHUFFLE_GROUPED = 2, /* of runs of clips that share frames; only with round robin */
    RF_SHUFFLE_BLOCK = 3,   /* exact within blocks of random stretches of episodes; likewise */
} rf_shuffle;

/* But for the first, each gives a rank a set of clips, which it then shuffles. */
typedef enum rf_partition_kind {
    RF_PARTITION_ROUND_ROBIN = 0, /* the ranks take the epoch's clips in turn */
    RF_PARTITION_CONTIGUOUS = 1,  /* equal blocks of the dataset */
    RF_PARTITION_HASH = 2,        /* scattered by a key, and the same in every epoch */
    RF_PARTITION_RANGE = 3,       /* given blocks */
    RF_PARTITION_STRATIFIED = 4,  /* an equal share of each class, to within one */
    RF_PARTITION_CUSTOM = 5,
} rf_partition_kind;

/* Writes the ranks of `count` clips from `first` on. It must give the same on all ranks, and is
 * called only while the loader is made. Returning false fails that with RF_ERR_CANCELLED. */
typedef bool rf_assign_fn(void *user, uint64_t first, size_t count, uint32_t world_size,
                          uint32_t *ranks);

/* Each kind reads only its own fields. */
typedef struct rf_partition_opts {
    uint64_t struct_size;
    rf_partition_kind kind;
    uint32_t num_partitions; /* hash: partition p is rank p % world_size's; 0: world_size */
    uint64_t hash_seed;
    const uint64_t *ranges; /* range: for each rank, its first clip and the one after its last */
    /* stratified: a column, whose value at a clip's own row is its class, or an episode column.
     * Or else a class for each episode. */
    const char *column;
    const uint64_t *episode_classes;
    rf_assign_fn *assign; /* custom */
    void *user;
    /* Above 0 makes it adaptive: rf_loader_rebalance then changes the batch sizes once the slowest
     * rank's step is this much (0.1: 10%) longer than it need be. Not for range and custom. */
    double threshold;
    double max_share; /* adaptive: the largest batch, in batch_sizes; 0: 2 */
} rf_partition_opts;

#define RF_PARTITION_OPTS(...)                                                                     \
    ((rf_partition_opts){.struct_size = sizeof(rf_partition_opts), __VA_ARGS__})

typedef enum rf_health {
    RF_RANK_HEALTHY = 0,
    RF_RANK_SLOW = 1,   /* its rate is under three quarters of the median */
    RF_RANK_SILENT = 2, /* it has given no rate */
} rf_health;

#endif
