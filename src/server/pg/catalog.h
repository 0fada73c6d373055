/* The queries that tools put to pg_catalog and information_schema. Each runs in a fresh SQLite database in memory,
 * which holds those tables as they stand now, so it may be any query and not only one that a known tool sends. */
#pragma once

#include "server/pg/statement.h"

/* Whether the statement reads the catalog, or is a SELECT of only such functions as version(). */
bool pg_catalog_is_asked(Words words, size_t *parameter_count);
/* With NULL for `parameters` and `sheet`, it only finds the columns. */
bool pg_catalog_query(Session *session, const Prepared *prepared, const WeirValue *parameters, Columns *columns,
                      Sheet *sheet);
