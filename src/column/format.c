#include "column/format.h"

#include <math.h>

#include "base/calendar.h"
#include "column/digits.h"
#include "shim/number.h"

__extension__ typedef unsigned __int128 Uint128;

enum { EIGHT_DIGITS = 100000000, SECONDS_PER_DAY = 86400, DAYS_BEFORE_1970 = 200000 };

static char *put_text(char *out, const char *text) {
    while (*text) *out++ = *text++;
    return out;
}

ALWAYS_INLINE char *put_eight(char *out, uint64_t number) {
    word_store(out, number_to_digits(number) | EACH_BYTE('0'));
    return out + 8;
}

ALWAYS_INLINE char *put_up_to_eight(char *out, uint64_t number) {
    uint64_t digits = number_to_digits(number);
    unsigned zeros = (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
    word_store(out, (digits | EACH_BYTE('0')) >> 8 * zeros);
    return out + 8 - zeros;
}

ALWAYS_INLINE char *put_unsigned(char *out, uint64_t number) {
    if (number < EIGHT_DIGITS) return put_up_to_eight(out, number);
    uint64_t high = number / EIGHT_DIGITS;
    if (high < EIGHT_DIGITS) {
        out = put_up_to_eight(out, high);
    } else {
        out = put_eight(put_up_to_eight(out, high / EIGHT_DIGITS), high % EIGHT_DIGITS);
    }
    return put_eight(out, number % EIGHT_DIGITS);
}

/* A point and eight digits less their trailing zeros; nothing for zero. */
ALWAYS_INLINE char *put_fraction(char *out, uint64_t fraction) {
    uint64_t digits = number_to_digits(fraction);
    *out = '.';
    word_store(out + 1, digits | EACH_BYTE('0'));
    /* Counting from the low end is the faster instruction on baseline x86-64. */
    size_t zeros = (unsigned)__builtin_ctzll(__builtin_bswap64(digits) | UINT64_C(1) << 63) / 8;
    return out + ((9 - zeros) & -(size_t)(digits != 0));
}

ALWAYS_INLINE char *put_nanoseconds(char *out, uint32_t nanoseconds) {
    if (nanoseconds % 10 == 0) return put_fraction(out, nanoseconds / 10);
    *out = '.';
    put_eight(out + 1, nanoseconds / 10);
    out[9] = (char)('0' + nanoseconds % 10);
    return out + 10;
}

static uint64_t magnitude(int64_t value) {
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

char *integer_format(int64_t value, char *out) {
    *out = '-';
    return put_unsigned(out + (value < 0), magnitude(value));
}

static char *put_scientific(char *out, ShortestDecimal decimal) {
    char *end = put_unsigned(out + 1, decimal.digits);
    int64_t decimals = end - out - 2;
    out[0] = out[1];
    out[1] = '.';
    end -= !decimals;
    *end = 'e';
    return integer_format(decimal.exponent + decimals, end + 1);
}

static char *put_fixed(char *out, ShortestDecimal decimal, uint64_t whole) {
    enum { MOST_PLACES = COUNT_OF(POWERS_OF_TEN) - 1 };
    if (decimal.exponent >= 0) return put_unsigned(out, decimal.digits * POWERS_OF_TEN[decimal.exponent]);
    char *point = put_unsigned(out, whole);
    int places = MIN(-decimal.exponent, MOST_PLACES), zeros = -decimal.exponent - places;
    /* A leading 1 keeps the fraction's zeros, and is then written over. */
    word_store(point, EACH_BYTE('0'));
    out = put_unsigned(point + zeros, decimal.digits - whole * POWERS_OF_TEN[places] + POWERS_OF_TEN[places]);
    point[zeros] = '0';
    *point = '.';
    return out;
}

static char *put_real(char *out, double value, bool is_float) {
    if (isnan(value)) return put_text(out, "NaN");
    *out = '-';
    out += signbit(value) != 0;
    double size = fabs(value);
    if (size == 0 || isinf(size)) return put_text(out, size == 0 ? "0" : "Infinity");
    ShortestDecimal decimal = is_float ? shim_shortest_float((float)size) : shim_shortest_double(size);
    bool is_fixed = is_float ? size >= 1e-4F && size < 1e7 : size >= 1e-4 && size < 1e16;
    return is_fixed ? put_fixed(out, decimal, (uint64_t)(int64_t)size) : put_scientific(out, decimal);
}

char *double_format(double value, char *out) {
    /* No two decimals of up to 15 digits are the same double, so one that reads back is the shortest. */
    double size = fabs(value);
    if (size >= 1e-4 && size < 1e7) {
        int64_t scaled = (int64_t)(size * 1e8 + 0.5);
        if ((double)scaled / 1e8 == size) {
            *out = '-';
            out = put_up_to_eight(out + (value < 0), (uint64_t)scaled / EIGHT_DIGITS);
            return put_fraction(out, (uint64_t)scaled % EIGHT_DIGITS);
        }
    }
    return put_real(out, value, false);
}

__attribute__((noinline)) static char *put_long_decimal(char *out, Int128 value, size_t scale) {
    enum { DIGITS = 40 };
    char digits[DIGITS];
    memset(digits, '0', DIGITS);
    Uint128 rest = value < 0 ? -(Uint128)value : (Uint128)value;
    size_t first = DIGITS;
    for (; rest > UINT64_MAX; rest /= EIGHT_DIGITS) put_eight(digits + (first -= 8), (uint64_t)(rest % EIGHT_DIGITS));
    for (uint64_t low = (uint64_t)rest; low; low /= EIGHT_DIGITS) put_eight(digits + (first -= 8), low % EIGHT_DIGITS);
    size_t point = DIGITS - scale;
    first = MIN(first, point - 1);
    while (first < point - 1 && digits[first] == '0') first++;
    if (value < 0) *out++ = '-';
    memcpy(out, digits + first, point - first);
    out += point - first;
    if (scale) *out++ = '.';
    memcpy(out, digits + point, scale);
    return out + scale;
}

static char *put_decimal(char *out, Int128 value, size_t scale) {
    if (value != (int64_t)value || scale >= 8) return put_long_decimal(out, value, scale);
    if (!scale) return integer_format((int64_t)value, out);
    uint64_t size = magnitude((int64_t)value), digits = number_to_digits(size % EIGHT_DIGITS);
    *out = '-';
    out += value < 0;
    size_t whole = 8 - scale, zeros = 0;
    if (size >= EIGHT_DIGITS) {
        out = put_unsigned(out, size / EIGHT_DIGITS);
    } else {
        zeros = (size_t)__builtin_ctzll(digits | UINT64_C(1) << 8 * (whole - 1)) / 8;
    }
    digits |= EACH_BYTE('0');
    word_store(out, digits >> 8 * zeros);
    word_store(out + whole - zeros, digits >> 8 * whole << 8 | '.');
    return out + 9 - zeros;
}

static char *put_date(char *out, int64_t days) {
    CivilDate date = civil_from_days(days);
    uint64_t year = magnitude(date.year);
    if (date.year < 0) *out++ = '-';
    if (year >= 10000) out = put_unsigned(out, year / 10000), year %= 10000;
    uint64_t digits = number_to_digits(year * 10000 + (uint64_t)date.month * 100 + (uint64_t)date.day);
    word_store(out, (digits & 0xFFFFFFFF) | (digits >> 32 & 0xFFFF) << 40 | word_load("0000-00-"));
    word_store(out + 8, digits >> 48 | EACH_BYTE('0'));
    return out + 10;
}

/* "HH:MM:SS" as a word. */
ALWAYS_INLINE uint64_t clock_word(uint32_t seconds) {
    uint64_t parts = seconds / 3600 | (uint64_t)(seconds / 60 % 60) << 24 | (uint64_t)(seconds % 60) << 48;
    uint64_t tens = (parts * 103) >> 10 & 0x000F00000F00000F;
    return (tens | (parts - tens * 10) << 8) | word_load("00:00:00");
}

static char *put_time(char *out, uint64_t ticks) {
    word_store(out, clock_word((uint32_t)(ticks / TICKS_PER_SECOND)));
    return put_nanoseconds(out + 8, (uint32_t)(ticks % TICKS_PER_SECOND));
}

char *timestamp_format(Tick time, TimestampMemo *memo, char *out) {
    if (UNLIKELY(time == TICK_MIN || time == TICK_MAX)) return put_text(out, time < 0 ? "-infinity" : "infinity");
    uint64_t second = (uint64_t)(floor_div(time, TICKS_PER_SECOND) + (int64_t)DAYS_BEFORE_1970 * SECONDS_PER_DAY);
    if (second != memo->second) {
        uint64_t day = second / SECONDS_PER_DAY;
        if (day != memo->day) put_date(memo->date, (int64_t)day - DAYS_BEFORE_1970);
        memo->clock = clock_word((uint32_t)(second % SECONDS_PER_DAY));
        memo->second = second;
        memo->day = day;
    }
    word_store(out, word_load(memo->date));
    memcpy(out + 8, memo->date + 8, 2);
    out[10] = ' ';
    word_store(out + 11, memo->clock);
    return put_nanoseconds(out + 19, (uint32_t)floor_mod(time, TICKS_PER_SECOND));
}

static char *put_quantity(char *out, int64_t count, const char *unit) {
    if (!count) return out;
    return put_text(put_text(integer_format(count, out), unit), count == 1 ? " " : "s ");
}

/* As PostgreSQL writes it: 1 year 2 mons 3 days 04:05:06. */
__attribute__((noinline)) static char *put_interval(char *start, Interval interval) {
    char *out = put_quantity(start, interval.months / 12, " year");
    out = put_quantity(out, interval.months % 12, " mon");
    out = put_quantity(out, interval.ticks / TICKS_PER_DAY, " day");
    int64_t time = interval.ticks % TICKS_PER_DAY;
    if (!time && out > start) return out - 1;
    if (time < 0) *out++ = '-';
    return put_time(out, magnitude(time));
}

char *value_format(Type type, const Value *value, char *out) {
    switch (type.id) {
    case TYPE_NULL: return put_text(out, "NULL");
    case TYPE_BOOLEAN: return put_text(out, value->integer ? "true" : "false");
    case TYPE_REAL: return put_real(out, value->real, true);
    case TYPE_DOUBLE: return double_format(value->real, out);
    case TYPE_DECIMAL: return put_decimal(out, value->decimal, type.scale);
    case TYPE_DATE: return put_date(out, value->integer);
    case TYPE_TIME: return put_time(out, (uint64_t)value->integer);
    case TYPE_TIMESTAMP: return timestamp_format(value->integer, &(TimestampMemo){0}, out);
    case TYPE_INTERVAL: return put_interval(out, value->interval);
    default: return integer_format(value->integer, out);
    }
}
