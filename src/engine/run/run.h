/* One pass of some queries over their inputs. */
#pragma once

#include "engine/input/input.h"
#include "engine/run/outlet.h"
#include "engine/run/shuffle.h"
#include "engine/service/follow.h"
#include "exec/pipeline.h"

typedef struct Target {
    Request request;
    const char *sink; /* its name, if it is one */
    const char *path; /* where a sink writes, if to a file */
    Outlet *outlet;   /* NULL for the query whose rows the caller takes, and for a sink that was dropped */
} Target;

typedef struct Run {
    Binding binding;
    Vec(Target) targets;
    bool profiles;
    bool ends_pushes; /* it reads only the rows that were pushed before its start */

    /* In a served database: */
    const char *name;         /* of the stream, view or sink that it keeps running; or NULL */
    bool is_restored;         /* such a one, whose state is about to be */
    const char *spill_folder; /* for the rows that wait for such a one */
    bool reads_only_tables;   /* it runs job->tables, and has a target for each output of that */
    bool may_let_go;          /* of the lock, while it reads files and works */
    Following following;
    Tick began; /* what now() gives */
    bool has_bell;
    Bell bell; /* that its taps ring, if it subscribes */

    /* Where it is one of several that share the inputs: */
    Horizon told;     /* what the others read */
    Shuffle *shuffle; /* if set, it runs only one stage of the query */

    Job *job;
    Cursor **cursors; /* one for each scan */
    Pipeline *pipeline;
    Meter meter;
    Horizon finite, horizon;
    Rejects rejects;
    bool is_live; /* it may have to wait for input */
    bool is_done;
    bool has_bad_input; /* then `bad_input` is reported once the rows before it have had their effect */
    Error bad_input;
} Run;

Run *run_new(Context *cx, WeirConnection *connection, Document *document);
void run_free(Run *run); /* accepts NULL */
/* Lets go of all but the plan, whose schemas the caller may still read. */
void run_stop(Run *run);

static inline void run_cleanup(Run **run) {
    run_free(*run);
}
#define AUTO_RUN CLEANUP(run_cleanup)

/* Takes over the outlet, also on failure. */
bool run_add(Context *cx, Run *run, Target target);
/* Only plans it. */
bool run_plan(Context *cx, Run *run);
/* Plans it, reads its finite inputs and opens its outlets. */
bool run_start(Context *cx, Run *run);

bool run_takes_pushes(const Run *run);
/* Whether no rows can reach it later but those that its own script inserts. */
bool run_is_fed_by_script(const Run *run);
/* Ends its pushed streams, for this run alone, with the rows that they have now. */
bool run_end_pushes(Context *cx, Run *run);

/* Works until the caller's query has rows. *batch is NULL when the run is done, or must wait for input. */
bool run_next(Context *cx, Run *run, Batch **batch);
/* Waits until a live input may have moved, or until `deadline`, and takes in what it has. */
bool run_await(Context *cx, Run *run, Tick deadline);
/* The two halves of run_await. */
bool run_plan_wait(Context *cx, const Run *run, Wait *wait);
bool run_pump(Context *cx, Run *run);
/* Works until it is done, and drops the rows that go to no outlet. */
bool run_finish(Context *cx, Run *run);
/* Starts and finishes it, on the rows that have been pushed so far. */
bool run_whole(Context *cx, Run *run);

/* Completes the output of a sink as it stands, and closes it. */
bool run_close_target(Context *cx, Target *target);
