/* DISTINCT: counts the copies of each value in each slot, and lets a value reach the family only when its first
 * copy comes and when its last copy goes. */
#pragma once

#include "expr/aggregate/family.h"

typedef struct Distinct Distinct;

/* Sets aggregate->distinct, also on failure. */
bool distinct_init(Context *cx, Aggregate *aggregate, Removal removal);
void distinct_free(Distinct *distinct);
bool distinct_reserve(Context *cx, Distinct *distinct, size_t limit);
bool distinct_run(Context *cx, Aggregate *aggregate, Column *const *args, Work work);
bool distinct_save(Context *cx, Aggregate *aggregate, Slot slot, Bytes *out);
bool distinct_restore(Context *cx, Aggregate *aggregate, const Column *saved, const Slot *slots, size_t count);
