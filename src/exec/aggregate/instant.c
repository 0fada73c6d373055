/* Aggregating rows that come and go together: a table, or one window after another. Nothing is ever removed,
 * and the keys are cleared whole between instants. */
#include "exec/aggregate/groups.h"

/* An instant of fewer rows is not worth a batch of its own. */
enum { LONG_INSTANT = 256 };

typedef struct InstantAggregate {
    Operator op;
    Groups groups;
    Batch *open; /* one row of the instant that is being added up, for its stamps and constants */
    Schedule schedule;
} InstantAggregate;

static bool instant_init(Context *cx, Operator *op) {
    return groups_init(cx, &((InstantAggregate *)op)->groups, op->plan, REMOVAL_NEVER);
}

static void instant_free(Operator *op) {
    InstantAggregate *self = (InstantAggregate *)op;
    groups_free(&self->groups);
    batch_free(self->open);
    schedule_free(&self->schedule);
}

/* Runs the schedule, and emits a row for each finish, with the stamps of that step's row of `batch`. */
static bool run_schedule(Context *cx, InstantAggregate *self, const Batch *batch, size_t finishes) {
    const PlanInput *input = &self->op.plan->inputs[0];
    AUTO_FREE Row *rows = mem_alloc(cx, 2 * (finishes + 1) * sizeof *rows);
    TRY(rows);
    Slot *slots = rows + finishes + 1;
    const Step *steps = self->schedule.steps;
    for (size_t i = 0, at = 0; i < self->schedule.count; i++) {
        rows[at] = steps[i].row;
        slots[at] = steps[i].slot;
        at += (steps[i].actions & STEP_FINISH) != 0;
    }
    AUTO_BATCH Batch *out = operator_carry_rows(cx, &self->op, batch, rows, finishes);
    TRY(out && row_store_gather(cx, &self->groups.keys.keys, slots, finishes, out->columns + input->carried));
    Column *const *arguments = batch == self->open ? NULL : batch->columns + arguments_at(input);
    TRY(groups_run(cx, &self->groups, arguments, steps, self->schedule.count, finishes,
                   out->columns + operands_at(input)));
    return operator_emit(cx, &self->op, MOVE(out));
}

static bool close_instant(Context *cx, InstantAggregate *self) {
    if (!self->open) return true;
    for (size_t first = 0, count = self->groups.keys.keys.limit; first < count; first += self->schedule.count) {
        size_t finishes = MIN(count - first, self->op.batch_rows);
        TRY(schedule_reset(cx, &self->schedule, finishes));
        for (size_t i = 0; i < finishes; i++)
            schedule_add(&self->schedule, 0, (Step){(Slot)(first + i), 0, STEP_FINISH | STEP_CLEAR});
        TRY(run_schedule(cx, self, self->open, finishes));
    }
    batch_free(MOVE(self->open));
    key_table_clear(&self->groups.keys);
    return true;
}

static bool add_to_instant(Context *cx, InstantAggregate *self, const Batch *batch) {
    Groups *groups = &self->groups;
    if (!self->open) TRY(self->open = operator_carry_rows(cx, &self->op, batch, &(Row){0}, 1));
    TRY(groups_intern(cx, groups, batch));
    Column *const *arguments = batch->columns + arguments_at(&groups->plan->inputs[0]);
    for (size_t a = 0; a < groups->aggregates.count; a++) {
        TRY(aggregate_add(cx, groups->aggregates.items[a], arguments, groups->slots, batch->count));
        arguments += plan_argument_count(&groups->plan->aggregates.items[a]);
    }
    return true;
}

static bool run_whole_instants(Context *cx, InstantAggregate *self, const Batch *batch) {
    TRY(groups_intern(cx, &self->groups, batch) && schedule_reset(cx, &self->schedule, batch->count));
    for (size_t i = 0; i < batch->count; i++)
        schedule_add(&self->schedule, batch->time->ints[i], (Step){self->groups.slots[i], (Row)i, STEP_ADD});
    AUTO_FREE Slot *marked = mem_alloc(cx, (batch->count + 1) * sizeof *marked);
    TRY(marked && run_schedule(cx, self, batch,
                               groups_mark_last(&self->groups, &self->schedule, STEP_FINISH | STEP_CLEAR, marked)));
    key_table_clear(&self->groups.keys);
    return true;
}

static bool absorb(Context *cx, InstantAggregate *self, const Batch *batch) {
    const Tick *times = batch->time->ints;
    for (size_t first = 0, end; first < batch->count; first = end) {
        if (self->open && self->open->time->ints[0] != times[first]) TRY(close_instant(cx, self));
        end = instant_end(times, first, batch->count);
        bool is_short = !self->open && end < batch->count && end - first < LONG_INSTANT;
        if (is_short) end = count_before(times, batch->count, times[batch->count - 1]);
        AUTO_BATCH Batch *part = batch_slice(cx, batch, first, end - first);
        TRY(part && (is_short ? run_whole_instants(cx, self, part) : add_to_instant(cx, self, part)));
    }
    return true;
}

static bool open_empty_group(Context *cx, InstantAggregate *self) {
    TRY(self->open = operator_new_batch(cx, &self->op, 1));
    self->open->time->ints[0] = TICK_MIN;
    return groups_intern(cx, &self->groups, self->open);
}

static bool instant_step(Context *cx, Operator *op) {
    InstantAggregate *self = (InstantAggregate *)op;
    AUTO_BATCH Batch *batch = NULL;
    if (op->plan->has_empty_group && !self->open && op->watermark == TICK_MIN) TRY(open_empty_group(cx, self));
    size_t most = op->plan->aggregates.count > 1 ? records_pace(&self->groups.records, op->batch_rows) : op->batch_rows;
    TRY(inlet_take(cx, &op->inlets[0], most, &batch));
    op->watermark = inlet_frontier(&op->inlets[0]);
    if (batch) TRY(absorb(cx, self, batch));
    return !self->open || self->open->time->ints[0] >= op->watermark || close_instant(cx, self);
}

static bool instant_save(Context *cx, Operator *op, Saved *saved) {
    InstantAggregate *self = (InstantAggregate *)op;
    AUTO_VEC HeldRows listed = {0};
    for (size_t slot = 0; slot < self->groups.keys.keys.limit; slot++) self->groups.of_slot[slot].rows = 1;
    return groups_save(cx, &self->groups, saved, &listed) &&
           (!self->open || saved_put(cx, saved, batch_extend(cx, self->open, 0)));
}

static bool instant_restore(Context *cx, Operator *op, Saved *saved) {
    InstantAggregate *self = (InstantAggregate *)op;
    AUTO_VEC HeldRows listed = {0};
    TRY(groups_restore(cx, &self->groups, saved, &listed));
    return listed.count == 0 || (self->open = batch_extend(cx, saved_take(saved), 0));
}

const OperatorClass instant_aggregate_class = {.size = sizeof(InstantAggregate),
                                               .step = instant_step,
                                               .init = instant_init,
                                               .free = instant_free,
                                               .save = instant_save,
                                               .restore = instant_restore};
