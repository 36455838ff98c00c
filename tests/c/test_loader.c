/* The whole engine through the C API, on files that libhdf5 writes. */
#include <hdf5.h>
#include <pthread.h>
#include <stdio.h>

#include "loader/loader.h"
#include "support.h"

enum {
    EPISODES = 6,
    LENGTH = 30,
    ROWS = EPISODES * LENGTH,
    SIDE = 64,
    PLANE = SIDE * SIDE,
    FRAME = 3 * PLANE,
    STEPS = 2,
    SKIP = 3,
    CLIPS_EACH = LENGTH - STEPS * SKIP + 1,
    CLIPS = EPISODES * CLIPS_EACH
};

static uint8_t pixel(uint64_t row, uint64_t position, uint64_t channel)
{
    return (uint8_t)(row * 7 + position / 9 + channel * 80);
}

static void add_array(hid_t file, const char *name, hid_t type, int rank, const hsize_t *shape,
                      const hsize_t *chunk, bool gzip, const void *data)
{
    hid_t space = H5Screate_simple(rank, shape, NULL), list = H5Pcreate(H5P_DATASET_CREATE);
    if (chunk)
        H5Pset_chunk(list, rank, chunk);
    if (gzip)
        H5Pset_deflate(list, 1);
    hid_t array = H5Dcreate2(file, name, type, space, H5P_DEFAULT, list, H5P_DEFAULT);
    assert_true(H5Dwrite(array, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data) >= 0);
    H5Dclose(array);
    H5Pclose(list);
    H5Sclose(space);
}

static int write_dataset(void **state)
{
    static uint8_t frames[ROWS][FRAME];
    static char texts[ROWS][16], *tasks[ROWS];
    int64_t numbers[ROWS], lengths[EPISODES], offsets[EPISODES];
    for (size_t row = 0; row < ROWS; row++) {
        for (size_t i = 0; i < FRAME; i++)
            frames[row][i] = pixel(row, i / 3, i % 3);
        snprintf(tasks[row] = texts[row], sizeof texts[row], "row %zu", row);
        numbers[row] = (int64_t)row;
        lengths[row / LENGTH] = LENGTH;
        offsets[row / LENGTH] = (int64_t)(row - row % LENGTH);
    }
    if (enter_temporary_folder(state))
        return -1;
    hid_t file = H5Fcreate("f.h5", H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT),
          text = H5Tcopy(H5T_C_S1);
    H5Tset_size(text, H5T_VARIABLE);
    const hsize_t shape[] = {ROWS, SIDE, SIDE, 3}, episodes[] = {EPISODES};
    add_array(file, "pixels", H5T_NATIVE_UINT8, 4, shape, (hsize_t[]){1, SIDE, SIDE, 3}, false,
              frames);
    add_array(file, "split", H5T_NATIVE_UINT8, 4, shape, (hsize_t[]){4, 40, 40, 2}, true, frames);
    add_array(file, "action", H5T_NATIVE_INT64, 1, shape, (hsize_t[]){32}, true, numbers);
    add_array(file, "task", text, 1, shape, NULL, false, tasks);
    add_array(file, "ep_len", H5T_NATIVE_INT64, 1, episodes, NULL, false, lengths);
    add_array(file, "ep_offset", H5T_NATIVE_INT64, 1, episodes, NULL, false, offsets);
    H5Tclose(text);
    return H5Fclose(file) < 0;
}

static bool frames_are_right(const rf_array *frames, size_t sample, uint64_t start)
{
    const uint8_t *data = frames ? (const uint8_t *)frames->data + sample * STEPS * FRAME : NULL;
    for (size_t i = 0; data && i < (size_t)STEPS * FRAME; i += 5)
        if (data[i] != pixel(start + i / FRAME * SKIP, i % PLANE, i % FRAME / PLANE))
            return false;
    return true;
}

/* Without cmocka's assertions, which belong to the main thread. */
static bool batch_is_right(const rf_batch *batch, const uint64_t *ids)
{
    const rf_array *action = rf_batch_get(batch, "action"), *task = rf_batch_get(batch, "task");
    bool right = action->shape[1] == STEPS && action->shape[2] == SKIP;
    for (size_t s = 0; s < action->shape[0]; s++) {
        uint64_t start = ids[s] / CLIPS_EACH * LENGTH + ids[s] % CLIPS_EACH;
        for (size_t i = 0; i < (size_t)STEPS * SKIP; i++)
            right &= ((const uint64_t *)action->data)[s * STEPS * SKIP + i] == start + i;
        char text[32];
        size_t length = (size_t)snprintf(text, sizeof text, "row %zu", start);
        right &= task->offsets[s + 1] - task->offsets[s] == length &&
                 memcmp((const char *)task->data + task->offsets[s], text, length) == 0;
        right &= frames_are_right(rf_batch_get(batch, "pixels"), s, start) &&
                 frames_are_right(rf_batch_get(batch, "split"), s, start);
    }
    return right;
}

static rf_status open_clips(const char *const *cached, rf_clips **out, rf_error *err)
{
    rf_dataset *dataset;
    RF_TRY(rf_dataset_open("f.h5", NULL, &dataset, err));
    rf_status status = rf_clips_create(
        dataset, &RF_CLIPS_OPTS(.num_steps = STEPS, .frameskip = SKIP, .keys_to_cache = cached),
        out, err);
    rf_dataset_release(dataset);
    return status;
}

/* Returns RF_END if the pass ends within `most` batches. */
static rf_status take(rf_loader *loader, size_t most, size_t *samples, rf_error *err)
{
    for (size_t i = 0; i < most; i++) {
        rf_batch *batch;
        RF_TRY(rf_loader_next(loader, RF_WAIT_FOREVER, &batch, err));
        const rf_array *ids = rf_batch_get(batch, "clip_id");
        assert_true(batch_is_right(batch, ids->data));
        *samples += ids->shape[0];
        rf_batch_release(batch);
    }
    return RF_OK;
}

static uint64_t smallest_budget(rf_clips *clips, rf_loader_opts opts)
{
    rf_loader *loader;
    rf_error err;
    opts.memory = 1;
    require(rf_loader_create(clips, &opts, &loader, &err) == RF_ERR_BUDGET);
    return strtoull(strstr(err.message, "at least ") + strlen("at least "), NULL, 10);
}

static void test_an_epoch_stays_inside_its_budget(void **state)
{
    static const int32_t threads[] = {RF_THREADS_CALLER, 1, 4, 16};
    rf_clips *clips;
    require_ok(open_clips(NULL, &clips, &err));
    for (size_t run = 0; run < 3 * RF_COUNT_OF(threads); run++) {
        rf_loader_opts opts = RF_LOADER_OPTS(.batch_size = 24, .threads = threads[run / 3],
                                             .prefetch = 50, .flags = RF_LOADER_WITH_IDS);
        opts.memory = smallest_budget(clips, opts) * (2 + run % 3) / 2;
        drop_from_page_cache("f.h5");
        rf_memory_scope scope;
        require_ok(rf_memory_scope_begin(&scope, &err));
        uint64_t delivered = (uint64_t)24 * 2 * STEPS * FRAME;
        rf_loader *loader;
        size_t samples = 0;
        require_ok(rf_loader_create(clips, &opts, &loader, &err));
        assert_int_equal(take(loader, SIZE_MAX, &samples, NULL), RF_END);
        assert_int_equal(samples, CLIPS);
        rf_loader_release(loader);
        rf_memory_scope_end(&scope);
        assert_in_range(scope.peak - scope.initial, delivered, opts.memory + delivered);
        assert_int_equal(scope.final, scope.initial);
    }
    rf_clips_release(clips);
    assert_int_equal(rf_memory_total().current, 0);
}

static void test_passes_can_be_dropped_with_reads_in_flight(void **state)
{
    rf_clips *clips;
    rf_loader *loader;
    require_ok(open_clips(NULL, &clips, &err));
    for (size_t round = 0; round < 12; round++) {
        drop_from_page_cache("f.h5");
        size_t samples = 0;
        require_ok(rf_loader_create(
            clips, &RF_LOADER_OPTS(.batch_size = 8, .threads = 3, .flags = RF_LOADER_WITH_IDS),
            &loader, &err));
        for (size_t pass = 0; pass < 3; pass++) {
            require_ok(rf_loader_start(loader, &err));
            require_ok(take(loader, (round + pass) % 3, &samples, &err));
        }
        rf_loader_release(loader);
    }
    rf_clips_release(clips);
    assert_int_equal(rf_memory_total().current, 0);
}

static void test_timeouts_the_end_and_arrays_that_outlive_everything(void **state)
{
    rf_clips *clips;
    rf_loader *loader;
    rf_batch *batch, *none;
    require_ok(open_clips(NULL, &clips, &err));
    require_ok(rf_loader_create(clips,
                                &RF_LOADER_OPTS(.batch_size = CLIPS, .shuffle = RF_SHUFFLE_NONE,
                                                .threads = RF_THREADS_CALLER),
                                &loader, &err));
    rf_clips_release(clips);
    size_t timeouts = 0;
    rf_status status;
    while ((status = rf_loader_next(loader, 0, &batch, NULL)) == RF_TIMEOUT)
        timeouts++;
    require(status == RF_OK && timeouts > 1);
    assert_int_equal(rf_loader_length(loader), 1);
    assert_int_equal(rf_loader_next(loader, 0, &none, NULL), RF_END);
    assert_int_equal(rf_loader_next(loader, 0, &none, NULL), RF_END);
    rf_loader_release(loader);

    assert_null(rf_batch_get(batch, "clip_id"));
    const rf_array *pixels = rf_array_retain(rf_batch_get(batch, "pixels"));
    rf_batch_release(batch);
    assert_in_range(rf_memory_total().current, pixels->bytes, pixels->bytes + 4096);
    assert_true(frames_are_right(pixels, CLIPS - 1, ROWS - STEPS * SKIP));
    rf_array_release(pixels);
    assert_int_equal(rf_memory_total().current, 0);
}

static rf_loader *make_loader(rf_loader_opts opts)
{
    rf_clips *clips;
    rf_loader *loader;
    require_ok(open_clips(NULL, &clips, &err));
    require_ok(rf_loader_create(clips, &opts, &loader, &err));
    rf_clips_release(clips);
    return loader;
}

static rf_loader_stats stats_of(rf_loader *loader)
{
    rf_loader_stats stats = RF_LOADER_STATS_INIT;
    require_ok(rf_loader_get_stats(loader, &stats, &err));
    return stats;
}

/* Of 100 seconds. */
static void expect_verdict(rf_loader *loader, double decode, double read, const char *verdict)
{
    loader->first_call_ns = 1;
    loader->last_call_ns = 100000000000;
    loader->stats.wait_plan_seconds = loader->stats.wait_memory_seconds = 0;
    loader->stats.wait_decode_seconds = decode;
    loader->stats.wait_read_seconds = read;
    loader->stats.wait_seconds = decode + read;
    rf_loader_stats stats = stats_of(loader);
    assert_string_equal(stats.bottleneck, verdict);
}

static void test_the_statistics_tell_who_waits_for_whom(void **state)
{
    rf_loader *loader = make_loader(RF_LOADER_OPTS(.batch_size = 4, .threads = 1));
    rf_batch *batch;
    require_ok(rf_loader_start(loader, &err));
    require_ok(rf_job_wait(loader->queue[0].job, RF_NO_DEADLINE, &(rf_blame){0}, &err));
    require_ok(rf_loader_next(loader, 0, &batch, &err));
    rf_batch_release(batch);
    assert_int_equal(stats_of(loader).prefetch_hits, 1);
    assert_int_equal(stats_of(loader).prefetch_misses, 0);
    expect_verdict(loader, 3, 1, "The consumer is the bottleneck: the loader keeps ahead of it.");
    expect_verdict(loader, 30, 10,
                   "Decoding is the bottleneck: the consumer waits for 40% of its time.");
    expect_verdict(loader, 2, 5,
                   "Storage is the bottleneck: the consumer waits for 7% of its time.");
    rf_loader_release(loader);
}

static uint64_t seed_of_next(rf_loader *loader)
{
    rf_batch *batch;
    uint64_t seed;
    require_ok(rf_loader_next_ahead(loader, RF_WAIT_FOREVER, &batch, &seed, &err));
    rf_batch_release(batch);
    return seed;
}

static void test_batches_that_are_taken_ahead_count_once_confirmed(void **state)
{
    rf_loader *loader =
        make_loader(RF_LOADER_OPTS(.batch_size = CLIPS / 2, .flags = RF_LOADER_ENDLESS));
    rf_batch *batch;
    assert_int_equal(rf_loader_confirm(loader, NULL), RF_ERR_STATE);
    uint64_t first = seed_of_next(loader), second = seed_of_next(loader);
    assert_int_not_equal(first, second);
    assert_int_equal(rf_loader_next_ahead(loader, 0, &batch, NULL, NULL), RF_END);
    assert_int_equal(rf_loader_next(loader, 0, &batch, NULL), RF_ERR_STATE);
    assert_int_equal(stats_of(loader).batches, 0);
    require_ok(rf_loader_confirm(loader, &err));
    require_ok(rf_loader_rewind(loader, &err));
    assert_int_equal(seed_of_next(loader), second);
    require_ok(rf_loader_confirm(loader, &err));
    assert_int_equal(stats_of(loader).samples, CLIPS);
    assert_int_not_equal(seed_of_next(loader), first);
    rf_loader_release(loader);
    assert_int_equal(rf_memory_total().current, 0);
}

static void test_a_launcher_s_variables_do_not_shard(void **state)
{
    setenv("RANK", "1", true);
    setenv("WORLD_SIZE", "2", true);
    rf_loader *loader = make_loader(RF_LOADER_OPTS());
    assert_int_equal(rf_loader_length(loader), CLIPS);
    rf_loader_release(loader);
}

typedef struct reader {
    pthread_t thread;
    rf_clips *clips;
    uint64_t seed;
    bool right;
} reader;

static void *read_clips(void *arg)
{
    reader *r = arg;
    for (int i = 0; r->right && i < 25; i++) {
        uint64_t ids[] = {random_below(&r->seed, CLIPS), random_below(&r->seed, CLIPS)};
        rf_batch *batch = NULL;
        r->right =
            rf_clips_read(r->clips, ids, 2, &batch, NULL) == RF_OK && batch_is_right(batch, ids);
        rf_batch_release(batch);
    }
    return NULL;
}

static void test_threads_read_clips_at_once(void **state)
{
    static const char *const budgets[] = {"", "1"};
    for (size_t b = 0; b < RF_COUNT_OF(budgets); b++) {
        setenv("REELFEED_MEMORY", budgets[b], 1);
        rf_clips *clips;
        reader readers[5];
        require_ok(open_clips(NULL, &clips, &err));
        for (size_t i = 0; i < RF_COUNT_OF(readers); i++) {
            readers[i] = (reader){.clips = clips, .seed = i, .right = true};
            assert_int_equal(pthread_create(&readers[i].thread, NULL, read_clips, &readers[i]), 0);
        }
        for (size_t i = 0; i < RF_COUNT_OF(readers); i++) {
            pthread_join(readers[i].thread, NULL);
            assert_true(readers[i].right);
        }
        rf_clips_release(clips);
    }
    unsetenv("REELFEED_MEMORY");
}

static rf_status open_load_close(rf_error *err)
{
    rf_clips *clips;
    rf_loader *loader = NULL;
    size_t samples = 0;
    RF_TRY(open_clips((const char *[]){"action", NULL}, &clips, err));
    rf_status status = rf_loader_create(
        clips,
        &RF_LOADER_OPTS(.batch_size = 2, .threads = 1, .prefetch = 2, .flags = RF_LOADER_WITH_IDS),
        &loader, err);
    if (status == RF_OK)
        status = take(loader, 2, &samples, err);
    rf_loader_release(loader);
    rf_clips_release(clips);
    return status;
}

static void test_any_allocation_may_fail(void **state)
{
    sweep_allocations(open_load_close);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_epoch_stays_inside_its_budget),
        cmocka_unit_test(test_passes_can_be_dropped_with_reads_in_flight),
        cmocka_unit_test(test_timeouts_the_end_and_arrays_that_outlive_everything),
        cmocka_unit_test(test_the_statistics_tell_who_waits_for_whom),
        cmocka_unit_test(test_batches_that_are_taken_ahead_count_once_confirmed),
        cmocka_unit_test(test_a_launcher_s_variables_do_not_shard),
        cmocka_unit_test(test_threads_read_clips_at_once),
        cmocka_unit_test(test_any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, write_dataset, leave_temporary_folder);
}
