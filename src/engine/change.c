#include "engine/change.h"

#include "engine/conform.h"
#include "engine/run.h"

static bool only_checks(const Document *document) {
    return document && (document->flags & WEIR_SCRIPT_CHECK);
}

static bool keeps_pushes(const Document *document) {
    return document->flags & WEIR_SCRIPT_NO_PUSHES;
}

bool insert_query(Context *cx, WeirConnection *connection, Document *document, const AstQuery *query,
                  Insertion insertion, Relation *draft) {
    AUTO_RUN Run *run = run_new(cx, connection, document);
    TRY(run);
    run->binding.draft = draft;
    Outlet *outlet = outlet_to_relation(cx, connection, insertion);
    TRY(outlet && run_add(cx, run, (Target){.request.query = query, .outlet = outlet}));
    if (!only_checks(document)) return run_whole(cx, run);
    USE_ARENA(cx, &run->binding.arena);
    return run_plan(cx, run) && outlet->open(outlet, cx, run->job->outputs.items[0].schema, false);
}

/* A table of the same name and declaration, with no columns yet. */
static Relation *successor(Context *cx, const Relation *table) {
    Relation *copy = relation_new(cx, table->document, table->name, AST_OBJECT_TABLE);
    if (copy) copy->declaration = table->declaration;
    return copy;
}

static Relation *copy_in(Context *cx, WeirConnection *connection, Document *document, const Relation *table) {
    CLEANUP(arena_free) Arena scratch = {0};
    USE_ARENA(cx, &scratch);
    AUTO_RELATION Relation *copy = successor(cx, table);
    const AstQuery *query = select_all(cx, table->name);
    TRY(copy && query && insert_query(cx, connection, document, query, (Insertion){.target = copy}, NULL));
    return relation_put(cx, connection, copy) ? copy : NULL;
}

Relation *writable_relation(Context *cx, WeirConnection *connection, Document *document, AstName name) {
    Relation *relation = relation_get(cx, connection, name);
    TRY(relation);
    if ((relation->home == HOME_PUSHED && !relation->is_brokered) || relation->home == HOME_SPOOL) return relation;
    if (relation->object == AST_OBJECT_TABLE) return copy_in(cx, connection, document, relation);
    if (relation->object == AST_OBJECT_STREAM) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, name.span, "a stream takes rows if it is declared with columns and no FROM",
                  "stream \"%s\" has an input of its own", name.text);
    }
    FAIL_AT(cx, WEIR_ERROR_QUERY, name.span, "\"%s\" is a %s, and cannot be changed", name.text,
            object_name(relation->object));
}

bool change_insert(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement) {
    Relation *target = writable_relation(cx, connection, document, statement->name);
    TRY(target);
    Insertion insertion = {target, statement->names, statement->query->span, keeps_pushes(document)};
    return insert_query(cx, connection, document, statement->query, insertion, NULL);
}

/* ---- UPDATE and DELETE, as a query whose rows replace the table's ---- */

static AstExpr *call(Context *cx, const char *name, AstExpr *const *args, size_t count) {
    AstExpr *expr = NEW(cx, AstExpr);
    TRY(expr);
    for (size_t i = 0; i < count; i++) TRY(args[i] && list_push(cx, &expr->args, args[i]));
    expr->kind = AST_CALL;
    expr->text = name;
    expr->span = args[0]->span;
    return expr;
}

static AstExpr *updated_value(Context *cx, const AstStatement *update, AstExpr *old, AstExpr *value, Type type) {
    AstExpr *cast = call(cx, NULL, &value, 1);
    TRY(cast);
    cast->kind = AST_CAST;
    cast->type = type;
    return update->where ? call(cx, "case", (AstExpr *[]){update->where, cast, old}, 3) : cast;
}

static bool select_updated(Context *cx, const Relation *table, const AstStatement *update, AstItems *items) {
    size_t count = table->schema.count;
    *items = (AstItems){NEW_ARRAY(cx, AstItem, count), count, count};
    TRY(items->items);
    for (size_t i = 0; i < table->schema.count; i++) {
        AstExpr *column = NEW(cx, AstExpr);
        TRY(column);
        *column = (AstExpr){.kind = AST_COLUMN, .span = update->name.span, .text = table->schema.fields[i].name};
        items->items[i].expr = column;
    }
    FOR_EACH (assignment, update->assignments) {
        ptrdiff_t column;
        TRY(find_column(cx, table, assignment->alias, &column));
        AstItem *item = &items->items[column];
        if (item->alias.text)
            FAIL_AT(cx, WEIR_ERROR_QUERY, assignment->alias.span, "column \"%s\" is set twice", item->alias.text);
        item->alias = assignment->alias;
        TRY(item->expr = updated_value(cx, update, item->expr, assignment->expr, table->schema.fields[column].type));
    }
    return true;
}

static const AstQuery *rewriting_query(Context *cx, const Relation *table, const AstStatement *statement) {
    AstQuery *query = select_all(cx, statement->name);
    TRY(query);
    if (statement->kind == AST_UPDATE) {
        TRY(select_updated(cx, table, statement, &query->select.items));
    } else if (statement->where) {
        AstExpr *matches = call(cx, "is true", &statement->where, 1);
        TRY(query->select.where = call(cx, "not", &matches, 1));
    } else {
        query->has_limit = true;
    }
    return query;
}

bool change_rewrite(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement) {
    Relation *table = writable_relation(cx, connection, document, statement->name);
    TRY(table);
    if (table->object != AST_OBJECT_TABLE) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, statement->name.span, "with a PRIMARY KEY, a later row replaces an earlier one",
                  "\"%s\" is a stream, whose rows never change", statement->name.text);
    }
    USE_ARENA(cx, &document->arena);
    const AstQuery *query = rewriting_query(cx, table, statement);
    AUTO_RELATION Relation *next = successor(cx, table);
    TRY(query && next && relation_set_schema(cx, next, table->schema) && relation_take_pushes(cx, next));
    /* Rejecting a row here would take it out of the table. */
    char *rejects = MOVE(connection->settings.rejects);
    bool succeeded =
        insert_query(cx, connection, document, query, (Insertion){.target = next, .span = statement->name.span}, NULL);
    connection->settings.rejects = rejects;
    if (succeeded && !only_checks(document)) {
        spool_release(table->rows);
        table->rows = MOVE(next->rows);
    }
    return succeeded;
}

/* ---- COPY ---- */

static bool declare_copied(Context *cx, const Relation *target, const AstStatement *copy, Relation *file) {
    if (copy->names.count == 0) return relation_set_schema(cx, file, target->schema);
    Schema schema = {NEW_ARRAY(cx, Field, copy->names.count), 0};
    TRY(schema.fields);
    FOR_EACH (name, copy->names) {
        ptrdiff_t column;
        TRY(find_column(cx, target, *name, &column));
        schema.fields[schema.count++] = target->schema.fields[column];
    }
    return relation_set_schema(cx, file, schema);
}

bool change_copy_from(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement) {
    Relation *target = writable_relation(cx, connection, document, statement->name);
    TRY(target);
    USE_ARENA(cx, &document->arena);
    AUTO_RELATION Relation *file = relation_new(cx, document, statement->name, AST_OBJECT_TABLE);
    TRY(file && declare_copied(cx, target, statement, file));
    file->home = HOME_FILE;
    file->path = statement->path;
    FOR_EACH (option, statement->options) {
        TRY(file_options_set(cx, &file->options, option->name.text, option->value.text, option->name.span));
    }
    const AstQuery *query = select_all(cx, statement->name);
    Insertion insertion = {target, statement->names, statement->path.span, keeps_pushes(document)};
    return query && insert_query(cx, connection, document, query, insertion, file);
}

bool change_copy_to(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement) {
    AUTO_RUN Run *run = run_new(cx, connection, document);
    TRY(run);
    Outlet *outlet = outlet_to_file(cx, connection, statement);
    TRY(outlet && run_add(cx, run, (Target){.request.query = statement->query, .outlet = outlet}));
    if (only_checks(document)) return run_plan(cx, run);
    return run_whole(cx, run);
}
