/* Values to text, for casts, files and messages. Every function writes no NUL, may use all FORMAT_ROOM bytes of
 * `out`, and returns the end of its text. */
#pragma once

#include "column/type.h"

enum { FORMAT_ROOM = 96 };

/* Not for TEXT or JSON. */
char *value_format(Type type, const Value *value, char *out);

char *integer_format(int64_t value, char *out);
/* The shortest text that reads back the same: 100000, 0.0001, 1e300, NaN, -Infinity. */
char *double_format(double value, char *out);

/* The latest second that was written, since neighbouring rows mostly share it or its day. Starts as {0}. */
typedef struct TimestampMemo {
    uint64_t second, day; /* counted from before the earliest TIMESTAMP, so never 0 */
    uint64_t clock;
    char date[16];
} TimestampMemo;

char *timestamp_format(Tick time, TimestampMemo *memo, char *out);
