/* The segments of a buffer in memory are mapped, since the kernel's copy of a frame costs more than
 * all else that is done with it. No other file is: one that shrinks or fails would raise a signal.
 * Snapshots share a mapping, so that its pages are faulted in once. */
#include <sys/mman.h>

#include "layout/log/log.h"

/* Addresses cost nothing, and a segment grows. */
#define LEAST_MAPPED_BYTES RF_MIB(256)

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static rf_log_mapping *mappings;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void watch_forks(void)
{
    pthread_atfork(lock, unlock, unlock);
}

static rf_log_mapping *add_mapping(const rf_source *data)
{
    size_t size = rf_max(rf_mul(data->size, 2), LEAST_MAPPED_BYTES);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, data->held_fd, 0);
    rf_log_mapping *m = bytes == MAP_FAILED ? NULL : rf_malloc(sizeof *m);
    if (m) {
        *m =
            (rf_log_mapping){.bytes = bytes, .size = size, .file = data->version, .next = mappings};
        mappings = m;
    } else if (bytes != MAP_FAILED) {
        munmap(bytes, size);
    }
    return m;
}

rf_log_mapping *rf_log_map(const rf_source *data)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    lock();
    rf_log_mapping *m = mappings;
    while (m && (m->file != data->version || m->size < data->size))
        m = m->next;
    m = m ? m : add_mapping(data);
    if (m)
        m->users++;
    unlock();
    return m;
}

void rf_log_unmap(rf_log_mapping *m)
{
    if (!m)
        return;
    lock();
    bool is_last = !--m->users;
    rf_log_mapping **link = &mappings;
    while (*link != m)
        link = &(*link)->next;
    *link = is_last ? m->next : m;
    unlock();
    if (is_last) {
        munmap((void *)m->bytes, m->size);
        rf_free(m);
    }
}
