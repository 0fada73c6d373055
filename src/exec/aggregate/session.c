/* Sessions. Each event holds its group open for the gap, and the session ends when the last of them lets go. */
#include "exec/aggregate/groups.h"

/* The start of a group's record. */
typedef struct Open {
    Tick since;
    uint32_t events; /* of the last gap */
} Open;

typedef struct Session {
    Operator op;
    Groups groups;
    Expiry expiry;
    Schedule schedule;
} Session;

static Open *open_at(const Session *self, size_t slot) {
    return (Open *)(self->groups.records.items + slot * self->groups.records.stride);
}

static bool session_init(Context *cx, Operator *op) {
    records_add_field(&((Session *)op)->groups.records, sizeof(Open));
    return groups_init(cx, &((Session *)op)->groups, op->plan, REMOVAL_NEVER);
}

static void session_free(Operator *op) {
    Session *self = (Session *)op;
    groups_free(&self->groups);
    expiry_free(&self->expiry);
    schedule_free(&self->schedule);
}

static bool schedule_events(Context *cx, Session *self, const Batch *batch, Tick limit) {
    size_t count = batch ? batch->count : 0;
    AUTO_FREE Row *rows = mem_alloc(cx, count * sizeof *rows);
    TRY(rows && (!batch || groups_intern(cx, &self->groups, batch)));
    for (size_t i = 0; i < count; i++) rows[i] = (Row)i;
    Arrivals arrivals = {
        batch ? batch->time->ints : NULL, NULL, self->op.plan->amount, self->groups.slots, rows, count};
    if (batch && tick_add(arrivals.times[count - 1], arrivals.duration) == TICK_MAX) {
        FAIL_AT(cx, WEIR_ERROR_DATA, self->op.plan->span, "overflow: a session would end after the year 2261");
    }
    const Held *due;
    return expiry_push_arrivals(cx, &self->expiry, &arrivals) && expiry_take(cx, &self->expiry, limit, &due, &count) &&
           schedule_merge(cx, &self->schedule, due, count, &arrivals, STEP_ADD);
}

/* Turns the removal that ends a session into its finish, and drops the others. Returns how many ended. */
static size_t find_ends(Session *self, Slot *slots, Tick *starts, Tick *ends) {
    enum { PREFETCH_DISTANCE = 32 };
    Step *steps = self->schedule.steps;
    char *records = self->groups.records.items;
    const Tick *times = self->schedule.times;
    size_t count = self->schedule.count, stride = self->groups.records.stride, kept = 0, ended = 0;
    size_t prefetched =
        records_are_large(&self->groups.records) && count > PREFETCH_DISTANCE ? count - PREFETCH_DISTANCE : 0;
    for (size_t i = 0; i < count; i++) {
        if (i < prefetched) __builtin_prefetch(records + steps[i + PREFETCH_DISTANCE].slot * stride, 1);
        /* Masks in place of branches, which would go either way at random. */
        Slot slot = steps[i].slot;
        Open *open = (Open *)(records + slot * stride);
        uint32_t adds = steps[i].actions & STEP_ADD, before = open->events, after = before + 2 * adds - 1;
        Tick time = times[i], start = open->since;
        open->events = after;
        open->since = start ^ ((start ^ time) & -(Tick)(before == 0));
        slots[ended] = slot;
        starts[ended] = start;
        ends[ended] = time;
        ended += after == 0;
        steps[kept] = (Step){slot, steps[i].row & -adds, adds | ((STEP_FINISH | STEP_CLEAR) & (adds - 1))};
        kept += adds | (after == 0);
    }
    self->schedule.count = kept;
    return ended;
}

static bool session_step(Context *cx, Operator *op) {
    Session *self = (Session *)op;
    const PlanInput *input = &op->plan->inputs[0];
    AUTO_BATCH Batch *batch = NULL;
    size_t most = records_pace(&self->groups.records, op->batch_rows);
    Tick arrivals = inlet_reach(&op->inlets[0], most), ends = expiry_reach(&self->expiry, most);
    op->watermark = MIN(arrivals, ends);
    TRY(inlet_take_before(cx, &op->inlets[0], op->watermark, &batch) &&
        schedule_events(cx, self, batch, op->watermark));
    size_t room = self->schedule.count;
    if (room == 0) return true;
    AUTO_BATCH Batch *out = operator_new_batch(cx, op, room);
    AUTO_COLUMN Column *starts = column_new(cx, TYPE(TIMESTAMP), room);
    AUTO_FREE Slot *slots = mem_alloc(cx, room * sizeof *slots);
    TRY(out && starts && slots);
    out->count = out->time->length = starts->length = find_ends(self, slots, starts->ints, out->time->ints);
    TRY(row_store_gather(cx, &self->groups.keys.keys, slots, out->count, out->columns));
    Column *const *arguments = batch ? batch->columns + arguments_at(input) : NULL;
    TRY(groups_run(cx, &self->groups, arguments, self->schedule.steps, self->schedule.count, out->count,
                   out->columns + input->keys.count));
    Column **window_start = operator_created(op, out, 0), **window_end = operator_created(op, out, 1);
    if (window_start) *window_start = MOVE(starts);
    if (window_end) *window_end = column_retain(out->time);
    return operator_emit(cx, op, MOVE(out)) &&
           key_table_sweep(cx, &self->groups.keys, &open_at(self, 0)->events, self->groups.records.stride);
}

static bool session_save(Context *cx, Operator *op, Saved *saved) {
    Session *self = (Session *)op;
    AUTO_VEC HeldRows listed = {0};
    for (size_t slot = 0; slot < self->groups.records.limit; slot++)
        self->groups.of_slot[slot].rows = open_at(self, slot)->events;
    TRY(groups_save(cx, &self->groups, saved, &listed));
    Column *starts = column_new(cx, TYPE(BIGINT), listed.count);
    for (size_t i = 0; starts && i < listed.count; i++) starts->ints[i] = open_at(self, listed.items[i].slot)->since;
    TRY(saved_put_column(cx, saved, starts));
    return expiry_save(cx, &self->expiry, saved, &self->groups.keys, NULL);
}

static bool session_restore(Context *cx, Operator *op, Saved *saved) {
    Session *self = (Session *)op;
    AUTO_VEC HeldRows listed = {0};
    TRY(groups_restore(cx, &self->groups, saved, &listed));
    const Column *starts = saved_take_column(saved);
    for (size_t i = 0; i < listed.count; i++)
        *open_at(self, listed.items[i].slot) = (Open){starts->ints[i], (uint32_t)listed.items[i].time};
    return expiry_restore(cx, &self->expiry, saved, &self->groups.keys, NULL, &listed);
}

static bool session_holds_before(const Operator *op, Tick time, size_t *cleared) {
    const Session *self = (const Session *)op;
    for (; *cleared < self->groups.keys.keys.limit; ++*cleared) {
        if (open_at(self, *cleared)->events && open_at(self, *cleared)->since < time) return true;
    }
    return false;
}

const OperatorClass session_aggregate_class = {.size = sizeof(Session),
                                               .step = session_step,
                                               .init = session_init,
                                               .free = session_free,
                                               .save = session_save,
                                               .restore = session_restore,
                                               .holds_before = session_holds_before};
