#include "exec/aggregate/groups.h"

bool groups_init(Context *cx, Groups *groups, const Plan *plan, Removal removal) {
    const PlanInput *input = &plan->inputs[0];
    groups->plan = plan;
    TRY(input_init_keys(cx, input, input->carried, input->keys.count, &groups->keys));
    TRY(vec_reserve(cx, &groups->aggregates, plan->aggregates.count));
    FOR_EACH (planned, plan->aggregates) {
        AggregateCall call = planned->call;
        call.is_total = input->keys.count == 0;
        Aggregate *aggregate = aggregate_new(cx, &call, removal);
        TRY(aggregate && vec_push(cx, &groups->aggregates, aggregate));
        aggregate_share(aggregate, &groups->records);
    }
    return groups_fit(cx, groups);
}

void groups_free(Groups *groups) {
    key_table_free(&groups->keys);
    FOR_EACH (aggregate, groups->aggregates) aggregate_free(*aggregate);
    vec_free(&groups->aggregates);
    records_free(&groups->records);
    mem_free(groups->of_slot);
    mem_free(groups->slots);
}

bool groups_fit(Context *cx, Groups *groups) {
    size_t limit = groups->keys.keys.limit;
    FOR_EACH (aggregate, groups->aggregates) TRY(aggregate_reserve(cx, *aggregate, limit));
    return records_reserve(cx, &groups->records, limit) && mem_grow(cx, &groups->of_slot, limit);
}

bool groups_intern(Context *cx, Groups *groups, const Batch *batch) {
    Column *const *keys = batch->columns + groups->plan->inputs[0].carried;
    return mem_grow(cx, &groups->slots, batch->count) &&
           key_table_intern(cx, &groups->keys, keys, batch->count, groups->slots) && groups_fit(cx, groups);
}

bool groups_sweep(Context *cx, Groups *groups) {
    return key_table_sweep(cx, &groups->keys, &groups->of_slot->rows, sizeof(Group));
}

static uint32_t next_mark(Groups *groups) {
    if (++groups->mark) return groups->mark;
    for (size_t slot = 0; slot < mem_size(groups->of_slot) / sizeof(Group); slot++) groups->of_slot[slot].mark = 0;
    return ++groups->mark;
}

size_t groups_mark_last(Groups *groups, Schedule *schedule, uint32_t actions, Slot *restrict marked) {
    Step *steps = schedule->steps;
    size_t count = schedule->count, found = 0;
    if (are_distinct(schedule->times, count)) {
        for (size_t i = 0; i < count; i++) {
            steps[i].actions |= actions;
            marked[i] = steps[i].slot;
        }
        return count;
    }
    for (size_t first = 0, end; first < count; first = end) {
        end = instant_end(schedule->times, first, count);
        if (end - first == 1) {
            steps[first].actions |= actions;
            continue;
        }
        uint32_t mark = next_mark(groups);
        for (size_t i = end; i-- > first;) {
            Group *group = &groups->of_slot[steps[i].slot];
            steps[i].actions |= actions & -(uint32_t)(group->mark != mark);
            group->mark = mark;
        }
    }
    for (size_t i = 0; i < count; i++) {
        marked[found] = steps[i].slot;
        found += (steps[i].actions & actions) != 0;
    }
    return found;
}

bool groups_run(Context *cx, Groups *groups, Column *const *arguments, const Step *steps, size_t count, size_t finishes,
                Column **results) {
    for (size_t a = 0; a < groups->aggregates.count; a++) {
        TRY(results[a] = aggregate_run(cx, groups->aggregates.items[a], arguments, steps, count, finishes));
        if (arguments) arguments += plan_argument_count(&groups->plan->aggregates.items[a]);
    }
    return true;
}

static Slot *slots_of(Context *cx, const HeldRows *listed) {
    Slot *slots = mem_alloc(cx, listed->count * sizeof *slots);
    for (size_t i = 0; slots && i < listed->count; i++) slots[i] = listed->items[i].slot;
    return slots;
}

bool groups_save(Context *cx, Groups *groups, Saved *saved, HeldRows *listed) {
    for (Slot slot = 0; slot < groups->keys.keys.limit; slot++) {
        if (groups->of_slot[slot].rows) TRY(vec_push(cx, listed, (Held){groups->of_slot[slot].rows, slot, slot}));
    }
    AUTO_FREE Slot *slots = slots_of(cx, listed);
    TRY(slots && saved_put_rows(cx, saved, &groups->keys, NULL, listed->items, listed->count));
    FOR_EACH (aggregate, groups->aggregates)
        TRY(saved_put_column(cx, saved, aggregate_save(cx, *aggregate, slots, listed->count)));
    return true;
}

bool groups_restore(Context *cx, Groups *groups, Saved *saved, HeldRows *listed) {
    TRY(saved_take_rows(cx, saved, &groups->keys, NULL, listed) && groups_fit(cx, groups));
    FOR_EACH (entry, *listed) {
        groups->of_slot[entry->slot].rows = (uint32_t)entry->time;
        entry->row = entry->slot;
    }
    AUTO_FREE Slot *slots = slots_of(cx, listed);
    TRY(slots);
    FOR_EACH (aggregate, groups->aggregates)
        TRY(aggregate_restore(cx, *aggregate, saved_take_column(saved), slots, listed->count));
    return true;
}
