/* How far back a node's rows depend on its inputs. A run that starts in the middle of its streams gives wrong rows at
 * first, and where the windows bound what it has missed, right ones from some time on. It is then exact from that time:
 * the rows that come at it or later are those of a whole run, and so is a relation's state just before it. */
#pragma once

#include "plan/plan.h"

/* When the rows of a node with inputs are exact, given that for each node before it, by index; TICK_MAX for never. A
 * node that reads no stream has TICK_MIN. For one that recalls starts this is the earliest that it can be. */
Tick plan_exact_from(const Plan *plan, const Tick *exact);
/* The same for the first `count` nodes of a job whose streams are read from `start` on. */
void plan_exact_times(const Job *job, size_t count, Tick start, Tick *exact);

/* Whether its rows tell when a session or an interval began. It is only exact once all that began before
 * plan_exact_from have ended, which may be never. */
static inline bool plan_recalls_starts(const Plan *plan) {
    return plan->op == PLAN_INTERVALS ||
           (plan->op == PLAN_AGGREGATE && (plan->grouping == GROUPING_SESSION || plan->gives_intervals));
}

/* Sets each node's `longest`, once the graph is final. */
void plan_measure_lifetimes(const Job *job);
