#ifndef RF_OS_THREAD_H
#define RF_OS_THREAD_H

#include "base/sync.h"
#include "os/system.h"

/* The thread blocks signals, so that Ctrl-C reaches one of the program's own threads. */
rf_status rf_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg,
                          rf_error *err);

#endif
