#include "plan/strays.h"

typedef struct Trace {
    Context *cx;
    const char **strays; /* by ColumnId: what Source.strays says of the column that its values come from */
} Trace;

static const char *const ORDERING_CALLS[] = {"<", "<=", ">", ">=", "greatest", "least", NULL};
static const char *const ORDERING_AGGREGATES[] = {"min", "max", "arg_min", "arg_max", NULL};
/* Any other function shows that the query means text. */
static const char *const PASSING_CALLS[] = {"case", "coalesce", "nullif", NULL};

static bool is_call_among(const Expr *expr, const char *const *names) {
    while (*names && !expr_is_call(expr, *names)) names++;
    return *names;
}

static bool is_ordering(const PlanAggregate *aggregate) {
    const char *const *name = ORDERING_AGGREGATES;
    while (*name && aggregate_find(*name) != aggregate->call.function) name++;
    return *name;
}

static const char *stray_in(const Trace *trace, const Expr *expr) {
    if (!expr || expr->type.id != TYPE_TEXT) return NULL;
    if (expr->kind == EXPR_COLUMN) return trace->strays[expr->column];
    const char *stray = NULL;
    for (size_t i = 0; !stray && i < expr->arg_count && is_call_among(expr, PASSING_CALLS); i++)
        stray = stray_in(trace, expr->args[i]);
    return stray;
}

static bool may_order(const Trace *trace, const Expr *expr, Span span) {
    const char *stray = stray_in(trace, expr);
    if (!stray) return true;
    FAIL_HINT(trace->cx, WEIR_ERROR_QUERY, span,
              "make that value NULL with try_cast or WITH (null = '…'), remove its unit with replace, or declare the "
              "column's type",
              "%s, and this would order them as text", stray);
}

static bool check_expr(const Trace *trace, const Expr *expr) {
    bool orders = expr && is_call_among(expr, ORDERING_CALLS);
    for (size_t i = 0; expr && i < expr->arg_count; i++)
        TRY((!orders || may_order(trace, expr->args[i], expr->span)) && check_expr(trace, expr->args[i]));
    return true;
}

static const char *stray_created(const Trace *trace, const Plan *plan, size_t index) {
    if (plan->op == PLAN_COMPUTE) return stray_in(trace, plan->exprs.items[index]);
    if (plan->op == PLAN_SCAN && plan->source->strays)
        return plan->source->strays[plan->created.items[index]->column - (size_t)plan->amount];
    const char *stray = NULL;
    for (size_t i = 0; !stray && (plan->op == PLAN_SHARE || plan->op == PLAN_UNION) && i < plan->input_count; i++)
        stray = stray_in(trace, plan->inputs[i].operands.items[index]);
    return stray;
}

static bool check_node(const Trace *trace, const Plan *plan) {
    TRY(check_expr(trace, plan->condition));
    FOR_EACH (expr, plan->exprs) TRY(check_expr(trace, *expr));
    for (size_t i = 0; i < plan->created.count; i++)
        trace->strays[plan->created.items[i]->column] = stray_created(trace, plan, i);
    FOR_EACH (aggregate, plan->aggregates) {
        if (!is_ordering(aggregate)) continue;
        TRY(may_order(trace, aggregate->args[0], aggregate->call.span));
        trace->strays[aggregate->result->column] = stray_in(trace, aggregate->args[1]);
    }
    return true;
}

bool refuse_order_of_strays(const Builder *b, const Job *job) {
    AUTO_FREE const char **strays = mem_zalloc(b->cx, (b->last_column + 1) * sizeof *strays);
    TRY(strays);
    Trace trace = {b->cx, strays};
    FOR_EACH (plan, job->plans) TRY(check_node(&trace, *plan));
    FOR_EACH (item, b->ordered_by) TRY(may_order(&trace, item->column, item->span));
    return true;
}
