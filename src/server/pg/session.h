/* One client. Its own thread runs everything here, but for the session_ functions that say otherwise.
 * A function that fails returns false and leaves the reason in session->problem, or in session->wire.state. */
#pragma once

#include "server/pg/types.h"
#include "server/pg/wire.h"
#include "server/pg/words.h"

#define POSTGRES_VERSION "15.0"

/* The first member of a prepared statement or a portal. */
typedef struct Named {
    char *name;
    struct Named *next;
} Named;

typedef struct Names {
    Named *first;
    size_t count;
} Names;

typedef struct Problem {
    WeirError error;
    size_t position;     /* in the client's SQL, in characters from 1; 0 for none */
    const char *routine; /* some drivers retry by it; or NULL */
    bool is_fatal;
} Problem;

/* BEGIN only groups statements: each takes effect at once, so a block can be rolled back only if none changed a thing.
 */
typedef struct Block {
    bool is_open, is_read_only;
    uint64_t changes;
    Buffer savepoints; /* of Savepoint */
} Block;

typedef enum Activity { ACTIVITY_IDLE, ACTIVITY_WORKING, ACTIVITY_QUERYING } Activity;

typedef enum Scope { SCOPE_START, SCOPE_SESSION, SCOPE_BLOCK, SCOPE_COUNT } Scope;

enum { SETTING_COUNT = 24 };

typedef struct Session {
    Server *server;
    Wire wire;
    WeirConnection *connection; /* NULL until it has signed in */
    int32_t process, secret;    /* what a cancel request must show */
    char user[NAME_SIZE], database[NAME_SIZE];
    char *settings[SCOPE_COUNT][SETTING_COUNT]; /* the last that is not NULL holds */
    Names statements, portals;
    Block block;
    Problem problem;
    bool skips_to_sync;
    bool is_in_script;            /* running one of the several statements of a message */
    bool owes_sync;               /* the output acknowledges rows that may not be on the disk yet */
    int64_t timeout_ms, deadline; /* of statement_timeout, and of the request in hand */

    pthread_mutex_t lock; /* for changes to these three, which other threads use too */
    _Atomic Activity activity;
    atomic_bool is_cancelled, has_hung_up;
} Session;

/* `socket` stays the caller's. */
void session_init(Session *session, Server *server, int socket);
void session_free(Session *session);
/* Serves a client that has signed in, until it leaves or must be dropped. */
bool session_serve(Session *session);
/* Tells the client why its session ends, if it can still be told. */
void session_end(Session *session);

/* Any thread may call these two. The second stops only a query, since what a client sent before it left still counts.
 */
void session_cancel(Session *session);
void session_hang_up(Session *session);
void session_set_activity(Session *session, Activity activity);
/* Gives what runs next the whole of statement_timeout. */
void session_start_timeout(Session *session);

/* The next message, of at most `limit` bytes. It is valid until the next one. */
bool session_receive(Session *session, size_t limit, char *type, Message *message);
/* Waits for the disk, if that is owed. Every flush does. */
bool session_sync(Session *session);
bool session_flush(Session *session);

__attribute__((format(printf, 4, 5))) void problem_set(Session *session, const char *sqlstate, const char *hint,
                                                       const char *format, ...);
#define FAIL(session, sqlstate, hint, ...) return (problem_set(session, sqlstate, hint, __VA_ARGS__), 0)
/* The same, and the session ends. */
#define FAIL_FATALLY(session, sqlstate, hint, ...)                                                                     \
    return (problem_set(session, sqlstate, hint, __VA_ARGS__), (session)->problem.is_fatal = true, 0)
#define TRY_MEMORY(session, call)                                                                                      \
    do {                                                                                                               \
        if (!(call)) FAIL(session, "53200", NULL, "out of memory");                                                    \
    } while (0)
/* A call of weir.h whose last argument is the error, which is left out. */
#define ENGINE(session, function, ...) (function(__VA_ARGS__, &(session)->problem.error) == WEIR_OK)

/* Sends the problem, and forgets it. A severity other than "ERROR" and "FATAL" makes it a notice. */
void problem_send(Session *session, const char *severity);
/* Finds the place of the engine's error in the SQL, unless it lies in another text such as a view's. */
void problem_locate(Session *session, const char *sql, size_t length);

/* Moves what it finds to the front. */
Named *names_find(Names *names, const char *name);
/* The name is copied. */
bool names_add(Session *session, Names *names, Named *item, const char *name);
void names_remove(Names *names, Named *item);
