/* Free regions ordered by size, for best fit in O(log n): an intrusive AVL tree. */
#ifndef RF_POOL_FREE_TREE_H
#define RF_POOL_FREE_TREE_H

#include <stddef.h>
#include <stdint.h>

typedef struct rf_free_node {
    struct rf_free_node *child[2];
    size_t size;
    uint64_t stamp; /* unique; among equal sizes the highest is found first */
    int height;
} rf_free_node;

/* Both return the new root. */
rf_free_node *rf_free_tree_insert(rf_free_node *root, rf_free_node *node);
rf_free_node *rf_free_tree_remove(rf_free_node *root, rf_free_node *node);

/* The smallest node of at least `size`, or NULL. */
rf_free_node *rf_free_tree_fit(rf_free_node *root, size_t size);

#endif
