/* Picks an operator for each node of a job, or one for several nodes where threads run them, and connects them. */
#include "exec/assembly.h"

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

static bool connect_input(Context *cx, Pipeline *pipeline, Operator *op, const Plan *from, const Exprs *reads) {
    size_t at = op->input_count++;
    op->inputs[at] = pipeline->operators[from->index];
    return connect(cx, op->inputs[at], op, &op->inlets[at], reads);
}

static bool connect_inputs(Context *cx, Pipeline *pipeline, Operator *op) {
    const Plan *plan = op->plan;
    if (op->class == &lanes_class) {
        for (size_t i = 0; i < plan->region->leaf_count; i++) {
            TRY(connect_input(cx, pipeline, op, plan->region->leaves[i], &plan->region->leaves[i]->columns));
            /* Each lane gets only its share of a batch. */
            if (op->inputs[i]->cursor) op->inputs[i]->batch_rows *= pipeline->options.threads;
        }
    } else if (op->class == &portions_class) {
        Lookups lookups = portions_lookups(plan);
        for (size_t i = 0; i < lookups.count; i++)
            TRY(connect_input(cx, pipeline, op, lookups.inputs[i]->plan, &lookups.inputs[i]->reads));
    } else if (!op->cursor && op->class != &slices_class) {
        for (size_t i = 0; i < plan->input_count; i++)
            TRY(connect_input(cx, pipeline, op, plan->inputs[i].plan, &plan->inputs[i].reads));
    }
    return true;
}

/* A follower may come before its pace among the nodes. */
static bool connect_paces(Context *cx, Pipeline *pipeline) {
    FOR_EACH (node, pipeline->job->plans) {
        if (!(*node)->pace) continue;
        TRY(connect_input(cx, pipeline, pipeline->operators[(*node)->index], (*node)->pace, &(Exprs){0}));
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

bool pipeline_rebuild(Context *cx, Pipeline *pipeline) {
    free_operators(pipeline);
    return build_operators(cx, pipeline);
}

static void put_below_portions(Pipeline *pipeline, const Plan *plan) {
    for (size_t i = 0; i < portions_divided_inputs(plan); i++) {
        pipeline->roles[plan->inputs[i].plan->index] = ROLE_BELOW_PORTIONS;
        put_below_portions(pipeline, plan->inputs[i].plan);
    }
}

/* Few rows leave such a node, so the rest of its region needs no lanes. It does the work of slices below it. */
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
