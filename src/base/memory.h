/* Allocation against a budget. Every block remembers its account, so any thread may free it,
 * and an account lives until its last block is freed. Blocks are aligned to 16 bytes. */
#pragma once

#include "base/context.h"

/* An account of at most `budget` bytes (SIZE_MAX for no limit); NULL when out of memory. */
Memory *memory_new(size_t budget);
/* The same, and it draws on the freed blocks that `other` keeps for reuse. */
Memory *memory_new_beside(Memory *other, size_t budget);
/* An account of its own for a part of what `whole` is charged. */
Memory *memory_new_share(Memory *whole);
/* The same, with a lower budget. */
Memory *memory_new_within(Memory *whole, size_t budget);
/* The same for one thread's work: it reuses its own small blocks, which are in that core's cache. */
Memory *memory_new_local(Memory *whole);
void memory_release(Memory *memory);
/* Gives the blocks that are kept for reuse back to the system. */
void memory_trim(Memory *memory);
size_t memory_budget(const Memory *memory);
size_t memory_used(const Memory *memory);
/* Of the account that this one is a share of, or of itself. */
size_t memory_used_in_all(const Memory *memory);
/* For tests: the n-th allocation from now fails; 0 fails none. */
void memory_fail_nth(Memory *memory, size_t n);

void *mem_alloc(Context *cx, size_t size);
void *mem_zalloc(Context *cx, size_t size);
/* Like realloc: `block` may be NULL, and stays valid on failure. */
void *mem_resize(Context *cx, void *block, size_t size);
void mem_free(void *block);
/* Takes a block off its budget, once, for when it is handed to the application. It can no longer be resized. */
void mem_forgive(void *block);
/* The size that `block` was asked for with; 0 for NULL. */
size_t mem_size(const void *block);

/* Makes `*array` hold at least `count` items, growing by half or more. New items are zero. */
#define mem_grow(cx, array, count) mem_grow_bytes(cx, array, (size_t)(count) * sizeof **(array))
bool mem_grow_bytes(Context *cx, void *array, size_t size);

static inline void mem_cleanup(void *pointer) {
    mem_free(*(void **)pointer);
}
#define AUTO_FREE CLEANUP(mem_cleanup)
