/* A back end that makes local files behave as a network does: nothing is at hand, and reads end
 * later, on another thread, in any order. */
#include <string.h>

#include "base/hash.h"
#include "base/vec.h"
#include "io/backend.h"
#include "io/local/open_files.h"
#include "os/thread.h"

typedef struct scrambled_io {
    rf_io io;
    rf_open_files files;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    RF_VEC(rf_request *) waiting;
    bool stopping;
} scrambled_io;

static void serve_one(scrambled_io *s, rf_request *request)
{
    rf_error err;
    rf_open_file *file;
    rf_status status = rf_open_files_get(&s->files, request->read.source, &file, &err);
    if (status == RF_OK) {
        status = rf_open_file_read(file, &request->read, 0, &err);
        rf_open_files_put(&s->files, file);
    }
    rf_request_end(request, status == RF_OK ? NULL : &err);
}

static void *serve(void *arg)
{
    scrambled_io *s = arg;
    pthread_mutex_lock(&s->lock);
    for (uint64_t turn = 1; !s->stopping; turn++) {
        if (!s->waiting.count) {
            pthread_cond_wait(&s->changed, &s->lock);
            continue;
        }
        rf_request **chosen = &s->waiting.items[rf_mix64(turn) % s->waiting.count];
        rf_request *request = *chosen;
        *chosen = s->waiting.items[--s->waiting.count];
        pthread_mutex_unlock(&s->lock);
        serve_one(s, request);
        pthread_mutex_lock(&s->lock);
    }
    pthread_mutex_unlock(&s->lock);
    return NULL;
}

static rf_status scrambled_try_read(rf_io *io, const rf_read *read, rf_error *err)
{
    return RF_AGAIN;
}

static void scrambled_submit(rf_io *io, rf_request *requests, size_t count)
{
    scrambled_io *s = (scrambled_io *)io;
    size_t queued = 0;
    pthread_mutex_lock(&s->lock);
    for (rf_request **slot; queued < count && (slot = RF_VEC_PUSH(s->waiting)); queued++) {
        /* Whoever looks too early must not find the right bytes left over from before. */
        if (requests[queued].read.size)
            memset(requests[queued].read.dest, 0xdd, requests[queued].read.size);
        *slot = &requests[queued];
    }
    pthread_cond_signal(&s->changed);
    pthread_mutex_unlock(&s->lock);
    for (; queued < count; queued++)
        serve_one(s, &requests[queued]);
}

static void scrambled_close_idle(rf_io *io)
{
    rf_open_files_close_idle(&((scrambled_io *)io)->files);
}

static void free_scrambled(scrambled_io *s)
{
    rf_open_files_destroy(&s->files);
    pthread_cond_destroy(&s->changed);
    pthread_mutex_destroy(&s->lock);
    rf_free(s->waiting.items);
    rf_free(s);
}

static void scrambled_destroy(rf_io *io)
{
    scrambled_io *s = (scrambled_io *)io;
    pthread_mutex_lock(&s->lock);
    s->stopping = true;
    pthread_cond_signal(&s->changed);
    pthread_mutex_unlock(&s->lock);
    pthread_join(s->thread, NULL);
    free_scrambled(s);
}

rf_status rf_scrambled_io_create(rf_io **out, rf_error *err)
{
    static const rf_io_ops ops = {
        .try_read = scrambled_try_read,
        .submit = scrambled_submit,
        .close_idle = scrambled_close_idle,
        .destroy = scrambled_destroy,
    };
    scrambled_io *s = rf_calloc(1, sizeof *s);
    if (!s)
        return rf_no_memory(err);
    /* Small pages make parsers miss often; a wide gap makes the planner merge often. */
    s->io =
        (rf_io){.ops = &ops, .local = {.page_bytes = 512, .merge_gap = RF_KIB(32)}, .depth = 512};
    rf_open_files_init(&s->files);
    pthread_mutex_init(&s->lock, NULL);
    pthread_cond_init(&s->changed, NULL);
    rf_status status = rf_thread_start(&s->thread, "reelfeed-io", serve, s, err);
    if (status == RF_OK)
        *out = &s->io;
    else
        free_scrambled(s);
    return status;
}
