#ifndef RF_COLUMN_MEMORY_H
#define RF_COLUMN_MEMORY_H

#include "column/column.h"

typedef struct rf_memory_rows {
    const uint8_t *data;
    const uint64_t *offsets; /* these two as in rf_array */
    const uint8_t *nulls;
    const void *owner;
    void (*release)(const void *owner); /* called when the column ends, or cannot be made */
} rf_memory_rows;

/* A column over rows in memory, with the type, shape and length of `like`. */
rf_status rf_memory_column_create(const rf_column *like, rf_memory_rows rows, rf_column **out,
                                  rf_error *err);

#endif
