#include <stdlib.h>
#include <string.h>

#include "server/pg/catalog.h"
#include "server/pg/commands.h"

/* DECLARE name [NO SCROLL] CURSOR [WITH HOLD] FOR, if the statement starts so. */
static bool take_declaration(Session *session, Prepared *prepared, Words *words) {
    Words ahead = *words;
    char name[NAME_SIZE];
    if (!words_take(&ahead, "DECLARE") || !words_take_name(&ahead, name)) return true;
    if (words_among(&ahead, "BINARY SCROLL"))
        FAIL(session, "0A000", "leave that word out", "a cursor is neither BINARY nor SCROLL");
    while (words_take(&ahead, "INSENSITIVE") || words_take(&ahead, "NO SCROLL")) continue;
    if (!words_take(&ahead, "CURSOR")) return true;
    prepared->is_held = words_take(&ahead, "WITH HOLD");
    words_take(&ahead, "WITHOUT HOLD");
    if (!words_take(&ahead, "FOR"))
        FAIL(session, "42601", "the form is DECLARE name CURSOR [WITH HOLD] FOR query", "expected FOR");
    memset(prepared->sql, ' ', ahead.next.offset);
    *words = ahead;
    TRY_MEMORY(session, prepared->cursor = strdup(name));
    return true;
}

bool prepared_outcome(Session *session, const Prepared *prepared, bool has_succeeded) {
    if (!has_succeeded) problem_locate(session, prepared->sql, prepared->length);
    return has_succeeded;
}

static bool choose_route(Session *session, Prepared *prepared) {
    Words words = words_of(prepared->sql, prepared->length);
    while (words_take(&words, ";")) continue;
    if (words_ended(&words)) return true;
    TRY(take_declaration(session, prepared, &words) && command_parse(session, words, &prepared->command));
    if (prepared->command) {
        prepared->route = ROUTE_COMMAND;
    } else if (pg_catalog_is_asked(words, &prepared->parameter_count)) {
        prepared->route = ROUTE_CATALOG;
    } else {
        prepared->route = ROUTE_ENGINE;
        TRY(prepared_outcome(session, prepared,
                             ENGINE(session, weir_statement_new, session->connection, prepared->sql, prepared->length,
                                    &prepared->statement)));
        prepared->parameter_count = weir_statement_parameter_count(prepared->statement);
    }
    bool is_query = prepared->route == ROUTE_CATALOG ||
                    (prepared->statement && weir_statement_kind(prepared->statement) == WEIR_STATEMENT_QUERY);
    if (prepared->cursor && !is_query) FAIL(session, "42P11", NULL, "a cursor needs a query or a SUBSCRIBE");
    return true;
}

static bool declare_parameters(Session *session, Prepared *prepared, Message *oids) {
    size_t declared = oids ? take_count(oids) : 0, used = prepared->parameter_count;
    prepared->parameter_count = declared > used ? declared : used;
    if (prepared->parameter_count == 0) return true;
    TRY_MEMORY(session, prepared->oids = calloc(prepared->parameter_count, sizeof *prepared->oids));
    TRY_MEMORY(session, prepared->is_inferred = malloc(prepared->parameter_count * sizeof(bool)));
    for (size_t i = 0; i < prepared->parameter_count; i++) {
        uint32_t oid = i < declared ? (uint32_t)take_int(oids, 4) : 0;
        prepared->is_inferred[i] = oid == 0 || oid == OID_UNKNOWN;
        prepared->oids[i] = prepared->is_inferred[i] ? 0 : oid;
        const PgType *type = type_by_oid(oid);
        if (type && prepared->statement && i < used)
            weir_statement_set_parameter_type(prepared->statement, i, type->type);
    }
    return true;
}

Prepared *prepared_new(Session *session, const char *sql, size_t length, Message *oids) {
    Prepared *prepared = malloc(sizeof *prepared + length + 1);
    if (!prepared) {
        problem_set(session, "53200", NULL, "out of memory");
        return NULL;
    }
    *prepared = (Prepared){.references = 1, .sql = memcpy(prepared + 1, sql, length), .length = length};
    prepared->sql[length] = '\0';
    if (choose_route(session, prepared) && declare_parameters(session, prepared, oids)) return prepared;
    prepared_release(prepared);
    return NULL;
}

void prepared_release(Prepared *prepared) {
    if (--prepared->references) return;
    weir_statement_free(prepared->statement);
    pg_columns_free(&prepared->columns);
    free(prepared->command);
    free(prepared->cursor);
    free(prepared->oids);
    free(prepared->is_inferred);
    free(prepared);
}

bool prepared_gives_rows(const Prepared *prepared) {
    if (prepared->cursor) return false;
    if (prepared->route == ROUTE_ENGINE) return weir_statement_kind(prepared->statement) == WEIR_STATEMENT_QUERY;
    return prepared->route == ROUTE_COMMAND ? command_gives_rows(prepared->command) : prepared->route == ROUTE_CATALOG;
}

static bool describe_by_engine(Session *session, Prepared *prepared) {
    const WeirColumn *columns;
    size_t count;
    TRY(prepared_outcome(session, prepared,
                         ENGINE(session, weir_statement_describe, prepared->statement, &columns, &count)));
    if (count > MOST_COLUMNS) FAIL(session, "54011", NULL, "a result may have %d columns", MOST_COLUMNS);
    for (size_t i = 0; i < count; i++) TRY_MEMORY(session, pg_columns_add_weir(&prepared->columns, columns[i]));
    for (size_t i = 0; i < weir_statement_parameter_count(prepared->statement); i++) {
        if (!prepared->oids[i])
            prepared->oids[i] = type_for(weir_statement_parameter_type(prepared->statement, i))->oid;
    }
    return true;
}

bool prepared_describe(Session *session, Prepared *prepared) {
    prepared->is_described = false;
    pg_columns_free(&prepared->columns);
    if (prepared->route == ROUTE_ENGINE) TRY(describe_by_engine(session, prepared));
    if (prepared->route == ROUTE_COMMAND) TRY(command_start(session, prepared->command, &prepared->columns, NULL));
    if (prepared->route == ROUTE_CATALOG) TRY(pg_catalog_query(session, prepared, NULL, &prepared->columns, NULL));
    for (size_t i = 0; i < prepared->parameter_count; i++) {
        if (!prepared->oids[i]) prepared->oids[i] = OID_TEXT;
    }
    return prepared->is_described = true;
}

Prepared *statement_get(Session *session, const char *name) {
    Prepared *prepared = (Prepared *)names_find(&session->statements, name);
    if (!prepared) problem_set(session, "26000", NULL, "prepared statement \"%s\" does not exist", name);
    return prepared;
}

void statement_close(Session *session, const char *name) {
    Named *named = names_find(&session->statements, name);
    if (!named) return;
    names_remove(&session->statements, named);
    prepared_release((Prepared *)named);
}

void statements_close(Session *session) {
    while (session->statements.first) statement_close(session, session->statements.first->name);
}
