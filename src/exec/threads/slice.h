/* One slice: a pipeline that starts in the middle of the streams, and drops its rows until they are exact. It has no
 * end of its own, and runs for as long as it is given turns. What it gives does not depend on who gives them. */
#pragma once

#include "exec/threads/split.h"

typedef struct SliceRun SliceRun;

typedef struct SliceState {
    Tick frontier;   /* no row that it has yet to give is before it */
    Tick next_from;  /* the next slice will not be exact before it */
    Tick exact_from; /* once `is_exact` */
    bool is_exact;
    bool is_hopeless; /* it has read too far without becoming exact */
} SliceState;

SliceRun *slice_open(Context *cx, const Operator *owner, size_t index, PipelineOptions options);
void slice_free(SliceRun *run); /* accepts NULL */

/* Does a few batches' work, and appends the exact rows that come of it. */
bool slice_turn(Context *cx, SliceRun *run, Batches *given, SliceState *state);
