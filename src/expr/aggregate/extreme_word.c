/* min and max of 8-byte values, where rows never leave. Only ranks are kept. */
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

static bool run_best(Context *cx, Aggregate *aggregate, const Work *work) {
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
