#include "column/moment.h"

#include "column/text_scan.h"
#include "column/type.h"

static const char *const MONTHS[] = {"january", "february", "march",     "april",   "may",      "june",
                                     "july",    "august",   "september", "october", "november", "december"};
static const char *const WEEKDAYS[] = {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};

/* Takes one of `names`, or three or more of its first letters, and returns its number from 1; else 0. */
static int scan_name(TextScan *scan, const char *const *names, size_t count) {
    TextScan rest = *scan;
    size_t length = scan_letters(&rest);
    for (size_t i = 0; length >= 3 && i < count; i++) {
        if (!is_prefix_of(scan->at, length, names[i])) continue;
        *scan = rest;
        return (int)i + 1;
    }
    return 0;
}

static bool scan_month(TextScan *scan, int64_t *month) {
    *month = scan_name(scan, MONTHS, COUNT_OF(MONTHS));
    return *month != 0;
}

/* As in POSIX, two digits stand for 1969 to 2068. */
static int64_t full_year(int64_t year) {
    return year + (year < 69 ? 2000 : 1900);
}

static bool scan_year(TextScan *scan, int64_t *year) {
    int digits = scan_number(scan, 4, year);
    if (digits == 2) *year = full_year(*year);
    return digits == 2 || digits == 4;
}

static bool set_date(Moment *moment, int64_t year, int64_t month, int64_t day) {
    if (year < 1 || month < 1 || month > 12 || day < 1 || day > days_in_month((int32_t)year, (int32_t)month))
        return false;
    moment->days = days_from_civil((CivilDate){(int32_t)year, (int32_t)month, (int32_t)day});
    moment->has_date = true;
    return true;
}

/* The rest of "Jan 31, 2026". */
static bool scan_after_month(TextScan *scan, int64_t month, Moment *moment) {
    int64_t day, year;
    scan_char(scan, '.');
    TRY(scan_spaces(scan) && scan_number(scan, 2, &day));
    scan_char(scan, ',');
    return scan_spaces(scan) && scan_number(scan, 4, &year) == 4 && set_date(moment, year, month, day);
}

/* The rest of "31/01/2026", after its first number and mark. Short dates with points or dashes are more often
 * versions or codes, so only 31.01.26 counts among those. */
static bool scan_ordered(TextScan *scan, int64_t first, int first_digits, char mark, DateOrder order, Moment *moment) {
    int64_t second, third;
    int second_digits = scan_number(scan, 2, &second);
    TRY(second_digits && scan_char(scan, mark));
    int third_digits = scan_number(scan, 4, &third);
    if (third_digits == 2) {
        TRY(mark == '/' || (mark == '.' && order == ORDER_DAY_FIRST && first_digits + second_digits == 4));
        if (order == ORDER_YEAR_FIRST) return first_digits == 2 && set_date(moment, full_year(first), second, third);
        third = full_year(third);
    } else {
        TRY(third_digits == 4);
    }
    if (order == ORDER_DAY_FIRST) return set_date(moment, third, second, first);
    return order == ORDER_MONTH_FIRST && mark != '.' && set_date(moment, third, first, second);
}

static bool scan_date(TextScan *scan, DateOrder order, Moment *moment) {
    if (scan_name(scan, WEEKDAYS, COUNT_OF(WEEKDAYS))) {
        scan_char(scan, ',');
        scan_spaces(scan);
    }
    int64_t first, month, last;
    if (scan_month(scan, &month)) return scan_after_month(scan, month, moment);
    int digits = scan_number(scan, 4, &first);
    char mark = scan_peek(scan);
    TRY(digits && digits != 3 && (mark == '-' || mark == '/' || mark == '.' || mark == ' '));
    scan->at++;
    if (digits == 4) {
        TRY(mark != ' ' && (scan_number(scan, 2, &month) || scan_month(scan, &month)));
        TRY(scan_char(scan, mark) && scan_number(scan, 2, &last));
        return set_date(moment, first, month, last);
    }
    if (scan_month(scan, &month)) {
        return scan_char(scan, mark) && scan_year(scan, &last) && set_date(moment, last, month, first);
    }
    return mark != ' ' && scan_ordered(scan, first, digits, mark, order, moment);
}

static bool set_time(Moment *moment, int64_t hour, int64_t minute, int64_t second, int64_t nanoseconds) {
    moment->ticks = hour * TICKS_PER_HOUR + minute * TICKS_PER_MINUTE + second * TICKS_PER_SECOND + nanoseconds;
    moment->has_time = true;
    /* After a date, 24:00 and a leap second run over into the next day. */
    bool is_day_end = moment->has_date && (moment->ticks == TICKS_PER_DAY || hour == 23);
    return minute < 60 && second <= 60 && (moment->ticks < TICKS_PER_DAY || is_day_end);
}

/* Takes AM or PM, and returns the hours that it adds; else -1. */
static int scan_half_day(TextScan *scan) {
    if (scan_word(scan, "am")) return 0;
    return scan_word(scan, "pm") ? 12 : -1;
}

static bool scan_time(TextScan *scan, Moment *moment) {
    int64_t hour, minute, second = 0, nanoseconds = 0;
    TRY(scan_number(scan, 2, &hour) && scan_char(scan, ':') && scan_number(scan, 2, &minute) == 2);
    if (scan_char(scan, ':')) {
        TRY(scan_number(scan, 2, &second) == 2);
        if (scan_char(scan, '.') || scan_char(scan, ',')) TRY(scan_billionths(scan, &nanoseconds));
    }
    if (!scan_spaces(scan)) scan_word(scan, "\u202F");
    int half = scan_half_day(scan);
    if (half >= 0) {
        TRY(hour <= 12);
        hour = hour % 12 + half;
    }
    return set_time(moment, hour, minute, second, nanoseconds);
}

static bool scan_offset(TextScan *scan, Moment *moment) {
    moment->has_offset = true;
    if (scan_word(scan, "z")) return true;
    bool is_named = scan_word(scan, "utc") || scan_word(scan, "gmt");
    if (scan_peek(scan) != '+' && scan_peek(scan) != '-') return is_named;
    bool is_west = scan_minus(scan);
    int64_t hours, minutes, seconds = 0;
    TRY(scan_number(scan, 2, &hours));
    bool has_colon = scan_char(scan, ':');
    int digits = scan_number(scan, 2, &minutes);
    TRY(!has_colon || !scan_char(scan, ':') || scan_number(scan, 2, &seconds) == 2);
    moment->offset = (hours * 3600 + minutes * 60 + seconds) * (is_west ? -TICKS_PER_SECOND : TICKS_PER_SECOND);
    return (digits == 2 || (!digits && !has_colon)) && hours < 24 && minutes < 60 && seconds < 60;
}

bool moment_parse(const char *text, size_t length, DateOrder order, Moment *moment) {
    TextScan scan = scan_trimmed(text, length);
    *moment = (Moment){0};
    if (scan_left(&scan) > 3 && (scan.at[1] == ':' || scan.at[2] == ':')) {
        return scan_time(&scan, moment) && !scan_left(&scan);
    }
    TRY(scan_date(&scan, order, moment));
    if (!scan_left(&scan)) return true;
    scan_char(&scan, ',');
    TRY((scan_word(&scan, "t") || scan_spaces(&scan)) && scan_time(&scan, moment));
    scan_spaces(&scan);
    return !scan_left(&scan) || (scan_offset(&scan, moment) && !scan_left(&scan));
}

enum { YEAR, MONTH, DAY, YEAR_DAY, HOUR, MINUTE, SECOND, NANOSECOND, HALF_DAY, EPOCH, PART_COUNT };

typedef struct Parts {
    int64_t values[PART_COUNT];
    bool has[PART_COUNT];
} Parts;

/* By letter. */
static const struct {
    uint8_t part, digits;
} NUMBER_DIRECTIVES[UINT8_MAX + 1] = {
    ['Y'] = {YEAR, 4},     ['y'] = {YEAR, 2},   ['m'] = {MONTH, 2}, ['d'] = {DAY, 2},  ['e'] = {DAY, 2},
    ['j'] = {YEAR_DAY, 3}, ['H'] = {HOUR, 2},   ['k'] = {HOUR, 2},  ['I'] = {HOUR, 2}, ['l'] = {HOUR, 2},
    ['M'] = {MINUTE, 2},   ['S'] = {SECOND, 2}, ['s'] = {EPOCH, 12}};

static const struct {
    char letter;
    const char *format;
} SHORTHANDS[] = {{'F', "%Y-%m-%d"}, {'T', "%H:%M:%S"},    {'X', "%H:%M:%S"},          {'R', "%H:%M"},
                  {'D', "%m/%d/%y"}, {'r', "%I:%M:%S %p"}, {'c', "%Y-%m-%d %H:%M:%S"}, {'x', "%Y-%m-%d"}};

static bool scan_format(TextScan *scan, TextScan format, Parts *parts, Moment *moment);

ALWAYS_INLINE bool scan_number_directive(TextScan *scan, uint8_t letter, Parts *parts) {
    int64_t value;
    scan_spaces(scan);
    int digits = scan_number(scan, NUMBER_DIRECTIVES[letter].digits, &value);
    parts->values[NUMBER_DIRECTIVES[letter].part] = letter == 'y' ? full_year(value) : value;
    parts->has[NUMBER_DIRECTIVES[letter].part] = true;
    return letter == 'Y' ? digits == 4 : digits > 0;
}

static bool scan_other_directive(TextScan *scan, char letter, Parts *parts, Moment *moment) {
    for (size_t i = 0; i < COUNT_OF(SHORTHANDS); i++) {
        const char *format = SHORTHANDS[i].format;
        if (SHORTHANDS[i].letter == letter)
            return scan_format(scan, scan_trimmed(format, strlen(format)), parts, moment);
    }
    switch (letter) {
    case 'b':
    case 'B':
    case 'h': return (parts->has[MONTH] = scan_month(scan, &parts->values[MONTH]));
    case 'a':
    case 'A': return scan_name(scan, WEEKDAYS, COUNT_OF(WEEKDAYS));
    case 'f':
    case 'g':
    case 'n': return scan_billionths(scan, &parts->values[NANOSECOND]);
    case 'p': return (parts->has[HALF_DAY] = (parts->values[HALF_DAY] = scan_half_day(scan)) >= 0);
    case 'z':
    case 'Z': return scan_offset(scan, moment);
    default: return letter == '%' && scan_char(scan, '%');
    }
}

/* The copies let `text` stay in registers. */
static bool scan_format(TextScan *scan, TextScan format, Parts *parts, Moment *moment) {
    TextScan text = *scan;
    while (scan_left(&format)) {
        char mark = *format.at++;
        if (mark != '%') {
            TRY(is_space(mark) ? (scan_spaces(&text), true) : scan_char(&text, mark));
            continue;
        }
        scan_char(&format, '-');
        TRY(scan_left(&format));
        uint8_t letter = (uint8_t)*format.at++;
        if (NUMBER_DIRECTIVES[letter].digits) {
            TRY(scan_number_directive(&text, letter, parts));
        } else {
            scan->at = text.at;
            TRY(scan_other_directive(scan, (char)letter, parts, moment));
            text.at = scan->at;
        }
    }
    scan->at = text.at;
    return true;
}

bool moment_parse_format(const char *text, size_t length, const char *format, size_t format_length, Moment *moment) {
    TextScan scan = scan_trimmed(text, length);
    Parts parts = {.values = {[YEAR] = 1970, [MONTH] = 1, [DAY] = 1, [YEAR_DAY] = 1}};
    int64_t *values = parts.values;
    *moment = (Moment){0};
    TRY(scan_format(&scan, scan_trimmed(format, format_length), &parts, moment) && !scan_left(&scan));
    if (parts.has[EPOCH]) {
        Tick time = values[EPOCH] % 86400 * TICKS_PER_SECOND + values[NANOSECOND];
        *moment = (Moment){values[EPOCH] / 86400, time, .has_date = true, .has_time = true, .has_offset = true};
        return true;
    }
    if (parts.has[YEAR] || parts.has[MONTH] || parts.has[DAY] || parts.has[YEAR_DAY]) {
        TRY(set_date(moment, values[YEAR], values[MONTH], values[DAY]));
        TRY(values[YEAR_DAY] >= 1 && values[YEAR_DAY] <= 337 + days_in_month((int32_t)values[YEAR], 2));
        if (!parts.has[MONTH] && !parts.has[DAY]) moment->days += values[YEAR_DAY] - 1;
    }
    if (parts.has[HALF_DAY]) {
        TRY(values[HOUR] <= 12);
        values[HOUR] = values[HOUR] % 12 + values[HALF_DAY];
    }
    if (!parts.has[HOUR] && !parts.has[MINUTE] && !parts.has[SECOND]) return true;
    return set_time(moment, values[HOUR], values[MINUTE], values[SECOND], values[NANOSECOND]);
}

bool moment_tick(const Moment *moment, const Zone *zone, Tick *time) {
    Int128 ticks = (Int128)moment->days * TICKS_PER_DAY + moment->ticks - moment->offset;
    if (ticks <= TICK_MIN || ticks >= TICK_MAX) return false;
    *time = zone && !moment->has_offset ? zone_to_utc(zone, (Tick)ticks) : (Tick)ticks;
    return *time != TICK_MIN && *time != TICK_MAX;
}
