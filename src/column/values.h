#ifndef RF_COLUMN_VALUES_H
#define RF_COLUMN_VALUES_H

#include <reelfeed/batch.h>

/* Rows as a writer takes them. The last two are as in rf_array. */
typedef struct rf_values {
    uint64_t rows;
    const uint8_t *data;
    uint64_t bytes;
    const uint64_t *offsets;
    const uint8_t *nulls;
} rf_values;

static inline rf_values rf_values_of(const rf_array *array, uint64_t rows)
{
    return (rf_values){.rows = rows,
                       .data = array->data,
                       .bytes = array->bytes,
                       .offsets = array->offsets,
                       .nulls = array->nulls};
}

#endif
