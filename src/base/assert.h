/* Invariants, checked in debug and test builds (REELFEED_ASSERTIONS). They are about this code
 * alone: whatever a file or a caller can get wrong is an rf_error. */
#ifndef RF_BASE_ASSERT_H
#define RF_BASE_ASSERT_H

#include <errno.h>
#include <pthread.h>

#ifdef RF_ASSERTIONS
#include <assert.h>
#include <stdbool.h>
#define RF_HAS_ASSERTIONS true
#define RF_ASSERT(condition) assert(condition)
#else
#define RF_HAS_ASSERTIONS false
/* It is still compiled, so that it cannot rot, but never evaluated. */
#define RF_ASSERT(condition) ((void)sizeof(!(condition)))
#endif

/* POSIX cannot say who holds a mutex. One that is free is enough to show a forgotten lock. */
#define RF_ASSERT_LOCKED(mutex)                                                                    \
    RF_ASSERT(pthread_mutex_trylock((pthread_mutex_t *)(mutex)) == EBUSY)

#endif
