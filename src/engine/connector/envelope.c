#include "engine/connector/envelope.h"

#include <strings.h>

#include "base/name.h"
#include "shim/json_record.h"

#define HEADER_PREFIX "header_"

EnvelopeColumn envelope_column(const WeirConnector *connector, const char *name) {
    static const struct {
        const char *name;
        EnvelopeColumn column;
    } known[] = {
        {"key", {ENVELOPE_KEY, TYPE_TEXT, NULL}},
        {"time", {ENVELOPE_TIME, TYPE_TIMESTAMP, NULL}},
        {"partition", {ENVELOPE_PARTITION, TYPE_BIGINT, NULL}},
        {"offset", {ENVELOPE_OFFSET, TYPE_BIGINT, NULL}},
    };
    if (connector->has_topics && name_equal(name, "topic")) return (EnvelopeColumn){ENVELOPE_TOPIC, TYPE_TEXT, NULL};
    size_t length = strlen(connector->scheme);
    if (!connector->has_keys || strncasecmp(name, connector->scheme, length) != 0 || name[length] != '_')
        return (EnvelopeColumn){0};
    name += length + 1;
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (name_equal(name, known[i].name)) return known[i].column;
    }
    if (strncasecmp(name, HEADER_PREFIX, strlen(HEADER_PREFIX)) != 0) return (EnvelopeColumn){0};
    return (EnvelopeColumn){ENVELOPE_HEADER, TYPE_TEXT, name + strlen(HEADER_PREFIX)};
}

bool envelope_check(Context *cx, const WeirConnector *connector, Schema schema, Span span) {
    bool has_body = false;
    for (const Field *field = schema.fields; field < schema.fields + schema.count; field++) {
        EnvelopeColumn column = envelope_column(connector, field->name);
        has_body |= !column.part;
        if (!column.part || field->type.id == column.type) continue;
        error_set(cx, WEIR_ERROR_QUERY, span, NULL, "the column \"%s\" comes from the broker, with a type of its own",
                  field->name);
        error_hint(cx, "declare it %s, and cast it in a query", type_name((Type){.id = column.type}).text);
        return false;
    }
    if (has_body) return true;
    FAIL_HINT(cx, WEIR_ERROR_QUERY, span, "declare those that the messages hold too",
              "all these columns come from the broker, and none from the body of a message");
}

/* NULL if the message has none. */
static const char *text_of(EnvelopeColumn column, const WeirArrival *arrival, size_t index, size_t *size) {
    const WeirMessage *message = &arrival->messages[index];
    if (column.part == ENVELOPE_HEADER) return arrival->header(arrival->user, index, column.header, size);
    *size = column.part == ENVELOPE_KEY ? message->key_size : strlen(message->topic);
    return column.part == ENVELOPE_KEY ? message->key : message->topic;
}

bool envelope_fits(EnvelopeColumn column, const WeirArrival *arrival, size_t message) {
    size_t size;
    const char *text = column.type == TYPE_TEXT ? text_of(column, arrival, message, &size) : NULL;
    return !text || shim_is_utf8(text, size);
}

/* Negative if the message has none. */
static int64_t number_of(EnvelopePart part, const WeirMessage *message, size_t partition) {
    if (part == ENVELOPE_TIME)
        return message->time >= 0 && message->time < TICK_MAX / TICKS_PER_MILLISECOND
                   ? message->time * TICKS_PER_MILLISECOND
                   : -1;
    return part == ENVELOPE_OFFSET ? message->offset : (int64_t)partition;
}

Column *envelope_read(Context *cx, EnvelopeColumn column, const WeirArrival *arrival, size_t partition,
                      const uint32_t *messages, size_t count) {
    AUTO_COLUMN Column *values = column_new(cx, (Type){.id = column.type}, count);
    TRY(values);
    for (size_t row = 0; row < count; row++) {
        if (column.type == TYPE_TEXT) {
            size_t size;
            const char *text = text_of(column, arrival, messages[row], &size);
            if (!text) column_set_null(values, row);
            TRY(!text || column_set_text(cx, values, row, text, size));
        } else {
            values->ints[row] = number_of(column.part, &arrival->messages[messages[row]], partition);
            if (values->ints[row] < 0) column_set_null(values, row);
        }
    }
    return MOVE(values);
}
