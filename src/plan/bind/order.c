/* ORDER BY, LIMIT and DISTINCT ON. */
#include <stdlib.h>

#include "base/name.h"
#include "plan/bind/binder.h"

/* The output column that an item names or numbers, or NULL. */
static bool find_output(Binder *binder, const char *clause, const AstExpr *ast, Names outputs, Expr **column) {
    Name *name = NULL;
    if (ast->kind == AST_NUMBER) {
        char *end;
        long long position = strtoll(ast->text, &end, 10);
        if (*end || position < 1 || (size_t)position > outputs.count)
            BIND_FAIL(binder, ast->span, NULL, "%s %s is not a position in the select list", clause, ast->text);
        name = &outputs.items[position - 1];
    } else if (ast->kind == AST_COLUMN && !ast->qualifier) {
        TRY(bind_find_name(binder, outputs, NULL, ast->text, ast->span, &name));
    }
    *column = name ? name->column : NULL;
    return true;
}

static bool sorts_as_written(const AstQuery *query, const Usage *usage, const Rel *rel) {
    return usage->is_statement && !query->has_limit && !query->select.distinct_on.count &&
           (rel->plan->kind != KIND_TABLE || query->emit);
}

static bool is_added_by_emit(const AstExpr *ast) {
    static const char *const names[] = {"valid_from", "valid_to", "event_time", "diff"};
    for (size_t i = 0; ast->kind == AST_COLUMN && i < COUNT_OF(names); i++) {
        if (name_equal(ast->text, names[i])) return true;
    }
    return false;
}

static Expr *bind_order_item(Binder *binder, Scope *scope, const AstExpr *ast, const AstSelect *select) {
    Expr *expr = bind_value(binder, scope, ast);
    TRY(expr);
    /* A computed item may lie under later operators, where plan_column does not look for it. */
    for (const Plan *plan = scope->rel->plan; select->distinct && plan->op == PLAN_COMPUTE;
         plan = plan->inputs[0].plan) {
        for (size_t i = 0; i < plan->exprs.count; i++) {
            if (expr_equal(plan->exprs.items[i], expr)) return plan->created.items[i];
        }
    }
    return plan_column(binder->b, &scope->rel->plan, expr);
}

bool bind_order_columns(Binder *binder, const AstQuery *query, Usage *usage, Scope *scope, Names outputs,
                        Exprs *order) {
    FOR_EACH (item, query->order_by) {
        Expr *column;
        TRY(find_output(binder, "ORDER BY", item->expr, outputs, &column));
        if (!column) column = bind_order_item(binder, scope, item->expr, &query->select);
        if (!column) {
            TRY(binder->cx->error.status == WEIR_ERROR_QUERY && scope->rel->plan &&
                sorts_as_written(query, usage, scope->rel) && ast_has(item->expr, is_added_by_emit));
            binder->cx->error.status = WEIR_OK;
        }
        TRY(list_push(binder->cx, order, column));
        TRY(list_push(binder->cx, &binder->b->ordered_by, (OrderItem){column, item->expr->span}));
    }
    return true;
}

SortKey *bind_sort_keys(Binder *binder, AstOrders order, size_t count) {
    SortKey *keys = NEW_ARRAY(binder->cx, SortKey, count);
    for (size_t i = 0; keys && i < order.count; i++)
        keys[i] = (SortKey){i, order.items[i].descending, order.items[i].nulls_first};
    return keys;
}

static bool sort_table(Binder *binder, const AstQuery *query, Exprs order, Rel *rel) {
    /* Rows with no order of their own tie by their columns, so that neither threads nor cubes decide. */
    if (!rel->order) TRY(rel_visible(binder->b, rel, &order));
    SortKey *keys = bind_sort_keys(binder, query->order_by, order.count);
    TRY(keys && (rel->plan = plan_sort(binder->b, PLAN_SORT, rel->plan, NO_EXPRS, order, keys, NO_LIMIT, query->span)));
    return (rel->order = rel_number(binder->b, rel, NO_EXPRS, query->span));
}

static bool keep_top(Binder *binder, const AstQuery *query, Exprs order, Exprs sessions, Exprs distinct_on, Limit limit,
                     Rel *rel) {
    Builder *b = binder->b;
    bool is_table = rel->plan->kind == KIND_TABLE;
    Exprs partition = {0}, by = {0}, visible = {0};
    TRY(exprs_append(binder->cx, &partition, sessions) && exprs_append(binder->cx, &partition, distinct_on) &&
        rel_key_columns(b, rel, &partition));
    TRY(exprs_append(binder->cx, &by, order) && rel_visible(b, rel, &visible));
    FOR_EACH (column, visible) TRY(columns_add(binder->cx, &by, *column));
    if (!sessions.count) TRY(rel_accumulate(b, rel, query->span));
    bool is_by_instant = is_table || rel->plan->kind == KIND_WINDOWS || rel->plan->kind == KIND_POINTS;
    if (limit.offset && !is_by_instant)
        BIND_FAIL(binder, query->span, "apply it to HISTORY (…), or to each window of a TUMBLE",
                  "OFFSET cannot skip rows of a changing result");
    SortKey *keys = bind_sort_keys(binder, query->order_by, by.count);
    TRY(keys && (rel->plan = plan_sort(b, is_by_instant ? PLAN_SORT : PLAN_TOP,
                                       is_by_instant ? rel->plan : plan_changes(b, rel->plan), partition, by, keys,
                                       limit, query->span)));
    if (rel->plan->kind == KIND_POINTS && !sessions.count) TRY(rel->plan = plan_changes(b, rel->plan));
    TRY(rel_forget_lost(b, rel));
    return !is_table || (rel->order = rel_number(b, rel, NO_EXPRS, query->span));
}

bool bind_distinct_keys(Binder *binder, const AstSelect *select, Scope *scope, Names outputs, Exprs *keys) {
    scope->clause = "DISTINCT ON";
    FOR_EACH (ast, select->distinct_on) {
        Expr *column;
        TRY(find_output(binder, scope->clause, *ast, outputs, &column));
        TRY(columns_add(binder->cx, keys, column ? column : bind_order_item(binder, scope, *ast, select)));
    }
    return true;
}

bool bind_firsts(Binder *binder, const AstQuery *query, Exprs keys, Exprs *order, Rel *rel) {
    TRY(keep_top(binder, query, *order, NO_EXPRS, keys, (Limit){.count = 1}, rel));
    if (rel->plan->kind != KIND_TABLE && !query->has_limit && !query->offset && query->emit != AST_EMIT_FINAL)
        *order = NO_EXPRS;
    return true;
}

bool bind_top(Binder *binder, const AstQuery *query, Usage *usage, Exprs order, Exprs sessions, Rel *rel) {
    Builder *b = binder->b;
    if (usage->is_statement && (order.count == 0 || !query->has_limit)) {
        usage->order = order;
        usage->leaves_limit = true;
        return true;
    }
    if (query->emit == AST_EMIT_FINAL && usage->is_statement) usage->order = order;
    Limit limit = {query->has_limit ? query->limit : INT64_MAX, query->offset,
                   .tie_keys = query->with_ties ? order.count : 0};
    bool is_table = rel->plan->kind == KIND_TABLE;
    if (!query->has_limit && !query->offset)
        return !is_table || order.count == 0 || sort_table(binder, query, order, rel);
    if (is_table && order.count == 0 && rel->keys.count == 0) {
        TRY(rel_order(b, rel, query->span) && (rel->plan = plan_node(b, PLAN_LIMIT, rel->plan, query->span)));
        rel->plan->limit = limit;
        return true;
    }
    return keep_top(binder, query, order, sessions, NO_EXPRS, limit, rel);
}
