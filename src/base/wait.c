#include "base/wait.h"

static _Thread_local struct waiter {
    rf_wait_fn *on_wait;
    void *user;
    uint64_t due;     /* 0 until the first check-in, so that a short call makes none */
    bool has_stopped; /* whoever passes over that error must soon meet it again */
} waiter;

void rf_on_wait(rf_wait_fn *on_wait, void *user)
{
    waiter = (struct waiter){.on_wait = on_wait, .user = user};
}

rf_status rf_check_in(const char *outage, rf_error *err)
{
    if (!waiter.on_wait)
        return RF_OK;
    uint64_t now = rf_now_ns();
    if (!waiter.due)
        waiter.due = now + RF_CHECK_IN_NS;
    if (now < waiter.due && !outage && !waiter.has_stopped)
        return RF_OK;
    struct waiter own = waiter; /* the callback may make calls of its own */
    own.has_stopped = !own.on_wait(own.user, outage);
    own.due = now + RF_CHECK_IN_NS;
    waiter = own;
    return own.has_stopped ? rf_fail(err, RF_ERR_CANCELLED, "stopped") : RF_OK;
}

static bool is_clear(void *flag, const char *outage)
{
    return !*(const atomic_bool *)flag;
}

void rf_stop_waits_at(const atomic_bool *flag)
{
    rf_on_wait(is_clear, (void *)flag);
}

bool rf_has_wait_listener(void)
{
    return waiter.on_wait && waiter.on_wait != is_clear;
}
