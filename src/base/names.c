#include "base/names.h"

#include <stdlib.h>

#include "base/text.h"

static int by_name(const void *a, const void *b)
{
    return rf_natural_compare(*(char *const *)a, *(char *const *)b);
}

void rf_names_sort(rf_names *names)
{
    size_t distinct = 0;
    if (names->count)
        qsort(names->items, names->count, sizeof *names->items, by_name);
    for (size_t i = 0; i < names->count; i++) {
        if (distinct && strcmp(names->items[distinct - 1], names->items[i]) == 0)
            rf_free(names->items[i]);
        else
            names->items[distinct++] = names->items[i];
    }
    names->count = distinct;
}

static int by_bytes(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void rf_names_sort_by_bytes(rf_names *names)
{
    if (names->count)
        qsort(names->items, names->count, sizeof *names->items, by_bytes);
}

char *rf_names_add(rf_names *names, char *text)
{
    if (text && RF_VEC_APPEND(*names, &text, 1))
        return text;
    rf_free(text);
    return NULL;
}

bool rf_names_have(const rf_names *names, const char *name)
{
    return names->count &&
           bsearch(&name, names->items, names->count, sizeof *names->items, by_name);
}

void rf_names_free(rf_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        rf_free(names->items[i]);
    rf_free(names->items);
    *names = (rf_names){0};
}
