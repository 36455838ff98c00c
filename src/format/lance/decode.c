/* Puts a unit's excerpts together, once their bytes are here. */
#include "format/lance/block.h"

static rf_excerpt_kind kind_of(const rf_range *excerpt)
{
    return (rf_excerpt_kind)(excerpt->tag & 0xff);
}

/* Into the scratch, unless they are in one excerpt. */
static rf_status join(const rf_decode *work, const rf_lance_leaf *leaf, const uint8_t **out,
                      rf_error *err)
{
    const rf_unit *unit = work->unit;
    *out = unit->tag & RF_LANCE_JOIN || !unit->range_count ? work->scratch : work->ranges->data;
    uint8_t *at = work->scratch;
    for (size_t i = 0; unit->tag & RF_LANCE_JOIN && i < unit->range_count; i++) {
        const rf_range *excerpt = &work->ranges[i];
        uint64_t number = excerpt->tag >> 8;
        if (kind_of(excerpt) == RF_EXCERPT_BITS) {
            for (uint64_t bit = 0; bit < number / 8; bit++)
                *at++ = rf_bit(excerpt->data, number % 8 + bit);
        } else if (kind_of(excerpt) != RF_EXCERPT_NULL) {
            uint64_t times = kind_of(excerpt) == RF_EXCERPT_REPEATED ? number : 1;
            for (; excerpt->size && times; times--, at += excerpt->size)
                memcpy(at, excerpt->data, excerpt->size);
        } else if (rf_fill_nan(leaf->dtype, at, number)) {
            at += number;
        } else {
            if (!unit->column->is_variable)
                *work->blame =
                    unit->rows.ids[(size_t)(at - work->scratch) / unit->column->row_bytes];
            return rf_fail(err, RF_ERR_UNSUPPORTED, "it holds a null, which %s has no value for",
                           rf_dtype_name(leaf->dtype));
        }
    }
    return RF_OK;
}

static rf_status decode_values(const rf_decode *work, rf_error *err)
{
    const rf_range *excerpt = work->ranges, *end = excerpt + work->unit->range_count;
    for (size_t element = 0; excerpt < end; excerpt++, element++) {
        rf_value value = kind_of(excerpt) == RF_EXCERPT_NULL
                             ? RF_NULL_VALUE
                             : rf_value_of(excerpt->data, excerpt->size);
        if (kind_of(excerpt) == RF_EXCERPT_PAGE) {
            rf_cursor layout = rf_cursor_over(excerpt->data, excerpt->size);
            excerpt++;
            rf_status status = rf_lance_unzip(
                work->codecs, layout, rf_cursor_over(excerpt->data, excerpt->size), &value, err);
            if (status != RF_OK)
                rf_error_name_file(err, excerpt->source->path);
            RF_TRY(status);
        }
        RF_TRY(rf_sink_value(work->sink, work->unit->rows.ids, element, value, err));
    }
    return RF_OK;
}

rf_status rf_lance_decode(const rf_decode *work, const rf_lance_leaf *leaf, rf_error *err)
{
    const rf_unit *unit = work->unit;
    if (!leaf->item_bytes && unit->range_count && !(unit->tag & RF_LANCE_JOIN))
        return decode_values(work, err);
    if (unit->range_count && kind_of(work->ranges) == RF_EXCERPT_NULL_ROW)
        return rf_sink_value(work->sink, unit->rows.ids, 0, RF_NULL_VALUE, err);
    const uint8_t *data;
    RF_TRY(join(work, leaf, &data, err));
    if (unit->column->is_variable)
        return rf_sink_value(work->sink, unit->rows.ids, 0,
                             rf_value_of(data, unit->tag & ~RF_LANCE_JOIN), err);
    for (size_t i = 0; i < unit->rows.count; i++)
        rf_sink_row(work->sink, &unit->rows.ids[i], data + i * unit->column->row_bytes);
    return RF_OK;
}
