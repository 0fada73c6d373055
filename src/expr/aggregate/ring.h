/* A slot's double-ended queue. A few items lie in the state itself, which runs on past this header where it needs
 * to; more move to the pool, and move back when they have left. It starts as {0}. */
#pragma once

#include "base/pool.h"

typedef struct Ring {
    uint32_t head, length;
    uint32_t far_mask;     /* the capacity in the pool, less one */
    uint32_t shrink_below; /* a length; zero while the items are near */
    union {
        char *far;
        uint64_t near[2];
    };
} Ring;

typedef struct RingShape {
    size_t item_size;
    uint32_t near_capacity; /* a power of two */
} RingShape;

#define WORD_RING ((RingShape){sizeof(uint64_t), 2})

ALWAYS_INLINE uint32_t ring_mask(const Ring *ring, RingShape shape) {
    return ring->far_mask | (shape.near_capacity - 1);
}

ALWAYS_INLINE void *ring_items(const Ring *ring) {
    return ring->far_mask ? ring->far : (char *)ring + offsetof(Ring, near);
}

ALWAYS_INLINE void *ring_at(const Ring *ring, RingShape shape, uint32_t index) {
    return (char *)ring_items(ring) + ((ring->head + index) & ring_mask(ring, shape)) * shape.item_size;
}

/* Fetches what an item that comes or goes will touch. */
ALWAYS_INLINE void ring_prefetch(const Ring *ring, RingShape shape) {
    if (!ring->far_mask) return;
    __asm__ volatile(""); /* or gcc finds a caller that only prefetches to have no effect, and drops it */
    __builtin_prefetch(ring_at(ring, shape, 0));
    __builtin_prefetch(ring_at(ring, shape, 1));
    __builtin_prefetch(ring_at(ring, shape, ring->length - 1));
    __builtin_prefetch(ring_at(ring, shape, ring->length), 1);
}

/* Moves the items to a place that suits their number and has room for one more. The head is then zero. */
bool ring_refit(Context *cx, Pool *pool, Ring *ring, RingShape shape);
void ring_clear(Pool *pool, Ring *ring, RingShape shape);

/* The place for a new last item. */
ALWAYS_INLINE void *ring_push(Context *cx, Pool *pool, Ring *ring, RingShape shape) {
    if (UNLIKELY(ring->length > ring_mask(ring, shape))) TRY(ring_refit(cx, pool, ring, shape));
    return ring_at(ring, shape, ring->length++);
}

/* Call after items have left. */
ALWAYS_INLINE bool ring_trim(Context *cx, Pool *pool, Ring *ring, RingShape shape) {
    return !UNLIKELY(ring->length < ring->shrink_below) || ring_refit(cx, pool, ring, shape);
}
