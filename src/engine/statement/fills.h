/* For WEIR_SCRIPT_FILL_ONCE: which of a script's INSERTs and COPYs an earlier run of it has made already. */
#pragma once

#include "engine/relation.h"

typedef List(const char *) FilledNames;

/* After each statement. `before` is what had the statement's name before it ran, or NULL. The list is in cx->arena. */
bool fills_note(Context *cx, FilledNames *filled, const WeirConnection *connection, const AstStatement *statement,
                const Relation *before);
bool fills_again(const FilledNames *filled, const AstStatement *statement);
