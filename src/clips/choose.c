/* From a clip's number to its rows. Saved runs depend on every step of it. */
#include <inttypes.h>

#include "base/search.h"
#include "clips/clips.h"
#include "column/derived.h"
#include "order/permutation.h"

#define FEW_CLIPS 64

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

/* The same for an episode that has one turn an epoch, which is always at random. Videos are often
 * short, and a few clips are shuffled far faster one by one than by a permutation of 256. */
static uint64_t take_lone_turn(size_t episode, uint64_t clips, uint64_t turns, rf_sample_key *key)
{
    uint8_t order[FEW_CLIPS];
    key->is_shuffled = clips > FEW_CLIPS;
    uint64_t place = take_turn(episode, clips, turns, key), seed = rf_sample_seed(*key);
    if (key->is_shuffled)
        return place;
    for (uint64_t i = 0; i < clips; i++) {
        uint64_t other = rf_mix64(seed += RF_GOLDEN_RATIO) % (i + 1);
        order[i] = other < i ? order[other] : (uint8_t)i;
        order[other] = (uint8_t)i;
    }
    return order[place];
}

static rf_place place_in_weighted(const rf_clips *clips, uint64_t id, rf_sample_key key)
{
    uint64_t own = id - RF_FIRST_FIXED_ID, turns;
    if (id < RF_FIRST_FIXED_ID) {
        size_t e = rf_blend_at(&clips->blend, key.epoch * clips->count + id, &turns);
        uint64_t first = rf_end_before(clips->ends, e);
        own = first + (clips->has_one_per_episode ? take_lone_turn : take_turn)(
                          e, clips->ends[e] - first, turns, &key);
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
    return rf_anchors_place(clips, id);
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

static const rf_window_input *draw_input(const rf_window *w, uint64_t seed)
{
    const rf_window_input *input = w->inputs, *last = input + w->input_count - 1;
    double drawn = input < last ? rf_fraction_of(rf_hash_add(seed, w->salt)) : 0;
    while (input < last && drawn >= input->chance_end)
        input++;
    return input;
}

static bool is_dropped(const rf_window *w, uint64_t seed)
{
    return w->dropout > 0 && rf_fraction_of(rf_hash_text(~seed, w->name)) < w->dropout;
}

/* Writes the window's rows or its mask. */
static void fill_window(rf_feed feed, const rf_place *place, uint64_t seed, void *slot)
{
    const rf_window *w = feed.window;
    const rf_offsets *o = &w->offsets;
    const rf_window_input *input = draw_input(w, seed);
    uint64_t length = place->clips->dataset->lengths[place->episode], *rows = slot;
    uint64_t start = w->is_computed ? place->own_id * o->count : input->starts[place->episode];
    int64_t zero = rf_offsets_zero(o, place->row, length);
    for (uint64_t i = 0; i < o->count; i++) {
        rf_offset_place at = rf_offsets_place(o, zero, length, i);
        if (feed.role != RF_ROLE_ROWS) {
            ((uint8_t *)slot)[i] = at.is_pad == (feed.role == RF_ROLE_IS_PAD);
        } else if ((at.is_pad && o->pad == RF_PAD_ZEROS) || start == RF_NO_ROW) {
            rows[i] = RF_NO_ROW;
        } else {
            uint64_t row = input->base + start +
                           (w->is_computed          ? i
                            : input->is_of_episodes ? 0
                                                    : at.row);
            rows[i] =
                feed.base + (w->column->has_repeats ? rf_column_first_alike(w->column, row) : row);
        }
    }
}

static void fill_slot(const rf_output *output, rf_feed feed, const rf_place *place, uint64_t seed,
                      void *slot)
{
    const rf_window *w = feed.window && !is_dropped(feed.window, seed) ? feed.window : NULL;
    if (feed.role == RF_ROLE_SOURCE) {
        *(uint64_t *)slot = place->source;
    } else if (feed.role == RF_ROLE_HAS) {
        for (uint64_t i = 0; i < output->shape[0]; i++)
            ((uint8_t *)slot)[i] = w && (!i || i < rf_window_width(w));
    } else {
        uint64_t filled = w ? w->offsets.count : 0;
        if (w)
            fill_window(feed, place, seed, slot);
        for (uint64_t i = filled; feed.role == RF_ROLE_ROWS && i < output->rows; i++)
            ((uint64_t *)slot)[i] = RF_NO_ROW;
        for (uint64_t i = filled; feed.role != RF_ROLE_ROWS && i < output->shape[0]; i++)
            ((uint8_t *)slot)[i] = feed.role == RF_ROLE_IS_PAD;
    }
}

rf_place rf_clips_choose(const rf_clips *clips, const rf_output *outputs, uint64_t id,
                         rf_sample_key key, void *const *slots)
{
    const rf_clips *owner = rf_clips_output_owner(clips);
    rf_place place = rf_clips_place(clips, id, key), goal = place;
    uint64_t seed = rf_sample_seed(key);
    if (place.clips->goals.struct_size)
        rf_goals_draw(&goal, seed);
    const rf_feed *feeds = rf_clips_feed(owner, place.source, 0);
    for (size_t k = 0; k < owner->output_count; k++)
        fill_slot(&outputs[k], feeds[k],
                  feeds[k].window && feeds[k].window->is_goal ? &goal : &place, seed, slots[k]);
    return place;
}

/* The row is one of the window's column. */
static void blame_window(const rf_clips *clips, const rf_window *w, uint64_t row, rf_error *err)
{
    const rf_dataset *dataset = clips->dataset;
    const rf_window_input *input = &w->inputs[w->input_count - 1];
    while (row < input->base)
        input--;
    row -= input->base;
    rf_output output = {.name = w->input_count > 1 ? input->stored->info.name : w->name};
    if (w->is_computed) {
        rf_place place = rf_anchors_place(clips, row / w->offsets.count);
        uint64_t length = dataset->lengths[place.episode];
        int64_t zero = rf_offsets_zero(&w->offsets, place.row, length);
        row = dataset->starts[place.episode] +
              rf_offsets_place(&w->offsets, zero, length, row % w->offsets.count).row;
    }
    bool is_of_episodes = input->is_of_episodes && !w->is_computed;
    rf_dataset_blame(is_of_episodes ? &(rf_dataset){.info.path = dataset->info.path} : dataset,
                     &(rf_blame){&output, row}, err);
}

void rf_clips_blame(const rf_clips *clips, const rf_blame *blame, rf_error *err)
{
    const rf_clips *owner = rf_clips_output_owner(clips);
    size_t k = blame->output ? rf_clips_find_output(owner, blame->output->name) : 0;
    for (size_t source = 0; blame->output && source < rf_clips_source_count(owner); source++) {
        const rf_feed *feed = rf_clips_feed(owner, source, k);
        if (feed->window && blame->row - feed->base < feed->window->column->rows) {
            blame_window(rf_clips_source(owner, source), feed->window, blame->row - feed->base,
                         err);
            return;
        }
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
