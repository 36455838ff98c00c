#include "order/strata.h"

#include "base/hash.h"
#include "base/search.h"
#include "base/sort.h"

rf_status rf_strata_add(rf_strata *strata, uint64_t label, uint64_t count, rf_error *err)
{
    rf_stratum *last = strata->runs.count ? &strata->runs.items[strata->runs.count - 1] : NULL;
    rf_stratum run = {
        .label = label, .first = last ? last->first + last->count : 0, .count = count};
    if (last && last->label == label)
        last->count += count;
    else if (count && !RF_VEC_APPEND(strata->runs, &run, 1))
        return rf_no_memory(err);
    return RF_OK;
}

static int by_label(const void *a, const void *b, const void *runs)
{
    const rf_stratum *x = (const rf_stratum *)runs + *(const uint64_t *)a,
                     *y = (const rf_stratum *)runs + *(const uint64_t *)b;
    return x->label != y->label ? (x->label > y->label) - (x->label < y->label) : (x > y) - (x < y);
}

/* How far into the run this rank's first clip is. */
static uint64_t lead_in(const rf_strata *s, const rf_stratum *run)
{
    return ((uint64_t)s->rank + s->world_size - run->place % s->world_size) % s->world_size;
}

rf_status rf_strata_seal(rf_strata *s, uint32_t rank, uint32_t world_size, uint64_t *digest,
                         rf_error *err)
{
    size_t count = s->runs.count;
    s->rank = rank;
    s->world_size = world_size;
    s->lined_up = rf_calloc(count, 3 * sizeof(uint64_t));
    if (!s->lined_up)
        return rf_no_memory(err);
    s->line_ends = s->lined_up + count;
    s->own_ends = s->line_ends + count;
    for (size_t i = 0; i < count; i++)
        s->lined_up[i] = i;
    rf_sort(s->lined_up, count, sizeof *s->lined_up, by_label, s->runs.items);
    for (uint64_t i = 0, place = 0; i < count; i++) {
        rf_stratum *run = &s->runs.items[s->lined_up[i]];
        run->place = place;
        s->line_ends[i] = place += run->count;
        bool ends_class = i + 1 == count || s->runs.items[s->lined_up[i + 1]].label != run->label;
        if (ends_class && !RF_VEC_APPEND(s->class_ends, &place, 1))
            return rf_no_memory(err);
        *digest = rf_hash_add(*digest, 2 * run->first + ends_class);
    }
    for (uint64_t i = 0, own = 0; i < count; i++)
        s->own_ends[i] = own +=
            rf_ceil_div(rf_sub(s->runs.items[i].count, lead_in(s, &s->runs.items[i])), world_size);
    return RF_OK;
}

uint64_t rf_strata_clip(const rf_strata *s, uint32_t rank, uint64_t index, const rf_draw *draw)
{
    if (!draw && !s->serves_all_ranks) {
        size_t number = rf_first_above(s->own_ends, s->runs.count, index);
        const rf_stratum *run = &s->runs.items[number];
        return run->first + lead_in(s, run) +
               (index - (number ? s->own_ends[number - 1] : 0)) * s->world_size;
    }
    uint64_t place = index * s->world_size + rank;
    if (draw) {
        size_t number = rf_first_above(s->class_ends.items, s->class_ends.count, place);
        uint64_t start = number ? s->class_ends.items[number - 1] : 0;
        place = start + rf_draw_one(*draw, 2 * number + 2, s->class_ends.items[number] - start,
                                    place - start);
    }
    const rf_stratum *run =
        &s->runs.items[s->lined_up[rf_first_above(s->line_ends, s->runs.count, place)]];
    return run->first + (place - run->place);
}

void rf_strata_free(rf_strata *strata)
{
    rf_free(strata->runs.items);
    rf_free(strata->lined_up);
    rf_free(strata->class_ends.items);
}
