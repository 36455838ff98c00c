/* Each element of a key has a summary. Those take half of the budget at most, so keys that are too
 * wide for that take several passes over the clips. */
#include <reelfeed/stats.h>

#include "base/number.h"
#include "base/opts.h"
#include "column/derived.h"
#include "column/transformed.h"
#include "engine/batch.h"
#include "loader/loader.h"
#include "os/machine.h"
#include "stats/summary.h"

#define BATCH_BYTES RF_MIB(4)
#define MOST_BATCH 1024
#define LEAST_SUMMARIES_BYTES RF_MIB(4)
/* For sorting one summary's values. */
#define SORTING_BYTES RF_MIB(2)

typedef struct key {
    const rf_output *output;
    size_t number, masks[RF_ROLE_SOURCE]; /* among the outputs; SIZE_MAX for none */
    uint64_t width, summary_bytes;
    bool *has_float_levels; /* by source */
    uint64_t first, end;    /* the elements of the pass at hand */
    rf_summary *summaries;  /* of those */
} key;

typedef struct survey {
    rf_clips *clips;
    rf_stats_opts opts;
    RF_VEC(key) keys;
    uint64_t samples;
    uint64_t pass_bytes; /* for the summaries of one pass */
    uint64_t done, total;
    rf_batch *result; /* an array for each key */
    rf_error *err;
} survey;

static bool is_levels(const rf_output *output)
{
    return output->dtype == RF_UINT8 && rf_column_has_frames(output->column);
}

/* Outputs follow the key that they belong to, but a mix's feeds are its sources'. */
static size_t find_mask(const rf_clips *owner, const char *name, rf_role role)
{
    size_t length = strlen(name);
    for (size_t k = 0; k < owner->output_count; k++) {
        const char *own = owner->outputs[k].name;
        if (owner->feeds[k].role == role && strncmp(own, name, length) == 0 &&
            strcmp(own + length, rf_role_suffix(role)) == 0)
            return k;
    }
    return SIZE_MAX;
}

/* Floats from 0 to 255 count as uint8 does, so that their statistics suit a normalisation. */
static rf_status find_float_levels(const rf_clips *owner, key *k, rf_error *err)
{
    if (!(k->has_float_levels = rf_calloc(rf_clips_source_count(owner), sizeof(bool))))
        return rf_no_memory(err);
    for (size_t i = 0; i < rf_clips_source_count(owner); i++) {
        const rf_window *w = rf_clips_feed(owner, i, k->number)->window;
        rf_pixel_range range = RF_RANGE_NONE;
        if (w && rf_column_keeps_scale(w->column))
            RF_TRY(rf_dataset_range(rf_clips_source(owner, i)->dataset, w->inputs->stored, &range,
                                    err));
        k->has_float_levels[i] = range == RF_RANGE_LEVELS;
    }
    return RF_OK;
}

static rf_status find_keys(survey *s)
{
    const rf_clips *owner = rf_clips_output_owner(s->clips);
    for (size_t number = 0; number < owner->output_count; number++) {
        const rf_output *output = &owner->outputs[number];
        const rf_column *column = output->column;
        if (!column || column->is_variable || !column->row_bytes)
            continue;
        key *k = RF_VEC_PUSH(s->keys);
        if (!k)
            return rf_no_memory(s->err);
        *k = (key){.output = output,
                   .number = number,
                   .width = rf_column_has_frames(column) ? rf_column_image_shape(column).channels
                                                         : rf_column_width(column)};
        uint64_t values = rf_mul(rf_mul(s->samples, output->rows),
                                 rf_product(column->shape, column->ndim) / k->width);
        k->summary_bytes = is_levels(output) ? RF_SUMMARY_OF_BYTES_BYTES : rf_summary_bytes(values);
        for (rf_role role = RF_ROLE_IS_PAD; role < RF_ROLE_SOURCE; role++)
            k->masks[role] = find_mask(owner, output->name, role);
        RF_TRY(find_float_levels(owner, k, s->err));
    }
    return s->keys.count ? RF_OK
                         : rf_fail(s->err, RF_ERR_ARGUMENT, "the clips have no key of numbers");
}

static bool mask_says(const rf_batch *batch, const key *k, rf_role role, size_t index, bool value)
{
    const rf_array *mask = rf_batch_at(batch, k->masks[role]);
    return mask && ((const uint8_t *)mask->data)[index] == value;
}

static bool add_row(const key *k, const rf_batch *batch, uint64_t row, size_t source)
{
    const rf_output *o = k->output;
    const rf_array *has = rf_batch_at(batch, k->masks[RF_ROLE_HAS]);
    const uint8_t *data =
        (const uint8_t *)rf_batch_at(batch, k->number)->data + row * o->column->row_bytes;
    bool is_planar =
        o->planar || (o->column->is_image && o->column->channel_axis == RF_CHANNELS_FIRST);
    uint64_t images = is_planar ? rf_column_image_shape(o->column).count : 1;
    uint64_t count = rf_product(o->column->shape, o->column->ndim) / k->width / images,
             sample = row / o->rows;
    double unit = k->has_float_levels[source] ? 255 : 1;
    bool ok = true;
    for (uint64_t e = k->first; ok && e < k->end; e++) {
        if (has &&
            mask_says(batch, k, RF_ROLE_HAS, has->ndim > 1 ? sample * k->width + e : sample, false))
            continue;
        rf_summary *summary = &k->summaries[e - k->first];
        for (uint64_t image = 0; image < images; image++) {
            size_t first = is_planar ? (image * k->width + e) * count : e,
                   stride = is_planar ? 1 : k->width;
            if (ok && is_levels(o))
                ok = rf_summary_add_bytes(summary, data + first, stride, count);
            for (size_t i = 0; ok && !is_levels(o) && i < count; i++)
                ok = rf_summary_add(summary,
                                    rf_number_at(o->dtype, data, first + i * stride) / unit);
        }
    }
    return ok;
}

static bool add_batch(const survey *s, const rf_batch *batch, uint64_t samples)
{
    const uint64_t *sources = rf_clips_output_owner(s->clips)->dataset
                                  ? NULL
                                  : rf_batch_get(batch, rf_role_suffix(RF_ROLE_SOURCE))->data;
    for (const key *k = s->keys.items; k < s->keys.items + s->keys.count; k++)
        for (uint64_t row = 0; row < samples * k->output->rows; row++)
            if (!mask_says(batch, k, RF_ROLE_IS_PAD, row, true) &&
                !mask_says(batch, k, RF_ROLE_IS_REAL, row, false) &&
                !add_row(k, batch, row, sources ? sources[row / k->output->rows] : 0))
                return false;
    return true;
}

/* Moves on to as many elements as there is space for. False if none is left. */
static bool choose_elements(survey *s)
{
    uint64_t used = 0;
    for (key *k = s->keys.items; k < s->keys.items + s->keys.count; k++) {
        uint64_t fitting = rf_max(rf_sub(s->pass_bytes, used) / k->summary_bytes, !used);
        k->first = k->end;
        k->end = rf_min(k->first + fitting, k->width);
        used += (k->end - k->first) * k->summary_bytes;
    }
    return used;
}

static rf_status read_clips(survey *s, rf_loader *loader)
{
    RF_TRY(rf_loader_reset(loader, s->err));
    for (uint64_t left = s->samples; left;) {
        rf_batch *batch;
        RF_TRY(rf_loader_next(loader, RF_WAIT_FOREVER, &batch, s->err));
        uint64_t samples = rf_min(left, rf_batch_at(batch, 0)->shape[0]);
        bool ok = add_batch(s, batch, samples);
        rf_batch_release(batch);
        if (!ok)
            return rf_no_memory(s->err);
        left -= samples;
        s->done += samples;
        if (s->opts.on_progress && !s->opts.on_progress(s->opts.user, s->done, s->total))
            return rf_fail(s->err, RF_ERR_CANCELLED, "the statistics were cancelled");
    }
    return RF_OK;
}

static rf_status run_pass(survey *s, rf_loader *loader)
{
    rf_status status = RF_OK;
    for (key *k = s->keys.items; k < s->keys.items + s->keys.count; k++)
        if (!(k->summaries = rf_calloc(k->end - k->first, sizeof(rf_summary))))
            status = rf_no_memory(s->err);
    if (status == RF_OK)
        status = read_clips(s, loader);
    for (size_t i = 0; i < s->keys.count; i++) {
        const key *k = &s->keys.items[i];
        double *out = s->result->arrays[i]->array.data;
        for (uint64_t e = k->first; k->summaries && e < k->end; e++) {
            rf_summary *summary = &k->summaries[e - k->first];
            if (status == RF_OK &&
                !rf_summary_finish(summary, s->opts.quantiles, s->opts.quantile_count,
                                   is_levels(k->output) ? 255 : 1, out + e, k->width))
                status = rf_no_memory(s->err);
            rf_summary_free(summary);
        }
        rf_free(k->summaries);
    }
    return status;
}

static rf_status make_array(const key *k, size_t quantiles, rf_pool *pool, rf_owned_array **out,
                            rf_error *err)
{
    uint64_t shape[] = {RF_STATS_QUANTILES + quantiles, k->width};
    uint64_t bytes = rf_mul(rf_product(shape, 2), sizeof(double));
    rf_buffer *buffer;
    if (!(*out = rf_array_create(k->output->name, RF_FLOAT64, shape, 2)))
        return rf_no_memory(err);
    RF_TRY(rf_pool_reserve(pool, bytes, &buffer, err));
    rf_array_attach(*out, buffer, bytes);
    return RF_OK;
}

static rf_status make_result(survey *s)
{
    rf_pool *pool = NULL;
    s->result = rf_batch_create(s->keys.count);
    rf_status status = s->result ? rf_pool_create(NULL, &pool, s->err) : rf_no_memory(s->err);
    for (size_t i = 0; status == RF_OK && i < s->keys.count; i++)
        status = make_array(&s->keys.items[i], s->opts.quantile_count, pool, &s->result->arrays[i],
                            s->err);
    rf_pool_close(pool);
    return status;
}

/* It gets what the summaries, the result and the batch at hand leave of the budget. */
static rf_status make_loader(const survey *s, rf_loader **out)
{
    uint64_t sample_bytes = 0, summaries = 0, held = SORTING_BYTES;
    for (size_t i = 0; i < s->keys.count; i++) {
        const key *k = &s->keys.items[i];
        sample_bytes = rf_add(sample_bytes, rf_mul(k->output->rows, k->output->column->row_bytes));
        summaries = rf_add(summaries, rf_mul(k->width, k->summary_bytes));
        held = rf_add(held, s->result->arrays[i]->array.bytes);
    }
    uint64_t batch_size =
        rf_min(rf_min(BATCH_BYTES, s->pass_bytes / 8) / rf_max(sample_bytes, 1) + 1,
               rf_min(s->samples, MOST_BATCH));
    held = rf_add(held, rf_add(rf_min(summaries, s->pass_bytes), rf_mul(batch_size, sample_bytes)));
    rf_loader_opts opts =
        RF_LOADER_OPTS(.batch_size = (uint32_t)batch_size, .frame_cache = RF_FRAME_CACHE_OFF,
                       .shuffle = s->samples < s->clips->count ? RF_SHUFFLE_EXACT : RF_SHUFFLE_NONE,
                       .seed = s->opts.seed, .threads = s->opts.threads);
    return rf_loader_create_beside(s->clips, &opts, held, out, s->err);
}

static rf_status run(survey *s)
{
    uint64_t budget;
    RF_TRY(rf_default_memory(rf_local_ranks(), &budget, s->err));
    s->pass_bytes = rf_max(budget / 2, LEAST_SUMMARIES_BYTES);
    s->samples = rf_min(s->opts.most_samples ? s->opts.most_samples : UINT64_MAX, s->clips->count);
    RF_TRY(find_keys(s));
    RF_TRY(make_result(s));
    while (choose_elements(s)) /* only to count the passes */
        s->total += s->samples;
    for (size_t i = 0; i < s->keys.count; i++)
        s->keys.items[i].end = 0;
    rf_loader *loader = NULL;
    rf_status status = make_loader(s, &loader);
    while (status == RF_OK && choose_elements(s))
        status = run_pass(s, loader);
    rf_loader_release(loader);
    return status;
}

rf_status rf_clips_stats(rf_clips *clips, const rf_stats_opts *user_opts, rf_batch **out,
                         rf_error *err)
{
    survey s = {.clips = clips, .err = err};
    RF_TRY(rf_opts_read(&s.opts, sizeof s.opts, user_opts, err));
    for (size_t q = 0; q < s.opts.quantile_count; q++)
        if (!(s.opts.quantiles[q] >= 0 && s.opts.quantiles[q] <= 1))
            return rf_fail(err, RF_ERR_ARGUMENT, "a quantile must be from 0 to 1");
    rf_status status = run(&s);
    if (status == RF_OK)
        *out = s.result;
    else
        rf_batch_release(s.result);
    for (size_t i = 0; i < s.keys.count; i++)
        rf_free(s.keys.items[i].has_float_levels);
    rf_free(s.keys.items);
    return status;
}
