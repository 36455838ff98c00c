#include "layout/scans.h"

#include <poll.h>

#include "base/wait.h"
#include "cache/index_folder.h"
#include "io/identity.h"
#include "os/machine.h"
#include "os/thread.h"

#define MOST_THREADS 64
/* One connection gives far less than a machine's link carries. */
#define LEAST_REMOTE_THREADS 8
#define POLL_MS 1
#define REPORT_NS (RF_NS_PER_SECOND / 10)

typedef struct scanning {
    const rf_opener *o;
    const rf_scanner *scanner;
    rf_indexed_file *files;
    size_t count;
    rf_digest *keys; /* zeros for a file whose change could go unnoticed */
    _Atomic size_t next, done;
    atomic_bool has_failed;
    rf_error failure;
} scanning;

typedef struct file_scan {
    const rf_scanner *scanner;
    rf_index_reader *reader;
    const rf_source *source;
} file_scan;

static rf_status make_key(void *user, size_t i, rf_error *err)
{
    const scanning *s = user;
    rf_index_reader *reader = s->o->plan->index;
    const rf_source *source = s->files[i].source;
    rf_digest key = s->scanner->key;
    rf_status status = rf_source_identify(reader, source, &key, err);
    if (status == RF_OK)
        s->keys[i] = key;
    return status == RF_ABSENT ? RF_OK : status;
}

static rf_status refuse_placeholder(void *user, size_t step, rf_error *err)
{
    const file_scan *f = user;
    return rf_index_refuse_placeholder(f->reader, f->source, err);
}

static rf_status make_index(void *user, rf_byte_vec *out, rf_error *err)
{
    const file_scan *f = user;
    RF_TRY(rf_index_run(f->reader, refuse_placeholder, user, 1, err));
    return f->scanner->scan(f->scanner->user, f->reader, f->source, out, err);
}

static rf_status get_index(scanning *s, size_t i, rf_error *err)
{
    rf_own_plan own;
    RF_TRY(rf_own_plan_begin(&own, err));
    rf_indexed_file *file = &s->files[i];
    file_scan f = {s->scanner, &own.index, file->source};
    own.index.cancelled = &s->has_failed;
    rf_status status =
        rf_digest_equal(s->keys[i], (rf_digest){0})
            ? make_index(&f, &file->index, err)
            : rf_index_folder_get(s->keys[i], make_index, &f, &s->has_failed, &file->index, err);
    rf_own_plan_end(&own);
    if (status != RF_OK)
        rf_error_name_file(err, file->source->path);
    return status;
}

static void stop(scanning *s, const rf_error *err)
{
    if (!atomic_exchange(&s->has_failed, true))
        s->failure = *err;
}

static void *work(void *arg)
{
    scanning *s = arg;
    rf_stop_waits_at(&s->has_failed);
    for (size_t i; !s->has_failed && (i = s->next++) < s->count;) {
        rf_error err;
        if (get_index(s, i, &err) == RF_OK)
            s->done++;
        else
            stop(s, &err);
    }
    return NULL;
}

/* The program is called only on its own thread. */
static rf_status watch(const scanning *s, rf_error *err)
{
    const rf_dataset_opts *opts = s->o->opts;
    for (uint64_t due = 0; !s->has_failed; poll(NULL, 0, POLL_MS)) {
        size_t done = s->done;
        if (opts->on_progress && (done == s->count || rf_now_ns() >= due)) {
            if (!opts->on_progress(opts->user, done, s->count))
                return rf_fail(err, RF_ERR_CANCELLED, "opening was cancelled");
            due = rf_now_ns() + REPORT_NS;
        }
        if (done == s->count)
            break;
        RF_TRY(rf_shared_context_check_in(err));
    }
    return RF_OK;
}

static rf_status get_indexes(scanning *s)
{
    pthread_t threads[MOST_THREADS];
    /* A rank that finds a file taken waits for it, so the cores are not divided among them. */
    size_t wanted = rf_rank_cores(1), started = 0;
    if (rf_source_is_remote(s->files[0].source))
        wanted = rf_max(wanted, LEAST_REMOTE_THREADS);
    wanted = rf_min(wanted, rf_min(s->count, MOST_THREADS));
    rf_error err;
    while (started < wanted &&
           rf_thread_start(&threads[started], "reelfeed-scan", work, s, &err) == RF_OK)
        started++;
    if (!started || watch(s, &err) != RF_OK)
        stop(s, &err);
    while (started)
        pthread_join(threads[--started], NULL);
    return s->has_failed ? rf_error_copy(s->o->err, &s->failure) : RF_OK;
}

rf_status rf_opener_scan(const rf_opener *o, const rf_scanner *scanner, rf_indexed_file *files,
                         size_t count)
{
    if (!count)
        return RF_OK;
    scanning s = {.o = o, .scanner = scanner, .files = files, .count = count};
    if (!(s.keys = rf_calloc(count, sizeof *s.keys)))
        return rf_no_memory(o->err);
    rf_status status = rf_index_run(o->plan->index, make_key, &s, count, o->err);
    if (status == RF_OK)
        status = get_indexes(&s);
    rf_free(s.keys);
    return status;
}
