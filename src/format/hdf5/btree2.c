/* Version 2 B-trees. A node does not say how many records it has: its parent does. */
#include "format/hdf5/structures.h"

#define NODE_PREFIX 6 /* signature, version and type */
#define NODE_OVERHEAD (NODE_PREFIX + RF_H5_CHECKSUM_BYTES)

static uint8_t bytes_to_hold(uint64_t value)
{
    return (uint8_t)(rf_log2(value) / 8 + 1);
}

rf_status rf_h5_btree2_open(const rf_h5_reader *r, uint64_t address, rf_h5_btree2 *out)
{
    rf_cursor c;
    RF_TRY(rf_h5_read_summed(r, address, 18u + r->h5->address_bytes + r->h5->length_bytes, "BTHD",
                             &c));
    rf_take(&c, 1);
    rf_h5_btree2 tree = {.type = rf_take_u8(&c)};
    uint64_t capacity = rf_sub(rf_take_u32(&c), NODE_OVERHEAD);
    tree.record_bytes = rf_take_u16(&c);
    tree.depth = rf_take_u16(&c);
    rf_take(&c, 2);
    tree.root = rf_h5_take_address(r, &c);
    tree.root_records = rf_take_u16(&c);
    if (!tree.record_bytes || tree.depth > RF_MAX_NESTING)
        return rf_h5_damaged(r, "a B-tree's header");

    /* The widths of the counts follow from the most records that fit below each depth. */
    uint64_t most_below = capacity / tree.record_bytes;
    tree.count_bytes = bytes_to_hold(most_below);
    for (unsigned depth = 1; depth <= tree.depth; depth++) {
        uint8_t pointer = (uint8_t)(r->h5->address_bytes + tree.count_bytes +
                                    (depth > 1 ? bytes_to_hold(most_below) : 0));
        uint64_t most = rf_sub(capacity, pointer) / (tree.record_bytes + pointer);
        most_below = rf_add(rf_mul(most + 1, most_below), most);
        tree.pointer_bytes[depth] = pointer;
    }
    *out = tree;
    return RF_OK;
}

typedef struct node {
    uint64_t address, count;
    unsigned depth;
    const uint8_t *records, *pointers;
} node;

static rf_status read_node(const rf_h5_reader *r, const rf_h5_btree2 *tree, node *n)
{
    uint64_t records = rf_mul(n->count, tree->record_bytes);
    uint64_t pointers = rf_mul(n->count + 1, tree->pointer_bytes[n->depth]);
    rf_cursor c;
    RF_TRY(rf_h5_read_summed(r, n->address, rf_add(NODE_PREFIX, rf_add(records, pointers)),
                             n->depth ? "BTIN" : "BTLF", &c));
    n->records = c.at + 2;
    n->pointers = n->records + records;
    return RF_OK;
}

static rf_cursor record_of(const rf_h5_btree2 *tree, const node *n, uint64_t i)
{
    return rf_cursor_over(n->records + i * tree->record_bytes, tree->record_bytes);
}

static node child_of(const rf_h5_reader *r, const rf_h5_btree2 *tree, const node *n, uint64_t i)
{
    size_t size = tree->pointer_bytes[n->depth];
    rf_cursor c = rf_cursor_over(n->pointers + i * size, size);
    node child = {.address = rf_h5_take_address(r, &c), .depth = n->depth - 1};
    child.count = rf_take_le(&c, tree->count_bytes);
    return child;
}

static node root_of(const rf_h5_btree2 *tree)
{
    return (node){.address = tree->root, .count = tree->root_records, .depth = tree->depth};
}

typedef struct walk {
    const rf_h5_reader *r;
    const rf_h5_btree2 *tree;
    rf_h5_visit_fn *visit;
    void *user;
    uint64_t steps_left;
    bool missed;
} walk;

static rf_status walk_node(walk *w, node n)
{
    if (n.count >= w->steps_left)
        return rf_h5_damaged(w->r, "a B-tree");
    w->steps_left -= n.count + 1;
    RF_TRY(read_node(w->r, w->tree, &n));
    for (uint64_t i = 0; i < n.count; i++)
        RF_TRY(rf_note_miss(w->visit(w->user, record_of(w->tree, &n, i)), &w->missed));
    for (uint64_t i = 0; n.depth && i <= n.count; i++)
        RF_TRY(rf_note_miss(walk_node(w, child_of(w->r, w->tree, &n, i)), &w->missed));
    return RF_OK;
}

rf_status rf_h5_btree2_walk(const rf_h5_reader *r, const rf_h5_btree2 *tree, rf_h5_visit_fn *visit,
                            void *user)
{
    walk w = {.r = r,
              .tree = tree,
              .visit = visit,
              .user = user,
              .steps_left = rf_h5_most_nodes(r->h5),
              .missed = false};
    if (tree->root != RF_H5_NOWHERE)
        RF_TRY(walk_node(&w, root_of(tree)));
    return w.missed ? RF_AGAIN : RF_OK;
}

rf_status rf_h5_btree2_find(const rf_h5_reader *r, const rf_h5_btree2 *tree,
                            rf_h5_compare_fn *compare, const void *key, rf_cursor *record)
{
    if (tree->root == RF_H5_NOWHERE)
        return RF_ABSENT;
    for (node n = root_of(tree);;) {
        RF_TRY(read_node(r, tree, &n));
        uint64_t low = 0, high = n.count;
        while (low < high) {
            uint64_t middle = low + (high - low) / 2;
            *record = record_of(tree, &n, middle);
            int order = compare(key, *record);
            if (order == 0)
                return RF_OK;
            if (order < 0)
                high = middle;
            else
                low = middle + 1;
        }
        if (!n.depth)
            return RF_ABSENT;
        n = child_of(r, tree, &n, low);
    }
}
