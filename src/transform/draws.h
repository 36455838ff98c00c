/* A step's random choices, with torchvision's distributions. What a seed gives depends on them. */
#ifndef RF_TRANSFORM_DRAWS_H
#define RF_TRANSFORM_DRAWS_H

#include "transform/pipeline.h"

typedef struct rf_dice {
    uint64_t state;
} rf_dice;

/* Returns whether the step is applied. */
bool rf_dice_begin(rf_dice *dice, const rf_step *step, uint64_t luck);
double rf_draw_between(rf_dice *dice, const double range[2]);

/* It may reach outside the image. */
typedef struct rf_box {
    int64_t top, left;
    uint32_t height, width;
} rf_box;

rf_box rf_centred_box(rf_form from, rf_form to);

/* Of any kind of crop, or a shift. One that is not applied takes the middle, or all to resize it.
 */
rf_box rf_draw_crop(const rf_step *step, rf_form from, uint64_t luck);

/* Empty if none was found that fits. */
rf_region rf_draw_erasure(const rf_step *step, rf_form form, rf_dice *dice);
void rf_draw_affine(const rf_step *step, rf_form form, rf_dice *dice, double matrix[6]);

/* Gives their count. */
size_t rf_draw_choices(const rf_step *choice, rf_dice *dice, const rf_step *out[RF_MOST_CHOICES]);

#endif
