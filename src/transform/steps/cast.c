#include <math.h>
#include <strings.h>

#include "base/number.h"
#include "transform/steps/scaling.h"

typedef struct cast_step {
    rf_step step;
    rf_dtype dtype;
} cast_step;

static rf_status read_dtype(rf_option_input *in, void *field)
{
    for (rf_dtype dtype = RF_BOOL; dtype <= RF_BFLOAT16; dtype++) {
        *(rf_dtype *)field = dtype;
        if (rf_dtype_size(dtype) && strcasecmp(in->text, rf_dtype_name(dtype)) == 0)
            return RF_OK;
    }
    return rf_option_expect(in, "a type of numbers, such as float32");
}

static const rf_option_spec options[] = {
    {RF_OPTION(cast_step, dtype), .read = read_dtype, .is_required = true},
    {.name = "scale", .offset = offsetof(rf_step, scales_by_white), .read = rf_option_flag},
    {0},
};

static rf_dtype dtype_after(const rf_step *step, rf_dtype dtype)
{
    return ((const cast_step *)step)->dtype;
}

static rf_scaling scaling_of(const rf_step *step, rf_dtype dtype, size_t element)
{
    rf_scaling s = {.factor = 1, .low = -INFINITY, .high = INFINITY};
    bool from_levels = step->takes_levels || dtype == RF_UINT8;
    if (step->scales_by_white && from_levels != (dtype_after(step, dtype) == RF_UINT8))
        s.factor = from_levels ? 1.0 / 255 : 255;
    return s;
}

static void add(const rf_step *step, rf_image_run *run, rf_rng *rng)
{
    rf_dtype from = run->form.dtype, to = dtype_after(step, from);
    if (scaling_of(step, from, 0).factor != 1)
        rf_scale_image(step, scaling_of, run);
    if (!rf_dtype_is_float(to) && from != to) {
        rf_bounds range = {.low = to == RF_BOOL ? -1 : (float)rf_number_as(to, -INFINITY),
                           .high = (float)rf_number_as(to, INFINITY)};
        rf_pass_add_op(&run->pass, rf_pixel_op_of(RF_PIXEL_REPLACE_NAN, 0, 0, range));
        rf_pass_add_op(&run->pass, rf_pixel_op_of(RF_PIXEL_SCALE, 1, 0, range));
        rf_pass_add_op(&run->pass, rf_pixel_op_of(RF_PIXEL_ROUND, 0, 0, range));
    }
    run->pass.dtype = to;
}

static void apply(const rf_step *step, rf_dtype dtype, double *values, size_t first, size_t count)
{
    rf_scale_numbers(step, scaling_of, 1, dtype, values, first, count);
    for (size_t i = 0; i < count; i++)
        values[i] = rf_number_as(dtype_after(step, dtype), values[i]);
}

const rf_transform rf_cast_transform = {
    .name = "cast",
    .options = options,
    RF_STEP_DEFAULTS(cast_step, .step = {0}),
    .changes_scale = true,
    .dtype_after = dtype_after,
    .add = add,
    .apply = apply,
};
