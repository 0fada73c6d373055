#include "engine/statement/define.h"

#include "base/name.h"
#include "engine/connector/connector.h"
#include "engine/cube/cube.h"
#include "engine/run/standing.h"
#include "engine/service/service.h"
#include "engine/statement/change.h"
#include "engine/statement/restore.h"
#include "engine/statement/sinks.h"
#include "engine/table/stored.h"

/* ---- Checking ---- */

static bool note_read(Context *cx, Relation *relation, const char *name) {
    USE_ARENA(cx, &relation->arena);
    const char *copy = arena_string(cx, name, strlen(name));
    return copy && list_push(cx, &relation->reads, copy);
}

static bool note_reads(Context *cx, const Binding *binding, Relation *relation) {
    FOR_EACH (read, binding->named) {
        const char *name = (*read)->name.text;
        if (*read != relation && relation_find(binding->connection, name) == *read) TRY(note_read(cx, relation, name));
    }
    return true;
}

static bool check_query(Context *cx, Binding *binding, Relation *relation, const AstQuery *query) {
    const Job *job = binding_plan(cx, binding, &(Request){.query = query}, 1);
    TRY(job);
    USE_ARENA(cx, &relation->arena);
    Schema schema = job->outputs.items[0].schema;
    for (size_t i = 0; i < schema.count; i++) {
        const char *copy = arena_string(cx, schema.fields[i].name, strlen(schema.fields[i].name));
        TRY(copy && list_push(cx, &relation->seen_columns, copy));
    }
    return note_reads(cx, binding, relation);
}

bool check_draft(Context *cx, Binding *binding, Relation *draft) {
    USE_ARENA(cx, &binding->arena);
    binding->draft = draft;
    const AstQuery *query = select_all(cx, draft->name);
    return query && check_query(cx, binding, draft, query);
}

/* ---- Streams and tables ---- */

static bool fail_without_input(Context *cx, const Relation *relation, Span span) {
    error_set(cx, WEIR_ERROR_QUERY, span, NULL, "%s \"%s\" has neither columns nor an input",
              object_name(relation->object), relation->name.text);
    error_hint(cx, "add FROM 'file', list its columns, or give --input %s=FILE", relation->name.text);
    return false;
}

static bool reads_broker(const Relation *relation) {
    return relation->object == AST_OBJECT_STREAM && !relation->input && path_is_url(relation->declaration->path.text);
}

bool make_ready(Context *cx, WeirConnection *connection, Relation *relation, Span span) {
    if (relation->object == AST_OBJECT_STREAM) TRY(relation_check_usable(cx, relation, span));
    if (relation->object == AST_OBJECT_STREAM && relation->home == HOME_NONE && relation->declaration) {
        return reads_broker(relation) ? connector_define_stream(cx, connection, relation)
                                      : fail_without_input(cx, relation, span);
    }
    if (!relation->table || !relation->input) return true;
    FAIL_HINT(cx, WEIR_ERROR_QUERY, span, "CREATE OR REPLACE TABLE loads it anew, and COPY … FROM adds to it",
              "table \"%s\" is stored already, so its input '%s' would not be read", relation->name.text,
              relation->input->path.text);
}

static bool declare_columns(Context *cx, Relation *relation) {
    const AstStatement *statement = relation->declaration;
    size_t count = statement->columns.count;
    if (count > COLUMN_LIMIT)
        FAIL_AT(cx, WEIR_ERROR_QUERY, relation->name.span, "the limit is %d columns", COLUMN_LIMIT);
    AUTO_FREE Field *fields = mem_alloc(cx, count * sizeof *fields);
    TRY(fields);
    for (size_t i = 0; i < count; i++) {
        fields[i] = (Field){.name = statement->columns.items[i].name.text, .type = statement->columns.items[i].type};
    }
    return relation_set_schema(cx, relation, (Schema){fields, count});
}

static bool read_options(Context *cx, Relation *relation) {
    FOR_EACH (option, relation->declaration->options) {
        if (relation->object == AST_OBJECT_STREAM && name_equal(option->name.text, "max_future")) {
            TRY(setting_duration(cx, option->value.text, option->value.span, &relation->max_future));
        } else if (!path_is_url(relation->declaration->path.text) && !name_equal(option->name.text, "retain")) {
            TRY(file_options_set(cx, &relation->options, option->name.text, option->value.text, option->name.span));
        }
    }
    return true;
}

bool choose_home(Context *cx, Relation *relation) {
    const AstStatement *statement = relation->declaration;
    if (reads_broker(relation)) return true;
    relation->path = relation->input ? (AstName){relation->input->path.text, relation->name.span} : statement->path;
    if (relation->path.text) {
        relation->home = HOME_FILE;
        return true;
    }
    if (statement->table.text) {
        relation->home = HOME_TABLE;
        if (relation->schema.count == 0) return true;
        FAIL_HINT(cx, WEIR_ERROR_QUERY, statement->table.span, "leave out the list of columns",
                  "a stream FROM TABLE has that table's columns");
    }
    if (relation->schema.count) return relation_take_pushes(cx, relation);
    /* A stream that was declared for an input waits to be given one again. */
    if (relation->is_restored) return true;
    return fail_without_input(cx, relation, relation->name.span);
}

bool declare_source(Context *cx, Relation *relation) {
    relation->clauses = relation->declaration->stream;
    return declare_columns(cx, relation) && read_options(cx, relation) && choose_home(cx, relation);
}

static bool build_source(Context *cx, Binding *binding, Relation *relation) {
    TRY(declare_source(cx, relation) && (relation->home != HOME_FILE || path_check(cx, relation->path)));
    TRY(make_ready(cx, binding->connection, relation, relation->name.span));
    /* Opening a pipe may wait for its sender, so that is left until a query needs it. */
    return (relation->home == HOME_FILE && path_is_pipe(relation->path.text)) || check_draft(cx, binding, relation);
}

static bool fill_table(Context *cx, Edit *edit, Relation *table, const AstQuery *query, Relation *draft) {
    Insertion insertion = {.target = table, .span = query->span, .edit = edit, .rows = &table->document->changed_rows};
    return insert_query(cx, edit->connection, table->document, query, insertion, draft);
}

static bool fill_from_file(Context *cx, Edit *edit, Relation *table) {
    CLEANUP(arena_free) Arena scratch = {0};
    USE_ARENA(cx, &scratch);
    AUTO_RELATION Relation *file = relation_new(cx, table->document, table->name, AST_OBJECT_TABLE);
    const AstQuery *query = select_all(cx, table->name);
    TRY(file && query);
    file->declaration = table->declaration;
    file->input = MOVE(table->input);
    return declare_source(cx, file) && fill_table(cx, edit, table, query, file);
}

/* Without a folder, a table that has no layout of its own stays in its file until it is changed. */
static bool build_table(Context *cx, Binding *binding, Edit *edit, Relation *table) {
    const AstStatement *statement = table->declaration;
    if (statement->path.text || table->input) {
        bool is_stored =
            database_is_stored(edit->connection->database) || statement->partition_by || statement->order_by.count;
        return is_stored ? fill_from_file(cx, edit, table) : build_source(cx, binding, table);
    }
    TRY(declare_columns(cx, table) && read_options(cx, table));
    if (statement->query) return fill_table(cx, edit, table, statement->query, NULL);
    return table->schema.count ? stored_create(cx, edit, table) : fail_without_input(cx, table, table->name.span);
}

/* ---- Statements ---- */

static bool build_sink(Context *cx, Binding *binding, Relation *sink) {
    const AstStatement *statement = sink->declaration;
    return sink_check(cx, binding, statement) && note_reads(cx, binding, sink) &&
           (!statement->table.text || note_read(cx, sink, statement->table.text));
}

static bool build(Context *cx, Edit *edit, Relation *relation) {
    AUTO_BINDING Binding binding;
    binding_init(&binding, edit->connection, relation->document);
    switch (relation->object) {
    case AST_OBJECT_VIEW:
        binding.forbidden = relation->name.text;
        return check_query(cx, &binding, relation, relation->declaration->query);
    case AST_OBJECT_SINK: return build_sink(cx, &binding, relation);
    case AST_OBJECT_CUBE: return cube_build(cx, edit, relation);
    case AST_OBJECT_TABLE: return build_table(cx, &binding, edit, relation);
    default: return build_source(cx, &binding, relation);
    }
}

bool end_pushes(Context *cx, WeirConnection *connection, const char *name) {
    const Relation *stream = connection->database->service ? NULL : relation_find(connection, name);
    return !stream || stream->home != HOME_PUSHED || (live_end(cx, stream->live) && standing_serve(cx, connection));
}

static bool may_replace(Context *cx, const Relation *old, const AstStatement *statement) {
    if (old->is_implied) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, statement->name.span, "choose another name", "\"%s\" is the name of an input",
                  old->name.text);
    }
    if (old->object == statement->object && statement->or_replace) return true;
    FAIL_HINT(cx, WEIR_ERROR_QUERY, statement->name.span,
              old->object == statement->object ? "use CREATE OR REPLACE, or another name"
                                               : "drop it first, or use another name",
              "%s \"%s\" already exists", object_name(old->object), old->name.text);
}

typedef enum Verdict { VERDICT_CREATE, VERDICT_LEAVE } Verdict;

/* A script may run again in a server or in a later run: what it has made before is left alone. But outside a server a
 * sink runs when it is declared, and OR REPLACE loads a table anew. A server's client always means its OR REPLACE. */
static bool judge_again(Context *cx, WeirConnection *connection, Relation *old, const AstStatement *statement,
                        Verdict *verdict) {
    const Database *database = connection->database;
    Likeness likeness;
    TRY(compare_to_kept(cx, database, old, statement, &likeness));
    bool runs_again = !database->service && old->object == AST_OBJECT_SINK && old->is_restored;
    *verdict = statement->if_not_exists && !(likeness && runs_again) ? VERDICT_LEAVE : VERDICT_CREATE;
    if (*verdict == VERDICT_LEAVE) return true;
    if (likeness == LIKENESS_NONE || !(old->is_restored || database->service)) return may_replace(cx, old, statement);
    bool is_meant =
        statement->or_replace && (!old->is_restored || (database->service ? !connection->serves : old->table != NULL));
    if (likeness == LIKENESS_TEXT || runs_again || is_meant) return true;
    old->is_restored = false;
    *verdict = VERDICT_LEAVE;
    return make_ready(cx, connection, old, statement->name.span);
}

/* The input that a statement's new relation is to read, or NULL. */
static Relation *input_for(Relation *old, const AstStatement *statement) {
    if (!old || statement->query) return NULL;
    if (old->is_implied) return old;
    return old->is_restored ? old->input : NULL;
}

static bool judge(Context *cx, WeirConnection *connection, const AstStatement *statement, Verdict *verdict) {
    Relation *old = relation_find(connection, statement->name.text);
    *verdict = VERDICT_CREATE;
    return !old || input_for(old, statement) == old || judge_again(cx, connection, old, statement, verdict);
}

/* In a served database other statements have run while a table or cube was filled. */
static bool judge_filled(Context *cx, WeirConnection *connection, const AstStatement *statement, Verdict *verdict) {
    *verdict = VERDICT_CREATE;
    if (!connection->database->service) return true;
    if (statement->object == AST_OBJECT_TABLE) TRY(service_before(cx, connection, statement));
    return judge(cx, connection, statement, verdict);
}

static bool create(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement,
                   Relation *input) {
    AUTO_RELATION Relation *relation = relation_new(cx, document, statement->name, statement->object);
    AUTO_EDIT Edit *edit = edit_begin(cx, connection, document);
    TRY(relation && edit);
    relation->declaration = statement;
    relation->input = input ? relation_retain(input) : NULL;
    Verdict verdict;
    TRY(build(cx, edit, relation) && judge_filled(cx, connection, statement, &verdict));
    if (verdict == VERDICT_LEAVE) return true;
    TRY(end_pushes(cx, connection, statement->name.text));
    bool is_sink = statement->object == AST_OBJECT_SINK;
    if (is_sink) TRY(sink_drop(cx, connection, statement->name.text));
    TRY(edit_create(cx, edit, relation) && edit_commit(cx, edit));
    if (!is_sink || (document->flags & WEIR_SCRIPT_CHECK) || connection->database->service) return true;
    USE_ARENA(cx, &document->arena);
    if (list_push(cx, &document->waiting_sinks, (AstStatement *)statement)) return true;
    define_forget(connection, statement->name.text);
    return false;
}

/* A statement that changes nothing needs no claim. One that does is judged again on what the claim finds. */
bool define_create(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement) {
    if (connection->database->service && name_equal(statement->name.text, REJECTS_TABLE)) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, statement->name.span, "use another name",
                  "\"" REJECTS_TABLE "\" is where the server keeps bad rows");
    }
    Verdict verdict;
    TRY(judge(cx, connection, statement, &verdict));
    if (verdict == VERDICT_CREATE)
        TRY(edit_claim(cx, connection, document) && judge(cx, connection, statement, &verdict));
    return verdict == VERDICT_LEAVE || create(cx, connection, document, statement,
                                              input_for(relation_find(connection, statement->name.text), statement));
}

/* Cubes go with their table. Outside a server a sink has all that it needs once it has started. */
static bool drop_readers(Context *cx, Edit *edit, const Relation *relation, const AstStatement *statement) {
    const Database *database = edit->connection->database;
    FOR_EACH (each, database->relations) {
        Relation *other = *each;
        if (!relation_reads(other, relation->name.text) || relations_have(&edit->dropped, other)) continue;
        if (statement->cascade) {
            TRY(edit_drop(cx, edit, other) && drop_readers(cx, edit, other, statement));
        } else if (other->object != AST_OBJECT_SINK || database->service) {
            FAIL_HINT(cx, WEIR_ERROR_QUERY, statement->name.span,
                      "drop that first, add CASCADE, or use CREATE OR REPLACE", "%s \"%s\" reads \"%s\"",
                      object_name(other->object), other->name.text, relation->name.text);
        }
    }
    return true;
}

bool define_drop(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement) {
    AstName name = statement->name;
    TRY(edit_claim(cx, connection, document));
    Relation *relation = relation_find(connection, name.text);
    /* An input outlasts the DROP IF EXISTS with which a script makes room for its own declaration. */
    if (statement->if_exists && (!relation || relation->is_implied)) return true;
    TRY(relation = relation_get(cx, connection, name));
    if (relation->object != statement->object) {
        FAIL_AT(cx, WEIR_ERROR_QUERY, name.span, "\"%s\" is a %s, not a %s", name.text, object_name(relation->object),
                object_name(statement->object));
    }
    AUTO_EDIT Edit *edit = edit_begin(cx, connection, document);
    TRY(edit && edit_drop(cx, edit, relation) && drop_readers(cx, edit, relation, statement));
    FOR_EACH (dropped, edit->dropped) TRY(end_pushes(cx, connection, (*dropped)->name.text));
    FOR_EACH (dropped, edit->dropped) TRY(sink_drop(cx, connection, (*dropped)->name.text));
    TRY(edit_commit(cx, edit));
    return !relation->is_restored || !relation->input || relation_put(cx, connection, relation->input);
}

void define_forget(WeirConnection *connection, const char *name) {
    Context cx = {.memory = connection->database->exports};
    Relation *sink = relation_find(connection, name);
    AUTO_EDIT Edit *edit = sink && sink->kept.sql ? edit_begin(&cx, connection, NULL) : NULL;
    if (!edit || !edit_drop(&cx, edit, sink) || !edit_commit(&cx, edit)) relation_remove(connection, name);
}
