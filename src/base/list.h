/* An intrusive doubly linked list. A zeroed list is empty. */
#ifndef RF_BASE_LIST_H
#define RF_BASE_LIST_H

#include <stddef.h>

typedef struct rf_link {
    struct rf_link *prev, *next;
} rf_link;

typedef struct rf_list {
    rf_link *first, *last;
} rf_list;

static inline void *rf_outer(const void *member, size_t offset)
{
    return member ? (char *)member - offset : NULL;
}

/* The struct that holds this member; NULL for NULL. */
#define RF_OUTER(pointer, type, member) ((type *)rf_outer(pointer, offsetof(type, member)))

static inline void rf_list_append(rf_list *list, rf_link *link)
{
    *link = (rf_link){.prev = list->last};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
}

static inline void rf_list_prepend(rf_list *list, rf_link *link)
{
    *link = (rf_link){.next = list->first};
    *(list->first ? &list->first->prev : &list->last) = link;
    list->first = link;
}

static inline void rf_list_remove(rf_list *list, rf_link *link)
{
    *(link == list->first ? &list->first : &link->prev->next) = link->next;
    *(link == list->last ? &list->last : &link->next->prev) = link->prev;
}

/* Removes and returns the first link, or NULL. */
static inline rf_link *rf_list_shift(rf_list *list)
{
    rf_link *link = list->first;
    if (link)
        rf_list_remove(list, link);
    return link;
}

#endif
