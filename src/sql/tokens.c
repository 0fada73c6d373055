/* The parser's place among the tokens: matching them, taking names, and saying what was expected. */
#include <stdio.h>

#include "base/name.h"
#include "column/parse.h"
#include "sql/grammar.h"
#include "sql/parser.h"

enum { LONGEST_QUOTED = 40 }; /* bytes of a token that a message repeats */

size_t phrase_match(const Parser *p, const Token *token, const char *phrase) {
    for (size_t count = 1;; count++, token++) {
        if (token->kind != TOKEN_WORD && token->kind != TOKEN_SYMBOL) return 0;
        const char *text = p->script->text + token->offset;
        for (uint32_t i = 0; i < token->length; i++) {
            if (ascii_upper(text[i]) != *phrase++) return 0;
        }
        if (*phrase != ' ') return *phrase ? 0 : count;
        phrase++;
    }
}

Span token_span(const Parser *p, const Token *token) {
    return (Span){p->script, token->offset, token->length};
}

Span span_since(const Parser *p, const Token *first) {
    const Token *last = p->next > first ? p->next - 1 : first;
    return (Span){p->script, first->offset, last->offset + last->length - first->offset};
}

const Token *past_brackets(const Token *opener) {
    return opener->to_closer ? opener + opener->to_closer + 1 : NULL;
}

typedef struct Excerpt {
    char text[LONGEST_QUOTED + 1];
} Excerpt;

/* The token's start, cut between characters and before any line end. */
static Excerpt excerpt(const Parser *p, const Token *token) {
    const unsigned char *text = (const unsigned char *)p->script->text + token->offset;
    size_t length = 0;
    while (length < MIN(token->length, (size_t)LONGEST_QUOTED) && text[length] >= ' ') length++;
    while (length < token->length && (text[length] & 0xC0) == 0x80) length--;
    Excerpt result = {0};
    memcpy(result.text, text, length);
    return result;
}

static const char *clause_keyword_at(size_t index) {
    static const char *const AFTER_ALIAS[] = {"FROM",  "WHERE",  "GROUP",     "HAVING", "ORDER", "LIMIT", "OFFSET",
                                              "JOIN",  "INNER",  "LEFT",      "RIGHT",  "FULL",  "CROSS", "USING",
                                              "UNION", "EXCEPT", "INTERSECT", "EMIT",   "KEEP",  NULL};
    return AFTER_ALIAS[index];
}

/* The keyword that the word was probably meant to be, or NULL. */
static const char *misspelt_keyword(const Parser *p, const Token *token, const char *(*keyword_at)(size_t)) {
    if (token->kind != TOKEN_WORD || token->length < 3) return NULL;
    Excerpt word = excerpt(p, token);
    Suggestion suggestion = {.wanted = word.text};
    for (size_t i = 0; keyword_at(i); i++) suggestion_offer(&suggestion, keyword_at(i));
    return suggestion.distance ? suggestion.best : NULL;
}

/* In `SELECT a FORM t` the fault shows at `t`, but lies one word earlier. */
static bool report_misspelt_alias(Parser *p) {
    const Token *alias = p->bare_alias;
    const char *keyword = alias && alias + 1 == p->next ? misspelt_keyword(p, alias, clause_keyword_at) : NULL;
    if (!keyword) return false;
    error_set(p->cx, WEIR_ERROR_SYNTAX, token_span(p, alias), NULL, "\"%s\" is not a keyword", excerpt(p, alias).text);
    error_hint(p->cx, "did you mean %s?", keyword);
    return true;
}

void report_unexpected(Parser *p, const char *wanted, const char *hint) {
    const Token *found = p->next;
    if (!reject_foreign(p, PLACE_CLAUSE) || report_misspelt_alias(p)) return;
    if (found->kind == TOKEN_END) {
        Span last = token_span(p, found > p->tokens ? found - 1 : found);
        error_set(p->cx, WEIR_ERROR_SYNTAX, last, hint, "expected %s, but the SQL ends here", wanted);
        return;
    }
    const char *quote = found->kind == TOKEN_STRING || found->kind == TOKEN_QUOTED ? "" : "\"";
    error_set(p->cx, WEIR_ERROR_SYNTAX, token_span(p, found), hint, "expected %s, but found %s%s%s", wanted, quote,
              excerpt(p, found).text, quote);
    const char *keyword = misspelt_keyword(p, found, sql_keyword_at);
    if (keyword && (!hint || strstr(wanted, keyword) || strstr(hint, keyword)))
        error_hint(p->cx, "did you mean %s?", keyword);
    bool ends_list = found->word_class == WORD_RESERVED || next_is(p, ")") || next_is(p, ";");
    if (ends_list && found > p->tokens && phrase_match(p, found - 1, ",")) {
        error_hint(p->cx, "remove the comma before it%s",
                   found->kind == TOKEN_WORD ? ", or write it in double quotes if it is a name" : "");
    }
}

bool expect_phrase(Parser *p, const char *phrase) {
    if (take(p, phrase)) return true;
    char wanted[LONGEST_QUOTED];
    (void)snprintf(wanted, sizeof wanted, phrase[0] >= 'A' && phrase[0] <= 'Z' ? "%s" : "\"%s\"", phrase);
    bool is_closer = strcmp(phrase, ")") == 0;
    UNEXPECTED(p, wanted, is_closer ? "close the parenthesis, or look for a missing comma or operator" : NULL);
}

bool take_value(Parser *p, AstName *value) {
    *value = (AstName){token_value(p->cx, p->script, p->next), token_span(p, p->next)};
    p->next++;
    return value->text != NULL;
}

void skip_schema(Parser *p) {
    static const char QUOTED[] = "\"public\"";
    bool is_quoted =
        p->next->length == strlen(QUOTED) && !memcmp(p->script->text + p->next->offset, QUOTED, strlen(QUOTED));
    if ((is_quoted || next_is(p, "PUBLIC")) && phrase_match(p, p->next + 1, ".")) p->next += 2;
}

void skip_column_schema(Parser *p) {
    const Token *first = p->next;
    skip_schema(p);
    if (!token_is_name(p->next) || !phrase_match(p, p->next + 1, ".")) p->next = first;
}

bool parse_name(Parser *p, const char *wanted, AstName *name) {
    skip_schema(p);
    if (token_is_name(p->next)) return take_value(p, name);
    if (p->next->kind == TOKEN_WORD)
        UNEXPECTED(p, wanted, "to use a reserved word as a name, write it in double quotes");
    UNEXPECTED(p, wanted, p->next->kind == TOKEN_STRING ? "a name takes double quotes; single quotes make text" : NULL);
}

bool parse_label(Parser *p, const char *wanted, AstName *name) {
    return p->next->kind == TOKEN_WORD ? take_value(p, name) : parse_name(p, wanted, name);
}

bool parse_name_list(Parser *p, const char *wanted, AstNames *names) {
    TRY(expect_phrase(p, "("));
    do {
        AstName name;
        TRY(parse_name(p, wanted, &name) && list_push(p->cx, names, name));
    } while (take(p, ","));
    return expect_phrase(p, ")");
}

bool parse_alias(Parser *p, AstName *alias) {
    if (take(p, "AS")) return parse_label(p, "a name after AS", alias);
    if (!token_is_name(p->next) || p->next->word_class != WORD_FREE || next_is_foreign(p, PLACE_CLAUSE)) return true;
    p->bare_alias = p->next;
    return take_value(p, alias);
}

bool parse_string(Parser *p, const char *wanted, AstName *value) {
    if (p->next->kind != TOKEN_STRING) UNEXPECTED(p, wanted, "write it in single quotes");
    return take_value(p, value);
}

bool parse_path(Parser *p, AstName *path) {
    TRY(parse_string(p, "a path", path));
    if (*path->text == '/' || strcmp(path->text, "-") == 0 || strstr(path->text, "://")) return true;
    p->has_relative_path = true;
    return !p->script->folder || (path->text = arena_printf(p->cx, "%s/%s", p->script->folder, path->text));
}

bool parse_count(Parser *p, const char *wanted, int64_t *count) {
    const char *hint = "write a whole number that is not negative";
    bool is_parameter = p->next->kind == TOKEN_PARAMETER;
    if (p->next->kind != TOKEN_NUMBER && !is_parameter) UNEXPECTED(p, wanted, hint);
    AstName number;
    Value value;
    TRY(is_parameter ? take_parameter_text(p, TYPE(BIGINT), "1", &number) : take_value(p, &number));
    if (number.text[strspn(number.text, "0123456789")])
        SYNTAX_ERROR(p, number.span, hint, "%s cannot be %s", wanted, number.text);
    if (!value_parse(TYPE(BIGINT), number.text, strlen(number.text), &value)) {
        SYNTAX_ERROR(p, number.span, "it must fit a BIGINT", "%s is too large", wanted);
    }
    *count = value.integer;
    return true;
}

static bool check_depth(Parser *p, unsigned depth) {
    if (depth <= SQL_MAX_DEPTH) return true;
    SYNTAX_ERROR(p, token_span(p, p->next - 1),
                 "each link of a chain of operators, joins or UNIONs counts as a level; put long lists in IN (…), "
                 "VALUES or a table",
                 "the SQL is nested more than %d levels deep", SQL_MAX_DEPTH);
}

/* The outermost rule is not nested in anything. */
bool parser_descend(Parser *p) {
    return check_depth(p, p->depth++);
}

unsigned branch_open(Parser *p) {
    unsigned outer = p->height;
    p->height = 0;
    return outer;
}

bool branch_grow(Parser *p) {
    return check_depth(p, ++p->height);
}

void branch_close(Parser *p, unsigned outer) {
    p->height = MAX(p->height, outer);
}
