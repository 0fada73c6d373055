/* CREATE and DROP. Whatever is created is checked first, and a statement that fails changes no name. */
#pragma once

#include "engine/input/binding.h"

bool define_create(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement);
bool define_drop(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement);
/* Drops a sink that has failed or never started, as far as that can be done. */
void define_forget(WeirConnection *connection, const char *name);

/* Gives a stream, or a table that lies in a file, what its declaration and its `input` say. It opens nothing. */
bool declare_source(Context *cx, Relation *relation);
/* The part of that which says where its rows are. */
bool choose_home(Context *cx, Relation *relation);
/* Plans a read of a stream or table that has no name yet, which checks its file and all of its clauses. */
bool check_draft(Context *cx, Binding *binding, Relation *draft);
/* Nothing can be pushed to a stream that loses its name, so the runs that read it must not wait for that. */
bool end_pushes(Context *cx, WeirConnection *connection, const char *name);
/* Call before reading or writing a relation. A restored stream meets its connector here, since those are registered
 * after the database has opened. It fails for one that lacks the input that it was declared for, and for a restored
 * table that has been given an input, which would be passed over. */
bool make_ready(Context *cx, WeirConnection *connection, Relation *relation, Span span);
