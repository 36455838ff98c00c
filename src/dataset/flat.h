/* Layouts in which each column is one array that holds all episodes, in any container. */
#ifndef RF_DATASET_FLAT_H
#define RF_DATASET_FLAT_H

#include "dataset/opener.h"

/* An array, or something that a user might take for one. It owns nothing. */
typedef struct rf_leaf {
    const char *name;
    const char *problem; /* why it has no column */
    rf_column *column;
    bool has_rows; /* it is no scalar */
    uint64_t rows;
} rf_leaf;

typedef RF_VEC(rf_leaf) rf_leaves;

/* Detects the layout, unless one is asked for. */
rf_status rf_flat_build(const rf_opener *o, const rf_leaves *leaves);
bool rf_flat_has_lengths(const rf_leaves *leaves);
/* Sets the episodes from ep_len and ep_offset. `end` is the rows that a column then needs. */
rf_status rf_flat_read_lengths(const rf_opener *o, const rf_leaves *leaves, uint64_t *end);
/* The length that most of the arrays have, if one is that common; else UINT64_MAX. */
uint64_t rf_flat_majority_rows(const rf_leaves *leaves);

#endif
