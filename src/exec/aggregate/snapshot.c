/* Aggregating the rows alive at each instant. A group is finished once in each instant that touches it, and its
 * last result is kept, so that the operator emits only real changes, or closed intervals. */
#include "exec/aggregate/groups.h"
#include "exec/state/timeline.h"

enum { PREFETCH_DISTANCE = 16 };

/* The result that a group shows now. */
typedef struct Shown {
    Tick since;
    Row row_after; /* its row in `results`, plus one; 0 while the group is empty */
} Shown;

/* One group at the end of one instant, in arrays with an item for each such finish. */
typedef struct Finishes {
    size_t count;
    Tick *times;
    Slot *slots;
    Row *old_rows, *new_rows; /* in `results`; ROW_NONE where the group was or is empty */
    Row *stored;              /* where each new result lies, even that of an empty group */
    uint8_t *changed;
} Finishes;

typedef struct Snapshot {
    Operator op;
    Groups groups;
    Timeline timeline; /* unused where rows need not be kept: for changes, and for events that never end */
    bool keeps_rows;
    Schedule direct;
    RowStore results;
    Shown *shown;
    Finishes finishes;
} Snapshot;

static bool snapshot_init(Context *cx, Operator *op) {
    Snapshot *self = (Snapshot *)op;
    const Plan *plan = op->plan, *source = plan->inputs[0].plan;
    const PlanInput *input = &plan->inputs[0];
    bool is_changes = source->kind == KIND_RELATION, never_ends = !is_changes && source->duration == TICK_MAX;
    self->keeps_rows = !is_changes && !never_ends;
    TRY(groups_init(cx, &self->groups, plan,
                    never_ends                             ? REMOVAL_NEVER
                    : !is_changes && source->ends_in_order ? REMOVAL_IN_ORDER
                                                           : REMOVAL_ANY));
    AUTO_FREE Type *types = mem_alloc(cx, plan->aggregates.count * sizeof *types);
    TRY(types);
    for (size_t a = 0; a < plan->aggregates.count; a++) types[a] = plan->columns.items[input->keys.count + a]->type;
    TRY(row_store_init(cx, &self->results, types, plan->aggregates.count));
    ColumnRange arguments = {arguments_at(input), input->reads.count - arguments_at(input)};
    TimelineSpec spec = {.input = input, .stored = arguments, .keys = &self->groups.keys, .forgets_open = true};
    return !self->keeps_rows || timeline_init(cx, &self->timeline, spec);
}

static void snapshot_free(Operator *op) {
    Snapshot *self = (Snapshot *)op;
    groups_free(&self->groups);
    timeline_free(&self->timeline);
    schedule_free(&self->direct);
    row_store_free(&self->results);
    mem_free(self->shown);
    mem_free(self->finishes.times);
}

static bool finishes_reset(Context *cx, Finishes *finishes, size_t count) {
    size_t room = count + 1;
    TRY(mem_grow_bytes(cx, &finishes->times, room * (sizeof(Tick) + 4 * sizeof(Row) + 1)));
    finishes->count = count;
    finishes->slots = (Slot *)(finishes->times + room);
    finishes->old_rows = finishes->slots + room;
    finishes->new_rows = finishes->old_rows + room;
    finishes->stored = finishes->new_rows + room;
    finishes->changed = (uint8_t *)(finishes->stored + room);
    return true;
}

/* Counts each group's rows, and lists the finishes with the rows of their new results. */
static void list_finishes(Snapshot *self, const Schedule *schedule, bool only_adds) {
    Finishes *finishes = &self->finishes;
    Group *groups = self->groups.of_slot;
    const Step *steps = schedule->steps;
    for (size_t i = 0, at = 0, count = schedule->count; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count) __builtin_prefetch(&groups[steps[i + PREFETCH_DISTANCE].slot]);
        Step step = steps[i];
        uint32_t rows = only_adds ? 1 : groups[step.slot].rows + (step.actions & STEP_ADD) * 2 - 1;
        groups[step.slot].rows = rows;
        finishes->times[at] = schedule->times[i];
        finishes->slots[at] = step.slot;
        finishes->new_rows[at] = finishes->stored[at] | (rows ? 0 : ROW_NONE);
        at += (step.actions & STEP_FINISH) != 0;
    }
}

/* Makes the new results the shown ones, and finds which differ from those they replace. */
static bool replace_results(Context *cx, Snapshot *self, Column *const *results) {
    Finishes *finishes = &self->finishes;
    size_t count = finishes->count;
    AUTO_FREE Row *compared = mem_alloc(cx, count * sizeof *compared);
    TRY(compared && row_store_write(cx, &self->results, finishes->stored, results, NULL, count));
    Shown *shown = self->shown;
    const Slot *slots = finishes->slots;
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count) __builtin_prefetch(&shown[slots[i + PREFETCH_DISTANCE]]);
        Row old_row = shown[slots[i]].row_after - 1, new_row = finishes->new_rows[i];
        shown[slots[i]].row_after = new_row + 1;
        finishes->old_rows[i] = old_row;
        finishes->changed[i] = (old_row == ROW_NONE) != (new_row == ROW_NONE);
        compared[i] = old_row == ROW_NONE ? finishes->stored[i] : old_row;
    }
    for (size_t c = 0; c < self->results.width; c++)
        column_mark_different(results[c], self->results.columns[c], compared, count, finishes->changed);
    return true;
}

static bool release_replaced(Context *cx, Snapshot *self) {
    const Finishes *finishes = &self->finishes;
    AUTO_FREE Row *rows = mem_alloc(cx, (2 * finishes->count + 1) * sizeof *rows);
    TRY(rows);
    size_t count = 0;
    for (size_t i = 0; i < finishes->count; i++) {
        rows[count] = finishes->old_rows[i];
        count += finishes->old_rows[i] != ROW_NONE;
        rows[count] = finishes->stored[i];
        count += finishes->new_rows[i] == ROW_NONE;
    }
    return row_store_release(cx, &self->results, rows, count);
}

static bool gather_output(Context *cx, Snapshot *self, const Slot *slots, const Row *rows, Batch *out) {
    const RowStore *keys = &self->groups.keys.keys;
    return row_store_gather(cx, keys, slots, out->count, out->columns) &&
           row_store_gather(cx, &self->results, rows, out->count, out->columns + keys->width);
}

static bool emit_changes(Context *cx, Snapshot *self) {
    const Finishes *finishes = &self->finishes;
    size_t room = 2 * finishes->count + 1, count = 0;
    AUTO_BATCH Batch *out = operator_new_batch(cx, &self->op, room);
    AUTO_FREE Slot *slots = mem_alloc(cx, 2 * room * sizeof *slots);
    TRY(out && slots);
    Row *rows = slots + room;
    for (size_t i = 0; i < finishes->count; i++) {
        for (int64_t diff = -1; diff <= 1; diff += 2) {
            slots[count] = finishes->slots[i];
            rows[count] = diff < 0 ? finishes->old_rows[i] : finishes->new_rows[i];
            out->time->ints[count] = finishes->times[i];
            out->diff->ints[count] = diff;
            count += finishes->changed[i] & (rows[count] != ROW_NONE);
        }
    }
    out->count = out->time->length = out->diff->length = count;
    return gather_output(cx, self, slots, rows, out) && operator_emit(cx, &self->op, MOVE(out));
}

static bool emit_intervals(Context *cx, Snapshot *self) {
    const Finishes *finishes = &self->finishes;
    size_t room = finishes->count, count = 0;
    AUTO_COLUMN Column *starts = column_new(cx, TYPE(TIMESTAMP), room);
    AUTO_COLUMN Column *ends = column_new(cx, TYPE(TIMESTAMP), room);
    AUTO_FREE Slot *slots = mem_alloc(cx, 2 * room * sizeof *slots);
    TRY(starts && ends && slots);
    Row *rows = slots + room;
    for (size_t i = 0; i < room; i++) {
        Shown *shown = &self->shown[finishes->slots[i]];
        Tick since = shown->since, time = finishes->times[i];
        slots[count] = finishes->slots[i];
        rows[count] = finishes->old_rows[i];
        starts->ints[count] = since;
        ends->ints[count] = time;
        count += finishes->changed[i] & (finishes->old_rows[i] != ROW_NONE);
        shown->since = finishes->changed[i] ? time : since;
    }
    starts->length = ends->length = count;
    AUTO_BATCH Batch *out = batch_new(cx, self->op.plan->columns.count, count);
    return out && gather_output(cx, self, slots, rows, out) &&
           operator_emit_intervals(cx, &self->op, MOVE(out), starts, ends);
}

static bool emit_open_intervals(Context *cx, Snapshot *self) {
    Finishes *finishes = &self->finishes;
    TRY(finishes_reset(cx, finishes, self->results.count));
    for (size_t slot = 0, at = 0; at < finishes->count; slot++) {
        finishes->times[at] = TICK_MAX;
        finishes->slots[at] = (Slot)slot;
        finishes->old_rows[at] = self->shown[slot].row_after - 1;
        finishes->changed[at] = 1;
        at += self->shown[slot].row_after != 0;
    }
    return emit_intervals(cx, self);
}

static bool run_schedule(Context *cx, Snapshot *self, Schedule *schedule, Column *const *arguments, bool only_adds) {
    Groups *groups = &self->groups;
    Finishes *finishes = &self->finishes;
    if (schedule->count == 0) return true;
    TRY(groups_fit(cx, groups) && mem_grow(cx, &self->shown, groups->keys.keys.limit));
    TRY(finishes_reset(cx, finishes, groups_mark_last(groups, schedule, STEP_FINISH)));
    AUTO_BATCH Batch *results = batch_new(cx, self->results.width, finishes->count);
    TRY(results &&
        groups_run(cx, groups, arguments, schedule->steps, schedule->count, finishes->count, results->columns));
    TRY(row_store_allocate(cx, &self->results, finishes->count, finishes->stored));
    list_finishes(self, schedule, only_adds);
    TRY(replace_results(cx, self, results->columns));
    TRY(self->op.plan->gives_intervals ? emit_intervals(cx, self) : emit_changes(cx, self));
    return release_replaced(cx, self) && groups_sweep(cx, groups);
}

static bool run_without_keeping(Context *cx, Snapshot *self) {
    AUTO_BATCH Batch *batch = NULL;
    TRY(operator_take_instants(cx, &self->op, &batch, &self->op.watermark));
    if (!batch) return true;
    TRY(groups_intern(cx, &self->groups, batch) && schedule_reset(cx, &self->direct, batch->count));
    for (size_t i = 0; i < batch->count; i++) {
        uint32_t action = batch->diff && batch->diff->ints[i] < 0 ? STEP_REMOVE : STEP_ADD;
        schedule_add(&self->direct, batch->time->ints[i], (Step){self->groups.slots[i], (Row)i, action});
    }
    return run_schedule(cx, self, &self->direct, batch->columns + arguments_at(&self->op.plan->inputs[0]),
                        !batch->diff);
}

static bool snapshot_step(Context *cx, Operator *op) {
    Snapshot *self = (Snapshot *)op;
    Timeline *timeline = &self->timeline;
    if (self->keeps_rows) {
        TRY(timeline_step(cx, timeline, op, &op->watermark) &&
            run_schedule(cx, self, &timeline->schedule, timeline->rows.columns, false));
    } else {
        TRY(run_without_keeping(cx, self));
    }
    return op->watermark != TICK_MAX || !op->plan->gives_intervals || emit_open_intervals(cx, self);
}

static bool snapshot_save(Context *cx, Operator *op, Saved *saved) {
    Snapshot *self = (Snapshot *)op;
    AUTO_VEC HeldRows listed = {0};
    TRY(groups_save(cx, &self->groups, saved, &listed));
    FOR_EACH (entry, listed)
        *entry = (Held){self->shown[entry->slot].since, entry->slot, self->shown[entry->slot].row_after - 1};
    TRY(saved_put_rows(cx, saved, &self->groups.keys, &self->results, listed.items, listed.count));
    return !self->keeps_rows || timeline_save(cx, &self->timeline, saved);
}

static bool snapshot_restore(Context *cx, Operator *op, Saved *saved) {
    Snapshot *self = (Snapshot *)op;
    AUTO_VEC HeldRows listed = {0};
    TRY(groups_restore(cx, &self->groups, saved, &listed) &&
        saved_take_rows(cx, saved, &self->groups.keys, &self->results, &listed));
    TRY(mem_grow(cx, &self->shown, self->groups.keys.keys.limit));
    FOR_EACH (entry, listed) self->shown[entry->slot] = (Shown){entry->time, entry->row + 1};
    return !self->keeps_rows || timeline_restore(cx, &self->timeline, saved);
}

const OperatorClass snapshot_aggregate_class = {.size = sizeof(Snapshot),
                                                .step = snapshot_step,
                                                .init = snapshot_init,
                                                .free = snapshot_free,
                                                .save = snapshot_save,
                                                .restore = snapshot_restore};
