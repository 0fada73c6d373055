#include "engine/outline/outline.h"

#include <stdlib.h>
#include <strings.h>

#include "base/name.h"
#include "column/text_scan.h"
#include "sql/parser.h"

bool token_spells(const Script *script, Token token, const char *word) {
    return is_word(script->text + token.offset, token.length, word);
}

bool part_blame(Context *cx, Part *part) {
    WeirStatus status = cx->error.status;
    TRY(status != WEIR_ERROR_MEMORY && status != WEIR_ERROR_CANCELLED);
    Error *error = NEW(cx, Error);
    TRY(error);
    *error = cx->error;
    Span span = error->span;
    bool is_inside =
        span.script == part->span.script && span.offset >= part->span.offset && span.offset <= span_end(part->span);
    if (!is_inside) error->span = part->name.text ? part->name.span : part->span;
    part->error = error;
    return true;
}

bool part_depends_on(const Part *part, const Reference *reference) {
    return reference->role != ROLE_MENTION && !(part->name.text && part->object == AST_OBJECT_TABLE);
}

/* ---- Statements ---- */

size_t past_statement_end(const Script *script, size_t at) {
    Token token = token_at(script, at);
    if (token_spells(script, token, ";")) at = token_end(token);
    size_t next = at + strspn(script->text + at, " \t");
    return strncmp(script->text + next, "--", 2) == 0 ? next + strcspn(script->text + next, "\r\n") : at;
}

/* A definition keeps its name while the rest of it is being typed. */
static bool guess_name(Context *cx, const Token *first, const Token *end, Part *part) {
    static const struct {
        const char *word;
        AstObject object;
    } WORDS[] = {{"stream", AST_OBJECT_STREAM}, {"table", AST_OBJECT_TABLE}, {"view", AST_OBJECT_VIEW},
                 {"window", AST_OBJECT_VIEW},   {"query", AST_OBJECT_VIEW},  {"sink", AST_OBJECT_SINK},
                 {"cube", AST_OBJECT_CUBE}};
    enum { LONGEST_HEAD = 5 }; /* CREATE OR REPLACE OUTPUT WINDOW */
    const Script *script = part->span.script;
    if (!token_spells(script, *first, "create") && !token_spells(script, *first, "register")) return true;
    for (const Token *token = first + 1; token < first + LONGEST_HEAD && token + 1 < end; token++) {
        for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
            if (!token_spells(script, *token, WORDS[i].word)) continue;
            if (token[1].kind != TOKEN_WORD && token[1].kind != TOKEN_QUOTED) return true;
            part->object = WORDS[i].object;
            part->name = (AstName){token_value(cx, script, token + 1), {script, token[1].offset, token[1].length}};
            return part->name.text != NULL;
        }
    }
    return true;
}

/* It keeps its connections too: a name that follows FROM or JOIN is taken for an input. */
static bool guess_references(Context *cx, const Token *first, const Token *end, Part *part) {
    const Script *script = part->span.script;
    for (const Token *token = first + 1; token < end; token++) {
        if (!token_spells(script, token[-1], "from") && !token_spells(script, token[-1], "join")) continue;
        if (token->kind != TOKEN_WORD && token->kind != TOKEN_QUOTED) continue;
        AstName name = {token_value(cx, script, token), {script, token->offset, token->length}};
        TRY(name.text && list_push(cx, &part->references, (Reference){.name = name, .role = ROLE_READ}));
    }
    return true;
}

static bool defines(const AstStatement *ast) {
    return ast->kind == AST_CREATE_STREAM || ast->kind == AST_CREATE_TABLE || ast->kind == AST_CREATE_VIEW ||
           ast->kind == AST_CREATE_SINK || ast->kind == AST_CREATE_CUBE;
}

static bool parse_part(Context *cx, const Token *first, const Token *end, const Error *unclosed, Part *part) {
    if (!unclosed) part->ast = sql_parse_tokens(cx, part->span.script, first, (size_t)(end - first));
    if (!part->ast) {
        if (unclosed) cx->error = *unclosed;
        return part_blame(cx, part) && guess_name(cx, first, end, part) && guess_references(cx, first, end, part);
    }
    if (defines(part->ast)) {
        part->name = part->ast->name;
        part->object = part->ast->object;
    }
    return find_references(cx, part);
}

/* `unclosed` is the error of a quote or comment that takes the rest of the text, and belongs to the last part. */
static bool split(Context *cx, const Tokens *tokens, const Error *unclosed, Outline *outline) {
    const Script *script = &outline->script;
    size_t done = 0;
    for (const Token *first = tokens->items, *end;; first = end + 1) {
        for (end = first; end->kind != TOKEN_END && !token_spells(script, *end, ";");) end++;
        bool is_last = end->kind == TOKEN_END, is_cut = is_last && unclosed;
        if (end > first || is_cut) {
            size_t stop = is_cut ? script->length : token_end(end[-1]);
            size_t start = done + strspn(script->text + done, " \t\r\n");
            done = past_statement_end(script, stop);
            Part part = {.span = span_between(script, first->offset, stop),
                         .block = span_between(script, start, done),
                         .is_terminated = !is_last};
            TRY(parse_part(cx, first, end, is_cut ? unclosed : NULL, &part));
            TRY(list_push(cx, &outline->parts, part));
        }
        if (is_last) return true;
    }
}

/* ---- Names ---- */

static int compare_parts(const void *left, const void *right) {
    const Part *a = *(Part *const *)left, *b = *(Part *const *)right;
    int order = name_compare(a->name.text, b->name.text);
    return order ? order : (a > b) - (a < b);
}

static bool index_names(Context *cx, Outline *outline) {
    TRY(outline->by_name = NEW_ARRAY(cx, Part *, outline->parts.count + 1));
    FOR_EACH (part, outline->parts) {
        if (part->name.text) outline->by_name[outline->named_count++] = part;
    }
    qsort(outline->by_name, outline->named_count, sizeof(Part *), compare_parts);
    return true;
}

Part *outline_find(const Outline *outline, const char *name) {
    size_t low = 0;
    for (size_t high = outline->named_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (name_compare(outline->by_name[middle]->name.text, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    Part *found = low < outline->named_count ? outline->by_name[low] : NULL;
    return found && name_equal(found->name.text, name) ? found : NULL;
}

bool outline_parse(Context *cx, const char *text, size_t length, Outline *outline) {
    *outline = (Outline){.script = {.name = "draft", .text = text, .length = length}};
    AUTO_VEC Tokens tokens = {0};
    if (lex_script(cx, &outline->script, &tokens)) return split(cx, &tokens, NULL, outline) && index_names(cx, outline);
    Error unclosed = cx->error;
    TRY(unclosed.status == WEIR_ERROR_SYNTAX && unclosed.span.script && text[unclosed.span.offset] &&
        strchr("'\"/Ee", text[unclosed.span.offset]));
    TRY(vec_push(cx, &tokens, (Token){.offset = unclosed.span.offset, .kind = TOKEN_END}));
    return split(cx, &tokens, &unclosed, outline) && index_names(cx, outline);
}

/* ---- Comparing ---- */

static Token body_start(const Part *part) {
    const Script *script = part->span.script;
    Token token = token_at(script, span_end(part->name.span));
    bool is_filler = token_spells(script, token, "as") || token_spells(script, token, "schema");
    return is_filler ? token_at(script, token_end(token)) : token;
}

static bool implies_last(const AstQuery *query) {
    return query && (query->select.implies_last || implies_last(query->left));
}

bool parts_agree(const Part *a, const Part *b) {
    TRY(a->ast && b->ast && a->object == b->object && a->ast->columns.count == b->ast->columns.count);
    TRY(implies_last(a->ast->query) == implies_last(b->ast->query));
    for (size_t i = 0; i < a->ast->columns.count; i++)
        TRY(strcmp(a->ast->columns.items[i].name.text, b->ast->columns.items[i].name.text) == 0);
    const Script *left = a->span.script, *right = b->span.script;
    Token x = body_start(a), y = body_start(b);
    for (; x.offset < span_end(a->span) && y.offset < span_end(b->span);
         x = token_at(left, token_end(x)), y = token_at(right, token_end(y))) {
        /* The letter case of a word in a view's query may be that of a column. */
        bool is_loose = x.kind == TOKEN_WORD && (!a->ast->query || a->object == AST_OBJECT_TABLE);
        TRY(x.length == y.length &&
            (is_loose ? strncasecmp : strncmp)(left->text + x.offset, right->text + y.offset, x.length) == 0);
    }
    return x.offset >= span_end(a->span) && y.offset >= span_end(b->span);
}
