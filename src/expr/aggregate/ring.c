#include "expr/aggregate/ring.h"

#include <string.h>

/* A ring no larger than KEPT_CAPACITY shrinks only when it is empty, as its length swings too freely. */
enum { LEAST_CAPACITY = 4, KEPT_CAPACITY = 32, MOST_LENGTH = 1 << 30 };

void ring_clear(Pool *pool, Ring *ring, RingShape shape) {
    if (ring->far_mask) pool_give(pool, ring->far, ((size_t)ring->far_mask + 1) * shape.item_size);
    *ring = (Ring){0};
}

bool ring_refit(Context *cx, Pool *pool, Ring *ring, RingShape shape) {
    uint32_t length = ring->length, capacity = LEAST_CAPACITY;
    if (length == 0) {
        ring_clear(pool, ring, shape);
        return true;
    }
    if (length > MOST_LENGTH) FAIL(cx, WEIR_ERROR_MEMORY, "an aggregate must keep over 2 billion values of one group");
    while (capacity < 2 * length) capacity *= 2;
    char *items = pool_take(cx, pool, capacity * shape.item_size);
    TRY(items);
    uint32_t mask = ring_mask(ring, shape), before_wrap = MIN(length, mask + 1 - (ring->head & mask));
    memcpy(items, ring_at(ring, shape, 0), before_wrap * shape.item_size);
    memcpy(items + before_wrap * shape.item_size, ring_items(ring), (length - before_wrap) * shape.item_size);
    ring_clear(pool, ring, shape);
    *ring = (Ring){.length = length,
                   .far_mask = capacity - 1,
                   .shrink_below = capacity > KEPT_CAPACITY ? capacity / 8 : 1,
                   .far = items};
    return true;
}
