/* The join of inputs whose rows end in the order they came: RANGE, UNBOUNDED and tables.
 * A key's rows form a trail from the newest back, and each link knows when the row that it leads to ends. A walk
 * stops at the first that has, so nothing is ever unlinked. The left rows are either kept too, or only probe. */
#include "column/records.h"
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
    Lead *older;   /* for each row, from 1 on */
    Expiry expiry; /* of runs of adjacent rows: an entry has the first, and their number in place of a slot */

    Batch *batch; /* the arrivals in hand, with their slots and where they are stored */
    Column *ends;
    Slot *slots;
    Row *stored;
    size_t at;
} Trails;

typedef struct TrailJoin {
    Operator op;
    KeyTable keys;
    Trails sides[2];
    Records newest; /* a lead for each side that is kept, the right one first */
    uint64_t now;   /* of the last arrival, offset */

    /* A walk that paused, by the last arrival of a side. */
    Lead pending;
    size_t pending_side;

    Row *rows[2]; /* of the pairs found; a left row that only probes is a row of its batch */
    Column *starts, *ends;
    size_t count;
} TrailJoin;

static bool is_kept(const TrailJoin *self, size_t side) {
    return side == 1 || !self->op.plan->probes;
}

static Lead *newest_of(const TrailJoin *self, size_t side, size_t slot) {
    return (Lead *)(self->newest.items + slot * self->newest.stride) + !side;
}

static bool trail_init(Context *cx, Operator *op) {
    TrailJoin *self = (TrailJoin *)op;
    const PlanInput *inputs = op->plan->inputs;
    TRY(input_init_keys(cx, &inputs[1], inputs[1].carried, inputs[1].keys.count, &self->keys));
    for (size_t s = !is_kept(self, 0); s < 2; s++) {
        records_add_field(&self->newest, sizeof(Lead));
        TRY(input_init_store(cx, &inputs[s], 0, inputs[s].carried, &self->sides[s].rows));
        if (inputs[s].plan->duration == TICK_MAX) row_store_make_permanent(&self->sides[s].rows);
    }
    return true;
}

static void trail_free(Operator *op) {
    TrailJoin *self = (TrailJoin *)op;
    key_table_free(&self->keys);
    for (size_t s = 0; s < 2; s++) {
        Trails *side = &self->sides[s];
        row_store_free(&side->rows);
        mem_free(side->older);
        expiry_free(&side->expiry);
        column_release(side->ends);
        batch_free(side->batch);
        mem_free(side->slots);
        mem_free(side->stored);
        mem_free(self->rows[s]);
    }
    records_free(&self->newest);
    column_release(self->starts);
    column_release(self->ends);
}

static bool fit(Context *cx, TrailJoin *self) {
    for (size_t s = !is_kept(self, 0); s < 2; s++)
        TRY(mem_grow(cx, &self->sides[s].older, self->sides[s].rows.limit + 1));
    return records_reserve(cx, &self->newest, self->keys.keys.limit + 1);
}

static bool sweep(Context *cx, TrailJoin *self) {
    if (!key_table_sweep_is_due(&self->keys) || self->op.plan->inputs[1].plan->duration == TICK_MAX) return true;
    AUTO_FREE uint32_t *in_use = mem_alloc(cx, self->keys.keys.limit * sizeof *in_use);
    TRY(in_use);
    for (size_t slot = 0, other = !is_kept(self, 0); slot < self->keys.keys.limit; slot++)
        in_use[slot] = MAX(newest_of(self, 1, slot)->end, newest_of(self, other, slot)->end) > self->now;
    return key_table_sweep(cx, &self->keys, in_use, sizeof *in_use);
}

static bool release_ended(Context *cx, const TrailJoin *self, Trails *side) {
    const Held *due;
    size_t count;
    TRY(expiry_take(cx, &side->expiry, tick_after((Tick)offset_time((Tick)self->now)), &due, &count));
    for (size_t i = 0; i < count; i++) {
        size_t length = due[i].slot;
        TRY(mem_grow(cx, &side->stored, length));
        Row *restrict rows = side->stored, first = due[i].row;
        for (size_t at = 0; at < length; at++) rows[at] = first + (Row)at;
        TRY(row_store_release(cx, &side->rows, rows, length));
    }
    return true;
}

static bool note_ends(Context *cx, Trails *side, size_t count) {
    const Row *rows = side->stored;
    for (size_t first = 0, end = are_adjacent(rows, count) ? count : 0; first < count; first = end) {
        for (end = MAX(end, first + 1); end < count && rows[end] == rows[end - 1] + 1;) end++;
        Held run = {side->ends->ints[end - 1], (Slot)(end - first), rows[first]};
        if (run.time != TICK_MAX) TRY(expiry_push(cx, &side->expiry, run));
    }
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
    column_release(side->ends);
    return (side->ends = batch_ends(cx, batch)) && note_ends(cx, side, count);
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

typedef enum Walk {
    WALK_NEWEST, /* the left row probes, and only asks whether it has a partner */
    WALK_PROBE,  /* the left row probes */
    WALK_PAIR,   /* both are kept */
} Walk;

/* One side as the loop sees it: plain values that no store can change. */
typedef struct Hand {
    const Tick *times, *ends;
    const Slot *slots;
    const Row *stored;
    Lead *older;
    Row *found;
    size_t at, count;
} Hand;

typedef struct Loop {
    Hand hands[2];
    Lead *newest;
    Tick *starts, *ends;
    size_t count;
    bool is_outer;
} Loop;

static Hand hand_of(const TrailJoin *self, size_t s) {
    const Trails *side = &self->sides[s];
    const Batch *batch = side->batch;
    return (Hand){batch ? batch->time->ints : NULL,
                  side->ends ? side->ends->ints : NULL,
                  side->slots,
                  side->stored,
                  side->older,
                  self->rows[s],
                  side->at,
                  batch ? batch->count : 0};
}

ALWAYS_INLINE Lead *newest_ahead(const Loop *loop, Walk walk, size_t side, size_t ahead) {
    const Hand *hand = &loop->hands[side];
    return loop->newest + (size_t)hand->slots[hand->at + ahead] * (walk == WALK_PAIR ? 2 : 1);
}

ALWAYS_INLINE Lead keep(Loop *loop, Walk walk, size_t side) {
    const Hand *hand = &loop->hands[side];
    Lead *newest = newest_ahead(loop, walk, side, 0) + !side,
         own = {offset_time(hand->ends[hand->at]), hand->stored[hand->at], 0};
    if (walk != WALK_NEWEST) {
        hand->older[own.row + 1] = *newest;
        own.onward = (own.row + 1) & -(Row)(newest->end > offset_time(hand->times[hand->at]));
    }
    *newest = own;
    return own;
}

/* Pairs an arrival with the rows from `lead` on. Returns where it paused, if the batch is full. */
static Lead walk_on(TrailJoin *self, size_t side, Lead own, Lead lead, Tick time) {
    size_t count = self->count, most = self->op.batch_rows;
    for (; lead.end > offset_time(time) && count < most; lead = self->sides[!side].older[lead.onward], count++) {
        self->rows[side][count] = own.row;
        self->rows[!side][count] = lead.row;
        if (!self->starts) continue;
        self->starts->ints[count] = time;
        self->ends->ints[count] = (Tick)offset_time((Tick)MIN(own.end, lead.end));
    }
    self->count = count;
    return lead.end > offset_time(time) ? lead : (Lead){0};
}

/* The next link, which leads nowhere if this one's row has ended. */
ALWAYS_INLINE const Lead *follow(const Hand *hand, const Lead *lead, Tick time) {
    return &hand->older[lead->onward & -(Row)(lead->end > offset_time(time))];
}

/* Most arrivals meet one row or none, which takes no branch. False if the walk has paused. */
ALWAYS_INLINE bool meet(TrailJoin *self, Loop *loop, Walk walk, size_t side, Lead own, bool is_large) {
    const Hand *hand = &loop->hands[side], *other = &loop->hands[!side];
    Tick time = hand->times[hand->at];
    Lead lead = newest_ahead(loop, walk, side, 0)[side];
    Row is_dead = (Row)(lead.end > offset_time(time)) - 1;
    hand->found[loop->count] = own.row;
    other->found[loop->count] = lead.row | is_dead;
    if (walk == WALK_PAIR) {
        loop->starts[loop->count] = time;
        loop->ends[loop->count] = (Tick)offset_time((Tick)MIN(own.end, lead.end));
    }
    loop->count += (is_dead + 1) | (walk != WALK_PAIR && loop->is_outer);
    if (walk == WALK_NEWEST) return true;
    if (is_large) {
        const Lead *later = &newest_ahead(loop, walk, side, PREFETCH_DISTANCE / 2)[side];
        const Lead *sooner = &newest_ahead(loop, walk, side, PREFETCH_DISTANCE / 4)[side];
        __builtin_prefetch(follow(other, later, time));
        __builtin_prefetch(follow(other, follow(other, sooner, time), time));
    }
    const Lead *next = &other->older[lead.onward & ~is_dead];
    if (!UNLIKELY(next->end > offset_time(time))) return true;
    self->count = loop->count;
    self->pending = walk_on(self, side, own, *next, time);
    self->pending_side = side;
    loop->count = self->count;
    return !self->pending.end;
}

ALWAYS_INLINE bool arrive(TrailJoin *self, Loop *loop, Walk walk, size_t side, bool is_large) {
    if (is_large) __builtin_prefetch(newest_ahead(loop, walk, side, PREFETCH_DISTANCE), 1);
    Lead own = side || walk == WALK_PAIR ? keep(loop, walk, side) : (Lead){.row = (Row)loop->hands[0].at};
    bool goes_on = (side && walk != WALK_PAIR) || meet(self, loop, walk, side, own, is_large);
    loop->hands[side].at++;
    return goes_on;
}

ALWAYS_INLINE void find_pairs(TrailJoin *self, Walk walk, bool is_large) {
    Loop loop = {{hand_of(self, 0), hand_of(self, 1)},
                 (Lead *)self->newest.items,
                 self->starts ? self->starts->ints : NULL,
                 self->ends ? self->ends->ints : NULL,
                 self->count,
                 self->op.plan->join != JOIN_INNER};
    const Hand *left = &loop.hands[0], *right = &loop.hands[1];
    for (bool goes_on = true; goes_on;) {
        Tick next_left = left->at < left->count ? left->times[left->at] : TICK_MAX;
        while (goes_on && right->at < right->count && right->times[right->at] <= next_left)
            goes_on = arrive(self, &loop, walk, 1, is_large);
        goes_on = goes_on && left->at < left->count && arrive(self, &loop, walk, 0, is_large);
    }
    self->count = loop.count;
    self->sides[0].at = left->at;
    self->sides[1].at = right->at;
}

/* Whether the left rows in hand only probe rows that never end, of which no two have one key. */
static bool probes_unique_rows(const TrailJoin *self) {
    const Plan *plan = self->op.plan;
    return plan->probes && !self->sides[1].batch && plan->inputs[1].plan->duration == TICK_MAX &&
           (plan->join == JOIN_MARK || self->sides[1].rows.count == self->keys.keys.count);
}

/* That is the usual join to a table, and needs no times and no walk. */
static void look_up(TrailJoin *self) {
    Trails *left = &self->sides[0];
    const Lead *newest = (const Lead *)self->newest.items;
    const Slot *slots = left->slots;
    Row *restrict lefts = self->rows[0], *restrict rights = self->rows[1];
    Row is_outer = self->op.plan->join != JOIN_INNER;
    size_t count = self->count;
    for (size_t i = left->at, end = left->batch->count; i < end; i++) {
        __builtin_prefetch(&newest[slots[i + PREFETCH_DISTANCE]]);
        Row is_there = newest[slots[i]].end != 0;
        lefts[count] = (Row)i;
        rights[count] = newest[slots[i]].row | (is_there - 1);
        count += is_there | is_outer;
    }
    self->count = count;
    left->at = left->batch->count;
}

/* Each call is a loop of its own, with the choices made at compile time. */
static void merge_arrivals(TrailJoin *self) {
    const Plan *plan = self->op.plan;
    bool is_large = records_are_large(&self->newest);
    if (probes_unique_rows(self)) {
        look_up(self);
    } else if (plan->probes && plan->join == JOIN_MARK) {
        find_pairs(self, WALK_NEWEST, true);
    } else if (plan->probes) {
        is_large ? find_pairs(self, WALK_PROBE, true) : find_pairs(self, WALK_PROBE, false);
    } else {
        is_large ? find_pairs(self, WALK_PAIR, true) : find_pairs(self, WALK_PAIR, false);
    }
}

static void resume_walk(TrailJoin *self) {
    const Trails *side = &self->sides[self->pending_side];
    size_t at = side->at - 1;
    Lead own =
        is_kept(self, 0) ? (Lead){offset_time(side->ends->ints[at]), side->stored[at], 0} : (Lead){.row = (Row)at};
    self->pending = walk_on(self, self->pending_side, own, self->pending, side->batch->time->ints[at]);
}

static bool emit_pairs(Context *cx, TrailJoin *self) {
    Operator *op = &self->op;
    size_t count = self->count;
    AUTO_COLUMN Column *starts = MOVE(self->starts);
    AUTO_COLUMN Column *ends = MOVE(self->ends);
    if (count == 0) return true;
    AUTO_BATCH Batch *out = starts ? batch_new(cx, op->plan->columns.count, count)
                                   : operator_carry_rows(cx, op, self->sides[0].batch, self->rows[0], count);
    TRY(out);
    if (starts) {
        starts->length = ends->length = count;
        out->time = MOVE(starts);
        out->end = MOVE(ends);
        TRY(row_store_gather(cx, &self->sides[0].rows, self->rows[0], count, out->columns));
    }
    return join_fill_right(cx, op, &self->sides[1].rows, self->rows[1], out) && operator_emit(cx, op, MOVE(out));
}

static bool continue_pairing(Context *cx, TrailJoin *self) {
    /* A full batch from longer walks, and then one pair for each arrival. */
    size_t room = self->op.batch_rows + 1;
    for (const Trails *side = self->sides; side < self->sides + 2; side++)
        room += side->batch ? side->batch->count - side->at : 0;
    TRY(mem_grow(cx, &self->rows[0], room) && mem_grow(cx, &self->rows[1], room));
    if (is_kept(self, 0))
        TRY((self->starts = column_new(cx, TYPE(TIMESTAMP), room)) &&
            (self->ends = column_new(cx, TYPE(TIMESTAMP), room)));
    self->count = 0;
    if (self->pending.end) resume_walk(self);
    if (!self->pending.end) merge_arrivals(self);
    return emit_pairs(cx, self);
}

static bool trail_step(Context *cx, Operator *op) {
    TrailJoin *self = (TrailJoin *)op;
    if (!op->is_busy) TRY(take_input(cx, self));
    if (self->sides[0].batch || self->sides[1].batch) TRY(continue_pairing(cx, self));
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
            for (Lead lead = *newest_of(self, s, slot); lead.end > self->now; lead = side->older[lead.onward]) {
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
            Lead *newest = newest_of(self, s, entry.slot);
            side->older[entry.row + 1] = *newest;
            *newest = (Lead){offset_time(entry.time), entry.row, entry.row + 1};
            if (entry.time != TICK_MAX) TRY(expiry_push(cx, &side->expiry, (Held){entry.time, 1, entry.row}));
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
