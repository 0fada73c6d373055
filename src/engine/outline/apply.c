/* What applying a draft does to each object, and the statements that do it. */
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "engine/connector/connector.h"
#include "engine/outline/draft.h"
#include "engine/relation.h"
#include "engine/service/service.h"
#include "engine/statement/script.h"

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

static bool is_run(const Draft *draft, const Part *part) {
    return part->is_rebuilt || part->fate == FATE_REPLACE || draft_seeds(draft, part);
}

static bool seeds_stream(const Draft *draft, const Part *part) {
    return draft_seeds(draft, part) && outline_find(&draft->edited, part->ast->name.text)->object == AST_OBJECT_STREAM;
}

/* ---- Sinks ---- */

static bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_target(const AstStatement *a, const AstStatement *b) {
    TRY(same_text(a->path.text, b->path.text) && same_text(a->table.text, b->table.text));
    if (path_is_url(a->path.text)) return true;
    TRY(a->options.count == b->options.count);
    for (size_t i = 0; i < a->options.count; i++) {
        const AstOption *x = &a->options.items[i], *y = &b->options.items[i];
        TRY(same_text(x->name.text, y->name.text) && same_text(x->value.text, y->value.text));
    }
    return true;
}

/* Whether the server looks at the names while the sink is dropped and not yet made again. */
static bool is_seen_missing(const Draft *draft, const Part *sink) {
    for (const Part *part = draft->edited.parts.items; sink->is_rebuilt && part < sink; part++) {
        if (part->ast && is_run(draft, part) && !seeds_stream(draft, part) && statement_needs_duties(part->ast))
            return true;
    }
    return false;
}

bool draft_begins_output(const Draft *draft, const Part *part) {
    TRY(part->written.count && part->fate != FATE_KEEP);
    if (part->fate == FATE_CREATE || is_seen_missing(draft, part)) return true;
    const Part *running = outline_find(&draft->running, part->name.text);
    Schema before = draft->originals[running - draft->running.parts.items].schema;
    return !same_target(running->ast, part->ast) || !schemas_equal(before, part->written);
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

typedef struct Changes {
    Bytes definitions;
    Bytes events; /* come last, as a view sees only the rows that come after it */
} Changes;

static void changes_free(Changes *changes) {
    vec_free(&changes->definitions);
    vec_free(&changes->events);
}

static bool write_changes(Context *cx, const Draft *draft, Changes *changes) {
    FOR_EACH (part, draft->edited.parts) {
        if (part->error) cx->error = *part->error;
        TRY(!part->error);
    }
    for (size_t i = draft->running.parts.count; i--;) {
        const Part *part = &draft->running.parts.items[i];
        if (part->is_rebuilt) TRY(add_drop(cx, &changes->definitions, part));
    }
    FOR_EACH (part, draft->edited.parts) {
        if (is_run(draft, part))
            TRY(add_statement(cx, seeds_stream(draft, part) ? &changes->events : &changes->definitions, draft, part));
    }
    return bytes_append(cx, &changes->definitions, "", 1) && bytes_append(cx, &changes->events, "", 1);
}

/* ---- Applying ---- */

static bool check_unchanged(Context *cx, Draft *draft, const char *fingerprint) {
    char expected[sizeof "0123456789abcdef"];
    CatalogCopy now = {0};
    (void)snprintf(expected, sizeof expected, "%016" PRIx64, draft_fingerprint(draft));
    TRY(copy_catalog(cx, draft, &now));
    if (strcmp(now.text, draft->catalog) == 0 && (!fingerprint || strcmp(fingerprint, expected) == 0)) return true;
    FAIL_HINT(cx, WEIR_ERROR_USAGE, (Span){0}, "review the changes again",
              "the database has changed since these changes were listed, so nothing was applied");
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

/* Only a sink that is listed as dropped may lose what it has yet to deliver. */
static bool check_delivered(Context *cx, const Draft *draft) {
    FOR_EACH (sink, draft->edited.parts) {
        uint64_t rows = sink->fate != FATE_CREATE && draft_begins_output(draft, sink)
                            ? undelivered_rows(draft->connection, sink->name.text)
                            : 0;
        if (!rows) continue;
        FAIL_HINT(cx, WEIR_ERROR_QUERY, (Span){0}, "apply again once they are delivered; DROP SINK discards them",
                  "these changes make sink \"%s\" anew, and it has yet to deliver %" PRIu64
                  " %s, so nothing was applied",
                  sink->name.text, rows, rows == 1 ? "row" : "rows");
    }
    return true;
}

static bool define_all(Context *cx, Draft *draft, const char *fingerprint, const char *definitions) {
    WeirConnection *connection = draft->connection;
    TRY(service_begin_batch(cx, connection));
    bool is_defined = check_unchanged(cx, draft, fingerprint) && check_delivered(cx, draft) &&
                      script_execute(cx, connection, definitions);
    Context after_failure = *cx;
    TRY(service_end_batch(is_defined ? cx : &after_failure, connection) && is_defined);
    FOR_EACH (part, draft->edited.parts) {
        if (part->name.text && is_run(draft, part)) TRY(service_check_started(cx, connection, part->name));
    }
    return true;
}

static bool apply(Context *cx, Draft *draft, const char *fingerprint, const Changes *changes) {
    bool is_applied = define_all(cx, draft, fingerprint, changes->definitions.items) &&
                      script_execute(cx, draft->connection, changes->events.items);
    links_release(draft->connection);
    return is_applied;
}

WeirStatus weir_draft_apply(WeirConnection *connection, const char *sql, size_t length, const char *fingerprint,
                            char **shown, WeirError *error) {
    AUTO_DRAFT Draft draft;
    CLEANUP(changes_free) Changes changes = {0};
    *shown = NULL;
    WeirStatus status = draft_load(&draft, connection, sql, length, error);
    if (!status) status = draft_check(&draft, error);
    if (status) return status;
    if (!write_changes(&draft.cx, &draft, &changes)) return error_publish(&draft.cx, error);
    status = CALL(connection, error, apply(cx, &draft, fingerprint, &changes));
    return status ? status : draft_finish(&draft, append_hidden(&draft.cx, &draft.answer, &draft.edited), shown, error);
}
