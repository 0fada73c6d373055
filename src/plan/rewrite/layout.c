#include "expr/function.h"
#include "plan/cube/slope.h"
#include "plan/rewrite/rewrite.h"

typedef struct Layout {
    Builder *b;
    Context *cx;
    unsigned *marks; /* for each column: the pass over one node in which it was last found needed */
    unsigned mark;
} Layout;

static bool list_plans(Builder *b, Plan *plan, Job *job) {
    if (plan->visit == b->visit) return ++plan->readers;
    plan->visit = b->visit;
    plan->readers = 1;
    plan->needed = NO_EXPRS;
    plan->replacement = NULL;
    for (size_t i = 0; i < plan->input_count; i++) TRY(list_plans(b, plan->inputs[i].plan, job));
    plan->index = job->plans.count;
    return list_push(b->cx, &job->plans, plan);
}

static bool relist(Builder *b, Job *job) {
    b->visit++;
    job->plans.count = 0;
    FOR_EACH (output, job->outputs) TRY(list_plans(b, output->plan, job));
    return true;
}

bool reopen(Builder *b, Job *job) {
    TRY(relist(b, job));
    FOR_EACH (plan, job->plans) {
        (*plan)->order_matters = false;
        TRY(plan_refresh(b, *plan));
    }
    return true;
}

static bool is_needed(const Layout *layout, const Expr *column) {
    return layout->marks[column->column] == layout->mark;
}

static bool append_needed(const Layout *layout, Exprs *to, Exprs columns) {
    FOR_EACH (column, columns) {
        if (is_needed(layout, *column)) TRY(list_push(layout->cx, to, *column));
    }
    return true;
}

static bool creates_any_number(const Plan *plan) {
    return plan->op == PLAN_SCAN || plan->op == PLAN_SHARE || plan->op == PLAN_UNION || plan->op == PLAN_COMPUTE;
}

static void drop_unneeded(const Layout *layout, Plan *plan) {
    size_t kept = 0;
    FOR_EACH (aggregate, plan->aggregates) {
        /* Read or not, each result decides where an interval ends. */
        if (plan->gives_intervals || is_needed(layout, aggregate->result)) plan->aggregates.items[kept++] = *aggregate;
    }
    plan->aggregates.count = kept;
    plan->wanted = 0;
    if (!creates_any_number(plan)) {
        for (size_t i = 0; i < plan->created.count; i++)
            plan->wanted |= (unsigned)(is_needed(layout, plan->created.items[i]) || plan->op == PLAN_JOIN) << i;
        return;
    }
    bool renames = plan->op == PLAN_SHARE || plan->op == PLAN_UNION;
    kept = 0;
    for (size_t i = 0; i < plan->created.count; i++) {
        if (!is_needed(layout, plan->created.items[i])) continue;
        if (plan->op == PLAN_COMPUTE) plan->exprs.items[kept] = plan->exprs.items[i];
        for (size_t s = 0; renames && s < plan->input_count; s++)
            plan->inputs[s].operands.items[kept] = plan->inputs[s].operands.items[i];
        plan->created.items[kept++] = plan->created.items[i];
    }
    plan->created.count = kept;
    if (plan->op == PLAN_COMPUTE) plan->exprs.count = kept;
    for (size_t s = 0; renames && s < plan->input_count; s++) plan->inputs[s].operands.count = kept;
}

static bool is_idle(const Plan *plan) {
    switch (plan->op) {
    case PLAN_COMPUTE: return plan->created.count == 0;
    case PLAN_STAMPS:
    case PLAN_HORIZON:
    case PLAN_SEQUENCE: return !plan->wanted;
    case PLAN_OVER: return plan->aggregates.count == 0;
    case PLAN_SHARE:
        return plan->inputs[0].plan->readers == 1 && columns_have_all(plan->inputs[0].operands, plan->created);
    default: return plan->orders_rows && !plan->order_matters;
    }
}

/* Whether the order of rows within an instant, at its input, shows in what it gives. */
static bool minds_order(const Plan *plan, const PlanInput *input) {
    if (plan->op == PLAN_SORT) return plan->orders_rows && plan->kind == KIND_RELATION;
    if (plan->op == PLAN_AGGREGATE) return false;
    bool counts = plan->op == PLAN_SEQUENCE || plan->op == PLAN_FIRST || plan->op == PLAN_OVER || input->rows.count;
    return counts || plan->order_matters || plan->op == PLAN_LIMIT;
}

static bool lay_out_input(Layout *layout, Plan *plan, PlanInput *input) {
    Context *cx = layout->cx;
    if (plan->op == PLAN_FILTER || plan->op == PLAN_COMPUTE) {
        input->operands = NO_EXPRS;
        FOR_EACH (expr, plan->exprs) TRY(expr_list_columns(cx, *expr, &input->operands));
        if (plan->condition) TRY(expr_list_columns(cx, plan->condition, &input->operands));
    }
    input->reads = NO_EXPRS;
    if (plan->op != PLAN_SHARE && plan->op != PLAN_UNION)
        TRY(append_needed(layout, &input->reads, plan->op == PLAN_AGGREGATE ? plan->constants : input->plan->columns));
    input->carried = input->reads.count;
    if (!(plan->op == PLAN_JOIN && plan->join == JOIN_MARK && input != plan->inputs))
        TRY(exprs_append(cx, &plan->columns, input->reads));
    TRY(exprs_append(cx, &input->reads, input->keys) && exprs_append(cx, &input->reads, input->operands));
    FOR_EACH (aggregate, plan->aggregates)
        TRY(exprs_append(cx, &input->reads, (Exprs){aggregate->args, plan_argument_count(aggregate), 0}));
    input->plan->order_matters |= minds_order(plan, input);
    return exprs_append(cx, &input->plan->needed, input->reads);
}

static bool lay_out_node(Layout *layout, Plan *plan) {
    Context *cx = layout->cx;
    layout->mark++;
    if (plan->op == PLAN_JOIN && plan->condition) TRY(expr_list_columns(cx, plan->condition, &plan->needed));
    FOR_EACH (column, plan->needed) layout->marks[(*column)->column] = layout->mark;
    drop_unneeded(layout, plan);
    if (is_idle(plan)) {
        plan->replacement = plan->inputs[0].plan;
        plan->replacement->order_matters |= plan->order_matters;
        return exprs_append(cx, &plan->replacement->needed, plan->needed);
    }
    plan->columns = NO_EXPRS;
    for (size_t i = 0; i < plan->input_count; i++) TRY(lay_out_input(layout, plan, &plan->inputs[i]));
    if (plan->op == PLAN_AGGREGATE) TRY(exprs_append(cx, &plan->columns, plan->inputs[0].keys));
    FOR_EACH (aggregate, plan->aggregates) TRY(list_push(cx, &plan->columns, aggregate->result));
    for (size_t i = 0; i < plan->created.count; i++) {
        if (creates_any_number(plan) || plan->wanted >> i & 1)
            TRY(list_push(cx, &plan->columns, plan->created.items[i]));
    }
    return true;
}

static Plan *skip_idle(Plan *plan) {
    while (plan->replacement) plan = plan->replacement;
    return plan;
}

static bool list_scan(Context *cx, Job *job, Plan *plan) {
    Scan scan = {.source = plan->source,
                 .columns = NEW_ARRAY(cx, size_t, plan->created.count),
                 .column_count = plan->created.count,
                 .first_column = (ColumnId)plan->amount,
                 .node = plan->index};
    TRY(scan.columns);
    for (size_t i = 0; i < scan.column_count; i++)
        scan.columns[i] = plan->created.items[i]->column - (size_t)plan->amount;
    plan->scan = job->scans.count;
    return list_push(cx, &job->scans, scan);
}

/* The conjuncts by which a scan may skip rows. Whether a query fails must not depend on where its rows are stored, so
 * they end with the first that can fail. A slope does not count, as it only fails at the ends of its type. */
static bool list_skipping(Context *cx, Expr *condition, Exprs *conjuncts) {
    TRY(expr_split_and(cx, condition, conjuncts));
    for (size_t i = 0; i < conjuncts->count; i++) {
        const Expr *conjunct = conjuncts->items[i];
        bool is_safe = !expr_can_fail(conjunct) || !(conjunct->function->flags & FALLIBLE);
        Slope slope;
        for (size_t a = 0; a < conjunct->arg_count; a++)
            is_safe &= !expr_can_fail(conjunct->args[a]) || slope_of(cx, conjunct->args[a], &slope);
        if (!is_safe) conjuncts->count = i + !expr_is_call(conjunct, "or");
    }
    return true;
}

bool lay_out(Builder *b, Job *job) {
    AUTO_FREE unsigned *marks = mem_zalloc(b->cx, (b->last_column + 1) * sizeof *marks);
    Layout layout = {b, b->cx, marks, 0};
    TRY(marks && reopen(b, job));
    FOR_EACH (output, job->outputs) TRY(exprs_append(b->cx, &output->plan->needed, output->columns));
    for (size_t i = job->plans.count; i-- > 0;) TRY(lay_out_node(&layout, job->plans.items[i]));
    FOR_EACH (output, job->outputs) output->plan = skip_idle(output->plan);
    FOR_EACH (plan, job->plans) {
        for (size_t i = 0; i < (*plan)->input_count; i++) (*plan)->inputs[i].plan = skip_idle((*plan)->inputs[i].plan);
    }
    TRY(relist(b, job));
    job->scans.count = 0;
    FOR_EACH (plan, job->plans) {
        if ((*plan)->op == PLAN_SCAN) TRY(list_scan(b->cx, job, *plan));
        const Plan *input = (*plan)->inputs[0].plan;
        if ((*plan)->op == PLAN_FILTER && input->op == PLAN_SCAN && input->readers == 1)
            TRY(list_skipping(b->cx, (*plan)->condition, &job->scans.items[input->scan].conjuncts));
    }
    return true;
}
