/* Random choices, with torchvision's distributions. What a seed gives depends on them. */
#ifndef RF_TRANSFORM_DRAWS_H
#define RF_TRANSFORM_DRAWS_H

#include "transform/form.h"

typedef struct rf_rng {
    uint64_t state;
} rf_rng;

/* From 0 up to 1. */
double rf_draw_fraction(rf_rng *rng);
double rf_draw_between(rf_rng *rng, const double range[2]);

/* It may reach outside the image. */
typedef struct rf_box {
    int64_t top, left;
    uint32_t height, width;
} rf_box;

rf_box rf_centred_box(rf_form from, rf_form to);
/* Anywhere in the image with this padding round it. */
rf_box rf_draw_box(rf_rng *rng, rf_form form, uint32_t height, uint32_t width, int64_t padding);

/* How often to draw sides before it is given up. */
#define RF_SIDES_ATTEMPTS 10
/* Two sides that cover a share of the image, of which the first is the second times a ratio. */
void rf_draw_sides(rf_rng *rng, rf_form form, const double scale[2], const double ratio[2],
                   double sides[2]);

#endif
