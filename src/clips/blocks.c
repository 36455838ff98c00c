/* Saved runs depend on every step of it. */
#include "clips/blocks.h"

#include <stdlib.h>

#define LEAST_STRETCH_ROWS 128
#define MOST_CUTS ((uint64_t)1 << 20)

/* Whole GOPs, since encoders begin an episode with a key frame and then keep to one interval. */
static uint64_t stretch_rows(const rf_clips *clips)
{
    uint64_t gop = 1;
    for (size_t w = 0; w < clips->window_count; w++)
        gop = rf_max(gop, clips->windows[w].column->key_interval);
    return rf_round_up(rf_max(LEAST_STRETCH_ROWS, clips->count / MOST_CUTS), gop);
}

/* The last stretch takes what is left over, which would not be worth a pass of its own. */
static uint64_t stretches_in(const rf_clips *clips, uint64_t episode, uint64_t rows)
{
    return rf_max(clips->dataset->lengths[episode] / rows, 1);
}

typedef struct cutting {
    RF_VEC(rf_stretch) stretches;
    rf_clips_lineup *lineup;
    rf_error *err;
} cutting;

static rf_status add_stretch(cutting *c, uint64_t first, uint64_t end)
{
    rf_stretch stretch = {.first = first, .count = end - first, .turns = (double)(end - first)};
    if (first == end)
        return RF_OK;
    c->lineup->digest = rf_hash_add(c->lineup->digest, end);
    return RF_VEC_APPEND(c->stretches, &stretch, 1) ? RF_OK : rf_no_memory(c->err);
}

static rf_status cut_dataset(cutting *c, const rf_clips *clips)
{
    uint64_t rows = stretch_rows(clips);
    for (uint64_t e = 0; e < clips->dataset->info.episodes; e++) {
        uint64_t first = rf_end_before(clips->ends, e), count = stretches_in(clips, e, rows);
        for (uint64_t i = 1; i <= count; i++) {
            uint64_t end = i == count ? clips->ends[e] : rf_anchors_first_from(clips, e, i * rows);
            RF_TRY(add_stretch(c, first, end));
            first = end;
        }
    }
    return RF_OK;
}

typedef struct listed_clip {
    uint64_t source, episode, stretch, row, id;
} listed_clip;

static int by_place(const void *first, const void *second)
{
    const listed_clip *a = first, *b = second;
    const uint64_t pairs[][2] = {
        {a->source, b->source}, {a->episode, b->episode}, {a->row, b->row}, {a->id, b->id}};
    for (size_t i = 0; i < RF_COUNT_OF(pairs); i++)
        if (pairs[i][0] != pairs[i][1])
            return pairs[i][0] < pairs[i][1] ? -1 : 1;
    return 0;
}

static rf_status cut_list(cutting *c, const rf_clips *clips)
{
    listed_clip *all = rf_calloc(clips->count, sizeof *all);
    uint64_t *members = c->lineup->members = rf_calloc(clips->count, sizeof *members);
    rf_status status = all && members ? RF_OK : rf_no_memory(c->err);
    for (uint64_t id = 0; status == RF_OK && id < clips->count; id++) {
        rf_place at = rf_clips_place(clips, id, (rf_sample_key){0});
        uint64_t rows = stretch_rows(at.clips),
                 stretch = rf_min(at.row / rows, stretches_in(at.clips, at.episode, rows) - 1);
        all[id] = (listed_clip){.source = at.source,
                                .episode = at.episode,
                                .stretch = stretch,
                                .row = at.row,
                                .id = id};
    }
    if (status == RF_OK)
        qsort(all, clips->count, sizeof *all, by_place);
    for (uint64_t i = 0, first = 0; status == RF_OK && i < clips->count; i++) {
        const listed_clip *own = &all[i], *next = own + 1;
        members[i] = own->id;
        if (i + 1 < clips->count && next->source == own->source && next->episode == own->episode &&
            next->stretch == own->stretch)
            continue;
        status = add_stretch(c, first, i + 1);
        first = i + 1;
    }
    rf_free(all);
    return status;
}

/* Weighted clips are in the order of their episodes, and so are the members. */
static void weigh(cutting *c, const rf_clips *clips)
{
    const uint64_t *weights = clips->blend.ends;
    double all = (double)weights[clips->blend.count - 1];
    for (rf_stretch *s = c->stretches.items; s < c->stretches.items + c->stretches.count; s++) {
        size_t e = rf_first_above(clips->ends, clips->blend.count, s->first);
        double share = (double)(weights[e] - rf_end_before(weights, e)) / all;
        s->turns = share * (double)clips->count * (double)s->count /
                   (double)(clips->ends[e] - rf_end_before(clips->ends, e));
    }
}

static rf_status init_mix(rf_clips_lineup *lineup, const rf_clips *mix, uint64_t seed,
                          rf_error *err)
{
    if (!(lineup->sources = rf_calloc(mix->source_count, sizeof *lineup->sources)))
        return rf_no_memory(err);
    lineup->source_count = mix->source_count;
    for (size_t i = 0; i < mix->source_count; i++) {
        RF_TRY(
            rf_clips_lineup_init(&lineup->sources[i], mix->sources[i], rf_hash_add(seed, i), err));
        lineup->digest = rf_hash_add(lineup->digest, lineup->sources[i].digest);
    }
    return RF_OK;
}

rf_status rf_clips_lineup_init(rf_clips_lineup *lineup, const rf_clips *clips, uint64_t seed,
                               rf_error *err)
{
    *lineup = (rf_clips_lineup){0};
    if (clips->kind == RF_CLIPS_MIXED)
        return init_mix(lineup, clips, seed, err);
    if (clips->has_one_per_episode)
        return RF_OK;
    const rf_clips *plain = clips->kind == RF_CLIPS_WEIGHTED ? clips->sources[0] : clips;
    cutting c = {.lineup = lineup, .err = err};
    rf_status status =
        plain->kind == RF_CLIPS_LISTED ? cut_list(&c, plain) : cut_dataset(&c, plain);
    if (status == RF_OK && plain != clips)
        weigh(&c, clips);
    if (status == RF_OK)
        status = rf_lineup_init(&lineup->own, c.stretches.items, c.stretches.count, clips->count,
                                seed, err);
    rf_free(c.stretches.items);
    return status;
}

void rf_clips_lineup_free(rf_clips_lineup *lineup)
{
    for (size_t i = 0; i < lineup->source_count; i++)
        rf_clips_lineup_free(&lineup->sources[i]);
    rf_free(lineup->sources);
    rf_free(lineup->members);
    rf_free(lineup->own.visits);
}

uint64_t rf_clips_lineup_id(const rf_clips_lineup *lineup, const rf_clips *clips, rf_draw draw,
                            uint64_t place)
{
    if (clips->has_one_per_episode) { /* no two share a frame, so there are no stretches */
        rf_sample_key key = {.seed = draw.seed, .epoch = draw.epoch};
        return rf_clips_place(clips, rf_draw_one(draw, 0, clips->count, place), key).id;
    }
    if (clips->kind != RF_CLIPS_MIXED) {
        uint64_t member = rf_lineup_member(&lineup->own, draw, place);
        return (lineup->members ? lineup->members[member] : member) +
               (clips->kind == RF_CLIPS_WEIGHTED ? RF_FIRST_FIXED_ID : 0);
    }
    /* The sources take their turns as ever, and each goes along its own line-ups. */
    uint64_t turns;
    size_t i = rf_blend_at(&clips->blend, draw.epoch * clips->count + place, &turns);
    const rf_clips *source = clips->sources[i];
    rf_draw own = {rf_hash_add(draw.seed, i), turns / source->count};
    uint64_t id = rf_clips_lineup_id(&lineup->sources[i], source, own, turns % source->count);
    return RF_FIRST_FIXED_ID + rf_end_before(clips->ends, i) + id % RF_FIRST_FIXED_ID;
}
