/* Blocks for the lists and texts of many keys: taken and given back one by one, and all freed with the pool.
 * A pool starts as {0}, and may be moved. Blocks are aligned to 16 bytes and are not cleared. */
#pragma once

#include "base/arena.h"

enum { POOL_CLASSES = 6 };

typedef struct Pool {
    Arena arena;
    void *spare[POOL_CLASSES]; /* lists of free blocks of 16, 32, 64, … bytes */
    struct LargeBlock *large;
} Pool;

void *pool_take(Context *cx, Pool *pool, size_t size);
/* `size` is what the block was taken with. */
void pool_give(Pool *pool, void *block, size_t size);
void pool_free(Pool *pool);
