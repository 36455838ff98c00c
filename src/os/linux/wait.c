#include "base/sync.h"
#include "os/system.h"

void rf_os_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, uint64_t deadline)
{
    struct timespec until = rf_timespec_of(deadline);
    if (deadline == RF_NO_DEADLINE)
        pthread_cond_wait(cond, lock);
    else
        pthread_cond_clockwait(cond, lock, CLOCK_MONOTONIC, &until);
}
