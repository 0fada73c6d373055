/* The fields of a date, time or interval, for date_part and for formats. */
#pragma once

#include "base/calendar.h"
#include "expr/function.h"

typedef enum TimeField {
    FIELD_NONE,
    /* Units that one can truncate to, from the least. Below the second, a field is the fraction in that unit. */
    FIELD_NANOSECOND,
    FIELD_MICROSECOND,
    FIELD_MILLISECOND,
    FIELD_SECOND,
    FIELD_MINUTE,
    FIELD_HOUR,
    FIELD_DAY,
    FIELD_WEEK, /* of ISO 8601 */
    FIELD_MONTH,
    FIELD_QUARTER,
    FIELD_YEAR,
    FIELD_DECADE,
    FIELD_CENTURY,
    FIELD_MILLENNIUM,
    /* Other fields. */
    FIELD_EPOCH,   /* whole seconds */
    FIELD_WEEKDAY, /* Sunday is 0 */
    FIELD_ISO_WEEKDAY,
    FIELD_DAY_OF_YEAR,
    FIELD_ISO_YEAR,
} TimeField;

/* A DATE, TIME or TIMESTAMP, or an INTERVAL, whose parts all have the sign that it gave them. */
typedef struct TimeParts {
    int64_t days, ticks, months;
    bool is_interval;
} TimeParts;

ALWAYS_INLINE TimeParts time_parts(const Column *column, size_t row) {
    if (column->type.id == TYPE_INTERVAL) {
        Interval value = column->intervals[row];
        return (TimeParts){value.ticks / TICKS_PER_DAY, value.ticks % TICKS_PER_DAY, value.months, true};
    }
    int64_t value = column->ints[row];
    if (column->type.id == TYPE_DATE) return (TimeParts){.days = value};
    return (TimeParts){.days = floor_div(value, TICKS_PER_DAY), .ticks = floor_mod(value, TICKS_PER_DAY)};
}

/* These two give the fields from the day up. */
int64_t interval_calendar_field(const TimeParts *parts, TimeField field);

ALWAYS_INLINE int32_t date_field(int32_t days, TimeField field) {
    /* Each era starts on a Wednesday. */
    int32_t since_monday = (int32_t)(((uint32_t)days + DAY_COUNT_AT_1970 + 2) % 7);
    if (field == FIELD_ISO_WEEKDAY) return since_monday + 1;
    if (field == FIELD_WEEKDAY) return since_monday == 6 ? 0 : since_monday + 1;
    /* An ISO week belongs to the year of its Thursday. */
    int64_t day = field == FIELD_WEEK || field == FIELD_ISO_YEAR ? (int64_t)days + 3 - since_monday : days;
    CivilDate date = civil_from_days(day);
    switch (field) {
    case FIELD_DAY: return date.day;
    case FIELD_WEEK: return (int32_t)((uint32_t)(day - days_from_civil((CivilDate){date.year, 1, 1})) / 7 + 1);
    case FIELD_MONTH: return date.month;
    case FIELD_QUARTER: return (date.month + 2) / 3;
    case FIELD_DECADE: return date.year / 10;
    case FIELD_CENTURY: return (date.year + 99) / 100;
    case FIELD_MILLENNIUM: return (date.year + 999) / 1000;
    case FIELD_DAY_OF_YEAR: return (int32_t)(day - days_from_civil((CivilDate){date.year, 1, 1}) + 1);
    default: return date.year;
    }
}

ALWAYS_INLINE int64_t time_field(const TimeParts *parts, TimeField field) {
    switch (field) {
    case FIELD_NANOSECOND: return parts->ticks % TICKS_PER_SECOND;
    case FIELD_MICROSECOND: return parts->ticks % TICKS_PER_SECOND / 1000;
    case FIELD_MILLISECOND: return parts->ticks % TICKS_PER_SECOND / 1000000;
    case FIELD_SECOND: return parts->ticks / TICKS_PER_SECOND % 60;
    case FIELD_MINUTE: return parts->ticks / TICKS_PER_MINUTE % 60;
    case FIELD_HOUR: return parts->ticks / TICKS_PER_HOUR;
    case FIELD_EPOCH: return parts->days * (TICKS_PER_DAY / TICKS_PER_SECOND) + parts->ticks / TICKS_PER_SECOND;
    default:
        return parts->is_interval ? interval_calendar_field(parts, field) : date_field((int32_t)parts->days, field);
    }
}

/* The kernel of date_part, whose Preparation gives the TimeField. */
bool time_field_extract(Call *call);

/* By a name such as "hour", "hours" or "dow". Fails if there is none, or if the type has no such field. */
bool time_field_find(Context *cx, const char *name, size_t length, Type type, TimeField *field);
/* A TIME has no date, and an INTERVAL no place in the week or the year. */
bool time_has_field(Type type, TimeField field);
/* A bit for each field that a call of strftime or to_char with a constant format shows; 0 for any other call. */
unsigned time_text_fields(Context *cx, const Expr *call);
