/* What names a row between runs, the frames that a sink is offered, and the caches that rest on
 * both. */
#include "support.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/xxh3.h"
#include "clips/clips.h"

enum {
    ROWS = 12,
    SIDE = 32,
    FRAME_BYTES = SIDE * SIDE * 3
};

typedef struct kind {
    const char *path, *format, *codec;
} kind;

static void record(const kind *k, uint8_t shade)
{
    static uint8_t pixels[ROWS][FRAME_BYTES];
    float actions[ROWS];
    for (int row = 0; row < ROWS; row++) {
        memset(pixels[row], shade + 15 * row, FRAME_BYTES);
        actions[row] = (float)(shade + row);
    }
    const rf_input columns[] = {{.name = "pixels",
                                 .data = pixels,
                                 .dtype = RF_UINT8,
                                 .ndim = 4,
                                 .shape = (uint64_t[]){ROWS, SIDE, SIDE, 3}},
                                {.name = "action",
                                 .data = actions,
                                 .dtype = RF_FLOAT32,
                                 .ndim = 2,
                                 .shape = (uint64_t[]){ROWS, 1}},
                                {0}};
    rf_writer_opts opts =
        RF_WRITER_OPTS(.format = k->format, .codec = k->codec, .mode = RF_WRITE_OVERWRITE,
                       .gop = strstr(k->format, "video") ? ROWS : 0);
    rf_writer *writer;
    require_ok(rf_writer_create(k->path, &opts, &writer, &err));
    for (int episode = 0; episode < 2; episode++)
        require_ok(rf_writer_add(writer, columns, NULL, &err));
    require_ok(rf_writer_close(writer, &err));
    rf_writer_release(writer);
}

/* Plans one row of one key. */
typedef struct probe {
    rf_sink sink;
    rf_clips *clips;
    rf_own_plan own;
    uint64_t episode, row, id;
    rf_digest digest;
    const rf_batch *truth;
    uint32_t offered; /* a bit for each row */
} probe;

static rf_status locate_and_identify(void *user, size_t step, rf_error *err)
{
    probe *p = user;
    const rf_column *column = p->clips->outputs->column;
    rf_plan_clear(&p->own.plan);
    RF_TRY(column->ops->locate(column, (rf_rows){.ids = &p->id, .count = 1}, &p->own.plan, err));
    require(p->own.plan.units.count == 1);
    return rf_unit_identify(p->own.plan.units.items, &p->own.plan, &p->digest, err);
}

static void begin(probe *p, rf_dataset *dataset, const char *key, const char *transforms)
{
    rf_clips_opts opts =
        RF_CLIPS_OPTS(.keys_to_load = (const char *[]){key, NULL}, .transforms = transforms);
    require_ok(rf_clips_create(dataset, &opts, &p->clips, &err));
    p->id = p->clips->windows->inputs->starts[p->episode] + p->row;
    require_ok(rf_own_plan_begin(&p->own, &err));
    static const rf_sink_ops takes_nothing = {0};
    p->sink.ops = p->sink.ops ? p->sink.ops : &takes_nothing;
    p->own.plan.sink = &p->sink;
    require_ok(rf_index_run(&p->own.index, locate_and_identify, p, 1, &err));
}

static void end(probe *p)
{
    rf_own_plan_end(&p->own);
    rf_clips_release(p->clips);
}

/* Of an episode's row 5. As a view, the episode is put before the others. */
static rf_digest identify(const kind *k, const char *key, uint64_t episode, bool as_view,
                          const char *transforms)
{
    rf_dataset *dataset, *chosen, *view;
    require_ok(rf_dataset_open(k->path, NULL, &dataset, &err));
    require_ok(rf_dataset_select(dataset, &episode, 1, &chosen, &err));
    require_ok(rf_dataset_concat((rf_dataset *[]){chosen, dataset}, 2, &view, &err));
    rf_dataset_release(chosen);
    probe p = {.episode = as_view ? 0 : episode, .row = 5};
    begin(&p, as_view ? view : dataset, key, transforms);
    rf_digest_number(&p.digest, rf_row(p.own.plan.units.items->rows, 0));
    end(&p);
    rf_dataset_release(view);
    rf_dataset_release(dataset);
    return p.digest;
}

static void test_a_row_is_known_by_what_it_depends_on(void **state)
{
    const kind *k = *state;
    record(k, 0);
    rf_digest plain = identify(k, "pixels", 1, false, NULL);
    rf_digest resized = identify(k, "pixels", 1, false, "pixels: [{resize: {size: 8}}]");
    assert_true(rf_digest_equal(plain, identify(k, "pixels", 1, true, NULL)));
    assert_true(rf_digest_equal(
        resized,
        identify(k, "pixels", 1, true, "pixels: [{resize: {size: 8}}, {random_crop: {size: 4}}]")));
    const rf_digest others[] = {resized, identify(k, "pixels", 0, false, NULL),
                                identify(k, "action", 1, false, NULL)};
    for (size_t i = 0; i < RF_COUNT_OF(others); i++)
        assert_false(rf_digest_equal(plain, others[i]));
    assert_false(rf_digest_equal(
        resized,
        identify(k, "pixels", 1, false, "pixels: [{resize: {size: 8, interpolation: nearest}}]")));
    record(k, 1);
    assert_false(rf_digest_equal(plain, identify(k, "pixels", 1, false, NULL)));
}

static void test_a_file_that_was_touched_is_another(void **state)
{
    const kind k = {.path = "touched.h5", .format = "hdf5"};
    record(&k, 0);
    rf_digest before = identify(&k, "pixels", 0, false, NULL);
    require(utimensat(AT_FDCWD, k.path, (struct timespec[]){{.tv_sec = 1}, {.tv_sec = 1}}, 0) == 0);
    assert_false(rf_digest_equal(before, identify(&k, "pixels", 0, false, NULL)));
}

static void check_frame(const probe *p, uint64_t row, const uint8_t *pixels)
{
    const uint8_t *planes = (const uint8_t *)rf_batch_at(p->truth, 0)->data + row * FRAME_BYTES;
    for (size_t i = 0; i < FRAME_BYTES; i++)
        require(pixels[i] == planes[i % 3 * SIDE * SIDE + i / 3]);
}

static void take_row(rf_sink *sink, const uint64_t *id, rf_decoded row)
{
    check_frame((probe *)sink, *id, row.data);
}

static bool takes_even_rows(rf_sink *sink, const rf_unit *unit, uint64_t row)
{
    return row % 2 == 0;
}

static void take_offer(rf_sink *sink, const rf_unit *unit, uint64_t row, rf_decoded decoded)
{
    check_frame((probe *)sink, row, decoded.data);
    ((probe *)sink)->offered |= 1u << row;
}

static void test_a_video_offers_the_frames_of_its_gop(void **state)
{
    static const rf_sink_ops ops = {
        .row = take_row, .would_take = takes_even_rows, .offer = take_offer};
    const kind k = {.path = "offers", .format = "video", .codec = "vp9"};
    record(&k, 0);
    rf_dataset *dataset;
    rf_batch *truth;
    require_ok(rf_dataset_open(k.path, NULL, &dataset, &err));
    require_ok(rf_dataset_episode(dataset, 0, (const char *[]){"pixels", NULL}, &truth, &err));
    probe p = {.sink = {.ops = &ops}, .row = 8, .truth = truth};
    begin(&p, dataset, "pixels", NULL);
    rf_plan *plan = &p.own.plan;
    for (rf_range *range = plan->ranges.items; range < plan->ranges.items + plan->ranges.count;
         range++) {
        rf_cursor bytes = {.at = range->data};
        if (rf_range_is_read(range))
            require_ok(
                rf_index_get(plan->index, range->source, range->offset, range->size, &bytes, &err));
        range->data = bytes.at;
    }
    static _Alignas(64) uint8_t scratch[16 * FRAME_BYTES];
    require(plan->units.items->scratch_bytes <= sizeof scratch);
    rf_decode work = {.unit = plan->units.items,
                      .ranges = plan->ranges.items,
                      .scratch = scratch,
                      .codecs = plan->codecs,
                      .sink = &p.sink,
                      .blame = &(uint64_t){0},
                      .frames = &(uint64_t){0}};
    require_ok(rf_unit_decode(&work, &err));
    assert_int_equal(p.offered, 1 << 0 | 1 << 2 | 1 << 4 | 1 << 6 | 1 << 10);
    end(&p);
    rf_batch_release(truth);
    rf_dataset_release(dataset);
}

static uint64_t digest_of_epochs(rf_clips *clips, rf_loader_opts opts)
{
    rf_loader *loader;
    uint64_t digest = 0;
    opts.flags = RF_LOADER_ENDLESS;
    opts.batch_size = 3;
    opts.shuffle = RF_SHUFFLE_BLOCK;
    require_ok(rf_loader_create(clips, &opts, &loader, &err));
    for (int i = 0; i < 40; i++) {
        rf_batch *batch;
        require_ok(rf_loader_next(loader, RF_WAIT_FOREVER, &batch, &err));
        const rf_array *pixels = rf_batch_get(batch, "pixels");
        digest = rf_xxh3(pixels->data, pixels->bytes, digest);
        rf_batch_release(batch);
        if (i % 13 == 0) /* which stops tasks that hold claims, or wait for them */
            require_ok(rf_loader_reset(loader, &err));
    }
    rf_loader_release(loader);
    return digest;
}

static void test_threads_share_passes_and_caches(void **state)
{
    const kind k = {.path = "shared", .format = "video", .codec = "vp9"};
    record(&k, 0);
    rf_dataset *dataset;
    rf_clips *clips;
    require_ok(rf_dataset_open(k.path, NULL, &dataset, &err));
    require_ok(rf_clips_create(dataset, &RF_CLIPS_OPTS(.num_steps = 2), &clips, &err));
    uint64_t plain = digest_of_epochs(clips, RF_LOADER_OPTS(.frame_cache = RF_FRAME_CACHE_OFF));
    for (int i = 0; i < 12; i++)
        assert_int_equal(
            plain,
            digest_of_epochs(clips, RF_LOADER_OPTS(.threads = 4, .prefetch = 3,
                                                   .frame_cache = i % 2 ? 12000 : 0,
                                                   .frame_folder = i < 8 ? NULL : "frames")));
    rf_clips_release(clips);
    rf_dataset_release(dataset);
    assert_int_equal(rf_memory_total().current, 0);
}

int main(void)
{
    static kind kinds[] = {{"a.h5", "hdf5", "blosc"},
                           {"a.lance", "lance", "jpeg"},
                           {"b.lance", "lance_video", "h264"},
                           {"videos", "video", "h264"},
                           {"images", "folder", "png"}};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(test_a_row_is_known_by_what_it_depends_on, &kinds[0]),
        cmocka_unit_test_prestate(test_a_row_is_known_by_what_it_depends_on, &kinds[1]),
        cmocka_unit_test_prestate(test_a_row_is_known_by_what_it_depends_on, &kinds[2]),
        cmocka_unit_test_prestate(test_a_row_is_known_by_what_it_depends_on, &kinds[3]),
        cmocka_unit_test_prestate(test_a_row_is_known_by_what_it_depends_on, &kinds[4]),
        cmocka_unit_test(test_a_file_that_was_touched_is_another),
        cmocka_unit_test(test_a_video_offers_the_frames_of_its_gop),
        cmocka_unit_test(test_threads_share_passes_and_caches),
    };
    return cmocka_run_group_tests(tests, enter_temporary_folder, leave_temporary_folder);
}
