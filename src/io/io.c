#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/wait.h"
#include "io/cached_read.h"
#include "io/http/client.h"
#include "io/http/store.h"
#include "os/channel.h"
#include "os/machine.h"
#include "os/thread.h"

#define TELLING_NS ((uint64_t)60 * 1000000000)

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
    rf_io_choice choice;
    RF_TRY(rf_io_choose(&choice, err));
    if (choice == RF_IO_SCRAMBLED)
        RF_TRY(rf_scrambled_io_create(out, err));
    else
        RF_TRY(rf_local_io_create(choice == RF_IO_AUTO, out, err));
    rf_io_threads_init(&(*out)->disk_threads, rf_cached_reads_serve, *out);
    rf_inflating_init(*out);
    return RF_OK;
}

void rf_io_destroy(rf_io *io)
{
    if (!io)
        return;
    rf_inflating_destroy(io);
    for (size_t i = 0; i < RF_MAX_CLIENTS; i++)
        rf_client_destroy(io->clients[i]);
    rf_io_threads_destroy(&io->disk_threads);
    io->ops->destroy(io);
}

rf_io_tuning rf_io_tuning_for(const rf_io *io, const rf_source *source)
{
    /* A request costs a server about as much as this many bytes do. */
    static const rf_io_tuning remote = {.page_bytes = RF_KIB(32), .merge_gap = RF_KIB(64)};
    /* No whole page fits in this gap, so merging never asks for one that an epoch has not had. */
    static const rf_io_tuning cached = {.page_bytes = RF_KIB(32), .merge_gap = RF_KIB(8)};
    if (!rf_source_is_remote(source))
        return io->local;
    return source->store->disk_cache ? cached : remote;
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

/* A member's bytes are read from its archive. */
static rf_read from_file(rf_read read)
{
    if (read.source->outer && !read.source->deflated_size) {
        read.offset += read.source->offset_in_outer;
        read.source = read.source->outer;
    }
    return read;
}

rf_status rf_io_try(rf_io *io, const rf_read *read, rf_error *err)
{
    if (read->source->deflated_size)
        return RF_AGAIN;
    if (read->source->outer) {
        rf_read own = from_file(*read);
        return read->source->size == RF_SIZE_UNKNOWN
                   ? rf_fail_errno(err, ENOENT, read->source->path)
                   : rf_io_try(io, &own, err);
    }
    if (rf_source_is_remote(read->source))
        return rf_disk_cache_for(read) && rf_cached_read_try(io, read) ? RF_OK : RF_AGAIN;
    RF_TRY(io->ops->try_read(io, read, err));
    count_read(io, read);
    return RF_OK;
}

rf_status rf_io_check(rf_io *io, const rf_source *source, rf_error *err)
{
    source = source->outer ? source->outer : source;
    return rf_source_is_remote(source) ? RF_OK : io->ops->check(io, source, err);
}

static rf_status get_client(rf_io *io, const rf_source *source, rf_client **out, rf_error *err)
{
    if (!io->client_count) {
        io->client_count = (uint32_t)rf_min(rf_rank_cores(rf_local_ranks()), RF_MAX_CLIENTS);
        /* A queue behind the connections keeps them busy. */
        rf_raise(&io->depth, (uint64_t)2 * rf_client_connections(source->store));
    }
    rf_client *_Atomic *slot = &io->clients[io->turn++ % io->client_count];
    rf_client *made;
    if ((*out = *slot))
        return RF_OK;
    RF_TRY(rf_client_create(io, &made, err));
    if (atomic_compare_exchange_strong(slot, out, made))
        *out = made;
    else
        rf_client_destroy(made);
    return RF_OK;
}

static bool is_plain_local(const rf_source *source)
{
    return !rf_source_is_remote(source) && !source->deflated_size;
}

static void submit_one(rf_io *io, rf_request *request)
{
    rf_client *client;
    rf_error err;
    if (request->read.source->deflated_size)
        rf_inflating_submit(io, request);
    else if (rf_disk_cache_for(&request->read))
        rf_cached_read_submit(io, request);
    else if (get_client(io, request->read.source, &client, &err) == RF_OK)
        rf_client_submit(client, request);
    else
        rf_request_end(request, &err);
}

void rf_io_submit(rf_io *io, const rf_read *reads, size_t count, const atomic_bool *cancelled,
                  rf_fetched_fn *fetched, void *user)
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
        rf_read read = from_file(reads[i]);
        fetch->requests[i] = (rf_request){.read = read, .fetch = fetch, .cancelled = cancelled};
        if (!read.source->deflated_size && !rf_disk_cache_for(&read))
            count_read(io, &read);
    }
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && is_plain_local(fetch->requests[end].read.source))
            end++;
        if (end > first)
            io->ops->submit(io, fetch->requests + first, end - first);
        else
            submit_one(io, &fetch->requests[end++]);
    }
}

void rf_request_end(rf_request *request, const rf_error *failure)
{
    rf_fetch *fetch = request->fetch;
    if (failure && failure->status == RF_ERR_NOT_FOUND && !request->read.size &&
        !request->read.document)
        failure = NULL;
    if (failure && !atomic_exchange(&fetch->failed, true))
        fetch->failure = *failure;
    if (atomic_fetch_sub(&fetch->pending, 1) != 1)
        return;
    fetch->fetched(fetch->user, fetch->failed ? &fetch->failure : NULL);
    rf_free(fetch);
}

rf_status rf_io_check_in(rf_io *io, rf_error *err)
{
    uint64_t now = rf_now_ns();
    if (now >= io->outage_until || now < io->next_telling || !rf_has_wait_listener())
        return rf_check_in(NULL, err);
    io->next_telling = now + TELLING_NS;
    rf_remote_lock();
    rf_error outage = io->outage;
    rf_remote_unlock();
    return rf_check_in(outage.message, err);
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

rf_status rf_io_read(rf_io *io, const rf_read *reads, size_t count, const atomic_bool *cancelled,
                     rf_error *err)
{
    waiter w = {.lock = PTHREAD_MUTEX_INITIALIZER, .woken = PTHREAD_COND_INITIALIZER, .err = err};
    atomic_bool stopping = false;
    rf_io_submit(io, reads, count, &stopping, wake, &w);
    pthread_mutex_lock(&w.lock);
    while (!w.done) {
        rf_os_wait_until(&w.woken, &w.lock, rf_now_ns() + RF_CHECK_IN_NS / 4);
        if (w.done || stopping)
            continue;
        pthread_mutex_unlock(&w.lock);
        stopping = (cancelled && *cancelled) || rf_io_check_in(io, NULL) != RF_OK;
        pthread_mutex_lock(&w.lock);
    }
    pthread_mutex_unlock(&w.lock);
    pthread_cond_destroy(&w.woken);
    pthread_mutex_destroy(&w.lock);
    return stopping ? rf_fail(err, RF_ERR_CANCELLED, "stopped") : w.status;
}
