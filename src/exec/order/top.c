/* Top-k of a relation. Each partition has its top in a tree and the rest in a heap, and after an instant's changes rows
 * move across the border until the top has the right size. So the work follows the changes, whatever k is. */
#include "base/pairing_heap.h"
#include "base/tree.h"
#include "exec/order/sort_keys.h"
#include "exec/state/timeline.h"

typedef struct Partition {
    uint32_t rows;
    Tree top;
    PairingHeap rest;
} Partition;

enum { IN_TOP = 1, SHOWN = 2 };

typedef struct Top {
    Operator op;
    KeyTable keys;
    Timeline timeline;
    SortKey *all_keys;
    const SortKey *order;
    Forest forest;
    PairingHeaps heaps;
    Partition *partitions;
    uint8_t *flags;  /* for each row */
    uint64_t *words; /* likewise: the leading word of its order */
    Vec(Row) moved;  /* in this instant */
    Vec(Step) steps;
    Vec(Tick) times;
} Top;

static int compare_rows(const void *owner, uint32_t a, uint32_t b) {
    const Top *self = owner;
    if (self->words[a] != self->words[b]) return self->words[a] < self->words[b] ? -1 : 1;
    if (a == b) return 0;
    int order = rows_compare(self->timeline.rows.columns, self->order, self->op.plan->inputs[0].operands.count, a, b);
    return order ? order : (a > b) - (a < b);
}

static bool top_init(Context *cx, Operator *op) {
    Top *self = (Top *)op;
    const PlanInput *input = &op->plan->inputs[0];
    TRY(self->all_keys = sort_keys_new(cx, op->plan));
    self->order = self->all_keys + input->keys.count;
    self->forest = (Forest){.compare = compare_rows, .owner = self};
    self->heaps = (PairingHeaps){.compare = compare_rows, .owner = self};
    ColumnRange all = {0, input->reads.count};
    TRY(input_init_keys(cx, input, input->carried, input->keys.count, &self->keys));
    return timeline_init(cx, &self->timeline,
                         (TimelineSpec){.input = input, .stored = all, .keys = &self->keys, .identity = all});
}

static void top_free(Operator *op) {
    Top *self = (Top *)op;
    key_table_free(&self->keys);
    timeline_free(&self->timeline);
    forest_free(&self->forest);
    pairing_heaps_free(&self->heaps);
    mem_free(self->all_keys);
    mem_free(self->partitions);
    mem_free(self->flags);
    mem_free(self->words);
    vec_free(&self->moved);
    vec_free(&self->steps);
    vec_free(&self->times);
}

static bool place(Context *cx, Top *self, Partition *partition, Row row, bool in_top) {
    if (in_top) {
        tree_add_copies(&self->forest, &partition->top, row, self->words[row], 1);
    } else {
        pairing_heap_insert(&self->heaps, &partition->rest, row);
    }
    self->flags[row] = (uint8_t)((self->flags[row] & SHOWN) | (in_top ? IN_TOP : 0));
    return vec_push(cx, &self->moved, row);
}

static void displace(Top *self, Partition *partition, Row row) {
    if (self->flags[row] & IN_TOP) {
        tree_remove_copy(&self->forest, &partition->top, row, self->words[row]);
    } else {
        pairing_heap_remove(&self->heaps, &partition->rest, row);
    }
    self->flags[row] &= SHOWN;
}

static bool ties_with_last_place(const Top *self, const Partition *partition, Row row) {
    Limit limit = self->op.plan->limit;
    if (!limit.tie_keys || !limit.count) return false;
    Row last = tree_at(&self->forest, partition->top, (size_t)limit.count - 1);
    return !rows_compare(self->timeline.rows.columns, self->order, limit.tie_keys, last, row);
}

static bool balance(Context *cx, Top *self, Partition *partition) {
    size_t wanted = (size_t)self->op.plan->limit.count;
    while (tree_size(&self->forest, partition->top) > wanted) {
        Row worst = tree_last(&self->forest, partition->top);
        if (ties_with_last_place(self, partition, worst)) break;
        displace(self, partition, worst);
        TRY(place(cx, self, partition, worst, false));
    }
    while (partition->rest) {
        Row best = pairing_heap_least(partition->rest);
        if (tree_size(&self->forest, partition->top) >= wanted && !ties_with_last_place(self, partition, best)) break;
        displace(self, partition, best);
        TRY(place(cx, self, partition, best, true));
    }
    return true;
}

static bool rows_never_leave(const Top *self) {
    return self->op.plan->inputs[0].plan->duration == TICK_MAX;
}

/* Where no row ever leaves, one that has missed the top can never reach it. */
static bool forget_rest(Context *cx, Top *self, Partition *partition) {
    while (partition->rest) {
        Row row = pairing_heap_least(partition->rest);
        displace(self, partition, row);
        partition->rows--;
        TRY(vec_push(cx, &self->timeline.retired, row));
    }
    return true;
}

static bool admit(Context *cx, Top *self, Partition *partition, Row row) {
    if (self->op.plan->inputs[0].operands.count)
        self->words[row] = row_leading_word(self->timeline.rows.columns[self->order->column], self->order, row);
    Row worst = partition->top ? tree_last(&self->forest, partition->top) : ROW_NONE;
    bool has_room = tree_size(&self->forest, partition->top) < (size_t)self->op.plan->limit.count;
    if (!has_room && worst != ROW_NONE && self->words[row] > self->words[worst] && rows_never_leave(self))
        return vec_push(cx, &self->timeline.retired, row);
    partition->rows++;
    bool in_top = (has_room && !partition->rest) || (worst != ROW_NONE && compare_rows(self, row, worst) < 0);
    return place(cx, self, partition, row, in_top);
}

static bool apply_instant(Context *cx, Top *self, const Step *steps, size_t count, Tick time) {
    self->moved.count = 0;
    for (const Step *step = steps; step < steps + count; step++) {
        Partition *partition = &self->partitions[step->slot];
        if (step->actions == STEP_REMOVE) {
            partition->rows--;
            displace(self, partition, step->row);
            TRY(vec_push(cx, &self->moved, step->row));
        } else {
            TRY(admit(cx, self, partition, step->row));
        }
    }
    for (const Step *step = steps; step < steps + count; step++) {
        Partition *partition = &self->partitions[step->slot];
        TRY(balance(cx, self, partition) && (!rows_never_leave(self) || forget_rest(cx, self, partition)));
    }
    FOR_EACH (row, self->moved) {
        uint8_t *flags = &self->flags[*row];
        if (*flags != IN_TOP && *flags != SHOWN) continue;
        TRY(vec_push(cx, &self->steps, (Step){0, *row, *flags == IN_TOP ? STEP_ADD : STEP_REMOVE}) &&
            vec_push(cx, &self->times, time));
        *flags ^= SHOWN;
    }
    return true;
}

static bool apply_schedule(Context *cx, Top *self) {
    const Schedule *schedule = &self->timeline.schedule;
    size_t rows = self->timeline.rows.limit;
    TRY(forest_reserve(cx, &self->forest, rows) && pairing_heaps_reserve(cx, &self->heaps, rows) &&
        mem_grow(cx, &self->flags, rows) && mem_grow(cx, &self->words, rows) &&
        mem_grow(cx, &self->partitions, self->keys.keys.limit));
    self->steps.count = self->times.count = 0;
    if (rows_never_leave(self)) self->timeline.open.count = 0;
    for (size_t first = 0, end; first < schedule->count; first = end) {
        end = instant_end(schedule->times, first, schedule->count);
        TRY(apply_instant(cx, self, schedule->steps + first, end - first, schedule->times[first]));
    }
    return key_table_sweep(cx, &self->keys, &self->partitions->rows, sizeof(Partition));
}

static bool top_step(Context *cx, Operator *op) {
    Top *self = (Top *)op;
    TRY(timeline_step(cx, &self->timeline, op, op->batch_rows) && apply_schedule(cx, self));
    Schedule changes = {self->steps.items, self->times.items, self->steps.count};
    return changes.count == 0 ||
           operator_emit(cx, op, timeline_changes(cx, &self->timeline, op, &changes, op->plan->inputs[0].carried));
}

static bool top_save(Context *cx, Operator *op, Saved *saved) {
    Top *self = (Top *)op;
    for (Slot slot = 0; rows_never_leave(self) && slot < self->keys.keys.limit; slot++) {
        Tree top = self->partitions[slot].top;
        for (size_t rank = 0; rank < tree_size(&self->forest, top); rank++) {
            TRY(vec_push(cx, &self->timeline.open, (Held){TICK_MAX, slot, tree_at(&self->forest, top, rank)}));
        }
    }
    return timeline_save(cx, &self->timeline, saved);
}

static bool top_restore(Context *cx, Operator *op, Saved *saved) {
    return timeline_restore(cx, &((Top *)op)->timeline, saved) && apply_schedule(cx, (Top *)op);
}

const OperatorClass top_class = {.size = sizeof(Top),
                                 .step = top_step,
                                 .init = top_init,
                                 .free = top_free,
                                 .save = top_save,
                                 .restore = top_restore};
