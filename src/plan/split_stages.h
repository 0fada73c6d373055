/* A finite job as a tree of stages, for a cluster. Each stage either splits or runs whole, and deals its rows to the
 * runs of the one stage that reads it. A source is read by a stage that takes it in pieces of any size. */
#pragma once

#include "plan/split.h"

typedef struct Stage {
    const Plan *root;
    const Plan *scan; /* of the source that it reads; NULL if it reads other stages */
    Split split;      /* of one that is more than a scan; with a reason, it runs whole */

    /* Of every stage but the first: */
    size_t reader;
    SplitRole role;
    List(size_t) keys; /* among the root's columns */
    bool gives_rows;
    bool gives_horizon; /* of its source, to every run of the reader */
} Stage;

/* The first gives the result, and each other comes after its reader. */
typedef List(Stage) Stages;

/* For a job of one output. The same job always has the same stages. Both build in cx->arena. */
bool plan_stages(Context *cx, const Job *job, Stages *stages);
/* What one run of a stage does. Unless it reads a source, its scans are the stages that give it rows, in their order.
 */
Job *plan_stage_job(Context *cx, const Job *job, Stages stages, size_t index);
