/* min and max of 8-byte values, where rows never leave. Only ranks are kept. */
#include "base/vectorised.h"
#include "expr/aggregate/family.h"
#include "expr/aggregate/rank.h"

typedef struct BestWord {
    uint64_t rank;
    uint64_t is_set;
} BestWord;

ALWAYS_INLINE void offer(BestWord *best, uint64_t rank) {
    *best = (BestWord){MAX(best->rank, rank), true};
}

static inline bool update_integer(Context *cx, Aggregate *aggregate, void *state, const Work *work, Row row, int sign) {
    (void)cx, (void)sign;
    offer(state, rank_of_word(word_at(work->values, row), false) ^ aggregate->flip);
    return true;
}

static inline bool update_double(Context *cx, Aggregate *aggregate, void *state, const Work *work, Row row, int sign) {
    (void)cx, (void)sign;
    offer(state, rank_of_word(word_at(work->values, row), true) ^ aggregate->flip);
    return true;
}

static inline bool finish_best(Context *cx, Aggregate *aggregate, void *state, Column *out, size_t at) {
    (void)cx;
    const BestWord *best = state;
    if (!best->is_set) return emit_null(out, at);
    word_put(out->values, at, word_of_rank(best->rank ^ aggregate->flip, aggregate->storage == STORAGE_DOUBLE));
    return true;
}

ALWAYS_INLINE uint64_t best_rank(const Work *work, uint64_t flip, bool is_double, bool has_nulls) {
    uint64_t best = 0;
    for (size_t i = 0; i < work->count; i++) {
        uint64_t rank = (rank_of_word(word_at(work->values, i), is_double) ^ flip) & work_mask(work, i, has_nulls);
        best = MAX(best, rank);
    }
    return best;
}

VECTORISED(uint64_t, best_of_all, (Work work, uint64_t flip, bool is_double), (work, flip, is_double)) {
    if (work.nulls) return is_double ? best_rank(&work, flip, true, true) : best_rank(&work, flip, false, true);
    return is_double ? best_rank(&work, flip, true, false) : best_rank(&work, flip, false, false);
}

static bool run_best(Context *cx, Aggregate *aggregate, const Work *work) {
    if (work->has_one_slot) {
        if (work_count_values(work))
            offer((BestWord *)work->states, best_of_all(*work, aggregate->flip, aggregate->storage == STORAGE_DOUBLE));
        return true;
    }
    if (aggregate->storage == STORAGE_DOUBLE) {
        return drive(cx, aggregate, work, (Kernel){sizeof(BestWord), update_double, .finish = finish_best});
    }
    return drive(cx, aggregate, work, (Kernel){sizeof(BestWord), update_integer, .finish = finish_best});
}

static bool save_best(Context *cx, Aggregate *aggregate, const void *state, Bytes *out) {
    (void)aggregate;
    const BestWord *best = state;
    return !best->is_set || PACK(cx, out, best->rank);
}

static bool merge_best(Context *cx, Aggregate *aggregate, void *state, Unpacker *in, int sign) {
    (void)aggregate, (void)sign;
    uint64_t rank;
    TRY(UNPACK(cx, in, rank));
    offer(state, rank);
    return true;
}

const Family best_word_family = {sizeof(BestWord), run_best, save_best, merge_best};
