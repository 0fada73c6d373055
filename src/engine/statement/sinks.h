/* Sinks wait in their document until something needs their effect, and then all run in one pass. */
#pragma once

#include "engine/run/run.h"

/* Checks the sink's query and where it writes, and leaves what it reads in `binding`. */
bool sink_check(Context *cx, Binding *binding, const AstStatement *sink);
/* Whether a waiting sink writes to that path. */
bool sinks_write_to(const Document *document, const char *path);

/* The name of the sink of a served database that does, or NULL. The path may be NULL. */
const char *served_sink_at(const Database *database, const char *path);
/* Moves the waiting sinks into a run that has not started. */
bool sinks_join(Context *cx, Run *run);
/* Runs the waiting sinks to their end. If they read pushed streams, they stay, and go on as rows are pushed. */
bool sinks_start(Context *cx, WeirConnection *connection, Document *document);
/* Ends those that stayed, with the rows that have been pushed. */
bool sinks_end(Context *cx, WeirConnection *connection, const Document *document);
/* Forgets the waiting sinks and their names, and those that were to end with the script, whose files never appear. */
void sinks_abandon(WeirConnection *connection, Document *document);
/* Fails if a running sink has yet to replace that file, whose rows are thus out of date. */
bool sinks_check_published(Context *cx, const WeirConnection *connection, AstName path);
/* Stops a sink, if it is running. */
bool sink_drop(Context *cx, WeirConnection *connection, const char *name);
