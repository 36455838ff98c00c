/* Takes each decoded row once, and writes it to every place that wants it, in the output's form. */
#ifndef RF_COLUMN_SINK_H
#define RF_COLUMN_SINK_H

#include <stdbool.h>

#include "transform/kernels.h"

/* One string, or one run of bytes, until a batch's values are put end to end. */
typedef struct rf_value {
    const uint8_t *data;
    uint64_t size;
} rf_value;

typedef struct rf_sink {
    const uint64_t *ids;
    /* Row ids[i] goes to dests[first_dest[i]] up to dests[first_dest[i + 1]]. */
    const size_t *first_dest;
    uint8_t *const *dests;
    uint8_t *end_to_end; /* or else only to here, plus i rows */
    size_t row_bytes;
    size_t width;          /* bytes of an element */
    rf_planar3_fn *planar; /* if set, rows of three channels are split into planes */
    uint8_t *values;       /* room for the value_bytes of the units still to be decoded */
} rf_sink;

/* How many places want this row. */
static inline size_t rf_sink_uses(const rf_sink *sink, const uint64_t *id)
{
    return sink->first_dest[id - sink->ids + 1] - sink->first_dest[id - sink->ids];
}

/* A row of numbers in native byte order. */
void rf_sink_row(rf_sink *sink, const uint64_t *id, const uint8_t *row);
/* A row of numbers in the other byte order. */
void rf_sink_swapped_row(rf_sink *sink, const uint64_t *id, const uint8_t *row);
/* One element of a row of strings or bytes. */
void rf_sink_value(rf_sink *sink, const uint64_t *id, size_t element, const uint8_t *data,
                   size_t size);

#endif
