/* Gives the changes of tables their time. Its input is the stream that they meet, of which only the watermark counts:
 * it stays one tick ahead of that, so it holds nothing back, and a change never reaches an instant that has begun. */
#include "exec/operator.h"

static bool follow_step(Context *cx, Operator *op) {
    Inlet *pace = &op->inlets[0];
    inlet_free(pace);
    Tick next = tick_after(pace->watermark);
    if (pace->watermark == TICK_MIN || next <= op->watermark) return true;
    for (;;) {
        AUTO_BATCH Batch *changes = NULL;
        Tick ignored;
        TRY(op->cursor->next(op->cursor, cx, op->batch_rows, &changes, &ignored));
        if (!changes) break;
        TRY(changes->time = column_repeat(cx, TYPE(TIMESTAMP), &(Value){.integer = op->watermark}, changes->count));
        TRY(operator_emit(cx, op, MOVE(changes)));
    }
    op->watermark = next;
    return true;
}

const OperatorClass follow_class = {.size = sizeof(Operator), .step = follow_step};
