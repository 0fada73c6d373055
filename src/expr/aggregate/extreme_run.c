/* arg_min and arg_max by an integer key, where rows leave in any order. The key is most often a sequence number or a
 * time, so rows whose keys ascend are appended to a sorted run, and only the others pay for a tree. */
#include "expr/aggregate/multiset.h"
#include "expr/aggregate/ring.h"

/* A row that leaves the middle of the run stays as a gap, with is_set false. Neither end is a gap. */
typedef struct Run {
    union {
        Ring ring;
        char room[offsetof(Ring, near) + offsetof(Entry, key)];
    };
    _Alignas(16) Tree others;
    uint32_t gaps;
} Run;

#define RUN_SHAPE ((RingShape){offsetof(Entry, key), 1})

ALWAYS_INLINE Entry *run_at(const Run *run, uint32_t index) {
    return ring_at(&run->ring, RUN_SHAPE, index);
}

ALWAYS_INLINE bool is_before(const Aggregate *aggregate, const Entry *entry, uint64_t rank) {
    return (entry->rank ^ aggregate->flip) < (rank ^ aggregate->flip);
}

/* The only entry of the run that can have this rank. The oldest is the likeliest. */
ALWAYS_INLINE Entry *search(const Aggregate *aggregate, const Run *run, uint64_t rank) {
    uint32_t first = 0;
    if (run_at(run, 0)->rank == rank) return run_at(run, 0);
    for (uint32_t count = run->ring.length; count > 1; count -= count / 2) {
        first += is_before(aggregate, run_at(run, first + count / 2 - 1), rank) ? count / 2 : 0;
    }
    return run_at(run, first);
}

static bool close_gaps(Context *cx, Aggregate *aggregate, Run *run) {
    Ring *ring = &run->ring;
    for (; run->gaps && !run_at(run, 0)->is_set; run->gaps--, ring->length--) ring->head++;
    for (; run->gaps && !run_at(run, ring->length - 1)->is_set; run->gaps--) ring->length--;
    if (run->gaps > ring->length / 2) {
        uint32_t kept = 0;
        for (uint32_t i = 0; i < ring->length; i++) {
            if (run_at(run, i)->is_set) entry_copy(aggregate, run_at(run, kept++), run_at(run, i));
        }
        ring->length = kept;
        run->gaps = 0;
    }
    return ring_trim(cx, &aggregate->pool, ring, RUN_SHAPE);
}

ALWAYS_INLINE bool change(Context *cx, Aggregate *aggregate, Run *run, const Entry *view, int64_t copies) {
    uint32_t length = run->ring.length;
    if (copies == 1 && (!length || is_before(aggregate, run_at(run, length - 1), view->rank))) {
        Entry *place = ring_push(cx, &aggregate->pool, &run->ring, RUN_SHAPE);
        return place && entry_keep(cx, aggregate, place, view);
    }
    if (copies < 0 && length) {
        Entry *entry = search(aggregate, run, view->rank);
        /* With no others it can only be this one. */
        if (entry->is_set && (!run->others || entries_compare(aggregate, entry, view) == 0)) {
            entry_release(aggregate, entry);
            entry->is_set = false;
            run->gaps++;
            return close_gaps(cx, aggregate, run);
        }
    }
    return multiset_change(cx, aggregate, &run->others, view, copies);
}

static inline bool update(Context *cx, Aggregate *aggregate, void *state, const Work *work, Row row, int sign) {
    Entry view = {0};
    entry_view(aggregate, work, row, entry_rank(aggregate, work, row), &view);
    return change(cx, aggregate, state, &view, sign);
}

static inline bool finish(Context *cx, Aggregate *aggregate, void *state, Column *out, size_t at) {
    const Run *run = state;
    const Entry *best = run->ring.length ? run_at(run, aggregate->flip ? 0 : run->ring.length - 1) : NULL;
    if (run->others) {
        const Entry *other = multiset_last(aggregate, run->others);
        if (!best || entries_compare(aggregate, other, best) > 0) best = other;
    }
    return best ? entry_emit(cx, aggregate, best, out, at) : emit_null(out, at);
}

static inline void release(Aggregate *aggregate, void *state) {
    Run *run = state;
    for (uint32_t i = 0; i < run->ring.length; i++) {
        if (run_at(run, i)->is_set) entry_release(aggregate, run_at(run, i));
    }
    ring_clear(&aggregate->pool, &run->ring, RUN_SHAPE);
    multiset_release(aggregate, &run->others);
}

static inline void fetch_ends(const Aggregate *aggregate, const Work *work, size_t i) {
    if (i + RING_AHEAD >= work->count) return;
    (void)aggregate;
    ring_prefetch(&((const Run *)work_state(work, work->steps[i + RING_AHEAD].slot))->ring, RUN_SHAPE);
}

static bool run_steps(Context *cx, Aggregate *aggregate, const Work *work) {
    return drive(cx, aggregate, work, (Kernel){sizeof(Run), update, finish, release, .look_ahead = fetch_ends});
}

static bool save(Context *cx, Aggregate *aggregate, const void *state, Bytes *out) {
    const Run *run = state;
    for (uint32_t i = 0; i < run->ring.length; i++) {
        if (run_at(run, i)->is_set) TRY(entry_pack(cx, aggregate, run_at(run, i), out));
    }
    return multiset_save(cx, aggregate, &run->others, out);
}

static bool merge(Context *cx, Aggregate *aggregate, void *state, Unpacker *in, int sign) {
    Entry view = {0};
    int64_t copies;
    return multiset_unpack(cx, aggregate, in, &view, &copies) && change(cx, aggregate, state, &view, sign * copies);
}

const Family extreme_run_family = {sizeof(Run), run_steps, save, merge};
