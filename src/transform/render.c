/* Runs a pass, a line at a time. */
#include <math.h>

#include "base/hash.h"
#include "base/number.h"
#include "transform/pass.h"

static uint32_t held(int64_t place, uint32_t size)
{
    return place < 0 ? 0 : place >= size ? size - 1 : (uint32_t)place;
}

static int64_t source_line(const rf_pass *pass, uint32_t y)
{
    return pass->down.first + (pass->down.is_reversed ? pass->down.count - 1 - y : y);
}

static void fill(float *values, size_t count, float value)
{
    for (size_t i = 0; i < count; i++)
        values[i] = value;
}

/* The columns of the window that lie inside the image. There is always one. */
typedef struct inside {
    uint32_t first;
    size_t before, count;
} inside;

static rf_line make_line(const rf_pass *pass, uint32_t y, inside columns)
{
    int64_t wanted = source_line(pass, y);
    uint32_t own = held(wanted, pass->down.size);
    bool is_blank = own != wanted && !pass->repeats_edge;
    rf_line line = rf_buffer_line(pass, 0, pass->across.count), part = line;
    for (size_t c = 0; c < 3; c++)
        part.of[c] += columns.before;
    part.count = is_blank ? 0 : columns.count;
    if (!is_blank)
        rf_sample_line(pass, own, columns.first, &part);
    for (size_t c = 0; c < line.channels && part.count < line.count; c++) {
        fill(line.of[c], columns.before, pass->repeats_edge ? *part.of[c] : 0);
        fill(part.of[c] + part.count, line.count - columns.before - part.count,
             pass->repeats_edge ? part.of[c][part.count - 1] : 0);
    }
    if (!pass->across.is_reversed)
        return line;
    rf_line mirrored = rf_buffer_line(pass, 1, line.count);
    for (size_t c = 0; c < line.channels; c++)
        pass->kernels->reverse(mirrored.of[c], line.of[c], line.count);
    return mirrored;
}

static void apply_to_plane(const rf_kernels *k, const rf_pixel_op *t, float *values, size_t count,
                           size_t c, uint32_t y)
{
    if (t->kind == RF_PIXEL_SCALE)
        k->scale(values, count, t->factors[c], t->terms[c], t->bounds[c]);
    else if (t->kind == RF_PIXEL_NOISE)
        k->add_noise(values, count, rf_hash_add(t->seed, 3 * (uint64_t)y + c), t->terms[c],
                     t->factors[c], t->bounds[c]);
    else if (t->kind == RF_PIXEL_ERASE && y >= t->region.top && y < t->region.bottom)
        fill(values + t->region.left, t->region.right - t->region.left, t->terms[c]);
    for (size_t i = 0; t->kind == RF_PIXEL_REPLACE_NAN && i < count; i++)
        values[i] = isnan(values[i]) ? t->terms[c] : values[i];
    for (size_t i = 0; t->kind == RF_PIXEL_ROUND && i < count; i++)
        values[i] = rintf(values[i]);
}

static void apply_to_line(const rf_kernels *k, const rf_pixel_op *t, rf_line *line, uint32_t y)
{
    if (t->kind == RF_PIXEL_SATURATE)
        k->saturate(line, *t->factors, *t->bounds);
    else if (t->kind == RF_PIXEL_HUE)
        k->turn_hue(line, *t->factors, t->bounds->cuts);
    else if (t->kind == RF_PIXEL_SWAP)
        *line = (rf_line){{line->of[2], line->of[1], line->of[0]}, 3, line->count};
    else
        for (size_t c = 0; c < line->channels; c++)
            apply_to_plane(k, t, line->of[c], line->count, c, y);
}

static double sum_grey(const rf_pass *pass, const rf_line *line)
{
    const float *grey = line->channels == 3 ? pass->buffers.joined : line->of[0];
    if (line->channels == 3)
        pass->kernels->grey(pass->buffers.joined, line, pass->dtype == RF_UINT8);
    float lanes[16] = {0};
    size_t i = 0;
    for (; i + RF_COUNT_OF(lanes) <= line->count; i += RF_COUNT_OF(lanes))
        for (size_t lane = 0; lane < RF_COUNT_OF(lanes); lane++)
            lanes[lane] += grey[i + lane];
    double sum = 0;
    for (; i < line->count; i++)
        sum += grey[i];
    for (size_t lane = 0; lane < RF_COUNT_OF(lanes); lane++)
        sum += lanes[lane];
    return sum;
}

static void copy(const rf_kernels *k, const uint8_t *out, const void *in, size_t bytes,
                 bool streams)
{
    if (streams)
        k->copy_streaming((uint8_t *)out, in, bytes);
    else
        memcpy((uint8_t *)out, in, bytes);
}

static const void *pack(const rf_pass *pass, const float *values, size_t count, rf_dtype dtype)
{
    const rf_kernels *k = pass->kernels;
    rf_narrow_fn *narrow = dtype == RF_UINT8      ? k->to_bytes
                           : dtype == RF_FLOAT16  ? k->to_float16
                           : dtype == RF_BFLOAT16 ? k->to_bfloat16
                                                  : NULL;
    if (dtype == RF_FLOAT32)
        return values;
    if (narrow)
        narrow(pass->buffers.packed, values, count);
    for (size_t i = 0; !narrow && i < count; i++)
        rf_set_number(dtype, pass->buffers.packed, i, values[i]);
    return pass->buffers.packed;
}

static void join(float *restrict out, const float *restrict red, const float *restrict green,
                 const float *restrict blue, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        out[3 * i] = red[i];
        out[3 * i + 1] = green[i];
        out[3 * i + 2] = blue[i];
    }
}

static bool is_planar(const rf_picture *picture)
{
    return picture->pixel_bytes == rf_dtype_size(picture->form.dtype);
}

static void store_line(const rf_pass *pass, const rf_line *line, const rf_picture *out, uint32_t y,
                       bool streams)
{
    const uint8_t *to = out->data + y * out->line_bytes;
    if (!is_planar(out)) {
        join(pass->buffers.joined, line->of[0], line->of[1], line->of[2], line->count);
        copy(pass->kernels, to, pack(pass, pass->buffers.joined, 3 * line->count, out->form.dtype),
             out->line_bytes, streams);
    }
    for (size_t c = 0; is_planar(out) && c < line->channels; c++)
        copy(pass->kernels, to + c * out->channel_bytes,
             pack(pass, line->of[c], line->count, out->form.dtype), out->line_bytes, streams);
}

/* Where no value changes, the bytes are moved as they are. Returns whether that was so. */
static bool move_bytes(const rf_pass *pass, const rf_picture *out, bool streams)
{
    const rf_picture *in = &pass->source;
    const rf_kernels *k = pass->kernels;
    bool splits = is_planar(out) && !is_planar(in);
    if (pass->sampler.kind != RF_SAMPLE_PLAIN || pass->op_count || pass->across.is_reversed ||
        pass->down.first || pass->across.first ||
        memcmp(&in->form, &out->form, sizeof in->form) != 0 ||
        rf_form_between(in->form).dtype != in->form.dtype || (is_planar(in) && !is_planar(out)) ||
        (splits && in->form.dtype != RF_UINT8))
        return false;
    bool is_one_run = in->line_bytes == in->form.width * in->pixel_bytes && !pass->down.is_reversed;
    uint32_t lines = is_one_run ? in->form.height : 1;
    for (uint32_t y = 0; y < in->form.height; y += lines) {
        const uint8_t *from = in->data + (size_t)source_line(pass, y) * in->line_bytes;
        uint8_t *to = (uint8_t *)out->data + y * out->line_bytes;
        if (splits)
            (streams && is_one_run ? k->planar3_streaming : k->planar3)(
                to, out->channel_bytes, from, (size_t)lines * in->form.width);
        for (size_t c = 0; !splits && c < (is_planar(out) ? in->form.channels : 1); c++)
            copy(k, to + c * out->channel_bytes, from + c * in->channel_bytes,
                 lines * out->line_bytes, streams);
    }
    return true;
}

static void make_lines(const rf_pass *pass, const rf_picture *out, bool streams, double *grey)
{
    const rf_span *across = &pass->across;
    uint32_t first = held(across->first, across->size);
    inside columns = {first, (size_t)(first - across->first),
                      held(across->first + across->count - 1, across->size) + 1 - first};
    if (pass->sampler.kind == RF_SAMPLE_RESIZE)
        rf_resize_prepare(pass, first, columns.count);
    for (uint32_t y = 0; y < pass->down.count; y++) {
        rf_line line = make_line(pass, y, columns);
        for (size_t t = 0; t < pass->op_count; t++)
            apply_to_line(pass->kernels, &pass->ops[t], &line, y);
        if (grey)
            *grey += sum_grey(pass, &line);
        if (out)
            store_line(pass, &line, out, y, streams);
    }
}

void rf_pass_render(const rf_pass *pass, const rf_picture *out, bool streams, double *grey)
{
    if (grey || !out || !move_bytes(pass, out, streams))
        make_lines(pass, out, streams, grey);
    if (streams)
        pass->kernels->publish();
}
