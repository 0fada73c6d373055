/* Events as changes: each comes at its start, and goes at its end or when a ROWS window evicts it. */
#include "exec/state/timeline.h"

typedef struct Changes {
    Operator op;
    Timeline timeline;
} Changes;

static bool changes_init(Context *cx, Operator *op) {
    const PlanInput *input = &op->plan->inputs[0];
    TimelineSpec spec = {.input = input,
                         .stored = {0, input->carried},
                         .identity = {input->carried, input->keys.count},
                         .forgets_open = true};
    return timeline_init(cx, &((Changes *)op)->timeline, spec);
}

static void changes_free(Operator *op) {
    timeline_free(&((Changes *)op)->timeline);
}

static bool changes_step(Context *cx, Operator *op) {
    Timeline *timeline = &((Changes *)op)->timeline;
    TRY(timeline_step(cx, timeline, op, op->batch_rows));
    if (timeline->schedule.count == 0) return true;
    return operator_emit(cx, op, timeline_changes(cx, timeline, op, &timeline->schedule, timeline->rows.width));
}

static bool changes_save(Context *cx, Operator *op, Saved *saved) {
    return timeline_save(cx, &((Changes *)op)->timeline, saved);
}

static bool changes_restore(Context *cx, Operator *op, Saved *saved) {
    return timeline_restore(cx, &((Changes *)op)->timeline, saved);
}

const OperatorClass changes_class = {.size = sizeof(Changes),
                                     .step = changes_step,
                                     .init = changes_init,
                                     .free = changes_free,
                                     .save = changes_save,
                                     .restore = changes_restore};
