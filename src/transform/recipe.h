/* A list of transforms, as it was described. docs/transforms.md lists them and their options. */
#ifndef RF_TRANSFORM_RECIPE_H
#define RF_TRANSFORM_RECIPE_H

#include "base/arena.h"
#include "base/json.h"
#include "base/vec.h"

#define RF_MOST_CHOICES 32
#define RF_MOST_SIDE 65536

typedef enum rf_step_kind {
    /* For any numbers. */
    RF_STEP_CAST,
    RF_STEP_Z_SCORE,
    RF_STEP_MIN_MAX,
    RF_STEP_REPLACE_NAN,
    /* For images, and always the same. */
    RF_STEP_NORMALIZE,
    RF_STEP_RESIZE,
    RF_STEP_CENTER_CROP,
    RF_STEP_SWAP,
    /* Random. */
    RF_STEP_RANDOM_CROP,
    RF_STEP_RESIZED_CROP,
    RF_STEP_SHIFT,
    RF_STEP_AFFINE,
    RF_STEP_HORIZONTAL_FLIP,
    RF_STEP_VERTICAL_FLIP,
    RF_STEP_ERASE,
    RF_STEP_CHOICE,
    /* Random, and only for levels or for floats from 0 to 1. */
    RF_STEP_BRIGHTNESS,
    RF_STEP_CONTRAST,
    RF_STEP_SATURATION,
    RF_STEP_HUE,
    RF_STEP_SHARPNESS,
    RF_STEP_NOISE,
} rf_step_kind;

typedef enum rf_interpolation {
    RF_BILINEAR,
    RF_NEAREST,
    RF_NEAREST_EXACT,
} rf_interpolation;

/* One for all elements, or one for each. */
typedef struct rf_figures {
    const double *items;
    size_t count;
} rf_figures;

static inline double rf_figure_for(rf_figures values, size_t element)
{
    return values.items[element % values.count];
}

typedef struct rf_step {
    const char *name;
    rf_step_kind kind;
    uint64_t salt;    /* makes its draws its own */
    size_t inner;     /* of a choice: the steps after it that belong to it */
    double p, weight; /* the second in its choice */
    uint32_t size[2]; /* the second is 0 if one number was given */
    uint32_t padding, k;
    rf_interpolation interpolation;
    rf_dtype dtype;
    bool pads, is_approximate, repeats_edge, shuffles, clips, is_inverse, scales;
    bool takes_levels; /* it scales floats as it would uint8 */
    double amount[2], scale[2], ratio[2], translate[2], shear[2], to[2], sigma, value;
    rf_figures first, second; /* means and deviations, or minima and maxima */
} rf_step;

typedef struct rf_recipe {
    json_t *list;
    RF_VEC(rf_step) steps;
    rf_arena values;
    bool is_for_images, is_channels_last;
    bool casts_back; /* it works on floats as uint8, and leaves them as they came */
} rf_recipe;

/* `key` tells its draws from those of others. Free it also if this fails. */
rf_status rf_recipe_parse(json_t *list, const char *key, rf_recipe *out, rf_error *err);
void rf_recipe_free(rf_recipe *recipe);

/* A new list: the steps of both. NULL if memory ran out. */
json_t *rf_recipe_join(json_t *first, json_t *second);

static inline bool rf_step_is_random(const rf_step *step)
{
    return step->kind >= RF_STEP_RANDOM_CROP;
}

#endif
