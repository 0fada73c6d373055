#include "engine/statement/change.h"

#include "engine/confinement.h"
#include "engine/input/conform.h"
#include "engine/run/run.h"
#include "engine/service/service.h"
#include "engine/statement/define.h"

static bool only_checks(const Document *document) {
    return document && (document->flags & WEIR_SCRIPT_CHECK);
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

static Relation *copy_in(Context *cx, WeirConnection *connection, Document *document, const Relation *table) {
    CLEANUP(arena_free) Arena scratch = {0};
    USE_ARENA(cx, &scratch);
    AUTO_RELATION Relation *copy = relation_new(cx, table->document, table->name, AST_OBJECT_TABLE);
    AUTO_EDIT Edit *edit = edit_begin(cx, connection, document);
    const AstQuery *query = select_all(cx, table->name);
    TRY(copy && edit && query);
    copy->declaration = table->declaration;
    TRY(insert_query(cx, connection, document, query, (Insertion){.target = copy, .edit = edit}, NULL));
    return edit_create(cx, edit, copy) && edit_commit(cx, edit) ? copy : NULL;
}

Relation *writable_relation(Context *cx, WeirConnection *connection, Document *document, AstName name) {
    /* Also for a stream: if a server has the database, rows pushed here would never reach it. */
    TRY(edit_claim(cx, connection, document));
    Relation *relation = relation_get(cx, connection, name);
    TRY(relation && make_ready(cx, connection, relation, name.span));
    if (relation->object == AST_OBJECT_TABLE)
        return relation->table ? relation : copy_in(cx, connection, document, relation);
    if (relation->home == HOME_PUSHED && !relation->is_brokered)
        return only_checks(document) || service_check_pushed(cx, connection->database, name) ? relation : NULL;
    if (relation->object == AST_OBJECT_STREAM) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, name.span, "a stream takes rows if it is declared with columns and no FROM",
                  "stream \"%s\" has an input of its own", name.text);
    }
    FAIL_AT(cx, WEIR_ERROR_QUERY, name.span, "\"%s\" is a %s, and cannot be changed", name.text,
            object_name(relation->object));
}

static Insertion insertion_of(Relation *target, Document *document, const AstStatement *statement, Span span) {
    return (Insertion){.target = target,
                       .columns = statement->names,
                       .span = span,
                       .keep = document->flags & WEIR_SCRIPT_NO_PUSHES,
                       .rows = &document->changed_rows};
}

bool change_insert(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement) {
    Relation *target = writable_relation(cx, connection, document, statement->name);
    TRY(target);
    Insertion insertion = insertion_of(target, document, statement, statement->query->span);
    return insert_query(cx, connection, document, statement->query, insertion, NULL);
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
    Insertion insertion = insertion_of(target, document, statement, statement->path.span);
    return query && insert_query(cx, connection, document, query, insertion, file);
}

bool change_copy_to(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement) {
    AUTO_RUN Run *run = run_new(cx, connection, document);
    TRY(run);
    Outlet *outlet = outlet_to_file(cx, connection, statement, &document->changed_rows);
    TRY(outlet && run_add(cx, run, (Target){.request.query = statement->query, .outlet = outlet}));
    if (only_checks(document)) return run_plan(cx, run);
    return run_whole(cx, run);
}

/* ---- BACKUP ---- */

bool change_backup(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement) {
    Database *database = connection->database;
    TRY(confine_path(cx, database, statement->path));
    if (only_checks(document)) return true;
    Backup *backup = backup_begin(cx, database->store, statement->path.text);
    bool is_done = backup != NULL;
    if (backup) {
        pthread_mutex_unlock(&database->lock);
        is_done = backup_finish(cx, backup, &connection->cancelled);
        pthread_mutex_lock(&database->lock);
        cx->memory = connection->memory;
    }
    backup_free(backup);
    if (!is_done) cx->error.span = statement->path.span;
    return is_done;
}
