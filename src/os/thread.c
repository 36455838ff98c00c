#include "os/thread.h"

#include <signal.h>

#include "base/checked.h"

/* Linux's usual size. macOS would give a sixteenth, for which the parsers' limits are not made. */
#define STACK_BYTES RF_MIB(8)

static int create(pthread_t *thread, void *(*run)(void *), void *arg)
{
    pthread_attr_t attributes;
    int failure = pthread_attr_init(&attributes);
    if (failure)
        return failure;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    failure = pthread_create(thread, &attributes, run, arg);
    pthread_attr_destroy(&attributes);
    return failure;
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
    int failure = create(thread, run, arg);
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
