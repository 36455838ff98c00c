#include "column/concat.h"

#include "base/search.h"
#include "column/derived.h"
#include "column/missing.h"
#include "column/sizes.h"

typedef struct concat_column {
    rf_column column;
    size_t count;
    rf_column **parts;
    uint64_t *ends; /* the row after each part's last */
    rf_sizes sizes;
} concat_column;

static rf_status concat_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    const concat_column *concat = (const concat_column *)column;
    bool missed = plan->index->wanted;
    for (size_t first = 0, end = 0; first < rows.count && !plan->index->wanted; first = end) {
        size_t p = rf_rows_run(rows, first, concat->ends, concat->count, &end);
        const rf_column *part = concat->parts[p];
        rf_rows own = rf_rows_within(rf_rows_between(rows, first, end),
                                     concat->ends[p] - part->rows, concat->ends[p]);
        own.base += concat->ends[p] - part->rows;
        RF_TRY(rf_note_miss(part->ops->locate(part, own, plan, err), &missed));
    }
    return missed ? RF_AGAIN : RF_OK;
}

static rf_status concat_find_missing(const rf_column *column, uint64_t first, uint64_t end,
                                     uint64_t shift, rf_missing_search *search, rf_error *err)
{
    const concat_column *concat = (const concat_column *)column;
    for (size_t p = rf_first_above(concat->ends, concat->count, first); first < end;
         first = concat->ends[p++]) {
        uint64_t start = concat->ends[p] - concat->parts[p]->rows;
        RF_TRY(rf_column_find_missing(concat->parts[p], first - start,
                                      rf_min(end, concat->ends[p]) - start, shift + start, search,
                                      err));
    }
    return RF_OK;
}

static const rf_column *concat_inner(const rf_column *column, uint64_t *row)
{
    const concat_column *concat = (const concat_column *)column;
    size_t p = rf_first_above(concat->ends, concat->count, *row);
    *row -= concat->ends[p] - concat->parts[p]->rows;
    return concat->parts[p];
}

static void concat_describe(const rf_column *column, rf_text *text)
{
    const concat_column *concat = (const concat_column *)column;
    if (concat->count > 1)
        rf_text_add(text, "%zu parts, the first: ", concat->count);
    concat->parts[0]->ops->describe(concat->parts[0], text);
}

static void concat_destroy(rf_column *column)
{
    concat_column *concat = (concat_column *)column;
    for (size_t i = 0; i < concat->count; i++)
        rf_column_release(concat->parts[i]);
    rf_free(concat->parts);
    rf_free(concat->ends);
    rf_free(concat->sizes.items);
    rf_free(concat);
}

bool rf_column_is_concat(const rf_column *column)
{
    return column->ops->locate == concat_locate;
}

rf_column *const *rf_concat_parts(const rf_column *column, size_t *count)
{
    *count = ((const concat_column *)column)->count;
    return ((const concat_column *)column)->parts;
}

const rf_column *rf_concat_part(const rf_column *column, uint64_t first, uint64_t rows)
{
    const concat_column *concat = (const concat_column *)column;
    if (!rf_column_is_concat(column))
        return NULL;
    size_t p = rf_first_above(concat->ends, concat->count, first) - !rows;
    return p < concat->count && concat->parts[p]->rows == rows && concat->ends[p] == first + rows
               ? concat->parts[p]
               : NULL;
}

/* False if memory ran out. */
static bool list_sizes(concat_column *concat)
{
    rf_column *column = &concat->column;
    bool ok = true;
    for (size_t p = 0; rf_column_is_plain_image(column) && p < concat->count; p++) {
        const rf_column *part = concat->parts[p];
        for (size_t i = 0; ok && i < rf_max(part->size_count, 1); i++)
            ok = rf_sizes_add(&concat->sizes, part->size_count ? part->sizes[i] : rf_size_of(part));
    }
    column->sizes = concat->sizes.items;
    column->size_count = concat->sizes.count > 1 ? concat->sizes.count : 0;
    return ok;
}

static bool have_one_order_of_joints(rf_column *const *parts, size_t count)
{
    for (size_t p = 1; p < count; p++) {
        size_t like = p - 1;
        while (like && parts[p]->joint_set && parts[like]->joint_set != parts[p]->joint_set)
            like--;
        if (parts[like]->joint_set == parts[p]->joint_set &&
            parts[like]->joint_order != parts[p]->joint_order)
            return false;
    }
    return true;
}

rf_status rf_concat_column_create(rf_column *const *parts, size_t count, rf_column **out,
                                  rf_error *err)
{
    /* No decode: the units belong to the parts. */
    static const rf_column_ops ops = {.locate = concat_locate,
                                      .decode = NULL,
                                      .describe = concat_describe,
                                      .destroy = concat_destroy,
                                      .find_missing = concat_find_missing,
                                      .inner = concat_inner};
    concat_column *concat = rf_calloc(1, sizeof *concat);
    if (!concat)
        return rf_no_memory(err);
    rf_column *column = &concat->column;
    rf_column_init_like(column, &ops, parts[0]);
    concat->parts = rf_calloc(count, sizeof(rf_column *));
    concat->ends = rf_calloc(count, sizeof *concat->ends);
    if (!concat->parts || !concat->ends) {
        rf_free(concat->parts);
        rf_free(concat->ends);
        rf_free(concat);
        return rf_no_memory(err);
    }
    column->rows = 0;
    column->is_channels_last = parts[0]->is_channels_last;
    for (; concat->count < count; concat->count++) {
        rf_column *part = concat->parts[concat->count] = rf_column_retain(parts[concat->count]);
        column->rows = concat->ends[concat->count] = rf_add(column->rows, part->rows);
        column->is_frames |= part->is_frames;
        column->has_repeats |= part->has_repeats;
        column->is_costly |= part->is_costly;
        column->key_interval = rf_max(column->key_interval, part->key_interval);
        column->rgb_bytes = rf_max(column->rgb_bytes, part->rgb_bytes);
        column->delivers_inline |= part->delivers_inline;
        column->transform_scratch_bytes =
            rf_max(column->transform_scratch_bytes, part->transform_scratch_bytes);
        column->cached_bytes = rf_max(column->cached_bytes, rf_column_cached_bytes(part));
        column->unit_bytes = rf_max(column->unit_bytes, part->unit_bytes);
        column->decoder_bytes = rf_max(column->decoder_bytes, part->decoder_bytes);
    }
    rf_status status = list_sizes(concat) ? RF_OK : rf_no_memory(err);
    if (!have_one_order_of_joints(parts, count))
        status = rf_fail(err, RF_ERR_ARGUMENT,
                         "the same joints come in different orders: open all with one list of "
                         "'joints' in the layout");
    if (column->rows > RF_MAX_ROWS)
        status = rf_fail(err, RF_ERR_UNSUPPORTED, "more than 2^48 rows are not supported");
    if (status == RF_OK)
        *out = column;
    else
        concat_destroy(column);
    return status;
}

rf_status rf_concat_column_make(rf_part_fn *make, const void *user, size_t count, rf_column **out,
                                rf_error *err)
{
    rf_column **parts = rf_calloc(count, sizeof(rf_column *));
    if (!parts)
        return rf_no_memory(err);
    rf_status status = RF_OK;
    size_t made = 0;
    for (size_t i = 0; status == RF_OK && i < count; i++) {
        status = make(user, i, &parts[made], err);
        made += parts[made] != NULL;
    }
    if (status == RF_OK && made)
        status = rf_columns_promote(parts, made, err);
    if (status == RF_OK)
        status = made ? rf_concat_column_create(parts, made, out, err)
                      : rf_fail(err, RF_ERR_STATE, "internal error: a column has no parts");
    while (made)
        rf_column_release(parts[--made]);
    rf_free(parts);
    return status;
}
