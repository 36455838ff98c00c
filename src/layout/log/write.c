/* Adds one episode to a log. Any number of threads and processes may, each in turn under a lock.
 * The bytes are made durable, and then the entry that commits them. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "layout/log/log.h"
#include "os/system.h"
#include "transaction/guards.h"

/* So much is encoded before the lock is taken, so that collectors seldom wait for each other. */
#define GATHERED_BYTES RF_MIB(8)
/* A buffer's files hold up to one such part more than its capacity. */
#define SEGMENTS 16

typedef struct target {
    rf_log_header header;
    uint64_t *entry;       /* with offsets from the episode's start, until it is committed */
    uint64_t *other_entry; /* that has been read */
    size_t *columns;       /* each field's place in the header */
    size_t field;          /* that is being put; SIZE_MAX before the first */
    rf_log_words offsets;  /* of its values so far */
    rf_byte_vec gathered;
    uint64_t written; /* of the episode, before those */

    bool is_locked, is_committed;
    rf_file_lock lock;
    rf_log_words segments;
    int data, index;
    uint64_t episodes, start; /* that the last segment has, and the end of their bytes */
} target;

static rf_status write_at(int fd, const void *data, size_t size, uint64_t offset, const char *path,
                          rf_error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = pwrite(fd, (const uint8_t *)data + done, size - done, (off_t)(offset + done));
        if (put < 0 && errno != EINTR)
            return rf_fail_errno(err, errno, path);
        done += put > 0 ? (size_t)put : 0;
    }
    return RF_OK;
}

/* By name, since collectors may give their columns in any order. */
static rf_status match_columns(const rf_transaction *t, const rf_log_header *own, rf_error *err)
{
    target *l = t->target;
    const json_t *wanted = json_object_get(own->tree, "columns"),
                 *there = json_object_get(l->header.tree, "columns");
    for (size_t k = 0, i = 0; k < t->fields->count; k++) {
        if (t->fields->items[k].treatment == RF_DROP)
            continue;
        size_t place = 0;
        while (place < json_array_size(there) &&
               !json_equal(json_array_get(there, place), json_array_get(wanted, i)))
            place++;
        if (place == json_array_size(there))
            return rf_fail(err, RF_ERR_ARGUMENT,
                           "%s: the episodes that it has lack '%s', or have it with another type, "
                           "shape or codec",
                           t->path.chars, t->fields->items[k].name);
        l->columns[k] = place;
        i++;
    }
    if (json_array_size(there) == json_array_size(wanted))
        return RF_OK;
    return rf_fail(err, RF_ERR_ARGUMENT, "%s: the episodes that it has have %zu columns, not %zu",
                   t->path.chars, json_array_size(there), json_array_size(wanted));
}

static rf_status take_lock(const rf_transaction *t, rf_error *err)
{
    target *l = t->target;
    rf_path path = rf_path_of("%s/" RF_LOG_LOCK, t->path.chars);
    if (!l->is_locked && rf_os_lock(path.chars, O_CREAT | O_NOFOLLOW, 0666, true, &l->lock) != 0)
        return rf_fail_errno(err, errno, path.chars);
    l->is_locked = true;
    return RF_OK;
}

static rf_status find_header(const rf_transaction *t, const rf_log_header *own, rf_error *err)
{
    target *l = t->target;
    rf_status status = rf_log_header_read(t->path.chars, &l->header, err);
    if (status != RF_ABSENT)
        return status;
    if (t->stage) /* a buffer's folder is made with the buffer, and must not come back */
        RF_TRY(rf_make_folder(t->path.chars, err));
    RF_TRY(rf_sync(rf_path_parent(t->path.chars).chars, err));
    RF_TRY(take_lock(t, err));
    if (!rf_has_entry(t->path.chars, RF_LOG_HEADER))
        RF_TRY(rf_log_header_write(t->path.chars, own, err));
    status = rf_log_header_read(t->path.chars, &l->header, err);
    return status == RF_ABSENT ? rf_fail_errno(err, ENOENT, t->path.chars) : status;
}

static rf_status log_begin(rf_transaction *t, rf_error *err)
{
    target *l = t->target = rf_calloc(1, sizeof *l);
    if (!l)
        return rf_no_memory(err);
    l->data = l->index = -1;
    l->field = SIZE_MAX;
    l->columns = rf_calloc(t->fields->count, sizeof *l->columns);
    rf_log_header own;
    rf_status status = rf_log_header_make(t, &own, err);
    if (status == RF_OK)
        status = l->columns ? find_header(t, &own, err) : rf_no_memory(err);
    if (status == RF_OK)
        status = match_columns(t, &own, err);
    rf_log_header_free(&own);
    RF_TRY(status);
    l->entry = rf_calloc(rf_log_entry_words(&l->header), sizeof *l->entry);
    l->other_entry = rf_calloc(rf_log_entry_words(&l->header), sizeof *l->entry);
    return l->entry && l->other_entry ? RF_OK : rf_no_memory(err);
}

/* NULL unless it is whole. */
static const uint64_t *read_entry(const target *l, int fd, uint64_t number)
{
    size_t words = rf_log_entry_words(&l->header), size = words * sizeof *l->entry;
    uint64_t *entry = l->other_entry;
    return entry && pread(fd, entry, size, (off_t)(number * size)) == (ssize_t)size &&
                   entry[words - 1] == rf_log_entry_checksum(entry, words)
               ? entry
               : NULL;
}

static void close_segment(target *l)
{
    if (l->data >= 0)
        close(l->data);
    if (l->index >= 0)
        close(l->index);
    l->data = l->index = -1;
}

/* Finds the end of what is committed in it. */
static rf_status open_segment(const rf_transaction *t, uint64_t first, rf_error *err)
{
    target *l = t->target;
    int flags = O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW;
    struct stat info;
    close_segment(l);
    if ((l->data = open(rf_log_segment_path(t->path.chars, first, "data").chars, flags, 0666)) <
            0 ||
        (l->index = open(rf_log_segment_path(t->path.chars, first, "index").chars, flags, 0666)) <
            0 ||
        fstat(l->index, &info) != 0)
        return rf_fail_errno(err, errno, t->path.chars);
    l->episodes = (uint64_t)info.st_size / (rf_log_entry_words(&l->header) * sizeof *l->entry);
    if (l->episodes && !read_entry(l, l->index, l->episodes - 1))
        l->episodes--;
    const uint64_t *last = l->episodes ? read_entry(l, l->index, l->episodes - 1) : NULL;
    if (l->episodes && !last)
        return rf_fail(err, RF_ERR_CORRUPT, "%s: its last entries are damaged", t->path.chars);
    l->start = last ? last[RF_ENTRY_END] : 0;
    if (last)
        l->entry[RF_ENTRY_ROWS_BEFORE] = last[RF_ENTRY_ROWS_BEFORE] + last[RF_ENTRY_ROWS];
    return RF_OK;
}

/* Opens the segment that the episode goes to. */
static rf_status find_end(const rf_transaction *t, rf_error *err)
{
    target *l = t->target;
    rf_log_words *segments = &l->segments;
    uint64_t next = 0;
    RF_TRY(take_lock(t, err));
    RF_TRY(rf_log_list_segments(t->path.chars, segments, err));
    /* The last may have been begun by a collector that died. */
    for (; segments->count; segments->count--) {
        RF_TRY(open_segment(t, segments->items[segments->count - 1], err));
        if (!l->episodes)
            continue;
        const uint64_t *first = read_entry(l, l->index, 0);
        uint64_t rows = l->entry[RF_ENTRY_ROWS_BEFORE] - (first ? first[RF_ENTRY_ROWS_BEFORE] : 0);
        if (!l->header.capacity || rows < l->header.capacity / SEGMENTS)
            return RF_OK;
        next = segments->items[segments->count - 1] + l->episodes;
        break;
    }
    if (!RF_VEC_APPEND(*segments, &next, 1))
        return rf_no_memory(err);
    RF_TRY(open_segment(t, next, err));
    return rf_sync(t->path.chars, err);
}

static rf_status flush(const rf_transaction *t, rf_bytes more, rf_error *err)
{
    target *l = t->target;
    if (l->data < 0)
        RF_TRY(find_end(t, err));
    rf_bytes parts[] = {{l->gathered.items, l->gathered.count}, more};
    for (size_t i = 0; i < RF_COUNT_OF(parts); l->written += parts[i++].size)
        RF_TRY(write_at(l->data, parts[i].data, parts[i].size, l->start + l->written, t->path.chars,
                        err));
    l->gathered.count = 0;
    return RF_OK;
}

static uint64_t *place_of_field(const target *l)
{
    return l->entry + RF_ENTRY_COLUMNS + 2 * l->columns[l->field];
}

static rf_status add_bytes(const rf_transaction *t, const void *data, size_t size, rf_error *err)
{
    target *l = t->target;
    place_of_field(l)[1] += size;
    if (l->gathered.count + size > (l->data < 0 ? GATHERED_BYTES : RF_KIB(64)))
        return flush(t, (rf_bytes){data, size}, err);
    return RF_VEC_APPEND(l->gathered, data, size) ? RF_OK : rf_no_memory(err);
}

static rf_status end_field(const rf_transaction *t, rf_error *err)
{
    target *l = t->target;
    size_t count = l->offsets.count;
    l->offsets.count = 0;
    return count ? add_bytes(t, l->offsets.items, count * sizeof(uint64_t), err) : RF_OK;
}

static rf_status add_file(const rf_transaction *t, const char *path, rf_error *err)
{
    uint8_t bytes[RF_KIB(64)];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    rf_status status = fd < 0 ? rf_fail_errno(err, errno, path) : RF_OK;
    for (ssize_t got; status == RF_OK && (got = read(fd, bytes, sizeof bytes));)
        status = got > 0 ? add_bytes(t, bytes, (size_t)got, err) : rf_fail_errno(err, errno, path);
    if (fd >= 0)
        close(fd);
    return status;
}

static rf_status log_put(rf_transaction *t, const rf_piece *piece, rf_error *err)
{
    target *l = t->target;
    if (piece->field != l->field) {
        RF_TRY(end_field(t, err));
        l->field = piece->field;
        place_of_field(l)[0] = l->written + l->gathered.count;
    }
    if (piece->video)
        return add_file(t, piece->video, err);
    const rf_log_column *column = &l->header.columns.items[l->columns[l->field]];
    rf_values values = piece->values;
    uint64_t count = column->form == RF_LOG_ARRAY ? 0 : values.rows;
    if (column->form == RF_LOG_VALUES)
        count *= rf_product(column->like.shape, column->like.ndim);
    bool ok = !count || l->offsets.count || RF_VEC_APPEND(l->offsets, &(uint64_t){0}, 1);
    for (uint64_t i = 1; ok && i <= count; i++) {
        /* Lists of any length may all be given with one. */
        uint64_t end = values.offsets ? values.offsets[i] : values.bytes / count * i;
        ok = RF_VEC_APPEND(l->offsets, &(uint64_t){place_of_field(l)[1] + end}, 1);
    }
    return ok ? add_bytes(t, values.data, values.bytes, err) : rf_no_memory(err);
}

static rf_status log_end_episode(rf_transaction *t, uint64_t rows, rf_error *err)
{
    ((target *)t->target)->entry[RF_ENTRY_ROWS] = rows;
    return end_field(t, err);
}

/* The episode is stored by now, so whatever cannot be removed is left for the next. */
static void evict(const rf_transaction *t)
{
    const target *l = t->target;
    uint64_t rows = l->entry[RF_ENTRY_ROWS_BEFORE] + l->entry[RF_ENTRY_ROWS];
    for (size_t i = 0; l->header.capacity && i + 1 < l->segments.count; i++) {
        const uint64_t *firsts = &l->segments.items[i];
        rf_path index = rf_log_segment_path(t->path.chars, firsts[0], "index");
        int fd = open(index.chars, O_RDONLY | O_CLOEXEC);
        const uint64_t *last = fd >= 0 ? read_entry(l, fd, firsts[1] - firsts[0] - 1) : NULL;
        if (fd >= 0)
            close(fd);
        if (!last || rows - last[RF_ENTRY_ROWS_BEFORE] <= l->header.capacity)
            return;
        unlink(index.chars);
        unlink(rf_log_segment_path(t->path.chars, firsts[0], "data").chars);
    }
}

static rf_status log_commit(rf_transaction *t, rf_error *err)
{
    target *l = t->target;
    size_t words = rf_log_entry_words(&l->header), size = words * sizeof *l->entry;
    RF_TRY(flush(t, (rf_bytes){0}, err));
    for (size_t k = 0; k < l->header.columns.count; k++)
        l->entry[RF_ENTRY_COLUMNS + 2 * k] += l->start;
    l->entry[RF_ENTRY_END] = l->start + l->written;
    if (rf_os_random(&l->entry[RF_ENTRY_SALT], sizeof *l->entry) != 0 ||
        rf_os_sync_data(l->data) != 0)
        return rf_fail_errno(err, errno, t->path.chars);
    l->entry[words - 1] = rf_log_entry_checksum(l->entry, words);
    RF_TRY(write_at(l->index, l->entry, size, l->episodes * size, t->path.chars, err));
    l->is_committed = true; /* readers may have seen it */
    if (rf_os_sync_data(l->index) != 0)
        return rf_fail_errno(err, errno, t->path.chars);
    evict(t);
    return RF_OK;
}

static void log_destroy(rf_transaction *t)
{
    target *l = t->target;
    if (l->data >= 0 && l->written && !l->is_committed) {
        int ignored = ftruncate(l->data, (off_t)l->start); /* a full disk gets its space back */
        (void)ignored;
    }
    close_segment(l);
    if (l->is_locked)
        rf_os_unlock(&l->lock);
    rf_log_header_free(&l->header);
    rf_free(l->entry);
    rf_free(l->other_entry);
    rf_free(l->columns);
    rf_free(l->offsets.items);
    rf_free(l->gathered.items);
    rf_free(l->segments.items);
    rf_free(l);
}

static bool log_is_reserved(const rf_field *f)
{
    return false;
}

static rf_treatment log_fit(rf_field *f)
{
    return f->given.row_bytes ? RF_AS_GIVEN : RF_DROP;
}

const rf_target_ops rf_log_ops = {
    .layout = RF_LOG_LAYOUT,
    .is_reserved = log_is_reserved,
    .fit = log_fit,
    .begin = log_begin,
    .put = log_put,
    .end_episode = log_end_episode,
    .commit = log_commit,
    .destroy = log_destroy,
};

bool rf_log_owns(const char *name)
{
    const char *const others[] = {RF_LOG_HEADER, RF_LOG_HEADER ".new", RF_LOG_LOCK};
    const char *kind = name + strspn(name, "0123456789");
    return kind > name ? strcmp(kind, ".index") == 0 || strcmp(kind, ".data") == 0
                       : rf_has_name(others, RF_COUNT_OF(others), name);
}

static bool owns_entry(const void *unused, const char *name, const rf_walk_entry *entry)
{
    return S_ISREG(entry->info.st_mode) && rf_log_owns(name);
}

rf_status rf_log_check_all_owned(const char *folder, rf_error *err)
{
    return rf_check_all_owned(folder, owns_entry, NULL, err);
}
