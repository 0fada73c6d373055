#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

enum { ALIGNMENT = 16, SMALLEST_BLOCK = 256, LARGEST_BLOCK = 256 << 10 };

typedef struct ArenaBlock {
    struct ArenaBlock *previous;
    _Alignas(ALIGNMENT) char bytes[];
} ArenaBlock;

char *arena_bytes(Context *cx, Arena *arena, size_t size) {
    if (size > arena->room || !arena->next) {
        size_t doubled = MIN(2 * mem_size(arena->blocks), LARGEST_BLOCK);
        size_t room = MAX(size, MAX(doubled, SMALLEST_BLOCK));
        ArenaBlock *block = mem_alloc(cx, sizeof *block + room);
        TRY(block);
        block->previous = arena->blocks;
        *arena = (Arena){block, block->bytes, room};
    }
    char *bytes = arena->next;
    arena->next += size;
    arena->room -= size;
    return bytes;
}

void *arena_zalloc(Context *cx, Arena *arena, size_t size) {
    size_t gap = -(uintptr_t)arena->next & (ALIGNMENT - 1);
    char *bytes = arena_bytes(cx, arena, gap + size);
    TRY(bytes);
    /* A new block starts aligned, and the gap is then left unused at the end. */
    return memset(bytes + (-(uintptr_t)bytes & (ALIGNMENT - 1)), 0, size);
}

void arena_free(Arena *arena) {
    while (arena->blocks) {
        ArenaBlock *block = arena->blocks;
        arena->blocks = block->previous;
        mem_free(block);
    }
    *arena = (Arena){0};
}

char *arena_string(Context *cx, const char *text, size_t length) {
    char *copy = arena_bytes(cx, cx->arena, length + 1);
    TRY(copy);
    if (length) memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *arena_printf(Context *cx, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = arena_bytes(cx, cx->arena, size);
    TRY(text);
    va_start(arguments, format);
    (void)vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}
