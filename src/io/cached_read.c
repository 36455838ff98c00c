/* A cached read has its file looked at, if the version is not known. Then the disk's threads read
 * it from the cache; or else it is fetched, and they store it. Neither workers nor the network's
 * threads ever wait for the disk. */
#include "io/cached_read.h"

#include "io/disk_span.h"
#include "io/http/store.h"

typedef struct cached_read {
    rf_io *io;
    bool is_fetched;
    rf_disk_span span;
} cached_read;

rf_disk_cache *rf_disk_cache_for(const rf_read *read)
{
    return rf_source_is_remote(read->source) && read->size && !read->parts
               ? read->source->store->disk_cache
               : NULL;
}

bool rf_cached_read_try(rf_io *io, const rf_read *read)
{
    rf_disk_span span;
    if (!rf_disk_span_init(&span, rf_disk_cache_for(read), read) || !rf_disk_span_try(&span))
        return false;
    rf_count(&io->disk_hits, 1);
    return true;
}

static void finish(void *user, const rf_error *failure)
{
    rf_request *request = user;
    rf_free(request->state);
    rf_request_end(request, failure);
}

static void hand_to_disk_threads(rf_request *request)
{
    const cached_read *e = request->state;
    rf_error err;
    if (rf_io_threads_add(&e->io->disk_threads, &request->link, &err) != RF_OK)
        finish(request, &err);
}

static void fetched(void *user, const rf_error *failure)
{
    rf_request *request = user;
    ((cached_read *)request->state)->is_fetched = true;
    if (failure)
        finish(request, failure);
    else
        hand_to_disk_threads(request);
}

static void fetch(rf_request *request)
{
    cached_read *e = request->state;
    rf_read wide = {.source = request->read.source,
                    .offset = e->span.offset,
                    .size = e->span.size,
                    .parts = e->span.parts};
    rf_count(&e->io->disk_misses, 1);
    rf_io_submit(e->io, &wide, 1, request->cancelled, fetched, request);
}

static void looked(void *user, const rf_error *failure)
{
    rf_request *request = user;
    cached_read *e = request->state;
    rf_read read = request->read;
    if (failure) {
        finish(request, failure);
    } else if (!rf_disk_span_init(&e->span, rf_disk_cache_for(&read), &read)) {
        e->span.parts[0] = (struct iovec){read.dest, read.size};
        read.parts = e->span.parts;
        rf_io_submit(e->io, &read, 1, request->cancelled, finish, request);
    } else if (rf_disk_span_is_listed(&e->span)) {
        hand_to_disk_threads(request);
    } else {
        fetch(request);
    }
}

void rf_cached_read_submit(rf_io *io, rf_request *request)
{
    cached_read *e = request->state = rf_malloc(sizeof *e);
    if (!e) {
        finish(request, &(rf_error){RF_ERR_NOMEM, "out of memory"});
        return;
    }
    e->io = io;
    e->is_fetched = false;
    const rf_source *source = request->read.source;
    if (!source->version) /* a manifest may have given its size alone */
        rf_io_submit(io, &(rf_read){.source = source}, 1, request->cancelled, looked, request);
    else
        looked(request, NULL);
}

static void read_all(rf_io *io, rf_request **requests, rf_disk_span **spans, size_t count)
{
    bool is_whole[RF_IO_THREAD_BATCH];
    if (count)
        rf_disk_spans_read(spans, count, is_whole);
    for (size_t i = 0; i < count; i++) {
        rf_count(&io->disk_hits, is_whole[i]);
        if (is_whole[i])
            finish(requests[i], NULL);
        else
            fetch(requests[i]);
    }
}

void rf_cached_reads_serve(void *io, size_t thread, rf_link *const *batch, size_t count)
{
    rf_request *requests[RF_IO_THREAD_BATCH];
    rf_disk_span *spans[RF_IO_THREAD_BATCH];
    size_t waiting = 0;
    for (size_t i = 0; i < count; i++) {
        rf_request *request = RF_OUTER(batch[i], rf_request, link);
        cached_read *e = request->state;
        if (e->is_fetched) {
            rf_disk_span_store(&e->span);
            finish(request, NULL);
            continue;
        }
        if (waiting && spans[0]->cache != e->span.cache) {
            read_all(io, requests, spans, waiting);
            waiting = 0;
        }
        requests[waiting] = request;
        spans[waiting++] = &e->span;
    }
    read_all(io, requests, spans, waiting);
}
