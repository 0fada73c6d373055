/* Operators that show a row's place in time, or among the rows, as columns. */
#include "exec/operator.h"

static bool stamps_step(Context *cx, Operator *op) {
    AUTO_BATCH Batch *batch = NULL;
    TRY(operator_take(cx, op, &batch));
    if (!batch) return true;
    AUTO_BATCH Batch *out = operator_carry(cx, op, batch);
    TRY(out);
    Column **from = operator_created(op, out, 0), **to = operator_created(op, out, 1),
           **diff = operator_created(op, out, 2);
    if (from) TRY(*from = column_of_bounds(cx, batch->time));
    if (to) {
        AUTO_COLUMN Column *ends = batch_ends(cx, batch);
        TRY(ends && (*to = column_of_bounds(cx, ends)));
    }
    if (diff) *diff = column_retain(batch->diff);
    return operator_emit(cx, op, MOVE(out));
}

const OperatorClass stamps_class = {.size = sizeof(Operator), .step = stamps_step};

/* A row beyond what live inputs have reached so far waits, since the horizon may yet pass it. */
static bool horizon_step(Context *cx, Operator *op) {
    Inlet *inlet = &op->inlets[0];
    Tick after = tick_after(op->horizon->last), reach = inlet_reach(inlet, op->batch_rows);
    AUTO_BATCH Batch *batch = NULL;
    TRY(op->horizon->is_final ? inlet_take(cx, inlet, op->batch_rows, &batch)
                              : inlet_take_before(cx, inlet, MIN(after, reach), &batch));
    op->watermark = inlet_frontier(inlet);
    if (!batch) return true;
    AUTO_BATCH Batch *out = operator_carry(cx, op, batch);
    Column *is_past = out ? column_new(cx, TYPE(BOOLEAN), batch->count) : NULL;
    TRY(is_past);
    size_t within = count_before(batch->time->ints, batch->count, after);
    memset(is_past->ints, 0, within * sizeof(int64_t));
    for (size_t row = within; row < batch->count; row++) is_past->ints[row] = 1;
    *operator_created(op, out, 0) = is_past;
    return operator_emit(cx, op, MOVE(out));
}

const OperatorClass horizon_class = {.size = sizeof(Operator), .step = horizon_step};

typedef struct Counter {
    Operator op;
    int64_t seen;
} Counter;

static bool counter_save(Context *cx, Operator *op, Saved *saved) {
    return saved_put_int(cx, saved, ((Counter *)op)->seen);
}

static bool counter_restore(Context *cx, Operator *op, Saved *saved) {
    (void)cx;
    ((Counter *)op)->seen = saved_take_int(saved);
    return true;
}

static bool count_rows_step(Context *cx, Operator *op) {
    Counter *self = (Counter *)op;
    AUTO_BATCH Batch *batch = NULL;
    TRY(operator_take(cx, op, &batch));
    if (!batch) return true;
    AUTO_BATCH Batch *out = operator_carry(cx, op, batch);
    Column *numbers = out ? column_new(cx, TYPE(BIGINT), batch->count) : NULL;
    TRY(numbers);
    int64_t first = self->seen;
    for (size_t row = 0, count = batch->count; row < count; row++) numbers->ints[row] = first + (int64_t)row;
    self->seen += (int64_t)batch->count;
    *operator_created(op, out, 0) = numbers;
    return operator_emit(cx, op, MOVE(out));
}

const OperatorClass count_rows_class = {
    .size = sizeof(Counter), .step = count_rows_step, .save = counter_save, .restore = counter_restore};

static bool limit_step(Context *cx, Operator *op) {
    Counter *self = (Counter *)op;
    Limit limit = op->plan->limit;
    AUTO_BATCH Batch *batch = NULL;
    TRY(operator_take(cx, op, &batch));
    int64_t stop = tick_add(limit.count, limit.offset), before = self->seen;
    self->seen += batch ? (int64_t)batch->count : 0;
    if (self->seen >= stop) op->watermark = TICK_MAX;
    int64_t first = MAX(before, limit.offset), end = MIN(self->seen, stop);
    return first >= end ||
           operator_emit(cx, op, batch_slice(cx, batch, (size_t)(first - before), (size_t)(end - first)));
}

const OperatorClass limit_class = {
    .size = sizeof(Counter), .step = limit_step, .save = counter_save, .restore = counter_restore};
