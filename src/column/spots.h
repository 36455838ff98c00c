/* Numbers at places that need not be whole rows. Resampled columns and windows with fractions both
 * get theirs here. */
#ifndef RF_COLUMN_SPOTS_H
#define RF_COLUMN_SPOTS_H

#include "column/column.h"
#include "pose/geometry.h"

/* The sum of so many rows from this one on, or with one row a place between it and the next. */
typedef struct rf_spot {
    uint64_t row, rows;
    double fraction;
} rf_spot;

typedef struct rf_spot_reading {
    const rf_column *column;
    const rf_geometry *geometry;
    const rf_row_parts *form; /* of the column's rows */
    const rf_spot *spots;     /* in any order */
    size_t count;
    /* The results. */
    double *values; /* a row for each spot, in the scratch */
    size_t blamed;  /* the spot at fault */
} rf_spot_reading;

/* An inline read. Afterwards the plan's `blame` is the caller's to set. Restartable. */
rf_status rf_read_spots(rf_plan *plan, rf_spot_reading *reading, rf_scratch *scratch,
                        rf_error *err);

/* The scratch that a spot of so many rows takes. */
uint64_t rf_spot_bytes(const rf_column *column, uint64_t rows);

/* Fails unless the column has numbers that can be worked on in this way. */
rf_status rf_spots_check(const rf_column *column, rf_error *err);
/* The type of a column's sums, or else of its blends. */
rf_dtype rf_spots_dtype(const rf_column *column, bool are_sums);

/* Gives the sink a row of doubles in the column's type, by way of `buffer`. */
void rf_sink_doubles(rf_sink *sink, const rf_column *column, const uint64_t *id,
                     const double *values, uint8_t *buffer);

#endif
