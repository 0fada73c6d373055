/* Runs a script statement by statement, and hands the caller those that give rows. */
#include "engine/statement/script.h"

#include "base/name.h"
#include "engine/confinement.h"
#include "engine/connector/connector.h"
#include "engine/push/push.h"
#include "engine/result/result.h"
#include "engine/service/service.h"
#include "engine/statement/change.h"
#include "engine/statement/define.h"
#include "engine/statement/fills.h"
#include "engine/statement/insert_values.h"
#include "engine/statement/restore.h"
#include "engine/statement/sinks.h"
#include "sql/parser.h"

struct WeirScript {
    Handle handle;
    Document *document;
    size_t next;
    bool has_output; /* a query, a sink or a COPY TO has been seen */
    const AstStatement *last_view;
    FilledNames filled; /* in the document's arena */
};

/* ---- Small statements ---- */

static bool run_set(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement) {
    (void)document;
    const AstOption *option = &statement->options.items[0];
    if (setting_set(cx, connection, option->name.text, option->value.text, statement->span)) return true;
    if (cx->error.status == WEIR_ERROR_USAGE) cx->error.status = WEIR_ERROR_QUERY;
    return false;
}

static bool evaluate_time(Context *cx, const AstExpr *ast, Tick *time) {
    CLEANUP(arena_free) Arena scratch = {0};
    USE_ARENA(cx, &scratch);
    Expr *expr = plan_row_expr(cx, ast, &(Schema){0}, "ADVANCE");
    TRY(expr);
    if (expr->type.id != TYPE_TIME) TRY(expr = expr_cast(cx, expr, TYPE(TIMESTAMP), false, ast->span));
    AUTO_BATCH Batch *row = batch_new(cx, 0, 1);
    TRY(row);
    Program *program = program_new(cx, expr, NULL, 0);
    TRY(program);
    AUTO_COLUMN Column *value = program_run(cx, program, row, NULL);
    program_free(program);
    TRY(value);
    if (column_is_null(value, 0)) FAIL_AT(cx, WEIR_ERROR_QUERY, ast->span, "a stream cannot be advanced to NULL");
    *time = value->ints[0];
    return true;
}

static bool run_advance(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement) {
    Tick time;
    TRY(evaluate_time(cx, statement->time, &time));
    return push_advance(cx, connection, statement->name, document->flags & WEIR_SCRIPT_CHECK ? TICK_MIN : time);
}

static bool run_flush(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement) {
    (void)statement;
    return (document->flags & WEIR_SCRIPT_CHECK) || push_flush(cx, connection);
}

/* Those that are missing give rows. */
static bool (*const actions[])(Context *, WeirConnection *, Document *, const AstStatement *) = {
    [AST_CREATE_STREAM] = define_create,
    [AST_CREATE_TABLE] = define_create,
    [AST_CREATE_VIEW] = define_create,
    [AST_CREATE_SINK] = define_create,
    [AST_DROP] = define_drop,
    [AST_INSERT] = insert_values,
    [AST_UPDATE] = change_update_or_delete,
    [AST_DELETE] = change_update_or_delete,
    [AST_COPY_FROM] = change_copy_from,
    [AST_COPY_TO] = change_copy_to,
    [AST_SET] = run_set,
    [AST_ADVANCE] = run_advance,
    [AST_FLUSH] = run_flush,
    [AST_BACKUP] = change_backup,
    [AST_CREATE_CUBE] = define_create,
    [AST_SUBSCRIBE] = NULL,
};

/* ---- Scripts ---- */

/* Whether the waiting sinks can go on waiting: the statement neither sees nor changes what they read and write. */
static bool only_declares(const Document *document, const AstStatement *statement) {
    if (statement->or_replace) return false;
    if (statement->kind == AST_CREATE_VIEW || statement->kind == AST_CREATE_SINK) return true;
    if (statement->kind != AST_CREATE_STREAM && statement->kind != AST_CREATE_TABLE) return false;
    const char *path = statement->path.text;
    return !statement->query && !(path && strcmp(path, "-") != 0 && sinks_write_to(document, path));
}

/* Whether the query reads a pipe, in which case the waiting sinks must share its pass. */
static bool shares_pass(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement) {
    if (statement->kind != AST_QUERY || document->waiting_sinks.count == 0) return false;
    AUTO_BINDING Binding binding;
    binding_init(&binding, connection, document);
    /* A failure shows again once the sinks have run, unless they cure it by making a file. */
    (void)binding_plan(cx, &binding, &(Request){.query = statement->query}, 1);
    return binding_reads_pipe(&binding);
}

static bool check_options(Context *cx, const AstStatement *statement) {
    FOR_EACH (option, statement->options) {
        AstName name = option->name;
        if (name_equal(name.text, "retain")) {
            if (statement->kind != AST_CREATE_VIEW && statement->kind != AST_CREATE_STREAM)
                FAIL_AT(cx, WEIR_ERROR_QUERY, name.span, "only a stream or a view has the option retain");
            TRY(retention_of(cx, option, &(Retention){0}));
        } else if (statement->kind == AST_CREATE_VIEW || statement->table.text ||
                   (statement->kind == AST_CREATE_TABLE && statement->query)) {
            FAIL_AT(cx, WEIR_ERROR_QUERY, name.span,
                    "the option \"%s\" does not apply here, as no file is read or written", name.text);
        }
        for (const AstOption *earlier = statement->options.items; earlier < option; earlier++) {
            if (name_equal(earlier->name.text, name.text))
                FAIL_AT(cx, WEIR_ERROR_QUERY, name.span, "the option \"%s\" is given twice", name.text);
        }
    }
    return true;
}

/* Files are checked again when they are opened. */
static bool check_reach(Context *cx, const WeirConnection *connection, const AstStatement *statement) {
    const char *path = statement->path.text;
    size_t scheme = path ? strspn(path, "abcdefghijklmnopqrstuvwxyz0123456789+") : 0;
    bool may_connect = statement->kind == AST_CREATE_STREAM || statement->kind == AST_CREATE_SINK;
    bool is_url = may_connect && scheme && strncmp(path + scheme, "://", 3) == 0;
    if (path && !is_url) TRY(confine_path(cx, connection->database, statement->path));
    FOR_EACH (option, statement->options) {
        if (!option->variable.text) continue;
        if (!is_url) FAIL_AT(cx, WEIR_ERROR_QUERY, option->value.span, "env() is only for the options of a URL");
        TRY(confine_variable(cx, connection->database, option->variable));
    }
    return true;
}

bool statement_check(Context *cx, const WeirConnection *connection, const AstStatement *statement) {
    return check_reach(cx, connection, statement) && check_options(cx, statement);
}

static bool run_action(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement) {
    return service_before(cx, connection, statement) && actions[statement->kind](cx, connection, document, statement) &&
           service_after(cx, connection, statement);
}

static bool run_unless_filled(Context *cx, WeirScript *script, const AstStatement *statement) {
    WeirConnection *connection = script->handle.connection;
    const char *name = statement->name.text;
    if (fills_again(&script->filled, statement)) {
        const Service *service = connection->database->service;
        if (service)
            service_log(service, "\"%s\" was filled before, so the script's %s is passed over", name,
                        statement_command(statement));
        return true;
    }
    Relation *found = name ? relation_find(connection, name) : NULL;
    AUTO_RELATION Relation *before = found ? relation_retain(found) : NULL;
    TRY(run_action(cx, connection, script->document, statement));
    /* What this very run has made is not what an earlier one left. */
    bool is_older = before && before->document != script->document;
    USE_ARENA(cx, &script->document->arena);
    return fills_note(cx, &script->filled, connection, statement, is_older ? before : NULL);
}

static bool run_statement(Context *cx, WeirScript *script, const AstStatement *statement, WeirQuery **query) {
    WeirConnection *connection = script->handle.connection;
    Document *document = script->document;
    if (connection->cancelled) FAIL(cx, WEIR_ERROR_CANCELLED, "cancelled");
    cx->now = 0;
    document->changed_rows = 0;
    TRY(statement_check(cx, connection, statement) && restore_names(cx, connection));
    if (!only_declares(document, statement) && !shares_pass(cx, connection, document, statement)) {
        TRY(sinks_start(cx, connection, document));
    }
    bool gives_rows = !actions[statement->kind];
    script->has_output |= gives_rows || statement->kind == AST_CREATE_SINK || statement->kind == AST_COPY_TO;
    if (statement->kind == AST_CREATE_VIEW) script->last_view = statement;
    if (!gives_rows && (document->flags & WEIR_SCRIPT_FILL_ONCE)) return run_unless_filled(cx, script, statement);
    if (!gives_rows) return run_action(cx, connection, document, statement);
    TRY(*query = query_new(cx, connection, document, statement));
    if (document->flags & WEIR_SCRIPT_CHECK) handle_free((Handle *)MOVE(*query));
    return true;
}

static bool end_script(Context *cx, WeirScript *script, WeirQuery **query) {
    WeirConnection *connection = script->handle.connection;
    Document *document = script->document;
    links_release(connection);
    TRY(sinks_start(cx, connection, document));
    if (document->flags & WEIR_SCRIPT_NO_PUSHES) TRY(sinks_end(cx, connection, document));
    const AstStatement *view = MOVE(script->last_view);
    bool is_wanted = (document->flags & (WEIR_SCRIPT_LAST_VIEW | WEIR_SCRIPT_CHECK)) == WEIR_SCRIPT_LAST_VIEW;
    if (!view || !is_wanted || script->has_output || !relation_find(connection, view->name.text)) return true;
    return (*query = query_new(cx, connection, document, view)) != NULL;
}

static bool script_next(Context *cx, WeirScript *script, WeirQuery **query) {
    const AstStatements *statements = &script->document->statements;
    *query = NULL;
    while (!*query && script->next < statements->count) {
        TRY(run_statement(cx, script, statements->items[script->next++], query));
    }
    return *query || end_script(cx, script, query);
}

bool script_run_one(Context *cx, WeirConnection *connection, Document *document, WeirQuery **query) {
    if (script_next(cx, &(WeirScript){.handle.connection = connection, .document = document}, query)) return true;
    links_release(connection);
    sinks_abandon(connection, document);
    return false;
}

static void script_destroy(Handle *handle) {
    Document *document = ((WeirScript *)handle)->document;
    links_release(handle->connection);
    if (document) sinks_abandon(handle->connection, document);
    document_release(document);
}

static WeirScript *script_new(Context *cx, WeirConnection *connection, const char *name, const char *sql, size_t length,
                              unsigned flags) {
    AUTO_DOCUMENT Document *document = document_new(cx, &connection->database->dead, name ? name : "sql", sql, length);
    TRY(document);
    document->flags = flags;
    USE_ARENA(cx, &document->arena);
    TRY(sql_parse(cx, &document->script, &document->statements));
    WeirScript *script = handle_new(cx, connection, sizeof *script, script_destroy);
    TRY(script);
    script->document = MOVE(document);
    return script;
}

WeirStatus weir_script_new(WeirConnection *connection, const char *name, const char *sql, size_t length, unsigned flags,
                           WeirScript **script, WeirError *error) {
    *script = NULL;
    return CALL(connection, error, (*script = script_new(cx, connection, name, sql, length, flags)) != NULL);
}

WeirStatus weir_script_next(WeirScript *script, WeirQuery **query, WeirError *error) {
    *query = NULL;
    return CALL(script->handle.connection, error, script_next(cx, script, query));
}

static bool script_step(Context *cx, WeirScript *script, WeirStep *step) {
    const Document *document = script->document;
    if (script->next == document->statements.count) return end_script(cx, script, &step->query);
    const AstStatement *statement = document->statements.items[script->next++];
    *step = (WeirStep){statement_command(statement), statement->span.offset, statement->span.length, 0, NULL};
    TRY(run_statement(cx, script, statement, &step->query));
    step->rows = document->changed_rows;
    return true;
}

WeirStatus weir_script_step(WeirScript *script, WeirStep *step, WeirError *error) {
    *step = (WeirStep){0};
    return CALL(script->handle.connection, error, script_step(cx, script, step));
}

void weir_script_free(WeirScript *script) {
    handle_dispose((Handle *)script, true);
}

static void script_cleanup(WeirScript **script) {
    handle_free((Handle *)*script);
}

bool script_execute(Context *cx, WeirConnection *connection, const char *sql) {
    CLEANUP(script_cleanup) WeirScript *script = script_new(cx, connection, NULL, sql, strlen(sql), 0);
    TRY(script);
    for (WeirQuery *query;; handle_free(&query->handle)) {
        TRY(script_next(cx, script, &query));
        if (!query) return true;
    }
}

WeirStatus weir_execute(WeirConnection *connection, const char *sql, WeirError *error) {
    return CALL(connection, error, script_execute(cx, connection, sql));
}

static bool prepare(Context *cx, WeirConnection *connection, const char *sql, WeirQuery **query) {
    CLEANUP(script_cleanup) WeirScript *script = script_new(cx, connection, NULL, sql, strlen(sql), 0);
    TRY(script);
    const AstStatements *statements = &script->document->statements;
    size_t first = 0;
    while (first < statements->count && actions[statements->items[first]->kind]) first++;
    if (first + 1 != statements->count) {
        FAIL_HINT(cx, WEIR_ERROR_USAGE, (Span){0}, "weir_execute and weir_script_new take any script",
                  "SQL that is prepared must end with its only query");
    }
    TRY(script_next(cx, script, query));
    /* Sinks that wait to share the query's pass must outlast the script. */
    document_release(MOVE(script->document));
    return true;
}

WeirStatus weir_prepare(WeirConnection *connection, const char *sql, WeirQuery **query, WeirError *error) {
    *query = NULL;
    return CALL(connection, error, prepare(cx, connection, sql, query));
}

bool weir_sql_is_complete(const char *sql, size_t length) {
    return sql_is_complete(sql, length);
}
