/* Names that the caller gives without a statement: a path by weir_input, or Arrow data. */
#include <string.h>

#include "engine/input/input.h"
#include "engine/statement/define.h"
#include "engine/statement/restore.h"
#include "engine/table/edit.h"
#include "sql/parser.h"

static bool bind_input(Context *cx, WeirConnection *connection, const char *name, const char *path) {
    TRY(restore_names(cx, connection));
    Relation *old = relation_find(connection, name);
    if (old && (old->is_implied || old->input)) FAIL(cx, WEIR_ERROR_USAGE, "the input \"%s\" is given twice", name);
    if (old && (!old->is_restored || (old->object != AST_OBJECT_STREAM && old->object != AST_OBJECT_TABLE)))
        FAIL(cx, WEIR_ERROR_USAGE, "\"%s\" is declared already", name);
    AUTO_RELATION Relation *relation = relation_new(cx, NULL, (AstName){.text = name}, AST_OBJECT_STREAM);
    TRY(relation);
    USE_ARENA(cx, &relation->arena);
    TRY(relation->path.text = arena_string(cx, path, strlen(path)));
    relation->home = HOME_FILE;
    relation->is_implied = true;
    if (!old) return relation_put(cx, connection, relation);
    old->input = MOVE(relation);
    if (old->table) return true;
    live_release(MOVE(old->live));
    return choose_home(cx, old);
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
    *script = (Script){.name = label, .text = arena_string(cx, text, strlen(text)), .length = strlen(text)};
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
    TRY(restore_names(cx, connection));
    const Relation *old = relation_find(connection, spec->name);
    if (old && old->kept.sql) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, (Span){0}, "drop it first, or give the frame another name",
                  "%s \"%s\" is stored in the database, and a frame is not", object_name(old->object), spec->name);
    }
    if (old && old->home == HOME_NONE)
        FAIL(cx, WEIR_ERROR_QUERY, "%s \"%s\" already exists", object_name(old->object), spec->name);
    AUTO_DOCUMENT Document *document = document_new(cx, &connection->database->dead, spec->name, "", 0);
    TRY(document);
    AUTO_RELATION Relation *relation = relation_new(cx, document, (AstName){.text = spec->name}, spec->object);
    TRY(relation);
    relation->home = HOME_ARROW;
    relation->frame = MOVE(*frame);
    if (spec->object == AST_OBJECT_STREAM) TRY(check_arrow_stream(cx, connection, relation, spec));
    AUTO_EDIT Edit *edit = edit_begin(cx, connection, NULL);
    return edit && end_pushes(cx, connection, spec->name) && edit_create(cx, edit, relation) && edit_commit(cx, edit);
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
