#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "server/pg/catalog.h"
#include "server/pg/commands.h"
#include "server/pg/copy.h"

enum { SYNC_BYTES = 5 };

/* ---- Life ---- */

Portal *portal_new(Session *session, const char *name, Prepared *prepared) {
    if (!*name) portal_close(session, name);
    Portal *portal = NULL;
    if (names_find(&session->portals, name)) {
        problem_set(session, "42P03", "close it first", "cursor \"%s\" already exists", name);
    } else if (!(portal = calloc(1, sizeof *portal))) {
        problem_set(session, "53200", NULL, "out of memory");
    } else if (names_add(session, &session->portals, &portal->named, name)) {
        portal->prepared = prepared;
        prepared->references++;
        return portal;
    }
    free(portal);
    return NULL;
}

static void portal_free(Session *session, Portal *portal) {
    names_remove(&session->portals, &portal->named);
    weir_result_free(portal->result);
    prepared_release(portal->prepared);
    values_free(&portal->values);
    buffer_free(&portal->formats);
    buffer_free(&portal->sheet.cells);
    pg_columns_free(&portal->columns);
    free(portal);
}

Portal *portal_get(Session *session, const char *name) {
    Portal *portal = (Portal *)names_find(&session->portals, name);
    if (!portal) problem_set(session, "34000", NULL, "cursor \"%s\" does not exist", name);
    return portal;
}

void portal_close(Session *session, const char *name) {
    Portal *portal = (Portal *)names_find(&session->portals, name);
    if (portal) portal_free(session, portal);
}

void portals_close(Session *session, bool held_too) {
    for (Named *named = session->portals.first, *next; named; named = next) {
        next = named->next;
        if (held_too || !((Portal *)named)->is_held) portal_free(session, (Portal *)named);
    }
}

/* ---- Answers ---- */

void put_description(Session *session, const Columns *columns, const Buffer *formats) {
    Buffer *out = &session->wire.out;
    size_t start = begin_message(out, 'T');
    put_int(out, (int64_t)columns->count, 2);
    for (size_t i = 0; i < columns->count; i++) {
        const PgColumn *column = &columns->items[i];
        put_string(out, column->name);
        put_int(out, 0, 4 + 2); /* it is of no table */
        put_int(out, column->type->oid, 4);
        put_int(out, column->type->size, 2);
        put_int(out, column->modifier, 4);
        put_int(out, formats_say_binary(formats, i), 2);
    }
    end_message(out, start);
}

void put_completion(Session *session, const char *tag, int64_t count) {
    Buffer *out = &session->wire.out;
    size_t start = begin_message(out, 'C');
    put_bytes(out, tag, strlen(tag));
    if (count >= 0) put_format(out, " %" PRId64, count);
    put_int(out, 0, 1);
    end_message(out, start);
}

/* ---- Running ---- */

static bool run_statement(Session *session, const Portal *portal, uint64_t *rows, WeirQuery **query) {
    WeirStatement *statement = portal->prepared->statement;
    return prepared_outcome(session, portal->prepared,
                            ENGINE(session, weir_statement_run, statement, portal->parameters,
                                   weir_statement_parameter_count(statement), rows, query));
}

static bool start_query(Session *session, Portal *portal) {
    uint64_t rows;
    WeirQuery *query;
    TRY(run_statement(session, portal, &rows, &query));
    portal->is_live = weir_query_is_live(query);
    bool has_started = ENGINE(session, weir_query_run, query, &portal->result);
    weir_query_free(query);
    TRY(prepared_outcome(session, portal->prepared, has_started));
    size_t count = weir_result_column_count(portal->result);
    if (count > MOST_COLUMNS) FAIL(session, "54011", NULL, "a result may have %d columns", MOST_COLUMNS);
    for (size_t i = 0; i < count; i++)
        TRY_MEMORY(session, pg_columns_add_weir(&portal->columns, weir_result_column(portal->result, i)));
    return true;
}

static bool check_columns(Session *session, const Portal *portal) {
    const Columns *told = &portal->prepared->columns, *found = &portal->columns;
    bool is_same = told->count == found->count;
    for (size_t i = 0; is_same && i < told->count; i++) is_same = told->items[i].type == found->items[i].type;
    if (portal->prepared->is_described && !is_same) {
        session->problem.routine = "RevalidateCachedQuery";
        FAIL(session, "0A000", "prepare the statement again", "cached plan must not change result type");
    }
    if (portal->formats.length > 1 && portal->formats.length != found->count)
        FAIL(session, "08P01", NULL, "there are %zu formats for %zu columns", portal->formats.length, found->count);
    return true;
}

static bool start(Session *session, Portal *portal) {
    Prepared *prepared = portal->prepared;
    if (prepared->route == ROUTE_ENGINE) return start_query(session, portal);
    if (prepared->route == ROUTE_COMMAND)
        return command_start(session, prepared->command, &portal->columns, &portal->sheet);
    return pg_catalog_query(session, prepared, portal->parameters, &portal->columns, &portal->sheet);
}

bool portal_start(Session *session, Portal *portal) {
    if (portal->is_started) return true;
    TRY(session_sync(session));
    session_set_activity(session, ACTIVITY_QUERYING);
    portal->is_started = start(session, portal) && check_columns(session, portal);
    session_set_activity(session, ACTIVITY_WORKING);
    if (portal->is_started) return true;
    portal_free(session, portal);
    return false;
}

static bool declare(Session *session, Portal *portal) {
    Prepared *prepared = portal->prepared;
    if (portal->is_done) FAIL(session, "55000", NULL, "the portal has run already");
    Portal *cursor = portal_new(session, prepared->cursor, prepared);
    TRY(cursor);
    portal->is_done = true;
    cursor->parameters = portal->parameters;
    cursor->is_held = prepared->is_held || !session->block.is_open;
    TRY(portal_start(session, cursor));
    cursor->parameters = NULL;
    put_completion(session, "DECLARE CURSOR", -1);
    return true;
}

static bool change(Session *session, Portal *portal) {
    const WeirStatement *statement = portal->prepared->statement;
    const char *tag = weir_statement_command(statement);
    bool writes = strcmp(tag, "SET") != 0, counts = weir_statement_kind(statement) == WEIR_STATEMENT_CHANGE;
    if (writes) TRY(block_allows(session, tag));
    uint64_t rows;
    WeirQuery *query;
    /* An INSERT that more than a Sync may follow shares the wait for the disk with what follows. */
    bool is_insert = strcmp(tag, "INSERT") == 0;
    bool defers = is_insert && (session->is_in_script || wire_unread(&session->wire) > SYNC_BYTES);
    TRY(is_insert || session_sync(session));
    weir_defer_sync(session->connection, defers);
    bool has_run = run_statement(session, portal, &rows, &query);
    weir_defer_sync(session->connection, false);
    session->owes_sync |= defers;
    TRY(has_run);
    session->block.changes += writes && (rows || !counts);
    put_completion(session, is_insert ? "INSERT 0" : tag, counts ? (int64_t)rows : -1);
    return true;
}

static bool give_rows(Session *session, Portal *portal, uint64_t limit) {
    const WeirStatement *statement = portal->prepared->statement;
    Delivery delivery = {.formats = &portal->formats, .limit = limit, .may_pause = limit != 0};
    TRY(portal_start(session, portal) && rows_send(session, portal, &delivery));
    const char *tag = statement ? weir_statement_command(statement) : portal->prepared->command ? "SHOW" : "SELECT";
    if (portal->is_done) {
        put_completion(session, tag, strcmp(tag, "SELECT") == 0 ? (int64_t)delivery.count : -1);
    } else {
        put_empty_message(&session->wire.out, 's');
    }
    return true;
}

bool portal_execute(Session *session, Portal *portal, uint64_t limit) {
    const Prepared *prepared = portal->prepared;
    if (prepared->cursor && !portal->is_started) return declare(session, portal);
    if (prepared->route == ROUTE_COMMAND && !command_is_show(prepared->command))
        return command_run(session, *prepared->command, &portal->formats);
    if (prepared->cursor || prepared_gives_rows(prepared)) return give_rows(session, portal, limit);
    if (prepared->route == ROUTE_EMPTY) {
        put_empty_message(&session->wire.out, 'I');
        return true;
    }
    if (portal->is_started) FAIL(session, "55000", NULL, "the portal has run already");
    WeirStatementKind kind = weir_statement_kind(prepared->statement);
    if (kind == WEIR_STATEMENT_COPY_OUT) return copy_out(session, portal, false);
    portal->is_started = true;
    return kind == WEIR_STATEMENT_COPY_IN ? copy_in(session, portal->prepared) : change(session, portal);
}
