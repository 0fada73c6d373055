#include "exec/state/timeline.h"

enum { PREFETCH_DISTANCE = 16 };

/* A row under a ROWS window. One that has expired still counts towards its partition's rows. */
typedef struct Stay {
    Tick end;
    Slot partition;
    enum { GONE, ARRIVING, ALIVE, EXPIRED } state;
} Stay;

bool timeline_init(Context *cx, Timeline *timeline, TimelineSpec spec) {
    timeline->spec = spec;
    TRY(input_init_store(cx, spec.input, spec.stored.first, spec.stored.count, &timeline->rows));
    if (!spec.input->rows.count && spec.input->plan->kind != KIND_RELATION) return true;
    timeline->identity = spec.keys_identify ? spec.keys : &timeline->own_identity;
    return spec.keys_identify ||
           input_init_keys(cx, spec.input, spec.identity.first, spec.identity.count, timeline->identity);
}

void timeline_free(Timeline *timeline) {
    row_store_free(&timeline->rows);
    schedule_free(&timeline->schedule);
    mem_free(timeline->notes);
    mem_free(timeline->arrived);
    mem_free(timeline->slots);
    mem_free(timeline->identity_slots);
    vec_free(&timeline->retired);
    expiry_free(&timeline->expiry);
    vec_free(&timeline->open);
    key_table_free(&timeline->own_identity);
    chains_free(&timeline->by_identity);
    mem_free(timeline->stays);
    mem_free(timeline->slot_of_row);
}

Tick timeline_reach(const Timeline *timeline, const Inlet *inlet, size_t most) {
    Tick arrivals = inlet_reach(inlet, most), ends = expiry_reach(&timeline->expiry, most);
    return MIN(arrivals, ends);
}

static bool has_two_tables(const Timeline *timeline) {
    return timeline->identity && timeline->spec.keys && !timeline->spec.keys_identify;
}

/* Grows the arrays that have an item for each row or identity. */
static bool fit_arrays(Context *cx, Timeline *timeline) {
    size_t rows = timeline->rows.limit;
    if (timeline->spec.has_notes) TRY(mem_grow(cx, &timeline->notes, rows));
    if (timeline->spec.input->rows.count) TRY(mem_grow(cx, &timeline->stays, rows));
    if (has_two_tables(timeline)) TRY(mem_grow(cx, &timeline->slot_of_row, rows));
    return !timeline->identity || chains_reserve(cx, &timeline->by_identity, timeline->identity->keys.limit, rows);
}

static bool schedule_events(Context *cx, Timeline *timeline, const Batch *batch, Tick limit) {
    Arrivals arrivals = {.slots = timeline->slots, .rows = timeline->arrived};
    if (batch) {
        arrivals.times = batch->time->ints;
        arrivals.ends = batch->end ? batch->end->ints : NULL;
        arrivals.duration = batch->duration;
        arrivals.count = batch->count;
        TRY(row_store_add_lazily(cx, &timeline->rows, batch, timeline->spec.stored.first, timeline->arrived));
    }
    const Held *due;
    size_t count;
    TRY(fit_arrays(cx, timeline) && expiry_push_arrivals(cx, &timeline->expiry, &arrivals) &&
        expiry_take(cx, &timeline->expiry, limit, &due, &count));
    TRY(schedule_merge(cx, &timeline->schedule, due, count, &arrivals, STEP_ADD) &&
        vec_reserve(cx, &timeline->retired, timeline->schedule.count));
    Row *restrict retired = timeline->retired.items;
    for (size_t i = 0, end = count; i < end; i++) retired[i] = due[i].row;
    bool may_be_open = batch && (batch->end || batch_end(batch, batch->count - 1) == TICK_MAX);
    for (size_t i = 0; may_be_open && i < batch->count; i++) {
        if (batch_end(batch, i) != TICK_MAX) continue;
        if (timeline->spec.forgets_open) {
            retired[count++] = timeline->arrived[i];
        } else {
            TRY(vec_push(cx, &timeline->open, (Held){TICK_MAX, timeline->slots[i], timeline->arrived[i]}));
        }
    }
    timeline->retired.count = count;
    return true;
}

/* Stores the rows that come, and sets `arrived` for those. */
static bool store_insertions(Context *cx, Timeline *timeline, const Batch *batch) {
    AUTO_FREE Row *from = mem_alloc(cx, 2 * batch->count * sizeof *from);
    TRY(from);
    Row *rows = from + batch->count;
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        from[count] = (Row)i;
        count += batch->diff->ints[i] > 0;
    }
    TRY(row_store_allocate(cx, &timeline->rows, count, rows) && fit_arrays(cx, timeline));
    for (size_t i = 0; i < count; i++) timeline->arrived[from[i]] = rows[i];
    return row_store_write(cx, &timeline->rows, rows, batch->columns + timeline->spec.stored.first, from, count);
}

static bool schedule_changes(Context *cx, Timeline *timeline, const Batch *batch, const Slot *identities) {
    TRY(schedule_reset(cx, &timeline->schedule, batch ? batch->count : 0));
    if (!batch) return true;
    TRY(store_insertions(cx, timeline, batch) && vec_reserve(cx, &timeline->retired, batch->count));
    const Tick *times = batch->time->ints;
    const int64_t *diffs = batch->diff->ints;
    Chains *chains = &timeline->by_identity;
    for (size_t first = 0, end; first < batch->count; first = end) {
        end = instant_end(times, first, batch->count);
        for (size_t i = first; i < end; i++) {
            if (i + PREFETCH_DISTANCE < batch->count)
                __builtin_prefetch(&chains->of_slot[identities[i + PREFETCH_DISTANCE]]);
            if (diffs[i] > 0) continue;
            if (!chains->of_slot[identities[i]].count) FAIL(cx, WEIR_ERROR_INTERNAL, "a row left that never came");
            Row row = chains_pop(chains, identities[i]);
            timeline->retired.items[timeline->retired.count++] = row;
            schedule_add(&timeline->schedule, times[i], (Step){timeline->slots[i], row, STEP_REMOVE});
        }
        for (size_t i = first; i < end; i++) {
            if (diffs[i] < 0) continue;
            chains_append(chains, identities[i], timeline->arrived[i]);
            if (timeline->slot_of_row) timeline->slot_of_row[timeline->arrived[i]] = timeline->slots[i];
            schedule_add(&timeline->schedule, times[i], (Step){timeline->slots[i], timeline->arrived[i], STEP_ADD});
        }
    }
    return true;
}

/* For a row in its partition's chain. Where nothing expires, a stay is only kept up during its own instant. */
static inline bool has_shown(const Timeline *timeline, Row row) {
    return timeline->spec.input->rows.keeps_ends ? timeline->stays[row].state == ALIVE
                                                 : timeline->stays[row].state != ARRIVING;
}

static inline void evict_oldest(Timeline *timeline, Slot partition, Tick time) {
    Row row = chains_pop(&timeline->by_identity, partition);
    if (has_shown(timeline, row)) schedule_add(&timeline->schedule, time, (Step){partition, row, STEP_REMOVE});
    timeline->stays[row].state = GONE;
    timeline->retired.items[timeline->retired.count++] = row;
}

static void expire(Timeline *timeline, Held entry) {
    /* An evicted row leaves its entry behind, and its number may have a new owner. */
    Stay *stay = &timeline->stays[entry.row];
    if (stay->state != ALIVE || stay->end != entry.time) return;
    stay->state = EXPIRED;
    schedule_add(&timeline->schedule, entry.time, (Step){stay->partition, entry.row, STEP_REMOVE});
    const Chain *chain = &timeline->by_identity.of_slot[stay->partition];
    while (chain->count && timeline->stays[chain->oldest].state == EXPIRED)
        evict_oldest(timeline, stay->partition, entry.time);
}

/* Rows [first, end) are one instant. One that is evicted within it never shows. */
static void admit_instant(Timeline *timeline, const Batch *batch, const Slot *partitions, size_t first, size_t end) {
    const PlanInput *input = timeline->spec.input;
    const Column *clears = input->rows.has_clears ? batch->columns[operands_at(input)] : NULL;
    const Chain *chains = timeline->by_identity.of_slot;
    Tick time = batch->time->ints[first];
    for (size_t i = first; i < end; i++) {
        Row row = timeline->arrived[i];
        Slot partition = partitions[i];
        if (i + PREFETCH_DISTANCE < batch->count) __builtin_prefetch(&chains[partitions[i + PREFETCH_DISTANCE]]);
        if (chains[partition].count >= input->rows.count) evict_oldest(timeline, partition, time);
        timeline->stays[row] = (Stay){input->rows.keeps_ends ? batch_end(batch, i) : TICK_MAX, partition, ARRIVING};
        chains_append(&timeline->by_identity, partition, row);
        while (clears && clears->ints[i] && !column_is_null(clears, i) && chains[partition].count)
            evict_oldest(timeline, partition, time);
    }
    for (size_t i = first; i < end; i++) {
        Stay *stay = &timeline->stays[timeline->arrived[i]];
        if (stay->state != ARRIVING) continue;
        stay->state = stay->end > time ? ALIVE : EXPIRED;
        if (stay->state == ALIVE)
            schedule_add(&timeline->schedule, time, (Step){partitions[i], timeline->arrived[i], STEP_ADD});
    }
}

/* ROWS 1 at times that all differ, which is the usual way to keep the latest row of each key. */
static void replace_rows(Timeline *timeline, const Batch *batch, const Slot *partitions) {
    Chain *chains = timeline->by_identity.of_slot;
    Step *restrict steps = timeline->schedule.steps;
    Tick *restrict times = timeline->schedule.times;
    Row *restrict retired = timeline->retired.items;
    const Row *arrived = timeline->arrived;
    const Tick *starts = batch->time->ints;
    size_t left = 0, count = batch->count;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(&chains[partitions[MIN(i + PREFETCH_DISTANCE, count - 1)]]);
        Chain before = chains[partitions[i]];
        chains[partitions[i]] = (Chain){1, arrived[i]};
        times[i + left] = starts[i];
        steps[i + left] = (Step){partitions[i], retired[left] = before.oldest, STEP_REMOVE};
        left += before.count;
        times[i + left] = starts[i];
        steps[i + left] = (Step){partitions[i], arrived[i], STEP_ADD};
    }
    timeline->schedule.count = count + left;
    timeline->retired.count = left;
}

static bool schedule_rows(Context *cx, Timeline *timeline, const Batch *batch, const Slot *partitions, Tick limit) {
    RowsRule rule = timeline->spec.input->rows;
    size_t count = batch ? batch->count : 0, due_count, expired = 0;
    if (batch) TRY(row_store_add_lazily(cx, &timeline->rows, batch, timeline->spec.stored.first, timeline->arrived));
    for (size_t i = 0; rule.keeps_ends && i < count; i++) {
        Held entry = {batch_end(batch, i), partitions[i], timeline->arrived[i]};
        if (entry.time != TICK_MAX) TRY(expiry_push(cx, &timeline->expiry, entry));
    }
    const Held *due;
    TRY(fit_arrays(cx, timeline) && expiry_take(cx, &timeline->expiry, limit, &due, &due_count));
    size_t most_leaving = rule.keeps_ends || rule.has_clears ? timeline->rows.count : count;
    TRY(schedule_reset(cx, &timeline->schedule, count + most_leaving) &&
        vec_reserve(cx, &timeline->retired, most_leaving));
    if (batch && rule.count == 1 && !rule.keeps_ends && !rule.has_clears && are_distinct(batch->time->ints, count)) {
        replace_rows(timeline, batch, partitions);
        return true;
    }
    for (size_t first = 0, end; first < count; first = end) {
        end = instant_end(batch->time->ints, first, count);
        while (expired < due_count && due[expired].time <= batch->time->ints[first]) expire(timeline, due[expired++]);
        admit_instant(timeline, batch, partitions, first, end);
    }
    while (expired < due_count) expire(timeline, due[expired++]);
    return true;
}

bool timeline_advance(Context *cx, Timeline *timeline, const Batch *batch, Tick limit) {
    const TimelineSpec *spec = &timeline->spec;
    size_t count = batch ? batch->count : 0;
    TRY(row_store_release(cx, &timeline->rows, timeline->retired.items, timeline->retired.count));
    timeline->retired.count = 0;
    TRY(row_store_settle(cx, &timeline->rows));
    TRY(mem_grow(cx, &timeline->arrived, count) && mem_grow(cx, &timeline->slots, count));
    if (batch && spec->keys)
        TRY(key_table_intern(cx, spec->keys, batch->columns + spec->input->carried, count, timeline->slots));
    if (!timeline->identity) return schedule_events(cx, timeline, batch, limit);

    const Slot *identities = timeline->slots;
    if (batch && !spec->keys_identify) {
        TRY(chains_sweep(cx, &timeline->by_identity, timeline->identity) &&
            mem_grow(cx, &timeline->identity_slots, count));
        TRY(key_table_intern(cx, timeline->identity, batch->columns + spec->identity.first, count,
                             timeline->identity_slots));
        identities = timeline->identity_slots;
    }
    if (spec->input->rows.count) return schedule_rows(cx, timeline, batch, identities, limit);
    return schedule_changes(cx, timeline, batch, identities);
}

bool timeline_step(Context *cx, Timeline *timeline, Operator *op, size_t most) {
    AUTO_BATCH Batch *batch = NULL;
    op->watermark = timeline_reach(timeline, &op->inlets[0], most);
    return inlet_take_before(cx, &op->inlets[0], op->watermark, &batch) &&
           timeline_advance(cx, timeline, batch, op->watermark);
}

Batch *timeline_changes(Context *cx, const Timeline *timeline, const Operator *op, const Schedule *schedule,
                        size_t width) {
    AUTO_BATCH Batch *out = operator_new_batch(cx, op, schedule->count);
    AUTO_FREE Row *rows = mem_alloc(cx, schedule->count * sizeof *rows);
    TRY(out && rows);
    for (size_t i = 0; i < schedule->count; i++) {
        rows[i] = schedule->steps[i].row;
        out->time->ints[i] = schedule->times[i];
        out->diff->ints[i] = schedule->steps[i].actions == STEP_ADD ? 1 : -1;
    }
    for (size_t c = 0; c < width; c++)
        TRY(out->columns[c] = column_gather(cx, timeline->rows.columns[c], rows, out->count));
    return MOVE(out);
}

/* An entry's time is the row's end, or TICK_MIN for one that has expired under ROWS. */
static bool list_rows(Context *cx, const Timeline *timeline, HeldRows *rows) {
    if (!timeline->identity) {
        FOR_EACH (entry, timeline->open) TRY(vec_push(cx, rows, *entry));
        return expiry_list(cx, &timeline->expiry, rows);
    }
    TRY(chains_list(cx, &timeline->by_identity, timeline->identity->keys.limit, rows));
    FOR_EACH (entry, *rows) {
        const Stay *stay = timeline->spec.input->rows.keeps_ends ? &timeline->stays[entry->row] : NULL;
        entry->time = !stay ? TICK_MAX : stay->state == ALIVE ? stay->end : TICK_MIN;
    }
    return true;
}

bool timeline_save(Context *cx, const Timeline *timeline, Saved *saved) {
    AUTO_VEC HeldRows rows = {0};
    const KeyTable *table = timeline->identity ? timeline->identity : timeline->spec.keys;
    TRY(list_rows(cx, timeline, &rows) && saved_put_rows(cx, saved, table, &timeline->rows, rows.items, rows.count));
    if (timeline->spec.has_notes) TRY(saved_put_notes(cx, saved, timeline->notes, &rows));
    if (!has_two_tables(timeline)) return true;
    FOR_EACH (entry, rows) entry->slot = timeline->slot_of_row[entry->row];
    return saved_put_rows(cx, saved, timeline->spec.keys, NULL, rows.items, rows.count);
}

bool timeline_restore(Context *cx, Timeline *timeline, Saved *saved) {
    AUTO_VEC HeldRows rows = {0};
    AUTO_VEC HeldRows keyed = {0};
    KeyTable *table = timeline->identity ? timeline->identity : timeline->spec.keys;
    TRY(saved_take_rows(cx, saved, table, &timeline->rows, &rows) && fit_arrays(cx, timeline));
    if (timeline->spec.has_notes) saved_take_notes(saved, timeline->notes, &rows);
    if (has_two_tables(timeline)) TRY(saved_take_rows(cx, saved, timeline->spec.keys, NULL, &keyed));
    TRY(schedule_reset(cx, &timeline->schedule, rows.count));
    for (size_t i = 0; i < rows.count; i++) {
        Held entry = rows.items[i];
        if (timeline->identity) chains_append(&timeline->by_identity, entry.slot, entry.row);
        if (timeline->stays)
            timeline->stays[entry.row] = (Stay){entry.time, entry.slot, entry.time == TICK_MIN ? EXPIRED : ALIVE};
        if (entry.time == TICK_MIN) continue;
        if (entry.time != TICK_MAX) {
            TRY(expiry_push(cx, &timeline->expiry, entry));
        } else if (!timeline->identity) {
            TRY(vec_push(cx, &timeline->open, entry));
        }
        if (keyed.count) entry.slot = timeline->slot_of_row[entry.row] = keyed.items[i].slot;
        schedule_add(&timeline->schedule, TICK_MIN, (Step){entry.slot, entry.row, STEP_ADD});
    }
    return true;
}
