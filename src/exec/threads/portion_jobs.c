#include "exec/threads/portion_jobs.h"

#include "plan/exprs.h"
#include "plan/split.h"

size_t portions_divided_inputs(const Plan *plan) {
    return plan->op == PLAN_JOIN ? 1 : plan->input_count;
}

static void list_lookups(const Plan *plan, Lookups *lookups) {
    for (size_t i = 0; i < portions_divided_inputs(plan); i++) list_lookups(plan->inputs[i].plan, lookups);
    if (plan->op != PLAN_JOIN) return;
    if (lookups->count < COUNT_OF(lookups->inputs)) lookups->inputs[lookups->count] = &plan->inputs[1];
    lookups->count++;
}

Lookups portions_lookups(const Plan *root) {
    Lookups lookups = {0};
    list_lookups(root, &lookups);
    return lookups;
}

/* Whether the rows come one by one from scans that only it reads. The order of a stream's rows must not change. */
static bool is_divisible(const Plan *plan, const PipelineOptions *options) {
    TRY(plan->readers == 1 && plan->kind != KIND_RELATION);
    if (plan->op == PLAN_SCAN) return options->replays[plan->scan] != NULL;
    TRY(plan->op == PLAN_JOIN    ? plan->probes && plan->inputs[1].plan->kind == KIND_TABLE
        : plan->op == PLAN_UNION ? plan->kind == KIND_TABLE
                                 : plan_takes_rows_singly(plan));
    for (size_t i = 0; i < portions_divided_inputs(plan); i++) TRY(is_divisible(plan->inputs[i].plan, options));
    return true;
}

bool can_reduce_in_portions(const Plan *root, const PipelineOptions *options) {
    bool is_top = root->op == PLAN_SORT && !root->inputs[0].keys.count &&
                  tick_add(root->limit.count, root->limit.offset) <= (int64_t)options->batch_rows;
    bool is_aggregate = root->op == PLAN_AGGREGATE && root->grouping == GROUPING_INSTANT && !root->inputs[0].carried;
    TRY((is_top || is_aggregate) && root->kind == KIND_TABLE && options->replays);
    FOR_EACH (planned, root->aggregates) TRY(aggregate_merges(&planned->call));
    TRY(is_divisible(root->inputs[0].plan, options));
    Lookups lookups = portions_lookups(root);
    return lookups.count <= COUNT_OF(lookups.inputs);
}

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

static Plan *append_scan(Context *cx, Job *job, Exprs columns, size_t number) {
    Plan scan = {.op = PLAN_SCAN, .columns = columns, .kind = KIND_TABLE, .duration = TICK_MAX, .scan = number};
    return append_node(cx, job, &scan);
}

static Plan *append_tree(Context *cx, Reducing *reducing, const Plan *model, Replay *const *replays) {
    Plan *inputs[2] = {0};
    for (size_t i = 0; i < portions_divided_inputs(model); i++)
        TRY(inputs[i] = append_tree(cx, reducing, model->inputs[i].plan, replays));
    if (model->op == PLAN_JOIN) {
        TRY(append_scan(cx, &reducing->job, model->inputs[1].reads, reducing->replays.count) &&
            list_push(cx, &reducing->replays, NULL));
    }
    Plan *plan = append_node(cx, &reducing->job, model);
    TRY(plan);
    plan->inputs[0].plan = inputs[0];
    if (plan->op != PLAN_SCAN) return plan;
    plan->scan = reducing->replays.count;
    reducing->rows += replays[model->scan]->rows;
    return list_push(cx, &reducing->replays, replays[model->scan]) ? plan : NULL;
}

static Plan *append_root(Context *cx, Job *job, const Plan *model) {
    Plan *plan = append_node(cx, job, model);
    TRY(plan);
    memset(&plan->aggregates, 0, sizeof plan->aggregates);
    FOR_EACH (planned, model->aggregates) TRY(list_push(cx, &plan->aggregates, *planned));
    return plan;
}

static bool give_out(Context *cx, Job *job, Plan *plan) {
    return list_push(cx, &job->outputs, (Output){.plan = plan, .columns = plan->columns});
}

/* A partial goes by the name of its result, and a portion's top rows have all that the top of all reads. */
static Exprs partial_columns(const Plan *root) {
    return root->op == PLAN_SORT ? root->inputs[0].reads : root->columns;
}

static bool keep_partial_top(Context *cx, Plan *top) {
    PlanInput *input = &top->inputs[0];
    top->limit = (Limit){.count = tick_add(top->limit.count, top->limit.offset), .tie_keys = top->limit.tie_keys};
    input->carried = top->columns.count;
    input->reads = NO_EXPRS;
    return exprs_append(cx, &input->reads, top->columns) && exprs_append(cx, &input->reads, input->operands);
}

bool plan_reducing(Context *cx, const Plan *root, Replay *const *replays, Reducing *reducing) {
    Plan *plan =
        append_tree(cx, reducing, root->inputs[0].plan, replays) ? append_root(cx, &reducing->job, root) : NULL;
    TRY(plan);
    plan->columns = partial_columns(root);
    FOR_EACH (planned, plan->aggregates) planned->call.gives_partial = true;
    return (plan->op != PLAN_SORT || keep_partial_top(cx, plan)) && give_out(cx, &reducing->job, plan);
}

bool plan_merging(Context *cx, const Plan *root, Job *job) {
    Plan *plan = append_scan(cx, job, partial_columns(root), 0) ? append_root(cx, job, root) : NULL;
    TRY(plan);
    plan->inputs[0].reads = partial_columns(root);
    FOR_EACH (planned, plan->aggregates) {
        planned->call.takes_partials = true;
        planned->args[0] = planned->result;
        planned->args[1] = NULL;
    }
    return give_out(cx, job, plan);
}
