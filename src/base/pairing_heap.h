/* Pairing heaps over items that the caller numbers and compares: adding costs one comparison, and removing an item
 * that is not the least costs few. The heaps share one array of nodes, and a heap is just its root. */
#pragma once

#include "base/context.h"

typedef uint32_t PairingHeap; /* its least item plus one; 0 is empty */

typedef struct PairingHeaps {
    struct PairingNode *nodes;
    /* A total order: zero only for the same item. */
    int (*compare)(const void *owner, uint32_t a, uint32_t b);
    const void *owner;
} PairingHeaps;

/* Makes room for the items below `limit`. */
bool pairing_heaps_reserve(Context *cx, PairingHeaps *heaps, size_t limit);
void pairing_heaps_free(PairingHeaps *heaps);

void pairing_heap_insert(PairingHeaps *heaps, PairingHeap *heap, uint32_t item);
void pairing_heap_remove(PairingHeaps *heaps, PairingHeap *heap, uint32_t item);

static inline uint32_t pairing_heap_least(PairingHeap heap) {
    return heap - 1;
}
