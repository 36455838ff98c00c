/* Stretches differ in length, so finding a place among permuted ones takes running totals. To need
 * none for each epoch, they are permuted once by the seed, and each epoch then permutes a tree over
 * that order: the up to 64 parts of the whole, the parts of each part, and so on. A part's length
 * is known from the one table of totals, so a place is found in a few short walks. */
#include "order/block.h"

#include <math.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/hash.h"
#include "order/partition.h"

#define MOST_LANES 8
#define LEAST_LANE_BLOCK 512
#define FAN_OUT 64
#define MOST_VISITS 64   /* to a stretch, in an epoch */
#define FRACTION_BITS 15 /* of a total of turns */

enum {
    FOR_BLOCKS = 0x626c6f636b,
    FOR_VISITS,
    FOR_TREE
};

uint64_t rf_block_lanes(uint64_t size, uint32_t world_size)
{
    uint64_t lanes = rf_min((uint64_t)1 << rf_log2(size / LEAST_LANE_BLOCK), MOST_LANES);
    return lanes % world_size ? world_size : lanes;
}

uint64_t rf_block_place(uint64_t clips, uint64_t size, uint64_t lanes, rf_draw draw,
                        uint64_t position)
{
    uint64_t lane = position % lanes, index = position / lanes;
    uint64_t length = rf_even_share(clips, lanes, lane), wanted = rf_max(size / lanes, 1);
    /* Of equal size, since a short last block would have batches that are much alike. */
    uint64_t blocks = rf_max((length + wanted / 2) / wanted, 1),
             block = rf_even_owner(length, blocks, index);
    uint64_t first = rf_even_start(length, blocks, block),
             start = rf_even_start(clips, lanes, lane) + first;
    return start + rf_draw_one(draw, rf_hash_add(FOR_BLOCKS, start),
                               rf_even_share(length, blocks, block), index - first);
}

/* A stretch with more turns than clips is visited several times, far apart. */
typedef struct rf_visit {
    uint64_t first, count;
    uint64_t end; /* the running total of turns */
    uint32_t number, of;
} visit;

static uint32_t visits_to(rf_stretch stretch)
{
    if (!(stretch.turns > 0))
        return 0;
    return (uint32_t)fmin(fmax(round(stretch.turns / (double)stretch.count), 1), MOST_VISITS);
}

static void shuffle_visits(rf_lineup *lineup, uint64_t seed)
{
    for (size_t i = lineup->count; i > 1; i--) {
        visit *other = &lineup->visits[rf_hash_add(rf_hash_add(seed, FOR_VISITS), i) % i],
              last = lineup->visits[i - 1];
        lineup->visits[i - 1] = *other;
        *other = last;
    }
}

rf_status rf_lineup_init(rf_lineup *lineup, const rf_stretch *stretches, size_t count,
                         uint64_t turns, uint64_t seed, rf_error *err)
{
    size_t visits = 0;
    for (size_t s = 0; s < count; s++)
        visits += visits_to(stretches[s]);
    *lineup = (rf_lineup){.visits = rf_calloc(visits, sizeof(visit)), .turns = turns};
    if (!lineup->visits)
        return rf_no_memory(err);
    /* Each visit's own turns first, rounded so that the errors do not add up. */
    uint64_t all = turns << FRACTION_BITS, given = 0;
    double due = 0;
    for (const rf_stretch *s = stretches; s < stretches + count; s++) {
        for (uint32_t number = 0, of = visits_to(*s); number < of; number++) {
            due += s->turns / of;
            uint64_t end = lineup->count + 1 == visits
                               ? all
                               : rf_min((uint64_t)ldexp(due, FRACTION_BITS), all);
            lineup->visits[lineup->count++] = (visit){.first = s->first,
                                                      .count = s->count,
                                                      .end = end - given,
                                                      .number = number,
                                                      .of = of};
            given = end;
        }
    }
    shuffle_visits(lineup, seed);
    for (size_t i = 1; i < lineup->count; i++)
        lineup->visits[i].end += lineup->visits[i - 1].end;
    return RF_OK;
}

/* The turns before a visit, which may be counted on past the last. Fractions of a turn are rounded
 * by `dither`, so each visit gets its share on average, and all together the epoch's length. */
static uint64_t turns_before(const rf_lineup *lineup, uint64_t dither, size_t index)
{
    uint64_t laps = index > lineup->count ? lineup->turns : 0;
    index -= laps ? lineup->count : 0;
    return laps + (index ? (lineup->visits[index - 1].end + dither) >> FRACTION_BITS : 0);
}

/* Narrows the visits from `*first` on to the part that has the place, and the place to within that.
 */
static void descend(const rf_lineup *lineup, uint64_t key, uint64_t dither, size_t *first,
                    size_t *count, uint64_t *place)
{
    size_t parts = *count <= FAN_OUT ? *count : rf_min(rf_ceil_div(*count, FAN_OUT), FAN_OUT);
    uint8_t left[FAN_OUT];
    for (size_t i = 0; i < parts; i++)
        left[i] = (uint8_t)i;
    key = rf_hash_add(rf_hash_add(key, *first), *count);
    for (size_t remaining = parts; remaining; remaining--) {
        uint8_t *drawn = &left[(rf_mix64(key += RF_GOLDEN_RATIO) >> 32) * remaining >> 32];
        size_t from = *drawn, to = from + 1;
        if (parts < *count) {
            from = from * *count / parts;
            to = to * *count / parts;
        }
        uint64_t turns =
            turns_before(lineup, dither, *first + to) - turns_before(lineup, dither, *first + from);
        if (*place < turns || remaining == 1) {
            *first += from;
            *count = to - from;
            return;
        }
        *place -= turns;
        *drawn = left[remaining - 1];
    }
}

uint64_t rf_lineup_member(const rf_lineup *lineup, rf_draw draw, uint64_t place)
{
    uint64_t key = rf_hash_add(rf_hash_add(draw.seed, FOR_TREE), draw.epoch);
    uint64_t dither = key >> (64 - FRACTION_BITS);
    /* The table is turned, so that each epoch cuts it in other places. */
    size_t first = rf_mix64(key) % lineup->count, count = lineup->count;
    while (count > 1)
        descend(lineup, key, dither, &first, &count, &place);
    first %= lineup->count;
    /* It goes through its own clips from visit to visit, and from epoch to epoch. */
    const visit *v = &lineup->visits[first];
    uint64_t turns = v->end - (first ? v[-1].end : 0);
    uint64_t earlier = (draw.epoch * v->of + v->number) * turns >> FRACTION_BITS;
    return v->first + (earlier + place) % v->count;
}
