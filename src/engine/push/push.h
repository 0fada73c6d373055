/* Rows and time that are handed to a stream or a table. In a served database all of it is logged, and the public call
 * that these are part of returns only once that is on the disk. */
#pragma once

#include "engine/relation.h"

/* The batch has the relation's own columns, and is taken whole or not at all. `keep` is as for live_accept. */
bool push_batch(Context *cx, WeirConnection *connection, Relation *relation, const Batch *batch, bool keep);
/* The same, to a stream of a served database, unless the same rows have come with this key before. */
bool push_once(Context *cx, WeirConnection *connection, Relation *stream, const Batch *batch, const char *key,
               bool *is_repeat);
bool push_advance(Context *cx, WeirConnection *connection, AstName name, Tick time);
bool push_flush(Context *cx, WeirConnection *connection);
/* Lets the clock move the stream, as ARRIVAL, IDLE and the cap ask. Call it only when no row is waiting to be read. */
bool push_tick(Context *cx, WeirConnection *connection, Relation *stream);

/* ---- Brokers. live_partition tells where each partition stands. ---- */

typedef struct Delivery {
    size_t partition;
    const Batch *rows; /* with the stream's own columns; or NULL */
    Bookmark bookmark; /* where to go on after them */
    Origin origin;     /* its rejects start as rejects_of(connection), and hold the messages that were malformed */
} Delivery;

/* Bad rows are set aside. If there is no place for them, the rows before the first one count, and it fails. */
bool push_delivery(Context *cx, WeirConnection *connection, Relation *stream, const Delivery *delivery);
/* The same for a pipe, whose intake belongs to the run that reads it. */
bool push_from_pipe(Context *cx, WeirConnection *connection, Relation *stream, Intake *intake,
                    const Delivery *delivery);
/* A stream starts with one partition. Those that are added start at its watermark. */
bool push_partitions(Context *cx, WeirConnection *connection, Relation *stream, size_t count);
/* The stream ends with its last partition. Not in a served database. */
bool push_end_partition(Context *cx, WeirConnection *connection, Relation *stream, size_t partition);
/* Whether reading on would only pile up rows, or have them refused. */
bool push_must_pause(const WeirConnection *connection, const Relation *stream, size_t partition);
/* Bad rows that belong to no push, such as those that a sink's receiver refuses. */
bool push_rejects(Context *cx, WeirConnection *connection, Rejects *rejects);
