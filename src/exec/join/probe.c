/* The join whose left rows are not kept: each looks once at the right rows alive at its start, and keeps its own
 * lifetime. That is exact for points, for rows of the same window, and for anything beside a table. */
#include "exec/join/side.h"

typedef struct Probe {
    Operator op;
    KeyTable keys;
    Side right;
    Program *condition;

    Batch *left;
    Slot *slots;
    size_t at;      /* the left row in hand */
    Chain partners; /* those that it has yet to meet */
    bool has_matched;

    /* Pairs. Unless the join is inner, an entry whose right row is ROW_NONE follows those of each left row. */
    Row *left_rows, *right_rows;
    size_t count;
} Probe;

static bool probe_init(Context *cx, Operator *op) {
    Probe *self = (Probe *)op;
    const PlanInput *right = &op->plan->inputs[1];
    TRY(input_init_keys(cx, right, right->carried, right->keys.count, &self->keys));
    TRY(mem_grow(cx, &self->left_rows, op->batch_rows + 1) && mem_grow(cx, &self->right_rows, op->batch_rows + 1));
    return side_init(cx, &self->right, right, &self->keys, false) && join_compile(cx, op->plan, &self->condition);
}

static void probe_free(Operator *op) {
    Probe *self = (Probe *)op;
    side_free(&self->right);
    key_table_free(&self->keys);
    program_free(self->condition);
    batch_free(self->left);
    mem_free(self->slots);
    mem_free(self->left_rows);
    mem_free(self->right_rows);
}

/* The right side moves on by whole instants, and no further than the left rows taken with it need. */
static bool take_input(Context *cx, Probe *self) {
    Operator *op = &self->op;
    Inlet *left = &op->inlets[0], *right = &op->inlets[1];
    Tick limit = MIN(timeline_reach(&self->right.timeline, right, op->batch_rows),
                     tick_after(inlet_frontier_after(left, op->batch_rows)));
    AUTO_BATCH Batch *arrivals = NULL;
    if (op->plan->inputs[1].plan->kind == KIND_TABLE) {
        TRY(inlet_take(cx, right, op->batch_rows, &arrivals));
        limit = inlet_frontier(right);
    } else {
        TRY(inlet_take_before(cx, right, limit, &arrivals));
    }
    TRY(chains_sweep(cx, &self->right.steps.by_key, &self->keys));
    TRY(join_drop_null_keys(cx, op->plan, &arrivals) && side_advance(cx, &self->right, arrivals, limit));
    TRY(inlet_take_some_before(cx, left, op->batch_rows, limit, &self->left));
    self->at = 0;
    if (!self->left) return true;
    Column *const *keys = self->left->columns + op->plan->inputs[0].carried;
    return mem_grow(cx, &self->slots, self->left->count) &&
           key_table_find(cx, &self->keys, keys, self->left->count, self->slots);
}

static void find_pairs(Probe *self) {
    SideSteps steps = self->right.steps, *right = &steps;
    const Tick *times = self->left->time->ints;
    bool is_outer = self->op.plan->join != JOIN_INNER,
         one_will_do = self->op.plan->join == JOIN_MARK && !self->condition;
    size_t at = self->at, count = 0, most = self->op.batch_rows;
    Chain partners = self->partners;
    for (; at < self->left->count && count < most; at++) {
        if (!partners.count) {
            while (side_next_time(right) <= times[at]) side_apply_next(right);
            partners = self->slots[at] == SLOT_NONE ? (Chain){0} : right->by_key.of_slot[self->slots[at]];
            if (one_will_do) partners.count = partners.count != 0;
        }
        for (; partners.count && count < most; count++) {
            self->left_rows[count] = (Row)at;
            self->right_rows[count] = partners.oldest;
            if (--partners.count) partners.oldest = right->by_key.of_row[partners.oldest].newer;
        }
        if (partners.count) break;
        self->left_rows[count] = (Row)at;
        self->right_rows[count] = ROW_NONE;
        count += is_outer;
    }
    self->right.steps.next = right->next;
    self->at = at;
    self->partners = partners;
    self->count = count;
}

/* Leaves one entry for each output row. Of a mark join, the right row then only tells whether there was a match. */
static void settle_pairs(Probe *self, const uint8_t *holds) {
    bool is_mark = self->op.plan->join == JOIN_MARK, matched = self->has_matched;
    size_t kept = 0;
    for (size_t i = 0; i < self->count; i++) {
        Row partner = self->right_rows[i];
        bool closes = partner == ROW_NONE, pairs = !closes & (!holds || holds[i]);
        self->left_rows[kept] = self->left_rows[i];
        self->right_rows[kept] = is_mark && matched ? 0 : partner;
        kept += is_mark ? closes : pairs | (closes & !matched);
        matched = (matched | pairs) & !closes;
    }
    self->has_matched = matched;
    self->count = kept;
}

static bool emit_pairs(Context *cx, Probe *self) {
    Operator *op = &self->op;
    if (self->count == 0) return true;
    AUTO_BATCH Batch *out = operator_carry_rows(cx, op, self->left, self->left_rows, self->count);
    return out && join_fill_right(cx, op, &self->right.timeline.rows, self->right_rows, out) &&
           operator_emit(cx, op, MOVE(out));
}

static bool continue_left(Context *cx, Probe *self) {
    AUTO_FREE uint8_t *holds = NULL;
    find_pairs(self);
    if (self->condition) {
        TRY(holds = mem_alloc(cx, self->count));
        TRY(join_test_pairs(cx, &self->op, self->condition, self->left->columns, self->left_rows,
                            self->right.timeline.rows.columns, self->right_rows, self->count, holds));
    }
    if (holds || self->op.plan->join != JOIN_INNER) settle_pairs(self, holds);
    TRY(emit_pairs(cx, self));
    if (self->at == self->left->count) batch_free(MOVE(self->left));
    return true;
}

static bool probe_step(Context *cx, Operator *op) {
    Probe *self = (Probe *)op;
    if (!self->left) TRY(take_input(cx, self));
    if (self->left) TRY(continue_left(cx, self));
    op->is_busy = self->left;
    if (op->is_busy) return true;
    op->has_worked = side_has_next(&self->right.steps);
    side_apply_rest(&self->right);
    op->watermark = inlet_frontier(&op->inlets[0]);
    return true;
}

static bool probe_save(Context *cx, Operator *op, Saved *saved) {
    return timeline_save(cx, &((Probe *)op)->right.timeline, saved);
}

static bool probe_restore(Context *cx, Operator *op, Saved *saved) {
    Side *right = &((Probe *)op)->right;
    TRY(timeline_restore(cx, &right->timeline, saved) && side_fit(cx, right));
    side_apply_rest(right);
    return true;
}

const OperatorClass probe_join_class = {.size = sizeof(Probe),
                                        .step = probe_step,
                                        .init = probe_init,
                                        .free = probe_free,
                                        .save = probe_save,
                                        .restore = probe_restore};
