#include "expr/number.h"

#include <math.h>

#include "column/format.h"
#include "column/parse.h"

#define FIVE_POWERS(first) (first), (first)*10, (first)*100, (first)*1000, (first)*10000
#define TEN_POWERS(first) FIVE_POWERS(first), FIVE_POWERS((first)*100000)
#define E10 ((Int128)10000000000)

const Int128 powers_of_ten[DECIMAL_DIGITS + 1] = {
    TEN_POWERS((Int128)1),          TEN_POWERS(E10),
    TEN_POWERS((E10) * (E10)),      FIVE_POWERS((E10) * (E10) * (E10)),
    (E10) * (E10) * (E10)*100000,   (E10) * (E10) * (E10)*1000000,
    (E10) * (E10) * (E10)*10000000, (E10) * (E10) * (E10)*100000000,
};

/* The powers of ten that a double holds exactly. */
static const double exact_powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                      1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

int type_whole_digits(Type type) {
    return type.id == TYPE_DECIMAL ? type.precision - type.scale : digit_count(integer_max(type));
}

int digit_count(Int128 value) {
    int digits = 1;
    for (UInt128 size = magnitude(value); digits <= DECIMAL_DIGITS && size >= (UInt128)powers_of_ten[digits];) digits++;
    return digits;
}

static void multiply_wide(UInt128 a, UInt128 b, UInt128 *high, UInt128 *low) {
    UInt128 a0 = (uint64_t)a, a1 = a >> 64, b0 = (uint64_t)b, b1 = b >> 64;
    UInt128 first = a0 * b0, second = a1 * b0 + (first >> 64), third = a0 * b1 + (uint64_t)second;
    *low = third << 64 | (uint64_t)first;
    *high = a1 * b1 + (second >> 64) + (third >> 64);
}

/* Needs high < divisor <= 2^127. Each round brings down as many bits as the remainder has room for. */
static UInt128 divide_wide(UInt128 high, UInt128 low, UInt128 divisor, UInt128 *rest) {
    int room = 1;
    while (room < 64 && divisor >> (127 - room) == 0) room++;
    UInt128 quotient = 0;
    for (int left = 128; left > 0; left -= room) {
        int bits = MIN(room, left);
        high = high << bits | low >> (128 - bits);
        low <<= bits;
        quotient = quotient << bits | high / divisor;
        high %= divisor;
    }
    *rest = high;
    return quotient;
}

bool decimal_multiply_divide(Int128 a, Int128 b, Int128 divisor, Int128 *result) {
    UInt128 high, low, quotient, rest, by = magnitude(divisor);
    if (fits_word(a) && fits_word(b)) {
        high = 0, low = (UInt128)(uint64_t)magnitude(a) * (uint64_t)magnitude(b);
    } else {
        multiply_wide(magnitude(a), magnitude(b), &high, &low);
    }
    if (high >= by) return false;
    if (high) {
        quotient = divide_wide(high, low, by, &rest);
    } else {
        quotient = by == 1 ? low : low / by;
        rest = low - quotient * by;
    }
    if (quotient >= ~(UInt128)0 >> 1) return false;
    quotient += rest >= by - rest;
    *result = (a ^ b ^ divisor) < 0 ? -(Int128)quotient : (Int128)quotient;
    return true;
}

static bool convert_through_text(Type from, Value value, Type to, Value *result) {
    char text[FORMAT_ROOM];
    return value_parse(to, text, (size_t)(value_format(from, &value, text) - text), result);
}

static int bit_length(UInt128 value) {
    return value >> 64 ? 128 - __builtin_clzll((uint64_t)(value >> 64)) : 64 - __builtin_clzll((uint64_t)value);
}

/* size / 10^scale is size / 5^scale, times a power of two. That quotient is taken to 62 or 63 bits, the last of
 * which tells whether anything was left over, so converting it rounds once. */
static double long_decimal_to_double(UInt128 size, int scale) {
    uint64_t fives = (uint64_t)(powers_of_ten[scale] >> scale);
    int shift = bit_length(fives) + 62 - bit_length(size);
    UInt128 dividend = shift < 0 ? size >> -shift : size << shift;
    uint64_t quotient = (uint64_t)(dividend / fives);
    bool is_inexact = (uint64_t)dividend != quotient * fives || (shift < 0 && dividend << -shift != size);
    Value power_of_two = {.integer = (int64_t)(1023 - shift - scale) << 52};
    return (double)(int64_t)(quotient | is_inexact) * power_of_two.real;
}

double decimal_to_double(Int128 value, int scale) {
    /* One division of exact operands is correctly rounded. */
    if (magnitude(value) <= (UInt128)1 << 53 && scale < (int)COUNT_OF(exact_powers)) {
        return (double)(int64_t)value / exact_powers[scale];
    }
    enum { MOST_FIVES = 27 }; /* in 63 bits */
    if (value && scale <= MOST_FIVES) return long_decimal_to_double(magnitude(value), scale) * (value < 0 ? -1 : 1);
    Value result = {.real = 0};
    convert_through_text(decimal_type(DECIMAL_DIGITS, scale), (Value){.decimal = value}, TYPE(DOUBLE), &result);
    return result.real;
}

bool decimal_from_double(double value, Type from, Type to, Int128 *result) {
    if (!isfinite(value)) return false;
    Value parsed;
    TRY(convert_through_text(from, (Value){.real = value}, to, &parsed));
    *result = parsed.decimal;
    return true;
}
