/* The kinds of value that transforms' options have, beside those of config/options.h. */
#ifndef RF_TRANSFORM_OPTIONS_H
#define RF_TRANSFORM_OPTIONS_H

#include "transform/transform.h"

/* Far above any real option, and its square still fits a float. */
#define RF_LARGEST_OPTION 1e15

/* One for all elements, or one for each. */
typedef struct rf_figures {
    const double *items;
    size_t count;
} rf_figures;

static inline double rf_figure_for(rf_figures values, size_t element)
{
    return values.items[element % values.count];
}

/* An rf_transform's check_lists, for one list. */
rf_status rf_figures_check(const rf_step *step, rf_figures figures, uint64_t width,
                           uint64_t elements, rf_error *err);

/* All numbers lie within the spec's bounds. */
rf_option_fn rf_option_figures;  /* rf_figures */
rf_option_fn rf_option_pair;     /* double[2] */
rf_option_fn rf_option_range;    /* the same, and the first is not the larger */
rf_option_fn rf_option_around_0; /* a range, or how far it reaches each way from 0 */
rf_option_fn rf_option_around_1; /* or from 1 */
rf_option_fn rf_option_whole;    /* uint32_t */
rf_option_fn rf_option_sides;    /* uint32_t[2], of which the second stays 0 if one is given */
extern const char *const rf_interpolations[];

/* The specs of options that many transforms have. */
#define RF_CHANCE_OPTION                                                                           \
    {                                                                                              \
        RF_OPTION(rf_step, p), .read = rf_option_number, .most = 1                                 \
    }
#define RF_SIZE_OPTION(type)                                                                       \
    {                                                                                              \
        RF_OPTION(type, size), .read = rf_option_sides, .is_required = true, .least = 1,           \
                               .most = RF_MOST_SIDE                                                \
    }
#define RF_INTERPOLATION_OPTION(type)                                                              \
    {                                                                                              \
        RF_OPTION(type, interpolation), .read = rf_option_word, .words = rf_interpolations         \
    }
#define RF_RATIO_OPTION(type, field)                                                               \
    {                                                                                              \
        RF_OPTION(type, field), .read = rf_option_range, .least = 1e-4, .most = 1e4                \
    }

/* One number is both sides. */
static inline void rf_form_set_size(rf_form *form, const uint32_t size[2])
{
    form->height = size[0];
    form->width = size[1] ? size[1] : size[0];
}

#endif
