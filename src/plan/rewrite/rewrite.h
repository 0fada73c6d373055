/* The passes over a bound job. Only the layout and settle_keys are needed for meaning. */
#pragma once

#include "plan/build.h"

static inline bool job_is_live(const Job *job) {
    FOR_EACH (scan, job->scans) {
        if (scan->source->is_live) return true;
    }
    return false;
}

/* Drops what nothing reads, decides the columns of every node, and lists job->plans and job->scans. */
bool lay_out(Builder *b, Job *job);
/* Gives the nodes back all the columns that they could offer, so that they can be rewritten. */
bool reopen(Builder *b, Job *job);

/* Moves filters towards the sources, turns equalities into join keys, and orders joins to avoid cross products. */
bool push_filters(Builder *b, Job *job);
/* Answers aggregates over stored tables from their cubes. */
bool use_cubes(Builder *b, Job *job);
/* Of keys that are equal and yet print differently, such as 0.0 and -0.0, makes a group show the greatest and not the
 * first, as a cube does not know the first. Only where the job reads a stored table. */
bool settle_keys(Builder *b, Job *job);
/* Replaces patterns of general operators by cheaper ones. */
bool fuse_operators(Builder *b, Job *job);
/* Puts followers in the place of tables, and once the job is laid out for good, makes job->tables of those. */
bool follow_tables(Builder *b, Job *job);
bool split_followed(Builder *b, Job *job);
/* Marks the regions of a job that is laid out for good. */
bool find_regions(Builder *b, Job *job);
