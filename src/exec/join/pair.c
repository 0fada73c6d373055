/* The join that keeps both sides. An instant's removals are applied before its insertions, so that a pair is only
 * ever made of rows that are alive together. An inner join of events gives events; any other gives changes. */
#include "exec/join/side.h"

/* A pair that begins or ends. For a left or mark join, one whose right row is ROW_NONE is the left row itself. */
typedef struct Pairs {
    size_t count;
    Tick *times;
    Row *left_rows, *right_rows;
    int64_t *diffs;
} Pairs;

/* How a left row shows in the output of a left or mark join, apart from its pairs. */
typedef enum Showing { HIDDEN, UNMATCHED, MATCHED } Showing;

typedef struct Standing {
    uint32_t matches;
    bool is_alive, is_touched;
    uint8_t showing;
} Standing;

typedef struct PairJoin {
    Operator op;
    KeyTable keys;
    Side sides[2];
    Program *condition;
    Tick limit; /* of the schedules in hand */

    /* The step that is being paired with the other side's rows. */
    size_t side;
    Step step;
    Tick time;
    Chain partners;

    Pairs found, settled;
    Standing *standings;
    Vec(Row) touched; /* left rows, in the instant `touched_at` */
    Tick touched_at;
} PairJoin;

static bool pairs_reset(Context *cx, Pairs *pairs, size_t most) {
    pairs->count = 0;
    return mem_grow(cx, &pairs->times, most) && mem_grow(cx, &pairs->left_rows, most) &&
           mem_grow(cx, &pairs->right_rows, most) && mem_grow(cx, &pairs->diffs, most);
}

static void pairs_free(Pairs *pairs) {
    mem_free(pairs->times);
    mem_free(pairs->left_rows);
    mem_free(pairs->right_rows);
    mem_free(pairs->diffs);
}

static inline void pairs_add(Pairs *pairs, Tick time, Row left, Row right, int diff) {
    size_t at = pairs->count++;
    pairs->times[at] = time;
    pairs->left_rows[at] = left;
    pairs->right_rows[at] = right;
    pairs->diffs[at] = diff;
}

static bool gives_events(const PairJoin *self) {
    return self->op.plan->kind != KIND_RELATION;
}

static bool pair_init(Context *cx, Operator *op) {
    PairJoin *self = (PairJoin *)op;
    const PlanInput *inputs = op->plan->inputs;
    TRY(input_init_keys(cx, &inputs[0], inputs[0].carried, inputs[0].keys.count, &self->keys));
    for (size_t s = 0; s < 2; s++) TRY(side_init(cx, &self->sides[s], &inputs[s], &self->keys, gives_events(self)));
    return join_compile(cx, op->plan, &self->condition);
}

static void pair_free(Operator *op) {
    PairJoin *self = (PairJoin *)op;
    side_free(&self->sides[0]);
    side_free(&self->sides[1]);
    key_table_free(&self->keys);
    program_free(self->condition);
    pairs_free(&self->found);
    pairs_free(&self->settled);
    mem_free(self->standings);
    vec_free(&self->touched);
}

static bool sweep(Context *cx, PairJoin *self) {
    if (!key_table_sweep_is_due(&self->keys)) return true;
    AUTO_FREE uint32_t *in_use = mem_alloc(cx, self->keys.keys.limit * sizeof *in_use);
    TRY(in_use);
    for (size_t slot = 0; slot < self->keys.keys.limit; slot++) {
        in_use[slot] =
            self->sides[0].steps.by_key.of_slot[slot].count | self->sides[1].steps.by_key.of_slot[slot].count;
    }
    return key_table_sweep(cx, &self->keys, in_use, sizeof *in_use);
}

static bool fit(Context *cx, PairJoin *self) {
    TRY(side_fit(cx, &self->sides[0]) && side_fit(cx, &self->sides[1]));
    return self->op.plan->join == JOIN_INNER || mem_grow(cx, &self->standings, self->sides[0].timeline.rows.limit);
}

static bool take_input(Context *cx, PairJoin *self) {
    Operator *op = &self->op;
    Tick left = timeline_reach(&self->sides[0].timeline, &op->inlets[0], op->batch_rows);
    Tick right = timeline_reach(&self->sides[1].timeline, &op->inlets[1], op->batch_rows);
    self->limit = MIN(left, right);
    TRY(sweep(cx, self));
    for (size_t s = 0; s < 2; s++) {
        Timeline *timeline = &self->sides[s].timeline;
        AUTO_BATCH Batch *batch = NULL;
        TRY(inlet_take_before(cx, &op->inlets[s], self->limit, &batch) &&
            (s == 0 || join_drop_null_keys(cx, op->plan, &batch)));
        TRY(side_advance(cx, &self->sides[s], batch, self->limit));
        for (size_t i = 0; gives_events(self) && batch && i < batch->count; i++)
            timeline->notes[timeline->arrived[i]] = batch_end(batch, i);
    }
    return fit(cx, self);
}

static bool has_work(const PairJoin *self) {
    return self->partners.count || side_has_next(&self->sides[0].steps) || side_has_next(&self->sides[1].steps);
}

/* Pairs a row with its partners until the batch is full, and returns those that are left. */
ALWAYS_INLINE Chain pair_up(Pairs *found, size_t most, size_t side, Step step, Tick time, Chain partners,
                            const Link *links) {
    while (partners.count && found->count < most) {
        pairs_add(found, time, side ? partners.oldest : step.row, side ? step.row : partners.oldest,
                  step.actions == STEP_ADD ? 1 : -1);
        if (--partners.count) partners.oldest = links[partners.oldest].newer;
    }
    return partners;
}

ALWAYS_INLINE void apply_step(PairJoin *self, Pairs *found, size_t side, SideSteps *own, const SideSteps *other) {
    Tick time = side_next_time(own);
    __builtin_prefetch(&other->by_key.of_slot[side_slot_ahead(own)]);
    Step step = side_apply_next(own);
    if (side == 0 && self->op.plan->join != JOIN_INNER)
        pairs_add(found, time, step.row, ROW_NONE, step.actions == STEP_ADD ? 1 : -1);
    if (step.actions == STEP_REMOVE && (gives_events(self) || self->op.plan->only_inserts)) return;
    Chain rest =
        pair_up(found, self->op.batch_rows, side, step, time, other->by_key.of_slot[step.slot], other->by_key.of_row);
    if (!UNLIKELY(rest.count)) return;
    self->side = side;
    self->step = step;
    self->time = time;
    self->partners = rest;
}

static void find_pairs(PairJoin *self) {
    SideSteps left = self->sides[0].steps, right = self->sides[1].steps;
    Pairs found = self->found;
    size_t most = self->op.batch_rows;
    self->partners = pair_up(&found, most, self->side, self->step, self->time, self->partners,
                             self->sides[!self->side].steps.by_key.of_row);
    while (found.count < most && (side_has_next(&left) || side_has_next(&right))) {
        Tick left_time = side_next_time(&left), right_time = side_next_time(&right);
        if (left_time < right_time ||
            (left_time == right_time && left.schedule.steps[left.next].actions == STEP_REMOVE)) {
            apply_step(self, &found, 0, &left, &right);
        } else {
            apply_step(self, &found, 1, &right, &left);
        }
    }
    self->sides[0].steps.next = left.next;
    self->sides[1].steps.next = right.next;
    self->found.count = found.count;
}

/* Of a mark join, the right row of a settled entry only tells whether there is a match. */
static void settle_touched(PairJoin *self) {
    bool is_mark = self->op.plan->join == JOIN_MARK;
    FOR_EACH (row, self->touched) {
        Standing *standing = &self->standings[*row];
        Showing showing = !standing->is_alive ? HIDDEN : !standing->matches ? UNMATCHED : is_mark ? MATCHED : HIDDEN;
        standing->is_touched = false;
        if (showing == standing->showing) continue;
        if (standing->showing)
            pairs_add(&self->settled, self->touched_at, *row, standing->showing == MATCHED ? 0 : ROW_NONE, -1);
        if (showing) pairs_add(&self->settled, self->touched_at, *row, showing == MATCHED ? 0 : ROW_NONE, 1);
        standing->showing = (uint8_t)showing;
    }
    self->touched.count = 0;
}

static bool settle_pairs(Context *cx, PairJoin *self) {
    const Pairs *found = &self->found;
    JoinType join = self->op.plan->join;
    AUTO_FREE uint8_t *holds = NULL;
    if (self->condition) {
        TRY(holds = mem_alloc(cx, found->count));
        TRY(join_test_pairs(cx, &self->op, self->condition, self->sides[0].timeline.rows.columns, found->left_rows,
                            self->sides[1].timeline.rows.columns, found->right_rows, found->count, holds));
    }
    TRY(pairs_reset(cx, &self->settled, 3 * found->count + 2 * self->touched.count) &&
        vec_reserve(cx, &self->touched, found->count));
    for (size_t i = 0; i < found->count; i++) {
        Row left = found->left_rows[i], right = found->right_rows[i];
        if (holds && !holds[i]) continue;
        if (found->times[i] != self->touched_at) settle_touched(self);
        self->touched_at = found->times[i];
        if (right != ROW_NONE && join != JOIN_MARK)
            pairs_add(&self->settled, found->times[i], left, right, found->diffs[i]);
        if (join == JOIN_INNER) continue;
        Standing *standing = &self->standings[left];
        if (right == ROW_NONE) standing->is_alive = found->diffs[i] > 0;
        if (right != ROW_NONE) standing->matches += (uint32_t)found->diffs[i];
        if (!standing->is_touched) self->touched.items[self->touched.count++] = left;
        standing->is_touched = true;
    }
    if (!has_work(self)) settle_touched(self);
    return true;
}

static bool emit_pairs(Context *cx, PairJoin *self, const Pairs *pairs) {
    Operator *op = &self->op;
    const Timeline *left = &self->sides[0].timeline, *right = &self->sides[1].timeline;
    size_t count = pairs->count;
    if (count == 0) return true;
    AUTO_BATCH Batch *out = operator_new_batch(cx, op, count);
    TRY(out && row_store_gather(cx, &left->rows, pairs->left_rows, count, out->columns));
    memcpy(out->time->ints, pairs->times, count * sizeof(Tick));
    if (out->diff) memcpy(out->diff->ints, pairs->diffs, count * sizeof *pairs->diffs);
    for (size_t i = 0; out->end && i < count; i++)
        out->end->ints[i] = MIN(left->notes[pairs->left_rows[i]], right->notes[pairs->right_rows[i]]);
    return join_fill_right(cx, op, &right->rows, pairs->right_rows, out) && operator_emit(cx, op, MOVE(out));
}

static bool continue_pairing(Context *cx, PairJoin *self, const Pairs **pairs) {
    TRY(pairs_reset(cx, &self->found, self->op.batch_rows + 1));
    find_pairs(self);
    bool is_plain = !self->condition && self->op.plan->join == JOIN_INNER;
    *pairs = is_plain ? &self->found : &self->settled;
    return is_plain || settle_pairs(cx, self);
}

static bool pair_step(Context *cx, Operator *op) {
    PairJoin *self = (PairJoin *)op;
    const Pairs *pairs;
    if (!op->is_busy) TRY(take_input(cx, self));
    TRY(continue_pairing(cx, self, &pairs) && emit_pairs(cx, self, pairs));
    op->is_busy = has_work(self);
    if (!op->is_busy) op->watermark = self->limit;
    return true;
}

static bool pair_save(Context *cx, Operator *op, Saved *saved) {
    PairJoin *self = (PairJoin *)op;
    return timeline_save(cx, &self->sides[0].timeline, saved) && timeline_save(cx, &self->sides[1].timeline, saved);
}

/* The standing of the left rows follows from pairing all rows again, with nothing emitted. */
static bool pair_restore(Context *cx, Operator *op, Saved *saved) {
    PairJoin *self = (PairJoin *)op;
    TRY(timeline_restore(cx, &self->sides[0].timeline, saved) &&
        timeline_restore(cx, &self->sides[1].timeline, saved) && fit(cx, self));
    for (const Pairs *pairs; op->plan->join != JOIN_INNER && has_work(self);) TRY(continue_pairing(cx, self, &pairs));
    side_apply_rest(&self->sides[0]);
    side_apply_rest(&self->sides[1]);
    return true;
}

const OperatorClass pair_join_class = {.size = sizeof(PairJoin),
                                       .step = pair_step,
                                       .init = pair_init,
                                       .free = pair_free,
                                       .save = pair_save,
                                       .restore = pair_restore};
