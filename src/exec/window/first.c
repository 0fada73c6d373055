/* FIRST WITHIN: an event that passes keeps its partition quiet for a time. */
#include "exec/operator.h"

typedef struct First {
    Operator op;
    KeyTable keys;
    Tick *quiet_until; /* for each slot, while it is quiet */
    uint32_t *is_quiet;
} First;

static bool first_init(Context *cx, Operator *op) {
    const PlanInput *input = &op->plan->inputs[0];
    return input_init_keys(cx, input, input->carried, input->keys.count, &((First *)op)->keys);
}

static void first_free(Operator *op) {
    First *self = (First *)op;
    key_table_free(&self->keys);
    mem_free(self->quiet_until);
    mem_free(self->is_quiet);
}

static bool fit_slots(Context *cx, First *self) {
    return mem_grow(cx, &self->quiet_until, self->keys.keys.limit) &&
           mem_grow(cx, &self->is_quiet, self->keys.keys.limit);
}

static bool forget_awake(Context *cx, First *self, Tick now) {
    if (!key_table_sweep_is_due(&self->keys)) return true;
    for (size_t slot = 0; slot < self->keys.keys.limit; slot++) self->is_quiet[slot] &= self->quiet_until[slot] > now;
    return key_table_sweep(cx, &self->keys, self->is_quiet, sizeof *self->is_quiet);
}

static bool first_step(Context *cx, Operator *op) {
    First *self = (First *)op;
    AUTO_BATCH Batch *batch = NULL;
    TRY(operator_take(cx, op, &batch));
    if (!batch) return true;
    const Tick *times = batch->time->ints;
    AUTO_FREE Slot *slots = mem_alloc(cx, 2 * batch->count * sizeof *slots);
    TRY(slots && forget_awake(cx, self, times[0]));
    TRY(key_table_intern(cx, &self->keys, batch->columns + op->plan->inputs[0].carried, batch->count, slots) &&
        fit_slots(cx, self));
    Row *rows = slots + batch->count;
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        if (self->is_quiet[slots[i]] && self->quiet_until[slots[i]] > times[i]) continue;
        self->is_quiet[slots[i]] = 1;
        self->quiet_until[slots[i]] = tick_add(times[i], op->plan->amount);
        rows[count++] = (Row)i;
    }
    return operator_emit(cx, op, operator_carry_rows(cx, op, batch, rows, count));
}

static bool first_save(Context *cx, Operator *op, Saved *saved) {
    First *self = (First *)op;
    AUTO_VEC HeldRows quiet = {0};
    for (Slot slot = 0; slot < self->keys.keys.limit; slot++) {
        if (self->is_quiet[slot]) TRY(vec_push(cx, &quiet, (Held){self->quiet_until[slot], slot, 0}));
    }
    return saved_put_rows(cx, saved, &self->keys, NULL, quiet.items, quiet.count);
}

static bool first_restore(Context *cx, Operator *op, Saved *saved) {
    First *self = (First *)op;
    AUTO_VEC HeldRows quiet = {0};
    TRY(saved_take_rows(cx, saved, &self->keys, NULL, &quiet) && fit_slots(cx, self));
    FOR_EACH (entry, quiet) {
        self->is_quiet[entry->slot] = 1;
        self->quiet_until[entry->slot] = entry->time;
    }
    return true;
}

const OperatorClass first_class = {.size = sizeof(First),
                                   .step = first_step,
                                   .init = first_init,
                                   .free = first_free,
                                   .save = first_save,
                                   .restore = first_restore};
