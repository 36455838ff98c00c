/* A list of transforms, as it was described. */
#ifndef RF_TRANSFORM_RECIPE_H
#define RF_TRANSFORM_RECIPE_H

#include "base/vec.h"
#include "transform/transform.h"

typedef struct rf_recipe {
    json_t *list;
    RF_VEC(rf_step *) steps; /* each is followed by those that belong to it */
    rf_arena memory;         /* of the steps and their lists */
    bool is_for_images, is_channels_last;
    bool casts_back; /* it works on floats as uint8, and leaves them as they came */
} rf_recipe;

/* `key` tells its draws from those of others. Free it also if this fails. */
rf_status rf_recipe_parse(json_t *list, const char *key, rf_recipe *out, rf_error *err);
void rf_recipe_free(rf_recipe *recipe);
/* A new list: the steps of both. NULL if memory ran out. */
json_t *rf_recipe_join(json_t *first, json_t *second);
/* Puts in a step that is not random, before the one at `at`. Takes over the options. */
rf_status rf_recipe_insert(rf_recipe *recipe, size_t at, const char *name, json_t *options,
                           rf_error *err);

#define RF_MOST_INNER_STEPS 32

typedef struct rf_inner_steps {
    const rf_step *items[RF_MOST_INNER_STEPS];
    size_t count;
} rf_inner_steps;

/* For an rf_transform's add_inner: adds one transform or a list, and lists them in `out`. */
rf_status rf_recipe_add_inner(rf_recipe_parser *parser, json_t *list, rf_inner_steps *out);

#endif
