/* TUMBLE, HOP and RSTREAM in general. A row is held once, and emitted for each window that it overlaps when time
 * has passed that window's end. Windows without rows are leapt over.
 * A relation's rows must differ in their keys while they are alive, and removals come first within an instant. */
#include "exec/operator.h"

typedef struct Stretch {
    Tick start, end;
} Stretch;

typedef struct Expand {
    Operator op;
    RowStore rows;
    Stretch *lifetimes; /* for each row */
    Vec(Row) order;     /* the rows that began before the last window ended, as they came */
    Vec(Row) waiting;   /* the others, from `waiting_head` on */
    size_t waiting_head;
    int64_t window; /* the first that has not been emitted */

    size_t next, kept; /* while a window is being emitted: how far through `order`, and how many stay */
    Vec(Row) leaving;

    KeyTable keys;
    uint32_t *alive; /* for each slot, its row plus one */
} Expand;

static bool expand_init(Context *cx, Operator *op) {
    Expand *self = (Expand *)op;
    const PlanInput *input = &op->plan->inputs[0];
    self->window = INT64_MIN;
    return input_init_store(cx, input, 0, input->carried, &self->rows) &&
           input_init_keys(cx, input, input->carried, input->keys.count, &self->keys);
}

static void expand_free(Operator *op) {
    Expand *self = (Expand *)op;
    row_store_free(&self->rows);
    mem_free(self->lifetimes);
    vec_free(&self->order);
    vec_free(&self->waiting);
    vec_free(&self->leaving);
    key_table_free(&self->keys);
    mem_free(self->alive);
}

static bool admit(Context *cx, Expand *self, const Batch *batch) {
    AUTO_FREE Row *from = mem_alloc(cx, 2 * batch->count * sizeof *from);
    vec_compact(&self->waiting, &self->waiting_head);
    TRY(from && vec_reserve(cx, &self->waiting, batch->count));
    Slot *slots = from + batch->count;
    Row *rows = self->waiting.items + self->waiting.count;
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        from[count] = (Row)i;
        count += !batch->diff || batch->diff->ints[i] > 0;
    }
    TRY(row_store_allocate(cx, &self->rows, count, rows) &&
        row_store_write(cx, &self->rows, rows, batch->columns, from, count));
    TRY(mem_grow(cx, &self->lifetimes, self->rows.limit));
    self->waiting.count += count;
    for (size_t i = 0; i < count; i++) {
        self->lifetimes[rows[i]] =
            (Stretch){batch->time->ints[from[i]], batch->diff ? TICK_MAX : batch_end(batch, from[i])};
    }
    if (!batch->diff) return true;
    TRY(key_table_sweep(cx, &self->keys, self->alive, sizeof *self->alive));
    TRY(key_table_intern(cx, &self->keys, batch->columns + self->op.plan->inputs[0].carried, batch->count, slots));
    TRY(mem_grow(cx, &self->alive, self->keys.keys.limit));
    for (size_t i = 0; i < batch->count; i++) {
        uint32_t *alive = &self->alive[slots[i]];
        if (batch->diff->ints[i] < 0) self->lifetimes[*alive - 1].end = batch->time->ints[i];
        *alive = batch->diff->ints[i] < 0 ? 0 : *rows++ + 1;
    }
    return true;
}

static Tick waiting_start(const Expand *self, size_t at) {
    return at < self->waiting.count ? self->lifetimes[self->waiting.items[at]].start
                                    : inlet_frontier(&self->op.inlets[0]);
}

/* The earliest start that is not open. */
static Tick first_real_start(const Expand *self) {
    size_t low = self->waiting_head, high = self->waiting.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (waiting_start(self, middle) == TICK_MIN) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return waiting_start(self, low);
}

/* The first window that can have rows. A row that has no start counts from the first event on. */
static int64_t next_window(const Expand *self) {
    if (self->order.count) return self->window;
    const Operator *op = &self->op;
    Tick start = waiting_start(self, self->waiting_head);
    if (start == TICK_MIN) start = MIN(first_real_start(self), op->horizon->first);
    if (op->plan->samples) start = MAX(start, op->horizon->first);
    return MAX(self->window, grid_first(&op->plan->grid, start));
}

/* A window beyond the horizon leaves out the open-ended rows, and a relation only tells which those are at its end. */
static bool is_ready(const Expand *self, int64_t window) {
    const Operator *op = &self->op;
    Tick frontier = inlet_frontier(&op->inlets[0]);
    if (self->rows.count == 0 || frontier < grid_end(&op->plan->grid, window)) return false;
    if (op->plan->is_held || grid_start(&op->plan->grid, window) <= op->horizon->last) return true;
    return op->horizon->is_final &&
           (frontier == TICK_MAX || op->plan->samples || op->plan->inputs[0].plan->kind != KIND_RELATION);
}

static bool emit_rows(Context *cx, Expand *self, const Row *rows, size_t count) {
    Operator *op = &self->op;
    const Grid *grid = &op->plan->grid;
    Tick start = grid_start(grid, self->window), end = grid_end(grid, self->window);
    Tick from = op->plan->samples ? start : grid_holds_from(grid, self->window);
    if (count == 0 || from >= end || start >= end) return true;
    AUTO_BATCH Batch *out = batch_new(cx, op->plan->columns.count, count);
    TRY(out && (out->time = column_repeat(cx, TYPE(TIMESTAMP), &(Value){.integer = from}, count)));
    TRY(row_store_gather(cx, &self->rows, rows, count, out->columns));
    out->duration = end - from;
    for (unsigned i = 0; i < 2; i++) {
        Column **bound = operator_created(op, out, i);
        if (bound) TRY(*bound = column_repeat(cx, TYPE(TIMESTAMP), &(Value){.integer = i ? end : start}, count));
    }
    Column **seconds = operator_created(op, out, 2);
    if (seconds) TRY(*seconds = column_new(cx, TYPE(DOUBLE), count));
    for (size_t i = 0; seconds && i < count; i++) {
        Stretch lifetime = self->lifetimes[rows[i]];
        (*seconds)->doubles[i] = (double)(MIN(lifetime.end, end) - MAX(lifetime.start, start)) / TICKS_PER_SECOND;
    }
    return operator_emit(cx, op, MOVE(out));
}

static bool close_window(Context *cx, Expand *self) {
    self->order.count = self->kept;
    self->window++;
    self->next = self->kept = 0;
    TRY(row_store_release(cx, &self->rows, self->leaving.items, self->leaving.count));
    self->leaving.count = 0;
    return true;
}

/* Emits the next batch of the current window, and forgets the rows that reach no later one. */
static bool continue_window(Context *cx, Expand *self) {
    Operator *op = &self->op;
    const Grid *grid = &op->plan->grid;
    Tick (*reaches_from)(const Grid *, int64_t) = op->plan->is_held ? grid_holds_from : grid_start;
    Tick start = reaches_from(grid, self->window), following = reaches_from(grid, self->window + 1);
    bool is_past = !op->plan->is_held && start > op->horizon->last,
         is_last = grid_end(grid, self->window) == TICK_MAX - 1;
    size_t stop = MIN(self->order.count, self->next + op->batch_rows), count = 0;
    AUTO_FREE Row *rows = mem_alloc(cx, (stop - self->next) * sizeof *rows);
    TRY(rows && vec_reserve(cx, &self->leaving, stop - self->next));
    Row *order = self->order.items, *leaving = self->leaving.items;
    size_t kept = self->kept, left = self->leaving.count;
    for (size_t at = self->next; at < stop; at++) {
        Row row = order[at];
        __builtin_prefetch(&self->lifetimes[order[MIN(at + 32, stop - 1)]]);
        Tick end = self->lifetimes[row].end;
        if (is_past && (end == TICK_MAX || op->plan->samples)) end = TICK_MIN;
        rows[count] = order[kept] = leaving[left] = row;
        count += end > start;
        bool stays = end > following && !is_last;
        kept += stays;
        left += !stays;
    }
    self->next = stop;
    self->kept = kept;
    self->leaving.count = left;
    TRY(emit_rows(cx, self, rows, count));
    op->is_busy = self->next < self->order.count;
    return op->is_busy || close_window(cx, self);
}

static bool expand_step(Context *cx, Operator *op) {
    Expand *self = (Expand *)op;
    const Grid *grid = &op->plan->grid;
    int64_t window = next_window(self);
    if (op->is_busy || is_ready(self, window)) {
        op->has_worked = true;
        self->window = window;
        Tick end = grid_end(grid, window);
        for (; self->waiting_head < self->waiting.count &&
               (waiting_start(self, self->waiting_head) < end || end == TICK_MAX - 1);
             self->waiting_head++) {
            TRY(vec_push(cx, &self->order, self->waiting.items[self->waiting_head]));
        }
        TRY(continue_window(cx, self));
    } else {
        AUTO_BATCH Batch *batch = NULL;
        TRY(inlet_take(cx, &op->inlets[0], op->batch_rows, &batch));
        if (batch) TRY(admit(cx, self, batch));
    }
    window = next_window(self);
    Tick holds_from = op->plan->samples ? grid_start(grid, window) : grid_holds_from(grid, window);
    bool has_ended = self->rows.count == 0 && inlet_frontier(&op->inlets[0]) == TICK_MAX;
    bool is_known =
        (op->horizon->first != TICK_MAX || op->horizon->is_final) && inlet_frontier(&op->inlets[0]) > TICK_MIN + 1;
    bool is_over = op->plan->samples && op->horizon->is_final && holds_from > op->horizon->last;
    op->watermark = has_ended || is_over ? TICK_MAX : is_known ? holds_from : TICK_MIN;
    return true;
}

static bool expand_save(Context *cx, Operator *op, Saved *saved) {
    Expand *self = (Expand *)op;
    AUTO_VEC HeldRows rows = {0};
    AUTO_VEC HeldRows keyed = {0};
    AUTO_FREE int64_t *notes = mem_alloc(cx, self->rows.limit * sizeof *notes);
    TRY(notes);
    for (size_t at = 0; at < self->rows.count; at++) {
        Row row = at < self->order.count ? self->order.items[at]
                                         : self->waiting.items[self->waiting_head + at - self->order.count];
        TRY(vec_push(cx, &rows, (Held){self->lifetimes[row].start, 0, row}));
        notes[row] = self->lifetimes[row].end;
    }
    TRY(saved_put_rows(cx, saved, NULL, &self->rows, rows.items, rows.count) &&
        saved_put_notes(cx, saved, notes, &rows));
    for (size_t at = 0; at < rows.count; at++) notes[rows.items[at].row] = (int64_t)at;
    for (Slot slot = 0; slot < self->keys.keys.limit; slot++) {
        if (self->alive[slot]) TRY(vec_push(cx, &keyed, (Held){notes[self->alive[slot] - 1], slot, 0}));
    }
    return saved_put_rows(cx, saved, &self->keys, NULL, keyed.items, keyed.count) &&
           saved_put_int(cx, saved, self->window);
}

static bool expand_restore(Context *cx, Operator *op, Saved *saved) {
    Expand *self = (Expand *)op;
    AUTO_VEC HeldRows rows = {0};
    TRY(saved_take_rows(cx, saved, NULL, &self->rows, &rows) && mem_grow(cx, &self->lifetimes, self->rows.limit));
    const Column *ends = saved_take_column(saved);
    for (size_t at = 0; at < rows.count; at++) {
        TRY(vec_push(cx, &self->waiting, rows.items[at].row));
        self->lifetimes[rows.items[at].row] = (Stretch){rows.items[at].time, ends->ints[at]};
    }
    TRY(saved_take_rows(cx, saved, &self->keys, NULL, &rows) && mem_grow(cx, &self->alive, self->keys.keys.limit));
    FOR_EACH (entry, rows) self->alive[entry->slot] = self->waiting.items[entry->time] + 1;
    self->window = saved_take_int(saved);
    return true;
}

const OperatorClass expand_class = {.size = sizeof(Expand),
                                    .step = expand_step,
                                    .init = expand_init,
                                    .free = expand_free,
                                    .save = expand_save,
                                    .restore = expand_restore};
