#include "plan/build.h"

Expr *new_column(Builder *b, Type type, const char *name, Span span) {
    return expr_column(b->cx, ++b->last_column, type, name, span);
}

static bool attach(Builder *b, Plan *plan, Plan *input) {
    plan->inputs[plan->input_count++].plan = input;
    plan->depth = MAX(plan->depth, input->depth + 1);
    if (plan->depth <= PLAN_MAX_DEPTH) return true;
    FAIL_HINT(b->cx, WEIR_ERROR_QUERY, plan->span, "use fewer nested views, joins and subqueries",
              "the query needs more than %d operators in a row", PLAN_MAX_DEPTH);
}

Plan *plan_node(Builder *b, PlanOp op, Plan *input, Span span) {
    if (!input && op != PLAN_SCAN && op != PLAN_ONE_ROW) return NULL;
    if (++b->nodes > PLAN_MAX_NODES) {
        FAIL_HINT(b->cx, WEIR_ERROR_QUERY, span, "split it up, or read long lists of values from a file",
                  "the query needs more than %d operators", PLAN_MAX_NODES);
    }
    Plan *plan = NEW(b->cx, Plan);
    TRY(plan);
    *plan = (Plan){.op = op, .span = span};
    if (!input) return plan;
    plan->kind = input->kind;
    plan->duration = input->duration;
    plan->ends_in_order = input->ends_in_order;
    plan->has_open_start = input->has_open_start;
    plan->grid = input->grid;
    plan->columns = (Exprs){input->columns.items, input->columns.count, input->columns.count};
    return attach(b, plan, input) ? plan : NULL;
}

Plan *plan_keyed(Builder *b, PlanOp op, Plan *input, Exprs keys, Span span) {
    Plan *plan = plan_node(b, op, input, span);
    TRY(plan);
    FOR_EACH (key, keys) TRY(columns_add(b->cx, &plan->inputs[0].keys, *key));
    return plan;
}

Expr *plan_create(Builder *b, Plan *plan, Type type, const char *name) {
    Expr *column = plan ? new_column(b, type, name, plan->span) : NULL;
    return column && list_push(b->cx, &plan->created, column) && list_push(b->cx, &plan->columns, column) ? column
                                                                                                          : NULL;
}

void plan_set_kind(Plan *plan, Kind kind, int64_t duration) {
    plan->kind = kind;
    plan->duration = duration;
    plan->ends_in_order = duration || kind == KIND_WINDOWS;
    if (kind != KIND_RELATION) plan->has_open_start = kind == KIND_TABLE;
}

Plan *plan_refresh(Builder *b, Plan *plan) {
    TRY(plan);
    Exprs columns = {0};
    if (plan->op == PLAN_AGGREGATE) {
        TRY(exprs_append(b->cx, &columns, plan->constants) && exprs_append(b->cx, &columns, plan->inputs[0].keys));
    } else if (plan->input_count && plan->op != PLAN_SHARE && plan->op != PLAN_UNION) {
        /* With no spare room, the input's list is copied as soon as it is added to. */
        columns = plan->inputs[0].plan->columns;
        columns.capacity = columns.count;
    }
    if (plan->op == PLAN_JOIN && plan->join != JOIN_MARK)
        TRY(exprs_append(b->cx, &columns, plan->inputs[1].plan->columns));
    FOR_EACH (aggregate, plan->aggregates) TRY(list_push(b->cx, &columns, aggregate->result));
    TRY(exprs_append(b->cx, &columns, plan->created));
    plan->columns = columns;
    return plan;
}

Plan *plan_scan(Builder *b, Source *source, Span span) {
    Plan *plan = plan_node(b, PLAN_SCAN, NULL, span);
    TRY(plan);
    plan->source = source;
    plan->amount = b->last_column + 1; /* the fields are numbered from here */
    plan_set_kind(plan,
                  !source->is_stream ? KIND_TABLE
                  : source->has_ends ? KIND_INTERVALS
                                     : KIND_POINTS,
                  !source->is_stream ? TICK_MAX : !source->has_ends);
    for (size_t i = 0; i < source->schema.count; i++)
        TRY(plan_create(b, plan, source->schema.fields[i].type, source->schema.fields[i].name));
    return plan;
}

Plan *plan_one_row(Builder *b, Span span) {
    Plan *plan = plan_node(b, PLAN_ONE_ROW, NULL, span);
    if (plan) plan_set_kind(plan, KIND_TABLE, TICK_MAX);
    return plan;
}

Plan *plan_filter(Builder *b, Plan *input, Expr *condition) {
    Plan *plan = condition ? plan_node(b, PLAN_FILTER, input, condition->span) : NULL;
    if (plan) plan->condition = condition;
    return plan;
}

Plan *plan_filter_all(Builder *b, Plan *input, Exprs conjuncts) {
    Expr *condition;
    TRY(expr_join_and(b->cx, conjuncts, &condition));
    return condition ? plan_filter(b, input, condition) : input;
}

bool plan_compute(Builder *b, Plan **plan, Expr *column, Expr *expr) {
    TRY(*plan && column && expr);
    column->is_instant = expr->is_instant;
    if ((*plan)->op != PLAN_COMPUTE || expr_reads_any(expr, (*plan)->created))
        TRY(*plan = plan_node(b, PLAN_COMPUTE, *plan, expr->span));
    return list_push(b->cx, &(*plan)->exprs, expr) && list_push(b->cx, &(*plan)->created, column) &&
           list_push(b->cx, &(*plan)->columns, column);
}

Expr *plan_column(Builder *b, Plan **plan, Expr *expr) {
    if (!expr || expr->kind == EXPR_COLUMN) return expr;
    for (size_t i = 0; *plan && (*plan)->op == PLAN_COMPUTE && i < (*plan)->exprs.count; i++) {
        if (expr_equal((*plan)->exprs.items[i], expr)) return (*plan)->created.items[i];
    }
    enum { LONGEST_NAME = 60 };
    AUTO_VEC Bytes text = {0};
    TRY(expr_print(b->cx, expr, &text));
    const char *name = text.count <= LONGEST_NAME ? arena_string(b->cx, text.items, text.count) : "expression";
    Expr *column = name ? new_column(b, expr->type, name, expr->span) : NULL;
    return plan_compute(b, plan, column, expr) ? column : NULL;
}

Plan *plan_stamps(Builder *b, Plan *input, Span span) {
    Plan *plan = plan_node(b, PLAN_STAMPS, input, span);
    TRY(plan && plan_create(b, plan, TYPE(TIMESTAMP), plan->kind == KIND_RELATION ? "event_time" : "valid_from"));
    return plan_create(b, plan, TYPE(TIMESTAMP), "valid_to") && plan_create(b, plan, TYPE(BIGINT), "diff") ? plan
                                                                                                           : NULL;
}

Plan *plan_horizon(Builder *b, Plan *input, Span span) {
    Plan *plan = plan_node(b, PLAN_HORIZON, input, span);
    return plan_create(b, plan, TYPE(BOOLEAN), "after_horizon") ? plan : NULL;
}

static Plan *lifetime(Builder *b, Plan *input, Lifetime how, Kind kind, int64_t duration, Span span) {
    Plan *plan = plan_node(b, PLAN_LIFETIME, input, span);
    TRY(plan);
    plan->lifetime = how;
    plan_set_kind(plan, kind, duration);
    return plan;
}

Plan *plan_fixed(Builder *b, Plan *input, Kind kind, int64_t duration, Span span) {
    return lifetime(b, input, LIFETIME_FIXED, kind, duration, span);
}

Plan *plan_always(Builder *b, Plan *input, Span span) {
    return input && input->kind == KIND_TABLE ? input : lifetime(b, input, LIFETIME_ALWAYS, KIND_TABLE, TICK_MAX, span);
}

Plan *plan_changes(Builder *b, Plan *input) {
    if (!input || input->kind == KIND_RELATION) return input;
    Plan *plan = plan_node(b, PLAN_CHANGES, input, input->span);
    if (plan) plan_set_kind(plan, KIND_RELATION, 0);
    return plan;
}

static Plan *with_windows(Builder *b, Plan *plan, Grid grid, bool holds_one) {
    TRY(plan);
    plan_set_kind(plan, holds_one ? KIND_WINDOWS : KIND_INTERVALS,
                  holds_one && !grid.in_months && !grid.zone ? grid.hop : 0);
    plan->grid = grid;
    plan->ends_in_order = true;
    return plan_create(b, plan, TYPE(TIMESTAMP), "window_start") && plan_create(b, plan, TYPE(TIMESTAMP), "window_end")
               ? plan
               : NULL;
}

Plan *plan_enter_windows(Builder *b, Plan *points, Grid grid, Span span) {
    return with_windows(b, lifetime(b, points, LIFETIME_WINDOWS, KIND_WINDOWS, 0, span), grid, grid.size == grid.hop);
}

Plan *plan_expand(Builder *b, Plan *input, Exprs keys, Grid grid, Span span) {
    Plan *plan = with_windows(b, plan_keyed(b, PLAN_EXPAND, input, keys, span), grid, true);
    return plan_create(b, plan, TYPE(DOUBLE), "duration") ? plan : NULL;
}

Plan *plan_sort(Builder *b, PlanOp op, Plan *input, Exprs partition, Exprs by, const SortKey *order, Limit limit,
                Span span) {
    Plan *plan = plan_keyed(b, op, input, partition, span);
    TRY(plan && exprs_append(b->cx, &plan->inputs[0].operands, by) &&
        (plan->sort = NEW_ARRAY(b->cx, SortKey, by.count)));
    for (size_t i = 0; i < by.count; i++)
        plan->sort[i] = (SortKey){i, order && order[i].descending, order && order[i].nulls_first};
    plan->limit = limit;
    return plan;
}

Plan *plan_aggregate(Builder *b, Plan *input, Exprs keys, Span span) {
    Plan *plan = plan_keyed(b, PLAN_AGGREGATE, input, keys, span);
    TRY(plan);
    if (plan->kind != KIND_TABLE && plan->kind != KIND_WINDOWS) {
        plan->grouping = GROUPING_SNAPSHOT;
        plan_set_kind(plan, KIND_RELATION, 0);
    }
    return plan_refresh(b, plan);
}

static bool share_windows(const Plan *a, const Plan *b) {
    return a->kind == KIND_WINDOWS && b->kind == KIND_WINDOWS && grid_equal(&a->grid, &b->grid);
}

static bool can_probe(const Plan *left, const Plan *right) {
    return right->kind == KIND_TABLE || left->kind == KIND_POINTS || share_windows(left, right);
}

Plan *plan_join(Builder *b, JoinType type, Plan *left, Plan *right, Expr *condition, Span span) {
    TRY(left && right);
    if (type == JOIN_INNER && !can_probe(left, right) && can_probe(right, left))
        return plan_join(b, type, right, left, condition, span);
    Plan *plan = plan_node(b, PLAN_JOIN, left, span);
    TRY(plan && attach(b, plan, right));
    plan->join = type;
    plan->condition = condition;
    plan->probes = can_probe(left, right);
    if (!plan->probes)
        plan_set_kind(plan,
                      type == JOIN_INNER && kind_is_stream(left->kind) && kind_is_stream(right->kind) ? KIND_INTERVALS
                                                                                                      : KIND_RELATION,
                      0);
    if (type == JOIN_MARK) TRY(plan_create(b, plan, TYPE(BOOLEAN), "exists"));
    return plan_refresh(b, plan);
}

Plan *plan_union(Builder *b, Plan *left, Exprs left_columns, Plan *right, Exprs right_columns, Span span) {
    TRY(left && right);
    if (left->kind != right->kind && !(kind_is_stream(left->kind) && kind_is_stream(right->kind))) {
        TRY((left = plan_changes(b, left)) && (right = plan_changes(b, right)));
    }
    Plan *plan = plan_node(b, PLAN_UNION, left, span);
    TRY(plan && attach(b, plan, right));
    bool is_alike = left->kind == KIND_WINDOWS ? share_windows(left, right) : left->kind == right->kind;
    plan_set_kind(plan, is_alike ? left->kind : KIND_INTERVALS, left->duration == right->duration ? left->duration : 0);
    plan->has_open_start |= right->has_open_start;
    TRY(exprs_append(b->cx, &plan->inputs[0].operands, left_columns) &&
        exprs_append(b->cx, &plan->inputs[1].operands, right_columns));
    plan->columns = NO_EXPRS;
    FOR_EACH (column, left_columns) TRY(plan_create(b, plan, (*column)->type, (*column)->name));
    return plan;
}
