/* What the parts of the recursive-descent parser share. No rule backtracks, so parsing takes linear time.
 * A phrase is upper-case words and symbols parted by single spaces, such as "GROUP BY" or "FILTER (". */
#pragma once

#include "sql/ast.h"
#include "sql/lexer.h"

/* An OVER clause or a WINDOW definition, which may build on a named one. */
typedef struct NamedOver {
    AstName name, base;
    AstOver *over;
    size_t weight; /* its nodes */
    bool has_frame;
} NamedOver;

typedef struct OverScope {
    List(NamedOver) definitions, unresolved;
} OverScope;

typedef struct Parser {
    Context *cx;
    const Script *script;
    const Token *tokens;
    const Token *next;       /* never moves past TOKEN_END */
    const Token *bare_alias; /* the latest alias without AS: it may be a misspelt keyword */
    unsigned depth;          /* of the recursion */
    unsigned height;         /* of the tallest tree made since branch_open */
    size_t nodes;            /* expression nodes so far, a shared one counted once for each parent */
    size_t node_limit;
    OverScope overs;
    SqlParameters *parameters; /* NULL where there may be none */
    bool has_relative_path;    /* the statement so far */
} Parser;

#define SYNTAX_ERROR(p, span, hint, ...) FAIL_HINT((p)->cx, WEIR_ERROR_SYNTAX, span, hint, __VA_ARGS__)
/* `wanted` finishes the sentence "expected …". */
#define UNEXPECTED(p, wanted, hint)                                                                                    \
    do {                                                                                                               \
        report_unexpected(p, wanted, hint);                                                                            \
        return 0;                                                                                                      \
    } while (0)

/* tokens.c */

/* How many tokens from `token` on spell the phrase, or 0 if they do not. */
size_t phrase_match(const Parser *p, const Token *token, const char *phrase);
Span token_span(const Parser *p, const Token *token);
/* From `first` to the last token taken. */
Span span_since(const Parser *p, const Token *first);
/* The token after the bracket that closes `opener`, or NULL. */
const Token *past_brackets(const Token *opener);

static inline bool next_is(const Parser *p, const char *phrase) {
    return phrase_match(p, p->next, phrase) != 0;
}

static inline bool take(Parser *p, const char *phrase) {
    size_t count = phrase_match(p, p->next, phrase);
    p->next += count;
    return count != 0;
}

static inline bool token_is_name(const Token *token) {
    return token->kind == TOKEN_QUOTED || (token->kind == TOKEN_WORD && token->word_class != WORD_RESERVED);
}

bool expect_phrase(Parser *p, const char *phrase);
void report_unexpected(Parser *p, const char *wanted, const char *hint);

/* Takes the next token, whatever it is, as text. */
bool take_value(Parser *p, AstName *value);
/* Passes over `public.`, the one schema, which SQL tools put before a relation's name. */
void skip_schema(Parser *p);
/* The same in public.relation.column, but not where `public` is itself the relation. */
void skip_column_schema(Parser *p);
bool parse_name(Parser *p, const char *wanted, AstName *name);
/* A name where even a reserved word is one. */
bool parse_label(Parser *p, const char *wanted, AstName *name);
/* (name, …) */
bool parse_name_list(Parser *p, const char *wanted, AstNames *names);
/* [[AS] name] */
bool parse_alias(Parser *p, AstName *alias);
bool parse_string(Parser *p, const char *wanted, AstName *value);
bool parse_path(Parser *p, AstName *path);
bool parse_count(Parser *p, const char *wanted, int64_t *count);

/* Two measures keep to SQL_MAX_DEPTH. One is the recursion: a rule that descends does `p->depth--` when it succeeds.
 * The other is the tree, which a loop can deepen too: between branch_open and branch_close, branch_grow counts
 * a node above all that was parsed since. */
bool parser_descend(Parser *p);
unsigned branch_open(Parser *p);
bool branch_grow(Parser *p);
void branch_close(Parser *p, unsigned outer);

/* foreign.c */

typedef enum Place {
    PLACE_CLAUSE,
    PLACE_EXPRESSION,
    PLACE_FROM,
    PLACE_WINDOW,
    PLACE_COLUMN,
    PLACE_TYPE,
    PLACE_STATEMENT
} Place;

/* Whether a construct of another dialect comes next; reject_foreign then fails, and shows Weir's way. */
bool next_is_foreign(const Parser *p, Place place);
bool reject_foreign(Parser *p, Place place);

/* literal.c */

/* `length` receives the n of VARCHAR(n) or TIMESTAMP(n), or -1. */
bool parse_type(Parser *p, Type *type, int64_t *length);
/* The narrowest DECIMAL that keeps all the digits of a number. */
Type decimal_for(const char *text);
/* The type and what follows it in `operand::type` or CAST. */
AstExpr *parse_cast_type(Parser *p, AstExpr *operand, bool or_null, const Token *first);
bool next_is_literal(const Parser *p);
AstExpr *parse_literal(Parser *p);
/* As a window takes it: any expression, which a unit may follow. A bare number is seconds. */
AstExpr *parse_duration(Parser *p);

/* expression.c */

AstExpr *ast_node(Parser *p, AstExprKind kind, Span span);
AstExpr *ast_text_node(Parser *p, AstExprKind kind, const char *text, Span span);
/* NULL at once if an argument is. */
AstExpr *ast_call(Parser *p, const char *name, Span span, AstExpr *const *args, size_t count);
#define AST_CALL_OF(p, name, span, ...)                                                                                \
    ast_call(p, name, span, (AstExpr *[]){__VA_ARGS__}, sizeof((AstExpr *[]){__VA_ARGS__}) / sizeof(AstExpr *))
bool ast_append(Parser *p, AstExprs *list, AstExpr *expr);
/* Counts one more use of a subtree of `weight` nodes. Nested sharing could otherwise double a tree at each level. */
bool ast_share(Parser *p, size_t weight, Span span);

AstExpr *parse_expr(Parser *p);
/* An expression that stops before IN, BETWEEN, LIKE and all that binds more loosely. */
AstExpr *parse_term(Parser *p);
bool parse_expr_list(Parser *p, AstExprs *list);
/* What follows `(a, b)`, which has `weight` nodes: a comparison or IN. */
AstExpr *parse_row_test(Parser *p, AstExprs row, size_t weight, const Token *first);

/* parameter.c */

AstExpr *parse_parameter(Parser *p);
/* Where the grammar needs the value itself. While there is none it is `stand_in`, and its type is `usual`. */
bool take_parameter_text(Parser *p, Type usual, const char *stand_in, AstName *value);

/* primary.c */

AstExpr *parse_primary(Parser *p);

/* over.c */

bool parse_order_list(Parser *p, AstOrders *orders);
AstOver *parse_over(Parser *p);
bool parse_window_clause(Parser *p);
/* Completes each OVER that names a window. */
bool resolve_overs(Parser *p);

/* window.c */

bool is_window_word(const Parser *p, const Token *token);
/* Any number of [windows] and KEEP policies. */
bool parse_windows(Parser *p, AstFrom *from);

/* from.c */

AstFrom *ast_from(Parser *p, AstFromKind kind, Span span);
AstFrom *parse_from(Parser *p);
/* A join with no condition, from `first` on. NULL at once if `right` is. */
AstFrom *ast_join(Parser *p, AstFrom *left, AstFrom *right, const Token *first);
/* One name, file or subquery with its windows, but no alias. */
AstFrom *parse_source(Parser *p);

/* query.c */

bool next_is_query(const Parser *p);
/* Whether ISTREAM (…) or one of its like comes next. */
bool next_is_conversion(const Parser *p);
bool next_is_subquery(const Parser *p);
AstQuery *parse_conversion(Parser *p);
/* (query) */
AstQuery *parse_subquery(Parser *p);
/* A query that may end with EMIT. */
AstQuery *parse_outer_query(Parser *p);
/* SELECT * FROM from */
AstQuery *ast_select_all(Parser *p, AstFrom *from);

/* create.c */

/* These start after the words CREATE and REGISTER. */
bool parse_create(Parser *p, AstStatement *statement);
bool parse_register(Parser *p, AstStatement *statement);
bool parse_object(Parser *p, AstObject *object);

/* statement.c */

/* (name = value, …) */
bool parse_options(Parser *p, AstStatement *statement);
