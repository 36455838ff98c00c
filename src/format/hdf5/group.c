/* A group's links: link messages in a new group, a symbol table in an old one. */
#include "format/hdf5/structures.h"

enum {
    LINK_LENGTH_WIDTH = 0x03,
    LINK_HAS_ORDER = 0x04,
    LINK_HAS_TYPE = 0x08,
    LINK_HAS_CHARSET = 0x10,
    LINK_HARD = 0,
    LINK_SOFT = 1,
    LINK_EXTERNAL = 64,
    SYMBOL_IS_SOFT_LINK = 2,
};

static rf_status add_link(const rf_h5_reader *r, rf_h5_links *links, rf_h5_link link)
{
    if (link.name.failed || link.target.failed || !link.name.left ||
        memchr(link.name.at, '/', link.name.left) || memchr(link.name.at, 0, link.name.left))
        return rf_h5_damaged(r, "a link's name");
    rf_h5_link *slot = RF_VEC_PUSH(*links);
    if (!slot)
        return rf_no_memory(r->err);
    *slot = link;
    return RF_OK;
}

static rf_status add_link_message(const rf_h5_reader *r, rf_cursor c, rf_h5_links *links)
{
    uint8_t version = rf_take_u8(&c), flags = rf_take_u8(&c);
    uint8_t type = flags & LINK_HAS_TYPE ? rf_take_u8(&c) : LINK_HARD;
    rf_take(&c, (flags & LINK_HAS_ORDER ? 8u : 0u) + (flags & LINK_HAS_CHARSET ? 1u : 0u));
    rf_h5_link link = {.address = RF_H5_NOWHERE,
                       .soft = type == LINK_SOFT || type == LINK_EXTERNAL};
    link.name = rf_take_cursor(&c, rf_take_le(&c, 1u << (flags & LINK_LENGTH_WIDTH)));
    if (type == LINK_HARD)
        link.address = rf_h5_take_address(r, &c);
    else if (link.soft)
        link.target = rf_take_cursor(&c, rf_take_u16(&c));
    if (type == LINK_EXTERNAL) {
        rf_take(&link.target, 1); /* its version */
        const char *file = rf_take_string(&link.target);
        link.target_file = rf_cursor_over(file, strlen(file));
    }
    return c.failed || version != 1 ? rf_h5_damaged(r, "a link") : add_link(r, links, link);
}

typedef struct symbol_table {
    const rf_h5_reader *r;
    rf_cursor names; /* the local heap's data */
    rf_h5_links *links;
    uint64_t steps_left;
    bool missed;
} symbol_table;

static rf_cursor name_at(const symbol_table *table, uint64_t offset)
{
    rf_cursor c = table->names;
    rf_take(&c, offset);
    const char *name = rf_take_string(&c);
    return (rf_cursor){(const uint8_t *)name, strlen(name), c.failed};
}

static rf_status count_steps(symbol_table *table, uint64_t entries)
{
    if (entries >= table->steps_left)
        return rf_h5_damaged(table->r, "a group's B-tree");
    table->steps_left -= entries + 1;
    return RF_OK;
}

static rf_status add_symbols(symbol_table *table, uint64_t address)
{
    const rf_h5_reader *r = table->r;
    rf_cursor c;
    RF_TRY(rf_h5_read(r, address, 8, "SNOD", &c));
    rf_take(&c, 2);
    uint64_t count = rf_take_u16(&c),
             entry_bytes = 24u + r->h5->length_bytes + r->h5->address_bytes;
    RF_TRY(count_steps(table, count));
    RF_TRY(rf_h5_read(r, address + 8, count * entry_bytes, "", &c));
    for (uint64_t i = 0; i < count; i++) {
        rf_cursor entry = rf_take_cursor(&c, entry_bytes);
        rf_h5_link link = {.name = name_at(table, rf_h5_take_length(r, &entry))};
        link.address = rf_h5_take_address(r, &entry);
        link.soft = rf_take_u32(&entry) == SYMBOL_IS_SOFT_LINK;
        rf_take(&entry, 4);
        if (link.soft) {
            link.address = RF_H5_NOWHERE;
            link.target = name_at(table, rf_take_u32(&entry));
        }
        RF_TRY(add_link(r, table->links, link));
    }
    return RF_OK;
}

/* `above` is the parent's level, which must be higher: so the walk ends. */
static rf_status add_subtree(symbol_table *table, uint64_t address, unsigned above)
{
    const rf_h5_reader *r = table->r;
    uint64_t a = r->h5->address_bytes, key = r->h5->length_bytes;
    rf_cursor c;
    RF_TRY(rf_h5_read(r, address, 8, "TREE", &c));
    uint8_t type = rf_take_u8(&c), level = rf_take_u8(&c);
    uint64_t count = rf_take_u16(&c);
    if (type != 0 || level >= above)
        return rf_h5_damaged(r, "a group's B-tree");
    RF_TRY(count_steps(table, count));
    RF_TRY(rf_h5_read(r, address + 8 + 2 * a, count * (key + a), "", &c));
    for (uint64_t i = 0; i < count; i++) {
        rf_take(&c, key);
        uint64_t child = rf_h5_take_address(r, &c);
        RF_TRY(rf_note_miss(level ? add_subtree(table, child, level) : add_symbols(table, child),
                            &table->missed));
    }
    return RF_OK;
}

static rf_status add_symbol_table(const rf_h5_reader *r, rf_cursor c, rf_h5_links *links)
{
    uint64_t tree = rf_h5_take_address(r, &c), heap = rf_h5_take_address(r, &c);
    if (c.failed)
        return rf_h5_damaged(r, "a group");
    RF_TRY(rf_h5_read(r, heap, 8u + 2u * r->h5->length_bytes + r->h5->address_bytes, "HEAP", &c));
    rf_take(&c, 4);
    uint64_t size = rf_h5_take_length(r, &c);
    rf_take(&c, r->h5->length_bytes); /* the free list */
    symbol_table table = {.r = r, .links = links, .steps_left = rf_h5_most_nodes(r->h5)};
    RF_TRY(rf_h5_read(r, rf_h5_take_address(r, &c), size, "", &table.names));
    RF_TRY(add_subtree(&table, tree, RF_MAX_NESTING));
    return table.missed ? RF_AGAIN : RF_OK;
}

rf_status rf_h5_read_links(const rf_h5_reader *r, rf_h5_messages *group, rf_h5_links *out)
{
    const rf_h5_message *table = rf_h5_find_message(group, RF_H5_MSG_SYMBOL_TABLE);
    if (table)
        return add_symbol_table(r, table->body, out);
    RF_TRY(rf_h5_add_dense(r, RF_H5_MSG_LINK_INFO, group));
    for (size_t i = 0; i < group->count; i++)
        if (group->items[i].type == RF_H5_MSG_LINK)
            RF_TRY(add_link_message(r, group->items[i].body, out));
    return RF_OK;
}
