#include "base/exact.h"

#include <math.h>

enum { LIMB_DIGITS = 19 }; /* of the greatest power of ten in a limb */

static uint64_t sign_fill(uint64_t top_limb) {
    return -(top_limb >> 63);
}

static void trim(Exact *number) {
    while (number->count && !number->limbs[number->count - 1]) number->count--;
    if (!number->count || number->limbs[0]) return;
    int zeros = 1;
    while (!number->limbs[zeros]) zeros++;
    number->count -= zeros;
    number->low += zeros;
    for (int i = 0; i < number->count; i++) number->limbs[i] = number->limbs[i + zeros];
}

static void from_complement(Exact *out, const uint64_t *limbs, int count, int low) {
    uint64_t fill = count ? sign_fill(limbs[count - 1]) : 0, carry = fill & 1;
    out->low = low;
    out->count = count;
    out->is_negative = fill != 0;
    for (int i = 0; i < count; i++) carry = __builtin_add_overflow(limbs[i] ^ fill, carry, &out->limbs[i]);
    trim(out);
}

/* Adds to `count` limbs of two's complement that start at `low` and cover the term. */
static void accumulate(uint64_t *limbs, int count, int low, const Exact *term, int sign) {
    uint64_t fill = -(uint64_t)(term->is_negative != (sign < 0));
    TwoLimbs carry = fill & 1;
    for (int at = term->low - low, i = 0; at < count; at++, i++) {
        carry += (TwoLimbs)limbs[at] + ((i < term->count ? term->limbs[i] : 0) ^ fill);
        limbs[at] = (uint64_t)carry;
        carry >>= 64;
    }
}

void exact_from_double(Exact *out, double value) {
    Scaled scaled = scaled_of_double(value);
    TwoLimbs shifted = scaled.magnitude << (scaled.exponent & 63);
    out->low = scaled.exponent >> 6;
    out->count = 2;
    out->is_negative = value < 0;
    out->limbs[0] = (uint64_t)shifted;
    out->limbs[1] = (uint64_t)(shifted >> 64);
    trim(out);
}

void exact_from_limbs(Exact *out, const uint64_t *limbs, int count) {
    from_complement(out, limbs, count, 0);
}

void exact_from_integer(Exact *out, SignedLimbs value) {
    exact_from_limbs(out, (uint64_t[]){(uint64_t)value, (uint64_t)(value >> 64)}, 2);
}

void exact_add(Exact *total, const Exact *term) {
    if (!term->count) return;
    if (!total->count) total->low = term->low;
    int low = MIN(total->low, term->low), count = MAX(total->low + total->count, term->low + term->count) + 1 - low;
    uint64_t limbs[EXACT_LIMBS];
    memset(limbs, 0, (size_t)count * sizeof *limbs);
    accumulate(limbs, count, low, total, 1);
    accumulate(limbs, count, low, term, 1);
    from_complement(total, limbs, count, low);
}

void exact_multiply(Exact *out, const Exact *a, const Exact *b) {
    out->low = a->low + b->low;
    out->count = a->count && b->count ? a->count + b->count : 0;
    out->is_negative = a->is_negative != b->is_negative;
    for (int i = 0; i < a->count; i++) {
        TwoLimbs carry = 0;
        for (int j = 0; j < b->count; j++) {
            carry += (TwoLimbs)a->limbs[i] * b->limbs[j] + (i ? out->limbs[i + j] : 0);
            out->limbs[i + j] = (uint64_t)carry;
            carry >>= 64;
        }
        out->limbs[i + b->count] = (uint64_t)carry;
    }
    trim(out);
}

void divisor_multiply(Divisor *divisor, uint64_t factor) {
    uint64_t product;
    if (divisor->count && !__builtin_mul_overflow(divisor->factors[divisor->count - 1], factor, &product)) {
        divisor->factors[divisor->count - 1] = product;
    } else if (factor > 1) {
        divisor->factors[divisor->count++] = factor;
    }
}

void divisor_scale(Divisor *divisor, int digits) {
    for (; digits > 0; digits -= LIMB_DIGITS) {
        uint64_t power = 1;
        for (int i = MIN(digits, LIMB_DIGITS); i > 0; i--) power *= 10;
        divisor_multiply(divisor, power);
    }
}

/* bits * 2^exponent. The top bit is set, and the lowest also stands for all that were cut off below it. */
typedef struct Leading {
    uint64_t bits;
    int exponent;
} Leading;

/* Each factor shortens the quotient by a limb at most, so only the top limbs of the number decide its first 64 bits. */
static Leading leading_quotient(const Exact *number, const Divisor *divisor) {
    uint64_t limbs[COUNT_OF(divisor->factors) + 2] = {0};
    int count = divisor->count + 2, cut = number->count - count;
    for (int i = MAX(-cut, 0); i < count; i++) limbs[i] = number->limbs[i + cut];
    bool is_inexact = cut > 0;
    for (int factor = 0; factor < divisor->count; factor++) {
        uint64_t rest = 0;
        for (int i = count - 1; i >= 0; i--) {
            uint64_t quotient = (uint64_t)(((TwoLimbs)rest << 64 | limbs[i]) / divisor->factors[factor]);
            rest = limbs[i] - quotient * divisor->factors[factor];
            limbs[i] = quotient;
        }
        is_inexact |= rest != 0;
        count -= !limbs[count - 1];
    }
    int zeros = __builtin_clzll(limbs[count - 1]);
    TwoLimbs top = ((TwoLimbs)limbs[count - 1] << 64 | limbs[count - 2]) << zeros;
    is_inexact |= (uint64_t)top != 0;
    for (int i = 0; i < count - 2; i++) is_inexact |= limbs[i] != 0;
    return (Leading){(uint64_t)(top >> 64) | is_inexact, 64 * (number->low + cut + count - 1) - zeros};
}

static double round_leading(Leading leading) {
    int dropped = MAX(64 - DBL_MANT_DIG, LEAST_EXPONENT - leading.exponent);
    if (dropped > 64) return 0;
    TwoLimbs bits = leading.bits, half = (TwoLimbs)1 << (dropped - 1);
    int64_t kept = (int64_t)((bits + half - 1 + (bits >> dropped & 1)) >> dropped);
    return ldexp((double)kept, leading.exponent + dropped);
}

double exact_divide(const Exact *number, const Divisor *divisor) {
    if (!number->count) return 0;
    double magnitude = round_leading(leading_quotient(number, divisor));
    return number->is_negative ? 0 - magnitude : magnitude;
}

double exact_divide_root(const Exact *number, const Divisor *divisor) {
    if (!number->count) return 0;
    Leading leading = leading_quotient(number, divisor);
    return ldexp(sqrt(round_leading((Leading){leading.bits, leading.exponent & 1})), leading.exponent >> 1);
}

bool exact_split(const Exact *number, double *high, double *low) {
    enum { HALF_BITS = 50 };
    *high = *low = 0;
    if (!number->count) return true;
    int zeros = __builtin_ctzll(number->limbs[0]), exponent = 64 * number->low + zeros;
    int width = 64 * number->count - __builtin_clzll(number->limbs[number->count - 1]) - zeros;
    if (width > 2 * HALF_BITS || exponent + width >= DBL_MAX_EXP) return false;
    TwoLimbs bits = number->limbs[0] >> zeros;
    for (int i = 1; i < number->count; i++) bits |= (TwoLimbs)number->limbs[i] << (64 * i - zeros);
    double sign = number->is_negative ? -1 : 1;
    *high += sign * ldexp((double)(int64_t)(bits >> HALF_BITS), exponent + HALF_BITS);
    *low += sign * ldexp((double)((int64_t)bits & ((INT64_C(1) << HALF_BITS) - 1)), exponent);
    return true;
}

static bool is_far(const ExactSum *sum) {
    return sum->count > EXACT_NEAR_LIMBS;
}

bool exact_sum_widen(Context *cx, Pool *pool, ExactSum *sum, int low, int high) {
    if (sum->count) {
        low = MIN(low, sum->low);
        high = MAX(high, sum->low + sum->count);
    }
    ExactSum wider = {.low = low, .count = high - low};
    uint64_t *limbs = wider.near;
    if (is_far(&wider)) TRY(limbs = wider.far = pool_take(cx, pool, (size_t)wider.count * sizeof *limbs));
    const uint64_t *old = is_far(sum) ? sum->far : sum->near;
    uint64_t fill = sum->count ? sign_fill(old[sum->count - 1]) : 0;
    for (int i = 0, from = low - sum->low; i < wider.count; i++, from++) {
        limbs[i] = from < 0 ? 0 : from < sum->count ? old[from] : fill;
    }
    exact_sum_clear(pool, sum);
    *sum = wider;
    return true;
}

bool exact_sum_add(Context *cx, Pool *pool, ExactSum *sum, const Exact *term, int sign) {
    if (!term->count) return true;
    int high = term->low + term->count + 1;
    if (UNLIKELY(term->low < sum->low || high > sum->low + sum->count))
        TRY(exact_sum_widen(cx, pool, sum, term->low, high));
    accumulate(is_far(sum) ? sum->far : sum->near, sum->count, sum->low, term, sign);
    return true;
}

void exact_sum_read(const ExactSum *sum, Exact *out) {
    from_complement(out, is_far(sum) ? sum->far : sum->near, sum->count, sum->low);
}

void exact_sum_clear(Pool *pool, ExactSum *sum) {
    if (is_far(sum)) pool_give(pool, sum->far, (size_t)sum->count * sizeof *sum->far);
    sum->low = sum->count = 0;
}
