/* Workers make pieces in any order, and the calling thread stores them in theirs. The pieces
 * between the two are bounded in number and in bytes, so memory does not follow the data's size. */
#include <inttypes.h>

#include "base/wait.h"
#include "os/thread.h"
#include "transaction/encoding.h"
#include "transaction/transaction.h"

#define AHEAD_BYTES RF_MIB(96)
#define PIECE_BYTES RF_MIB(2)
/* What an element of unknown size is taken to need. */
#define STRING_BYTES RF_KIB(1)
#define BLOB_BYTES RF_KIB(256)
#define PROGRESS_NS 100000000u

typedef struct slot {
    rf_piece_work work;
    uint64_t charge;
    bool is_made, ends_episode;
} slot;

typedef struct queue {
    rf_transaction *t;
    const rf_episode_ref *episodes;
    size_t count;
    uint64_t first_episode; /* in the transaction */
    size_t heaviest, last;  /* of the fields that are kept */
    uint32_t encoder_threads;
    uint64_t rows;
    _Atomic uint64_t rows_done;
    atomic_bool stopping;

    pthread_mutex_t lock;
    pthread_cond_t has_space, has_piece;
    size_t episode, field; /* of the next piece */
    uint64_t row;
    bool *is_copied; /* of each field, in that episode's dataset */
    slot *ring;
    size_t capacity, taken, stored;
    uint64_t charged;
    rf_error failure;
} queue;

static uint64_t row_cost(const rf_column *column)
{
    uint64_t elements = rf_product(column->shape, column->ndim);
    return rf_max(!column->is_variable
                      ? column->row_bytes
                      : rf_mul(elements, column->dtype == RF_STRING ? STRING_BYTES : BLOB_BYTES),
                  64);
}

/* A source that decodes many rows for one is read in larger windows, as far as memory allows. */
static uint64_t window_rows(const queue *p, const rf_column *column)
{
    uint64_t share = AHEAD_BYTES / (p->t->settings->opts.threads + 1);
    uint64_t wanted = column->decoder_bytes ? share : rf_max(column->unit_bytes, PIECE_BYTES);
    return rf_max(rf_min(wanted, rf_max(share, PIECE_BYTES)) / row_cost(column), 1);
}

static slot next_piece(queue *p)
{
    const rf_fields *fields = p->t->fields;
    while (!rf_field_is_read(&fields->items[p->field]))
        p->field++;
    const rf_field *f = &fields->items[p->field];
    rf_episode_ref from = p->episodes[p->episode];
    if (!p->row && (!p->episode || from.dataset != p->episodes[p->episode - 1].dataset))
        p->is_copied[p->field] = rf_field_may_be_cut(f, p->t->settings) ||
                                 rf_field_is_copied(f, p->t->settings, from.dataset);
    const rf_column *column = rf_field_column(f, from.dataset);
    uint64_t left = f->per_episode ? 1 : from.dataset->lengths[from.episode] - p->row;
    uint64_t window = rf_min(window_rows(p, column), left),
             rows = f->treatment == RF_AS_VIDEO ? left : window;
    rf_piece_work work = {
        .piece = {.field = p->field, .episode = p->first_episode + p->episode, .first = p->row},
        .from = from,
        .rows = rows,
        .window_rows = window,
        .is_copied = p->is_copied[p->field],
        .encoder_threads = p->encoder_threads,
        .stopping = &p->stopping,
        .progress = p->field == p->heaviest ? &p->rows_done : NULL};
    return (slot){.work = work,
                  .charge = rf_mul(window, row_cost(column)),
                  .ends_episode = rows == left && p->field == p->last};
}

static void advance(queue *p, const slot *s)
{
    const rf_episode_ref *from = &s->work.from;
    p->row += s->work.rows;
    if (p->t->fields->items[p->field].per_episode ||
        p->row == from->dataset->lengths[from->episode]) {
        p->row = 0;
        p->field = s->ends_episode ? 0 : p->field + 1;
        p->episode += s->ends_episode;
    }
}

static void stop(queue *p, const rf_error *failure)
{
    if (!p->stopping && failure)
        p->failure = *failure;
    p->stopping = true;
    pthread_cond_broadcast(&p->has_space);
    pthread_cond_signal(&p->has_piece);
}

static void *work(void *arg)
{
    queue *p = arg;
    rf_stop_waits_at(&p->stopping);
    pthread_mutex_lock(&p->lock);
    while (!p->stopping && p->episode < p->count) {
        slot next = next_piece(p);
        if (p->taken - p->stored == p->capacity ||
            (p->charged && rf_add(p->charged, next.charge) > AHEAD_BYTES)) {
            pthread_cond_wait(&p->has_space, &p->lock);
            continue;
        }
        slot *s = &p->ring[p->taken++ % p->capacity];
        *s = next;
        p->charged += s->charge;
        advance(p, s);
        pthread_mutex_unlock(&p->lock);
        rf_error err;
        rf_status status = rf_piece_make(p->t, &s->work, &err);
        pthread_mutex_lock(&p->lock);
        if (status != RF_OK)
            stop(p, &err);
        uint64_t held = s->work.bytes.capacity + (s->work.batch ? s->work.piece.values.bytes : 0);
        p->charged = p->charged - s->charge + held;
        s->charge = held;
        s->is_made = true;
        pthread_cond_signal(&p->has_piece);
        pthread_cond_signal(&p->has_space);
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

static rf_status report(const queue *p, rf_error *err)
{
    const rf_writer_opts *opts = &p->t->settings->opts;
    if (opts->on_progress && !opts->on_progress(opts->user, p->rows_done, p->rows))
        return rf_fail(err, RF_ERR_CANCELLED, "stopped");
    return p->t->episodes < p->first_episode + p->count ? rf_shared_context_check_in(err) : RF_OK;
}

static rf_status store(rf_transaction *t, const slot *s, rf_error *err)
{
    RF_TRY(t->ops->put(t, &s->work.piece, err));
    if (!s->ends_episode)
        return RF_OK;
    const rf_target_ops *format = t->settings->target->ops;
    uint64_t rows = s->work.from.dataset->lengths[s->work.from.episode];
    if (format->make_rows)
        RF_TRY(format->make_rows(t, &s->work.from, err));
    RF_TRY(t->ops->end_episode(t, rows, err));
    t->episodes++;
    t->rows += rows;
    return RF_OK;
}

static rf_status store_all(queue *p, rf_error *err)
{
    for (uint64_t due = 0; p->t->episodes < p->first_episode + p->count;) {
        if (rf_now_ns() >= due) {
            RF_TRY(report(p, err));
            due = rf_now_ns() + PROGRESS_NS;
        }
        slot *s = &p->ring[p->stored % p->capacity];
        pthread_mutex_lock(&p->lock);
        if (!s->is_made && !p->stopping)
            rf_os_wait_until(&p->has_piece, &p->lock, due);
        bool is_made = s->is_made, has_failed = p->stopping;
        pthread_mutex_unlock(&p->lock);
        if (has_failed)
            return rf_error_copy(err, &p->failure);
        if (!is_made)
            continue;
        RF_TRY(store(p->t, s, err));
        rf_piece_free(&s->work);
        pthread_mutex_lock(&p->lock);
        p->charged -= s->charge;
        p->stored++;
        s->is_made = false;
        pthread_cond_broadcast(&p->has_space);
        pthread_mutex_unlock(&p->lock);
    }
    return report(p, err);
}

static rf_status measure(queue *p, rf_error *err)
{
    const rf_fields *fields = p->t->fields;
    uint64_t videos = 0, weight = 0;
    for (size_t k = 0; k < fields->count; k++) {
        const rf_field *f = &fields->items[k];
        if (!rf_field_is_read(f))
            continue;
        p->last = k;
        videos += f->treatment == RF_AS_VIDEO ? p->count : 0;
        if (!f->per_episode && row_cost(&f->given) > weight) {
            weight = row_cost(&f->given);
            p->heaviest = k;
        }
    }
    p->encoder_threads = (uint32_t)rf_max(p->t->settings->opts.threads / rf_max(videos, 1), 1);
    for (size_t e = 0; e < p->count; e++) {
        uint64_t rows = p->episodes[e].dataset->lengths[p->episodes[e].episode];
        if (rows > INT32_MAX)
            return rf_fail(err, RF_ERR_UNSUPPORTED,
                           "an episode of %" PRIu64 " rows is over the limit of 2^31", rows);
        p->rows += rows;
    }
    return RF_OK;
}

rf_status rf_transaction_add(rf_transaction *t, const rf_episode_ref *episodes, size_t count,
                             rf_error *err)
{
    uint32_t threads = t->settings->opts.threads, started = 0;
    queue p = {.t = t,
               .episodes = episodes,
               .count = count,
               .first_episode = t->episodes,
               .lock = PTHREAD_MUTEX_INITIALIZER,
               .has_space = PTHREAD_COND_INITIALIZER,
               .has_piece = PTHREAD_COND_INITIALIZER,
               .capacity = 2 * ((size_t)threads + 1) * (t->fields->count + 1)};
    RF_TRY(measure(&p, err));
    p.ring = rf_calloc(p.capacity, sizeof *p.ring);
    p.is_copied = rf_calloc(t->fields->count, sizeof *p.is_copied);
    pthread_t *workers = rf_calloc(threads, sizeof *workers);
    rf_status status = p.ring && p.is_copied && workers ? RF_OK : rf_no_memory(err);
    while (status == RF_OK && started < threads) {
        status = rf_thread_start(&workers[started], "reelfeed-write", work, &p, err);
        started += status == RF_OK;
    }
    if (status == RF_OK)
        status = store_all(&p, err);

    pthread_mutex_lock(&p.lock);
    stop(&p, NULL);
    pthread_mutex_unlock(&p.lock);
    while (started)
        pthread_join(workers[--started], NULL);
    for (size_t i = 0; p.ring && i < p.capacity; i++)
        rf_piece_free(&p.ring[i].work);
    pthread_cond_destroy(&p.has_space);
    pthread_cond_destroy(&p.has_piece);
    pthread_mutex_destroy(&p.lock);
    rf_free(workers);
    rf_free(p.is_copied);
    rf_free(p.ring);
    return status;
}
