/* Binary numbers wide enough that no sum of doubles or of their squares loses a digit, and the one rounding that
 * takes them back to a double. An Exact is scratch for the stack; an ExactSum is a compact running total. */
#pragma once

#include <float.h>
#include <string.h>

#include "base/pool.h"

/* Squares of doubles span 66 limbs; the rest is for counts, carries and signs. */
enum { EXACT_LIMBS = 80, EXACT_NEAR_LIMBS = 6 };

__extension__ typedef unsigned __int128 TwoLimbs;
__extension__ typedef __int128 SignedLimbs;

/* magnitude * 2^exponent: a double, an integer, or the square of either. */
typedef struct Scaled {
    TwoLimbs magnitude;
    int exponent;
} Scaled;

enum {
    FRACTION_BITS = DBL_MANT_DIG - 1,
    LEAST_EXPONENT = DBL_MIN_EXP - DBL_MANT_DIG, /* of the last bit of a subnormal */
};

/* The absolute value of a finite double. */
ALWAYS_INLINE Scaled scaled_of_double(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int biased = (int)(bits << 1 >> (FRACTION_BITS + 1));
    uint64_t mantissa = (bits & ((UINT64_C(1) << FRACTION_BITS) - 1)) | (uint64_t)(biased != 0) << FRACTION_BITS;
    return (Scaled){mantissa, MAX(biased, 1) - 1 + LEAST_EXPONENT};
}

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
void exact_from_integer(Exact *out, SignedLimbs value);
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
/* Makes the sum cover the limbs from `low` up to `high` too. */
bool exact_sum_widen(Context *cx, Pool *pool, ExactSum *sum, int low, int high);

/* The same as exact_sum_add, with no loop on its usual path. */
ALWAYS_INLINE bool exact_sum_add_scaled(Context *cx, Pool *pool, ExactSum *sum, Scaled term, int sign) {
    enum { REACH = 3 };
    if (!term.magnitude) return true;
    int low = term.exponent >> 6, shift = term.exponent & 63;
    if (UNLIKELY(low < sum->low || low + REACH >= sum->low + sum->count)) {
        TRY(exact_sum_widen(cx, pool, sum, low, low + REACH + 1));
    }
    uint64_t *limbs = sum->count > EXACT_NEAR_LIMBS ? sum->far : sum->near, *end = limbs + sum->count;
    limbs += low - sum->low;
    uint64_t first = (uint64_t)term.magnitude, second = (uint64_t)(term.magnitude >> 64);
    uint64_t parts[REACH] = {first << shift, second << shift | first >> 1 >> (63 - shift), second >> 1 >> (63 - shift)};
    uint64_t fill = -(uint64_t)(sign < 0), carry = fill & 1;
    for (int i = 0; i < REACH; i++, limbs++) {
        bool wrapped = __builtin_add_overflow(*limbs, parts[i] ^ fill, limbs);
        carry = wrapped | __builtin_add_overflow(*limbs, carry, limbs);
    }
    for (; UNLIKELY(fill + carry) && limbs < end; limbs++) {
        *limbs += fill + carry;
        carry = fill ? *limbs != UINT64_MAX : *limbs == 0;
    }
    return true;
}
