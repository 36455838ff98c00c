#include <inttypes.h>

#include "format/hdf5/structures.h"

#define SIGNATURE "\x89HDF\r\n\x1a\n"
#define SIGNATURE_BYTES 8
#define SMALLEST_USER_BLOCK 512
#define FLAG_WRITER 1
#define FLAG_SWMR_WRITER 4

/* The superblock is at 0, or after a user block whose size is a power of two. */
static rf_status find_signature(rf_h5 *h5, rf_index_reader *index, rf_error *err)
{
    bool missed = false;
    RF_TRY(rf_index_probe(index, h5->source, err));
    for (uint64_t at = 0; rf_within(at, SIGNATURE_BYTES, h5->source->size);
         at = rf_max(at * 2, SMALLEST_USER_BLOCK)) {
        rf_cursor c;
        RF_TRY(
            rf_note_miss(rf_index_get(index, h5->source, at, SIGNATURE_BYTES, &c, err), &missed));
        if (missed && at == 0) /* nearly always there, so ask for no more yet */
            break;
        if (!missed && rf_take_magic(&c, SIGNATURE)) {
            h5->base = at;
            return RF_OK;
        }
    }
    return missed ? RF_AGAIN : RF_DECLINED;
}

static bool is_field_size(uint8_t bytes)
{
    return bytes == 2 || bytes == 4 || bytes == 8;
}

rf_status rf_h5_read_superblock(rf_h5 *h5, rf_index_reader *index, uint64_t *root, rf_error *err)
{
    RF_TRY(find_signature(h5, index, err));
    const rf_h5_reader *r = &(rf_h5_reader){h5, index, err};
    rf_cursor c;
    RF_TRY(rf_h5_read(r, 0, 16, SIGNATURE, &c));
    uint8_t version = rf_take_u8(&c);
    if (version > 3)
        return rf_h5_unsupported(r, "superblock version %u", version);
    rf_take(&c, version < 2 ? 4 : 0); /* versions of other structures */
    h5->address_bytes = rf_take_u8(&c);
    h5->length_bytes = rf_take_u8(&c);
    if (!is_field_size(h5->address_bytes) || !is_field_size(h5->length_bytes))
        return rf_h5_unsupported(r, "%u-byte addresses and %u-byte lengths", h5->address_bytes,
                                 h5->length_bytes);
    uint8_t flags = version == 3 ? rf_take_u8(&c) : 0;
    h5->source->watch.never_moves_rows = flags & FLAG_SWMR_WRITER;
    h5->source->is_unfinished = flags & (FLAG_WRITER | FLAG_SWMR_WRITER);

    uint64_t head = version == 0 ? 24 : version == 1 ? 28 : 12, address = h5->address_bytes;
    if (version < 2)
        RF_TRY(rf_h5_read(r, 0, head + 5 * address + h5->length_bytes, "", &c));
    else
        RF_TRY(rf_h5_read_summed(r, 0, head + 4 * address, "", &c));
    rf_take(&c, head);
    uint64_t stored_base = rf_h5_take_address(r, &c);
    rf_take(&c, address); /* free space, or the extension: nothing that a reader needs */
    uint64_t end = rf_add(rf_sub(rf_h5_take_address(r, &c), stored_base), h5->base);
    rf_take(&c, version < 2 ? address + h5->length_bytes : 0); /* driver info, the root's name */
    *root = rf_h5_take_address(r, &c);
    /* A live writer claims space before it fills it. */
    if (end > h5->source->size && !(flags & FLAG_SWMR_WRITER))
        return rf_fail(err, RF_ERR_TRUNCATED,
                       "the file is truncated: it has %" PRIu64
                       " bytes, but its header says %" PRIu64,
                       (uint64_t)h5->source->size, end);
    return RF_OK;
}
