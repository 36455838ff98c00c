/* What a kind of transform is. Each has a file in steps/ and a row in table.c, and
 * docs/transforms.md lists them with their options. */
#ifndef RF_TRANSFORM_TRANSFORM_H
#define RF_TRANSFORM_TRANSFORM_H

#include "base/digest.h"
#include "config/options.h"
#include "transform/draws.h"

#define RF_MOST_SIDE 65536

typedef enum rf_interpolation {
    RF_BILINEAR,
    RF_NEAREST,
    RF_NEAREST_EXACT,
    RF_BICUBIC,
    RF_LANCZOS,
} rf_interpolation;

static inline bool rf_is_nearest(rf_interpolation interpolation)
{
    return interpolation == RF_NEAREST || interpolation == RF_NEAREST_EXACT;
}

/* Whether it has weights below 0, and so gives values outside those of the image. */
static inline bool rf_overshoots(rf_interpolation interpolation)
{
    return interpolation == RF_BICUBIC || interpolation == RF_LANCZOS;
}

/* One use of a transform. It begins the transform's own struct, which holds its options. */
typedef struct rf_step {
    const struct rf_transform *transform;
    double p;             /* of a random one: the chance that it is applied */
    uint64_t salt;        /* makes its draws its own */
    rf_digest identity;   /* of its name and its options */
    size_t inner;         /* the steps after it that belong to it, and that only it adds */
    bool scales_by_white; /* so it matters whether floats go to 1 or to 255 */
    bool takes_levels;    /* it scales floats as it would uint8 */
} rf_step;

typedef struct rf_crop {
    rf_box box;
    bool repeats_edge;              /* outside the image, which is else zeros */
    rf_interpolation interpolation; /* if it is resized afterwards */
} rf_crop;

/* One image on its way through the steps: see pass.h. */
typedef struct rf_image_run rf_image_run;
typedef struct rf_recipe_parser rf_recipe_parser;

/* All functions are optional, but it needs `crop`, `add` or `padded_width`. */
typedef struct rf_transform {
    const char *name;
    const rf_option_spec *options; /* NULL if it has none */
    const void *defaults;          /* its own struct */
    size_t step_bytes;             /* the size of that */

    bool is_random;
    bool changes_scale;  /* of the values, or their type */
    bool changes_colour; /* and so needs levels, or floats from 0 to 1 */
    bool rounds_levels;  /* it gives uint8 other values than it gives floats */
    bool is_costly; /* more so than another pass, so a frame's uses had better share its result */

    /* After its options have been read: adds the steps that belong to it. */
    rf_status (*add_inner)(rf_step *step, rf_recipe_parser *parser, rf_error *err);

    rf_dtype (*dtype_after)(const rf_step *step, rf_dtype dtype);
    /* Changes the height and the width. */
    void (*resize_form)(const rf_step *step, rf_form *form);
    /* Whether it can take an image of the one form to the other. */
    rf_status (*check_sizes)(const rf_step *step, rf_form from, rf_form to, rf_error *err);
    /* Whether its lists fit rows of so many elements, whose last axis has this width. */
    rf_status (*check_lists)(const rf_step *step, uint64_t width, uint64_t elements, rf_error *err);
    /* As the first step: by what factor the input may come smaller. */
    uint32_t (*shrink)(const rf_step *step, rf_form from);

    /* The part that it takes, which is then resized to its size. It is asked also if the step is
     * not applied, and `rng` is then NULL. Decoders may leave out what lies outside a first step's.
     */
    rf_crop (*crop)(const rf_step *step, rf_form from, rf_rng *rng);
    /* Its kernel for images: adds to the pass, if the step is applied. */
    void (*add)(const rf_step *step, rf_image_run *run, rf_rng *rng);
    /* Its kernel for numbers, which were of this type. Without one, it takes only images. `first`
     * is the first value's place among rows that lie end to end. */
    void (*apply)(const rf_step *step, rf_dtype dtype, double *values, size_t first, size_t count);
    /* For numbers alone: the width to which it pads the last axis with zeros. */
    uint64_t (*padded_width)(const rf_step *step);
} rf_transform;

/* In an rf_transform. */
#define RF_STEP_DEFAULTS(type, ...)                                                                \
    .defaults = &(const type){__VA_ARGS__}, .step_bytes = sizeof(type)

/* In any letter case. NULL if there is none. */
const rf_transform *rf_transform_named(const char *name);
/* NULL past the last. */
const rf_transform *rf_transform_at(size_t index);

static inline rf_dtype rf_step_dtype(const rf_step *step, rf_dtype dtype)
{
    return step->transform->dtype_after ? step->transform->dtype_after(step, dtype) : dtype;
}

static inline rf_form rf_form_after(const rf_step *step, rf_form form)
{
    form.dtype = rf_step_dtype(step, form.dtype);
    if (step->transform->resize_form)
        step->transform->resize_form(step, &form);
    return form;
}

#endif
