#include "base/vec.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool vec_grow(Context *cx, void *items, size_t *capacity, size_t needed, size_t item_size) {
    size_t grown = MAX(needed, MAX(*capacity * 2, 8));
    void *block;
    memcpy(&block, items, sizeof block);
    TRY(block = mem_resize(cx, block, grown * item_size));
    memcpy(items, &block, sizeof block);
    *capacity = grown;
    return true;
}

void vec_drop_front(void *items, size_t *count, size_t *head, size_t item_size) {
    if (*head <= *count / 2) return;
    *count -= *head;
    memmove(items, (char *)items + *head * item_size, *count * item_size);
    *head = 0;
}

bool list_grow(Context *cx, void *items, size_t *capacity, size_t item_size) {
    size_t grown = MAX(*capacity * 2, 4);
    void *old, *block = arena_zalloc(cx, cx->arena, grown * item_size);
    TRY(block);
    memcpy(&old, items, sizeof old);
    if (old) memcpy(block, old, *capacity * item_size);
    memcpy(items, &block, sizeof block);
    *capacity = grown;
    return true;
}

bool bytes_append(Context *cx, Bytes *bytes, const void *data, size_t size) {
    if (size == 0) return true;
    TRY(vec_reserve(cx, bytes, size));
    memcpy(bytes->items + bytes->count, data, size);
    bytes->count += size;
    return true;
}

bool bytes_printf(Context *cx, Bytes *bytes, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    TRY(vec_reserve(cx, bytes, length + 1));
    va_start(arguments, format);
    (void)vsnprintf(bytes->items + bytes->count, length + 1, format, arguments);
    va_end(arguments);
    bytes->count += length;
    return true;
}
