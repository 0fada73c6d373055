/* Answers each roll-up over a stored table from the cube that leaves the fewest rows to read. */
#include "base/name.h"
#include "plan/cube/match.h"
#include "plan/rewrite/rewrite.h"

/* ---- The plan ---- */

/* A result of the roll-up, as one part of its rows gives it. */
typedef struct Part {
    Plan *plan;
    Exprs columns; /* the keys, then an argument for each aggregate */
} Part;

static bool add_columns(Builder *b, Part *part, Exprs exprs) {
    FOR_EACH (expr, exprs) TRY(exprs_append(b->cx, &part->columns, EXPRS(plan_column(b, &part->plan, *expr))));
    return true;
}

static bool read_cells(Builder *b, Plan *scan, const Match *match, Part *part) {
    Exprs conjuncts = {0};
    FOR_EACH (conjunct, match->conjuncts) TRY(expr_split_and(b->cx, *conjunct, &conjuncts));
    *part = (Part){.plan = plan_filter_all(b, scan, conjuncts)};
    return part->plan && add_columns(b, part, match->keys) && add_columns(b, part, match->measures);
}

/* An expression of the roll-up, over the columns of a new scan. */
static Expr *over_scan(Context *cx, const Plan *scan, Expr *expr) {
    Exprs fields = {0}, columns = {0};
    TRY(expr_list_columns(cx, expr, &fields));
    FOR_EACH (field, fields) TRY(list_push(cx, &columns, scan->created.items[(*field)->column - 1]));
    return expr_replace(cx, expr, fields, columns);
}

static Expr *bound_of(Context *cx, const char *comparison, Expr *column, int64_t value) {
    return EXPR_CALL(cx, comparison, column->span, column,
                     expr_constant(cx, column->type, &(Value){.integer = value}, column->span));
}

/* The bounds come first, so that the scan can skip by them. */
static Plan *filter_end(Builder *b, const Match *match, Plan *scan, Stretch end) {
    Context *cx = b->cx;
    Exprs conjuncts = {0};
    Slope slope;
    Expr *column = scan->created.items[match->ragged_column->column - 1];
    TRY(slope_of(cx, column, &slope));
    if (end.low > slope.min) TRY(exprs_append(cx, &conjuncts, EXPRS(bound_of(cx, ">=", column, end.low))));
    if (end.high < slope.max) TRY(exprs_append(cx, &conjuncts, EXPRS(bound_of(cx, "<", column, end.high + 1))));
    FOR_EACH (conjunct, match->row_conjuncts) TRY(exprs_append(cx, &conjuncts, EXPRS(over_scan(cx, scan, *conjunct))));
    return plan_filter_all(b, scan, conjuncts);
}

/* Aggregates one ragged end into partials. */
static bool read_end(Builder *b, const Rollup *rollup, const Match *match, Plan *scan, Stretch end, Part *part) {
    Context *cx = b->cx;
    Plan *rows = filter_end(b, match, scan, end);
    List(PlanAggregate) partials = {0};
    *part = (Part){0};
    TRY(rows);
    FOR_EACH (key, rollup->keys)
        TRY(exprs_append(cx, &part->columns, EXPRS(plan_column(b, &rows, over_scan(cx, scan, *key)))));
    Exprs keys = part->columns;
    keys.capacity = keys.count;
    FOR_EACH (measure, rollup->measures) {
        PlanAggregate partial = {.call = measure->call};
        for (size_t i = 0; i < partial.call.arg_count; i++)
            TRY(partial.args[i] = plan_column(b, &rows, over_scan(cx, scan, measure->args[i])));
        if (partial.call.distinct) {
            TRY(list_push(cx, &keys, partial.args[0]) && list_push(cx, &part->columns, partial.args[0]));
            continue;
        }
        partial.call.gives_partial = true;
        TRY(partial.result = new_column(b, aggregate_partial_type(&partial.call), "partial", scan->span));
        TRY(list_push(cx, &partials, partial) && list_push(cx, &part->columns, partial.result));
    }
    TRY(part->plan = plan_aggregate(b, rows, keys, scan->span));
    FOR_EACH (partial, partials) TRY(list_push(cx, &part->plan->aggregates, *partial));
    return plan_refresh(b, part->plan);
}

/* The aggregate keeps its columns, so nothing above it changes. */
static bool merge_partials(Builder *b, Plan *aggregate, Part part) {
    PlanInput *input = &aggregate->inputs[0];
    for (size_t i = 0; i < part.columns.count; i++) {
        if (i < input->keys.count) {
            TRY(plan_compute(b, &part.plan, input->keys.items[i], part.columns.items[i]));
            continue;
        }
        PlanAggregate *planned = &aggregate->aggregates.items[i - input->keys.count];
        planned->call.takes_partials = !planned->call.distinct;
        planned->args[0] = part.columns.items[i];
        planned->args[1] = NULL;
    }
    input->plan = part.plan;
    return true;
}

/* ---- The choice ---- */

typedef struct Candidate {
    Plan *cells;
    Match match;
    double rows;
} Candidate;

static bool answer_from(Builder *b, Plan *aggregate, const Rollup *rollup, Source *table, const Candidate *best) {
    const Match *match = &best->match;
    Part all, end;
    TRY(read_cells(b, best->cells, match, &all));
    for (size_t i = 0; i < match->end_count; i++) {
        Plan *scan = plan_scan(b, table, best->cells->span);
        TRY(scan && read_end(b, rollup, match, scan, match->ends[i], &end));
        scan->note = "a ragged end of the range";
        TRY(all.plan = plan_union(b, all.plan, all.columns, end.plan, end.columns, scan->span));
        all.columns = all.plan->created;
    }
    return merge_partials(b, aggregate, all);
}

static bool may_use(const Plan *scan, const Cube *cube) {
    const AstFrom *from = scan->from;
    FOR_EACH (name, from->cubes) {
        if (name_equal(name->text, cube->name)) return true;
    }
    return !from->names_cubes;
}

/* A query that runs without cubes must not fail over them. */
static bool forgive(Context *cx, const char **reason) {
    TRY(cx->error.status == WEIR_ERROR_QUERY || cx->error.status == WEIR_ERROR_DATA);
    cx->error.status = WEIR_OK;
    return (*reason = arena_printf(cx, "%s", cx->error.message));
}

static bool consider(Builder *b, const Plan *scan, const Rollup *rollup, const Cube *cube, Candidate *candidate) {
    *candidate = (Candidate){.cells = plan_scan(b, cube->cells, scan->span), .rows = (double)cube->rows};
    Match *match = &candidate->match;
    TRY(candidate->cells);
    if (cube->zone_rules != cube->shape->zone_rules) {
        match->misfit = "the rules of its time zone have changed; CREATE OR REPLACE CUBE, or any change to the table, "
                        "makes it anew";
        return true;
    }
    TRY(cube_match(b->cx, rollup, cube->shape, candidate->cells->created, match) || forgive(b->cx, &match->misfit));
    for (size_t i = 0; !match->misfit && i < match->end_count; i++) {
        candidate->rows += scan->source->cubes->rows_between(scan->source, match->ragged_column->column - 1,
                                                             match->ends[i].low, match->ends[i].high);
    }
    return true;
}

static bool choose_cube(Builder *b, Plan *aggregate, Plan *scan) {
    Context *cx = b->cx;
    Rollup rollup;
    Candidate best = {0}, candidate;
    AUTO_VEC Bytes misfits = {0};
    if (!rollup_read(cx, aggregate, &rollup)) return forgive(cx, &scan->note);
    FOR_EACH (cube, scan->source->cubes->list) {
        if (!may_use(scan, cube)) continue;
        TRY(consider(b, scan, &rollup, cube, &candidate));
        if (candidate.match.misfit) {
            TRY(bytes_printf(cx, &misfits, "%s%s does not fit: %s", misfits.count ? "\n" : "", cube->name,
                             candidate.match.misfit));
        } else if (!best.cells || candidate.rows < best.rows) {
            best = candidate;
        }
    }
    if (best.cells) return answer_from(b, aggregate, &rollup, scan->source, &best);
    return (scan->note = arena_string(cx, misfits.items, misfits.count));
}

static bool offers_cubes(const Plan *scan) {
    return scan->op == PLAN_SCAN && scan->source->cubes && scan->source->cubes->list.count && scan->from &&
           (scan->from->cubes.count || !scan->from->names_cubes);
}

bool use_cubes(Builder *b, Job *job) {
    TRY(reopen(b, job));
    FOR_EACH (plan, job->plans) {
        Plan *scan = rollup_scan(*plan);
        if (offers_cubes(*plan)) (*plan)->note = "cubes only answer aggregates straight over the table";
        if (scan && offers_cubes(scan)) TRY(choose_cube(b, *plan, scan));
    }
    return true;
}

/* ---- Keys that are equal and yet differ ---- */

static bool settle_key(Builder *b, Plan *aggregate, Expr **key) {
    Expr *shown = *key;
    PlanAggregate greatest = {
        .call = {.function = aggregate_find("max"), .args = {shown->type}, .arg_count = 1, .span = shown->span},
        .result = shown};
    TRY(greatest.args[0] = *key = new_column(b, shown->type, shown->name, shown->span));
    return plan_compute(b, &aggregate->inputs[0].plan, *key, shown) && aggregate_resolve(b->cx, &greatest.call) &&
           list_push(b->cx, &aggregate->aggregates, greatest);
}

bool settle_keys(Builder *b, Job *job) {
    bool reads_stored = false;
    FOR_EACH (scan, job->scans) reads_stored |= scan->source->cubes != NULL;
    if (!reads_stored) return true;
    TRY(reopen(b, job));
    FOR_EACH (plan, job->plans) {
        if ((*plan)->op != PLAN_AGGREGATE || (*plan)->kind != KIND_TABLE) continue;
        FOR_EACH (key, (*plan)->inputs[0].keys) {
            Storage storage = type_storage((*key)->type);
            if (storage == STORAGE_DOUBLE || storage == STORAGE_INTERVAL) TRY(settle_key(b, *plan, key));
        }
    }
    return lay_out(b, job);
}
