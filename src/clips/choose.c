/* From a clip's number to its rows. Saved runs depend on every step of it. */
#include <inttypes.h>

#include "base/search.h"
#include "clips/clips.h"
#include "column/derived.h"
#include "order/permutation.h"

/* The stream's own clip at this turn of it. It goes through epochs of its own, which `key` moves
 * to. */
static uint64_t take_turn(size_t stream, uint64_t clips, uint64_t turns, rf_sample_key *key)
{
    *key = (rf_sample_key){.seed = rf_hash_add(key->seed, stream),
                           .epoch = turns / clips,
                           .is_shuffled = key->is_shuffled};
    return key->is_shuffled ? rf_draw_one((rf_draw){key->seed, key->epoch}, 0, clips, turns % clips)
                            : turns % clips;
}

static rf_place place_in_weighted(const rf_clips *clips, uint64_t id, rf_sample_key key)
{
    uint64_t own = id - RF_FIRST_FIXED_ID, turns;
    if (id < RF_FIRST_FIXED_ID) {
        size_t e = rf_blend_at(&clips->blend, key.epoch * clips->count + id, &turns);
        uint64_t first = rf_end_before(clips->ends, e);
        own = first + take_turn(e, clips->ends[e] - first, turns, &key);
    }
    rf_place place = rf_clips_place(clips->sources[0], own, key);
    place.id = RF_FIRST_FIXED_ID + own;
    return place;
}

static rf_place place_in_mix(const rf_clips *mix, uint64_t id, rf_sample_key key)
{
    size_t source;
    if (id < RF_FIRST_FIXED_ID) {
        uint64_t turns;
        source = rf_blend_at(&mix->blend, key.epoch * mix->count + id, &turns);
        id = take_turn(source, mix->sources[source]->count, turns, &key);
    } else {
        id -= RF_FIRST_FIXED_ID;
        source = rf_first_above(mix->ends, mix->source_count, id);
        id -= rf_end_before(mix->ends, source);
        id += rf_clips_take_turns(mix->sources[source]) ? RF_FIRST_FIXED_ID : 0;
    }
    rf_place place = rf_clips_place(mix->sources[source], id, key);
    place.source = source;
    place.id = RF_FIRST_FIXED_ID + rf_end_before(mix->ends, source) + place.id % RF_FIRST_FIXED_ID;
    return place;
}

rf_place rf_clips_place(const rf_clips *clips, uint64_t id, rf_sample_key key)
{
    if (clips->kind == RF_CLIPS_WEIGHTED)
        return place_in_weighted(clips, id, key);
    if (clips->kind == RF_CLIPS_MIXED)
        return place_in_mix(clips, id, key);
    if (clips->kind == RF_CLIPS_LISTED) {
        rf_place place = rf_clips_place(clips->sources[0], clips->ids[id], key);
        place.id = id;
        return place;
    }
    uint64_t episode = rf_first_above(clips->ends, clips->dataset->info.episodes, id);
    return (rf_place){clips, 0, id, episode,
                      clips->first_anchor + id - rf_end_before(clips->ends, episode)};
}

rf_status rf_clips_fix_ids(const rf_clips *clips, const uint64_t *ids, size_t count, uint64_t *out,
                           rf_error *err)
{
    RF_TRY(rf_clips_check_ids(clips, ids, count, err));
    for (size_t i = 0; i < count; i++)
        out[i] = rf_clips_take_turns(clips)
                     ? rf_clips_place(clips, ids[i], (rf_sample_key){.is_shuffled = true}).id
                     : ids[i];
    return RF_OK;
}

/* Writes the window's rows or its mask, and gives their count. */
static uint64_t fill_window(rf_feed feed, const rf_place *place, void *slot)
{
    const rf_window *w = feed.window;
    int64_t row = (int64_t)place->row,
            last = (int64_t)place->clips->dataset->lengths[place->episode] - 1;
    uint64_t start = w->starts[place->episode];
    uint64_t zero = feed.base + start; /* what the episode's first row is called */
    if (w->is_relative) {
        uint64_t anchor = rf_min(place->row, (uint64_t)last);
        zero = feed.base + (start + anchor) * (2 * w->reach + 1) + w->reach - anchor;
    }
    row = w->slides && row + w->least < 0 ? -w->least : row;
    for (uint64_t i = 0; i < w->count; i++) {
        int64_t wanted = row + (w->offsets ? w->offsets[i] : (int64_t)(i * w->stride));
        int64_t held = wanted < 0 ? 0 : wanted > last ? last : wanted;
        if (feed.role != RF_ROLE_ROWS)
            ((uint8_t *)slot)[i] = (held != wanted) == (feed.role == RF_ROLE_IS_PAD);
        else
            ((uint64_t *)slot)[i] =
                held != wanted && w->pad == RF_PAD_ZEROS ? RF_NO_ROW : zero + (uint64_t)held;
    }
    return w->count;
}

static void fill_slot(const rf_output *output, rf_feed feed, const rf_place *place, void *slot)
{
    if (feed.role == RF_ROLE_SOURCE) {
        *(uint64_t *)slot = place->source;
    } else if (feed.role == RF_ROLE_HAS) {
        for (uint64_t i = 0; i < output->shape[0]; i++)
            ((uint8_t *)slot)[i] = feed.window && (!i || i < rf_column_width(feed.window->column));
    } else {
        uint64_t filled = feed.window ? fill_window(feed, place, slot) : 0;
        for (uint64_t i = filled; feed.role == RF_ROLE_ROWS && i < output->rows; i++)
            ((uint64_t *)slot)[i] = RF_NO_ROW;
        for (uint64_t i = filled; feed.role != RF_ROLE_ROWS && i < output->shape[0]; i++)
            ((uint8_t *)slot)[i] = feed.role == RF_ROLE_IS_PAD;
    }
}

rf_place rf_clips_choose(const rf_clips *clips, uint64_t id, rf_sample_key key, void *const *slots)
{
    const rf_clips *owner = rf_clips_output_owner(clips);
    rf_place place = rf_clips_place(clips, id, key), goal = place;
    if (place.clips->goals.struct_size)
        rf_goals_draw(&goal, rf_sample_seed(key));
    const rf_feed *feeds = rf_clips_feed(owner, place.source, 0);
    for (size_t k = 0; k < owner->output_count; k++)
        fill_slot(&owner->outputs[k], feeds[k],
                  feeds[k].window && feeds[k].window->is_goal ? &goal : &place, slots[k]);
    return place;
}

void rf_clips_blame(const rf_clips *clips, const rf_blame *blame, rf_error *err)
{
    const rf_clips *owner = rf_clips_output_owner(clips);
    size_t k = blame->output ? rf_clips_find_output(owner, blame->output->name) : 0;
    for (size_t source = 0; blame->output && source < rf_clips_source_count(owner); source++) {
        const rf_feed *feed = rf_clips_feed(owner, source, k);
        const rf_window *w = feed->window;
        uint64_t row = blame->row - feed->base;
        if (!w || row >= w->column->rows)
            continue;
        uint64_t span = 2 * w->reach + 1;
        rf_dataset_blame(rf_clips_source(owner, source)->dataset,
                         &(rf_blame){blame->output, row / span + row % span - w->reach}, err);
        return;
    }
    if (owner->dataset)
        rf_dataset_blame(owner->dataset, NULL, err);
}

rf_status rf_clips_check_ids(const rf_clips *clips, const uint64_t *ids, size_t count,
                             rf_error *err)
{
    uint64_t fixed = rf_clips_take_turns(clips) ? clips->total : 0;
    for (size_t i = 0; i < count; i++)
        if (ids[i] >= clips->count && ids[i] - RF_FIRST_FIXED_ID >= fixed)
            return rf_fail(err, RF_ERR_RANGE, "no clip %" PRId64 "; there are %" PRIu64,
                           (int64_t)ids[i], clips->count);
    return RF_OK;
}
