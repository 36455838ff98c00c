/* A deflate stream can only be read from its start. So the first use inflates it all once, checks
 * its CRC and keeps a copy of the inflater at the start of each span: 4% of the member's size. */
#define ZLIB_CONST
#include <zlib.h>

#include "format/wire/zip.h"

#define READ_BYTES RF_KIB(256)

typedef struct rf_zip_marks {
    size_t count;
    z_stream streams[];
} marks;

static void *allocate(void *user, unsigned count, unsigned size)
{
    return rf_malloc((size_t)count * size);
}

static void release(void *user, void *data)
{
    rf_free(data);
}

static rf_status begin(z_stream *stream, rf_error *err)
{
    *stream = (z_stream){.zalloc = allocate, .zfree = release};
    return inflateInit2(stream, -MAX_WBITS) == Z_OK ? RF_OK : rf_no_memory(err);
}

static rf_status damaged(int code, rf_error *err)
{
    return code == Z_MEM_ERROR ? rf_no_memory(err)
                               : rf_fail(err, RF_ERR_CORRUPT, "the deflated data is damaged");
}

/* Ends the stream. */
static rf_status inflate_all(z_stream *stream, rf_cursor in, uint8_t *out, size_t size,
                             rf_error *err)
{
    stream->next_in = in.at;
    stream->avail_in = (unsigned)rf_min(in.left, UINT32_MAX);
    stream->next_out = out;
    stream->avail_out = (unsigned)size;
    int code = inflate(stream, Z_SYNC_FLUSH);
    bool is_full = !stream->avail_out;
    inflateEnd(stream);
    return is_full ? RF_OK : damaged(code, err);
}

static void free_marks(marks *all)
{
    for (size_t i = 0; all && i < all->count; i++)
        inflateEnd(&all->streams[i]);
    rf_free(all);
}

void rf_zip_member_close(rf_zip_member *member)
{
    free_marks(member->marks);
    rf_source_release(member->source);
}

rf_status rf_zip_member_head(const rf_zip_member *member, rf_index_reader *index, uint8_t *out,
                             size_t size, rf_error *err)
{
    rf_cursor in;
    z_stream stream;
    RF_TRY(rf_index_get(index, member->source, member->offset,
                        member->is_deflated ? rf_min(member->stored_size, 2 * size + 1024) : size,
                        &in, err));
    if (!member->is_deflated) {
        memcpy(out, in.at, size);
        return RF_OK;
    }
    RF_TRY(begin(&stream, err));
    return inflate_all(&stream, in, out, size, err);
}

static rf_status scan(const rf_zip_member *member, rf_index_reader *index, z_stream *stream,
                      uint8_t *buffers, marks *all, rf_error *err)
{
    uLong crc = 0;
    while (stream->total_out < member->size) {
        if (stream->total_out == all->count * RF_ZIP_SPAN_BYTES) {
            if (inflateCopy(&all->streams[all->count], stream) != Z_OK)
                return rf_no_memory(err);
            all->count++;
        }
        if (!stream->avail_in && stream->total_in < member->stored_size) {
            stream->next_in = buffers;
            stream->avail_in = (unsigned)rf_min(READ_BYTES, member->stored_size - stream->total_in);
            RF_TRY(rf_index_read(index,
                                 (rf_read){.source = member->source,
                                           .offset = member->offset + stream->total_in,
                                           .size = stream->avail_in,
                                           .dest = buffers},
                                 err));
        }
        uint64_t end = rf_min(all->count * RF_ZIP_SPAN_BYTES, member->size);
        uint8_t *out = stream->next_out = buffers + READ_BYTES;
        stream->avail_out = (unsigned)rf_min(READ_BYTES, end - stream->total_out);
        int code = inflate(stream, Z_SYNC_FLUSH);
        crc = crc32(crc, out, (unsigned)(stream->next_out - out));
        if (code != Z_OK && stream->total_out < member->size)
            return damaged(code, err);
    }
    return crc == member->crc
               ? RF_OK
               : rf_fail(err, RF_ERR_CORRUPT, "the data is damaged: its CRC is wrong");
}

static rf_status make_marks(const rf_zip_member *member, rf_index_reader *index, rf_error *err)
{
    RF_TRY(rf_index_block(index));
    z_stream stream;
    RF_TRY(begin(&stream, err));
    marks *all =
        rf_calloc(1, sizeof *all + rf_ceil_div(member->size, RF_ZIP_SPAN_BYTES) * sizeof stream);
    uint8_t *buffers = rf_malloc(2 * READ_BYTES);
    rf_status status =
        all && buffers ? scan(member, index, &stream, buffers, all, err) : rf_no_memory(err);
    inflateEnd(&stream);
    rf_free(buffers);
    marks *none = NULL;
    if (status != RF_OK ||
        !atomic_compare_exchange_strong(&((rf_zip_member *)member)->marks, &none, all))
        free_marks(all);
    return status;
}

static rf_status get_span(const rf_zip_member *member, rf_index_reader *index, uint64_t span,
                          rf_cursor *out, rf_error *err)
{
    rf_key key = {member->source->id, (uint64_t)1 << 63 | member->offset, span};
    rf_status status = rf_index_find(index, key, out, err);
    if (status != RF_ABSENT)
        return status;
    if (!member->marks)
        RF_TRY(make_marks(member, index, err));
    marks *all = member->marks;
    uint64_t from = all->streams[span].total_in;
    uint64_t to = span + 1 < all->count ? all->streams[span + 1].total_in : member->stored_size;
    size_t size = rf_min(RF_ZIP_SPAN_BYTES, member->size - span * RF_ZIP_SPAN_BYTES);
    rf_cursor in;
    uint8_t *data;
    z_stream stream;
    RF_TRY(rf_index_get(index, member->source, member->offset + from, to - from, &in, err));
    RF_TRY(rf_index_create(index, key, size, &data, err));
    status = inflateCopy(&stream, &all->streams[span]) == Z_OK
                 ? inflate_all(&stream, in, data, size, err)
                 : rf_no_memory(err);
    if (status == RF_OK)
        rf_index_publish(index);
    else
        rf_index_unpin(index, index->pins.count - 1);
    *out = rf_cursor_over(data, size);
    return status;
}

rf_status rf_zip_member_plan(const rf_zip_member *member, rf_plan *plan, uint64_t offset,
                             uint64_t size, rf_error *err)
{
    if (!member->is_deflated)
        return rf_plan_range(
            plan,
            (rf_range){.source = member->source, .offset = member->offset + offset, .size = size},
            err);
    for (uint64_t here; size; offset += here, size -= here) {
        rf_cursor span;
        RF_TRY(get_span(member, plan->index, offset / RF_ZIP_SPAN_BYTES, &span, err));
        rf_take(&span, offset % RF_ZIP_SPAN_BYTES);
        here = rf_min(size, span.left);
        RF_TRY(rf_plan_pinned(plan, span.at, here, 0, err));
    }
    return RF_OK;
}
