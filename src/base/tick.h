/* Time: nanoseconds since 1970, with no zone. The two extremes are the open ends of a lifetime,
 * and are never the value of a TIMESTAMP. */
#pragma once

#include <stdint.h>

typedef int64_t Tick;

#define TICK_MIN INT64_MIN
#define TICK_MAX INT64_MAX

#define TICKS_PER_MILLISECOND INT64_C(1000000)
#define TICKS_PER_SECOND INT64_C(1000000000)
#define TICKS_PER_MINUTE (60 * TICKS_PER_SECOND)
#define TICKS_PER_HOUR (60 * TICKS_PER_MINUTE)
#define TICKS_PER_DAY (24 * TICKS_PER_HOUR)

/* Months have no fixed length, so they are kept apart. Comparisons count one as 30 days. */
typedef struct Interval {
    int64_t ticks;
    int64_t months;
} Interval;

/* An open end stays open, and a sum past the range becomes one. */
static inline Tick tick_add(Tick time, int64_t ticks) {
    Tick sum;
    if (time == TICK_MIN || time == TICK_MAX) return time;
    if (__builtin_add_overflow(time, ticks, &sum)) return ticks < 0 ? TICK_MIN : TICK_MAX;
    return sum;
}

/* The first limit that includes `time`. */
static inline Tick tick_after(Tick time) {
    return time == TICK_MAX ? time : time + 1;
}

/* Rounds down, also below zero. The divisor is positive. */
static inline int64_t floor_div(int64_t value, int64_t divisor) {
    return value / divisor - (value % divisor < 0);
}

static inline int64_t floor_mod(int64_t value, int64_t divisor) {
    int64_t rest = value % divisor;
    return rest < 0 ? rest + divisor : rest;
}
