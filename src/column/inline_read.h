/* Inline reads: rows that are had during planning, through the metadata cache.
 *
 * Large rows are read by tasks, each byte once, straight into a batch. That would not pay for small
 * ones, of which a page holds hundreds, and cannot serve a plan that depends on a column's values
 * (references into a heap, timestamps). So `locate` may read another column here, and may give
 * finished rows to the plan's sink in place of units. It is the same `locate` and `decode` that
 * run, on the planner's thread and within its allowance, and a miss restarts it like any other. */
#ifndef RF_COLUMN_INLINE_READ_H
#define RF_COLUMN_INLINE_READ_H

#include "column/column.h"

/* Reads the rows of `inner`, which are of a fixed size, end to end. Restartable. */
rf_status rf_read_inline(rf_plan *plan, const rf_column *inner, rf_rows rows, void *out,
                         rf_error *err);

/* The same for a column of one number a row, as doubles in the scratch. */
rf_status rf_read_numbers_inline(rf_plan *plan, const rf_column *inner, rf_rows rows,
                                 rf_scratch *scratch, double **out, rf_error *err);

/* The same for a column of one string a row. Each is in the scratch, with a NUL at its end; a null
 * is NULL. */
rf_status rf_read_strings_inline(rf_plan *plan, const rf_column *inner, rf_rows rows,
                                 rf_scratch *scratch, char ***out, rf_error *err);

#endif
