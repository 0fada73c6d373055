/* A broker's messages to rows, each of which knows its message. */
#pragma once

#include "io/text_read.h"

typedef struct Decoding {
    Schema schema; /* of the stream */
    FileOptions options;
    ptrdiff_t topic_column; /* or -1 */
    bool refuses_tombstones;
} Decoding;

typedef struct BadMessage {
    size_t index;
    const char *reason, *text; /* the text may be NULL */
    size_t length;
} BadMessage;

/* Starts as {0}. */
typedef struct Decoded {
    Batch *rows;
    MessageIndexes origins; /* for each row */
    Vec(BadMessage) bad;
    Arena arena;
} Decoded;

bool decode_messages(Context *cx, const Decoding *decoding, const WeirMessage *messages, size_t count,
                     Decoded *decoded);
void decoded_free(Decoded *decoded);
