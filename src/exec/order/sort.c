/* Sorting within each instant, and top-k where the rows of an instant share their lifetime. A table is one instant. */
#include "exec/order/contest.h"
#include "exec/order/sort_keys.h"

typedef struct Sort {
    Operator op;
    SortKey *keys;
    Contest contest;
    size_t trim_at; /* under a limit, a long instant is cut down when this many rows wait */
    size_t sifted;  /* how many waited after the last step */
} Sort;

static bool sort_init(Context *cx, Operator *op) {
    Sort *self = (Sort *)op;
    self->trim_at = 2 * op->batch_rows;
    const PlanInput *input = &op->plan->inputs[0];
    TRY(self->keys = sort_keys_new(cx, op->plan));
    Limit limit = op->plan->limit;
    if (limit.count == INT64_MAX || !input->operands.count) return true;
    return contest_init(cx, &self->contest, input, self->keys[input->keys.count],
                        (size_t)tick_add(limit.count, limit.offset));
}

static void sort_free(Operator *op) {
    mem_free(((Sort *)op)->keys);
    contest_free(&((Sort *)op)->contest);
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

static bool sort_rows(Context *cx, const Sort *self, const Batch *batch, Row *rows, size_t count) {
    const PlanInput *input = &self->op.plan->inputs[0];
    return rows_sort_on_threads(cx, self->op.options->threads, batch->columns, self->keys,
                                input->keys.count + input->operands.count, rows, count);
}

static bool order_instants(Context *cx, Sort *self, const Batch *batch, Row *rows, size_t *count) {
    Limit limit = self->op.plan->limit;
    *count = 0;
    for (size_t first = 0, end; first < batch->count; first = end) {
        end = instant_end(batch->time->ints, first, batch->count);
        size_t left;
        TRY(contest_hold(cx, &self->contest, batch, first, end, rows + first, &left));
        TRY(sort_rows(cx, self, batch, rows + first, left));
        bool keeps_all = limit.count == INT64_MAX && !limit.offset;
        *count += keeps_all ? left : keep_top(self, batch, rows + first, left, limit, rows + *count);
    }
    contest_lower_bars(&self->contest);
    return true;
}

static bool put_back(Context *cx, Inlet *inlet, const Batch *batch, const Row *rows, size_t count) {
    if (count == 0) return true;
    AUTO_BATCH Batch *picked = batch_gather(cx, batch, rows, count);
    /* A copy holds on to none of the other rows' text. */
    Batch *kept = picked ? batch_concat(cx, &picked, 1) : NULL;
    return kept && inlet_push(cx, inlet, kept);
}

/* Leaves only those rows of an unfinished instant that can still make the top. */
static bool trim(Context *cx, Sort *self) {
    Inlet *inlet = &self->op.inlets[0];
    Limit limit = self->op.plan->limit;
    AUTO_BATCH Batch *batch = NULL;
    AUTO_FREE Row *rows = mem_alloc(cx, inlet->rows * sizeof *rows);
    size_t count;
    TRY(rows && inlet_take_before(cx, inlet, TICK_MAX, &batch));
    TRY(contest_hold(cx, &self->contest, batch, 0, batch->count, rows, &count));
    if (count > batch->count / 2) {
        TRY(sort_rows(cx, self, batch, rows, count));
        Limit wanted = {.count = tick_add(limit.count, limit.offset), .tie_keys = limit.tie_keys};
        count = keep_top(self, batch, rows, count, wanted, rows);
    }
    self->trim_at = MAX(self->trim_at, 4 * count);
    return put_back(cx, inlet, batch, rows, count);
}

/* Most rows of a long instant miss the bars that the last trim left, and are never copied. */
static bool sift_newest(Context *cx, Sort *self) {
    Inlet *inlet = &self->op.inlets[0];
    if (!self->contest.bars || inlet->rows <= self->sifted) return true;
    AUTO_BATCH Batch *batch = inlet_take_newest(inlet);
    AUTO_FREE Row *rows = mem_alloc(cx, batch->count * sizeof *rows);
    size_t count;
    TRY(rows && contest_qualify(cx, &self->contest, batch, rows, &count));
    if (count <= batch->count / 2) return put_back(cx, inlet, batch, rows, count);
    /* Rows that come in the opposite of the order all qualify. */
    contest_lower_bars(&self->contest);
    return inlet_push(cx, inlet, MOVE(batch));
}

static bool sort_step(Context *cx, Operator *op) {
    Sort *self = (Sort *)op;
    Inlet *inlet = &op->inlets[0];
    AUTO_BATCH Batch *batch = NULL;
    TRY(operator_take_instants(cx, op, &batch, &op->watermark));
    if (!batch) {
        if (op->plan->limit.count == INT64_MAX) return true;
        TRY(sift_newest(cx, self) && (inlet->rows < self->trim_at || trim(cx, self)));
        self->sifted = inlet->rows;
        return true;
    }
    AUTO_FREE Row *rows = mem_alloc(cx, batch->count * sizeof *rows);
    size_t count;
    TRY(rows && order_instants(cx, self, batch, rows, &count));
    return operator_emit(cx, op, operator_carry_rows(cx, op, batch, rows, count));
}

const OperatorClass sort_class = {.size = sizeof(Sort), .step = sort_step, .init = sort_init, .free = sort_free};
