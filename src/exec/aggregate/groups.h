/* What every aggregating operator has: a table of keys, and the state of each aggregate for each slot. */
#pragma once

#include "exec/operator.h"
#include "exec/state/expiry.h"

typedef struct Group {
    uint32_t rows; /* not zero while the group is in use */
    uint32_t mark; /* of the instant in which it was last given STEP_FINISH */
} Group;

typedef struct Groups {
    const Plan *plan;
    KeyTable keys;
    Vec(Aggregate *) aggregates;
    Records records; /* of their states, after any fields that the operator adds before groups_init */
    Group *of_slot;
    uint32_t mark;
    Slot *slots; /* of the last batch */
} Groups;

bool groups_init(Context *cx, Groups *groups, const Plan *plan, Removal removal);
void groups_free(Groups *groups);

/* Sets groups->slots. */
bool groups_intern(Context *cx, Groups *groups, const Batch *batch);
/* For when keys were interned by another hand. */
bool groups_fit(Context *cx, Groups *groups);
bool groups_sweep(Context *cx, Groups *groups);

/* Adds `actions` to the last step of each group in each instant, and tells how many those are.
 * Lists their slots in `marked`, which has room for one more than there are steps. */
size_t groups_mark_last(Groups *groups, Schedule *schedule, uint32_t actions, Slot *marked);
/* Sets one column of `results` for each aggregate. `arguments` is where those of the first aggregate start. */
bool groups_run(Context *cx, Groups *groups, Column *const *arguments, const Step *steps, size_t count, size_t finishes,
                Column **results);

/* Saves the groups in use with their counts, and lists them; the other does the reverse. */
bool groups_save(Context *cx, Groups *groups, Saved *saved, HeldRows *listed);
bool groups_restore(Context *cx, Groups *groups, Saved *saved, HeldRows *listed);
