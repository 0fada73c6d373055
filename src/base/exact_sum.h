/* The exact sum of doubles that come and go in any order. It is the unrounded sum of two doubles for as long as
 * they can hold it, which for measured data is nearly always, and a wide number otherwise.
 * The arithmetic must be compiled as written: no -ffast-math, and -ffp-contract=off. */
#pragma once

#include "base/exact.h"

typedef struct NonFinite {
    int64_t nans, positive, negative; /* counts of NaN and of each infinity */
} NonFinite;

typedef struct WideSum {
    NonFinite others;
    ExactSum finite;
} WideSum;

/* It starts as {0}, and may be moved. */
typedef struct DoubleSum {
    double high; /* NaN while `wide` holds the sum, so that double_sum_try_add needs no other test */
    union {
        double low;
        WideSum *wide;
    };
    double count; /* of terms; the caller keeps it */
} DoubleSum;

ALWAYS_INLINE bool double_sum_is_wide(const DoubleSum *sum) {
    return __builtin_isnan(sum->high);
}

/* Knuth's TwoSum: a + b is exactly the result plus *error, which is NaN if anything is not finite. */
ALWAYS_INLINE double two_sum(double a, double b, double *error) {
    double sum = a + b, from_b = sum - a;
    *error = (a - (sum - from_b)) + (b - from_b);
    return sum;
}

/* False, with nothing changed, if the term needs double_sum_add. */
ALWAYS_INLINE bool double_sum_try_add(DoubleSum *sum, double term) {
    double carried, high = two_sum(sum->high, term, &carried), low = sum->low + carried;
    /* Taking the larger addend off a rounded sum is exact, so it shows any rounding. */
    union {
        double value;
        uint64_t bits;
    } one = {(low - carried) - sum->low}, other = {(low - sum->low) - carried};
    if (UNLIKELY(one.bits | other.bits)) return false;
    sum->high = high;
    sum->low = low;
    return true;
}

/* `sign` is 1 to add and -1 to take out. Update `count` first: a sum of no terms gives its memory back. */
bool double_sum_add(Context *cx, Pool *pool, DoubleSum *sum, double term, int sign);
bool double_sum_add_wide(Context *cx, Pool *pool, DoubleSum *sum, const Exact *finite, NonFinite others, int sign);
void double_sum_clear(Pool *pool, DoubleSum *sum);

/* The correctly rounded quotient of a wide sum, which goes back to two doubles if they can hold it again. */
double double_sum_divide_wide(Pool *pool, DoubleSum *sum, uint64_t divisor);

/* Sets out[i] to the correctly rounded (highs[i] + lows[i]) / counts[i]. The counts are from 1 to 2^50,
 * and a value that is not finite comes with a count of 1. */
void pairs_divide(const double *highs, const double *lows, const double *counts, size_t length, double *out);
