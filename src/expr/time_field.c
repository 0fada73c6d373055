#include "expr/time_field.h"

#include <strings.h>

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
