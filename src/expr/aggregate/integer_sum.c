/* sum and avg of integers, decimals and intervals. The total has 192 bits, so only a finished sum can overflow. */
#include "base/vectorised.h"
#include "expr/aggregate/family.h"
#include "expr/aggregate/rank.h"

/* Two's complement. */
typedef struct IntegerSum {
    TwoLimbs low;
    uint64_t high;
    int64_t count;
} IntegerSum;

typedef struct IntervalSum {
    IntegerSum ticks, months;
} IntervalSum;

#define EXACT_IN_DOUBLE (INT64_C(1) << 53)
#define TEN_TO_19 ((Int128)UINT64_C(10000000000000000000))
#define TICKS_PER_MONTH (30 * TICKS_PER_DAY)

ALWAYS_INLINE void add_wide(IntegerSum *sum, TwoLimbs low, uint64_t high, int64_t count) {
    sum->low += low;
    sum->high += high + (sum->low < low);
    sum->count += count;
}

ALWAYS_INLINE void add_term(IntegerSum *sum, Int128 term, int sign) {
    Int128 fill = sign >> 1;
    term = (term ^ fill) - fill;
    add_wide(sum, (TwoLimbs)term, (uint64_t)(term >> 127), sign);
}

/* Whether the total lies from `least` to `most`. */
ALWAYS_INLINE bool lies_within(const IntegerSum *sum, Int128 least, Int128 most) {
    Int128 total = (Int128)sum->low;
    return sum->high == (uint64_t)(total >> 127) && total >= least && total <= most;
}

static bool overflow(Context *cx, const Aggregate *aggregate) {
    const AggregateCall *call = &aggregate->call;
    const char *hint = call->result.id == TYPE_BIGINT    ? "sum a wider type, as in sum(CAST(x AS DECIMAL(38, 0)))"
                       : call->result.id == TYPE_DECIMAL ? "sum a wider type, as in sum(CAST(x AS DOUBLE))"
                                                         : "sum the seconds, as in sum(extract(epoch FROM x))";
    FAIL_HINT(cx, WEIR_ERROR_DATA, call->span, hint, "overflow: the result of %s does not fit %s", call->function->name,
              type_name(call->result).text);
}

static double mean_of(const IntegerSum *sum, int scale) {
    Divisor divisor = {1, {(uint64_t)sum->count}};
    if (scale) divisor_scale(&divisor, scale);
    if (divisor.count == 1 && divisor.factors[0] <= EXACT_IN_DOUBLE &&
        lies_within(sum, -EXACT_IN_DOUBLE, EXACT_IN_DOUBLE)) {
        return (double)(int64_t)sum->low / (double)(int64_t)divisor.factors[0];
    }
    Exact total;
    exact_from_limbs(&total, (uint64_t[]){(uint64_t)sum->low, (uint64_t)(sum->low >> 64), sum->high}, 3);
    return exact_divide(&total, &divisor);
}

static inline bool update_integer(Context *cx, Aggregate *aggregate, void *state, const Work *work, Row row, int sign) {
    (void)cx, (void)aggregate;
    add_term(state, ((const int64_t *)work->values)[row], sign);
    return true;
}

static inline bool update_decimal(Context *cx, Aggregate *aggregate, void *state, const Work *work, Row row, int sign) {
    (void)cx, (void)aggregate;
    add_term(state, ((const Int128 *)work->values)[row], sign);
    return true;
}

static inline bool finish_number(Context *cx, Aggregate *aggregate, void *state, Column *out, size_t at) {
    const IntegerSum *sum = state;
    if (sum->count == 0) return emit_null(out, at);
    if (aggregate->call.function->is_mean) {
        out->doubles[at] = mean_of(sum, aggregate->call.args[0].scale);
    } else if (aggregate->storage == STORAGE_INT) {
        if (!lies_within(sum, INT64_MIN, INT64_MAX)) return overflow(cx, aggregate);
        out->ints[at] = (int64_t)sum->low;
    } else {
        if (!lies_within(sum, 1 - TEN_TO_19 * TEN_TO_19, TEN_TO_19 * TEN_TO_19 - 1)) return overflow(cx, aggregate);
        out->decimals[at] = (Int128)sum->low;
    }
    return true;
}

/* The total of every `stride`-th word, which is signed if `bias` is its sign. Halves add up with no carry. */
ALWAYS_INLINE TwoLimbs total_words(const Work *work, size_t first, size_t stride, uint64_t bias, bool has_nulls) {
    uint64_t lows = 0, highs = 0;
    for (size_t i = 0; i < work->count; i++) {
        uint64_t word = (word_at(work->values, first + i * stride) & work_mask(work, i, has_nulls)) ^ bias;
        lows += word & UINT32_MAX;
        highs += word >> 32;
    }
    return ((TwoLimbs)highs << 32) + lows - (TwoLimbs)bias * work->count;
}

ALWAYS_INLINE void add_to_one(const Work *work, bool is_wide, bool has_nulls) {
    IntegerSum *sum = (IntegerSum *)work->states;
    int64_t count = (int64_t)work_count_values(work);
    if (is_wide) {
        Int128 upper = (Int128)total_words(work, 1, 2, SIGN_BIT, has_nulls);
        add_wide(sum, total_words(work, 0, 2, 0, has_nulls), 0, count);
        add_wide(sum, (TwoLimbs)upper << 64, (uint64_t)(upper >> 64), 0);
    } else {
        Int128 total = (Int128)total_words(work, 0, 1, SIGN_BIT, has_nulls);
        add_wide(sum, (TwoLimbs)total, (uint64_t)(total >> 127), count);
    }
}

VECTORISED(bool, run_one_slot, (Work work, bool is_wide), (work, is_wide)) {
    if (is_wide) {
        work.nulls ? add_to_one(&work, true, true) : add_to_one(&work, true, false);
    } else {
        work.nulls ? add_to_one(&work, false, true) : add_to_one(&work, false, false);
    }
    return true;
}

static bool run_numbers(Context *cx, Aggregate *aggregate, const Work *work) {
    if (work->has_one_slot && !aggregate->takes_packed) return run_one_slot(*work, aggregate->storage != STORAGE_INT);
    if (aggregate->storage == STORAGE_INT) {
        return drive(cx, aggregate, work,
                     (Kernel){sizeof(IntegerSum), update_integer, finish_number, .saves_partial = true});
    }
    return drive(cx, aggregate, work,
                 (Kernel){sizeof(IntegerSum), update_decimal, finish_number, .saves_partial = true});
}

static inline bool update_interval(Context *cx, Aggregate *aggregate, void *state, const Work *work, Row row,
                                   int sign) {
    (void)cx, (void)aggregate;
    IntervalSum *sum = state;
    Interval term = ((const Interval *)work->values)[row];
    add_term(&sum->ticks, term.ticks, sign);
    add_term(&sum->months, term.months, sign);
    return true;
}

/* In a mean, the months that do not divide count as 30 days each, and half a tick rounds away from zero. */
static inline bool finish_interval(Context *cx, Aggregate *aggregate, void *state, Column *out, size_t at) {
    const IntervalSum *sum = state;
    int64_t count = sum->ticks.count;
    if (count == 0) return emit_null(out, at);
    Int128 ticks = (Int128)sum->ticks.low, months = (Int128)sum->months.low;
    if (aggregate->call.function->is_mean) {
        ticks += months % count * TICKS_PER_MONTH;
        ticks = (ticks + (ticks < 0 ? -count : count) / 2) / count;
        months /= count;
    }
    if (ticks != (int64_t)ticks || months != (int64_t)months) return overflow(cx, aggregate);
    out->intervals[at] = (Interval){(int64_t)ticks, (int64_t)months};
    return true;
}

static bool run_intervals(Context *cx, Aggregate *aggregate, const Work *work) {
    return drive(cx, aggregate, work,
                 (Kernel){sizeof(IntervalSum), update_interval, finish_interval, .saves_partial = true});
}

/* Most sums take this form, which fits a Text without a pointer. Its size tells it from the full one. */
typedef struct __attribute__((packed)) ShortSum {
    int64_t total;
    uint32_t count;
} ShortSum;

static bool save(Context *cx, Aggregate *aggregate, const void *state, Bytes *out) {
    const IntegerSum *sum = state;
    if (sum->count == 0) return true;
    if (aggregate->storage != STORAGE_INTERVAL && sum->count <= UINT32_MAX && lies_within(sum, INT64_MIN, INT64_MAX)) {
        ShortSum brief = {(int64_t)sum->low, (uint32_t)sum->count};
        return PACK(cx, out, brief);
    }
    return bytes_append(cx, out, state, aggregate->family->state_size);
}

static bool merge(Context *cx, Aggregate *aggregate, void *state, Unpacker *in, int sign) {
    IntegerSum *sums = state, part;
    if (in->left == sizeof(ShortSum)) {
        ShortSum brief;
        TRY(UNPACK(cx, in, brief));
        Int128 total = (Int128)brief.total * sign;
        add_wide(sums, (TwoLimbs)total, (uint64_t)(total >> 127), (int64_t)brief.count * sign);
        return true;
    }
    for (size_t i = 0; i < aggregate->family->state_size / sizeof part; i++) {
        TRY(UNPACK(cx, in, part));
        if (part.count < 1 || part.count > MOST_PACKED_ROWS) return unpack_damaged(cx);
        if (sign < 0) part = (IntegerSum){-part.low, ~part.high + (part.low == 0), -part.count};
        add_wide(&sums[i], part.low, part.high, part.count);
    }
    return true;
}

const Family integer_sum_family = {sizeof(IntegerSum), run_numbers, save, merge};
const Family interval_sum_family = {sizeof(IntervalSum), run_intervals, save, merge};
