/* Estimates what each way of decoding less would give, from the data's size and the cache's.
 *
 * The model: a frame is wanted at random times, and the cache holds those that are wanted within
 * some horizon, in which a frame has `u` uses on average. That horizon is the one that fills the
 * cache. */
#include <math.h>
#include <stdio.h>

#include "loader/loader.h"

/* A saving is worth a change if it is at least so many times. */
#define NOTABLE 1.5
/* A block's stretches reach into the next block, and an order with no repeats falls short of the
 * model. */
#define BLOCK_OVERHEAD 1.25
#define PASS_OVERHEAD 1.5

/* Of the frames that are decoded alone, the share that is held. */
static double held_of_lone(double u)
{
    return 1 - exp(-u) * (1 + u);
}

/* And of those that a pass brings all at once. */
static double held_of_passes(double u)
{
    return 1 - (1 - exp(-u)) / u;
}

static double uses_to_fill(double (*held)(double), double share)
{
    double low = 0, high = 64;
    for (int step = 0; step < 40; step++)
        *(held((low + high) / 2) < share ? &low : &high) = (low + high) / 2;
    return high;
}

typedef struct demand {
    double wanted; /* frames a sample */
    double gop;
} demand;

static double without_cache(demand d)
{
    return d.wanted + (d.gop - 1) / 2;
}

static double with_cache(demand d, double share)
{
    if (share >= 1)
        return 0;
    double alone = without_cache(d) * exp(-uses_to_fill(held_of_lone, share));
    double samples_a_pass = 1 + uses_to_fill(held_of_passes, share) * d.gop / d.wanted;
    return d.gop > 2 * d.wanted ? fmin(alone, PASS_OVERHEAD * d.gop / samples_a_pass) : alone;
}

static void estimate(const rf_loader *loader, rf_loader_stats *stats)
{
    const rf_frame_needs *needs = &loader->needs;
    const rf_order *order = &loader->order;
    double clips = (double)rf_max(rf_clips_total(loader->clips), 1),
           share = (double)needs->capacity / (double)needs->bytes;
    double size = (double)(order->block_size ? order->block_size : RF_DEFAULT_BLOCK_SIZE) /
                  order->partition.world_size;
    double share_of_block = share / fmin(BLOCK_OVERHEAD * size / clips, 1);
    for (const rf_output *o = loader->outputs; o < loader->outputs + loader->output_count; o++) {
        if (!o->is_cached)
            continue;
        double episode_rows = (double)o->column->rows / (double)rf_max(loader->clips->episodes, 1);
        demand d = {(double)o->rows, fmax(fmin((double)o->column->key_interval, episode_rows), 1)};
        double once = fmin((double)o->column->rows / clips, without_cache(d)) * fmax(1 - share, 0);
        stats->frames_without_cache += without_cache(d);
        stats->frames_with_cache += with_cache(d, share);
        stats->frames_with_blocks += fmax(once, with_cache(d, share_of_block));
    }
    stats->all_frames_bytes = needs->bytes;
}

void rf_loader_advise(const rf_loader *loader, rf_loader_stats *stats)
{
    if (!loader->needs.rows)
        return;
    estimate(loader, stats);
    bool has_cache = loader->caches.frames, is_exact = loader->order.shuffle == RF_SHUFFLE_EXACT;
    double now = is_exact ? stats->frames_with_cache : stats->frames_with_blocks;
    rf_text text = {0};
    if (!has_cache && stats->frames_without_cache > NOTABLE * stats->frames_with_cache)
        rf_text_add(&text,
                    "The frame cache would take a sample from about %.1f frames decoded to %.1f. ",
                    stats->frames_without_cache, stats->frames_with_cache);
    if (is_exact && !loader->sampler && now > NOTABLE * stats->frames_with_blocks)
        rf_text_add(
            &text, "The block shuffle would take a sample from about %.1f frames decoded to %.1f. ",
            now, stats->frames_with_blocks);
    if (now > 0 && !loader->caches.writer)
        rf_text_add(&text,
                    "With a disk cache of %.3g GB, or that much memory, none would be decoded "
                    "after the first epoch. ",
                    (double)stats->all_frames_bytes * 1e-9);
    snprintf(stats->advice, sizeof stats->advice, "%.*s",
             (int)rf_min(rf_sub(strlen(text.chars), 1), sizeof stats->advice - 1), text.chars);
}
