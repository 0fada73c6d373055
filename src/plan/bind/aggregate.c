/* Aggregate calls and GROUP BY. */
#include <stdlib.h>

#include "base/name.h"
#include "plan/bind/binder.h"

static const char *by_order(const char *name) {
    if (name_equal(name, "first") || name_equal(name, "first_value")) return "arg_min";
    return name_equal(name, "last") || name_equal(name, "last_value") ? "arg_max" : NULL;
}

bool is_aggregate_call(const AstExpr *ast) {
    return ast->kind == AST_CALL && !ast->over &&
           (aggregate_find(ast->text) || name_equal(ast->text, "first") || name_equal(ast->text, "last"));
}

static bool finish_aggregate(Binder *binder, Rel *rel, Exprs args, PlanAggregate *aggregate) {
    AggregateCall *call = &aggregate->call;
    const char *name = aggregate_name(call->function);
    if (args.count > 2) BIND_FAIL(binder, call->span, NULL, "%s does not take %zu arguments", name, args.count);
    call->arg_count = args.count;
    for (size_t i = 0; i < args.count; i++) {
        TRY(args.items[i]);
        call->args[i] = args.items[i]->type;
    }
    TRY(aggregate_resolve(binder->cx, call));
    for (size_t i = 0; i < args.count; i++) {
        TRY(aggregate->args[i] = plan_column(binder->b, &rel->plan,
                                             expr_cast(binder->cx, args.items[i], call->args[i], false, call->span)));
    }
    TRY(aggregate->result = new_column(binder->b, call->result, name, call->span));
    aggregate->result->is_instant =
        call->result.id == TYPE_TIMESTAMP && args.count && args.items[args.count - 1]->is_instant;
    return true;
}

bool make_aggregate(Binder *binder, Rel *rel, const char *name, Exprs args, Span span, PlanAggregate *aggregate) {
    *aggregate = (PlanAggregate){.call = {.function = aggregate_find(name), .span = span}};
    return finish_aggregate(binder, rel, args, aggregate);
}

static bool take_fraction(Binder *binder, Exprs *args, AggregateCall *call) {
    const char *name = aggregate_name(call->function);
    if (args->count != 2)
        BIND_FAIL(binder, call->span, "as in quantile(x, 0.95)", "%s takes a value and a fraction", name);
    Expr *fraction = expr_cast(binder->cx, args->items[--args->count], TYPE(DOUBLE), false, call->span);
    TRY(fraction);
    if (fraction->kind != EXPR_CONSTANT || fraction->is_null)
        BIND_FAIL(binder, fraction->span, NULL, "the fraction of %s must be a constant from 0 to 1", name);
    call->fraction = fraction->value.real;
    return true;
}

/* In SQL such an aggregate belongs to the enclosing query, which it would silently turn into one group. */
static bool refuse_outer_aggregate(Binder *binder, Exprs args, Span span) {
    const Correlation *correlation = binder->place.correlation;
    bool reads_outer = false;
    for (size_t i = 0; correlation && i < args.count; i++) {
        if (expr_reads_outside(args.items[i], correlation->reads)) return true;
        reads_outer |= expr_reads_any(args.items[i], correlation->reads);
    }
    if (!reads_outer) return true;
    BIND_FAIL(binder, span, "compute it in a subquery in FROM, and read its column here",
              "an aggregate in a subquery cannot read only the columns of the query around it");
}

bool bind_aggregate(Binder *binder, Scope *scope, const AstExpr *ast, Expr *order, PlanAggregate *aggregate) {
    Context *cx = binder->cx;
    const char *ordered = by_order(ast->text);
    *aggregate = (PlanAggregate){.call = {.function = aggregate_find(ordered ? ordered : ast->text),
                                          .distinct = ast->distinct && !ordered,
                                          .span = ast->span}};
    if (!aggregate->call.function)
        BIND_FAIL(binder, ast->span, NULL, "%s is not an aggregate, so it cannot have OVER", ast->text);
    Scope inner = *scope;
    inner.allows_over = false;
    Expr *passes = NULL;
    Guard filter = {.name = "case", .args = &passes, .at = 1};
    if (ast->filter) {
        inner.clause = "FILTER";
        TRY((passes = bind_condition(binder, &inner, ast->filter)) &&
            (passes = plan_column(binder->b, &scope->rel->plan, passes)));
        inner.guard = &filter;
    }
    inner.clause = "the argument of an aggregate";
    Exprs args = {0};
    if (ordered) {
        if (ast->args.count != 1) BIND_FAIL(binder, ast->span, NULL, "%s takes one argument", ast->text);
        TRY((order || rel_order(binder->b, scope->rel, ast->span)) &&
            list_push(cx, &args, order ? order : scope->rel->order));
    }
    FOR_EACH (arg, ast->args) TRY(exprs_append(cx, &args, EXPRS(bind_value(binder, &inner, *arg))));
    if (!ast->over && !passes) TRY(refuse_outer_aggregate(binder, args, ast->span));
    if (aggregate_takes_fraction(aggregate->call.function)) TRY(take_fraction(binder, &args, &aggregate->call));
    if (!ordered && args.count == 2) {
        /* SQL has the value first, and passes over the rows where either is NULL. */
        Expr *value = args.items[0],
             *is_known = EXPR_CALL(cx, "not", ast->span, EXPR_CALL(cx, "is null", ast->span, value));
        TRY(is_known && (args.items[0] = only_when(cx, is_known, args.items[1])));
        args.items[1] = value;
    }
    if (passes && args.count == 0 && aggregate_counts(&aggregate->call)) TRY(list_push(cx, &args, passes));
    FOR_EACH (arg, args) TRY(*arg = only_when(cx, passes, *arg));
    return finish_aggregate(binder, scope->rel, args, aggregate);
}

typedef struct Grouper {
    Binder *binder;
    const AstSelect *select;
    Scope input, *groups;
    List(PlanAggregate) aggregates;
} Grouper;

static bool aggregates_equal(const PlanAggregate *a, const PlanAggregate *b) {
    for (size_t i = 0; i < 2; i++) {
        if (!a->args[i] != !b->args[i] || (a->args[i] && a->args[i]->column != b->args[i]->column)) return false;
    }
    return a->call.function == b->call.function && a->call.distinct == b->call.distinct &&
           a->call.fraction == b->call.fraction;
}

static Expr *keep_aggregate(Grouper *grouper, PlanAggregate aggregate) {
    FOR_EACH (known, grouper->aggregates) {
        if (aggregates_equal(known, &aggregate)) return known->result;
    }
    return list_push(grouper->binder->cx, &grouper->aggregates, aggregate) ? aggregate.result : NULL;
}

static bool imply_last(Grouper *grouper, Expr *column, Span span) {
    Binder *binder = grouper->binder;
    Scope *groups = grouper->groups;
    if (columns_have(groups->group_exprs, column) || columns_have(groups->rel->bounds, column)) return true;
    PlanAggregate last;
    TRY(rel_order(binder->b, groups->rel, span) &&
        make_aggregate(binder, groups->rel, by_order("last"), EXPRS(groups->rel->order, column), span, &last));
    last.result->name = column->name;
    return list_push(binder->cx, &groups->group_exprs, column) &&
           exprs_append(binder->cx, &groups->group_columns, EXPRS(keep_aggregate(grouper, last)));
}

/* For a column, or each that a star stands for. */
static bool imply_lasts(Grouper *grouper, const AstExpr *ast) {
    Binder *binder = grouper->binder;
    Names names = {0};
    if (ast->kind == AST_STAR) {
        TRY(bind_star(binder, &grouper->input, ast, &names));
        FOR_EACH (name, names) TRY(imply_last(grouper, name->column, ast->span));
        return true;
    }
    Name *name;
    TRY(bind_find_name(binder, grouper->input.rel->names, ast->qualifier, ast->text, ast->span, &name));
    return !name || imply_last(grouper, name->column, ast->span);
}

/* Binds the aggregate calls, and in a CCL window the columns outside them. */
static Visit collect(void *visitor, const AstExpr *ast) {
    Grouper *grouper = visitor;
    if (is_column(ast) && grouper->select->implies_last) return imply_lasts(grouper, ast) ? VISIT_SKIP : VISIT_STOP;
    if (!is_aggregate_call(ast)) return VISIT_ENTER;
    PlanAggregate aggregate;
    if (!bind_aggregate(grouper->binder, &grouper->input, ast, NULL, &aggregate)) return VISIT_STOP;
    aggregate.result->name = ast->text;
    Expr *result = keep_aggregate(grouper, aggregate);
    bool ok = result && list_push(grouper->binder->cx, &grouper->groups->aggregates, (BoundExpr){ast, result});
    return ok ? VISIT_SKIP : VISIT_STOP;
}

static bool add_key(Grouper *grouper, Expr *expr) {
    Context *cx = grouper->binder->cx;
    Expr *column = plan_column(grouper->binder->b, &grouper->input.rel->plan, expr);
    return column && list_push(cx, &grouper->groups->group_exprs, expr) &&
           list_push(cx, &grouper->groups->group_columns, column);
}

static bool add_written_key(Grouper *grouper, const AstExpr *ast) {
    Binder *binder = grouper->binder;
    Scope *groups = grouper->groups,
          scope = {.rel = groups->rel, .clause = "GROUP BY", .aliases = &grouper->select->items};
    if (scope.rel->session.gap && is_window_bound(ast)) return true;
    return add_key(grouper, bind_expr(binder, &scope, ast)) &&
           bind_remember(binder, groups, ast, groups->group_columns.items[groups->group_columns.count - 1]);
}

/* A star counts as the columns that it stands for. */
static bool add_key_at(Grouper *grouper, const AstExpr *position) {
    char *end;
    unsigned long long left = strtoull(position->text, &end, 10) - 1;
    for (size_t i = 0; !*end && i < grouper->select->items.count; i++) {
        const AstExpr *item = grouper->select->items.items[i].expr;
        Names columns = {0};
        if (item->kind == AST_STAR) TRY(bind_star(grouper->binder, &grouper->input, item, &columns));
        if (left < columns.count) return add_key(grouper, columns.items[left].column);
        if (left == 0) return add_written_key(grouper, item);
        left -= MAX(columns.count, 1);
    }
    BIND_FAIL(grouper->binder, position->span, NULL, "GROUP BY %s is not a position in the select list",
              position->text);
}

static bool add_star_keys(Grouper *grouper, const AstExpr *star) {
    Names columns = {0};
    TRY(bind_star(grouper->binder, &grouper->input, star, &columns));
    FOR_EACH (name, columns) TRY(add_key(grouper, name->column));
    return true;
}

static bool add_group_key(Grouper *grouper, const AstExpr *ast) {
    if (ast->kind == AST_NUMBER) return add_key_at(grouper, ast);
    if (ast->kind == AST_STAR) return add_star_keys(grouper, ast);
    const AstItem *item = find_alias(&grouper->select->items, ast);
    Name *column = NULL;
    if (item) TRY(bind_find_name(grouper->binder, grouper->input.rel->names, NULL, ast->text, ast->span, &column));
    return add_written_key(grouper, item && !column ? item->expr : ast);
}

/* A session's bounds are only known once it has ended, so only now do they get their names. */
static bool close_sessions(Binder *binder, Rel *rel, Rel before) {
    Plan *plan = rel->plan;
    plan->grouping = GROUPING_SESSION;
    plan->amount = before.session.gap;
    plan->constants = NO_EXPRS;
    plan_set_kind(plan, KIND_POINTS, 1);
    plan->span = before.session.span;
    rel->session.gap = 0;
    for (size_t i = 0; i < 2; i++) {
        TRY(plan_create(binder->b, plan, TYPE(TIMESTAMP), i ? "window_end" : "window_start"));
        TRY(rel_add_name(binder->b, rel, before.session.qualifier, plan->created.items[i]->name, plan->created.items[i],
                         RANK_SHADOWING));
    }
    rel->bounds = rel->clocks = NO_EXPRS;
    return exprs_append(binder->cx, &rel->bounds, plan->created) &&
           list_push(binder->cx, &rel->clocks, plan->created.items[1]);
}

bool bind_groups(Binder *binder, const AstQuery *query, Scope *scope) {
    const AstSelect *select = &query->select;
    Rel *rel = scope->rel;
    Grouper grouper = {binder, select, .input = {.rel = rel}, .groups = scope};
    FOR_EACH (key, select->group_by) TRY(add_group_key(&grouper, *key));
    Exprs keys = scope->group_columns;
    FOR_EACH (item, select->items) TRY(ast_visit(item->expr, collect, &grouper));
    FOR_EACH (item, query->order_by) TRY(ast_visit(item->expr, collect, &grouper));
    FOR_EACH (key, select->distinct_on) TRY(ast_visit(*key, collect, &grouper));
    TRY(ast_visit(select->having, collect, &grouper) && ast_visit(select->qualify, collect, &grouper));
    Rel before = *rel;
    TRY(rel_group(binder->b, rel, keys, query->span));
    FOR_EACH (aggregate, grouper.aggregates) TRY(list_push(binder->cx, &rel->plan->aggregates, *aggregate));
    rel->plan->has_empty_group = rel->plan->kind == KIND_TABLE && rel->plan->inputs[0].keys.count == 0;
    /* Any column that holds a key of the branch stands for the one that is grouped by. */
    FOR_EACH (key, before.keys) {
        TRY(list_push(binder->cx, &scope->group_exprs, key->column) &&
            list_push(binder->cx, &scope->group_columns, rel_key(rel, key->role)));
    }
    if (before.session.gap) TRY(close_sessions(binder, rel, before));
    scope->is_grouped = true;
    return plan_refresh(binder->b, rel->plan);
}
