/* Which episodes a log has, and where their bytes lie. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/xxh3.h"
#include "layout/log/log.h"

#define MOST_INDEX_BYTES RF_MIB(1024)
/* A buffer's oldest segments may go while it is being opened. */
#define MOST_TRIES 8

uint64_t rf_log_entry_checksum(const uint64_t *entry, size_t words)
{
    return rf_xxh3(entry, (words - 1) * sizeof *entry, 0);
}

static bool column_fits(const rf_log_column *column, uint64_t rows, uint64_t size)
{
    rows = column->per_episode ? 1 : rows;
    if (column->form == RF_LOG_ARRAY)
        return size == rf_mul(rows, column->like.row_bytes);
    if (column->form == RF_LOG_VALUES)
        rows = rf_mul(rows, rf_product(column->like.shape, column->like.ndim));
    return column->form == RF_LOG_VIDEO || size >= rf_mul(rf_add(rows, 1), sizeof(uint64_t));
}

static bool entry_fits(const uint64_t *entry, const rf_log_header *header)
{
    bool fits = entry[RF_ENTRY_ROWS] && entry[RF_ENTRY_ROWS] <= INT32_MAX;
    for (size_t k = 0; k < header->columns.count; k++) {
        const uint64_t *place = entry + RF_ENTRY_COLUMNS + 2 * k;
        fits &= rf_within(place[0], place[1], entry[RF_ENTRY_END]) &&
                column_fits(&header->columns.items[k], entry[RF_ENTRY_ROWS], place[1]);
    }
    return fits;
}

rf_status rf_log_index_parse(rf_cursor bytes, const rf_log_header *header, rf_log_words *entries,
                             rf_error *err)
{
    size_t words = rf_log_entry_words(header), size = words * sizeof(uint64_t);
    for (size_t number = 0; bytes.left >= size; number++) {
        size_t start = entries->count;
        if (!RF_VEC_APPEND(*entries, rf_take(&bytes, size), words))
            return rf_no_memory(err);
        const uint64_t *entry = entries->items + start;
        bool is_whole = entry[words - 1] == rf_log_entry_checksum(entry, words);
        if (is_whole && entry_fits(entry, header))
            continue;
        entries->count = start;
        if (is_whole || bytes.left)
            return rf_fail(err, RF_ERR_CORRUPT, "entry %zu is damaged", number);
    }
    return RF_OK;
}

rf_path rf_log_segment_path(const char *folder, uint64_t first, const char *kind)
{
    return rf_path_of("%s/%" PRIu64 ".%s", folder, first, kind);
}

rf_status rf_log_list_segments(const char *folder, rf_log_words *firsts, rf_error *err)
{
    rf_names names = {0};
    rf_status status = rf_list_folder(folder, &names, err);
    rf_names_sort(&names);
    for (size_t i = 0; status == RF_OK && i < names.count; i++) {
        char *end;
        uint64_t first = strtoull(names.items[i], &end, 10);
        if (end > names.items[i] && strcmp(end, ".index") == 0 && first <= RF_MAX_ROWS &&
            !RF_VEC_APPEND(*firsts, &first, 1))
            status = rf_no_memory(err);
    }
    rf_names_free(&names);
    return status;
}

static rf_status read_index(const char *path, rf_log *log, rf_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return rf_fail_errno(err, errno, path);
    struct stat info;
    uint64_t size = fstat(fd, &info) == 0 ? (uint64_t)info.st_size : 0;
    uint8_t *bytes = size <= MOST_INDEX_BYTES ? rf_malloc(size) : NULL;
    ssize_t got = bytes ? read(fd, bytes, size) : 0;
    rf_status status = size > MOST_INDEX_BYTES
                           ? rf_fail(err, RF_ERR_UNSUPPORTED, "it is over 1 GiB")
                       : !bytes  ? rf_no_memory(err)
                       : got < 0 ? rf_fail_errno(err, errno, path)
                                 : rf_log_index_parse(rf_cursor_over(bytes, (size_t)got),
                                                      &log->header, &log->entries, err);
    close(fd);
    rf_free(bytes);
    if (status != RF_OK)
        rf_error_name_file(err, path);
    return status;
}

/* The index comes first, so that the data is seen to be at least as long as that says. */
static rf_status add_segment(const char *folder, uint64_t first, rf_log *log, rf_error *err)
{
    uint64_t before = log->episodes;
    RF_TRY(read_index(rf_log_segment_path(folder, first, "index").chars, log, err));
    log->episodes = log->entries.count / rf_log_entry_words(&log->header);
    if (log->episodes == before)
        return RF_OK;
    log->first_number = before ? log->first_number : first;
    if (first != log->first_number + before || (!log->header.capacity && log->first_number))
        return rf_fail(err, RF_ERR_CORRUPT, "%s: the episodes before %" PRIu64 " are missing",
                       folder, first);
    rf_source *data =
        rf_source_create(NULL, "%s", rf_log_segment_path(folder, first, "data").chars);
    if (!data || !RF_VEC_APPEND(log->segments, &(rf_log_segment){.data = data}, 1)) {
        rf_source_release(data);
        return rf_no_memory(err);
    }
    data->watch.is_off = true; /* it grows all the time, and what it has never changes */
    RF_TRY(rf_source_hold(data, err));
    for (uint64_t e = before; e < log->episodes; e++)
        if (rf_log_entry(log, e)[RF_ENTRY_END] > data->size)
            return rf_fail(err, RF_ERR_TRUNCATED, "%s: it is shorter than its index says",
                           data->path);
    if (log->header.is_in_memory)
        log->segments.items[log->segments.count - 1].mapping = rf_log_map(data);
    return RF_VEC_APPEND(log->segment_ends, &log->episodes, 1) ? RF_OK : rf_no_memory(err);
}

static rf_status fill(const char *folder, rf_log *log, rf_error *err)
{
    rf_log_words firsts = {0};
    RF_TRY(rf_log_header_read(folder, &log->header, err));
    rf_status status = rf_log_list_segments(folder, &firsts, err);
    for (size_t i = 0; status == RF_OK && i < firsts.count; i++)
        status = add_segment(folder, firsts.items[i], log, err);
    rf_free(firsts.items);
    RF_TRY(status);
    if (!RF_VEC_APPEND(log->ends, NULL, log->episodes))
        return rf_no_memory(err);
    for (uint64_t e = 0, rows = 0; e < log->episodes; e++)
        log->ends.items[e] = rows += rf_log_entry(log, e)[RF_ENTRY_ROWS];
    return RF_OK;
}

rf_status rf_log_open(const char *folder, rf_log **out, rf_error *err)
{
    rf_status status = RF_ERR_NOT_FOUND;
    for (int tries = 0; status == RF_ERR_NOT_FOUND && tries < MOST_TRIES; tries++) {
        rf_log *log = rf_calloc(1, sizeof *log);
        if (!log)
            return rf_no_memory(err);
        log->refs = 1;
        if ((status = fill(folder, log, err)) == RF_OK)
            *out = log;
        else
            rf_log_release(log);
    }
    return status;
}

void rf_log_release(rf_log *log)
{
    if (!log || !rf_unref(&log->refs))
        return;
    for (size_t i = 0; i < log->segments.count; i++) {
        rf_log_unmap(log->segments.items[i].mapping);
        rf_source_release(log->segments.items[i].data);
    }
    rf_free(log->segments.items);
    rf_free(log->segment_ends.items);
    rf_free(log->entries.items);
    rf_free(log->ends.items);
    rf_log_header_free(&log->header);
    rf_free(log);
}
