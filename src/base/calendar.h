/* The proleptic Gregorian calendar, and time zones from the system's tzdata. */
#pragma once

#include "base/context.h"
#include "base/tick.h"

typedef struct CivilDate {
    int32_t year, month, day; /* month and day count from 1 */
} CivilDate;

/* The range of DATE: the years 1 to 9999. */
enum { FIRST_DATE = -719162, LAST_DATE = 2932896 };

/* Years are counted from March, so that the leap day comes last, in eras of 400 years that all look alike. The count
 * starts a million years ago, so that all of it is unsigned, fits 32 bits, and vectorises. */
enum { DAYS_PER_ERA = 146097, ERAS_BEFORE_0 = 2500, DAY_COUNT_AT_1970 = 719468 + ERAS_BEFORE_0 * DAYS_PER_ERA };

/* Days count from 1970-01-01. These two hold for a million years either way. */
ALWAYS_INLINE int64_t days_from_civil(CivilDate date) {
    uint32_t is_early = date.month <= 2, year = (uint32_t)date.year + 400 * ERAS_BEFORE_0 - is_early;
    uint32_t day_of_year = (153 * ((uint32_t)date.month - 3 + 12 * is_early) + 2) / 5 + (uint32_t)date.day - 1;
    return (int32_t)(year * 365 + year / 4 - year / 100 + year / 400 + day_of_year - DAY_COUNT_AT_1970);
}

ALWAYS_INLINE CivilDate civil_from_days(int64_t days) {
    uint32_t quarters = 4 * ((uint32_t)days + DAY_COUNT_AT_1970) + 3;
    uint32_t century = quarters / DAYS_PER_ERA, in_century = quarters % DAYS_PER_ERA | 3;
    uint32_t day_of_year = in_century % 1461 / 4;
    uint32_t month = (5 * day_of_year + 2) / 153, is_early = month >= 10;
    return (CivilDate){.year = (int32_t)(century * 100 + in_century / 1461 + is_early) - 400 * ERAS_BEFORE_0,
                       .month = (int32_t)(month + 3 - 12 * is_early),
                       .day = (int32_t)(day_of_year - (153 * month + 2) / 5 + 1)};
}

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
