/* A unit is a run of rows. Its scratch holds its ranges, joined, and then one string. */
#include <inttypes.h>

#include "format/npz/npy.h"
#include "io/identity.h"

#define UNIT_BYTES RF_KIB(256)

typedef struct npy_column {
    rf_column column;
    rf_zip_member member;
    rf_npy_header header;
    uint64_t stored_row_bytes;
} npy_column;

static rf_status npy_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    const npy_column *npy = (const npy_column *)column;
    bool missed = false;
    for (size_t first = 0, end = 1; first < rows.count && !plan->index->wanted; first = end++) {
        while (end < rows.count && rf_row(rows, end) == rf_row(rows, end - 1) + 1 &&
               (end - first) * npy->stored_row_bytes < UNIT_BYTES)
            end++;
        uint64_t bytes = (end - first) * npy->stored_row_bytes;
        size_t ranges_before = plan->ranges.count;
        plan->blame = &rows.ids[first];
        rf_status status = rf_zip_member_plan(
            &npy->member, plan, npy->header.bytes + rf_row(rows, first) * npy->stored_row_bytes,
            bytes, err);
        if (status < 0)
            rf_error_name_file(err, npy->member.source->path);
        RF_TRY(rf_note_miss(status, &missed));
        rf_unit unit = {.column = column,
                        .rows = rf_rows_between(rows, first, end),
                        .tag = plan->ranges.count - ranges_before > 1 ? bytes : 0};
        unit.scratch_bytes = unit.tag + (column->is_variable ? npy->header.element_bytes : 0);
        unit.value_bytes = column->is_variable ? bytes : 0;
        RF_TRY(rf_plan_unit(plan, unit, err));
    }
    return missed || plan->index->wanted ? RF_AGAIN : RF_OK;
}

static rf_status emit_strings(const rf_decode *work, const uint64_t *id, const uint8_t *row,
                              rf_error *err)
{
    const npy_column *npy = (const npy_column *)work->unit->column;
    size_t width = npy->header.element_bytes;
    for (size_t e = 0; e < npy->stored_row_bytes / width; e++) {
        rf_value text = {row + e * width, width};
        if (npy->header.is_wide_text) {
            uint8_t *out = work->scratch + work->unit->tag;
            text = (rf_value){out, rf_utf8_from_utf32(out, rf_cursor_over(text.data, width),
                                                      npy->header.is_swapped)};
        }
        while (text.size && !text.data[text.size - 1])
            text.size--;
        RF_TRY(rf_sink_value(work->sink, id, e, rf_value_of(text.data, text.size), err));
    }
    return RF_OK;
}

static rf_status npy_decode(const rf_decode *work, rf_error *err)
{
    const rf_unit *unit = work->unit;
    const npy_column *npy = (const npy_column *)unit->column;
    const uint8_t *row = unit->tag ? work->scratch : work->ranges->data;
    for (size_t i = 0, at = 0; unit->tag && i < unit->range_count; at += work->ranges[i++].size)
        memcpy(work->scratch + at, work->ranges[i].data, work->ranges[i].size);
    for (size_t i = 0; i < unit->rows.count; i++, row += npy->stored_row_bytes) {
        if (npy->column.is_variable)
            RF_TRY(emit_strings(work, &unit->rows.ids[i], row, err));
        else
            work->sink->ops->row(work->sink, &unit->rows.ids[i],
                                 (rf_decoded){.data = row, .is_swapped = npy->header.is_swapped});
    }
    return RF_OK;
}

static rf_status npy_identify(const rf_column *column, uint64_t row, rf_plan *plan,
                              rf_digest *digest, rf_error *err)
{
    const rf_zip_member *member = &((const npy_column *)column)->member;
    rf_digest_number(digest, member->offset);
    return rf_source_identify(plan->index, member->source, digest, err);
}

static void npy_describe(const rf_column *column, rf_text *text)
{
    rf_text_add(text, ((const npy_column *)column)->member.is_deflated ? "deflated" : "contiguous");
}

static void npy_destroy(rf_column *column)
{
    rf_zip_member_close(&((npy_column *)column)->member);
    rf_free(column);
}

rf_status rf_npy_column_create(const rf_zip_member *member, const rf_npy_header *header,
                               rf_column **out, rf_error *err)
{
    static const rf_column_ops ops = {.locate = npy_locate,
                                      .decode = npy_decode,
                                      .describe = npy_describe,
                                      .destroy = npy_destroy,
                                      .identify = npy_identify};
    static const uint64_t one_row = 1;
    rf_column column;
    rf_column_init(&column, &ops, header->dtype, header->rank ? header->shape : &one_row,
                   header->rank ? header->rank : 1);
    uint64_t stored_row_bytes =
        rf_mul(rf_product(column.shape, column.ndim), header->element_bytes);
    if (column.rows > RF_MAX_ROWS || rf_max(stored_row_bytes, column.row_bytes) > RF_MAX_ROW_BYTES)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "over 2^48 rows, or a row of over 1 GiB, is not supported");
    if (!rf_within(header->bytes, rf_mul(column.rows, stored_row_bytes), member->size))
        return rf_fail(err, RF_ERR_TRUNCATED,
                       "the array is truncated: %" PRIu64 " bytes cannot hold its %" PRIu64 " rows",
                       member->size, column.rows);
    column.unit_bytes =
        2 * (UNIT_BYTES + stored_row_bytes) + (member->is_deflated ? 6 * RF_ZIP_SPAN_BYTES : 0);
    column.is_costly = member->is_deflated;
    npy_column *npy = rf_malloc(sizeof *npy);
    if (!npy)
        return rf_no_memory(err);
    *npy = (npy_column){column, *member, *header, stored_row_bytes};
    *out = &npy->column;
    return RF_OK;
}
