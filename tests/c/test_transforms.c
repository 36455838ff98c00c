/* Transforms, their caches and statistics through the C API, on threads and with failing memory. */
#include <pthread.h>

#include "cache/metadata.h"
#include "codec/image.h"
#include "support.h"

enum {
    ROWS = 12,
    SIDE = 40,
    PLANE = SIDE * SIDE,
    CROP = 8,
    THREADS = 4
};

/* Each image is flat, so that any crop of it is known. */
static uint8_t frames[ROWS][3 * PLANE];
static float numbers[ROWS];

#define STEPS "[resize: {size: 20}, random_resized_crop: {size: 8}, normalize: {mean: 0, std: 1}]"

static rf_status make_clips(rf_clips **out, rf_error *err)
{
    const rf_input columns[] = {
        {.name = "pixels",
         .data = frames,
         .dtype = RF_UINT8,
         .ndim = 4,
         .shape = (uint64_t[]){ROWS, SIDE, SIDE, 3}},
        {.name = "x", .data = numbers, .dtype = RF_FLOAT32, .ndim = 1, .shape = (uint64_t[]){ROWS}},
        {0}};
    rf_dataset *dataset;
    RF_TRY(rf_dataset_from_arrays(columns, NULL, &dataset, err));
    rf_status status =
        rf_clips_create(dataset, &RF_CLIPS_OPTS(.transforms = "pixels: " STEPS), out, err);
    rf_dataset_release(dataset);
    return status;
}

static bool is_flat(const float *image, float level)
{
    bool ok = true;
    for (size_t i = 0; i < (size_t)3 * CROP * CROP; i++)
        ok &= image[i] * 255 > level - 0.01f && image[i] * 255 < level + 0.01f;
    return ok;
}

/* Releases it. */
static bool is_right(rf_batch *batch)
{
    const rf_array *pixels = rf_batch_get(batch, "pixels"), *x = rf_batch_get(batch, "x");
    bool ok = pixels->dtype == RF_FLOAT32;
    for (size_t i = 0; ok && i < x->shape[0]; i++)
        ok =
            is_flat((const float *)pixels->data + i * 3 * CROP * CROP, ((const float *)x->data)[i]);
    rf_batch_release(batch);
    return ok;
}

static rf_status load(rf_clips *clips, int32_t threads, rf_error *err)
{
    rf_loader *loader = NULL;
    rf_loader_opts opts = RF_LOADER_OPTS(
        5, .flags = RF_LOADER_ENDLESS, .threads = threads,
        .transforms = "{pixels: random_vertical_flip, x: replace_nan}", .frame_cache = 9000);
    rf_status status = rf_loader_create(clips, &opts, &loader, err);
    rf_batch *batch;
    for (int i = 0; status == RF_OK && i < (threads > 0 ? 200 : 4); i++)
        if ((status = rf_loader_next(loader, RF_WAIT_FOREVER, &batch, err)) == RF_OK)
            require(is_right(batch));
    rf_loader_release(loader);
    return status;
}

typedef struct shared {
    rf_reader *reader;
    rf_augmenter *augmenter;
    _Atomic int wrong;
} shared;

static rf_status use(shared *s, uint64_t row, rf_error *err)
{
    rf_batch *batch;
    const rf_array *array;
    rf_input input = {.name = NULL,
                      .data = frames[row],
                      .dtype = RF_UINT8,
                      .ndim = 3,
                      .shape = (uint64_t[]){SIDE, SIDE, 3}};
    RF_TRY(rf_reader_read(s->reader, 0, &row, 1, &batch, err));
    s->wrong += !is_right(batch);
    RF_TRY(rf_augmenter_apply(s->augmenter, &input, (char[]){(char)('a' + row), 0}, &array, err));
    s->wrong += !is_flat(array->data, numbers[row]);
    rf_array_release(array);
    return RF_OK;
}

static void *use_often(void *arg)
{
    for (uint64_t i = 0; i < 200; i++)
        ((shared *)arg)->wrong += use(arg, i % ROWS, NULL) != RF_OK;
    return NULL;
}

static rf_status share(rf_clips *clips, shared *s, rf_error *err)
{
    RF_TRY(rf_reader_create(clips, &RF_READER_OPTS(.cache_entries = 8), &s->reader, err));
    return rf_augmenter_create(STEPS, &RF_AUGMENTER_OPTS(.cache_entries = 8), &s->augmenter, err);
}

static void test_threads_share_the_caches(void **state)
{
    rf_clips *clips;
    shared s = {0};
    pthread_t threads[THREADS];
    require_ok(make_clips(&clips, &err));
    require_ok(load(clips, THREADS, &err));
    require_ok(share(clips, &s, &err));
    for (size_t i = 0; i < THREADS; i++)
        require(pthread_create(&threads[i], NULL, use_often, &s) == 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(s.wrong, 0);
    assert_true(rf_reader_cache_stats(s.reader).hits > 400);
    assert_true(rf_augmenter_get_stats(s.augmenter).hits > 80);
    assert_true(rf_memory_for(RF_PURPOSE_RESULT_CACHE).current > 0);
    rf_reader_free(s.reader);
    rf_augmenter_free(s.augmenter);
    rf_clips_release(clips);
    assert_int_equal(rf_memory_total().current, 0);
}

static rf_status do_everything(rf_error *err)
{
    rf_clips *clips;
    rf_batch *stats = NULL;
    shared s = {0};
    RF_TRY(make_clips(&clips, err));
    rf_status status = load(clips, RF_THREADS_CALLER, err);
    status = status == RF_OK ? share(clips, &s, err) : status;
    status = status == RF_OK ? use(&s, 3, err) : status;
    if (status == RF_OK)
        status = rf_clips_stats(clips, &RF_STATS_OPTS(.threads = RF_THREADS_CALLER), &stats, err);
    require(!s.wrong &&
            (!stats || ((double *)rf_batch_get(stats, "x")->data)[RF_STATS_MAX] == 220));
    rf_batch_release(stats);
    rf_reader_free(s.reader);
    rf_augmenter_free(s.augmenter);
    rf_clips_release(clips);
    return status;
}

static void test_any_allocation_may_fail(void **state)
{
    sweep_allocations(do_everything);
}

static void test_the_index_cache_hits_on_a_cycle_that_it_cannot_hold(void **state)
{
    rf_cache cache;
    rf_cache_init(&cache);
    for (uint64_t i = 0; i < 300; i++) {
        rf_key key = {.owner = 1, .a = i % 30};
        rf_entry *entry = rf_cache_find(&cache, key);
        if (!entry)
            rf_cache_share(&cache, entry = rf_entry_create(key, 100));
        rf_cache_unpin(&cache, entry);
        rf_cache_trim(&cache, 20 * rf_entry_cost(100));
        assert_true(cache.entries <= 20);
    }
    assert_true(cache.hits > 60);
    rf_cache_destroy(&cache);
}

/* libjpeg-turbo 3 decodes it, but neither crops nor shrinks it. */
static void test_a_lossless_jpeg_is_decoded_whole(void **state)
{
    /* A comment that holds a lossless frame's marker, and then a baseline frame. */
    uint8_t file[] = {0xff, 0xd8, 0xff, 0xfe, 0, 4, 0xff, 0xc3, 0xff, 0xc0, 0, 2, 0xff, 0xda, 0, 2};
    rf_bytes bytes = {.data = file, .size = sizeof file};
    assert_true(rf_image_decodes_in_part(bytes));
    file[9] = 0xc3;
    assert_false(rf_image_decodes_in_part(bytes));
}

int main(void)
{
    for (int row = 0; row < ROWS; row++) {
        memset(frames[row], 20 * row, sizeof frames[row]);
        numbers[row] = 20 * (float)row;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_threads_share_the_caches),
        cmocka_unit_test(test_any_allocation_may_fail),
        cmocka_unit_test(test_a_lossless_jpeg_is_decoded_whole),
        cmocka_unit_test(test_the_index_cache_hits_on_a_cycle_that_it_cannot_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
