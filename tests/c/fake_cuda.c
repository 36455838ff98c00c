/* A stand-in for the CUDA driver with one device, which holds its callers to the driver's rules. */
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#define EXPORT(declaration)                                                                        \
    __attribute__((visibility("default"))) declaration;                                            \
    declaration
#define MOST_RANGES 4096
#define PAGE 4096

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    uintptr_t begin, end;
} ranges[MOST_RANGES];
static size_t range_count;
static _Atomic int references;
static _Thread_local int depth;
static bool is_ready;

static void require(bool condition)
{
    if (!condition)
        abort();
}

/* The range that has a page of these, or the count. */
static size_t find(uintptr_t begin, uintptr_t end)
{
    size_t i = 0;
    while (i < range_count &&
           ((ranges[i].end - 1) / PAGE < begin / PAGE || (end - 1) / PAGE < ranges[i].begin / PAGE))
        i++;
    return i;
}

EXPORT(int cuInit(unsigned flags))
{
    is_ready = true;
    return 0;
}

EXPORT(int cuDeviceGet(int *device, int ordinal))
{
    require(is_ready);
    *device = 7;
    return ordinal ? 101 : 0;
}

EXPORT(int cuDevicePrimaryCtxRetain(void **context, int device))
{
    require(device == 7);
    references++;
    *context = ranges;
    return 0;
}

EXPORT(int cuDevicePrimaryCtxRelease_v2(int device))
{
    require(device == 7 && references-- > 0);
    return 0;
}

EXPORT(int cuCtxPushCurrent_v2(void *context))
{
    require(context == ranges && references && !depth++);
    return 0;
}

EXPORT(int cuCtxPopCurrent_v2(void **context))
{
    require(depth-- == 1);
    return 0;
}

EXPORT(int cuMemHostRegister_v2(void *data, size_t bytes, unsigned flags))
{
    uintptr_t begin = (uintptr_t)data;
    pthread_mutex_lock(&lock);
    require(depth && range_count < MOST_RANGES && find(begin, begin + bytes) == range_count);
    ranges[range_count].begin = begin;
    ranges[range_count++].end = begin + bytes;
    pthread_mutex_unlock(&lock);
    return 0;
}

EXPORT(int cuMemHostUnregister(void *data))
{
    pthread_mutex_lock(&lock);
    size_t i = find((uintptr_t)data, (uintptr_t)data + 1);
    require(depth && i < range_count && ranges[i].begin == (uintptr_t)data);
    ranges[i] = ranges[--range_count];
    pthread_mutex_unlock(&lock);
    return 0;
}

EXPORT(bool fake_is_locked(uintptr_t begin, size_t bytes))
{
    pthread_mutex_lock(&lock);
    size_t i = find(begin, begin + bytes);
    bool is_locked = i < range_count && ranges[i].begin <= begin && begin + bytes <= ranges[i].end;
    pthread_mutex_unlock(&lock);
    return is_locked;
}

/* Ranges and contexts. */
EXPORT(int fake_held(void))
{
    return (int)range_count + references;
}
