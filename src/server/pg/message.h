/* The bytes of messages, in network order. A failure sticks, so a caller checks once after many calls. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "client/common.h"

/* Starts as {0}. */
typedef struct Buffer {
    char *bytes;
    size_t length, capacity;
    bool has_failed; /* for lack of memory */
} Buffer;

void buffer_free(Buffer *buffer);
#define AUTO_BUFFER CLEANUP(buffer_free)
/* Makes room for `more` bytes after the last. */
bool buffer_reserve(Buffer *buffer, size_t more);

void put_bytes(Buffer *buffer, const void *bytes, size_t length);
/* The low `width` bytes of the value. */
void put_int(Buffer *buffer, int64_t value, size_t width);
/* With its NUL. */
void put_string(Buffer *buffer, const char *text);
/* Leaves a NUL after the last byte, outside `length`. */
__attribute__((format(printf, 2, 3))) void put_format(Buffer *buffer, const char *format, ...);

/* These two return the place of a 32-bit length, which the matching end fills in. A message's counts itself. */
size_t begin_message(Buffer *buffer, char type);
size_t begin_field(Buffer *buffer);
void end_message(Buffer *buffer, size_t start);
void end_field(Buffer *buffer, size_t start);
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
