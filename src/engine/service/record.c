#include "engine/service/record.h"

#include "column/segment.h"

/* A record is these numbers, of eight bytes each, and then its rows as a segment. */
enum {
    KIND,
    FLAGS,
    DUTY,
    INDEX,
    NOW,
    PARTITION,
    MARKS = PARTITION + PARTITION_NUMBERS,
    KEY = MARKS + 4,
    NUMBER_COUNT = KEY + 3,
};
enum { HAS_ROWS = 1, HAS_KEY = 2 };

void log_records_free(LogRecords *records) {
    FOR_EACH (record, *records) batch_free(record->rows);
    vec_free(records);
}

static void marks_to_numbers(const LiveMarks *marks, int64_t *numbers) {
    memcpy(numbers, (int64_t[]){marks->watermark, marks->newest, marks->reach, marks->arrived}, 4 * sizeof *numbers);
}

static LiveMarks marks_of_numbers(const int64_t *numbers) {
    return (LiveMarks){numbers[0], numbers[1], numbers[2], numbers[3]};
}

void partition_to_numbers(const Partition *partition, int64_t *numbers) {
    marks_to_numbers(&partition->marks, numbers);
    numbers[4] = partition->bookmark.offset;
    numbers[5] = (int64_t)partition->bookmark.seal;
    numbers[6] = partition->bookmark.is_set;
}

Partition partition_of_numbers(const int64_t *numbers) {
    return (Partition){.marks = marks_of_numbers(numbers),
                       .bookmark = {numbers[4], (uint64_t)numbers[5], numbers[6] != 0}};
}

bool log_record_encode(Context *cx, const LogRecord *record, Bytes *out) {
    int64_t numbers[NUMBER_COUNT] = {
        [KIND] = record->kind,
        [FLAGS] = (record->rows ? HAS_ROWS : 0) | (record->has_key ? HAS_KEY : 0),
        [DUTY] = (int64_t)record->duty,
        [INDEX] = (int64_t)record->index,
        [NOW] = record->now,
        [KEY] = record->key.hash[0],
        [KEY + 1] = record->key.hash[1],
        [KEY + 2] = record->key.digest,
    };
    partition_to_numbers(&record->partition, numbers + PARTITION);
    marks_to_numbers(&record->marks, numbers + MARKS);
    return bytes_append(cx, out, numbers, sizeof numbers) &&
           (!record->rows || segment_encode(cx, record->rows, SEGMENT_FAST, out));
}

bool log_records_decode(Context *cx, const char *bytes, size_t size, LogRecords *records) {
    for (const char *end = bytes + size; bytes < end;) {
        int64_t numbers[NUMBER_COUNT];
        if ((size_t)(end - bytes) < sizeof numbers) FAIL(cx, WEIR_ERROR_IO, "a record of the log is cut short");
        memcpy(numbers, bytes, sizeof numbers);
        bytes += sizeof numbers;
        if ((uint64_t)numbers[KIND] > RECORD_TABLES) FAIL(cx, WEIR_ERROR_IO, "the log has a record of an unknown kind");
        LogRecord record = {.kind = (RecordKind)numbers[KIND],
                            .duty = (uint64_t)numbers[DUTY],
                            .index = (uint64_t)numbers[INDEX],
                            .now = numbers[NOW],
                            .partition = partition_of_numbers(numbers + PARTITION),
                            .marks = marks_of_numbers(numbers + MARKS),
                            .has_key = numbers[FLAGS] & HAS_KEY,
                            .key = {{numbers[KEY], numbers[KEY + 1]}, numbers[KEY + 2]}};
        size_t used = 0;
        TRY(vec_reserve(cx, records, 1));
        if (numbers[FLAGS] & HAS_ROWS) TRY(record.rows = segment_decode(cx, bytes, (size_t)(end - bytes), &used));
        records->items[records->count++] = record;
        bytes += used;
    }
    return true;
}
