/* Reference counts, counters, the clock and forks. */
#ifndef RF_BASE_SYNC_H
#define RF_BASE_SYNC_H

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "base/error.h"

typedef _Atomic uint64_t rf_refs;

static inline void rf_ref(rf_refs *refs)
{
    atomic_fetch_add_explicit(refs, 1, memory_order_relaxed);
}

/* True for the last reference. */
static inline bool rf_unref(rf_refs *refs)
{
    return atomic_fetch_sub_explicit(refs, 1, memory_order_acq_rel) == 1;
}

static inline void rf_count(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

static inline void rf_raise(_Atomic uint64_t *peak, uint64_t value)
{
    uint64_t seen = atomic_load_explicit(peak, memory_order_relaxed);
    while (seen < value && !atomic_compare_exchange_weak(peak, &seen, value)) {
    }
}

/* Never 0 and never repeated, so a cache key made from it cannot outlive its meaning. */
uint64_t rf_unique_id(void);

#define RF_NO_DEADLINE UINT64_MAX

#define RF_NS_PER_SECOND 1000000000u

/* On a clock that never goes back. */
uint64_t rf_now_ns(void);

static inline uint64_t rf_ns_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * RF_NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static inline struct timespec rf_timespec_of(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / RF_NS_PER_SECOND),
                             .tv_nsec = (long)(ns % RF_NS_PER_SECOND)};
}

/* Changes in the child of a fork. What was made under another value may hold a lock that no thread
 * will release, and must not be touched. */
uint64_t rf_fork_generation(void);

#endif
