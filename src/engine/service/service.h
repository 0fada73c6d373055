/* A served database, as the rest of the engine sees it. All of these need the database's lock, but service_await.
 * docs/architecture.md tells how it works. */
#pragma once

#include "engine/relation.h"
#include "engine/service/channel.h"
#include "engine/service/keys.h"
#include "engine/service/outbox.h"
#include "engine/service/share.h"

#define REJECTS_TABLE "weir_rejects"

/* NULL unless the database is being served. */
Service *service_of(const WeirConnection *connection);
/* As weir_serve; with a share, which outlives it, for a database in memory. */
bool service_start(Context *cx, WeirConnection *connection, WeirLogCallback *log, void *user, Share *share);
/* Of the member of a group; else NULL. Accepts NULL. */
const Share *service_share(const Service *service);
void service_free(Service *service); /* accepts NULL */

/* Whether it is the service's own connection. */
bool service_owns(const WeirConnection *connection);
/* A call has ended, and may have freed memory. */
void service_note_work(const WeirConnection *connection);

/* Never 0. */
uint64_t random_id(void);

/* One line for the operator. */
void service_log(const Service *service, const char *format, ...) PRINTF_LIKE(2);

/* ---- Statements ---- */

/* The option of that name, or NULL. The statement may be NULL. */
const AstOption *statement_option(const AstStatement *statement, const char *name);

/* Around each statement that gives no rows. The second starts and stops what the catalog now asks for. */
bool service_before(Context *cx, WeirConnection *connection, const AstStatement *statement);
bool service_after(Context *cx, WeirConnection *connection, const AstStatement *statement);
/* Fails for a stream of a database that a server has run and none runs now, since its views would miss the rows. */
bool service_check_pushed(Context *cx, const Database *database, AstName stream);
/* Brings views, and the tables and files of sinks, up to every push that this connection can know of. It and
 * service_before may let other calls in while they wait. */
bool service_catch_up(Context *cx, WeirConnection *connection);

/* Between these two no other call comes in, and the duties stay as they were. So no row is pushed while a name is
 * missing, and a sink that is dropped and made again counts as replaced. The first may wait; both accept no service. */
bool service_begin_batch(Context *cx, WeirConnection *connection);
bool service_end_batch(Context *cx, WeirConnection *connection);
/* Whether the duties must follow the names for it, even within a batch. */
bool statement_needs_duties(const AstStatement *statement);
/* Fails if the duty of that name has. */
bool service_check_started(Context *cx, WeirConnection *connection, AstName name);

/* ---- Streams ---- */

/* A change to a stream that has been judged, and has yet to take effect. */
typedef struct Move {
    size_t partition;
    Partition after;
    const Batch *rows; /* as live_accept takes them; or NULL */
    Rejects *rejects;  /* or NULL; they are taken */
    const PushKey *key;
} Move;

/* Call before judging rows. Fails if the stream cannot take that many bytes of rows now. */
bool service_admit(Context *cx, WeirConnection *connection, const Relation *stream, const Batch *rows);
bool service_is_congested(const Service *service, const Relation *stream);
/* Rows that are ahead of the watermark. */
size_t service_waiting(const Service *service, const Relation *stream);
/* Bytes that are logged, for any stream, and may yet come to wait. */
size_t service_unapplied(const Service *service);
/* Sets *is_repeat, and fills in `key` for the move. */
bool service_check_key(Context *cx, WeirConnection *connection, const Relation *stream, const char *text,
                       const Batch *rows, PushKey *key, bool *is_repeat);
/* Logs it. It reaches the views once it is on the disk. `stream` is NULL for rejects alone. */
bool service_move(Context *cx, WeirConnection *connection, Relation *stream, const Move *move);
/* Waits until the log is on the disk up to that frame. */
bool service_await(Context *cx, Service *service, uint64_t frame);

/* ---- What runs ---- */

/* Of a stream: random, and the same for as long as it exists. 0 if it does not run. */
uint64_t service_id(const Service *service, const Relation *relation);
/* No sink has rows at a later position yet. */
uint64_t service_position(const Service *service);
/* Of a sink, for the caller to release; NULL if it has none. */
Outbox *service_outbox(const Service *service, const Relation *sink);

/* Of a stream or view that runs or has failed, or of the rejects; else NULL. */
Channel *service_channel(const Service *service, const Relation *relation);
/* Of the copies of files that a running view has; else NULL. Accepts no service. */
const char *service_copy_scope(const Service *service, const Relation *view);
/* The table weir_rejects, which is not in the catalog. */
Relation *service_rejects(const Service *service);
/* Between these two no view moves, so taps that are made then all start at one frame. */
void service_hold(Service *service);
void service_let_run(Service *service);

/* Its text holds while the lock does. */
typedef struct Figures {
    bool runs; /* the rest is set only then */
    bool is_done, holds_back;
    bool is_grouped;
    size_t partitions;             /* of its group, that run here */
    const char *failure, *trouble; /* that has stopped it, and that its sink keeps meeting; or NULL */
    uint64_t rows, rejects, waiting, state_bytes;
    Tick watermark;
} Figures;

Figures service_figures(const Service *service, const Relation *relation);
