/* Collectors, a buffer and a loader that follows it, through the C API. */
#include <pthread.h>

#include "os/files.h"
#include "support.h"

enum {
    ROWS = 3,
    SIDE = 16,
    KEPT = 4,
    COLLECTORS = 2,
    EACH = 12
};

/* Each step is skipped once one has failed. */
#define STEP(call) (status = status == RF_OK ? (call) : status)

static rf_status add(const rf_buffer_writer *writer, uint8_t tag, rf_error *err)
{
    uint8_t pixels[ROWS][SIDE][SIDE][3], tags[ROWS];
    memset(pixels, tag, sizeof pixels);
    memset(tags, tag, sizeof tags);
    const rf_input columns[] = {
        {.name = "pixels",
         .data = pixels,
         .dtype = RF_UINT8,
         .ndim = 4,
         .shape = (uint64_t[]){ROWS, SIDE, SIDE, 3}},
        {.name = "tag", .data = tags, .dtype = RF_UINT8, .ndim = 1, .shape = (uint64_t[]){ROWS}},
        {0}};
    return rf_buffer_writer_add(writer, columns, NULL, err);
}

static rf_status create(rf_buffer_writer **out, rf_error *err)
{
    rf_buffer_writer_opts opts =
        RF_BUFFER_WRITER_OPTS(.capacity = (uint64_t)KEPT * ROWS, .codec = "png", .threads = 1,
                              .flags = RF_BUFFER_IN_MEMORY);
    rf_status status = rf_remove_tree("run", err);
    STEP(rf_buffer_writer_create("run", &opts, out, err));
    STEP(add(*out, 0, err));
    return status;
}

/* Makes the loader if there is none. */
static rf_status move_to_newest(rf_loader **loader, int32_t threads, rf_error *err)
{
    rf_loader_opts opts =
        RF_LOADER_OPTS(.batch_size = KEPT * ROWS, .threads = threads, .prefetch = 1,
                       .flags = RF_LOADER_ENDLESS | RF_LOADER_FOLLOWS,
                       .transforms = "{pixels: [center_crop: {size: 8}]}");
    rf_dataset *dataset = NULL;
    rf_clips *clips = NULL;
    rf_status status = rf_dataset_open("run", NULL, &dataset, err);
    STEP(rf_clips_create(dataset, &RF_CLIPS_OPTS(.num_steps = 1), &clips, err));
    STEP(*loader ? rf_loader_move(*loader, clips, "newest", true, err)
                 : rf_loader_create(clips, &opts, loader, err));
    rf_clips_release(clips);
    rf_dataset_release(dataset);
    return status;
}

/* Sets a bit for each tag of the next batch, whose frames must be those of their rows. */
static rf_status take(rf_loader *loader, uint64_t *tags, rf_error *err)
{
    rf_batch *batch;
    rf_status status = rf_loader_next(loader, RF_WAIT_FOREVER, &batch, err);
    if (status != RF_OK)
        return status;
    const rf_array *pixels = rf_batch_get(batch, "pixels"), *own = rf_batch_get(batch, "tag");
    for (size_t i = 0; i < own->shape[0]; i++) {
        uint8_t tag = ((const uint8_t *)own->data)[i];
        require(((const uint8_t *)pixels->data)[i * 3 * 8 * 8] == tag);
        *tags |= (uint64_t)1 << tag;
    }
    rf_batch_release(batch);
    return RF_OK;
}

static _Atomic uint8_t last_tag, stored;

static void *collect(void *writer)
{
    for (int i = 0; i < EACH; i++, stored++)
        if (add(writer, ++last_tag, NULL) != RF_OK)
            abort();
    return NULL;
}

static void test_a_loader_follows_while_threads_collect(void **state)
{
    rf_buffer_writer *writer = NULL;
    rf_loader *loader = NULL;
    pthread_t collectors[COLLECTORS];
    uint64_t tags = 0;
    require_ok(create(&writer, &err));
    for (size_t i = 0; i < COLLECTORS; i++)
        require(pthread_create(&collectors[i], NULL, collect, writer) == 0);
    while (stored < COLLECTORS * EACH) {
        require_ok(move_to_newest(&loader, 2, &err));
        require_ok(take(loader, &tags, &err));
    }
    for (size_t i = 0; i < COLLECTORS; i++)
        pthread_join(collectors[i], NULL);
    for (int i = 0; i < KEPT; i++)
        require_ok(add(writer, (uint8_t)(60 + i), &err));
    tags = 0;
    require_ok(move_to_newest(&loader, 2, &err));
    require_ok(take(loader, &tags, &err));
    assert_true(tags == (uint64_t)15 << 60);
    rf_loader_release(loader);
    rf_buffer_writer_free(writer);
}

static rf_status hold_and_move(rf_error *err)
{
    rf_buffer_writer *writer = NULL;
    rf_loader *loader = NULL;
    rf_loader_progress progress = RF_UNDER_WAY;
    uint64_t before = 0, after = 0;
    rf_status status = create(&writer, err);
    STEP(move_to_newest(&loader, RF_THREADS_CALLER, err));
    STEP(take(loader, &before, err));
    STEP(add(writer, 1, err));
    STEP(rf_loader_hold(loader, err));
    while (status == RF_OK)
        status = take(loader, &before, err);
    status = status == RF_END ? rf_loader_get_progress(loader, &progress, err) : status;
    STEP(move_to_newest(&loader, RF_THREADS_CALLER, err));
    STEP(take(loader, &after, err));
    require(status != RF_OK || (progress == RF_READY_TO_MOVE && before == 1 && after == 3));
    rf_loader_release(loader);
    rf_buffer_writer_free(writer);
    return status;
}

static void test_any_allocation_may_fail(void **state)
{
    require_ok(hold_and_move(&err));
    sweep_allocations(hold_and_move);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_loader_follows_while_threads_collect),
        cmocka_unit_test(test_any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, enter_temporary_folder, leave_temporary_folder);
}
