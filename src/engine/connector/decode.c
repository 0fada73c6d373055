#include "engine/connector/decode.h"

enum { MESSAGE_LIMIT = 16 << 20, SHOWN_BYTES = 1024 };

void decoded_free(Decoded *decoded) {
    batch_free(decoded->rows);
    vec_free(&decoded->origins);
    vec_free(&decoded->bad);
    arena_free(&decoded->arena);
}

static bool note_bad(void *state, Context *cx, size_t index, const RowPlace *row, const char *reason) {
    Decoded *decoded = state;
    USE_ARENA(cx, &decoded->arena);
    BadMessage bad = {index, arena_string(cx, reason, strlen(reason)), NULL, row->length};
    if (row->text) TRY(bad.text = arena_string(cx, row->text, row->length));
    return bad.reason && vec_push(cx, &decoded->bad, bad);
}

static const char *fault_of(const Decoding *decoding, const WeirMessage *message) {
    if (message->fault) return message->fault;
    if (message->size > MESSAGE_LIMIT) return "the message is larger than 16 MiB";
    if (message->data || !decoding->refuses_tombstones) return NULL;
    return "a tombstone does not say which row ends; send a row that meets DELETE WHEN";
}

static bool add_topics(Context *cx, Decoded *decoded, size_t position, const WeirMessage *messages) {
    AUTO_BATCH Batch *rows = batch_extend(cx, decoded->rows, 1);
    TRY(rows);
    memmove(rows->columns + position + 1, rows->columns + position, (rows->width - 1 - position) * sizeof(Column *));
    TRY(rows->columns[position] = column_new(cx, TYPE(TEXT), rows->count));
    for (size_t row = 0; row < rows->count; row++) {
        const char *topic = messages[decoded->origins.items[row]].topic;
        TRY(column_set_text(cx, rows->columns[position], row, topic, strlen(topic)));
    }
    batch_free(decoded->rows);
    decoded->rows = MOVE(rows);
    return true;
}

bool decode_messages(Context *cx, const Decoding *decoding, const WeirMessage *messages, size_t count,
                     Decoded *decoded) {
    AUTO_FREE Message *bodies = mem_alloc(cx, count * sizeof *bodies);
    AUTO_FREE Field *fields = mem_alloc(cx, decoding->schema.count * sizeof *fields);
    TRY(bodies && fields);
    TextSpec spec = {.name = "message", .schema = {fields, 0}, .options = decoding->options};
    for (size_t i = 0; i < decoding->schema.count; i++) {
        if ((ptrdiff_t)i != decoding->topic_column) fields[spec.schema.count++] = decoding->schema.fields[i];
    }
    for (size_t i = 0; i < count; i++) {
        const WeirMessage *message = &messages[i];
        const char *fault = fault_of(decoding, message);
        bodies[i] = (Message){message->data, fault ? 0 : message->size};
        if (!fault) continue;
        TRY(note_bad(decoded, cx, i, &(RowPlace){.text = message->data, .length = MIN(message->size, SHOWN_BYTES)},
                     fault));
    }
    TRY(decoded->rows = messages_read(cx, &spec, bodies, count, note_bad, decoded, &decoded->origins));
    return decoding->topic_column < 0 || add_topics(cx, decoded, (size_t)decoding->topic_column, messages);
}
