/* The frame cache's parts beside plain models, and the fast ways to RGB beside the slow ones. */
#include "support.h"

#include <math.h>

#include <libavutil/pixfmt.h>

#include "engine/frame_cache.h"
#include "os/machine.h"
#include "transform/pass.h"

enum {
    KEYS = 40,
    TIMES = 3000,
    USES = 64
};

static uint64_t first_wanted(const bool *is_wanted)
{
    for (uint64_t time = 0; time < TIMES; time++)
        if (is_wanted[time])
            return time;
    return RF_NEVER;
}

static void test_the_future_agrees_with_a_table(void **state)
{
    static bool is_wanted[KEYS][TIMES];
    rf_future future;
    uint64_t random = 1, oldest = 0, retired;
    require_ok(rf_future_init(&future, USES, &err));
    for (uint64_t time = 0; time < TIMES; time += random_below(&random, 2)) {
        uint64_t key = random_below(&random, KEYS), from = oldest + random_below(&random, 20);
        while (future.count == USES) {
            oldest++;
            while (rf_future_retire(&future, oldest, &retired))
                require(first_wanted(is_wanted[retired]) < oldest);
            for (size_t k = 0; k < KEYS; k++)
                is_wanted[k][oldest - 1] = false;
        }
        assert_int_equal(rf_future_add(&future, key, time),
                         first_wanted(is_wanted[key]) == RF_NEVER);
        is_wanted[key][time] = true;
        key = random_below(&random, KEYS);
        for (uint64_t t = from; t < rf_min(from + 5, TIMES); t++)
            is_wanted[key][t] = false;
        assert_int_equal(rf_future_take(&future, key, from, from + 5),
                         first_wanted(is_wanted[key]));
        key = random_below(&random, KEYS);
        assert_int_equal(rf_future_next(&future, key), first_wanted(is_wanted[key]));
    }
    rf_future_destroy(&future);
}

/* Belady's rule, which no other can beat: of those held and the new one, the one wanted last goes.
 */
static size_t fewest_misses(const uint64_t *keys, size_t rows)
{
    uint64_t next[KEYS] = {0};
    bool is_held[KEYS] = {0};
    size_t misses = 0, held = 0;
    for (size_t time = 0; time < TIMES; time++) {
        uint64_t key = keys[time], last = key;
        for (next[key] = time + 1; next[key] < TIMES && keys[next[key]] != key;)
            next[key]++;
        misses += !is_held[key];
        held += !is_held[key];
        is_held[key] = true;
        for (uint64_t k = 0; k < KEYS; k++)
            last = is_held[k] && next[k] > next[last] ? k : last;
        is_held[last] &= held <= rows;
        held = rf_min(held, rows);
    }
    return misses;
}

static void test_it_misses_as_seldom_as_can_be(void **state)
{
    static uint64_t keys[TIMES];
    uint64_t random = 2;
    rf_frame_cache *cache;
    rf_frame_cache_opts opts = {
        .bytes = RF_MIB(1), .most_rows = 13, .most_uses = TIMES, .is_ample = true};
    require_ok(rf_frame_cache_create(&opts, &cache, &err));
    for (size_t time = 0; time < TIMES; time++) {
        keys[time] = random_below(&random, KEYS);
        require(rf_frame_cache_expect(cache, &keys[time], 1, time));
    }
    size_t misses = 0;
    for (size_t time = 0; time < TIMES; time++) {
        rf_times now = {time, time + 1};
        rf_cached_row *row = rf_frame_cache_use(cache, keys[time], now);
        misses += !row;
        if (!row && (row = rf_frame_cache_reserve(
                         cache, (rf_candidate){.key = keys[time], .bytes = 1, .used = now}))) {
            row->data[0] = (uint8_t)keys[time];
            rf_frame_cache_add(cache, row);
        }
        if (row) {
            assert_int_equal(row->data[0], keys[time]);
            rf_frame_cache_unpin(cache, row);
        }
    }
    assert_int_equal(misses, fewest_misses(keys, opts.most_rows));
    rf_frame_cache_destroy(cache);
    assert_int_equal(rf_memory_total().current, 0);
}

static void test_a_row_is_made_once_and_found_when_ready(void **state)
{
    rf_frame_cache *cache;
    rf_frame_cache_opts opts = {.bytes = RF_MIB(1), .most_rows = 4, .is_ample = true};
    assert_int_equal(rf_frame_cache_create(&opts, &cache, NULL), RF_OK);
    rf_candidate candidate = {.key = 7, .bytes = 1, .used = {0, 1}, .goes_to_disk = true};
    rf_cached_row *row = rf_frame_cache_reserve(cache, candidate);
    require(row);
    assert_null(rf_frame_cache_reserve(cache, candidate));
    assert_null(rf_frame_cache_use(cache, 7, candidate.used));
    rf_frame_cache_unpin(cache, row); /* its task has failed */
    require(row = rf_frame_cache_reserve(cache, candidate));
    assert_false(rf_frame_cache_has(cache, 7));
    rf_frame_cache_add(cache, row);
    rf_frame_cache_unpin(cache, row);
    assert_true(rf_frame_cache_has(cache, 7));
    rf_frame_cache_destroy(cache);
    assert_int_equal(rf_memory_total().current, 0);
}

static uint8_t *noise(size_t bytes, uint64_t seed)
{
    uint8_t *data = malloc(bytes);
    require(data);
    for (size_t i = 0; i < bytes; i++)
        data[i] = (uint8_t)random_below(&seed, 256);
    return data;
}

static void check_planar(rf_codecs *codecs, rf_video_form form, rf_region region, bool streams)
{
    size_t pixels = (size_t)form.width * form.height;
    uint8_t *packed = noise(rf_video_packed_bytes(&form), form.width),
            *planes = aligned_alloc(64, rf_round_up(3 * pixels, 64));
    uint8_t *rgb = aligned_alloc(64, rf_video_rgb_bytes(form.width, form.height, 0));
    require(planes && rgb);
    rf_video_frame frame = rf_video_unpack(&form, packed);
    require_ok(rf_video_to_rgb(codecs, &frame, RF_WHOLE_IMAGE, rgb, &err));
    rf_video_to_planar(&frame, region, planes, streams);
    for (size_t y = region.top; y < rf_min(region.bottom, form.height); y++)
        for (size_t x = region.left; x < rf_min(region.right, form.width); x++)
            for (size_t c = 0; c < 3; c++)
                require(planes[c * pixels + y * form.width + x] ==
                        rgb[3 * (y * form.width + x) + c]);
    free(packed);
    free(planes);
    free(rgb);
}

static void test_planes_have_libswscale_s_bytes(void **state)
{
    const int32_t matrices[] = {AVCOL_SPC_UNSPECIFIED, AVCOL_SPC_BT709, AVCOL_SPC_BT2020_NCL};
    rf_codecs codecs = {0};
    size_t checked = 0;
    for (uint32_t i = 0; i < 120; i++) {
        rf_video_form form = {.width = 2 + 2 * i,
                              .height = 2 + i % 7 * 2,
                              .format = i % 5 ? AV_PIX_FMT_YUV420P : AV_PIX_FMT_YUVJ420P,
                              .matrix = matrices[i % 3],
                              .range = i % 4 ? AVCOL_RANGE_MPEG : AVCOL_RANGE_JPEG};
        if (!rf_video_has_planar_path(&codecs, &form))
            continue;
        check_planar(&codecs, form, RF_WHOLE_IMAGE, true);
        check_planar(&codecs, form, (rf_region){1, i / 3, 9, i + 1}, false);
        checked++;
    }
    rf_codecs_destroy(&codecs);
    if (!checked)
        skip();
}

static void test_warps_agree_with_their_scalar_twin(void **state)
{
    enum {
        HEIGHT = 19,
        WIDTH = 37,
        PITCH = WIDTH + RF_KERNEL_SLACK
    };
    if (!rf_kernels_for(rf_cpu_flags())->warp_bytes)
        skip();
    for (uint32_t i = 0; i < 240; i++) {
        rf_form form = {RF_UINT8, HEIGHT, WIDTH, i % 3 ? 3 : 1, 0};
        uint8_t *image = noise(rf_form_bytes(form), i);
        double scale = i % 40 ? 0.4 + i / 100.0 : 1e7, c = scale * cos(i), s = scale * sin(i);
        rf_pass pass = {
            .source = rf_picture_of(image, form, i % 2),
            .sampler = {.kind = RF_SAMPLE_AFFINE,
                        .interpolation = i % 5 ? RF_BILINEAR : RF_NEAREST,
                        .matrix = {c, -s, 18 - 18 * c + 9 * s, s, c, 9 - 18 * s - 9 * c}}};
        for (uint32_t y = 0; y < HEIGHT; y++) {
            float lines[2][3][PITCH];
            size_t count = WIDTH - y;
            for (size_t twin = 0; twin < 2; twin++) {
                pass.kernels = rf_kernels_for(twin ? rf_cpu_flags() : 0);
                rf_sample_line(&pass, y, y,
                               &(rf_line){{lines[twin][0], lines[twin][1], lines[twin][2]},
                                          form.channels,
                                          count});
            }
            for (size_t channel = 0; channel < form.channels; channel++)
                assert_memory_equal(lines[0][channel], lines[1][channel], count * sizeof(float));
        }
        free(image);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_row_is_made_once_and_found_when_ready),
        cmocka_unit_test(test_the_future_agrees_with_a_table),
        cmocka_unit_test(test_it_misses_as_seldom_as_can_be),
        cmocka_unit_test(test_planes_have_libswscale_s_bytes),
        cmocka_unit_test(test_warps_agree_with_their_scalar_twin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
