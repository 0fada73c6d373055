/* Stores the rows of one input while they are alive, and tells their comings and goings as a schedule.
 * That is the same whether the input is events, changes, or events under a ROWS window, so an operator that
 * keeps rows is written once for all three. */
#pragma once

#include "exec/operator.h"
#include "exec/state/chains.h"
#include "exec/state/expiry.h"

/* Some of an input's columns. */
typedef struct ColumnRange {
    size_t first, count;
} ColumnRange;

typedef struct TimelineSpec {
    const PlanInput *input;
    ColumnRange stored;
    /* The operator's table of the input's keys, whose slots the steps then have; or NULL. */
    KeyTable *keys;
    /* What a removal must share with the row that it ends, or the partition of a ROWS window... */
    ColumnRange identity;
    bool keys_identify; /* ...unless that is the keys */
    bool forgets_open;  /* the operator does not read a row after its STEP_ADD unless it ends */
    bool has_notes;
} TimelineSpec;

typedef struct Timeline {
    TimelineSpec spec;
    RowStore rows;
    Schedule schedule;
    int64_t *notes; /* for each row, one value of the operator's that is saved with it */
    Row *arrived;   /* where each row of the last batch is stored, if it came */

    Slot *slots, *identity_slots;
    Vec(Row) retired;
    Expiry expiry;
    HeldRows open; /* events that never end */
    KeyTable own_identity;
    KeyTable *identity; /* NULL for plain events */
    Chains by_identity;
    struct Stay *stays; /* under ROWS, for each row */
    Slot *slot_of_row;
} Timeline;

bool timeline_init(Context *cx, Timeline *timeline, TimelineSpec spec);
void timeline_free(Timeline *timeline);

/* How far one call of timeline_advance should go. */
Tick timeline_reach(const Timeline *timeline, const Inlet *inlet, size_t most);
/* Schedules all that happens before `limit`, given the input's rows before it, which may be NULL.
 * The rows that it removes can be read until the next call. */
bool timeline_advance(Context *cx, Timeline *timeline, const Batch *batch, Tick limit);
/* Both in one, for an operator with one input, whose watermark it moves. */
bool timeline_step(Context *cx, Timeline *timeline, Operator *op, size_t most);

/* The schedule as changes, in a batch of the operator's whose first `width` columns are set. */
Batch *timeline_changes(Context *cx, const Timeline *timeline, const Operator *op, const Schedule *schedule,
                        size_t width);

bool timeline_save(Context *cx, const Timeline *timeline, Saved *saved);
/* Leaves a schedule that adds each row, from which the operator rebuilds its own indexes. */
bool timeline_restore(Context *cx, Timeline *timeline, Saved *saved);
