/* The running database as a script, with its secrets hidden; and those secrets put back into a draft. */
#include "base/name.h"
#include "engine/outline/draft.h"
#include "engine/relation.h"
#include "engine/secret.h"
#include "engine/service/service.h"
#include "sql/parser.h"

#define MASK "***"

/* ---- Hiding ---- */

static bool append_span(Context *cx, Bytes *out, Span span) {
    return bytes_append(cx, out, span_text(span), span.length);
}

static bool append_redacted(Context *cx, Bytes *out, Span span, bool is_option) {
    SecretScan scan = {.text = span_text(span), .length = span.length, .is_in_options = is_option};
    size_t done = 0;
    for (Secret secret; secret_next(&scan, &secret); done = secret.end)
        TRY(bytes_append(cx, out, scan.text + done, secret.start - done) &&
            bytes_printf(cx, out, "%s", secret_mask(secret)));
    return bytes_append(cx, out, scan.text + done, scan.length - done);
}

/* Only the address, the options and the comments can have a mask, since revealing puts back nothing else. */
static bool append_hidden_statement(Context *cx, Bytes *out, const Part *part) {
    const Script *script = part->span.script;
    const AstStatement *ast = part->ast;
    size_t options_done = 0;
    for (size_t done = part->span.offset; done < span_end(part->span);) {
        Token token = token_at(script, done);
        const AstOption *option = options_done < ast->options.count ? &ast->options.items[options_done] : NULL;
        bool is_option = option && token.offset >= option->name.span.offset;
        bool is_address = ast->path.text && token.offset == ast->path.span.offset;
        size_t end = token_end(token);
        if (is_option) {
            end = MAX(end, span_end(option->value.span));
            options_done++;
        } else if (ast->query && token.offset == ast->query->span.offset) {
            end = MAX(end, span_end(ast->query->span));
        }
        Span piece = span_between(script, token.offset, end);
        TRY(append_redacted(cx, out, span_between(script, done, token.offset), false));
        TRY(is_option || is_address ? append_redacted(cx, out, piece, is_option) : append_span(cx, out, piece));
        done = end;
    }
    return true;
}

bool append_hidden(Context *cx, Bytes *out, const Outline *outline) {
    const Script *script = &outline->script;
    size_t done = 0;
    FOR_EACH (part, outline->parts) {
        if (!part->ast) continue;
        TRY(append_redacted(cx, out, span_between(script, done, part->span.offset), false));
        TRY(append_hidden_statement(cx, out, part));
        done = span_end(part->span);
    }
    return append_redacted(cx, out, span_between(script, done, script->length), false);
}

/* ---- Reading the catalog ---- */

/* A frame has no statement, and the table of rejects is the server's own. */
static bool is_users(const Relation *relation) {
    return relation->declaration && !name_equal(relation->name.text, "weir_rejects");
}

/* Where the comments before a declaration start. */
static size_t block_start(const Relation *relation) {
    Span span = relation->declaration->span;
    const AstStatements *statements = &relation->document->statements;
    for (size_t i = 0; i < statements->count; i++) {
        if (statements->items[i] != relation->declaration) continue;
        size_t start = i ? past_statement_end(span.script, span_end(statements->items[i - 1]->span)) : 0;
        return start + strspn(span.script->text + start, " \t\r\n;");
    }
    return span.offset;
}

static bool parse_bytes(Context *cx, const Bytes *bytes, Outline *outline) {
    const char *text = arena_string(cx, bytes->count ? bytes->items : "", bytes->count);
    return text && outline_parse(cx, text, bytes->count, outline);
}

/* The catalog's order is that of creation, which replacing upsets. Each round takes the parts whose inputs are taken.
 * Tables that were copied from each other can form a ring, which is taken as it stands. */
static bool append_in_order(Context *cx, Bytes *out, const Outline *catalog) {
    bool *is_taken = NEW_ARRAY(cx, bool, catalog->parts.count + 1), is_stuck = false;
    TRY(is_taken);
    for (size_t left = catalog->parts.count, before; (before = left); is_stuck = left == before) {
        FOR_EACH (part, catalog->parts) {
            bool is_ready = !is_taken[part - catalog->parts.items];
            FOR_EACH (reference, part->references) {
                const Part *input = outline_find(catalog, reference->name.text);
                if (input && input != part && !is_taken[input - catalog->parts.items] && !is_stuck) is_ready = false;
            }
            if (!is_ready) continue;
            TRY((!out->count || bytes_printf(cx, out, "\n")) && append_span(cx, out, part->block));
            TRY(bytes_printf(cx, out, "\n"));
            is_taken[part - catalog->parts.items] = true;
            left--;
        }
    }
    return true;
}

bool copy_visible_columns(Context *cx, Schema schema, Schema *copy) {
    *copy = (Schema){NEW_ARRAY(cx, Field, schema.count + 1), 0};
    TRY(copy->fields);
    for (const Field *field = schema.fields; field && field < schema.fields + schema.count; field++) {
        if (field->is_hidden) continue;
        copy->fields[copy->count] =
            (Field){.name = arena_string(cx, field->name, strlen(field->name)), .type = field->type};
        TRY(copy->fields[copy->count++].name);
    }
    return true;
}

static bool copy_columns(Context *cx, const WeirConnection *connection, const Relation *relation, Schema *copy) {
    const Service *service = service_of(connection);
    Outbox *outbox = service ? service_outbox(service, relation) : NULL;
    bool is_copied = copy_visible_columns(cx, outbox ? outbox_schema(outbox) : relation->schema, copy);
    outbox_release(outbox);
    return is_copied;
}

bool copy_catalog(Context *cx, Draft *draft, CatalogCopy *copy) {
    USE_ARENA(cx, &draft->arena);
    AUTO_VEC Bytes text = {0};
    FOR_EACH (each, draft->connection->database->relations) {
        const Relation *relation = *each;
        if (!is_users(relation)) continue;
        Span span = relation->declaration->span;
        Schema schema;
        TRY(append_span(cx, &text, span_between(span.script, block_start(relation), span_end(span))));
        TRY(bytes_printf(cx, &text, ";\n") && copy_columns(cx, draft->connection, relation, &schema));
        TRY(list_push(cx, &copy->schemas, schema));
    }
    copy->length = text.count;
    return (copy->text = arena_string(cx, text.count ? text.items : "", text.count)) != NULL;
}

bool read_definitions(Context *cx, Draft *draft, const CatalogCopy *copy) {
    Outline *catalog = NEW(cx, Outline), ordered;
    AUTO_VEC Bytes text = {0};
    TRY(catalog && outline_parse(cx, copy->text, copy->length, catalog));
    TRY(append_in_order(cx, &text, catalog) && parse_bytes(cx, &text, &ordered));
    text.count = 0;
    TRY(append_hidden(cx, &text, &ordered) && parse_bytes(cx, &text, &draft->running));
    TRY(draft->originals = NEW_ARRAY(cx, Original, draft->running.parts.count + 1));
    Original *original = draft->originals;
    FOR_EACH (part, draft->running.parts) {
        const Part *plain = part->ast && part->name.text ? outline_find(catalog, part->name.text) : NULL;
        if (!plain || !plain->ast || catalog->parts.count != copy->schemas.count)
            FAIL(cx, WEIR_ERROR_INTERNAL, "a definition in the catalog cannot be read back");
        *original++ = (Original){plain->ast, copy->schemas.items[plain - catalog->parts.items]};
    }
    return true;
}

/* ---- The script ---- */

static bool is_current(const Draft *draft) {
    FOR_EACH (part, draft->edited.parts) TRY(part->ast && part->fate == FATE_KEEP);
    FOR_EACH (part, draft->running.parts) TRY(part->fate == FATE_KEEP);
    return true;
}

static bool uses_dropped(const Draft *draft, const Part *saved) {
    FOR_EACH (reference, saved->references) {
        const char *name = reference->name.text;
        if (outline_find(&draft->edited, name) && !outline_find(&draft->running, name)) return true;
    }
    return false;
}

/* What now stands in the place of a saved part: itself, the definition that has replaced it, or NULL. */
static const Part *successor_of(const Draft *draft, const Part *saved) {
    /* An open quote would swallow all that follows. */
    if (!saved->name.text) return (saved->ast || saved->is_terminated) && !uses_dropped(draft, saved) ? saved : NULL;
    const Part *running = outline_find(&draft->running, saved->name.text);
    if (!running || outline_find(&draft->edited, saved->name.text) != saved) return NULL;
    return parts_agree(saved, running) ? saved : running;
}

static bool append_terminated(Context *cx, Bytes *out, const Part *part) {
    const Script *script = part->span.script;
    size_t end = span_end(part->span);
    return append_span(cx, out, span_between(script, part->block.offset, end)) &&
           (part->is_terminated || bytes_printf(cx, out, ";")) &&
           append_span(cx, out, span_between(script, end, span_end(part->block))) && bytes_printf(cx, out, "\n");
}

static bool append_closing_comments(Context *cx, Bytes *out, const Outline *saved) {
    const Script *script = &saved->script;
    size_t start = saved->parts.count ? span_end(saved->parts.items[saved->parts.count - 1].block) : 0;
    start += strspn(script->text + start, " \t\r\n;");
    if (start == script->length) return true;
    return bytes_printf(cx, out, "\n") && append_span(cx, out, span_between(script, start, script->length));
}

/* The saved script, with what has been defined and dropped since. */
static bool write_script(Context *cx, Draft *draft) {
    if (draft->edited.script.length && is_current(draft)) return append_hidden(cx, &draft->answer, &draft->edited);
    AUTO_VEC Bytes text = {0};
    FOR_EACH (saved, draft->edited.parts) {
        const Part *part = successor_of(draft, saved);
        if (part) TRY(append_terminated(cx, &text, part));
    }
    FOR_EACH (running, draft->running.parts) {
        if (!outline_find(&draft->edited, running->name.text)) TRY(append_terminated(cx, &text, running));
    }
    Outline merged, ordered;
    TRY(parse_bytes(cx, &text, &merged));
    text.count = 0;
    TRY(append_in_order(cx, &text, &merged) && append_closing_comments(cx, &text, &draft->edited));
    return parse_bytes(cx, &text, &ordered) && append_hidden(cx, &draft->answer, &ordered);
}

WeirStatus weir_draft_script(WeirConnection *connection, const char *earlier, size_t length, char **script,
                             WeirError *error) {
    AUTO_DRAFT Draft draft;
    *script = NULL;
    WeirStatus status = draft_load(&draft, connection, earlier, length, error);
    return status ? status : draft_finish(&draft, write_script(&draft.cx, &draft), script, error);
}

/* ---- Revealing ---- */

static const AstOption *option_named(const AstStatement *ast, const char *name) {
    FOR_EACH (option, ast->options) {
        if (name_equal(option->name.text, name)) return option;
    }
    return NULL;
}

static bool has_same_address(const Part *a, const Part *b) {
    const char *left = a->ast->path.text, *right = b->ast->path.text;
    return a->object == b->object && left && right && strcmp(left, right) == 0;
}

/* A secret goes only to the address that it was given for. Under a new name it must be clear whose it is. */
static const AstStatement *owner_of_secrets(const Draft *draft, const Part *part) {
    const Part *owner = outline_find(&draft->running, part->name.text);
    if (!owner) {
        FOR_EACH (running, draft->running.parts) {
            if (running->fate != FATE_DROP || !has_same_address(running, part)) continue;
            TRY(!owner);
            owner = running;
        }
    }
    return owner && has_same_address(owner, part) ? draft->originals[owner - draft->running.parts.items].ast : NULL;
}

typedef struct Reveal {
    Span masked, secret;
} Reveal;

/* The first mask that starts at `at` or later. `secret` has no place if it is not known. */
static Reveal next_mask(const AstStatement *ast, const AstStatement *owner, size_t at) {
    Reveal first = {0};
    FOR_EACH (option, ast->options) {
        if (first.masked.script || option->value.span.offset < at || !strstr(option->value.text, MASK)) continue;
        const AstOption *original = owner ? option_named(owner, option->name.text) : NULL;
        first = (Reveal){option->value.span, original ? original->value.span : (Span){0}};
    }
    AstName path = ast->path;
    bool is_masked = path.text && path.span.offset >= at && strstr(path.text, "://") && strstr(path.text, MASK);
    if (!is_masked || (first.masked.script && first.masked.offset < path.span.offset)) return first;
    return (Reveal){path.span, owner ? owner->path.span : (Span){0}};
}

bool append_revealed(Context *cx, Bytes *out, const Draft *draft, const Part *part, size_t start) {
    const Script *script = part->span.script;
    const AstStatement *owner = part->name.text ? owner_of_secrets(draft, part) : NULL;
    for (Reveal next; (next = next_mask(part->ast, owner, start)).masked.script; start = span_end(next.masked)) {
        if (!next.secret.script) {
            FAIL_HINT(cx, WEIR_ERROR_QUERY, next.masked,
                      "type the secret again, or use env('NAME'); a hidden one is kept only while the address stays",
                      MASK " hides no secret here");
        }
        TRY(append_span(cx, out, span_between(script, start, next.masked.offset)) && append_span(cx, out, next.secret));
    }
    return append_span(cx, out, span_between(script, start, span_end(part->span)));
}
