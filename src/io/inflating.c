#include "io/inflating.h"

#include <libdeflate.h>

#include "io/backend.h"

static rf_status inflate(const rf_source *member, const uint8_t *stored, uint8_t *out,
                         rf_error *err)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        return rf_no_memory(err);
    bool is_whole = libdeflate_deflate_decompress(inflater, stored, member->deflated_size, out,
                                                  member->size, NULL) == LIBDEFLATE_SUCCESS &&
                    libdeflate_crc32(0, out, member->size) == member->crc;
    libdeflate_free_decompressor(inflater);
    return is_whole
               ? RF_OK
               : rf_fail(err, RF_ERR_CORRUPT, "%s: its deflated data is damaged", member->path);
}

static rf_status load(rf_io *io, const rf_request *request, rf_inflated *last, rf_error *err)
{
    const rf_source *member = request->read.source;
    if (last->data && last->archive == member->outer->id &&
        last->offset == member->offset_in_outer && last->size == member->size)
        return RF_OK;
    if (request->cancelled && *request->cancelled)
        return rf_fail(err, RF_ERR_CANCELLED, "stopped");
    rf_free(last->data);
    *last = (rf_inflated){member->outer->id, member->offset_in_outer,
                          rf_malloc_for(RF_PURPOSE_SCRATCH, member->size), member->size};
    rf_read read = {.source = member->outer,
                    .offset = member->offset_in_outer,
                    .size = member->deflated_size,
                    .dest = rf_malloc_for(RF_PURPOSE_SCRATCH, member->deflated_size)};
    rf_status status = last->data && read.dest ? rf_io_try(io, &read, err) : rf_no_memory(err);
    if (status == RF_AGAIN)
        status = rf_io_read(io, &read, 1, request->cancelled, err);
    if (status == RF_OK)
        status = inflate(member, read.dest, last->data, err);
    rf_free(read.dest);
    if (status != RF_OK) {
        rf_free(last->data);
        last->data = NULL;
    }
    return status;
}

static void serve(void *user, size_t thread, rf_link *const *batch, size_t count)
{
    rf_io *io = user;
    rf_inflated *last = &io->inflating.last[thread];
    for (size_t i = 0; i < count; i++) {
        rf_request *request = RF_OUTER(batch[i], rf_request, link);
        const rf_read *read = &request->read;
        rf_error err;
        rf_status status = load(io, request, last, &err);
        if (status == RF_OK && !rf_within(read->offset, read->size, last->size))
            status = rf_source_fail_shrunk(read->source, &err);
        if (status == RF_OK && read->size)
            memcpy(read->dest, last->data + read->offset, read->size);
        rf_request_end(request, status == RF_OK ? NULL : &err);
    }
}

void rf_inflating_init(rf_io *io)
{
    io->inflating = (rf_inflating){0};
    rf_io_threads_init(&io->inflating.threads, serve, io);
}

void rf_inflating_destroy(rf_io *io)
{
    rf_io_threads_destroy(&io->inflating.threads);
    for (size_t i = 0; i < RF_IO_THREADS; i++)
        rf_free(io->inflating.last[i].data);
}

void rf_inflating_submit(rf_io *io, rf_request *request)
{
    rf_error err;
    if (rf_io_threads_add(&io->inflating.threads, &request->link, &err) != RF_OK)
        rf_request_end(request, &err);
}
