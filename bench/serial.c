/* What would stop a loader on many cores: the time for which each lock is held, and the consumer's
 * own. The linker stubs out the reading and writing of frames. Usage: serial PLAIN.h5 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <time.h>

#include <reelfeed/reelfeed.h>

#include "engine/internal.h"
#include "loader/loader.h"
#include "os/system.h"

#define BATCH_SIZE 64
#define BATCHES 20000
#define FRAME_BYTES ((size_t)224 * 224 * 3)

typedef struct tally {
    _Atomic(pthread_mutex_t *) lock;
    uint64_t since, ns, times; /* under that lock */
} tally;

static tally tallies[256];

static tally *tally_of(pthread_mutex_t *lock)
{
    for (tally *t = tallies; t < tallies + RF_COUNT_OF(tallies); t++)
        if (t->lock == lock || (!t->lock && atomic_compare_exchange_strong(
                                                &t->lock, &(pthread_mutex_t *){NULL}, lock)))
            return t;
    abort();
}

static int note_taken(pthread_mutex_t *lock, int result)
{
    tally_of(lock)->since = rf_now_ns();
    return result;
}

static void note_given(pthread_mutex_t *lock)
{
    tally *t = tally_of(lock);
    t->ns += rf_now_ns() - t->since;
    t->times++;
}

// NOLINTBEGIN(bugprone-reserved-identifier)
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(pthread_mutex_lock);
WRAPPED(pthread_mutex_unlock);
WRAPPED(rf_os_wait_until);
WRAPPED(preadv2);
extern const rf_sink_ops __real_rf_batch_sink_ops;

int __wrap_pthread_mutex_lock(pthread_mutex_t *lock)
{
    return note_taken(lock, __real_pthread_mutex_lock(lock));
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t *lock)
{
    note_given(lock);
    return __real_pthread_mutex_unlock(lock);
}

void __wrap_rf_os_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, uint64_t deadline)
{
    note_given(lock);
    __real_rf_os_wait_until(cond, lock, deadline);
    note_taken(lock, 0);
}

ssize_t __wrap_preadv2(int fd, const struct iovec *parts, int count, off_t at, int flags)
{
    return parts->iov_len >= FRAME_BYTES ? (ssize_t)parts->iov_len
                                         : __real_preadv2(fd, parts, count, at, flags);
}

static void skip_frames(rf_sink *sink, const uint64_t *id, rf_decoded row)
{
    if (((rf_batch_sink *)sink)->row_bytes != FRAME_BYTES)
        __real_rf_batch_sink_ops.row(sink, id, row);
}

const rf_sink_ops __wrap_rf_batch_sink_ops = {.row = skip_frames};
// NOLINTEND(bugprone-reserved-identifier)

static double thread_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void print_row(const char *what, double seconds, uint64_t times)
{
    printf("| %s | %.1f | %.0f | %.0f |\n", what, seconds * 1e6 / BATCHES, (double)times / BATCHES,
           BATCH_SIZE * BATCHES / seconds);
}

static void report(const rf_loader *loader, double consumer, double all)
{
    const tally *engine = tally_of(&loader->context->lock);
    tally others = {.ns = 0};
    for (const tally *t = tallies; t->lock; t++) {
        others.ns += t != engine && t->lock != &loader->lock ? t->ns : 0;
        others.times += t != engine && t->lock != &loader->lock ? t->times : 0;
    }
    puts("| For each batch | Microseconds | Times | Allows, samples/s |\n|---|--:|--:|--:|");
    print_row("the scheduler's lock is held", (double)engine->ns * 1e-9, engine->times);
    print_row("all other locks are held", (double)others.ns * 1e-9, others.times);
    print_row("the consumer's thread runs", consumer, BATCHES);
    print_row("from end to end, on one worker", all, BATCHES);
}

int main(int argc, char **argv)
{
    const char *keys[] = {"pixels", "action", "proprio", NULL};
    rf_dataset *dataset;
    rf_clips *clips;
    rf_loader *loader;
    rf_error err = {.message = "give the path"};
    /* One worker, so that no thread is put aside while it holds a lock. */
    if (argc != 2 || rf_dataset_open(argv[1], NULL, &dataset, &err) != RF_OK ||
        rf_clips_create(dataset,
                        &RF_CLIPS_OPTS(.num_steps = 4, .frameskip = 5, .keys_to_load = keys,
                                       .keys_to_cache = keys + 1),
                        &clips, &err) != RF_OK ||
        rf_loader_create(clips,
                         &RF_LOADER_OPTS(.batch_size = BATCH_SIZE, .threads = 1,
                                         .flags = RF_LOADER_ENDLESS | RF_LOADER_DROP_LAST),
                         &loader, &err) != RF_OK)
        return puts(err.message) >= 0;
    uint64_t began = rf_now_ns();
    double consumer = thread_seconds();
    for (int i = 0; i < BATCHES; i++) {
        rf_batch *batch;
        if (rf_loader_next(loader, RF_WAIT_FOREVER, &batch, &err) != RF_OK)
            return puts(err.message) >= 0;
        rf_batch_release(batch);
    }
    report(loader, thread_seconds() - consumer, (double)(rf_now_ns() - began) * 1e-9);
    return 0;
}
