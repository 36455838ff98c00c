/* The ways in which a pass reads its source, but for resizing. */
#include <math.h>

#include "base/number.h"
#include "transform/pass.h"

static inline float value_at(const uint8_t *at, rf_dtype dtype)
{
    return dtype == RF_UINT8     ? (float)*at
           : dtype == RF_FLOAT32 ? *(const float *)at
           : dtype == RF_UINT16  ? (float)*(const uint16_t *)at
                                 : (float)rf_number_at(dtype, at, 0);
}

void rf_load_line(const rf_pass *pass, uint32_t y, uint32_t x, const rf_line *out)
{
    rf_picture p = pass->source;
    const uint8_t *from = p.data + y * p.line_bytes + x * p.pixel_bytes;
    if (p.form.dtype == RF_UINT8 && p.pixel_bytes == 3) {
        pass->kernels->planar3(pass->buffers.packed, pass->buffers.pitch, from, out->count);
        from = pass->buffers.packed;
        p.channel_bytes = pass->buffers.pitch;
    }
    for (size_t c = 0; c < out->channels; c++, from += p.channel_bytes) {
        float *to = out->of[c];
        if (p.form.dtype == RF_UINT8)
            pass->kernels->widen(to, from, out->count);
        else if (p.form.dtype == RF_FLOAT32 && p.pixel_bytes == sizeof(float))
            memcpy(to, from, out->count * sizeof(float));
        else
            for (size_t i = 0; i < out->count; i++)
                to[i] = value_at(from + i * p.pixel_bytes, p.form.dtype);
    }
}

/* The border has too few neighbours, and stays as it is. */
static void sharpen_line(const rf_pass *pass, uint32_t y, uint32_t x, const rf_line *out)
{
    rf_form form = pass->source.form;
    rf_bounds bounds = {0, pass->sampler.is_whole ? 255 : 1, pass->sampler.is_whole};
    size_t first = rf_max(x, 1), end = rf_min(x + out->count, form.width - 1);
    if (!y || y + 1 == form.height || first >= end) {
        rf_load_line(pass, y, x, out);
        return;
    }
    rf_line near[3];
    for (uint32_t i = 0; i < 3; i++) {
        near[i] = rf_buffer_line(pass, i + 1, end - first + 2);
        rf_load_line(pass, y - 1 + i, (uint32_t)first - 1, &near[i]);
    }
    for (size_t c = 0; c < out->channels; c++) {
        const float *rows[] = {near[0].of[c], near[1].of[c], near[2].of[c]};
        pass->kernels->sharpen(out->of[c] + first - x, rows, end - first, pass->sampler.factor,
                               bounds);
        if (first > x)
            out->of[c][0] = rows[1][0];
        if (end < x + out->count)
            out->of[c][end - x] = rows[1][end - first + 1];
    }
}

/* NULL outside the source. */
static inline const uint8_t *pixel_at(const rf_picture *p, int64_t y, int64_t x)
{
    return (uint64_t)y < p->form.height && (uint64_t)x < p->form.width
               ? p->data + (size_t)y * p->line_bytes + (size_t)x * p->pixel_bytes
               : NULL;
}

#define ONE 0x1p24
#define WHOLE(place) ((place) >> 24)
#define FRACTION(place) ((float)((place)&0xffffff) * 0x1p-24f)

/* These are compiled once more for each usual form, which is then constant. */
#define SPECIALISED __attribute__((always_inline)) static inline

SPECIALISED void take_nearest(rf_picture p, rf_source_walk w, rf_line out)
{
    for (size_t i = 0; i < out.count; i++, w.y += w.down, w.x += w.right) {
        const uint8_t *at = pixel_at(&p, WHOLE(w.y), WHOLE(w.x));
#pragma GCC unroll 3
        for (size_t c = 0; c < p.form.channels; c++)
            out.of[c][i] = at ? value_at(at + c * p.channel_bytes, p.form.dtype) : 0;
    }
}

SPECIALISED void take_bilinear(rf_picture p, rf_source_walk w, rf_line out)
{
    for (size_t i = 0; i < out.count; i++, w.y += w.down, w.x += w.right) {
        float sums[3] = {0};
#pragma GCC unroll 4
        for (int corner = 0; corner < 4; corner++) {
            const uint8_t *at = pixel_at(&p, WHOLE(w.y) + corner / 2, WHOLE(w.x) + corner % 2);
            float weight = (corner / 2 ? FRACTION(w.y) : 1 - FRACTION(w.y)) *
                           (corner % 2 ? FRACTION(w.x) : 1 - FRACTION(w.x));
            if (!at)
                continue;
#pragma GCC unroll 3
            for (size_t c = 0; c < p.form.channels; c++)
                sums[c] += weight * value_at(at + c * p.channel_bytes, p.form.dtype);
        }
#pragma GCC unroll 3
        for (size_t c = 0; c < p.form.channels; c++)
            out.of[c][i] = sums[c];
    }
}

SPECIALISED void take(rf_picture p, rf_dtype dtype, uint32_t channels, bool is_nearest,
                      rf_source_walk w, rf_line out)
{
    p.form = (rf_form){dtype, p.form.height, p.form.width, channels, 0};
    if (is_nearest)
        take_nearest(p, w, out);
    else
        take_bilinear(p, w, out);
}

static void warp_line(const rf_pass *pass, uint32_t y, uint32_t x, const rf_line *out)
{
    const double *m = pass->sampler.matrix;
    rf_form form = pass->source.form;
    bool is_nearest = pass->sampler.interpolation != RF_BILINEAR;
    double half = is_nearest ? 0.5 : 0;
    rf_source_walk w = {.down = llrint(m[3] * ONE), .right = llrint(m[0] * ONE)};
    w.y = llrint((m[4] * y + m[5] + half) * ONE) + x * w.down;
    w.x = llrint((m[1] * y + m[2] + half) * ONE) + x * w.right;
    const rf_picture *p = &pass->source;
    rf_warp warp = {.data = p->data,
                    .height = form.height,
                    .width = form.width,
                    .pixel_bytes = p->pixel_bytes,
                    .line_bytes = p->line_bytes,
                    .channel_bytes = p->channel_bytes,
                    .walk = w,
                    .is_nearest = is_nearest};
    if (form.dtype == RF_UINT8 && pass->kernels->warp_bytes &&
        rf_warp_fits_lanes(&warp, out->count))
        pass->kernels->warp_bytes(&warp, out);
    else if (form.dtype == RF_UINT8 && form.channels == 3)
        take(pass->source, RF_UINT8, 3, is_nearest, w, *out);
    else
        take(pass->source, form.dtype, form.channels == 3 ? 3 : 1, is_nearest, w, *out);
}

void rf_sample_line(const rf_pass *pass, uint32_t y, uint32_t x, const rf_line *out)
{
    const rf_sampler *s = &pass->sampler;
    if (s->kind == RF_SAMPLE_PLAIN)
        rf_load_line(pass, y, x, out);
    else if (s->kind == RF_SAMPLE_RESIZE)
        rf_resize_line(pass, y, out);
    else if (s->kind == RF_SAMPLE_SHARPEN)
        sharpen_line(pass, y, x, out);
    else
        warp_line(pass, y, x, out);
    bool has_fractions = s->kind == RF_SAMPLE_AFFINE ||
                         (s->kind == RF_SAMPLE_RESIZE && pass->source.form.dtype != RF_UINT8);
    if (!has_fractions || !s->is_whole || rf_is_nearest(s->interpolation))
        return;
    for (size_t c = 0; c < out->channels; c++) {
        if (pass->source.form.dtype == RF_UINT8)
            pass->kernels->scale(out->of[c], out->count, 1, 0.5f, (rf_bounds){0, 255, true});
        for (size_t i = 0; pass->source.form.dtype != RF_UINT8 && i < out->count; i++)
            out->of[c][i] = rintf(out->of[c][i]);
    }
}
