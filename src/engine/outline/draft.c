#include "engine/outline/draft.h"

enum { DRAFT_LIMIT = 1 << 20 };

static bool parse(Context *cx, Draft *draft, const char *sql, size_t length) {
    if (length > DRAFT_LIMIT) {
        FAIL_HINT(cx, WEIR_ERROR_USAGE, (Span){0}, "keep rows in files, and out of INSERT statements",
                  "a draft is limited to %d MiB", DRAFT_LIMIT >> 20);
    }
    const char *text = arena_string(cx, sql, length);
    TRY(text && outline_parse(cx, text, length, &draft->edited));
    decide_fates(draft);
    return true;
}

WeirStatus draft_load(Draft *draft, WeirConnection *connection, const char *sql, size_t length, WeirError *error) {
    *draft = (Draft){.cx = {.memory = connection->memory, .arena = &draft->arena}, .connection = connection};
    CatalogCopy catalog = {0};
    WeirStatus status = CALL(connection, error, copy_catalog(cx, draft, &catalog));
    if (status) return status;
    draft->catalog = catalog.text;
    bool is_read = read_definitions(&draft->cx, draft, &catalog) && parse(&draft->cx, draft, sql, length);
    return is_read ? WEIR_OK : error_publish(&draft->cx, error);
}

void draft_close(Draft *draft) {
    /* Its relations point into the arena. */
    weir_disconnect(draft->scratch);
    vec_free(&draft->answer);
    arena_free(&draft->arena);
}

WeirStatus draft_finish(Draft *draft, bool succeeded, char **answer, WeirError *error) {
    if (!succeeded || !bytes_append(&draft->cx, &draft->answer, "", 1)) return error_publish(&draft->cx, error);
    *answer = MOVE(draft->answer.items);
    return WEIR_OK;
}

void weir_draft_free(char *answer) {
    mem_free(answer);
}

const Original *draft_unchanged(const Draft *draft, const Part *part) {
    if (!part->name.text || (part->fate != FATE_KEEP && part->fate != FATE_RESTART)) return NULL;
    const Part *running = outline_find(&draft->running, part->name.text);
    return running ? &draft->originals[running - draft->running.parts.items] : NULL;
}

bool draft_seeds(const Draft *draft, const Part *part) {
    TRY(part->ast && (part->ast->kind == AST_INSERT || part->ast->kind == AST_COPY_FROM));
    const Part *target = outline_find(&draft->edited, part->ast->name.text);
    return target && (target->fate == FATE_CREATE || target->fate == FATE_REPLACE);
}
