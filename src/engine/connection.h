/* A connection's state, and what every public call does on the way in and out. */
#pragma once

#include <poll.h>

#include "engine/database.h"
#include "engine/settings.h"
#include "io/writer.h"

/* The first member of whatever a caller holds. It keeps its connection alive. */
typedef struct Handle {
    WeirConnection *connection;
    void (*destroy)(struct Handle *handle); /* frees what the handle owns, but not the handle */
    struct Handle *next;
} Handle;

/* A pipe that wakes whoever polls it. */
typedef struct Bell {
    int ends[2];
    struct Bell *next;
} Bell;

bool bell_open(Context *cx, Bell *bell);
void bell_close(Bell *bell);
/* A signal handler may call these two. */
void bell_ring(const Bell *bell);
void bell_silence(const Bell *bell);

/* A writer with the threads that it formats on. */
typedef struct OpenWriter {
    Writer *writer;
    ThreadPool *pool;
} OpenWriter;

struct WeirConnection {
    _Atomic size_t references;
    Database *database;
    Memory *memory;
    Settings settings;

    _Atomic bool cancelled;
    Bell cancel_bell;
    WeirProgressCallback *on_progress;
    void *progress_user;
    Tick progress_due;

    /* In a served database: */
    bool serves;      /* it has called weir_serve */
    bool is_in_batch; /* of statements: it keeps the lock, and what runs follows the names only at the end */
    _Atomic bool defers_sync;
    Tick turn_ends;         /* for connection_yield */
    uint64_t awaited_frame; /* of the log, that has its latest push */

    OpenWriter rejects;
    _Atomic uint64_t reject_count;
};

/* The body of a public function: evaluates `action`, which may use `cx`, under the lock, and gives a WeirStatus. */
#define CALL(connection, error, action)                                                                                \
    __extension__({                                                                                                    \
        WeirConnection *entered_ = (connection);                                                                       \
        Context context_, *cx = &context_;                                                                             \
        connection_enter(entered_, cx) ? connection_leave(entered_, cx, action, error) : error_publish(cx, error);     \
    })

/* Another connection to the database, with a copy of the settings and a budget of its own. Both need the lock. */
WeirConnection *connection_clone(Context *cx, const WeirConnection *connection);
void connection_drop(WeirConnection *connection); /* accepts NULL */
/* What any connection but the first takes counts against that one too, so that clients together stay within it. */
bool connection_set_budget(Context *cx, WeirConnection *connection, size_t budget);

bool connection_enter(WeirConnection *connection, Context *cx);
WeirStatus connection_leave(WeirConnection *connection, Context *cx, bool succeeded, WeirError *error);
/* Lets other calls in, around work that touches nothing of theirs; but not within a batch. */
void connection_let_go(WeirConnection *connection);
void connection_take_back(WeirConnection *connection);
/* In a served database, does both every few milliseconds, with time between for those that wait. */
void connection_yield(WeirConnection *connection);
/* Renders cx->error for the caller, if it wants it. */
WeirStatus error_publish(const Context *cx, WeirError *error);

/* A cleared handle of `size` bytes. */
void *handle_new(Context *cx, WeirConnection *connection, size_t size, void (*destroy)(Handle *));
/* Under the lock. */
void handle_free(Handle *handle);
/* From outside the lock, or from a callback. Unless `may_wait`, a busy connection frees it when its call ends. */
void handle_dispose(Handle *handle, bool may_wait);

/* The time of day, and a time that only moves forward. */
Tick clock_now(void);
Tick clock_steady(void);
/* On the steady clock; TICK_MAX for WEIR_FOREVER. */
Tick deadline_after(int timeout_ms);

#define PROGRESS_STEP (TICKS_PER_SECOND / 10)

/* Fails if the work is cancelled, and tells the caller of progress when that is due. */
bool connection_progress(Context *cx, WeirConnection *connection, const char *stage, double fraction, uint64_t rows);

/* What a call waits for. */
typedef struct Wait {
    Vec(struct pollfd) descriptors;
    Tick deadline;
    bool wants_pushes;
} Wait;

/* Sleeps without the lock until something of that happens, or a signal comes. */
bool connection_wait(Context *cx, WeirConnection *connection, Wait *wait);
/* The same, until connection_wake. */
bool connection_await_change(Context *cx, WeirConnection *connection);
/* Wakes the calls that wait for pushes. */
void connection_wake(WeirConnection *connection);
