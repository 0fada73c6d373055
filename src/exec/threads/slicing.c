/* Whether to split a job by time, and how. Long slices repeat less of each other's work, and short ones leave less
 * output waiting. Only speed depends on these guesses. */
#include "exec/threads/census.h"
#include "exec/threads/replay.h"
#include "exec/threads/split.h"
#include "plan/exprs.h"
#include "plan/recall.h"

enum {
    SHORTEST_SLICE = 1 << 18, /* in rows */
    BEST_OVERLAPS = 24,       /* the length of a slice, in overlaps with the next */
    FEWEST_OVERLAPS = 3,
    GAPS_A_SESSION = 32, /* in the longest of those that are open at some time */
    MOST_QUEUED = 256 << 20,
    SAMPLE_ROWS = 1 << 15,
    FORCED_SLICES = 3, /* for each thread */
};

typedef struct Survey {
    const Job *job;
    Replay *const *replays;
    Slicing *slicing;
    Tick start; /* of a slice in the middle */
    Tick *exact;
    bool has_many_keys;
} Survey;

static bool is_work(const Plan *plan) {
    return plan->op == PLAN_JOIN || plan->op == PLAN_AGGREGATE || plan->op == PLAN_OVER || plan->op == PLAN_TOP ||
           plan->op == PLAN_ROWS || plan->op == PLAN_FILTER || plan->op == PLAN_COMPUTE || plan->op == PLAN_UNNEST;
}

/* The highest node that becomes exact, and has all that is not above it below it. */
static const Plan *find_root(const Survey *survey) {
    const Plan *top = survey->job->outputs.items[0].plan, *root = top;
    while (survey->exact[root->index] == TICK_MAX || (root->region && root->region->root != root)) {
        if (root->input_count != 1) return NULL;
        root = root->inputs[0].plan;
    }
    bool has_work = false;
    for (size_t i = 0; i <= root->index; i++) {
        const Plan *plan = survey->job->plans.items[i];
        /* Each slice numbers its rows afresh, so the numbers must not leave it. */
        if (plan->op == PLAN_SEQUENCE && root != top && survey->exact[i] != TICK_MIN) return NULL;
        has_work |= is_work(plan);
    }
    return has_work && survey->exact[root->index] != TICK_MIN ? root : NULL;
}

/* Keys that are not plain columns of the longest stream count as many. */
static bool count_keys(Context *cx, Survey *survey) {
    const Plan *keyed = NULL, *scan = NULL;
    FOR_EACH (plan, survey->job->plans) {
        if ((*plan)->op == PLAN_SCAN && (*plan)->scan == survey->slicing->longest) scan = *plan;
        if (scan && !keyed && (*plan)->inputs[0].keys.count) keyed = *plan;
    }
    if (!keyed) return true;
    Exprs keys = keyed->inputs[0].keys;
    survey->has_many_keys = !columns_have_all(scan->columns, keys);
    if (survey->has_many_keys) return true;
    const Replay *replay = survey->replays[scan->scan];
    AUTO_FREE Census *census = mem_zalloc(cx, sizeof *census);
    AUTO_FREE Column **columns = mem_alloc(cx, keys.count * sizeof(Column *));
    TRY(census && columns);
    for (size_t row = replay->rows / 2; row < MIN(replay->rows, replay->rows / 2 + SAMPLE_ROWS); row += BATCH_ROWS) {
        AUTO_BATCH Batch *batch = NULL;
        TRY(replay_read(cx, replay, row, BATCH_ROWS, &batch));
        for (size_t k = 0; batch && k < keys.count; k++)
            columns[k] = batch->columns[columns_find(scan->columns, keys.items[k])];
        if (batch) TRY(census_add(cx, census, columns, keys.count, batch->count));
    }
    survey->has_many_keys = census_has_many(census);
    return true;
}

/* How much later than it is exact a node's rows will be of use, or come out. */
static double delay_of(const Survey *survey, const Plan *plan) {
    if (plan->op == PLAN_AGGREGATE && plan->grouping == GROUPING_SESSION) return GAPS_A_SESSION * (double)plan->amount;
    if (plan_recalls_starts(plan))
        return survey->has_many_keys ? (double)survey->exact[plan->index] - (double)survey->start : 0;
    if (plan->op == PLAN_LIFETIME && plan->lifetime == LIFETIME_SHIFT) return -MIN((double)plan->amount, 0);
    return plan->op == PLAN_LIFETIME && plan->kind == KIND_WINDOWS ? (double)plan->longest : 0;
}

/* The work that two neighbouring slices both do, in rows of the longest stream. */
static bool guess_overlap(Context *cx, const Survey *survey, size_t *overlap) {
    const Slicing *slicing = survey->slicing;
    const Replay *longest = survey->replays[slicing->longest];
    double latest = (double)survey->start, delay = 0;
    for (size_t i = 0; i <= slicing->root->index; i++) {
        if (survey->exact[i] == TICK_MIN) continue;
        latest = MAX(latest, (double)survey->exact[i]);
        delay += delay_of(survey, survey->job->plans.items[i]);
    }
    size_t row;
    TRY(replay_find(cx, longest, latest + delay < 0x1p63 ? (Tick)(latest + delay) : TICK_MAX, BATCH_ROWS / 4, &row));
    *overlap = MAX(row, longest->rows / 2) - longest->rows / 2;
    for (size_t s = 0; s < survey->job->scans.count; s++)
        *overlap += survey->job->scans.items[s].source->is_stream ? 0 : survey->replays[s]->rows;
    return true;
}

/* Whether a column reaches the node without being copied. */
static bool stays_in_place(const Plan *plan, const Expr *column) {
    while (plan->op == PLAN_OVER || plan->op == PLAN_COMPUTE || plan->op == PLAN_STAMPS) plan = plan->inputs[0].plan;
    return plan->op == PLAN_SCAN && columns_have(plan->columns, column);
}

/* The bytes of output for each row of input. */
static double guess_yield(const Survey *survey) {
    const Plan *root = survey->slicing->root;
    double bytes = sizeof(Tick);
    FOR_EACH (column, root->columns) bytes += stays_in_place(root, *column) ? 0 : (double)type_width((*column)->type);
    for (const Plan *plan = root; plan->input_count; plan = plan->inputs[0].plan) {
        bool is_aggregate = plan->op == PLAN_AGGREGATE;
        if (is_aggregate && plan->grouping == GROUPING_INSTANT && !survey->has_many_keys) return 0;
        if (plan->op == PLAN_CHANGES || (is_aggregate && plan->grouping == GROUPING_SNAPSHOT)) bytes *= 2;
        if (plan->op == PLAN_EXPAND) bytes *= MAX(1, (double)plan->grid.size / (double)plan->grid.hop);
    }
    return bytes;
}

static bool choose_lengths(Context *cx, Survey *survey, size_t threads) {
    Slicing *slicing = survey->slicing;
    size_t overlap;
    TRY(count_keys(cx, survey) && guess_overlap(cx, survey, &overlap));
    size_t rows = survey->replays[slicing->longest]->rows;
    rows -= MIN(rows, overlap);
    double fitting = (double)slicing->most_queued / MAX(guess_yield(survey), 1);
    size_t wanted = MIN(MAX(SHORTEST_SLICE, BEST_OVERLAPS * overlap), (size_t)fitting + 1);
    size_t shortest = MAX(SHORTEST_SLICE / 2, FEWEST_OVERLAPS * overlap);
    /* Every thread gets as many, or else there are as many as are worth having. */
    slicing->count = MIN((rows / (wanted * threads) + 1) * threads, rows / shortest);
    slicing->stride = rows / MAX(slicing->count, 1);
    slicing->patience = slicing->stride + overlap;
    if (slicing->count < 2 || (double)slicing->stride > fitting) slicing->root = NULL;
    return true;
}

bool slicing_choose(Context *cx, const Job *job, const PipelineOptions *options, Slicing *slicing) {
    *slicing = (Slicing){.most_queued = MIN(MOST_QUEUED, memory_budget(cx->memory) / 4 / options->threads)};
    size_t rows = 0;
    for (size_t s = 0; s < job->scans.count; s++) {
        if (!options->replays || !options->replays[s]) return true;
        if (!job->scans.items[s].source->is_stream || options->replays[s]->rows <= rows) continue;
        rows = options->replays[s]->rows;
        slicing->longest = s;
    }
    if (job->outputs.count != 1 || rows < (options->always_slice ? 2 : SHORTEST_SLICE)) return true;
    AUTO_FREE Tick *exact = mem_alloc(cx, job->plans.count * sizeof *exact);
    Survey survey = {.job = job, .replays = options->replays, .slicing = slicing, .exact = exact};
    TRY(exact && replay_time(cx, options->replays[slicing->longest], rows / 2, &survey.start));
    plan_exact_times(job, job->plans.count, tick_after(survey.start), exact);
    slicing->root = find_root(&survey);
    if (!options->always_slice) return !slicing->root || choose_lengths(cx, &survey, options->threads);
    slicing->count = MIN(rows, FORCED_SLICES * options->threads);
    slicing->stride = rows / slicing->count;
    slicing->patience = rows;
    return true;
}
