/* EXPLAIN: the plan as an indented tree, with each operator's kind and what bounds its state. */
#include <inttypes.h>

#include "column/format.h"
#include "plan/exprs.h"
#include "plan/split.h"

const char *kind_name(Kind kind) {
    static const char *const names[] = {"table", "points", "windows", "intervals", "relation"};
    return names[kind];
}

static const char *lifetime_name(const Plan *plan) {
    static const char *const names[] = {[LIFETIME_FIXED] = "range",
                                        [LIFETIME_VARYING] = "range",
                                        [LIFETIME_SHIFT] = "shift",
                                        [LIFETIME_AFTER] = "after",
                                        [LIFETIME_ALWAYS] = "as table"};
    if (plan->lifetime == LIFETIME_WINDOWS) return plan->grid.size == plan->grid.hop ? "tumble" : "hop";
    if (plan->kind == KIND_POINTS && plan->lifetime == LIFETIME_FIXED) return "now";
    return plan->lifetime == LIFETIME_FIXED && plan->duration == TICK_MAX ? "unbounded" : names[plan->lifetime];
}

const char *plan_name(const Plan *plan) {
    static const char *const names[] = {
        [PLAN_SCAN] = "scan",
        [PLAN_ONE_ROW] = "one row",
        [PLAN_SHARE] = "read",
        [PLAN_UNION] = "union",
        [PLAN_FILTER] = "filter",
        [PLAN_COMPUTE] = "compute",
        [PLAN_UNNEST] = "array elements",
        [PLAN_STAMPS] = "show times",
        [PLAN_HORIZON] = "horizon",
        [PLAN_FIRST] = "first within",
        [PLAN_AFTER] = "after",
        [PLAN_CHANGES] = "changes",
        [PLAN_NET] = "net changes",
        [PLAN_INTERVALS] = "close intervals",
        [PLAN_SEQUENCE] = "number rows",
        [PLAN_TOP] = "top",
        [PLAN_LIMIT] = "limit",
        [PLAN_OVER] = "over",
    };
    static const char *const joins[] = {[JOIN_INNER] = "join", [JOIN_LEFT] = "left join", [JOIN_MARK] = "exists join"};
    switch (plan->op) {
    case PLAN_SCAN: return plan->followed ? "follow" : plan->source->is_cube ? "cube" : names[PLAN_SCAN];
    case PLAN_UNNEST: return plan_is_series(plan) ? "series" : names[PLAN_UNNEST];
    case PLAN_LIFETIME: return lifetime_name(plan);
    case PLAN_EXPAND: return plan->samples ? "rstream" : plan->grid.size == plan->grid.hop ? "tumble" : "hop";
    case PLAN_SORT: return plan->limit.count == INT64_MAX ? "sort" : "top";
    case PLAN_AGGREGATE: return plan->grouping == GROUPING_SESSION ? "session aggregate" : "aggregate";
    case PLAN_ROWS: return plan->inputs[0].rows.count == INT64_MAX ? "until" : "rows";
    case PLAN_JOIN: return joins[plan->join];
    default: return names[plan->op];
    }
}

static bool print_list(Context *cx, Bytes *out, const char *before, Exprs exprs, const SortKey *order) {
    for (size_t i = 0; i < exprs.count; i++) {
        TRY(bytes_printf(cx, out, "%s", i ? ", " : before) && expr_print(cx, exprs.items[i], out));
        if (order && order[i].descending) TRY(bytes_printf(cx, out, " DESC"));
    }
    return true;
}

static bool print_length(Context *cx, Bytes *out, const char *before, Interval length) {
    char text[FORMAT_ROOM];
    const char *end = value_format(TYPE(INTERVAL), &(Value){.interval = length}, text);
    return bytes_printf(cx, out, "%s%.*s", before, (int)(end - text), text);
}

static bool print_grid(Context *cx, Bytes *out, const Plan *plan) {
    const Grid *grid = &plan->grid;
    if (!plan->samples)
        TRY(print_length(cx, out, " ", grid->in_months ? (Interval){0, grid->size} : (Interval){grid->size, 0}));
    if (plan->samples || grid->size != grid->hop) TRY(print_length(cx, out, " every ", (Interval){grid->hop, 0}));
    if (grid->offset) TRY(print_length(cx, out, " offset ", (Interval){grid->offset, 0}));
    return !grid->zone || bytes_printf(cx, out, " in local time");
}

static bool print_aggregates(Context *cx, Bytes *out, const Plan *plan) {
    FOR_EACH (aggregate, plan->aggregates) {
        const AggregateCall *call = &aggregate->call;
        TRY(bytes_printf(cx, out, "%s%s(%s", aggregate == plan->aggregates.items ? " " : ", ",
                         aggregate_name(call->function), call->distinct ? "DISTINCT " : ""));
        Expr *written[] = {aggregate->args[aggregate->args[1] != NULL], aggregate->args[0]};
        TRY(print_list(cx, out, "", (Exprs){written, plan_argument_count(aggregate), 0}, NULL) &&
            bytes_printf(cx, out, "%s", aggregate->args[0] ? ")" : "*)"));
    }
    return true;
}

static bool print_join(Context *cx, Bytes *out, const Plan *plan) {
    for (size_t k = 0; k < plan->null_matches.count; k++) {
        TRY(print_list(cx, out, k ? ", " : " on ", EXPRS(plan->inputs[0].keys.items[k]), NULL) &&
            print_list(cx, out, " = ", EXPRS(plan->inputs[1].keys.items[k]), NULL));
    }
    for (size_t s = 0; s < 2; s++) {
        if (plan->inputs[s].rows.count)
            TRY(bytes_printf(cx, out, ", ROWS %" PRId64 " on the %s", plan->inputs[s].rows.count,
                             s ? "right" : "left"));
    }
    return !plan->condition || print_list(cx, out, " where ", EXPRS(plan->condition), NULL);
}

static bool print_details(Context *cx, Bytes *out, const Plan *plan) {
    const PlanInput *input = &plan->inputs[0];
    switch (plan->op) {
    case PLAN_SCAN:
        return bytes_printf(cx, out, " %s", plan->source->name) && print_list(cx, out, ": ", plan->created, NULL);
    case PLAN_FILTER: return print_list(cx, out, " ", EXPRS(plan->condition), NULL);
    case PLAN_COMPUTE: return print_list(cx, out, " ", plan->exprs, NULL);
    case PLAN_JOIN: return print_join(cx, out, plan);
    case PLAN_EXPAND: return print_grid(cx, out, plan);
    case PLAN_LIFETIME:
        if (plan->lifetime == LIFETIME_WINDOWS) return print_grid(cx, out, plan);
        if (plan->lifetime == LIFETIME_FIXED && plan->kind == KIND_INTERVALS && plan->duration != TICK_MAX)
            return print_length(cx, out, " ", (Interval){plan->duration, 0});
        break;
    case PLAN_ROWS:
        if (input->rows.count == INT64_MAX) return print_list(cx, out, " for each ", input->keys, NULL);
        return bytes_printf(cx, out, " %" PRId64, input->rows.count) &&
               print_list(cx, out, " for each ", input->keys, NULL) &&
               print_list(cx, out, " until ", input->operands, NULL);
    case PLAN_NET:
    case PLAN_SHARE:
    case PLAN_UNION:
    case PLAN_INTERVALS:
    case PLAN_SEQUENCE: return true;
    default: break;
    }
    bool may_limit = plan->op == PLAN_LIMIT || plan->op == PLAN_TOP || plan->op == PLAN_SORT;
    if (may_limit && plan->limit.count != INT64_MAX) TRY(bytes_printf(cx, out, " %" PRId64, plan->limit.count));
    if (plan->limit.offset) TRY(bytes_printf(cx, out, " offset %" PRId64, plan->limit.offset));
    TRY(print_aggregates(cx, out, plan) &&
        (!plan->amount ||
         print_length(cx, out, plan->op == PLAN_AGGREGATE ? " with a gap of " : " ", (Interval){plan->amount, 0})));
    if (plan->op == PLAN_OVER && plan->frame.unit == FRAME_BY_TIME && plan->frame.extent != TICK_MAX)
        TRY(print_length(cx, out, " within ", (Interval){plan->frame.extent, 0}));
    return print_list(cx, out, " by ", input->operands, plan->sort) &&
           (plan->op == PLAN_AFTER || print_list(cx, out, " for each ", input->keys, NULL));
}

typedef struct Explainer {
    Context *cx;
    Bytes *out;
    const PlanProfile *profiles;
    size_t *labels; /* for each node with several readers, its number once it has been printed */
    size_t labelled;
} Explainer;

static bool print_node(Explainer *explainer, const Plan *plan, int indent) {
    Context *cx = explainer->cx;
    Bytes *out = explainer->out;
    if (plan->op == PLAN_SHARE) return print_node(explainer, plan->inputs[0].plan, indent);
    size_t *label = &explainer->labels[plan->index];
    if (*label) return bytes_printf(cx, out, "%*sthe same as #%zu\n", indent, "", *label);
    TRY(bytes_printf(cx, out, "%*s", indent, ""));
    if (plan->readers > 1) TRY(bytes_printf(cx, out, "#%zu ", *label = ++explainer->labelled));
    const char *bound = plan_state_bound(plan);
    bool is_closed = plan->op == PLAN_INTERVALS || plan->gives_intervals;
    TRY(bytes_printf(cx, out, "%s", plan_name(plan)) && print_details(cx, out, plan));
    TRY(bytes_printf(cx, out, "  [%s; %s%s]", kind_name(is_closed ? KIND_RELATION : plan->kind),
                     bound ? "state: " : "no state", bound ? bound : ""));
    if (explainer->profiles) {
        PlanProfile profile = explainer->profiles[plan->index];
        TRY(bytes_printf(cx, out, "  (rows %" PRIu64 ", time %.3f ms, memory %.1f kB)", profile.rows,
                         (double)profile.nanoseconds / 1e6, (double)profile.peak_bytes / 1024));
    }
    TRY(bytes_printf(cx, out, "\n"));
    for (const char *line = plan->note; line && *line;) {
        int length = (int)strcspn(line, "\n");
        TRY(bytes_printf(cx, out, "%*s-- %.*s\n", indent + 2, "", length, line));
        line += length + (line[length] != '\0');
    }
    for (size_t i = 0; i < plan->input_count; i++) TRY(print_node(explainer, plan->inputs[i].plan, indent + 2));
    return true;
}

static bool print_split(Context *cx, const Job *job, Bytes *out) {
    bool reads_stream = false;
    FOR_EACH (scan, job->scans) reads_stream |= scan->source->is_stream;
    Split split;
    return !reads_stream || (plan_split(cx, job, &split) && bytes_printf(cx, out, "splits: ") &&
                             split_print(cx, &split, out) && bytes_printf(cx, out, "\n"));
}

bool plan_explain(Context *cx, const Job *job, const PlanProfile *profiles, Bytes *out) {
    AUTO_FREE size_t *labels = mem_zalloc(cx, job->plans.count * sizeof *labels);
    Explainer explainer = {cx, out, profiles, labels, 0};
    TRY(labels);
    FOR_EACH (output, job->outputs)
        TRY(bytes_printf(cx, out, "result: %s\n", kind_name(output->kind)) && print_node(&explainer, output->plan, 2));
    return print_split(cx, job, out);
}
