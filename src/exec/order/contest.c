#include "exec/order/contest.h"

enum { LEAST_ROWS = 64, ROWS_A_PLACE = 2 }; /* for which a contest saves more than it costs */

bool contest_init(Context *cx, Contest *contest, const PlanInput *input, SortKey key, size_t wanted) {
    *contest = (Contest){.keys_at = input->carried, .key = key, .wanted = wanted};
    return input_init_keys(cx, input, input->carried, input->keys.count, &contest->partitions);
}

void contest_free(Contest *contest) {
    key_table_free(&contest->partitions);
    column_release(contest->bars);
}

/* The keys of the rows in hand, as plain values that no store can change. */
typedef struct Entrants {
    const Column *column;
    const uint8_t *nulls;
    const Slot *slots; /* may be NULL against the bar of an only partition */
    size_t count;
    bool descending, nulls_first;
} Entrants;

ALWAYS_INLINE bool is_beyond(Storage storage, bool descending, const Column *a, Row a_row, const Column *b, Row b_row) {
    switch (storage) {
    case STORAGE_INT: return descending ? a->ints[a_row] < b->ints[b_row] : a->ints[a_row] > b->ints[b_row];
    case STORAGE_DOUBLE: {
        double left = descending ? b->doubles[b_row] : a->doubles[a_row];
        double right = descending ? a->doubles[a_row] : b->doubles[b_row];
        return left > right || (left != left && right == right);
    }
    default: {
        int order = values_compare(storage, (const Value *)a->values + a_row, (const Value *)b->values + b_row);
        return descending ? order < 0 : order > 0;
    }
    }
}

ALWAYS_INLINE bool is_worse(Storage storage, const Entrants *in, Row a, Row b) {
    if (in->nulls && (in->nulls[a] | in->nulls[b]))
        return in->nulls[a] != in->nulls[b] && in->nulls[a] != in->nulls_first;
    return is_beyond(storage, in->descending, in->column, a, in->column, b);
}

/* Each slot has a heap with its worst row first. A free place is ROW_NONE, and counts as worse than any row. */
ALWAYS_INLINE void fill_heaps(Storage storage, Entrants in, Row *heaps, size_t size) {
    for (Row row = 0; row < in.count; row++) {
        Row *heap = heaps + in.slots[row] * size;
        if (*heap != ROW_NONE && !is_worse(storage, &in, *heap, row)) continue;
        size_t at = 0;
        for (size_t child = 1; child < size; at = child, child = 2 * at + 1) {
            if (child + 1 < size && heap[child] != ROW_NONE)
                child += heap[child + 1] == ROW_NONE || is_worse(storage, &in, heap[child + 1], heap[child]);
            if (heap[child] != ROW_NONE && !is_worse(storage, &in, heap[child], row)) break;
            heap[at] = heap[child];
        }
        heap[at] = row;
    }
}

/* A bar that is NULL lets every row in, which is safe where it stands for a NULL key too. */
ALWAYS_INLINE void list_qualified(Storage storage, Entrants in, const Column *bars, Row *restrict rows, size_t *count) {
    size_t kept = 0;
    Row row = 0;
    if (!in.slots && !in.nulls && !bars->nulls) {
        const Column keys = {.values = in.column->values}, bar = {.values = bars->values};
        for (; row < in.count; row++) {
            if (UNLIKELY(!is_beyond(storage, in.descending, &keys, row, &bar, 0))) rows[kept++] = row;
        }
    }
    for (; row < in.count; row++) {
        Slot slot = in.slots ? in.slots[row] : 0;
        rows[kept] = row;
        if (slot == SLOT_NONE || column_is_null(bars, slot)) {
            kept++;
        } else {
            kept += in.nulls && in.nulls[row] ? in.nulls_first
                                              : !is_beyond(storage, in.descending, in.column, row, bars, slot);
        }
    }
    *count = kept;
}

static Entrants entrants_of(const Contest *contest, const Batch *batch, const Slot *slots) {
    const Column *column = batch->columns[contest->key.column];
    return (Entrants){column, column->nulls, slots, batch->count, contest->key.descending, contest->key.nulls_first};
}

static void qualify(const Contest *contest, Entrants in, Row *rows, size_t *count) {
    FOR_STORAGE(in.column->type, list_qualified, in, contest->bars, rows, count);
}

static bool set_bars(Context *cx, Contest *contest, Entrants in) {
    size_t partitions = contest->partitions.keys.limit, places = partitions * contest->wanted;
    AUTO_FREE Row *heaps = mem_alloc(cx, places * sizeof *heaps);
    TRY(heaps);
    for (size_t i = 0; i < places; i++) heaps[i] = ROW_NONE;
    FOR_STORAGE(in.column->type, fill_heaps, in, heaps, contest->wanted);
    for (size_t slot = 0; slot < partitions; slot++) heaps[slot] = heaps[slot * contest->wanted];
    return (contest->bars = column_gather_padded(cx, (Column *)in.column, heaps, partitions));
}

bool contest_hold(Context *cx, Contest *contest, const Batch *batch, size_t first, size_t end, Row *rows,
                  size_t *count) {
    contest_lower_bars(contest);
    *count = end - first;
    for (size_t i = first; i < end; i++) rows[i - first] = (Row)i;
    size_t most_places = *count / ROWS_A_PLACE;
    if (*count < LEAST_ROWS || !contest->wanted || contest->wanted > most_places) return true;
    AUTO_BATCH Batch *part = batch_slice(cx, batch, first, *count);
    AUTO_FREE Slot *slots = mem_alloc(cx, *count * sizeof *slots);
    key_table_clear(&contest->partitions);
    TRY(part && slots && key_table_intern(cx, &contest->partitions, part->columns + contest->keys_at, *count, slots));
    if (contest->partitions.keys.limit * contest->wanted > most_places) return true;
    Entrants in = entrants_of(contest, part, slots);
    TRY(set_bars(cx, contest, in));
    qualify(contest, in, rows, count);
    for (size_t i = 0; i < *count; i++) rows[i] += (Row)first;
    return true;
}

bool contest_qualify(Context *cx, Contest *contest, const Batch *batch, Row *rows, size_t *count) {
    AUTO_FREE Slot *slots = NULL;
    if (contest->partitions.keys.width) {
        TRY(slots = mem_alloc(cx, batch->count * sizeof *slots));
        TRY(key_table_find(cx, &contest->partitions, batch->columns + contest->keys_at, batch->count, slots));
    }
    qualify(contest, entrants_of(contest, batch, slots), rows, count);
    return true;
}
