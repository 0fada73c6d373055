/* The two jobs that stand for an aggregate or a top-k of a table: one reduces a portion of the rows to partial
 * results, and the other merges those. */
#pragma once

#include "exec/threads/split.h"

/* The rows of its divided scans are numbered one after another. */
typedef struct Reducing {
    Job job;
    List(const Replay *) replays; /* for each scan; NULL for the next of the tables that it looks rows up in */
    size_t rows;
} Reducing;

/* Whether there are such jobs for the node. */
bool can_reduce_in_portions(const Plan *root, const PipelineOptions *options);
/* Both allocate in cx->arena. */
bool plan_reducing(Context *cx, const Plan *root, Replay *const *replays, Reducing *reducing);
bool plan_merging(Context *cx, const Plan *root, Job *job);
