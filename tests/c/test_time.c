/* Resampling, poses and rules, all on top of one another, through the C API. */
#include <math.h>

#include "support.h"

enum {
    LENGTH = 21,
    CLIPS = 5
};

/* Each step is skipped once one has failed. */
#define STEP(call) (status = status == RF_OK ? (call) : status)

/* At the time t, the hand is at (t, 0, 0) and has turned by t about z. */
static double times[LENGTH], hand[LENGTH][6];

static rf_status make_dataset(rf_dataset **out, rf_error *err)
{
    const rf_input columns[] = {{.name = "timestamp",
                                 .data = times,
                                 .dtype = RF_FLOAT64,
                                 .ndim = 1,
                                 .shape = (uint64_t[]){LENGTH}},
                                {.name = "hand",
                                 .data = hand,
                                 .dtype = RF_FLOAT64,
                                 .ndim = 2,
                                 .shape = (uint64_t[]){LENGTH, 6}},
                                {0}};
    const rf_key_between keys[] = {{"hand", .geometry = &RF_GEOMETRY_OPTS("xyz_rotvec")}, {0}};
    rf_dataset *stored = NULL, *steady = NULL;
    rf_status status = rf_dataset_from_arrays(columns, NULL, &stored, err);
    STEP(rf_dataset_resample(&stored, 1, &RF_RESAMPLE_OPTS(.fps = 4, .keys = keys), &steady, err));
    STEP(rf_dataset_with_column(steady, steady, "hand", true, 0, out, err));
    rf_dataset_release(stored);
    rf_dataset_release(steady);
    return status;
}

static rf_status make_clips(rf_dataset *dataset, rf_clips **out, rf_error *err)
{
    const rf_window_opts more =
        RF_WINDOW_OPTS(.rows = (double[]){0.5, 2}, .one_of = (const char *[]){"hand", "hand", NULL},
                       .geometry = &RF_GEOMETRY_OPTS("xyz_rotvec", "xyz_euler_ZYX"));
    const rf_key_offsets windows[] = {
        {.key = "move", .count = 2, .pad = RF_PAD_DROP, .relative_to = "hand", .more = &more}, {0}};
    const rf_row_range ranges[] = {{0, 4, 99}, {0, 1, 3}};
    return rf_clips_create(dataset,
                           &RF_CLIPS_OPTS(.offsets = windows, .ranges = ranges, .range_count = 2,
                                          .transforms = "{move: [pad_to: {width: 8}]}"),
                           out, err);
}

static void check_batch(const rf_batch *batch)
{
    const double anchors[CLIPS] = {0.25, 0.5, 1, 1.25, 1.5}, ahead[] = {0.125, 0.5};
    const double *moves = rf_batch_get(batch, "move")->data;
    for (size_t i = 0; i < (size_t)2 * CLIPS; i++) {
        double t = anchors[i / 2], d = ahead[i % 2];
        const double wanted[8] = {d * cos(t), -d * sin(t), 0, d};
        for (size_t k = 0; k < 8; k++)
            require(fabs(moves[8 * i + k] - wanted[k]) < 1e-9);
    }
}

static rf_status make_and_load(int32_t threads, rf_error *err)
{
    rf_dataset *dataset = NULL;
    rf_clips *clips = NULL, *one = NULL;
    rf_loader *loader = NULL;
    rf_batch *batch = NULL;
    rf_status status = make_dataset(&dataset, err);
    STEP(make_clips(dataset, &clips, err));
    if (STEP(rf_clips_one_per_episode(clips, &one, err)) == RF_OK)
        require(rf_clips_count(one) == 1 && rf_clips_total(one) == CLIPS);
    STEP(rf_loader_create(clips,
                          &RF_LOADER_OPTS(CLIPS, .shuffle = RF_SHUFFLE_NONE, .threads = threads),
                          &loader, err));
    rf_dataset_release(dataset);
    rf_clips_release(clips);
    rf_clips_release(one);
    if (STEP(rf_loader_next(loader, RF_WAIT_FOREVER, &batch, err)) == RF_OK)
        check_batch(batch);
    rf_batch_release(batch);
    rf_loader_release(loader);
    return status;
}

static void test_workers_load_relative_poses(void **state)
{
    require_ok(make_and_load(3, &err));
}

static rf_status load_alone(rf_error *err)
{
    return make_and_load(RF_THREADS_CALLER, err);
}

static void test_any_allocation_may_fail(void **state)
{
    sweep_allocations(load_alone);
}

int main(void)
{
    for (int row = 0; row < LENGTH; row++)
        hand[row][0] = hand[row][5] = times[row] = 0.1 * row + 0.03 * (row % 2);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_workers_load_relative_poses),
        cmocka_unit_test(test_any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
