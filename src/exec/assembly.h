/* The inside of a pipeline, which assembly.c puts together and pipeline.c drives. */
#pragma once

#include "exec/threads/split.h"

/* What a node that runs in portions makes of the nodes around it. */
typedef enum Role { ROLE_PLAIN, ROLE_PORTIONS, ROLE_BELOW_PORTIONS, ROLE_BESIDE_PORTIONS } Role;

struct Pipeline {
    const Job *job;
    Output part;           /* if it has a plan, only the nodes up to that one run */
    const Region *lane_of; /* if set, only those of this region, and it has a cursor for each leaf */
    Slicing slicing;
    uint8_t *roles; /* a Role for each of job->plans, or NULL */
    Vec(const Output) wanted;
    Cursor *const *cursors;
    const Horizon *horizon;
    PipelineOptions options;
    Operator **operators; /* one for each of job->plans */
    Inlet *outputs;
    PlanProfile *profiles;
    Memory **accounts; /* one for each operator, when profiling */
    uint64_t moves;    /* steps that did something */
    uint64_t steps;
    bool restore_is_due;
};

/* Replaces every operator by a new one. */
bool pipeline_rebuild(Context *cx, Pipeline *pipeline);
