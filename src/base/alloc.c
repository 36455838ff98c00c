#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/sync.h"

#ifdef RF_SANITIZE
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(data, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(data, size) ((void)0)
#endif

/* Recycled blocks have four sizes to each doubling. */
#define LEAST_CLASS_BITS 6
#define MOST_CLASS_BITS 22
#define CLASSES (4 * (MOST_CLASS_BITS - LEAST_CLASS_BITS) + 1)

/* Before each block. Its 16 bytes keep malloc's alignment. */
typedef struct header {
    __extension__ uint64_t size : 56, purpose : 8; /* the size is the one asked for, with this */
    union {
        rf_recycler *recycler;
        struct header *next_idle;
    };
} header;

struct rf_recycler {
    rf_refs refs; /* its owner's, and one for each block in use */
    uint64_t fork_generation;
    pthread_mutex_t lock;
    uint64_t idle_bytes, most_idle;
    header *idle[CLASSES];
};

static _Thread_local rf_recycler *current;

static size_t class_of(size_t size)
{
    unsigned bits = rf_log2(size - 1);
    return bits < LEAST_CLASS_BITS
               ? 0
               : 4 * (size_t)(bits - LEAST_CLASS_BITS) + ((size - 1) >> (bits - 2)) - 3;
}

static size_t class_bytes(size_t class)
{
    return (4 + class % 4) << (class / 4 + LEAST_CLASS_BITS - 2);
}

static header *get(rf_purpose purpose, size_t size)
{
    header *block = malloc(size);
    if (block)
        rf_track(purpose, size);
    return block;
}

static void put(header *block, rf_purpose purpose, size_t size)
{
    rf_untrack(purpose, size);
    free(block);
}

static header *get_recycled(rf_recycler *recycler, size_t size)
{
    size_t class = class_of(size);
    pthread_mutex_lock(&recycler->lock);
    header *block = recycler->idle[class];
    if (block) {
        recycler->idle[class] = block->next_idle;
        recycler->idle_bytes -= class_bytes(class);
    }
    pthread_mutex_unlock(&recycler->lock);
    if (!block && !(block = get(RF_PURPOSE_PLANS, class_bytes(class))))
        return NULL;
    ASAN_POISON_MEMORY_REGION(block, class_bytes(class));
    ASAN_UNPOISON_MEMORY_REGION(block, size);
    rf_ref(&recycler->refs);
    return block;
}

static void leave(rf_recycler *recycler)
{
    if (rf_unref(&recycler->refs))
        put((header *)recycler, RF_PURPOSE_PLANS, sizeof *recycler);
}

static void recycle(header *block)
{
    rf_recycler *recycler = block->recycler;
    size_t class = class_of(block->size), bytes = class_bytes(class);
    bool is_recycled = false;
    /* In a forked child, a thread that no longer exists may hold the lock. */
    if (recycler->fork_generation == rf_fork_generation()) {
        ASAN_POISON_MEMORY_REGION(block + 1, bytes - sizeof *block);
        pthread_mutex_lock(&recycler->lock);
        if ((is_recycled = recycler->idle_bytes + bytes <= recycler->most_idle)) {
            block->next_idle = recycler->idle[class];
            recycler->idle[class] = block;
            recycler->idle_bytes += bytes;
        }
        pthread_mutex_unlock(&recycler->lock);
    }
    if (!is_recycled)
        put(block, RF_PURPOSE_PLANS, bytes);
    leave(recycler);
}

rf_recycler *rf_recycler_create(uint64_t most_idle)
{
    rf_recycler *recycler = rf_may_allocate(sizeof *recycler)
                                ? (rf_recycler *)get(RF_PURPOSE_PLANS, sizeof *recycler)
                                : NULL;
    if (recycler)
        *recycler = (rf_recycler){.refs = 1,
                                  .fork_generation = rf_fork_generation(),
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .idle_bytes = 0,
                                  .most_idle = most_idle};
    return recycler;
}

void rf_recycler_close(rf_recycler *recycler)
{
    if (!recycler)
        return;
    pthread_mutex_lock(&recycler->lock);
    recycler->most_idle = 0;
    for (size_t class = 0; class < CLASSES; class ++) {
        for (header *block; (block = recycler->idle[class]);) {
            recycler->idle[class] = block->next_idle;
            put(block, RF_PURPOSE_PLANS, class_bytes(class));
        }
    }
    pthread_mutex_unlock(&recycler->lock);
    leave(recycler);
}

rf_recycler *rf_recycler_use(rf_recycler *recycler)
{
    rf_recycler *before = current;
    current = recycler;
    return before;
}

static void *allocate(rf_purpose purpose, rf_recycler *recycler, size_t size)
{
    size = rf_add(size, sizeof(header));
    if (!rf_may_allocate(size))
        return NULL;
    /* With no space for idle blocks, rounding their sizes up would only cost. */
    if (recycler && size > rf_min(recycler->most_idle, (size_t)1 << MOST_CLASS_BITS))
        recycler = NULL;
    header *block = recycler ? get_recycled(recycler, size) : get(purpose, size);
    if (!block)
        return NULL;
    *block = (header){size & (UINT64_MAX >> 8), (uint8_t)purpose, {recycler}};
    return block + 1;
}

void *rf_malloc(size_t size)
{
    return allocate(current ? RF_PURPOSE_PLANS : RF_PURPOSE_OTHER, current, size);
}

void *rf_malloc_for(rf_purpose purpose, size_t size)
{
    return allocate(purpose, NULL, size);
}

void *rf_realloc(void *data, size_t size)
{
    header *old = data ? (header *)data - 1 : NULL;
    if (!old || old->recycler || current) {
        void *moved = rf_malloc(size);
        if (moved && old) {
            memcpy(moved, data, rf_min(size, old->size - sizeof *old));
            rf_free(data);
        }
        return moved;
    }
    size = rf_add(size, sizeof *old);
    header *block = rf_may_allocate(size) ? realloc(old, size) : NULL;
    if (!block)
        return NULL;
    rf_untrack(block->purpose, block->size);
    rf_track(block->purpose, size);
    block->size = size & (UINT64_MAX >> 8);
    return block + 1;
}

void *rf_calloc(size_t count, size_t size)
{
    void *data = rf_malloc(rf_mul(count, size));
    return data ? memset(data, 0, count * size) : NULL;
}

void rf_free(const void *data)
{
    header *block = data ? (header *)data - 1 : NULL;
    if (block && block->recycler)
        recycle(block);
    else if (block)
        put(block, block->purpose, block->size);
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
