/* What applying a draft does to each object, and the statements that do it. */
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "engine/outline/draft.h"
#include "engine/relation.h"
#include "engine/service/service.h"

/* ---- Fates ---- */

/* An input of the part that does not simply go on running, or NULL. */
static const Part *disturbed_input(const Outline *outline, const Part *part, bool only_rebuilt) {
    FOR_EACH (reference, part->references) {
        const Part *input = part_depends_on(part, reference) ? outline_find(outline, reference->name.text) : NULL;
        if (input && input != part && (only_rebuilt ? input->is_rebuilt : input->fate != FATE_KEEP)) return input;
    }
    return NULL;
}

/* Replacing an object restarts its readers as they are. So a reader that changes too is dropped first, with all that
 * read it, and never has to fit an input that it was not written for. */
static void decide_for_running(Draft *draft, Part *running) {
    const Part *edited = outline_find(&draft->edited, running->name.text);
    const Part *input = disturbed_input(&draft->running, running, false);
    if (!edited || (edited->ast && edited->object != running->object)) {
        running->fate = FATE_DROP;
    } else if (!parts_agree(edited, running)) {
        running->fate = FATE_REPLACE;
    } else if (input) {
        running->fate = FATE_RESTART;
        running->cause = input->name.text;
    }
    running->is_rebuilt = running->fate == FATE_DROP || (running->fate == FATE_REPLACE && input) ||
                          disturbed_input(&draft->running, running, true);
}

void decide_fates(Draft *draft) {
    FOR_EACH (running, draft->running.parts) decide_for_running(draft, running);
    FOR_EACH (part, draft->edited.parts) {
        if (!part->name.text) continue;
        const Part *running = outline_find(&draft->running, part->name.text);
        bool is_new = !running || running->fate == FATE_DROP || outline_find(&draft->edited, part->name.text) != part;
        part->fate = is_new ? FATE_CREATE : running->fate;
        part->cause = is_new ? NULL : running->cause;
        part->is_rebuilt = is_new || running->is_rebuilt;
    }
}

uint64_t draft_fingerprint(const Draft *draft) {
    const Script *running = &draft->running.script, *edited = &draft->edited.script;
    return XXH3_64bits_withSeed(edited->text, edited->length, XXH3_64bits(running->text, running->length));
}

/* ---- Statements ---- */

static bool add_drop(Context *cx, Bytes *out, const Part *part) {
    Span name = part->name.span;
    return bytes_printf(cx, out, "DROP %s %.*s;\n", object_name(part->object), (int)name.length, span_text(name));
}

/* The words before the name, for a statement that takes the place of another. */
static bool add_replacing_head(Context *cx, Bytes *out, const Part *part) {
    static const char *const LEFT_OUT[] = {"create", "register", "or", "replace", "if", "not", "exists"};
    const Script *script = part->span.script;
    bool lacks_as = false;
    TRY(bytes_printf(cx, out, "CREATE OR REPLACE "));
    Token token = token_at(script, part->span.offset);
    for (; token.offset < part->name.span.offset; token = token_at(script, token_end(token))) {
        bool is_kept = !(lacks_as = token_spells(script, token, "query"));
        for (size_t i = 0; i < COUNT_OF(LEFT_OUT); i++) is_kept &= !token_spells(script, token, LEFT_OUT[i]);
        if (is_kept) TRY(bytes_printf(cx, out, "%.*s ", (int)token.length, script->text + token.offset));
    }
    TRY(bytes_printf(cx, out, "%s%.*s", lacks_as ? "VIEW " : "", (int)token.length, script->text + token.offset));
    return !lacks_as || token_spells(script, token_at(script, token_end(token)), "as") || bytes_printf(cx, out, " AS");
}

static bool add_statement(Context *cx, Bytes *out, const Draft *draft, const Part *part) {
    bool replaces = part->fate == FATE_REPLACE && !part->is_rebuilt;
    if (replaces) TRY(add_replacing_head(cx, out, part));
    TRY(append_revealed(cx, out, draft, part, replaces ? span_end(part->name.span) : part->span.offset));
    return bytes_printf(cx, out, ";\n");
}

static bool seeds_stream(const Draft *draft, const Part *part) {
    return draft_seeds(draft, part) && outline_find(&draft->edited, part->ast->name.text)->object == AST_OBJECT_STREAM;
}

static bool write_statements(Context *cx, Bytes *out, const Draft *draft, const char *fingerprint) {
    FOR_EACH (part, draft->edited.parts) {
        if (part->error) cx->error = *part->error;
        TRY(!part->error);
    }
    char expected[sizeof "0123456789abcdef"];
    (void)snprintf(expected, sizeof expected, "%016" PRIx64, draft_fingerprint(draft));
    if (fingerprint && strcmp(fingerprint, expected) != 0) {
        FAIL_HINT(cx, WEIR_ERROR_USAGE, (Span){0}, "review the changes again",
                  "the database has changed since these changes were listed, so nothing was applied");
    }
    for (size_t i = draft->running.parts.count; i--;) {
        if (draft->running.parts.items[i].is_rebuilt) TRY(add_drop(cx, out, &draft->running.parts.items[i]));
    }
    FOR_EACH (part, draft->edited.parts) {
        bool is_run = part->is_rebuilt || part->fate == FATE_REPLACE || draft_seeds(draft, part);
        if (is_run && !seeds_stream(draft, part)) TRY(add_statement(cx, out, draft, part));
    }
    /* A view sees only the rows that come after it. */
    FOR_EACH (part, draft->edited.parts) {
        if (seeds_stream(draft, part)) TRY(add_statement(cx, out, draft, part));
    }
    return bytes_append(cx, out, "", 1);
}

static uint64_t undelivered_rows(WeirConnection *connection, const char *name) {
    const Service *service = service_of(connection);
    const Relation *sink = service ? relation_find(connection, name) : NULL;
    if (!sink) return 0;
    Outbox *outbox = service_outbox(service, sink);
    /* A group's sink has an outbox in each member. */
    uint64_t rows = outbox ? outbox_burden(outbox).rows : service_figures(service, sink).waiting;
    outbox_release(outbox);
    return rows;
}

/* Dropping a sink discards what it has yet to deliver, which only a sink that is listed as dropped may lose. */
static bool check_delivered(Context *cx, const Draft *draft) {
    WeirConnection *connection = draft->connection;
    FOR_EACH (sink, draft->running.parts) {
        if (sink->object != AST_OBJECT_SINK || !sink->is_rebuilt || sink->fate == FATE_DROP) continue;
        TRY(service_catch_up(cx, connection));
        uint64_t rows = undelivered_rows(connection, sink->name.text);
        if (!rows) continue;
        FAIL_HINT(cx, WEIR_ERROR_QUERY, (Span){0}, "apply again once they are delivered; DROP SINK discards them",
                  "these changes make sink \"%s\" anew, and it has yet to deliver %" PRIu64
                  " %s, so nothing was applied",
                  sink->name.text, rows, rows == 1 ? "row" : "rows");
    }
    return true;
}

WeirStatus weir_draft_apply(WeirConnection *connection, const char *sql, size_t length, const char *fingerprint,
                            char **shown, WeirError *error) {
    AUTO_DRAFT Draft draft;
    AUTO_VEC Bytes statements = {0};
    *shown = NULL;
    WeirStatus status = draft_load(&draft, connection, sql, length, error);
    if (!status) status = draft_check(&draft, error);
    if (status) return status;
    if (!write_statements(&draft.cx, &statements, &draft, fingerprint)) return error_publish(&draft.cx, error);
    status = CALL(connection, error, check_delivered(cx, &draft));
    if (!status) status = weir_execute(connection, statements.items, error);
    return status ? status : draft_finish(&draft, append_hidden(&draft.cx, &draft.answer, &draft.edited), shown, error);
}
