/* The column of a window whose values are worked out: blends, sums, poses and differences. They
 * depend on the sample, so row clip * count + i is row i of that clip's window. */
#ifndef RF_CLIPS_COMPUTED_H
#define RF_CLIPS_COMPUTED_H

#include "clips/clips.h"

/* A column of the dataset, or a cached copy. */
typedef struct rf_operand {
    rf_column *column;
    const uint64_t *starts;
    bool is_of_episodes;
} rf_operand;

typedef struct rf_computation {
    const rf_clips *clips; /* these two must outlast the column */
    const rf_offsets *offsets;
    rf_operand values, origin; /* the second has no column unless the rows are relative */
    rf_zero origin_zero;
    double origin_offset;
    uint64_t summed_rows; /* 0 unless they are sums */
    rf_between between;
    const rf_geometry_opts *geometry;
    const uint64_t *relative_dims;
    size_t relative_dim_count;
} rf_computation;

/* `digest` gets that of the choices which the offsets and the columns' names do not show. */
rf_status rf_computed_column_create(const rf_computation *how, rf_column **out, uint64_t *digest,
                                    rf_error *err);

#endif
