/* Variance and standard deviation, as (n Σx² - (Σx)²) / n² or / n(n - 1). Both sums and the difference are exact,
 * so nothing cancels, and the variance is rounded once. */
#include <math.h>

#include "expr/aggregate/family.h"

typedef struct Moments {
    int64_t count, non_finite;
    ExactSum sum, squares;
} Moments;

static inline void release(Aggregate *aggregate, void *state) {
    Moments *moments = state;
    exact_sum_clear(&aggregate->pool, &moments->sum);
    exact_sum_clear(&aggregate->pool, &moments->squares);
}

static bool add_moments(Context *cx, Aggregate *aggregate, Moments *moments, const Exact *sum, const Exact *squares,
                        int sign) {
    if (moments->count == moments->non_finite) {
        release(aggregate, moments);
        return true;
    }
    return exact_sum_add(cx, &aggregate->pool, &moments->sum, sum, sign) &&
           exact_sum_add(cx, &aggregate->pool, &moments->squares, squares, sign);
}

static inline bool update(Context *cx, Aggregate *aggregate, void *state, const Work *work, Row row, int sign) {
    Moments *moments = state;
    moments->count += sign;
    Exact term, square;
    if (aggregate->storage == STORAGE_DOUBLE) {
        double value = ((const double *)work->values)[row];
        if (!isfinite(value)) {
            moments->non_finite += sign;
            return true;
        }
        exact_from_double(&term, value);
    } else {
        Int128 value = aggregate->storage == STORAGE_INT ? ((const int64_t *)work->values)[row]
                                                         : ((const Int128 *)work->values)[row];
        exact_from_limbs(&term, (uint64_t[]){(uint64_t)value, (uint64_t)(value >> 64)}, 2);
    }
    exact_multiply(&square, &term, &term);
    return add_moments(cx, aggregate, moments, &term, &square, sign);
}

static double spread_of(const AggregateCall *call, const Moments *moments) {
    uint64_t count = (uint64_t)moments->count;
    Exact factor, sum, spread, correction;
    exact_from_limbs(&factor, &count, 1);
    exact_sum_read(&moments->squares, &sum);
    exact_multiply(&spread, &factor, &sum);
    exact_sum_read(&moments->sum, &sum);
    exact_multiply(&correction, &sum, &sum);
    correction.is_negative = true;
    exact_add(&spread, &correction);

    Divisor divisor = {0};
    divisor_multiply(&divisor, count);
    divisor_multiply(&divisor, count - call->function->is_sample);
    divisor_scale(&divisor, call->args[0].scale);
    divisor_scale(&divisor, call->args[0].scale);
    return call->function->is_root ? exact_divide_root(&spread, &divisor) : exact_divide(&spread, &divisor);
}

static inline bool finish(Context *cx, Aggregate *aggregate, void *state, Column *out, size_t at) {
    (void)cx;
    const Moments *moments = state;
    if (moments->count <= aggregate->call.function->is_sample) return emit_null(out, at);
    out->doubles[at] = moments->non_finite ? NAN : spread_of(&aggregate->call, moments);
    return true;
}

static bool run(Context *cx, Aggregate *aggregate, const Work *work) {
    return drive(cx, aggregate, work, (Kernel){sizeof(Moments), update, finish, release, .saves_partial = true});
}

static bool save(Context *cx, Aggregate *aggregate, const void *state, Bytes *out) {
    (void)aggregate;
    const Moments *moments = state;
    if (moments->count == 0) return true;
    return PACK(cx, out, moments->count) && PACK(cx, out, moments->non_finite) &&
           pack_exact_sum(cx, out, &moments->sum) && pack_exact_sum(cx, out, &moments->squares);
}

static bool merge(Context *cx, Aggregate *aggregate, void *state, Unpacker *in, int sign) {
    Moments *moments = state;
    int64_t count, non_finite;
    Exact sum, squares;
    TRY(UNPACK(cx, in, count) && UNPACK(cx, in, non_finite) && unpack_exact(cx, in, &sum) &&
        unpack_exact(cx, in, &squares));
    moments->count += sign * count;
    moments->non_finite += sign * non_finite;
    return add_moments(cx, aggregate, moments, &sum, &squares, sign);
}

const Family variance_family = {sizeof(Moments), run, save, merge};
