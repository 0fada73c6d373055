/* Statements that move rows: INSERT, UPDATE, DELETE, COPY and BACKUP. Each takes effect whole or not at all. */
#pragma once

#include "engine/run/outlet.h"

/* Claims the database, and finds a stream that takes pushed rows, or a table, whose rows are first copied in if they
 * lie in a file or a frame. `document` may be NULL. */
Relation *writable_relation(Context *cx, WeirConnection *connection, Document *document, AstName name);
/* Runs the query to its end, into the relation. `draft` is as in a Binding. */
bool insert_query(Context *cx, WeirConnection *connection, Document *document, const AstQuery *query,
                  Insertion insertion, Relation *draft);

bool change_insert(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement);
bool change_update_or_delete(Context *cx, WeirConnection *connection, Document *document,
                             const AstStatement *statement);
bool change_copy_from(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement);
bool change_copy_to(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement);
bool change_backup(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement);
