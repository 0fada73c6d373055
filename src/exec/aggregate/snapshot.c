/* Aggregating the rows alive at each instant. A group is finished once in each instant that touches it, and its
 * last result is kept, so that the operator emits only real changes, or closed intervals. */
#include "exec/aggregate/groups.h"
#include "exec/state/timeline.h"

/* The start of a group's record. */
typedef struct Shown {
    Tick since; /* when its result last changed */
    uint32_t rows;
    uint8_t is_shown; /* it had rows when it was last finished */
} Shown;

enum { SHOWN_SIZE = offsetof(Shown, is_shown) + 1 };

typedef struct Snapshot {
    Operator op;
    Groups groups;
    Timeline timeline; /* unused where rows need not be kept: for changes, and for events that never end */
    bool keeps_rows;
    Schedule direct;
    Members results;
} Snapshot;

static Shown *shown_at(const Snapshot *self, size_t slot) {
    return (Shown *)(self->groups.records.items + slot * self->groups.records.stride);
}

static bool snapshot_init(Context *cx, Operator *op) {
    Snapshot *self = (Snapshot *)op;
    const Plan *plan = op->plan, *source = plan->inputs[0].plan;
    const PlanInput *input = &plan->inputs[0];
    bool is_changes = source->kind == KIND_RELATION, never_ends = !is_changes && source->duration == TICK_MAX;
    self->keeps_rows = !is_changes && !never_ends;
    AUTO_FREE Type *types = mem_alloc(cx, plan->aggregates.count * sizeof *types);
    TRY(types);
    for (size_t a = 0; a < plan->aggregates.count; a++) types[a] = plan->columns.items[input->keys.count + a]->type;
    records_add_field(&self->groups.records, SHOWN_SIZE);
    TRY(members_init(cx, &self->results, &self->groups.records, types, plan->aggregates.count));
    TRY(groups_init(cx, &self->groups, plan,
                    never_ends                             ? REMOVAL_NEVER
                    : !is_changes && source->ends_in_order ? REMOVAL_IN_ORDER
                                                           : REMOVAL_ANY));
    ColumnRange arguments = {arguments_at(input), input->reads.count - arguments_at(input)};
    TimelineSpec spec = {.input = input, .stored = arguments, .keys = &self->groups.keys, .forgets_open = true};
    return !self->keeps_rows || timeline_init(cx, &self->timeline, spec);
}

static void snapshot_free(Operator *op) {
    Snapshot *self = (Snapshot *)op;
    members_free(&self->results);
    groups_free(&self->groups);
    timeline_free(&self->timeline);
    schedule_free(&self->direct);
}

enum { GOES = 1, COMES = 2 };

/* The groups that a schedule finishes, in order, with what each showed before and shows now. */
typedef struct Finishes {
    size_t count;
    Slot *slots;
    Batch *before, *after;
    Column *times, *starts;
    uint8_t *flags; /* first whether the two differ, and then whether the result before GOES and the one after COMES */
} Finishes;

static void finishes_free(Finishes *finishes) {
    mem_free(finishes->slots);
    batch_free(finishes->before);
    batch_free(finishes->after);
    column_release(finishes->times);
    column_release(finishes->starts);
    mem_free(finishes->flags);
}

static bool finish_groups(Context *cx, Snapshot *self, Schedule *schedule, Column *const *arguments,
                          Finishes *finishes) {
    TRY(finishes->slots = mem_alloc(cx, (schedule->count + 1) * sizeof(Slot)));
    size_t count = finishes->count = groups_mark_last(&self->groups, schedule, STEP_FINISH, finishes->slots);
    size_t width = self->results.count;
    TRY((finishes->before = batch_new(cx, width, count)) && (finishes->after = batch_new(cx, width, count)));
    TRY((finishes->times = column_new(cx, TYPE(TIMESTAMP), count)) &&
        (finishes->starts = column_new(cx, TYPE(TIMESTAMP), count)) && (finishes->flags = mem_zalloc(cx, count)));
    TRY(groups_run(cx, &self->groups, arguments, schedule->steps, schedule->count, count, finishes->after->columns));
    Column **before = finishes->before->columns, **after = finishes->after->columns;
    TRY(members_exchange(cx, &self->results, &self->groups.records, finishes->slots, after, count, before));
    for (size_t c = 0; c < width; c++) column_mark_different(before[c], after[c], NULL, count, finishes->flags);
    return true;
}

/* Masks in place of branches, which would go either way at random. */
ALWAYS_INLINE void show(const Snapshot *self, const Schedule *schedule, const Finishes *finishes, bool all_finish) {
    const Step *steps = schedule->steps;
    const Tick *times = schedule->times;
    uint8_t *restrict flags = finishes->flags;
    Tick *restrict ends = finishes->times->ints, *restrict starts = finishes->starts->ints;
    char *records = self->groups.records.items;
    /* Rows that never leave are not counted, as there may be more than a counter holds. */
    uint32_t count_mask = self->op.plan->inputs[0].plan->duration == TICK_MAX ? 0 : UINT32_MAX;
    for (size_t i = 0, at = 0, count = schedule->count, stride = self->groups.records.stride; i < count; i++) {
        Shown *shown = (Shown *)(records + steps[i].slot * stride);
        uint32_t rows = shown->rows = (shown->rows & count_mask) + (steps[i].actions & STEP_ADD) * 2 - 1;
        if (!all_finish && !(steps[i].actions & STEP_FINISH)) continue;
        uint32_t was = shown->is_shown, is = rows != 0;
        Tick changed = -(Tick)(flags[at] | (was ^ is)), since = starts[at] = shown->since;
        if (!all_finish) ends[at] = times[i];
        shown->since = since ^ ((since ^ times[i]) & changed);
        shown->is_shown = (uint8_t)is;
        flags[at++] = (uint8_t)((was * GOES + is * COMES) & changed);
    }
    if (all_finish) memcpy(ends, times, schedule->count * sizeof *times);
}

static Column *pick(Context *cx, Column *column, const Row *places, size_t count) {
    return places ? column_gather(cx, column, places, count) : column_retain(column);
}

/* The keys of `slots`, and the rows of `results` at `places`, or all of them where that is NULL. */
static Batch *pick_results(Context *cx, const Snapshot *self, const Slot *slots, const Batch *results,
                           const Row *places, size_t count) {
    const RowStore *keys = &self->groups.keys.keys;
    AUTO_BATCH Batch *out = batch_new(cx, self->op.plan->columns.count, count);
    TRY(out && row_store_gather(cx, keys, slots, count, out->columns));
    for (size_t c = 0; c < results->width; c++)
        TRY(out->columns[keys->width + c] = pick(cx, results->columns[c], places, count));
    return MOVE(out);
}

static bool emit_intervals(Context *cx, Snapshot *self, const Finishes *finishes) {
    const uint8_t *flags = finishes->flags;
    Slot *slots = finishes->slots;
    size_t count = finishes->count;
    uint8_t all = GOES;
    for (size_t i = 0; i < count; i++) all &= flags[i];
    AUTO_FREE Row *places = NULL;
    if (!all) {
        TRY(places = mem_alloc(cx, count * sizeof *places));
        count = 0;
        for (size_t i = 0, end = finishes->count; i < end; i++) {
            places[count] = (Row)i;
            slots[count] = slots[i];
            count += flags[i] & GOES;
        }
    }
    AUTO_COLUMN Column *starts = pick(cx, finishes->starts, places, count);
    AUTO_COLUMN Column *ends = pick(cx, finishes->times, places, count);
    Batch *out = starts && ends ? pick_results(cx, self, slots, finishes->before, places, count) : NULL;
    return out && operator_emit_intervals(cx, &self->op, out, starts, ends);
}

static bool emit_changes(Context *cx, Snapshot *self, const Finishes *finishes) {
    size_t room = 2 * finishes->count + 1, count = 0;
    AUTO_COLUMN Column *times = column_new(cx, TYPE(TIMESTAMP), room);
    AUTO_COLUMN Column *diffs = column_new(cx, TYPE(BIGINT), room);
    AUTO_FREE Row *places = mem_alloc(cx, 2 * room * sizeof *places);
    AUTO_BATCH Batch *results = batch_concat(cx, (Batch *[]){finishes->before, finishes->after}, 2);
    TRY(times && diffs && places && results);
    Slot *restrict slots = places + room;
    Tick *restrict when = times->ints, *restrict signs = diffs->ints;
    const Tick *instants = finishes->times->ints;
    for (size_t i = 0, end = finishes->count; i < end; i++) {
        for (size_t comes = 0, flags = finishes->flags[i]; comes < 2; comes++) {
            places[count] = (Row)(i + comes * end);
            slots[count] = finishes->slots[i];
            when[count] = instants[i];
            signs[count] = comes ? 1 : -1;
            count += flags >> comes & 1;
        }
    }
    Batch *out = pick_results(cx, self, slots, results, places, count);
    TRY(out);
    times->length = diffs->length = count;
    out->time = MOVE(times);
    out->diff = MOVE(diffs);
    return operator_emit(cx, &self->op, out);
}

static bool run_schedule(Context *cx, Snapshot *self, Schedule *schedule, Column *const *arguments) {
    if (schedule->count == 0) return true;
    CLEANUP(finishes_free) Finishes finishes = {0};
    TRY(groups_fit(cx, &self->groups) && finish_groups(cx, self, schedule, arguments, &finishes));
    if (finishes.count == schedule->count) {
        show(self, schedule, &finishes, true);
    } else {
        show(self, schedule, &finishes, false);
    }
    TRY(self->op.plan->gives_intervals ? emit_intervals(cx, self, &finishes) : emit_changes(cx, self, &finishes));
    return key_table_sweep(cx, &self->groups.keys, &shown_at(self, 0)->rows, self->groups.records.stride);
}

/* The last results of some groups, with when each began as its time. */
static Batch *read_results(Context *cx, const Snapshot *self, const Slot *slots, size_t count) {
    AUTO_BATCH Batch *results = batch_new(cx, self->results.count, count);
    TRY(results && (results->time = column_new(cx, TYPE(TIMESTAMP), count)));
    for (size_t i = 0; i < count; i++) results->time->ints[i] = shown_at(self, slots[i])->since;
    for (size_t c = 0; c < results->width; c++)
        TRY(results->columns[c] = member_read(cx, &self->results.items[c], &self->groups.records, slots, count));
    return MOVE(results);
}

static Slot *list_shown(Context *cx, const Snapshot *self, size_t *count) {
    size_t limit = self->groups.records.limit;
    Slot *slots = mem_alloc(cx, (limit + 1) * sizeof *slots);
    *count = 0;
    for (Slot slot = 0; slots && slot < limit; slot++) {
        slots[*count] = slot;
        *count += shown_at(self, slot)->is_shown;
    }
    return slots;
}

static bool emit_open_intervals(Context *cx, Snapshot *self) {
    size_t count;
    AUTO_FREE Slot *slots = list_shown(cx, self, &count);
    AUTO_BATCH Batch *results = slots ? read_results(cx, self, slots, count) : NULL;
    AUTO_COLUMN Column *ends = column_repeat(cx, TYPE(TIMESTAMP), &(Value){.integer = TICK_MAX}, count);
    TRY(results && ends);
    Batch *out = pick_results(cx, self, slots, results, NULL, count);
    return out && operator_emit_intervals(cx, &self->op, out, results->time, ends);
}

static bool run_without_keeping(Context *cx, Snapshot *self, size_t most) {
    AUTO_BATCH Batch *batch = NULL;
    self->op.watermark = inlet_reach(&self->op.inlets[0], most);
    TRY(inlet_take_before(cx, &self->op.inlets[0], self->op.watermark, &batch));
    if (!batch) return true;
    TRY(groups_intern(cx, &self->groups, batch) && schedule_reset(cx, &self->direct, batch->count));
    for (size_t i = 0; i < batch->count; i++) {
        uint32_t action = batch->diff && batch->diff->ints[i] < 0 ? STEP_REMOVE : STEP_ADD;
        schedule_add(&self->direct, batch->time->ints[i], (Step){self->groups.slots[i], (Row)i, action});
    }
    return run_schedule(cx, self, &self->direct, batch->columns + arguments_at(&self->op.plan->inputs[0]));
}

static bool snapshot_step(Context *cx, Operator *op) {
    Snapshot *self = (Snapshot *)op;
    Timeline *timeline = &self->timeline;
    size_t most = records_pace(&self->groups.records, op->batch_rows);
    if (self->keeps_rows) {
        TRY(timeline_step(cx, timeline, op, most) &&
            run_schedule(cx, self, &timeline->schedule, timeline->rows.columns));
    } else {
        TRY(run_without_keeping(cx, self, most));
    }
    return op->watermark != TICK_MAX || !op->plan->gives_intervals || emit_open_intervals(cx, self);
}

static bool snapshot_save(Context *cx, Operator *op, Saved *saved) {
    Snapshot *self = (Snapshot *)op;
    AUTO_VEC HeldRows listed = {0};
    for (size_t slot = 0; slot < self->groups.records.limit; slot++)
        self->groups.of_slot[slot].rows = shown_at(self, slot)->rows;
    size_t count;
    AUTO_FREE Slot *slots = list_shown(cx, self, &count);
    TRY(slots && groups_save(cx, &self->groups, saved, &listed) &&
        saved_put(cx, saved, read_results(cx, self, slots, count)));
    return !self->keeps_rows || timeline_save(cx, &self->timeline, saved);
}

static bool snapshot_restore(Context *cx, Operator *op, Saved *saved) {
    Snapshot *self = (Snapshot *)op;
    AUTO_VEC HeldRows listed = {0};
    TRY(groups_restore(cx, &self->groups, saved, &listed));
    const Batch *results = saved_take(saved);
    AUTO_FREE Slot *slots = mem_alloc(cx, listed.count * sizeof *slots);
    TRY(slots);
    for (size_t at = 0; at < listed.count; at++) {
        Shown *shown = shown_at(self, slots[at] = listed.items[at].slot);
        shown->since = results->time->ints[at];
        shown->rows = (uint32_t)listed.items[at].time;
        shown->is_shown = true;
    }
    for (size_t c = 0; c < results->width; c++)
        TRY(member_write(cx, &self->results.items[c], &self->groups.records, slots, results->columns[c], listed.count));
    return !self->keeps_rows || timeline_restore(cx, &self->timeline, saved);
}

static bool snapshot_holds_before(const Operator *op, Tick time, size_t *cleared) {
    const Snapshot *self = (const Snapshot *)op;
    for (; *cleared < self->groups.records.limit; ++*cleared) {
        if (shown_at(self, *cleared)->is_shown && shown_at(self, *cleared)->since < time) return true;
    }
    return false;
}

const OperatorClass snapshot_aggregate_class = {.size = sizeof(Snapshot),
                                                .step = snapshot_step,
                                                .init = snapshot_init,
                                                .free = snapshot_free,
                                                .save = snapshot_save,
                                                .restore = snapshot_restore,
                                                .holds_before = snapshot_holds_before};
