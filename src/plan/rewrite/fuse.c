/* Each rule takes a node whose inputs are done, and returns it or what replaces it. A run of filters and computed
 * columns between two operators is called a chain; it works row by row, so it can be moved as a whole. */
#include "plan/rewrite/rewrite.h"

static bool is_link(const Plan *plan) {
    return plan->op == PLAN_FILTER || plan->op == PLAN_COMPUTE;
}

static Plan *below_chain(Plan *plan) {
    while (is_link(plan)) plan = plan->inputs[0].plan;
    return plan;
}

static bool chain_filters(const Plan *plan) {
    while (plan->op == PLAN_COMPUTE) plan = plan->inputs[0].plan;
    return plan->op == PLAN_FILTER;
}

static bool chain_reads(const Plan *plan, Exprs columns) {
    for (; is_link(plan); plan = plan->inputs[0].plan) {
        if (plan->condition && expr_reads_any(plan->condition, columns)) return true;
        FOR_EACH (expr, plan->exprs) {
            if (expr_reads_any(*expr, columns)) return true;
        }
    }
    return false;
}

/* The chain that starts at `top`, built again over `base`. */
static Plan *move_chain(Builder *b, const Plan *top, Plan *base) {
    if (!base || !is_link(top)) return base;
    Plan *link = plan_node(b, top->op, move_chain(b, top->inputs[0].plan, base), top->span);
    TRY(link);
    link->condition = top->condition;
    link->exprs = top->exprs;
    link->created = top->created;
    return plan_refresh(b, link);
}

static bool is_snapshot(const Plan *plan) {
    return plan->op == PLAN_AGGREGATE && plan->grouping == GROUPING_SNAPSHOT && !plan->gives_intervals;
}

/* An aggregate knows when each of its groups changes, so its intervals need no netting and no look-up of rows. */
static Plan *fuse_intervals(Builder *b, Plan *intervals) {
    Plan *net = intervals->inputs[0].plan, *chain = net->inputs[0].plan, *aggregate = below_chain(chain);
    if (!is_snapshot(aggregate) || !columns_have_all(net->inputs[0].keys, aggregate->columns)) return intervals;
    aggregate->gives_intervals = true;
    aggregate->created = intervals->created;
    plan_set_kind(aggregate, KIND_POINTS, 1);
    return move_chain(b, chain, plan_refresh(b, aggregate));
}

/* Aggregates each pane, the stretch that no edge of a window cuts, and has `whole` merge those. */
static Plan *aggregate_panes(Builder *b, Plan *points, Grid grid, Plan *whole) {
    grid.size = grid.hop;
    Plan *panes =
        plan_aggregate(b, plan_enter_windows(b, points, grid, whole->span), whole->inputs[0].keys, whole->span);
    TRY(panes);
    FOR_EACH (aggregate, whole->aggregates) {
        PlanAggregate partial = *aggregate;
        partial.call.gives_partial = true;
        TRY((partial.result = new_column(b, aggregate_partial_type(&partial.call), "pane", whole->span)) &&
            list_push(b->cx, &panes->aggregates, partial));
        aggregate->call.takes_partials = true;
        aggregate->args[0] = partial.result;
        aggregate->args[1] = NULL;
    }
    return plan_fixed(b, plan_refresh(b, panes), KIND_POINTS, 1, whole->span);
}

/* Under HOP, an event enters its group once and leaves it once, and it is the results that are repeated. */
static Plan *slide_windows(Builder *b, Plan *aggregate, bool is_live) {
    Plan *chain = aggregate->inputs[0].plan, *expand = below_chain(chain);
    if (expand->op != PLAN_EXPAND || expand->samples || expand->is_held || chain_reads(chain, expand->created))
        return aggregate;
    const Plan *events = expand->inputs[0].plan;
    bool are_points = events->kind == KIND_POINTS, may_be_open = events->duration == 0 || events->duration == TICK_MAX;
    /* The last window of an open event is only known from the start where the input is finite. */
    if (!kind_is_stream(events->kind) || (is_live && may_be_open) || expand->grid.size == expand->grid.hop)
        return aggregate;
    Grid grid = expand->grid;
    bool has_panes = are_points && !grid.zone && grid.size % grid.hop == 0,
         reads_window = grid.size < grid.hop || !columns_have_all(expand->created, aggregate->constants);
    FOR_EACH (key, aggregate->inputs[0].keys) reads_window |= columns_have(expand->created, *key);
    FOR_EACH (call, aggregate->aggregates) {
        reads_window |= columns_have(expand->created, call->args[0]) || columns_have(expand->created, call->args[1]);
        has_panes &= aggregate_merges(&call->call);
    }
    if (reads_window) return aggregate;
    Plan *points = move_chain(b, chain, expand->inputs[0].plan);
    if (points && has_panes) points = aggregate_panes(b, points, grid, aggregate);
    Plan *held = plan_enter_windows(b, points, grid, expand->span);
    TRY(held);
    held->ends_in_order = events->ends_in_order;
    Plan *sliding = plan_aggregate(b, held, aggregate->inputs[0].keys, aggregate->span);
    TRY(sliding);
    sliding->aggregates = aggregate->aggregates;
    Plan *windows = plan_expand(b, plan_refresh(b, sliding), aggregate->inputs[0].keys, grid, expand->span);
    TRY(windows);
    windows->is_held = true;
    windows->created = expand->created;
    return plan_refresh(b, windows);
}

/* The column of the shared result that one of its readers knows as `column`, or NULL. */
static Expr *origin_of(const Plan *share, const Expr *column) {
    ptrdiff_t at = columns_find(share->created, column);
    return at < 0 ? NULL : share->inputs[0].operands.items[at];
}

static bool joins_own_group(const Plan *join, const Plan *points, const Plan *grouped, const Plan *aggregate) {
    Exprs left = join->inputs[0].keys, right = join->inputs[1].keys;
    for (size_t k = 0; k < left.count; k++) {
        const Expr *own = origin_of(points, left.items[k]), *other = origin_of(grouped, right.items[k]);
        if (!own || !other || own->column != other->column || (join->join == JOIN_LEFT && !join->null_matches.items[k]))
            return false;
    }
    return columns_have_all(right, aggregate->inputs[0].keys);
}

/* Points that are joined with a sliding aggregate of their own stream always meet their own group: one pass does. */
static Plan *annotate(Builder *b, Plan *join) {
    Plan *left = join->inputs[0].plan, *right = join->inputs[1].plan, *points = below_chain(left),
         *aggregate = below_chain(right);
    if (points->op != PLAN_SHARE || points->kind != KIND_POINTS || !is_snapshot(aggregate) || join->join == JOIN_MARK)
        return join;
    Plan *upper = aggregate->inputs[0].plan, *range = below_chain(upper);
    if (range->op != PLAN_LIFETIME || range->lifetime != LIFETIME_FIXED) return join;
    Plan *lower = range->inputs[0].plan, *grouped = below_chain(lower);
    if (grouped->op != PLAN_SHARE || grouped->inputs[0].plan != points->inputs[0].plan || chain_filters(upper) ||
        chain_filters(lower))
        return join;
    if (!joins_own_group(join, points, grouped, aggregate) ||
        (join->join == JOIN_LEFT && (join->condition || chain_filters(right))))
        return join;

    TRY(exprs_append(b->cx, &points->created, grouped->created) &&
        exprs_append(b->cx, &points->inputs[0].operands, grouped->inputs[0].operands));
    Plan *over = plan_keyed(b, PLAN_OVER, move_chain(b, upper, move_chain(b, lower, plan_refresh(b, points))),
                            aggregate->inputs[0].keys, aggregate->span);
    TRY(over);
    over->aggregates = aggregate->aggregates;
    over->frame = (Frame){.unit = FRAME_BY_TIME, .extent = range->duration};
    Plan *plan = move_chain(b, right, move_chain(b, left, plan_refresh(b, over)));
    for (size_t k = 0; k < join->null_matches.count; k++) {
        if (!join->null_matches.items[k])
            plan = plan_filter(b, plan,
                               EXPR_CALL(b->cx, "not", join->span,
                                         EXPR_CALL(b->cx, "is null", join->span, join->inputs[0].keys.items[k])));
    }
    return plan;
}

static bool has_one_row_a_key(const PlanInput *input) {
    const Plan *source = below_chain(input->plan);
    return (is_snapshot(source) || (source->op == PLAN_ROWS && source->inputs[0].rows.count == 1)) &&
           columns_have_all(input->keys, source->inputs[0].keys);
}

static Plan *simplify_join(Builder *b, Plan *join) {
    PlanInput *right = &join->inputs[1];
    /* Otherwise a left row would meet every right row of its key only to count them, or they would all be kept. */
    bool piles_up = right->plan->duration == TICK_MAX && (right->plan->kind == KIND_INTERVALS || !right->keys.count);
    if (join->join == JOIN_MARK && (!join->probes || piles_up) && !join->condition && !has_one_row_a_key(right))
        TRY(right->plan = plan_aggregate(b, right->plan, right->keys, join->span));
    for (PlanInput *input = join->inputs + join->probes; input <= right; input++) {
        const PlanInput *window = &input->plan->inputs[0];
        input->is_unique = has_one_row_a_key(input);
        if (input->plan->op != PLAN_ROWS || window->rows.keeps_ends || window->rows.has_clears) continue;
        if (!columns_have_all(input->keys, window->keys) || !columns_have_all(window->keys, input->keys)) continue;
        input->rows = window->rows;
        input->plan = window->plan;
    }
    join->follows_trails = !join->condition && (join->probes || join->kind != KIND_RELATION);
    join->keeps_latest = !join->condition && join->probes && right->rows.count == 1;
    for (const PlanInput *input = join->inputs + join->probes; input <= right; input++)
        join->follows_trails &= !input->rows.count && input->plan->kind != KIND_RELATION && input->plan->ends_in_order;
    return join;
}

/* Whether a column of these rows is the one that their start is read from. */
static bool is_event_time(Plan *plan, const Expr *column) {
    for (plan = below_chain(plan); column && plan->op == PLAN_SHARE; plan = below_chain(plan->inputs[0].plan))
        column = origin_of(plan, column);
    return column && plan->op == PLAN_SCAN && !plan->source->is_live && plan->source->time_column >= 0 &&
           column->column == plan->amount + plan->source->time_column;
}

static bool shows_event_time(const Plan *net, Plan *events) {
    FOR_EACH (key, net->inputs[0].keys) {
        if (columns_have(events->columns, *key) && is_event_time(events, *key)) return true;
    }
    return false;
}

/* An aggregate gives only real changes. And where rows come only at their own time, none equals one that goes. */
static bool is_netted(const Plan *net) {
    Plan *source = below_chain(net->inputs[0].plan), *input = source->inputs[0].plan;
    if (is_snapshot(source)) return columns_have_all(net->inputs[0].keys, source->columns);
    if (source->op == PLAN_ROWS) return shows_event_time(net, input);
    if (source->op != PLAN_TOP) return false;
    input = below_chain(input);
    return input->op == PLAN_LIFETIME && input->lifetime == LIFETIME_FIXED && input->duration == TICK_MAX &&
           shows_event_time(net, input->inputs[0].plan);
}

/* A pair that begins has a row of this instant, and one that ends has none. If both times show, they never cancel. */
static Plan *skip_netting(Plan *net) {
    Plan *chain = net->inputs[0].plan, *join = below_chain(chain);
    net->cancels_nothing = is_netted(net);
    if (net->amount != 1 || join->op != PLAN_JOIN || join->join != JOIN_INNER || join->probes) return net;
    for (const PlanInput *input = join->inputs; input < join->inputs + 2; input++) {
        Plan *window = below_chain(input->plan), *events = input->rows.count         ? input->plan
                                                           : window->op == PLAN_ROWS ? window->inputs[0].plan
                                                                                     : NULL;
        if (!events || !shows_event_time(net, events)) return net;
    }
    join->only_inserts = true;
    join->keeps_latest = !join->condition && join->inputs[0].rows.count == 1 && join->inputs[1].rows.count == 1;
    return chain;
}

static Plan *fuse(Builder *b, Plan *plan, bool is_live) {
    if (plan->op == PLAN_INTERVALS) return fuse_intervals(b, plan);
    if (plan->op == PLAN_NET) return skip_netting(plan);
    if (plan->op == PLAN_AGGREGATE && plan->grouping == GROUPING_INSTANT) return slide_windows(b, plan, is_live);
    /* Top-k keeps events itself, and then need not look up the rows that leave. */
    if (plan->op == PLAN_TOP && plan->inputs[0].plan->op == PLAN_CHANGES)
        plan->inputs[0].plan = plan->inputs[0].plan->inputs[0].plan;
    if (plan->op != PLAN_JOIN) return plan;
    Plan *annotated = annotate(b, plan);
    return annotated == plan ? simplify_join(b, plan) : annotated;
}

bool fuse_operators(Builder *b, Job *job) {
    TRY(reopen(b, job));
    FOR_EACH (node, job->plans) {
        Plan *plan = *node;
        for (size_t i = 0; i < plan->input_count; i++) plan->inputs[i].plan = plan->inputs[i].plan->replacement;
        TRY(plan_refresh(b, plan) && (plan->replacement = fuse(b, plan, job_is_live(job))));
    }
    FOR_EACH (output, job->outputs) output->plan = output->plan->replacement;
    return true;
}
