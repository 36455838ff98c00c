#include <inttypes.h>

#include "format/lance/reader.h"

static uint64_t bytes_of(rf_range excerpt)
{
    uint64_t number = excerpt.tag >> 8;
    switch ((rf_excerpt_kind)(excerpt.tag & 0xff)) {
    case RF_EXCERPT_NULL:
        return number;
    case RF_EXCERPT_REPEATED:
        return rf_mul(number, excerpt.size);
    case RF_EXCERPT_BITS:
        return number / 8;
    case RF_EXCERPT_PAGE:
        return 0;
    default:
        return excerpt.size;
    }
}

/* Numbers that lie end to end are one excerpt. */
static bool extends(const rf_range *last, rf_range excerpt)
{
    if (last->tag != RF_EXCERPT_PLAIN || excerpt.tag != RF_EXCERPT_PLAIN ||
        last->source != excerpt.source)
        return false;
    return excerpt.source ? last->offset + last->size == excerpt.offset &&
                                rf_within(excerpt.offset, excerpt.size, excerpt.source->size)
                          : last->data + last->size == excerpt.data;
}

static rf_status add_excerpt(rf_lance_reader *r, rf_range excerpt)
{
    rf_plan *plan = r->plan;
    if (r->survey)
        return RF_OK;
    r->bytes = rf_add(r->bytes, bytes_of(excerpt));
    r->values += (excerpt.tag & 0xff) != RF_EXCERPT_PAGE;
    rf_range *last =
        plan->ranges.count > r->first_excerpt ? &plan->ranges.items[plan->ranges.count - 1] : NULL;
    if (last && r->leaf->item_bytes && extends(last, excerpt)) {
        last->size += excerpt.size;
        return RF_OK;
    }
    return rf_plan_range(plan, excerpt, r->err);
}

rf_status rf_lance_add_range(rf_lance_reader *r, const rf_source *source, uint64_t offset,
                             uint64_t size, uint64_t tag)
{
    return add_excerpt(r, (rf_range){.source = source, .offset = offset, .size = size, .tag = tag});
}

rf_status rf_lance_add_pinned(rf_lance_reader *r, const uint8_t *data, uint64_t size, uint64_t tag)
{
    if (r->descriptor) {
        *r->descriptor = rf_value_of(data, size);
        return RF_OK;
    }
    r->plan->needs_pins = true;
    return add_excerpt(r, (rf_range){.size = size, .tag = tag, .data = data});
}

rf_status rf_lance_add_nulls(rf_lance_reader *r, uint64_t count, uint64_t width)
{
    if (r->descriptor || r->survey)
        return RF_OK;
    if (width) {
        uint64_t bytes = rf_min(rf_mul(count, width), UINT64_MAX >> 8);
        return add_excerpt(r, (rf_range){.tag = rf_excerpt_tag(RF_EXCERPT_NULL, bytes)});
    }
    for (uint64_t i = 0; i < count; i++)
        RF_TRY(add_excerpt(r, (rf_range){.tag = RF_EXCERPT_NULL}));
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
        return length == RF_NULL_LIST ? add_excerpt(r, (rf_range){.tag = RF_EXCERPT_NULL_ROW})
                                      : RF_OK;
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
