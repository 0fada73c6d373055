#include "expr/time_field.h"

#include <strings.h>

#include "expr/small.h"

int64_t interval_calendar_field(const TimeParts *parts, TimeField field) {
    switch (field) {
    case FIELD_DAY: return parts->days;
    case FIELD_WEEK: return parts->days / 7;
    case FIELD_MONTH: return parts->months % 12;
    case FIELD_QUARTER: return parts->months % 12 / 3 + 1;
    case FIELD_DECADE: return parts->months / 120;
    case FIELD_CENTURY: return parts->months / 1200;
    case FIELD_MILLENNIUM: return parts->months / 12000;
    default: return parts->months / 12;
    }
}

bool time_has_field(Type type, TimeField field) {
    if (type.id == TYPE_TIME) return field <= FIELD_HOUR || field == FIELD_EPOCH;
    return type.id != TYPE_INTERVAL || field <= FIELD_EPOCH;
}

bool time_field_find(Context *cx, const char *name, size_t length, Type type, TimeField *field) {
    static const char *const names[][3] = {
        [FIELD_NANOSECOND] = {"nanosecond", "ns", "nsec"},
        [FIELD_MICROSECOND] = {"microsecond", "us", "usec"},
        [FIELD_MILLISECOND] = {"millisecond", "ms", "msec"},
        [FIELD_SECOND] = {"second", "s", "sec"},
        [FIELD_MINUTE] = {"minute", "m", "min"},
        [FIELD_HOUR] = {"hour", "h", "hr"},
        [FIELD_DAY] = {"day", "d"},
        [FIELD_WEEK] = {"week", "w"},
        [FIELD_MONTH] = {"month", "mon"},
        [FIELD_QUARTER] = {"quarter", "qtr"},
        [FIELD_YEAR] = {"year", "y", "yr"},
        [FIELD_DECADE] = {"decade"},
        [FIELD_CENTURY] = {"century", "centuries"},
        [FIELD_MILLENNIUM] = {"millennium", "millennia"},
        [FIELD_EPOCH] = {"epoch"},
        [FIELD_WEEKDAY] = {"dow", "dayofweek"},
        [FIELD_ISO_WEEKDAY] = {"isodow"},
        [FIELD_DAY_OF_YEAR] = {"doy", "dayofyear"},
        [FIELD_ISO_YEAR] = {"isoyear"},
    };
    bool is_plural = length > 2 && (name[length - 1] | 0x20) == 's';
    for (*field = FIELD_NANOSECOND; *field < COUNT_OF(names); ++*field) {
        for (size_t i = 0; i < COUNT_OF(names[0]) && names[*field][i]; i++) {
            size_t known = strlen(names[*field][i]);
            if ((known != length && known != length - is_plural) || strncasecmp(names[*field][i], name, known) != 0)
                continue;
            if (time_has_field(type, *field)) return true;
            FAIL(cx, WEIR_ERROR_QUERY, "%s has no %s", type_name(type).text, names[*field][0]);
        }
    }
    error_set(cx, WEIR_ERROR_QUERY, (Span){0}, NULL, "unknown unit of time '%.*s'", (int)MIN(length, 100), name);
    error_hint(cx, "the units are second, minute, hour, day, week, month, quarter, year and their like; "
                   "date_part also takes epoch, dow, isodow, doy and isoyear");
    return false;
}

/* date_part */

/* The ticks in each unit up to the hour. */
static const double unit_ticks[] = {[FIELD_NANOSECOND] = 1, 1e3, 1e6, 1e9, 6e10, 3.6e12};

/* One division rounds correctly wherever its operands are exact. */
ALWAYS_INLINE double epoch_seconds(double days, double ticks) {
    double seconds = floor(ticks * 1e-9), whole = days * 86400 + seconds, fraction = ticks - seconds * 1e9;
    bool is_exact = fabs(whole) < 9e6;
    return (is_exact ? 0 : whole) + ((is_exact ? whole * 1e9 : 0) + fraction) / 1e9;
}

static double interval_field(const TimeParts *parts, TimeField field) {
    if (field <= FIELD_SECOND) return (double)(parts->ticks % TICKS_PER_MINUTE) / unit_ticks[field];
    if (field != FIELD_EPOCH) return (double)time_field(parts, field);
    /* As in PostgreSQL, a year has 365.25 days here, and a month 30. */
    double month_days = trunc((double)parts->months / 12) * 365.25 + (double)(parts->months % 12) * 30;
    return epoch_seconds((double)parts->days + month_days, (double)parts->ticks);
}

#define EACH_VALUE(value)                                                                                              \
    for (size_t i = 0; i < count; i++) out[i] = (value)

VECTORISED(bool, try_interval_epochs, (const Interval *values, size_t count, double *restrict out),
           (values, count, out)) {
    int64_t months = 0;
    for (size_t i = 0; i < count; i++) {
        out[i] = epoch_seconds(tick_days(values[i].ticks), tick_time_of_day(values[i].ticks));
        months |= values[i].months;
    }
    return !months;
}

ALWAYS_INLINE void clock_fields(const Tick *times, size_t count, TimeField field, double *restrict out) {
    if (field == FIELD_EPOCH) {
        EACH_VALUE(epoch_seconds(tick_days(times[i]), tick_time_of_day(times[i])));
        return;
    }
    double unit = unit_ticks[field], cycle = unit_ticks[field == FIELD_MINUTE ? FIELD_HOUR : FIELD_MINUTE];
    EACH_VALUE(tick_time_of_day(times[i]));
    if (field != FIELD_HOUR) EACH_VALUE(out[i] - floor(out[i] / cycle) * cycle);
    EACH_VALUE(field <= FIELD_SECOND ? out[i] / unit : floor(out[i] / unit));
}

/* The common fields get loops of their own, which vectorise. */
ALWAYS_INLINE void calendar_fields(const int32_t *days, size_t count, TimeField field, double *restrict out) {
    switch (field) {
    case FIELD_DAY: EACH_VALUE(date_field(days[i], FIELD_DAY)); break;
    case FIELD_WEEK: EACH_VALUE(date_field(days[i], FIELD_WEEK)); break;
    case FIELD_MONTH: EACH_VALUE(date_field(days[i], FIELD_MONTH)); break;
    case FIELD_QUARTER: EACH_VALUE(date_field(days[i], FIELD_QUARTER)); break;
    case FIELD_DAY_OF_YEAR: EACH_VALUE(date_field(days[i], FIELD_DAY_OF_YEAR)); break;
    case FIELD_YEAR: EACH_VALUE(date_field(days[i], FIELD_YEAR)); break;
    case FIELD_WEEKDAY: EACH_VALUE(date_field(days[i], FIELD_WEEKDAY)); break;
    default: EACH_VALUE(date_field(days[i], field));
    }
}

/* Of a DATE, a TIME or a TIMESTAMP. */
VECTOR_KERNEL(extract_moment_field) {
    TimeField field = *(TimeField *)call->prepared;
    bool is_date = call->args[1]->type.id == TYPE_DATE;
    int32_t days[512];
    for (size_t first = call->first; first < call->count; first += COUNT_OF(days)) {
        size_t count = MIN(call->count - first, COUNT_OF(days));
        const int64_t *values = call->args[1]->ints + first;
        double *restrict out = call->out->doubles + first;
        if (field >= FIELD_DAY && field != FIELD_EPOCH) {
            for (size_t i = 0; i < count; i++) days[i] = is_date ? (int32_t)values[i] : (int32_t)tick_days(values[i]);
            calendar_fields(days, count, field, out);
        } else if (is_date) {
            EACH_VALUE(field == FIELD_EPOCH ? small_to_double(values[i]) * 86400 : 0);
        } else {
            clock_fields(values, count, field, out);
        }
    }
    return true;
}

bool time_field_extract(Call *call) {
    const Column *times = call->args[1];
    if (times->type.id != TYPE_INTERVAL) return extract_moment_field(call);
    TimeField field = *(TimeField *)call->prepared;
    if (field == FIELD_EPOCH && try_interval_epochs(times->intervals + call->first, call->count - call->first,
                                                    call->out->doubles + call->first))
        return true;
    FOR_ROWS (call, row) {
        TimeParts parts = time_parts(times, row);
        call->out->doubles[row] = interval_field(&parts, field);
    }
    return true;
}
