/* What both joins are made of: the rows of an input that are alive, chained by key, and the pairs found so far. */
#pragma once

#include "exec/row/evaluate.h"
#include "exec/state/timeline.h"

typedef struct Side {
    Timeline timeline;
    Chains by_key;
    size_t next; /* the first step of the timeline's schedule that has not been applied */
} Side;

bool side_init(Context *cx, Side *side, const PlanInput *input, KeyTable *keys, bool has_notes);
void side_free(Side *side);
/* Schedules the batch, which may be NULL, and all else before `limit`. */
bool side_advance(Context *cx, Side *side, const Batch *batch, Tick limit);
/* Makes room for every slot of the key table, which the other side adds to as well. */
bool side_fit(Context *cx, Side *side);

static inline bool side_has_next(const Side *side) {
    return side->next < side->timeline.schedule.count;
}

static inline Tick side_next_time(const Side *side) {
    return side_has_next(side) ? side->timeline.schedule.times[side->next] : TICK_MAX;
}

static inline Step side_apply_next(Side *side) {
    enum { PREFETCH_DISTANCE = 16 };
    const Schedule *schedule = &side->timeline.schedule;
    if (side->next + PREFETCH_DISTANCE < schedule->count) {
        __builtin_prefetch(&side->by_key.of_slot[schedule->steps[side->next + PREFETCH_DISTANCE].slot]);
    }
    Step step = schedule->steps[side->next++];
    if (step.actions == STEP_ADD) {
        chains_append(&side->by_key, step.slot, step.row);
    } else {
        chains_remove(&side->by_key, step.slot, step.row);
    }
    return step;
}

/* Drops the right rows that can match nothing for a NULL in a key. May leave *batch NULL. */
bool join_drop_null_keys(Context *cx, const Plan *plan, Batch **batch);

/* Sets *program to the join's further condition, over the carried columns of both inputs, or to NULL. */
bool join_compile(Context *cx, const Plan *plan, Program **program);
/* Clears the flag of each pair on which that condition does not hold. An entry whose right row is ROW_NONE is no pair.
 */
bool join_test_pairs(Context *cx, const Operator *op, Program *program, Column *const *left, const Row *left_rows,
                     Column *const *right, const Row *right_rows, size_t count, uint8_t *holds);
/* Sets what the right input adds to each output row: its columns, NULL for ROW_NONE, or the mark. */
bool join_fill_right(Context *cx, const Operator *op, const RowStore *right, const Row *rows, Batch *out);
