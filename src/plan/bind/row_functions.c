/* The functions that stand in FROM and give rows: the elements of an array, and a series. */
#include "base/name.h"
#include "plan/bind/binder.h"

typedef struct RowCall {
    Binder *binder;
    const AstFrom *from;
    Rel *rel;
    bool keeps_rows; /* a row for which it gives nothing is given one item, which is then shown as NULL */
    Expr *args[3];
} RowCall;

/* A row for each element of a JSON array, or for each number below a count. `filler` is such a value of one item. */
static Expr *add_items(RowCall *call, Expr *whole, Expr *length, Expr *filler) {
    Builder *b = call->binder->b;
    Plan **plan = &call->rel->plan;
    Span span = call->from->span;
    Expr *has_items = NULL;
    if (call->keeps_rows) {
        TRY(has_items = plan_column(b, plan, EXPR_CALL(b->cx, ">", span, length, expr_integer(b->cx, 0, span))));
        whole = EXPR_CALL(b->cx, "case", span, has_items, whole, filler);
    }
    TRY((whole = plan_column(b, plan, whole)) && (*plan = plan_node(b, PLAN_UNNEST, *plan, span)) &&
        list_push(b->cx, &(*plan)->inputs[0].operands, whole));
    return only_when(b->cx, has_items, plan_create(b, *plan, whole->type, "element"));
}

static Expr *elements(RowCall *call) {
    Context *cx = call->binder->cx;
    Span span = call->from->span;
    Expr *array = plan_column(call->binder->b, &call->rel->plan, expr_cast(cx, call->args[0], TYPE(JSON), false, span));
    Expr *length = EXPR_CALL(cx, "json_array_length", span, array),
         *filler = expr_cast(cx, expr_string(cx, "[0]", 3, span), TYPE(JSON), false, span);
    return length && filler ? add_items(call, array, length, filler) : NULL;
}

static Expr *text_elements(RowCall *call) {
    return EXPR_CALL(call->binder->cx, "json_extract_path_text", call->from->span, elements(call));
}

/* ---- Series ---- */

typedef struct Series {
    Expr *start, *stop, *step;
    bool is_of_times, descends;
} Series;

static bool bind_step(RowCall *call, Series *series) {
    Binder *binder = call->binder;
    Expr *step = series->step;
    bool is_quoted = step->kind == EXPR_CONSTANT && step->is_untyped;
    series->is_of_times = step->type.id == TYPE_INTERVAL || (is_quoted && !type_is_numeric(series->start->type));
    TRY(step = expr_cast(binder->cx, step, series->is_of_times ? TYPE(INTERVAL) : TYPE(DOUBLE), false, step->span));
    if (series->is_of_times) series->step = step;
    Interval length = step->kind == EXPR_CONSTANT && series->is_of_times ? step->value.interval : (Interval){0};
    if (step->kind != EXPR_CONSTANT || step->is_null ||
        (series->is_of_times ? !length.months == !length.ticks : step->value.real == 0)) {
        BIND_FAIL(binder, series->step->span, "write a number, or an interval of either months or a fixed length",
                  "the step of a series must be a constant other than zero");
    }
    series->descends = series->is_of_times ? length.months < 0 || length.ticks < 0 : step->value.real < 0;
    return true;
}

static Expr *bind_end(RowCall *call, const Series *series, Expr *end) {
    Binder *binder = call->binder;
    bool is_open = end->type.id == TYPE_NULL || (end->kind == EXPR_CONSTANT && end->is_untyped);
    if (!is_open && (series->is_of_times ? end->type.id != TYPE_DATE && end->type.id != TYPE_TIMESTAMP
                                         : !type_is_numeric(end->type))) {
        BIND_FAIL(binder, end->span, "give two numbers, or two times and a step such as INTERVAL '1 day'",
                  "a series with this step cannot start or stop at %s", type_name(end->type).text);
    }
    Type type = series->is_of_times                     ? TYPE(TIMESTAMP)
                : is_open || type_is_integer(end->type) ? TYPE(BIGINT)
                                                        : end->type;
    return expr_cast(binder->cx, end, type, false, end->span);
}

/* Where an end lies, in the unit of the step. */
static Expr *place_of(Context *cx, const Series *series, Expr *end) {
    Span span = series->step->span;
    if (!series->is_of_times) return end;
    if (!series->step->value.interval.months) return EXPR_CALL(cx, "epoch_ns", span, end);
    Expr *years = EXPR_CALL(cx, "*", span, EXPR_CALL(cx, "year", span, end), expr_integer(cx, 12, span));
    return EXPR_CALL(cx, "+", span, years, EXPR_CALL(cx, "month", span, end));
}

static Expr *item_at(Context *cx, const Series *series, Expr *index, Span span) {
    return EXPR_CALL(cx, "+", span, series->start, EXPR_CALL(cx, "*", span, series->step, index));
}

/* `within` compares an item with the stop: the first where the series ascends. */
static Expr *series_items(RowCall *call, const char *const within[2]) {
    Context *cx = call->binder->cx;
    Span span = call->from->span;
    bool has_start = call->args[1];
    Expr *one = expr_integer(cx, 1, span);
    Series series = {has_start ? call->args[0] : expr_integer(cx, 0, span), call->args[has_start],
                     .step = call->args[2] ? call->args[2] : one};
    TRY(one && series.start && bind_step(call, &series));
    TRY((series.start = bind_end(call, &series, series.start)) && (series.stop = bind_end(call, &series, series.stop)));
    const Interval *length = &series.step->value.interval;
    Expr *stride = series.is_of_times ? expr_integer(cx, length->months + length->ticks, span) : series.step;
    Expr *distance = EXPR_CALL(cx, "-", span, place_of(cx, &series, series.stop), place_of(cx, &series, series.start));
    /* The quotient may be rounded up, and a month may reach past the stop, so the last item is tested. */
    Expr *last = expr_cast(cx, EXPR_CALL(cx, "/", span, distance, stride), TYPE(BIGINT), false, span);
    Expr *has_last = EXPR_CALL(cx, within[series.descends], span, item_at(cx, &series, last, span), series.stop);
    Expr *count = EXPR_CALL(cx, "case", span, has_last, EXPR_CALL(cx, "+", span, last, one), last);
    TRY(count = plan_column(call->binder->b, &call->rel->plan, count));
    return item_at(cx, &series, add_items(call, count, count, one), span);
}

static Expr *closed_series(RowCall *call) {
    return series_items(call, (const char *[]){"<=", ">="});
}

static Expr *open_series(RowCall *call) {
    return series_items(call, (const char *[]){"<", ">"});
}

/* ---- Calls ---- */

static const struct RowFunction {
    const char *name, *column;
    size_t most_args;
    Expr *(*bind)(RowCall *call);
    const char *takes;
} row_functions[] = {
    {"json_array_elements", "value", 1, elements, "one argument"},
    {"jsonb_array_elements", "value", 1, elements, "one argument"},
    {"json_array_elements_text", "value", 1, text_elements, "one argument"},
    {"jsonb_array_elements_text", "value", 1, text_elements, "one argument"},
    {"generate_series", "generate_series", 3, closed_series, "a start, a stop and optionally a step"},
    {"range", "range", 3, open_series, "a start, a stop and optionally a step"},
};

static const struct RowFunction *find_function(Binder *binder, const AstFrom *from) {
    const struct RowFunction *function = row_functions;
    while (!name_equal(from->name.text, function->name)) {
        if (++function < row_functions + COUNT_OF(row_functions)) continue;
        BIND_FAIL(binder, from->name.span,
                  "FROM takes generate_series, range, json_array_elements and json_array_elements_text",
                  "%s is not a function that gives rows", from->name.text);
    }
    if (from->args.count < 1 || from->args.count > function->most_args)
        BIND_FAIL(binder, from->name.span, NULL, "%s takes %s", from->name.text, function->takes);
    if (from->column_aliases.count > 1)
        BIND_FAIL(binder, from->column_aliases.items[1].span, NULL, "%s gives one column", from->name.text);
    if (from->windows.count)
        BIND_FAIL(binder, from->windows.items[0].span, "put the join in a subquery, and the window after that",
                  "a function's rows cannot have a window");
    return function;
}

bool bind_function(Binder *binder, const AstFrom *from, bool keeps_rows, Rel *rel) {
    const struct RowFunction *function = find_function(binder, from);
    RowCall call = {binder, from, rel, .keeps_rows = keeps_rows};
    TRY(function);
    for (size_t i = 0; i < from->args.count; i++)
        TRY(call.args[i] = bind_expr(binder, &(Scope){.rel = rel, .clause = "FROM"}, from->args.items[i]));
    Expr *item = plan_column(binder->b, &rel->plan, function->bind(&call));
    const char *alias = from->alias.text, *name = from->column_aliases.count ? from->column_aliases.items[0].text
                                                  : alias                    ? alias
                                                                             : function->column;
    TRY(rel_add_name(binder->b, rel, alias, name, item, RANK_PLAIN) &&
        rel_add_name(binder->b, rel, alias, function->column, item, RANK_PSEUDO));
    /* Items come in their own order, right where their row was. */
    bool keeps_order = rel->order && rel->plan->kind != KIND_RELATION;
    rel->order = NULL;
    return !keeps_order || (rel->order = rel_number(binder->b, rel, NO_EXPRS, from->span));
}
