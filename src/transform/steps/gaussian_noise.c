#include <math.h>

#include "base/hash.h"
#include "transform/steps/colour.h"

typedef struct gaussian_noise_step {
    rf_step step;
    rf_figures mean;
    double sigma;
    bool clip;
} gaussian_noise_step;

static const rf_option_spec options[] = {
    {RF_OPTION(gaussian_noise_step, mean), .read = rf_option_figures, .least = -INFINITY,
     .most = INFINITY},
    {RF_OPTION(gaussian_noise_step, sigma), .read = rf_option_number, .least = 0,
     .most = RF_LARGEST_OPTION},
    {RF_OPTION(gaussian_noise_step, clip), .read = rf_option_flag},
    RF_CHANCE_OPTION,
    {0},
};

static rf_status check_lists(const rf_step *step, uint64_t width, uint64_t elements, rf_error *err)
{
    return rf_figures_check(step, ((const gaussian_noise_step *)step)->mean, width, elements, err);
}

static void add(const rf_step *step, rf_image_run *run, rf_rng *rng)
{
    const gaussian_noise_step *own = (const gaussian_noise_step *)step;
    rf_bounds bounds = rf_colour_bounds(run), none = {.low = -INFINITY, .high = INFINITY};
    rf_pixel_op op = rf_pixel_op_of(RF_PIXEL_NOISE, own->sigma * bounds.high, 0,
                                    own->clip || bounds.cuts ? bounds : none);
    for (size_t c = 0; c < 3; c++) /* with the half, cutting is rounding */
        op.terms[c] = (float)(rf_figure_for(own->mean, c) * bounds.high + bounds.cuts * 0.5);
    rf_draw_fraction(rng); /* the noise that a seed gives depends on this draw */
    op.seed = rf_hash_add(rng->state, run->number);
    rf_pass_add_op(&run->pass, op);
}

const rf_transform rf_gaussian_noise_transform = {
    .name = "gaussian_noise",
    .options = options,
    RF_STEP_DEFAULTS(gaussian_noise_step, .step.p = 1,
                     .mean = {.items = (const double[]){0}, .count = 1}, .sigma = 0.1,
                     .clip = true),
    .is_random = true,
    .changes_colour = true,
    .check_lists = check_lists,
    .add = add,
};
