#ifndef RF_BASE_SORT_H
#define RF_BASE_SORT_H

#include <stddef.h>

typedef int rf_compare_fn(const void *a, const void *b, const void *user);
/* qsort, with an argument for the comparison. */
void rf_sort(void *items, size_t count, size_t size, rf_compare_fn *compare, const void *user);

#endif
