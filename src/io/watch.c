#include "io/watch.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/limits.h"
#include "base/xxh3.h"
#include "io/backend.h"
#include "io/index_reader.h"

#define WITNESS_BYTES RF_KIB(16)
/* A writer that is flushing has its metadata half written for a moment. */
#define MOST_LOOKS 6
#define FIRST_REST_MS 10

static _Atomic uint64_t changes;

uint64_t rf_file_changes(void)
{
    return changes;
}

uint64_t rf_watch_stamp(uint64_t size, uint64_t modified_ns)
{
    return rf_hash_add(size, modified_ns) | 1;
}

void rf_source_note_bytes(const rf_source *source, rf_witness_kind kind, uint64_t offset,
                          const uint8_t *data, uint64_t size)
{
    rf_watch *watch = (rf_watch *)&source->watch;
    uint8_t number = atomic_load_explicit(&watch->taken[kind], memory_order_relaxed);
    if (number == RF_WITNESSES || watch->is_off || rf_source_is_remote(source) ||
        !atomic_compare_exchange_strong(&watch->taken[kind], &number, number + 1))
        return;
    /* The middle of a frame says more than its edge. */
    uint64_t length = rf_min(size, WITNESS_BYTES), skip = (size - length) / 2;
    rf_witness *witness = &watch->witnesses[kind][number];
    witness->offset = offset + skip;
    witness->digest = (uint32_t)rf_xxh3(data + skip, length, 0);
    witness->size = (uint32_t)length;
}

rf_status rf_source_add_place(rf_source *source, rf_reopen_fn *reopen, uint64_t digest,
                              uint64_t rows, rf_error *err)
{
    rf_array_place place = {digest, rows};
    if (rf_source_is_remote(source))
        return RF_OK;
    source->watch.reopen = reopen;
    return RF_VEC_APPEND(source->watch.places, &place, 1) ? RF_OK : rf_no_memory(err);
}

static bool witnesses_agree(const rf_watch *watch, int fd)
{
    for (int kind = watch->reopen ? RF_OF_ROWS : RF_OF_INDEX; kind <= RF_OF_ROWS; kind++) {
        for (size_t i = 0; i < RF_WITNESSES; i++) {
            const rf_witness *witness = &watch->witnesses[kind][i];
            uint8_t bytes[WITNESS_BYTES];
            size_t size = witness->size;
            if (size && (pread(fd, bytes, size, (off_t)witness->offset) != (ssize_t)size ||
                         (uint32_t)rf_xxh3(bytes, size, 0) != witness->digest))
                return false;
        }
    }
    return true;
}

/* Without one, a longer file may just as well be another. */
static bool has_witness(const rf_watch *watch)
{
    return watch->witnesses[RF_OF_INDEX][0].size || watch->witnesses[RF_OF_ROWS][0].size;
}

static int by_digest(const void *a, const void *b)
{
    uint64_t x = ((const rf_array_place *)a)->digest, y = ((const rf_array_place *)b)->digest;
    return (x > y) - (x < y);
}

static bool places_agree(const rf_watch *old, rf_watch *fresh)
{
    size_t count = fresh->places.count;
    if (!count)
        return false;
    qsort(fresh->places.items, count, sizeof(rf_array_place), by_digest);
    for (size_t i = 0; i < old->places.count; i++) {
        const rf_array_place *place = &old->places.items[i];
        const rf_array_place *found =
            bsearch(place, fresh->places.items, count, sizeof *place, by_digest);
        if (!found || found->rows < place->rows)
            return false;
    }
    return true;
}

/* With reads and a cache of its own, since any thread may be here. */
static rf_status read_places_again(const rf_source *source, bool *agree, rf_error *err)
{
    rf_io *io = NULL;
    rf_source *fresh = rf_source_create(NULL, "%s", rf_source_local_path(source));
    rf_status status = fresh ? rf_local_io_create(false, &io, err) : rf_no_memory(err);
    if (status == RF_OK) {
        rf_cache cache;
        rf_index_reader index;
        atomic_bool never = false;
        rf_cache_init(&cache);
        rf_index_init(&index, io, &cache, RF_MAX_INDEX_BYTES);
        index.may_block = true;
        index.cancelled = &never; /* this may be in a job */
        fresh->watch.is_off = true;
        fresh->version = source->version;
        status = source->watch.reopen(&index, fresh, err);
        rf_index_destroy(&index);
        rf_cache_destroy(&cache);
        io->ops->destroy(io);
    }
    *agree = status == RF_OK && places_agree(&source->watch, &fresh->watch);
    if (*agree)
        ((rf_source *)source)->watch.never_moves_rows = fresh->watch.never_moves_rows;
    rf_source_release(fresh);
    return status == RF_ERR_NOMEM ? status : RF_OK;
}

/* Sets `is_harmless` if what was read before still holds. */
static rf_status judge_change(const rf_source *source, int fd, uint64_t size, bool *is_harmless,
                              rf_error *err)
{
    const rf_watch *watch = &source->watch;
    for (int look = 0; !*is_harmless && look < MOST_LOOKS; look++) {
        if (look)
            poll(NULL, 0, FIRST_REST_MS << look);
        if (!witnesses_agree(watch, fd))
            break;
        if (!watch->reopen) {
            *is_harmless = size == source->size || (size > source->size && has_witness(watch));
            break;
        }
        RF_TRY(read_places_again(source, is_harmless, err));
    }
    return RF_OK;
}

rf_status rf_source_check(const rf_source *source, int fd, rf_error *err)
{
    rf_source *noted = (rf_source *)source;
    struct stat info;
    if (source->watch.is_off)
        return RF_OK;
    if (fstat(fd, &info) != 0)
        return rf_fail_errno(err, errno, source->path);
    uint64_t size = (uint64_t)info.st_size;
    uint64_t stamp = rf_watch_stamp(size, rf_ns_of(info.st_mtim));
    if (stamp == source->watch.stamp && !source->watch.is_rewritten)
        return RF_OK;
    bool is_harmless = false;
    if (!source->watch.is_rewritten)
        RF_TRY(judge_change(source, fd, size, &is_harmless, err));
    if (!is_harmless) {
        noted->watch.is_rewritten = true;
        /* Not as damage, which a loader may be told to pass over. */
        return size < source->size && !source->watch.reopen
                   ? rf_source_fail_shrunk(source, err)
                   : rf_fail(err, RF_ERR_IO, "%s: the file was rewritten while in use",
                             source->path);
    }
    /* Only a format that reads its metadata again may find more of it past the old end. */
    if (source->watch.reopen)
        rf_raise(&noted->size, size);
    noted->pages_id = rf_unique_id();
    changes += !source->watch.never_moves_rows;
    noted->watch.stamp = stamp;
    return RF_OK;
}
