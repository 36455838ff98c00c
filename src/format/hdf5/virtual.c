/* Virtual arrays. Each mapping must take a run of rows, and of each of those one run of elements:
 * that covers arrays that are put end to end, stacked, or set side by side. */
#include <stdlib.h>

#include "base/number.h"
#include "column/concat.h"
#include "column/derived.h"
#include "column/remap.h"
#include "column/reshape.h"
#include "format/hdf5/structures.h"

enum {
    SELECT_BOXES = 2,
    SELECT_ALL = 3,
    IS_REGULAR = 0x01,
    /* A mapping's flags. */
    SHARES_FILE = 0x01,
    SHARES_PATH = 0x02,
    IN_OWN_FILE = 0x04,
};

/* With a rank of 0, all. */
typedef struct box {
    uint32_t rank;
    uint64_t start[RF_MAX_RANK], count[RF_MAX_RANK];
} box;

/* The same as rows, and elements of a flattened row. */
typedef struct span {
    uint64_t first_row, rows, first, count;
} span;

typedef struct mapping {
    const char *file, *path;
    box from;
    span to;
} mapping;

struct rf_h5_virtual {
    rf_chunked_spec spec;
    rf_dtype dtype;
    uint64_t fill;
    RF_VEC(mapping) mappings; /* in the order of where they lie */
    uint8_t texts[];          /* a copy of the heap's object */
};

static rf_status refuse(rf_error *err)
{
    return rf_fail(err, RF_ERR_UNSUPPORTED,
                   "it is a virtual array whose parts are strided, overlap or leave gaps in a row, "
                   "which is not supported");
}

/* False unless it is one box. */
static bool take_selection(rf_cursor *c, box *out)
{
    uint32_t type = rf_take_u32(c), version = rf_take_u32(c);
    *out = (box){0};
    if (type != SELECT_BOXES)
        return rf_take(c, 8) && type == SELECT_ALL;
    bool is_regular = version > 1 && rf_take_u8(c) & IS_REGULAR, is_box = true;
    size_t width = version == 1 ? 4 : version == 2 ? 8 : rf_take_u8(c);
    rf_take(c, version == 1 ? 8 : version == 2 ? 4 : 0);
    out->rank = rf_take_u32(c);
    if (!out->rank || out->rank > RF_MAX_RANK || (!is_regular && rf_take_le(c, width) != 1))
        return false;
    for (uint32_t d = 0; d < out->rank; d++) {
        out->start[d] = rf_take_le(c, width);
        if (!is_regular)
            continue;
        uint64_t stride = rf_take_le(c, width), count = rf_take_le(c, width);
        uint64_t block = rf_take_le(c, width);
        is_box &= count == 1 || stride == block;
        out->count[d] = rf_mul(count, block);
    }
    for (uint32_t d = 0; !is_regular && d < out->rank; d++)
        out->count[d] = rf_sub(rf_add(rf_take_le(c, width), 1), out->start[d]);
    return is_box;
}

static bool span_of(const box *b, const uint64_t *shape, uint32_t rank, span *out)
{
    *out = (span){.rows = shape[0], .count = rf_product(shape + 1, rank - 1)};
    if (!b->rank)
        return true;
    bool fits = b->rank == rank, is_cut = false;
    *out = (span){.first_row = b->start[0], .rows = b->count[0], .count = 1};
    for (uint32_t d = rank; fits && d--;) {
        fits = b->count[d] && rf_within(b->start[d], b->count[d], shape[d]);
        if (!d)
            break;
        fits &= !is_cut || b->count[d] == 1;
        is_cut |= b->count[d] < shape[d];
        out->first =
            rf_add(out->first, rf_mul(b->start[d], rf_product(shape + d + 1, rank - d - 1)));
        out->count = rf_mul(out->count, b->count[d]);
    }
    return fits;
}

static int by_place(const void *a, const void *b)
{
    span x = ((const mapping *)a)->to, y = ((const mapping *)b)->to;
    return x.first_row != y.first_row ? (x.first_row > y.first_row) - (x.first_row < y.first_row)
                                      : (x.first > y.first) - (x.first < y.first);
}

/* An earlier mapping whose name this one shares. */
static mapping take_earlier(const rf_h5_reader *r, const rf_h5_virtual *array, rf_cursor *c)
{
    uint64_t index = rf_h5_take_length(r, c);
    c->failed |= index >= array->mappings.count;
    return c->failed ? (mapping){.file = "", .path = ""} : array->mappings.items[index];
}

static rf_status take_mappings(const rf_h5_reader *r, rf_cursor c, rf_h5_virtual *array)
{
    uint8_t version = rf_take_u8(&c);
    for (uint64_t left = c.failed ? 0 : rf_h5_take_length(r, &c); left && !c.failed; left--) {
        uint8_t flags = version ? rf_take_u8(&c) : 0;
        mapping m;
        box to;
        m.file = flags & IN_OWN_FILE   ? "."
                 : flags & SHARES_FILE ? take_earlier(r, array, &c).file
                                       : rf_take_string(&c);
        m.path = flags & SHARES_PATH ? take_earlier(r, array, &c).path : rf_take_string(&c);
        if (!take_selection(&c, &m.from) || !take_selection(&c, &to) ||
            !span_of(&to, array->spec.shape, array->spec.rank, &m.to))
            return refuse(r->err);
        if (m.to.rows && !RF_VEC_APPEND(array->mappings, &m, 1))
            return rf_no_memory(r->err);
    }
    if (c.failed || version > 1)
        return rf_h5_damaged(r, "a virtual array's list of sources");
    if (array->mappings.count)
        qsort(array->mappings.items, array->mappings.count, sizeof(mapping), by_place);
    return RF_OK;
}

rf_status rf_h5_virtual_parse(const rf_h5_reader *r, rf_cursor layout, const rf_chunked_spec *spec,
                              rf_dtype variable, rf_h5_virtual **out)
{
    uint64_t collection = rf_h5_take_address(r, &layout);
    rf_cursor list = rf_cursor_over("", 0);
    if (collection != RF_H5_NOWHERE)
        RF_TRY(rf_h5_heap_object(r, collection, rf_take_u32(&layout), &list));
    if (!list.left || rf_mul(rf_product(spec->shape + 1, spec->rank - 1), sizeof(rf_value)) >
                          2 * RF_MAX_ROW_BYTES)
        return rf_h5_unsupported(r, "%s", "a virtual layout with no sources, or too large rows");
    rf_h5_virtual *array = rf_calloc(1, sizeof *array + list.left);
    if (!array)
        return rf_no_memory(r->err);
    array->dtype = variable ? variable : spec->element.dtype;
    array->spec = (rf_chunked_spec){.element = spec->element, .rank = spec->rank};
    memcpy(array->spec.shape, spec->shape, sizeof spec->shape);
    if (spec->fill && spec->element.size <= sizeof array->fill)
        array->spec.fill = memcpy(&array->fill, spec->fill, spec->element.size);
    rf_status status = take_mappings(
        r, rf_cursor_over(memcpy(array->texts, list.at, list.left), list.left), array);
    if (status == RF_OK)
        *out = array;
    else
        rf_h5_virtual_free(array);
    return status;
}

void rf_h5_virtual_free(rf_h5_virtual *array)
{
    if (array)
        rf_free(array->mappings.items);
    rf_free(array);
}

bool rf_h5_virtual_source(const rf_h5_virtual *array, size_t index, const char **file,
                          const char **path)
{
    if (index >= array->mappings.count)
        return false;
    *file = array->mappings.items[index].file;
    *path = array->mappings.items[index].path;
    return true;
}

/* Each of these replaces the column with a view of it, unless it fails. */

static rf_status reshape(rf_column **column, const uint64_t *shape, uint32_t ndim, rf_error *err)
{
    rf_column *before = *column;
    if (before->ndim == ndim && memcmp(before->shape, shape, ndim * sizeof *shape) == 0)
        return RF_OK;
    if (before->is_variable)
        return refuse(err);
    RF_TRY(rf_reshaped_column_create(before, shape, ndim, column, err));
    rf_column_release(before);
    return RF_OK;
}

static rf_status cut(rf_column **column, span part, rf_dtype dtype, rf_error *err)
{
    rf_column *before = *column;
    uint64_t elements = rf_product(before->shape, before->ndim);
    RF_TRY(rf_remap_column_create(before, &part.first_row, &part.rows, 1, column, err));
    rf_column_release(before);
    if (part.count == elements && (*column)->dtype == dtype)
        return RF_OK;
    if ((*column)->is_variable || rf_dtype_is_text(dtype))
        return refuse(err);
    RF_TRY(reshape(column, &elements, 1, err));
    before = *column;
    RF_TRY(rf_strips_column_create(&(rf_strip){before, part.first, part.count}, 1, dtype,
                                   part.count, column, err));
    rf_column_release(before);
    return RF_OK;
}

/* So many rows become one. */
static rf_status fold(rf_column **column, uint64_t rows, rf_error *err)
{
    rf_column *before = *column;
    if (rows == 1)
        return RF_OK;
    RF_TRY(rf_gathered_column_create(before, (uint64_t[]){before->rows / rows, rows},
                                     (uint64_t[]){rows, 1}, 2, column, err));
    rf_column_release(before);
    return RF_OK;
}

/* Makes its source the rows that it maps to, in some shape. */
static rf_status map(const rf_h5_virtual *array, const mapping *m, rf_column **column,
                     rf_error *err)
{
    uint64_t shape[RF_MAX_RANK] = {(*column)->rows};
    span from;
    memcpy(shape + 1, (*column)->shape, sizeof(*column)->shape);
    if (!span_of(&m->from, shape, (*column)->ndim + 1, &from) || !from.rows || !from.count ||
        from.rows % m->to.rows || rf_mul(from.rows / m->to.rows, from.count) != m->to.count)
        return rf_fail(err, RF_ERR_UNSUPPORTED,
                       "its source '%s' in %s does not fit its place in it", m->path, m->file);
    RF_TRY(cut(column, from, array->dtype, err));
    return fold(column, from.rows / m->to.rows, err);
}

typedef struct builder {
    const rf_h5_virtual *array;
    const char *name;
    rf_strip *strips;          /* for each mapping */
    RF_VEC(rf_column *) bands; /* runs of whole rows */
    uint64_t rows;             /* that those have */
    rf_error *err;
} builder;

static rf_status add_band(builder *b, rf_column *band)
{
    rf_column **place = RF_VEC_PUSH(b->bands);
    if (!place) {
        rf_column_release(band);
        return rf_no_memory(b->err);
    }
    *place = band;
    b->rows += band->rows;
    return reshape(place, b->array->spec.shape + 1, b->array->spec.rank - 1, b->err);
}

/* Rows that nothing is mapped to are as those of an array that was never written. */
static rf_status fill_up_to(builder *b, uint64_t row)
{
    rf_chunked_spec spec = b->array->spec;
    rf_column *gap;
    if (row == b->rows && (row || b->array->mappings.count))
        return RF_OK;
    if (row < b->rows || spec.element.dtype != b->array->dtype)
        return refuse(b->err);
    spec.shape[0] = row - b->rows;
    RF_TRY(rf_contiguous_column_create(&spec, NULL, 0, &gap, b->err));
    rf_chunked_set_missing(gap, b->name, RF_MISSING_BY_KIND);
    return add_band(b, gap);
}

/* Of mappings that begin at the same row. */
static rf_status join_side_by_side(builder *b, size_t first, size_t end)
{
    const mapping *m = b->array->mappings.items;
    uint64_t filled = 0, elements = rf_product(b->array->spec.shape + 1, b->array->spec.rank - 1);
    for (size_t i = first; i < end; filled += m[i++].to.count)
        if (m[i].to.first != filled || m[i].to.rows != m[first].to.rows)
            return refuse(b->err);
    if (filled != elements || (end - first > 1 && b->strips[first].column->is_variable))
        return refuse(b->err);
    RF_TRY(fill_up_to(b, m[first].to.first_row));
    if (end - first == 1)
        return add_band(b, rf_column_retain(b->strips[first].column));
    for (size_t i = first; i < end; i++)
        RF_TRY(reshape(&b->strips[i].column, &b->strips[i].width, 1, b->err));
    rf_column *band;
    RF_TRY(rf_strips_column_create(b->strips + first, end - first, b->array->dtype, elements, &band,
                                   b->err));
    return add_band(b, band);
}

static rf_status build(builder *b, rf_column *const *sources, rf_column **out)
{
    const mapping *m = b->array->mappings.items;
    size_t count = b->array->mappings.count;
    for (size_t i = 0; i < count; i++) {
        b->strips[i] = (rf_strip){.column = rf_column_retain(sources[i]), .width = m[i].to.count};
        RF_TRY(map(b->array, &m[i], &b->strips[i].column, b->err));
    }
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && m[end].to.first_row == m[first].to.first_row)
            end++;
        RF_TRY(join_side_by_side(b, first, end));
    }
    RF_TRY(fill_up_to(b, b->array->spec.shape[0]));
    for (size_t i = 1; i < b->bands.count; i++)
        if (!rf_column_same_rows(b->bands.items[i], b->bands.items[0]))
            return refuse(b->err);
    return rf_concat_column_create(b->bands.items, b->bands.count, out, b->err);
}

rf_status rf_h5_virtual_column_create(const rf_h5_virtual *array, const char *name,
                                      rf_column *const *sources, rf_column **out, rf_error *err)
{
    builder b = {.array = array,
                 .name = name,
                 .strips = rf_calloc(array->mappings.count, sizeof(rf_strip)),
                 .err = err};
    rf_status status = b.strips ? build(&b, sources, out) : rf_no_memory(err);
    for (size_t i = 0; b.strips && i < array->mappings.count; i++)
        rf_column_release(b.strips[i].column);
    while (b.bands.count)
        rf_column_release(b.bands.items[--b.bands.count]);
    rf_free(b.bands.items);
    rf_free(b.strips);
    return status;
}
