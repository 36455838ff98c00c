#include "io/window.h"

/* Local bytes are worked on while they are in the core's cache. Remote ones each cost a request. */
#define LOCAL_AHEAD_BYTES RF_KIB(64)
#define REMOTE_AHEAD_BYTES RF_MIB(8)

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
        RF_TRY(rf_index_read(w->reader, read, err));
    }
    *out = rf_cursor_over(w->bytes.items + (offset - w->offset), size);
    return RF_OK;
}
