/* What bounds each operator's state, in words for EXPLAIN and for the error of a query that runs out of memory. */
#include "base/name.h"
#include "plan/plan.h"

#define UNBOUNDED ", which nothing bounds"

/* Of the rows alive in an input, with the ROWS window that its reader applies. */
static Growth input_growth(const PlanInput *input) {
    if (!input->rows.count) return input->plan ? input->plan->growth : GROWTH_NONE;
    bool keys_stay = input->keys.count && !input->rows.keeps_ends && input->rows.count != INT64_MAX;
    return keys_stay ? GROWTH_BY_KEY : GROWTH_NONE;
}

static Growth node_growth(const Plan *plan) {
    const PlanInput *input = &plan->inputs[0];
    Growth first = input_growth(input);
    if (plan->kind == KIND_TABLE || plan->kind == KIND_POINTS) return GROWTH_NONE;
    if (plan->op == PLAN_LIFETIME && plan->lifetime == LIFETIME_FIXED)
        return plan->duration == TICK_MAX ? GROWTH_BY_ROW : GROWTH_NONE;
    if (plan->op == PLAN_LIFETIME && plan->lifetime == LIFETIME_VARYING) return GROWTH_NONE;
    if (plan->op == PLAN_AGGREGATE || plan->op == PLAN_TOP || (plan->op == PLAN_SORT && plan->limit.count != INT64_MAX))
        return first && input->keys.count ? GROWTH_BY_KEY : GROWTH_NONE;
    if (plan->op == PLAN_JOIN && plan->join == JOIN_MARK) return first;
    Growth second = input_growth(&plan->inputs[1]);
    return MAX(first, second);
}

void plan_measure_growth(const Job *job) {
    FOR_EACH (plan, job->plans) (*plan)->growth = node_growth(*plan);
}

static const char *held_rows(Growth growth, const char *bounded) {
    return growth == GROWTH_BY_ROW   ? "every row seen" UNBOUNDED
           : growth == GROWTH_BY_KEY ? "rows for each key ever seen" UNBOUNDED
                                     : bounded;
}

/* An extreme must keep the runners-up where rows can leave. */
static bool keeps_values(const Plan *plan, bool rows_leave) {
    static const char *const extremes[] = {"min", "max", "arg_min", "arg_max"};
    FOR_EACH (aggregate, plan->aggregates) {
        if (!aggregate_merges(&aggregate->call)) return true;
        for (size_t i = 0; rows_leave && i < COUNT_OF(extremes); i++) {
            if (name_equal(aggregate_name(aggregate->call.function), extremes[i])) return true;
        }
    }
    return false;
}

/* Of an aggregate that no row ever has to leave. */
static const char *running_bound(const Plan *plan, bool rows_leave) {
    return keeps_values(plan, rows_leave) ? "every value seen" UNBOUNDED
           : plan->inputs[0].keys.count   ? "one entry for each key ever seen" UNBOUNDED
                                          : "one entry";
}

static const char *aggregate_bound(const Plan *plan) {
    const Plan *input = plan->inputs[0].plan;
    bool rows_leave = input->kind == KIND_RELATION || input->duration != TICK_MAX;
    if (plan->grouping == GROUPING_SESSION) return "the open sessions, and the events of one gap";
    if (plan->kind == KIND_TABLE)
        return keeps_values(plan, false) ? "the values of each group" : "one entry for each group";
    if (plan->grouping == GROUPING_INSTANT) {
        if (input->growth && (plan->growth || keeps_values(plan, false))) return running_bound(plan, false);
        return keeps_values(plan, false) ? "the values of one window" : "the groups of one window";
    }
    if (!input->growth) return "the rows alive in its window";
    if (input->growth == GROWTH_BY_KEY && keeps_values(plan, true)) return held_rows(GROWTH_BY_KEY, NULL);
    return running_bound(plan, rows_leave);
}

static const char *join_bound(const Plan *plan) {
    const PlanInput *left = &plan->inputs[0], *right = &plan->inputs[1];
    Growth lefts = plan->probes ? GROWTH_NONE : input_growth(left), rights = input_growth(right);
    const char *bounded = !plan->probes                       ? "the rows alive on both sides"
                          : right->plan->kind == KIND_TABLE   ? "the table on its right"
                          : right->plan->kind == KIND_WINDOWS ? "one window of both sides"
                                                              : "the rows alive on its right";
    return held_rows(MAX(lefts, rights), bounded);
}

static const char *over_bound(const Plan *plan) {
    const PlanInput *input = &plan->inputs[0];
    if (plan->frame.within_instant)
        return plan->kind == KIND_TABLE ? "the whole table" : held_rows(input->plan->growth, "the rows of one window");
    if (plan->frame.extent == TICK_MAX) return running_bound(plan, false);
    if (plan->frame.unit == FRAME_BY_ROWS && input->keys.count) return "one frame for each key ever seen" UNBOUNDED;
    return "the rows in its frames";
}

const char *plan_state_bound(const Plan *plan) {
    const PlanInput *input = &plan->inputs[0];
    Growth growth = input_growth(input);
    switch (plan->op) {
    case PLAN_AGGREGATE: return aggregate_bound(plan);
    case PLAN_JOIN: return join_bound(plan);
    case PLAN_OVER: return over_bound(plan);
    case PLAN_ROWS:
        if (input->rows.count == INT64_MAX) return "the rows that nothing has ended yet";
        return held_rows(growth, input->rows.keeps_ends ? "the rows alive in its window" : "the latest rows");
    case PLAN_FIRST: return "the keys that passed within its window";
    case PLAN_EXPAND: return held_rows(growth, "the rows of the open windows");
    case PLAN_SORT:
        if (plan->kind == KIND_WINDOWS) return held_rows(growth, "the rows of one window");
        return plan->kind != KIND_TABLE         ? "the rows of one instant"
               : plan->limit.count == INT64_MAX ? "the whole table"
                                                : "the top rows";
    case PLAN_TOP:
        if (input->plan->duration == TICK_MAX) return held_rows(plan->growth, "the top rows");
        return held_rows(growth, "the rows alive in its input");
    case PLAN_NET: return "the changes of one instant";
    case PLAN_CHANGES: return input->plan->duration == TICK_MAX ? NULL : "the rows alive in its window";
    case PLAN_SEQUENCE:
    case PLAN_AFTER:
    case PLAN_INTERVALS:
        return input->plan->kind == KIND_RELATION ? held_rows(growth, "the rows alive in its input") : NULL;
    default: return NULL;
    }
}
