#include "column/sizes.h"

typedef struct sized_column {
    rf_column column;
    rf_column *inner;
    rf_sizes sizes;
} sized_column;

bool rf_sizes_add(rf_sizes *sizes, uint64_t size)
{
    size_t place = rf_first_above(sizes->items, sizes->count, size);
    if (place && sizes->items[place - 1] == size)
        return true;
    if (!RF_VEC_APPEND(*sizes, &size, 1) || !sizes->items)
        return false;
    for (size_t i = sizes->count - 1; i > place; i--)
        sizes->items[i] = sizes->items[i - 1];
    sizes->items[place] = size;
    return true;
}

uint64_t rf_column_size_at(const rf_column *column, uint64_t row)
{
    while (column->size_count)
        column = column->ops->inner(column, &row);
    return rf_size_of(column);
}

bool rf_columns_differ_only_in_size(const rf_column *a, const rf_column *b)
{
    return rf_column_is_plain_image(a) && rf_column_is_plain_image(b) && a->dtype == b->dtype &&
           a->shape[2] == b->shape[2];
}

rf_status rf_column_check_one_size(const rf_column *column, rf_error *err)
{
    if (!column->size_count)
        return RF_OK;
    uint64_t least = column->sizes[0], most = column->sizes[column->size_count - 1];
    return rf_fail(err, RF_ERR_ARGUMENT,
                   "its images have %zu sizes, from %ux%u to %ux%u (width by height): give it "
                   "transforms that make them alike, such as Resize((224, 224)) or a crop, or "
                   "select episodes of one size",
                   column->size_count, rf_size_width(least), rf_size_height(least),
                   rf_size_width(most), rf_size_height(most));
}

static rf_status sized_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    const rf_column *inner = ((const sized_column *)column)->inner;
    for (size_t i = 0; !column->size_count && i < rows.count; i++)
        if (rf_column_size_at(inner, rf_row(rows, i)) != rf_size_of(column))
            return rf_column_check_one_size(inner, err);
    return inner->ops->locate(inner, rows, plan, err);
}

static const rf_column *sized_inner(const rf_column *column, uint64_t *row)
{
    return ((const sized_column *)column)->inner;
}

static void sized_describe(const rf_column *column, rf_text *text)
{
    const rf_column *inner = ((const sized_column *)column)->inner;
    inner->ops->describe(inner, text);
}

static void sized_destroy(rf_column *column)
{
    sized_column *s = (sized_column *)column;
    rf_column_release(s->inner);
    rf_free(s->sizes.items);
    rf_free(s);
}

rf_status rf_sized_column_create(rf_column *inner, const uint64_t *starts, const uint64_t *lengths,
                                 size_t count, rf_column **out, rf_error *err)
{
    static const rf_column_ops ops = {.locate = sized_locate,
                                      .describe = sized_describe,
                                      .destroy = sized_destroy,
                                      .inner = sized_inner};
    rf_sizes sizes = {0};
    uint64_t first = rf_size_of(inner);
    bool ok = true;
    for (size_t i = count; ok && inner->size_count && i--;)
        if (lengths[i])
            ok = rf_sizes_add(&sizes, first = rf_column_size_at(inner, starts[i]));
    bool is_same = !count || (sizes.count == inner->size_count && first == rf_size_of(inner));
    sized_column *s = ok && !is_same ? rf_malloc(sizeof *s) : NULL;
    if (!s) {
        rf_free(sizes.items);
        *out = ok && is_same ? rf_column_retain(inner) : NULL;
        return *out ? RF_OK : rf_no_memory(err);
    }
    *s = (sized_column){.inner = rf_column_retain(inner), .sizes = sizes};
    rf_column *column = *out = &s->column;
    rf_column_init_like(column, &ops, inner);
    column->shape[0] = rf_size_height(first);
    column->shape[1] = rf_size_width(first);
    column->row_bytes = rf_product(column->shape, 3) * rf_dtype_size(column->dtype);
    column->cached_bytes =
        rf_min(column->cached_bytes, sizes.count > 1 ? UINT64_MAX : column->row_bytes);
    column->sizes = sizes.items;
    column->size_count = sizes.count > 1 ? sizes.count : 0;
    return RF_OK;
}
