/* What the log holds. A record is the outcome of a decision, never its cause, so replay reads no clock and no table. */
#pragma once

#include "engine/service/keys.h"
#include "io/live.h"

typedef enum RecordKind {
    RECORD_NOTHING, /* only begins a frame */
    RECORD_MOVE,    /* a stream's partition `index` has become `partition`, with `rows` and perhaps `key` */
    RECORD_REJECTS, /* `rows` for weir_rejects; from a sink's table, all up to the position `index` */
    RECORD_TABLES,  /* `rows` are changes for the duty's follower `index` */
} RecordKind;

typedef struct LogRecord {
    RecordKind kind;
    uint64_t duty, index;
    Tick now;
    Partition partition;
    LiveMarks marks; /* of the whole stream */
    bool has_key;
    PushKey key;
    Batch *rows; /* owned; or NULL */

    /* Once it is appended: */
    uint64_t frame;
    size_t size;
} LogRecord;

typedef Vec(LogRecord) LogRecords;

void log_records_free(LogRecords *records);

bool log_record_encode(Context *cx, const LogRecord *record, Bytes *out);
bool log_records_decode(Context *cx, const char *bytes, size_t size, LogRecords *records);

enum { PARTITION_NUMBERS = 7 };
void partition_to_numbers(const Partition *partition, int64_t *numbers);
Partition partition_of_numbers(const int64_t *numbers);
