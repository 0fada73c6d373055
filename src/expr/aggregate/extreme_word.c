/* min and max of 8-byte values, where rows never leave or leave in order. Only ranks are kept. */
#include "expr/aggregate/family.h"
#include "expr/aggregate/rank.h"
#include "expr/aggregate/ring.h"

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

/* The monotonic queue holds the rows that no later row beats, so its ranks never rise and the first is the result.
 * A row that leaves is the oldest: it is either first in the queue, or was beaten and is below the first. */

enum { PEEKED = 4 };

static __attribute__((noinline)) bool enqueue_slowly(Context *cx, Pool *pool, Ring *queue, uint64_t rank) {
    while (queue->length && *(const uint64_t *)ring_at(queue, WORD_RING, queue->length - 1) < rank) queue->length--;
    uint64_t *last = ring_push(cx, pool, queue, WORD_RING);
    TRY(last);
    *last = rank;
    return true;
}

/* How many rows a new one beats cannot be predicted, so the last few are counted with no branch on each. */
ALWAYS_INLINE bool enqueue(Context *cx, Pool *pool, Ring *queue, uint64_t rank) {
    uint64_t *ranks = ring_items(queue);
    uint32_t mask = ring_mask(queue, WORD_RING), length = queue->length, end = queue->head + length, beaten = 0;
    /* Past the first row there are stale ranks, which count only if every row is beaten anyway. */
    for (uint32_t back = 1, goes_on = 1; back <= PEEKED; back++) beaten += goes_on &= ranks[(end - back) & mask] < rank;
    beaten = MIN(beaten, length);
    if (UNLIKELY(beaten == PEEKED || length - beaten > mask)) return enqueue_slowly(cx, pool, queue, rank);
    ranks[(end - beaten) & mask] = rank;
    queue->length = length - beaten + 1;
    return true;
}

ALWAYS_INLINE bool dequeue(Context *cx, Pool *pool, Ring *queue, uint64_t rank) {
    uint32_t is_first = *(const uint64_t *)ring_at(queue, WORD_RING, 0) == rank;
    queue->head += is_first;
    queue->length -= is_first;
    return ring_trim(cx, pool, queue, WORD_RING);
}

ALWAYS_INLINE bool run_queue_steps(Context *cx, Aggregate *aggregate, Work work, bool is_double) {
    uint64_t flip = aggregate->flip;
    void *results = work.out->values;
    for (size_t i = 0, at = 0; i < work.count; i++) {
        Step step = work_step(&work, i, true);
        if (i < work.prefetch_limit)
            __builtin_prefetch(ring_at(work_state(&work, work.steps[i + RING_AHEAD].slot), WORD_RING, 0), 1);
        Ring *queue = work_state(&work, step.slot);
        if (step_has_value(&work, step)) {
            uint64_t rank = rank_of_word(word_at(work.values, step.row), is_double) ^ flip;
            TRY(step.actions & STEP_ADD ? enqueue(cx, &aggregate->pool, queue, rank)
                                        : dequeue(cx, &aggregate->pool, queue, rank));
        }
        if (step.actions & STEP_FINISH) {
            word_put(results, at, word_of_rank(*(const uint64_t *)ring_at(queue, WORD_RING, 0) ^ flip, is_double));
            if (UNLIKELY(!queue->length)) column_set_null(work.out, at);
            at++;
        }
        if (UNLIKELY(step.actions & STEP_CLEAR)) ring_clear(&aggregate->pool, queue, WORD_RING);
    }
    return true;
}

static bool run_queue(Context *cx, Aggregate *aggregate, const Work *work) {
    bool is_double = aggregate->storage == STORAGE_DOUBLE;
    if (work->steps)
        return is_double ? run_queue_steps(cx, aggregate, *work, true) : run_queue_steps(cx, aggregate, *work, false);
    for (size_t i = 0; i < work->count; i++) {
        Ring *queue = work_state(work, work_slot(work, i, true));
        if (work->nulls && work->nulls[i]) continue;
        TRY(enqueue(cx, &aggregate->pool, queue, rank_of_word(word_at(work->values, i), is_double) ^ aggregate->flip));
    }
    return true;
}

static bool save_queue(Context *cx, Aggregate *aggregate, const void *state, Bytes *out) {
    (void)aggregate;
    const Ring *queue = state;
    for (uint32_t i = 0; i < queue->length; i++)
        TRY(bytes_append(cx, out, ring_at(queue, WORD_RING, i), sizeof(uint64_t)));
    return true;
}

static bool merge_queue(Context *cx, Aggregate *aggregate, void *state, Unpacker *in, int sign) {
    (void)sign;
    uint64_t rank;
    return UNPACK(cx, in, rank) && enqueue(cx, &aggregate->pool, state, rank);
}

const Family word_queue_family = {sizeof(Ring), run_queue, save_queue, merge_queue};
