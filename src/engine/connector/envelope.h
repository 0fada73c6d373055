/* The columns of a stream that tell of a message, and are not in its body: its topic, key, time, place and headers. */
#pragma once

#include "column/cursor.h"
#include "weir.h"

typedef enum EnvelopePart {
    ENVELOPE_NONE,
    ENVELOPE_TOPIC,
    ENVELOPE_KEY,
    ENVELOPE_TIME,
    ENVELOPE_PARTITION,
    ENVELOPE_OFFSET,
    ENVELOPE_HEADER,
} EnvelopePart;

typedef struct EnvelopeColumn {
    EnvelopePart part;
    TypeId type;
    const char *header; /* its name */
} EnvelopeColumn;

/* What a column of that name holds. */
EnvelopeColumn envelope_column(const WeirConnector *connector, const char *name);
/* Refuses such columns of another type, and a stream that has no other. */
bool envelope_check(Context *cx, const WeirConnector *connector, Schema schema, Span span);

/* Whether the column can hold what the message has for it. */
bool envelope_fits(EnvelopeColumn column, const WeirArrival *arrival, size_t message);
/* One row for each of `messages`. `partition` is the arrival's, as the broker numbers it. */
Column *envelope_read(Context *cx, EnvelopeColumn column, const WeirArrival *arrival, size_t partition,
                      const uint32_t *messages, size_t count);
