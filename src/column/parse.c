#include "column/parse.h"

#include <math.h>

#include "column/moment.h"
#include "column/text_scan.h"
#include "shim/number.h"

static bool parse_boolean(TextScan scan, int64_t *value) {
    static const char *const WORDS[] = {"false", "true", "f", "t", "no", "yes", "n", "y", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
        *value = (int64_t)(i % 2);
        if (is_word(scan.at, scan_left(&scan), WORDS[i])) return true;
    }
    return false;
}

static bool parse_integer(TextScan scan, Type type, int64_t *value) {
    static const uint64_t LARGEST[] = {
        [TYPE_TINYINT] = INT8_MAX, [TYPE_SMALLINT] = INT16_MAX, [TYPE_INTEGER] = INT32_MAX, [TYPE_BIGINT] = INT64_MAX};
    bool is_negative = scan_minus(&scan);
    uint64_t size = 0;
    TRY(scan_left(&scan));
    for (; scan.at < scan.end; scan.at++) {
        TRY(is_digit(*scan.at) && size <= INT64_MAX / 10);
        size = size * 10 + (uint64_t)(*scan.at - '0');
    }
    *value = (int64_t)(is_negative ? -size : size);
    return size <= LARGEST[type.id] + is_negative;
}

static bool has_nonzero_mantissa(TextScan scan) {
    for (; scan.at < scan.end && to_lower(*scan.at) != 'e'; scan.at++) {
        if (*scan.at >= '1' && *scan.at <= '9') return true;
    }
    return false;
}

static bool parse_real(TextScan scan, Type type, double *value) {
    bool is_negative = scan_minus(&scan);
    TRY(scan_peek(&scan) != '-');
    float narrow = 0;
    TRY(type.id == TYPE_REAL ? shim_parse_float(scan.at, scan.end, &narrow)
                             : shim_parse_double(scan.at, scan.end, value));
    if (type.id == TYPE_REAL) *value = narrow;
    if (is_negative) *value = -*value;
    if (!isfinite(*value)) return is_letter(*scan.at) && is_letter(scan.end[-1]);
    return *value != 0 || !has_nonzero_mantissa(scan);
}

enum { WORD_DIGITS = COUNT_OF(POWERS_OF_TEN) - 1 };

/* The digits of a decimal that fits a word, with no exponent and nothing to round. */
static bool parse_plain_decimal(TextScan scan, Type type, int64_t *size) {
    int64_t whole, fraction = 0;
    TRY(type.scale <= WORD_DIGITS);
    int digits = scan_number(&scan, MIN(type.precision, WORD_DIGITS) - type.scale, &whole);
    int places = scan_char(&scan, '.') ? scan_number(&scan, type.scale, &fraction) : 0;
    *size = whole * (int64_t)POWERS_OF_TEN[type.scale] + fraction * (int64_t)POWERS_OF_TEN[type.scale - places];
    return digits + places && !scan_left(&scan);
}

static bool parse_decimal(TextScan scan, Type type, Int128 *value) {
    bool is_negative = scan_minus(&scan);
    int64_t plain;
    if (parse_plain_decimal(scan, type, &plain)) {
        *value = is_negative ? -plain : plain;
        return true;
    }
    const char *digit = scan.at;
    while (is_digit(scan_peek(&scan))) scan.at++;
    int64_t whole_digits = scan.at - digit, exponent = 0;
    bool has_point = scan_char(&scan, '.');
    while (is_digit(scan_peek(&scan))) scan.at++;
    const char *end = scan.at;
    TRY(end - digit > has_point);
    if (scan_word(&scan, "e")) {
        bool is_small = scan_minus(&scan);
        TRY(scan_number(&scan, 4, &exponent));
        if (is_small) exponent = -exponent;
    }
    TRY(!scan_left(&scan));

    Int128 tenth_of_limit = 1, size = 0;
    for (int i = 1; i < type.precision; i++) tenth_of_limit *= 10;
    /* Takes the digits down to the scale, with zeros past the last one, and rounds by the next. */
    for (int64_t kept = whole_digits + exponent + type.scale; kept >= 0; kept--) {
        if (digit < end && *digit == '.') digit++;
        int next = digit < end ? *digit++ - '0' : 0;
        TRY(!kept || size < tenth_of_limit);
        size = kept ? size * 10 + next : size + (next >= 5);
    }
    *value = is_negative ? -size : size;
    return size < tenth_of_limit * 10;
}

typedef struct Unit {
    const char *names[5];
    int64_t ticks, months;
} Unit;

static const Unit UNITS[] = {
    {{"nanosecond", "ns", "nsec"}, 1, 0},
    {{"microsecond", "us", "usec"}, 1000, 0},
    {{"millisecond", "ms", "msec"}, 1000000, 0},
    {{"second", "s", "sec"}, TICKS_PER_SECOND, 0},
    {{"minute", "m", "min"}, TICKS_PER_MINUTE, 0},
    {{"hour", "h", "hr"}, TICKS_PER_HOUR, 0},
    {{"day", "d"}, TICKS_PER_DAY, 0},
    {{"week", "w"}, 7 * TICKS_PER_DAY, 0},
    {{"month", "mon"}, 0, 1},
    {{"quarter"}, 0, 3},
    {{"year", "y", "yr"}, 0, 12},
    {{"decade"}, 0, 120},
    {{"century", "centurie"}, 0, 1200},
};

static const Unit *find_unit(const char *name, size_t length) {
    if (length > 2 && to_lower(name[length - 1]) == 's') length--;
    for (const Unit *unit = UNITS; unit < UNITS + COUNT_OF(UNITS); unit++) {
        for (const char *const *known = unit->names; *known; known++) {
            if (is_word(name, length, *known)) return unit;
        }
    }
    return NULL;
}

/* Adds `billionths` of a unit. What is left of a month counts as part of 30 days. */
static bool add_units(Interval *interval, Int128 billionths, const Unit *unit) {
    Int128 months = billionths * unit->months;
    Int128 ticks = billionths / TICKS_PER_SECOND * unit->ticks +
                   (billionths % TICKS_PER_SECOND * unit->ticks + months % TICKS_PER_SECOND * 30 * TICKS_PER_DAY) /
                       TICKS_PER_SECOND;
    return !__builtin_add_overflow(interval->ticks, ticks, &interval->ticks) &&
           !__builtin_add_overflow(interval->months, months / TICKS_PER_SECOND, &interval->months) &&
           interval->ticks != INT64_MIN && interval->months >= -INT32_MAX && interval->months <= INT32_MAX;
}

static bool scan_amount(TextScan *scan, Int128 *billionths) {
    int64_t whole, fraction = 0;
    int digits = scan_number(scan, 18, &whole);
    if (scan_char(scan, '.')) digits += scan_billionths(scan, &fraction);
    *billionths = (Int128)whole * TICKS_PER_SECOND + fraction;
    return digits && !is_digit(scan_peek(scan));
}

/* What follows the first colon of "04:05:06.5", of "04:05", or of "05:06.5", which has no hours. */
static bool scan_clock(TextScan *scan, Int128 first, Int128 *seconds) {
    Int128 second, third = 0, limit = (Int128)60 * TICKS_PER_SECOND;
    const char *start = scan->at;
    TRY(scan_amount(scan, &second));
    bool has_no_hours = memchr(start, '.', (size_t)(scan->at - start));
    TRY(has_no_hours || !scan_char(scan, ':') || scan_amount(scan, &third));
    *seconds = has_no_hours ? first * 60 + second : first * 3600 + second * 60 + third;
    return second < limit && third < limit;
}

static bool is_before_clock(TextScan scan) {
    int64_t hours;
    scan_minus(&scan);
    return scan_number(&scan, 18, &hours) && scan_char(&scan, ':');
}

/* One of "3 days", "-04:05:06.5", or a bare number: of days before a clock, and of seconds at the end. In ISO 8601's
 * date part, M is a month. */
static bool scan_interval_part(TextScan *scan, bool m_is_month, Interval *interval) {
    int sign = scan_minus(scan) ? -1 : 1;
    Int128 amount;
    TRY(scan_amount(scan, &amount));
    if (scan_char(scan, ':'))
        return scan_clock(scan, amount, &amount) && add_units(interval, sign * amount, find_unit("s", 1));
    if (scan_spaces(scan) && is_before_clock(*scan)) return add_units(interval, sign * amount, find_unit("d", 1));
    const char *name = scan->at;
    size_t length = scan_letters(scan);
    if (m_is_month && length == 2 && to_lower(name[1]) == 't') scan->at -= length = 1;
    const Unit *unit = length || scan_left(scan) ? find_unit(name, length) : find_unit("s", 1);
    if (m_is_month && is_word(name, length, "m")) unit = find_unit("month", 5);
    return unit && add_units(interval, sign * amount, unit);
}

static bool parse_interval(TextScan scan, Interval *interval) {
    *interval = (Interval){0};
    if (scan_char(&scan, '@')) scan_spaces(&scan);
    bool in_iso_date = scan_word(&scan, "p");
    do {
        if (in_iso_date && scan_word(&scan, "t")) in_iso_date = false;
        TRY(scan_interval_part(&scan, in_iso_date, interval));
        scan_char(&scan, ',');
        scan_spaces(&scan);
        if (is_word(scan.at, scan_left(&scan), "ago")) {
            *interval = (Interval){-interval->ticks, -interval->months};
            return true;
        }
    } while (scan_left(&scan));
    return true;
}

/* ISO 8601 without its marks. In a file such a value would be a number, so only a cast reads it. */
static bool parse_compact_moment(const char *text, size_t length, Moment *moment) {
    enum { DATE_LENGTH = 8, TIMESTAMP_LENGTH = 15 };
    TextScan scan = scan_trimmed(text, length);
    size_t left = scan_left(&scan);
    TRY(left == DATE_LENGTH || left >= TIMESTAMP_LENGTH);
    for (size_t i = 0; i < MIN(left, TIMESTAMP_LENGTH); i++) TRY(i == DATE_LENGTH || is_digit(scan.at[i]));
    const char *format = left == DATE_LENGTH        ? "%Y%m%d"
                         : left == TIMESTAMP_LENGTH ? "%Y%m%dT%H%M%S"
                                                    : "%Y%m%dT%H%M%S%z";
    return moment_parse_format(text, length, format, strlen(format), moment);
}

static bool parse_moment(const char *text, size_t length, Type type, int64_t *value) {
    Moment moment;
    TRY(moment_parse(text, length, ORDER_NONE, &moment) || parse_compact_moment(text, length, &moment));
    if (type.id == TYPE_TIMESTAMP) return moment.has_date && moment_tick(&moment, NULL, value);
    /* The part that the same text has as a TIMESTAMP. */
    int64_t ticks = moment.ticks - moment.offset;
    *value = type.id == TYPE_DATE ? moment.days + floor_div(ticks, TICKS_PER_DAY) : floor_mod(ticks, TICKS_PER_DAY);
    return type.id == TYPE_DATE ? moment.has_date && *value >= FIRST_DATE && *value <= LAST_DATE : moment.has_time;
}

bool value_parse(Type type, const char *text, size_t length, Value *value) {
    TextScan scan = scan_trimmed(text, length);
    switch (type.id) {
    case TYPE_BOOLEAN: return parse_boolean(scan, &value->integer);
    case TYPE_REAL:
    case TYPE_DOUBLE: return parse_real(scan, type, &value->real);
    case TYPE_DECIMAL: return parse_decimal(scan, type, &value->decimal);
    case TYPE_DATE:
    case TYPE_TIME:
    case TYPE_TIMESTAMP: return parse_moment(text, length, type, &value->integer);
    case TYPE_INTERVAL: return parse_interval(scan, &value->interval);
    default: return type_is_integer(type) && parse_integer(scan, type, &value->integer);
    }
}
