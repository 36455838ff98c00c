/* From a loader's options and its clips to its order. */
#include <inttypes.h>

#include "base/hash.h"
#include "base/opts.h"
#include "dataset/contents.h"
#include "loader/loader.h"

#define DEFAULT_RUN_LENGTH 8

static rf_status make_adaptive(rf_loader *loader, const rf_partition_opts *opts, rf_error *err)
{
    const rf_order *order = &loader->order;
    const rf_partition *p = &order->partition;
    double max_share = opts->max_share != 0 ? opts->max_share : 2,
           global = (double)rf_order_global_batch(order);
    if (p->kind == RF_PARTITION_RANGE || p->kind == RF_PARTITION_CUSTOM ||
        p->num_partitions % p->world_size)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "adaptive needs a base with equal shares: not range, custom, or hash "
                       "partitions that the ranks do not divide");
    if (!(opts->threshold > 0) || !(max_share >= 1) || global > INT32_MAX)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "adaptive needs a threshold above 0, a max_share of at least 1, and steps "
                       "of under 2^31 samples");
    loader->threshold = opts->threshold;
    loader->most_share =
        (uint32_t)(max_share * order->batch_size < global ? max_share * order->batch_size : global);
    loader->shares = rf_calloc(p->world_size, 2 * sizeof *loader->shares);
    if (!loader->shares)
        return rf_no_memory(err);
    loader->next_shares = loader->shares + p->world_size;
    for (uint32_t rank = 0; rank < p->world_size; rank++)
        loader->shares[rank] = loader->next_shares[rank] = order->batch_size;
    return RF_OK;
}

static rf_status check_choices(const rf_clips *clips, const rf_loader_opts *opts,
                               rf_partition_kind kind, rf_error *err)
{
    const rf_clips *listed = clips;
    while (listed->kind == RF_CLIPS_LISTED)
        listed = listed->sources[0];
    bool is_grouped = opts->shuffle == RF_SHUFFLE_GROUPED,
         is_block = opts->shuffle == RF_SHUFFLE_BLOCK;
    if ((unsigned)kind > RF_PARTITION_CUSTOM)
        return rf_fail(err, RF_ERR_ARGUMENT, "the partition is unknown to reelfeed " RF_VERSION);
    if ((is_grouped || is_block) && kind != RF_PARTITION_ROUND_ROBIN)
        return rf_fail(err, RF_ERR_ARGUMENT, "a %s shuffle needs the round robin partition",
                       is_block ? "block" : "grouped");
    if (is_block && opts->sampler)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "a sampler gives the order, so there can be no block shuffle");
    if ((is_grouped || kind == RF_PARTITION_STRATIFIED) && (opts->sampler || !listed->dataset))
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "a grouped shuffle and a stratified partition need the same clips in each "
                       "epoch: no mix, weights or sampler");
    if (opts->sampler && (!opts->sampler_length || opts->sampler_length > RF_MAX_ROWS))
        return rf_fail(err, RF_ERR_ARGUMENT, "a sampler needs a length from 1 to 2^48");
    return RF_OK;
}

/* With RF_LOADER_UNEVEN a rank may have nothing while others have something, as at the end of an
 * evaluation. Such a rank cannot be endless, though. */
static rf_status check_batches(const rf_loader *loader, rf_error *err)
{
    const rf_order *order = &loader->order;
    const rf_partition *p = &order->partition;
    bool others_have = !order->even && (!order->drop_last || p->most >= order->batch_size);
    if (loader->length || (others_have && !loader->is_endless))
        return RF_OK;
    if (!order->drop_last)
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "rank %u gets none of the %" PRIu64 " clips, so it cannot be endless",
                       p->rank, p->clips);
    return rf_fail(err, RF_ERR_ARGUMENT,
                   "an epoch would have no batch: drop_last leaves none of the %" PRIu64
                   " clips, with a batch_size of %u and a world_size of %u",
                   p->clips, order->batch_size, p->world_size);
}

rf_status rf_loader_set_order(rf_loader *loader, const rf_loader_opts *opts, rf_error *err)
{
    const rf_clips *clips = loader->clips;
    rf_order *order = &loader->order;
    rf_partition_opts partition;
    RF_TRY(rf_opts_read(&partition, sizeof partition, opts->partition, err));
    RF_TRY(check_choices(clips, opts, partition.kind, err));
    loader->follows = opts->flags & RF_LOADER_FOLLOWS;
    if (loader->follows && (opts->sampler || partition.kind != RF_PARTITION_ROUND_ROBIN ||
                            partition.threshold != 0 || opts->flags & RF_LOADER_UNEVEN))
        return rf_fail(err, RF_ERR_ARGUMENT,
                       "a loader that follows its data takes no sampler, and its ranks share the "
                       "clips evenly and in turn");
    loader->sampler = opts->sampler;
    loader->sampler_user = opts->sampler_user;
    loader->sampler_rank = opts->sampler_rank;
    loader->sampler_world_size = (uint32_t)rf_max(opts->sampler_world_size, 1);
    loader->fills_folder = opts->flags & RF_LOADER_FILLS_FOLDER;
    loader->is_endless = opts->flags & RF_LOADER_ENDLESS;
    uint64_t count = opts->sampler ? opts->sampler_length : clips->count;
    *order = (rf_order){
        .partition = {.clips = count, .rank = opts->rank, .world_size = opts->world_size},
        .seed = opts->seed,
        .batch_size = opts->batch_size,
        .shuffle = opts->shuffle,
        .even = !(opts->flags & RF_LOADER_UNEVEN),
        .drop_last = opts->flags & RF_LOADER_DROP_LAST,
        .is_given = opts->sampler || clips->kind == RF_CLIPS_MIXED,
        .rotates =
            !opts->sampler && opts->shuffle != RF_SHUFFLE_BLOCK && clips->kind == RF_CLIPS_MIXED};
    if (opts->shuffle == RF_SHUFFLE_GROUPED) /* a list of clips is played as one episode */
        order->grouping = (rf_grouping){clips->dataset ? clips->ends : &clips->count,
                                        clips->dataset ? clips->episodes : 1,
                                        rf_clips_output_owner(clips)->frameskip,
                                        opts->run_length ? opts->run_length : DEFAULT_RUN_LENGTH,
                                        opts->lanes ? opts->lanes : rf_order_global_batch(order)};
    if (opts->shuffle == RF_SHUFFLE_BLOCK) {
        order->block_size = opts->block_size ? opts->block_size : RF_DEFAULT_BLOCK_SIZE;
        order->grouping.lanes = rf_block_lanes(order->block_size, opts->world_size);
        RF_TRY(rf_clips_lineup_init(&loader->lineup, clips, opts->seed, err));
    }
    if (partition.kind == RF_PARTITION_STRATIFIED)
        RF_TRY(rf_loader_add_strata(&order->partition.strata, clips, &partition, err));
    RF_TRY(rf_partition_set_up(&order->partition, &partition, err));
    if (partition.threshold != 0)
        RF_TRY(make_adaptive(loader, &partition, err));
    loader->fingerprint =
        (rf_fingerprint){.episodes = clips->episodes,
                         .lengths = opts->sampler ? rf_hash_add(clips->lengths_digest, clips->count)
                                                  : clips->lengths_digest,
                         .numbers = clips->numbers_digest,
                         .keys = clips->keys_digest,
                         .stretches = loader->lineup.digest,
                         .contents_differ = rf_contents_differ,
                         .has_more_dense = clips->has_more_dense};
    rf_loader_place(loader, (rf_origin){0});
    loader->length = loader->taken.order.steps;
    loader->largest_batch = rf_min(rf_max(loader->most_share, order->batch_size),
                                   rf_max(loader->shares ? count : order->partition.most, 1));
    if (loader->follows)
        loader->largest_batch = order->batch_size;
    return check_batches(loader, err);
}
