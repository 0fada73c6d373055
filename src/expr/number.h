/* Exact arithmetic on single integers and decimals. Rounding is half away from zero. */
#pragma once

#include "base/calendar.h"
#include "column/type.h"

__extension__ typedef unsigned __int128 UInt128;

extern const Int128 powers_of_ten[DECIMAL_DIGITS + 1];

static inline Type decimal_type(int whole_digits, int scale) {
    return (Type){TYPE_DECIMAL, (uint8_t)MIN(MAX(whole_digits + scale, 1), DECIMAL_DIGITS), (uint8_t)scale};
}

/* How many digits an integer or DECIMAL type may have before the point. */
int type_whole_digits(Type type);
int digit_count(Int128 value);

static inline UInt128 magnitude(Int128 value) {
    UInt128 sign = (UInt128)(value >> 127);
    return ((UInt128)value ^ sign) - sign;
}

static inline int64_t integer_max(Type type) {
    return INT64_MAX >> (64 - (8 << (type.id - TYPE_TINYINT)));
}

/* Whether `value` is outside [-max - 1, max]. */
static inline bool integer_exceeds(int64_t value, int64_t max) {
    return (value > max) | (value < ~max);
}

static inline bool decimal_fits(Int128 value, Type type) {
    return value < powers_of_ten[type.precision] && value > -powers_of_ten[type.precision];
}

static inline int64_t wrapping_add(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t wrapping_subtract(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

static inline int64_t wrapping_multiply(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

/* These two use signs, not the processor's flag, so that their loops vectorise. */
static inline bool add_overflows(int64_t a, int64_t b) {
    return ((a ^ wrapping_add(a, b)) & (b ^ wrapping_add(a, b))) < 0;
}

static inline bool subtract_overflows(int64_t a, int64_t b) {
    return ((a ^ b) & (a ^ wrapping_subtract(a, b))) < 0;
}

static inline bool multiply_overflows(int64_t a, int64_t b) {
    int64_t product;
    return __builtin_mul_overflow(a, b, &product);
}

/* A positive divisor that many rows share, so that dividing is a multiplication. */
typedef struct Divisor {
    uint64_t value, inverse;
} Divisor;

static inline Divisor divisor_new(int64_t value) {
    return (Divisor){(uint64_t)value, UINT64_MAX / (uint64_t)value};
}

/* Up to 2^63, the estimate is at most one too low. */
static inline uint64_t divisor_apply(Divisor divisor, uint64_t dividend) {
    uint64_t quotient = (uint64_t)((UInt128)dividend * divisor.inverse >> 64);
    return quotient + (dividend - quotient * divisor.value >= divisor.value);
}

static inline int64_t divisor_truncate(Divisor divisor, int64_t dividend) {
    uint64_t sign = (uint64_t)(dividend >> 63);
    return (int64_t)((divisor_apply(divisor, ((uint64_t)dividend ^ sign) - sign) ^ sign) - sign);
}

static inline int64_t divisor_floor(Divisor divisor, int64_t dividend) {
    uint64_t sign = (uint64_t)(dividend >> 63);
    return (int64_t)(divisor_apply(divisor, (uint64_t)dividend ^ sign) ^ sign);
}

typedef enum Rounding { NEAREST, TOWARDS_ZERO, DOWN, UP } Rounding;

/* a * b / divisor, rounded once. False if that needs more than 127 bits. The divisor is not zero. */
bool decimal_multiply_divide(Int128 a, Int128 b, Int128 divisor, Int128 *result);
/* The most digits that 64 bits always hold. Most decimals are that short, and cost far less when treated so. */
enum { WORD_DIGITS = 18 };

static inline bool fits_word(Int128 value) {
    return value == (int64_t)value;
}

/* value * 10^shift, for a shift of at most DECIMAL_DIGITS either way. False if that needs more than 127 bits. */
static inline bool decimal_shift(Int128 value, int shift, Int128 *result) {
    if (!fits_word(value) || shift > WORD_DIGITS || shift < -WORD_DIGITS)
        return decimal_multiply_divide(value, powers_of_ten[MAX(shift, 0)], powers_of_ten[MAX(-shift, 0)], result);
    int64_t word = (int64_t)value, unit = (int64_t)powers_of_ten[MAX(shift, -shift)];
    *result = shift >= 0 ? (Int128)word * unit : word / unit + (word % unit >= unit / 2) - (word % unit <= -unit / 2);
    return true;
}

/* Correctly rounded. */
double decimal_to_double(Int128 value, int scale);
/* The integer nearest to a double times an exact power of ten. That product is off by a few parts in 2^53, so this is
 * false next to a tie. */
static inline bool round_scaled(double scaled, int64_t *nearest) {
    TRY(__builtin_fabs(scaled) < 1e14);
    *nearest = (int64_t)(scaled + __builtin_copysign(0.5, scaled));
    return __builtin_fabs(scaled - (double)*nearest) < 0.5 - __builtin_fabs(scaled) * 0x1p-50;
}

/* Rounds the digits that the REAL or DOUBLE is written with, so 1.005 gives 1.01. False if it does not fit `to`. */
bool decimal_from_double(double value, Type from, Type to, Int128 *result);
