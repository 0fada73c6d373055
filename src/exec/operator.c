#include "exec/operator.h"

#include "base/vectorised.h"

const OperatorClass *operator_class(const Plan *plan) {
    static const OperatorClass *const by_op[] = {
        [PLAN_ONE_ROW] = &one_row_class, [PLAN_SHARE] = &share_class,       [PLAN_UNION] = &union_class,
        [PLAN_FILTER] = &filter_class,   [PLAN_COMPUTE] = &compute_class,   [PLAN_STAMPS] = &stamps_class,
        [PLAN_HORIZON] = &horizon_class, [PLAN_LIFETIME] = &lifetime_class, [PLAN_EXPAND] = &expand_class,
        [PLAN_ROWS] = &changes_class,    [PLAN_FIRST] = &first_class,       [PLAN_AFTER] = &after_class,
        [PLAN_CHANGES] = &changes_class, [PLAN_NET] = &net_class,           [PLAN_INTERVALS] = &intervals_class,
        [PLAN_SORT] = &sort_class,       [PLAN_TOP] = &top_class,           [PLAN_LIMIT] = &limit_class,
        [PLAN_OVER] = &over_class,
    };
    static const OperatorClass *const by_grouping[] = {
        [GROUPING_INSTANT] = &instant_aggregate_class,
        [GROUPING_SNAPSHOT] = &snapshot_aggregate_class,
        [GROUPING_SESSION] = &session_aggregate_class,
    };
    switch (plan->op) {
    case PLAN_SCAN: return plan->followed ? &follow_class : &scan_class;
    case PLAN_UNNEST: return plan_is_series(plan) ? &series_class : &unnest_class;
    case PLAN_AGGREGATE: return by_grouping[plan->grouping];
    case PLAN_SEQUENCE: return plan->kind == KIND_RELATION ? &number_changes_class : &count_rows_class;
    case PLAN_JOIN:
        if (plan->keeps_latest) return &latest_join_class;
        return plan->follows_trails ? &trail_join_class : plan->probes ? &probe_join_class : &pair_join_class;
    default: return by_op[plan->op];
    }
}

VECTORISED(bool, any_repeats, (const Tick *times, size_t count), (times, count)) {
    uint64_t found = 0;
    for (size_t row = 1; row < count; row++) found |= times[row] == times[row - 1];
    return found;
}

bool are_distinct(const Tick *times, size_t count) {
    return !any_repeats(times, count);
}

size_t operator_lagging_input(const Operator *op) {
    if (op->input_count == 1) return 0;
    /* A union needs its left side of an instant first, and a join its right. */
    Tick left = op->inlets[0].watermark, right = op->inlets[1].watermark;
    return left == right ? op->plan->op != PLAN_UNION : right < left;
}

bool operator_emit(Context *cx, Operator *op, Batch *batch) {
    AUTO_BATCH Batch *owned = batch;
    TRY(owned);
    op->emitted += owned->count;
    for (size_t i = 0; owned->count && i < op->outlets.count; i++) {
        const Outlet *outlet = &op->outlets.items[i];
        if (outlet->reader && outlet->reader->watermark == TICK_MAX) continue;
        Batch *wanted = batch_project(cx, owned, outlet->columns, outlet->width);
        TRY(wanted && inlet_push(cx, outlet->inlet, wanted));
    }
    return true;
}

bool operator_emit_intervals(Context *cx, Operator *op, Batch *batch, Column *starts, Column *ends) {
    AUTO_BATCH Batch *out = batch;
    if (out->count == 0) return true;
    bool is_open = ends->ints[0] == TICK_MAX;
    Column **from = operator_created(op, out, 0), **to = operator_created(op, out, 1);
    TRY(out->time = is_open ? column_repeat(cx, TYPE(TIMESTAMP), &(Value){.integer = TICK_MAX - 1}, out->count)
                            : column_retain(ends));
    if (from) TRY(*from = column_of_bounds(cx, starts));
    if (to) TRY(*to = is_open ? column_repeat(cx, TYPE(TIMESTAMP), NULL, out->count) : column_retain(ends));
    return operator_emit(cx, op, MOVE(out));
}

bool operator_take(Context *cx, Operator *op, Batch **batch) {
    TRY(inlet_take(cx, &op->inlets[0], op->batch_rows, batch));
    op->watermark = inlet_frontier(&op->inlets[0]);
    return true;
}

Batch *operator_carry(Context *cx, const Operator *op, const Batch *batch) {
    Batch *out = batch_new(cx, op->plan->columns.count, batch->count);
    TRY(out);
    out->duration = batch->duration;
    for (size_t i = 0; i < BATCH_STAMPS; i++) out->stamps[i] = column_retain(batch->stamps[i]);
    for (size_t c = 0; c < op->plan->inputs[0].carried; c++) out->columns[c] = column_retain(batch->columns[c]);
    return out;
}

Batch *operator_carry_rows(Context *cx, const Operator *op, const Batch *batch, const Row *rows, size_t count) {
    AUTO_BATCH Batch *carried = operator_carry(cx, op, batch);
    TRY(carried);
    if (are_adjacent(rows, count)) return batch_slice(cx, carried, rows[0], count);
    if (!count || count > batch->count || batch->time->ints[0] != batch->time->ints[batch->count - 1])
        return batch_gather(cx, carried, rows, count);
    /* In one instant, as a table is, any rows' times will do. */
    column_release(MOVE(carried->time));
    AUTO_BATCH Batch *out = batch_gather(cx, carried, rows, count);
    return out && (out->time = column_slice(cx, batch->time, 0, count)) ? MOVE(out) : NULL;
}

Column **operator_created(const Operator *op, Batch *out, unsigned index) {
    unsigned from_here = op->plan->wanted >> index;
    return from_here & 1 ? &out->columns[out->width - (size_t)__builtin_popcount(from_here)] : NULL;
}

bool operator_take_instants(Context *cx, Operator *op, Batch **batch, Tick *reach) {
    *reach = inlet_reach(&op->inlets[0], op->batch_rows);
    return inlet_take_before(cx, &op->inlets[0], *reach, batch);
}

Batch *operator_new_batch(Context *cx, const Operator *op, size_t count) {
    AUTO_BATCH Batch *batch = batch_new(cx, op->plan->columns.count, count);
    TRY(batch && (batch->time = column_new(cx, TYPE(TIMESTAMP), count)));
    if (op->plan->kind == KIND_RELATION) {
        TRY(batch->diff = column_new(cx, TYPE(BIGINT), count));
    } else if (op->plan->duration) {
        batch->duration = op->plan->duration;
    } else {
        TRY(batch->end = column_new(cx, TYPE(TIMESTAMP), count));
    }
    return MOVE(batch);
}

static Type *input_types(Context *cx, const PlanInput *input, size_t first, size_t count) {
    Type *types = mem_alloc(cx, count * sizeof *types);
    for (size_t i = 0; types && i < count; i++) types[i] = input->reads.items[first + i]->type;
    return types;
}

bool input_init_store(Context *cx, const PlanInput *input, size_t first, size_t count, RowStore *store) {
    AUTO_FREE Type *types = input_types(cx, input, first, count);
    return types && row_store_init(cx, store, types, count);
}

bool input_init_keys(Context *cx, const PlanInput *input, size_t first, size_t count, KeyTable *keys) {
    AUTO_FREE Type *types = input_types(cx, input, first, count);
    return types && key_table_init(cx, keys, types, count);
}

static bool is_open(Tick time) {
    return (uint64_t)time - (uint64_t)TICK_MAX <= 1;
}

VECTORISED(bool, any_is_open, (const Tick *times, size_t count), (times, count)) {
    uint64_t found = 0;
    for (size_t row = 0; row < count; row++) found |= (times[row] == TICK_MIN) | (times[row] == TICK_MAX);
    return found;
}

Column *column_of_bounds(Context *cx, Column *times) {
    if (!any_is_open(times->ints, times->length)) return column_retain(times);
    Column *bounds = column_new(cx, TYPE(TIMESTAMP), times->length);
    for (size_t row = 0; bounds && row < times->length; row++) {
        bounds->ints[row] = times->ints[row];
        if (is_open(times->ints[row])) column_set_null(bounds, row);
    }
    return bounds;
}
