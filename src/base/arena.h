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
