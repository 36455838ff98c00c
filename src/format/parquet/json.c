/* Puts a row of any structure together from its leaves, each of which adds its part to one tree. */
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "base/number.h"
#include "format/parquet/reader.h"

/* A member of an object, or with no key an item of an array. */
typedef struct place {
    json_t *in;
    const char *key;
    size_t index;
} place;

static json_t *value_at(place p)
{
    return p.key ? json_object_get(p.in, p.key) : json_array_get(p.in, p.index);
}

/* Keeps what an earlier leaf has put there. Takes over the value, and gives NULL on failure. */
static json_t *settle(place p, json_t *value)
{
    if (value_at(p) || (!p.key && p.index != json_array_size(p.in)))
        json_decref(value);
    else if (p.key)
        json_object_set_new(p.in, p.key, value);
    else
        json_array_append_new(p.in, value);
    return value_at(p);
}

static rf_status make_value(rf_parquet_reader *r, const rf_parquet_block *block, uint32_t slot,
                            json_t **out)
{
    if (r->dtype == RF_STRING) {
        rf_parquet_text text = ((const rf_parquet_text *)block->values)[slot];
        const uint8_t *body = block->bodies[text.body].data;
        if (!body)
            RF_TRY(rf_parquet_body_get(r, &block->bodies[text.body], &body));
        *out = json_stringn((const char *)body + text.at, text.size);
        return RF_OK;
    }
    double number = rf_number_at(r->dtype, block->values, slot);
    if (r->dtype == RF_BOOL)
        *out = json_boolean(number != 0);
    else if (rf_dtype_is_float(r->dtype) || (r->dtype == RF_UINT64 && number >= 0x1p63))
        *out = isfinite(number) ? json_real(number) : json_null();
    else
        *out = json_integer(rf_dtype_size(r->dtype) == 8 ? ((const int64_t *)block->values)[slot]
                                                         : (json_int_t)number);
    return RF_OK;
}

typedef struct descent {
    const rf_parquet_node *path[RF_MAX_NESTING + 2]; /* from the field to the leaf, and NULL */
    size_t indexes[RF_MAX_NESTING + 1];              /* by repetition level */
} descent;

static rf_status add_slot(rf_parquet_reader *r, const descent *d, const rf_parquet_block *block,
                          uint32_t slot, place p)
{
    json_t *value = json_null();
    for (const rf_parquet_node *const *node = d->path; *node; node++) {
        bool is_there = block->def[slot] >= (*node)->def;
        if ((*node)->is_repeated && !is_there)
            value = json_array();
        if (!is_there)
            break;
        if ((*node)->is_repeated)
            p = (place){
                .in = settle(p, json_array()), .key = NULL, .index = d->indexes[(*node)->rep]};
        if (!node[1]) {
            RF_TRY(make_value(r, block, slot, &value));
            break;
        }
        if (!(*node)->is_wrapper)
            p = (place){.in = settle(p, json_object()), .key = node[1]->name};
    }
    return settle(p, value) ? RF_OK : rf_parquet_damaged(r->err, "a row's structure or text");
}

static rf_status add_leaf(rf_parquet_reader *r, const rf_parquet_node *field, uint64_t row,
                          json_t *holder)
{
    rf_parquet_segment segment;
    const rf_parquet_block *block;
    r->dtype = r->leaf->dtype;
    RF_TRY(rf_parquet_find_segment(r, row, &segment));
    RF_TRY(rf_parquet_block_get(r, &segment, &block));
    descent d = {.path = {field}};
    for (const rf_parquet_node **node = d.path; *node != r->leaf; node++)
        for (node[1] = *node + 1; node[1] + node[1]->size <= r->leaf;)
            node[1] += node[1]->size;
    const uint32_t *starts = &block->starts[row - segment.first_row];
    for (uint32_t slot = starts[0]; slot < starts[1]; slot++) {
        d.indexes[block->rep[slot]]++;
        for (size_t level = block->rep[slot] + 1u; level <= r->leaf->rep; level++)
            d.indexes[level] = 0;
        RF_TRY(add_slot(r, &d, block, slot, (place){.in = holder}));
    }
    return RF_OK;
}

static rf_status render(rf_parquet_reader *r, const rf_parquet_footer *footer,
                        const rf_parquet_node *field, uint64_t group, uint64_t row, char **out)
{
    json_t *holder = json_array();
    rf_status status = holder ? RF_OK : rf_no_memory(r->err);
    bool missed = false;
    for (const rf_parquet_node *leaf = field; status == RF_OK && leaf < field + field->size;
         leaf++) {
        if (!leaf->is_leaf)
            continue;
        rf_parquet_aim(r, footer, leaf, group);
        status = rf_note_miss(add_leaf(r, field, row, holder), &missed);
    }
    const json_t *value = json_array_get(holder, 0);
    if (status == RF_OK && !missed && value && !json_is_null(value) &&
        !(*out = json_dumps(value, JSON_ENCODE_ANY)))
        status = rf_no_memory(r->err);
    json_decref(holder);
    return status == RF_OK && missed ? RF_AGAIN : status;
}

rf_status rf_parquet_json_get(rf_parquet_reader *r, const rf_parquet_footer *footer,
                              const rf_parquet_node *field, uint64_t group, uint64_t row,
                              rf_value *out)
{
    rf_index_reader *index = r->plan->index;
    r->entry = group;
    rf_key key = rf_parquet_key(r, RF_PARQUET_TEXT, row);
    rf_cursor text = {0};
    rf_status status = rf_index_find(index, key, &text, r->err);
    if (status == RF_ABSENT) {
        size_t pins_before = index->pins.count;
        char *made = NULL;
        RF_TRY(render(r, footer, field, group, row, &made));
        rf_index_unpin(index, pins_before);
        status = rf_index_store(index, key, made, made ? strlen(made) : 0, &text, r->err);
        free(made);
    }
    *out = text.left ? (rf_value){text.at, text.left} : RF_NULL_VALUE;
    return status;
}
