/* Resizing with Pillow's weights, which are torchvision's too: a filter as wide as the scale. Lines
 * are blended first, since that vectorises along them and leaves fewer for the dearer blend across.
 * Levels keep their fractions between the two, so they come within one of torchvision's, which
 * rounds there. */
#include <math.h>

#include "transform/pass.h"

typedef struct taps {
    uint32_t first, count;
} taps;

/* How far the filter reaches each way, in pixels of the coarser image. */
static uint32_t support_of(rf_interpolation interpolation)
{
    return interpolation == RF_LANCZOS ? 3 : interpolation == RF_BICUBIC ? 2 : 1;
}

static double filter_at(rf_interpolation interpolation, double x)
{
    const double a = -0.5; /* of Keys's cubic */
    if (x >= support_of(interpolation))
        return 0;
    if (interpolation == RF_BILINEAR)
        return 1 - x;
    if (interpolation == RF_BICUBIC)
        return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * a;
    return x == 0 ? 1 : 3 * sin(M_PI * x) * sin(M_PI * x / 3) / (M_PI * M_PI * x * x);
}

static taps weigh(rf_interpolation interpolation, uint32_t place, uint32_t from, uint32_t to,
                  float *weights)
{
    if (from == to && rf_overshoots(interpolation)) {
        weights[0] = 1;
        return (taps){place, 1};
    }
    double scale = (double)from / to, stretch = scale > 1 ? scale : 1;
    double middle = (place + 0.5) * scale, reach = stretch * support_of(interpolation);
    double low = middle - reach + 0.5, high = middle + reach + 0.5, slope = 1 / stretch;
    uint32_t first = low > 0 ? (uint32_t)low : 0;
    taps t = {first, (uint32_t)rf_min((uint32_t)high, from) - first};
    float sum = 0;
    for (uint32_t i = 0; i < t.count; i++)
        sum += weights[i] = (float)filter_at(interpolation, fabs(first + i + 0.5 - middle) * slope);
    for (uint32_t i = 0; i < t.count; i++)
        weights[i] *= 1 / sum;
    return t;
}

/* The running total is rounded, so that they add up exactly. */
static void to_levels(const rf_pass *pass, uint32_t count)
{
    const int32_t all = 1 << RF_WEIGHT_BITS;
    bool may_overshoot = rf_overshoots(pass->sampler.interpolation);
    int16_t *out = pass->buffers.row_levels;
    float sum = 0;
    for (int32_t i = 0, given = 0; i < (int32_t)count; given += out[i++]) {
        int32_t total = (int32_t)((sum += pass->buffers.row_weights[i]) * (float)all + 0.5f);
        bool is_all = (total > all && !may_overshoot) || i + 1 == (int32_t)count;
        out[i] = (int16_t)((is_all ? all : total) - given);
    }
}

/* In single precision, as torch works it out. */
static uint32_t nearest(const rf_pass *pass, uint32_t place, uint32_t from, uint32_t to)
{
    float half = pass->sampler.interpolation == RF_NEAREST_EXACT ? 0.5f : 0;
    return (uint32_t)rf_min((uint32_t)(((float)place + half) * ((float)from / (float)to)),
                            from - 1);
}

static size_t most_taps(const rf_pass *pass)
{
    uint32_t from = pass->source.form.width;
    uint64_t span = 2 * (uint64_t)support_of(pass->sampler.interpolation);
    return rf_round_up(rf_min(span * from / pass->across.size + 1, from), 8);
}

void rf_resize_prepare(const rf_pass *pass, uint32_t x, size_t count)
{
    const rf_buffers *b = &pass->buffers;
    uint32_t from = pass->source.form.width, to = pass->across.size;
    size_t max_taps = most_taps(pass), columns = rf_round_up(count, 8);
    bool is_levels = pass->source.form.dtype == RF_UINT8;
    int16_t *levels = (int16_t *)b->column_weights;
    memset(b->starts, 0, columns * sizeof *b->starts);
    memset(levels, 0, columns * max_taps * sizeof *levels);
    for (uint32_t i = 0; i < count; i++) {
        if (rf_is_nearest(pass->sampler.interpolation)) {
            b->starts[i] = nearest(pass, x + i, from, to);
            continue;
        }
        taps t = weigh(pass->sampler.interpolation, x + i, from, to, b->row_weights);
        b->starts[i] = t.first;
        b->counts[i] = t.count = (uint32_t)rf_min(t.count, max_taps);
        if (!is_levels) {
            memcpy(b->column_weights + i * max_taps, b->row_weights, t.count * sizeof(float));
            continue;
        }
        to_levels(pass, t.count);
        for (size_t tap = 0; tap < t.count; tap++)
            levels[rf_weight_index(i, tap, max_taps)] = b->row_levels[tap];
    }
}

static void blend_levels(const rf_pass *pass, taps down, const rf_line *out)
{
    const rf_buffers *b = &pass->buffers;
    const rf_picture *p = &pass->source;
    const rf_kernels *k = pass->kernels;
    size_t first = b->starts[0], stride = 2 * b->pitch;
    size_t count = b->starts[out->count - 1] + b->counts[out->count - 1] - first;
    const uint8_t *from = p->data + down.first * p->line_bytes + first * p->pixel_bytes;
    to_levels(pass, down.count);
    if (p->pixel_bytes == 3) {
        k->blend_rows(b->blends, from, p->line_bytes, b->row_levels, down.count, 3 * count);
        k->split_blends(b->planes + first, stride, b->blends, count);
    }
    for (size_t c = 0; c < out->channels; c++) {
        int16_t *plane = b->planes + c * stride;
        if (p->pixel_bytes == 1)
            k->blend_rows(plane + first, from + c * p->channel_bytes, p->line_bytes, b->row_levels,
                          down.count, count);
        k->blend_columns(out->of[c], plane, b->starts, (const int16_t *)b->column_weights,
                         most_taps(pass), out->count);
        if (rf_overshoots(pass->sampler.interpolation))
            k->scale(out->of[c], out->count, 1, 0, (rf_bounds){0, 255, false});
    }
}

static void add_scaled(float *restrict sums, const float *restrict values, size_t count,
                       float weight)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += weight * values[i];
}

static void blend_floats(const rf_pass *pass, taps down, const rf_line *out)
{
    const rf_buffers *b = &pass->buffers;
    size_t width = pass->source.form.width, max_taps = most_taps(pass);
    rf_line line = rf_buffer_line(pass, 1, width), sums = rf_buffer_line(pass, 2, width);
    memset(sums.of[0], 0, 3 * b->pitch * sizeof(float));
    for (uint32_t tap = 0; tap < down.count; tap++) {
        rf_load_line(pass, down.first + tap, 0, &line);
        for (size_t c = 0; c < out->channels; c++)
            add_scaled(sums.of[c], line.of[c], width, b->row_weights[tap]);
    }
    for (size_t c = 0; c < out->channels; c++) {
        for (size_t i = 0; i < out->count; i++) {
            float sum = 0;
            for (size_t tap = 0; tap < b->counts[i]; tap++)
                sum += sums.of[c][b->starts[i] + tap] * b->column_weights[i * max_taps + tap];
            out->of[c][i] = sum;
        }
    }
}

void rf_resize_line(const rf_pass *pass, uint32_t y, const rf_line *out)
{
    rf_form form = pass->source.form;
    if (!rf_is_nearest(pass->sampler.interpolation)) {
        taps down = weigh(pass->sampler.interpolation, y, form.height, pass->down.size,
                          pass->buffers.row_weights);
        (form.dtype == RF_UINT8 ? blend_levels : blend_floats)(pass, down, out);
        return;
    }
    rf_line line = rf_buffer_line(pass, 1, form.width);
    rf_load_line(pass, nearest(pass, y, form.height, pass->down.size), 0, &line);
    for (size_t c = 0; c < out->channels; c++)
        for (size_t i = 0; i < out->count; i++)
            out->of[c][i] = line.of[c][pass->buffers.starts[i]];
}
