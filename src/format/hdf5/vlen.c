/* Variable-length strings, bytes and lists of numbers. The array holds references: a length, the
 * address of a global heap collection and a number in it. Those count as index, so a value is one
 * range. */
#include "column/inline_read.h"
#include "format/hdf5/structures.h"

/* A collection of small values is at most this large, and is best read in one go. A larger one is
 * nearly all one value, so only its objects' headers are read. */
#define SMALL_COLLECTION RF_KIB(64)

typedef struct vlen_column {
    rf_column column;
    rf_h5 h5;
    rf_column *references;
} vlen_column;

typedef struct heap_object {
    uint64_t address, size;
} heap_object;

typedef RF_VEC(heap_object) heap_objects; /* by number */

static rf_status note_object(const rf_h5_reader *r, heap_objects *objects, size_t number,
                             heap_object object)
{
    while (objects->count <= number) {
        heap_object *unused = RF_VEC_PUSH(*objects);
        if (!unused)
            return rf_no_memory(r->err);
        *unused = (heap_object){0};
    }
    if (objects->items[number].address)
        return rf_h5_damaged(r, "a heap of variable-length values");
    objects->items[number] = object;
    return RF_OK;
}

static rf_status list_objects(const rf_h5_reader *r, uint64_t address, heap_objects *objects)
{
    const uint64_t header = 16; /* of the collection and of each object, with its padding */
    rf_cursor c, whole = {0};
    RF_TRY(rf_h5_read(r, address, header, "GCOL", &c));
    rf_take(&c, 4);
    uint64_t size = rf_h5_take_length(r, &c);
    if (size <= SMALL_COLLECTION)
        RF_TRY(rf_h5_read(r, address, size, "", &whole));
    for (uint64_t at = header; rf_within(at, header, size);) {
        if (whole.at)
            c = rf_cursor_over(whole.at + at, header);
        else
            RF_TRY(rf_h5_read(r, rf_add(address, at), header, "", &c));
        size_t number = rf_take_u16(&c);
        rf_take(&c, 6);
        uint64_t bytes = rf_h5_take_length(r, &c);
        if (!number) /* free space, which comes last */
            break;
        at += header;
        if (!rf_within(at, bytes, size))
            return rf_h5_damaged(r, "a heap of variable-length values");
        RF_TRY(note_object(r, objects, number, (heap_object){rf_add(address, at), bytes}));
        at = rf_add(at, rf_round_up(bytes, 8));
    }
    return RF_OK;
}

/* A collection's table of heap_objects, from the cache if it is there. */
static rf_status get_table(const rf_h5_reader *r, uint64_t address, rf_cursor *table)
{
    rf_key key = {r->h5->id, address, 0};
    rf_status status = rf_index_find(r->index, key, table, r->err);
    if (status != RF_ABSENT)
        return status;
    heap_objects objects = {0};
    size_t pins_before = r->index->pins.count;
    status = list_objects(r, address, &objects);
    if (status == RF_OK) {
        rf_index_unpin(r->index, pins_before);
        status = rf_index_store(r->index, key, objects.items, objects.count * sizeof(heap_object),
                                table, r->err);
    }
    rf_free(objects.items);
    return status;
}

/* Its address is 0 if there is none. */
static rf_status find_object(const rf_h5_reader *r, uint64_t collection, uint64_t number,
                             heap_object *out)
{
    rf_cursor table;
    RF_TRY(get_table(r, collection, &table));
    rf_take(&table, number * sizeof *out);
    out->address = rf_take_u64(&table);
    out->size = rf_take_u64(&table);
    return RF_OK;
}

rf_status rf_h5_heap_object(const rf_h5_reader *r, uint64_t collection, uint32_t number,
                            rf_cursor *out)
{
    heap_object object;
    RF_TRY(find_object(r, collection, number, &object));
    return rf_h5_read(r, object.address, object.size, "", out);
}

static rf_status add_value(const rf_h5_reader *r, rf_cursor *reference, size_t item_bytes,
                           rf_plan *plan, uint64_t *bytes)
{
    uint64_t length = rf_take_u32(reference) * item_bytes,
             collection = rf_h5_take_address(r, reference);
    uint64_t number = rf_take_u32(reference);
    heap_object object = {0};
    if (length && collection) {
        RF_TRY(find_object(r, collection, number, &object));
        if (object.size != length)
            return rf_h5_damaged(r, "a reference to a variable-length value");
    }
    *bytes += object.size;
    rf_range range = {.source = r->h5->source,
                      .offset = rf_add(r->h5->base, object.address),
                      .size = object.size};
    return rf_plan_range(plan, range, r->err);
}

static rf_status add_rows(const vlen_column *vlen, rf_rows rows, rf_cursor references,
                          rf_plan *plan, rf_error *err)
{
    const rf_h5_reader r = {&vlen->h5, plan->index, err};
    size_t elements = vlen->column.row_bytes / sizeof(rf_value);
    bool missed = false;
    for (size_t i = 0; i < rows.count && !plan->index->wanted; i++) {
        rf_unit unit = {.column = &vlen->column, .rows = rf_rows_between(rows, i, i + 1)};
        plan->blame = unit.rows.ids;
        for (size_t e = 0; e < elements; e++)
            RF_TRY(rf_note_miss(add_value(&r, &references,
                                          rf_max(rf_dtype_size(vlen->column.dtype), 1), plan,
                                          &unit.value_bytes),
                                &missed));
        RF_TRY(rf_plan_unit(plan, unit, err));
    }
    return missed || plan->index->wanted ? RF_AGAIN : RF_OK;
}

static rf_status vlen_locate(const rf_column *column, rf_rows rows, rf_plan *plan, rf_error *err)
{
    const vlen_column *vlen = (const vlen_column *)column;
    uint64_t bytes = rf_mul(rows.count, vlen->references->row_bytes);
    RF_TRY(rf_index_charge(plan->index, bytes));
    uint8_t *references = rf_malloc(bytes);
    rf_status status = references ? rf_read_inline(plan, vlen->references, rows, references, err)
                                  : rf_no_memory(err);
    if (status == RF_OK)
        status = add_rows(vlen, rows, rf_cursor_over(references, bytes), plan, err);
    rf_free(references);
    rf_index_refund(plan->index, bytes);
    return status;
}

static rf_status vlen_decode(const rf_decode *work, rf_error *err)
{
    for (size_t e = 0; e < work->unit->range_count; e++)
        RF_TRY(rf_sink_value(work->sink, work->unit->rows.ids, e,
                             rf_value_of(work->ranges[e].data, work->ranges[e].size), err));
    return RF_OK;
}

/* The heap lies in the same file as the references. */
static rf_status vlen_identify(const rf_column *column, uint64_t row, rf_plan *plan,
                               rf_digest *digest, rf_error *err)
{
    return rf_column_identify(((const vlen_column *)column)->references, row, plan, digest, err);
}

static void vlen_describe(const rf_column *column, rf_text *text)
{
    const rf_column *references = ((const vlen_column *)column)->references;
    rf_text_add(text, "variable length, ");
    references->ops->describe(references, text);
}

static void vlen_destroy(rf_column *column)
{
    vlen_column *vlen = (vlen_column *)column;
    rf_column_release(vlen->references);
    rf_source_release(vlen->h5.source);
    rf_free(vlen);
}

rf_status rf_h5_vlen_column_create(const rf_h5_reader *r, rf_dtype dtype, rf_column *references,
                                   rf_column **out)
{
    static const rf_column_ops ops = {.locate = vlen_locate,
                                      .decode = vlen_decode,
                                      .describe = vlen_describe,
                                      .destroy = vlen_destroy,
                                      .identify = vlen_identify};
    if (!rf_dtype_is_text(dtype) && references->ndim) {
        rf_column_release(references);
        return rf_h5_unsupported(r, "%s", "several lists of numbers in a row");
    }
    vlen_column *vlen = rf_calloc(1, sizeof *vlen);
    if (!vlen) {
        rf_column_release(references);
        return rf_no_memory(r->err);
    }
    rf_column like = {
        .dtype = dtype, .ndim = references->ndim, .rows = references->rows, .is_variable = true};
    memcpy(like.shape, references->shape, sizeof like.shape);
    rf_column_init_like(&vlen->column, &ops, &like);
    vlen->column.unit_bytes = rf_mul(references->unit_bytes, 2);
    vlen->h5 = *r->h5;
    rf_source_retain(vlen->h5.source);
    vlen->references = references;
    *out = &vlen->column;
    return RF_OK;
}
