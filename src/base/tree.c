/* AVL trees. Item i is node i + 1; node 0 stands for every missing child and stays zero. */
#include "base/tree.h"

#include "base/memory.h"

typedef struct TreeNode {
    Tree children[2];
    uint64_t summary; /* the copies in its subtree, above a byte for its height */
    uint64_t prefix;
} TreeNode;

enum { LEFT, RIGHT };
enum { HEIGHT_BITS = 8, MOST_HEIGHT = 48 }; /* 2^32 nodes reach a height of 46 at most */

/* The links that lead from a root to a node. */
typedef struct Path {
    Tree *links[MOST_HEIGHT];
    size_t length;
} Path;

bool forest_reserve(Context *cx, Forest *forest, size_t limit) {
    if (limit >= TREE_NO_ITEM) FAIL(cx, WEIR_ERROR_MEMORY, "more than 4 billion rows must be kept in order at once");
    return mem_grow(cx, &forest->nodes, limit + 1);
}

void forest_free(Forest *forest) {
    mem_free(MOVE(forest->nodes));
}

static uint64_t size_of(const TreeNode *nodes, Tree at) {
    return nodes[at].summary >> HEIGHT_BITS;
}

static int height_of(const TreeNode *nodes, Tree at) {
    return (uint8_t)nodes[at].summary;
}

static uint64_t copies_of(const TreeNode *nodes, Tree at) {
    return size_of(nodes, at) - size_of(nodes, nodes[at].children[LEFT]) - size_of(nodes, nodes[at].children[RIGHT]);
}

static void summarise(TreeNode *nodes, Tree at, uint64_t size) {
    int left = height_of(nodes, nodes[at].children[LEFT]), right = height_of(nodes, nodes[at].children[RIGHT]);
    nodes[at].summary = size << HEIGHT_BITS | (uint64_t)(MAX(left, right) + 1);
}

/* Lifts the child on `side` into its parent's place. */
static void rotate(TreeNode *nodes, Tree *link, int side) {
    Tree parent = *link, child = nodes[parent].children[side], inner = nodes[child].children[!side];
    uint64_t size = size_of(nodes, parent);
    nodes[parent].children[side] = inner;
    nodes[child].children[!side] = parent;
    summarise(nodes, parent, size - size_of(nodes, child) + size_of(nodes, inner));
    summarise(nodes, child, size);
    *link = child;
}

/* Restores heights and balance from the end of a path upwards. The sizes are already right. */
static void rebalance(TreeNode *nodes, const Path *path) {
    for (size_t i = path->length; i-- > 0;) {
        Tree *link = path->links[i], *children = nodes[*link].children;
        int before = height_of(nodes, *link);
        int lean = height_of(nodes, children[RIGHT]) - height_of(nodes, children[LEFT]);
        if (lean < -1 || lean > 1) {
            int side = lean > 0;
            const Tree *below = nodes[children[side]].children;
            if (height_of(nodes, below[!side]) > height_of(nodes, below[side])) rotate(nodes, &children[side], !side);
            rotate(nodes, link, side);
        } else {
            summarise(nodes, *link, size_of(nodes, *link));
        }
        if (height_of(nodes, *link) == before) return;
    }
}

/* The link that holds the equal of `item`, or would. `path` gets the links above it. */
static Tree *search(const Forest *forest, Tree *link, uint32_t item, uint64_t prefix, Path *path) {
    path->length = 0;
    while (*link) {
        TreeNode *node = &forest->nodes[*link];
        bool is_after = prefix > node->prefix;
        if (prefix == node->prefix) {
            int order = forest->compare(forest->owner, item, *link - 1);
            if (order == 0) break;
            is_after = order > 0;
        }
        path->links[path->length++] = link;
        link = &node->children[is_after];
    }
    return link;
}

static void add_to_sizes(TreeNode *nodes, const Path *path, size_t first, uint64_t change) {
    for (size_t i = first; i < path->length; i++) nodes[*path->links[i]].summary += change << HEIGHT_BITS;
}

bool tree_add_copies(Forest *forest, Tree *tree, uint32_t item, uint64_t prefix, uint64_t copies) {
    TreeNode *nodes = forest->nodes;
    Path path;
    Tree *link = search(forest, tree, item, prefix, &path);
    add_to_sizes(nodes, &path, 0, copies);
    if (*link) {
        nodes[*link].summary += copies << HEIGHT_BITS;
        return false;
    }
    *link = item + 1;
    nodes[*link] = (TreeNode){.summary = copies << HEIGHT_BITS | 1, .prefix = prefix};
    rebalance(nodes, &path);
    return true;
}

/* Puts the next node in the place of one that has two children, and extends the path to where it came from. */
static void replace_by_next(TreeNode *nodes, Tree *link, Path *path) {
    Tree gone = *link, *next_link = &nodes[gone].children[RIGHT];
    path->links[path->length++] = link;
    size_t below = path->length;
    for (; nodes[*next_link].children[LEFT]; next_link = &nodes[*next_link].children[LEFT]) {
        path->links[path->length++] = next_link;
    }
    Tree next = *next_link;
    add_to_sizes(nodes, path, below, -copies_of(nodes, next));
    *next_link = nodes[next].children[RIGHT];
    nodes[gone].prefix = nodes[next].prefix;
    nodes[next] = nodes[gone];
    *link = next;
    if (path->length > below) path->links[below] = &nodes[next].children[RIGHT];
}

uint32_t tree_remove_copy(Forest *forest, Tree *tree, uint32_t probe, uint64_t prefix) {
    TreeNode *nodes = forest->nodes;
    Path path;
    Tree *link = search(forest, tree, probe, prefix, &path), found = *link;
    if (!found) return TREE_NO_ITEM;
    add_to_sizes(nodes, &path, 0, UINT64_MAX);
    nodes[found].summary -= 1 << HEIGHT_BITS;
    if (copies_of(nodes, found)) return TREE_NO_ITEM;
    const Tree *children = nodes[found].children;
    if (children[LEFT] && children[RIGHT]) {
        replace_by_next(nodes, link, &path);
    } else {
        *link = children[LEFT] | children[RIGHT];
    }
    rebalance(nodes, &path);
    return found - 1;
}

size_t tree_size(const Forest *forest, Tree tree) {
    return tree ? size_of(forest->nodes, tree) : 0;
}

uint32_t tree_at(const Forest *forest, Tree tree, size_t rank) {
    const TreeNode *nodes = forest->nodes;
    for (;;) {
        const Tree *children = nodes[tree].children;
        uint64_t before_right = size_of(nodes, tree) - size_of(nodes, children[RIGHT]);
        if (rank >= before_right) {
            rank -= before_right;
            tree = children[RIGHT];
        } else if (rank < size_of(nodes, children[LEFT])) {
            tree = children[LEFT];
        } else {
            return tree - 1;
        }
    }
}

void trees_prefetch(const Forest *forest, Tree *trees, const uint64_t *prefixes, size_t count) {
    const TreeNode *nodes = forest->nodes;
    for (Tree any = nodes != NULL; any;) {
        any = 0;
        for (size_t i = 0; i < count; i++) {
            const TreeNode *node = &nodes[trees[i]];
            __builtin_prefetch(&nodes[node->children[LEFT]].summary);
            __builtin_prefetch(&nodes[node->children[RIGHT]].summary);
            any |= trees[i] = node->children[prefixes[i] > node->prefix];
        }
    }
}

uint32_t tree_last(const Forest *forest, Tree tree) {
    while (forest->nodes[tree].children[RIGHT]) tree = forest->nodes[tree].children[RIGHT];
    return tree - 1;
}

bool tree_visit(const Forest *forest, Tree tree, bool (*visit)(void *visitor, uint32_t item, uint64_t copies),
                void *visitor) {
    for (; tree; tree = forest->nodes[tree].children[RIGHT]) {
        TRY(tree_visit(forest, forest->nodes[tree].children[LEFT], visit, visitor));
        TRY(visit(visitor, tree - 1, copies_of(forest->nodes, tree)));
    }
    return true;
}
