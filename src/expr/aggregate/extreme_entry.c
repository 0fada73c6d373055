/* arg_min and arg_max, and min and max of 16-byte values, where rows never leave or leave in order. */
#include "expr/aggregate/entry.h"
#include "expr/aggregate/ring.h"

enum { NARROW_STATE = 32, WIDE_STATE = 64 };
_Static_assert(offsetof(Entry, key) <= NARROW_STATE, "an entry with an 8-byte key fits half a cache line");
_Static_assert(offsetof(Ring, near) + sizeof(Entry) <= WIDE_STATE, "a queue holds one entry in its state");

ALWAYS_INLINE bool offer(Context *cx, Aggregate *aggregate, Entry *best, const Entry *view) {
    if (best->is_set && entries_compare(aggregate, view, best) <= 0) return true;
    entry_release(aggregate, best);
    return entry_keep(cx, aggregate, best, view);
}

static bool challenge(Context *cx, Aggregate *aggregate, Entry *best, const Work *work, Row row, uint64_t rank) {
    Entry view = {0};
    entry_view(aggregate, work, row, rank, &view);
    return offer(cx, aggregate, best, &view);
}

ALWAYS_INLINE bool update_best(Context *cx, Aggregate *aggregate, void *state, const Work *work, Row row, int sign) {
    (void)sign;
    Entry *best = state;
    uint64_t rank = entry_rank(aggregate, work, row);
    if (rank < best->rank) return true;
    if (rank > best->rank && !entries_have_text(aggregate)) {
        entry_view(aggregate, work, row, rank, best);
        return true;
    }
    if (rank == best->rank && best->is_set && aggregate->storage == STORAGE_TEXT && !aggregate->has_wide_key) {
        /* Texts often begin alike. */
        int order = text_compare((const Text *)work->values + row, &best->value.text);
        if (aggregate->flip ? order >= 0 : order <= 0) return true;
    }
    return challenge(cx, aggregate, best, work, row, rank);
}

static inline bool finish_best(Context *cx, Aggregate *aggregate, void *state, Column *out, size_t at) {
    const Entry *best = state;
    return best->is_set ? entry_emit(cx, aggregate, best, out, at) : emit_null(out, at);
}

static inline void release_best(Aggregate *aggregate, void *state) {
    entry_release(aggregate, state);
}

static bool run_best(Context *cx, Aggregate *aggregate, const Work *work) {
    return drive(cx, aggregate, work,
                 (Kernel){aggregate->family->state_size, update_best, finish_best, .release = release_best});
}

static bool save_best(Context *cx, Aggregate *aggregate, const void *state, Bytes *out) {
    const Entry *best = state;
    return !best->is_set || entry_pack(cx, aggregate, best, out);
}

static bool merge_best(Context *cx, Aggregate *aggregate, void *state, Unpacker *in, int sign) {
    (void)sign;
    Entry view = {0};
    return entry_unpack(cx, aggregate, in, &view) && offer(cx, aggregate, state, &view);
}

const Family best_entry_family = {NARROW_STATE, run_best, save_best, merge_best};
const Family best_wide_entry_family = {WIDE_STATE, run_best, save_best, merge_best};

/* A monotonic queue, as in extreme_word.c. With ascending keys, that of arg_max never leaves the state itself. */

ALWAYS_INLINE RingShape shape_of(const Aggregate *aggregate) {
    return (RingShape){aggregate->entry_size, 1};
}

ALWAYS_INLINE bool change_queue(Context *cx, Aggregate *aggregate, Ring *queue, const Entry *view, int sign) {
    RingShape shape = shape_of(aggregate);
    if (sign < 0) {
        Entry *first = ring_at(queue, shape, 0);
        if (queue->length && entries_compare(aggregate, view, first) == 0) {
            entry_release(aggregate, first);
            queue->head++;
            queue->length--;
        }
        return ring_trim(cx, &aggregate->pool, queue, shape);
    }
    for (; queue->length; queue->length--) {
        Entry *last = ring_at(queue, shape, queue->length - 1);
        if (entries_compare(aggregate, view, last) <= 0) break;
        entry_release(aggregate, last);
    }
    Entry *place = ring_push(cx, &aggregate->pool, queue, shape);
    return place && entry_keep(cx, aggregate, place, view);
}

ALWAYS_INLINE uint64_t rank_at(const Ring *queue, RingShape shape, uint32_t index) {
    return ((const Entry *)ring_at(queue, shape, index))->rank;
}

static inline bool update_queue(Context *cx, Aggregate *aggregate, void *state, const Work *work, Row row, int sign) {
    Ring *queue = state;
    RingShape shape = shape_of(aggregate);
    uint64_t rank = entry_rank(aggregate, work, row);
    if (sign < 0 && rank < rank_at(queue, shape, 0)) return true;
    if (sign > 0 && !entries_have_text(aggregate)) {
        while (queue->length && rank_at(queue, shape, queue->length - 1) < rank) queue->length--;
        if (!queue->length || rank_at(queue, shape, queue->length - 1) > rank) {
            Entry *place = ring_push(cx, &aggregate->pool, queue, shape);
            TRY(place);
            entry_view(aggregate, work, row, rank, place);
            return true;
        }
    }
    Entry view = {0};
    entry_view(aggregate, work, row, rank, &view);
    return change_queue(cx, aggregate, queue, &view, sign);
}

static inline void fetch_ends(const Aggregate *aggregate, const Work *work, size_t i) {
    if (i + RING_AHEAD >= work->count) return;
    const Ring *queue = work_state(work, work->steps[i + RING_AHEAD].slot);
    ring_prefetch(queue, shape_of(aggregate));
}

static inline bool finish_queue(Context *cx, Aggregate *aggregate, void *state, Column *out, size_t at) {
    const Ring *queue = state;
    return queue->length ? entry_emit(cx, aggregate, ring_at(queue, shape_of(aggregate), 0), out, at)
                         : emit_null(out, at);
}

static inline void release_queue(Aggregate *aggregate, void *state) {
    Ring *queue = state;
    for (uint32_t i = 0; i < queue->length; i++) entry_release(aggregate, ring_at(queue, shape_of(aggregate), i));
    ring_clear(&aggregate->pool, queue, shape_of(aggregate));
}

static bool run_queue(Context *cx, Aggregate *aggregate, const Work *work) {
    return drive(cx, aggregate, work,
                 (Kernel){WIDE_STATE, update_queue, finish_queue, .release = release_queue, .look_ahead = fetch_ends});
}

static bool save_queue(Context *cx, Aggregate *aggregate, const void *state, Bytes *out) {
    const Ring *queue = state;
    for (uint32_t i = 0; i < queue->length; i++)
        TRY(entry_pack(cx, aggregate, ring_at(queue, shape_of(aggregate), i), out));
    return true;
}

static bool merge_queue(Context *cx, Aggregate *aggregate, void *state, Unpacker *in, int sign) {
    Entry view = {0};
    return entry_unpack(cx, aggregate, in, &view) && change_queue(cx, aggregate, state, &view, sign);
}

const Family entry_queue_family = {WIDE_STATE, run_queue, save_queue, merge_queue};
