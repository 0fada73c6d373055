/* What the catalog's database holds. */
#pragma once

#include <sqlite3.h>

#include "server/pg/statement.h"

/* Those that have rows, and those that are always empty. Of the latter, only some are declared. */
#define CATALOG_TABLES                                                                                                 \
    "pg_am pg_attribute pg_class pg_database pg_description pg_namespace pg_roles pg_settings pg_tables pg_type "      \
    "pg_user pg_views"
#define EMPTY_TABLES                                                                                                   \
    "pg_attrdef pg_auth_members pg_collation pg_constraint pg_depend pg_enum pg_event_trigger pg_extension "           \
    "pg_foreign_table pg_index pg_indexes pg_inherits pg_matviews pg_opclass pg_partitioned_table pg_policy pg_proc "  \
    "pg_publication pg_range pg_rewrite pg_sequence pg_shdescription pg_statistic_ext pg_tablespace pg_trigger "       \
    "key_column_usage routines table_constraints referential_constraints"

/* Makes the tables and functions, with all rows but those that describe the database's names. */
bool pg_catalog_create(Session *session, sqlite3 *database);
bool pg_catalog_list_names(Session *session, sqlite3 *database, bool with_columns);

/* Passes SQLite's outcome on. */
bool pg_catalog_check(Session *session, sqlite3 *database, int outcome);
