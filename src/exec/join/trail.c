/* The join of inputs whose rows end in the order they came: RANGE, UNBOUNDED, tables, and ROWS 1 on the keys.
 * A key's rows form a trail from the newest back, and each link knows when the row that it leads to ends. A walk
 * stops at the first that has, so nothing is ever unlinked. The left rows are either kept too, or only probe. */
#include "exec/join/side.h"

enum { PREFETCH_DISTANCE = 32 };

/* The end is offset so that a link of zeros leads nowhere. */
typedef struct Lead {
    uint64_t end;
    Row row;
    Row onward; /* its link in `older`; or 0, which leads nowhere and is cached, if no older row was alive when it came
                 */
} Lead;

static inline uint64_t offset_time(Tick time) {
    return (uint64_t)time ^ (uint64_t)TICK_MIN;
}

typedef struct Trails {
    RowStore rows;
    Lead *newest; /* for each slot */
    Lead *older;  /* for each row, from 1 on, unless only the newest counts */
    Expiry expiry;
    Vec(Row) retired;

    Batch *batch; /* the arrivals in hand, with their slots and where they are stored */
    Slot *slots;
    Row *stored;
    size_t at;
} Trails;

typedef struct TrailJoin {
    Operator op;
    KeyTable keys;
    Trails sides[2];
    uint64_t now; /* of the last arrival, offset */

    /* A walk that paused, by the last arrival of a side. */
    Lead pending;
    size_t pending_side;

    Row *rows[2]; /* of the pairs found; a left row that only probes is a row of its batch */
    Tick *starts, *ends;
    size_t count;
} TrailJoin;

static bool is_kept(const TrailJoin *self, size_t side) {
    return side == 1 || !self->op.plan->probes;
}

static bool trail_init(Context *cx, Operator *op) {
    TrailJoin *self = (TrailJoin *)op;
    const PlanInput *inputs = op->plan->inputs;
    TRY(input_init_keys(cx, &inputs[1], inputs[1].carried, inputs[1].keys.count, &self->keys));
    for (size_t s = 0; s < 2; s++)
        TRY(!is_kept(self, s) || input_init_store(cx, &inputs[s], 0, inputs[s].carried, &self->sides[s].rows));
    return true;
}

static void trail_free(Operator *op) {
    TrailJoin *self = (TrailJoin *)op;
    key_table_free(&self->keys);
    for (size_t s = 0; s < 2; s++) {
        Trails *side = &self->sides[s];
        row_store_free(&side->rows);
        mem_free(side->newest);
        mem_free(side->older);
        expiry_free(&side->expiry);
        vec_free(&side->retired);
        batch_free(side->batch);
        mem_free(side->slots);
        mem_free(side->stored);
        mem_free(self->rows[s]);
    }
    mem_free(self->starts);
    mem_free(self->ends);
}

static bool fit(Context *cx, TrailJoin *self) {
    for (size_t s = !is_kept(self, 0); s < 2; s++) {
        Trails *side = &self->sides[s];
        TRY(mem_grow(cx, &side->newest, self->keys.keys.limit + 1));
        if (!self->op.plan->inputs[s].rows.count) TRY(mem_grow(cx, &side->older, side->rows.limit + 1));
    }
    return true;
}

static bool sweep(Context *cx, TrailJoin *self) {
    if (!key_table_sweep_is_due(&self->keys) || self->op.plan->inputs[1].rows.count ||
        self->op.plan->inputs[1].plan->duration == TICK_MAX)
        return true;
    AUTO_FREE uint32_t *in_use = mem_zalloc(cx, self->keys.keys.limit * sizeof *in_use);
    TRY(in_use);
    for (size_t s = !is_kept(self, 0); s < 2; s++) {
        for (size_t slot = 0; slot < self->keys.keys.limit; slot++)
            in_use[slot] |= self->sides[s].newest[slot].end > self->now;
    }
    return key_table_sweep(cx, &self->keys, in_use, sizeof *in_use);
}

static bool release_ended(Context *cx, TrailJoin *self, Trails *side) {
    const Held *due;
    size_t count;
    TRY(expiry_take(cx, &side->expiry, tick_after((Tick)offset_time((Tick)self->now)), &due, &count) &&
        vec_reserve(cx, &side->retired, count));
    for (size_t i = 0; i < count; i++) side->retired.items[side->retired.count + i] = due[i].row;
    TRY(row_store_release(cx, &side->rows, side->retired.items, side->retired.count + count));
    side->retired.count = 0;
    return true;
}

static bool admit(Context *cx, TrailJoin *self, size_t s) {
    Trails *side = &self->sides[s];
    const Batch *batch = side->batch;
    const PlanInput *input = &self->op.plan->inputs[s];
    side->at = 0;
    if (!batch) return true;
    size_t count = batch->count;
    TRY(mem_grow(cx, &side->slots, count + PREFETCH_DISTANCE));
    memset(side->slots + count, 0, PREFETCH_DISTANCE * sizeof(Slot));
    if (!is_kept(self, s)) {
        /* An unknown key gets the spare slot after the others, whose trail is empty. */
        Slot *slots = side->slots, spare = (Slot)self->keys.keys.limit;
        TRY(key_table_find(cx, &self->keys, batch->columns + input->carried, count, slots));
        for (size_t i = 0; i < count; i++) slots[i] = MIN(slots[i], spare);
        return true;
    }
    TRY(key_table_intern(cx, &self->keys, batch->columns + input->carried, count, side->slots));
    TRY(mem_grow(cx, &side->stored, count) && row_store_add(cx, &side->rows, batch->columns, count, side->stored));
    if (input->rows.count) return vec_reserve(cx, &side->retired, count);
    Arrivals arrivals = {
        batch->time->ints, batch->end ? batch->end->ints : NULL, batch->duration, side->slots, side->stored, count};
    return expiry_push_arrivals(cx, &side->expiry, &arrivals);
}

static bool take_input(Context *cx, TrailJoin *self) {
    Operator *op = &self->op;
    Trails *left = &self->sides[0], *right = &self->sides[1];
    TRY(inlets_take_merged(cx, &op->inlets[1], &op->inlets[0], op->batch_rows, &right->batch, &left->batch));
    if (!left->batch && !right->batch) return true;
    TRY(release_ended(cx, self, left) && release_ended(cx, self, right) && sweep(cx, self));
    return join_drop_null_keys(cx, op->plan, &right->batch) && admit(cx, self, 1) && admit(cx, self, 0) &&
           fit(cx, self);
}

/* One side as the loop sees it: plain values that stay in registers. */
typedef struct Hand {
    const Batch *batch;
    const Tick *times;
    const Slot *slots;
    const Row *stored;
    Lead *newest, *older;
    Row *retired;
    size_t at, count;
} Hand;

static Hand hand_of(const Trails *side) {
    const Batch *batch = side->batch;
    return (Hand){batch,
                  batch ? batch->time->ints : NULL,
                  side->slots,
                  side->stored,
                  side->newest,
                  side->older,
                  side->retired.items ? side->retired.items + side->retired.count : NULL,
                  side->at,
                  batch ? batch->count : 0};
}

ALWAYS_INLINE Lead keep(Hand *hand, bool only_newest) {
    size_t at = hand->at;
    Lead *newest = &hand->newest[hand->slots[at]],
         own = {only_newest ? UINT64_MAX : offset_time(batch_end(hand->batch, at)), hand->stored[at], 0};
    __builtin_prefetch(&hand->newest[hand->slots[at + PREFETCH_DISTANCE]]);
    if (only_newest) {
        *hand->retired = newest->row;
        hand->retired += newest->end != 0;
    } else {
        hand->older[own.row + 1] = *newest;
        own.onward = (own.row + 1) & -(Row)(newest->end > offset_time(hand->times[at]));
    }
    *newest = own;
    return own;
}

typedef enum Walk {
    WALK_NEWEST, /* the left row probes, and the newest right row is all that matters */
    WALK_PROBE,  /* the left row probes */
    WALK_PAIR,   /* both are kept */
} Walk;

ALWAYS_INLINE void note_pair(TrailJoin *self, Walk walk, size_t at, size_t side, Lead own, Row other,
                             uint64_t other_end, Tick time) {
    self->rows[side][at] = own.row;
    self->rows[!side][at] = other;
    if (walk != WALK_PAIR) return;
    self->starts[at] = time;
    self->ends[at] = (Tick)offset_time((Tick)MIN(own.end, other_end));
}

/* Pairs an arrival with the rows from `lead` on. Returns where it paused, if the batch is full. */
static Lead walk_on(TrailJoin *self, Walk walk, size_t side, Lead own, Lead lead, Tick time) {
    for (; lead.end > offset_time(time); lead = self->sides[!side].older[lead.onward]) {
        if (self->count >= self->op.batch_rows) return lead;
        note_pair(self, walk, self->count++, side, own, lead.row, lead.end, time);
    }
    return (Lead){0};
}

/* Most arrivals meet one row or none, which takes no branch. False if the walk has paused. */
ALWAYS_INLINE bool meet(TrailJoin *self, Walk walk, size_t side, const Hand *hand, const Hand *other, Lead own,
                        bool is_outer, size_t *count) {
    Tick time = hand->times[hand->at];
    Lead lead = other->newest[hand->slots[hand->at]];
    __builtin_prefetch(&other->newest[hand->slots[hand->at + PREFETCH_DISTANCE]]);
    Row is_dead = (Row)(lead.end > offset_time(time)) - 1;
    note_pair(self, walk, *count, side, own, lead.row | is_dead, lead.end, time);
    *count += (is_dead + 1) | is_outer;
    if (walk == WALK_NEWEST) return true;
    __builtin_prefetch(&other->older[other->newest[hand->slots[hand->at + PREFETCH_DISTANCE / 2]].onward]);
    Lead next = other->older[lead.onward & ~is_dead];
    if (!UNLIKELY(next.end > offset_time(time))) return true;
    self->count = *count;
    self->pending = walk_on(self, walk, side, own, next, time);
    self->pending_side = side;
    *count = self->count;
    return !self->pending.end;
}

ALWAYS_INLINE void find_pairs(TrailJoin *self, Walk walk, bool only_newest) {
    Hand left = hand_of(&self->sides[0]), right = hand_of(&self->sides[1]);
    bool is_outer = self->op.plan->join != JOIN_INNER, goes_on = true;
    size_t count = self->count;
    while (goes_on) {
        Tick next_left = left.at < left.count ? left.times[left.at] : TICK_MAX;
        for (; goes_on && right.at < right.count && right.times[right.at] <= next_left; right.at++) {
            Lead own = keep(&right, only_newest);
            if (walk == WALK_PAIR) goes_on = meet(self, walk, 1, &right, &left, own, false, &count);
        }
        if (!goes_on || left.at >= left.count) break;
        Lead own = walk == WALK_PAIR ? keep(&left, false) : (Lead){.row = (Row)left.at};
        goes_on = meet(self, walk, 0, &left, &right, own, is_outer, &count);
        left.at++;
    }
    self->count = count;
    self->sides[0].at = left.at;
    self->sides[1].at = right.at;
    if (right.retired) self->sides[1].retired.count = (size_t)(right.retired - self->sides[1].retired.items);
}

/* Each call is a loop of its own, with the choices made at compile time. */
static void merge_arrivals(TrailJoin *self, Walk walk) {
    if (self->op.plan->inputs[1].rows.count) {
        find_pairs(self, WALK_NEWEST, true);
    } else if (walk == WALK_NEWEST) {
        find_pairs(self, WALK_NEWEST, false);
    } else if (walk == WALK_PROBE) {
        find_pairs(self, WALK_PROBE, false);
    } else {
        find_pairs(self, WALK_PAIR, false);
    }
}

static void resume_walk(TrailJoin *self, Walk walk) {
    const Trails *side = &self->sides[self->pending_side];
    size_t at = side->at - 1;
    Lead own = walk == WALK_PAIR ? (Lead){offset_time(batch_end(side->batch, at)), side->stored[at], 0}
                                 : (Lead){.row = (Row)at};
    self->pending = walk_on(self, walk, self->pending_side, own, self->pending, side->batch->time->ints[at]);
}

static bool emit_pairs(Context *cx, TrailJoin *self) {
    Operator *op = &self->op;
    size_t count = self->count;
    if (count == 0) return true;
    AUTO_BATCH Batch *out = op->plan->probes ? operator_carry_rows(cx, op, self->sides[0].batch, self->rows[0], count)
                                             : operator_new_batch(cx, op, count);
    TRY(out);
    if (!op->plan->probes) {
        memcpy(out->time->ints, self->starts, count * sizeof(Tick));
        memcpy(out->end->ints, self->ends, count * sizeof(Tick));
        TRY(row_store_gather(cx, &self->sides[0].rows, self->rows[0], count, out->columns));
    }
    return join_fill_right(cx, op, &self->sides[1].rows, self->rows[1], out) && operator_emit(cx, op, MOVE(out));
}

static bool trail_step(Context *cx, Operator *op) {
    TrailJoin *self = (TrailJoin *)op;
    bool only_newest = op->plan->inputs[1].rows.count;
    Walk walk = !op->plan->probes ? WALK_PAIR : only_newest || op->plan->join == JOIN_MARK ? WALK_NEWEST : WALK_PROBE;
    if (!op->is_busy) TRY(take_input(cx, self));
    if (self->sides[0].batch || self->sides[1].batch) {
        /* A full batch from longer walks, and then one pair for each arrival. */
        size_t room = 3 * op->batch_rows + 1;
        TRY(mem_grow(cx, &self->rows[0], room) && mem_grow(cx, &self->rows[1], room));
        TRY(walk != WALK_PAIR || (mem_grow(cx, &self->starts, room) && mem_grow(cx, &self->ends, room)));
        self->count = 0;
        if (self->pending.end) resume_walk(self, walk);
        if (!self->pending.end) merge_arrivals(self, walk);
        TRY(emit_pairs(cx, self));
    }
    op->is_busy = self->pending.end;
    if (op->is_busy) return true;
    for (Trails *side = self->sides; side < self->sides + 2; side++) {
        if (side->batch) self->now = MAX(self->now, offset_time(side->batch->time->ints[side->batch->count - 1]));
        batch_free(MOVE(side->batch));
    }
    op->watermark = MIN(inlet_frontier(&op->inlets[0]), op->plan->probes ? TICK_MAX : inlet_frontier(&op->inlets[1]));
    return true;
}

static bool trail_save(Context *cx, Operator *op, Saved *saved) {
    TrailJoin *self = (TrailJoin *)op;
    for (size_t s = !is_kept(self, 0); s < 2; s++) {
        const Trails *side = &self->sides[s];
        AUTO_VEC HeldRows rows = {0};
        for (Slot slot = 0; slot < self->keys.keys.limit; slot++) {
            for (Lead lead = side->newest[slot]; lead.end > self->now;
                 lead = side->older ? side->older[lead.onward] : (Lead){0}) {
                TRY(vec_push(cx, &rows, (Held){(Tick)offset_time((Tick)lead.end), slot, lead.row}));
            }
        }
        TRY(saved_put_rows(cx, saved, &self->keys, &side->rows, rows.items, rows.count));
    }
    return true;
}

static bool trail_restore(Context *cx, Operator *op, Saved *saved) {
    TrailJoin *self = (TrailJoin *)op;
    for (size_t s = !is_kept(self, 0); s < 2; s++) {
        Trails *side = &self->sides[s];
        AUTO_VEC HeldRows rows = {0};
        TRY(saved_take_rows(cx, saved, &self->keys, &side->rows, &rows) && fit(cx, self));
        for (size_t i = rows.count; i-- > 0;) {
            Held entry = rows.items[i];
            if (side->older) side->older[entry.row + 1] = side->newest[entry.slot];
            side->newest[entry.slot] = (Lead){offset_time(entry.time), entry.row, entry.row + 1};
            if (entry.time != TICK_MAX) TRY(expiry_push(cx, &side->expiry, entry));
        }
    }
    return true;
}

const OperatorClass trail_join_class = {.size = sizeof(TrailJoin),
                                        .step = trail_step,
                                        .init = trail_init,
                                        .free = trail_free,
                                        .save = trail_save,
                                        .restore = trail_restore};
