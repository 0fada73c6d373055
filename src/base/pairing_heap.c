#include "base/pairing_heap.h"

#include "base/memory.h"

/* Node 0 stands for none, and may be written to. */
typedef struct PairingNode {
    uint32_t child, next;
    uint32_t before; /* its previous sibling, or its parent if it is the first child */
} PairingNode;

bool pairing_heaps_reserve(Context *cx, PairingHeaps *heaps, size_t limit) {
    return mem_grow(cx, &heaps->nodes, limit + 1);
}

void pairing_heaps_free(PairingHeaps *heaps) {
    mem_free(heaps->nodes);
}

static uint32_t meld(PairingHeaps *heaps, uint32_t a, uint32_t b) {
    if (!a || !b) return a | b;
    PairingNode *nodes = heaps->nodes;
    uint32_t parent = heaps->compare(heaps->owner, a - 1, b - 1) < 0 ? a : b, child = a ^ b ^ parent;
    nodes[child].next = nodes[parent].child;
    nodes[child].before = parent;
    nodes[nodes[parent].child].before = child;
    nodes[parent].child = child;
    return parent;
}

/* Melds the children in pairs from the first on, and then those from the last back. */
static uint32_t meld_children(PairingHeaps *heaps, uint32_t parent) {
    PairingNode *nodes = heaps->nodes;
    uint32_t pairs = 0, root = 0;
    for (uint32_t first = nodes[parent].child, rest; first; first = rest) {
        uint32_t second = nodes[first].next;
        rest = second ? nodes[second].next : 0;
        uint32_t pair = meld(heaps, first, second);
        nodes[pair].next = pairs;
        pairs = pair;
    }
    for (uint32_t rest; pairs; pairs = rest) {
        rest = nodes[pairs].next;
        root = meld(heaps, root, pairs);
    }
    return root;
}

void pairing_heap_insert(PairingHeaps *heaps, PairingHeap *heap, uint32_t item) {
    heaps->nodes[item + 1] = (PairingNode){0};
    *heap = meld(heaps, *heap, item + 1);
}

void pairing_heap_remove(PairingHeaps *heaps, PairingHeap *heap, uint32_t item) {
    PairingNode *nodes = heaps->nodes, node = nodes[item + 1];
    bool is_root = *heap == item + 1;
    if (!is_root) {
        *(nodes[node.before].child == item + 1 ? &nodes[node.before].child : &nodes[node.before].next) = node.next;
        nodes[node.next].before = node.before;
    }
    *heap = meld(heaps, is_root ? 0 : *heap, meld_children(heaps, item + 1));
}
