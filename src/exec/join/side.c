#include "exec/join/side.h"

bool side_init(Context *cx, Side *side, const PlanInput *input, KeyTable *keys, bool has_notes) {
    TimelineSpec spec = {.input = input,
                         .stored = {0, input->carried},
                         .keys = keys,
                         .identity = {0, operands_at(input)},
                         .keys_identify = input->is_unique || input->rows.count,
                         .has_notes = has_notes};
    return timeline_init(cx, &side->timeline, spec);
}

void side_free(Side *side) {
    timeline_free(&side->timeline);
    chains_free(&side->steps.by_key);
}

bool side_fit(Context *cx, Side *side) {
    side->steps.schedule = side->timeline.schedule;
    return chains_reserve(cx, &side->steps.by_key, side->timeline.spec.keys->keys.limit, side->timeline.rows.limit);
}

bool side_advance(Context *cx, Side *side, const Batch *batch, Tick limit) {
    side->steps.next = 0;
    return timeline_advance(cx, &side->timeline, batch, limit) && side_fit(cx, side);
}

void side_apply_rest(Side *side) {
    while (side_has_next(&side->steps)) side_apply_next(&side->steps);
}

bool join_drop_null_keys(Context *cx, const Plan *plan, Batch **batch) {
    for (size_t k = 0; *batch && k < plan->null_matches.count; k++) {
        const uint8_t *nulls = (*batch)->columns[plan->inputs[1].carried + k]->nulls;
        if (plan->null_matches.items[k] || !nulls) continue;
        AUTO_BATCH Batch *all = MOVE(*batch);
        AUTO_FREE Row *rows = mem_alloc(cx, all->count * sizeof *rows);
        TRY(rows);
        size_t count = 0;
        for (size_t row = 0; row < all->count; row++) {
            rows[count] = (Row)row;
            count += !nulls[row];
        }
        if (count) TRY(*batch = batch_gather(cx, all, rows, count));
    }
    return true;
}

bool join_compile(Context *cx, const Plan *plan, Program **program) {
    Exprs left = plan->inputs[0].reads, right = plan->inputs[1].reads;
    left.count = plan->inputs[0].carried;
    right.count = plan->inputs[1].carried;
    return !plan->condition || (*program = evaluate_compile(cx, plan->condition, &left, &right));
}

bool join_test_pairs(Context *cx, const Operator *op, Program *program, Column *const *left, const Row *left_rows,
                     Column *const *right, const Row *right_rows, size_t count, uint8_t *holds) {
    AUTO_FREE Row *places = mem_alloc(cx, 4 * count * sizeof *places);
    TRY(places);
    Row *lefts = places + count, *rights = lefts + count, *passed = rights + count;
    size_t pairs = 0, left_width = op->plan->inputs[0].carried, right_width = op->plan->inputs[1].carried;
    for (size_t i = 0; i < count; i++) {
        places[pairs] = (Row)i;
        lefts[pairs] = left_rows[i];
        rights[pairs] = right_rows[i];
        pairs += right_rows[i] != ROW_NONE;
        holds[i] = right_rows[i] == ROW_NONE;
    }
    if (pairs == 0) return true;
    AUTO_BATCH Batch *batch = batch_new(cx, left_width + right_width, pairs);
    TRY(batch);
    for (size_t c = 0; c < left_width; c++) TRY(batch->columns[c] = column_gather(cx, left[c], lefts, pairs));
    for (size_t c = 0; c < right_width; c++)
        TRY(batch->columns[left_width + c] = column_gather(cx, right[c], rights, pairs));
    TRY(evaluate_condition(cx, op, program, batch, passed, &pairs));
    for (size_t i = 0; i < pairs; i++) holds[places[passed[i]]] = 1;
    return true;
}

bool join_fill_right(Context *cx, const Operator *op, const RowStore *right, const Row *rows, Batch *out) {
    Column **to = out->columns + op->plan->inputs[0].carried;
    if (op->plan->join == JOIN_INNER) return row_store_gather(cx, right, rows, out->count, to);
    if (op->plan->join == JOIN_LEFT) {
        for (size_t c = 0; c < right->width; c++)
            TRY(to[c] = column_gather_padded(cx, right->columns[c], rows, out->count));
        return true;
    }
    TRY(*to = column_new(cx, TYPE(BOOLEAN), out->count));
    int64_t *restrict marks = (*to)->ints;
    for (size_t i = 0, count = out->count; i < count; i++) marks[i] = rows[i] != ROW_NONE;
    return true;
}
