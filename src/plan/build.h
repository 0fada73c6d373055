/* Making nodes. Each constructor works out the kind of its result and the columns that it offers.
 * Given a NULL input it returns NULL, so calls nest under one TRY. Lists are copied. */
#pragma once

#include "plan/exprs.h"
#include "plan/plan.h"

enum { PLAN_MAX_DEPTH = 4000, PLAN_MAX_NODES = 200000 };

typedef struct OrderItem {
    const Expr *column;
    Span span;
} OrderItem;

typedef struct Builder {
    Context *cx;
    ColumnId last_column;
    size_t nodes;
    unsigned visit;
    List(OrderItem) ordered_by; /* what the query itself sorts by, unlike the columns that only break its ties */
} Builder;

Expr *new_column(Builder *b, Type type, const char *name, Span span);

/* A node with the kind and lifetimes of its input, which may be NULL only for a leaf. */
Plan *plan_node(Builder *b, PlanOp op, Plan *input, Span span);
/* The same, with keys. */
Plan *plan_keyed(Builder *b, PlanOp op, Plan *input, Exprs keys, Span span);
/* Adds a created column, and returns it. */
Expr *plan_create(Builder *b, Plan *plan, Type type, const char *name);
void plan_set_kind(Plan *plan, Kind kind, int64_t duration);
/* Lists the node's columns anew, after its inputs or what it creates have changed. Returns the node. */
Plan *plan_refresh(Builder *b, Plan *plan);

Plan *plan_scan(Builder *b, Source *source, Span span);
Plan *plan_one_row(Builder *b, Span span);
/* A condition that is a NULL pointer is a failure. */
Plan *plan_filter(Builder *b, Plan *input, Expr *condition);
Plan *plan_filter_all(Builder *b, Plan *input, Exprs conjuncts);
/* The expression as a column, which *plan is made to compute unless it is one. */
Expr *plan_column(Builder *b, Plan **plan, Expr *expr);
/* Makes *plan compute the expression as `column`. */
bool plan_compute(Builder *b, Plan **plan, Expr *column, Expr *expr);
Plan *plan_stamps(Builder *b, Plan *input, Span span);
Plan *plan_horizon(Builder *b, Plan *input, Span span);

Plan *plan_fixed(Builder *b, Plan *input, Kind kind, int64_t duration, Span span);
Plan *plan_always(Builder *b, Plan *input, Span span);
/* The input itself if it is a relation. */
Plan *plan_changes(Builder *b, Plan *input);
/* LIFETIME_WINDOWS on points, and PLAN_EXPAND on anything. */
Plan *plan_enter_windows(Builder *b, Plan *points, Grid grid, Span span);
Plan *plan_expand(Builder *b, Plan *input, Exprs keys, Grid grid, Span span);

/* `order` may be NULL for all ascending. */
Plan *plan_sort(Builder *b, PlanOp op, Plan *input, Exprs partition, Exprs by, const SortKey *order, Limit limit,
                Span span);
#define NO_LIMIT ((Limit){.count = INT64_MAX})

/* Picks GROUPING_INSTANT or GROUPING_SNAPSHOT by the input's kind. Add aggregates, then refresh it. */
Plan *plan_aggregate(Builder *b, Plan *input, Exprs keys, Span span);
/* The condition may be NULL. The mark of JOIN_MARK is its created column. */
Plan *plan_join(Builder *b, JoinType type, Plan *left, Plan *right, Expr *condition, Span span);
Plan *plan_union(Builder *b, Plan *left, Exprs left_columns, Plan *right, Exprs right_columns, Span span);

static inline bool kind_is_stream(Kind kind) {
    return kind != KIND_TABLE && kind != KIND_RELATION;
}
