#include "column/derived.h"

#include "base/number.h"
#include "column/inline_read.h"
#include "column/sizes.h"

bool rf_columns_align(const rf_column *a, const rf_column *b)
{
    uint64_t axes = rf_sub(a->ndim, 1);
    return !a->is_variable && !b->is_variable && axes == rf_sub(b->ndim, 1) &&
           memcmp(a->shape, b->shape, axes * sizeof *a->shape) == 0;
}

rf_status rf_derive_rows(const rf_column *column, rf_rows rows, uint64_t row_bytes,
                         rf_derive_fn *derive, rf_plan *plan, rf_error *err)
{
    size_t most = rf_max(RF_DERIVED_BYTES / rf_max(row_bytes, 1), 1);
    bool missed = plan->index->wanted;
    for (size_t first = 0; first < rows.count && !plan->index->wanted; first += most) {
        rf_scratch scratch = {0};
        size_t pins_before = plan->index->pins.count;
        plan->blame = &rows.ids[first];
        rf_status status =
            derive(column, rf_rows_between(rows, first, rf_min(first + most, rows.count)), plan,
                   &scratch, err);
        rf_scratch_free(&scratch, plan->index);
        if (status == RF_OK)
            rf_index_let_go(plan->index, pins_before);
        RF_TRY(rf_note_miss(status, &missed));
    }
    return missed ? RF_AGAIN : RF_OK;
}

typedef struct strips_column {
    rf_column column;
    uint64_t input_bytes; /* of a row of each */
    size_t count;
    rf_strip strips[];
} strips_column;

static void place_strip(const rf_column *column, rf_strip strip, uint64_t lines, const uint8_t *in,
                        uint8_t *out)
{
    const rf_column *from = strip.column;
    size_t size = rf_dtype_size(column->dtype);
    for (uint64_t line = 0; line < lines; line++, out += rf_column_width(column) * size) {
        uint64_t first = line * rf_column_width(from) + strip.start;
        if (from->dtype == column->dtype)
            memcpy(out, in + first * size, strip.width * size);
        for (uint64_t i = 0; from->dtype != column->dtype && i < strip.width; i++)
            rf_set_number(column->dtype, out, i, rf_number_at(from->dtype, in, first + i));
    }
}

static rf_status make_rows(const rf_column *column, rf_rows rows, rf_plan *plan,
                           rf_scratch *scratch, rf_error *err)
{
    const strips_column *s = (const strips_column *)column;
    uint64_t lines = rows.count * rf_product(column->shape, (uint32_t)rf_sub(column->ndim, 1));
    uint8_t *out, *in;
    bool missed = false;
    RF_TRY(rf_scratch_take(scratch, plan->index, rows.count * column->row_bytes, &out, err));
    RF_TRY(rf_scratch_take(scratch, plan->index, rows.count * s->input_bytes, &in, err));
    memset(out, 0, rows.count * column->row_bytes);
    for (size_t i = 0, at = 0; i < s->count;
         at += s->strips[i++].width * rf_dtype_size(column->dtype)) {
        RF_TRY(rf_note_miss(rf_read_inline(plan, s->strips[i].column, rows, in, err), &missed));
        if (!missed)
            place_strip(column, s->strips[i], lines, in, out + at);
    }
    for (size_t i = 0; !missed && i < rows.count; i++)
        rf_sink_row(plan->sink, &rows.ids[i], out + i * column->row_bytes);
    return missed ? RF_AGAIN : RF_OK;
}

static rf_status strips_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    return rf_derive_rows(column, rows,
                          column->row_bytes + ((const strips_column *)column)->input_bytes,
                          make_rows, plan, err);
}

static void strips_describe(const rf_column *column, rf_text *text)
{
    rf_text_add(text, "made of other columns");
}

static void strips_destroy(rf_column *column)
{
    strips_column *s = (strips_column *)column;
    for (size_t i = 0; i < s->count; i++)
        rf_column_release(s->strips[i].column);
    rf_free(s);
}

rf_status rf_strips_column_create(const rf_strip *strips, size_t count, rf_dtype dtype,
                                  uint64_t width, rf_column **out, rf_error *err)
{
    static const rf_column_ops ops = {.locate = strips_locate,
                                      .decode = NULL,
                                      .describe = strips_describe,
                                      .destroy = strips_destroy};
    const rf_column *first = strips->column;
    uint64_t shape[RF_MAX_RANK] = {first->rows};
    uint32_t ndim = (uint32_t)rf_max(first->ndim, width != 0);
    memcpy(shape + 1, first->shape, sizeof first->shape);
    shape[ndim] = ndim ? width : shape[0];
    strips_column *s = rf_calloc(1, sizeof *s + count * sizeof *strips);
    if (!s)
        return rf_no_memory(err);
    rf_column *column = *out = &s->column;
    rf_column_init(column, &ops, dtype, shape, ndim + 1);
    column->delivers_inline = true;
    /* Some channels of an image are one, and what was declared to be none stays so. */
    if (first->is_image || rf_column_could_be_plain_image(first))
        column->is_image = first->is_image && rf_column_could_be_plain_image(column);
    for (; s->count < count; s->count++) {
        const rf_column *from = rf_column_retain((s->strips[s->count] = strips[s->count]).column);
        s->input_bytes = rf_max(s->input_bytes, from->row_bytes);
        column->rows = rf_min(column->rows, from->rows);
        column->unit_bytes = rf_add(column->unit_bytes, rf_mul(from->unit_bytes, 2));
        column->decoder_bytes += from->decoder_bytes;
    }
    column->unit_bytes = rf_add(column->unit_bytes, 2 * (column->row_bytes + s->input_bytes));
    return RF_OK;
}

bool rf_columns_can_follow(const rf_column *a, const rf_column *b)
{
    if (rf_column_same_rows(a, b))
        return a->is_image == b->is_image;
    if (rf_columns_differ_only_in_size(a, b))
        return a->takes_any_size && b->takes_any_size;
    return rf_columns_align(a, b) && a->ndim == b->ndim &&
           rf_column_width(a) == rf_column_width(b) && a->row_bytes && !rf_column_has_frames(a) &&
           !rf_column_has_frames(b);
}

rf_status rf_columns_promote(rf_column **columns, size_t count, rf_error *err)
{
    rf_dtype dtype = columns[0]->dtype;
    for (size_t i = 1; i < count; i++)
        dtype = rf_dtype_for_both(dtype, columns[i]->dtype);
    for (size_t i = 0; i < count; i++) {
        rf_column *stored = columns[i];
        if (stored->dtype == dtype)
            continue;
        rf_strip all = {stored, 0, rf_column_width(stored)};
        RF_TRY(rf_strips_column_create(&all, 1, dtype, stored->ndim ? all.width : 0, &columns[i],
                                       err));
        rf_column_release(stored);
    }
    return RF_OK;
}
