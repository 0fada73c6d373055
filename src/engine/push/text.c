/* Pushes text. The lock is held to look the columns up and to push, and not while the text is decoded. */
#include "base/name.h"
#include "engine/input/conform.h"
#include "engine/push/push.h"
#include "engine/statement/change.h"
#include "io/text_read.h"

typedef struct TextPush {
    const char *name;
    const WeirText *text;
    Arena arena; /* its blocks also keep `memory` alive */
    Memory *memory;
    Schema target;   /* as it was when it was looked up */
    size_t *columns; /* for each column of the text, that of the target */
    TextSpec spec;
    Batch *batch;
    bool is_repeat;
} TextPush;

static void text_push_free(TextPush *push) {
    batch_free(push->batch);
    arena_free(&push->arena);
}

static bool choose_columns(Context *cx, TextPush *push, const Relation *relation) {
    const WeirText *text = push->text;
    size_t width = relation->schema.count, count = text->column_count ? text->column_count : width;
    push->spec.schema = (Schema){NEW_ARRAY(cx, Field, count), count};
    bool *is_listed = NEW_ARRAY(cx, bool, width);
    TRY(schema_copy(cx, relation->schema, &push->target) && push->spec.schema.fields && is_listed &&
        (push->columns = NEW_ARRAY(cx, size_t, count)));
    for (size_t i = 0; i < count; i++) {
        ptrdiff_t column = (ptrdiff_t)i;
        if (text->column_count) TRY(find_column(cx, relation, (AstName){.text = text->columns[i]}, &column));
        push->columns[i] = (size_t)column;
        push->spec.schema.fields[i] = push->target.fields[column];
        if (is_listed[column]) FAIL(cx, WEIR_ERROR_QUERY, "column \"%s\" is listed twice", text->columns[i]);
        is_listed[column] = true;
    }
    return true;
}

static bool choose_options(Context *cx, const WeirText *text, const Relation *relation, TextSpec *spec) {
    bool is_text = text->format && name_equal(text->format, "text");
    if (relation->object == AST_OBJECT_STREAM) spec->options = relation->options;
    if (text->format && !is_text) TRY(file_options_set(cx, &spec->options, "format", text->format, (Span){0}));
    for (size_t i = 0; i < text->option_count; i++) {
        TRY(file_options_set(cx, &spec->options, text->options[i].name, text->options[i].value, (Span){0}));
    }
    if (text->is_copy && spec->options.format != FILE_FORMAT_JSONL) spec->dialect = DIALECT_COPY_CSV;
    if (is_text) spec->dialect = DIALECT_COPY_TEXT;
    return true;
}

static bool look_up(Context *cx, WeirConnection *connection, TextPush *push) {
    const Relation *relation = writable_relation(cx, connection, NULL, (AstName){.text = push->name});
    TRY(relation);
    USE_ARENA(cx, &push->arena);
    push->memory = cx->memory;
    push->spec = (TextSpec){.name = push->text->label ? push->text->label : "the text",
                            .cancelled = &connection->cancelled,
                            .threads = connection->settings.threads};
    return choose_columns(cx, push, relation) && choose_options(cx, push->text, relation, &push->spec);
}

static bool decode(Context *cx, TextPush *push) {
    AUTO_BATCH Batch *given = text_read(cx, &push->spec, push->text->bytes, push->text->length);
    TRY(given && (push->batch = batch_new(cx, push->target.count, given->count)));
    for (size_t i = 0; i < given->width; i++) push->batch->columns[push->columns[i]] = MOVE(given->columns[i]);
    for (size_t i = 0; i < push->target.count; i++) {
        Column **column = &push->batch->columns[i];
        if (!*column) TRY(*column = column_repeat(cx, push->target.fields[i].type, NULL, given->count));
    }
    return true;
}

static bool deliver(Context *cx, WeirConnection *connection, TextPush *push) {
    Relation *relation = writable_relation(cx, connection, NULL, (AstName){.text = push->name});
    TRY(relation);
    if (!schemas_equal(relation->schema, push->target)) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, (Span){0}, "push the rows again",
                  "\"%s\" was replaced while its rows were read", push->name);
    }
    if (push->batch->count == 0) return true;
    const char *key = push->text->key;
    return key ? push_once(cx, connection, relation, push->batch, key, &push->is_repeat)
               : push_batch(cx, connection, relation, push->batch, false);
}

WeirStatus weir_push_text(WeirConnection *connection, const char *name, const WeirText *text, WeirPushed *pushed,
                          WeirError *error) {
    CLEANUP(text_push_free) TextPush push = {.name = name, .text = text};
    if (pushed) *pushed = (WeirPushed){0};
    WeirStatus status = CALL(connection, error, look_up(cx, connection, &push));
    if (status || !push.columns) return status;
    Context unlocked = {.memory = push.memory};
    if (!decode(&unlocked, &push)) return error_publish(&unlocked, error);
    status = CALL(connection, error, deliver(cx, connection, &push));
    if (!status && pushed) *pushed = (WeirPushed){push.batch->count, push.is_repeat};
    return status;
}
