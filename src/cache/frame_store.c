/* A file holds the records of one digest and 64 rows in a row: a table, and then the records as
 * they came. */
#include "cache/frame_store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/hash.h"
#include "base/xxh3.h"
#include "os/system.h"

/* A file's time says when it was last of use, to within this. */
#define STALE_NS ((uint64_t)60 * RF_NS_PER_SECOND)

typedef struct slot {
    uint64_t offset, size, checksum; /* a size of 0: none */
} slot;

#define TABLE_BYTES (RF_RECORDS_A_FILE * sizeof(slot))

typedef struct file_name {
    char chars[64];
} file_name;

static file_name name_of(rf_digest identity, uint64_t row)
{
    file_name name;
    snprintf(name.chars, sizeof name.chars, "%016" PRIx64 "%016" PRIx64 "-%" PRIu64, identity.high,
             identity.low, row / RF_RECORDS_A_FILE);
    return name;
}

static int open_file(const rf_frame_store *store, rf_digest identity, uint64_t row, int flags)
{
    return openat(store->folder, name_of(identity, row).chars,
                  flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
}

static off_t slot_offset(uint64_t row)
{
    return (off_t)(row % RF_RECORDS_A_FILE * sizeof(slot));
}

static uint64_t checksum_of(rf_digest identity, uint64_t row, const void *data, uint64_t size)
{
    return rf_xxh3(data, size, rf_hash_add(rf_hash_add(identity.low, identity.high), row));
}

/* Gives a descriptor, or -1. */
static int read_table(const rf_frame_store *store, rf_digest identity, uint64_t row, slot *table)
{
    int fd = open_file(store, identity, row, O_RDONLY);
    if (fd < 0 || pread(fd, table, TABLE_BYTES, 0) == TABLE_BYTES)
        return fd;
    close(fd);
    return -1;
}

bool rf_frame_store_has(rf_frame_store *store, rf_store_cursor *cursor, rf_digest identity,
                        uint64_t row)
{
    uint64_t file = row / RF_RECORDS_A_FILE + 1;
    if (cursor->file != file || !rf_digest_equal(cursor->identity, identity)) {
        slot table[RF_RECORDS_A_FILE];
        int fd = read_table(store, identity, row, table);
        *cursor = (rf_store_cursor){.identity = identity, .file = file};
        for (size_t i = 0; fd >= 0 && i < RF_RECORDS_A_FILE; i++)
            cursor->present |= (uint64_t)(table[i].size != 0) << i;
        if (fd >= 0)
            close(fd);
    }
    return cursor->present >> row % RF_RECORDS_A_FILE & 1;
}

static void note_use(rf_frame_store *store, int fd)
{
    struct stat info;
    struct timespec now;
    if (fstat(fd, &info) != 0 || clock_gettime(CLOCK_REALTIME, &now) != 0)
        return;
    bool is_old = rf_ns_of(info.st_mtim) < store->opened_ns;
    if (is_old)
        store->misses = 0;
    if (is_old || rf_sub(rf_ns_of(now), rf_ns_of(info.st_mtim)) > STALE_NS)
        futimens(fd, NULL);
}

bool rf_frame_store_expect(rf_frame_store *store, rf_digest identity, const uint64_t *rows,
                           size_t count, uint64_t base)
{
    bool has_all = true;
    for (size_t i = 0; has_all && i < count;) {
        slot table[RF_RECORDS_A_FILE];
        uint64_t file = (rows[i] - base) / RF_RECORDS_A_FILE;
        int fd = read_table(store, identity, rows[i] - base, table);
        if (!(has_all = fd >= 0))
            break;
        note_use(store, fd);
        for (; has_all && i < count && (rows[i] - base) / RF_RECORDS_A_FILE == file; i++) {
            slot s = table[(rows[i] - base) % RF_RECORDS_A_FILE];
            if ((has_all = s.size))
                rf_os_advise_needed(fd, s.offset, rf_min(s.size, RF_MIB(32)));
        }
        close(fd);
    }
    if (!has_all)
        rf_count(&store->misses, 1);
    return has_all;
}

uint64_t rf_frame_store_read(rf_frame_store *store, rf_digest identity, uint64_t row, void *out,
                             uint64_t capacity)
{
    int fd = open_file(store, identity, row, O_RDONLY);
    if (fd < 0)
        return 0;
    slot s = {0};
    rf_os_advise_random(fd);
    bool is_good = pread(fd, &s, sizeof s, slot_offset(row)) == sizeof s && s.size <= capacity &&
                   rf_within(s.offset, s.size, INT64_MAX) &&
                   pread(fd, out, s.size, (off_t)s.offset) == (ssize_t)s.size &&
                   checksum_of(identity, row, out, s.size) == s.checksum;
    close(fd);
    /* Damage seldom keeps to one record. The ledger counts the file until the next survey. */
    if (!is_good && s.size)
        unlinkat(store->folder, name_of(identity, row).chars, 0);
    return is_good ? s.size : 0;
}

/* Under the lock: makes the file longer by the record, whose offset it sets. Gives a descriptor, or
 * -1. */
static int make_place(rf_frame_store *store, const rf_file_lock *lock, rf_digest identity,
                      uint64_t row, slot *s)
{
    struct stat info = {0};
    slot found = {0};
    int fd = open_file(store, identity, row, O_RDWR);
    bool is_needed =
        fd < 0 || (fstat(fd, &info) == 0 &&
                   pread(fd, &found, sizeof found, slot_offset(row)) >= 0 && !found.size);
    uint64_t size = (uint64_t)info.st_size;
    s->offset = rf_max(size, TABLE_BYTES);
    if (fd >= 0 && is_needed) /* so that it is not among those that make way */
        note_use(store, fd);
    bool fits = is_needed && rf_frame_folder_charge(store, lock,
                                                    rf_frame_file_cost(s->offset + s->size) -
                                                        (fd < 0 ? 0 : rf_frame_file_cost(size)));
    if (fits && fd < 0)
        fd = open_file(store, identity, row, O_RDWR | O_CREAT);
    if (fits && fd >= 0 && ftruncate(fd, (off_t)(s->offset + s->size)) == 0)
        return fd;
    if (fits) {
        store->is_full = true;
        store->may_evict = false;
    }
    if (fd >= 0)
        close(fd);
    return -1;
}

bool rf_frame_store_write(rf_frame_store *store, rf_digest identity, uint64_t row, const void *data,
                          uint64_t size)
{
    rf_file_lock lock;
    slot s = {.size = size, .checksum = checksum_of(identity, row, data, size)};
    if (!rf_frame_store_accepts(store))
        return false;
    bool is_written = false;
    if (rf_frame_folder_lock(store, &lock)) {
        int fd = make_place(store, &lock, identity, row, &s);
        rf_os_unlock(&lock);
        if (fd < 0)
            return false;
        is_written = pwrite(fd, data, size, (off_t)s.offset) == (ssize_t)size &&
                     pwrite(fd, &s, sizeof s, slot_offset(row)) == sizeof s;
        close(fd);
    }
    if (!is_written) { /* the disk is full or failing, so this run tries no more */
        store->is_full = true;
        store->may_evict = false;
    }
    return is_written;
}
