#include "engine/connector/encode.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "column/format.h"
#include "column/key_table.h"
#include "io/row_format.h"

struct MessageEncoder {
    EncoderSpec spec;
    RowFormat *format;
    Bytes text;
    Arena keys;
    Vec(WeirMessage) messages;
    KeyTable hashes;
    Vec(uint32_t) repeats; /* how often each hash has been seen */
};

MessageEncoder *encoder_new(Context *cx, const EncoderSpec *spec) {
    MessageEncoder *encoder = mem_zalloc(cx, sizeof *encoder);
    TRY(encoder);
    encoder->spec = *spec;
    encoder->format = row_format_new(cx, spec->schema, &spec->options);
    if (encoder->format && key_table_init(cx, &encoder->hashes, &TYPE(BIGINT), 1)) return encoder;
    encoder_free(encoder);
    return NULL;
}

void encoder_free(MessageEncoder *encoder) {
    if (!encoder) return;
    row_format_free(encoder->format);
    vec_free(&encoder->text);
    arena_free(&encoder->keys);
    vec_free(&encoder->messages);
    key_table_free(&encoder->hashes);
    vec_free(&encoder->repeats);
    mem_free(encoder);
}

/* The byte after the row's line end. In CSV, a line end between quotes is none. */
static const char *row_end(const char *at, const char *end, bool is_json) {
    if (is_json) return (const char *)memchr(at, '\n', (size_t)(end - at)) + 1;
    for (bool is_quoted = false; is_quoted || *at != '\n'; at++) is_quoted ^= *at == '"';
    return at + 1;
}

static bool set_key(Context *cx, MessageEncoder *encoder, const Column *column, size_t row, WeirMessage *message) {
    if (column_is_null(column, row)) return true;
    char digits[FORMAT_ROOM];
    const char *text = digits;
    Value value = column_value(column, row);
    if (type_storage(column->type) == STORAGE_TEXT) {
        text = text_bytes(&value.text);
        message->key_size = value.text.length;
    } else {
        message->key_size = (size_t)(value_format(column->type, &value, digits) - digits);
    }
    USE_ARENA(cx, &encoder->keys);
    return (message->key = arena_string(cx, text, message->key_size)) != NULL;
}

/* A replay may give the rows of an instant in another order, so an id follows from the text, and from how many equal
 * messages came before. */
static bool set_ids(Context *cx, MessageEncoder *encoder, bool is_first) {
    size_t count = encoder->messages.count;
    WeirMessage *messages = encoder->messages.items;
    if (is_first) {
        key_table_clear(&encoder->hashes);
        encoder->repeats.count = 0;
    }
    AUTO_COLUMN Column *hashes = column_new(cx, TYPE(BIGINT), count);
    AUTO_FREE Slot *slots = mem_alloc(cx, count * sizeof *slots);
    TRY(hashes && slots);
    for (size_t i = 0; i < count; i++) hashes->ints[i] = (int64_t)XXH3_64bits(messages[i].data, messages[i].size);
    TRY(key_table_intern(cx, &encoder->hashes, &hashes, count, slots));
    for (size_t i = 0; i < count; i++) {
        while (encoder->repeats.count <= slots[i]) TRY(vec_push(cx, &encoder->repeats, 0));
        messages[i].id = (uint64_t)hashes->ints[i] + encoder->repeats.items[slots[i]]++;
    }
    return true;
}

bool encoder_run(Context *cx, MessageEncoder *encoder, const Batch *rows, bool is_first, WeirParcel *parcel) {
    const EncoderSpec *spec = &encoder->spec;
    encoder->text.count = encoder->messages.count = 0;
    arena_free(&encoder->keys);
    TRY(row_format_rows(cx, encoder->format, rows, &encoder->text));
    const char *at = encoder->text.items, *end = at + encoder->text.count;
    for (size_t row = 0; row < rows->count;) {
        WeirMessage message = {.data = at};
        if (spec->key_column >= 0) TRY(set_key(cx, encoder, rows->columns[spec->key_column], row, &message));
        for (size_t last = MIN(row + spec->rows_per_message, rows->count); row < last; row++) {
            at = row_end(at, end, spec->options.format == FILE_FORMAT_JSONL);
        }
        message.size = (size_t)(at - message.data) - (spec->rows_per_message == 1);
        TRY(vec_push(cx, &encoder->messages, message));
    }
    parcel->messages = encoder->messages.items;
    parcel->count = encoder->messages.count;
    return !spec->gives_ids || set_ids(cx, encoder, is_first);
}
