#include "base/alloc.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/thread.h"

/* The size is stored before each block. 16 bytes keep malloc's alignment. */
enum {
    HEADER = 16
};
#define LARGEST_BLOCK ((size_t)1 << 46)

static _Atomic uint64_t tracked, peak;
static _Atomic int64_t until_fault;

bool rf_track(size_t size)
{
    if (size > LARGEST_BLOCK)
        return false;
    if (atomic_load_explicit(&until_fault, memory_order_relaxed) > 0 &&
        atomic_fetch_sub(&until_fault, 1) == 1)
        return false;
    rf_raise(&peak, atomic_fetch_add_explicit(&tracked, size, memory_order_relaxed) + size);
    return true;
}

void rf_untrack(size_t size)
{
    atomic_fetch_sub_explicit(&tracked, size, memory_order_relaxed);
}

uint64_t rf_tracked_bytes(void)
{
    return tracked;
}

uint64_t rf_tracked_peak(void)
{
    return atomic_exchange(&peak, rf_tracked_bytes());
}

void rf_alloc_fault_arm(uint64_t nth)
{
    until_fault = (int64_t)nth;
}

bool rf_alloc_fault_disarm(void)
{
    return atomic_exchange(&until_fault, 0) <= 0;
}

static size_t *block_of(const void *data)
{
    return (size_t *)((char *)data - HEADER);
}

void *rf_realloc(void *data, size_t size)
{
    size_t total = rf_add(size, HEADER);
    if (!rf_track(total))
        return NULL;
    size_t before = data ? *block_of(data) : 0;
    size_t *block = realloc(data ? block_of(data) : NULL, total);
    rf_untrack(block ? before : total);
    if (!block)
        return NULL;
    *block = total;
    return (char *)block + HEADER;
}

void *rf_malloc(size_t size)
{
    return rf_realloc(NULL, size);
}

void *rf_calloc(size_t count, size_t size)
{
    void *data = rf_malloc(rf_mul(count, size));
    return data ? memset(data, 0, count * size) : NULL;
}

void rf_free(const void *data)
{
    if (!data)
        return;
    rf_untrack(*block_of(data));
    free(block_of(data));
}

char *rf_strndup(const char *text, size_t length)
{
    char *copy = rf_malloc(rf_add(length, 1));
    if (!copy)
        return NULL;
    memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *rf_strdup(const char *text)
{
    return rf_strndup(text, strlen(text));
}

char *rf_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *text = length < 0 ? NULL : rf_malloc((size_t)length + 1);
    if (!text)
        return NULL;
    va_start(args, format);
    vsnprintf(text, (size_t)length + 1, format, args);
    va_end(args);
    return text;
}
