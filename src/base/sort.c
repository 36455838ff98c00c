#include "base/sort.h"

#include <stdlib.h>

/* qsort_r has a different signature on each system that has it. */
static _Thread_local struct comparison {
    rf_compare_fn *compare;
    const void *user;
} current;

static int compare_with_user(const void *a, const void *b)
{
    return current.compare(a, b, current.user);
}

void rf_sort(void *items, size_t count, size_t size, rf_compare_fn *compare, const void *user)
{
    current = (struct comparison){.compare = compare, .user = user};
    qsort(items, count, size, compare_with_user);
}
