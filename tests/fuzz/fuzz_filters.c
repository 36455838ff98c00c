/* The input is a filter's kind and width, a chunk's size (4 bytes), and then the chunk. */
#include <stdlib.h>

#include "base/checked.h"
#include "codec/blosc.h"
#include "codec/filters.h"
#include "fuzz.h"

/* Every buffer is exactly as large as promised, so that the sanitizer sees any overrun. */
static void decode_blosc_blocks(rf_bytes in)
{
    rf_blosc frame;
    if (rf_blosc_parse(rf_cursor_over(in.data, in.size), in.size, &frame, NULL) != RF_OK ||
        rf_blosc_is_verbatim(&frame) || frame.block_bytes > RF_MIB(1))
        return;
    for (uint64_t block = 0; block < rf_min(rf_blosc_table_bytes(&frame) / 4, 8); block++) {
        uint64_t offset, size,
            bytes = rf_min(frame.block_bytes, frame.bytes - block * frame.block_bytes);
        if (rf_blosc_locate(&frame, in.data + RF_BLOSC_HEADER_BYTES, block, &offset, &size, NULL) !=
            RF_OK)
            continue;
        uint8_t *out = malloc(bytes), *scratch = malloc(rf_blosc_scratch_bytes(&frame, size));
        rf_blosc_decode_block(&frame, block, (rf_bytes){in.data + offset, size}, out,
                              block % 2 ? bytes : bytes / 2 + 1, scratch, NULL);
        free(out);
        free(scratch);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rf_cursor c = rf_cursor_over(data, size);
    rf_filters filters = {.count = 1, .items = {{.kind = rf_take_u8(&c) % RF_FILTER_KINDS}}};
    filters.items[0].width = rf_take_u8(&c);
    size_t chunk_bytes = rf_take_u32(&c) % RF_MIB(1);
    if (c.failed)
        return 0;
    rf_codecs codecs = {0};
    const uint8_t *out;
    uint8_t *scratch = malloc(rf_filters_scratch_bytes(&filters, chunk_bytes));
    rf_filters_undo(&filters, 0, &codecs, (rf_bytes){c.at, c.left}, chunk_bytes, scratch, &out,
                    NULL);
    free(scratch);
    rf_codecs_destroy(&codecs);
    decode_blosc_blocks((rf_bytes){c.at, c.left});
    return 0;
}
