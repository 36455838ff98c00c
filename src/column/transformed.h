#ifndef RF_COLUMN_TRANSFORMED_H
#define RF_COLUMN_TRANSFORMED_H

#include "column/column.h"
#include "config/json.h"

typedef struct rf_transforming {
    json_t *list;
    const char *key; /* tells its draws from those of others */
    /* Of the last axis, the elements that are values. The rest is padding, and stays zero. */
    uint64_t filled;
    /* Asked only if floats meet a step that depends on it. */
    rf_status (*find_range)(const void *user, rf_pixel_range *out, rf_error *err);
    const void *user;
} rf_transforming;

/* The list follows any that the column has been given already. */
rf_status rf_transformed_column_create(rf_column *column, const rf_transforming *how,
                                       rf_column **out, rf_error *err);

/* That this row goes through, or NULL. */
const rf_pipeline *rf_column_pipeline_at(const rf_column *column, uint64_t row);

/* Whether its values are on the scale and of the type of those that are stored. */
bool rf_column_keeps_scale(const rf_column *column);

#endif
