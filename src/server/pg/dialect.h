/* PostgreSQL's SQL as tools write it for the catalog, put into SQLite's. Arrays become JSON arrays. */
#pragma once

#include "server/pg/words.h"

/* Appends the statement, with a NUL. False if it is nested too deeply or grows too long. */
bool dialect_translate(Words words, Buffer *out);
/* Whether the query has no rows, because each of its SELECTs joins a table that is always empty. */
bool dialect_gives_nothing(Words words);
