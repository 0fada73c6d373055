#include "plan/recall.h"

/* Of two lengths, or a time and a length, where TICK_MAX has no bound. */
static int64_t plus(int64_t a, int64_t length) {
    return length == TICK_MAX && a != TICK_MIN ? TICK_MAX : tick_add(a, length);
}

static int64_t most_ticks(const Grid *grid, int64_t units) {
    int64_t ticks = units;
    if (grid->in_months && __builtin_mul_overflow(units, 31 * TICKS_PER_DAY, &ticks)) return TICK_MAX;
    return plus(ticks, grid->zone ? TICKS_PER_DAY : 0);
}

static int64_t longest_lifetime(const Plan *plan) {
    const Plan *first = plan->inputs[0].plan, *last = plan->inputs[plan->input_count > 1].plan;
    const Grid *grid = &plan->grid;
    if (plan->duration) return plan->duration;
    if (!first || plan->kind == KIND_RELATION) return TICK_MAX;
    if (plan->op == PLAN_EXPAND) return most_ticks(grid, grid->hop);
    if (plan->op == PLAN_LIFETIME && plan->lifetime == LIFETIME_VARYING) return TICK_MAX;
    if (plan->op == PLAN_LIFETIME && plan->lifetime == LIFETIME_WINDOWS)
        return plus(plus(first->longest, most_ticks(grid, grid->size)), most_ticks(grid, grid->hop));
    return plan->op == PLAN_JOIN && plan->probes ? first->longest : MAX(first->longest, last->longest);
}

void plan_measure_lifetimes(const Job *job) {
    FOR_EACH (plan, job->plans) (*plan)->longest = longest_lifetime(*plan);
}

/* When the rows that are alive in an input are right: the wrong ones have ended, and so have those that were missed. */
static Tick settled_from(const PlanInput *input, const Tick *exact) {
    Tick from = exact[input->plan->index];
    if (input->rows.count && !input->rows.keeps_ends) return plus(from, TICK_MAX);
    return input->plan->kind == KIND_RELATION ? from : plus(from, input->plan->longest);
}

static Tick lifetime_exact_from(const Plan *plan, Tick from) {
    switch (plan->lifetime) {
    case LIFETIME_SHIFT:
    case LIFETIME_AFTER: return MAX(tick_add(from, plan->amount), TICK_MIN + 1);
    case LIFETIME_WINDOWS: return grid_holds_from(&plan->grid, grid_first(&plan->grid, from - 1)) + 1;
    case LIFETIME_ALWAYS: return TICK_MAX;
    default: return from;
    }
}

static Tick expand_exact_from(const Plan *plan, Tick settled) {
    /* Rows that were always there have windows from the first event on, wherever the run starts. */
    if (settled == TICK_MAX || settled == TICK_MIN || plan->inputs[0].plan->has_open_start) return TICK_MAX;
    if (plan->is_held || plan->samples) return settled;
    return grid_holds_from(&plan->grid, grid_last(&plan->grid, settled - 1) + 1);
}

Tick plan_exact_from(const Plan *plan, const Tick *exact) {
    const PlanInput *first = &plan->inputs[0], *last = &plan->inputs[plan->input_count - 1];
    Tick from = MAX(exact[first->plan->index], exact[last->plan->index]), settled = settled_from(last, exact);
    if (plan->op == PLAN_EXPAND) return expand_exact_from(plan, settled);
    if (from == TICK_MIN || from == TICK_MAX) return from;
    switch (plan->op) {
    case PLAN_SHARE:
    case PLAN_UNION:
    case PLAN_FILTER:
    case PLAN_COMPUTE:
    case PLAN_UNNEST:
    case PLAN_STAMPS:
    case PLAN_HORIZON:
    case PLAN_NET:
    case PLAN_SORT:
    case PLAN_INTERVALS: return from;
    case PLAN_ROWS:
    case PLAN_CHANGES:
    case PLAN_TOP: return settled;
    case PLAN_LIFETIME: return lifetime_exact_from(plan, from);
    case PLAN_AFTER: return plus(plus(from, plan->amount), 1);
    /* Only the order of the numbers shows in a result. A relation's go by when its rows came, however long ago. */
    case PLAN_SEQUENCE: return plan->kind == KIND_RELATION ? TICK_MAX : from;
    case PLAN_AGGREGATE:
        return plan->grouping == GROUPING_INSTANT   ? from
               : plan->grouping == GROUPING_SESSION ? plus(from, plan->amount)
                                                    : settled;
    case PLAN_OVER:
        return plan->frame.within_instant
                   ? from
                   : plus(from, plan->frame.unit == FRAME_BY_TIME ? plan->frame.extent : TICK_MAX);
    case PLAN_JOIN: return MAX(plan->probes ? from : settled_from(first, exact), settled);
    default: return TICK_MAX;
    }
}

void plan_exact_times(const Job *job, size_t count, Tick start, Tick *exact) {
    for (size_t i = 0; i < count; i++) {
        const Plan *plan = job->plans.items[i];
        exact[i] = plan->input_count ? plan_exact_from(plan, exact) : plan->kind == KIND_TABLE ? TICK_MIN : start;
    }
}
