/* INSERT … VALUES of constants, which needs no plan. */
#pragma once

#include "engine/relation.h"

/* Any INSERT: what is not constant, or is wrong, goes to change_insert. */
bool insert_values(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement);

/* Whether its query is a VALUES and nothing more. */
bool insert_is_values(const AstStatement *statement);
/* The target's columns that an INSERT or a COPY fills, in its order; *count of them, in cx->arena. */
size_t *filled_columns(Context *cx, const Relation *target, AstNames names, size_t *count);
