#include "expr/aggregate/distinct.h"

enum { PREFETCH_DISTANCE = 16 };

/* A slot's pairs that have copies form a list, whose links are one more than a pair's number. */
#define LAST UINT32_MAX

/* What a pair needs only where rows leave. */
typedef struct Tally {
    int64_t copies;
    uint32_t previous; /* 0 for the first */
} Tally;

struct Distinct {
    KeyTable table;   /* numbers the pairs of slot and value; a total has only the values */
    uint32_t *nexts;  /* by pair: LAST at the end of a list, and 0 outside one */
    Tally *tallies;   /* by pair */
    uint32_t *firsts; /* by slot */
    bool has_removal;
    Row *rows, *places; /* scratch, like the next two: each value's row, and its step */
    Slot *numbers;
    Step *steps;
};

bool distinct_init(Context *cx, Aggregate *aggregate, Removal removal) {
    TRY(aggregate->distinct = mem_zalloc(cx, sizeof *aggregate->distinct));
    aggregate->distinct->has_removal = removal != REMOVAL_NEVER;
    Type types[] = {TYPE(BIGINT), aggregate->call.args[0]};
    size_t unused = aggregate->call.is_total;
    return key_table_init(cx, &aggregate->distinct->table, types + unused, 2 - unused);
}

void distinct_free(Distinct *distinct) {
    if (!distinct) return;
    key_table_free(&distinct->table);
    mem_free(distinct->nexts);
    mem_free(distinct->tallies);
    mem_free(distinct->firsts);
    mem_free(distinct->rows);
    mem_free(distinct->places);
    mem_free(distinct->numbers);
    mem_free(distinct->steps);
    mem_free(distinct);
}

bool distinct_reserve(Context *cx, Distinct *distinct, size_t limit) {
    return mem_grow(cx, &distinct->firsts, limit);
}

static Column **values_of(const Distinct *distinct) {
    return &distinct->table.keys.columns[distinct->table.keys.width - 1];
}

/* Whether the pair came. */
ALWAYS_INLINE bool list_pair(Distinct *distinct, Slot slot, Slot number) {
    if (distinct->nexts[number]) return false;
    uint32_t *first = &distinct->firsts[slot];
    distinct->nexts[number] = *first ? *first : LAST;
    *first = number + 1;
    return true;
}

/* Whether the pair came or went. */
static bool tally_pair(Distinct *distinct, Slot slot, Slot number, int64_t copies) {
    Tally *tallies = distinct->tallies, *tally = &tallies[number];
    uint32_t first = distinct->firsts[slot], next = distinct->nexts[number];
    if (list_pair(distinct, slot, number)) {
        *tally = (Tally){copies, 0};
        if (first) tallies[first - 1].previous = number + 1;
        return true;
    }
    tally->copies += copies;
    if (tally->copies) return false;
    if (tally->previous) {
        distinct->nexts[tally->previous - 1] = next;
    } else {
        distinct->firsts[slot] = next == LAST ? 0 : next;
    }
    if (next != LAST) tallies[next - 1].previous = tally->previous;
    distinct->nexts[number] = 0;
    return true;
}

ALWAYS_INLINE bool change_pair(Distinct *distinct, Slot slot, Slot number, int64_t copies) {
    return distinct->has_removal ? tally_pair(distinct, slot, number, copies) : list_pair(distinct, slot, number);
}

static void clear_slot(Distinct *distinct, Slot slot) {
    for (uint32_t link = distinct->firsts[slot], next; link && link != LAST; link = next) {
        next = distinct->nexts[link - 1];
        distinct->nexts[link - 1] = 0;
    }
    distinct->firsts[slot] = 0;
}

static bool intern(Context *cx, Distinct *distinct, Column *slots, Column *values, size_t count) {
    Column *columns[] = {slots, values};
    TRY(mem_grow(cx, &distinct->numbers, count + PREFETCH_DISTANCE));
    TRY(key_table_intern(cx, &distinct->table, columns + 2 - distinct->table.keys.width, count, distinct->numbers));
    size_t limit = distinct->table.keys.limit;
    return mem_grow(cx, &distinct->nexts, limit) && (!distinct->has_removal || mem_grow(cx, &distinct->tallies, limit));
}

/* Copies the work to distinct->steps with no rows, and numbers the pairs of the `count` rows that are not NULL. */
static bool number_pairs(Context *cx, Aggregate *aggregate, Column *const *args, const Work *work, size_t *count) {
    Distinct *distinct = aggregate->distinct;
    size_t room = work->count + 1, found = 0;
    AUTO_COLUMN Column *slots = column_new(cx, TYPE(BIGINT), room);
    TRY(slots && mem_grow(cx, &distinct->steps, room) && mem_grow(cx, &distinct->rows, room) &&
        mem_grow(cx, &distinct->places, room));
    const uint8_t *nulls = args ? args[0]->nulls : NULL;
    Step *restrict steps = distinct->steps;
    Row *restrict rows = distinct->rows, *restrict places = distinct->places;
    int64_t *restrict slot_of = slots->ints;
    for (size_t i = 0, end = work->count; i < end; i++) {
        Step step = work->steps ? work->steps[i] : (Step){work->slots[i], (Row)i, STEP_ADD};
        steps[i] = (Step){step.slot, 0, step.actions & ~(uint32_t)STEP_CHANGE};
        slot_of[found] = step.slot;
        rows[found] = step.row;
        places[found] = (Row)i;
        if (step.actions & STEP_CHANGE) found += !nulls || !nulls[step.row];
    }
    *count = args ? found : 0;
    if (*count == 0) return true;
    AUTO_COLUMN Column *values = column_gather(cx, args[0], rows, found);
    TRY(values);
    /* The two zeros are one value, and 0.0 stands for it whichever comes first. */
    for (size_t i = 0; aggregate->storage == STORAGE_DOUBLE && i < found; i++) values->doubles[i] += 0.0;
    return intern(cx, distinct, slots, values, found);
}

/* The family reads each value from the table, so that it takes out the very value that it was given. */
static bool run_family(Context *cx, Aggregate *aggregate, size_t count, Column *out) {
    Distinct *distinct = aggregate->distinct;
    Work work = {.steps = distinct->steps, .count = count, .out = out};
    return family_run(cx, aggregate, values_of(distinct), work);
}

/* Clears the slots that the steps from *done up to `end` clear. */
static void clear_slots(Distinct *distinct, size_t *done, size_t end) {
    for (; *done < end; ++*done) {
        if (distinct->steps[*done].actions & STEP_CLEAR) clear_slot(distinct, distinct->steps[*done].slot);
    }
}

/* Gives its row back to each step whose pair comes or goes. */
static void pass_changes(Distinct *distinct, const Work *work, size_t count) {
    uint32_t actions = 0;
    for (size_t i = 0; work->steps && i < work->count; i++) actions |= work->steps[i].actions;
    size_t done = actions & STEP_CLEAR ? 0 : work->count;
    for (size_t i = 0; i < count; i++) {
        size_t place = distinct->places[i];
        if (UNLIKELY(done < place)) clear_slots(distinct, &done, place);
        __builtin_prefetch(&distinct->nexts[distinct->numbers[i + PREFETCH_DISTANCE]]);
        Step *step = &distinct->steps[place];
        uint32_t change = work->steps ? work->steps[place].actions & STEP_CHANGE : STEP_ADD;
        step->row = distinct->numbers[i];
        if (change_pair(distinct, step->slot, step->row, step_sign(change))) step->actions |= change;
    }
    clear_slots(distinct, &done, work->count);
}

bool distinct_run(Context *cx, Aggregate *aggregate, Column *const *args, Work work) {
    Distinct *distinct = aggregate->distinct;
    size_t count, kept = 0;
    TRY(number_pairs(cx, aggregate, args, &work, &count));
    pass_changes(distinct, &work, count);
    Step *steps = distinct->steps;
    for (size_t i = 0; i < work.count; i++) {
        steps[kept] = steps[i];
        kept += steps[i].actions != 0;
    }
    AUTO_COLUMN Column *unused = work.out ? NULL : column_new(cx, aggregate->call.result, 1);
    TRY(work.out || unused);
    TRY(run_family(cx, aggregate, kept, work.out ? work.out : unused));
    return !distinct->nexts || key_table_sweep(cx, &distinct->table, distinct->nexts, sizeof *distinct->nexts);
}

bool distinct_save(Context *cx, Aggregate *aggregate, Slot slot, Bytes *out) {
    const Distinct *distinct = aggregate->distinct;
    for (uint32_t link = distinct->firsts[slot]; link && link != LAST; link = distinct->nexts[link - 1]) {
        Value value = column_value(*values_of(distinct), link - 1);
        int64_t copies = distinct->has_removal ? distinct->tallies[link - 1].copies : 1;
        TRY(PACK(cx, out, copies) && pack_value(cx, out, aggregate->storage, &value));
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
