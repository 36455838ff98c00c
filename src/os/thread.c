#include "os/thread.h"

#include <signal.h>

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
    rf_os_name_thread(*thread, name);
    return RF_OK;
}
