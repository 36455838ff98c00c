/* Clips by their numbers, on the calling thread. */
#include "base/opts.h"
#include "clips/clips.h"

struct rf_reader {
    rf_clips *clips;
    uint64_t seed;
    rf_frame_cache *cache;
};

typedef struct listed {
    const rf_reader *reader;
    uint64_t epoch;
    const uint64_t *ids;
} listed;

static uint64_t choose_listed(const void *user, uint64_t sample, void *const *slots)
{
    const listed *list = user;
    rf_sample_key key = {list->reader->seed, list->epoch, true, list->ids[sample]};
    const rf_clips *clips = list->reader->clips;
    rf_clips_choose(clips, rf_clips_output_owner(clips)->outputs, list->ids[sample], key, slots);
    return rf_sample_seed(key);
}

rf_status rf_reader_read(rf_reader *reader, uint64_t epoch, const uint64_t *ids, size_t count,
                         rf_batch **out, rf_error *err)
{
    const rf_clips *owner = rf_clips_output_owner(reader->clips);
    RF_TRY(rf_clips_check_ids(reader->clips, ids, count, err));
    rf_job_spec spec = {.outputs = owner->outputs,
                        .output_count = owner->output_count,
                        .choose = choose_listed,
                        .user = &(listed){reader, epoch, ids},
                        .samples = count,
                        .batch_size = rf_max(count, 1),
                        .caches = {.frames = reader->cache, .takes_all = true, .is_forced = true}};
    rf_blame blame;
    rf_status status = rf_run_now(&spec, out, &blame, err);
    if (status != RF_OK)
        rf_clips_blame(reader->clips, &blame, err);
    return status;
}

rf_status rf_clips_read(rf_clips *clips, const uint64_t *ids, size_t count, rf_batch **out,
                        rf_error *err)
{
    return rf_reader_read(&(rf_reader){.clips = clips}, 0, ids, count, out, err);
}

static rf_status make_cache(const rf_clips *owner, uint64_t entries, rf_frame_cache **out,
                            rf_error *err)
{
    uint64_t rows = 0, bytes = 0;
    for (const rf_output *o = owner->outputs; o < owner->outputs + owner->output_count; o++) {
        if (!o->column || o->column->is_variable)
            continue;
        uint64_t own = rf_min(rf_mul(entries, o->rows), o->column->rows);
        rows = rf_add(rows, own);
        bytes =
            rf_add(bytes, rf_mul(own, rf_frame_cache_cost(rf_column_most_cached_bytes(o->column))));
    }
    return rf_frame_cache_create(
        &(rf_frame_cache_opts){.bytes = bytes, .most_rows = rows, .is_ample = true}, out, err);
}

rf_status rf_reader_create(rf_clips *clips, const rf_reader_opts *user_opts, rf_reader **out,
                           rf_error *err)
{
    rf_reader_opts opts;
    RF_TRY(rf_opts_read(&opts, sizeof opts, user_opts, err));
    rf_reader *reader = rf_malloc(sizeof *reader);
    if (!reader)
        return rf_no_memory(err);
    *reader = (rf_reader){.clips = rf_clips_retain(clips), .seed = opts.seed};
    rf_status status = opts.cache_entries ? make_cache(rf_clips_output_owner(clips),
                                                       opts.cache_entries, &reader->cache, err)
                                          : RF_OK;
    if (status != RF_OK) {
        rf_reader_free(reader);
        return status;
    }
    *out = reader;
    return RF_OK;
}

void rf_reader_free(rf_reader *reader)
{
    if (!reader)
        return;
    rf_frame_cache_destroy(reader->cache);
    rf_clips_release(reader->clips);
    rf_free(reader);
}

rf_cache_stats rf_reader_cache_stats(const rf_reader *reader)
{
    rf_frame_cache_stats stats =
        reader->cache ? rf_frame_cache_get_stats(reader->cache) : (rf_frame_cache_stats){0};
    return (rf_cache_stats){stats.hits, stats.misses, stats.bytes};
}
