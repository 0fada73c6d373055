#include "expr/aggregate/distinct.h"

enum { PAIR_SLOT, PAIR_VALUE, PAIR_WIDTH };

/* A slot's pairs that have copies form a list, whose links are one more than a pair's number. */
typedef struct Pair {
    int64_t copies;
    uint32_t previous, next; /* the first pair's `previous` is FIRST, so it is zero only outside a list */
} Pair;

#define FIRST UINT32_MAX

struct Distinct {
    KeyTable table; /* numbers the pairs of slot and value */
    Pair *pairs;
    uint32_t *firsts; /* by slot */
    Row *rows;        /* scratch, like the next two */
    Slot *numbers;
    Step *steps;
};

bool distinct_init(Context *cx, Aggregate *aggregate) {
    TRY(aggregate->distinct = mem_zalloc(cx, sizeof *aggregate->distinct));
    return key_table_init(cx, &aggregate->distinct->table, (Type[]){TYPE(BIGINT), aggregate->call.args[0]}, PAIR_WIDTH);
}

void distinct_free(Distinct *distinct) {
    if (!distinct) return;
    key_table_free(&distinct->table);
    mem_free(distinct->pairs);
    mem_free(distinct->firsts);
    mem_free(distinct->rows);
    mem_free(distinct->numbers);
    mem_free(distinct->steps);
    mem_free(distinct);
}

bool distinct_reserve(Context *cx, Distinct *distinct, size_t limit) {
    return mem_grow(cx, &distinct->firsts, limit);
}

/* Whether the pair came or went. */
static bool change_pair(Distinct *distinct, Slot slot, Slot number, int64_t copies) {
    Pair *pairs = distinct->pairs, *pair = &pairs[number];
    uint32_t *first = &distinct->firsts[slot];
    if (pair->copies == 0) {
        *pair = (Pair){copies, FIRST, *first};
        if (*first) pairs[*first - 1].previous = number + 1;
        *first = number + 1;
        return true;
    }
    pair->copies += copies;
    if (pair->copies) return false;
    *(pair->previous == FIRST ? first : &pairs[pair->previous - 1].next) = pair->next;
    if (pair->next) pairs[pair->next - 1].previous = pair->previous;
    *pair = (Pair){0};
    return true;
}

static void clear_slot(Distinct *distinct, Slot slot) {
    for (uint32_t link = distinct->firsts[slot], next; link; link = next) {
        next = distinct->pairs[link - 1].next;
        distinct->pairs[link - 1] = (Pair){0};
    }
    distinct->firsts[slot] = 0;
}

static bool intern(Context *cx, Distinct *distinct, Column *slots, Column *values, size_t count) {
    TRY(mem_grow(cx, &distinct->numbers, count));
    TRY(key_table_intern(cx, &distinct->table, (Column *[]){slots, values}, count, distinct->numbers));
    return mem_grow(cx, &distinct->pairs, distinct->table.keys.limit);
}

/* Copies the work to distinct->steps, without the NULL rows, and numbers the pairs of the rows that remain. */
static bool number_pairs(Context *cx, Aggregate *aggregate, Column *const *args, const Work *work) {
    Distinct *distinct = aggregate->distinct;
    AUTO_COLUMN Column *slots = column_new(cx, TYPE(BIGINT), work->count);
    TRY(slots && mem_grow(cx, &distinct->steps, work->count) && mem_grow(cx, &distinct->rows, work->count));
    size_t count = 0;
    for (size_t i = 0; i < work->count; i++) {
        Step step = work->steps ? work->steps[i] : (Step){work->slots[i], (Row)i, STEP_ADD};
        if ((step.actions & STEP_CHANGE) && !column_is_null(args[0], step.row)) {
            slots->ints[count] = step.slot;
            distinct->rows[count++] = step.row;
        } else {
            step.actions &= ~(uint32_t)STEP_CHANGE;
        }
        distinct->steps[i] = step;
    }
    if (count == 0) return true;
    AUTO_COLUMN Column *values = column_gather(cx, args[0], distinct->rows, count);
    TRY(values);
    /* The two zeros are one value, and 0.0 stands for it whichever comes first. */
    for (size_t i = 0; aggregate->storage == STORAGE_DOUBLE && i < count; i++) values->doubles[i] += 0.0;
    return intern(cx, distinct, slots, values, count);
}

/* The family reads each value from the table, so that it takes out the very value that it was given. */
static bool run_family(Context *cx, Aggregate *aggregate, size_t count, Column *out) {
    Distinct *distinct = aggregate->distinct;
    Work work = {.steps = distinct->steps, .count = count, .out = out};
    return family_run(cx, aggregate, &distinct->table.keys.columns[PAIR_VALUE], work);
}

bool distinct_run(Context *cx, Aggregate *aggregate, Column *const *args, Work work) {
    Distinct *distinct = aggregate->distinct;
    TRY(number_pairs(cx, aggregate, args, &work));
    size_t kept = 0;
    for (size_t i = 0, numbered = 0; i < work.count; i++) {
        Step step = distinct->steps[i];
        if (step.actions & STEP_CHANGE) {
            step.row = distinct->numbers[numbered++];
            if (!change_pair(distinct, step.slot, step.row, step_sign(step.actions)))
                step.actions &= ~(uint32_t)STEP_CHANGE;
        }
        if (step.actions & STEP_CLEAR) clear_slot(distinct, step.slot);
        distinct->steps[kept] = step;
        kept += step.actions != 0;
    }
    AUTO_COLUMN Column *unused = work.out ? NULL : column_new(cx, aggregate->call.result, 1);
    TRY(work.out || unused);
    TRY(run_family(cx, aggregate, kept, work.out ? work.out : unused));
    return !distinct->pairs || key_table_sweep(cx, &distinct->table, &distinct->pairs->previous, sizeof(Pair));
}

bool distinct_save(Context *cx, Aggregate *aggregate, Slot slot, Bytes *out) {
    const Distinct *distinct = aggregate->distinct;
    for (uint32_t link = distinct->firsts[slot]; link; link = distinct->pairs[link - 1].next) {
        Value value = column_value(distinct->table.keys.columns[PAIR_VALUE], link - 1);
        TRY(PACK(cx, out, distinct->pairs[link - 1].copies) && pack_value(cx, out, aggregate->storage, &value));
    }
    return true;
}

typedef struct SavedPair {
    Value value;
    int64_t copies;
    Slot slot;
} SavedPair;

static bool restore_pairs(Context *cx, Aggregate *aggregate, const SavedPair *saved, size_t count) {
    Distinct *distinct = aggregate->distinct;
    Type type = aggregate->call.args[0];
    AUTO_COLUMN Column *slots = column_new(cx, TYPE(BIGINT), count);
    AUTO_COLUMN Column *values = column_new(cx, type, count);
    AUTO_COLUMN Column *unused = column_new(cx, aggregate->call.result, 1);
    TRY(slots && values && unused && mem_grow(cx, &distinct->steps, count));
    for (size_t i = 0; i < count; i++) {
        slots->ints[i] = saved[i].slot;
        memcpy((char *)values->values + i * type_width(type), &saved[i].value, type_width(type));
    }
    TRY(intern(cx, distinct, slots, values, count));
    for (size_t i = 0; i < count; i++) {
        change_pair(distinct, saved[i].slot, distinct->numbers[i], saved[i].copies);
        distinct->steps[i] = (Step){saved[i].slot, distinct->numbers[i], STEP_ADD};
    }
    return run_family(cx, aggregate, count, unused);
}

bool distinct_restore(Context *cx, Aggregate *aggregate, const Column *saved, const Slot *slots, size_t count) {
    AUTO_VEC Vec(SavedPair) pairs = {0};
    for (size_t i = 0; i < count; i++) {
        for (Unpacker in = unpacker_of(&saved->texts[i]); in.left;) {
            SavedPair pair = {.slot = slots[i]};
            TRY(UNPACK(cx, &in, pair.copies) && unpack_value(cx, &in, aggregate->storage, &pair.value));
            TRY(vec_push(cx, &pairs, pair));
            if (pairs.count < BATCH_ROWS) continue;
            TRY(restore_pairs(cx, aggregate, pairs.items, pairs.count));
            pairs.count = 0;
        }
    }
    return pairs.count == 0 || restore_pairs(cx, aggregate, pairs.items, pairs.count);
}
