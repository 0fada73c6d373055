/* Rows and time that the caller hands to a stream or a table. */
#pragma once

#include "engine/relation.h"

/* The batch has the relation's own columns, and is taken whole or not at all. `keep` is as for live_accept. */
bool push_batch(Context *cx, WeirConnection *connection, Relation *relation, const Batch *batch, bool keep);
bool push_advance(Context *cx, WeirConnection *connection, AstName name, Tick time);
bool push_flush(Context *cx, WeirConnection *connection);
