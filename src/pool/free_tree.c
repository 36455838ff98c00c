#include "pool/free_tree.h"

static int height(const rf_free_node *node)
{
    return node ? node->height : 0;
}

static void measure(rf_free_node *node)
{
    int left = height(node->child[0]), right = height(node->child[1]);
    node->height = 1 + (left > right ? left : right);
}

/* Lifts `child`, on that side of `node`, into its place. */
static rf_free_node *lift(rf_free_node *node, rf_free_node *child, int side)
{
    node->child[side] = child->child[!side];
    child->child[!side] = node;
    measure(node);
    measure(child);
    return child;
}

static rf_free_node *rebalance(rf_free_node *node)
{
    measure(node);
    for (int side = 0; side < 2; side++) {
        rf_free_node *tall = node->child[side];
        if (!tall || tall->height <= height(node->child[!side]) + 1)
            continue;
        rf_free_node *inner = tall->child[!side];
        if (inner && inner->height > height(tall->child[side]))
            tall = lift(tall, inner, !side);
        return lift(node, tall, side);
    }
    return node;
}

static int side_of(const rf_free_node *node, const rf_free_node *parent)
{
    return node->size != parent->size ? node->size > parent->size : node->stamp < parent->stamp;
}

rf_free_node *rf_free_tree_insert(rf_free_node *root, rf_free_node *node)
{
    if (!root) {
        node->child[0] = node->child[1] = NULL;
        node->height = 1;
        return node;
    }
    int side = side_of(node, root);
    root->child[side] = rf_free_tree_insert(root->child[side], node);
    return rebalance(root);
}

rf_free_node *rf_free_tree_remove(rf_free_node *root, rf_free_node *node)
{
    if (!root)
        return NULL;
    if (root != node) {
        int side = side_of(node, root);
        root->child[side] = rf_free_tree_remove(root->child[side], node);
        return rebalance(root);
    }
    rf_free_node *heir = rf_free_tree_fit(node->child[1], 0);
    if (!heir)
        return node->child[0];
    heir->child[1] = rf_free_tree_remove(node->child[1], heir);
    heir->child[0] = node->child[0];
    return rebalance(heir);
}

rf_free_node *rf_free_tree_fit(rf_free_node *root, size_t size)
{
    rf_free_node *best = NULL;
    for (; root; root = root->child[root->size < size])
        if (root->size >= size)
            best = root;
    return best;
}
