/* Dates and times of day as people write them. */
#pragma once

#include "base/calendar.h"

typedef struct Moment {
    int64_t days;   /* since 1970 */
    int64_t ticks;  /* since midnight */
    int64_t offset; /* ticks east of UTC */
    bool has_date, has_time, has_offset;
} Moment;

/* How to read a date of three numbers that does not begin with a four-digit year. */
typedef enum DateOrder { ORDER_NONE, ORDER_DAY_FIRST, ORDER_MONTH_FIRST, ORDER_YEAR_FIRST } DateOrder;

/* A date, a time of day, or both with an optional offset: 2026-01-31T10:00:00.5+01:00, 2026/1/31 10:00,
 * 31 Jan 2026, Jan 31, 2026 3:04 PM, and with an order also 31/01/2026 and 31.01.26. */
bool moment_parse(const char *text, size_t length, DateOrder order, Moment *moment);
/* By a format in the notation of strptime. What it leaves out is that of 1970-01-01 00:00:00. */
bool moment_parse_format(const char *text, size_t length, const char *format, size_t format_length, Moment *moment);

/* In UTC; false when out of range. `zone`, which may be NULL, applies where the text stated no offset. */
bool moment_tick(const Moment *moment, const Zone *zone, Tick *time);
