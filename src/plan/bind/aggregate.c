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

typedef bool Visitor(void *visitor, const AstExpr *ast);

/* Visits the aggregate calls, and the columns outside them, until a visit returns false. */
static bool visit_leaves(const AstExpr *ast, Visitor *visit, void *visitor) {
    if (!ast) return true;
    if (ast->kind == AST_COLUMN || is_aggregate_call(ast)) return visit(visitor, ast);
    FOR_EACH (arg, ast->args) TRY(visit_leaves(*arg, visit, visitor));
    if (!ast->over) return true;
    FOR_EACH (key, ast->over->partition_by) TRY(visit_leaves(*key, visit, visitor));
    FOR_EACH (key, ast->over->order_by) TRY(visit_leaves(key->expr, visit, visitor));
    return visit_leaves(ast->filter, visit, visitor);
}

static bool is_column(void *unused, const AstExpr *ast) {
    (void)unused;
    return ast->kind == AST_COLUMN;
}

bool has_aggregate_call(const AstExpr *ast) {
    return !visit_leaves(ast, is_column, NULL);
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
    return (aggregate->result = new_column(binder->b, call->result, name, call->span));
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

static Expr *only_when(Context *cx, Expr *condition, Expr *value) {
    return value
               ? EXPR_CALL(cx, "case", value->span, condition, value, expr_constant(cx, value->type, NULL, value->span))
               : NULL;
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
    inner.clause = "the argument of an aggregate";
    inner.allows_over = false;
    Exprs args = {0};
    if (ordered) {
        if (ast->args.count != 1) BIND_FAIL(binder, ast->span, NULL, "%s takes one argument", ast->text);
        TRY((order || rel_order(binder->b, scope->rel, ast->span)) &&
            list_push(cx, &args, order ? order : scope->rel->order));
    }
    FOR_EACH (arg, ast->args) TRY(exprs_append(cx, &args, EXPRS(bind_value(binder, &inner, *arg))));
    if (aggregate_takes_fraction(aggregate->call.function)) TRY(take_fraction(binder, &args, &aggregate->call));
    if (!ordered && args.count == 2) {
        /* SQL has the value first, and passes over the rows where either is NULL. */
        Expr *value = args.items[0];
        TRY(args.items[0] = only_when(cx, EXPR_CALL(cx, "not", ast->span, EXPR_CALL(cx, "is null", ast->span, value)),
                                      args.items[1]));
        args.items[1] = value;
    }
    if (ast->filter) {
        inner.clause = "FILTER";
        Expr *passes = bind_condition(binder, &inner, ast->filter);
        TRY(passes = plan_column(binder->b, &scope->rel->plan, passes));
        if (args.count == 0 && aggregate_counts(&aggregate->call)) TRY(list_push(cx, &args, passes));
        FOR_EACH (arg, args) TRY(*arg = only_when(cx, passes, *arg));
    }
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

static Expr *add_aggregate(Grouper *grouper, const AstExpr *ast) {
    PlanAggregate aggregate;
    TRY(bind_aggregate(grouper->binder, &grouper->input, ast, NULL, &aggregate));
    FOR_EACH (known, grouper->aggregates) {
        if (aggregates_equal(known, &aggregate)) return known->result;
    }
    return list_push(grouper->binder->cx, &grouper->aggregates, aggregate) ? aggregate.result : NULL;
}

static bool imply_last(Grouper *grouper, const AstExpr *ast) {
    Scope *groups = grouper->groups;
    Name *name;
    TRY(bind_find_name(grouper->binder, groups->rel->names, ast->qualifier, ast->text, ast->span, &name));
    if (!name || columns_have(groups->group_columns, name->column) || columns_have(groups->rel->bounds, name->column))
        return true;
    AstExpr *argument = (AstExpr *)ast;
    Expr *last = add_aggregate(
        grouper, &(AstExpr){.kind = AST_CALL, .span = ast->span, .text = "last", .args = {&argument, 1, 1}});
    return last && list_push(grouper->binder->cx, &groups->group_exprs, name->column) &&
           list_push(grouper->binder->cx, &groups->group_columns, last);
}

static bool collect(void *visitor, const AstExpr *ast) {
    Grouper *grouper = visitor;
    if (ast->kind == AST_COLUMN) return !grouper->select->implies_last || imply_last(grouper, ast);
    Expr *result = add_aggregate(grouper, ast);
    return result && list_push(grouper->binder->cx, &grouper->groups->aggregates, (BoundCall){ast, result});
}

static bool add_group_key(Grouper *grouper, const AstExpr *ast) {
    Binder *binder = grouper->binder;
    const AstItems *items = &grouper->select->items;
    if (ast->kind == AST_NUMBER) {
        char *end;
        long long position = strtoll(ast->text, &end, 10);
        if (*end || position < 1 || (size_t)position > items->count)
            BIND_FAIL(binder, ast->span, NULL, "GROUP BY %s is not a position in the select list", ast->text);
        ast = items->items[position - 1].expr;
    }
    Scope scope = {.rel = grouper->input.rel, .clause = "GROUP BY", .aliases = items};
    Expr *expr = bind_expr(binder, &scope, ast), *column = plan_column(binder->b, &scope.rel->plan, expr);
    return column && list_push(binder->cx, &grouper->groups->group_exprs, expr) &&
           list_push(binder->cx, &grouper->groups->group_columns, column);
}

/* A session's bounds are only known once it has ended, so only now do they get their names. */
static bool close_sessions(Binder *binder, Rel *rel, Rel before) {
    Plan *plan = rel->plan;
    plan->grouping = GROUPING_SESSION;
    plan->amount = before.session_gap;
    plan->constants = NO_EXPRS;
    plan_set_kind(plan, KIND_POINTS, 1);
    plan->span = before.session_span;
    rel->session_gap = 0;
    for (size_t i = 0; i < 2; i++) {
        TRY(plan_create(binder->b, plan, TYPE(TIMESTAMP), i ? "window_end" : "window_start"));
        TRY(rel_add_name(binder->b, rel, NULL, plan->created.items[i]->name, plan->created.items[i], RANK_SHADOWING));
    }
    rel->bounds = rel->clocks = NO_EXPRS;
    return exprs_append(binder->cx, &rel->bounds, plan->created) &&
           list_push(binder->cx, &rel->clocks, plan->created.items[1]);
}

static bool names_session_bound(const Rel *rel, const AstExpr *ast) {
    return rel->session_gap && ast->kind == AST_COLUMN &&
           (name_equal(ast->text, "window_start") || name_equal(ast->text, "window_end"));
}

bool bind_groups(Binder *binder, const AstQuery *query, Scope *scope) {
    const AstSelect *select = &query->select;
    Rel *rel = scope->rel;
    Grouper grouper = {binder, select, .input = {.rel = rel}, .groups = scope};
    FOR_EACH (key, select->group_by) {
        if (!names_session_bound(rel, *key)) TRY(add_group_key(&grouper, *key));
    }
    Exprs keys = scope->group_columns;
    FOR_EACH (item, select->items) TRY(visit_leaves(item->expr, collect, &grouper));
    FOR_EACH (item, query->order_by) TRY(visit_leaves(item->expr, collect, &grouper));
    TRY(visit_leaves(select->having, collect, &grouper));
    Rel before = *rel;
    if (before.session_gap && rel->plan->kind == KIND_RELATION)
        BIND_FAIL(binder, before.session_span, NULL, "a SESSION needs a stream");
    TRY(rel_group(binder->b, rel, keys, query->span));
    FOR_EACH (aggregate, grouper.aggregates) TRY(list_push(binder->cx, &rel->plan->aggregates, *aggregate));
    rel->plan->has_empty_group = rel->plan->kind == KIND_TABLE && rel->plan->inputs[0].keys.count == 0;
    /* Any column that holds a key of the branch stands for the one that is grouped by. */
    FOR_EACH (key, before.keys) {
        TRY(list_push(binder->cx, &scope->group_exprs, key->column) &&
            list_push(binder->cx, &scope->group_columns, rel_key(rel, key->role)));
    }
    if (before.session_gap) TRY(close_sessions(binder, rel, before));
    scope->is_grouped = true;
    return plan_refresh(binder->b, rel->plan);
}
