#include "order/grouped.h"

#include "base/hash.h"
#include "base/search.h"
#include "order/partition.h"

static uint64_t clip_in_line(const rf_grouping *g, uint64_t place)
{
    size_t episode = rf_first_above(g->ends, g->episodes, place);
    uint64_t first = episode ? g->ends[episode - 1] : 0, count = g->ends[episode] - first;
    uint64_t phase = rf_even_owner(count, g->stride, place - first);
    return first + phase + (place - first - rf_even_start(count, g->stride, phase)) * g->stride;
}

uint64_t rf_grouped_clip(const rf_grouping *g, const rf_permutation *runs, uint64_t lanes,
                         uint64_t position)
{
    /* The last round shares out what is left, in shorter runs. */
    uint64_t clips = g->ends[g->episodes - 1], round_clips = rf_mul(lanes, g->run_length);
    uint64_t within = position % round_clips, first = position - within;
    uint64_t place = first +
                     rf_even_start(rf_min(round_clips, clips - first), lanes, within % lanes) +
                     within / lanes;
    if (place / g->run_length < runs->size)
        place = rf_permute(runs, place / g->run_length) * g->run_length + place % g->run_length;
    /* The line is turned, so that each epoch cuts it in other places. */
    return clip_in_line(g, (place + rf_mix64(runs->keys[0]) % clips) % clips);
}
