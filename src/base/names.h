/* Lists of names. */
#ifndef RF_BASE_NAMES_H
#define RF_BASE_NAMES_H

#include "base/vec.h"

/* It owns its texts. Zero it to begin. */
typedef RF_VEC(char *) rf_names;

/* Takes over the text, and returns it. NULL if that is, or if memory ran out. */
char *rf_names_add(rf_names *names, char *text);
void rf_names_sort_by_bytes(rf_names *names);
/* In natural order, each once. */
void rf_names_sort(rf_names *names);
/* Of names in that order. */
bool rf_names_have(const rf_names *names, const char *name);
void rf_names_free(rf_names *names);

/* Of a list that ends with NULL, or is NULL. */
static inline size_t rf_count_names(const char *const *names)
{
    size_t count = 0;
    while (names && names[count])
        count++;
    return count;
}

static inline bool rf_has_name(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return false;
}

#endif
