/* Tries a role and a key column for each input in turn, and follows the key up through the nodes: a node that brings
 * rows together must have it among its own keys. The first trial that holds settles the roles, and every trial with
 * those roles adds a key. */
#include "plan/split.h"

#include "plan/exprs.h"

/* What a run sees of a node. */
typedef struct Share {
    bool is_inside;  /* the part that is examined */
    bool is_whole;   /* every run has all its rows */
    Exprs holders;   /* the columns that hold the key */
    ptrdiff_t input; /* of a leaf, in split->inputs; or -1 */
} Share;

typedef struct Trial {
    SplitRole role;
    size_t column;
} Trial;

typedef struct Search {
    Context *cx;
    Split *split;
    const bool *is_cut;
    Plan **plans; /* of the part, inputs first */
    size_t count;
    const Plan **roots;
    size_t root_count;
    Share *shares;    /* by a node's index */
    bool *may_be_key; /* by a column's number */
    Trial *trials;    /* for each input */
    size_t *effort;
    bool has_streams, has_roles;
    const Plan *obstacle; /* the furthest node at which a trial failed */
} Search;

bool plan_takes_rows_singly(const Plan *plan) {
    switch (plan->op) {
    case PLAN_FILTER:
    case PLAN_COMPUTE:
    case PLAN_UNNEST:
    case PLAN_STAMPS:
    case PLAN_HORIZON:
    case PLAN_LIFETIME:
    case PLAN_CHANGES: return true;
    case PLAN_EXPAND: return plan->inputs[0].plan->kind != KIND_RELATION;
    default: return false;
    }
}

static bool reads_horizon(const Plan *plan) {
    const Plan *input = plan->inputs[0].plan;
    if (plan->op == PLAN_EXPAND) return plan->samples || (!plan->is_held && input->longest == TICK_MAX);
    return plan->op == PLAN_HORIZON ||
           (plan->op == PLAN_LIFETIME && plan->lifetime == LIFETIME_WINDOWS && input->longest == TICK_MAX);
}

/* ---- Following a key ---- */

/* Whether some of its input gives just the matching part of its output, in the same order. Rows get other numbers
 * then, but only the order of those shows. */
static bool needs_no_key(const Plan *plan) {
    switch (plan->op) {
    case PLAN_SHARE: return true;
    case PLAN_SEQUENCE: return plan->kind != KIND_RELATION;
    case PLAN_SORT: return !sort_has_limit(plan) && (plan->orders_rows || plan->order_matters);
    /* Rows that were always there get windows from wherever the other rows begin. */
    case PLAN_EXPAND: return plan->samples || !plan->inputs[0].plan->has_open_start;
    default: return plan_takes_rows_singly(plan);
    }
}

/* The column whose very value an expression gives, or NULL. */
static const Expr *same_value(const Expr *expr) {
    while (expr_is_call(expr, "cast") && !expr->or_null && type_is_integer(expr->type) &&
           type_is_integer(expr->args[0]->type))
        expr = expr->args[0];
    return expr->kind == EXPR_COLUMN ? expr : NULL;
}

/* What one of the node's columns is called in an input, or NULL. */
static const Expr *origin(const Plan *plan, size_t side, const Expr *column) {
    ptrdiff_t at = columns_find(plan->created, column);
    if (plan->op == PLAN_SHARE || plan->op == PLAN_UNION) return plan->inputs[side].operands.items[at];
    return at < 0 ? column : plan->op == PLAN_COMPUTE ? same_value(plan->exprs.items[at]) : NULL;
}

static const Share *share_of(const Search *search, const Plan *plan, size_t side) {
    return &search->shares[plan->inputs[side].plan->index];
}

static bool holds(const Search *search, const Plan *plan, size_t side, const Expr *column) {
    return columns_have(share_of(search, plan, side)->holders, column);
}

/* Whether one of the node's keys holds the key, on each side from `first` to `last`. */
static bool is_keyed(const Search *search, const Plan *plan, size_t first, size_t last) {
    for (size_t k = 0; k < plan->inputs[first].keys.count; k++) {
        if (holds(search, plan, first, plan->inputs[first].keys.items[k]) &&
            holds(search, plan, last, plan->inputs[last].keys.items[k]))
            return true;
    }
    return false;
}

static bool join_splits(const Search *search, const Plan *join) {
    bool is_left_whole = share_of(search, join, 0)->is_whole;
    if (!is_left_whole && !share_of(search, join, 1)->is_whole) return is_keyed(search, join, 0, 1);
    /* A left row with no partner in one run may have one in another. */
    if (is_left_whole && join->join != JOIN_INNER) return false;
    size_t side = is_left_whole;
    return !join->inputs[side].rows.count || is_keyed(search, join, side, side);
}

static bool node_splits(const Search *search, const Plan *plan) {
    if (plan->op == PLAN_JOIN) return join_splits(search, plan);
    if (plan->op == PLAN_UNION) return !share_of(search, plan, 0)->is_whole && !share_of(search, plan, 1)->is_whole;
    return needs_no_key(plan) || (plan->op != PLAN_EXPAND && !plan->has_empty_group && is_keyed(search, plan, 0, 0));
}

static bool passes_key(const Search *search, const Plan *plan, const Expr *column) {
    bool is_from_left = holds(search, plan, 0, origin(plan, 0, column));
    if (plan->op == PLAN_UNION) return is_from_left && holds(search, plan, 1, origin(plan, 1, column));
    if (is_from_left || plan->op != PLAN_JOIN || plan->join != JOIN_INNER) return is_from_left;
    for (size_t side = 0; side < 2; side++) {
        ptrdiff_t at = columns_find(plan->inputs[side].keys, column);
        if (at >= 0 && holds(search, plan, !side, plan->inputs[!side].keys.items[at])) return true;
    }
    return holds(search, plan, 1, column);
}

static size_t column_index(const SplitInput *input, const Plan *leaf, size_t at) {
    return input->source ? leaf->columns.items[at]->column - (size_t)leaf->amount : at;
}

static ptrdiff_t column_at(const SplitInput *input, const Plan *leaf, size_t index) {
    for (size_t at = 0; at < leaf->columns.count; at++) {
        if (column_index(input, leaf, at) == index) return (ptrdiff_t)at;
    }
    return -1;
}

static bool follow(Search *search, const Plan *plan) {
    Share *share = &search->shares[plan->index];
    share->holders.count = 0;
    if (share->input >= 0) {
        Trial trial = search->trials[share->input];
        ptrdiff_t at = column_at(&search->split->inputs.items[share->input], plan, trial.column);
        if (trial.role == SPLIT_BY_KEY && at >= 0)
            share->holders.items[share->holders.count++] = plan->columns.items[at];
        share->is_whole = trial.role == SPLIT_BROADCAST;
        return !share->is_whole || plan->kind == KIND_TABLE;
    }
    share->is_whole = true;
    for (size_t side = 0; side < plan->input_count; side++) share->is_whole &= share_of(search, plan, side)->is_whole;
    if (share->is_whole) return true;
    if (!node_splits(search, plan)) return false;
    FOR_EACH (column, plan->columns) {
        if (passes_key(search, plan, *column)) share->holders.items[share->holders.count++] = *column;
    }
    return true;
}

/* ---- Trials ---- */

static bool accept(Search *search) {
    Split *split = search->split;
    for (size_t i = 0; i < search->root_count; i++) {
        if (search->shares[search->roots[i]->index].is_whole) return true;
    }
    bool has_key = false;
    search->has_roles = true;
    for (size_t i = 0; i < split->inputs.count; i++) {
        SplitInput *input = &split->inputs.items[i];
        input->role = search->trials[i].role;
        has_key |= input->role == SPLIT_BY_KEY;
        if (input->role == SPLIT_BY_KEY) TRY(list_push(search->cx, &input->keys, search->trials[i].column));
    }
    split->key_count += has_key;
    return true;
}

static bool try_from(Search *search, size_t first);

static bool try_input(Search *search, size_t at, Trial trial) {
    const Plan *leaf = search->plans[at];
    ptrdiff_t input = search->shares[leaf->index].input;
    if (search->has_roles && trial.role != search->split->inputs.items[input].role) return true;
    search->trials[input] = trial;
    return !follow(search, leaf) || try_from(search, at + 1);
}

static bool try_roles(Search *search, size_t at, const SplitInput *input) {
    const Plan *leaf = input->plan;
    /* Among tables alone, the first is taken for the large one. */
    bool prefers_broadcast = search->has_streams || input != search->split->inputs.items;
    if (prefers_broadcast) TRY(try_input(search, at, (Trial){.role = SPLIT_BROADCAST}));
    TRY(try_input(search, at, (Trial){.role = SPLIT_ANYHOW}));
    for (size_t c = 0; c < leaf->columns.count; c++) {
        if (search->may_be_key[leaf->columns.items[c]->column])
            TRY(try_input(search, at, (Trial){SPLIT_BY_KEY, column_index(input, leaf, c)}));
    }
    return prefers_broadcast || try_input(search, at, (Trial){.role = SPLIT_BROADCAST});
}

static bool try_from(Search *search, size_t first) {
    for (size_t at = first; at < search->count; at++) {
        const Plan *plan = search->plans[at];
        ptrdiff_t input = search->shares[plan->index].input;
        *search->effort -= MIN(*search->effort, 1 + plan->columns.count);
        if (!*search->effort || search->split->key_count == SPLIT_MOST_KEYS) return true;
        if (input >= 0 && search->split->inputs.items[input].plan == plan)
            return try_roles(search, at, &search->split->inputs.items[input]);
        if (follow(search, plan)) continue;
        if (!search->obstacle || plan->index > search->obstacle->index) search->obstacle = plan;
        return true;
    }
    return accept(search);
}

/* ---- The part that is examined ---- */

static bool is_cut_off(const Search *search, const Plan *plan) {
    return search->is_cut && search->is_cut[plan->index] && plan != search->roots[0];
}

const SplitInput *split_input_of(const Split *split, const Plan *leaf, bool is_cut) {
    FOR_EACH (input, split->inputs) {
        /* A table that is also replayed as a stream is one input. */
        if (is_cut ? input->plan == leaf : input->source && strcmp(input->source->name, leaf->source->name) == 0)
            return input;
    }
    return NULL;
}

ptrdiff_t split_key_at(const SplitInput *input, const Plan *leaf, size_t key) {
    return column_at(input, leaf, input->keys.items[key]);
}

static bool admit(Search *search, Plan *plan) {
    Split *split = search->split;
    Share *share = &search->shares[plan->index];
    bool is_cut = is_cut_off(search, plan);
    search->plans[search->count++] = plan;
    share->input = -1;
    TRY(share->holders.items = NEW_ARRAY(search->cx, Expr *, plan->columns.count));
    split->reads_horizon |= !is_cut && reads_horizon(plan);
    if (!is_cut && (plan->op != PLAN_SCAN || plan->followed)) return true;
    search->has_streams |= plan->kind != KIND_TABLE;
    if (!split_input_of(split, plan, is_cut))
        TRY(list_push(search->cx, &split->inputs, (SplitInput){.source = is_cut ? NULL : plan->source, .plan = plan}));
    share->input = split_input_of(split, plan, is_cut) - split->inputs.items;
    return true;
}

static void mark_keys(Search *search, const Plan *plan) {
    for (size_t side = 0; side < plan->input_count; side++) {
        search->shares[plan->inputs[side].plan->index].is_inside = true;
        FOR_EACH (key, plan->inputs[side].keys) search->may_be_key[(*key)->column] = true;
        FOR_EACH (column, plan->created) {
            const Expr *below = search->may_be_key[(*column)->column] ? origin(plan, side, *column) : NULL;
            if (below) search->may_be_key[below->column] = true;
        }
    }
}

ColumnId job_last_column(const Job *job) {
    ColumnId last = 0;
    FOR_EACH (plan, job->plans) {
        FOR_EACH (column, (*plan)->created) last = MAX(last, (*column)->column);
        FOR_EACH (column, (*plan)->columns) last = MAX(last, (*column)->column);
    }
    return last;
}

static bool gather(Search *search, const Job *job) {
    Context *cx = search->cx;
    ColumnId last = job_last_column(job);
    *search->effort -= MIN(*search->effort, job->plans.count + last);
    TRY((search->shares = NEW_ARRAY(cx, Share, job->plans.count)) &&
        (search->plans = NEW_ARRAY(cx, Plan *, job->plans.count)) &&
        (search->may_be_key = NEW_ARRAY(cx, bool, last + 1)));
    for (size_t i = 0; i < search->root_count; i++) search->shares[search->roots[i]->index].is_inside = true;
    for (size_t i = job->plans.count; i-- > 0;) {
        if (search->shares[i].is_inside && !is_cut_off(search, job->plans.items[i]))
            mark_keys(search, job->plans.items[i]);
    }
    FOR_EACH (plan, job->plans) {
        if (search->shares[(*plan)->index].is_inside) TRY(admit(search, *plan));
    }
    return (search->trials = NEW_ARRAY(cx, Trial, search->split->inputs.count)) != NULL;
}

/* A stream with no time takes its times from the places of its rows, which are not the same in a part of it. */
static const Source *untimed_source(const Search *search) {
    const Source *untimed = NULL;
    bool uses_time = false;
    for (size_t i = 0; i < search->count; i++) {
        const Plan *plan = search->plans[i];
        if (plan->op == PLAN_SCAN && !plan->followed && plan->source->is_untimed) untimed = plan->source;
        uses_time |= plan->op != PLAN_SCAN && plan->op != PLAN_SHARE && plan->op != PLAN_FILTER &&
                     plan->op != PLAN_COMPUTE && plan->op != PLAN_UNNEST;
    }
    return uses_time || search->split->inputs.count > 1 ? untimed : NULL;
}

static const char *obstacle_reason(Context *cx, const Plan *plan) {
    const char *name =
        plan->op == PLAN_ROWS && plan->inputs[0].rows.count != INT64_MAX ? "ROWS window" : plan_name(plan);
    if (plan->op == PLAN_UNION) return "the union repeats the rows of a table";
    if (plan->op == PLAN_EXPAND) return "the windows of rows that were always there begin with the other rows";
    if (plan->op == PLAN_NET || plan->op == PLAN_SEQUENCE)
        return "equal rows of a changing result must meet, and it shows no key of its inputs";
    if (!plan->inputs[0].keys.count) return arena_printf(cx, "the %s has no key", name);
    AUTO_VEC Bytes keys = {0};
    FOR_EACH (key, plan->inputs[0].keys) TRY(bytes_printf(cx, &keys, "%s%s", keys.count ? ", " : "", (*key)->name));
    return arena_printf(cx, "no key of the %s (%s) is a column by which its input splits", name, keys.items);
}

static bool search_all(Search *search, const Job *job) {
    Split *split = search->split;
    *split = (Split){0};
    TRY(gather(search, job));
    const Source *untimed = untimed_source(search);
    if (untimed)
        return (split->reason = arena_printf(search->cx, "\"%s\" has only an order, and no time", untimed->name));
    TRY(try_from(search, 0));
    if (search->has_roles) return true;
    if (search->obstacle) split->span = search->obstacle->span;
    split->reason = !*search->effort    ? "it has too many inputs and keys to tell"
                    : !search->obstacle ? "a result reads no input"
                                        : obstacle_reason(search->cx, search->obstacle);
    return split->reason != NULL;
}

bool plan_split(Context *cx, const Job *job, Split *split) {
    size_t effort = SPLIT_EFFORT;
    const Plan **roots = NEW_ARRAY(cx, const Plan *, job->outputs.count);
    TRY(roots);
    for (size_t i = 0; i < job->outputs.count; i++) roots[i] = job->outputs.items[i].plan;
    Search search = {.cx = cx, .split = split, .roots = roots, .root_count = job->outputs.count, .effort = &effort};
    return search_all(&search, job);
}

bool plan_split_part(Context *cx, const Job *job, const Plan *root, const bool *is_cut, size_t *effort, Split *split) {
    Search search = {.cx = cx, .split = split, .is_cut = is_cut, .roots = &root, .root_count = 1};
    search.effort = effort;
    return search_all(&search, job);
}

/* ---- For people ---- */

static bool print_key(Context *cx, const Split *split, size_t key, Bytes *out) {
    const char *before = key ? " or " : "by ";
    FOR_EACH (input, split->inputs) {
        if (input->role != SPLIT_BY_KEY) continue;
        const Expr *column = input->plan->columns.items[split_key_at(input, input->plan, key)];
        TRY(bytes_printf(cx, out, "%s%s%s%s", before, input->source ? input->source->name : "",
                         input->source ? "." : "", column->name));
        before = " = ";
    }
    return true;
}

bool split_print(Context *cx, const Split *split, Bytes *out) {
    if (split->reason) return bytes_printf(cx, out, "no, as %s", split->reason);
    size_t start = out->count;
    for (size_t key = 0; key < split->key_count; key++) TRY(print_key(cx, split, key, out));
    FOR_EACH (input, split->inputs) {
        if (input->role == SPLIT_BY_KEY) continue;
        TRY(bytes_printf(cx, out, "%s%s %s", out->count > start ? "; " : "",
                         input->source ? input->source->name : plan_name(input->plan),
                         input->role == SPLIT_ANYHOW ? "by anything" : "is broadcast"));
    }
    return true;
}
