#include "io/backend.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/checked.h"

typedef struct rf_fetch {
    _Atomic size_t pending;
    atomic_bool failed;
    rf_error failure; /* the first */
    rf_fetched_fn *fetched;
    void *user;
    rf_request requests[];
} rf_fetch;

rf_status rf_io_create(rf_io **out, rf_error *err)
{
    const char *name = getenv("REELFEED_IO");
    if (!name || !*name || strcmp(name, "auto") == 0)
        return rf_local_io_create(true, out, err);
    if (strcmp(name, "plain") == 0)
        return rf_local_io_create(false, out, err);
    if (strcmp(name, "scrambled") == 0)
        return rf_scrambled_io_create(out, err);
    return rf_fail(err, RF_ERR_ARGUMENT, "REELFEED_IO is '%s', not auto, plain or scrambled", name);
}

void rf_io_destroy(rf_io *io)
{
    if (io)
        io->ops->destroy(io);
}

void rf_io_close_idle(rf_io *io)
{
    io->ops->close_idle(io);
}

static void count_read(rf_io *io, const rf_read *read)
{
    rf_count(&io->requests, 1);
    rf_count(&io->bytes, read->size);
}

rf_status rf_io_try(rf_io *io, const rf_read *read, rf_error *err)
{
    RF_TRY(io->ops->try_read(io, read, err));
    count_read(io, read);
    return RF_OK;
}

void rf_io_submit(rf_io *io, const rf_read *reads, size_t count, rf_fetched_fn *fetched, void *user)
{
    if (!count) {
        fetched(user, NULL);
        return;
    }
    rf_fetch *fetch = rf_calloc(1, rf_add(sizeof *fetch, rf_mul(count, sizeof(rf_request))));
    if (!fetch) {
        rf_error failure;
        (void)rf_no_memory(&failure);
        fetched(user, &failure);
        return;
    }
    fetch->pending = count;
    fetch->fetched = fetched;
    fetch->user = user;
    for (size_t i = 0; i < count; i++) {
        fetch->requests[i] = (rf_request){.read = reads[i], .fetch = fetch};
        count_read(io, &reads[i]);
    }
    io->ops->submit(io, fetch->requests, count);
}

void rf_request_end(rf_request *request, const rf_error *failure)
{
    rf_fetch *fetch = request->fetch;
    if (failure && failure->status == RF_ERR_NOT_FOUND && !request->read.size)
        failure = NULL;
    if (failure && !atomic_exchange(&fetch->failed, true))
        fetch->failure = *failure;
    if (atomic_fetch_sub(&fetch->pending, 1) != 1)
        return;
    fetch->fetched(fetch->user, fetch->failed ? &fetch->failure : NULL);
    rf_free(fetch);
}

typedef struct waiter {
    pthread_mutex_t lock;
    pthread_cond_t woken;
    bool done;
    rf_status status;
    rf_error *err;
} waiter;

static void wake(void *user, const rf_error *failure)
{
    waiter *w = user;
    pthread_mutex_lock(&w->lock);
    w->status = failure ? rf_error_copy(w->err, failure) : RF_OK;
    w->done = true;
    pthread_cond_signal(&w->woken);
    pthread_mutex_unlock(&w->lock);
}

rf_status rf_io_read(rf_io *io, const rf_read *reads, size_t count, rf_error *err)
{
    waiter w = {.lock = PTHREAD_MUTEX_INITIALIZER, .woken = PTHREAD_COND_INITIALIZER, .err = err};
    rf_io_submit(io, reads, count, wake, &w);
    pthread_mutex_lock(&w.lock);
    while (!w.done)
        pthread_cond_wait(&w.woken, &w.lock);
    pthread_mutex_unlock(&w.lock);
    pthread_cond_destroy(&w.woken);
    pthread_mutex_destroy(&w.lock);
    return w.status;
}
