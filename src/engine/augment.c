#include <reelfeed/augment.h>
#include <unistd.h>

#include "base/opts.h"
#include "base/xxh3.h"
#include "cache/metadata.h"
#include "codec/codecs.h"
#include "engine/batch.h"
#include "transform/numbers.h"
#include "transform/pipeline.h"

#define MOST_IDLE_BYTES RF_MIB(4)

/* What has locks, and so is made anew after a fork. */
typedef struct holdings {
    uint64_t fork_generation, seed;
    rf_pool *pool;
    rf_cache cache;
} holdings;

struct rf_augmenter {
    rf_augmenter_opts opts;
    rf_recipe recipe;
    holdings *_Atomic holdings;
    _Atomic uint64_t draws, calls, hits, ns;
};

static void drop(holdings *h)
{
    if (!h || h->fork_generation != rf_fork_generation())
        return;
    rf_pool_close(h->pool);
    rf_cache_destroy(&h->cache);
    rf_free(h);
}

static rf_status get_holdings(rf_augmenter *a, holdings **out, rf_error *err)
{
    holdings *found = *out = a->holdings;
    if (found && found->fork_generation == rf_fork_generation())
        return RF_OK;
    holdings *h = rf_malloc(sizeof *h);
    if (!h)
        return rf_no_memory(err);
    *h = (holdings){.fork_generation = rf_fork_generation(),
                    .seed = rf_hash_add(a->opts.seed, found ? (uint64_t)getpid() : 0)};
    rf_cache_init(&h->cache);
    rf_status status = rf_pool_create(NULL, &h->pool, err);
    if (status != RF_OK || !atomic_compare_exchange_strong(&a->holdings, &found, h))
        drop(h);
    *out = a->holdings;
    return status;
}

rf_status rf_augmenter_create(const char *transforms, const rf_augmenter_opts *opts,
                              rf_augmenter **out, rf_error *err)
{
    rf_augmenter *a = rf_calloc(1, sizeof *a);
    if (!a)
        return rf_no_memory(err);
    json_t *list = NULL;
    rf_status status = rf_opts_read(&a->opts, sizeof a->opts, opts, err);
    if (status == RF_OK)
        status = rf_yaml_parse(transforms, strlen(transforms), &list, err);
    if (status == RF_OK)
        status = rf_recipe_parse(list, "", &a->recipe, err);
    if (status == RF_OK)
        status = get_holdings(a, &(holdings *){NULL}, err);
    json_decref(list);
    if (status == RF_OK)
        *out = a;
    else
        rf_augmenter_free(a);
    return status;
}

void rf_augmenter_free(rf_augmenter *a)
{
    if (!a)
        return;
    drop(a->holdings);
    rf_recipe_free(&a->recipe);
    rf_free(a);
}

typedef struct call {
    const rf_recipe *recipe;
    const rf_input *input;
    rf_pipeline pipeline;
    rf_number_form numbers; /* of the input, if it is no images */
    bool is_planar;
    uint64_t images;
    rf_dtype dtype; /* of the result, as is the shape */
    uint64_t shape[RF_MAX_DIMS];
} call;

static bool is_channels(uint64_t length)
{
    return length == 1 || length == 3;
}

static rf_status fit_images(call *c, rf_error *err)
{
    uint32_t ndim = c->input->ndim;
    if (ndim < 2)
        return rf_fail(err, RF_ERR_ARGUMENT, "an image has at least two axes");
    uint64_t *end = c->shape + ndim;
    bool is_interleaved =
        ndim > 2 && (is_channels(end[-1]) || (end[-1] == 4 && !is_channels(end[-3])));
    c->is_planar = ndim > 2 && !is_interleaved && is_channels(end[-3]);
    const uint64_t *sides = end - 2 - is_interleaved;
    uint64_t channels = is_interleaved ? end[-1] : c->is_planar ? end[-3] : 1;
    bool has_channels = is_interleaved || c->is_planar;
    rf_form in = {c->dtype, (uint32_t)rf_min(sides[0], UINT32_MAX),
                  (uint32_t)rf_min(sides[1], UINT32_MAX), (uint32_t)channels, 0};
    RF_TRY(rf_pipeline_fit(c->recipe, in, &c->pipeline, err));
    c->images = rf_product(c->shape, ndim - 2 - has_channels);
    c->dtype = c->pipeline.out.dtype;
    int is_last = has_channels && c->recipe->is_channels_last;
    if (has_channels)
        end[is_last ? -1 : -3] = channels;
    end[-2 - is_last] = c->pipeline.out.height;
    end[-1 - is_last] = c->pipeline.out.width;
    return RF_OK;
}

static rf_status fit_numbers(call *c, rf_error *err)
{
    uint32_t ndim = c->input->ndim;
    rf_number_form result;
    c->numbers = (rf_number_form){c->dtype, rf_product(c->shape, (uint32_t)rf_sub(ndim, 1)),
                                  ndim ? c->shape[ndim - 1] : 1};
    RF_TRY(rf_numbers_fit(c->recipe, c->numbers, &result, err));
    if (!ndim && result.width > 1)
        return rf_fail(err, RF_ERR_ARGUMENT, "a single number has no axis to pad");
    c->dtype = result.dtype;
    c->shape[rf_sub(ndim, 1)] = result.width;
    return RF_OK;
}

static rf_status fit(call *c, rf_error *err)
{
    const rf_input *in = c->input;
    size_t size = rf_dtype_size(c->dtype = in->dtype);
    if (!size || in->ndim > RF_MAX_DIMS || (uintptr_t)in->data % size)
        return rf_fail(err, RF_ERR_ARGUMENT, "it takes aligned numbers, with at most %d axes",
                       RF_MAX_DIMS);
    for (uint32_t d = 0; d < in->ndim; d++)
        c->shape[d] = in->shape[d];
    return c->recipe->is_for_images ? fit_images(c, err) : fit_numbers(c, err);
}

static rf_status transform(const call *c, rf_pool *pool, uint64_t seed, uint8_t *out, rf_error *err)
{
    const rf_input *in = c->input;
    const rf_pipeline *p = &c->pipeline;
    if (!c->recipe->is_for_images) {
        rf_numbers_apply(c->recipe, c->numbers, in->data, 1, out);
        return RF_OK;
    }
    rf_buffer *scratch;
    RF_TRY(rf_pool_reserve(pool, p->scratch_bytes, &scratch, err));
    for (uint64_t i = 0; i < c->images; i++) {
        rf_frame frame = {.in = (const uint8_t *)in->data + i * rf_form_bytes(p->in),
                          .out = out + i * rf_form_bytes(p->out),
                          .seed = seed,
                          .number = i,
                          .is_planar = c->is_planar};
        rf_pipeline_run(p, RF_ALL_STEPS, &frame, rf_buffer_data(scratch));
    }
    rf_buffer_release(scratch);
    return RF_OK;
}

static rf_key key_of(const char *key, const rf_input *in)
{
    uint64_t form = in->dtype;
    for (uint32_t d = 0; d < in->ndim; d++)
        form = rf_hash_add(form, in->shape[d]);
    return (rf_key){form, rf_xxh3(key, strlen(key), 0), rf_xxh3(key, strlen(key), 1)};
}

static rf_status fill(rf_augmenter *a, holdings *h, const call *c, const char *key,
                      const rf_array *array, rf_error *err)
{
    bool is_keyed = key && a->opts.cache_entries;
    rf_entry *entry = is_keyed ? rf_cache_find(&h->cache, key_of(key, c->input)) : NULL;
    if (entry && entry->size == array->bytes) {
        memcpy(array->data, entry->data, entry->size);
        rf_cache_unpin(&h->cache, entry);
        rf_count(&a->hits, 1);
        return RF_OK;
    }
    if (entry)
        rf_cache_unpin(&h->cache, entry);
    RF_TRY(transform(c, h->pool, rf_hash_add(h->seed, a->draws++), array->data, err));
    if (is_keyed && (entry = rf_entry_create_for(RF_PURPOSE_RESULT_CACHE, key_of(key, c->input),
                                                 array->bytes))) {
        memcpy(entry->data, array->data, entry->size);
        rf_cache_share(&h->cache, entry);
        rf_cache_trim_entries(&h->cache, a->opts.cache_entries);
        rf_cache_unpin(&h->cache, entry);
    }
    return RF_OK;
}

rf_status rf_augmenter_apply(rf_augmenter *a, const rf_input *input, const char *key,
                             const rf_array **out, rf_error *err)
{
    uint64_t began = rf_now_ns();
    call c = {.recipe = &a->recipe, .input = input};
    holdings *h;
    rf_buffer *buffer;
    RF_TRY(fit(&c, err));
    RF_TRY(get_holdings(a, &h, err));
    uint64_t bytes = rf_mul(rf_product(c.shape, input->ndim), rf_dtype_size(c.dtype));
    RF_TRY(rf_pool_reserve(h->pool, rf_max(bytes, 1), &buffer, err));
    rf_owned_array *owned = rf_array_create("", c.dtype, c.shape, input->ndim);
    if (!owned) {
        rf_buffer_release(buffer);
        return rf_no_memory(err);
    }
    rf_array_attach(owned, buffer, bytes);
    rf_status status = fill(a, h, &c, key, &owned->array, err);
    rf_pool_trim(h->pool, rf_max(MOST_IDLE_BYTES, c.pipeline.scratch_bytes + bytes));
    if (status != RF_OK) {
        rf_array_release(&owned->array);
        return status;
    }
    *out = &owned->array;
    rf_count(&a->calls, 1);
    rf_count(&a->ns, rf_now_ns() - began);
    return RF_OK;
}

rf_augmenter_stats rf_augmenter_get_stats(const rf_augmenter *a)
{
    uint64_t hits = a->hits, calls = rf_max(a->calls, hits);
    return (rf_augmenter_stats){calls, hits, calls - hits, (double)a->ns * 1e-9};
}
