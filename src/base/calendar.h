/* The proleptic Gregorian calendar, and time zones from the system's tzdata. */
#pragma once

#include "base/context.h"
#include "base/tick.h"

typedef struct CivilDate {
    int32_t year, month, day; /* month and day count from 1 */
} CivilDate;

/* Days count from 1970-01-01. */
int64_t days_from_civil(CivilDate date);
CivilDate civil_from_days(int64_t days);
int days_in_month(int32_t year, int32_t month);

/* A day past the end of the target month becomes its last. False when the result is out of range. */
bool tick_add_interval(Tick time, Interval interval, Tick *result);

typedef struct Zone Zone;

/* The zone lives as long as the process, and any thread may use it. */
const Zone *zone_find(Context *cx, const char *name, Span span);
Tick zone_to_local(const Zone *zone, Tick utc);
/* A local time that occurs twice gives the earlier instant; one that is skipped gives the instant of the jump. */
Tick zone_to_utc(const Zone *zone, Tick local);
/* PostgreSQL's reading: of the two instants that the offsets around a jump give, the later. */
Tick zone_to_utc_later(const Zone *zone, Tick local);
