#include "engine/connector/decode.h"

#include "engine/connector/envelope.h"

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

typedef Vec(EnvelopeColumn) EnvelopeColumns;

static const char *fault_of(const Decoding *decoding, const EnvelopeColumns *envelope, const WeirArrival *arrival,
                            size_t index) {
    const WeirMessage *message = &arrival->messages[index];
    if (message->fault) return message->fault;
    if (message->size > MESSAGE_LIMIT) return "the message is larger than 16 MiB";
    if (!message->data && decoding->tombstones == TOMBSTONES_ARE_BAD)
        return "a tombstone ends a row only on a stream of JSON with the message's key as PRIMARY KEY, and DELETE WHEN";
    FOR_EACH (column, *envelope) {
        if (!envelope_fits(*column, arrival, index))
            return "the message's key or header is not UTF-8, so its column cannot hold it";
    }
    return NULL;
}

/* Puts the envelope's columns in their places among the body's. */
static bool add_envelope(Context *cx, const Decoding *decoding, const WeirArrival *arrival, Decoded *decoded) {
    AUTO_BATCH Batch *body = MOVE(decoded->rows);
    TRY(decoded->rows = batch_new(cx, decoding->schema.count, body->count));
    for (size_t i = 0, taken = 0; i < decoding->schema.count; i++) {
        EnvelopeColumn column = envelope_column(decoding->connector, decoding->schema.fields[i].name);
        TRY(decoded->rows->columns[i] = column.part ? envelope_read(cx, column, arrival, decoding->partition,
                                                                    decoded->origins.items, body->count)
                                                    : column_retain(body->columns[taken++]));
    }
    return true;
}

bool decode_messages(Context *cx, const Decoding *decoding, const WeirArrival *arrival, Decoded *decoded) {
    AUTO_FREE Message *bodies = mem_alloc(cx, arrival->count * sizeof *bodies);
    AUTO_FREE Field *fields = mem_alloc(cx, decoding->schema.count * sizeof *fields);
    AUTO_VEC EnvelopeColumns envelope = {0};
    TRY(bodies && fields);
    TextSpec spec = {.name = "message", .schema = {fields, 0}, .options = decoding->options};
    for (size_t i = 0; i < decoding->schema.count; i++) {
        EnvelopeColumn column = envelope_column(decoding->connector, decoding->schema.fields[i].name);
        if (!column.part) fields[spec.schema.count++] = decoding->schema.fields[i];
        TRY(!column.part || vec_push(cx, &envelope, column));
    }
    for (size_t i = 0; i < arrival->count; i++) {
        const WeirMessage *message = &arrival->messages[i];
        const char *fault = fault_of(decoding, &envelope, arrival, i);
        bodies[i] = (Message){message->data, fault ? 0 : message->size};
        if (!fault && !message->data && decoding->tombstones == TOMBSTONES_ARE_NULLS) bodies[i] = (Message){"{}", 2};
        if (!fault) continue;
        TRY(note_bad(decoded, cx, i, &(RowPlace){.text = message->data, .length = MIN(message->size, SHOWN_BYTES)},
                     fault));
    }
    TRY(decoded->rows = messages_read(cx, &spec, bodies, arrival->count, note_bad, decoded, &decoded->origins));
    return envelope.count == 0 || add_envelope(cx, decoding, arrival, decoded);
}
