/* Rows to messages. */
#pragma once

#include "column/cursor.h"
#include "io/options.h"

typedef struct EncoderSpec {
    Schema schema;
    FileOptions options;
    ptrdiff_t key_column; /* or -1 */
    size_t rows_per_message;
    bool gives_ids;
} EncoderSpec;

typedef struct MessageEncoder MessageEncoder;

MessageEncoder *encoder_new(Context *cx, const EncoderSpec *spec);
void encoder_free(MessageEncoder *encoder); /* accepts NULL */

/* Sets the parcel's messages, which are valid until the next call. Ids are unique until `is_first` comes again. */
bool encoder_run(Context *cx, MessageEncoder *encoder, const Batch *rows, bool is_first, WeirParcel *parcel);
