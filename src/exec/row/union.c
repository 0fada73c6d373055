/* Operators that pass rows on under new column names, from one input or two. */
#include "exec/operator.h"

static bool share_step(Context *cx, Operator *op) {
    Batch *batch;
    TRY(operator_take(cx, op, &batch));
    return !batch || operator_emit(cx, op, batch);
}

const OperatorClass share_class = {.size = sizeof(Operator), .step = share_step};

static bool union_step(Context *cx, Operator *op) {
    AUTO_BATCH Batch *left = NULL;
    AUTO_BATCH Batch *right = NULL;
    TRY(inlets_take_merged(cx, &op->inlets[0], &op->inlets[1], op->batch_rows, &left, &right));
    op->watermark = MIN(inlet_frontier(&op->inlets[0]), inlet_frontier(&op->inlets[1]));
    if (left && right) return operator_emit(cx, op, batch_merge(cx, left, right));
    return !(left || right) || operator_emit(cx, op, left ? MOVE(left) : MOVE(right));
}

const OperatorClass union_class = {.size = sizeof(Operator), .step = union_step};
