/* Subqueries in expressions. Each becomes a join of the outer rows with its result, on the values by which it is
 * correlated, and the expression then reads the join's mark or columns. */
#include "plan/bind/binder.h"

Expr *bind_correlated(Binder *binder, Correlation *correlation, Rel *rel, Expr *outer_column) {
    if (!correlation->has_domain) {
        correlation->hits++;
        return columns_add(binder->cx, &correlation->reads, outer_column) ? outer_column : NULL;
    }
    Key *key = &correlation->roles.items[columns_find(correlation->reads, outer_column)];
    return rel_require_keys(binder->b, rel, (Keys){key, 1, 1}, outer_column->span) ? rel_key(rel, key->role) : NULL;
}

/* Which argument of `inner = outer` is the inner one, or -1. */
static int inner_side(const Correlation *correlation, const Expr *conjunct) {
    for (int side = 0; side < 2 && expr_is_call(conjunct, "="); side++) {
        if (!expr_reads_any(conjunct->args[side], correlation->reads) &&
            !expr_reads_outside(conjunct->args[!side], correlation->reads))
            return side;
    }
    return -1;
}

bool bind_pulled_keys(Binder *binder, Correlation *correlation, Rel *rel) {
    Exprs pulled = correlation->pulled, later = {0};
    correlation->pulled = NO_EXPRS;
    FOR_EACH (conjunct, pulled) {
        int side = inner_side(correlation, *conjunct);
        if (side < 0) {
            correlation->hits += expr_reads_any(*conjunct, correlation->reads);
            correlation->risks += expr_can_fail(*conjunct);
            TRY(list_push(binder->cx, &later, *conjunct));
            continue;
        }
        KeyRole *role = NEW(binder->cx, KeyRole);
        Expr *column = plan_column(binder->b, &rel->plan, (*conjunct)->args[side]);
        TRY(role && column && list_push(binder->cx, &rel->keys, (Key){role, column}));
        TRY(list_push(binder->cx, &correlation->roles, (Key){role, (*conjunct)->args[!side]}));
    }
    return (rel->plan = plan_filter_all(binder->b, rel->plan, later));
}

/* Applies the conjuncts that are early, or those that are not. */
static bool filter_some(Binder *binder, Scope *scope, const AstExpr *ast, bool wants_early) {
    if (ast && is_conjunction(ast)) {
        FOR_EACH (arg, ast->args) TRY(filter_some(binder, scope, *arg, wants_early));
        return true;
    }
    bool is_early = false;
    FOR_EACH (early, binder->place.correlation->early) is_early |= *early == ast;
    return is_early != wants_early || bind_filter(binder, scope, ast, NULL);
}

bool bind_accumulating_filter(Binder *binder, Scope *scope, const AstExpr *where, Span span) {
    return filter_some(binder, scope, where, true) && rel_accumulate(binder->b, scope->rel, span) &&
           filter_some(binder, scope, where, false);
}

/* The distinct values of the outer columns that the subquery reads, each for as long as a row has it. */
static bool make_domain(Binder *binder, Correlation *correlation, Span span) {
    Rel values;
    Expr *guard;
    TRY(bind_guard(binder, correlation->outer, span, &guard) && rel_fork(binder->b, correlation->outer->rel, &values));
    correlation->roles = (Keys){0};
    correlation->pulled = NO_EXPRS;
    Shared *domain = shared_new(binder->b, &values);
    FOR_EACH (column, correlation->reads) {
        KeyRole *role = NEW(binder->cx, KeyRole);
        /* A column from further out only reaches here once the query between has a domain too. */
        Expr *copy = rel_translate(binder->b, &values, *column);
        TRY(domain && role && list_push(binder->cx, &correlation->roles, (Key){role, *column}));
        *role = (KeyRole){.domain = domain, .is_correlation = true};
        TRY(list_push(binder->cx, &values.keys, (Key){role, copy ? copy : *column}));
    }
    values.names = (Names){0};
    values.session = (Session){0};
    if (guard) TRY(values.plan = plan_filter(binder->b, values.plan, rel_translate(binder->b, &values, guard)));
    TRY(domain && rel_group(binder->b, &values, NO_EXPRS, span));
    domain->rel = values;
    correlation->has_domain = true;
    return true;
}

typedef struct Subquery {
    Binder *binder;
    Scope *scope;
    Rel *outer;
    Rel rel;
    Correlation correlation;
    Usage usage;
    bool is_table; /* by itself, whatever it is correlated with */
    Span span;
} Subquery;

/* Over a domain, only the rows that an outer row asks for are computed. But a stream's rows are aggregated before
 * any does, and a table beside a stream's domain changes with it, which OFFSET and OVER do not allow. */
static bool can_avoid_risks(const Subquery *sub, const AstQuery *query) {
    bool needs_table = query->offset || select_has_over(&query->select);
    return sub->correlation.risks && sub->is_table && (!needs_table || sub->outer->plan->kind == KIND_TABLE);
}

static bool bind_inner(Subquery *sub, Scope *scope, const AstQuery *query) {
    Binder *binder = sub->binder;
    Place place = binder->place;
    sub->correlation = (Correlation){.outer = scope, .outer_place = place};
    sub->usage.correlation = &sub->correlation;
    Usage asked = sub->usage;
    binder->place.correlation = &sub->correlation;
    bool ok = bind_query(binder, query, &sub->usage, &sub->rel);
    sub->is_table = ok && sub->rel.plan->kind == KIND_TABLE;
    if (ok && (sub->correlation.hits || can_avoid_risks(sub, query))) {
        sub->usage = asked;
        ok = make_domain(binder, &sub->correlation, sub->span) && bind_query(binder, query, &sub->usage, &sub->rel);
    }
    binder->place = place;
    return ok && rel_check_meeting(binder->b, sub->outer, &sub->rel, sub->span);
}

/* Keeps a test of the join from failing on outer rows that do not reach the subquery, and a key a key. */
static Expr *guard_test(Subquery *sub, Expr *test) {
    Context *cx = sub->binder->cx;
    Expr *guard = NULL;
    if (expr_can_fail(test)) TRY(bind_guard(sub->binder, sub->scope, sub->span, &guard));
    for (size_t side = 0; guard && side < 2 && expr_is_call(test, "="); side++) {
        if (!expr_can_fail(test->args[!side]) && !expr_reads_outside(test->args[side], sub->outer->plan->columns))
            return EXPR_CALL(cx, "=", test->span, only_when(cx, guard, test->args[side]), test->args[!side]);
    }
    return only_when(cx, guard, test);
}

/* Joins `inner` to the outer rows, on the correlation and then on `also`. It is a filter or a look-up to them,
 * so they keep their order if they keep their lifetimes. */
static bool attach(Subquery *sub, Rel inner, JoinType type, Expr *also) {
    Context *cx = sub->binder->cx;
    const Correlation *correlation = &sub->correlation;
    Exprs conjuncts = {0};
    Keys keys = inner.keys;
    Rel keyed = inner, before = *sub->outer;
    inner.keys = (Keys){0};
    FOR_EACH (key, keys) {
        Expr *outer = rel_key(&(Rel){.keys = correlation->roles}, key->role);
        if (!outer) TRY(list_push(cx, &inner.keys, *key));
        if (!outer || rel_key(&keyed, key->role) != key->column) continue;
        TRY(exprs_append(cx, &conjuncts,
                         EXPRS(correlation->has_domain ? expr_same(cx, outer, key->column, sub->span)
                                                       : EXPR_CALL(cx, "=", sub->span, outer, key->column))));
    }
    Expr *condition;
    TRY(exprs_append(cx, &conjuncts, correlation->pulled) && expr_split_and(cx, also, &conjuncts));
    FOR_EACH (conjunct, conjuncts) TRY(*conjunct = guard_test(sub, *conjunct));
    TRY(expr_join_and(cx, conjuncts, &condition));
    inner.is_timeless = sub->is_table;
    if (before.session.gap && (before.plan->kind == KIND_POINTS || sub->is_table)) sub->outer->session.gap = 0;
    TRY(rel_join(sub->binder->b, sub->outer, &inner, type, condition, sub->span));
    sub->outer->order = before.order;
    sub->outer->session = before.session;
    return true;
}

static Expr *mark(Subquery *sub, Rel inner, Expr *also) {
    return attach(sub, inner, JOIN_MARK, also) ? sub->outer->plan->created.items[0] : NULL;
}

/* Binds the items and HAVING of an aggregate beside the outer rows, which by now have its results. */
static bool bind_beside(Subquery *sub) {
    Binder *binder = sub->binder;
    Usage *usage = &sub->usage;
    Scope scope = *sub->scope;
    const Local *locals = binder->place.locals;
    scope.aggregates = usage->aggregates;
    scope.known = (BoundExprs){0};
    usage->items = NO_EXPRS;
    binder->place.locals = usage->locals;
    if (usage->having) TRY(usage->having = bind_condition(binder, &scope, usage->unbound->having));
    FOR_EACH (item, usage->unbound->items)
        TRY(exprs_append(binder->cx, &usage->items, EXPRS(bind_value(binder, &scope, item->expr))));
    binder->place.locals = locals;
    return true;
}

/* Joins an aggregate's one row, and gives its items and HAVING the values of an empty input where it is missing. */
static bool attach_deferred(Subquery *sub) {
    Context *cx = sub->binder->cx;
    Usage *usage = &sub->usage;
    Exprs from = {0}, to = {0};
    TRY(attach(sub, sub->rel, JOIN_LEFT, NULL));
    FOR_EACH (count, usage->counts) {
        TRY(list_push(cx, &from, *count) &&
            exprs_append(cx, &to, EXPRS(EXPR_CALL(cx, "coalesce", sub->span, *count, expr_integer(cx, 0, sub->span)))));
    }
    FOR_EACH (key, sub->rel.keys) {
        Expr *outer = rel_key(&(Rel){.keys = sub->correlation.roles}, key->role);
        if (!outer) outer = rel_key(sub->outer, key->role);
        if (outer) TRY(list_push(cx, &from, key->column) && list_push(cx, &to, outer));
    }
    if (usage->unbound) {
        FOR_EACH (aggregate, usage->aggregates) TRY(aggregate->result = expr_replace(cx, aggregate->result, from, to));
        TRY(bind_beside(sub));
        from = NO_EXPRS;
    }
    FOR_EACH (item, usage->items) TRY(*item = expr_replace(cx, *item, from, to));
    return (usage->having = usage->having
                                ? EXPR_CALL(cx, "is true", sub->span, expr_replace(cx, usage->having, from, to))
                                : expr_boolean(cx, true, sub->span));
}

static bool list_items(Subquery *sub, size_t wanted, Exprs *items) {
    if (sub->usage.is_deferred) *items = sub->usage.items;
    TRY(rel_visible(sub->binder->b, &sub->rel, items));
    if (items->count != wanted)
        BIND_FAIL(sub->binder, sub->span, NULL, "this subquery must give %zu column%s, and it gives %zu", wanted,
                  wanted == 1 ? "" : "s", items->count);
    return true;
}

static Expr *scalar(Subquery *sub) {
    Context *cx = sub->binder->cx;
    Span span = sub->span;
    Exprs items = {0};
    if (sub->usage.is_deferred) TRY(attach_deferred(sub));
    TRY(list_items(sub, 1, &items));
    Expr *value = items.items[0], *null = expr_constant(cx, value->type, NULL, span);
    if (sub->usage.is_deferred)
        return sub->usage.having->kind == EXPR_CONSTANT && sub->usage.having->value.integer
                   ? value
                   : EXPR_CALL(cx, "case", span, sub->usage.having, value, null);
    PlanAggregate count, any;
    Rel *rel = &sub->rel;
    TRY(make_aggregate(sub->binder, rel, "count", NO_EXPRS, span, &count) &&
        make_aggregate(sub->binder, rel, "arg_min", EXPRS(expr_boolean(cx, true, span), value), span, &any));
    TRY(rel_group(sub->binder->b, rel, NO_EXPRS, span) && list_push(cx, &rel->plan->aggregates, count) &&
        list_push(cx, &rel->plan->aggregates, any));
    TRY(plan_refresh(sub->binder->b, rel->plan) && attach(sub, *rel, JOIN_LEFT, NULL));
    static const char message[] = "a scalar subquery gave more than one row";
    Expr *refusal = EXPR_CALL(cx, "raise error", span, expr_string(cx, message, sizeof message - 1, span));
    return EXPR_CALL(cx, "case", span, EXPR_CALL(cx, ">", span, count.result, expr_integer(cx, 1, span)), refusal,
                     any.result);
}

static Expr *all_equal(Subquery *sub, Exprs values, Exprs items) {
    Exprs conjuncts = {0};
    Expr *condition;
    for (size_t i = 0; i < values.count; i++)
        TRY(exprs_append(sub->binder->cx, &conjuncts,
                         EXPRS(EXPR_CALL(sub->binder->cx, "=", sub->span, values.items[i], items.items[i]))));
    return expr_join_and(sub->binder->cx, conjuncts, &condition) ? condition : NULL;
}

/* Whether the subquery has a row for which the comparison is NULL. With one value, that needs no look at pairs. */
static Expr *has_unknown(Subquery *sub, Exprs values) {
    Builder *b = sub->binder->b;
    Context *cx = b->cx;
    Span span = sub->span;
    Rel rows, nulls;
    Exprs items = {0};
    TRY(rel_fork(b, &sub->rel, &rows));
    if (values.count != 1) {
        Expr *is_unknown =
            rel_visible(b, &rows, &items) ? EXPR_CALL(cx, "is null", span, all_equal(sub, values, items)) : NULL;
        return is_unknown ? mark(sub, rows, is_unknown) : NULL;
    }
    TRY(rel_fork(b, &rows, &nulls) && rel_visible(b, &nulls, &items));
    TRY(nulls.plan = plan_filter(b, nulls.plan, EXPR_CALL(cx, "is null", span, items.items[0])));
    Expr *has_rows = mark(sub, rows, NULL), *has_nulls = has_rows ? mark(sub, nulls, NULL) : NULL;
    return EXPR_CALL(cx, "or", span, has_nulls,
                     EXPR_CALL(cx, "and", span, has_rows, EXPR_CALL(cx, "is null", span, values.items[0])));
}

static Expr *membership(Subquery *sub, Exprs values, bool is_conjunct) {
    Context *cx = sub->binder->cx;
    Exprs items = {0};
    if (sub->usage.is_deferred) TRY(attach_deferred(sub));
    TRY(list_items(sub, values.count, &items));
    Expr *equal = all_equal(sub, values, items), *unknown = NULL;
    TRY(equal);
    if (sub->usage.is_deferred) return EXPR_CALL(cx, "and", sub->span, sub->usage.having, equal);
    if (!is_conjunct) TRY(unknown = has_unknown(sub, values));
    Expr *found = mark(sub, sub->rel, equal);
    if (is_conjunct) return found;
    return EXPR_CALL(cx, "or", sub->span, found,
                     EXPR_CALL(cx, "and", sub->span, unknown, expr_constant(cx, TYPE(BOOLEAN), NULL, sub->span)));
}

Expr *bind_subquery(Binder *binder, Scope *scope, const AstExpr *ast, bool is_negated, bool is_conjunct) {
    Context *cx = binder->cx;
    if (scope->forbids_subqueries)
        BIND_FAIL(binder, ast->span, "compute it in the select list of a subquery in FROM",
                  "a subquery is not allowed in %s", scope->clause);
    Exprs values = {0};
    FOR_EACH (arg, ast->args) TRY(exprs_append(cx, &values, EXPRS(bind_value(binder, scope, *arg))));
    Subquery sub = {binder, scope, scope->rel, .span = ast->span};
    sub.usage = (Usage){.is_scalar = ast->kind == AST_SUBQUERY,
                        .only_exists = ast->kind == AST_EXISTS,
                        .pulls_any = ast->kind == AST_EXISTS || is_conjunct};
    TRY(bind_inner(&sub, scope, ast->query));
    if (ast->kind == AST_SUBQUERY) return scalar(&sub);
    Expr *holds = ast->kind == AST_IN_SUBQUERY ? membership(&sub, values, is_conjunct)
                  : !sub.usage.is_deferred     ? mark(&sub, sub.rel, NULL)
                  : attach_deferred(&sub)      ? sub.usage.having
                                               : NULL;
    if (!holds || !is_negated) return holds;
    Expr *lacks = EXPR_CALL(cx, "not", ast->span, holds);
    if (scope->rel->plan->kind != KIND_POINTS || sub.is_table) return lacks;
    /* That nothing came is only known up to the horizon. */
    TRY(scope->rel->plan = plan_horizon(binder->b, scope->rel->plan, ast->span));
    return EXPR_CALL(cx, "and", ast->span, lacks, EXPR_CALL(cx, "not", ast->span, scope->rel->plan->created.items[0]));
}
