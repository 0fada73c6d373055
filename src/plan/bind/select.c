/* SELECT: its clauses in the order in which they apply. */
#include <ctype.h>

#include "base/name.h"
#include "plan/bind/binder.h"

/* The parser lowers a cast to VARCHAR(n) or TIMESTAMPTZ to a call that spans just the cast. */
static bool is_cast(const AstExpr *ast) {
    if (ast->kind != AST_CALL || !ast->args.count || ast->args.items[0]->kind != AST_CAST) return ast->kind == AST_CAST;
    return ast->span.offset == ast->args.items[0]->span.offset && ast->span.length == ast->args.items[0]->span.length;
}

const char *bind_item_name(const AstItem *item) {
    static const char *const operators[] = {"and", "or", "not", "in", "like", "ilike"};
    const AstExpr *ast = item->expr;
    if (item->alias.text) return item->alias.text;
    while (is_cast(ast)) ast = ast->args.items[0];
    if (ast->kind == AST_COLUMN) return ast->text;
    if (ast->kind == AST_EXISTS) return "exists";
    if (ast->kind == AST_SUBQUERY && ast->query->kind == AST_SELECT && ast->query->select.items.count)
        return bind_item_name(ast->query->select.items.items);
    bool is_function = ast->kind == AST_CALL && isalpha((unsigned char)ast->text[0]) && !strchr(ast->text, ' ');
    for (size_t i = 0; is_function && i < COUNT_OF(operators); i++) is_function = !name_equal(ast->text, operators[i]);
    return is_function ? ast->text : "?column?";
}

static bool is_asked_by(const AstExpr *star, const Name *name) {
    if (name->is_hidden) return false;
    return star->qualifier ? name->qualifier && name_equal(name->qualifier, star->qualifier) : !name->is_merged;
}

static bool is_excluded(const AstExpr *star, const char *name) {
    FOR_EACH (column, star->args) {
        if (name_equal((*column)->text, name)) return true;
    }
    return false;
}

bool bind_star(Binder *binder, Scope *scope, const AstExpr *star, Names *outputs) {
    size_t before = outputs->count;
    FOR_EACH (column, star->args) {
        bool is_there = false;
        FOR_EACH (name, scope->rel->names)
            is_there |= is_asked_by(star, name) && name_equal(name->text, (*column)->text);
        TRY(is_there ||
            bind_unknown_column(binder, scope->rel->names, star->qualifier, (*column)->text, (*column)->span));
    }
    for (size_t i = 0; i < scope->rel->names.count; i++) {
        Name name = scope->rel->names.items[i];
        if (!is_asked_by(star, &name) || is_excluded(star, name.text)) continue;
        Expr *column = bind_grouped(binder, scope, column_as(binder->cx, name.column, name.text, star->span));
        TRY(column && list_push(binder->cx, outputs, (Name){.text = name.text, .column = column}));
    }
    if (outputs->count > before) return true;
    if (star->args.count) BIND_FAIL(binder, star->written, NULL, "EXCLUDE leaves no column");
    if (star->qualifier) return bind_unknown_column(binder, scope->rel->names, star->qualifier, "*", star->span);
    BIND_FAIL(binder, star->span, NULL, "* needs a FROM clause");
}

/* The select list. Until it is computed, each name holds an expression in place of a column. */
static bool bind_items(Binder *binder, Scope *scope, const AstSelect *select, Names *outputs) {
    scope->clause = "the select list";
    scope->hides_aliases = true;
    scope->allows_over = true;
    BoundExprs items = {0};
    FOR_EACH (item, select->items) {
        if (item->expr->kind == AST_STAR) {
            TRY(bind_star(binder, scope, item->expr, outputs));
            continue;
        }
        Expr *expr = bind_value(binder, scope, item->expr);
        Name output = {.text = bind_item_name(item), .column = expr, .is_literal = item->expr->kind == AST_STRING},
             *source = NULL;
        TRY(expr);
        if (item->expr->kind == AST_COLUMN && !item->alias.text) {
            TRY(bind_find_name(binder, scope->rel->names, item->expr->qualifier, item->expr->text, item->expr->span,
                               &source));
        }
        if (source) output.text = source->text;
        TRY(list_push(binder->cx, outputs, output) && list_push(binder->cx, &items, (BoundExpr){item->expr, expr}));
    }
    FOR_EACH (item, items) TRY(bind_remember(binder, scope, item->ast, item->result));
    return true;
}

/* A bound that only partitions or orders an OVER does not show which window a row belongs to. */
static Visit stop_at_window_bound(void *unused, const AstExpr *ast) {
    (void)unused;
    return is_window_bound(ast) ? VISIT_STOP : ast->over ? VISIT_SKIP : VISIT_ENTER;
}

static bool show_window_bounds(Binder *binder, const AstSelect *select, Exprs bounds, Names *outputs) {
    FOR_EACH (item, select->items) {
        if (!ast_visit(item->expr, stop_at_window_bound, NULL)) return true;
    }
    FOR_EACH (output, *outputs) {
        if (expr_reads_any(output->column, bounds)) return true;
    }
    Names all = {0};
    for (size_t i = 0; i < 2; i++)
        TRY(list_push(binder->cx, &all, (Name){.text = i ? "window_end" : "window_start", .column = bounds.items[i]}));
    FOR_EACH (output, *outputs) TRY(list_push(binder->cx, &all, *output));
    *outputs = all;
    return true;
}

static bool is_aggregating(const AstQuery *query) {
    const AstSelect *select = &query->select;
    bool found = select->group_by.count || select->having || items_have(select->items, is_aggregate_call) ||
                 ast_has(select->qualify, is_aggregate_call);
    FOR_EACH (item, query->order_by) found |= ast_has(item->expr, is_aggregate_call);
    return found;
}

/* Whether each row of the result comes from one row of FROM, whatever the others are. */
static bool is_row_by_row(const AstQuery *query) {
    return !is_aggregating(query) && !query->select.distinct && !query->has_limit && !query->offset &&
           !select_has_over(&query->select);
}

/* In a branch over a table, a key whose rows were all filtered out still has its one group. */
static bool add_empty_groups(Binder *binder, Scope *scope, Span span) {
    Rel groups = *scope->rel, *rel = scope->rel;
    FOR_EACH (key, groups.keys) {
        if (!key->role->domain) return true;
    }
    *rel = (Rel){.plan = plan_one_row(binder->b, span), .names = groups.names};
    TRY(rel->plan && rel_join(binder->b, rel, &groups, JOIN_LEFT, NULL, span));
    FOR_EACH (key, groups.keys)
        FOR_EACH (column, scope->group_columns) {
            if ((*column)->column == key->column->column) *column = rel_key(rel, key->role);
        }
    FOR_EACH (bound, scope->aggregates) {
        if (name_equal(bound->ast->text, "count"))
            TRY(bound->result =
                    EXPR_CALL(binder->cx, "coalesce", span, bound->result, expr_integer(binder->cx, 0, span)));
    }
    return true;
}

/* Leaves the one row of an aggregate for the enclosing query to finish, since there it may be missing. */
static bool defer(Binder *binder, Scope *scope, const AstSelect *select, Usage *usage) {
    Names outputs = {0};
    usage->is_deferred = true;
    FOR_EACH (aggregate, scope->rel->plan->aggregates) {
        if (aggregate_counts(&aggregate->call)) TRY(list_push(binder->cx, &usage->counts, aggregate->result));
    }
    if (items_have(select->items, is_subquery) || ast_has(select->having, is_subquery)) {
        usage->unbound = select;
        usage->locals = binder->place.locals;
        usage->aggregates = scope->aggregates;
    }
    Rel groups = *scope->rel;
    size_t risks = usage->correlation->risks;
    if (select->having) TRY(usage->having = bind_condition(binder, scope, select->having));
    TRY(bind_items(binder, scope, select, &outputs));
    FOR_EACH (output, outputs) TRY(list_push(binder->cx, &usage->items, output->column));
    usage->correlation->risks = risks;
    if (usage->unbound) *scope->rel = groups;
    scope->rel->names = (Names){0};
    return true;
}

static bool bind_source(Binder *binder, const AstQuery *query, Usage *usage, Rel *rel, bool *is_tables_alone) {
    const AstSelect *select = &query->select;
    *rel = (Rel){0};
    TRY(select->from ? bind_from(binder, select->from, rel) : (bool)(rel->plan = plan_one_row(binder->b, query->span)));
    if (select->from && select->from->kind == AST_FROM_JOIN) TRY(bind_stamps(binder, NULL, rel, query->span));
    *is_tables_alone = rel->plan->kind == KIND_TABLE;
    if (rel->session.gap && !is_aggregating(query)) {
        BIND_FAIL(binder, rel->session.span, "aggregate its rows, as in SELECT count(*)",
                  "a SESSION window is for aggregates only");
    }
    Correlation *correlation = usage->correlation;
    Scope scope = {rel, "WHERE", &select->items, .hides_aliases = true};
    /* OVER and subqueries in the select list must still see points, which then accumulate after it. */
    bool lists_points = select_has_over(select) || items_have(select->items, is_subquery);
    bool gathers = is_aggregating(query) || ((select->distinct || query->has_limit) && !lists_points);
    if (binder->place.correlation && binder->place.correlation->has_domain) {
        if (gathers && rel->plan->kind == KIND_POINTS)
            return bind_accumulating_filter(binder, &scope, select->where, query->span);
        correlation = NULL;
    }
    TRY(bind_filter(binder, &scope, select->where, correlation));
    return !correlation || (usage->pulls_any && is_row_by_row(query)) || bind_pulled_keys(binder, correlation, rel);
}

/* The same query, with the keys that GROUP BY ALL stands for. */
static const AstQuery *with_all_keys(Context *cx, const AstQuery *written) {
    AstQuery *query = NEW(cx, AstQuery);
    TRY(query);
    *query = *written;
    FOR_EACH (item, query->select.items) {
        bool varies = ast_has(item->expr, is_column) || ast_has(item->expr, is_subquery);
        if (varies && !ast_has(item->expr, is_aggregate_call) && !ast_has(item->expr, is_over_call))
            TRY(list_push(cx, &query->select.group_by, item->expr));
    }
    return query;
}

static bool bind_qualify(Binder *binder, Scope *scope, const AstExpr *ast) {
    scope->clause = "QUALIFY";
    Expr *condition = bind_condition(binder, scope, ast);
    return (scope->rel->plan = plan_filter(binder->b, scope->rel->plan, condition));
}

static bool bind_distinct(Binder *binder, const AstQuery *query, Exprs order, Rel *rel) {
    Exprs visible = {0};
    TRY(rel_distinct(binder->b, rel, query->span) && rel_visible(binder->b, rel, &visible));
    for (size_t i = 0; i < order.count; i++) {
        if (!order.items[i] || columns_have(visible, order.items[i])) continue;
        BIND_FAIL(binder, query->order_by.items[i].expr->span, "add it to the select list",
                  "with DISTINCT, ORDER BY can only use what is selected");
    }
    return true;
}

bool bind_select(Binder *binder, const AstQuery *query, Usage *usage, Rel *rel) {
    if (query->select.groups_by_all) TRY(query = with_all_keys(binder->cx, query));
    const AstSelect *select = &query->select;
    bool is_tables_alone, aggregates = is_aggregating(query);
    TRY(bind_source(binder, query, usage, rel, &is_tables_alone));
    Scope scope = {.rel = rel, .clause = "HAVING", .aliases = &select->items};
    bool is_session = rel->session.gap;
    if (aggregates) {
        TRY(rel_accumulate(binder->b, rel, query->span) && bind_groups(binder, query, &scope));
        bool has_one_group = select->group_by.count == 0 && (is_tables_alone || usage->is_scalar);
        bool keeps_row = !query->offset && !(query->has_limit && query->limit == 0);
        if (has_one_group && usage->correlation && keeps_row && !select_has_over(select))
            return defer(binder, &scope, select, usage);
        if (has_one_group && rel->keys.count && is_tables_alone) TRY(add_empty_groups(binder, &scope, query->span));
    }
    Exprs bounds = aggregates ? rel->bounds : NO_EXPRS, order = {0};
    Names outputs = {0};
    TRY(bind_filter(binder, &scope, select->having, NULL) && bind_items(binder, &scope, select, &outputs));
    scope.hides_aliases = false;
    if (select->qualify) TRY(bind_qualify(binder, &scope, select->qualify));
    Names written = outputs;
    if (bounds.count && !usage->correlation) TRY(show_window_bounds(binder, select, bounds, &outputs));
    bool only_exists = usage->only_exists && !query->has_limit && !select->distinct_on.count;
    if (only_exists && !select->distinct) written = outputs = (Names){0};
    FOR_EACH (output, outputs) TRY(output->column = plan_column(binder->b, &rel->plan, output->column));
    /* Positions in ORDER BY count the items as they were written. */
    for (size_t i = 0; i < written.count; i++) written.items[i] = outputs.items[outputs.count - written.count + i];
    scope.clause = "ORDER BY";
    if (!only_exists) TRY(bind_order_columns(binder, query, usage, &scope, written, &order));
    Exprs distinct_on = {0};
    TRY(bind_distinct_keys(binder, select, &scope, written, &distinct_on));
    rel->names = outputs;
    if (select->distinct)
        TRY(distinct_on.count ? bind_firsts(binder, query, distinct_on, &order, rel)
                              : bind_distinct(binder, query, order, rel));
    return bind_top(binder, query, usage, order, is_session && !select->distinct ? bounds : NO_EXPRS, rel);
}
