/* Binary numbers wide enough that no sum of doubles or of their squares loses a digit, and the one rounding that
 * takes them back to a double. An Exact is scratch for the stack; an ExactSum is a compact running total. */
#pragma once

#include "base/pool.h"

/* Squares of doubles span 66 limbs; the rest is for counts, carries and signs. */
enum { EXACT_LIMBS = 80, EXACT_NEAR_LIMBS = 6 };

/* The sum of limbs[i] * 2^(64 * (low + i)). Neither the first limb nor the last is zero, so zero has none. */
typedef struct Exact {
    int32_t low, count;
    bool is_negative;
    uint64_t limbs[EXACT_LIMBS];
} Exact;

/* `value` is finite. */
void exact_from_double(Exact *out, double value);
/* From an integer in two's complement, lowest limb first. */
void exact_from_limbs(Exact *out, const uint64_t *limbs, int count);
void exact_add(Exact *total, const Exact *term);
/* `out` is neither of the factors. */
void exact_multiply(Exact *out, const Exact *a, const Exact *b);

/* A product of positive integers. It starts as {0}, which is 1, and holds two counts and two powers of ten. */
typedef struct Divisor {
    int count;
    uint64_t factors[6];
} Divisor;

void divisor_multiply(Divisor *divisor, uint64_t factor);
/* Multiplies by 10^digits, for at most 38 digits. */
void divisor_scale(Divisor *divisor, int digits);

/* The double nearest to the quotient; a tie goes to the even one. It is never -0.0. */
double exact_divide(const Exact *number, const Divisor *divisor);
/* The square root of that, also where the quotient itself is out of a double's range. */
double exact_divide_root(const Exact *number, const Divisor *divisor);
/* Writes it as the sum of two doubles, if its digits lie close enough together. */
bool exact_split(const Exact *number, double *high, double *low);

/* Two's complement, over just the limbs that its terms have reached and one above them for carries.
 * It starts as {0}, and may be moved. */
typedef struct ExactSum {
    int32_t low, count;
    union {
        uint64_t near[EXACT_NEAR_LIMBS];
        uint64_t *far; /* in the pool, when there are more limbs than that */
    };
} ExactSum;

/* `sign` is 1 to add and -1 to subtract. */
bool exact_sum_add(Context *cx, Pool *pool, ExactSum *sum, const Exact *term, int sign);
void exact_sum_read(const ExactSum *sum, Exact *out);
void exact_sum_clear(Pool *pool, ExactSum *sum);
