#include "io/window.h"

#include <unistd.h>

#include "io/local/open_files.h"

/* Local bytes are worked on while they are in the core's cache. Remote ones each cost a request. */
#define LOCAL_AHEAD_BYTES RF_KIB(64)
#define REMOTE_AHEAD_BYTES RF_MIB(8)

/* The shared descriptors have the kernel's read-ahead turned off, which a scan needs. */
static rf_status read_in_order(rf_window_reader *w, rf_read read, rf_error *err)
{
    const rf_source *member = w->source;
    if (rf_source_is_remote(member) || member->deflated_size)
        return rf_index_read(w->reader, read, err);
    if (w->reader->cancelled && *w->reader->cancelled)
        return rf_fail(err, RF_ERR_CANCELLED, "stopped");
    read.source = member->outer ? member->outer : member;
    read.offset += member->offset_in_outer;
    if (!w->has_fd)
        RF_TRY(rf_source_open_fd(read.source, &w->fd, err));
    w->has_fd = true;
    return rf_open_file_read(&(rf_open_file){.fd = w->fd}, &read, 0, err);
}

void rf_window_end(rf_window_reader *w)
{
    if (w->has_fd)
        close(w->fd);
    rf_free(w->bytes.items);
}

rf_status rf_window_get(rf_window_reader *w, uint64_t offset, uint64_t size, rf_cursor *out,
                        rf_error *err)
{
    const rf_source *source = w->source;
    if (!rf_within(offset, size, source->size))
        return RF_ABSENT;
    size_t passed = offset - w->offset, kept = rf_sub(w->bytes.count, passed);
    if (kept < size || passed > w->bytes.count) {
        uint64_t ahead = rf_source_is_remote(source) ? REMOTE_AHEAD_BYTES : LOCAL_AHEAD_BYTES;
        uint64_t more = rf_min(size - kept + ahead, source->size - offset - kept);
        if (kept)
            memmove(w->bytes.items, w->bytes.items + passed, kept);
        w->bytes.count = kept;
        w->offset = offset;
        if (!RF_VEC_APPEND(w->bytes, NULL, more))
            return rf_no_memory(err);
        rf_read read = {
            .source = source, .offset = offset + kept, .size = more, .dest = w->bytes.items + kept};
        RF_TRY(read_in_order(w, read, err));
    }
    *out = rf_cursor_over(w->bytes.items + (offset - w->offset), size);
    return RF_OK;
}
