/* What the aggregates share. A family is one layout of state with the code that works on it; a function picks its
 * family by type and removal. A state of zero bytes is empty, states may be moved, and all that they point to
 * belongs to the aggregate, so that freeing it visits no slot. */
#pragma once

#include "base/pool.h"
#include "base/tree.h"
#include "expr/aggregate.h"
#include "expr/aggregate/pack.h"

typedef enum Operation {
    OPERATION_COUNT,
    OPERATION_SUM,
    OPERATION_EXTREME,
    OPERATION_VARIANCE,
    OPERATION_QUANTILE,
} Operation;

struct AggregateFunction {
    const char *name;
    Operation operation;
    bool is_mean;
    bool is_least, has_value, is_logical;
    bool is_sample, is_root;
    bool takes_fraction, may_interpolate, must_interpolate;
};

/* One call of a family: steps, or else slots to add the rows to. */
typedef struct Work {
    Column *const *args;
    const void *values;   /* of the first argument */
    const uint8_t *nulls; /* likewise; NULL if there are none */
    const Step *steps;
    const Slot *slots;
    bool has_one_slot; /* `slots` are all 0, so a loop can keep that state in registers */
    size_t count;
    char *states;
    size_t stride;
    size_t prefetch_limit; /* the steps below it fetch the state of the one PREFETCH_AHEAD later */
    Column *out;           /* has room for one row past its last, so that a loop may write before it decides */
} Work;

/* How many steps ahead a state is fetched, and then what it points to. */
enum { PREFETCH_AHEAD = 32, RING_AHEAD = 8 };
enum { STEP_CHANGE = STEP_ADD | STEP_REMOVE };

/* In all of these, `sign` is 1 to add and -1 to remove. */
typedef struct Family {
    size_t state_size;
    bool (*run)(Context *cx, Aggregate *aggregate, const Work *work);
    /* Appends the state, or nothing if it is empty. */
    bool (*save)(Context *cx, Aggregate *aggregate, const void *state, Bytes *out);
    /* Reads the next piece of what `save` wrote into a state. */
    bool (*merge)(Context *cx, Aggregate *aggregate, void *state, Unpacker *in, int sign);
} Family;

/* The items of the ordered multisets of all slots. */
typedef struct Multisets {
    Forest forest;
    char *entries;
    uint32_t limit, capacity;
    uint32_t spare; /* one more than the first unused item below `limit`, whose rank leads on likewise */
} Multisets;

struct Aggregate {
    AggregateCall call;
    const Family *family;
    struct Distinct *distinct;       /* filters the rows that reach the family, or NULL */
    Storage storage;                 /* of the first argument */
    bool takes_packed, gives_packed; /* its partials are TEXT */

    Records *records; /* its own, or its operator's */
    Records own_records;
    size_t offset; /* of its state in a record */
    Pool pool;
    Bytes packed;

    /* For the families that order values. */
    uint64_t flip; /* all ones where the least wins, so that the greatest rank always does */
    Storage value_storage;
    bool has_wide_key;
    size_t entry_size;
    Multisets multisets;
};

extern const Family count_family, double_sum_family, integer_sum_family, interval_sum_family, variance_family;
extern const Family best_word_family, word_ladder_family, best_entry_family, best_wide_entry_family, entry_queue_family;
extern const Family extreme_set_family, extreme_run_family, quantile_set_family, quantile_list_family;

const Family *aggregate_family(const AggregateCall *call, Removal removal);
/* Whether a quantile may lie between two of its values. */
bool aggregate_interpolates(const AggregateCall *call);
/* Runs steps on the family itself, past any DISTINCT. */
bool family_run(Context *cx, Aggregate *aggregate, Column *const *args, Work work);
/* Gives aggregate->packed as a partial, and empties it. */
bool family_emit_packed(Context *cx, Aggregate *aggregate, Column *out, size_t at);
bool family_merge_text(Context *cx, Aggregate *aggregate, void *state, const Text *text, int sign);

/* 1, -1, or 0 for a step with no row. */
ALWAYS_INLINE int step_sign(uint32_t actions) {
    return (int)(actions & STEP_ADD) - (int)(actions & STEP_REMOVE) / STEP_REMOVE;
}

ALWAYS_INLINE size_t step_finishes(uint32_t actions) {
    return (actions & STEP_FINISH) != 0;
}

ALWAYS_INLINE bool step_has_value(const Work *work, Step step) {
    return (step.actions & STEP_CHANGE) && !(work->nulls && work->nulls[step.row]);
}

/* How many of the rows to add are not NULL. */
ALWAYS_INLINE size_t work_count_values(const Work *work) {
    uint32_t nulls = 0;
    for (size_t i = 0; work->nulls && i < work->count; i++) nulls += work->nulls[i];
    return work->count - nulls;
}

/* All ones for a row that is not NULL. A branch on that would often go wrong. */
ALWAYS_INLINE uint64_t work_mask(const Work *work, size_t row, bool has_nulls) {
    return has_nulls ? (uint64_t)work->nulls[row] - 1 : UINT64_MAX;
}

ALWAYS_INLINE void *work_state(const Work *work, Slot slot) {
    return work->states + slot * work->stride;
}

/* A loop that is only run where there is no need to fetch ahead says so with a constant. */
ALWAYS_INLINE Step work_step(const Work *work, size_t i, bool may_fetch) {
    if (may_fetch && i < work->prefetch_limit)
        __builtin_prefetch(work_state(work, work->steps[i + PREFETCH_AHEAD].slot), 1);
    return work->steps[i];
}

ALWAYS_INLINE Slot work_slot(const Work *work, size_t i, bool may_fetch) {
    if (may_fetch && i < work->prefetch_limit) __builtin_prefetch(work_state(work, work->slots[i + PREFETCH_AHEAD]), 1);
    return work->slots[i];
}

/* The parts of a family's loop. `drive` is given them as constants, so they are compiled into it. */
typedef struct Kernel {
    size_t state_size;
    bool (*update)(Context *cx, Aggregate *aggregate, void *state, const Work *work, Row row, int sign);
    bool (*finish)(Context *cx, Aggregate *aggregate, void *state, Column *out, size_t at);
    void (*release)(Aggregate *aggregate, void *state); /* of what the state points to; may be NULL */
    bool saves_partial;                                 /* a packed partial is the saved state, and not `finish` */
    /* Fetches what later steps than the i-th will reach through their states; may be NULL. */
    void (*look_ahead)(const Aggregate *aggregate, const Work *work, size_t i);
} Kernel;

ALWAYS_INLINE bool drive_row(Context *cx, Aggregate *aggregate, void *state, const Work *work, Row row, int sign,
                             Kernel kernel) {
    if (UNLIKELY(aggregate->takes_packed))
        return family_merge_text(cx, aggregate, state, (const Text *)work->values + row, sign);
    return kernel.update(cx, aggregate, state, work, row, sign);
}

ALWAYS_INLINE bool drive_finish(Context *cx, Aggregate *aggregate, void *state, Column *out, size_t at, Kernel kernel) {
    if (!kernel.saves_partial || !aggregate->gives_packed) return kernel.finish(cx, aggregate, state, out, at);
    return aggregate->family->save(cx, aggregate, state, &aggregate->packed) &&
           family_emit_packed(cx, aggregate, out, at);
}

ALWAYS_INLINE bool drive(Context *cx, Aggregate *aggregate, const Work *given, Kernel kernel) {
    const Work work = *given;
    if (work.slots) {
        for (size_t i = 0; i < work.count; i++) {
            void *state = work_state(&work, work_slot(&work, i, true));
            if (!(work.nulls && work.nulls[i])) TRY(drive_row(cx, aggregate, state, &work, (Row)i, 1, kernel));
        }
        return true;
    }
    for (size_t i = 0, at = 0; i < work.count; i++) {
        Step step = work_step(&work, i, true);
        void *state = work_state(&work, step.slot);
        if (kernel.look_ahead) kernel.look_ahead(aggregate, &work, i);
        if (step_has_value(&work, step))
            TRY(drive_row(cx, aggregate, state, &work, step.row, step_sign(step.actions), kernel));
        if (step.actions & STEP_FINISH) TRY(drive_finish(cx, aggregate, state, work.out, at++, kernel));
        if (step.actions & STEP_CLEAR) {
            if (kernel.release) kernel.release(aggregate, state);
            memset(state, 0, kernel.state_size);
        }
    }
    return true;
}

static inline bool emit_null(Column *out, size_t at) {
    column_set_null(out, at);
    return true;
}
