/* What the files of this folder share.
 *
 * A push is judged and appended to the log under the database's lock: that is the head. Once its frame is on the disk,
 * it is applied under the flow lock, and every duty is drained, frame by frame. So nothing leaves that a crash could
 * undo, and a replay of the same frames gives the same rows. The database's lock comes before the flow lock. */
#pragma once

#include "engine/service/duty.h"
#include "engine/service/locked.h"
#include "engine/service/log.h"
#include "engine/service/record.h"
#include "engine/service/service.h"
#include "store/transaction.h"

typedef struct GroupMember GroupMember;

struct Service {
    WeirConnection *connection; /* its own; NULL once it has stopped */
    Memory *memory;             /* has no budget */
    WeirLogCallback *on_log;
    void *log_user;
    Bytes folder; /* of the log */
    Share *share; /* or NULL */
    uint64_t salt;
    Log *log;
    Relation *rejects_table;
    Channel *rejects;
    Vec(Duty *) duties; /* each after those that it reads; changed under both locks */

    /* Under the database's lock: */
    const WeirConnection *author; /* while its statement changes the names */
    bool is_unreconciled;         /* no checkpoint has the duties that the catalog asks for, so nothing may be logged */
    Error fatal;                  /* why no checkpoint can be trusted any more */
    uint64_t cuts, committed_cut;
    uint64_t checkpoint_bytes;
    Tick checkpoint_ended, checkpoint_took;
    bool has_saved_parcels;
    Vec(GroupMember *) members;
    _Atomic bool wants_checkpoint;

    pthread_mutex_t flow;
    _Atomic uint64_t applied; /* the frame in hand, or else the last */
    Tick now;                 /* as that frame has it */

    pthread_mutex_t post; /* comes after the other two, and guards the rest */
    pthread_cond_t runner_wake, housekeeper_wake;
    LogRecords pending;
    size_t pending_head;
    _Atomic size_t pending_bytes;
    _Atomic Tick housekeeper_due;
    bool is_stopping;
    pthread_t threads[2];
    size_t thread_count;
};

typedef struct MemoryScope {
    Context *cx;
    Memory *outer;
} MemoryScope;

static inline void memory_scope_end(const MemoryScope *scope) {
    scope->cx->memory = scope->outer;
}

/* Charges `inner` until the end of the block. */
#define USE_MEMORY(cx, inner)                                                                                          \
    CLEANUP(memory_scope_end) __attribute__((unused)) MemoryScope memory_scope_ = {cx, (cx)->memory};                  \
    (cx)->memory = (inner)

/* service.c */
Duty *service_duty(const Service *service, const Relation *relation);
bool service_is_running(Context *cx, const Service *service);

/* head.c: under the database's lock */
/* Takes the records' rows, and appends them in one frame. */
bool head_append(Context *cx, Service *service, LogRecord *records, size_t count);
/* What must be logged or saved before anything else is: the changes to names, and to tables that duties follow. */
bool head_prepare(Context *cx, Service *service);
/* Logs and applies the rows that a sink's table has refused, up to that position. */
bool head_reject_delivered(Context *cx, Duty *sink, Rejects *rejects, uint64_t position);
bool head_replay(void *state, Context *cx, uint64_t frame, const char *bytes, size_t size);

/* flow.c */
/* Under the flow lock. */
void flow_apply_frame(Service *service, uint64_t frame, const LogRecord *records, size_t count);
void flow_apply_up_to(Service *service, uint64_t frame);
/* Takes the rejects of a duty's run. */
bool flow_reject(Context *cx, Duty *duty, Rejects *rejects);
/* Under the database's lock alone: syncs and applies all that has been appended. */
bool flow_settle(Context *cx, Service *service);
/* The same for all that is on the disk, and tells the last frame of that. Other calls go on while views work. */
uint64_t flow_catch_up(Service *service, WeirConnection *connection);
void *runner_main(void *service);

/* housekeeper.c */
/* Has the housekeeper look around by then, on the steady clock. */
void housekeeper_remind(Service *service, Tick due);
/* The same for a stream that the clock may move. */
void housekeeper_plan_tick(Service *service, Duty *duty);
void *housekeeper_main(void *service);

/* reconcile.c: under the database's lock */
bool reconcile(Context *cx, Service *service);

/* checkpoint.c: under the database's lock, which the first lets go of while it writes, if it may */
bool checkpoint_write(Context *cx, Service *service, bool may_let_go);
/* Restores the last one, makes the log, and replays that. */
bool checkpoint_recover(Context *cx, Service *service);

/* sink_delivery.c: sinks into files and tables, under the database's lock */
bool sink_is_local(const Duty *duty);
/* Gives a sink whose run is starting an outbox, unless it can go on with the one that it has. */
bool sink_open(Context *cx, Duty *duty, Schema schema);
/* Leaves out of a restored outbox what its table has already. */
bool sink_resume(Context *cx, Duty *duty);
/* Each delivers all up to `frame`, and some of what follows. False if one could not; each notes its own trouble. */
bool sinks_deliver(Service *service, uint64_t frame);
/* Whether one has rows up to that frame for a table that a statement is changing. */
bool sinks_are_kept_out(const Service *service, uint64_t frame);
/* Sets *descriptor to that of a sink's file, for the caller to sync and close, or to -1. */
bool sink_open_for_sync(Context *cx, const Duty *duty, int *descriptor);
/* Drops the positions of sinks that are gone. */
bool sinks_forget_gone(Context *cx, Service *service, Transaction *transaction);

/* sink_trail.c: under the database's lock */
/* The sink has met a new file, and has delivered more to it. */
void trail_begin(const Duty *duty);
void trail_extend(const Duty *duty);
/* Leaves out of a restored outbox what went to files that have been moved away. */
bool trail_follow(Context *cx, Duty *duty);
/* Deletes those of sinks that are gone. */
void trails_sweep(const Service *service);
