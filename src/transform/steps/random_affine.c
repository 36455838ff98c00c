#include <math.h>

#include "transform/options.h"
#include "transform/pass.h"

typedef struct affine_step {
    rf_step step;
    double degrees[2], translate[2], scale[2], shear[2];
    rf_interpolation interpolation;
} affine_step;

static const char *const interpolations[] = {[RF_BILINEAR] = "bilinear",
                                             [RF_NEAREST] = "nearest",
                                             [RF_NEAREST_EXACT] = "nearest_exact",
                                             NULL};

static const rf_option_spec options[] = {
    {RF_OPTION(affine_step, degrees), .read = rf_option_around_0, .least = -360, .most = 360},
    {RF_OPTION(affine_step, translate), .read = rf_option_pair, .most = 1},
    RF_RATIO_OPTION(affine_step, scale),
    {RF_OPTION(affine_step, shear), .read = rf_option_around_0, .least = -89, .most = 89},
    {RF_OPTION(affine_step, interpolation), .read = rf_option_word, .words = interpolations},
    RF_CHANCE_OPTION,
    {0},
};

static double draw_shift(rf_rng *rng, double most)
{
    return rint(rf_draw_between(rng, (double[]){-most, most}));
}

/* The image is sheared, turned clockwise and scaled about its middle, and then shifted. This is the
 * way back. */
static void draw_matrix(const affine_step *own, rf_form form, rf_rng *rng, double m[6])
{
    double angle = rf_draw_between(rng, own->degrees) * M_PI / 180;
    double right = draw_shift(rng, own->translate[0] * form.width);
    double down = draw_shift(rng, own->translate[1] * form.height);
    double scale = rf_draw_between(rng, own->scale);
    double slant = tan(rf_draw_between(rng, own->shear) * M_PI / 180);
    double x = (form.width - 1) / 2.0, y = (form.height - 1) / 2.0;
    m[3] = -sin(angle) / scale;
    m[4] = cos(angle) / scale;
    m[0] = m[4] + slant * m[3];
    m[1] = -m[3] + slant * m[4];
    m[2] = x - m[0] * (x + right) - m[1] * (y + down);
    m[5] = y - m[3] * (x + right) - m[4] * (y + down);
}

static void add(const rf_step *step, rf_image_run *run, rf_rng *rng)
{
    const affine_step *own = (const affine_step *)step;
    rf_sampler sampler = {.kind = RF_SAMPLE_AFFINE, .interpolation = own->interpolation};
    draw_matrix(own, run->form, rng, sampler.matrix);
    rf_pass_sample(&run->pass, sampler, run->form.height, run->form.width);
}

const rf_transform rf_random_affine_transform = {
    .name = "random_affine",
    .options = options,
    RF_STEP_DEFAULTS(affine_step, .step.p = 1, .scale = {1, 1}, .interpolation = RF_NEAREST),
    .is_random = true,
    .rounds_levels = true,
    .add = add,
};
