/* Balanced search trees with subtree sizes, over items that the caller numbers and compares.
 * The trees of a forest share one array of nodes, and a tree is just its root. An item is in at most one tree. */
#pragma once

#include "base/context.h"

typedef uint32_t Tree; /* 0 is empty */

typedef struct Forest {
    struct TreeNode *nodes;
    /* A total order. */
    int (*compare)(const void *owner, uint32_t a, uint32_t b);
    const void *owner;
} Forest;

/* Makes room for the items below `limit`. */
bool forest_reserve(Context *cx, Forest *forest, size_t limit);
void forest_free(Forest *forest);

size_t tree_size(const Forest *forest, Tree tree);
/* The item that has `rank` items before it. */
uint32_t tree_at(const Forest *forest, Tree tree, size_t rank);
/* The greatest item of a tree that is not empty. */
uint32_t tree_last(const Forest *forest, Tree tree);

/* A tree is a multiset, in which one item stands for all that compare equal to it.
 * Sizes and ranks then count every copy. Items go by a `prefix` first, and only on a tie by `compare`. */
#define TREE_NO_ITEM UINT32_MAX

/* Adds copies of `item`. False if an equal item took them, so that `item` itself stays outside the tree. */
bool tree_add_copies(Forest *forest, Tree *tree, uint32_t item, uint64_t prefix, uint64_t copies);
/* Removes one copy of the item that equals `probe`. Returns that item if it has left the tree, else TREE_NO_ITEM. */
uint32_t tree_remove_copy(Forest *forest, Tree *tree, uint32_t probe, uint64_t prefix);
/* Walks down several trees side by side, so that the cache misses of later searches overlap. Overwrites `trees`. */
void trees_prefetch(const Forest *forest, Tree *trees, const uint64_t *prefixes, size_t count);
/* Calls `visit` on each item in order, until it returns false. */
bool tree_visit(const Forest *forest, Tree tree, bool (*visit)(void *visitor, uint32_t item, uint64_t copies),
                void *visitor);
