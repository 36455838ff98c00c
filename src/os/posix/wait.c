#include "base/checked.h"
#include "base/sync.h"
#include "os/system.h"

/* A condition that is initialised statically waits on the calendar's clock. If that is set
 * meanwhile, one wait ends early or late. */
void rf_os_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, uint64_t deadline)
{
    if (deadline == RF_NO_DEADLINE) {
        pthread_cond_wait(cond, lock);
        return;
    }
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct timespec until = rf_timespec_of(rf_add(rf_ns_of(now), rf_sub(deadline, rf_now_ns())));
    pthread_cond_timedwait(cond, lock, &until);
}
