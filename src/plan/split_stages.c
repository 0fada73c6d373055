/* Goes up the plan, and where a node does not split together with all below it, cuts its inputs off. The cuts are only
 * a guess at what pays: each stage is then examined for itself, and runs whole unless it is found to split. */
#include "plan/split_stages.h"

#include "plan/exprs.h"

enum { MOST_CUT_STAGES = 32 };

typedef struct Traits {
    bool is_large;    /* it reads a stream, or among tables alone, any of them */
    bool is_whole;    /* it does not split, for all the cuts below it */
    bool keeps_order; /* that of its rows within an instant shows further up */
    bool can_be_cut;
    bool is_passed; /* by the search for a place to cut */
} Traits;

typedef struct Stager {
    Context *cx;
    const Job *job;
    Traits *traits; /* these two go by a node's index */
    bool *is_cut;
    size_t effort, cut_stages;
    Stages *stages;
} Stager;

/* ---- Where rows may change machines ---- */

/* A sort leaves equal rows as they came, unless it goes by all their columns. */
static void trace_order(Stager *stager, const Plan *plan) {
    bool forgets = plan->op == PLAN_AGGREGATE || (plan->op == PLAN_SORT && (plan->orders_rows || sort_has_limit(plan)));
    bool keeps = plan->order_matters || stager->traits[plan->index].keeps_order;
    for (size_t i = 0; i < plan->input_count; i++)
        stager->traits[plan->inputs[i].plan->index].keeps_order |= keeps && !forgets;
}

/* Row numbers from two runs cannot be compared. */
static bool trace_numbers(const Plan *plan, bool *is_number) {
    for (size_t c = 0; c < plan->created.count; c++) {
        bool *created = &is_number[plan->created.items[c]->column];
        *created |= plan->op == PLAN_SEQUENCE;
        for (size_t i = 0; (plan->op == PLAN_SHARE || plan->op == PLAN_UNION) && i < plan->input_count; i++)
            *created |= is_number[plan->inputs[i].operands.items[c]->column];
        if (plan->op != PLAN_COMPUTE) continue;
        FOR_EACH (operand, plan->inputs[0].operands)
            *created |= is_number[(*operand)->column] && expr_reads_any(plan->exprs.items[c], EXPRS(*operand));
    }
    FOR_EACH (aggregate, plan->aggregates) {
        /* Of two arguments the first only picks a row, but a partial result keeps it. */
        size_t count = plan_argument_count(aggregate);
        for (size_t a = count == 2 && !aggregate->call.gives_partial; a < count; a++)
            is_number[aggregate->result->column] |= is_number[aggregate->args[a]->column];
    }
    bool gives_numbers = false;
    FOR_EACH (column, plan->columns) gives_numbers |= is_number[(*column)->column];
    return gives_numbers;
}

static bool find_traits(Stager *stager) {
    const Job *job = stager->job;
    AUTO_FREE bool *is_number = mem_zalloc(stager->cx, job_last_column(job) + 1);
    TRY(is_number);
    bool has_streams = false;
    FOR_EACH (scan, job->scans) has_streams |= scan->source->is_stream;
    for (size_t i = job->plans.count; i-- > 0;) trace_order(stager, job->plans.items[i]);
    FOR_EACH (node, job->plans) {
        const Plan *plan = *node;
        Traits *traits = &stager->traits[plan->index];
        traits->is_large = plan->op == PLAN_SCAN && (plan->source->is_stream || !has_streams);
        for (size_t i = 0; i < plan->input_count; i++)
            traits->is_large |= stager->traits[plan->inputs[i].plan->index].is_large;
        bool has_order = plan->order_matters || (traits->keeps_order && plan->op != PLAN_AGGREGATE) ||
                         (plan->op == PLAN_NET && !plan->amount) || plan_orders_ends(plan);
        traits->can_be_cut = !trace_numbers(plan, is_number) && !has_order && plan->op != PLAN_SCAN;
    }
    return true;
}

static void cut_below(Stager *stager, const Plan *plan) {
    for (size_t i = 0; i < plan->input_count; i++) {
        const Plan *input = plan->inputs[i].plan;
        Traits *traits = &stager->traits[input->index];
        if (!traits->is_large || traits->is_whole || traits->is_passed) continue;
        traits->is_passed = true;
        stager->is_cut[input->index] = traits->can_be_cut;
        if (!traits->can_be_cut) cut_below(stager, input);
    }
}

static bool examine(Stager *stager, const Plan *plan) {
    CLEANUP(arena_free) Arena scratch = {0};
    USE_ARENA(stager->cx, &scratch);
    Split split;
    TRY(plan_split_part(stager->cx, stager->job, plan, stager->is_cut, &stager->effort, &split));
    stager->traits[plan->index].is_whole = split.reason != NULL;
    return true;
}

static bool choose_cuts(Stager *stager) {
    const Job *job = stager->job;
    FOR_EACH (scan, job->scans) {
        if (scan->source->is_untimed) return true;
    }
    const Plan *root = job->outputs.items[0].plan;
    TRY(find_traits(stager) && examine(stager, root));
    if (!stager->traits[root->index].is_whole) return true;
    for (size_t i = 0; i < job->plans.count && stager->effort; i++) {
        const Plan *plan = job->plans.items[i];
        Traits *traits = &stager->traits[i];
        if (!traits->is_large || !plan->input_count) continue;
        if (plan->op == PLAN_SHARE || plan_takes_rows_singly(plan)) {
            traits->is_whole = stager->traits[plan->inputs[0].plan->index].is_whole;
            continue;
        }
        TRY(examine(stager, plan));
        if (!traits->is_whole) continue;
        cut_below(stager, plan);
        TRY(examine(stager, plan));
    }
    return true;
}

/* ---- The tree of stages ---- */

typedef List(const Plan *) Leaves;

/* Flags the nodes from `root` down to those that `is_leaf` marks. */
static bool *flag_nodes(Context *cx, const Job *job, const Plan *root, const bool *is_leaf) {
    bool *is_inside = mem_zalloc(cx, root->index + 1);
    TRY(is_inside);
    is_inside[root->index] = true;
    for (size_t i = root->index + 1; i-- > 0;) {
        const Plan *plan = job->plans.items[i];
        for (size_t s = 0; is_inside[i] && (plan == root || !is_leaf[i]) && s < plan->input_count; s++)
            is_inside[plan->inputs[s].plan->index] = true;
    }
    return is_inside;
}

static bool list_leaves(const Stager *stager, const Plan *root, Leaves *leaves) {
    AUTO_FREE bool *is_inside = flag_nodes(stager->cx, stager->job, root, stager->is_cut);
    TRY(is_inside);
    for (size_t i = 0; i < root->index; i++) {
        const Plan *plan = stager->job->plans.items[i];
        if (is_inside[i] && (stager->is_cut[i] || plan->op == PLAN_SCAN)) TRY(list_push(stager->cx, leaves, plan));
    }
    return true;
}

static bool add_feeder(Stager *stager, size_t reader, const Plan *leaf) {
    const Split *split = &stager->stages->items[reader].split;
    const SplitInput *input = split_input_of(split, leaf, stager->is_cut[leaf->index]);
    Stage stage = {.root = leaf, .reader = reader, .role = split->reason ? SPLIT_ANYHOW : input->role};
    stage.gives_rows = true;
    for (size_t k = 0; stage.role == SPLIT_BY_KEY && k < split->key_count; k++) {
        /* Where one scan of a table lacks the column, its rows may go anywhere as far as that key is concerned. */
        ptrdiff_t at = split_key_at(input, leaf, k);
        if (at >= 0) TRY(list_push(stager->cx, &stage.keys, (size_t)at));
    }
    stager->cut_stages += leaf->op != PLAN_SCAN;
    return list_push(stager->cx, stager->stages, stage);
}

/* A stream with no time is read whole by the one run, which counts its rows itself. */
static bool add_horizon(Stager *stager, size_t reader) {
    FOR_EACH (scan, stager->job->scans) {
        if (!scan->source->is_stream || scan->source->is_untimed) continue;
        const Plan *plan = stager->job->plans.items[scan->node];
        Stage *feeder = NULL;
        FOR_EACH (stage, *stager->stages) {
            if (stage->root == plan && stage->reader == reader) feeder = stage;
        }
        if (feeder) feeder->gives_horizon = true;
        Stage measuring = {.root = plan, .reader = reader, .role = SPLIT_ANYHOW, .gives_horizon = true};
        TRY(feeder || list_push(stager->cx, stager->stages, measuring));
    }
    return true;
}

static bool complete_stage(Stager *stager, size_t index) {
    Stage *stage = &stager->stages->items[index];
    Split *split = &stage->split;
    Leaves leaves = {0};
    if (stage->root->op == PLAN_SCAN) return (stage->scan = stage->root) != NULL;
    TRY(plan_split_part(stager->cx, stager->job, stage->root, stager->is_cut, &(size_t){SPLIT_EFFORT}, split) &&
        list_leaves(stager, stage->root, &leaves));
    bool reads_horizon = split->reads_horizon;
    if (leaves.count == 1 && leaves.items[0]->op == PLAN_SCAN && !split->reason && !split->key_count && !reads_horizon)
        return (stage->scan = leaves.items[0]) != NULL;
    FOR_EACH (leaf, leaves) TRY(add_feeder(stager, index, *leaf));
    return !reads_horizon || add_horizon(stager, index);
}

static bool grow_tree(Stager *stager) {
    *stager->stages = (Stages){0};
    stager->cut_stages = 0;
    TRY(list_push(stager->cx, stager->stages, (Stage){.root = stager->job->outputs.items[0].plan}));
    for (size_t i = 0; i < stager->stages->count && stager->cut_stages <= MOST_CUT_STAGES; i++)
        TRY(complete_stage(stager, i));
    return true;
}

bool plan_stages(Context *cx, const Job *job, Stages *stages) {
    AUTO_FREE Traits *traits = mem_zalloc(cx, job->plans.count * sizeof *traits);
    AUTO_FREE bool *is_cut = mem_zalloc(cx, job->plans.count);
    Stager stager = {cx, job, traits, is_cut, .effort = SPLIT_EFFORT, .stages = stages};
    TRY(traits && is_cut && choose_cuts(&stager) && grow_tree(&stager));
    if (stager.cut_stages <= MOST_CUT_STAGES) return true;
    /* What several stages read is computed for each, which can double them at every level. */
    memset(is_cut, 0, job->plans.count);
    return grow_tree(&stager);
}

/* ---- The job of a stage ---- */

static bool add_scan(Context *cx, const Job *whole, const Stage *stage, Plan *plan, Job *job) {
    Scan scan = {0};
    if (stage->scan) {
        scan = whole->scans.items[plan->scan];
        if (stage->gives_horizon && !stage->gives_rows) scan.column_count = plan->columns.count = 0;
    } else {
        TRY(scan.source = NEW(cx, Source));
        *scan.source = (Source){.name = "stage", .is_stream = plan->kind != KIND_TABLE, .time_column = -1};
        plan->op = PLAN_SCAN;
        plan->source = scan.source;
        plan->input_count = 0;
        plan->inputs[0] = plan->inputs[1] = (PlanInput){0};
    }
    scan.node = plan->index;
    plan->created = plan->columns;
    plan->scan = job->scans.count;
    return list_push(cx, &job->scans, scan);
}

Job *plan_stage_job(Context *cx, const Job *job, Stages stages, size_t index) {
    const Stage *stage = &stages.items[index];
    AUTO_FREE bool *is_leaf = mem_zalloc(cx, job->plans.count);
    AUTO_FREE Plan **copies = mem_zalloc(cx, job->plans.count * sizeof(Plan *));
    Job *own = NEW(cx, Job);
    TRY(is_leaf && copies && own);
    if (stage->scan) is_leaf[stage->scan->index] = true;
    FOR_EACH (feeder, stages) is_leaf[feeder->root->index] |= feeder->gives_rows && feeder->reader == index;
    AUTO_FREE bool *is_inside = flag_nodes(cx, job, stage->root, is_leaf);
    TRY(is_inside);
    for (size_t i = 0; i <= stage->root->index; i++) {
        if (!is_inside[i]) continue;
        Plan *plan = copies[i] = NEW(cx, Plan);
        TRY(plan);
        *plan = *job->plans.items[i];
        plan->index = own->plans.count;
        plan->region = NULL;
        TRY(list_push(cx, &own->plans, plan) && (!is_leaf[i] || add_scan(cx, job, stage, plan, own)));
        for (size_t s = 0; s < plan->input_count; s++) plan->inputs[s].plan = copies[plan->inputs[s].plan->index];
    }
    Plan *root = copies[stage->root->index];
    Output output = index ? (Output){.columns = root->columns, .kind = root->kind} : job->outputs.items[0];
    output.plan = root;
    return list_push(cx, &own->outputs, output) ? own : NULL;
}
