#include "base/thread.h"

#include <sched.h>
#include <signal.h>
#include <time.h>

#define NS_PER_SECOND 1000000000u

uint64_t rf_unique_id(void)
{
    static _Atomic uint64_t last;
    return atomic_fetch_add(&last, 1) + 1;
}

rf_status rf_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg,
                          rf_error *err)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    /* Crash handlers must still run. */
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int failure = pthread_create(thread, NULL, run, arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure) {
        rf_fail_errno(err, failure, "cannot start a thread");
        if (err)
            err->status = RF_ERR_NOMEM;
        return RF_ERR_NOMEM;
    }
    pthread_setname_np(*thread, name);
    return RF_OK;
}

void rf_thread_never_preempt(void)
{
    if (sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
}

uint64_t rf_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

void rf_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, uint64_t deadline)
{
    struct timespec until = {(time_t)(deadline / NS_PER_SECOND), (long)(deadline % NS_PER_SECOND)};
    if (deadline == RF_NO_DEADLINE)
        pthread_cond_wait(cond, lock);
    else
        pthread_cond_clockwait(cond, lock, CLOCK_MONOTONIC, &until);
}

static _Atomic uint64_t generation;

static void count_fork(void)
{
    generation++;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

uint64_t rf_fork_generation(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    return generation;
}
