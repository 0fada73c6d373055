/* Where rows come from: a cursor, or nothing at all. */
#include "exec/operator.h"

typedef struct ScanOperator {
    Operator op;
    Column *always; /* the time of a table's rows */
} ScanOperator;

static bool stamp_table(Context *cx, ScanOperator *self, Batch *batch) {
    if (!self->always || self->always->length < batch->count) {
        column_release(MOVE(self->always));
        TRY(self->always = column_repeat(cx, TYPE(TIMESTAMP), &(Value){.integer = TICK_MIN}, batch->count));
    }
    batch->duration = TICK_MAX;
    return (batch->time = column_slice(cx, self->always, 0, batch->count));
}

static bool scan_step(Context *cx, Operator *op) {
    AUTO_BATCH Batch *batch = NULL;
    TRY(op->cursor->next(op->cursor, cx, op->batch_rows, &batch, &op->watermark));
    if (!batch) return true;
    op->has_worked = true;
    if (!batch->time) TRY(stamp_table(cx, (ScanOperator *)op, batch));
    return operator_emit(cx, op, MOVE(batch));
}

static void scan_free(Operator *op) {
    column_release(((ScanOperator *)op)->always);
}

const OperatorClass scan_class = {.size = sizeof(ScanOperator), .step = scan_step, .free = scan_free};

static bool one_row_step(Context *cx, Operator *op) {
    Batch *batch = operator_new_batch(cx, op, 1);
    TRY(batch);
    batch->time->ints[0] = TICK_MIN;
    op->watermark = TICK_MAX;
    return operator_emit(cx, op, batch);
}

const OperatorClass one_row_class = {.size = sizeof(Operator), .step = one_row_step};
