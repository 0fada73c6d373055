/* A running job: its operators, and the driver that steps them. One thread uses it at a time. */
#pragma once

#include "column/cursor.h"
#include "exec/state/saved.h"
#include "plan/planner.h"

typedef struct Pipeline Pipeline;

typedef struct PipelineOptions {
    size_t batch_rows; /* the most rows in a batch; 0 for BATCH_ROWS */
    size_t threads;    /* 0 or 1 starts none */
    bool profile;      /* time each operator */
    /* For tests: save the state, rebuild the operators and restore it, after each batch read. */
    bool restore_each_batch;
    /* One or NULL for each of job->scans; or NULL. Threads may split the rows of those that have one. */
    Replay *const *replays;
    bool always_slice;          /* for tests: they do so also where it does not pay */
    const _Atomic bool *cancel; /* or NULL; once it is true, pipeline_next fails */
    /* Takes each row on which an expression fails, and the run goes on without it. If NULL, the run stops. */
    bool (*reject)(void *owner, Context *cx, const Error *reason);
    /* Or NULL. Called now and then while the operators work; a failure stops the run. */
    bool (*pulse)(void *owner, Context *cx);
    void *owner;
} PipelineOptions;

/* `cursors` has one cursor for each of job->scans. They, the job and the horizon are the caller's, and outlive it. */
Pipeline *pipeline_new(Context *cx, const Job *job, Cursor *const *cursors, const Horizon *horizon,
                       PipelineOptions options);
void pipeline_free(Pipeline *pipeline);

typedef enum Progress {
    PROGRESS_BATCH,   /* here are rows */
    PROGRESS_STARVED, /* nothing more is final until a live input moves */
    PROGRESS_DONE,
} Progress;

/* Runs until an output has rows. With PROGRESS_BATCH, *output tells which, and the caller owns *batch: it has at
 * least one row, the columns of that output's schema, and stamps that the caller ignores. */
bool pipeline_next(Context *cx, Pipeline *pipeline, Progress *progress, size_t *output, Batch **batch);

/* No row that its first output has yet to give is before it. */
Tick pipeline_frontier(const Pipeline *pipeline);
/* False once it has no use for more rows from that scan. */
bool pipeline_wants(const Pipeline *pipeline, size_t scan);

/* Reads the finite inputs to their end and lets paused operators finish, so that all else is in the saved state.
 * If that has moved anything, the outputs may have more rows. */
bool pipeline_settle(Context *cx, Pipeline *pipeline, bool *has_moved);
/* On one thread, when it is settled and starved. The operators are made anew from `saved`, so they go on exactly as
 * those of another pipeline that restores it. `saved` is charged to `copies`. After a failure the pipeline is only good
 * for freeing. */
bool pipeline_save(Context *cx, Pipeline *pipeline, Saved *saved, Memory *copies);
/* Into a new pipeline of the same job. */
bool pipeline_restore(Context *cx, Pipeline *pipeline, Saved *saved);

/* One for each of job->plans. */
const PlanProfile *pipeline_profiles(const Pipeline *pipeline);
