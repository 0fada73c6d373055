/* Reduces a table to few rows on several threads, by an aggregate or a top-k. Each portion of its rows is read,
 * filtered, joined and reduced by a pipeline of its own, so no row passes between threads. The partial results are
 * merged in the order of the portions, so the rows and the first error are those of one thread.
 * The tables that rows are looked up in are this operator's inputs, and each portion indexes them for itself. */
#include <stdatomic.h>

#include "base/thread_pool.h"
#include "exec/threads/portion_jobs.h"

enum {
    SAMPLE_BATCHES = 16,
    PORTION_BATCHES = 64,
    ROWS_PER_RESULT = 8, /* in the sample; with more results, merging would be much of the work */
    ROWS_PER_LOOKUP_ROW = 8,
    LOOKUPS_SHARE = 8, /* of the budget, for all threads' copies */
    MOST_AHEAD = 64,
};

/* What all portions read. */
typedef struct Common {
    Reducing reducing;
    Horizon horizon;
    Batches lookups[2];
    bool is_read_once; /* so a lookup's rows are given away */
} Common;

typedef struct Portions Portions;

typedef struct Portion {
    Task task;
    Context cx;
    Portions *all;
    size_t first, end;
    Batches partials;
    size_t given;
    bool has_failed;
} Portion;

struct Portions {
    Operator op;
    Cursor cursor; /* over the partials */
    Arena arena;
    Common common;
    Job merging;
    size_t size; /* of a portion; 0 until the lookups are complete */
    ThreadPool *pool;
    Pipeline *merger;
    Portion *ring;
    size_t ahead, started, merged;
    _Atomic bool is_closing;
};

/* ---- One portion ---- */

typedef struct LookupCursor {
    Cursor cursor;
    Batches *rows;
    size_t given;
    bool takes;
} LookupCursor;

static bool lookup_next(Cursor *cursor, Context *cx, size_t most, Batch **batch, Tick *watermark) {
    (void)most;
    LookupCursor *self = (LookupCursor *)cursor;
    *batch = NULL;
    *watermark = self->given < self->rows->count ? TICK_MIN : TICK_MAX;
    if (*watermark == TICK_MAX) return true;
    Batch **next = &self->rows->items[self->given++];
    return (*batch = self->takes ? MOVE(*next) : batch_extend(cx, *next, 0));
}

static void lookup_close(Cursor *cursor) {
    mem_free(cursor);
}

static Cursor *lookup_open(Context *cx, Common *common, size_t number) {
    LookupCursor *self = mem_alloc(cx, sizeof *self);
    TRY(self);
    *self = (LookupCursor){{lookup_next, lookup_close}, &common->lookups[number], 0, common->is_read_once};
    return &self->cursor;
}

typedef Vec(Cursor *) Cursors;

static void cursors_close(Cursors *cursors) {
    FOR_EACH (cursor, *cursors) (*cursor)->close(*cursor);
    vec_free(cursors);
}

static bool open_cursors(Context *cx, Common *common, size_t first, size_t end, Cursors *cursors) {
    TRY(vec_reserve(cx, cursors, common->reducing.replays.count));
    size_t lookups = 0;
    FOR_EACH (each, common->reducing.replays) {
        const Replay *replay = *each;
        size_t from = replay ? MIN(first, replay->rows) : 0, to = replay ? MIN(end, replay->rows) : 0;
        TRY(cursors->items[cursors->count] =
                replay ? replay->open(replay, cx, from, to) : lookup_open(cx, common, lookups++));
        cursors->count++;
        first -= from;
        end -= to;
    }
    return true;
}

static void pipeline_cleanup(Pipeline **pipeline) {
    pipeline_free(*pipeline);
}

static bool reduce(Context *cx, Common *common, PipelineOptions options, Portion *portion) {
    CLEANUP(cursors_close) Cursors cursors = {0};
    TRY(open_cursors(cx, common, portion->first, portion->end, &cursors));
    CLEANUP(pipeline_cleanup)
    Pipeline *pipeline = pipeline_new(cx, &common->reducing.job, cursors.items, &common->horizon, options);
    TRY(pipeline);
    Batches *partials = &portion->partials;
    for (Progress progress = PROGRESS_BATCH; progress == PROGRESS_BATCH;
         partials->count += progress == PROGRESS_BATCH) {
        TRY(vec_reserve(cx, partials, 1));
        TRY(pipeline_next(cx, pipeline, &progress, &(size_t){0}, &partials->items[partials->count]));
    }
    return true;
}

static bool stop_if_closing(void *owner, Context *cx) {
    if (((Portions *)owner)->is_closing) FAIL(cx, WEIR_ERROR_CANCELLED, "the query was cancelled");
    return true;
}

static void run_portion(Task *task) {
    Portion *portion = (Portion *)task;
    Portions *all = portion->all;
    PipelineOptions options = {
        .batch_rows = all->op.batch_rows, .cancel = all->op.options->cancel, .pulse = stop_if_closing, .owner = all};
    portion->has_failed = !reduce(&portion->cx, &all->common, options, portion);
}

/* The lookups are not known yet, so the sample keeps every row that would look in them. */
static bool sample_is_reduced(Context *cx, Common *common, size_t batch_rows, bool *is_reduced) {
    FOR_EACH (plan, common->reducing.job.plans) {
        if ((*plan)->op == PLAN_JOIN && (*plan)->join == JOIN_INNER) (*plan)->join = JOIN_LEFT;
    }
    Portion sample = {.end = SAMPLE_BATCHES * batch_rows};
    bool has_run = reduce(cx, common, (PipelineOptions){.batch_rows = batch_rows}, &sample);
    size_t results = 0;
    FOR_EACH (batch, sample.partials) results += (*batch)->count;
    batches_free(&sample.partials);
    *is_reduced = has_run && results <= sample.end / ROWS_PER_RESULT;
    /* A sample that fails leaves the error to the run. */
    return has_run || cx->error.status != WEIR_ERROR_MEMORY;
}

/* Sizes go by the batch, so that tests reach this with few rows. */
bool portions_pay(Context *cx, const Plan *root, const Horizon *horizon, const PipelineOptions *options, bool *pays) {
    if (!(*pays = can_reduce_in_portions(root, options))) return true;
    CLEANUP(arena_free) Arena scratch = {0};
    USE_ARENA(cx, &scratch);
    Common common = {.horizon = *horizon};
    TRY(plan_reducing(cx, root, options->replays, &common.reducing));
    *pays = common.reducing.rows > PORTION_BATCHES * options->batch_rows;
    return !*pays || !root->inputs[0].keys.count || sample_is_reduced(cx, &common, options->batch_rows, pays);
}

/* ---- The operator ---- */

static bool gather_lookups(Context *cx, Portions *self, bool *are_complete) {
    Operator *op = &self->op;
    *are_complete = true;
    for (size_t i = 0; i < op->input_count; i++) {
        for (Batches *rows = &self->common.lookups[i]; op->inlets[i].rows; rows->count++)
            TRY(vec_reserve(cx, rows, 1) && inlet_take(cx, &op->inlets[i], op->batch_rows, &rows->items[rows->count]));
        *are_complete &= op->inlets[i].watermark == TICK_MAX;
    }
    return true;
}

/* Indexing the lookups must stay a small part of a portion's work, and of the memory. */
static void choose_size(Context *cx, Portions *self) {
    size_t rows = 0, bytes = 0, total = self->common.reducing.rows;
    for (size_t i = 0; i < self->op.input_count; i++) {
        FOR_EACH (batch, self->common.lookups[i]) {
            rows += (*batch)->count;
            bytes += batch_bytes(*batch);
        }
    }
    self->size = MAX(PORTION_BATCHES * self->op.batch_rows, ROWS_PER_LOOKUP_ROW * rows);
    /* A top-k is slow until it has seen many rows. */
    if (self->op.plan->op == PLAN_SORT) self->size = MAX(self->size, total / self->op.options->threads + 1);
    if (bytes > memory_budget(cx->memory) / LOOKUPS_SHARE / self->op.options->threads) self->size = total;
    self->common.is_read_once = self->size >= total;
}

static void start_portions(Portions *self) {
    size_t size = self->size, total = self->common.reducing.rows;
    for (; self->started - self->merged < self->ahead && self->started * size < total; self->started++) {
        Portion *portion = &self->ring[self->started % self->ahead];
        portion->first = self->started * size;
        portion->end = MIN(portion->first + size, total);
        portion->given = portion->partials.count = 0;
        thread_pool_submit(self->pool, &portion->task);
    }
}

static bool next_partials(Cursor *cursor, Context *cx, size_t most, Batch **batch, Tick *watermark) {
    (void)most;
    Portions *self = (Portions *)((char *)cursor - offsetof(Portions, cursor));
    const PipelineOptions *options = self->op.options;
    for (*batch = NULL; start_portions(self), self->merged < self->started; self->merged++) {
        Portion *portion = &self->ring[self->merged % self->ahead];
        thread_pool_wait(self->pool, &portion->task);
        if (portion->has_failed) cx->error = portion->cx.error;
        TRY(!portion->has_failed && (!options->pulse || options->pulse(options->owner, cx)));
        if (portion->given == portion->partials.count) continue;
        *batch = MOVE(portion->partials.items[portion->given]);
        portion->given++;
        break;
    }
    *watermark = *batch ? TICK_MIN : TICK_MAX;
    return true;
}

static bool portions_init(Context *cx, Operator *op) {
    Portions *self = (Portions *)op;
    USE_ARENA(cx, &self->arena);
    self->cursor.next = next_partials;
    self->common.horizon = *op->horizon;
    size_t ahead = MIN(2 * op->options->threads, MOST_AHEAD);
    Cursor **cursors = NEW(cx, Cursor *);
    TRY(cursors && plan_reducing(cx, op->plan, op->options->replays, &self->common.reducing) &&
        plan_merging(cx, op->plan, &self->merging));
    TRY((self->ring = NEW_ARRAY(cx, Portion, ahead)) && (self->pool = thread_pool_new(cx, op->options->threads)));
    for (; self->ahead < ahead; self->ahead++) {
        self->ring[self->ahead] =
            (Portion){.task.run = run_portion, .cx.memory = memory_new_local(cx->memory), .all = self};
        if (!self->ring[self->ahead].cx.memory) FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    }
    *cursors = &self->cursor;
    PipelineOptions options = {.batch_rows = op->batch_rows, .cancel = op->options->cancel};
    return (self->merger = pipeline_new(cx, &self->merging, cursors, op->horizon, options)) != NULL;
}

static bool portions_step(Context *cx, Operator *op) {
    Portions *self = (Portions *)op;
    bool are_complete;
    TRY(gather_lookups(cx, self, &are_complete));
    if (!are_complete) return true;
    if (!self->size) choose_size(cx, self);
    Progress progress;
    Batch *batch;
    TRY(pipeline_next(cx, self->merger, &progress, &(size_t){0}, &batch));
    if (!batch) op->watermark = TICK_MAX;
    return !batch || operator_emit(cx, op, batch);
}

static void portions_free(Operator *op) {
    Portions *self = (Portions *)op;
    self->is_closing = true;
    for (size_t i = 0; i < self->ahead; i++) {
        thread_pool_wait(self->pool, &self->ring[i].task);
        batches_free(&self->ring[i].partials);
        memory_release(self->ring[i].cx.memory);
    }
    thread_pool_free(self->pool);
    pipeline_free(self->merger);
    for (size_t i = 0; i < COUNT_OF(self->common.lookups); i++) batches_free(&self->common.lookups[i]);
    arena_free(&self->arena);
}

const OperatorClass portions_class = {
    .size = sizeof(Portions), .step = portions_step, .init = portions_init, .free = portions_free};
