/* SQL text to tokens. */
#pragma once

#include "base/vec.h"

typedef enum TokenKind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_QUOTED, /* a name in double quotes */
    TOKEN_STRING,
    TOKEN_NUMBER,
    TOKEN_SYMBOL,
    TOKEN_PARAMETER, /* $1 */
    TOKEN_UNCLOSED,  /* a quote or comment that runs to the end of the text */
} TokenKind;

/* Where a word may stand for a name without quotes. After AS or a dot, every word may. */
typedef enum WordClass {
    WORD_FREE,
    WORD_CLAUSE, /* anywhere but as an alias without AS, where it could start the next clause */
    WORD_RESERVED,
} WordClass;

typedef struct Token {
    uint32_t offset, length;
    uint32_t to_closer; /* of a bracket: how many tokens further on it closes, or 0 if it never does */
    uint8_t kind;       /* a TokenKind */
    uint8_t word_class; /* a WordClass */
} Token;

typedef Vec(Token) Tokens;

/* The last token is TOKEN_END, and none is TOKEN_UNCLOSED. */
bool lex_script(Context *cx, const Script *script, Tokens *tokens);
/* The first token at or after `offset`, with no word class. */
Token token_from(const char *text, size_t length, size_t offset);
/* The token's text in cx->arena, with quotes and escapes undone. */
char *token_value(Context *cx, const Script *script, const Token *token);
WordClass word_class(const char *word, size_t length);

/* Unlike toupper, it does not follow the locale. */
static inline char ascii_upper(char character) {
    return (char)(character >= 'a' && character <= 'z' ? character - ('a' - 'A') : character);
}
