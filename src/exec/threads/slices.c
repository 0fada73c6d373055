/* Runs a plan over finite streams as slices of time, side by side, so that no row is dealt or merged. Each slice goes
 * on until the next is exact, and their outputs are chained. The caller runs the front slice where it can, and the
 * rows of the others wait.
 *
 * A slice that is not done can always stand in for those after it. So when one of them fails, or does not become
 * exact, or memory runs short, they are dropped, and the query gives the rows or the error that one thread would. */
#include "column/slabs.h"
#include "exec/threads/crew.h"
#include "exec/threads/slice.h"

enum { UNSTOWED_BYTES = 1 << 20, NOBODY = -1 };

typedef struct Slice {
    SliceRun *run; /* NULL before its first turn and after its last */
    SliceState state;
    Inlet output;
    size_t row_bytes; /* of its latest output */
    int thread;       /* that began it or took it over, and has its state in the cache */
    bool is_running, is_done;
} Slice;

typedef struct Slices {
    Operator op;
    Crew crew;
    Slabs *slabs; /* for each thread */
    Slice *slices;
    size_t count; /* less those that were dropped */
    size_t front; /* whose rows are emitted next */
    Error failure;
} Slices;

static bool has_next(const Slices *self, const Slice *slice) {
    return slice + 1 < self->slices + self->count;
}

/* Where its rows end and those of the next begin, or as much as is sure of that. */
static Tick end_of(const Slices *self, const Slice *slice) {
    if (!has_next(self, slice)) return TICK_MAX;
    return slice[1].state.is_exact ? slice[1].state.exact_from : slice->state.next_from;
}

static bool has_reached_end(const Slices *self, const Slice *slice) {
    return slice->run && slice->state.is_exact && slice->state.frontier >= end_of(self, slice);
}

static Slice *first_undone(const Slices *self) {
    Slice *slice = &self->slices[self->front];
    while (slice->is_done && has_next(self, slice)) slice++;
    return slice;
}

/* One that is running is freed when its turn ends. */
static void drop_after(Slices *self, const Slice *last) {
    while (has_next(self, last)) {
        Slice *slice = &self->slices[--self->count];
        inlet_free(&slice->output);
        if (!slice->is_running) slice_free(MOVE(slice->run));
    }
}

/* How much a thread wants a turn at a slice; 0 if it cannot have one. */
static int urgency(const Slices *self, const Slice *slice, int thread) {
    if (slice->is_running || slice->is_done) return 0;
    if (has_reached_end(self, slice)) return !has_next(self, slice) || slice[1].state.is_exact ? 5 : 0;
    if (slice->output.rows * slice->row_bytes > self->op.slicing->most_queued) return 0;
    if (thread == 0 && slice == &self->slices[self->front]) return 4;
    return slice->thread == thread ? 3 : slice->thread == NOBODY ? 2 : 1;
}

static Slice *choose_slice(Slices *self, int thread) {
    Slice *best = NULL;
    int most = 0;
    size_t end = MIN(self->count, self->front + self->op.options->threads + 1);
    for (Slice *slice = &self->slices[self->front]; !self->failure.status && slice < self->slices + end; slice++) {
        int wish = urgency(self, slice, thread);
        if (wish > most) best = slice;
        most = MAX(most, wish);
    }
    return best;
}

static size_t bytes_a_row(const Batch *batch) {
    size_t bytes = 0;
    for (size_t c = 0; c < batch->width; c++) {
        const Column *column = batch->columns[c];
        if (!column_whole(column)->release) bytes += column_bytes(column) - column->length;
    }
    return MAX(bytes / batch->count, sizeof(Tick));
}

typedef struct Turn {
    SliceRun *run;
    SliceState state;
    Slabs *slabs; /* where its rows will wait, if that is for long */
    Batches given;
} Turn;

static bool run_turn(Context *cx, Slices *self, size_t index, Turn *turn) {
    if (!turn->run) TRY(turn->run = slice_open(cx, &self->op, index, crew_options(&self->crew)));
    TRY(slice_turn(cx, turn->run, &turn->given, &turn->state));
    FOR_EACH (batch, turn->given) TRY(!turn->slabs || slabs_stow(cx, turn->slabs, *batch));
    return true;
}

static bool publish(Context *cx, Slice *slice, Turn *turn) {
    slice->state = turn->state;
    if (turn->given.count) slice->row_bytes = bytes_a_row(turn->given.items[0]);
    FOR_EACH (batch, turn->given) TRY(inlet_push(cx, &slice->output, MOVE(*batch)));
    return true;
}

static void finish(Slices *self, Slice *slice) {
    SliceRun *run = MOVE(slice->run);
    slice->is_done = true;
    pthread_mutex_unlock(&self->crew.lock);
    slice_free(run);
    pthread_mutex_lock(&self->crew.lock);
}

static void advance(Context *cx, Slices *self, Slice *slice, int thread) {
    size_t index = (size_t)(slice - self->slices);
    bool waits = index != self->front && slice->output.rows * slice->row_bytes > UNSTOWED_BYTES;
    bool has_room = (self->op.plan->columns.count + BATCH_STAMPS) * SLAB_BYTES <= self->op.slicing->most_queued / 2;
    Turn turn = {.run = slice->run, .slabs = waits && has_room ? &self->slabs[thread] : NULL};
    slice->is_running = true;
    slice->thread = thread;
    pthread_mutex_unlock(&self->crew.lock);
    bool ok = run_turn(cx, self, index, &turn);
    pthread_mutex_lock(&self->crew.lock);
    slice->is_running = false;
    slice->run = turn.run;
    if (!ok && cx->error.status == WEIR_ERROR_CANCELLED) self->failure = cx->error;
    if (index >= self->count) {
        slice_free(MOVE(slice->run));
    } else if (!ok || !publish(cx, slice, &turn)) {
        if (slice == first_undone(self)) self->failure = cx->error;
        drop_after(self, first_undone(self));
    } else if (slice->state.is_hopeless) {
        drop_after(self, slice - 1);
    } else if (memory_used_in_all(cx->memory) > memory_budget(cx->memory) / 2) {
        drop_after(self, first_undone(self));
    }
    batches_free(&turn.given);
}

static bool take_turn(Operator *op, Context *cx, size_t thread) {
    Slices *self = (Slices *)op;
    Slice *slice = choose_slice(self, (int)thread);
    if (!slice) return false;
    bool was_exact = slice->state.is_exact;
    if (has_reached_end(self, slice)) {
        finish(self, slice);
    } else {
        advance(cx, self, slice, (int)thread);
    }
    if (slice->state.is_exact != was_exact) pthread_cond_signal(&self->crew.has_work);
    return true;
}

static bool slices_init(Context *cx, Operator *op) {
    Slices *self = (Slices *)op;
    crew_init(&self->crew, op, take_turn);
    TRY(mem_grow(cx, &self->slices, op->slicing->count) && mem_grow(cx, &self->slabs, op->options->threads));
    for (; self->count < op->slicing->count; self->count++) {
        self->slices[self->count] =
            (Slice){.state = {.frontier = TICK_MIN, .next_from = TICK_MIN}, .thread = self->count ? NOBODY : 0};
    }
    return true;
}

static void slices_free(Operator *op) {
    Slices *self = (Slices *)op;
    crew_free(&self->crew);
    for (Slice *slice = self->slices; slice && slice < self->slices + self->count; slice++) {
        slice_free(slice->run);
        inlet_free(&slice->output);
    }
    for (size_t i = 0; self->slabs && i < op->options->threads; i++) slabs_free(&self->slabs[i]);
    mem_free(self->slabs);
    mem_free(self->slices);
}

/* Takes the next rows that are sure, or moves on to the next slice. Two slices may both have rows before the
 * watermark, where the later one was exact sooner. */
static bool take_front(Context *cx, Slices *self, Batch **batch) {
    Operator *op = &self->op;
    Slice *slice = &self->slices[self->front];
    Tick end = end_of(self, slice);
    while (slice->output.rows && inlet_frontier(&slice->output) < op->watermark) {
        AUTO_BATCH Batch *repeated = NULL;
        TRY(inlet_take_some_before(cx, &slice->output, SIZE_MAX, op->watermark, &repeated));
    }
    TRY(inlet_take_some_before(cx, &slice->output, SIZE_MAX, end, batch));
    Tick frontier = slice->output.rows ? inlet_frontier(&slice->output) : slice->state.frontier;
    op->watermark = MAX(op->watermark, MIN(frontier, end));
    if (*batch || !slice->is_done || !has_next(self, slice)) return true;
    inlet_free(&slice->output);
    self->front++;
    pthread_cond_broadcast(&self->crew.has_work);
    return true;
}

static bool coordinate(Context *cx, Slices *self, Batch **batch) {
    if (self->failure.status) {
        cx->error = self->failure;
        return false;
    }
    size_t front = self->front;
    TRY(take_front(cx, self, batch));
    if (*batch && self->slices[front].thread != 0) pthread_cond_signal(&self->crew.has_work);
    if (*batch || self->front != front || self->op.watermark == TICK_MAX) return true;
    /* The failure of a slice that is dropped is nobody's. */
    Context own = {.memory = cx->memory};
    return take_turn(&self->op, &own, 0) || crew_await(cx, &self->crew);
}

static bool slices_step(Context *cx, Operator *op) {
    Slices *self = (Slices *)op;
    if (!self->crew.workers) TRY(crew_start(cx, &self->crew, MIN(op->options->threads, self->count) - 1));
    Batch *batch = NULL;
    op->has_worked = true;
    pthread_mutex_lock(&self->crew.lock);
    bool ok = coordinate(cx, self, &batch);
    pthread_mutex_unlock(&self->crew.lock);
    return ok && (!batch || operator_emit(cx, op, batch));
}

const OperatorClass slices_class = {
    .size = sizeof(Slices), .step = slices_step, .init = slices_init, .free = slices_free};
