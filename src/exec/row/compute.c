/* Operators that run expressions on each row by itself. */
#include "exec/row/evaluate.h"
#include "expr/json.h"

typedef struct Compute {
    Operator op;
    Vec(Program *) programs;
    Row *rows;
} Compute;

static bool add_program(Context *cx, Compute *self, const Expr *expr) {
    TRY(vec_reserve(cx, &self->programs, 1));
    Program *program = evaluate_compile(cx, expr, &self->op.plan->inputs[0].reads, NULL);
    return program && vec_push(cx, &self->programs, program);
}

static bool compute_init(Context *cx, Operator *op) {
    FOR_EACH (expr, op->plan->exprs) TRY(add_program(cx, (Compute *)op, *expr));
    return !op->plan->condition || add_program(cx, (Compute *)op, op->plan->condition);
}

static void compute_free(Operator *op) {
    Compute *self = (Compute *)op;
    FOR_EACH (program, self->programs) program_free(*program);
    vec_free(&self->programs);
    mem_free(self->rows);
}

static bool compute_step(Context *cx, Operator *op) {
    Compute *self = (Compute *)op;
    AUTO_BATCH Batch *input = NULL;
    TRY(operator_take(cx, op, &input));
    if (!input) return true;
    /* Results ride along with the rows, so that they stay aligned when some are rejected. */
    AUTO_BATCH Batch *batch = batch_extend(cx, input, self->programs.count);
    TRY(batch);
    for (size_t i = 0; i < self->programs.count; i++) {
        Column *column;
        TRY(evaluate_value(cx, op, self->programs.items[i], &batch, &column));
        batch->columns[input->width + i] = column;
        if (batch->count == 0) return true;
    }
    Batch *out = operator_carry(cx, op, batch);
    for (size_t i = 0; out && i < self->programs.count; i++) {
        out->columns[op->plan->inputs[0].carried + i] = MOVE(batch->columns[input->width + i]);
    }
    return operator_emit(cx, op, out);
}

const OperatorClass compute_class = {
    .size = sizeof(Compute), .step = compute_step, .init = compute_init, .free = compute_free};

static bool filter_step(Context *cx, Operator *op) {
    Compute *self = (Compute *)op;
    AUTO_BATCH Batch *batch = NULL;
    TRY(operator_take(cx, op, &batch));
    if (!batch) return true;
    size_t count;
    TRY(mem_grow(cx, &self->rows, batch->count) &&
        evaluate_condition(cx, op, self->programs.items[0], batch, self->rows, &count));
    if (count == 0) return true;
    return operator_emit(cx, op,
                         count == batch->count ? MOVE(batch) : operator_carry_rows(cx, op, batch, self->rows, count));
}

const OperatorClass filter_class = {
    .size = sizeof(Compute), .step = filter_step, .init = compute_init, .free = compute_free};

static bool unnest_step(Context *cx, Operator *op) {
    AUTO_BATCH Batch *batch = NULL;
    AUTO_COLUMN Column *elements = NULL;
    AUTO_FREE Row *parents = NULL;
    TRY(operator_take(cx, op, &batch));
    if (!batch) return true;
    TRY(json_elements(cx, batch->columns[operands_at(&op->plan->inputs[0])], op->plan->span, &elements, &parents));
    if (elements->length == 0) return true;
    Batch *out = operator_carry_rows(cx, op, batch, parents, elements->length);
    if (out && op->plan->wanted) *operator_created(op, out, 0) = MOVE(elements);
    return operator_emit(cx, op, out);
}

const OperatorClass unnest_class = {.size = sizeof(Operator), .step = unnest_step};
