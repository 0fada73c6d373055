#include "base/pool.h"

#include "base/memory.h"

enum { SMALLEST_BITS = 4, SMALLEST = 1 << SMALLEST_BITS, LARGEST = SMALLEST << (POOL_CLASSES - 1) };

/* Precedes a block too large for any class, which goes back to the allocator as soon as it is given. */
typedef struct LargeBlock {
    struct LargeBlock *previous, *next;
} LargeBlock;

static int class_of(size_t size) {
    return size <= SMALLEST ? 0 : 64 - __builtin_clzll(size - 1) - SMALLEST_BITS;
}

void *pool_take(Context *cx, Pool *pool, size_t size) {
    if (size > LARGEST) {
        LargeBlock *large = mem_alloc(cx, sizeof *large + size);
        TRY(large);
        *large = (LargeBlock){.next = pool->large};
        if (large->next) large->next->previous = large;
        pool->large = large;
        return large + 1;
    }
    int size_class = class_of(size);
    void **block = pool->spare[size_class];
    /* Every size is a multiple of the alignment, so the arena's bytes stay aligned. */
    if (!block) return arena_bytes(cx, &pool->arena, (size_t)SMALLEST << size_class);
    pool->spare[size_class] = *block;
    return block;
}

void pool_give(Pool *pool, void *block, size_t size) {
    if (size > LARGEST) {
        LargeBlock *large = (LargeBlock *)block - 1;
        *(large->previous ? &large->previous->next : &pool->large) = large->next;
        if (large->next) large->next->previous = large->previous;
        mem_free(large);
        return;
    }
    void **spare = &pool->spare[class_of(size)];
    *(void **)block = *spare;
    *spare = block;
}

void pool_free(Pool *pool) {
    for (LargeBlock *large = pool->large, *next; large; large = next) {
        next = large->next;
        mem_free(large);
    }
    arena_free(&pool->arena);
    *pool = (Pool){0};
}
