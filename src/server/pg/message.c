#include "server/pg/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_CAPACITY = 256 };

void buffer_free(Buffer *buffer) {
    free(buffer->bytes);
    *buffer = (Buffer){0};
}

bool buffer_grow(Buffer *buffer, size_t more) {
    if (buffer->has_failed) return false;
    size_t capacity = buffer->length + buffer->length / 2 + more + LEAST_CAPACITY;
    char *bytes = realloc(buffer->bytes, capacity);
    buffer->has_failed = !bytes;
    TRY(bytes);
    buffer->bytes = bytes;
    buffer->capacity = capacity;
    return true;
}

void put_string(Buffer *buffer, const char *text) {
    put_bytes(buffer, text, strlen(text) + 1);
}

void put_format(Buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (!buffer_reserve(buffer, length + 1)) return;
    va_start(arguments, format);
    (void)vsnprintf(buffer->bytes + buffer->length, length + 1, format, arguments);
    va_end(arguments);
    buffer->length += length;
}

void put_quoted(Buffer *out, char quote, const char *text, size_t length) {
    put_int(out, quote, 1);
    for (size_t i = 0; i < length; i++) {
        if (text[i] == quote) put_int(out, quote, 1);
        put_int(out, text[i], 1);
    }
    put_int(out, quote, 1);
}

void put_empty_message(Buffer *buffer, char type) {
    end_message(buffer, begin_message(buffer, type));
}

const char *take_bytes(Message *message, size_t length) {
    message->is_short |= length > message_left(message);
    if (message->is_short) return NULL;
    message->next += length;
    return message->next - length;
}

int64_t take_int(Message *message, size_t width) {
    const char *bytes = take_bytes(message, width);
    TRY(bytes);
    uint64_t value = bytes[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < width; i++) value = value << 8 | (unsigned char)bytes[i];
    return (int64_t)value;
}

size_t take_count(Message *message) {
    return (uint16_t)take_int(message, 2);
}

const char *take_string(Message *message) {
    const char *text = take_bytes(message, strnlen(message->next, message_left(message)) + 1);
    return text ? text : "";
}

bool take_field(Message *message, Message *field) {
    int64_t length = take_int(message, LENGTH_BYTES);
    const char *bytes = length == -1 ? NULL : take_bytes(message, (uint32_t)length);
    TRY(bytes);
    *field = (Message){.next = bytes, .end = bytes + length};
    return true;
}
