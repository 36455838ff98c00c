#include <inttypes.h>

#include "format/lance/reader.h"

static uint64_t bytes_of(rf_range piece)
{
    uint64_t number = piece.tag >> 8;
    switch ((rf_piece_kind)(piece.tag & 0xff)) {
    case RF_PIECE_NULL:
        return number;
    case RF_PIECE_REPEATED:
        return rf_mul(number, piece.size);
    case RF_PIECE_BITS:
        return number / 8;
    case RF_PIECE_PAGE:
        return 0;
    default:
        return piece.size;
    }
}

/* Numbers that lie end to end are one piece. */
static bool extends(const rf_range *last, rf_range piece)
{
    if (last->tag != RF_PIECE_PLAIN || piece.tag != RF_PIECE_PLAIN || last->source != piece.source)
        return false;
    return piece.source ? last->offset + last->size == piece.offset &&
                              rf_within(piece.offset, piece.size, piece.source->size)
                        : last->data + last->size == piece.data;
}

static rf_status add_piece(rf_lance_reader *r, rf_range piece)
{
    rf_plan *plan = r->plan;
    if (r->survey)
        return RF_OK;
    r->bytes = rf_add(r->bytes, bytes_of(piece));
    r->values += (piece.tag & 0xff) != RF_PIECE_PAGE;
    rf_range *last =
        plan->ranges.count > r->first_piece ? &plan->ranges.items[plan->ranges.count - 1] : NULL;
    if (last && r->leaf->item_bytes && extends(last, piece)) {
        last->size += piece.size;
        return RF_OK;
    }
    return rf_plan_range(plan, piece, r->err);
}

rf_status rf_lance_add_range(rf_lance_reader *r, const rf_source *source, uint64_t offset,
                             uint64_t size, uint64_t tag)
{
    return add_piece(r, (rf_range){source, offset, size, tag});
}

rf_status rf_lance_add_pinned(rf_lance_reader *r, const uint8_t *data, uint64_t size, uint64_t tag)
{
    if (r->descriptor) {
        *r->descriptor = rf_value_of(data, size);
        return RF_OK;
    }
    r->plan->needs_pins = true;
    return add_piece(r, (rf_range){.size = size, .tag = tag, .data = data});
}

rf_status rf_lance_add_nulls(rf_lance_reader *r, uint64_t count, uint64_t width)
{
    if (r->descriptor || r->survey)
        return RF_OK;
    if (width) {
        uint64_t bytes = rf_min(rf_mul(count, width), UINT64_MAX >> 8);
        return add_piece(r, (rf_range){.tag = rf_piece_tag(RF_PIECE_NULL, bytes)});
    }
    for (uint64_t i = 0; i < count; i++)
        RF_TRY(add_piece(r, (rf_range){.tag = RF_PIECE_NULL}));
    return RF_OK;
}

rf_status rf_lance_note_list(rf_lance_reader *r, uint32_t depth, uint64_t length)
{
    if (r->survey) {
        uint64_t *seen = &r->survey->lengths[depth];
        r->survey->is_irregular |= !length || length == RF_NULL_LIST || (*seen && *seen != length);
        *seen = length;
        return RF_OK;
    }
    if (!r->lengths)
        return length == RF_NULL_LIST ? add_piece(r, (rf_range){.tag = RF_PIECE_NULL_ROW}) : RF_OK;
    if (length == r->lengths[depth])
        return RF_OK;
    rf_text found = {"is null"};
    if (length != RF_NULL_LIST) {
        found = (rf_text){0};
        rf_text_add(&found, "has %" PRIu64 " items", length);
    }
    return rf_fail(r->err, RF_ERR_UNSUPPORTED,
                   "a list %s, but the column's first and last have %" PRIu64
                   " items; name the column in raw_columns to read lists of any length",
                   found.chars, r->lengths[depth]);
}

rf_status rf_lance_allocate(rf_lance_reader *r, uint64_t bytes, void *address_of_pointer)
{
    return rf_scratch_take(&r->scratch, r->plan->index, bytes, address_of_pointer, r->err);
}

void rf_lance_free_all(rf_lance_reader *r)
{
    rf_scratch_free(&r->scratch, r->plan->index);
}
