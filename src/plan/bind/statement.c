/* How a statement's result is written: EMIT, and the ORDER BY or LIMIT that stands alone. */
#include "base/name.h"
#include "plan/bind/binder.h"

static bool prepend_names(Binder *binder, Rel *rel, Expr *first, Expr *second) {
    Names names = rel->names;
    rel->names = (Names){0};
    for (size_t i = 0; i < 2; i++) {
        Expr *column = i ? second : first;
        Name added = {.text = column->name, .column = column};
        FOR_EACH (name, names) {
            if (name_equal(name->text, added.text)) added.rank = RANK_PSEUDO;
        }
        TRY(list_push(binder->cx, &rel->names, added));
    }
    FOR_EACH (name, names) TRY(list_push(binder->cx, &rel->names, *name));
    return true;
}

static bool close_intervals(Binder *binder, Rel *rel, Span span) {
    TRY(rel_net(binder->b, rel, 0, span));
    Plan *plan = rel->plan = plan_keyed(binder->b, PLAN_INTERVALS, rel->plan, rel->plan->inputs[0].keys, span);
    TRY(plan_create(binder->b, plan, TYPE(TIMESTAMP), "valid_from") &&
        plan_create(binder->b, plan, TYPE(TIMESTAMP), "valid_to"));
    plan_set_kind(plan, KIND_POINTS, 1);
    return true;
}

bool bind_intervals(Binder *binder, Rel *rel, Span span) {
    TRY(rel->plan->kind == KIND_RELATION ? close_intervals(binder, rel, span)
                                         : (bool)(rel->plan = plan_stamps(binder->b, rel->plan, span)));
    return prepend_names(binder, rel, rel->plan->created.items[0], rel->plan->created.items[1]);
}

static bool emit_changes(Binder *binder, Rel *rel, Span span) {
    TRY(rel_net(binder->b, rel, 0, span) && (rel->plan = plan_stamps(binder->b, rel->plan, span)));
    return prepend_names(binder, rel, rel->plan->created.items[0], rel->plan->created.items[2]);
}

/* The window under a chain of aggregates, filters and projections, if it keeps each point for ever or until a number
 * of others have come; else NULL. */
static Plan *find_timeless_window(Plan *plan) {
    bool aggregates = false;
    for (;; plan = plan->inputs[0].plan) {
        bool is_snapshot = plan->op == PLAN_AGGREGATE && plan->grouping == GROUPING_SNAPSHOT;
        if (!is_snapshot && plan->op != PLAN_FILTER && plan->op != PLAN_COMPUTE) break;
        aggregates |= is_snapshot;
    }
    RowsRule rule = plan->inputs[0].rows;
    bool counts = plan->op == PLAN_ROWS && !rule.keeps_ends && !rule.has_clears;
    bool stays = plan->op == PLAN_LIFETIME && plan->lifetime == LIFETIME_FIXED && plan->duration == TICK_MAX;
    return (counts || (aggregates && stays)) && plan->inputs[0].plan->kind == KIND_POINTS ? plan : NULL;
}

/* The points that such a window holds at the horizon. */
static Plan *held_as_table(Binder *binder, const Plan *window, Span span) {
    const PlanInput *input = &window->inputs[0];
    Rel points = {.plan = input->plan};
    TRY(rel_stop_at_horizon(binder->b, &points, span));
    if (window->op != PLAN_ROWS) return plan_always(binder->b, points.plan, span);
    Exprs by = {0};
    Expr *position = rel_number(binder->b, &points, NO_EXPRS, span);
    SortKey *latest_first = NEW(binder->cx, SortKey);
    TRY(position && latest_first && list_push(binder->cx, &by, position));
    *latest_first = (SortKey){.descending = true};
    return plan_sort(binder->b, PLAN_SORT, plan_always(binder->b, points.plan, span), input->keys, by, latest_first,
                     (Limit){.count = input->rows.count}, span);
}

/* Only the last state is wanted, so the chain runs once, over a table, and no change is worked out. */
static bool run_once(Binder *binder, Rel *rel, const Plan *window, Span span) {
    Plan **link = &rel->plan;
    for (; *link != window; link = &(*link)->inputs[0].plan) {
        plan_set_kind(*link, KIND_TABLE, TICK_MAX);
        (*link)->grouping = GROUPING_INSTANT;
    }
    return (*link = held_as_table(binder, window, span));
}

/* What is alive at the horizon is what stays open once later changes are left out. */
bool bind_final(Binder *binder, Exprs order, Rel *rel, Span span) {
    Kind kind = rel->plan->kind;
    if (kind == KIND_TABLE) return true;
    if (kind == KIND_POINTS || kind == KIND_WINDOWS) {
        BIND_FAIL(binder, span,
                  "leave it out: each of these rows is final already; to aggregate them all, read HISTORY (…)",
                  "EMIT FINAL is for relations and intervals, and this query gives %s", kind_name(kind));
    }
    Plan *window = find_timeless_window(rel->plan);
    if (window) return run_once(binder, rel, window, span);
    size_t written = rel->names.count;
    FOR_EACH (column, order) TRY(!*column || rel_add_name(binder->b, rel, NULL, "", *column, RANK_PLAIN));
    TRY((rel->plan = plan_changes(binder->b, rel->plan)) && rel_stop_at_horizon(binder->b, rel, span) &&
        close_intervals(binder, rel, span));
    rel->names.count = written;
    Expr *is_open = EXPR_CALL(binder->cx, "is null", span, rel->plan->created.items[1]);
    return (rel->plan = plan_always(binder->b, plan_filter(binder->b, rel->plan, is_open), span));
}

static AstEmit default_emit(const Rel *rel, bool is_sink) {
    if (rel->plan->kind == KIND_RELATION) return rel->is_live || is_sink ? AST_EMIT_CHANGES : AST_EMIT_INTERVALS;
    return rel->plan->kind == KIND_INTERVALS ? AST_EMIT_INTERVALS : AST_EMIT_DEFAULT;
}

/* `is_netted` says that only the written columns tell the rows apart. */
static bool sort_as_written(Binder *binder, const AstQuery *query, Exprs order, bool is_netted, Rel *rel) {
    if (rel->is_live && query->emit != AST_EMIT_FINAL)
        BIND_FAIL(binder, query->order_by.items[0].expr->span, "add LIMIT k to keep the top k at each instant",
                  "ORDER BY alone needs a finite input");
    Exprs visible = {0};
    bool is_unordered = rel->plan->kind == KIND_TABLE && !rel->order;
    Scope scope = {.rel = rel, .clause = "ORDER BY", .forbids_subqueries = true};
    TRY(rel_visible(binder->b, rel, &visible) && (rel->plan = plan_always(binder->b, rel->plan, query->span)));
    for (size_t i = 0; i < order.count; i++) {
        if (order.items[i] && (!is_netted || columns_have(visible, order.items[i]))) continue;
        const AstExpr *ast = query->order_by.items[i].expr;
        Expr *expr = bind_value(binder, &scope, ast);
        if (!expr && order.items[i] && binder->cx->error.status == WEIR_ERROR_QUERY) {
            BIND_FAIL(binder, ast->span, "add it to the select list",
                      "a changing result can only be sorted by the columns that it shows");
        }
        TRY(order.items[i] = plan_column(binder->b, &rel->plan, expr));
    }
    /* Neither the rows that OFFSET skips, nor the ties of a table that has no order of its own, are left to chance. */
    if (query->offset || is_unordered) TRY(exprs_append(binder->cx, &order, visible));
    SortKey *keys = bind_sort_keys(binder, query->order_by, order.count);
    return keys &&
           (rel->plan = plan_sort(binder->b, PLAN_SORT, rel->plan, NO_EXPRS, order, keys, NO_LIMIT, query->span));
}

/* Rows that have no order within their instant go by their columns, so that every run keeps the same ones. */
static bool limit_as_written(Binder *binder, const AstQuery *query, bool is_in_order, Rel *rel) {
    Limit limit = {.count = query->has_limit ? query->limit : INT64_MAX, .offset = query->offset};
    if (!is_in_order) {
        Exprs visible = {0};
        Limit enough = {.count = tick_add(limit.count, limit.offset)};
        TRY(rel_visible(binder->b, rel, &visible));
        rel->plan = plan_sort(binder->b, PLAN_SORT, rel->plan, NO_EXPRS, visible, NULL, enough, query->span);
    }
    TRY(rel->plan = plan_node(binder->b, PLAN_LIMIT, rel->plan, query->span));
    rel->plan->limit = limit;
    return true;
}

static bool check_bare_files(Binder *binder) {
    if (!binder->uses_time || !binder->timed_file.script) return true;
    BIND_FAIL(binder, binder->timed_file,
              "add [NOW] to read it as a stream, or declare it with CREATE STREAM or CREATE TABLE",
              "it is ambiguous whether this file is a table or a stream, because it has a time column");
}

bool bind_request(Binder *binder, Request request, Output *output) {
    if (request.to_run.text) return bind_running_output(binder, request.to_run, output);
    const AstQuery *query = request.query;
    Usage usage = {.is_statement = true};
    Rel rel;
    binder->uses_time = false;
    binder->timed_file = (Span){0};
    if (!bind_query(binder, query, &usage, &rel)) {
        /* The doubt is often what made the query fail. */
        if (binder->cx->error.status == WEIR_ERROR_QUERY) check_bare_files(binder);
        return false;
    }
    TRY(check_bare_files(binder));
    output->kind = query->emit == AST_EMIT_FINAL ? KIND_TABLE : rel.plan->kind;
    AstEmit emit = query->emit ? query->emit : default_emit(&rel, request.is_sink);
    Span span = query->emit ? query->emit_span : query->span;
    bool is_netted = emit == AST_EMIT_CHANGES || (emit == AST_EMIT_INTERVALS && rel.plan->kind == KIND_RELATION);
    if (emit == AST_EMIT_INTERVALS) TRY(bind_intervals(binder, &rel, span));
    if (emit == AST_EMIT_CHANGES) TRY(emit_changes(binder, &rel, span));
    if (emit == AST_EMIT_FINAL) TRY(bind_final(binder, usage.order, &rel, span));
    if (usage.order.count) TRY(sort_as_written(binder, query, usage.order, is_netted, &rel));
    bool keeps_order = rel.order && !is_netted && emit != AST_EMIT_FINAL && output->kind != KIND_WINDOWS;
    if ((query->has_limit || query->offset) && usage.leaves_limit)
        TRY(limit_as_written(binder, query, usage.order.count || keeps_order, &rel));
    output->plan = rel.plan;
    output->schema = (Schema){NEW_ARRAY(binder->cx, Field, rel.names.count), rel.names.count};
    TRY(output->schema.fields && rel_visible(binder->b, &rel, &output->columns));
    for (size_t i = 0; i < rel.names.count; i++)
        output->schema.fields[i] = (Field){.name = rel.names.items[i].text, .type = rel.names.items[i].column->type};
    return true;
}
