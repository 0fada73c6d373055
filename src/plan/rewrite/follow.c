/* Tables that change while a live job runs. Each part of the plan that reads only tables moves to a job of its own,
 * and a follower takes its place: a scan that gives that part's rows as a relation, at the pace of the stream that
 * they meet. */
#include "plan/rewrite/rewrite.h"

static const Source followed_source = {.name = "tables", .is_stream = true, .is_live = true, .time_column = -1};

static Plan *follower_of(Builder *b, Plan *tables) {
    Plan *follower = plan_node(b, PLAN_SCAN, NULL, tables->span);
    TRY(follower && exprs_append(b->cx, &follower->created, tables->columns));
    follower->source = (Source *)&followed_source;
    follower->followed = tables;
    follower->has_open_start = true;
    plan_set_kind(follower, KIND_RELATION, 0);
    return plan_refresh(b, follower);
}

static bool follow_input(Builder *b, Plan *reader, PlanInput *input) {
    Plan *follower = follower_of(b, input->plan);
    TRY(follower);
    if (reader->op == PLAN_CHANGES) {
        follower->index = reader->index;
        *reader = *follower;
        return true;
    }
    /* What it meets is finite, and so is done before the table can change. */
    if (reader->kind == KIND_TABLE) return (input->plan = plan_always(b, follower, reader->span)) != NULL;
    if (reader->op != PLAN_JOIN) {
        FAIL_HINT(b->cx, WEIR_ERROR_QUERY, reader->span, "join the table to a stream first",
                  "a running query cannot give a table a window here, as the table may change");
    }
    /* A row that leaves must take with it the pairs that it has, and not those that it would get now. */
    reader->probes &= reader->inputs[0].plan->kind != KIND_RELATION;
    input->plan = follower;
    return true;
}

bool follow_tables(Builder *b, Job *job) {
    TRY(reopen(b, job));
    AUTO_FREE bool *is_pure = mem_alloc(b->cx, job->plans.count);
    TRY(is_pure);
    FOR_EACH (node, job->plans) {
        Plan *plan = *node;
        bool pure_inputs[2] = {true, true};
        for (size_t i = 0; i < plan->input_count; i++) pure_inputs[i] = is_pure[plan->inputs[i].plan->index];
        is_pure[plan->index] = plan->kind == KIND_TABLE && pure_inputs[0] && pure_inputs[1];
        for (size_t i = 0; !is_pure[plan->index] && i < plan->input_count; i++) {
            if (pure_inputs[i]) TRY(follow_input(b, plan, &plan->inputs[i]));
        }
    }
    return true;
}

static void set_pace(Plan *plan, const Plan *pace) {
    if (plan->followed && !plan->pace) plan->pace = pace;
    for (size_t i = 0; i < plan->input_count; i++) set_pace(plan->inputs[i].plan, pace);
}

bool split_followed(Builder *b, Job *job) {
    AUTO_FREE bool *has_time = mem_alloc(b->cx, job->plans.count);
    TRY(has_time && (job->tables = NEW(b->cx, Job)));
    FOR_EACH (node, job->plans) {
        Plan *plan = *node;
        bool timed[2] = {plan->op == PLAN_SCAN && !plan->followed, false};
        for (size_t i = 0; i < plan->input_count; i++) timed[i] = has_time[plan->inputs[i].plan->index];
        has_time[plan->index] = timed[0] || timed[1];
        if (plan->input_count == 2 && timed[0] != timed[1])
            set_pace(plan->inputs[timed[0]].plan, plan->inputs[timed[1]].plan);
        if (!plan->followed) continue;
        Output output = {.plan = plan->followed, .kind = KIND_TABLE};
        job->scans.items[plan->scan].is_follower = true;
        TRY(exprs_append(b->cx, &output.columns, plan->created) && list_push(b->cx, &job->tables->outputs, output));
    }
    return true;
}
