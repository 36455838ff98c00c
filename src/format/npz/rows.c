/* A column whose rows are each a whole .npy file. */
#include "format/npz/npy.h"
#include "format/npz/npz.h"

typedef struct rows_column {
    rf_column column;
    rf_column *files;
} rows_column;

static rf_status locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    const rf_column *files = ((const rows_column *)column)->files;
    size_t first = plan->units.count;
    RF_TRY(files->ops->locate(files, rows, plan, err));
    for (size_t i = first; i < plan->units.count; i++) {
        plan->units.items[i].column = column;
        plan->units.items[i].value_bytes = 0;
    }
    return RF_OK;
}

static rf_status read_header(rf_cursor file, rf_npy_header *out, rf_error *err)
{
    RF_TRY(rf_npy_read_header(file, out, err));
    if (out->dtype == RF_STRING || out->is_fortran || out->rank == RF_MAX_RANK)
        return rf_fail(err, RF_ERR_UNSUPPORTED, "it is not an array of numbers in C's order");
    return RF_OK;
}

static rf_status decode(const rf_decode *work, rf_error *err)
{
    const rf_column *column = work->unit->column;
    rf_cursor file = rf_cursor_over(work->ranges->data, work->ranges->size);
    rf_npy_header header;
    RF_TRY(read_header(file, &header, err));
    if (header.dtype != column->dtype || header.rank != column->ndim ||
        memcmp(header.shape, column->shape, header.rank * sizeof *header.shape) != 0)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "its array has another shape or type than the first; raw_columns gives the "
                       "files as bytes");
    rf_take(&file, header.bytes);
    if (file.left < column->row_bytes)
        return rf_fail(err, RF_ERR_TRUNCATED, "its array is cut short");
    work->sink->ops->row(work->sink, work->unit->rows.ids,
                         (rf_decoded){.data = file.at, .is_swapped = header.is_swapped});
    return RF_OK;
}

static void describe(const rf_column *column, rf_text *text)
{
    rf_text_add(text, "a .npy file a row");
}

static rf_status identify(const rf_column *column, uint64_t row, rf_plan *plan, rf_digest *digest,
                          rf_error *err)
{
    const rf_column *files = ((const rows_column *)column)->files;
    return files->ops->identify(files, row, plan, digest, err);
}

static void destroy(rf_column *column)
{
    rf_column_release(((rows_column *)column)->files);
    rf_free(column);
}

rf_status rf_npy_rows_column_create(rf_column *files, rf_cursor example, rf_column **out,
                                    rf_error *err)
{
    static const rf_column_ops ops = {.locate = locate,
                                      .decode = decode,
                                      .describe = describe,
                                      .destroy = destroy,
                                      .identify = identify};
    rf_npy_header header;
    RF_TRY(read_header(example, &header, err));
    uint64_t shape[RF_MAX_RANK] = {files->rows};
    memcpy(shape + 1, header.shape, header.rank * sizeof *shape);
    rows_column *c = rf_calloc(1, sizeof *c);
    if (!c)
        return rf_no_memory(err);
    rf_column_init(&c->column, &ops, header.dtype, shape, header.rank + 1);
    c->column.unit_bytes = rf_add(files->unit_bytes, example.left);
    c->files = rf_column_retain(files);
    if (c->column.row_bytes && c->column.row_bytes <= example.left) {
        *out = &c->column;
        return RF_OK;
    }
    destroy(&c->column);
    return rf_fail(err, RF_ERR_UNSUPPORTED, "its first array is empty or cut short");
}
