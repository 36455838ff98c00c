#ifndef RF_TRANSFORM_OPTIONS_H
#define RF_TRANSFORM_OPTIONS_H

#include "transform/recipe.h"

/* Reads a mapping over the step's defaults. `known` has its options between spaces, and a "!" after
 * each that must be given. Lists go to the arena. */
rf_status rf_step_set_options(rf_step *step, const char *known, json_t *options, rf_arena *arena,
                              rf_error *err);

#endif
