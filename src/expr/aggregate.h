/* Aggregate functions. Each is defined once, as add, remove, merge and finish over an array of states indexed by
 * slot, and serves snapshots, windows, sessions and OVER alike. A row whose first argument is NULL is passed over. */
#pragma once

#include "column/records.h"

typedef struct AggregateFunction AggregateFunction;

/* What the state must be ready for, which decides how much of it there is. */
typedef enum Removal {
    REMOVAL_NEVER,
    REMOVAL_IN_ORDER, /* the rows of a slot leave in the order they came */
    REMOVAL_ANY,
} Removal;

typedef struct AggregateCall {
    const AggregateFunction *function;
    Type args[2];     /* arg_min and arg_max take (key, value): the value may be NULL, and on a tie the least wins,
                       * with NULL last */
    size_t arg_count; /* 0 for count(*) */
    Type result;
    double fraction; /* of quantile */
    bool distinct;
    /* Set these three on copies of a resolved call, and leave its other fields as they are. */
    bool is_total;       /* there will only ever be one slot */
    bool gives_partial;  /* finishing gives the slot's state, as one value of aggregate_partial_type */
    bool takes_partials; /* the one argument is a column of such states, which are merged in and taken out */
    Span span;
} AggregateCall;

/* NULL, and no error, if the name is no aggregate. `first` and `last` are the planner's, as arg_min and arg_max. */
const AggregateFunction *aggregate_find(const char *name);
const char *aggregate_name(const AggregateFunction *function);
/* The name of the index-th aggregate, or NULL past the last. */
const char *aggregate_name_at(size_t index);
/* Whether SQL gives it a constant second argument, which goes in `fraction` and not in `args`. */
bool aggregate_takes_fraction(const AggregateFunction *function);
/* Checks `args` and sets `result`. May change `args` to the types that the caller must cast to. */
bool aggregate_resolve(Context *cx, AggregateCall *call);
/* Whether its partial states are small, so that aggregating in two steps pays: no DISTINCT and no quantiles. */
bool aggregate_merges(const AggregateCall *call);
Type aggregate_partial_type(const AggregateCall *call);
/* The function whose partials this one takes: sum for avg, min for bool_and. */
const AggregateFunction *aggregate_partial_of(const AggregateFunction *function);
/* Whether partials can be taken out even of a state made for REMOVAL_NEVER. Those of min and its like cannot. */
bool aggregate_subtracts(const AggregateCall *call);
/* Whether it is 0 over no rows. The others are NULL. */
bool aggregate_counts(const AggregateCall *call);

/* What a step does to its slot, in this order. It has at most one of ADD and REMOVE. */
enum { STEP_ADD = 1, STEP_REMOVE = 2, STEP_FINISH = 4, STEP_CLEAR = 8 };

typedef struct Step {
    Slot slot;
    Row row; /* of the arguments; valid only with ADD or REMOVE */
    uint32_t actions;
} Step;

typedef struct Aggregate Aggregate;

Aggregate *aggregate_new(Context *cx, const AggregateCall *call, Removal removal);
void aggregate_free(Aggregate *aggregate);
/* Before it has any slots: its states will be a field of these records, which outlive it. */
void aggregate_share(Aggregate *aggregate, Records *records);
/* Makes the slots below `limit` exist. A new slot is empty, and so is one whose rows have all been removed. */
bool aggregate_reserve(Context *cx, Aggregate *aggregate, size_t limit);

/* Runs the steps in order, and returns one row for each of the `finishes` steps that have STEP_FINISH.
 * It keeps no pointer into `args`, which may be NULL if no step has a row. After a failure, only free it. */
Column *aggregate_run(Context *cx, Aggregate *aggregate, Column *const *args, const Step *steps, size_t count,
                      size_t finishes);
/* Adds row i of `args` to slots[i]: the same as a run of STEP_ADD, with less to read. */
bool aggregate_add(Context *cx, Aggregate *aggregate, Column *const *args, const Slot *slots, size_t count);

/* The whole state of each slot as one TEXT value, with no slot number, hash or pointer in it. */
Column *aggregate_save(Context *cx, Aggregate *aggregate, const Slot *slots, size_t count);
/* Puts saved states into empty slots of an aggregate of the same call and removal. */
bool aggregate_restore(Context *cx, Aggregate *aggregate, const Column *saved, const Slot *slots, size_t count);
