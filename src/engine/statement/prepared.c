/* One statement that runs many times. Each run parses it again with that run's values in place of its parameters,
 * so a value may stand wherever a constant may, and no tree ever changes under a run that reads it. */
#include <stdlib.h>

#include "engine/input/conform.h"
#include "engine/statement/insert_values.h"
#include "engine/statement/script.h"

#include "sql/lexer.h"
#include "sql/parser.h"

/* Other calls go on while more than this is parsed. */
enum { LONG_SQL_BYTES = 4096 };

struct WeirStatement {
    Handle handle;
    Document *document;
    AstStatement written; /* as it was parsed, with NULL for each parameter */
    bool is_spent;        /* `document` has run */
    Type *types;          /* of the parameters; TYPE_NULL where none is known */
    size_t parameter_count;
    Arena description; /* holds the columns */
    List(WeirColumn) columns;
};

static const struct {
    const char *command;
    WeirStatementKind kind;
} KINDS[] = {
    [AST_QUERY] = {"SELECT", WEIR_STATEMENT_QUERY},
    [AST_SUBSCRIBE] = {"SUBSCRIBE", WEIR_STATEMENT_QUERY},
    [AST_SHOW] = {"SHOW", WEIR_STATEMENT_QUERY},
    [AST_DESCRIBE] = {"DESCRIBE", WEIR_STATEMENT_QUERY},
    [AST_EXPLAIN] = {"EXPLAIN", WEIR_STATEMENT_QUERY},
    [AST_CREATE_STREAM] = {"CREATE STREAM", WEIR_STATEMENT_ACTION},
    [AST_CREATE_TABLE] = {"CREATE TABLE", WEIR_STATEMENT_ACTION},
    [AST_CREATE_VIEW] = {"CREATE VIEW", WEIR_STATEMENT_ACTION},
    [AST_CREATE_SINK] = {"CREATE SINK", WEIR_STATEMENT_ACTION},
    [AST_CREATE_CUBE] = {"CREATE CUBE", WEIR_STATEMENT_ACTION},
    [AST_DROP] = {"DROP", WEIR_STATEMENT_ACTION},
    [AST_SET] = {"SET", WEIR_STATEMENT_ACTION},
    [AST_ADVANCE] = {"ADVANCE", WEIR_STATEMENT_ACTION},
    [AST_FLUSH] = {"FLUSH", WEIR_STATEMENT_ACTION},
    [AST_BACKUP] = {"BACKUP", WEIR_STATEMENT_ACTION},
    [AST_INSERT] = {"INSERT", WEIR_STATEMENT_CHANGE},
    [AST_UPDATE] = {"UPDATE", WEIR_STATEMENT_CHANGE},
    [AST_DELETE] = {"DELETE", WEIR_STATEMENT_CHANGE},
    [AST_COPY_FROM] = {"COPY", WEIR_STATEMENT_CHANGE},
    [AST_COPY_TO] = {"COPY", WEIR_STATEMENT_CHANGE},
};

static WeirStatementKind kind_of(const AstStatement *ast) {
    bool is_copy = ast->kind == AST_COPY_FROM || ast->kind == AST_COPY_TO;
    if (!is_copy || strcmp(ast->path.text, "-") != 0) return KINDS[ast->kind].kind;
    return ast->kind == AST_COPY_FROM ? WEIR_STATEMENT_COPY_IN : WEIR_STATEMENT_COPY_OUT;
}

static bool gives_rows(const AstStatement *ast) {
    return kind_of(ast) == WEIR_STATEMENT_QUERY || kind_of(ast) == WEIR_STATEMENT_COPY_OUT;
}

/* ---- Parsing ---- */

static Document *document_for(Context *cx, WeirConnection *connection, const char *sql, size_t length) {
    return document_new(cx, &connection->database->dead, "sql", sql, length);
}

/* COPY … TO STDOUT is left as its query, since the caller writes the rows. */
static bool parse_one(Context *cx, WeirConnection *connection, Document *document, SqlParameters *parameters,
                      AstStatement *written) {
    USE_ARENA(cx, &document->arena);
    bool is_long = document->script.length > LONG_SQL_BYTES;
    if (is_long) connection_let_go(connection);
    bool is_parsed = sql_parse_with(cx, &document->script, parameters, &document->statements);
    if (is_long) connection_take_back(connection);
    cx->memory = connection->memory;
    TRY(is_parsed);
    if (document->statements.count != 1) {
        FAIL_HINT(cx, WEIR_ERROR_SYNTAX, (Span){0}, "send each on its own",
                  "a prepared statement is one statement, and this is %zu", document->statements.count);
    }
    AstStatement *ast = document->statements.items[0];
    if (written) *written = *ast;
    if (kind_of(ast) == WEIR_STATEMENT_COPY_OUT) {
        *ast =
            (AstStatement){.kind = ast->subscribes ? AST_SUBSCRIBE : AST_QUERY, .span = ast->span, .query = ast->query};
    }
    return true;
}

static void statement_destroy(Handle *handle) {
    WeirStatement *statement = (WeirStatement *)handle;
    document_release(statement->document);
    mem_free(statement->types);
    arena_free(&statement->description);
}

static bool statement_init(Context *cx, WeirStatement *statement, const char *sql, size_t length) {
    SqlParameters parameters = {0};
    TRY(statement->document = document_for(cx, statement->handle.connection, sql, length));
    TRY(parse_one(cx, statement->handle.connection, statement->document, &parameters, &statement->written));
    if (parameters.count == 0) return true;
    if (kind_of(&statement->written) == WEIR_STATEMENT_ACTION && statement->written.kind != AST_ADVANCE) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, statement->written.span, "write the values themselves",
                  "a definition is kept as text, so it cannot have parameters");
    }
    statement->parameter_count = parameters.count;
    return (statement->types = mem_zalloc(cx, parameters.count * sizeof(Type))) != NULL;
}

static bool statement_new(Context *cx, WeirConnection *connection, const char *sql, size_t length,
                          WeirStatement **out) {
    TRY(*out = handle_new(cx, connection, sizeof **out, statement_destroy));
    if (!statement_init(cx, *out, sql, length)) handle_free((Handle *)MOVE(*out));
    return *out != NULL;
}

WeirStatus weir_statement_new(WeirConnection *connection, const char *sql, size_t length, WeirStatement **statement,
                              WeirError *error) {
    *statement = NULL;
    return CALL(connection, error, statement_new(cx, connection, sql, length, statement));
}

void weir_statement_free(WeirStatement *statement) {
    handle_dispose((Handle *)statement, false);
}

WeirStatementKind weir_statement_kind(const WeirStatement *statement) {
    return kind_of(&statement->written);
}

const char *statement_command(const AstStatement *ast) {
    static const char *const DROPS[] = {[AST_OBJECT_STREAM] = "DROP STREAM",
                                        [AST_OBJECT_TABLE] = "DROP TABLE",
                                        [AST_OBJECT_VIEW] = "DROP VIEW",
                                        [AST_OBJECT_SINK] = "DROP SINK",
                                        [AST_OBJECT_CUBE] = "DROP CUBE"};
    return ast->kind == AST_DROP ? DROPS[ast->object] : KINDS[ast->kind].command;
}

const char *weir_statement_command(const WeirStatement *statement) {
    return statement_command(&statement->written);
}

const char *weir_statement_target(const WeirStatement *statement) {
    return statement->written.name.text;
}

const char *weir_statement_option(const WeirStatement *statement, size_t index, const char **value) {
    if (index >= statement->written.options.count) return NULL;
    *value = statement->written.options.items[index].value.text;
    return statement->written.options.items[index].name.text;
}

size_t weir_statement_parameter_count(const WeirStatement *statement) {
    return statement->parameter_count;
}

WeirType weir_statement_parameter_type(const WeirStatement *statement, size_t index) {
    return (WeirType)statement->types[index].id;
}

void weir_statement_set_parameter_type(WeirStatement *statement, size_t index, WeirType type) {
    statement->types[index] = (Type){.id = (uint8_t)type};
}

/* ---- Describing ---- */

static bool add_column(Context *cx, WeirStatement *statement, const Field *field) {
    USE_ARENA(cx, &statement->description);
    WeirColumn column = {arena_string(cx, field->name, strlen(field->name)), (WeirType)field->type.id,
                         field->type.precision, field->type.scale};
    return column.name && list_push(cx, &statement->columns, column);
}

static bool plan_alone(Context *cx, WeirConnection *connection, Document *document, AstQuery *query) {
    WeirQuery *checked = query_new(cx, connection, document, &(AstStatement){.kind = AST_QUERY, .query = query});
    handle_free((Handle *)checked);
    return checked != NULL;
}

static AstExpr *cast_to(Context *cx, AstExpr *value, Type type) {
    AstExpr *cast = NEW(cx, AstExpr);
    TRY(cast);
    *cast = (AstExpr){.kind = AST_CAST, .span = value->span, .type = type};
    return list_push(cx, &cast->args, value) ? cast : NULL;
}

static bool bind_constant(Context *cx, AstExpr *value, Type type) {
    const AstExpr *cast = cast_to(cx, value, type);
    return cast && plan_row_expr(cx, cast, NULL, NULL);
}

static bool bind_insert(Context *cx, WeirConnection *connection, Document *document, const AstStatement *ast) {
    const Relation *target = relation_get(cx, connection, ast->name);
    size_t width;
    const size_t *columns = target ? filled_columns(cx, target, ast->names, &width) : NULL;
    TRY(columns);
    const Field *fields = target->schema.fields;
    if (insert_is_values(ast)) {
        FOR_EACH (row, ast->query->rows) {
            for (size_t i = 0; i < MIN(width, row->count); i++)
                TRY(bind_constant(cx, row->items[i], fields[columns[i]].type));
        }
        return true;
    }
    AstItems items = ast->query->select.items;
    for (size_t i = 0; items.count == width && i < width; i++) {
        if (items.items[i].expr->inferred_type) TRY(bind_constant(cx, items.items[i].expr, fields[columns[i]].type));
    }
    return plan_alone(cx, connection, document, ast->query);
}

/* Binds UPDATE and DELETE as SELECT *, new values FROM table WHERE condition. */
static bool bind_rewrite(Context *cx, WeirConnection *connection, Document *document, const AstStatement *ast) {
    const Relation *table = relation_get(cx, connection, ast->name);
    AstQuery *query = select_all(cx, ast->name);
    TRY(table && query);
    query->select.from = ast->from;
    query->select.where = ast->where;
    FOR_EACH (assignment, ast->assignments) {
        ptrdiff_t column = schema_find(table->schema, assignment->alias.text);
        AstExpr *value =
            column < 0 ? assignment->expr : cast_to(cx, assignment->expr, table->schema.fields[column].type);
        TRY(value && list_push(cx, &query->select.items, (AstItem){.expr = value}));
    }
    return plan_alone(cx, connection, document, query);
}

static bool list_copied(Context *cx, WeirStatement *statement) {
    const Relation *target = relation_get(cx, statement->handle.connection, statement->written.name);
    size_t width;
    const size_t *columns = target ? filled_columns(cx, target, statement->written.names, &width) : NULL;
    TRY(columns);
    if (width == 0) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, statement->written.name.span,
                  "rows go to a table, or to a stream that is declared with columns and no FROM",
                  "%s \"%s\" takes no rows", object_name(target->object), target->name.text);
    }
    for (size_t i = 0; i < width; i++) TRY(add_column(cx, statement, &target->schema.fields[columns[i]]));
    return true;
}

static bool list_given(Context *cx, WeirStatement *statement, Document *document) {
    WeirQuery *query = query_new(cx, statement->handle.connection, document, document->statements.items[0]);
    TRY(query);
    size_t added = 0;
    while (added < query->schema.count && add_column(cx, statement, &query->schema.fields[added])) added++;
    bool is_whole = added == query->schema.count;
    handle_free(&query->handle);
    return is_whole;
}

/* Binds it with NULL for each parameter, which gives a type to those that had none. */
static bool bind_once(Context *cx, WeirStatement *statement) {
    WeirConnection *connection = statement->handle.connection;
    const Script *script = &statement->document->script;
    arena_free(&statement->description);
    memset(&statement->columns, 0, sizeof statement->columns);
    AUTO_DOCUMENT Document *document = document_for(cx, connection, script->text, script->length);
    TRY(document && parse_one(cx, connection, document, &(SqlParameters){.types = statement->types}, NULL));
    USE_ARENA(cx, &document->arena);
    const AstStatement *ast = document->statements.items[0];
    if (gives_rows(ast)) return list_given(cx, statement, document);
    if (kind_of(ast) == WEIR_STATEMENT_COPY_IN) return list_copied(cx, statement);
    if (statement->parameter_count == 0) return true;
    switch (ast->kind) {
    case AST_INSERT: return bind_insert(cx, connection, document, ast);
    case AST_ADVANCE: return bind_constant(cx, ast->time, TYPE(TIMESTAMP));
    case AST_COPY_TO: return plan_alone(cx, connection, document, ast->query);
    default: return bind_rewrite(cx, connection, document, ast);
    }
}

static size_t count_untyped(const WeirStatement *statement) {
    size_t count = 0;
    for (size_t i = 0; i < statement->parameter_count; i++) count += statement->types[i].id == TYPE_NULL;
    return count;
}

/* The binder has refused a parameter itself, as it does where it needs a count, such as that of lag. */
static void guess_count(WeirStatement *statement, Span refused) {
    if (!refused.script || refused.script->text[refused.offset] != '$') return;
    size_t index = strtoul(refused.script->text + refused.offset + 1, NULL, 10) - 1;
    if (index < statement->parameter_count && statement->types[index].id == TYPE_NULL)
        statement->types[index] = TYPE(BIGINT);
}

static bool describe(Context *cx, WeirStatement *statement) {
    enum { MOST_RETRIES = 32 };
    size_t untyped = count_untyped(statement);
    for (int retries = 0; !bind_once(cx, statement); retries++) {
        guess_count(statement, cx->error.span);
        TRY(retries < MOST_RETRIES && cx->error.status == WEIR_ERROR_QUERY && count_untyped(statement) < untyped);
        untyped = count_untyped(statement);
    }
    if (untyped == 0) return true;
    for (size_t i = 0; i < statement->parameter_count; i++) {
        if (statement->types[i].id == TYPE_NULL) statement->types[i] = TYPE(TEXT);
    }
    /* The columns' types may depend on those of the parameters. */
    return !gives_rows(&statement->written) || bind_once(cx, statement);
}

WeirStatus weir_statement_describe(WeirStatement *statement, const WeirColumn **columns, size_t *count,
                                   WeirError *error) {
    WeirStatus status = CALL(statement->handle.connection, error, describe(cx, statement));
    *columns = statement->columns.items;
    *count = status == WEIR_OK ? statement->columns.count : 0;
    return status;
}

/* ---- Running ---- */

static bool value_as_text(Context *cx, const WeirValue *given, size_t index, const char **text) {
    if (given->type == WEIR_TYPE_NULL || (given->type == WEIR_TYPE_TEXT && !given->text)) return true;
    Type type = {.id = (uint8_t)given->type};
    if (type.id != TYPE_TEXT && (type.id > TYPE_JSON || type_width(type) != sizeof given->integer))
        FAIL(cx, WEIR_ERROR_USAGE, "$%zu must be given as TEXT", index + 1);
    Value value = {.integer = given->integer};
    if (!type_is_numeric(type) && !read_given_value(cx, given, &value)) {
        error_append(cx, ", for $%zu", index + 1);
        return false;
    }
    if (type.id == TYPE_TEXT) return (*text = arena_string(cx, given->text, value.text.length)) != NULL;
    char room[FORMAT_ROOM];
    const char *end = value_format(type, &value, room);
    return (*text = arena_string(cx, room, (size_t)(end - room))) != NULL;
}

static Document *with_values(Context *cx, WeirStatement *statement, const WeirValue *values) {
    size_t count = statement->parameter_count;
    if (count == 0 && !statement->is_spent) {
        statement->is_spent = true;
        return document_retain(statement->document);
    }
    const Script *script = &statement->document->script;
    AUTO_DOCUMENT Document *document = document_for(cx, statement->handle.connection, script->text, script->length);
    TRY(document);
    USE_ARENA(cx, &document->arena);
    Type *types = NEW_ARRAY(cx, Type, count);
    const char **texts = NEW_ARRAY(cx, const char *, count);
    TRY(types && texts);
    for (size_t i = 0; i < count; i++) {
        TRY(value_as_text(cx, &values[i], i, &texts[i]));
        bool has_own_type = statement->types[i].id == TYPE_NULL && values[i].type != WEIR_TYPE_TEXT;
        types[i] = has_own_type ? (Type){.id = (uint8_t)values[i].type} : statement->types[i];
    }
    return parse_one(cx, statement->handle.connection, document, &(SqlParameters){types, texts, count}, NULL)
               ? MOVE(document)
               : NULL;
}

static bool run(Context *cx, WeirStatement *statement, const WeirValue *values, size_t count, uint64_t *rows,
                WeirQuery **query) {
    if (count != statement->parameter_count) {
        FAIL(cx, WEIR_ERROR_USAGE, "the statement takes %zu parameters, and is given %zu", statement->parameter_count,
             count);
    }
    if (kind_of(&statement->written) == WEIR_STATEMENT_COPY_IN) {
        FAIL_HINT(cx, WEIR_ERROR_USAGE, statement->written.path.span, "push the rows to weir_statement_target",
                  "the rows of COPY FROM STDIN come from the caller");
    }
    AUTO_DOCUMENT Document *document = with_values(cx, statement, values);
    TRY(document && script_run_one(cx, statement->handle.connection, document, query));
    *rows = document->changed_rows;
    return true;
}

WeirStatus weir_statement_run(WeirStatement *statement, const WeirValue *values, size_t count, uint64_t *rows,
                              WeirQuery **query, WeirError *error) {
    *rows = 0;
    *query = NULL;
    return CALL(statement->handle.connection, error, run(cx, statement, values, count, rows, query));
}

/* ---- Tokens ---- */

#define SAME_KIND(name) ((int)WEIR_TOKEN_##name == (int)TOKEN_##name)
_Static_assert(SAME_KIND(END) && SAME_KIND(PARAMETER) && SAME_KIND(UNCLOSED), "WeirTokenKind mirrors TokenKind");

WeirToken weir_sql_token(const char *sql, size_t length, size_t from) {
    Token token = token_from(sql, MIN(length, INT32_MAX), from);
    return (WeirToken){(WeirTokenKind)token.kind, token.offset, token.length};
}
