/* How a kernel makes new text: it writes a row's bytes and calls call_emit. The texts of many rows are put into the
 * column together, which saves a copy for each, and never reads bytes that the processor is still storing. */
#pragma once

#include "column/format.h"
#include "expr/function.h"

enum {
    TEXT_LIMIT = 1 << 30,
    TEXT_SLACK = 16, /* what may be written or read past the room that was asked for */
};

/* Starts as {0}. */
struct TextOutput {
    char *bytes;
    size_t size, capacity;
    size_t count;
    struct {
        size_t end;
        Row row;
    } waiting[64];
};

/* Puts the rows that wait into the column. The program does so after each kernel. */
bool call_flush(Call *call);
bool call_make_room(Call *call, size_t size);
void call_text_too_long(Call *call, size_t row);

/* Where to write up to `size` more bytes of the row. call_wrote then takes their end. */
ALWAYS_INLINE char *call_room(Call *call, size_t size) {
    TextOutput *text = call->text;
    if (UNLIKELY(text->size + size + TEXT_SLACK > text->capacity)) TRY(call_make_room(call, size));
    return text->bytes + text->size;
}

ALWAYS_INLINE void call_wrote(Call *call, const char *end) {
    call->text->size = (size_t)(end - call->text->bytes);
}

ALWAYS_INLINE bool call_append(Call *call, Slice text) {
    char *out = call_room(call, text.length);
    TRY(out);
    call_wrote(call, slice_copy(out, text));
    return true;
}

/* slice_copy with no branch on the length of a short text. It needs slack. */
ALWAYS_INLINE char *text_copy(char *out, const Text *text) {
    size_t length = text->length;
    if (length > TEXT_INLINE) return slice_copy(out, (Slice){text->pointer, length});
    return (char *)memcpy(out, text->bytes, TEXT_INLINE) + length;
}

/* value_format for an argument. The Value is filled in place, since a
 * copy of it would wait for both its halves to be stored. */
ALWAYS_INLINE char *call_format(const Call *call, size_t arg, size_t row, char *out) {
    const Column *column = call->args[arg];
    Value value;
    if (type_width(column->type) == 8) {
        value.integer = column->ints[row];
    } else {
        value.decimal = column->decimals[row];
    }
    return value_format(call->expr->args[arg]->type, &value, out);
}

static inline bool call_is_too_long(const Call *call) {
    const TextOutput *text = call->text;
    return text->size > TEXT_LIMIT && text->size - (text->count ? text->waiting[text->count - 1].end : 0) > TEXT_LIMIT;
}

/* What was written since the last row is this row's text. */
ALWAYS_INLINE bool call_emit(Call *call, size_t row) {
    enum { FLUSH_BYTES = 16 << 10 };
    TextOutput *text = call->text;
    size_t count = text->count++, size = text->size;
    text->waiting[count].end = size;
    text->waiting[count].row = (Row)row;
    return (count + 1 < COUNT_OF(text->waiting) && size < FLUSH_BYTES) || call_flush(call);
}

ALWAYS_INLINE bool call_emit_to(Call *call, size_t row, const char *end) {
    call_wrote(call, end);
    return call_emit(call, row);
}
