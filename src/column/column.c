#include "column/column.h"

#include <stdatomic.h>

enum { HEADER_SIZE = (sizeof(Column) + 15) & ~15 };

Column *column_new(Context *cx, Type type, size_t length) {
    size_t value_bytes = length * type_width(type);
    Column *column = mem_alloc(cx, HEADER_SIZE + value_bytes + length);
    TRY(column);
    uint8_t *values = (uint8_t *)column + HEADER_SIZE;
    *column =
        (Column){.values = values, .length = length, .type = type, .references = 1, .null_space = values + value_bytes};
    return column;
}

Column *column_repeat(Context *cx, Type type, const Value *value, size_t length) {
    AUTO_COLUMN Column *column = column_new(cx, type, length);
    TRY(column);
    Value first = value ? *value : (Value){.decimal = 0};
    if (!value) memset(column_nulls(column), 1, length);
    if (length && value && type_storage(type) == STORAGE_TEXT) {
        TRY(column_set_text(cx, column, 0, text_bytes(&value->text), value->text.length));
        first.text = column->texts[0];
    }
    if (type_width(type) == 8) {
        int64_t *restrict ints = column->ints;
        for (size_t i = 0; i < length; i++) ints[i] = first.integer;
    } else {
        for (size_t i = 0; i < length; i++) column->decimals[i] = first.decimal;
    }
    return MOVE(column);
}

Column *column_wrap(Context *cx, Type type, const void *values, size_t length, void (*release)(void *), void *owner) {
    Column *column = mem_alloc(cx, sizeof *column);
    TRY(column);
    *column = (Column){
        .values = (void *)values, .length = length, .type = type, .references = 1, .release = release, .owner = owner};
    return column;
}

Column *column_retain(Column *column) {
    if (column) atomic_fetch_add_explicit(&column->references, 1, memory_order_relaxed);
    return column;
}

void column_release(Column *column) {
    if (!column || atomic_fetch_sub_explicit(&column->references, 1, memory_order_acq_rel) > 1) return;
    if (column->release) column->release(column->owner);
    column_release(column->lender);
    FOR_EACH (lender, column->lenders) column_release(*lender);
    vec_free(&column->lenders);
    arena_free(&column->heap);
    mem_free(column);
}

uint8_t *column_nulls(Column *column) {
    if (!column->nulls) column->nulls = memset(column->null_space, 0, column->length);
    return column->nulls;
}

void column_set_null(Column *column, size_t row) {
    size_t width = type_width(column->type);
    column_nulls(column)[row] = 1;
    memset((char *)column->values + row * width, 0, width);
}

bool column_set_text(Context *cx, Column *column, size_t row, const char *bytes, size_t length) {
    if (length > TEXT_INLINE) {
        if (length > INT32_MAX) FAIL(cx, WEIR_ERROR_DATA, "a text is longer than 2 GiB");
        char *copy = arena_bytes(cx, &column->heap, length);
        TRY(copy);
        bytes = long_bytes_copy(copy, bytes, length);
    }
    column->texts[row] = text_view(bytes, length);
    return true;
}

bool column_borrow(Context *cx, Column *column, Column *lender) {
    if (column->lender) {
        TRY(vec_push(cx, &column->lenders, lender));
    } else {
        column->lender = lender;
    }
    column_retain(lender);
    return true;
}

Column *column_slice(Context *cx, Column *column, size_t first, size_t length) {
    if (first == 0 && length == column->length) return column_retain(column);
    const char *values = (const char *)column->values + first * type_width(column->type);
    Column *slice = column_wrap(cx, column->type, values, length, NULL, NULL);
    TRY(slice);
    slice->nulls = column->nulls ? column->nulls + first : NULL;
    /* Slices of slices must not form a chain. */
    slice->lender = column_retain(column_whole(column));
    return slice;
}

static bool own_long_text(Context *cx, Column *column, size_t first, size_t count) {
    enum { PREFETCH_DISTANCE = 16 };
    Text *texts = column->texts + first;
    size_t size = 0;
    for (size_t i = 0; i < count; i++) size += texts[i].length > TEXT_INLINE ? texts[i].length : 0;
    char *bytes = size ? arena_bytes(cx, &column->heap, size) : NULL;
    TRY(bytes || !size);
    for (size_t i = 0; size && i < count; i++) {
        const Text *later = &texts[MIN(i + PREFETCH_DISTANCE, count - 1)];
        __builtin_prefetch(later->length > TEXT_INLINE ? later->pointer : bytes);
        if (texts[i].length <= TEXT_INLINE) continue;
        texts[i].pointer = long_bytes_copy(bytes, texts[i].pointer, texts[i].length);
        bytes += texts[i].length;
    }
    return true;
}

#define GATHER(to, from, blank)                                                                                        \
    for (size_t i = 0; i < count; i++) (to)[i] = padded && rows[i] == ROW_NONE ? (blank) : (from)[rows[i]]

ALWAYS_INLINE Column *gather(Context *cx, Column *column, const Row *restrict rows, size_t count, bool padded) {
    AUTO_COLUMN Column *out = column_new(cx, column->type, count);
    TRY(out);
    if (type_width(column->type) == 8) {
        int64_t *restrict to = out->ints;
        const int64_t *from = column->ints;
        GATHER(to, from, 0);
    } else {
        Int128 *restrict to = out->decimals;
        const Int128 *from = column->decimals;
        GATHER(to, from, 0);
    }
    uint8_t *restrict nulls = out->null_space;
    const uint8_t *source_nulls = column->nulls;
    if (source_nulls) {
        GATHER(nulls, source_nulls, 1);
    } else if (padded) {
        for (size_t i = 0; i < count; i++) nulls[i] = rows[i] == ROW_NONE;
    }
    if ((source_nulls || padded) && memchr(nulls, 1, count)) out->nulls = nulls;
    if (type_storage(column->type) == STORAGE_TEXT) {
        TRY(column->text_changes ? own_long_text(cx, out, 0, count) : column_borrow(cx, out, column));
    }
    return MOVE(out);
}

Column *column_gather(Context *cx, Column *column, const Row *rows, size_t count) {
    return gather(cx, column, rows, count, false);
}

Column *column_gather_padded(Context *cx, Column *column, const Row *rows, size_t count) {
    return gather(cx, column, rows, count, true);
}

bool column_copy(Context *cx, Column *to, size_t at, const Column *from, size_t count) {
    if (count == 0) return true;
    size_t width = type_width(to->type);
    memcpy((char *)to->values + at * width, from->values, count * width);
    if (from->nulls) memcpy(column_nulls(to) + at, from->nulls, count);
    return type_storage(to->type) != STORAGE_TEXT || own_long_text(cx, to, at, count);
}

size_t column_bytes(const Column *column) {
    size_t bytes = column->length * (type_width(column->type) + 1);
    if (type_storage(column->type) != STORAGE_TEXT) return bytes;
    for (size_t row = 0; row < column->length; row++) {
        if (column->texts[row].length > TEXT_INLINE) bytes += column->texts[row].length;
    }
    return bytes;
}
