/* Most integers and decimals are small: a double holds them exactly. Vector units cannot divide integers, nor convert
 * them to doubles, so kernels first try their loop on doubles, and go row by row only where a value is larger. */
#pragma once

#include <math.h>

#include "expr/number.h"

/* An Int128 in a form that a loop can be vectorised over. */
typedef struct __attribute__((may_alias)) Halves {
    int64_t low, high;
} Halves;

enum { SMALL_BITS = 50, SMALL_DIGITS = 15 };

/* These two are zero if the value is small. */
ALWAYS_INLINE uint64_t integer_excess(int64_t value) {
    return ((uint64_t)value + (UINT64_C(1) << SMALL_BITS)) >> (SMALL_BITS + 1);
}

ALWAYS_INLINE uint64_t decimal_excess(Halves value) {
    return integer_excess(value.low) | ((uint64_t)value.high + ((uint64_t)value.low >> 63));
}

/* Around this number the doubles are one apart, so their bits count as integers do. */
#define SMALL_ORIGIN ((Word){.real = 0x1.8p52})
typedef union Word {
    int64_t integer;
    double real;
} Word;

ALWAYS_INLINE double small_to_double(int64_t value) {
    return (Word){.integer = wrapping_add(value, SMALL_ORIGIN.integer)}.real - SMALL_ORIGIN.real;
}

/* Rounds half to even. The result is small only if the value is. */
ALWAYS_INLINE int64_t small_from_double(double value) {
    return wrapping_subtract((Word){.real = value + SMALL_ORIGIN.real}.integer, SMALL_ORIGIN.integer);
}

ALWAYS_INLINE Halves halves_of(int64_t value) {
    return (Halves){value, -(int64_t)((uint64_t)value >> 63)};
}

/* The quotient of small integers is too far from a whole or half number to be rounded onto it. */
ALWAYS_INLINE int64_t small_divide(int64_t dividend, double divisor, Rounding rounding) {
    double quotient = small_to_double(dividend) / divisor;
    switch (rounding) {
    case NEAREST: return small_from_double(trunc(quotient + copysign(0.5, quotient)));
    case DOWN: return small_from_double(floor(quotient));
    case UP: return small_from_double(ceil(quotient));
    default: return small_from_double(trunc(quotient));
    }
}

ALWAYS_INLINE int64_t small_remainder(int64_t dividend, int64_t divisor) {
    double a = small_to_double(dividend), b = small_to_double(divisor);
    return small_from_double(a - trunc(a / b) * b);
}

/* A day is a multiple of 2^16 ticks, and without those bits every time is small. */
enum { DAY_SHIFT = 16 };

ALWAYS_INLINE double tick_coarse(Tick time) {
    return small_to_double((int64_t)(((uint64_t)time ^ UINT64_C(1) << 63) >> DAY_SHIFT)) - 0x1p47;
}

/* Whole days since 1970, and the ticks since the last of them began. */
ALWAYS_INLINE double tick_days(Tick time) {
    return floor(tick_coarse(time) / (double)(TICKS_PER_DAY >> DAY_SHIFT));
}

ALWAYS_INLINE double tick_time_of_day(Tick time) {
    double coarse = tick_coarse(time) - tick_days(time) * (double)(TICKS_PER_DAY >> DAY_SHIFT);
    return coarse * (1 << DAY_SHIFT) + small_to_double(time & ((1 << DAY_SHIFT) - 1));
}
