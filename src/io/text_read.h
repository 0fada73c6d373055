/* Text in memory to one batch of declared columns, through the readers of files. */
#pragma once

#include "io/reader.h"

typedef enum Dialect {
    DIALECT_FILE,      /* whatever a file may be; the layout and the customs are worked out from the text */
    DIALECT_COPY_CSV,  /* these two are as PostgreSQL's COPY has them: columns go by position, */
    DIALECT_COPY_TEXT, /* spaces count, and nothing is worked out */
} Dialect;

typedef struct TextSpec {
    const char *name; /* for errors */
    Schema schema;
    FileOptions options;
    Dialect dialect;
    const _Atomic bool *cancelled; /* or NULL */
    size_t threads;                /* that may decode a long COPY */
} TextSpec;

/* The first malformed row is the error. The batch may have no rows. */
Batch *text_read(Context *cx, const TextSpec *spec, const char *bytes, size_t length);

typedef struct Message {
    const char *bytes;
    size_t length;
} Message;

/* Takes a malformed row of the index-th message. To return false, with an error set, stops the reading. */
typedef bool RejectMessage(void *state, Context *cx, size_t index, const RowPlace *row, const char *reason);
typedef Vec(uint32_t) MessageIndexes;

/* Each message is JSON (objects, or an array of them) or, if the options say so, lines of CSV or TSV with no header.
 * What a message means never depends on the others. `origins` gets the message of each row of the batch. */
Batch *messages_read(Context *cx, const TextSpec *spec, const Message *messages, size_t count, RejectMessage *reject,
                     void *state, MessageIndexes *origins);
