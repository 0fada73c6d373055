/* The rows that wait at one input of an operator. They arrive in time order, in batches of any size. */
#pragma once

#include "column/batch.h"

typedef struct Inlet {
    Batches queue; /* from `head` on; none is empty */
    size_t head;
    size_t taken;   /* rows of the head batch that are gone */
    size_t rows;    /* waiting */
    Tick watermark; /* no row that has yet to arrive is before it */
} Inlet;

void inlet_free(Inlet *inlet);
/* Takes the batch, also on failure. */
bool inlet_push(Context *cx, Inlet *inlet, Batch *batch);

/* No row that has yet to be taken is before it. */
Tick inlet_frontier(const Inlet *inlet);
/* The frontier as it would be after one inlet_take. */
Tick inlet_frontier_after(const Inlet *inlet, size_t most);
/* A time before which all rows have arrived, and about `most` wait unless one instant has more. */
Tick inlet_reach(const Inlet *inlet, size_t most);

/* Each of these sets *batch, to NULL if it has no rows to give. */
bool inlet_take(Context *cx, Inlet *inlet, size_t most, Batch **batch);
bool inlet_take_some_before(Context *cx, Inlet *inlet, size_t most, Tick limit, Batch **batch);
bool inlet_take_before(Context *cx, Inlet *inlet, Tick limit, Batch **batch);
/* The last batch to arrive, of which no row has been taken. */
Batch *inlet_take_newest(Inlet *inlet);
/* Up to `most` rows of each inlet that come next when the two are merged, `first` going first within an instant. */
bool inlets_take_merged(Context *cx, Inlet *first, Inlet *second, size_t most, Batch **from_first, Batch **from_second);
