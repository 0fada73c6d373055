/* Repeats each row as often as its operand says, and numbers the copies from 0. */
#include "exec/operator.h"

typedef struct Series {
    Operator op;
    Batch *held; /* while it is busy */
    size_t row;
    int64_t next; /* of that row's copies */
    Row *parents;
} Series;

static void series_free(Operator *op) {
    Series *self = (Series *)op;
    batch_free(self->held);
    mem_free(self->parents);
}

static size_t list_copies(Series *self, int64_t *numbers) {
    const Column *counts = self->held->columns[operands_at(&self->op.plan->inputs[0])];
    size_t listed = 0;
    for (; self->row < self->held->count; self->row++, self->next = 0) {
        int64_t count = column_is_null(counts, self->row) ? 0 : counts->ints[self->row];
        for (; self->next < count; listed++) {
            if (listed == self->op.batch_rows) return listed;
            self->parents[listed] = (Row)self->row;
            numbers[listed] = self->next++;
        }
    }
    return listed;
}

static bool series_step(Context *cx, Operator *op) {
    Series *self = (Series *)op;
    if (!self->held) TRY(operator_take(cx, op, &self->held));
    if (!self->held) return true;
    AUTO_COLUMN Column *numbers = column_new(cx, TYPE(BIGINT), op->batch_rows);
    TRY(numbers && mem_grow(cx, &self->parents, op->batch_rows));
    numbers->length = list_copies(self, numbers->ints);
    if (numbers->length) {
        Batch *out = operator_carry_rows(cx, op, self->held, self->parents, numbers->length);
        if (out && op->plan->wanted) *operator_created(op, out, 0) = MOVE(numbers);
        TRY(operator_emit(cx, op, out));
    }
    op->is_busy = self->row < self->held->count;
    op->watermark = op->is_busy ? self->held->time->ints[self->row] : inlet_frontier(&op->inlets[0]);
    if (op->is_busy) return true;
    batch_free(MOVE(self->held));
    self->row = 0;
    return true;
}

const OperatorClass series_class = {.size = sizeof(Series), .step = series_step, .free = series_free};
