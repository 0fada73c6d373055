/* The scratch database of a draft, and checking the draft in it. */
#include "engine/confinement.h"
#include "engine/connector/connector.h"
#include "engine/input/binding.h"
#include "engine/outline/draft.h"
#include "engine/service/group.h"
#include "engine/statement/change.h"
#include "engine/statement/define.h"
#include "engine/statement/script.h"

enum { LIFETIME_COLUMNS = 2 };

/* Its work stops with that of the connection which asked for it. */
static bool follow_cancel(void *user, const WeirProgress *progress) {
    (void)progress;
    return !((const Draft *)user)->connection->cancelled;
}

bool scratch_open(Context *cx, Draft *draft) {
    WeirError error;
    if (weir_connect(NULL, &draft->scratch, &error)) FAIL(cx, error.status, "%s", error.message);
    WeirConnection *scratch = draft->scratch;
    memory_release(scratch->memory);
    scratch->memory = memory_new_share(draft->connection->memory);
    if (!scratch->memory) FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    scratch->settings.memory = draft->connection->settings.memory;
    scratch->settings.threads = 1;
    scratch->on_progress = follow_cancel;
    scratch->progress_user = draft;
    const Database *model = draft->connection->database;
    return confinement_copy(cx, scratch->database, model) && connectors_copy(cx, scratch->database, model);
}

Document *scratch_document(Context *cx, const Draft *draft, unsigned flags) {
    Document *document = document_new(cx, &draft->scratch->database->dead, "draft", "", 0);
    if (document) document->flags = flags;
    return document;
}

AstStatement *table_like(Context *cx, AstName name, Schema schema) {
    AstStatement *table = NEW(cx, AstStatement);
    TRY(table);
    *table = (AstStatement){.kind = AST_CREATE_TABLE, .object = AST_OBJECT_TABLE, .span = name.span, .name = name};
    for (size_t i = 0; i < schema.count; i++) {
        AstColumn column = {.name = {schema.fields[i].name, name.span}, .type = schema.fields[i].type};
        TRY(list_push(cx, &table->columns, column));
    }
    return table;
}

AstQuery *lifetimes_of(Context *cx, const Part *part) {
    bool is_readable = part->name.text && part->object != AST_OBJECT_SINK && part->object != AST_OBJECT_CUBE;
    AstQuery *query = is_readable ? select_all(cx, part->name) : NEW(cx, AstQuery);
    TRY(query);
    if (!is_readable) *query = *part->ast->query;
    query->emit = AST_EMIT_INTERVALS;
    query->emit_span = query->span;
    return query;
}

/* ---- Checking ---- */

static bool describe(Context *cx, const Draft *draft, Document *document, Part *part) {
    const AstQuery *query = lifetimes_of(cx, part);
    AUTO_BINDING Binding binding;
    binding_init(&binding, draft->scratch, document);
    const Job *job = query ? binding_plan(cx, &binding, &(Request){.query = query}, 1) : NULL;
    TRY(job);
    const Output *output = &job->outputs.items[0];
    const Schema columns = {output->schema.fields + LIFETIME_COLUMNS, output->schema.count - LIFETIME_COLUMNS};
    TRY(copy_visible_columns(cx, columns, &part->columns));
    part->kind = output->kind;
    part->has_columns = true;
    part->is_live = binding_is_live(&binding);
    bool is_stream = part->name.text && part->object == AST_OBJECT_STREAM;
    ptrdiff_t time = is_stream ? binding.inputs.items[0]->timing.column : -1;
    if (time >= 0 && (size_t)time < part->columns.count) part->event_time = part->columns.fields[time].name;
    return true;
}

static bool describe_output(Context *cx, const Draft *draft, Document *document, Part *sink) {
    AUTO_BINDING Binding binding;
    binding_init(&binding, draft->scratch, document);
    const Job *job = binding_plan(cx, &binding, &(Request){.query = sink->ast->query, .is_sink = true}, 1);
    return job && copy_visible_columns(cx, job->outputs.items[0].schema, &sink->written);
}

static bool check_definition(Context *cx, const Draft *draft, Document *document, Part *part) {
    if (outline_find(&draft->edited, part->name.text) != part) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, part->name.span, "keep one of them, or use another name",
                  "\"%s\" is defined twice", part->name.text);
    }
    AUTO_VEC Bytes revealed = {0};
    TRY(append_revealed(cx, &revealed, draft, part, part->span.offset));
    /* A stored table has its rows, even if the file or the views that they came from are gone. */
    const Original *original = part->object == AST_OBJECT_TABLE ? draft_unchanged(draft, part) : NULL;
    const AstStatement *ast =
        original && original->schema.count ? table_like(cx, part->name, original->schema) : part->ast;
    TRY(ast && statement_check(cx, draft->scratch, ast) && group_check(cx, draft->scratch, ast, &(bool){0}));
    return define_create(cx, draft->scratch, document, ast) && describe(cx, draft, document, part) &&
           (part->object != AST_OBJECT_SINK || describe_output(cx, draft, document, part));
}

static bool check_statement(Context *cx, const Draft *draft, Document *document, Part *part) {
    if (part->name.text) return check_definition(cx, draft, document, part);
    if (part->ast->kind == AST_QUERY) return describe(cx, draft, document, part);
    if (draft_seeds(draft, part)) TRY(statement_check(cx, draft->scratch, part->ast));
    return part->ast->kind != AST_INSERT || change_insert(cx, draft->scratch, document, part->ast);
}

/* An error is shown once, where it is, and not again in all that read from there. */
static const char *faulty_input(const Outline *outline, const Part *part) {
    FOR_EACH (reference, part->references) {
        const Part *input = part_depends_on(part, reference) ? outline_find(outline, reference->name.text) : NULL;
        if (input && input < part && (input->error || input->waits_for))
            return input->error ? input->name.text : input->waits_for;
    }
    return NULL;
}

static bool check_parts(Context *cx, Draft *draft) {
    USE_ARENA(cx, &draft->arena);
    AUTO_DOCUMENT Document *document = scratch_document(cx, draft, WEIR_SCRIPT_CHECK);
    TRY(document);
    FOR_EACH (part, draft->edited.parts) {
        if (draft->connection->cancelled) FAIL(cx, WEIR_ERROR_CANCELLED, "cancelled");
        if (!part->ast || (part->waits_for = faulty_input(&draft->edited, part))) continue;
        TRY(check_statement(cx, draft, document, part) || part_blame(cx, part));
    }
    return true;
}

WeirStatus draft_check(Draft *draft, WeirError *error) {
    WeirStatus status = CALL(draft->connection, error, scratch_open(cx, draft));
    return status ? status : CALL(draft->scratch, error, check_parts(cx, draft));
}
