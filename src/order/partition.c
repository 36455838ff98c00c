#include "order/partition.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"

#define ASSIGNED_AT_ONCE ((size_t)1 << 16)

uint64_t rf_even_share(uint64_t count, uint64_t parts, uint64_t part)
{
    return count / parts + (part < count % parts);
}

uint64_t rf_even_start(uint64_t count, uint64_t parts, uint64_t part)
{
    return count / parts * part + rf_min(part, count % parts);
}

uint64_t rf_even_owner(uint64_t count, uint64_t parts, uint64_t thing)
{
    uint64_t size = count / parts, longer = count % parts;
    return thing < longer * (size + 1) ? thing / (size + 1) : (thing - longer) / size;
}

uint64_t rf_partition_count(const rf_partition *p, uint32_t rank)
{
    if (p->kind == RF_PARTITION_RANGE || p->kind == RF_PARTITION_CUSTOM)
        return p->count;
    if (p->kind != RF_PARTITION_HASH)
        return rf_even_share(p->clips, p->world_size, rank);
    return p->clips / p->num_partitions * rf_even_share(p->num_partitions, p->world_size, rank) +
           rf_even_share(p->clips % p->num_partitions, p->world_size, rank);
}

/* Each block of num_partitions clips is turned by a keyed amount and gives one to each partition.
 * Unlike a permutation of all clips, that lets a rank's be counted off in ascending order. */
static uint64_t hashed_clip(const rf_partition *p, uint32_t rank, uint64_t index)
{
    uint64_t per_block = rf_even_share(p->num_partitions, p->world_size, rank),
             block = index / per_block;
    uint64_t first = block * p->num_partitions, size = rf_min(p->num_partitions, p->clips - first);
    uint64_t turn = rf_mix64(rf_mix64(p->hash_seed + RF_GOLDEN_RATIO) + block) % size;
    uint64_t unwrapped = rf_even_share(size - turn, p->world_size, rank);
    uint64_t own = (unwrapped + index % per_block) % rf_even_share(size, p->world_size, rank);
    return first + (own * p->world_size + rank + turn) % size;
}

uint64_t rf_partition_clip(const rf_partition *p, uint32_t rank, uint64_t index,
                           const rf_draw *draw)
{
    if (draw)
        index = rf_draw_one(*draw, (uint64_t)2 * rank + 1, rf_partition_count(p, rank), index);
    switch (p->kind) {
    case RF_PARTITION_HASH:
        return hashed_clip(p, rank, index);
    case RF_PARTITION_RANGE:
        return p->first + index;
    case RF_PARTITION_STRATIFIED:
        return rf_strata_clip(&p->strata, rank, index, draw);
    case RF_PARTITION_CUSTOM:
        return p->own.items[index];
    default:
        return rf_even_start(p->clips, p->world_size, rank) + index;
    }
}

static void note_count(rf_partition *p, uint32_t rank, uint64_t count)
{
    p->fewest = rank ? rf_min(p->fewest, count) : count;
    p->most = rf_max(p->most, count);
    p->count = rank == p->rank ? count : p->count;
}

static int by_start(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

static rf_status check_ranges(const rf_partition *p, uint64_t (*ranges)[2], rf_error *err)
{
    uint64_t covered = 0;
    qsort(ranges, p->world_size, sizeof *ranges, by_start);
    for (size_t i = 0; i < p->world_size; i++) {
        uint64_t first = ranges[i][0], end = ranges[i][1];
        if (first > end || end > p->clips)
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "%" PRIu64 " to %" PRIu64 " is no range of the %" PRIu64 " clips", first,
                           end, p->clips);
        if (first == end)
            continue;
        if (first < covered)
            return rf_fail(err, RF_ERR_ARGUMENT, "the ranges overlap at clip %" PRIu64, first);
        if (first > covered)
            break;
        covered = end;
    }
    return covered == p->clips
               ? RF_OK
               : rf_fail(err, RF_ERR_ARGUMENT, "the ranges have a gap at clip %" PRIu64, covered);
}

static rf_status set_ranges(rf_partition *p, const uint64_t *ranges, rf_error *err)
{
    uint64_t(*copy)[2] = rf_calloc(p->world_size, sizeof *copy);
    if (!copy)
        return rf_no_memory(err);
    memcpy(copy, ranges, p->world_size * sizeof *copy);
    p->first = copy[p->rank][0];
    for (uint32_t rank = 0; rank < p->world_size; rank++) {
        note_count(p, rank, copy[rank][1] - copy[rank][0]);
        p->digest = rf_hash_add(rf_hash_add(p->digest, copy[rank][0]), copy[rank][1]);
    }
    rf_status status = check_ranges(p, copy, err);
    rf_free(copy);
    return status;
}

static rf_status ask_for_ranks(rf_partition *p, const rf_partition_opts *opts, uint32_t *ranks,
                               uint64_t *counts, rf_error *err)
{
    for (uint64_t clip = 0; clip < p->clips; clip++) {
        if (clip % ASSIGNED_AT_ONCE == 0 &&
            !opts->assign(opts->user, clip, rf_min(ASSIGNED_AT_ONCE, p->clips - clip),
                          p->world_size, ranks))
            return rf_fail(err, RF_ERR_CANCELLED, "the partition's callback has failed");
        uint32_t rank = ranks[clip % ASSIGNED_AT_ONCE];
        if (rank >= p->world_size)
            return rf_fail(err, RF_ERR_ARGUMENT, "clip %" PRIu64 " is given to rank %u, of %u",
                           clip, rank, p->world_size);
        if (rank == p->rank && !RF_VEC_APPEND(p->own, &clip, 1))
            return rf_no_memory(err);
        counts[rank]++;
        p->digest = rf_hash_add(p->digest, rank);
    }
    for (uint32_t rank = 0; rank < p->world_size; rank++)
        note_count(p, rank, counts[rank]);
    return RF_OK;
}

static rf_status set_custom(rf_partition *p, const rf_partition_opts *opts, rf_error *err)
{
    uint32_t *ranks = rf_calloc(ASSIGNED_AT_ONCE, sizeof *ranks);
    uint64_t *counts = rf_calloc(p->world_size, sizeof *counts);
    rf_status status =
        ranks && counts ? ask_for_ranks(p, opts, ranks, counts, err) : rf_no_memory(err);
    rf_free(ranks);
    rf_free(counts);
    return status;
}

rf_status rf_partition_set_up(rf_partition *p, const rf_partition_opts *opts, rf_error *err)
{
    p->kind = opts->kind;
    if (p->kind == RF_PARTITION_RANGE)
        return opts->ranges ? set_ranges(p, opts->ranges, err)
                            : rf_fail(err, RF_ERR_ARGUMENT, "the ranges are missing");
    if (p->kind == RF_PARTITION_CUSTOM)
        return opts->assign ? set_custom(p, opts, err)
                            : rf_fail(err, RF_ERR_ARGUMENT, "the callback is missing");
    p->strata.serves_all_ranks = opts->threshold != 0;
    if (p->kind == RF_PARTITION_STRATIFIED)
        RF_TRY(rf_strata_seal(&p->strata, p->rank, p->world_size, &p->digest, err));
    if (p->kind == RF_PARTITION_HASH) {
        p->num_partitions = opts->num_partitions ? opts->num_partitions : p->world_size;
        p->hash_seed = opts->hash_seed;
        p->digest = rf_hash_add(rf_hash_add(0, p->num_partitions), p->hash_seed);
        if (p->num_partitions < p->world_size)
            return rf_fail(err, RF_ERR_ARGUMENT, "%u partitions are too few for %u ranks",
                           opts->num_partitions, p->world_size);
    }
    p->most = rf_partition_count(p, 0);
    p->fewest = rf_partition_count(p, p->world_size - 1);
    return RF_OK;
}

void rf_partition_free(rf_partition *p)
{
    rf_free(p->own.items);
    rf_strata_free(&p->strata);
}
