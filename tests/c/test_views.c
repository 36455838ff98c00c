/* Views, windows, goals and a mix, all on top of one another, through the C API. */
#include "support.h"

enum {
    LENGTH = 10,
    ROWS = 3 * LENGTH,
    EPOCH = 24
};

static float states[ROWS][2];
static int releases;

static void count_release(void *user)
{
    ++*(int *)user;
}

/* Each step is skipped once one has failed. */
#define STEP(call) (status = status == RF_OK ? (call) : status)

/* Its episodes have the rows 20 to 29 and 0 to 9, and "action" is the state's second element. */
static rf_status make_dataset(rf_dataset **out, rf_error *err)
{
    const rf_input columns[] = {{.name = "x",
                                 .data = states,
                                 .dtype = RF_FLOAT32,
                                 .ndim = 2,
                                 .shape = (uint64_t[]){ROWS, 2}},
                                {0}};
    rf_arrays_opts opts =
        RF_ARRAYS_OPTS(.lengths = (uint64_t[]){LENGTH, LENGTH, LENGTH}, .episodes = 3,
                       .release = count_release, .user = &releases);
    rf_dataset *all = NULL, *parts[2] = {NULL}, *whole = NULL, *sides[2] = {NULL};
    rf_status status = rf_dataset_from_arrays(columns, &opts, &all, err);
    STEP(rf_dataset_select(all, (uint64_t[]){2}, 1, &parts[0], err));
    STEP(rf_dataset_select(all, (uint64_t[]){0}, 1, &parts[1], err));
    STEP(rf_dataset_concat(parts, 2, &whole, err));
    STEP(rf_dataset_rename(whole, (rf_option[]){{"x", "state"}, {0}}, &sides[0], err));
    STEP(rf_dataset_join(whole, "action", &(rf_column_slice){"x", 1, 2}, 1, &sides[1], err));
    STEP(rf_dataset_merge(sides, 2, out, err));
    rf_dataset *made[] = {all, parts[0], parts[1], whole, sides[0], sides[1]};
    for (size_t i = 0; i < RF_COUNT_OF(made); i++)
        rf_dataset_release(made[i]);
    return status;
}

static rf_status make_mix(rf_dataset *dataset, rf_clips **out, rf_error *err)
{
    const rf_key_offsets moves[] = {{.key = "action",
                                     .offsets = (int64_t[]){0, 2},
                                     .count = 2,
                                     .column = "x",
                                     .pad = RF_PAD_ZEROS,
                                     .relative_to = "state"},
                                    {0}};
    const rf_key_offsets plain[] = {
        {.key = "action", .offsets = (int64_t[]){0, 2}, .count = 2, .pad = RF_PAD_DROP}, {0}};
    rf_goal_opts goals = RF_GOAL_OPTS((rf_option[]){{"state", "goal"}, {0}}, .current = 1);
    rf_clips *first = NULL, *second = NULL, *sources[2] = {NULL};
    rf_status status = rf_clips_create(
        dataset, &RF_CLIPS_OPTS(.offsets = moves, .keys_to_cache = (const char *[]){"x", NULL}),
        &first, err);
    STEP(rf_clips_create(dataset, &RF_CLIPS_OPTS(.offsets = plain, .goals = &goals), &second, err));
    STEP(rf_clips_weight(first, (double[]){1, 0}, 0, &sources[0], err));
    STEP(rf_clips_select(second, (uint64_t[]){8, 15}, 2, &sources[1], err));
    STEP(rf_clips_mix(sources, (double[]){3, 1}, 2, EPOCH, out, err));
    rf_clips *made[] = {first, second, sources[0], sources[1]};
    for (size_t i = 0; i < RF_COUNT_OF(made); i++)
        rf_clips_release(made[i]);
    return status;
}

static void check_batch(const rf_batch *batch)
{
    const int64_t *sources = rf_batch_get(batch, "source_id")->data;
    const float *state = rf_batch_get(batch, "state")->data,
                *action = rf_batch_get(batch, "action")->data,
                *goal = rf_batch_get(batch, "goal")->data;
    int64_t seconds = 0;
    for (size_t i = 0; i < EPOCH; i++) {
        float row = state[2 * i], is_real = row < 28 ? 1 : 0;
        const float moved[] = {0, 0, 2 * is_real, -2 * is_real}, own[] = {-row, 0, -row - 2, 0};
        require(sources[i] ? row == 0 || row == 7 : row >= 20);
        for (size_t k = 0; k < 4; k++)
            require(action[4 * i + k] == (sources[i] ? own : moved)[k]);
        require(goal[2 * i] == (sources[i] ? row : 0));
        seconds += sources[i];
    }
    assert_int_equal(seconds, EPOCH / 4);
}

static rf_status make_and_load(int32_t threads, rf_error *err)
{
    rf_dataset *dataset = NULL;
    rf_clips *mix = NULL;
    rf_loader *loader = NULL;
    rf_batch *batch = NULL;
    rf_status status = make_dataset(&dataset, err);
    STEP(make_mix(dataset, &mix, err));
    STEP(rf_loader_create(mix,
                          &RF_LOADER_OPTS(EPOCH, .shuffle = RF_SHUFFLE_EXACT, .threads = threads),
                          &loader, err));
    rf_dataset_release(dataset);
    rf_clips_release(mix);
    if (STEP(rf_loader_next(loader, RF_WAIT_FOREVER, &batch, err)) == RF_OK)
        check_batch(batch);
    rf_batch_release(batch);
    rf_loader_release(loader);
    return status;
}

static void test_workers_load_a_mix_of_views(void **state)
{
    require_ok(make_and_load(3, &err));
}

static rf_status load_alone(rf_error *err)
{
    releases = 0;
    rf_status status = make_and_load(RF_THREADS_CALLER, err);
    assert_int_equal(releases, 1);
    return status;
}

static void test_any_allocation_may_fail(void **state)
{
    sweep_allocations(load_alone);
}

int main(void)
{
    for (int row = 0; row < ROWS; row++)
        states[row][1] = -(states[row][0] = (float)row);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_workers_load_a_mix_of_views),
        cmocka_unit_test(test_any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
