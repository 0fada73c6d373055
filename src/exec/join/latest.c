/* The join with the latest row of each key, which lies in that key's record. The left rows only probe; or the latest of
 * them is kept too, and a pair is given whenever either side changes. */
#include "column/records.h"
#include "exec/join/side.h"

enum { PREFETCH_DISTANCE = 24, HAS_LEFT = 1, HAS_RIGHT = 2 };

typedef struct LatestJoin {
    Operator op;
    KeyTable keys;
    Records records; /* each starts with a byte that tells which sides it has */
    Members members; /* the columns of the kept sides */
    Slot *slots[2];
    SlotVisit *visits[2];
    Row *picks;   /* for each result: its left row if that probes, and else its slot */
    Row *last_of; /* for each slot, its last result in an instant */
} LatestJoin;

static size_t first_kept(const Operator *op) {
    return op->plan->probes;
}

static bool latest_init(Context *cx, Operator *op) {
    LatestJoin *self = (LatestJoin *)op;
    const PlanInput *inputs = op->plan->inputs;
    records_add_field(&self->records, 1);
    AUTO_FREE Type *types = mem_alloc(cx, (inputs[0].carried + inputs[1].carried) * sizeof *types);
    size_t count = 0;
    TRY(types);
    for (size_t s = first_kept(op); s < 2; s++) {
        for (size_t c = 0; c < inputs[s].carried; c++) types[count++] = inputs[s].reads.items[c]->type;
    }
    return members_init(cx, &self->members, &self->records, types, count) &&
           input_init_keys(cx, &inputs[1], inputs[1].carried, inputs[1].keys.count, &self->keys);
}

static void latest_free(Operator *op) {
    LatestJoin *self = (LatestJoin *)op;
    members_free(&self->members);
    records_free(&self->records);
    key_table_free(&self->keys);
    for (size_t s = 0; s < 2; s++) {
        mem_free(self->slots[s]);
        mem_free(self->visits[s]);
    }
    mem_free(self->picks);
    mem_free(self->last_of);
}

/* Right rows first, so that a probe finds their keys. An unknown key gets the spare slot after the others. */
static bool find_slots(Context *cx, LatestJoin *self, Batch *const *batches) {
    for (size_t s = 2; s-- > 0;) {
        size_t count = batches[s] ? batches[s]->count : 0;
        TRY(mem_grow(cx, &self->slots[s], count + PREFETCH_DISTANCE));
        if (!count) continue;
        Slot *slots = self->slots[s], spare = (Slot)self->keys.keys.limit;
        Column *const *keys = batches[s]->columns + self->op.plan->inputs[s].carried;
        bool is_kept = s >= first_kept(&self->op);
        TRY((is_kept ? key_table_intern : key_table_find)(cx, &self->keys, keys, count, slots));
        for (size_t i = 0; !is_kept && i < count; i++) slots[i] = MIN(slots[i], spare);
    }
    return records_reserve(cx, &self->records, self->keys.keys.limit + 1);
}

/* The merge of two batches as plain values that stay in registers. */
typedef struct Merge {
    const Slot *left_slots, *right_slots;
    SlotVisit *restrict left_visits, *restrict right_visits;
    Row *restrict picks;
    int64_t *restrict notes; /* for each result: whether a probe has a partner, or else its time */
    char *records;
    size_t stride, left, right, count;
    unsigned is_outer;
} Merge;

ALWAYS_INLINE void visit_next(Merge *merge, bool is_right, Tick time, bool probes, bool is_large) {
    const Slot *slots = is_right ? merge->right_slots + merge->right : merge->left_slots + merge->left;
    if (is_large) __builtin_prefetch(merge->records + slots[PREFETCH_DISTANCE] * merge->stride, 1);
    Slot slot = *slots;
    Row place = (Row)merge->count;
    uint8_t *record = (uint8_t *)merge->records + slot * merge->stride;
    unsigned has = probes && is_right ? HAS_RIGHT : *record | (probes ? 0 : is_right ? HAS_RIGHT : HAS_LEFT);
    *merge->right_visits++ = (SlotVisit){slot, is_right ? (Row)merge->right : ROW_NONE, place};
    if (!probes) *merge->left_visits++ = (SlotVisit){slot, is_right ? ROW_NONE : (Row)merge->left, place};
    if (is_right || !probes) *record = (uint8_t)has;
    if (!is_right || !probes) {
        merge->picks[place] = probes ? (Row)merge->left : slot;
        merge->notes[place] = probes ? has / HAS_RIGHT : time;
        merge->count += probes ? has / HAS_RIGHT | merge->is_outer : has == (HAS_LEFT | HAS_RIGHT);
    }
    ++*(is_right ? &merge->right : &merge->left);
}

ALWAYS_INLINE size_t merge_visits(const LatestJoin *self, Batch *const *batches, int64_t *notes, bool probes,
                                  bool is_large) {
    Merge merge = {self->slots[0],      self->slots[1],       self->visits[0],
                   self->visits[1],     self->picks,          notes,
                   self->records.items, self->records.stride, .is_outer = self->op.plan->join != JOIN_INNER};
    size_t lefts = batches[0] ? batches[0]->count : 0, rights = batches[1] ? batches[1]->count : 0;
    const Tick *left_times = lefts ? batches[0]->time->ints : NULL,
               *right_times = rights ? batches[1]->time->ints : NULL;
    for (;;) {
        Tick left = merge.left < lefts ? left_times[merge.left] : TICK_MAX;
        while (merge.right < rights && right_times[merge.right] <= left)
            visit_next(&merge, true, right_times[merge.right], probes, is_large);
        if (merge.left == lefts) break;
        visit_next(&merge, false, left, probes, is_large);
    }
    return merge.count;
}

/* Each call is a loop of its own. Returns the number of results. */
static size_t plan_visits(const LatestJoin *self, Batch *const *batches, int64_t *notes) {
    bool is_large = records_are_large(&self->records);
    if (self->op.plan->probes)
        return is_large ? merge_visits(self, batches, notes, true, true)
                        : merge_visits(self, batches, notes, true, false);
    return is_large ? merge_visits(self, batches, notes, false, true)
                    : merge_visits(self, batches, notes, false, false);
}

/* Stores the rows of the kept sides, and reads each result's. */
static bool visit_members(Context *cx, LatestJoin *self, Batch *const *batches, size_t visits, size_t count,
                          Column **out) {
    Member *member = self->members.items;
    for (size_t s = first_kept(&self->op); s < 2; s++) {
        for (size_t c = 0; c < self->op.plan->inputs[s].carried; c++) {
            TRY(*out++ = member_visit(cx, member++, &self->records, self->visits[s], visits,
                                      batches[s] ? batches[s]->columns[c] : NULL, count));
        }
    }
    return true;
}

static bool emit_probes(Context *cx, LatestJoin *self, const Batch *left, Batch *found, Column *matches) {
    const Plan *plan = self->op.plan;
    AUTO_BATCH Batch *out = operator_carry_rows(cx, &self->op, left, self->picks, found->count);
    TRY(out);
    Column **to = out->columns + plan->inputs[0].carried;
    if (plan->join == JOIN_MARK) *to = column_retain(matches);
    for (size_t c = 0; plan->join != JOIN_MARK && c < found->width; c++) {
        to[c] = MOVE(found->columns[c]);
        for (size_t i = 0; plan->join == JOIN_LEFT && i < found->count; i++) {
            if (!matches->ints[i]) column_nulls(to[c])[i] = 1;
        }
    }
    return operator_emit(cx, &self->op, MOVE(out));
}

/* Of a key's pairs within one instant, only the last holds. */
static bool emit_pairs(Context *cx, LatestJoin *self, Batch *found, Column *times) {
    size_t count = found->count, kept = 0;
    found->time = column_retain(times);
    TRY(found->diff = column_repeat(cx, TYPE(BIGINT), &(Value){.integer = 1}, count));
    if (are_distinct(times->ints, count)) return operator_emit(cx, &self->op, batch_extend(cx, found, 0));
    TRY(mem_grow(cx, &self->last_of, self->keys.keys.limit));
    Row *picks = self->picks, *last_of = self->last_of;
    for (size_t first = 0, end; first < count; first = end) {
        end = instant_end(times->ints, first, count);
        for (size_t i = first; i < end; i++) last_of[picks[i]] = (Row)i;
        for (size_t i = first; i < end; i++) {
            bool is_last = last_of[picks[i]] == i;
            picks[kept] = (Row)i;
            kept += is_last;
        }
    }
    return operator_emit(cx, &self->op, batch_gather(cx, found, picks, kept));
}

static bool join_batches(Context *cx, LatestJoin *self, Batch *const *batches) {
    bool probes = self->op.plan->probes;
    size_t visits = (batches[0] ? batches[0]->count : 0) + (batches[1] ? batches[1]->count : 0);
    if (visits == 0) return true;
    AUTO_COLUMN Column *notes = column_new(cx, probes ? TYPE(BOOLEAN) : TYPE(TIMESTAMP), visits);
    TRY(notes && find_slots(cx, self, batches) && mem_grow(cx, &self->picks, visits));
    for (size_t s = first_kept(&self->op); s < 2; s++) TRY(mem_grow(cx, &self->visits[s], visits));
    notes->length = plan_visits(self, batches, notes->ints);
    AUTO_BATCH Batch *found = batch_new(cx, self->members.count, notes->length);
    TRY(found && visit_members(cx, self, batches, visits, found->count, found->columns));
    if (found->count == 0) return true;
    return probes ? emit_probes(cx, self, batches[0], found, notes) : emit_pairs(cx, self, found, notes);
}

static bool latest_step(Context *cx, Operator *op) {
    LatestJoin *self = (LatestJoin *)op;
    size_t most = records_pace(&self->records, op->batch_rows);
    AUTO_BATCH Batch *left = NULL;
    AUTO_BATCH Batch *right = NULL;
    if (op->plan->probes) {
        TRY(inlets_take_merged(cx, &op->inlets[1], &op->inlets[0], most, &right, &left));
        op->watermark = inlet_frontier(&op->inlets[0]);
    } else {
        Tick left_reach = inlet_reach(&op->inlets[0], most), right_reach = inlet_reach(&op->inlets[1], most);
        op->watermark = MIN(left_reach, right_reach);
        TRY(inlet_take_before(cx, &op->inlets[0], op->watermark, &left) &&
            inlet_take_before(cx, &op->inlets[1], op->watermark, &right));
    }
    return join_drop_null_keys(cx, op->plan, &right) && join_batches(cx, self, (Batch *[]){left, right});
}

static bool latest_save(Context *cx, Operator *op, Saved *saved) {
    LatestJoin *self = (LatestJoin *)op;
    size_t count = self->keys.keys.limit;
    AUTO_FREE Held *keys = mem_alloc(cx, count * sizeof *keys);
    TRY(keys && mem_grow(cx, &self->picks, count));
    for (Slot slot = 0; slot < count; slot++)
        keys[slot] = (Held){self->records.items[slot * self->records.stride], self->picks[slot] = slot, 0};
    TRY(saved_put_rows(cx, saved, &self->keys, NULL, keys, count));
    FOR_EACH (member, self->members)
        TRY(saved_put_column(cx, saved, member_read(cx, member, &self->records, self->picks, count)));
    return true;
}

static bool latest_restore(Context *cx, Operator *op, Saved *saved) {
    LatestJoin *self = (LatestJoin *)op;
    AUTO_VEC HeldRows keys = {0};
    TRY(saved_take_rows(cx, saved, &self->keys, NULL, &keys) && mem_grow(cx, &self->picks, keys.count));
    TRY(records_reserve(cx, &self->records, self->keys.keys.limit + 1));
    for (size_t i = 0; i < keys.count; i++) {
        self->picks[i] = keys.items[i].slot;
        self->records.items[self->picks[i] * self->records.stride] = (char)keys.items[i].time;
    }
    FOR_EACH (member, self->members)
        TRY(member_write(cx, member, &self->records, self->picks, saved_take_column(saved), keys.count));
    return true;
}

const OperatorClass latest_join_class = {.size = sizeof(LatestJoin),
                                         .step = latest_step,
                                         .init = latest_init,
                                         .free = latest_free,
                                         .save = latest_save,
                                         .restore = latest_restore};
