#include "server/pg/catalog.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "server/pg/catalog_tables.h"
#include "server/pg/dialect.h"

enum { MOST_QUERY_BYTES = 64 << 10, MOST_VALUE_BYTES = 1 << 20, MOST_RESULT_BYTES = 64 << 20, MOST_PARAMETERS = 1000 };
enum { STEPS_BETWEEN_CHECKS = 1000, MOST_MILLISECONDS = 2000 };

static const char SESSION_FUNCTIONS[] =
    "version current_schema current_schemas current_database current_catalog current_setting "
    "current_user current_role session_user user to_regclass to_regtype";

bool pg_catalog_is_asked(Words words, size_t *parameter_count) {
    TRY(words_among(&words, "SELECT WITH") && words.length <= MOST_QUERY_BYTES);
    bool reads_catalog = false, calls_function = false, has_from = false;
    size_t count = 0;
    for (bool is_table = false; !words_ended(&words); words_skip(&words)) {
        const char *text = words.sql + words.next.offset;
        size_t number = words.next.kind == WEIR_TOKEN_PARAMETER ? strtoul(text + 1, NULL, 10) : 0;
        count = number > count ? number : count;
        reads_catalog |= words_at(words, "pg_catalog .") || words_at(words, "information_schema .");
        if (strncasecmp(text, "pg_", 3) == 0) {
            reads_catalog |= is_table && words_among(&words, CATALOG_TABLES " " EMPTY_TABLES);
            calls_function = true;
        }
        calls_function |= !has_from && words_among(&words, SESSION_FUNCTIONS);
        is_table = words_among(&words, "FROM JOIN");
        has_from |= is_table;
        if (words_at(words, "AS")) words_skip(&words);
    }
    *parameter_count = count;
    return count <= MOST_PARAMETERS && (reads_catalog || (calls_function && !has_from));
}

/* ---- The select list, which says what SQLite cannot: PostgreSQL's names for columns, and which are BOOLEAN ---- */

static void outline_item(Words *words, char name[NAME_SIZE], bool *is_boolean) {
    static const char TESTS[] =
        "= <> != < > <= >= ~ !~ IS IN LIKE AND OR NOT EXISTS TRUE FALSE pg_table_is_visible pg_is_in_recovery";
    (void)snprintf(name, NAME_SIZE, "?column?");
    *is_boolean = false;
    for (int cases = 0; !words_ended(words) && !words_among(words, ", ; ) FROM WHERE UNION ORDER LIMIT");) {
        cases += words_at(*words, "CASE") - words_at(*words, "END");
        *is_boolean |= cases == 0 && words_among(words, TESTS);
        if (words_take(words, "AS")) {
            words_take_name(words, name);
        } else if (words_take(words, "::")) {
            words_take(words, "pg_catalog .");
            words_skip(words);
        } else if (words_take(words, "*")) {
            (void)snprintf(name, NAME_SIZE, "*");
        } else if ((words->next.kind != WEIR_TOKEN_WORD && words->next.kind != WEIR_TOKEN_QUOTED) ||
                   !words_take_name(words, name)) {
            words_skip_group(words);
        }
    }
}

/* A column's type is NULL unless it is BOOLEAN. */
static bool outline(Words words, Columns *columns) {
    while (!words_ended(&words) && !words_take(&words, "SELECT")) words_skip_group(&words);
    words_take(&words, "DISTINCT");
    do {
        char name[NAME_SIZE];
        bool is_boolean;
        outline_item(&words, name, &is_boolean);
        TRY(pg_columns_add(columns, name, is_boolean ? type_by_oid(OID_BOOL) : NULL, -1));
    } while (words_take(&words, ","));
    return true;
}

/* ---- Running ---- */

typedef struct Lookup {
    Session *session;
    sqlite3 *database;
    sqlite3_stmt *statement;
    Columns outline;
    int64_t deadline;
} Lookup;

static void lookup_free(Lookup *lookup) {
    sqlite3_finalize(lookup->statement);
    sqlite3_close(lookup->database);
    pg_columns_free(&lookup->outline);
}

static int authorize(void *user, int action, const char *table, const char *column, const char *schema,
                     const char *view) {
    (void)user, (void)table, (void)column, (void)schema, (void)view;
    return action == SQLITE_READ || action == SQLITE_SELECT || action == SQLITE_FUNCTION || action == SQLITE_RECURSIVE
               ? SQLITE_OK
               : SQLITE_DENY;
}

static int should_stop(void *user) {
    const Lookup *lookup = user;
    return lookup->session->is_cancelled || steady_ms() > lookup->deadline;
}

static bool open_catalog(Lookup *lookup) {
    Session *session = lookup->session;
    TRY_MEMORY(session,
               sqlite3_open_v2(":memory:", &lookup->database,
                               SQLITE_OPEN_READWRITE | SQLITE_OPEN_MEMORY | SQLITE_OPEN_NOMUTEX, NULL) == SQLITE_OK);
    sqlite3 *database = lookup->database;
    sqlite3_db_config(database, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL);
    /* The first use of a table-valued function declares it, which the authorizer would refuse. */
    return pg_catalog_create(session, database) &&
           pg_catalog_check(session, database,
                            sqlite3_exec(database, "SELECT * FROM json_each(NULL)", NULL, NULL, NULL));
}

static const PgType *column_type(const Lookup *lookup, int column, bool has_row) {
    const char *declared = sqlite3_column_decltype(lookup->statement, column);
    for (size_t i = 0; declared && type_at(i); i++) {
        if (strcasecmp(type_at(i)->name, declared) == 0) return type_at(i);
    }
    int found = has_row ? sqlite3_column_type(lookup->statement, column) : SQLITE_NULL;
    return type_by_oid(found == SQLITE_INTEGER ? OID_INT8 : found == SQLITE_FLOAT ? OID_FLOAT8 : OID_TEXT);
}

static bool find_columns(const Lookup *lookup, bool has_row, Columns *columns) {
    int count = sqlite3_column_count(lookup->statement);
    bool is_outlined = (size_t)count == lookup->outline.count;
    for (int i = 0; i < count; i++) {
        PgColumn item = is_outlined ? lookup->outline.items[i] : (PgColumn){0};
        const char *name =
            item.name && strcmp(item.name, "*") != 0 ? item.name : sqlite3_column_name(lookup->statement, i);
        TRY(name && pg_columns_add(columns, name, item.type ? item.type : column_type(lookup, i, has_row), -1));
    }
    return true;
}

static void bind_parameters(const Lookup *lookup, const WeirValue *parameters, size_t count) {
    for (int i = 0; parameters && (size_t)i < count; i++) {
        const WeirValue *value = &parameters[i];
        if (value->type == WEIR_TYPE_TEXT) {
            sqlite3_bind_text(lookup->statement, i + 1, value->text, -1, SQLITE_STATIC);
        } else if (value->type == WEIR_TYPE_DOUBLE) {
            sqlite3_bind_double(lookup->statement, i + 1, value->real);
        } else if (value->type != WEIR_TYPE_NULL) {
            sqlite3_bind_int64(lookup->statement, i + 1, value->integer);
        }
    }
}

static bool collect(Lookup *lookup, const Prepared *prepared, Columns *columns, Sheet *sheet) {
    Session *session = lookup->session;
    lookup->deadline = steady_ms() + MOST_MILLISECONDS;
    sqlite3_limit(lookup->database, SQLITE_LIMIT_LENGTH, MOST_VALUE_BYTES);
    sqlite3_progress_handler(lookup->database, STEPS_BETWEEN_CHECKS, should_stop, lookup);
    int outcome = sqlite3_step(lookup->statement);
    TRY(pg_catalog_check(session, lookup->database, outcome));
    TRY_MEMORY(session, prepared->is_described ? pg_columns_copy(columns, &prepared->columns)
                                               : find_columns(lookup, outcome == SQLITE_ROW, columns));
    for (; sheet && outcome == SQLITE_ROW; outcome = sqlite3_step(lookup->statement)) {
        for (size_t i = 0; i < columns->count; i++) {
            const char *text = (const char *)sqlite3_column_text(lookup->statement, (int)i);
            sheet_add(sheet, !text || columns->items[i].type->oid != OID_BOOL ? text : *text == '0' ? "f" : "t");
            TRY_MEMORY(session, !sheet->cells.has_failed && sheet->cells.length <= MOST_RESULT_BYTES);
        }
    }
    return pg_catalog_check(session, lookup->database, outcome);
}

bool pg_catalog_query(Session *session, const Prepared *prepared, const WeirValue *parameters, Columns *columns,
                      Sheet *sheet) {
    CLEANUP(lookup_free) Lookup lookup = {.session = session};
    AUTO_BUFFER Buffer sql = {0};
    Words words = words_of(prepared->sql, prepared->length);
    if (!dialect_translate(words, &sql)) FAIL(session, "54001", NULL, "the catalog query is too complex");
    TRY_MEMORY(session, outline(words, &lookup.outline));
    TRY(open_catalog(&lookup));
    sqlite3_set_authorizer(lookup.database, authorize, NULL);
    int outcome = sqlite3_prepare_v2(lookup.database, sql.bytes, -1, &lookup.statement, NULL);
    if (outcome != SQLITE_OK && dialect_gives_nothing(words)) {
        for (size_t i = 0; i < lookup.outline.count; i++) lookup.outline.items[i].type = type_by_oid(OID_TEXT);
        TRY_MEMORY(session, pg_columns_copy(columns, &lookup.outline));
        return true;
    }
    TRY(pg_catalog_check(session, lookup.database, outcome));
    sqlite3_set_authorizer(lookup.database, NULL, NULL);
    /* Told from the text, since the authorizer hears nothing of a table that only a USING reads. */
    bool reads_columns = strcasestr(sql.bytes, "pg_attribute") || strcasestr(sql.bytes, "columns");
    if (strcasestr(sql.bytes, "from")) TRY(pg_catalog_list_names(session, lookup.database, reads_columns));
    bind_parameters(&lookup, parameters, prepared->parameter_count);
    return collect(&lookup, prepared, columns, sheet);
}
