/* Windows: each one only sets lifetimes. */
#include "plan/bind/binder.h"

static const char *const window_names[] = {
    [AST_WINDOW_NOW] = "NOW",     [AST_WINDOW_RANGE] = "RANGE",        [AST_WINDOW_UNBOUNDED] = "UNBOUNDED",
    [AST_WINDOW_ROWS] = "ROWS",   [AST_WINDOW_FIRST] = "FIRST WITHIN", [AST_WINDOW_UNTIL] = "UNTIL",
    [AST_WINDOW_SHIFT] = "SHIFT", [AST_WINDOW_AFTER] = "AFTER",        [AST_WINDOW_TUMBLE] = "TUMBLE",
    [AST_WINDOW_HOP] = "HOP",     [AST_WINDOW_SESSION] = "SESSION",
};

static Expr *bind_length(Binder *binder, Rel *rel, const AstExpr *ast) {
    Expr *length = bind_expr(binder, &(Scope){.rel = rel, .clause = "a window", .forbids_subqueries = true}, ast);
    TRY(length);
    if (type_is_numeric(length->type)) {
        Expr *second =
            expr_constant(binder->cx, TYPE(INTERVAL), &(Value){.interval = {TICKS_PER_SECOND, 0}}, ast->span);
        return EXPR_CALL(binder->cx, "*", ast->span, second, length);
    }
    if (length->type.id == TYPE_INTERVAL || length->kind == EXPR_CONSTANT)
        return expr_cast(binder->cx, length, TYPE(INTERVAL), false, ast->span);
    BIND_FAIL(binder, ast->span, "write a length of time, such as 10 MINUTES", "a window cannot be measured by %s",
              type_name(length->type).text);
}

static bool bind_interval(Binder *binder, const AstExpr *ast, const char *what, Interval *interval) {
    Place place = binder->place;
    binder->place = (Place){0};
    Expr *length = bind_length(binder, &(Rel){0}, ast);
    binder->place = place;
    if (!length && binder->cx->error.status != WEIR_ERROR_QUERY) return false;
    if (!length || length->kind != EXPR_CONSTANT || length->is_null) {
        BIND_FAIL(binder, ast->span, "write a length of time, such as 10 MINUTES", "%s %s", what,
                  length && length->kind == EXPR_CONSTANT ? "cannot be NULL" : "must be the same for every row");
    }
    *interval = length->value.interval;
    return true;
}

static bool refuse_months(Binder *binder, Interval interval, const char *what, Span span) {
    if (interval.months)
        BIND_FAIL(binder, span, "write a number of DAYS; only TUMBLE follows the calendar",
                  "%s cannot be in months or years, whose length varies", what);
    return true;
}

bool bind_ticks(Binder *binder, const AstExpr *ast, const char *what, int64_t *ticks) {
    Interval interval;
    TRY(bind_interval(binder, ast, what, &interval) && refuse_months(binder, interval, what, ast->span));
    *ticks = interval.ticks;
    return true;
}

static bool require_positive(Binder *binder, int64_t length, const char *what, Span span) {
    if (length <= 0) BIND_FAIL(binder, span, NULL, "%s must be longer than zero", what);
    return true;
}

static bool bind_size(Binder *binder, const AstWindow *window, int64_t *ticks) {
    const char *what = window_names[window->kind];
    TRY(bind_ticks(binder, window->size, what, ticks));
    return window->kind == AST_WINDOW_SHIFT || (window->kind == AST_WINDOW_AFTER && *ticks == 0) ||
           require_positive(binder, *ticks, what, window->size->span);
}

static bool bind_range(Binder *binder, const AstWindow *window, Rel *rel) {
    Expr *length = bind_length(binder, rel, window->size);
    TRY(length);
    if (length->kind == EXPR_CONSTANT) {
        int64_t ticks;
        return bind_size(binder, window, &ticks) &&
               (rel->plan = plan_fixed(binder->b, rel->plan, KIND_INTERVALS, ticks, window->span));
    }
    TRY((length = plan_column(binder->b, &rel->plan, length)) &&
        (rel->plan = plan_fixed(binder->b, rel->plan, KIND_INTERVALS, 0, window->span)));
    rel->plan->lifetime = LIFETIME_VARYING;
    return list_push(binder->cx, &rel->plan->inputs[0].operands, length);
}

static bool bind_partition(Binder *binder, const AstWindow *window, Rel *rel, Exprs *partition) {
    return bind_columns(binder, &(Scope){.rel = rel, .clause = "PARTITION BY", .forbids_subqueries = true},
                        window->partition_by, partition);
}

static Plan *partitioned(Binder *binder, PlanOp op, Rel *rel, Exprs partition, Span span) {
    Exprs keys = {0};
    TRY(rel_key_columns(binder->b, rel, &keys) && exprs_append(binder->cx, &keys, partition));
    return rel->plan = plan_keyed(binder->b, op, rel->plan, keys, span);
}

bool bind_rows(Binder *binder, Rel *rel, Exprs partition, RowsRule rule, Expr *clears, Span span) {
    if (clears) TRY(clears = plan_column(binder->b, &rel->plan, clears));
    Plan *plan = partitioned(binder, PLAN_ROWS, rel, partition, span);
    TRY(plan && (!clears || list_push(binder->cx, &plan->inputs[0].operands, clears)));
    plan->inputs[0].rows = rule;
    plan->inputs[0].rows.has_clears = clears;
    plan_set_kind(plan, KIND_RELATION, 0);
    return true;
}

static bool bind_counting(Binder *binder, const AstWindow *window, Rel *rel) {
    Exprs partition = {0};
    TRY(bind_partition(binder, window, rel, &partition));
    if (window->kind == AST_WINDOW_FIRST)
        return partitioned(binder, PLAN_FIRST, rel, partition, window->span) &&
               bind_size(binder, window, &rel->plan->amount);
    if (window->size) TRY(bind_range(binder, window, rel));
    if (window->size && rel->plan->lifetime == LIFETIME_VARYING) rel->plan->keeps_empty = true;
    return bind_rows(binder, rel, partition, (RowsRule){.count = window->rows, .keeps_ends = window->size}, NULL,
                     window->span);
}

static Expr *find_using(Binder *binder, const Rel *rel, AstName wanted) {
    const Name *name = bind_name_among(binder, rel->names, wanted);
    return name ? name->column : NULL;
}

/* Gives both streams the names of the first, then its order, the keys, and whether the row is one that ends others. */
static bool line_up_for_until(Binder *binder, const AstWindow *window, Rel *rel, Rel *other) {
    Builder *b = binder->b;
    Context *cx = binder->cx;
    Span span = window->span;
    Rel starts = *rel, ends = *other;
    other->names = (Names){0};
    TRY(rel_add_name(b, rel, NULL, "", rel->order, RANK_PSEUDO));
    FOR_EACH (name, rel->names)
        TRY(rel_add_name(b, other, NULL, "",
                         plan_column(b, &other->plan, expr_constant(cx, name->column->type, NULL, span)), RANK_PSEUDO));
    FOR_EACH (wanted, window->using) {
        Expr *own = find_using(binder, &starts, *wanted),
             *equal = own ? EXPR_CALL(cx, "=", wanted->span, own, find_using(binder, &ends, *wanted)) : NULL;
        TRY(equal);
        TRY(other->plan = plan_filter(b, other->plan,
                                      EXPR_CALL(cx, "not", span, EXPR_CALL(cx, "is null", span, equal->args[1]))));
        TRY(rel_add_name(b, rel, NULL, "", plan_column(b, &rel->plan, equal->args[0]), RANK_PSEUDO));
        TRY(rel_add_name(b, other, NULL, "", plan_column(b, &other->plan, equal->args[1]), RANK_PSEUDO));
    }
    TRY(rel_add_name(b, rel, NULL, "", plan_column(b, &rel->plan, expr_boolean(cx, false, span)), RANK_PSEUDO));
    return rel_add_name(b, other, NULL, "", plan_column(b, &other->plan, expr_boolean(cx, true, span)), RANK_PSEUDO);
}

/* A ROWS window without a limit over both streams, in which the rows of the other only clear their partition. */
static bool bind_until(Binder *binder, const AstWindow *window, Rel *rel) {
    Rel other;
    size_t named = rel->names.count;
    TRY(bind_from(binder, window->other, &other));
    if (!kind_is_stream(other.plan->kind) || other.session.gap) {
        BIND_FAIL(binder, window->other->span, "make events of its changes with ISTREAM (…)",
                  "UNTIL needs a stream, and this is a %s",
                  other.session.gap ? "session" : kind_name(other.plan->kind));
    }
    TRY(line_up_for_until(binder, window, rel, &other) && rel_union(binder->b, rel, &other, window->span));
    const Name *added = rel->names.items + named;
    Exprs partition = {0};
    for (size_t i = 0; i < window->using.count; i++) TRY(list_push(binder->cx, &partition, added[1 + i].column));
    rel->order = added[0].column;
    rel->names.count = named;
    return bind_rows(binder, rel, partition, (RowsRule){.count = INT64_MAX}, added[1 + window->using.count].column,
                     window->span);
}

static bool bind_shift(Binder *binder, const AstWindow *window, Rel *rel) {
    bool is_after = window->kind == AST_WINDOW_AFTER;
    int64_t amount;
    TRY(bind_size(binder, window, &amount));
    if (is_after && rel->plan->kind == KIND_RELATION) {
        TRY(rel_net(binder->b, rel, 0, window->span) &&
            (rel->plan = plan_keyed(binder->b, PLAN_AFTER, rel->plan, rel->plan->inputs[0].keys, window->span)));
        rel->plan->amount = amount;
        return true;
    }
    Plan *plan = rel->plan = plan_node(binder->b, PLAN_LIFETIME, rel->plan, window->span);
    TRY(plan);
    plan->lifetime = is_after ? LIFETIME_AFTER : LIFETIME_SHIFT;
    plan->amount = amount;
    plan->grid.shift = tick_add(plan->grid.shift, amount);
    if (is_after)
        plan_set_kind(plan, KIND_INTERVALS, plan->duration == TICK_MAX ? TICK_MAX : MAX(0, plan->duration - amount));
    return true;
}

static bool bind_zone(Binder *binder, AstName name, Grid *grid) {
    const Zone *zone = zone_find(binder->cx, name.text, name.span);
    TRY(zone);
    /* A window of up to an hour keeps its length when the clocks change, and only takes the zone's odd minutes. */
    if (!grid->in_months && grid->size <= TICKS_PER_HOUR && TICKS_PER_HOUR % grid->hop == 0) {
        Tick recently = days_from_civil((CivilDate){2025, 1, 1}) * TICKS_PER_DAY;
        grid->offset = tick_add(grid->offset, recently - zone_to_local(zone, recently));
    } else {
        grid->zone = zone;
    }
    return true;
}

static bool bind_grid(Binder *binder, const AstWindow *window, Grid *grid) {
    const int64_t week = 7 * TICKS_PER_DAY, first_monday = 4 * TICKS_PER_DAY;
    const char *what = window_names[window->kind];
    Interval size;
    TRY(bind_interval(binder, window->size, what, &size));
    if (window->every || size.ticks)
        TRY(refuse_months(binder, size, window->every ? what : "a window that also has days or hours",
                          window->size->span));
    *grid = (Grid){.size = size.months ? size.months : size.ticks, .in_months = size.months};
    grid->hop = grid->size;
    TRY(require_positive(binder, grid->size, what, window->size->span));
    if (window->every)
        TRY(bind_ticks(binder, window->every, "EVERY", &grid->hop) &&
            require_positive(binder, grid->hop, "EVERY", window->every->span));
    if (window->offset) TRY(bind_ticks(binder, window->offset, "OFFSET", &grid->offset));
    if (!grid->in_months && grid->hop % week == 0) grid->offset = tick_add(grid->offset, first_monday);
    if (window->zone.text) TRY(bind_zone(binder, window->zone, grid));
    if (!grid->in_months) grid->offset = floor_mod(grid->offset, grid->hop);
    return true;
}

static bool bind_fixed_windows(Binder *binder, const AstWindow *window, Rel *rel) {
    Builder *b = binder->b;
    Span span = window->span;
    Grid grid;
    Exprs number = {0};
    TRY(bind_grid(binder, window, &grid));
    if (rel->plan->kind == KIND_RELATION) {
        Expr *own_order = MOVE(rel->order);
        TRY(rel_order(b, rel, span) && list_push(binder->cx, &number, rel->order));
        if (own_order) rel->order = own_order;
    }
    bool is_simple = rel->plan->kind == KIND_POINTS && grid.size == grid.hop;
    Plan *plan = rel->plan =
        is_simple ? plan_enter_windows(b, rel->plan, grid, span) : plan_expand(b, rel->plan, number, grid, span);
    TRY(plan);
    rel->bounds = rel->clocks = NO_EXPRS;
    Exprs bounds = {plan->created.items, 2, 2};
    TRY(exprs_append(binder->cx, &rel->bounds, bounds) && exprs_append(binder->cx, &rel->clocks, bounds));
    if (!is_simple) return (rel->duration = plan->created.items[2]);
    return (rel->duration =
                plan_column(b, &rel->plan,
                            expr_constant(binder->cx, TYPE(DOUBLE), &(Value){.real = 1.0 / TICKS_PER_SECOND}, span)));
}

static bool check_input(Binder *binder, const AstWindow *window, const Rel *rel) {
    AstWindowKind kind = window->kind;
    const char *name = window_names[kind];
    bool takes_intervals =
        kind == AST_WINDOW_SHIFT || kind == AST_WINDOW_AFTER || kind == AST_WINDOW_TUMBLE || kind == AST_WINDOW_HOP;
    if (rel->session.gap)
        BIND_FAIL(binder, window->span, "aggregate the sessions in a subquery, and give that the window",
                  "no window can follow SESSION");
    if (rel->plan->kind == KIND_TABLE)
        BIND_FAIL(binder, window->span,
                  "declare the input with CREATE STREAM, or give the window to the file or table itself",
                  "%s needs a stream, and this is a table", name);
    if (rel->plan->kind == KIND_RELATION && !takes_intervals)
        BIND_FAIL(binder, window->span, "make events of its changes with ISTREAM (…)",
                  "%s needs a stream, and this is a relation", name);
    if (rel->is_untimed && window->size)
        BIND_FAIL(binder, window->span, "name its time with EVENT TIME, or use a ROWS window",
                  "%s needs an event time, and this input has only an order", name);
    if (rel_is_correlated(rel))
        BIND_FAIL(binder, window->span, "compare with the outer row after the window",
                  "a window cannot follow a subquery that reads the query around it");
    return true;
}

bool bind_window(Binder *binder, const AstWindow *window, Rel *rel) {
    binder->uses_time = true;
    TRY(check_input(binder, window, rel));
    if (rel->plan->kind != KIND_RELATION) TRY(rel_order(binder->b, rel, window->span));
    rel->has_window = true;
    switch (window->kind) {
    case AST_WINDOW_NOW:
        rel->has_passed_now = true;
        return (rel->plan = plan_fixed(binder->b, rel->plan, KIND_POINTS, 1, window->span));
    case AST_WINDOW_UNBOUNDED:
        return (rel->plan = plan_fixed(binder->b, rel->plan, KIND_INTERVALS, TICK_MAX, window->span));
    case AST_WINDOW_RANGE: return bind_range(binder, window, rel);
    case AST_WINDOW_ROWS:
    case AST_WINDOW_FIRST: return bind_counting(binder, window, rel);
    case AST_WINDOW_UNTIL: return bind_until(binder, window, rel);
    case AST_WINDOW_SHIFT:
    case AST_WINDOW_AFTER: return bind_shift(binder, window, rel);
    case AST_WINDOW_TUMBLE:
    case AST_WINDOW_HOP: return bind_fixed_windows(binder, window, rel);
    default:
        rel->session.span = window->span;
        rel->bounds = NO_EXPRS;
        return bind_size(binder, window, &rel->session.gap);
    }
}
