/* Many small allocations that are freed together. An arena starts as {0}. */
#pragma once

#include "base/context.h"

struct Arena {
    struct ArenaBlock *blocks;
    char *next;
    size_t room;
};

/* Unaligned and not cleared: for text. */
char *arena_bytes(Context *cx, Arena *arena, size_t size);
/* Aligned to 16 bytes and cleared. */
void *arena_zalloc(Context *cx, Arena *arena, size_t size);
void arena_free(Arena *arena);

/* These allocate in cx->arena. */
#define NEW(cx, T) NEW_ARRAY(cx, T, 1)
#define NEW_ARRAY(cx, T, count) ((T *)arena_zalloc(cx, (cx)->arena, sizeof(T) * (count)))
char *arena_string(Context *cx, const char *text, size_t length);
char *arena_printf(Context *cx, const char *format, ...) PRINTF_LIKE(2);

typedef struct ArenaScope {
    Context *cx;
    Arena *outer;
} ArenaScope;

static inline void arena_scope_end(const ArenaScope *scope) {
    scope->cx->arena = scope->outer;
}

/* Makes `inner` the context's arena until the end of the block. */
#define USE_ARENA(cx, inner)                                                                                           \
    CLEANUP(arena_scope_end) __attribute__((unused)) ArenaScope arena_scope_ = {cx, (cx)->arena};                      \
    (cx)->arena = (inner)
