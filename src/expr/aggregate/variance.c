/* Variance and standard deviation, as (n Σx² - (Σx)²) / n² or / n(n - 1). Both sums and the difference are exact,
 * so nothing cancels, and the variance is rounded once. */
#include <math.h>

#include "expr/aggregate/family.h"

/* Terms that are short multiples of one power of two add up in a few instructions. So rows that are only added gather
 * here, until the state is read or a larger one comes. */
typedef struct Front {
    Int128 sum;
    TwoLimbs squares;
    uint32_t squares_above;
    int32_t exponent;
} Front;

enum { FRONT_BITS = 63, HEADROOM = 1 };

typedef struct Moments {
    int64_t count, non_finite;
    Front front;
    ExactSum sum, squares;
} Moments;

static inline void release(Aggregate *aggregate, void *state) {
    Moments *moments = state;
    moments->front = (Front){0};
    exact_sum_clear(&aggregate->pool, &moments->sum);
    exact_sum_clear(&aggregate->pool, &moments->squares);
}

static bool add_moments(Context *cx, Pool *pool, Moments *moments, const Exact *sum, const Exact *squares, int sign) {
    return exact_sum_add(cx, pool, &moments->sum, sum, sign) &&
           exact_sum_add(cx, pool, &moments->squares, squares, sign);
}

/* Sums of no terms are zero, and give their memory back. */
ALWAYS_INLINE bool settle(Aggregate *aggregate, Moments *moments) {
    if (moments->count == moments->non_finite) release(aggregate, moments);
    return true;
}

/* The magnitude has at most 64 bits. */
ALWAYS_INLINE bool add_short(Context *cx, Pool *pool, Moments *moments, Scaled term, bool is_negative, int sign) {
    Scaled square = {(TwoLimbs)(uint64_t)term.magnitude * (uint64_t)term.magnitude, 2 * term.exponent};
    return exact_sum_add_scaled(cx, pool, &moments->sum, term, is_negative ? -sign : sign) &&
           exact_sum_add_scaled(cx, pool, &moments->squares, square, sign);
}

static bool add_integer(Context *cx, Pool *pool, Moments *moments, Int128 value, int sign) {
    if (value == (int64_t)value) {
        return add_short(cx, pool, moments, (Scaled){(uint64_t)(value < 0 ? -value : value), 0}, value < 0, sign);
    }
    Exact term, square;
    exact_from_integer(&term, value);
    exact_multiply(&square, &term, &term);
    return add_moments(cx, pool, moments, &term, &square, sign);
}

static inline bool update(Context *cx, Aggregate *aggregate, void *state, const Work *work, Row row, int sign) {
    Moments *moments = state;
    Pool *pool = &aggregate->pool;
    moments->count += sign;
    if (aggregate->storage == STORAGE_DOUBLE) {
        double value = ((const double *)work->values)[row];
        if (isfinite(value)) {
            TRY(add_short(cx, pool, moments, scaled_of_double(value), value < 0, sign));
        } else {
            moments->non_finite += sign;
        }
    } else if (aggregate->storage == STORAGE_INT) {
        TRY(add_integer(cx, pool, moments, ((const int64_t *)work->values)[row], sign));
    } else {
        TRY(add_integer(cx, pool, moments, ((const Int128 *)work->values)[row], sign));
    }
    return settle(aggregate, moments);
}

static bool empty_front(Context *cx, Pool *pool, Moments *moments) {
    Front front = moments->front;
    if (!front.squares && !front.squares_above) return true;
    moments->front = (Front){.exponent = front.exponent};
    Scaled sum = {front.sum < 0 ? -(TwoLimbs)front.sum : (TwoLimbs)front.sum, front.exponent};
    return exact_sum_add_scaled(cx, pool, &moments->sum, sum, front.sum < 0 ? -1 : 1) &&
           exact_sum_add_scaled(cx, pool, &moments->squares, (Scaled){front.squares, 2 * front.exponent}, 1) &&
           exact_sum_add_scaled(cx, pool, &moments->squares, (Scaled){front.squares_above, 2 * front.exponent + 128},
                                1);
}

static inline bool add_double(Context *cx, Aggregate *aggregate, void *state, const Work *work, Row row, int sign) {
    Moments *moments = state;
    Front *front = &moments->front;
    double value = ((const double *)work->values)[row];
    if (UNLIKELY(!isnormal(value))) return update(cx, aggregate, state, work, row, sign);
    Scaled term = scaled_of_double(value);
    int widest = FRONT_BITS - DBL_MANT_DIG, shift = term.exponent - front->exponent;
    if (UNLIKELY((unsigned)shift > (unsigned)widest || front->squares_above == UINT32_MAX)) {
        if (shift < 0 && (front->squares || front->squares_above)) return update(cx, aggregate, state, work, row, sign);
        TRY(empty_front(cx, &aggregate->pool, moments));
        shift = MIN(widest - HEADROOM, term.exponent - LEAST_EXPONENT);
        front->exponent = term.exponent - shift;
    }
    int64_t magnitude = (int64_t)term.magnitude << shift;
    front->sum += value < 0 ? -magnitude : magnitude;
    front->squares_above +=
        __builtin_add_overflow(front->squares, (TwoLimbs)(uint64_t)magnitude * (uint64_t)magnitude, &front->squares);
    moments->count++;
    return true;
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
    Moments *moments = state;
    TRY(empty_front(cx, &aggregate->pool, moments));
    if (moments->count <= aggregate->call.function->is_sample) return emit_null(out, at);
    out->doubles[at] = moments->non_finite ? NAN : spread_of(&aggregate->call, moments);
    return true;
}

static bool run(Context *cx, Aggregate *aggregate, const Work *work) {
    if (work->slots && aggregate->storage == STORAGE_DOUBLE)
        return drive(cx, aggregate, work,
                     (Kernel){sizeof(Moments), add_double, finish, release, .saves_partial = true});
    return drive(cx, aggregate, work, (Kernel){sizeof(Moments), update, finish, release, .saves_partial = true});
}

static bool save(Context *cx, Aggregate *aggregate, const void *state, Bytes *out) {
    Moments *moments = (Moments *)state; /* its value stays the same */
    if (moments->count == 0) return true;
    TRY(empty_front(cx, &aggregate->pool, moments));
    return PACK(cx, out, moments->count) && PACK(cx, out, moments->non_finite) &&
           pack_exact_sum(cx, out, &moments->sum) && pack_exact_sum(cx, out, &moments->squares);
}

static bool merge(Context *cx, Aggregate *aggregate, void *state, Unpacker *in, int sign) {
    Moments *moments = state;
    int64_t count, non_finite;
    Exact sum, squares;
    TRY(UNPACK(cx, in, count) && UNPACK(cx, in, non_finite) && unpack_exact(cx, in, 1, &sum) &&
        unpack_exact(cx, in, 2, &squares));
    if (count < 1 || count > MOST_PACKED_ROWS || non_finite < 0 || non_finite > count) return unpack_damaged(cx);
    moments->count += sign * count;
    moments->non_finite += sign * non_finite;
    return add_moments(cx, &aggregate->pool, moments, &sum, &squares, sign) && settle(aggregate, moments);
}

const Family variance_family = {sizeof(Moments), run, save, merge};
