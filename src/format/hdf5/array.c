/* From a dataset's or an attribute's messages to a column. */
#include "base/hash.h"
#include "base/xxh3.h"
#include "format/hdf5/structures.h"

enum layout_class {
    LAYOUT_COMPACT,
    LAYOUT_CONTIGUOUS,
    LAYOUT_CHUNKED,
    LAYOUT_VIRTUAL,
};

enum {
    FILL_TIME_NEVER = 1,
    FILL_HAS_VALUE = 0x20,
    CHUNKS_PLAIN_EDGES = 0x01,
    CHUNKS_SINGLE_FILTERED = 0x02,
    FIRST_PLUGIN_FILTER = 256,
};

typedef struct builder {
    const rf_h5_reader *r;
    rf_h5_types types;
    const rf_h5_type *type; /* the one at hand */
    rf_h5_space space;
    rf_chunked_spec spec;
    uint64_t place;
} builder;

static void add_to_place(builder *b, rf_cursor bytes)
{
    b->place = bytes.left ? rf_xxh3(bytes.at, bytes.left, b->place) : b->place;
}

static rf_status begin(builder *b, const rf_h5_message *space, const rf_h5_message *type,
                       rf_h5_array *out)
{
    rf_cursor c;
    if (!space || !type)
        return rf_h5_damaged(b->r, "an array's header");
    RF_TRY(rf_h5_message_body(b->r, space, &c));
    rf_status status = rf_h5_parse_space(b->r, c, &b->space);
    *out = (rf_h5_array){.extent = b->space.extent, .rows = b->space.shape[0], .column = NULL};
    RF_TRY(status);
    RF_TRY(rf_h5_message_body(b->r, type, &c));
    RF_TRY(rf_h5_parse_type(b->r, c, &b->types));
    add_to_place(b, c);
    for (uint32_t d = 1; d < b->space.rank; d++)
        b->place = rf_hash_add(b->place, b->space.shape[d]);
    b->spec.element = b->types.items->element;
    b->spec.rank = b->space.rank;
    memcpy(b->spec.shape, b->space.shape, sizeof b->spec.shape);
    return RF_OK;
}

static rf_status choose_type(builder *b, size_t index)
{
    b->type = &b->types.items[index];
    b->spec.element = b->type->element;
    b->spec.part = &b->type->part;
    return *b->type->problem ? rf_h5_unsupported(b->r, "%s", b->type->problem) : RF_OK;
}

static rf_status end(const builder *b, rf_column *stored, rf_h5_array *out)
{
    out->place = b->place;
    if (b->type->variable)
        return rf_h5_vlen_column_create(b->r, b->type->variable, stored, &out->column);
    out->column = stored;
    return RF_OK;
}

static rf_status parse_fill(builder *b, const rf_h5_messages *messages)
{
    const rf_h5_message *message = rf_h5_find_message(messages, RF_H5_MSG_FILL);
    if (!message)
        message = rf_h5_find_message(messages, RF_H5_MSG_OLD_FILL);
    if (!message)
        return RF_OK;
    rf_cursor c;
    RF_TRY(rf_h5_message_body(b->r, message, &c));
    if (message->type == RF_H5_MSG_FILL) {
        uint8_t version = rf_take_u8(&c), flags = rf_take_u8(&c);
        unsigned time = version < 3 ? rf_take_u8(&c) : flags >> 2 & 3;
        bool has_value = version < 3 ? rf_take_u8(&c) : flags & FILL_HAS_VALUE;
        if (!c.failed && (!has_value || time == FILL_TIME_NEVER))
            return RF_OK;
    }
    uint32_t size = rf_take_u32(&c);
    b->spec.fill = size ? rf_take(&c, size) : NULL;
    return c.failed || (size && size != b->spec.element.size) ? rf_h5_damaged(b->r, "a fill value")
                                                              : RF_OK;
}

static uint32_t setting(rf_cursor settings, uint64_t index)
{
    rf_take(&settings, 4 * index);
    return rf_take_u32(&settings); /* 0 if absent */
}

static rf_status identify_filter(const builder *b, unsigned id, rf_cursor settings, rf_filter *out)
{
    static const struct {
        unsigned id;
        rf_filter_kind kind;
    } known[] = {{1, RF_FILTER_GZIP},     {2, RF_FILTER_SHUFFLE},        {3, RF_FILTER_FLETCHER32},
                 {32000, RF_FILTER_LZF},  {32001, RF_FILTER_BLOSC},      {32004, RF_FILTER_LZ4},
                 {32015, RF_FILTER_ZSTD}, {32008, RF_FILTER_BITSHUFFLE}, {32026, RF_FILTER_BLOSC2}};
    static const struct {
        unsigned id;
        const char *name;
    } others[] = {{4, "szip"},    {5, "N-bit"},  {6, "scale-offset"}, {307, "bzip2"},
                  {32013, "ZFP"}, {32017, "SZ"}, {32024, "SZ3"},      {32018, "FCIDECOMP"}};
    for (size_t i = 0; i < RF_COUNT_OF(known); i++) {
        if (known[i].id != id)
            continue;
        *out = (rf_filter){.kind = known[i].kind, .width = setting(settings, 0)};
        if (out->kind != RF_FILTER_BITSHUFFLE)
            return RF_OK;
        uint32_t codec = setting(settings, 4);
        *out = (rf_filter){codec == 2   ? RF_FILTER_BITSHUFFLE_LZ4
                           : codec == 3 ? RF_FILTER_BITSHUFFLE_ZSTD
                                        : RF_FILTER_BITSHUFFLE,
                           setting(settings, 2), setting(settings, 3)};
        return codec <= 3 ? RF_OK : rf_h5_unsupported(b->r, "bitshuffle's codec %u", codec);
    }
    for (size_t i = 0; i < RF_COUNT_OF(others); i++)
        if (others[i].id == id)
            return rf_h5_unsupported(b->r, "the %s filter (%u)", others[i].name, id);
    return rf_h5_unsupported(b->r, "filter %u", id);
}

static rf_status parse_filters(builder *b, const rf_h5_message *message)
{
    rf_cursor c;
    RF_TRY(rf_h5_message_body(b->r, message, &c));
    add_to_place(b, c);
    uint8_t version = rf_take_u8(&c), count = rf_take_u8(&c);
    rf_take(&c, version == 1 ? 6 : 0);
    if (c.failed || version < 1 || version > 2)
        return rf_h5_damaged(b->r, "a list of filters");
    if (count > RF_MAX_FILTERS)
        return rf_h5_unsupported(b->r, "a chain of %u filters", count);
    for (unsigned i = 0; i < count; i++) {
        unsigned id = rf_take_u16(&c);
        uint64_t name_bytes = version == 1 || id >= FIRST_PLUGIN_FILTER ? rf_take_u16(&c) : 0;
        rf_take(&c, 2); /* flags */
        uint64_t setting_count = rf_take_u16(&c);
        rf_take(&c, name_bytes);
        rf_cursor settings = rf_take_cursor(&c, 4 * setting_count);
        rf_take(&c, version == 1 ? setting_count % 2 * 4 : 0);
        if (c.failed)
            return rf_h5_damaged(b->r, "a list of filters");
        RF_TRY(identify_filter(b, id, settings, &b->spec.filters.items[i]));
    }
    b->spec.filters.count = count;
    return RF_OK;
}

/* Data in one run of `size` bytes; UINT64_MAX if the layout does not say. */
static rf_status make_contiguous(builder *b, const char *label, uint64_t address, uint64_t size,
                                 rf_column **out)
{
    const rf_h5 *h5 = b->r->h5;
    bool written = address != RF_H5_NOWHERE;
    if (written && size < rf_mul(rf_product(b->spec.shape, b->spec.rank), b->spec.element.size))
        return rf_h5_damaged(b->r, "an array's size");
    b->spec.label = label;
    b->place = rf_hash_add(b->place, address);
    return rf_contiguous_column_create(&b->spec, written ? h5->source : NULL,
                                       rf_add(h5->base, address), out, b->r->err);
}

/* The last of the `axes` sizes is an element's. */
static void take_chunk_shape(builder *b, rf_cursor *c, unsigned axes, size_t width)
{
    c->failed |= axes != b->spec.rank + 1;
    for (uint32_t d = 0; d < b->spec.rank; d++)
        b->spec.chunk[d] = rf_take_le(c, width);
    uint64_t element_bytes = rf_take_le(c, width);
    c->failed |= element_bytes != b->spec.element.size;
}

static rf_status take_chunking(builder *b, rf_cursor *c, rf_h5_chunking *out)
{
    /* The indexes repeat their settings in their own headers. */
    static const uint8_t setting_bytes[] = {
        [RF_H5_FIXED_ARRAY] = 1, [RF_H5_EXTENSIBLE_ARRAY] = 5, [RF_H5_BTREE2] = 6};
    uint8_t flags = rf_take_u8(c), axes = rf_take_u8(c), width = rf_take_u8(c);
    take_chunk_shape(b, c, axes, width);
    uint8_t type = rf_take_u8(c);
    if (!c->failed && (type < RF_H5_SINGLE || type > RF_H5_BTREE2))
        return rf_h5_unsupported(b->r, "chunk index type %u", type);
    out->type = (rf_h5_index_type)type;
    out->plain_edges = flags & CHUNKS_PLAIN_EDGES;
    out->single_filtered = type == RF_H5_SINGLE && flags & CHUNKS_SINGLE_FILTERED;
    if (out->single_filtered) {
        out->single_bytes = rf_h5_take_length(b->r, c);
        out->single_skipped = rf_take_u32(c);
    }
    rf_take(c, c->failed ? 0 : setting_bytes[type]);
    out->address = rf_h5_take_address(b->r, c);
    return RF_OK;
}

static rf_status make_stored(builder *b, const rf_h5_message *layout, rf_column **out)
{
    const rf_h5_reader *r = b->r;
    rf_cursor c = layout->body;
    uint8_t version = rf_take_u8(&c), axes = version < 3 ? rf_take_u8(&c) : 0,
            class = rf_take_u8(&c);
    rf_take(&c, version < 3 ? 5 : 0);
    if (version > 5)
        return rf_h5_unsupported(r, "layout version %u", version);

    if (class == LAYOUT_COMPACT) {
        rf_take(&c, (uint64_t)4 * axes);
        uint64_t size = rf_take_le(&c, version < 3 ? 4 : 2);
        uint64_t address = layout->address + (layout->body.left - c.left);
        if (rf_take(&c, size))
            return make_contiguous(b, "compact", address, size, out);
    } else if (class == LAYOUT_CONTIGUOUS) {
        uint64_t address = rf_h5_take_address(r, &c);
        uint64_t size = version < 3 ? UINT64_MAX : rf_h5_take_length(r, &c);
        if (!c.failed)
            return make_contiguous(b, NULL, address, size, out);
    } else if (class == LAYOUT_CHUNKED) {
        rf_h5_chunking chunking = {.type = RF_H5_BTREE1};
        if (version > 3) {
            RF_TRY(take_chunking(b, &c, &chunking));
        } else {
            axes = version == 3 ? rf_take_u8(&c) : axes;
            chunking.address = rf_h5_take_address(r, &c);
            take_chunk_shape(b, &c, axes, 4);
        }
        if (!c.failed) {
            rf_chunk_store *store;
            add_to_place(b, rf_cursor_over(layout->body.at, layout->body.left - c.left));
            RF_TRY(rf_h5_chunk_store_create(r, &chunking, &b->spec, &b->space, &store));
            return rf_chunked_column_create(&b->spec, store, out, r->err);
        }
    }
    return rf_h5_damaged(r, "an array's layout");
}

static rf_status make_array(builder b, size_t type, const rf_h5_message *layout, rf_h5_array *out)
{
    RF_TRY(choose_type(&b, type));
    rf_cursor c = layout->body;
    uint8_t version = rf_take_u8(&c), kind = rf_take_u8(&c);
    if (version >= 4 && kind == LAYOUT_VIRTUAL) {
        add_to_place(&b, c);
        out->place = b.place;
        if (*b.type->name || b.type->part.rank)
            return rf_h5_unsupported(b.r, "%s", "a virtual layout of a compound or array type");
        return rf_h5_virtual_parse(b.r, c, &b.spec, b.type->variable, &out->unresolved);
    }
    rf_column *stored;
    RF_TRY(make_stored(&b, layout, &stored));
    return end(&b, stored, out);
}

static rf_status read_shared(builder *b, const rf_h5_messages *messages, rf_h5_array *out)
{
    RF_TRY(begin(b, rf_h5_find_message(messages, RF_H5_MSG_DATASPACE),
                 rf_h5_find_message(messages, RF_H5_MSG_DATATYPE), out));
    if (rf_h5_find_message(messages, RF_H5_MSG_EXTERNAL))
        return rf_h5_unsupported(b->r, "%s", "storage in external files");
    RF_TRY(parse_fill(b, messages));
    const rf_h5_message *filters = rf_h5_find_message(messages, RF_H5_MSG_FILTERS);
    return filters ? parse_filters(b, filters) : RF_OK;
}

static void free_member(rf_h5_member *member)
{
    rf_free(member->name);
    rf_free(member->problem);
    rf_column_release(member->array.column);
    rf_h5_virtual_free(member->array.unresolved);
}

void rf_h5_members_free(rf_h5_members *members)
{
    for (size_t i = 0; i < members->count; i++)
        free_member(&members->items[i]);
    rf_free(members->items);
}

/* Takes over the array that was made with this status. */
static rf_status add_member(const rf_h5_reader *r, const char *name, rf_h5_array array,
                            rf_status status, rf_h5_members *out)
{
    if (status != RF_OK && status != RF_ERR_UNSUPPORTED)
        return status;
    rf_h5_member member = {.name = rf_strdup(name),
                           .problem = status == RF_OK ? NULL : rf_strdup(r->err->message),
                           .array = array};
    if (member.name && (member.problem || status == RF_OK) && RF_VEC_APPEND(*out, &member, 1))
        return RF_OK;
    free_member(&member);
    return rf_no_memory(r->err);
}

rf_status rf_h5_parse_array(const rf_h5_reader *r, const rf_h5_messages *messages,
                            rf_h5_members *out)
{
    builder b = {.r = r};
    rf_h5_array blank = {0};
    rf_status status = read_shared(&b, messages, &blank);
    size_t types = status == RF_OK ? b.types.count : 0;
    if (status != RF_OK)
        status = add_member(r, "", blank, status, out);
    for (size_t i = 0; status == RF_OK && i < types; i++) {
        rf_h5_array array = blank;
        status = make_array(b, i, rf_h5_find_message(messages, RF_H5_MSG_LAYOUT), &array);
        status = add_member(r, b.types.items[i].name, array, status, out);
    }
    rf_free(b.types.items);
    return status;
}

static rf_status make_attribute(builder *b, uint64_t address, uint64_t size, rf_h5_array *out)
{
    rf_column *stored;
    RF_TRY(choose_type(b, 0));
    if (*b->type->name)
        return rf_h5_unsupported(b->r, "%s", "an attribute of a compound type");
    RF_TRY(make_contiguous(b, NULL, address, size, &stored));
    return end(b, stored, out);
}

rf_status rf_h5_parse_attribute(const rf_h5_reader *r, const rf_h5_message *message,
                                const char **name, rf_h5_array *out)
{
    rf_cursor c = message->body;
    uint8_t version = rf_take_u8(&c), flags = rf_take_u8(&c);
    if (message->shared || version > 3)
        return rf_h5_unsupported(r, "%s", "a shared or newer kind of attribute");
    uint64_t align = version == 1 ? 8 : 1;
    uint64_t name_bytes = rf_take_u16(&c), type_bytes = rf_take_u16(&c),
             space_bytes = rf_take_u16(&c);
    rf_take(&c, version == 3 ? 1 : 0); /* the name's character set */
    rf_cursor name_field = rf_take_cursor(&c, rf_round_up(name_bytes, align));
    *name = rf_take_string(&name_field);
    rf_h5_message type = {.type = RF_H5_MSG_DATATYPE,
                          .shared = version > 1 && flags & 1,
                          .body = rf_take_cursor(&c, rf_round_up(type_bytes, align))};
    rf_h5_message space = {.type = RF_H5_MSG_DATASPACE,
                           .shared = version > 1 && flags & 2,
                           .body = rf_take_cursor(&c, rf_round_up(space_bytes, align))};
    if (c.failed || name_field.failed || message->address == RF_H5_NOWHERE)
        return rf_h5_damaged(r, "an attribute");
    builder b = {.r = r};
    rf_status status = begin(&b, &space, &type, out);
    if (status == RF_OK)
        status = make_attribute(&b, message->address + (message->body.left - c.left), c.left, out);
    rf_free(b.types.items);
    return status;
}
