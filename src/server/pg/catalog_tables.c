#define PCRE2_CODE_UNIT_WIDTH 8
#include "server/pg/catalog_tables.h"

#include <pcre2.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "server/pg/settings.h"

enum { FIRST_OID = 16384, OID_RANGE = 1 << 30 };

/* A stream is listed as a table, since tools know no streams. The columns of weir_ tables start with an underscore,
 * so that they hide none of a query's own from an argument of one of dialect.c's functions. */
static const char *const SCHEMA[] = {
    "ATTACH ':memory:' AS information_schema;"
    "CREATE TABLE weir_names (_oid OID, _name NAME COLLATE NOCASE, _kind TEXT, _query TEXT);"
    "CREATE TABLE weir_types (_oid OID, _name NAME, _sql_name TEXT, _category TEXT, _size INT2);"
    "CREATE TABLE pg_settings (name TEXT COLLATE NOCASE, setting TEXT);"
    "CREATE TABLE pg_namespace (oid OID, nspname NAME, nspowner OID DEFAULT 10, nspacl TEXT);"
    "INSERT INTO pg_namespace (oid, nspname) VALUES (11, 'pg_catalog'), (2200, 'public'), (13000, "
    "'information_schema');"
    "CREATE TABLE pg_class (oid OID, relname NAME COLLATE NOCASE, relnamespace OID DEFAULT 2200, reltype OID DEFAULT 0,"
    " reloftype OID DEFAULT 0, relowner OID DEFAULT 10, relam OID DEFAULT 0, reltablespace OID DEFAULT 0,"
    " relpages INT4 DEFAULT 0, reltuples FLOAT4 DEFAULT -1, reltoastrelid OID DEFAULT 0, relhasindex BOOL DEFAULT 0,"
    " relisshared BOOL DEFAULT 0, relpersistence TEXT DEFAULT 'p', relkind TEXT, relchecks INT2 DEFAULT 0,"
    " relhasrules BOOL DEFAULT 0, relhastriggers BOOL DEFAULT 0, relhassubclass BOOL DEFAULT 0,"
    " relrowsecurity BOOL DEFAULT 0, relforcerowsecurity BOOL DEFAULT 0, relreplident TEXT DEFAULT 'd',"
    " relispartition BOOL DEFAULT 0, relacl TEXT, reloptions TEXT, relpartbound TEXT);"
    "CREATE TABLE pg_attribute (attrelid OID, attname NAME COLLATE NOCASE, atttypid OID, attlen INT2, attnum INT2,"
    " atttypmod INT4, attstattarget INT4 DEFAULT -1, attndims INT4 DEFAULT 0, attstorage TEXT DEFAULT 'p',"
    " attcompression TEXT DEFAULT '', attnotnull BOOL DEFAULT 0, atthasdef BOOL DEFAULT 0, attidentity TEXT DEFAULT '',"
    " attgenerated TEXT DEFAULT '', attisdropped BOOL DEFAULT 0, attislocal BOOL DEFAULT 1, attcollation OID DEFAULT 0,"
    " attacl TEXT, attoptions TEXT);"
    "CREATE TABLE pg_type (oid OID, typname NAME, typnamespace OID DEFAULT 11, typowner OID DEFAULT 10, typlen INT2,"
    " typtype TEXT DEFAULT 'b', typcategory TEXT, typisdefined BOOL DEFAULT 1, typdelim TEXT DEFAULT ',',"
    " typrelid OID DEFAULT 0, typelem OID DEFAULT 0, typarray OID DEFAULT 0, typinput TEXT DEFAULT '',"
    " typnotnull BOOL DEFAULT 0, typbasetype OID DEFAULT 0, typtypmod INT4 DEFAULT -1, typndims INT4 DEFAULT 0,"
    " typcollation OID DEFAULT 0, typdefault TEXT);"
    "CREATE TABLE pg_description (objoid OID, classoid OID, objsubid INT4, description TEXT);",

    "CREATE VIEW pg_am AS SELECT 2 AS oid, 'weir' AS amname;"
    "CREATE VIEW pg_database AS SELECT 1 AS oid, current_database() AS datname, 10 AS datdba, 6 AS encoding,"
    " 'c' AS datlocprovider, 0 AS datistemplate, 1 AS datallowconn, -1 AS datconnlimit, 0 AS dattablespace,"
    " 'C' AS datcollate, 'C' AS datctype, NULL AS daticulocale, NULL AS datacl;"
    "CREATE VIEW pg_roles AS SELECT 10 AS oid, session_user() AS rolname, 0 AS rolsuper, 1 AS rolcanlogin,"
    " 1 AS rolinherit, 0 AS rolcreaterole, 0 AS rolcreatedb, 0 AS rolreplication, 0 AS rolbypassrls, -1 AS "
    "rolconnlimit,"
    " NULL AS rolvaliduntil;"
    "CREATE VIEW pg_user AS SELECT rolname AS usename, oid AS usesysid, rolsuper AS usesuper FROM pg_roles;"
    "CREATE VIEW pg_tables AS SELECT 'public' AS schemaname, _name AS tablename, session_user() AS tableowner"
    " FROM weir_names WHERE _kind <> 'view';"
    "CREATE VIEW pg_views AS SELECT 'public' AS schemaname, _name AS viewname, session_user() AS viewowner,"
    " _query AS definition FROM weir_names WHERE _kind = 'view';"
    "CREATE TABLE pg_attrdef (oid OID, adrelid OID, adnum INT2, adbin TEXT);"
    "CREATE TABLE pg_collation (oid OID, collname NAME, collnamespace OID);"
    "CREATE TABLE pg_constraint (oid OID, conname NAME, connamespace OID, contype TEXT, conrelid OID, contypid OID,"
    " conindid OID, confrelid OID, conkey TEXT, confkey TEXT);"
    "CREATE TABLE pg_enum (oid OID, enumtypid OID, enumsortorder FLOAT4, enumlabel NAME);"
    "CREATE TABLE pg_extension (oid OID, extname NAME, extnamespace OID, extversion TEXT);"
    "CREATE TABLE pg_index (indexrelid OID, indrelid OID, indisunique BOOL, indisprimary BOOL, indkey TEXT);"
    "CREATE TABLE pg_inherits (inhrelid OID, inhparent OID, inhseqno INT4);"
    "CREATE TABLE pg_range (rngtypid OID, rngsubtype OID);"
    "CREATE TABLE pg_tablespace (oid OID, spcname NAME);"
    "CREATE TABLE information_schema.schemata AS"
    " SELECT current_database() AS catalog_name, nspname AS schema_name, session_user() AS schema_owner FROM "
    "pg_namespace;"
    "CREATE TABLE information_schema.tables (table_catalog NAME, table_schema NAME, table_name NAME COLLATE NOCASE,"
    " table_type TEXT, is_insertable_into TEXT);"
    "CREATE TABLE information_schema.views (table_catalog NAME, table_schema NAME, table_name NAME COLLATE NOCASE,"
    " view_definition TEXT);"
    "CREATE TABLE information_schema.columns (table_catalog NAME, table_schema NAME, table_name NAME COLLATE NOCASE,"
    " column_name NAME COLLATE NOCASE, ordinal_position INT4, column_default TEXT, is_nullable TEXT, data_type TEXT,"
    " character_maximum_length INT4, numeric_precision INT4, numeric_scale INT4, udt_name NAME);",
};

static const char DERIVED[] =
    "INSERT INTO pg_class (oid, relname, relkind) SELECT _oid, _name, iif(_kind = 'view', 'v', 'r') FROM weir_names;"
    "INSERT INTO pg_description SELECT _oid, 1259, 0, _kind FROM weir_names WHERE _kind = 'stream';"
    "INSERT INTO information_schema.tables SELECT current_database(), 'public', _name,"
    " iif(_kind = 'view', 'VIEW', 'BASE TABLE'), iif(_kind = 'view', 'NO', 'YES') FROM weir_names;"
    "INSERT INTO information_schema.views SELECT current_database(), schemaname, viewname, definition FROM pg_views;"
    "INSERT INTO information_schema.columns SELECT current_database(), 'public', n._name, attname, attnum, NULL, 'YES',"
    " _sql_name, NULL, iif(atttypmod < 0, NULL, (atttypmod - 4) >> 16), iif(atttypmod < 0, NULL, (atttypmod - 4) & "
    "65535),"
    " t._name FROM pg_attribute JOIN weir_names n ON n._oid = attrelid JOIN weir_types t ON t._oid = atttypid;";

bool pg_catalog_check(Session *session, sqlite3 *database, int outcome) {
    if (outcome == SQLITE_OK || outcome == SQLITE_ROW || outcome == SQLITE_DONE) return true;
    if (session->is_cancelled) FAIL(session, "57014", NULL, "cancelled");
    if (outcome == SQLITE_INTERRUPT) FAIL(session, "54001", NULL, "the catalog query is too much work");
    FAIL(session, "0A000",
         "Weir has only part of PostgreSQL's catalog, and a query cannot join it with streams or tables",
         "cannot answer this catalog query: %s", sqlite3_errmsg(database));
}

/* Runs SQL with the escapes of sqlite3_mprintf. */
#define EXECUTE(session, database, ...) execute(session, database, sqlite3_mprintf(__VA_ARGS__))

static bool execute(Session *session, sqlite3 *database, char *sql) {
    TRY_MEMORY(session, sql);
    int outcome = sqlite3_exec(database, sql, NULL, NULL, NULL);
    sqlite3_free(sql);
    return pg_catalog_check(session, database, outcome);
}

/* ---- Functions; each gives NULL for NULL ---- */

typedef void Function(sqlite3_context *call, const Session *session, const char *const *args);

static void give_text(sqlite3_context *call, const char *text) {
    sqlite3_result_text(call, text, -1, SQLITE_TRANSIENT);
}

static void session_user(sqlite3_context *call, const Session *session, const char *const *args) {
    (void)args;
    give_text(call, session->user);
}

static void current_database(sqlite3_context *call, const Session *session, const char *const *args) {
    (void)args;
    give_text(call, session->database);
}

static void backend_pid(sqlite3_context *call, const Session *session, const char *const *args) {
    (void)args;
    sqlite3_result_int(call, session->process);
}

static void current_setting(sqlite3_context *call, const Session *session, const char *const *args) {
    give_text(call, pg_setting_get(session, args[0]));
}

/* Names match in any letter case, as they do in Weir. */
static void regexp(sqlite3_context *call, const Session *session, const char *const *args) {
    (void)session;
    int outcome;
    PCRE2_SIZE offset;
    AUTO_BUFFER Buffer limited = {0};
    put_format(&limited, "(*LIMIT_MATCH=100000)%s", args[0]);
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)limited.bytes, limited.length, PCRE2_CASELESS | PCRE2_UTF, &outcome, &offset, NULL);
    pcre2_match_data *match = code ? pcre2_match_data_create(1, NULL) : NULL;
    outcome = match ? pcre2_match(code, (PCRE2_SPTR)args[1], strlen(args[1]), 0, 0, match, NULL) : PCRE2_ERROR_BADDATA;
    pcre2_match_data_free(match);
    pcre2_code_free(code);
    sqlite3_result_int(call, outcome >= 0);
    if (outcome < PCRE2_ERROR_NOMATCH)
        sqlite3_result_error(call, "a regular expression is wrong, or too much work", -1);
}

static void like(sqlite3_context *call, const Session *session, const char *const *args) {
    (void)session;
    sqlite3_result_int(call, strlen(args[0]) < NAME_SIZE && sqlite3_strlike(args[0], args[1], '\\') == 0);
}

static void quote_ident(sqlite3_context *call, const Session *session, const char *const *args) {
    (void)session;
    size_t length = strlen(args[0]);
    bool is_plain = weir_sql_token(args[0], length, 0).kind == WEIR_TOKEN_WORD &&
                    strspn(args[0], "abcdefghijklmnopqrstuvwxyz0123456789_") == length &&
                    !sqlite3_keyword_check(args[0], (int)length);
    sqlite3_result_text(call, sqlite3_mprintf(is_plain ? "%s" : "\"%w\"", args[0]), -1, sqlite3_free);
}

/* The index-th part of a dotted name. */
static void name_part(sqlite3_context *call, const Session *session, const char *const *args) {
    (void)session;
    Words words = words_of(args[0], strlen(args[0]));
    char name[NAME_SIZE];
    for (long index = strtol(args[1], NULL, 10); words_take_name(&words, name); words_take(&words, ".")) {
        if (--index == 0) give_text(call, name);
    }
}

static const struct Callable {
    const char *name;
    int argument_count;
    Function *run;
} FUNCTIONS[] = {
    {"session_user", 0, session_user},
    {"current_database", 0, current_database},
    {"pg_backend_pid", 0, backend_pid},
    {"weir_setting", 1, current_setting},
    {"regexp", 2, regexp},
    {"like", 2, like},
    {"quote_ident", 1, quote_ident},
    {"weir_name_part", 2, name_part},
};

typedef struct Closure {
    const Session *session;
    Function *run;
} Closure;

static void call_function(sqlite3_context *call, int count, sqlite3_value **values) {
    const char *args[2] = {"", ""};
    for (int i = 0; i < count; i++) {
        args[i] = (const char *)sqlite3_value_text(values[i]);
        if (!args[i]) return;
    }
    const Closure *closure = sqlite3_user_data(call);
    closure->run(call, closure->session, args);
}

bool pg_catalog_create(Session *session, sqlite3 *database) {
    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++) {
        Closure *closure = sqlite3_malloc(sizeof *closure);
        TRY_MEMORY(session, closure);
        *closure = (Closure){session, FUNCTIONS[i].run};
        TRY(pg_catalog_check(session, database,
                             sqlite3_create_function_v2(database, FUNCTIONS[i].name, FUNCTIONS[i].argument_count,
                                                        SQLITE_UTF8 | SQLITE_INNOCUOUS, closure, call_function, NULL,
                                                        NULL, sqlite3_free)));
    }
    for (size_t i = 0; i < COUNT_OF(SCHEMA); i++) TRY(EXECUTE(session, database, "%s", SCHEMA[i]));
    for (size_t i = 0; pg_setting_name(i); i++)
        TRY(EXECUTE(session, database, "INSERT INTO pg_settings VALUES (%Q, %Q)", pg_setting_name(i),
                    pg_setting_get(session, pg_setting_name(i))));
    for (size_t i = 0; type_at(i); i++) {
        const PgType *type = type_at(i);
        TRY(EXECUTE(session, database, "INSERT INTO weir_types VALUES (%u, %Q, %Q, '%c', %d)", type->oid, type->name,
                    type->sql_name, type->category, type->size));
    }
    return EXECUTE(
        session, database,
        "INSERT INTO pg_type (oid, typname, typlen, typcategory) SELECT _oid, _name, _size, _category FROM weir_types");
}

/* ---- The database's names ---- */

/* A name that cannot be read just now, such as a stream whose file is gone, is listed with no columns. */
static bool list_columns(Session *session, sqlite3 *database, const char *name, unsigned oid) {
    AUTO_BUFFER Buffer sql = {0};
    put_format(&sql, "SELECT * FROM ");
    put_quoted(&sql, '"', name, strlen(name));
    WeirStatement *statement;
    TRY(ENGINE(session, weir_statement_new, session->connection, sql.bytes, sql.length, &statement));
    const WeirColumn *columns;
    size_t count;
    (void)weir_statement_describe(statement, &columns, &count, NULL);
    bool is_listed = true;
    for (size_t i = 0; is_listed && i < count; i++) {
        const PgType *type = type_for(columns[i].type);
        is_listed = EXECUTE(session, database,
                            "INSERT INTO pg_attribute (attrelid, attname, atttypid, attlen, attnum, atttypmod) VALUES "
                            "(%u, %Q, %u, %d, %d, %d)",
                            oid, columns[i].name, type->oid, type->size, (int)i + 1, type_modifier(columns[i]));
    }
    weir_statement_free(statement);
    return is_listed;
}

static bool list_name(Session *session, sqlite3 *database, const char *kind, const WeirResult *result, WeirRows *rows,
                      size_t row, bool with_columns) {
    AUTO_BUFFER Buffer name = {0}, query = {0};
    for (size_t column = 0, length; column < weir_result_column_count(result); column++) {
        const char *text = weir_rows_text(rows, row, column, &length);
        bool is_query = strcmp(weir_result_column_name(result, column), "query") == 0;
        if (text && (column == 0 || is_query)) put_format(is_query ? &query : &name, "%.*s", (int)length, text);
    }
    TRY_MEMORY(session, name.bytes);
    /* A tool may find the number in one query and use it in the next, so it stems from the name alone. */
    unsigned oid = FIRST_OID + (unsigned)(XXH3_64bits(name.bytes, name.length) % OID_RANGE);
    TRY(EXECUTE(session, database, "INSERT INTO weir_names VALUES (%u, %Q, %Q, %Q)", oid, name.bytes, kind,
                query.bytes));
    return !with_columns || list_columns(session, database, name.bytes, oid);
}

static void result_cleanup(WeirResult **result) {
    weir_result_free(*result);
}

bool pg_catalog_list_names(Session *session, sqlite3 *database, bool with_columns) {
    static const struct {
        const char *kind, *sql;
    } LISTS[] = {
        {"stream", "SHOW STREAMS"},
        {"table", "SHOW TABLES"},
        {"view", "SHOW VIEWS"},
        {"table", "SELECT 'weir_rejects'"},
    };
    for (size_t i = 0; i < COUNT_OF(LISTS); i++) {
        WeirQuery *query;
        CLEANUP(result_cleanup) WeirResult *result = NULL;
        TRY(ENGINE(session, weir_prepare, session->connection, LISTS[i].sql, &query));
        bool has_started = ENGINE(session, weir_query_run, query, &result);
        weir_query_free(query);
        TRY(has_started);
        while (!weir_result_is_done(result)) {
            WeirRows *rows;
            TRY(ENGINE(session, weir_result_next, result, WEIR_FOREVER, &rows));
            for (size_t row = 0; rows && row < weir_rows_count(rows); row++)
                TRY(list_name(session, database, LISTS[i].kind, result, rows, row, with_columns));
        }
    }
    return EXECUTE(session, database, "%s", DERIVED);
}
