#include "engine/define.h"

#include "base/name.h"
#include "engine/change.h"
#include "engine/connector.h"
#include "engine/sinks.h"
#include "engine/standing.h"
#include "sql/parser.h"

/* ---- Checking ---- */

static bool check_query(Context *cx, Binding *binding, Relation *relation, const AstQuery *query) {
    const Job *job = binding_plan(cx, binding, &(Request){.query = query}, 1);
    TRY(job);
    USE_ARENA(cx, &relation->arena);
    Schema schema = job->outputs.items[0].schema;
    for (size_t i = 0; i < schema.count; i++) {
        const char *copy = arena_string(cx, schema.fields[i].name, strlen(schema.fields[i].name));
        TRY(copy && list_push(cx, &relation->seen_columns, copy));
    }
    FOR_EACH (read, binding->named) {
        const char *name = (*read)->name.text;
        if (*read == relation || relation_find(binding->connection, name) != *read) continue;
        const char *copy = arena_string(cx, name, strlen(name));
        TRY(copy && list_push(cx, &relation->reads, copy));
    }
    return true;
}

/* Plans a read of a stream or table that has no name yet, which checks its file and all of its clauses. */
static bool check_draft(Context *cx, Binding *binding, Relation *draft) {
    USE_ARENA(cx, &binding->arena);
    binding->draft = draft;
    const AstQuery *query = select_all(cx, draft->name);
    return query && check_query(cx, binding, draft, query);
}

/* ---- Streams and tables ---- */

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
        } else if (!path_is_url(relation->declaration->path.text)) {
            TRY(file_options_set(cx, &relation->options, option->name.text, option->value.text, option->name.span));
        }
    }
    return true;
}

static bool fill_table(Context *cx, WeirConnection *connection, Relation *table) {
    const AstQuery *query = table->declaration->query;
    if (table->schema.count) TRY(relation_take_pushes(cx, table));
    return insert_query(cx, connection, table->document, query, (Insertion){.target = table, .span = query->span},
                        NULL);
}

static bool choose_home(Context *cx, Relation *relation, const Relation *implied) {
    const AstStatement *statement = relation->declaration;
    USE_ARENA(cx, &relation->arena);
    relation->path = statement->path;
    if (implied) {
        relation->path =
            (AstName){arena_string(cx, implied->path.text, strlen(implied->path.text)), relation->name.span};
        TRY(relation->path.text);
    }
    if (relation->path.text) {
        relation->home = HOME_FILE;
        return path_check(cx, relation->path);
    }
    if (statement->table.text) {
        relation->home = HOME_TABLE;
        if (relation->schema.count == 0) return true;
        FAIL_HINT(cx, WEIR_ERROR_QUERY, statement->table.span, "leave out the list of columns",
                  "a stream FROM TABLE has that table's columns");
    }
    if (relation->schema.count) return relation_take_pushes(cx, relation);
    error_set(cx, WEIR_ERROR_QUERY, relation->name.span, NULL, "%s \"%s\" has neither columns nor an input",
              object_name(relation->object), relation->name.text);
    error_hint(cx, "add FROM 'file', list its columns, or give --input %s=FILE", relation->name.text);
    return false;
}

static bool build_source(Context *cx, Binding *binding, Relation *relation, const Relation *implied) {
    const AstStatement *statement = relation->declaration;
    if (statement->partition_by || statement->order_by.count) {
        FAIL_HINT(
            cx, WEIR_ERROR_QUERY, relation->name.span, "leave them out",
            "PARTITION BY and ORDER BY lay out a stored table, and stored databases are not available in this version");
    }
    relation->clauses = statement->stream;
    TRY(declare_columns(cx, relation) && read_options(cx, relation));
    if (statement->query) return fill_table(cx, binding->connection, relation);
    bool reads_broker = relation->object == AST_OBJECT_STREAM && !implied && path_is_url(statement->path.text);
    TRY(reads_broker ? connector_define_stream(cx, binding->connection, relation) : choose_home(cx, relation, implied));
    /* Opening a pipe may wait for its sender, so that is left until a query needs it. */
    return (relation->home == HOME_FILE && path_is_pipe(relation->path.text)) || check_draft(cx, binding, relation);
}

/* ---- Statements ---- */

static bool build(Context *cx, WeirConnection *connection, Relation *relation, const Relation *implied) {
    const AstStatement *statement = relation->declaration;
    AUTO_BINDING Binding binding;
    binding_init(&binding, connection, relation->document);
    if (relation->object == AST_OBJECT_VIEW) {
        binding.forbidden = relation->name.text;
        return check_query(cx, &binding, relation, statement->query);
    }
    if (relation->object == AST_OBJECT_SINK) return sink_check(cx, &binding, statement);
    return build_source(cx, &binding, relation, implied);
}

/* Nothing can be pushed to a stream that loses its name, so the runs that read it must not wait for that. */
static bool end_pushes(Context *cx, WeirConnection *connection, const char *name) {
    const Relation *stream = relation_find(connection, name);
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

bool define_create(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement) {
    const Relation *old = relation_find(connection, statement->name.text);
    const Relation *implied = old && old->is_implied && !statement->query ? old : NULL;
    if (old && !implied) {
        if (statement->if_not_exists) return true;
        TRY(may_replace(cx, old, statement));
    }
    bool is_sink = statement->object == AST_OBJECT_SINK;
    AUTO_RELATION Relation *relation = relation_new(cx, document, statement->name, statement->object);
    TRY(relation);
    relation->declaration = statement;
    TRY(build(cx, connection, relation, implied) && end_pushes(cx, connection, statement->name.text));
    if (is_sink) TRY(sink_drop(cx, connection, statement->name.text));
    if (is_sink && !(document->flags & WEIR_SCRIPT_CHECK)) {
        USE_ARENA(cx, &document->arena);
        TRY(list_push(cx, &document->waiting_sinks, (AstStatement *)statement));
    }
    return relation_put(cx, connection, relation);
}

static bool check_unread(Context *cx, const WeirConnection *connection, AstName name) {
    FOR_EACH (other, connection->database->relations) {
        FOR_EACH (read, (*other)->reads) {
            if (!name_equal(*read, name.text)) continue;
            FAIL_HINT(cx, WEIR_ERROR_QUERY, name.span, "drop that first, or use CREATE OR REPLACE",
                      "%s \"%s\" reads \"%s\"", object_name((*other)->object), (*other)->name.text, name.text);
        }
    }
    return true;
}

bool define_drop(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement) {
    (void)document;
    AstName name = statement->name;
    const Relation *relation = relation_find(connection, name.text);
    /* An input outlasts the DROP IF EXISTS with which a script makes room for its own declaration. */
    if (statement->if_exists && (!relation || relation->is_implied)) return true;
    TRY(relation = relation_get(cx, connection, name));
    if (relation->object != statement->object) {
        FAIL_AT(cx, WEIR_ERROR_QUERY, name.span, "\"%s\" is a %s, not a %s", name.text, object_name(relation->object),
                object_name(statement->object));
    }
    TRY(check_unread(cx, connection, name) && end_pushes(cx, connection, name.text));
    relation_remove(connection, name.text);
    return sink_drop(cx, connection, name.text);
}

/* ---- Inputs that the caller gives ---- */

static bool bind_input(Context *cx, WeirConnection *connection, const char *name, const char *path) {
    const Relation *old = relation_find(connection, name);
    if (old)
        FAIL(cx, WEIR_ERROR_USAGE, old->is_implied ? "the input \"%s\" is given twice" : "\"%s\" is declared already",
             name);
    AUTO_RELATION Relation *relation = relation_new(cx, NULL, (AstName){.text = name}, AST_OBJECT_STREAM);
    TRY(relation);
    USE_ARENA(cx, &relation->arena);
    TRY(relation->path.text = arena_string(cx, path, strlen(path)));
    relation->home = HOME_FILE;
    relation->is_implied = true;
    return relation_put(cx, connection, relation);
}

WeirStatus weir_input(WeirConnection *connection, const char *name, const char *path, WeirError *error) {
    return CALL(connection, error, bind_input(cx, connection, name, path));
}

/* A column's name, however odd, or else an expression. */
static bool parse_time(Context *cx, Relation *stream, const char *label, const char *text, AstExpr **expr) {
    if (!text) return true;
    USE_ARENA(cx, &stream->document->arena);
    Script *script = NEW(cx, Script);
    TRY(script);
    *script = (Script){label, arena_string(cx, text, strlen(text)), strlen(text)};
    TRY(script->text);
    if (schema_find(arrow_frame_schema(stream->frame), text) < 0) return (*expr = sql_parse_expr(cx, script)) != NULL;
    TRY(*expr = NEW(cx, AstExpr));
    **expr = (AstExpr){.kind = AST_COLUMN, .span = {script, 0, (uint32_t)script->length}, .text = script->text};
    return true;
}

typedef struct ArrowSpec {
    const char *name;
    AstObject object;
    const char *event_time, *until;
} ArrowSpec;

static bool check_arrow_stream(Context *cx, WeirConnection *connection, Relation *stream, const ArrowSpec *spec) {
    if (spec->until && !spec->event_time)
        FAIL(cx, WEIR_ERROR_USAGE, "a stream with `until` needs its `event_time` too");
    TRY(parse_time(cx, stream, "event_time", spec->event_time, &stream->clauses.event_time));
    TRY(parse_time(cx, stream, "until", spec->until, &stream->clauses.until));
    AUTO_BINDING Binding binding;
    binding_init(&binding, connection, stream->document);
    USE_ARENA(cx, &binding.arena);
    return check_draft(cx, &binding, stream) && input_probe_order(cx, connection, binding.inputs.items[0]);
}

static bool bind_arrow(Context *cx, WeirConnection *connection, ArrowFrame **frame, const ArrowSpec *spec) {
    const Relation *old = relation_find(connection, spec->name);
    if (old && old->home == HOME_NONE)
        FAIL(cx, WEIR_ERROR_QUERY, "%s \"%s\" already exists", object_name(old->object), spec->name);
    AUTO_DOCUMENT Document *document = document_new(cx, &connection->database->dead, spec->name, "", 0);
    TRY(document);
    AUTO_RELATION Relation *relation = relation_new(cx, document, (AstName){.text = spec->name}, spec->object);
    TRY(relation);
    relation->home = HOME_ARROW;
    relation->frame = MOVE(*frame);
    if (spec->object == AST_OBJECT_STREAM) TRY(check_arrow_stream(cx, connection, relation, spec));
    return end_pushes(cx, connection, spec->name) && relation_put(cx, connection, relation);
}

/* The stream is read outside the lock, since it may be a result of this very connection. */
static WeirStatus add_arrow(WeirConnection *connection, struct ArrowArrayStream *stream, ArrowSpec spec,
                            WeirError *error) {
    Context reading = {.memory = connection->database->exports};
    CLEANUP(arrow_frame_cleanup) ArrowFrame *frame = arrow_frame_read(&reading, spec.name, stream);
    if (stream->release) stream->release(stream);
    return frame ? CALL(connection, error, bind_arrow(cx, connection, &frame, &spec)) : error_publish(&reading, error);
}

WeirStatus weir_arrow_stream(WeirConnection *connection, const char *name, struct ArrowArrayStream *stream,
                             const char *event_time, const char *until, WeirError *error) {
    return add_arrow(connection, stream, (ArrowSpec){name, AST_OBJECT_STREAM, event_time, until}, error);
}

WeirStatus weir_arrow_table(WeirConnection *connection, const char *name, struct ArrowArrayStream *stream,
                            WeirError *error) {
    return add_arrow(connection, stream, (ArrowSpec){.name = name, .object = AST_OBJECT_TABLE}, error);
}
