/* The driver. It asks for an output's next rows by stepping its operator, and when that can do nothing, by asking
 * the same of the input whose watermark is lowest. So inputs stay level in time and little waits in between. */
#include "exec/pipeline.h"

#include <stdatomic.h>
#include <time.h>

#include "exec/threads/split.h"

enum { STEPS_A_PULSE = 256 };

/* What an aggregate that runs in portions makes of the nodes around it. */
typedef enum Role { ROLE_PLAIN, ROLE_PORTIONS, ROLE_BELOW_PORTIONS, ROLE_BESIDE_PORTIONS } Role;

struct Pipeline {
    const Job *job;
    Output part;           /* if it has a plan, only the nodes up to that one run */
    const Region *lane_of; /* if set, only those of this region, and it has a cursor for each leaf */
    Slicing slicing;
    uint8_t *roles; /* a Role for each of job->plans, or NULL */
    Vec(const Output) wanted;
    Cursor *const *cursors;
    const Horizon *horizon;
    PipelineOptions options;
    Operator **operators; /* one for each of job->plans */
    Inlet *outputs;
    PlanProfile *profiles;
    Memory **accounts; /* one for each operator, when profiling */
    uint64_t moves;    /* steps that did something */
    uint64_t steps;
    bool restore_is_due;
};

static size_t column_place(const Exprs *columns, ColumnId column, size_t guess) {
    for (size_t i = 0; i < columns->count; i++) {
        size_t at = (guess + i) % columns->count;
        if (columns->items[at]->column == column) return at;
    }
    return SIZE_MAX;
}

static bool connect(Context *cx, Operator *from, Operator *reader, Inlet *inlet, const Exprs *reads) {
    AUTO_FREE size_t *columns = mem_alloc(cx, reads->count * sizeof *columns);
    TRY(columns && vec_reserve(cx, &from->outlets, 1));
    for (size_t i = 0; i < reads->count; i++) {
        columns[i] = column_place(&from->plan->columns, reads->items[i]->column, i ? columns[i - 1] + 1 : 0);
        if (columns[i] == SIZE_MAX)
            FAIL_AT(cx, WEIR_ERROR_INTERNAL, reads->items[i]->span, "the plan lost the column \"%s\"",
                    reads->items[i]->name);
    }
    inlet->watermark = TICK_MIN;
    from->outlets.items[from->outlets.count++] = (Outlet){reader, inlet, MOVE(columns), reads->count};
    return true;
}

/* Rejects, profiles and saved state all belong to one thread. */
static bool has_threads(const Pipeline *pipeline) {
    const PipelineOptions *options = &pipeline->options;
    return options->threads > 1 && !options->reject && !options->profile && !options->restore_each_batch;
}

/* NULL where the node is another pipeline's. */
static const OperatorClass *class_for(const Pipeline *pipeline, const Plan *plan, Cursor **cursor) {
    const Region *region = pipeline->lane_of;
    for (size_t i = 0; region && i < region->leaf_count; i++) {
        if (region->leaves[i] != plan) continue;
        *cursor = pipeline->cursors[i];
        return &scan_class;
    }
    if (region) return plan->region == region ? operator_class(plan) : NULL;
    const Plan *last = pipeline->part.plan, *sliced = pipeline->slicing.root;
    if (last && plan->index > last->index) return NULL;
    if (sliced && plan->index <= sliced->index) return plan == sliced ? &slices_class : NULL;
    Role role = pipeline->roles ? pipeline->roles[plan->index] : ROLE_PLAIN;
    if (role == ROLE_PORTIONS || role == ROLE_BELOW_PORTIONS) return role == ROLE_PORTIONS ? &portions_class : NULL;
    if (plan->region && has_threads(pipeline) && role == ROLE_PLAIN)
        return plan->region->root == plan ? &lanes_class : NULL;
    if (plan->op == PLAN_SCAN) *cursor = pipeline->cursors[plan->scan];
    return operator_class(plan);
}

static bool connect_inputs(Context *cx, Pipeline *pipeline, Operator *op) {
    const Region *region = op->class == &lanes_class ? op->plan->region : NULL;
    op->input_count = op->cursor || op->class == &slices_class || op->class == &portions_class ? 0
                      : region                                                                 ? region->leaf_count
                                                                                               : op->plan->input_count;
    for (size_t i = 0; i < op->input_count; i++) {
        const Plan *input = region ? region->leaves[i] : op->plan->inputs[i].plan;
        op->inputs[i] = pipeline->operators[input->index];
        TRY(connect(cx, op->inputs[i], op, &op->inlets[i], region ? &input->columns : &op->plan->inputs[i].reads));
        /* Each lane gets only its share of a batch. */
        if (region && op->inputs[i]->cursor) op->inputs[i]->batch_rows *= pipeline->options.threads;
    }
    return true;
}

/* A follower may come before its pace among the nodes. */
static bool connect_paces(Context *cx, Pipeline *pipeline) {
    FOR_EACH (node, pipeline->job->plans) {
        if (!(*node)->pace) continue;
        Operator *op = pipeline->operators[(*node)->index];
        op->inputs[op->input_count++] = pipeline->operators[(*node)->pace->index];
        TRY(connect(cx, op->inputs[0], op, &op->inlets[0], &(Exprs){0}));
    }
    return true;
}

static bool build_operators(Context *cx, Pipeline *pipeline) {
    FOR_EACH (node, pipeline->job->plans) {
        Cursor *cursor = NULL;
        const OperatorClass *class = class_for(pipeline, *node, &cursor);
        if (!class) continue;
        Operator *op = pipeline->operators[(*node)->index] = mem_zalloc(cx, class->size);
        TRY(op);
        *op = (Operator){.class = class,
                         .plan = *node,
                         .options = &pipeline->options,
                         .horizon = pipeline->horizon,
                         .cursor = cursor,
                         .slicing = &pipeline->slicing,
                         .batch_rows = pipeline->options.batch_rows,
                         .watermark = TICK_MIN,
                         .job = pipeline->job};
        TRY((!class->init || class->init(cx, op)) && connect_inputs(cx, pipeline, op));
    }
    TRY(connect_paces(cx, pipeline));
    for (size_t i = 0; i < pipeline->wanted.count; i++) {
        const Output *output = &pipeline->wanted.items[i];
        TRY(connect(cx, pipeline->operators[output->plan->index], NULL, &pipeline->outputs[i], &output->columns));
    }
    return true;
}

static void free_operators(Pipeline *pipeline) {
    for (size_t i = 0; pipeline->operators && i < pipeline->job->plans.count; i++) {
        Operator *op = MOVE(pipeline->operators[i]);
        if (!op) continue;
        if (op->class->free) op->class->free(op);
        inlet_free(&op->inlets[0]);
        inlet_free(&op->inlets[1]);
        FOR_EACH (outlet, op->outlets) mem_free(outlet->columns);
        vec_free(&op->outlets);
        mem_free(op);
    }
}

static void put_below_portions(Pipeline *pipeline, const Plan *plan) {
    for (size_t i = 0; i < plan->input_count; i++) {
        pipeline->roles[plan->inputs[i].plan->index] = ROLE_BELOW_PORTIONS;
        put_below_portions(pipeline, plan->inputs[i].plan);
    }
}

/* Few rows leave such an aggregate, so the rest of its region needs no lanes. It does the work of slices below it. */
static bool choose_portions(Context *cx, Pipeline *pipeline) {
    const Job *job = pipeline->job;
    FOR_EACH (node, job->plans) {
        const Plan *plan = *node;
        bool pays;
        if (pipeline->slicing.root && plan->index <= pipeline->slicing.root->index) continue;
        TRY(portions_pay(cx, plan, pipeline->horizon, &pipeline->options, &pays));
        if (!pays) continue;
        pipeline->slicing.root = NULL;
        TRY(mem_grow(cx, &pipeline->roles, job->plans.count));
        for (size_t i = 0; plan->region && i < job->plans.count; i++) {
            if (job->plans.items[i]->region == plan->region && !pipeline->roles[i])
                pipeline->roles[i] = ROLE_BESIDE_PORTIONS;
        }
        pipeline->roles[plan->index] = ROLE_PORTIONS;
        put_below_portions(pipeline, plan);
    }
    return true;
}

static bool fill(Context *cx, Pipeline *pipeline) {
    size_t count = pipeline->job->plans.count;
    TRY(mem_grow(cx, &pipeline->operators, count) && mem_grow(cx, &pipeline->profiles, count));
    TRY(mem_grow(cx, &pipeline->outputs, pipeline->wanted.count));
    if (pipeline->options.profile) TRY(mem_grow(cx, &pipeline->accounts, count));
    for (size_t i = 0; pipeline->accounts && i < count; i++) {
        if (!(pipeline->accounts[i] = memory_new_share(cx->memory))) FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    }
    if (has_threads(pipeline))
        TRY(slicing_choose(cx, pipeline->job, &pipeline->options, &pipeline->slicing) && choose_portions(cx, pipeline));
    return build_operators(cx, pipeline);
}

static Pipeline *open_pipeline(Context *cx, Pipeline spec) {
    Pipeline *pipeline = mem_alloc(cx, sizeof *pipeline);
    TRY(pipeline);
    *pipeline = spec;
    pipeline->wanted.items = spec.part.plan ? &pipeline->part : spec.job->outputs.items;
    pipeline->wanted.count = spec.part.plan ? 1 : spec.job->outputs.count;
    if (fill(cx, pipeline)) return pipeline;
    pipeline_free(pipeline);
    return NULL;
}

Pipeline *pipeline_new(Context *cx, const Job *job, Cursor *const *cursors, const Horizon *horizon,
                       PipelineOptions options) {
    if (!options.batch_rows) options.batch_rows = BATCH_ROWS;
    return open_pipeline(cx, (Pipeline){.job = job, .cursors = cursors, .horizon = horizon, .options = options});
}

Pipeline *pipeline_new_part(Context *cx, const Operator *owner, Cursor *const *cursors, PipelineOptions options) {
    return open_pipeline(cx, (Pipeline){.job = owner->job,
                                        .part = {.plan = (Plan *)owner->plan, .columns = owner->plan->columns},
                                        .lane_of = owner->class == &lanes_class ? owner->plan->region : NULL,
                                        .cursors = cursors,
                                        .horizon = owner->horizon,
                                        .options = options});
}

const Operator *pipeline_operator(const Pipeline *pipeline, const Plan *plan) {
    return pipeline->operators[plan->index];
}

Tick pipeline_frontier(const Pipeline *pipeline) {
    return inlet_frontier(&pipeline->outputs[0]);
}

void pipeline_free(Pipeline *pipeline) {
    if (!pipeline) return;
    free_operators(pipeline);
    for (size_t i = 0; pipeline->outputs && i < pipeline->wanted.count; i++) inlet_free(&pipeline->outputs[i]);
    for (size_t i = 0; pipeline->accounts && i < pipeline->job->plans.count; i++) memory_release(pipeline->accounts[i]);
    mem_free(pipeline->accounts);
    mem_free(pipeline->roles);
    mem_free(pipeline->outputs);
    mem_free(pipeline->profiles);
    mem_free(pipeline->operators);
    mem_free(pipeline);
}

const PlanProfile *pipeline_profiles(const Pipeline *pipeline) {
    return pipeline->profiles;
}

static uint64_t clock_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)(now.tv_sec * TICKS_PER_SECOND + now.tv_nsec);
}

static bool step_profiled(Context *cx, Pipeline *pipeline, Operator *op) {
    PlanProfile *profile = &pipeline->profiles[op->plan->index];
    Memory *whole = cx->memory;
    cx->memory = pipeline->accounts[op->plan->index];
    uint64_t began = clock_nanoseconds(), emitted = op->emitted;
    bool ok = op->class->step(cx, op);
    profile->nanoseconds += clock_nanoseconds() - began;
    profile->rows += op->emitted - emitted;
    profile->peak_bytes = MAX(profile->peak_bytes, memory_used(cx->memory));
    cx->memory = whole;
    return ok;
}

/* Says whose state is too large: it is the likeliest to have asked when memory ran out. */
static void blame(Context *cx, const Operator *op) {
    const char *bound = op->cursor || op->class != operator_class(op->plan) ? NULL : plan_state_bound(op->plan);
    if (cx->error.status != WEIR_ERROR_MEMORY || !bound) return;
    error_append(cx, " in the operator \"%s\", which holds %s", plan_name(op->plan), bound);
    error_hint(cx, "use a shorter window or fewer keys, or raise the budget with --memory");
    cx->error.span = op->plan->span;
}

/* An operator that is done, as after a LIMIT, stops those that only it reads. */
static void stop_inputs(Operator *op) {
    for (size_t i = 0; i < op->input_count; i++) {
        Operator *input = op->inputs[i];
        bool is_read = input->watermark == TICK_MAX;
        inlet_free(&op->inlets[i]);
        FOR_EACH (outlet, input->outlets) is_read |= !outlet->reader || outlet->reader->watermark != TICK_MAX;
        if (is_read) continue;
        input->watermark = TICK_MAX;
        input->is_busy = false;
        stop_inputs(input);
    }
}

static void announce_watermark(Operator *op) {
    FOR_EACH (outlet, op->outlets) outlet->inlet->watermark = MAX(outlet->inlet->watermark, op->watermark);
}

typedef enum Effect { EFFECT_NONE, EFFECT_WORKED, EFFECT_GAVE } Effect;

static bool step(Context *cx, Pipeline *pipeline, Operator *op, Effect *effect) {
    if (pipeline->options.cancel && atomic_load_explicit(pipeline->options.cancel, memory_order_relaxed)) {
        FAIL(cx, WEIR_ERROR_CANCELLED, "the query was cancelled");
    }
    if (pipeline->options.pulse && ++pipeline->steps % STEPS_A_PULSE == 0)
        TRY(pipeline->options.pulse(pipeline->options.owner, cx));
    size_t waiting = op->inlets[0].rows + op->inlets[1].rows;
    uint64_t emitted = op->emitted;
    Tick watermark = op->watermark;
    bool was_busy = op->is_busy;
    op->has_worked = false;
    if (!(pipeline->accounts ? step_profiled(cx, pipeline, op) : op->class->step(cx, op))) {
        blame(cx, op);
        return false;
    }
    op->watermark = MAX(op->watermark, watermark);
    bool worked = op->has_worked || was_busy || op->is_busy || waiting != op->inlets[0].rows + op->inlets[1].rows;
    *effect = op->emitted != emitted || op->watermark != watermark ? EFFECT_GAVE : worked ? EFFECT_WORKED : EFFECT_NONE;
    pipeline->moves += *effect != EFFECT_NONE;
    announce_watermark(op);
    if (op->watermark == TICK_MAX) stop_inputs(op);
    pipeline->restore_is_due |= pipeline->options.restore_each_batch && op->cursor && *effect == EFFECT_GAVE;
    return true;
}

/* Runs until the operator gives rows or moves its watermark, unless it must wait for a live input. */
static bool advance(Context *cx, Pipeline *pipeline, Operator *op, bool *gave) {
    *gave = false;
    while (op->watermark != TICK_MAX && !pipeline->restore_is_due) {
        Effect effect;
        TRY(step(cx, pipeline, op, &effect));
        *gave = effect == EFFECT_GAVE;
        if (*gave || (effect == EFFECT_NONE && op->input_count == 0)) break;
        if (effect == EFFECT_WORKED) continue;
        bool fed;
        TRY(advance(cx, pipeline, op->inputs[operator_lagging_input(op)], &fed));
        if (!fed) break;
    }
    return true;
}

static bool save(Context *cx, Pipeline *pipeline, Saved *saved) {
    for (size_t i = 0; i < pipeline->job->plans.count; i++) {
        Operator *op = pipeline->operators[i];
        for (Effect effect; op->is_busy;) TRY(step(cx, pipeline, op, &effect));
        TRY(saved_put_int(cx, saved, op->watermark));
        if (op->watermark == TICK_MAX) continue;
        for (Inlet *inlet = op->inlets; inlet < op->inlets + op->input_count; inlet++) {
            TRY(saved_put_int(cx, saved, (int64_t)inlet->rows));
            for (Batch *batch; inlet->rows;)
                TRY(inlet_take(cx, inlet, SIZE_MAX, &batch) && saved_put(cx, saved, batch));
        }
        if (op->class->save) TRY(op->class->save(cx, op, saved));
    }
    return true;
}

bool pipeline_restore(Context *cx, Pipeline *pipeline, Saved *saved) {
    for (size_t i = 0; i < pipeline->job->plans.count; i++) {
        Operator *op = pipeline->operators[i];
        op->watermark = saved_take_int(saved);
        announce_watermark(op);
        if (op->watermark == TICK_MAX) continue;
        for (Inlet *inlet = op->inlets; inlet < op->inlets + op->input_count; inlet++) {
            for (size_t rows = (size_t)saved_take_int(saved); inlet->rows < rows;) {
                Batch *batch = batch_extend(cx, saved_take(saved), 0);
                TRY(batch && inlet_push(cx, inlet, batch));
            }
        }
        if (op->class->restore) TRY(op->class->restore(cx, op, saved));
    }
    return true;
}

bool pipeline_save(Context *cx, Pipeline *pipeline, Saved *saved, Memory *copies) {
    Memory *own = cx->memory;
    cx->memory = copies;
    bool is_saved = save(cx, pipeline, saved);
    cx->memory = own;
    TRY(is_saved);
    free_operators(pipeline);
    return build_operators(cx, pipeline) && pipeline_restore(cx, pipeline, saved);
}

static bool save_and_restore(Context *cx, Pipeline *pipeline) {
    CLEANUP(saved_free) Saved saved = {0};
    TRY(pipeline_save(cx, pipeline, &saved, cx->memory));
    pipeline->restore_is_due = false;
    return true;
}

bool pipeline_settle(Context *cx, Pipeline *pipeline, bool *has_moved) {
    uint64_t moves = pipeline->moves;
    FOR_EACH (node, pipeline->job->plans) {
        Operator *op = pipeline->operators[(*node)->index];
        bool is_finite = op->cursor && !(*node)->source->is_live;
        for (Effect effect; op->is_busy || (is_finite && op->watermark != TICK_MAX);)
            TRY(step(cx, pipeline, op, &effect));
    }
    *has_moved = moves != pipeline->moves;
    return true;
}

bool pipeline_wants(const Pipeline *pipeline, size_t scan) {
    const Operator *op = pipeline->operators[pipeline->job->scans.items[scan].node];
    return op && op->watermark != TICK_MAX;
}

/* Moves the output that lags most, or if that one must wait, the others. */
static bool advance_outputs(Context *cx, Pipeline *pipeline) {
    size_t count = pipeline->wanted.count, lagging = 0;
    for (size_t i = 1; i < count; i++) {
        if (pipeline->outputs[i].watermark < pipeline->outputs[lagging].watermark) lagging = i;
    }
    bool gave = false;
    for (size_t i = 0; i < count && !gave; i++) {
        const Plan *plan = pipeline->wanted.items[(lagging + i) % count].plan;
        TRY(advance(cx, pipeline, pipeline->operators[plan->index], &gave));
    }
    return !pipeline->restore_is_due || save_and_restore(cx, pipeline);
}

bool pipeline_next(Context *cx, Pipeline *pipeline, Progress *progress, size_t *output, Batch **batch) {
    *batch = NULL;
    for (uint64_t moves = pipeline->moves - 1;;) {
        bool is_done = true;
        for (*output = 0; *output < pipeline->wanted.count; ++*output) {
            Inlet *inlet = &pipeline->outputs[*output];
            *progress = PROGRESS_BATCH;
            if (inlet->rows) return inlet_take(cx, inlet, 2 * pipeline->options.batch_rows, batch);
            is_done &= inlet->watermark == TICK_MAX;
        }
        *progress = is_done ? PROGRESS_DONE : PROGRESS_STARVED;
        if (is_done || moves == pipeline->moves) return true;
        moves = pipeline->moves;
        TRY(advance_outputs(cx, pipeline));
    }
}
