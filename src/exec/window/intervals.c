/* Operators that follow the intervals of a netted relation, where a removal closes the oldest equal row.
 * Each keeps one note beside a row: when it came, its number, or when it is due to show. */
#include "exec/state/timeline.h"

typedef struct Intervals {
    Operator op;
    Timeline timeline;
    int64_t numbered;
    Expiry due;
    Schedule shown;
} Intervals;

static bool intervals_init(Context *cx, Operator *op) {
    const PlanInput *input = &op->plan->inputs[0];
    TimelineSpec spec = {.input = input,
                         .stored = {0, input->carried},
                         .identity = {input->carried, input->keys.count},
                         .has_notes = true};
    return timeline_init(cx, &((Intervals *)op)->timeline, spec);
}

static void intervals_free(Operator *op) {
    Intervals *self = (Intervals *)op;
    timeline_free(&self->timeline);
    expiry_free(&self->due);
    schedule_free(&self->shown);
}

static bool intervals_save(Context *cx, Operator *op, Saved *saved) {
    Intervals *self = (Intervals *)op;
    return timeline_save(cx, &self->timeline, saved) && saved_put_int(cx, saved, self->numbered);
}

static bool intervals_restore(Context *cx, Operator *op, Saved *saved) {
    Intervals *self = (Intervals *)op;
    TRY(timeline_restore(cx, &self->timeline, saved));
    self->numbered = saved_take_int(saved);
    return true;
}

static bool intervals_hold_before(const Operator *op, Tick time, size_t *cleared) {
    const Timeline *timeline = &((const Intervals *)op)->timeline;
    for (; *cleared < timeline->identity->keys.limit; ++*cleared) {
        Chain chain = timeline->by_identity.of_slot[*cleared];
        if (chain.count && timeline->notes[chain.oldest] < time) return true;
    }
    return false;
}

#define INTERVALS_CLASS(step_function, restore_function)                                                               \
    {                                                                                                                  \
        .size = sizeof(Intervals), .step = (step_function), .init = intervals_init, .free = intervals_free,            \
        .save = intervals_save, .restore = (restore_function), .holds_before = intervals_hold_before                   \
    }

/* `closed` has each row with its end. */
static bool emit_closed(Context *cx, Intervals *self, const HeldRows *closed) {
    if (closed->count == 0) return true;
    AUTO_FREE Row *rows = mem_alloc(cx, closed->count * sizeof *rows);
    AUTO_COLUMN Column *starts = column_new(cx, TYPE(TIMESTAMP), closed->count);
    AUTO_COLUMN Column *ends = column_new(cx, TYPE(TIMESTAMP), closed->count);
    AUTO_BATCH Batch *out = batch_new(cx, self->op.plan->columns.count, closed->count);
    TRY(rows && starts && ends && out);
    for (size_t i = 0; i < closed->count; i++) {
        rows[i] = closed->items[i].row;
        starts->ints[i] = self->timeline.notes[rows[i]];
        ends->ints[i] = closed->items[i].time;
    }
    TRY(row_store_gather(cx, &self->timeline.rows, rows, closed->count, out->columns));
    return operator_emit_intervals(cx, &self->op, MOVE(out), starts, ends);
}

static bool intervals_step(Context *cx, Operator *op) {
    Intervals *self = (Intervals *)op;
    Timeline *timeline = &self->timeline;
    AUTO_VEC HeldRows closed = {0};
    TRY(timeline_step(cx, timeline, op, op->batch_rows) && vec_reserve(cx, &closed, timeline->schedule.count));
    for (size_t i = 0; i < timeline->schedule.count; i++) {
        Step step = timeline->schedule.steps[i];
        if (step.actions == STEP_ADD) {
            timeline->notes[step.row] = timeline->schedule.times[i];
        } else {
            closed.items[closed.count++] = (Held){timeline->schedule.times[i], 0, step.row};
        }
    }
    TRY(emit_closed(cx, self, &closed));
    if (op->watermark != TICK_MAX) return true;
    closed.count = 0;
    TRY(chains_list(cx, &timeline->by_identity, timeline->identity->keys.limit, &closed));
    FOR_EACH (entry, closed) entry->time = TICK_MAX;
    return emit_closed(cx, self, &closed);
}

const OperatorClass intervals_class = INTERVALS_CLASS(intervals_step, intervals_restore);

static bool number_changes_step(Context *cx, Operator *op) {
    Intervals *self = (Intervals *)op;
    Timeline *timeline = &self->timeline;
    TRY(timeline_step(cx, timeline, op, op->batch_rows));
    if (timeline->schedule.count == 0) return true;
    AUTO_BATCH Batch *out = timeline_changes(cx, timeline, op, &timeline->schedule, timeline->rows.width);
    Column *numbers = out ? column_new(cx, TYPE(BIGINT), out->count) : NULL;
    TRY(numbers);
    for (size_t i = 0; i < out->count; i++) {
        Step step = timeline->schedule.steps[i];
        if (step.actions == STEP_ADD) timeline->notes[step.row] = self->numbered++;
        numbers->ints[i] = timeline->notes[step.row];
    }
    *operator_created(op, out, 0) = numbers;
    return operator_emit(cx, op, MOVE(out));
}

const OperatorClass number_changes_class = INTERVALS_CLASS(number_changes_step, intervals_restore);

/* Under AFTER a row's note is when it will show, until it has or is gone. */
#define SHOWN TICK_MIN
#define GONE TICK_MAX

static void show_due(Intervals *self, const Held **due, const Held *end, Tick before) {
    for (; *due < end && (*due)->time < before; ++*due) {
        if (self->timeline.notes[(*due)->row] != (*due)->time) continue;
        self->timeline.notes[(*due)->row] = SHOWN;
        schedule_add(&self->shown, (*due)->time, (Step){0, (*due)->row, STEP_ADD});
    }
}

static bool after_step(Context *cx, Operator *op) {
    Intervals *self = (Intervals *)op;
    Timeline *timeline = &self->timeline;
    const Schedule *changes = &timeline->schedule;
    TRY(timeline_step(cx, timeline, op, op->batch_rows));
    for (size_t i = 0; i < changes->count; i++) {
        Row row = changes->steps[i].row;
        if (changes->steps[i].actions != STEP_ADD) continue;
        timeline->notes[row] = tick_add(changes->times[i], op->plan->amount);
        TRY(expiry_push(cx, &self->due, (Held){timeline->notes[row], 0, row}));
    }
    const Held *due;
    size_t count;
    TRY(expiry_take(cx, &self->due, op->watermark, &due, &count) &&
        schedule_reset(cx, &self->shown, count + changes->count));
    const Held *end = count ? due + count : due;
    for (size_t i = 0; i < changes->count; i++) {
        Step step = changes->steps[i];
        if (step.actions != STEP_REMOVE) continue;
        show_due(self, &due, end, changes->times[i]);
        if (timeline->notes[step.row] == SHOWN) schedule_add(&self->shown, changes->times[i], step);
        timeline->notes[step.row] = GONE;
    }
    show_due(self, &due, end, TICK_MAX);
    return self->shown.count == 0 ||
           operator_emit(cx, op, timeline_changes(cx, timeline, op, &self->shown, timeline->rows.width));
}

static bool after_restore(Context *cx, Operator *op, Saved *saved) {
    Intervals *self = (Intervals *)op;
    TRY(intervals_restore(cx, op, saved));
    for (size_t i = 0; i < self->timeline.schedule.count; i++) {
        Row row = self->timeline.schedule.steps[i].row;
        if (self->timeline.notes[row] != SHOWN)
            TRY(expiry_push(cx, &self->due, (Held){self->timeline.notes[row], 0, row}));
    }
    return true;
}

const OperatorClass after_class = INTERVALS_CLASS(after_step, after_restore);
