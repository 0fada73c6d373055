/* Between the driver and the operators that run a part of the plan on several threads: they split its rows by
 * time into slices, by key into lanes, or by their place in a table into portions. */
#pragma once

#include "exec/operator.h"

extern const OperatorClass slices_class, lanes_class, portions_class;

/* Slice i reads from row i * stride of the longest stream on. */
typedef struct Slicing {
    const Plan *root; /* every node before it in the job is below it; NULL where slices do not pay */
    size_t longest;   /* among the job's scans */
    size_t count, stride;
    size_t patience;    /* how many rows of that stream a slice may read before it is exact */
    size_t most_queued; /* bytes of a slice's output that may wait for their turn */
} Slicing;

bool slicing_choose(Context *cx, const Job *job, const PipelineOptions *options, Slicing *slicing);

/* Whether portions_class should stand for the node, and for all that it reaches through divided inputs. */
bool portions_pay(Context *cx, const Plan *root, const Horizon *horizon, const PipelineOptions *options, bool *pays);
/* How many of a node's inputs are divided with it. The other input of a join is a table that all portions look in. */
size_t portions_divided_inputs(const Plan *plan);

typedef struct Lookups {
    const PlanInput *inputs[2];
    size_t count;
} Lookups;

/* Those tables, which are the inputs of the operator that stands for `root`. */
Lookups portions_lookups(const Plan *root);

/* The operators that `owner` stands for, with a cursor for each leaf of its region, or else for each scan. */
Pipeline *pipeline_new_part(Context *cx, const Operator *owner, Cursor *const *cursors, PipelineOptions options);
const Operator *pipeline_operator(const Pipeline *pipeline, const Plan *plan);
