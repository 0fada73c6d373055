#include "plan/cube/rollup.h"

/* Views that use a column twice double its expression at each level, and matching walks all of that. */
enum { MOST_PARTS = 20000 };

typedef struct Reading {
    Context *cx;
    Rollup *rollup;
    Exprs columns, meanings;
} Reading;

static bool is_link(const Plan *plan) {
    return plan->op == PLAN_FILTER || plan->op == PLAN_COMPUTE || plan->op == PLAN_SHARE || plan->op == PLAN_SEQUENCE;
}

Plan *rollup_scan(const Plan *aggregate) {
    if (aggregate->op != PLAN_AGGREGATE || aggregate->kind != KIND_TABLE) return NULL;
    Plan *plan = aggregate->inputs[0].plan;
    while (is_link(plan)) plan = plan->inputs[0].plan;
    return plan->op == PLAN_SCAN ? plan : NULL;
}

static Expr *meaning_of(Reading *reading, Expr *expr) {
    Context *cx = reading->cx;
    if (expr_reads_outside(expr, reading->columns)) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, expr->span, "name the order, as in arg_min(value, time)",
                  "first and last go by the order of the rows, which a cube does not keep");
    }
    Expr *meaning = expr_replace(cx, expr, reading->columns, reading->meanings);
    TRY(meaning);
    if (meaning->size > MOST_PARTS)
        FAIL_AT(cx, WEIR_ERROR_QUERY, expr->span, "an expression of over %d parts is too long for a cube", MOST_PARTS);
    return meaning;
}

static bool define(Reading *reading, Expr *column, Expr *meaning) {
    return meaning && list_push(reading->cx, &reading->columns, column) &&
           list_push(reading->cx, &reading->meanings, meaning);
}

static bool add_step(Reading *reading, Expr *meaning, bool filters) {
    return meaning &&
           list_push(reading->cx, &reading->rollup->steps, (RollupStep){.expr = meaning, .filters = filters});
}

static bool read_link(Reading *reading, const Plan *plan) {
    Context *cx = reading->cx;
    if (plan->op != PLAN_SCAN) TRY(read_link(reading, plan->inputs[0].plan));
    Exprs conjuncts = {0};
    TRY(expr_split_and(cx, plan->condition, &conjuncts));
    FOR_EACH (conjunct, conjuncts) TRY(add_step(reading, meaning_of(reading, *conjunct), true));
    for (size_t i = 0; i < plan->created.count; i++) {
        Expr *column = plan->created.items[i];
        if (plan->op == PLAN_SCAN) {
            ColumnId id = column->column - (ColumnId)plan->amount + 1;
            TRY(define(reading, column, expr_column(cx, id, column->type, column->name, column->span)));
        } else if (plan->op == PLAN_COMPUTE) {
            Expr *meaning = meaning_of(reading, plan->exprs.items[i]);
            TRY(define(reading, column, meaning) && add_step(reading, meaning, false));
        } else if (plan->op == PLAN_SHARE) {
            Expr *shared = plan->inputs[0].operands.items[i];
            if (columns_have(reading->columns, shared)) TRY(define(reading, column, meaning_of(reading, shared)));
        }
    }
    return true;
}

bool rollup_read(Context *cx, const Plan *aggregate, Rollup *rollup) {
    *rollup = (Rollup){0};
    Reading reading = {.cx = cx, .rollup = rollup};
    TRY(read_link(&reading, aggregate->inputs[0].plan));
    FOR_EACH (key, aggregate->inputs[0].keys) TRY(exprs_append(cx, &rollup->keys, EXPRS(meaning_of(&reading, *key))));
    FOR_EACH (planned, aggregate->aggregates) {
        CubeMeasure measure = {.call = planned->call};
        for (size_t i = 0; i < plan_argument_count(planned); i++) {
            if ((measure.args[i] = meaning_of(&reading, planned->args[i]))) continue;
            cx->error.span = planned->call.span;
            return false;
        }
        TRY(list_push(cx, &rollup->measures, measure));
    }
    return true;
}
