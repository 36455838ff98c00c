#include "order/order.h"

#include "base/checked.h"
#include "base/hash.h"

static bool is_one_sequence(const rf_order *order)
{
    return order->partition.kind == RF_PARTITION_ROUND_ROBIN;
}

static bool is_permuted(const rf_order *order)
{
    return order->shuffle != RF_SHUFFLE_NONE && !order->is_given;
}

/* Of the last step's `clips`, those that go to the ranks with the first `shares`. */
static uint64_t part_of(const rf_order *order, uint64_t clips, uint64_t shares)
{
    return clips * shares / rf_order_global_batch(order);
}

static void count_rebalanced(rf_epoch_order *e)
{
    const rf_order *order = e->order;
    uint64_t left = rf_sub(order->partition.clips, e->position),
             global = rf_order_global_batch(order);
    uint64_t whole = left / global * e->batch_size, rest = left % global;
    e->clips = whole + part_of(order, rest, e->shares_before + e->batch_size) -
               part_of(order, rest, e->shares_before);
    e->samples = order->drop_last ? whole
                 : order->even    ? whole + rf_ceil_div(rest * e->batch_size, global)
                                  : e->clips;
}

static void count_equal(rf_epoch_order *e)
{
    const rf_order *order = e->order;
    const rf_partition *p = &order->partition;
    uint64_t left = rf_sub(p->clips, e->position), taken = e->position / p->world_size;
    bool is_one = is_one_sequence(order);
    uint64_t fewest = is_one ? left / p->world_size : rf_sub(p->fewest, taken);
    uint64_t most = is_one ? rf_ceil_div(left, p->world_size) : rf_sub(p->most, taken);
    e->clips = is_one ? rf_even_share(left, p->world_size, p->rank)
                      : rf_sub(rf_partition_count(p, p->rank), taken);
    e->samples = !order->even ? e->clips : order->drop_last ? fewest : most;
    e->samples -= order->drop_last ? e->samples % order->batch_size : 0;
}

rf_epoch_order rf_order_of_epoch(const rf_order *order, rf_origin origin)
{
    const rf_partition *p = &order->partition;
    rf_epoch_order e = {.order = order,
                        .epoch = origin.epoch,
                        .position = origin.position,
                        .lanes = origin.lanes ? origin.lanes : order->grouping.lanes,
                        .batch_size = origin.shares ? origin.shares[p->rank] : order->batch_size};
    for (uint32_t rank = 0; origin.shares && rank < p->world_size; rank++) {
        e.shares_before += rank < p->rank ? origin.shares[rank] : 0;
        e.is_rebalanced |= origin.shares[rank] != order->batch_size;
    }
    (e.is_rebalanced ? count_rebalanced : count_equal)(&e);
    e.steps = rf_ceil_div(e.samples, e.batch_size);
    uint64_t items =
        order->shuffle == RF_SHUFFLE_GROUPED ? p->clips / order->grouping.run_length : p->clips;
    e.permutation = rf_permutation_make(items, order->seed, origin.epoch);
    return e;
}

static uint64_t in_sequence(const rf_epoch_order *e, uint64_t position)
{
    const rf_order *order = e->order;
    position %= order->partition.clips;
    if (order->shuffle == RF_SHUFFLE_GROUPED)
        return rf_grouped_clip(&order->grouping, &e->permutation, e->lanes, position);
    if (order->shuffle == RF_SHUFFLE_BLOCK)
        return rf_block_place(order->partition.clips, order->block_size, e->lanes,
                              (rf_draw){order->seed, e->epoch}, position);
    return is_permuted(order) ? rf_permute(&e->permutation, position) : position;
}

static uint64_t in_part(const rf_epoch_order *e, uint32_t rank, uint64_t index)
{
    const rf_order *order = e->order;
    uint64_t count = rf_partition_count(&order->partition, rank);
    if (!count) /* it has nothing of its own to repeat */
        return in_sequence(e, index);
    return rf_partition_clip(&order->partition, rank, index % count,
                             is_permuted(order) ? &(rf_draw){order->seed, e->epoch} : NULL);
}

/* With round robin a rank takes its share of each step. Otherwise the ranks' own sequences are laid
 * end to end and cut anew, so most clips stay where they were. */
static uint64_t pick_rebalanced(const rf_epoch_order *e, uint64_t sample)
{
    const rf_order *order = e->order;
    const rf_partition *p = &order->partition;
    uint64_t global = rf_order_global_batch(order), left = p->clips - e->position,
             step = sample / e->batch_size;
    uint64_t in_last_step = part_of(order, left % global, e->shares_before);
    if (is_one_sequence(order))
        return in_sequence(e, e->position + step * global +
                                  (step < left / global ? e->shares_before : in_last_step) +
                                  sample % e->batch_size);
    uint64_t at = (p->clips / global * e->shares_before + in_last_step +
                   e->position / global * e->batch_size + sample) %
                  p->clips;
    uint32_t rank = (uint32_t)rf_even_owner(p->clips, p->world_size, at);
    return in_part(e, rank, at - rf_even_start(p->clips, p->world_size, rank));
}

static uint64_t turn_of_rank(const rf_epoch_order *e, uint64_t sample)
{
    const rf_partition *p = &e->order->partition;
    uint64_t first = e->position + sample * p->world_size;
    bool rotates = e->order->rotates && first + p->world_size <= p->clips;
    return first +
           (p->rank + (rotates ? rf_hash_add(e->epoch, first) % p->world_size : 0)) % p->world_size;
}

rf_pick rf_order_pick(const rf_epoch_order *e, uint64_t sample)
{
    const rf_partition *p = &e->order->partition;
    uint64_t clip = e->is_rebalanced ? pick_rebalanced(e, sample)
                    : is_one_sequence(e->order)
                        ? in_sequence(e, turn_of_rank(e, sample))
                        : in_part(e, p->rank, e->position / p->world_size + sample);
    return (rf_pick){clip, sample >= e->clips};
}

static uint64_t end_position(const rf_epoch_order *e)
{
    const rf_partition *p = &e->order->partition;
    return e->is_rebalanced || is_one_sequence(e->order) ? p->clips
                                                         : rf_mul(p->most, p->world_size);
}

uint64_t rf_order_position_after(const rf_epoch_order *e, uint64_t steps)
{
    return rf_min(rf_add(e->position, rf_mul(steps, rf_order_global_batch(e->order))),
                  end_position(e));
}

bool rf_order_is_spent(const rf_epoch_order *e)
{
    return !e->samples && (e->order->even || e->position >= end_position(e));
}

bool rf_order_seek(const rf_order *order, uint64_t samples, rf_origin *out)
{
    const rf_partition *p = &order->partition;
    uint64_t per_epoch =
        order->even || p->world_size == 1
            ? rf_mul(rf_order_of_epoch(order, (rf_origin){0}).samples, p->world_size)
        : is_one_sequence(order) && !order->drop_last ? p->clips
                                                      : 0;
    if (!per_epoch)
        return false;
    *out = (rf_origin){.epoch = samples / per_epoch, .position = samples % per_epoch};
    return is_one_sequence(order) || out->position % p->world_size == 0;
}
