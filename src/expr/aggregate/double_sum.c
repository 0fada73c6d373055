/* sum and avg of doubles. Steps run in chunks of two passes: the first updates the states and notes each unrounded
 * result, with no branch on what a step does; the second rounds the notes as vectors. */
#include <math.h>

#include "base/exact_sum.h"
#include "base/vectorised.h"
#include "expr/aggregate/family.h"
#include "expr/aggregate/rank.h"

enum { CHUNK_STEPS = 256 };

typedef struct Notes {
    double highs[CHUNK_STEPS], lows[CHUNK_STEPS], counts[CHUNK_STEPS];
} Notes;

ALWAYS_INLINE bool add_term(Context *cx, Aggregate *aggregate, DoubleSum *sum, double term, double sign) {
    return double_sum_try_add(sum, term * sign) || double_sum_add(cx, &aggregate->pool, sum, term, (int)sign);
}

static inline bool update(Context *cx, Aggregate *aggregate, void *state, const Work *work, Row row, int sign) {
    DoubleSum *sum = state;
    sum->count += sign;
    return add_term(cx, aggregate, sum, ((const double *)work->values)[row], sign);
}

static inline void release(Aggregate *aggregate, void *state) {
    DoubleSum *sum = state;
    if (UNLIKELY(double_sum_is_wide(sum))) double_sum_clear(&aggregate->pool, sum);
}

static double round_wide(Aggregate *aggregate, DoubleSum *sum) {
    return double_sum_divide_wide(&aggregate->pool, sum, aggregate->call.function->is_mean ? (uint64_t)sum->count : 1);
}

ALWAYS_INLINE void round_notes(const Aggregate *aggregate, Notes *notes, size_t count, Column *out, size_t at) {
    uint64_t borrows = 0; /* only from the bits of 0.0; unlike a comparison, this is vectorised for any machine */
    for (size_t i = 0; i < count; i++) borrows |= word_at(notes->counts, i) - 1;
    uint8_t *restrict nulls = borrows >> 63 ? column_nulls(out) + at : NULL;
    double *restrict counts = notes->counts;
    for (size_t i = 0; nulls && i < count; i++) nulls[i] = (word_at(counts, i) - 1) >> 63;
    for (size_t i = 0; nulls && i < count; i++) counts[i] = MAX(counts[i], 1);
    double *results = out->doubles + at;
    if (aggregate->call.function->is_mean) {
        pairs_divide(notes->highs, notes->lows, notes->counts, count, results);
    } else {
        for (size_t i = 0; i < count; i++) results[i] = notes->highs[i] + notes->lows[i];
    }
}

static bool finish(Context *cx, Aggregate *aggregate, void *state, Column *out, size_t at) {
    (void)cx;
    DoubleSum *sum = state;
    if (sum->count == 0) return emit_null(out, at);
    if (double_sum_is_wide(sum)) {
        out->doubles[at] = round_wide(aggregate, sum);
    } else if (aggregate->call.function->is_mean) {
        pairs_divide(&sum->high, &sum->low, &sum->count, 1, &out->doubles[at]);
    } else {
        out->doubles[at] = sum->high + sum->low;
    }
    return true;
}

/* A NULL is a term of zero that counts for nothing. */
ALWAYS_INLINE bool change(Context *cx, Aggregate *aggregate, DoubleSum *sum, const Work *work, Row row,
                          uint32_t actions, bool has_nulls) {
    static const double signs[] = {[STEP_ADD] = 1, [STEP_REMOVE] = -1};
    uint64_t is_there = work_mask(work, row, has_nulls);
    double sign = signs[actions & STEP_CHANGE & is_there], term;
    word_put(&term, 0, word_at(work->values, row) & is_there);
    sum->count += sign;
    return double_sum_try_add(sum, term * sign) || !is_there ||
           double_sum_add(cx, &aggregate->pool, sum, term, (int)sign);
}

/* Adding to one state makes each row wait for the one before. So the rows of a batch that has one slot are summed
 * in lanes first. Sets *done to how many rows that took: none if a lane could not hold its sum exactly. */
ALWAYS_INLINE bool add_in_lanes(Context *cx, Aggregate *aggregate, const Work *work, bool has_nulls, size_t *done) {
    enum { LANES = 16 };
    size_t count = work->count / LANES * LANES, present = count;
    if (count < 8 * LANES || work->slots[0] != work->slots[count - 1]) return true;
    Slot others = 0;
    for (size_t i = 0; !work->has_one_slot && i < count; i++) others |= work->slots[i] ^ work->slots[0];
    if (others) return true;
    double highs[LANES] = {0}, lows[LANES] = {0}, lost[LANES] = {0};
    for (size_t first = 0; first < count; first += LANES) {
#pragma GCC unroll 1
        for (size_t lane = 0; lane < LANES; lane++) {
            double term, carried, error;
            word_put(&term, 0, word_at(work->values, first + lane) & work_mask(work, first + lane, has_nulls));
            highs[lane] = two_sum(highs[lane], term, &carried);
            lows[lane] = two_sum(lows[lane], carried, &error);
            lost[lane] += fabs(error);
        }
    }
    for (size_t lane = 0; lane < LANES; lane++) {
        if (lost[lane] != 0) return true;
    }
    for (size_t i = 0; has_nulls && i < count; i++) present -= work->nulls[i];
    DoubleSum *sum = work_state(work, work->slots[0]);
    sum->count += (double)present;
    for (size_t lane = 0; present && lane < LANES; lane++)
        TRY(add_term(cx, aggregate, sum, highs[lane], 1) && add_term(cx, aggregate, sum, lows[lane], 1));
    *done = count;
    return true;
}

ALWAYS_INLINE bool add_rows(Context *cx, Aggregate *aggregate, Work work, bool has_nulls, bool is_large) {
    size_t done = 0;
    TRY(add_in_lanes(cx, aggregate, &work, has_nulls, &done));
    for (size_t i = done; i < work.count; i++)
        TRY(change(cx, aggregate, work_state(&work, work_slot(&work, i, is_large)), &work, (Row)i, STEP_ADD,
                   has_nulls));
    return true;
}

ALWAYS_INLINE bool run_steps(Context *cx, Aggregate *aggregate, Work work, bool has_nulls, bool is_large) {
    if (work.slots) return add_rows(cx, aggregate, work, has_nulls, is_large);
    Notes notes;
    for (size_t i = 0, at = 0; i < work.count;) {
        size_t noted = 0;
        for (size_t end = MIN(work.count, i + CHUNK_STEPS); i < end; i++) {
            Step step = work_step(&work, i, is_large);
            DoubleSum *sum = work_state(&work, step.slot);
            if (step.actions & STEP_CHANGE) TRY(change(cx, aggregate, sum, &work, step.row, step.actions, has_nulls));
            notes.highs[noted] = sum->high;
            notes.lows[noted] = sum->low;
            notes.counts[noted] = sum->count;
            if (UNLIKELY(double_sum_is_wide(sum)) && (step.actions & STEP_FINISH)) {
                notes.highs[noted] = round_wide(aggregate, sum);
                notes.lows[noted] = 0;
                notes.counts[noted] = 1;
            }
            noted += step_finishes(step.actions);
            if (UNLIKELY(step.actions & STEP_CLEAR)) {
                release(aggregate, sum);
                *sum = (DoubleSum){0};
            }
        }
        round_notes(aggregate, &notes, noted, work.out, at);
        at += noted;
    }
    return true;
}

VECTORISED(bool, run, (Context * cx, Aggregate *aggregate, const Work *work), (cx, aggregate, work)) {
    if (aggregate->takes_packed || (work->steps && aggregate->gives_packed))
        return drive(cx, aggregate, work, (Kernel){sizeof(DoubleSum), update, finish, release, .saves_partial = true});
    if (work->nulls) return run_steps(cx, aggregate, *work, true, true);
    return work->prefetch_limit ? run_steps(cx, aggregate, *work, false, true)
                                : run_steps(cx, aggregate, *work, false, false);
}

/* A sum that one double holds fits a Text without a pointer. Its size tells it from the other forms. */
typedef struct __attribute__((packed)) ShortSum {
    double total;
    uint32_t count;
} ShortSum;

/* The count is negated where a wide sum follows in place of the two doubles. */
static bool save(Context *cx, Aggregate *aggregate, const void *state, Bytes *out) {
    (void)aggregate;
    const DoubleSum *sum = state;
    if (sum->count == 0) return true;
    if (!double_sum_is_wide(sum) && sum->low == 0 && sum->count <= UINT32_MAX) {
        ShortSum brief = {sum->high, (uint32_t)sum->count};
        return PACK(cx, out, brief);
    }
    if (!double_sum_is_wide(sum)) {
        double fields[] = {sum->count, sum->high, sum->low};
        return PACK(cx, out, fields);
    }
    double count = -sum->count;
    return PACK(cx, out, count) && PACK(cx, out, sum->wide->others) && pack_exact_sum(cx, out, &sum->wide->finite);
}

static bool is_count(double count, double least) {
    return count >= least && count <= (double)MOST_PACKED_ROWS;
}

static bool merge_wide(Context *cx, Aggregate *aggregate, DoubleSum *sum, Unpacker *in, int sign) {
    NonFinite others;
    Exact finite;
    TRY(UNPACK(cx, in, others) && unpack_exact(cx, in, 1, &finite));
    if (!is_count((double)others.nans, 0) || !is_count((double)others.positive, 0) ||
        !is_count((double)others.negative, 0))
        return unpack_damaged(cx);
    return double_sum_add_wide(cx, &aggregate->pool, sum, &finite, others, sign);
}

static bool merge(Context *cx, Aggregate *aggregate, void *state, Unpacker *in, int sign) {
    DoubleSum *sum = state;
    double count, pair[2] = {0};
    if (in->left == sizeof(ShortSum)) {
        ShortSum brief;
        TRY(UNPACK(cx, in, brief));
        count = brief.count;
        pair[0] = brief.total;
    } else {
        TRY(UNPACK(cx, in, count) && (count < 0 || UNPACK(cx, in, pair)));
    }
    if (!is_count(fabs(count), 1)) return unpack_damaged(cx);
    sum->count += sign * fabs(count);
    if (count < 0) return merge_wide(cx, aggregate, sum, in, sign);
    if (sum->count == 0) {
        double_sum_clear(&aggregate->pool, sum);
        return true;
    }
    return add_term(cx, aggregate, sum, pair[0], sign) && (pair[1] == 0 || add_term(cx, aggregate, sum, pair[1], sign));
}

const Family double_sum_family = {sizeof(DoubleSum), run, save, merge};
