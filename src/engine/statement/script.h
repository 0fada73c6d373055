/* What scripts and single statements share. */
#pragma once

#include "engine/result/result.h"

/* Runs a parsed document of one statement. If that gives rows, it is returned in *query and has not run. */
bool script_run_one(Context *cx, WeirConnection *connection, Document *document, WeirQuery **query);

/* Whether its options apply to it, and its path and variables are within reach. */
bool statement_check(Context *cx, const WeirConnection *connection, const AstStatement *statement);

/* "SELECT", "INSERT", "CREATE VIEW", … */
const char *statement_command(const AstStatement *ast);
/* As weir_execute, under the lock. */
bool script_execute(Context *cx, WeirConnection *connection, const char *sql);
