/* Rows on their way from the runs of one stage to those of the next. They travel as blocks of bytes: a head that names
 * the stage and tells a horizon, and then at most one segment, whose last columns are the rows' stamps. */
#pragma once

#include <stdatomic.h>

#include "io/order_blocks.h"
#include "plan/split_stages.h"

/* One run's ends: what it has been given, and what it has yet to give. */
typedef struct Shuffle Shuffle;

Shuffle *shuffle_new(Context *cx, const WeirTaskSpec *spec, const _Atomic bool *cancelled);
void shuffle_free(Shuffle *shuffle); /* accepts NULL */

/* The part of the job that is this run's. It comes before all that follows, and may come again. */
Job *shuffle_plan(Context *cx, Shuffle *shuffle, const Job *job);
const Stage *shuffle_stage(const Shuffle *shuffle);

/* Widens `horizon` by what the block tells. */
bool shuffle_receive(Context *cx, Shuffle *shuffle, const void *block, size_t size, Horizon *horizon);
/* All that has been received for a scan of a stage that reads no source: in time order, and else as it came. */
Cursor *shuffle_open(Context *cx, Shuffle *shuffle, size_t scan);

/* Each of these two is called only while there is no block to take. */
bool shuffle_send(Context *cx, Shuffle *shuffle, const Batch *batch);
bool shuffle_finish(Context *cx, Shuffle *shuffle, Horizon horizon);
/* The block is valid until the next call, and has no bytes if none is ready. */
bool shuffle_take(Context *cx, Shuffle *shuffle, WeirBlock *block);
