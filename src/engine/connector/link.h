/* A link: the thread of one stream or sink, and what its connector may ask of it.
 *
 * Its owner only ever tells it to stop, under the database's lock, and forgets it. The thread then frees the link, and
 * keeps the connection alive until it has. A run waits under that lock for its sinks, so their threads never take it
 * until they have stopped. */
#pragma once

#include "engine/connector/connector.h"
#include "engine/connector/encode.h"
#include "engine/service/service.h"

/* A thread that has been told to stop. */
typedef struct Leaver {
    pthread_t thread;
    uint64_t id;
} Leaver;

struct Links {
    Vec(const WeirConnector *) connectors;
    Vec(WeirLink *) running;
    Vec(Leaver) leavers; /* has room for all that run */
};

/* The URL and options of a statement, checked and copied. */
typedef struct Endpoint {
    Arena arena;
    const WeirConnector *connector;
    WeirLinkFacts facts;
    const char *label;   /* stream "name" */
    const char **values; /* for each of the connector's options */
    FileOptions format;
    const char *key;
    size_t rows_per_message;
    int64_t retry_for; /* negative if it is not given */
} Endpoint;

typedef enum LinkState { LINK_CONNECTING, LINK_CONNECTED, LINK_RETRYING, LINK_FAILED } LinkState;

struct WeirLink {
    Handle handle;
    Endpoint endpoint;
    uint64_t id;
    pthread_t thread;
    Bell bell, news; /* the first wakes the thread, and the second a run that waits for it */
    _Atomic bool is_retired, is_over;
    _Atomic Tick stop_at; /* on the steady clock */
    /* A stream or partition starts once that connection's script has ended, and after that time on the steady clock. */
    _Atomic(const WeirConnection *) held_by;
    _Atomic Tick held_until;

    Relation *relation; /* NULL for the sink of a run */

    pthread_mutex_t lock; /* for these three */
    Rejects refused;      /* by the receiver of a run's sink */
    LinkState state;
    Error failure; /* while it retries, and once it has failed */

    /* The thread's own: */
    Context cx;
    WeirTrouble trouble;
    bool has_predecessor, has_connected, has_given_up;
    pthread_t predecessor;
    Tick ready_since, failing_since; /* on the steady clock; 0 for never */
    int64_t pause_ms;

    Vec(bool) ahead; /* for each partition */
    size_t last_asked;

    Outbox *outbox;
    MessageEncoder *encoder;
    uint64_t position, delivered; /* of the parcel read last, and of the last that has arrived */
};

/* Fills in link->endpoint, and has the connector check it. */
bool endpoint_read(Context *cx, WeirConnection *connection, const AstStatement *statement, WeirLink *link);

/* A link with no thread yet, which handle_free frees. */
WeirLink *link_new(Context *cx, WeirConnection *connection, uint64_t id);
/* As link_stop, but a sink has a few seconds to deliver what it holds. */
void link_wind_down(WeirLink *link);
/* Frees the link on failure. */
bool link_launch(Context *cx, WeirLink *link);

/* Takes over the outbox. */
bool link_prepare_sink(Context *cx, WeirLink *link, Outbox *outbox);

/* On the link's thread: evaluates `action`, which may use `cx`, under the database's lock, unless the link is to stop.
 * Gives whether it succeeded. */
#define LINK_CALL(link, action)                                                                                        \
    __extension__({                                                                                                    \
        Context context_, *cx = &context_;                                                                             \
        (void)connection_enter((link)->handle.connection, cx);                                                         \
        link_leave(link, cx, !weir_link_is_stopping(link) && (action));                                                \
    })

bool link_leave(WeirLink *link, Context *cx, bool succeeded);
/* Makes the error of `cx` the link's trouble, and returns false. */
bool link_trip(WeirLink *link, const Context *cx);
bool link_is_held(const WeirLink *link);
/* Rows have moved, so the trouble before that is over. */
void link_progress(WeirLink *link);
/* Time must not pass over messages that wait while there is no connection. */
void link_lose_sight(WeirLink *link);
