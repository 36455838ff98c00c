#include "order/order.h"

uint64_t rf_order_samples(const rf_order *order)
{
    uint64_t share = order->clips / order->world_size, left_over = order->clips % order->world_size;
    if (order->even)
        share += left_over && !order->drop_last;
    else
        share += order->rank < left_over;
    return order->drop_last ? share - share % order->batch_size : share;
}

rf_epoch_order rf_order_of_epoch(const rf_order *order, uint64_t epoch)
{
    return (rf_epoch_order){order, rf_permutation_make(order->clips, order->seed, epoch)};
}

rf_pick rf_order_pick(const rf_epoch_order *epoch, uint64_t sample)
{
    const rf_order *order = epoch->order;
    uint64_t position = sample * order->world_size + order->rank;
    bool is_repeat = position >= order->clips;
    if (is_repeat)
        position %= order->clips;
    return (rf_pick){order->shuffle ? rf_permute(&epoch->permutation, position) : position,
                     is_repeat};
}
