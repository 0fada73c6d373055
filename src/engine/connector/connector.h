/* Streams and sinks whose rows come from or go to a URL, as the rest of the engine sees them. All of these need the
 * database's lock, unless they say otherwise.
 *
 * In a served database each has a link for as long as it exists. Elsewhere a link belongs to a run, like a pipe. */
#pragma once

#include "engine/run/outlet.h"

bool path_is_url(const char *path);
/* Gives a scratch database the connectors of `model`. */
bool connectors_copy(Context *cx, Database *database, const Database *model);

/* ---- Statements ---- */

/* Checks a stream FROM 'url', whose columns and clauses are set, and makes it take pushes. */
bool connector_define_stream(Context *cx, WeirConnection *connection, Relation *stream);
/* Checks a sink TO 'url' that gives these columns. */
bool connector_check_sink(Context *cx, WeirConnection *connection, const AstStatement *sink, Schema schema);

/* ---- In a run ---- */

/* Starts reading into a new watermark of the stream. */
WeirLink *link_start_reading(Context *cx, WeirConnection *connection, Relation *stream);
/* Fails once the link has given up. */
bool link_is_sound(Context *cx, WeirLink *link);
/* Is readable when it may have given up. */
int link_descriptor(const WeirLink *link);
/* The link is gone, as far as the caller is concerned. Accepts NULL. */
void link_stop(WeirLink *link, bool is_over);

/* Its last stage waits until all is delivered. The statement outlives it. */
Outlet *outlet_to_url(Context *cx, WeirConnection *connection, const AstStatement *sink);

/* ---- In a served database ---- */

/* Starts and stops links as the catalog now asks. New streams wait for links_release on `author`, unless that is NULL,
 * so that the views of the same script miss none of their rows. */
bool links_follow_catalog(Context *cx, WeirConnection *connection, const WeirConnection *author);
void links_release(const WeirConnection *author);
void links_stop_served(Database *database);
/* Whether a new stream of that definition would get the messages that this one has read. */
bool stream_has_history(const Database *database, const Relation *stream);

/* "connecting", or "retrying" or "failed" with the cause, in cx->arena; "" if it is connected or has no link. */
const char *link_status(Context *cx, const Database *database, const Relation *relation);

/* ---- The end ---- */

/* Without the lock: gives the threads of stopped links a few seconds to take their leave. */
void links_await(WeirConnection *connection);
/* Without the lock, when the caller lets go of a connection. */
void links_disconnect(WeirConnection *connection);
void links_free(Database *database);
