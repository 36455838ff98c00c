#include "transform/draws.h"

#include <math.h>

#include "base/hash.h"

double rf_draw_fraction(rf_rng *rng)
{
    return (double)(rf_mix64(rng->state += RF_GOLDEN_RATIO) >> 11) * 0x1p-53;
}

/* Not by a remainder, so that keys of different sizes with the same draws get the same part. */
static int64_t up_to(rf_rng *rng, int64_t most)
{
    return (int64_t)(rf_draw_fraction(rng) * (double)(most + 1));
}

double rf_draw_between(rf_rng *rng, const double range[2])
{
    return range[0] + (range[1] - range[0]) * rf_draw_fraction(rng);
}

/* Half of a margin goes to even, and half of a padding down. */
static int64_t centre(uint32_t from, uint32_t to)
{
    return to > from ? -(int64_t)((to - from) / 2) : llrint((from - to) / 2.0);
}

rf_box rf_centred_box(rf_form from, rf_form to)
{
    return (rf_box){centre(from.height, to.height), centre(from.width, to.width), to.height,
                    to.width};
}

void rf_draw_sides(rf_rng *rng, rf_form form, const double scale[2], const double ratios[2],
                   double sides[2])
{
    double area = (double)form.height * form.width * rf_draw_between(rng, scale);
    double ratio = exp(rf_draw_between(rng, (double[]){log(ratios[0]), log(ratios[1])}));
    sides[0] = rint(sqrt(area * ratio));
    sides[1] = rint(sqrt(area / ratio));
}

rf_box rf_draw_box(rf_rng *rng, rf_form form, uint32_t height, uint32_t width, int64_t padding)
{
    int64_t top = up_to(rng, form.height + 2 * padding - height) - padding;
    return (rf_box){top, up_to(rng, form.width + 2 * padding - width) - padding, height, width};
}
