/* OVER. Ranks and lag are aggregates over frames too, so there is one operator for all of them. */
#include "base/name.h"
#include "plan/bind/binder.h"

typedef struct Ordered {
    Binder *binder;
    Scope *scope;
    const AstExpr *ast;
    Exprs partition;
    Exprs order; /* within an instant */
    SortKey *sort;
    bool is_by_time;
    Expr *position;
} Ordered;

static bool add_frame(Ordered *over, Frame frame, Exprs operands, PlanAggregate aggregate) {
    Builder *b = over->binder->b;
    Plan *plan = over->scope->rel->plan;
    frame.within_instant = !over->is_by_time;
    bool reads_results = false;
    for (size_t i = 0; i < plan_argument_count(&aggregate); i++)
        reads_results |= plan->op != PLAN_OVER || !columns_have(plan->inputs[0].plan->columns, aggregate.args[i]);
    /* A call's own aggregates over one frame share an operator. */
    if (plan->op != PLAN_OVER || reads_results || plan->frame.unit != frame.unit ||
        plan->frame.extent != frame.extent || plan->inputs[0].operands.count != operands.count ||
        plan->span.offset != over->ast->span.offset) {
        TRY((plan = plan_keyed(b, PLAN_OVER, plan, over->partition, over->ast->span)) &&
            exprs_append(b->cx, &plan->inputs[0].operands, operands));
        plan->frame = frame;
        plan->sort = over->sort;
    }
    return list_push(b->cx, &plan->aggregates, aggregate) && (over->scope->rel->plan = plan_refresh(b, plan));
}

static Expr *add_aggregate(Ordered *over, const char *name, Exprs args, Frame frame) {
    PlanAggregate aggregate;
    TRY(make_aggregate(over->binder, over->scope->rel, name, args, over->ast->span, &aggregate));
    return add_frame(over, frame, frame.unit == FRAME_BY_RANK ? over->order : NO_EXPRS, aggregate) ? aggregate.result
                                                                                                   : NULL;
}

static Frame by_peers(const Ordered *over, int64_t extent) {
    return (Frame){.unit = over->is_by_time && over->order.count == 0 ? FRAME_BY_TIME : FRAME_BY_RANK,
                   .extent = extent};
}

static Expr *row_number(Ordered *over) {
    return add_aggregate(over, "count", NO_EXPRS, (Frame){.unit = FRAME_BY_ROWS, .extent = TICK_MAX});
}

static Expr *rank(Ordered *over) {
    Context *cx = over->binder->cx;
    Span span = over->ast->span;
    Frame before = by_peers(over, TICK_MAX);
    before.excludes_peers = true;
    return EXPR_CALL(cx, "+", span, add_aggregate(over, "count", NO_EXPRS, before), expr_integer(cx, 1, span));
}

static Expr *dense_rank(Ordered *over) {
    Context *cx = over->binder->cx;
    Span span = over->ast->span;
    Expr *among_peers = rank(over),
         *is_first = EXPR_CALL(cx, "=", span, among_peers, among_peers ? row_number(over) : NULL);
    Expr *first_of_peers = EXPR_CALL(cx, "nullif", span, is_first, expr_boolean(cx, false, span));
    return add_aggregate(over, "count", EXPRS(first_of_peers), (Frame){.unit = FRAME_BY_ROWS, .extent = TICK_MAX});
}

/* The number of rows in the partition. */
static Expr *size(Ordered *over) {
    Binder *binder = over->binder;
    if (over->is_by_time) {
        BIND_FAIL(binder, over->ast->span, "use it on HISTORY (…), or PARTITION BY window_start",
                  "%s needs the whole partition, which a stream never has", over->ast->text);
    }
    PlanAggregate count;
    TRY(make_aggregate(binder, over->scope->rel, "count", NO_EXPRS, over->ast->span, &count));
    return add_frame(over, (Frame){.unit = FRAME_BY_RANK, .extent = TICK_MAX}, NO_EXPRS, count) ? count.result : NULL;
}

static Expr *less_one(const Ordered *over, Expr *number) {
    Context *cx = over->binder->cx;
    return EXPR_CALL(cx, "-", over->ast->span, number, expr_integer(cx, 1, over->ast->span));
}

/* 0 of nothing is 0. */
static Expr *share(const Ordered *over, Expr *part, Expr *whole) {
    Context *cx = over->binder->cx;
    Span span = over->ast->span;
    return EXPR_CALL(cx, "/", span, expr_cast(cx, part, TYPE(DOUBLE), false, span),
                     EXPR_CALL(cx, "greatest", span, whole, expr_integer(cx, 1, span)));
}

static Expr *percent_rank(Ordered *over) {
    Expr *before = less_one(over, rank(over));
    return before ? share(over, before, less_one(over, size(over))) : NULL;
}

static Expr *cume_dist(Ordered *over) {
    Expr *so_far = add_aggregate(over, "count", NO_EXPRS, by_peers(over, TICK_MAX));
    return so_far ? share(over, so_far, size(over)) : NULL;
}

static bool bind_count(Binder *binder, Scope *scope, const AstExpr *ast, const char *what, int64_t *count) {
    Expr *number = bind_value(binder, scope, ast);
    TRY(number);
    if (number->kind != EXPR_CONSTANT || number->is_null || !type_is_integer(number->type) ||
        number->value.integer < 0) {
        BIND_FAIL(binder, ast->span, NULL, "%s must be a whole number that is not negative, and the same for every row",
                  what);
    }
    *count = MIN(number->value.integer, TICK_MAX - 1);
    return true;
}

/* The first tiles have one row more than the others, so a row's tile is the later of what each size would make it. */
static Expr *ntile(Ordered *over) {
    Context *cx = over->binder->cx;
    Span span = over->ast->span;
    int64_t count;
    TRY(bind_count(over->binder, over->scope, over->ast->args.items[0], "the number of tiles", &count));
    if (count == 0) BIND_FAIL(over->binder, span, NULL, "ntile needs one tile or more");
    Expr *before = less_one(over, row_number(over)), *rows = before ? size(over) : NULL;
    Expr *tiles = expr_integer(cx, count, span), *one = expr_integer(cx, 1, span);
    Expr *small = EXPR_CALL(cx, "/", span, rows, tiles), *spare = EXPR_CALL(cx, "%", span, rows, tiles);
    Expr *if_large = EXPR_CALL(cx, "/", span, before, EXPR_CALL(cx, "+", span, small, one));
    Expr *if_small =
        EXPR_CALL(cx, "/", span, EXPR_CALL(cx, "-", span, before, spare), EXPR_CALL(cx, "greatest", span, small, one));
    return EXPR_CALL(cx, "+", span, EXPR_CALL(cx, "greatest", span, if_large, if_small), one);
}

/* The first value of a frame of `back` + 1 rows, if it is full. */
static Expr *earlier_value(Ordered *over, Expr *value, int64_t back, Expr *otherwise) {
    Context *cx = over->binder->cx;
    Span span = over->ast->span;
    Frame frame = {.unit = FRAME_BY_ROWS, .extent = back + 1};
    Expr *first = otherwise ? add_aggregate(over, "arg_min", EXPRS(over->position, value), frame) : NULL;
    Expr *is_full = EXPR_CALL(cx, ">", span, first ? add_aggregate(over, "count", NO_EXPRS, frame) : NULL,
                              expr_integer(cx, back, span));
    return EXPR_CALL(cx, "case", span, is_full, first, otherwise);
}

/* For `lead` the rows come in reverse. */
static Expr *lag(Ordered *over) {
    Binder *binder = over->binder;
    AstExprs args = over->ast->args;
    int64_t back = 1;
    Expr *value = bind_value(binder, over->scope, args.items[0]);
    TRY(value && (args.count < 2 || bind_count(binder, over->scope, args.items[1], "the offset", &back)));
    Expr *otherwise = args.count == 3 ? bind_value(binder, over->scope, args.items[2])
                                      : expr_constant(binder->cx, value->type, NULL, over->ast->span);
    return earlier_value(over, value, back, otherwise);
}

#define LAG_ARGUMENTS "a value, and optionally an offset and a default"

static const struct OverFunction {
    const char *name;
    size_t fewest_args, most_args;
    Expr *(*bind)(Ordered *over);
    const char *takes;
} over_functions[] = {
    {"row_number", 0, 0, row_number, "no arguments"},
    {"rank", 0, 0, rank, "no arguments"},
    {"dense_rank", 0, 0, dense_rank, "no arguments"},
    {"percent_rank", 0, 0, percent_rank, "no arguments"},
    {"cume_dist", 0, 0, cume_dist, "no arguments"},
    {"ntile", 1, 1, ntile, "the number of tiles"},
    {"lag", 1, 3, lag, LAG_ARGUMENTS},
    {"lead", 1, 3, lag, LAG_ARGUMENTS},
};

static const struct OverFunction *find_over_function(const char *name) {
    for (size_t i = 0; i < COUNT_OF(over_functions); i++) {
        if (name_equal(name, over_functions[i].name)) return &over_functions[i];
    }
    return NULL;
}

bool is_over_function(const char *name) {
    return find_over_function(name) || name_equal(name, "first_value") || name_equal(name, "last_value");
}

static bool bind_distance(Ordered *over, Frame *frame) {
    Binder *binder = over->binder;
    const AstExpr *preceding = over->ast->over->preceding;
    bool is_by_time = over->is_by_time && over->order.count == 0;
    Type type = is_by_time                                                             ? TYPE(TIMESTAMP)
                : over->order.count == 1 && over->scope->rel->plan->kind == KIND_TABLE ? over->order.items[0]->type
                                                                                       : TYPE(NULL);
    if (type_is_integer(type)) {
        TRY(bind_count(binder, over->scope, preceding, "the RANGE", &frame->extent));
    } else if (type.id == TYPE_TIMESTAMP || type.id == TYPE_TIME || type.id == TYPE_DATE) {
        TRY(bind_ticks(binder, preceding, "the RANGE", &frame->extent));
        if (frame->extent < 0) BIND_FAIL(binder, preceding->span, NULL, "the RANGE cannot be negative");
        if (type.id == TYPE_DATE) frame->extent /= TICKS_PER_DAY;
    } else {
        BIND_FAIL(
            binder, preceding->span, "use a ROWS frame",
            "a RANGE with a distance needs one ORDER BY key: the rows' time, or on a table an integer, date or time");
    }
    frame->unit = is_by_time ? FRAME_BY_TIME : FRAME_BY_VALUE;
    frame->extent = tick_after(frame->extent);
    return true;
}

static bool refuse_later_rows(const Ordered *over) {
    if (!over->is_by_time) return true;
    BIND_FAIL(over->binder, over->ast->over->span, "add ORDER BY the rows' time, and end the frame at the current row",
              "the frame of a stream's row cannot include later rows");
}

/* The current row and so many before it; TICK_MAX for all. */
static Frame by_rows(int64_t preceding) {
    return (Frame){.unit = FRAME_BY_ROWS, .extent = tick_after(preceding)};
}

static Expr *add_call(Ordered *over, Frame frame, Exprs operands) {
    PlanAggregate aggregate;
    TRY(bind_aggregate(over->binder, over->scope, over->ast, over->position, &aggregate));
    return add_frame(over, frame, operands, aggregate) ? aggregate.result : NULL;
}

/* A frame that ends early is that of an earlier row. */
static Expr *lagging_frame(Ordered *over, int64_t preceding, int64_t back) {
    Binder *binder = over->binder;
    Span span = over->ast->over->span;
    if (back > preceding) BIND_FAIL(binder, span, "put the greater number first", "the frame ends before it starts");
    Expr *result = add_call(over, by_rows(preceding == TICK_MAX ? TICK_MAX : preceding - back), NO_EXPRS);
    if (!result || !back) return result;
    const Value *of_no_rows = name_equal(over->ast->text, "count") ? &(Value){0} : NULL;
    return earlier_value(over, result, back, expr_constant(binder->cx, result->type, of_no_rows, span));
}

static bool sort_by_position(Ordered *over, bool descending) {
    Plan **plan = &over->scope->rel->plan;
    return (*plan = plan_sort(over->binder->b, PLAN_SORT, *plan, NO_EXPRS, EXPRS(over->position),
                              &(SortKey){.descending = descending}, NO_LIMIT, over->ast->span));
}

/* A frame around a row is one that starts at an earlier row, which a pass in reverse gives. Where there is no such row,
 * it is one that ends at a later row, or at the last. */
static Expr *surrounding_frame(Ordered *over, int64_t preceding, int64_t following) {
    TRY(refuse_later_rows(over));
    Frame frame = by_rows(preceding > TICK_MAX - following ? TICK_MAX : preceding + following);
    Expr *ending_here = add_call(over, frame, NO_EXPRS);
    TRY(ending_here && sort_by_position(over, true));
    Expr *ending_later = add_aggregate(over, "arg_max", EXPRS(over->position, ending_here), by_rows(following));
    Expr *starting_here = ending_later && preceding != TICK_MAX ? add_call(over, frame, NO_EXPRS) : ending_later;
    TRY(starting_here && sort_by_position(over, false));
    return preceding == TICK_MAX ? ending_later : earlier_value(over, starting_here, preceding, ending_later);
}

static Expr *rows_aggregate(Ordered *over) {
    const AstOver *clause = over->ast->over;
    const AstExpr *end = clause->ends_before ? clause->ends_before : clause->ends_after;
    int64_t preceding = TICK_MAX, away = clause->to_end ? TICK_MAX : 0;
    if (clause->preceding)
        TRY(bind_count(over->binder, over->scope, clause->preceding, "the number of ROWS", &preceding));
    if (end) TRY(bind_count(over->binder, over->scope, end, "the number of ROWS", &away));
    return away && !clause->ends_before ? surrounding_frame(over, preceding, away)
                                        : lagging_frame(over, preceding, away);
}

static Expr *framed_aggregate(Ordered *over) {
    const AstOver *clause = over->ast->over;
    const AstExpr *preceding = clause->preceding;
    Frame frame = by_peers(over, TICK_MAX);
    if ((clause->to_end && !preceding) || (clause->order_by.count == 0 && clause->unit == AST_FRAME_RANGE))
        return refuse_later_rows(over) ? add_call(over, frame, NO_EXPRS) : NULL;
    if (clause->unit == AST_FRAME_ROWS) return rows_aggregate(over);
    if (preceding && preceding->kind == AST_NUMBER && strcmp(preceding->text, "0") == 0) {
        frame.extent = 1;
    } else if (preceding) {
        TRY(bind_distance(over, &frame));
    }
    return add_call(over, frame, over->order);
}

static const char *clock_name(const Rel *rel) {
    FOR_EACH (name, rel->names) {
        if (columns_have(rel->clocks, name->column)) return name->text;
    }
    return "valid_from";
}

/* On a stream, time is the first key of the order, unless each partition lies within one window. */
static bool bind_order(Ordered *over, AstOrders *order_by) {
    Binder *binder = over->binder;
    Rel *rel = over->scope->rel;
    Kind kind = rel->plan->kind;
    if (kind == KIND_RELATION || kind == KIND_INTERVALS) {
        BIND_FAIL(binder, over->ast->span, "use it on ISTREAM (…) or HISTORY (…) of these rows",
                  "OVER needs a table, points or windows, and these rows are %s%s", kind == KIND_RELATION ? "a " : "",
                  kind_name(kind));
    }
    over->is_by_time = kind != KIND_TABLE;
    FOR_EACH (key, over->partition) over->is_by_time &= !(kind == KIND_WINDOWS && columns_have(rel->bounds, *key));
    FOR_EACH (item, *order_by) {
        TRY(bind_columns(binder, over->scope, (AstExprs){&item->expr, 1, 1}, &over->order));
        OrderItem stated = {over->order.items[over->order.count - 1], item->expr->span};
        TRY(list_push(binder->cx, &binder->b->ordered_by, stated));
    }
    if (!over->is_by_time || order_by->count == 0) return true;
    if (!columns_have(rel->clocks, over->order.items[0]) || order_by->items[0].descending) {
        error_set(binder->cx, WEIR_ERROR_QUERY, order_by->items[0].expr->span,
                  "ORDER BY window_start, or PARTITION BY window_start",
                  "on a stream, OVER must be ordered by the rows' time, ascending");
        if (kind != KIND_WINDOWS)
            error_hint(binder->cx, "ORDER BY %s%s", clock_name(rel),
                       order_by->items[0].descending ? "; for the latest or top row of each key, use DISTINCT ON (key)"
                                                     : "");
        return false;
    }
    over->order = (Exprs){over->order.items + 1, over->order.count - 1, 0};
    *order_by = (AstOrders){order_by->items + 1, order_by->count - 1, 0};
    return true;
}

static bool sort_rows(Ordered *over, AstOrders order_by, bool is_reversed) {
    Builder *b = over->binder->b;
    Rel *rel = over->scope->rel;
    Span span = over->ast->span;
    Exprs by = {0};
    TRY(rel_order(b, rel, span) && exprs_append(b->cx, &by, over->order) && list_push(b->cx, &by, rel->order));
    TRY(over->sort = bind_sort_keys(over->binder, order_by, by.count));
    for (size_t i = 0; is_reversed && i < by.count; i++)
        over->sort[i] = (SortKey){i, !over->sort[i].descending, !over->sort[i].nulls_first};
    if (over->order.count || is_reversed || rel->plan->kind == KIND_WINDOWS)
        TRY(rel->plan = plan_sort(b, PLAN_SORT, rel->plan, NO_EXPRS, by, over->sort, NO_LIMIT, span));
    /* The events' own order will not do, as one event may be in several windows. */
    return (over->position = rel_number(b, rel, NO_EXPRS, span));
}

Expr *bind_over(Binder *binder, Scope *scope, const AstExpr *ast) {
    if (!scope->allows_over)
        BIND_FAIL(binder, ast->span, "compute it in a subquery first", "OVER is not allowed in %s", scope->clause);
    const struct OverFunction *function = find_over_function(ast->text);
    if (function && (ast->args.count < function->fewest_args || ast->args.count > function->most_args ||
                     ast->distinct || ast->filter)) {
        BIND_FAIL(binder, ast->span, NULL, "%s takes %s, and no DISTINCT or FILTER", function->name, function->takes);
    }
    Scope inner = *scope;
    inner.allows_over = false;
    inner.guard = NULL;
    inner.clause = "the arguments of another OVER";
    inner.forbids_subqueries = scope->rel->plan->kind != KIND_TABLE && scope->rel->plan->kind != KIND_POINTS;
    Rel *rel = scope->rel;
    AstOrders order_by = ast->over->order_by;
    Ordered over = {.binder = binder, .scope = &inner, .ast = ast};
    bool is_reversed = name_equal(ast->text, "lead");
    TRY(rel_key_columns(binder->b, rel, &over.partition) &&
        bind_columns(binder, &inner, ast->over->partition_by, &over.partition) && bind_order(&over, &order_by));
    if (is_reversed && over.is_by_time)
        BIND_FAIL(binder, ast->span, "use lag from the later row, or lead on HISTORY (…)",
                  "lead cannot look ahead in a stream");
    TRY(sort_rows(&over, order_by, is_reversed));
    Expr *result = function ? function->bind(&over) : framed_aggregate(&over);
    if (!result || !rel->order || (over.order.count == 0 && !is_reversed)) return result;
    TRY(rel->plan = plan_sort(binder->b, PLAN_SORT, rel->plan, NO_EXPRS, EXPRS(rel->order), NULL, NO_LIMIT, ast->span));
    rel->plan->orders_rows = true;
    return result;
}
