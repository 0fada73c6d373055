/* Aggregating the rows alive at each instant. A group is finished once in each instant that touches it, and its
 * last result is kept, so that the operator emits only real changes, or closed intervals. */
#include "exec/aggregate/groups.h"
#include "exec/state/timeline.h"

enum { PREFETCH_DISTANCE = 16 };

typedef struct Shown {
    Tick since; /* when its result last changed */
    uint32_t rows;
    uint32_t is_shown; /* it had rows when it was last finished */
} Shown;

/* The groups that a schedule finishes, in order, with what each showed before and shows now. */
typedef struct Finishes {
    Slot *slots;
    Batch *before, *after;
    uint8_t *differs;
} Finishes;

static void finishes_free(Finishes *finishes) {
    mem_free(finishes->slots);
    batch_free(finishes->before);
    batch_free(finishes->after);
    mem_free(finishes->differs);
}

typedef struct Snapshot {
    Operator op;
    Groups groups;
    Timeline timeline; /* unused where rows need not be kept: for changes, and for events that never end */
    bool keeps_rows;
    Schedule direct;
    RowStore results; /* by slot */
    Shown *shown;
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
}

static bool fit(Context *cx, Snapshot *self) {
    size_t limit = self->groups.keys.keys.limit;
    return groups_fit(cx, &self->groups) && mem_grow(cx, &self->shown, limit) &&
           row_store_reserve(cx, &self->results, limit);
}

static bool finish_groups(Context *cx, Snapshot *self, Schedule *schedule, Column *const *arguments,
                          Finishes *finishes) {
    size_t count = groups_mark_last(&self->groups, schedule, STEP_FINISH), width = self->results.width;
    TRY((finishes->before = batch_new(cx, width, count)) && (finishes->after = batch_new(cx, width, count)));
    TRY((finishes->slots = mem_alloc(cx, (count + 1) * sizeof(Slot))) &&
        (finishes->differs = mem_zalloc(cx, count + 1)));
    TRY(groups_run(cx, &self->groups, arguments, schedule->steps, schedule->count, count, finishes->after->columns));
    Slot *restrict slots = finishes->slots;
    const Step *steps = schedule->steps;
    for (size_t i = 0, at = 0, end = schedule->count; i < end; i++) {
        slots[at] = steps[i].slot;
        at += (steps[i].actions & STEP_FINISH) != 0;
    }
    TRY(row_store_exchange(cx, &self->results, slots, finishes->after->columns, count, finishes->before->columns));
    for (size_t c = 0; c < width; c++)
        column_mark_different(finishes->before->columns[c], finishes->after->columns[c], NULL, count,
                              finishes->differs);
    return true;
}

/* What the operator emits, as places among the finishes. For changes, the results after follow those before. */
typedef struct Picks {
    Row *restrict places;
    Slot *restrict slots;
    Tick *restrict times;
    int64_t *restrict extras; /* a change's diff, or an interval's start */
    size_t count;
} Picks;

ALWAYS_INLINE void pick(Picks *picks, size_t place, Slot slot, Tick time, int64_t extra, uint32_t is_picked) {
    picks->places[picks->count] = (Row)place;
    picks->slots[picks->count] = slot;
    picks->times[picks->count] = time;
    picks->extras[picks->count] = extra;
    picks->count += is_picked;
}

ALWAYS_INLINE size_t pick_changed(Snapshot *self, const Schedule *schedule, const Finishes *finishes,
                                  bool gives_intervals, Picks picks) {
    const Step *steps = schedule->steps;
    const Tick *times = schedule->times;
    const uint8_t *differs = finishes->differs;
    Shown *all = self->shown;
    /* Rows that never leave are not counted, as there may be more than a counter holds. */
    uint32_t count_mask = self->op.plan->inputs[0].plan->duration == TICK_MAX ? 0 : UINT32_MAX;
    for (size_t i = 0, at = 0, count = schedule->count, after = finishes->after->count; i < count; i++) {
        __builtin_prefetch(&all[steps[MIN(i + PREFETCH_DISTANCE, count - 1)].slot]);
        Slot slot = steps[i].slot;
        Shown *shown = &all[slot];
        uint32_t rows = shown->rows = (shown->rows & count_mask) + (steps[i].actions & STEP_ADD) * 2 - 1;
        if (!(steps[i].actions & STEP_FINISH)) continue;
        uint32_t was = shown->is_shown, is = rows != 0, changed = differs[at] | (was ^ is);
        Tick time = times[i], since = shown->since;
        pick(&picks, at, slot, time, gives_intervals ? since : -1, changed & was);
        if (!gives_intervals) pick(&picks, after + at, slot, time, 1, changed & is);
        shown->since = since ^ ((since ^ time) & -(int64_t)changed);
        shown->is_shown = is;
        at++;
    }
    return picks.count;
}

static bool emit_picks(Context *cx, Snapshot *self, Picks picks, const Batch *results, Column *times, Column *extras) {
    const RowStore *keys = &self->groups.keys.keys;
    AUTO_BATCH Batch *out = batch_new(cx, self->op.plan->columns.count, picks.count);
    TRY(out && row_store_gather(cx, keys, picks.slots, picks.count, out->columns));
    bool is_whole = are_adjacent(picks.places, picks.count);
    for (size_t c = 0; c < results->width; c++) {
        Column *column = results->columns[c];
        TRY(out->columns[keys->width + c] = is_whole ? column_slice(cx, column, picks.places[0], picks.count)
                                                     : column_gather(cx, column, picks.places, picks.count));
    }
    times->length = extras->length = picks.count;
    if (self->op.plan->gives_intervals) return operator_emit_intervals(cx, &self->op, MOVE(out), extras, times);
    out->time = column_retain(times);
    out->diff = column_retain(extras);
    return operator_emit(cx, &self->op, MOVE(out));
}

static bool run_schedule(Context *cx, Snapshot *self, Schedule *schedule, Column *const *arguments) {
    if (schedule->count == 0) return true;
    CLEANUP(finishes_free) Finishes finishes = {0};
    TRY(fit(cx, self) && finish_groups(cx, self, schedule, arguments, &finishes));
    bool gives_intervals = self->op.plan->gives_intervals;
    size_t room = (gives_intervals ? 1 : 2) * finishes.after->count;
    AUTO_COLUMN Column *times = column_new(cx, TYPE(TIMESTAMP), room);
    AUTO_COLUMN Column *extras = column_new(cx, gives_intervals ? TYPE(TIMESTAMP) : TYPE(BIGINT), room);
    AUTO_FREE Row *places = mem_alloc(cx, 2 * room * sizeof *places);
    AUTO_BATCH Batch *results =
        gives_intervals ? MOVE(finishes.before) : batch_concat(cx, (Batch *[]){finishes.before, finishes.after}, 2);
    TRY(times && extras && places && results);
    Picks picks = {places, places + room, times->ints, extras->ints, 0};
    picks.count = gives_intervals ? pick_changed(self, schedule, &finishes, true, picks)
                                  : pick_changed(self, schedule, &finishes, false, picks);
    return emit_picks(cx, self, picks, results, times, extras) &&
           key_table_sweep(cx, &self->groups.keys, &self->shown->rows, sizeof(Shown));
}

static bool emit_open_intervals(Context *cx, Snapshot *self) {
    size_t room = self->results.limit;
    AUTO_COLUMN Column *ends = column_new(cx, TYPE(TIMESTAMP), room);
    AUTO_COLUMN Column *starts = column_new(cx, TYPE(TIMESTAMP), room);
    AUTO_FREE Row *places = mem_alloc(cx, 2 * room * sizeof *places);
    TRY(ends && starts && places);
    Picks picks = {places, places + room, ends->ints, starts->ints, 0};
    for (Slot slot = 0; slot < room; slot++)
        pick(&picks, picks.count, slot, TICK_MAX, self->shown[slot].since, self->shown[slot].is_shown);
    AUTO_BATCH Batch *results = batch_new(cx, self->results.width, picks.count);
    return results && row_store_gather(cx, &self->results, picks.slots, picks.count, results->columns) &&
           emit_picks(cx, self, picks, results, ends, starts);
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
    return run_schedule(cx, self, &self->direct, batch->columns + arguments_at(&self->op.plan->inputs[0]));
}

static bool snapshot_step(Context *cx, Operator *op) {
    Snapshot *self = (Snapshot *)op;
    Timeline *timeline = &self->timeline;
    if (self->keeps_rows) {
        TRY(timeline_step(cx, timeline, op, &op->watermark) &&
            run_schedule(cx, self, &timeline->schedule, timeline->rows.columns));
    } else {
        TRY(run_without_keeping(cx, self));
    }
    return op->watermark != TICK_MAX || !op->plan->gives_intervals || emit_open_intervals(cx, self);
}

static bool snapshot_save(Context *cx, Operator *op, Saved *saved) {
    Snapshot *self = (Snapshot *)op;
    AUTO_VEC HeldRows listed = {0};
    for (size_t slot = 0; slot < self->results.limit; slot++) self->groups.of_slot[slot].rows = self->shown[slot].rows;
    TRY(groups_save(cx, &self->groups, saved, &listed));
    FOR_EACH (entry, listed) entry->time = self->shown[entry->slot].since;
    TRY(saved_put_rows(cx, saved, NULL, &self->results, listed.items, listed.count));
    return !self->keeps_rows || timeline_save(cx, &self->timeline, saved);
}

static bool snapshot_restore(Context *cx, Operator *op, Saved *saved) {
    Snapshot *self = (Snapshot *)op;
    AUTO_VEC HeldRows listed = {0};
    TRY(groups_restore(cx, &self->groups, saved, &listed) && fit(cx, self));
    const Batch *results = saved_take(saved);
    for (Row at = 0; at < listed.count; at++) {
        Held group = listed.items[at];
        self->shown[group.slot] = (Shown){results->time->ints[at], (uint32_t)group.time, 1};
        TRY(row_store_write(cx, &self->results, &group.slot, results->columns, &at, 1));
    }
    return !self->keeps_rows || timeline_restore(cx, &self->timeline, saved);
}

static bool snapshot_holds_before(const Operator *op, Tick time, size_t *cleared) {
    const Snapshot *self = (const Snapshot *)op;
    for (; *cleared < self->results.limit; ++*cleared) {
        if (self->shown[*cleared].is_shown && self->shown[*cleared].since < time) return true;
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
