/* Aggregates a table with few groups on several threads. Each portion of its rows is read, filtered and added up into
 * partials by a pipeline of its own, so no row passes between threads. The partials are merged in the order of the
 * portions, so the groups and the first error are those of one thread. */
#include <stdatomic.h>

#include "base/thread_pool.h"
#include "exec/threads/split.h"
#include "plan/split.h"

enum {
    SAMPLE_BATCHES = 16,
    PORTION_BATCHES = 64,
    ROWS_PER_GROUP = 8, /* in the sample; with more groups, merging would be much of the work */
    MOST_AHEAD = 64,
};

/* The job of each portion. The rows of its scans are numbered one after another. */
typedef struct Adding {
    Job job;
    List(const Replay *) replays;
    size_t rows;
    Horizon horizon;
} Adding;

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
    Adding adding;
    Job merging;
    ThreadPool *pool;
    Pipeline *merger;
    Portion *ring;
    size_t ahead, started, merged;
    _Atomic bool is_closing;
};

/* Whether the rows come from scans that only it reads, one by one. The order of a stream's rows must not change. */
static bool is_divisible(const Plan *plan, const PipelineOptions *options) {
    bool is_singly = plan_takes_rows_singly(plan) && plan->kind != KIND_RELATION;
    TRY(plan->readers == 1);
    if (plan->op == PLAN_SCAN) return options->replays[plan->scan] != NULL;
    TRY(is_singly || (plan->op == PLAN_UNION && plan->kind == KIND_TABLE));
    for (size_t i = 0; i < plan->input_count; i++) TRY(is_divisible(plan->inputs[i].plan, options));
    return true;
}

static bool can_add_in_portions(const Plan *aggregate, const PipelineOptions *options) {
    TRY(aggregate->op == PLAN_AGGREGATE && aggregate->grouping == GROUPING_INSTANT && aggregate->kind == KIND_TABLE);
    TRY(options->replays && !aggregate->inputs[0].carried);
    FOR_EACH (planned, aggregate->aggregates) TRY(aggregate_merges(&planned->call));
    return is_divisible(aggregate->inputs[0].plan, options);
}

/* ---- The two jobs ---- */

/* Appends a copy of the node, whose last input is the job's last node. */
static Plan *append_node(Context *cx, Job *job, const Plan *model) {
    Plan *plan = NEW(cx, Plan);
    TRY(plan);
    *plan = *model;
    plan->index = job->plans.count;
    plan->region = NULL;
    if (plan->input_count) plan->inputs[plan->input_count - 1].plan = job->plans.items[plan->index - 1];
    return list_push(cx, &job->plans, plan) ? plan : NULL;
}

static Plan *append_tree(Context *cx, Adding *adding, const Plan *model, Replay *const *replays) {
    Plan *inputs[2] = {0};
    for (size_t i = 0; i < model->input_count; i++)
        TRY(inputs[i] = append_tree(cx, adding, model->inputs[i].plan, replays));
    Plan *plan = append_node(cx, &adding->job, model);
    TRY(plan);
    plan->inputs[0].plan = inputs[0];
    if (plan->op != PLAN_SCAN) return plan;
    plan->scan = adding->replays.count;
    adding->rows += replays[model->scan]->rows;
    return list_push(cx, &adding->replays, replays[model->scan]) ? plan : NULL;
}

static Plan *end_with_aggregate(Context *cx, Job *job, const Plan *model) {
    Plan *plan = append_node(cx, job, model);
    TRY(plan && list_push(cx, &job->outputs, (Output){.plan = plan, .columns = plan->columns}));
    memset(&plan->aggregates, 0, sizeof plan->aggregates);
    FOR_EACH (planned, model->aggregates) TRY(list_push(cx, &plan->aggregates, *planned));
    return plan;
}

static bool plan_adding(Context *cx, const Plan *aggregate, Replay *const *replays, Adding *adding) {
    TRY(append_tree(cx, adding, aggregate->inputs[0].plan, replays));
    Plan *plan = end_with_aggregate(cx, &adding->job, aggregate);
    TRY(plan);
    FOR_EACH (planned, plan->aggregates) planned->call.gives_partial = true;
    return true;
}

/* A partial goes by the name of its result. */
static bool plan_merging(Context *cx, const Plan *aggregate, Job *job) {
    Plan *scan = append_node(cx, job, &(Plan){.op = PLAN_SCAN, .kind = KIND_TABLE, .duration = TICK_MAX});
    Plan *plan = scan ? end_with_aggregate(cx, job, aggregate) : NULL;
    TRY(plan);
    scan->columns = plan->inputs[0].reads = aggregate->columns;
    FOR_EACH (planned, plan->aggregates) {
        planned->call.takes_partials = true;
        planned->args[0] = planned->result;
        planned->args[1] = NULL;
    }
    return true;
}

/* ---- One portion ---- */

typedef Vec(Cursor *) Cursors;

static void cursors_close(Cursors *cursors) {
    FOR_EACH (cursor, *cursors) (*cursor)->close(*cursor);
    vec_free(cursors);
}

static bool open_cursors(Context *cx, const Adding *adding, size_t first, size_t end, Cursors *cursors) {
    TRY(vec_reserve(cx, cursors, adding->replays.count));
    FOR_EACH (each, adding->replays) {
        const Replay *replay = *each;
        size_t from = MIN(first, replay->rows), to = MIN(end, replay->rows);
        TRY(cursors->items[cursors->count] = replay->open(replay, cx, from, to));
        cursors->count++;
        first -= from;
        end -= to;
    }
    return true;
}

static void pipeline_cleanup(Pipeline **pipeline) {
    pipeline_free(*pipeline);
}

static bool add_up(Context *cx, const Adding *adding, PipelineOptions options, Portion *portion) {
    CLEANUP(cursors_close) Cursors cursors = {0};
    TRY(open_cursors(cx, adding, portion->first, portion->end, &cursors));
    CLEANUP(pipeline_cleanup)
    Pipeline *pipeline = pipeline_new(cx, &adding->job, cursors.items, &adding->horizon, options);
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
    portion->has_failed = !add_up(&portion->cx, &all->adding, options, portion);
}

/* Sizes go by the batch, so that tests reach this with few rows. A sample that fails leaves the error to the run. */
bool portions_pay(Context *cx, const Plan *aggregate, const Horizon *horizon, const PipelineOptions *options,
                  bool *pays) {
    if (!(*pays = can_add_in_portions(aggregate, options))) return true;
    CLEANUP(arena_free) Arena scratch = {0};
    USE_ARENA(cx, &scratch);
    Adding adding = {.horizon = *horizon};
    TRY(plan_adding(cx, aggregate, options->replays, &adding));
    *pays = adding.rows > PORTION_BATCHES * options->batch_rows;
    if (!*pays || !aggregate->inputs[0].keys.count) return true;
    Portion sample = {.end = SAMPLE_BATCHES * options->batch_rows};
    *pays = add_up(cx, &adding, (PipelineOptions){.batch_rows = options->batch_rows}, &sample);
    bool is_sound = *pays || cx->error.status != WEIR_ERROR_MEMORY;
    size_t groups = 0;
    FOR_EACH (batch, sample.partials) groups += (*batch)->count;
    batches_free(&sample.partials);
    *pays &= groups <= sample.end / ROWS_PER_GROUP;
    return is_sound;
}

/* ---- The operator ---- */

static void start_portions(Portions *self) {
    size_t size = PORTION_BATCHES * self->op.batch_rows;
    for (; self->started - self->merged < self->ahead && self->started * size < self->adding.rows; self->started++) {
        Portion *portion = &self->ring[self->started % self->ahead];
        portion->first = self->started * size;
        portion->end = MIN(portion->first + size, self->adding.rows);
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
    self->adding.horizon = *op->horizon;
    size_t ahead = MIN(2 * op->options->threads, MOST_AHEAD);
    Cursor **cursors = NEW(cx, Cursor *);
    TRY(cursors && plan_adding(cx, op->plan, op->options->replays, &self->adding) &&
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
    Progress progress;
    Batch *batch;
    TRY(pipeline_next(cx, ((Portions *)op)->merger, &progress, &(size_t){0}, &batch));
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
    arena_free(&self->arena);
}

const OperatorClass portions_class = {
    .size = sizeof(Portions), .step = portions_step, .init = portions_init, .free = portions_free};
