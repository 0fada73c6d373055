/* What both joins are made of: the rows of an input that are alive, chained by key, and the pairs found so far. */
#pragma once

#include "exec/row/evaluate.h"
#include "exec/state/timeline.h"

/* The part of a side that the inner loops copy into registers. */
typedef struct SideSteps {
    Schedule schedule; /* the timeline's */
    size_t next;       /* its first step that has not been applied */
    Chains by_key;
} SideSteps;

typedef struct Side {
    Timeline timeline;
    SideSteps steps;
} Side;

bool side_init(Context *cx, Side *side, const PlanInput *input, KeyTable *keys, bool has_notes);
void side_free(Side *side);
/* Schedules the batch, which may be NULL, and all else before `limit`. */
bool side_advance(Context *cx, Side *side, const Batch *batch, Tick limit);
/* Makes room for every slot of the key table, which the other side adds to as well. */
bool side_fit(Context *cx, Side *side);

void side_apply_rest(Side *side);

static inline bool side_has_next(const SideSteps *side) {
    return side->next < side->schedule.count;
}

static inline Tick side_next_time(const SideSteps *side) {
    return side_has_next(side) ? side->schedule.times[side->next] : TICK_MAX;
}

/* The slot of a step that comes soon, to prefetch. */
static inline Slot side_slot_ahead(const SideSteps *side) {
    return side->schedule.steps[MIN(side->next + 16, side->schedule.count - 1)].slot;
}

ALWAYS_INLINE Step side_apply_next(SideSteps *side) {
    __builtin_prefetch(&side->by_key.of_slot[side_slot_ahead(side)]);
    Step step = side->schedule.steps[side->next++];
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
