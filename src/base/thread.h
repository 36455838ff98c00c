/* Threads, clocks, reference counts and forks. */
#ifndef RF_BASE_THREAD_H
#define RF_BASE_THREAD_H

#include <pthread.h>
#include <stdatomic.h>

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

/* The thread blocks signals, so that Ctrl-C reaches one of the program's own threads. */
rf_status rf_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg,
                          rf_error *err);

/* The calling thread keeps its share of the cores, but puts no other aside when it wakes. */
void rf_thread_never_preempt(void);

#define RF_NO_DEADLINE UINT64_MAX

uint64_t rf_now_ns(void);
/* Waits until signalled or until `deadline` on the rf_now_ns clock. */
void rf_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, uint64_t deadline);

/* Changes in the child of a fork. What was made under another value may hold a lock that no thread
 * will release, and must not be touched. */
uint64_t rf_fork_generation(void);

#endif
