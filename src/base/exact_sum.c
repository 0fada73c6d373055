#include "base/exact_sum.h"

#include <math.h>

static bool add_finite(Context *cx, Pool *pool, WideSum *wide, double value, int sign) {
    return exact_sum_add_scaled(cx, pool, &wide->finite, scaled_of_double(value), value < 0 ? -sign : sign);
}

static bool make_wide(Context *cx, Pool *pool, DoubleSum *sum) {
    if (double_sum_is_wide(sum)) return true;
    WideSum *wide = pool_take(cx, pool, sizeof *wide);
    TRY(wide);
    *wide = (WideSum){0};
    TRY(add_finite(cx, pool, wide, sum->high, 1) && add_finite(cx, pool, wide, sum->low, 1));
    sum->high = NAN;
    sum->wide = wide;
    return true;
}

/* Rounding errors gather in `low`. Moving them back to `high` often makes room for the term. */
static bool add_regrouped(DoubleSum *sum, double term) {
    double carried, third, second, lost;
    double high = two_sum(sum->high, term, &carried), low = two_sum(sum->low, carried, &third);
    high = two_sum(high, low, &second);
    low = two_sum(second, third, &lost);
    if (lost != 0) return false;
    sum->high = high;
    sum->low = low;
    return true;
}

bool double_sum_add(Context *cx, Pool *pool, DoubleSum *sum, double term, int sign) {
    if (sum->count == 0) {
        double_sum_clear(pool, sum);
        return true;
    }
    if (!double_sum_is_wide(sum) && add_regrouped(sum, term * sign)) return true;
    TRY(make_wide(cx, pool, sum));
    if (isfinite(term)) return add_finite(cx, pool, sum->wide, term, sign);
    NonFinite *others = &sum->wide->others;
    *(isnan(term) ? &others->nans : term > 0 ? &others->positive : &others->negative) += sign;
    return true;
}

bool double_sum_add_wide(Context *cx, Pool *pool, DoubleSum *sum, const Exact *finite, NonFinite others, int sign) {
    if (sum->count == 0) {
        double_sum_clear(pool, sum);
        return true;
    }
    TRY(make_wide(cx, pool, sum));
    sum->wide->others.nans += sign * others.nans;
    sum->wide->others.positive += sign * others.positive;
    sum->wide->others.negative += sign * others.negative;
    return exact_sum_add(cx, pool, &sum->wide->finite, finite, sign);
}

void double_sum_clear(Pool *pool, DoubleSum *sum) {
    if (double_sum_is_wide(sum)) {
        exact_sum_clear(pool, &sum->wide->finite);
        pool_give(pool, sum->wide, sizeof *sum->wide);
    }
    *sum = (DoubleSum){0};
}

static double divide(const Exact *total, uint64_t count) {
    Divisor divisor = {0};
    divisor_multiply(&divisor, count);
    return exact_divide(total, &divisor);
}

double double_sum_divide_wide(Pool *pool, DoubleSum *sum, uint64_t divisor) {
    NonFinite others = sum->wide->others;
    if (others.nans || (others.positive && others.negative)) return NAN;
    if (others.positive || others.negative) return others.positive ? INFINITY : -INFINITY;
    Exact total;
    exact_sum_read(&sum->wide->finite, &total);
    DoubleSum narrow = {.count = sum->count};
    if (exact_split(&total, &narrow.high, &narrow.low)) {
        double_sum_clear(pool, sum);
        *sum = narrow;
    }
    return divide(&total, divisor);
}

static double divide_pair(double high, double low, double count) {
    if (count == 1) return low == 0 ? high : high + low;
    Exact total, rest;
    exact_from_double(&total, high);
    exact_from_double(&rest, low);
    exact_add(&total, &rest);
    return divide(&total, (uint64_t)count);
}

/* Veltkamp's split: the upper 26 bits. */
ALWAYS_INLINE double upper_half(double value) {
    double scaled = value * (0x1p27 + 1);
    return scaled - (scaled - value);
}

/* total - quotient * count, which a double holds exactly. Without a fused multiply-add this is Dekker's product. */
ALWAYS_INLINE double remainder_of(double total, double quotient, double count, bool has_fma) {
    if (has_fma) return __builtin_fma(-quotient, count, total);
    double a = upper_half(quotient), b = quotient - a, c = upper_half(count), d = count - c, product = quotient * count;
    return (total - product) - (((a * c - product) + a * d + b * c) + b * d);
}

/* Divides, then corrects by the remainder. Each midpoint between doubles lies a short binary number m from the first
 * quotient, so m * count is a double, and an exact remainder divides to m only if it equals that: the correction
 * falls on the right side of every midpoint. Where the remainder is not exact, or near the ends of the range, this
 * leaves NaN and returns false. */
ALWAYS_INLINE bool divide_quickly(const double *restrict highs, const double *restrict lows,
                                  const double *restrict counts, size_t length, double *restrict out, bool has_fma) {
    int64_t doubts = 0;
    for (size_t i = 0; i < length; i++) {
        double error, total = two_sum(highs[i], lows[i], &error), quotient = total / counts[i];
        double first = remainder_of(total, quotient, counts[i], has_fma), rest = first + error;
        bool is_in_range = (fabs(total) >= 0x1p-800) | (total == 0);
        bool is_sure = (rest - first == error) & is_in_range;
        out[i] = quotient + rest / counts[i] + (is_sure ? 0 : NAN);
        doubts += !is_sure;
    }
    return doubts == 0;
}

#ifdef __x86_64__
__attribute__((target("avx2,fma"))) static bool divide_avx2(const double *highs, const double *lows,
                                                            const double *counts, size_t length, double *out) {
    return divide_quickly(highs, lows, counts, length, out, true);
}
#endif

static bool divide_vectors(const double *highs, const double *lows, const double *counts, size_t length, double *out) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        return divide_avx2(highs, lows, counts, length, out);
    }
#endif
#ifdef FP_FAST_FMA
    return divide_quickly(highs, lows, counts, length, out, true);
#else
    return divide_quickly(highs, lows, counts, length, out, false);
#endif
}

void pairs_divide(const double *highs, const double *lows, const double *counts, size_t length, double *out) {
    if (divide_vectors(highs, lows, counts, length, out)) return;
    for (size_t i = 0; i < length; i++) {
        if (isnan(out[i])) out[i] = divide_pair(highs[i], lows[i], counts[i]);
    }
}
