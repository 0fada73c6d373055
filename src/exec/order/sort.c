/* Sorting within each instant, and top-k where the rows of an instant share their lifetime. A table is one instant. */
#include "exec/order/sort_keys.h"

typedef struct Sort {
    Operator op;
    SortKey *keys;
    KeyTable partitions;
    size_t trim_at; /* under a limit, a long instant is cut down when this many rows wait */
} Sort;

static bool sort_init(Context *cx, Operator *op) {
    Sort *self = (Sort *)op;
    self->trim_at = 8 * op->batch_rows;
    const PlanInput *input = &op->plan->inputs[0];
    TRY(self->keys = sort_keys_new(cx, op->plan));
    return op->plan->limit.count == INT64_MAX ||
           input_init_keys(cx, input, input->carried, input->keys.count, &self->partitions);
}

static void sort_free(Operator *op) {
    mem_free(((Sort *)op)->keys);
    key_table_free(&((Sort *)op)->partitions);
}

/* By one key. */
ALWAYS_INLINE bool comes_after(const Batch *batch, const SortKey *key, Row a, Row b) {
    const Column *column = batch->columns[key->column];
    if (column_is_null(column, a) || column_is_null(column, b)) return rows_compare(batch->columns, key, 1, a, b) > 0;
    Row left = key->descending ? b : a, right = key->descending ? a : b;
    switch (type_storage(column->type)) {
    case STORAGE_INT: return column->ints[left] > column->ints[right];
    case STORAGE_DOUBLE: return double_compare(column->doubles[left], column->doubles[right]) > 0;
    case STORAGE_TEXT: return text_compare(&column->texts[left], &column->texts[right]) > 0;
    default: return rows_compare(batch->columns, key, 1, a, b) > 0;
    }
}

/* The heap has its worst row first, and `row` takes that one's place. A place that is still free counts as worse
 * than any row. */
#define FREE_PLACE UINT32_MAX
static void replace_worst(const Batch *batch, const SortKey *key, Row *heap, size_t size, Row row) {
    size_t at = 0;
    for (size_t child = 1; child < size; at = child, child = 2 * at + 1) {
        if (child + 1 < size && heap[child] != FREE_PLACE)
            child += heap[child + 1] == FREE_PLACE || comes_after(batch, key, heap[child + 1], heap[child]);
        if (heap[child] != FREE_PLACE && !comes_after(batch, key, heap[child], row)) break;
        heap[at] = heap[child];
    }
    heap[at] = row;
}

/* Before a sort, drops from consecutive rows those that `wanted` earlier ones of their partition beat on the first
 * key alone. Of rows in no particular order, that leaves few. */
static bool drop_beaten(Context *cx, Sort *self, const Batch *batch, size_t wanted, Row *rows, size_t *count) {
    enum { LEAST_ROWS = 64, ROWS_A_PLACE = 4 }; /* for which this saves more than it costs */
    const PlanInput *input = &self->op.plan->inputs[0];
    if (*count < LEAST_ROWS || !wanted || wanted > *count / ROWS_A_PLACE || !input->operands.count) return true;
    AUTO_BATCH Batch *instant = batch_slice(cx, batch, rows[0], *count);
    AUTO_FREE Slot *slots = mem_alloc(cx, *count * sizeof *slots);
    TRY(instant && slots && key_table_intern(cx, &self->partitions, instant->columns + input->carried, *count, slots));
    size_t places = self->partitions.keys.limit * wanted, kept = 0;
    key_table_clear(&self->partitions);
    if (places > *count / ROWS_A_PLACE) return true;
    AUTO_FREE Row *heaps = mem_alloc(cx, places * sizeof *heaps);
    TRY(heaps);
    for (size_t i = 0; i < places; i++) heaps[i] = FREE_PLACE;
    const SortKey *key = &self->keys[input->keys.count];
    for (size_t i = 0, end = *count; i < end; i++) {
        Row *heap = heaps + slots[i] * wanted;
        if (*heap != FREE_PLACE && comes_after(batch, key, rows[i], *heap)) continue;
        replace_worst(batch, key, heap, wanted, rows[i]);
        rows[kept++] = rows[i];
    }
    *count = kept;
    return true;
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

static bool order_rows(Context *cx, Sort *self, const Batch *batch, Limit limit, Row *rows, size_t *count) {
    const PlanInput *input = &self->op.plan->inputs[0];
    for (size_t i = 0; i < batch->count; i++) rows[i] = (Row)i;
    *count = 0;
    for (size_t first = 0, end; first < batch->count; first = end) {
        end = instant_end(batch->time->ints, first, batch->count);
        size_t left = end - first;
        TRY(drop_beaten(cx, self, batch, (size_t)tick_add(limit.count, limit.offset), rows + first, &left));
        TRY(rows_sort_on_threads(cx, self->op.options->threads, batch->columns, self->keys,
                                 input->keys.count + input->operands.count, rows + first, left));
        bool keeps_all = limit.count == INT64_MAX && !limit.offset;
        *count += keeps_all ? left : keep_top(self, batch, rows + first, left, limit, rows + *count);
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
