/* Adds to a pass, and decides when it must be written out. */
#include "transform/pass.h"

#include "base/number.h"
#include "os/machine.h"

static void *take(uint8_t *scratch, uint64_t *used, uint64_t bytes)
{
    uint64_t at = *used;
    *used += rf_round_up(bytes, 64);
    return scratch ? scratch + at : NULL;
}

/* A resize has under 6 * from / to + 9 taps, for at most 7 columns more than it makes. */
static uint64_t lay_out(const rf_pipeline *p, uint8_t *scratch, rf_buffers *b)
{
    uint64_t used = 0, pitch = b->pitch = rf_round_up(p->most_side, 16) + RF_KERNEL_SLACK;
    b->lines = take(scratch, &used, pitch * 4 * 3 * sizeof(float));
    b->joined = take(scratch, &used, pitch * 3 * sizeof(float));
    b->packed = take(scratch, &used, pitch * 3 * sizeof(double));
    b->blends = take(scratch, &used, pitch * 3 * sizeof(int16_t));
    b->planes = take(scratch, &used, pitch * 3 * 2 * sizeof(int16_t));
    b->row_weights = take(scratch, &used, pitch * sizeof(float));
    b->row_levels = take(scratch, &used, pitch * sizeof(int16_t));
    b->starts = take(scratch, &used, pitch * sizeof(uint32_t));
    b->counts = take(scratch, &used, pitch * sizeof(uint32_t));
    b->column_weights = take(scratch, &used, pitch * (6 + 9 + 7) * sizeof(float));
    for (size_t i = 0; i < 2; i++)
        b->images[i] = take(scratch, &used, p->most_bytes);
    return used;
}

uint64_t rf_pass_scratch_bytes(const rf_pipeline *pipeline)
{
    return lay_out(pipeline, NULL, &(rf_buffers){0});
}

rf_picture rf_picture_of(const uint8_t *data, rf_form form, bool is_planar)
{
    size_t size = rf_dtype_size(form.dtype), line = form.width * size;
    if (is_planar || form.channels == 1)
        return (rf_picture){data, form, size, line, line * form.height};
    return (rf_picture){data, form, size * form.channels, line * form.channels, size};
}

static void start_from(rf_pass *pass, rf_picture source)
{
    pass->source = source;
    pass->sampler.kind = RF_SAMPLE_PLAIN;
    pass->down = (rf_span){.first = 0, .count = source.form.height, .size = source.form.height};
    pass->across = (rf_span){.first = 0, .count = source.form.width, .size = source.form.width};
    pass->repeats_edge = false;
    pass->op_count = 0;
}

void rf_pass_begin(rf_pass *pass, const rf_pipeline *pipeline, uint8_t *scratch, rf_picture source)
{
    pass->kernels = rf_kernels_for(rf_cpu_flags());
    pass->dtype = source.form.dtype;
    lay_out(pipeline, scratch, &pass->buffers);
    start_from(pass, source);
}

static void write_out(rf_pass *pass, double *grey)
{
    uint8_t **images = pass->buffers.images, *free_image = images[0];
    rf_form form = {pass->dtype, pass->down.count, pass->across.count, pass->source.form.channels,
                    0};
    rf_picture next = rf_picture_of(free_image, rf_form_between(form), true);
    rf_pass_render(pass, &next, false, grey);
    images[0] = images[1];
    images[1] = free_image;
    start_from(pass, next);
}

static bool lies_inside(int64_t first, uint32_t count, uint32_t size)
{
    return first >= 0 && first + count <= size;
}

static bool is_padded(const rf_pass *pass)
{
    return !lies_inside(pass->down.first, pass->down.count, pass->down.size) ||
           !lies_inside(pass->across.first, pass->across.count, pass->across.size);
}

static bool is_windowed(const rf_pass *pass)
{
    return pass->down.count != pass->down.size || pass->across.count != pass->across.size ||
           is_padded(pass);
}

static bool is_just_its_source(const rf_pass *pass)
{
    return pass->sampler.kind == RF_SAMPLE_PLAIN && !pass->op_count && !is_windowed(pass) &&
           (pass->dtype == RF_UINT8) == (pass->source.form.dtype == RF_UINT8) &&
           !pass->down.is_reversed && !pass->across.is_reversed;
}

static bool depends_on_place(const rf_pass *pass)
{
    for (size_t i = 0; i < pass->op_count; i++)
        if (pass->ops[i].kind == RF_PIXEL_NOISE || pass->ops[i].kind == RF_PIXEL_ERASE)
            return true;
    return false;
}

static void narrow(rf_span *span, int64_t first, uint32_t count)
{
    span->first += span->is_reversed ? span->count - first - count : first;
    span->count = count;
}

void rf_pass_crop(rf_pass *pass, rf_box box, bool repeats_edge)
{
    int64_t top = box.top, left = box.left;
    uint32_t height = box.height, width = box.width;
    bool pads = !lies_inside(top, height, pass->down.count) ||
                !lies_inside(left, width, pass->across.count);
    if (depends_on_place(pass) || is_padded(pass) ||
        (pads && (is_windowed(pass) || (pass->op_count && !repeats_edge))))
        write_out(pass, NULL);
    narrow(&pass->down, top, height);
    narrow(&pass->across, left, width);
    pass->repeats_edge = repeats_edge;
    if (pads || pass->sampler.kind != RF_SAMPLE_PLAIN)
        return;
    /* The source itself is cut down, so that a sampler can still be added. */
    rf_picture *source = &pass->source;
    source->data += (size_t)pass->down.first * source->line_bytes +
                    (size_t)pass->across.first * source->pixel_bytes;
    source->form.height = pass->down.size = height;
    source->form.width = pass->across.size = width;
    pass->down.first = pass->across.first = 0;
}

void rf_pass_flip(rf_pass *pass, bool is_horizontal)
{
    if (depends_on_place(pass))
        write_out(pass, NULL);
    (is_horizontal ? &pass->across : &pass->down)->is_reversed ^= true;
}

void rf_pass_sample(rf_pass *pass, rf_sampler sampler, uint32_t height, uint32_t width)
{
    if (!is_just_its_source(pass))
        write_out(pass, NULL);
    pass->sampler = sampler;
    pass->sampler.is_whole = !rf_dtype_is_float(pass->dtype);
    pass->down = (rf_span){.first = 0, .count = height, .size = height};
    pass->across = (rf_span){.first = 0, .count = width, .size = width};
}

void rf_pass_resize(rf_pass *pass, rf_interpolation interpolation, rf_form to)
{
    rf_sampler sampler = {.kind = RF_SAMPLE_RESIZE, .interpolation = interpolation};
    /* Pillow holds levels to their range between its two directions, which shows at sharp edges.
     * This is its choice of the first. */
    int64_t fewer_lines = (int64_t)pass->down.count - to.height;
    int64_t fewer_columns = (int64_t)pass->across.count - to.width;
    bool is_down_first = fewer_lines > 0 && fewer_lines > 2 * fewer_columns;
    if (rf_overshoots(interpolation) && pass->dtype == RF_UINT8 && fewer_lines && fewer_columns)
        rf_pass_sample(pass, sampler, is_down_first ? to.height : pass->down.count,
                       is_down_first ? pass->across.count : to.width);
    if (to.height != pass->down.count || to.width != pass->across.count)
        rf_pass_sample(pass, sampler, to.height, to.width);
}

void rf_pass_add_op(rf_pass *pass, rf_pixel_op op)
{
    if (pass->op_count == RF_MOST_PIXEL_OPS)
        write_out(pass, NULL);
    pass->ops[pass->op_count++] = op;
}

double rf_pass_mean_grey(rf_pass *pass)
{
    double sum = 0;
    if (pass->sampler.kind == RF_SAMPLE_PLAIN && !pass->op_count)
        rf_pass_render(pass, NULL, false, &sum);
    else
        write_out(pass, &sum);
    return sum / pass->down.count / pass->across.count;
}
