#include <strings.h>

#include "base/checked.h"
#include "base/table.h"
#include "transform/transform.h"

#define TRANSFORMS(ROW)                                                                            \
    ROW(rf_cast_transform)                                                                         \
    ROW(rf_z_score_transform)                                                                      \
    ROW(rf_min_max_transform)                                                                      \
    ROW(rf_replace_nan_transform)                                                                  \
    ROW(rf_pad_to_transform)                                                                       \
    ROW(rf_normalize_transform)                                                                    \
    ROW(rf_resize_transform)                                                                       \
    ROW(rf_center_crop_transform)                                                                  \
    ROW(rf_swap_red_blue_transform)                                                                \
    ROW(rf_random_crop_transform)                                                                  \
    ROW(rf_random_resized_crop_transform)                                                          \
    ROW(rf_random_shift_transform)                                                                 \
    ROW(rf_random_affine_transform)                                                                \
    ROW(rf_random_horizontal_flip_transform)                                                       \
    ROW(rf_random_vertical_flip_transform)                                                         \
    ROW(rf_random_erasing_transform)                                                               \
    ROW(rf_random_choice_transform)                                                                \
    ROW(rf_color_jitter_transform)                                                                 \
    ROW(rf_brightness_transform)                                                                   \
    ROW(rf_contrast_transform)                                                                     \
    ROW(rf_saturation_transform)                                                                   \
    ROW(rf_hue_transform)                                                                          \
    ROW(rf_sharpness_transform)                                                                    \
    ROW(rf_gaussian_noise_transform)

RF_TABLE(rf_transform, transforms, TRANSFORMS);

const rf_transform *rf_transform_at(size_t index)
{
    return index < RF_COUNT_OF(transforms) ? transforms[index] : NULL;
}

const rf_transform *rf_transform_named(const char *name)
{
    for (size_t i = 0; i < RF_COUNT_OF(transforms); i++)
        if (strcasecmp(transforms[i]->name, name) == 0)
            return transforms[i];
    return NULL;
}
