#include "base/calendar.h"

#include <string.h>
#include <strings.h>

#include "shim/zone.h"

int days_in_month(int32_t year, int32_t month) {
    static const uint8_t lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return lengths[month - 1] + (month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

bool tick_add_interval(Tick time, Interval interval, Tick *result) {
    enum { MOST_MONTHS = 12 * 10000 };
    __extension__ __int128 sum = time;
    if (interval.months) {
        if (interval.months < -MOST_MONTHS || interval.months > MOST_MONTHS) return false;
        int64_t days = floor_div(time, TICKS_PER_DAY);
        CivilDate date = civil_from_days(days);
        int64_t month = (int64_t)date.year * 12 + date.month - 1 + interval.months;
        date.year = (int32_t)floor_div(month, 12);
        date.month = (int32_t)floor_mod(month, 12) + 1;
        date.day = MIN(date.day, days_in_month(date.year, date.month));
        sum += (__typeof__(sum))(days_from_civil(date) - days) * TICKS_PER_DAY;
    }
    sum += interval.ticks;
    *result = (Tick)sum;
    return sum > TICK_MIN && sum < TICK_MAX;
}

const Zone *zone_find(Context *cx, const char *name, Span span) {
    /* cctz would also open a path, and "localtime" would make a result depend on the machine. */
    static const char allowed[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789/_+-";
    bool is_name = name[0] >= 'A' && name[0] <= 'Z' && name[strspn(name, allowed)] == '\0';
    bool is_utc = strcasecmp(name, "UTC") == 0 || strcasecmp(name, "Z") == 0;
    const Zone *zone = is_utc ? shim_zone_load("UTC") : is_name ? shim_zone_load(name) : NULL;
    if (!zone) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, span,
                  "write its name as the tz database does, such as 'Europe/Berlin' or 'UTC'",
                  "unknown time zone '%.100s'", name);
    }
    return zone;
}

Tick zone_to_local(const Zone *zone, Tick utc) {
    return tick_add(utc, shim_zone_offset(zone, floor_div(utc, TICKS_PER_SECOND)) * TICKS_PER_SECOND);
}

Tick zone_to_utc(const Zone *zone, Tick local) {
    int64_t seconds = floor_div(local, TICKS_PER_SECOND);
    ZoneInstants instants = shim_zone_instants(zone, seconds);
    if (instants.before <= instants.after) return tick_add(local, (instants.before - seconds) * TICKS_PER_SECOND);
    return tick_add(local, (instants.jump - seconds) * TICKS_PER_SECOND - floor_mod(local, TICKS_PER_SECOND));
}

Tick zone_to_utc_later(const Zone *zone, Tick local) {
    int64_t seconds = floor_div(local, TICKS_PER_SECOND);
    ZoneInstants instants = shim_zone_instants(zone, seconds);
    return tick_add(local, (MAX(instants.before, instants.after) - seconds) * TICKS_PER_SECOND);
}
