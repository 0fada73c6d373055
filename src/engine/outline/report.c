/* weir_draft_outline: all that an editor needs to know of a draft, as JSON. studio/src/api/outline.ts has its type. */
#include <inttypes.h>
#include <sys/stat.h>

#include "engine/error_text.h"
#include "engine/outline/draft.h"
#include "engine/outline/forms.h"
#include "engine/relation.h"
#include "expr/aggregate.h"
#include "sql/parser.h"

static void put_error(Json *json, const Error *error) {
    Error placeless = *error;
    placeless.span = (Span){0};
    WeirError shown;
    error_render(&placeless, &shown);
    json_open_span(json, "error", error->span);
    json_put_string(json, "message", shown.message);
    json_put_string(json, "hint", shown.hint);
    json_close(json, '}');
}

static void put_references(Json *json, const Part *part) {
    static const char *const ROLES[] = {[ROLE_READ] = "read", [ROLE_WRITE] = "write", [ROLE_MENTION] = "mention"};
    json_open(json, "references", '[');
    FOR_EACH (reference, part->references) {
        json_open_span(json, NULL, reference->name.span);
        json_put_string(json, "text", reference->name.text);
        json_put_string(json, "role", ROLES[reference->role]);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void put_part(Json *json, const Draft *draft, const Part *part) {
    const char *other = part->ast && part->ast->kind == AST_QUERY ? "query" : "other";
    json_open_span(json, NULL, part->span);
    json_put_span(json, "block", part->block);
    json_put_flag(json, "terminated", part->is_terminated);
    json_put_flag(json, "parsed", part->ast != NULL);
    json_put_flag(json, "applies", part->name.text || draft_seeds(draft, part));
    json_put_string(json, "kind", part->name.text ? object_name(part->object) : other);
    json_put_name(json, "name", part->name);
    put_references(json, part);
    if (part->error) put_error(json, part->error);
    json_put_string(json, "waitsFor", part->waits_for);
    if (part->has_columns) {
        json_put_string(json, "result", kind_name(part->kind));
        json_put_flag(json, "live", part->is_live);
        json_put_columns(json, part->columns);
        json_put_string(json, "eventTime", part->event_time);
    }
    if (part->ast) json_put_forms(json, part);
    json_close(json, '}');
}

/* The file that the sink would find in its place and rename, or NULL. */
static const char *file_in_the_way(const Draft *draft, const Part *part) {
    const char *path = draft_begins_output(draft, part) ? part->ast->path.text : NULL;
    struct stat status;
    return path && stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size ? path : NULL;
}

static void put_change(Json *json, const Draft *draft, const Part *part) {
    static const char *const ACTIONS[] = {
        [FATE_CREATE] = "create", [FATE_REPLACE] = "replace", [FATE_RESTART] = "restart", [FATE_DROP] = "drop"};
    json_open(json, NULL, '{');
    json_put_string(json, "action", ACTIONS[part->fate]);
    json_put_string(json, "kind", object_name(part->object));
    json_put_string(json, "name", part->name.text);
    json_put_string(json, "cause", part->cause);
    json_put_string(json, "renames", file_in_the_way(draft, part));
    json_close(json, '}');
}

static void put_words(Json *json) {
    const char *word;
    json_open(json, "words", '{');
    json_open(json, "keywords", '[');
    for (size_t i = 0; (word = sql_keyword_at(i)); i++) json_put_string(json, NULL, word);
    json_close(json, ']');
    json_open(json, "reserved", '[');
    for (size_t i = 0; (word = sql_keyword_at(i)); i++) {
        if (word_class(word, strlen(word)) != WORD_FREE) json_put_string(json, NULL, word);
    }
    json_close(json, ']');
    json_open(json, "functions", '[');
    for (size_t i = 0; (word = function_name_at(i)); i++) json_put_string(json, NULL, word);
    for (size_t i = 0; (word = aggregate_name_at(i)); i++) json_put_string(json, NULL, word);
    json_close(json, ']');
    json_close(json, '}');
}

static bool write_outline(Context *cx, Draft *draft) {
    const char *fingerprint = arena_printf(cx, "%016" PRIx64, draft_fingerprint(draft));
    Json *json = &(Json){cx, &draft->answer, .has_failed = !fingerprint};
    json_open(json, NULL, '{');
    json_open(json, "statements", '[');
    FOR_EACH (part, draft->edited.parts) put_part(json, draft, part);
    json_close(json, ']');
    json_open(json, "changes", '[');
    FOR_EACH (part, draft->running.parts) {
        if (part->fate == FATE_DROP) put_change(json, draft, part);
    }
    FOR_EACH (part, draft->edited.parts) {
        if (part->fate != FATE_KEEP) put_change(json, draft, part);
    }
    json_close(json, ']');
    json_put_string(json, "fingerprint", fingerprint);
    put_words(json);
    json_close(json, '}');
    return !json->has_failed;
}

WeirStatus weir_draft_outline(WeirConnection *connection, const char *sql, size_t length, char **json,
                              WeirError *error) {
    AUTO_DRAFT Draft draft;
    *json = NULL;
    WeirStatus status = draft_load(&draft, connection, sql, length, error);
    if (!status) status = draft_check(&draft, error);
    return status ? status : draft_finish(&draft, write_outline(&draft.cx, &draft), json, error);
}
