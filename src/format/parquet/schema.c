#include "base/hash.h"
#include "format/parquet/footer.h"
#include "format/wire/thrift.h"
#include "os/path.h"

/* What the old converted types and the logical types come to. */
typedef struct meaning {
    bool is_list, is_text, is_decimal, is_half, is_unsigned;
    uint64_t bits;
} meaning;

static void read_converted(uint64_t type, meaning *m)
{
    enum {
        UTF8,
        MAP,
        MAP_KEY_VALUE,
        LIST,
        ENUM,
        DECIMAL,
        UINT_8 = 11,
        INT_8 = 15,
        JSON = 19
    };
    m->is_text |= type == UTF8 || type == ENUM || type == JSON;
    m->is_list |= type >= MAP && type <= LIST;
    m->is_decimal |= type == DECIMAL;
    if (type >= UINT_8 && type < JSON) {
        m->is_unsigned = type < INT_8;
        m->bits = 8u << (type - UINT_8) % 4;
    }
}

static void read_logical(rf_cursor *c, meaning *m)
{
    enum {
        STRING = 1,
        MAP,
        LIST,
        ENUM,
        DECIMAL,
        INTEGER = 10,
        JSON = 12,
        FLOAT16 = 15
    };
    for (rf_thrift_field f = {0}; rf_thrift_next(c, &f);) {
        m->is_text |= f.id == STRING || f.id == ENUM || f.id == JSON;
        m->is_list |= f.id == MAP || f.id == LIST;
        m->is_decimal |= f.id == DECIMAL;
        m->is_half |= f.id == FLOAT16;
        if (!rf_thrift_is_struct(f, INTEGER)) {
            rf_thrift_skip(c, f);
            continue;
        }
        for (rf_thrift_field inner = {0}; rf_thrift_next(c, &inner);) {
            m->is_unsigned |= inner.type == RF_THRIFT_FALSE;
            if (inner.id == 1)
                m->bits = rf_thrift_count(c, inner);
            else
                rf_thrift_skip(c, inner);
        }
    }
}

static void set_type(rf_parquet_node *node, uint64_t type, uint64_t length, const meaning *m)
{
    static const uint8_t widths[] = {1, 4, 8, 12, 4, 8, 0};
    static const rf_dtype dtypes[] = {RF_BOOL,    RF_INT32,   RF_INT64, RF_INT64,
                                      RF_FLOAT32, RF_FLOAT64, RF_BYTES, RF_BYTES};
    bool is_fixed = type == RF_PARQUET_FIXED_BYTES;
    if (type > RF_PARQUET_FIXED_BYTES || m->is_decimal ||
        (is_fixed && (!length || length > RF_MAX_ROW_BYTES)))
        return;
    node->type = (rf_parquet_type)type;
    node->width = is_fixed ? (uint32_t)length : widths[type];
    node->dtype = dtypes[type];
    if (type == RF_PARQUET_INT32)
        node->dtype = m->bits == 8 ? RF_INT8 : m->bits == 16 ? RF_INT16 : RF_INT32;
    if (type == RF_PARQUET_INT32 || type == RF_PARQUET_INT64)
        node->dtype += m->is_unsigned;
    else if (type == RF_PARQUET_BYTES && m->is_text)
        node->dtype = RF_STRING;
    else if (is_fixed && m->is_half && length == 2)
        node->dtype = RF_FLOAT16;
}

typedef struct walk {
    rf_cursor c;
    rf_parquet_footer *footer;
    char *names;
    uint32_t next;
} walk;

/* Gives the number of its children. */
static uint64_t read_element(walk *w, rf_parquet_node *node, bool *is_optional, bool *is_list)
{
    enum {
        TYPE = 1,
        LENGTH,
        REPETITION,
        NAME,
        CHILDREN,
        CONVERTED,
        LOGICAL = 10
    };
    uint64_t values[CHILDREN + 1] = {[TYPE] = UINT64_MAX};
    meaning m = {0};
    rf_cursor name = {0};
    for (rf_thrift_field f = {0}; rf_thrift_next(&w->c, &f);) {
        if (f.id == NAME && f.type == RF_THRIFT_BINARY)
            name = rf_take_cursor(&w->c, rf_take_varint(&w->c));
        else if (f.id <= CHILDREN)
            values[f.id] = rf_thrift_count(&w->c, f);
        else if (f.id == CONVERTED)
            read_converted(rf_thrift_count(&w->c, f), &m);
        else if (rf_thrift_is_struct(f, LOGICAL))
            read_logical(&w->c, &m);
        else
            rf_thrift_skip(&w->c, f);
    }
    node->name = w->names;
    if (name.left)
        memcpy(w->names, name.at, name.left);
    w->names[name.left] = '\0';
    w->names += name.left + 1;
    *is_optional = values[REPETITION] == 1;
    *is_list = m.is_list;
    node->is_repeated = values[REPETITION] == 2;
    node->is_leaf = !values[CHILDREN] && values[TYPE] != UINT64_MAX;
    if (node->is_leaf)
        set_type(node, values[TYPE], values[LENGTH], &m);
    return values[CHILDREN];
}

/* Older writers made the repeated group itself the item, and named it so. */
static bool wraps_item(const rf_parquet_node *node)
{
    return strcmp(node->name, "array") != 0 && !rf_path_has_suffix(node->name, "_tuple");
}

static bool read_node(walk *w, uint32_t parent, unsigned depth)
{
    rf_parquet_footer *footer = w->footer;
    if (w->next == footer->node_count || depth > RF_MAX_NESTING)
        return false;
    uint32_t own = w->next++;
    rf_parquet_node *node = &footer->nodes[own];
    *node = (rf_parquet_node){.leaf = (uint32_t)footer->leaf_count};
    bool is_optional, is_list;
    uint64_t children = read_element(w, node, &is_optional, &is_list);
    const rf_parquet_node *above = &footer->nodes[parent];
    if (own) {
        node->def = (uint8_t)(above->def + is_optional + node->is_repeated);
        node->rep = (uint8_t)(above->rep + node->is_repeated);
        node->path_hash =
            rf_hash_text(parent ? rf_hash_text(above->path_hash, "/") : 0, node->name);
        bool is_in_list = above->is_wrapper && !above->is_repeated;
        node->is_wrapper =
            children == 1 && (node->is_repeated ? is_in_list && wraps_item(node) : is_list);
        footer->leaf_count += node->is_leaf;
    }
    while (children--)
        if (!read_node(w, own, depth + 1))
            return false;
    node->size = w->next - own;
    return !w->c.failed;
}

rf_status rf_parquet_read_schema(rf_cursor elements, rf_parquet_footer *footer, char *names,
                                 rf_error *err)
{
    walk w = {.c = elements, .footer = footer, .names = names};
    return read_node(&w, 0, 0) && w.next == footer->node_count
               ? RF_OK
               : rf_parquet_damaged(err, "the schema");
}

/* As Hugging Face's datasets store one. */
static bool is_image(const rf_parquet_node *node)
{
    return !node->is_repeated && node->size == 3 && node[1].dtype == RF_BYTES && !node[1].rep &&
           strcmp(node[1].name, "bytes") == 0 && strcmp(node[2].name, "path") == 0;
}

bool rf_parquet_is_spread(const rf_parquet_node *node)
{
    return !node->is_leaf && !node->is_wrapper && !node->is_repeated && !is_image(node);
}

const rf_parquet_node *rf_parquet_find(const rf_parquet_footer *footer, uint64_t path_hash)
{
    const rf_parquet_node *node = footer->nodes + 1;
    for (; node < footer->nodes + footer->node_count;
         node += rf_parquet_is_spread(node) ? 1 : node->size) {
        if (node->path_hash == path_hash && !rf_parquet_is_spread(node))
            return is_image(node) ? node + 1 : node;
        if (is_image(node) && node[2].path_hash == path_hash)
            return node + 2;
    }
    return NULL;
}

const rf_parquet_node *rf_parquet_lone_leaf(const rf_parquet_node *field)
{
    while (field->is_wrapper)
        field++;
    return field->is_leaf ? field : NULL;
}
