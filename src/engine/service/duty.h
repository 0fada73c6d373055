/* A duty keeps one stream, view or sink of a served database running. It has a connection, and so a budget, of its own.
 * It is opened and closed under both the database's lock and the flow lock, and drained under the second alone. */
#pragma once

#include "engine/service/file_copies.h"
#include "engine/service/service.h"

typedef enum DutyState {
    DUTY_STALE,   /* it has yet to start, or to start again */
    DUTY_RUNNING, /* it has a run */
    DUTY_FINITE,  /* a view of no live stream, which each reader computes; or such a sink, which has run */
    DUTY_FAILED,
    DUTY_GROUPED, /* it runs in the members of a group */
} DutyState;

/* How far a sink's file has been written. */
typedef struct FileMark {
    uint64_t inode, length;
} FileMark;

typedef struct Duty {
    Outlet outlet;
    Service *service;
    Relation *relation;
    WeirConnection *connection;
    uint64_t id;
    _Atomic DutyState state;
    Error failure; /* set before the state says so */

    Arena arena;
    List(const char *) reads; /* all the names that its definition leads to */
    uint64_t meaning;         /* a hash of their definitions, and of its own */
    Tick began;               /* what now() gives */
    CopyScope scope;

    Run *run;
    Channel *channel; /* of a stream or view that runs or has failed */
    _Atomic uint64_t rows, rejects, waiting;
    _Atomic Tick watermark;
    _Atomic bool is_burdened; /* a tap or its outbox was full when it was last drained */

    /* Of the present drain: how far it has read, and for how long it has worked since. */
    uint64_t reading_mark;
    Tick stall;

    /* Of a stream: */
    bool has_had_reader; /* a view or a sink */
    PushKeys keys;
    Tick tick_due; /* on the steady clock */

    /* Of a sink: */
    Outbox *outbox;
    uint64_t target;           /* a hash of where it writes, and how */
    uint64_t saved_end;        /* of its outbox, at the last cut */
    _Atomic uint64_t rejected; /* the log has the rows that its table has refused up to this position */
    FileMark file;
    bool may_have_tail; /* a crash or a failed write may have left rows after that, which are to come again */
    char trouble[256];  /* why the latest delivery failed; or empty */
} Duty;

static inline bool relation_has_duty(const Relation *relation) {
    if (relation->object == AST_OBJECT_STREAM) return relation->live && relation->home != HOME_FILE;
    return relation->object == AST_OBJECT_VIEW || relation->object == AST_OBJECT_SINK;
}

Duty *duty_new(Context *cx, Service *service, Relation *relation);
void duty_free(Duty *duty); /* accepts NULL */
/* Ends its run, and makes it stale. Its subscribers are told that it `has`, as in "been dropped". */
void duty_close(Duty *duty, const char *has);
/* Its readers fail too. The run is left for duty_close, which needs the database's lock. */
void duty_fail(Duty *duty, const Error *error);

/* Leaves it to the members of its group. */
bool duty_hand_over(Context *cx, Duty *duty);
/* Adds its counts. Any thread may ask. */
void duty_add_figures(const Duty *duty, Figures *figures);

/* Finds what it reads, as the names stand now. */
bool duty_survey(Context *cx, Duty *duty, bool *is_live);
bool duty_reads(const Duty *duty, const char *name);
/* Accepts NULL. */
uint64_t definition_hash(const Service *service, const Relation *relation, uint64_t hash);
/* What `meaning` would be now. */
uint64_t duty_meaning(const Duty *duty);

/* Starts its run, once the duties that it reads have theirs. One that is restored gets no rows of theirs. */
bool duty_open(Context *cx, Duty *duty, bool is_restored);
/* Works until it must wait. A failure fails the duty. */
void duty_drain(Duty *duty);
/* Drains it so that duty_save finds nothing in hand. */
void duty_settle(Duty *duty);

/* The i-th of its inputs that is another duty's channel, or NULL past the last. */
const Input *duty_input(const Duty *duty, size_t index);

bool duty_save(Context *cx, Duty *duty, Image *image);
/* Sets *duty to NULL if its name is gone. */
bool duty_restore(Context *cx, Service *service, ImageReader *reader, Duty **duty);
