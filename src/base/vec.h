/* Growable arrays. A Vec owns its items and is freed by vec_free; a List lives in cx->arena.
 * Both start as {0}. */
#pragma once

#include "base/arena.h"
#include "base/memory.h"

#define Vec(T)                                                                                                         \
    struct {                                                                                                           \
        T *items;                                                                                                      \
        size_t count, capacity;                                                                                        \
    }
#define List(T) Vec(T)

bool vec_grow(Context *cx, void *items, size_t *capacity, size_t needed, size_t item_size);
void vec_drop_front(void *items, size_t *count, size_t *head, size_t item_size);
bool list_grow(Context *cx, void *items, size_t *capacity, size_t item_size);

/* Makes room for `more` items after the last. */
#define vec_reserve(cx, vec, more)                                                                                     \
    ((vec)->count + (more) <= (vec)->capacity ||                                                                       \
     vec_grow(cx, &(vec)->items, &(vec)->capacity, (vec)->count + (more), sizeof *(vec)->items))
#define vec_push(cx, vec, ...) (vec_reserve(cx, vec, 1) && ((vec)->items[(vec)->count] = (__VA_ARGS__), ++(vec)->count))
#define vec_free(vec) (mem_free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)
/* For a queue whose items before *head are gone: reuses their room once they are most of it. */
#define vec_compact(vec, head) vec_drop_front((vec)->items, &(vec)->count, head, sizeof *(vec)->items)

#define list_push(cx, list, ...)                                                                                       \
    (((list)->count < (list)->capacity || list_grow(cx, &(list)->items, &(list)->capacity, sizeof *(list)->items)) &&  \
     ((list)->items[(list)->count] = (__VA_ARGS__), ++(list)->count))

/* `item` points at each item in turn. */
#define FOR_EACH(item, vec)                                                                                            \
    for (__typeof__(*(vec).items) *item = (vec).items; item && item < (vec).items + (vec).count; item++)

typedef Vec(char) Bytes;

bool bytes_append(Context *cx, Bytes *bytes, const void *data, size_t size);
/* Leaves a NUL after the last byte, outside `count`. */
bool bytes_printf(Context *cx, Bytes *bytes, const char *format, ...) PRINTF_LIKE(3);

/* For a local Vec: `AUTO_VEC Bytes text = {0};` */
#define AUTO_VEC CLEANUP(mem_cleanup)
