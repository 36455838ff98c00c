/* Finds the rows that lie in chunks which are not there, without reading any that are. */
#ifndef RF_COLUMN_MISSING_H
#define RF_COLUMN_MISSING_H

#include "column/column.h"

typedef struct rf_missing_search {
    rf_plan *plan; /* its index may block */
    /* Is told of runs of rows that hold the fill value. With NULL, the search is a quick one for a
     * chunk that may not be missing: it fails at the first, and gives RF_TIMEOUT once it is out of
     * time. */
    rf_status (*found)(void *user, uint64_t first, uint64_t end, bool is_usual, rf_error *err);
    void *user;
    uint64_t row; /* that it failed at */

    uint64_t looked, deadline;
    RF_VEC(struct rf_surveyed_store) surveyed;
} rf_missing_search;

static inline rf_status rf_column_find_missing(const rf_column *column, uint64_t first,
                                               uint64_t end, uint64_t shift,
                                               rf_missing_search *search, rf_error *err)
{
    return column->ops->find_missing && first < end
               ? column->ops->find_missing(column, first, end, shift, search, err)
               : RF_OK;
}

#endif
