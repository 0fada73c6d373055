/* A conjunct that can fail never moves to where more rows would reach it. */
#include "plan/rewrite/rewrite.h"

static Plan *push(Builder *b, Plan *plan, Exprs conjuncts);

static bool reads_only(const Expr *expr, const Plan *plan) {
    return !expr_reads_outside(expr, plan->columns);
}

/* Whether filtering its input is the same as filtering its output, and whether the two then see the same rows. */
static bool lets_filters_pass(const Plan *plan, bool *keeps_rows) {
    *keeps_rows = plan->op != PLAN_UNNEST && plan->op != PLAN_EXPAND &&
                  (plan->op != PLAN_LIFETIME || plan->lifetime == LIFETIME_FIXED || plan->lifetime == LIFETIME_SHIFT);
    switch (plan->op) {
    case PLAN_COMPUTE:
    case PLAN_STAMPS:
    case PLAN_HORIZON:
    case PLAN_LIFETIME:
    case PLAN_CHANGES:
    case PLAN_UNNEST: return true;
    case PLAN_EXPAND:
    case PLAN_SEQUENCE: return plan->inputs[0].plan->kind != KIND_RELATION;
    case PLAN_SORT: return plan->limit.count == INT64_MAX && !plan->limit.offset && plan->kind != KIND_RELATION;
    default: return false;
    }
}

/* Makes a key of `left = right`. One that can fail is only worth its risk as the join's first test. */
static bool try_key(Builder *b, Plan *join, Expr *conjunct, bool is_first, bool *taken) {
    bool null_matches = expr_is_call(conjunct, "is not distinct from");
    *taken = false;
    if ((!null_matches && !expr_is_call(conjunct, "=")) || (!is_first && expr_can_fail(conjunct))) return true;
    for (size_t flip = 0; flip < 2 && !*taken; flip++) {
        Expr *sides[] = {conjunct->args[flip], conjunct->args[!flip]};
        *taken = reads_only(sides[0], join->inputs[0].plan) && reads_only(sides[1], join->inputs[1].plan) &&
                 type_equal(sides[0]->type, sides[1]->type);
        for (size_t s = 0; *taken && s < 2; s++) TRY(list_push(b->cx, &join->inputs[s].keys, sides[s]));
    }
    return !*taken || list_push(b->cx, &join->null_matches, null_matches);
}

static bool has_strict_key(const Plan *join) {
    FOR_EACH (null_matches, join->null_matches) {
        if (!*null_matches) return true;
    }
    return false;
}

/* Sorts the join's own conjuncts into filters of one side, keys, and the rest. */
static bool split_condition(Builder *b, Plan *join, Exprs conjuncts, Exprs sides[2], Exprs *rest) {
    FOR_EACH (conjunct, conjuncts) {
        bool is_safe = !expr_can_fail(*conjunct), is_key = false;
        bool is_right = reads_only(*conjunct, join->inputs[1].plan),
             is_left = reads_only(*conjunct, join->inputs[0].plan);
        if (is_safe && (is_right || (is_left && join->join == JOIN_INNER))) {
            TRY(list_push(b->cx, &sides[is_right], *conjunct));
            continue;
        }
        if (!is_left && !is_right) TRY(try_key(b, join, *conjunct, rest->count == 0 && !has_strict_key(join), &is_key));
        if (!is_key) TRY(list_push(b->cx, rest, *conjunct));
    }
    return true;
}

static Plan *push_into_join(Builder *b, Plan *join, Exprs conjuncts) {
    Exprs own = {0}, sides[2] = {0}, rest = {0}, above = {0};
    TRY(expr_split_and(b->cx, join->condition, &own));
    FOR_EACH (conjunct, conjuncts) {
        bool goes_left = !expr_can_fail(*conjunct) && reads_only(*conjunct, join->inputs[0].plan);
        TRY(list_push(b->cx, join->join == JOIN_INNER ? &own : goes_left ? &sides[0] : &above, *conjunct));
    }
    TRY(split_condition(b, join, own, sides, &rest));
    TRY(expr_join_and(b->cx, join->join == JOIN_INNER ? NO_EXPRS : rest, &join->condition));
    for (size_t s = 0; s < 2; s++) {
        PlanInput *input = &join->inputs[s];
        TRY(input->plan = push(b, input->plan, sides[s]));
        FOR_EACH (key, input->keys) TRY(*key = plan_column(b, &input->plan, *key));
    }
    return plan_filter_all(b, plan_refresh(b, join), join->join == JOIN_INNER ? rest : above);
}

typedef List(Plan *) Plans;

static bool flatten(Builder *b, Plan *plan, Plans *inputs, Exprs *conjuncts) {
    if (plan->op == PLAN_FILTER && plan->inputs[0].plan->op == PLAN_JOIN && plan->inputs[0].plan->join == JOIN_INNER) {
        return flatten(b, plan->inputs[0].plan, inputs, conjuncts) && expr_split_and(b->cx, plan->condition, conjuncts);
    }
    if (plan->op != PLAN_JOIN || plan->join != JOIN_INNER) return list_push(b->cx, inputs, plan);
    return flatten(b, plan->inputs[0].plan, inputs, conjuncts) && flatten(b, plan->inputs[1].plan, inputs, conjuncts) &&
           expr_split_and(b->cx, plan->condition, conjuncts);
}

static bool are_linked(Exprs left, Exprs right, Exprs conjuncts) {
    FOR_EACH (conjunct, conjuncts) {
        for (size_t flip = 0; flip < 2 && expr_is_call(*conjunct, "="); flip++) {
            const Expr *a = (*conjunct)->args[flip], *b = (*conjunct)->args[!flip];
            if (expr_reads_any(a, left) && expr_reads_any(b, right) && !expr_reads_outside(a, left) &&
                !expr_reads_outside(b, right))
                return true;
        }
    }
    return false;
}

/* Where the inputs as written would make a cross product, takes next one that an equality links to those so far. */
static bool reorder(Builder *b, Plan **join, Exprs *conjuncts) {
    Plans inputs = {0};
    Exprs all = {0}, joined = {0};
    TRY(flatten(b, *join, &inputs, &all) && exprs_append(b->cx, &all, *conjuncts));
    bool has_moved = false;
    for (size_t next = 1; inputs.count > 2 && next < inputs.count; next++) {
        TRY(exprs_append(b->cx, &joined, inputs.items[next - 1]->columns));
        size_t linked = next;
        while (linked < inputs.count && !are_linked(joined, inputs.items[linked]->columns, all)) linked++;
        if (linked == next || linked == inputs.count) continue;
        Plan *input = inputs.items[linked];
        memmove(inputs.items + next + 1, inputs.items + next, (linked - next) * sizeof(Plan *));
        inputs.items[next] = input;
        has_moved = true;
    }
    if (!has_moved) return true;
    Plan *rebuilt = inputs.items[0];
    for (size_t i = 1; i < inputs.count; i++)
        TRY(rebuilt = plan_join(b, JOIN_INNER, rebuilt, inputs.items[i], NULL, (*join)->span));
    *join = rebuilt;
    *conjuncts = all;
    return true;
}

static Plan *push(Builder *b, Plan *plan, Exprs conjuncts) {
    Exprs below = {0}, above = {0};
    if (plan->op == PLAN_FILTER) {
        TRY(expr_split_and(b->cx, plan->condition, &below) && exprs_append(b->cx, &below, conjuncts));
        return push(b, plan->inputs[0].plan, below);
    }
    if (plan->op == PLAN_JOIN) {
        bool is_top = plan->join == JOIN_INNER && !plan->is_ordered;
        if (is_top) TRY(reorder(b, &plan, &conjuncts));
        for (size_t s = 0; plan->join == JOIN_INNER && s < 2; s++) plan->inputs[s].plan->is_ordered = true;
        return push_into_join(b, plan, conjuncts);
    }
    if (plan->op == PLAN_SCAN && plan->source->cubes) {
        /* A stored table skips rows by the conjuncts that come before any that can fail. */
        FOR_EACH (conjunct, conjuncts) {
            Exprs *side = expr_can_fail(*conjunct) ? &above : &below;
            TRY(list_push(b->cx, side, *conjunct));
        }
        return exprs_append(b->cx, &below, above) ? plan_filter_all(b, plan_refresh(b, plan), below) : NULL;
    }
    bool keeps_rows, passes = lets_filters_pass(plan, &keeps_rows);
    FOR_EACH (conjunct, conjuncts) {
        bool sinks = passes && reads_only(*conjunct, plan->inputs[0].plan) &&
                     ((keeps_rows && !above.count) || !expr_can_fail(*conjunct));
        TRY(list_push(b->cx, sinks ? &below : &above, *conjunct));
    }
    for (size_t i = 0; i < plan->input_count; i++) {
        Plan *input = plan->inputs[i].plan;
        if (!input->replacement) TRY(input->replacement = push(b, input, below));
        plan->inputs[i].plan = input->replacement;
    }
    return plan_filter_all(b, plan_refresh(b, plan), above);
}

bool push_filters(Builder *b, Job *job) {
    TRY(reopen(b, job));
    FOR_EACH (output, job->outputs) TRY(output->plan = push(b, output->plan, NO_EXPRS));
    return true;
}
