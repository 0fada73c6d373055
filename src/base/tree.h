/* Balanced search trees with subtree sizes, over items that the caller numbers and compares.
 * The trees of a forest share one array of nodes, and a tree is just its root. An item is in at most one tree. */
#pragma once

#include "base/context.h"

typedef uint32_t Tree; /* 0 is empty */

typedef struct Forest {
    struct TreeNode *nodes;
    /* A total order: zero only for the same item. */
    int (*compare)(const void *owner, uint32_t a, uint32_t b);
    const void *owner;
} Forest;

/* Makes room for the items below `limit`. */
bool forest_reserve(Context *cx, Forest *forest, size_t limit);
void forest_free(Forest *forest);

void tree_insert(Forest *forest, Tree *tree, uint32_t item);
void tree_remove(Forest *forest, Tree *tree, uint32_t item);
size_t tree_size(const Forest *forest, Tree tree);
/* The item that has `rank` items before it. */
uint32_t tree_at(const Forest *forest, Tree tree, size_t rank);
