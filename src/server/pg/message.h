/* The bytes of messages, in network order. A failure sticks, so a caller checks once after many calls. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <string.h>

#include "client/common.h"

enum { LENGTH_BYTES = 4 };

/* Starts as {0}. */
typedef struct Buffer {
    char *bytes;
    size_t length, capacity;
    bool has_failed; /* for lack of memory */
} Buffer;

void buffer_free(Buffer *buffer);
#define AUTO_BUFFER CLEANUP(buffer_free)
bool buffer_grow(Buffer *buffer, size_t more);

/* Makes room for `more` bytes after the last. */
static inline bool buffer_reserve(Buffer *buffer, size_t more) {
    return more < buffer->capacity - buffer->length || buffer_grow(buffer, more);
}

static inline void put_bytes(Buffer *buffer, const void *bytes, size_t length) {
    if (length == 0 || !buffer_reserve(buffer, length)) return;
    memcpy(buffer->bytes + buffer->length, bytes, length);
    buffer->length += length;
}

/* The low `width` bytes of the value, which is from 1 to 8. */
static inline void put_int(Buffer *buffer, int64_t value, size_t width) {
    uint64_t ordered = htobe64((uint64_t)value << 8 * (sizeof value - width));
    put_bytes(buffer, &ordered, width);
}

/* The text between two of `quote`, with those inside doubled. */
void put_quoted(Buffer *out, char quote, const char *text, size_t length);
/* With its NUL. */
void put_string(Buffer *buffer, const char *text);
/* Leaves a NUL after the last byte, outside `length`. */
__attribute__((format(printf, 2, 3))) void put_format(Buffer *buffer, const char *format, ...);

/* These two return the place of a 32-bit length, which the matching end fills in. A message's counts itself. */
static inline size_t begin_field(Buffer *buffer) {
    size_t start = buffer->length;
    put_int(buffer, 0, LENGTH_BYTES);
    return start;
}

static inline size_t begin_message(Buffer *buffer, char type) {
    put_bytes(buffer, (char[1 + LENGTH_BYTES]){type}, 1 + LENGTH_BYTES);
    return buffer->length - LENGTH_BYTES;
}

static inline void store_length(Buffer *buffer, size_t start, size_t length) {
    buffer->has_failed |= length > INT32_MAX;
    if (!buffer->has_failed) memcpy(buffer->bytes + start, &(uint32_t){htobe32((uint32_t)length)}, LENGTH_BYTES);
}

static inline void end_message(Buffer *buffer, size_t start) {
    store_length(buffer, start, buffer->length - start);
}

static inline void end_field(Buffer *buffer, size_t start) {
    store_length(buffer, start, buffer->length - start - LENGTH_BYTES);
}

void put_empty_message(Buffer *buffer, char type);

/* What is left of a message. Past its end, every number is 0 and every text is empty. */
typedef struct Message {
    const char *next, *end;
    bool is_short;
} Message;

/* NULL if there are not that many. */
const char *take_bytes(Message *message, size_t length);
/* With its sign. */
int64_t take_int(Message *message, size_t width);
/* Sixteen bits with no sign. */
size_t take_count(Message *message);
const char *take_string(Message *message);
/* A length and that many bytes. False for NULL, and past the end. */
bool take_field(Message *message, Message *field);

static inline size_t message_left(const Message *message) {
    return (size_t)(message->end - message->next);
}

/* Whether it held just what was taken. */
static inline bool message_is_whole(const Message *message) {
    return !message->is_short && message->next == message->end;
}
