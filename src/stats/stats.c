#include <reelfeed/loader.h>
#include <reelfeed/stats.h>

#include "base/number.h"
#include "base/opts.h"
#include "clips/clips.h"
#include "column/derived.h"
#include "exec/batch.h"
#include "stats/summary.h"

#define BATCH_BYTES RF_MIB(4)
#define MOST_BATCH 1024

typedef struct key {
    const rf_output *output;
    size_t number, masks[RF_ROLE_SOURCE]; /* among the outputs; SIZE_MAX for none */
    uint64_t width;
    rf_summary *summaries;
} key;

typedef RF_VEC(key) keys;

static bool is_levels(const rf_output *output)
{
    return output->dtype == RF_UINT8 && rf_column_has_frames(output->column);
}

/* Outputs follow the key that they belong to, but a mix's feeds are its sources'. */
static size_t find_mask(const rf_clips *maker, const char *name, rf_role role)
{
    size_t length = strlen(name);
    for (size_t k = 0; k < maker->output_count; k++) {
        const char *own = maker->outputs[k].name;
        if (maker->feeds[k].role == role && strncmp(own, name, length) == 0 &&
            strcmp(own + length, rf_role_suffix(role)) == 0)
            return k;
    }
    return SIZE_MAX;
}

static rf_status find_keys(const rf_clips *maker, keys *all, rf_error *err)
{
    for (size_t k = 0; k < maker->output_count; k++) {
        const rf_column *column = maker->outputs[k].column;
        if (!column || column->is_variable || !column->row_bytes)
            continue;
        key own = {&maker->outputs[k], k,
                   .width = column->is_frames && column->ndim == 2 ? 1 : rf_column_width(column)};
        for (rf_role role = RF_ROLE_IS_PAD; role < RF_ROLE_SOURCE; role++)
            own.masks[role] = find_mask(maker, own.output->name, role);
        if (!(own.summaries = rf_calloc(own.width, sizeof(rf_summary))) ||
            !RF_VEC_APPEND(*all, &own, 1)) {
            rf_free(own.summaries);
            return rf_no_memory(err);
        }
    }
    return all->count ? RF_OK : rf_fail(err, RF_ERR_ARGUMENT, "the clips have no key of numbers");
}

static bool mask_says(const rf_batch *batch, const key *k, rf_role role, size_t index, bool value)
{
    const rf_array *mask = rf_batch_at(batch, k->masks[role]);
    return mask && ((const uint8_t *)mask->data)[index] == value;
}

static bool add_row(const key *k, const rf_batch *batch, uint64_t row)
{
    const rf_output *o = k->output;
    const rf_array *has = rf_batch_at(batch, k->masks[RF_ROLE_HAS]);
    const uint8_t *data =
        (const uint8_t *)rf_batch_at(batch, k->number)->data + row * o->column->row_bytes;
    uint64_t count = rf_product(o->column->shape, o->column->ndim) / k->width,
             sample = row / o->rows;
    bool ok = true;
    for (uint64_t e = 0; ok && e < k->width; e++) {
        if (has &&
            mask_says(batch, k, RF_ROLE_HAS, has->ndim > 1 ? sample * k->width + e : sample, false))
            continue;
        size_t first = o->planar ? e * count : e, stride = o->planar ? 1 : k->width;
        if (is_levels(o))
            ok = rf_summary_add_bytes(&k->summaries[e], data + first, stride, count);
        for (size_t i = 0; ok && !is_levels(o) && i < count; i++)
            ok = rf_summary_add(&k->summaries[e], rf_number_at(o->dtype, data, first + i * stride));
    }
    return ok;
}

static bool add_batch(const keys *all, const rf_batch *batch, uint64_t samples)
{
    for (const key *k = all->items; k < all->items + all->count; k++)
        for (uint64_t row = 0; row < samples * k->output->rows; row++)
            if (!mask_says(batch, k, RF_ROLE_IS_PAD, row, true) &&
                !mask_says(batch, k, RF_ROLE_IS_REAL, row, false) && !add_row(k, batch, row))
                return false;
    return true;
}

static rf_status add_clips(rf_clips *clips, const rf_stats_opts *opts, const keys *all,
                           rf_error *err)
{
    uint64_t left = rf_min(opts->most_samples ? opts->most_samples : UINT64_MAX, clips->count),
             bytes = 0;
    for (const key *k = all->items; k < all->items + all->count; k++)
        bytes = rf_add(bytes, rf_mul(k->output->rows, k->output->column->row_bytes));
    rf_loader_opts own =
        RF_LOADER_OPTS(.batch_size = (uint32_t)rf_min(BATCH_BYTES / rf_max(bytes, 1) + 1,
                                                      rf_min(left, MOST_BATCH)),
                       .shuffle = left < clips->count ? RF_SHUFFLE_EXACT : RF_SHUFFLE_NONE,
                       .seed = opts->seed, .threads = opts->threads);
    uint64_t total = left;
    rf_loader *loader = NULL;
    rf_status status = rf_loader_create(clips, &own, &loader, err);
    for (rf_batch *batch;
         left && status == RF_OK &&
         (status = rf_loader_next(loader, RF_WAIT_FOREVER, &batch, err)) == RF_OK;) {
        uint64_t samples = rf_min(left, rf_batch_at(batch, 0)->shape[0]);
        status = add_batch(all, batch, samples) ? RF_OK : rf_no_memory(err);
        left -= samples;
        rf_batch_release(batch);
        if (status == RF_OK && opts->on_progress &&
            !opts->on_progress(opts->user, total - left, total))
            status = rf_fail(err, RF_ERR_CANCELLED, "the statistics were cancelled");
    }
    rf_loader_release(loader);
    return status;
}

static rf_status report(const key *k, const rf_stats_opts *opts, rf_pool *pool,
                        rf_owned_array **out, rf_error *err)
{
    uint64_t shape[] = {RF_STATS_QUANTILES + opts->quantile_count, k->width};
    uint64_t bytes = rf_mul(rf_product(shape, 2), sizeof(double));
    rf_buffer *buffer;
    if (!(*out = rf_array_create(k->output->name, RF_FLOAT64, shape, 2)))
        return rf_no_memory(err);
    RF_TRY(rf_pool_reserve(pool, bytes, &buffer, err));
    rf_array_attach(*out, buffer, bytes);
    for (uint64_t e = 0; e < k->width; e++)
        if (!rf_summary_finish(&k->summaries[e], opts->quantiles, opts->quantile_count,
                               is_levels(k->output) ? 255 : 1, (double *)(*out)->array.data + e,
                               k->width))
            return rf_no_memory(err);
    return RF_OK;
}

static rf_status report_all(const keys *all, const rf_stats_opts *opts, rf_batch **out,
                            rf_error *err)
{
    rf_pool *pool = NULL;
    rf_batch *batch = rf_batch_create(all->count);
    rf_status status = batch ? rf_pool_create(NULL, &pool, err) : rf_no_memory(err);
    for (size_t i = 0; status == RF_OK && i < all->count; i++)
        status = report(&all->items[i], opts, pool, &batch->arrays[i], err);
    rf_pool_close(pool);
    if (status == RF_OK)
        *out = batch;
    else
        rf_batch_release(batch);
    return status;
}

rf_status rf_clips_stats(rf_clips *clips, const rf_stats_opts *user_opts, rf_batch **out,
                         rf_error *err)
{
    rf_stats_opts opts;
    RF_TRY(rf_opts_read(&opts, sizeof opts, user_opts, err));
    for (size_t q = 0; q < opts.quantile_count; q++)
        if (!(opts.quantiles[q] >= 0 && opts.quantiles[q] <= 1))
            return rf_fail(err, RF_ERR_ARGUMENT, "a quantile must be from 0 to 1");
    keys all = {0};
    rf_status status = find_keys(rf_clips_maker(clips), &all, err);
    if (status == RF_OK)
        status = add_clips(clips, &opts, &all, err);
    if (status == RF_OK)
        status = report_all(&all, &opts, out, err);
    for (size_t i = 0; i < all.count; i++) {
        for (uint64_t e = 0; e < all.items[i].width; e++)
            rf_summary_free(&all.items[i].summaries[e]);
        rf_free(all.items[i].summaries);
    }
    rf_free(all.items);
    return status;
}
