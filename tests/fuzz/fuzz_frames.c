/* The input is laid over a file of the frame store, whose reads must give the right bytes or none.
 * It is also taken for a record whose checksum holds, which must be refused or be safe to deliver.
 */
#include <stdlib.h>
#include <string.h>

#include <fcntl.h>
#include <unistd.h>

#include "engine/internal.h"
#include "fuzz.h"
#include "os/files.h"

enum {
    ROWS = 3,
    RECORD_BYTES = 100,
    SIDE = 16,
    ROW_BYTES = SIDE * SIDE * 3
};

static void overlay(const rf_frame_store *store, const uint8_t *data, size_t size)
{
    int fd = openat(store->folder, "00000000000000000000000000000000-0", O_RDWR);
    uint8_t bytes[4096];
    ssize_t count = pread(fd, bytes, rf_min(size, sizeof bytes), 0);
    for (ssize_t i = 0; i < count; i++)
        bytes[i] ^= data[i];
    if (count < 0 || pwrite(fd, bytes, (size_t)count, 0) != count)
        abort();
    close(fd);
}

static void try_file(const uint8_t *data, size_t size)
{
    char folder[] = "/tmp/reelfeed-fuzz-XXXXXX";
    rf_frame_store *store;
    uint8_t right[RECORD_BYTES], got[RECORD_BYTES];
    if (!mkdtemp(folder) || rf_frame_store_open(folder, RF_MIB(1), &store, NULL) != RF_OK || !store)
        abort();
    for (uint32_t row = 0; row < ROWS; row++)
        rf_frame_store_write(store, (rf_digest){0}, row, memset(right, (int)row, sizeof right),
                             sizeof right);
    overlay(store, data, size);
    for (uint64_t row = 0; row <= ROWS; row++) {
        rf_frame_store_expect(store, (rf_digest){0}, &row, 1, 0);
        uint64_t bytes = rf_frame_store_read(store, (rf_digest){0}, row, got, sizeof got);
        if (bytes &&
            (bytes != sizeof got || memcmp(got, memset(right, (int)row, sizeof right), bytes) != 0))
            abort();
    }
    rf_frame_store_close(store);
    rf_remove_tree(folder, NULL);
}

static void try_record(const uint8_t *data, size_t size)
{
    static _Alignas(64) uint8_t scratch[8 * ROW_BYTES];
    uint8_t out[ROW_BYTES];
    rf_row_header *record = malloc(size + 1);
    rf_codecs codecs = {0};
    rf_error refusal;
    rf_batch_sink sink = {.ids = &(uint64_t){0},
                          .first_dest = (size_t[]){0, 1},
                          .dests = &(rf_dest){.memory = out},
                          .row_bytes = ROW_BYTES,
                          .width = 1,
                          .rgb_bytes = sizeof scratch,
                          .rgb_scratch = scratch,
                          .codecs = &codecs,
                          .refusal = &refusal};
    if (record && rf_record_fits(&sink, memcpy(record, data, size), size))
        rf_batch_sink_cached_row(&sink, sink.ids, record);
    rf_codecs_destroy(&codecs);
    free(record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_file(data, size);
    try_record(data, size);
    return 0;
}
