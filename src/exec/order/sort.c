/* Sorting within each instant, and top-k where the rows of an instant share their lifetime. A table is one instant. */
#include "exec/order/sort_keys.h"

typedef struct Sort {
    Operator op;
    SortKey *keys;
    size_t trim_at; /* under a limit, a long instant is cut down when this many rows wait */
} Sort;

static bool sort_init(Context *cx, Operator *op) {
    Sort *self = (Sort *)op;
    self->trim_at = 8 * op->batch_rows;
    return (self->keys = sort_keys_new(cx, op->plan));
}

static void sort_free(Operator *op) {
    mem_free(((Sort *)op)->keys);
}

/* Copies the top of each partition of the sorted rows to `out`, which does not lie after them. */
static size_t keep_top(const Sort *self, const Batch *batch, const Row *rows, size_t count, Limit limit, Row *out) {
    size_t partition_keys = self->op.plan->inputs[0].keys.count, kept = 0;
    int64_t rank = 0, stop = tick_add(limit.count, limit.offset);
    Row previous = 0;
    bool previous_kept = false;
    for (size_t i = 0; i < count; i++, rank++) {
        Row row = rows[i];
        if (i && rows_compare(batch->columns, self->keys, partition_keys, previous, row)) rank = 0;
        bool ties = rank >= stop && rank && previous_kept && limit.tie_keys &&
                    !rows_compare(batch->columns, self->keys + partition_keys, limit.tie_keys, previous, row);
        previous_kept = rank < stop || ties;
        previous = row;
        if (previous_kept && rank >= limit.offset) out[kept++] = row;
    }
    return kept;
}

static bool order_rows(Context *cx, const Sort *self, const Batch *batch, Limit limit, Row *rows, size_t *count) {
    const PlanInput *input = &self->op.plan->inputs[0];
    for (size_t i = 0; i < batch->count; i++) rows[i] = (Row)i;
    *count = 0;
    for (size_t first = 0, end; first < batch->count; first = end) {
        end = instant_end(batch->time->ints, first, batch->count);
        TRY(rows_sort_on_threads(cx, self->op.options->threads, batch->columns, self->keys,
                                 input->keys.count + input->operands.count, rows + first, end - first));
        bool keeps_all = limit.count == INT64_MAX && !limit.offset;
        *count += keeps_all ? end - first : keep_top(self, batch, rows + first, end - first, limit, rows + *count);
    }
    return true;
}

/* Puts back only those rows of an unfinished instant that can still make the top. */
static bool trim(Context *cx, Sort *self) {
    Inlet *inlet = &self->op.inlets[0];
    Limit limit = self->op.plan->limit;
    AUTO_BATCH Batch *batch = NULL;
    AUTO_FREE Row *rows = mem_alloc(cx, inlet->rows * sizeof *rows);
    size_t count;
    TRY(rows && inlet_take_before(cx, inlet, TICK_MAX, &batch));
    TRY(order_rows(cx, self, batch, (Limit){.count = tick_add(limit.count, limit.offset), .tie_keys = limit.tie_keys},
                   rows, &count));
    self->trim_at = MAX(self->trim_at, 4 * count);
    if (count == 0) return true;
    Batch *top = batch_gather(cx, batch, rows, count);
    return top && inlet_push(cx, inlet, top);
}

static bool sort_step(Context *cx, Operator *op) {
    Sort *self = (Sort *)op;
    AUTO_BATCH Batch *batch = NULL;
    TRY(operator_take_instants(cx, op, &batch, &op->watermark));
    if (!batch) return op->plan->limit.count == INT64_MAX || op->inlets[0].rows < self->trim_at || trim(cx, self);
    AUTO_FREE Row *rows = mem_alloc(cx, batch->count * sizeof *rows);
    size_t count;
    TRY(rows && order_rows(cx, self, batch, op->plan->limit, rows, &count));
    return operator_emit(cx, op, operator_carry_rows(cx, op, batch, rows, count));
}

const OperatorClass sort_class = {.size = sizeof(Sort), .step = sort_step, .init = sort_init, .free = sort_free};
