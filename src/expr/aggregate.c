/* An aggregate's array of states, and the calls that hand work to its family. */
#include "expr/aggregate.h"

#include "expr/aggregate/distinct.h"
#include "expr/aggregate/entry.h"

Aggregate *aggregate_new(Context *cx, const AggregateCall *call, Removal removal) {
    Aggregate *aggregate = mem_zalloc(cx, sizeof *aggregate);
    TRY(aggregate);
    /* A value leaves with its last copy, which is not in the order of the first copies. */
    if (call->distinct && removal == REMOVAL_IN_ORDER) removal = REMOVAL_ANY;
    aggregate->call = *call;
    aggregate->family = aggregate_family(call, removal);
    aggregate->storage = type_storage(call->args[0]);
    Operation operation = call->function->operation;
    bool is_packed = operation == OPERATION_EXTREME ? call->function->has_value : operation != OPERATION_COUNT;
    aggregate->takes_packed = is_packed && call->takes_partials;
    aggregate->gives_packed = is_packed && call->gives_partial;
    entries_init(aggregate);
    aggregate_share(aggregate, &aggregate->own_records);
    if (call->distinct && !distinct_init(cx, aggregate, removal)) {
        aggregate_free(aggregate);
        return NULL;
    }
    return aggregate;
}

void aggregate_free(Aggregate *aggregate) {
    if (!aggregate) return;
    distinct_free(aggregate->distinct);
    forest_free(&aggregate->multisets.forest);
    mem_free(aggregate->multisets.entries);
    vec_free(&aggregate->packed);
    pool_free(&aggregate->pool);
    records_free(&aggregate->own_records);
    mem_free(aggregate);
}

void aggregate_share(Aggregate *aggregate, Records *records) {
    aggregate->records = records;
    aggregate->offset = records_add_field(records, aggregate->family->state_size);
}

bool aggregate_reserve(Context *cx, Aggregate *aggregate, size_t limit) {
    if (aggregate->distinct) TRY(distinct_reserve(cx, aggregate->distinct, limit));
    return records_reserve(cx, aggregate->records, limit);
}

bool family_run(Context *cx, Aggregate *aggregate, Column *const *args, Work work) {
    work.args = args;
    if (args && (aggregate->call.arg_count || aggregate->call.takes_partials) && args[0]) {
        work.values = args[0]->values;
        work.nulls = args[0]->nulls;
    }
    work.states = aggregate->records->items + aggregate->offset;
    work.stride = aggregate->records->stride;
    work.has_one_slot = !work.steps && aggregate->records->limit == 1;
    if (records_are_large(aggregate->records)) {
        for (size_t i = 0; i < MIN(work.count, PREFETCH_AHEAD); i++)
            __builtin_prefetch(work_state(&work, work.steps ? work.steps[i].slot : work.slots[i]), 1);
        work.prefetch_limit = work.count - MIN(work.count, PREFETCH_AHEAD);
    }
    return aggregate->family->run(cx, aggregate, &work);
}

static bool run(Context *cx, Aggregate *aggregate, Column *const *args, Work work) {
    if (work.count == 0) return true;
    return aggregate->distinct ? distinct_run(cx, aggregate, args, work) : family_run(cx, aggregate, args, work);
}

Column *aggregate_run(Context *cx, Aggregate *aggregate, Column *const *args, const Step *steps, size_t count,
                      size_t finishes) {
    const AggregateCall *call = &aggregate->call;
    AUTO_COLUMN Column *out =
        column_new(cx, call->gives_partial ? aggregate_partial_type(call) : call->result, finishes + 1);
    TRY(out);
    out->length = finishes;
    TRY(run(cx, aggregate, args, (Work){.steps = steps, .count = count, .out = out}));
    return MOVE(out);
}

bool aggregate_add(Context *cx, Aggregate *aggregate, Column *const *args, const Slot *slots, size_t count) {
    return run(cx, aggregate, args, (Work){.slots = slots, .count = count});
}

static bool emit_bytes(Context *cx, Bytes *bytes, Column *out, size_t at) {
    size_t size = bytes->count;
    bytes->count = 0;
    if (size > UINT32_MAX) FAIL(cx, WEIR_ERROR_MEMORY, "the state of one group is over 4 GB, which cannot be saved");
    return column_set_text(cx, out, at, bytes->items, size);
}

bool family_emit_packed(Context *cx, Aggregate *aggregate, Column *out, size_t at) {
    return aggregate->packed.count ? emit_bytes(cx, &aggregate->packed, out, at) : emit_null(out, at);
}

bool family_merge_text(Context *cx, Aggregate *aggregate, void *state, const Text *text, int sign) {
    for (Unpacker in = unpacker_of(text); in.left;) TRY(aggregate->family->merge(cx, aggregate, state, &in, sign));
    return true;
}

static void *state_at(const Aggregate *aggregate, Slot slot) {
    return aggregate->records->items + slot * aggregate->records->stride + aggregate->offset;
}

Column *aggregate_save(Context *cx, Aggregate *aggregate, const Slot *slots, size_t count) {
    AUTO_COLUMN Column *saved = column_new(cx, TYPE(TEXT), count);
    AUTO_VEC Bytes bytes = {0};
    TRY(saved);
    for (size_t i = 0; i < count; i++) {
        TRY(aggregate->distinct ? distinct_save(cx, aggregate, slots[i], &bytes)
                                : aggregate->family->save(cx, aggregate, state_at(aggregate, slots[i]), &bytes));
        TRY(emit_bytes(cx, &bytes, saved, i));
    }
    return MOVE(saved);
}

bool aggregate_restore(Context *cx, Aggregate *aggregate, const Column *saved, const Slot *slots, size_t count) {
    if (aggregate->distinct) return distinct_restore(cx, aggregate, saved, slots, count);
    for (size_t i = 0; i < count; i++) {
        TRY(family_merge_text(cx, aggregate, state_at(aggregate, slots[i]), &saved->texts[i], 1));
    }
    return true;
}
