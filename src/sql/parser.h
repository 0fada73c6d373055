/* SQL text to syntax trees, which are built in cx->arena and point into the script. The parser knows no catalog. */
#pragma once

#include "sql/ast.h"
#include "sql/lexer.h"

/* Appends every statement of the script. Semicolons part them, and empty ones are passed over. */
bool sql_parse(Context *cx, const Script *script, AstStatements *statements);
/* The same, for a script that may have parameters. */
bool sql_parse_with(Context *cx, const Script *script, SqlParameters *parameters, AstStatements *statements);

/* The statement of `count` tokens from `first` on, which a semicolon or TOKEN_END follows. */
AstStatement *sql_parse_tokens(Context *cx, const Script *script, const Token *first, size_t count);

/* A script that is one expression and nothing else. */
AstExpr *sql_parse_expr(Context *cx, const Script *script);

/* Whether a shell should run the text now: it ends with a semicolon outside any quote or comment, or is blank. */
bool sql_is_complete(const char *text, size_t length);

/* The index-th keyword in upper case, or NULL past the last: for completion. */
const char *sql_keyword_at(size_t index);
