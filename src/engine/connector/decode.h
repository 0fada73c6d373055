/* A broker's messages to rows, each of which knows its message. */
#pragma once

#include "io/text_read.h"

/* What becomes of a message with no body. */
typedef enum Tombstones { TOMBSTONES_PASS, TOMBSTONES_ARE_BAD, TOMBSTONES_ARE_NULLS } Tombstones;

typedef struct Decoding {
    Schema schema; /* of the stream */
    FileOptions options;
    const WeirConnector *connector;
    size_t partition; /* as the broker numbers it */
    Tombstones tombstones;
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

bool decode_messages(Context *cx, const Decoding *decoding, const WeirArrival *arrival, Decoded *decoded);
void decoded_free(Decoded *decoded);
