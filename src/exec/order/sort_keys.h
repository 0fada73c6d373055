/* The order of PLAN_SORT and PLAN_TOP, as keys over the columns that they read. */
#pragma once

#include "exec/operator.h"

/* The partition's keys ascending, then the operands; for mem_free. */
static inline SortKey *sort_keys_new(Context *cx, const Plan *plan) {
    const PlanInput *input = &plan->inputs[0];
    SortKey *keys = mem_alloc(cx, (input->keys.count + input->operands.count) * sizeof *keys);
    TRY(keys);
    for (size_t i = 0; i < input->keys.count; i++) keys[i] = (SortKey){.column = input->carried + i};
    for (size_t i = 0; i < input->operands.count; i++) {
        keys[input->keys.count + i] = plan->sort[i];
        keys[input->keys.count + i].column += operands_at(input);
    }
    return keys;
}
