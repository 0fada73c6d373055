/* An operator runs one node of a plan. Its step does a bounded piece of work on the rows that wait in its inlets,
 * emits what that gives, and moves its watermark. It never blocks, and the driver calls it until nothing happens. */
#pragma once

#include "exec/inlet.h"
#include "exec/pipeline.h"
#include "exec/state/saved.h"
#include "plan/plan.h"

typedef struct Operator Operator;

typedef struct OperatorClass {
    size_t size; /* of a struct that starts with an Operator, and is otherwise zero before `init` */
    bool (*step)(Context *cx, Operator *op);
    /* The rest may be NULL. `free` also runs after a failed `init`. `save` is not called while the operator is busy. */
    bool (*init)(Context *cx, Operator *op);
    void (*free)(Operator *op);
    bool (*save)(Context *cx, Operator *op, Saved *saved);
    bool (*restore)(Context *cx, Operator *op, Saved *saved);
    /* Where the plan recalls starts: whether something that began before `time` is still open. Asked again and again
     * with one time, once the watermark has reached it; *cleared starts at 0, and counts the slots known to have none.
     */
    bool (*holds_before)(const Operator *op, Tick time, size_t *cleared);
} OperatorClass;

/* Where an operator's rows go. */
typedef struct Outlet {
    Operator *reader; /* NULL for an output of the job */
    Inlet *inlet;
    size_t *columns; /* which of the operator's the reader wants, in its order */
    size_t width;
} Outlet;

struct Operator {
    const OperatorClass *class;
    const Plan *plan;
    const PipelineOptions *options;
    const Horizon *horizon;
    Cursor *cursor;                /* of a scan */
    const struct Slicing *slicing; /* of the operator that runs slices */
    size_t batch_rows;

    Inlet inlets[2];
    Tick watermark;  /* no row that it has yet to emit is before it; TICK_MAX when it is done */
    bool is_busy;    /* it has paused, and has more to emit without more input */
    bool has_worked; /* the step did something that neither its inlets nor its output show */

    const Job *job;
    Operator *inputs[2];
    size_t input_count;
    Vec(Outlet) outlets;
    uint64_t emitted;
};

/* The input to read next: the one whose watermark is lowest. */
size_t operator_lagging_input(const Operator *op);

/* The class that runs a node. */
const OperatorClass *operator_class(const Plan *plan);

/* Takes the batch, also on failure. A NULL batch is a failure that is already in cx->error. */
bool operator_emit(Context *cx, Operator *op, Batch *batch);
/* Emits rows as points at their ends, with valid_from and valid_to as its created columns. Takes `batch`.
 * The ends are all open, or none is. */
bool operator_emit_intervals(Context *cx, Operator *op, Batch *batch, Column *starts, Column *ends);
/* The next rows of its only input, for an operator that holds none back: the watermark moves past them. */
bool operator_take(Context *cx, Operator *op, Batch **batch);
/* The stamps and carried columns of a batch of its first input, with room for the columns that it creates. */
Batch *operator_carry(Context *cx, const Operator *op, const Batch *batch);
/* The same for some of the rows. */
Batch *operator_carry_rows(Context *cx, const Operator *op, const Batch *batch, const Row *rows, size_t count);
/* Where the index-th of a fixed list of created columns goes in an output batch, or NULL if nothing reads it. */
Column **operator_created(const Operator *op, Batch *out, unsigned index);
/* The whole instants that come next at its only input, and the time that they reach to. */
bool operator_take_instants(Context *cx, Operator *op, Batch **batch, Tick *reach);
/* A batch for `count` of the operator's output rows, with a `time` column to fill. */
Batch *operator_new_batch(Context *cx, const Operator *op, size_t count);

/* These give a store or a table the types of `count` of an input's columns, from `first` on. */
bool input_init_store(Context *cx, const PlanInput *input, size_t first, size_t count, RowStore *store);
bool input_init_keys(Context *cx, const PlanInput *input, size_t first, size_t count, KeyTable *keys);

/* Times as users see them: an open start or end is NULL. */
Column *column_of_bounds(Context *cx, Column *times);

/* Whether each of the ascending times is an instant of its own. */
bool are_distinct(const Tick *times, size_t count);

/* Where the instant that starts at row `first` ends. */
static inline size_t instant_end(const Tick *times, size_t first, size_t count) {
    if (first + 1 == count || times[first + 1] != times[first]) return first + 1;
    if (first + 2 == count || times[first + 2] != times[first]) return first + 2;
    return first + count_before(times + first, count - first, times[first] + 1);
}

extern const OperatorClass scan_class, follow_class, one_row_class, share_class, union_class, filter_class,
    compute_class, unnest_class, series_class, stamps_class, horizon_class, limit_class;
extern const OperatorClass lifetime_class, expand_class, changes_class, first_class, after_class;
extern const OperatorClass net_class, intervals_class, count_rows_class, number_changes_class, sort_class, top_class;
extern const OperatorClass instant_aggregate_class, snapshot_aggregate_class, session_aggregate_class, over_class;
extern const OperatorClass probe_join_class, pair_join_class, trail_join_class, latest_join_class;
