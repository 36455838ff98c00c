#include <inttypes.h>
#include <stdio.h>

#include "base/opts.h"
#include "loader/loader.h"

/* A consumer that waits for less of its time than this is the slower one. */
#define NOTABLE_WAIT 0.05

void rf_loader_count_taken(rf_loader *loader, const rf_job *job)
{
    ++*(loader->has_waited ? &loader->stats.prefetch_misses : &loader->stats.prefetch_hits);
    loader->has_waited = false;
    loader->load_seconds += (double)rf_job_duration_ns(job) * 1e-9;
}

void rf_loader_count_delivered(rf_loader *loader, uint64_t samples)
{
    const rf_epoch_order *order = &loader->taken.order;
    rf_loader_stats *stats = &loader->stats;
    stats->batches++;
    stats->samples += samples;
    stats->samples_repeated +=
        rf_min(rf_sub(loader->delivered * order->batch_size + samples, order->clips), samples);
    if (loader->delivered + 1 == order->steps)
        stats->samples_dropped += rf_sub(order->clips, order->samples);
}

/* A wait is put down to the stages by what the threads did during it. */
void rf_loader_count_wait(rf_loader *loader, uint64_t began, const rf_stage_times *before)
{
    rf_loader_stats *stats = &loader->stats;
    double *waits[RF_STAGES] = {[RF_STAGE_PLAN] = &stats->wait_plan_seconds,
                                [RF_STAGE_READ] = &stats->wait_read_seconds,
                                [RF_STAGE_DECODE] = &stats->wait_decode_seconds,
                                [RF_STAGE_MEMORY] = &stats->wait_memory_seconds};
    rf_stage_times after = rf_context_stage_times(loader->context);
    loader->first_call_ns = loader->first_call_ns ? loader->first_call_ns : began;
    loader->last_call_ns = rf_now_ns();
    double seconds = (double)(loader->last_call_ns - began) * 1e-9, total = 0;
    stats->wait_seconds += seconds;
    for (int s = 0; s < RF_STAGES; s++)
        total += (double)rf_sub(after.ns[s], before->ns[s]);
    for (int s = 0; total > 0 && s < RF_STAGES; s++)
        *waits[s] += seconds * (double)rf_sub(after.ns[s], before->ns[s]) / total;
}

static void explain_decoding(const rf_loader *loader, const rf_loader_stats *stats, rf_text *text)
{
    const rf_order *order = &loader->order;
    uint64_t lanes = loader->taken.order.lanes;
    if (lanes % order->partition.world_size)
        rf_text_add(text,
                    "; several ranks decode the same frames, since the world size of %u does not "
                    "divide the %" PRIu64 " lanes",
                    order->partition.world_size, lanes);
    else if (*stats->advice &&
             stats->frames_decoded > 3 * rf_context_get_stats(loader->context).frames_written)
        rf_text_add(text, "; most frames are decoded only on the way to others: see the advice");
}

static void name_bottleneck(const rf_loader *loader, rf_loader_stats *stats)
{
    static const char *const names[] = {"Decoding", "Storage", "The memory budget", "Planning"};
    const double waits[] = {stats->wait_decode_seconds, stats->wait_read_seconds,
                            stats->wait_memory_seconds, stats->wait_plan_seconds};
    size_t worst = 0;
    for (size_t s = 0; s < RF_COUNT_OF(waits); s++)
        worst = waits[s] > waits[worst] ? s : worst;
    double share =
        stats->wait_seconds * 1e9 / (double)(loader->last_call_ns - loader->first_call_ns + 1);
    rf_text text = {0};
    if (!stats->batches)
        rf_text_add(&text, "No batch has been delivered yet");
    else if (share < NOTABLE_WAIT)
        rf_text_add(&text, "The consumer is the bottleneck: the loader keeps ahead of it");
    else
        rf_text_add(&text, "%s is the bottleneck: the consumer waits for %.0f%% of its time",
                    names[worst], 100 * share);
    explain_decoding(loader, stats, &text);
    snprintf(stats->bottleneck, sizeof stats->bottleneck, "%.*s.",
             (int)sizeof stats->bottleneck - 2, text.chars);
}

rf_status rf_loader_get_stats(rf_loader *loader, rf_loader_stats *out, rf_error *err)
{
    RF_TRY(rf_loader_lock(loader, err));
    rf_loader_stats stats = loader->stats;
    rf_context_stats engine = rf_context_get_stats(loader->context);
    for (const rf_output *o = loader->outputs; o < loader->outputs + loader->output_count; o++)
        if (o->column && rf_column_has_frames(o->column))
            stats.frames_delivered += stats.samples * o->rows;
    stats.requests = engine.requests;
    stats.retries = engine.retries;
    stats.bytes_read = engine.bytes_read;
    stats.cache_hits = engine.cache_hits;
    stats.cache_misses = engine.cache_misses;
    stats.disk_cache_hits = engine.disk_hits;
    stats.disk_cache_misses = engine.disk_misses;
    stats.rows_decoded = engine.rows_decoded;
    stats.rows_written = engine.rows_written;
    stats.frames_decoded = engine.frames_decoded;
    stats.threads = loader->threads;
    stats.memory_budget = engine.memory_budget;
    stats.memory_peak = engine.memory_peak;
    if (loader->caches.frames) {
        rf_frame_cache_stats cache = rf_frame_cache_get_stats(loader->caches.frames);
        stats.frame_cache_hits = cache.hits;
        stats.frame_cache_misses = cache.misses;
        stats.frame_cache_bytes = cache.bytes;
        stats.memory_budget += cache.most_bytes;
        stats.memory_peak = stats.memory_peak + cache.peak;
    }
    if (loader->caches.writer) {
        stats.frame_folder_hits = loader->caches.writer->hits;
        stats.is_frame_folder_full = loader->caches.writer->store->is_full;
        stats.frame_folder_writes = loader->caches.writer->written;
    }
    rf_loader_advise(loader, &stats);
    stats.mean_load_seconds =
        loader->load_seconds / (double)rf_max(stats.prefetch_hits + stats.prefetch_misses, 1);
    name_bottleneck(loader, &stats);
    pthread_mutex_unlock(&loader->lock);
    rf_report_write(out, &stats, sizeof stats);
    return RF_OK;
}
