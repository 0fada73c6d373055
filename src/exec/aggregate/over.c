/* Each row beside the aggregates of its frame. It serves OVER, and points that are joined with a sliding aggregate
 * of their own stream. Rows come in the frame's order; peers, which share a position, see each other. */
#include "exec/aggregate/groups.h"
#include "exec/state/chains.h"

typedef struct Over {
    Operator op;
    Groups groups;
    RowStore arguments; /* of the rows in frames that have a bound */
    Expiry expiry;      /* by position */
    Chains recent;      /* FRAME_BY_ROWS */
    Schedule schedule;
    Vec(Row) retired;
    Row *rows;
    Tick rank;
} Over;

static bool is_bounded(const Over *self) {
    return self->op.plan->frame.extent != TICK_MAX;
}

static bool over_init(Context *cx, Operator *op) {
    Over *self = (Over *)op;
    const PlanInput *input = &op->plan->inputs[0];
    TRY(groups_init(cx, &self->groups, op->plan, is_bounded(self) ? REMOVAL_IN_ORDER : REMOVAL_NEVER));
    return input_init_store(cx, input, arguments_at(input), input->reads.count - arguments_at(input), &self->arguments);
}

static void over_free(Operator *op) {
    Over *self = (Over *)op;
    groups_free(&self->groups);
    row_store_free(&self->arguments);
    expiry_free(&self->expiry);
    chains_free(&self->recent);
    schedule_free(&self->schedule);
    vec_free(&self->retired);
    mem_free(self->rows);
}

static bool schedule_by_rows(Context *cx, Over *self, size_t count) {
    TRY(schedule_reset(cx, &self->schedule, 2 * count) && vec_reserve(cx, &self->retired, count));
    if (is_bounded(self)) TRY(chains_reserve(cx, &self->recent, self->groups.keys.keys.limit, self->arguments.limit));
    for (size_t i = 0; i < count; i++) {
        Slot slot = self->groups.slots[i];
        if (is_bounded(self)) {
            if (self->recent.of_slot[slot].count >= self->op.plan->frame.extent) {
                Row oldest = self->retired.items[self->retired.count++] = chains_pop(&self->recent, slot);
                schedule_add(&self->schedule, 0, (Step){slot, oldest, STEP_REMOVE});
            }
            chains_append(&self->recent, slot, self->rows[i]);
        }
        self->groups.of_slot[slot].rows = 1;
        schedule_add(&self->schedule, 0, (Step){slot, self->rows[i], STEP_ADD | STEP_FINISH});
    }
    return true;
}

/* Gives each row a step that finishes it, after all its peers have been added or else before any has. Runs of peers
 * are short and uneven, so their edges are found with no branch. */
static bool finish_with_peers(Context *cx, Over *self, size_t rows) {
    CLEANUP(schedule_free) Schedule changes = self->schedule;
    self->schedule = (Schedule){0};
    size_t count = changes.count;
    AUTO_FREE Row *ends = mem_alloc(cx, (2 * count + 1) * sizeof *ends);
    TRY(ends && schedule_reset(cx, &self->schedule, count + rows + 1));
    Row *added = ends + count; /* before each step */
    const Tick *times = changes.times;
    added[0] = 0;
    for (size_t i = 0; i < count; i++) added[i + 1] = added[i] + (changes.steps[i].actions == STEP_ADD);
    ends[count - 1] = (Row)count;
    for (size_t i = count - 1; i-- > 0;) ends[i] = MIN(ends[i + 1], (Row)(i + 1) | -(Row)(times[i] == times[i + 1]));
    bool is_before = self->op.plan->frame.excludes_peers;
    Step *steps = self->schedule.steps;
    for (Row i = 0, first = 0; i < count; i++) {
        Step step = changes.steps[i];
        size_t finish = step.actions == STEP_ADD ? (is_before ? first : ends[i]) + added[i] : count + rows;
        steps[i + added[is_before ? ends[i] : first]] = step;
        steps[finish] = (Step){step.slot, step.row, STEP_FINISH};
        first = MAX(first, (i + 1) & -(Row)(ends[i] == i + 1));
    }
    self->schedule.count = count + rows;
    return true;
}

static bool schedule_by_position(Context *cx, Over *self, const Tick *positions, size_t count) {
    Arrivals arrivals = {positions, NULL, self->op.plan->frame.extent, self->groups.slots, self->rows, count};
    const Held *due;
    size_t due_count;
    bool has_peers = self->op.plan->frame.excludes_peers || !are_distinct(positions, count);
    TRY(expiry_push_arrivals(cx, &self->expiry, &arrivals));
    TRY(expiry_take(cx, &self->expiry, tick_add(positions[count - 1], 1), &due, &due_count) &&
        vec_reserve(cx, &self->retired, due_count));
    TRY(schedule_merge(cx, &self->schedule, due, due_count, &arrivals, has_peers ? STEP_ADD : STEP_ADD | STEP_FINISH));
    self->retired.count = due_count;
    for (size_t i = 0; i < due_count; i++) self->retired.items[i] = due[i].row;
    return !has_peers || finish_with_peers(cx, self, count);
}

/* A frame by position is counted only when that is asked, since the queue already lists its rows. */
static bool count_rows(Context *cx, Over *self) {
    Groups *groups = &self->groups;
    if (!is_bounded(self) || self->op.plan->frame.unit == FRAME_BY_ROWS) return true;
    AUTO_VEC HeldRows held = {0};
    TRY(expiry_list(cx, &self->expiry, &held));
    memset(groups->of_slot, 0, groups->keys.keys.limit * sizeof(Group));
    FOR_EACH (entry, held) groups->of_slot[entry->slot].rows = 1;
    return true;
}

static bool annotate(Context *cx, Over *self, const Batch *batch, const Tick *positions) {
    const PlanInput *input = &self->op.plan->inputs[0];
    Column *const *arguments = batch->columns + arguments_at(input);
    size_t count = batch->count;
    TRY(groups_intern(cx, &self->groups, batch) && mem_grow(cx, &self->rows, count));
    if (is_bounded(self)) {
        TRY(row_store_add(cx, &self->arguments, arguments, count, self->rows));
        arguments = self->arguments.columns;
    }
    for (size_t i = 0; !is_bounded(self) && i < count; i++) {
        self->rows[i] = (Row)i;
        self->groups.of_slot[self->groups.slots[i]].rows = 1;
    }
    self->retired.count = 0;
    TRY(positions ? schedule_by_position(cx, self, positions, count) : schedule_by_rows(cx, self, count));
    AUTO_BATCH Batch *out = operator_carry(cx, &self->op, batch);
    TRY(out && groups_run(cx, &self->groups, arguments, self->schedule.steps, self->schedule.count, count,
                          out->columns + input->carried));
    TRY(operator_emit(cx, &self->op, MOVE(out)) &&
        row_store_release(cx, &self->arguments, self->retired.items, self->retired.count));
    /* Counting reads every row held, so it waits until the keys are many beside those. */
    if (!key_table_sweep_is_due(&self->groups.keys) || self->groups.keys.keys.count < 2 * self->arguments.count)
        return true;
    return count_rows(cx, self) && groups_sweep(cx, &self->groups);
}

static Column *rank_rows(Context *cx, Over *self, const Batch *batch) {
    const PlanInput *input = &self->op.plan->inputs[0];
    Column *const *order = batch->columns + operands_at(input);
    AUTO_FREE uint8_t *differs = mem_zalloc(cx, batch->count);
    Column *ranks = differs ? column_new(cx, TYPE(BIGINT), batch->count) : NULL;
    TRY(ranks);
    columns_mark_different_from_next(&batch->time, 1, batch->count, differs);
    columns_mark_different_from_next(order, input->operands.count, batch->count, differs);
    Tick rank = self->rank + 1;
    for (size_t i = 0; i < batch->count; rank += differs[i++]) ranks->ints[i] = rank;
    self->rank = rank;
    return ranks;
}

static Column *ascending(Context *cx, const Column *values, SortKey order) {
    Column *positions = column_new(cx, TYPE(BIGINT), values->length);
    for (size_t i = 0; positions && i < values->length; i++) {
        Tick position = order.descending ? ~values->ints[i] : values->ints[i];
        if (column_is_null(values, i)) position = order.nulls_first ? TICK_MIN : TICK_MAX;
        positions->ints[i] = MAX(TICK_MIN + 1, MIN(position, TICK_MAX - 1));
    }
    return positions;
}

static bool forget_all(Context *cx, Over *self) {
    Operator op = self->op;
    over_free(&self->op);
    *self = (Over){.op = op};
    return over_init(cx, &self->op);
}

static bool over_step(Context *cx, Operator *op) {
    Over *self = (Over *)op;
    Frame frame = op->plan->frame;
    AUTO_BATCH Batch *batch = NULL;
    TRY(operator_take_instants(cx, op, &batch, &op->watermark));
    if (!batch) return true;
    AUTO_COLUMN Column *positions = NULL;
    if (frame.unit == FRAME_BY_TIME) positions = column_retain(batch->time);
    if (frame.unit == FRAME_BY_VALUE)
        TRY(positions = ascending(cx, batch->columns[operands_at(&op->plan->inputs[0])], op->plan->sort[0]));
    if (frame.unit == FRAME_BY_RANK) TRY(positions = rank_rows(cx, self, batch));
    for (size_t first = 0, end; first < batch->count; first = end) {
        size_t most =
            op->plan->aggregates.count > 1 ? records_pace(&self->groups.records, op->batch_rows) : op->batch_rows;
        end = MIN(batch->count, first + most);
        if (positions) end = instant_end(positions->ints, end - 1, batch->count);
        AUTO_BATCH Batch *part = batch_slice(cx, batch, first, end - first);
        TRY(part && annotate(cx, self, part, positions ? positions->ints + first : NULL));
    }
    return !frame.within_instant || forget_all(cx, self);
}

static bool over_save(Context *cx, Operator *op, Saved *saved) {
    Over *self = (Over *)op;
    AUTO_VEC HeldRows listed = {0};
    TRY(saved_put_int(cx, saved, self->rank) && count_rows(cx, self) && groups_save(cx, &self->groups, saved, &listed));
    TRY(expiry_save(cx, &self->expiry, saved, &self->groups.keys, &self->arguments));
    listed.count = 0;
    TRY(chains_list(cx, &self->recent, self->groups.keys.keys.limit, &listed));
    return saved_put_rows(cx, saved, &self->groups.keys, &self->arguments, listed.items, listed.count);
}

static bool over_restore(Context *cx, Operator *op, Saved *saved) {
    Over *self = (Over *)op;
    KeyTable *keys = &self->groups.keys;
    AUTO_VEC HeldRows listed = {0};
    self->rank = saved_take_int(saved);
    TRY(groups_restore(cx, &self->groups, saved, &listed) &&
        expiry_restore(cx, &self->expiry, saved, keys, &self->arguments, &listed));
    TRY(saved_take_rows(cx, saved, keys, &self->arguments, &listed) &&
        chains_reserve(cx, &self->recent, keys->keys.limit, self->arguments.limit));
    FOR_EACH (entry, listed) chains_append(&self->recent, entry->slot, entry->row);
    return true;
}

const OperatorClass over_class = {.size = sizeof(Over),
                                  .step = over_step,
                                  .init = over_init,
                                  .free = over_free,
                                  .save = over_save,
                                  .restore = over_restore};
