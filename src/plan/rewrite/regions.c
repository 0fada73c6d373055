/* Finds the parts of a plan that can run once for each partition of a key. A region has one root, and every
 * operator in it either takes rows one by one or only ever brings rows of equal keys together. */
#include "plan/rewrite/rewrite.h"
#include "plan/split.h"

enum { KEYS_TRIED = 8, COST_OF_DEALING = 8 };

typedef struct Survey {
    Region *region;
    bool claims; /* otherwise it only weighs */
    size_t forks, weight, cost;
} Survey;

/* Sets the column of each input by which the node splits, given one of its own; false if it does not. */
static bool splits_by(const Plan *plan, Expr *key, Expr *below[2]) {
    const PlanInput *inputs = plan->inputs;
    below[0] = key;
    if (plan->input_count == 0 || plan->op == PLAN_SEQUENCE || plan->op == PLAN_LIMIT) return false;
    if (plan_takes_rows_singly(plan) || (plan->op == PLAN_SORT && plan->orders_rows))
        return columns_have(inputs[0].plan->columns, key);
    bool renames = plan->op == PLAN_SHARE || plan->op == PLAN_UNION;
    ptrdiff_t at = columns_find(renames ? plan->created : inputs[0].keys, key);
    if (at < 0 && plan->op == PLAN_JOIN && plan->join == JOIN_INNER) at = columns_find(inputs[1].keys, key);
    if (at < 0 || inputs[0].plan->readers > 1) return false;
    for (size_t i = 0; i < plan->input_count; i++) below[i] = (renames ? inputs[i].operands : inputs[i].keys).items[at];
    return true;
}

static size_t weight_of(const Plan *plan) {
    return plan->op == PLAN_JOIN || plan->op == PLAN_AGGREGATE || plan->op == PLAN_OVER || plan->op == PLAN_ROWS ||
           plan->op == PLAN_TOP;
}

/* Roughly, in units of five nanoseconds a row, while the state fits the cache. */
static size_t cost_of(const Plan *plan) {
    const Plan *input = plan->inputs[0].plan;
    size_t cost = plan->op == PLAN_TOP    ? COST_OF_DEALING
                  : plan->op == PLAN_JOIN ? 4
                                          : 2 * weight_of(plan) + plan->exprs.count + (plan->condition != NULL);
    /* Several keys are dearer to intern, and make more groups than the one that is dealt by would show. */
    if (weight_of(plan) && plan->inputs[0].keys.count > 1) cost += COST_OF_DEALING;
    FOR_EACH (aggregate, plan->aggregates) {
        bool leaves_at_random = plan->grouping == GROUPING_SNAPSHOT && !input->ends_in_order;
        cost += !aggregate_merges(&aggregate->call) || leaves_at_random ? COST_OF_DEALING : 1;
    }
    return cost;
}

static void extend(Survey *survey, Plan *plan, Expr *key) {
    Expr *below[2] = {0};
    Region *region = survey->region;
    /* A table that a stream meets is read first, and only the rows that are left of it show how large the state is. */
    bool is_met = plan->kind == KIND_TABLE && region->root->kind != KIND_TABLE;
    if (is_met || !splits_by(plan, key, below) || (plan->input_count == 2 && survey->forks++)) {
        region->leaves[region->leaf_count] = plan;
        region->key_at[region->leaf_count++] = (size_t)columns_find(plan->columns, key);
        return;
    }
    survey->weight += weight_of(plan);
    survey->cost += cost_of(plan);
    if (survey->claims) plan->region = region;
    for (size_t i = 0; i < plan->input_count; i++) extend(survey, plan->inputs[i].plan, below[i]);
}

static bool try_root(Builder *b, Plan *root) {
    Plan *top = root;
    while (plan_takes_rows_singly(top)) top = top->inputs[0].plan;
    /* Partitions are merged by time alone. A table is one instant, so only few rows may wait for their turn. */
    bool orders_instants = top->op == PLAN_SORT || (top->op == PLAN_NET && !top->amount) || plan_orders_ends(root);
    bool may_merge = !root->order_matters && !orders_instants &&
                     (root->kind != KIND_TABLE || (top->op == PLAN_AGGREGATE && top->kind == KIND_TABLE));
    Expr *best = NULL;
    size_t best_weight = 0;
    for (size_t k = 0; may_merge && top->input_count && k < MIN(top->inputs[0].keys.count, KEYS_TRIED); k++) {
        Survey survey = {.region = &(Region){.root = root}};
        extend(&survey, top, top->inputs[0].keys.items[k]);
        if (survey.weight <= best_weight) continue;
        best = top->inputs[0].keys.items[k];
        best_weight = survey.weight;
    }
    if (!best) return true;
    Region *region = NEW(b->cx, Region);
    TRY(region);
    region->root = root;
    for (Plan *plan = root; plan != top; plan = plan->inputs[0].plan) plan->region = region;
    Survey survey = {.region = region, .claims = true};
    extend(&survey, top, best);
    region->is_light = survey.cost < COST_OF_DEALING;
    return true;
}

bool find_regions(Builder *b, Job *job) {
    /* Handing rows to another thread would only delay a live result. */
    if (job_is_live(job)) return true;
    for (size_t i = job->plans.count; i-- > 0;) {
        if (!job->plans.items[i]->region) TRY(try_root(b, job->plans.items[i]));
    }
    return true;
}
