/* Scanning never fails: a character that means nothing is a symbol that no rule of the grammar takes. */
#include "sql/lexer.h"

#include <utf8proc.h>

#include "sql/parser.h"

enum { BYTE_ORDER_MARK = 0xFEFF };

/* Symbols of several characters, the longest first. */
static const char *const LONG_SYMBOLS[] = {"->>", "#>>", "#>", "!~*", "->", "!~", "~*", "::", "<=", ">=",
                                           "<>",  "!=",  "||", "==",  "=>", "//", "**", "<<", ">>"};

typedef struct Scanner {
    const char *text;
    size_t length, at;
} Scanner;

static char byte_at(const Scanner *s, size_t ahead) {
    return (char)(s->at + ahead < s->length ? s->text[s->at + ahead] : 0);
}

static bool skip_text(Scanner *s, const char *text) {
    size_t length = 0;
    for (; text[length]; length++) {
        if (byte_at(s, length) != text[length]) return false;
    }
    s->at += length;
    return true;
}

/* The width of the next character, which is negative where the text is not UTF-8. */
static size_t decode(const Scanner *s, int32_t *character) {
    const uint8_t *bytes = (const uint8_t *)s->text + s->at;
    if (s->at < s->length && *bytes < 0x80) {
        *character = *bytes;
        return 1;
    }
    utf8proc_ssize_t width = utf8proc_iterate(bytes, (utf8proc_ssize_t)(s->length - s->at), character);
    return width > 0 ? (size_t)width : 1;
}

static bool skip_if(Scanner *s, bool (*wanted)(int32_t)) {
    int32_t character = -1;
    size_t width = decode(s, &character);
    if (character < 0 || !wanted(character)) return false;
    s->at += width;
    return true;
}

static void skip_while(Scanner *s, bool (*wanted)(int32_t)) {
    while (skip_if(s, wanted)) continue;
}

static bool is_digit(int32_t c) {
    return c >= '0' && c <= '9';
}

static bool is_space(int32_t c) {
    if (c < 0x80) return c == ' ' || (c >= '\t' && c <= '\r');
    return c == BYTE_ORDER_MARK || utf8proc_category(c) == UTF8PROC_CATEGORY_ZS;
}

/* Beyond ASCII, anything but spaces, quotation marks, dashes and controls: `temp_°C` is a name. */
static bool starts_word(int32_t c) {
    if (c < 0x80) return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    utf8proc_category_t category = utf8proc_category(c);
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_PC) || category == UTF8PROC_CATEGORY_SC ||
           category == UTF8PROC_CATEGORY_SO;
}

static bool continues_word(int32_t c) {
    return starts_word(c) || is_digit(c) || c == '$';
}

/* Block comments nest, as in PostgreSQL. */
static bool skip_comment_body(Scanner *s) {
    for (size_t depth = 1; depth;) {
        if (s->at == s->length) return false;
        if (skip_text(s, "*/"))
            depth--;
        else if (skip_text(s, "/*"))
            depth++;
        else
            s->at++;
    }
    return true;
}

static TokenKind scan_quoted(Scanner *s, char quote, bool has_escapes) {
    while (s->at < s->length) {
        char byte = s->text[s->at++];
        if (byte == quote && byte_at(s, 0) != quote) return quote == '"' ? TOKEN_QUOTED : TOKEN_STRING;
        if ((byte == quote || (has_escapes && byte == '\\')) && s->at < s->length) s->at++;
    }
    return TOKEN_UNCLOSED;
}

static TokenKind scan_number(Scanner *s) {
    skip_while(s, is_digit);
    if (skip_text(s, ".")) skip_while(s, is_digit);
    size_t digits_at = byte_at(s, 1) == '+' || byte_at(s, 1) == '-' ? 2 : 1;
    if (ascii_upper(byte_at(s, 0)) == 'E' && is_digit(byte_at(s, digits_at))) {
        s->at += digits_at;
        skip_while(s, is_digit);
    }
    return TOKEN_NUMBER;
}

static TokenKind scan_kind(Scanner *s) {
    if (s->at == s->length) return TOKEN_END;
    if (is_digit(byte_at(s, byte_at(s, 0) == '.'))) return scan_number(s);
    if (skip_text(s, "'")) return scan_quoted(s, '\'', false);
    if (skip_text(s, "\"")) return scan_quoted(s, '"', false);
    if (skip_text(s, "E'") || skip_text(s, "e'")) return scan_quoted(s, '\'', true);
    if (is_digit(byte_at(s, 1)) && skip_text(s, "$")) {
        skip_while(s, is_digit);
        return TOKEN_PARAMETER;
    }
    if (skip_if(s, starts_word)) {
        skip_while(s, continues_word);
        return TOKEN_WORD;
    }
    for (size_t i = 0; i < COUNT_OF(LONG_SYMBOLS); i++) {
        if (skip_text(s, LONG_SYMBOLS[i])) return TOKEN_SYMBOL;
    }
    int32_t character = 0;
    s->at += decode(s, &character);
    return TOKEN_SYMBOL;
}

static Token scan(Scanner *s) {
    for (;;) {
        skip_while(s, is_space);
        Token token = {.offset = (uint32_t)s->at};
        if (skip_text(s, "--")) {
            while (s->at < s->length && s->text[s->at] != '\n' && s->text[s->at] != '\r') s->at++;
            continue;
        }
        bool is_comment = skip_text(s, "/*");
        if (is_comment && skip_comment_body(s)) continue;
        token.kind = is_comment ? TOKEN_UNCLOSED : scan_kind(s);
        token.length = (uint32_t)(s->at - token.offset);
        return token;
    }
}

Token token_from(const char *text, size_t length, size_t offset) {
    return scan(&(Scanner){text, length, MIN(offset, length)});
}

bool sql_is_complete(const char *text, size_t length) {
    Scanner scanner = {.text = text, .length = length};
    bool complete = true;
    for (Token token = scan(&scanner); token.kind != TOKEN_END; token = scan(&scanner)) {
        complete = text[token.offset] == ';';
    }
    return complete;
}

static bool check_encoding(Context *cx, const Script *script) {
    if (script->length > INT32_MAX) {
        FAIL_HINT(cx, WEIR_ERROR_SYNTAX, (Span){0}, "load data from a file with COPY", "the SQL is over 2 GiB long");
    }
    for (Scanner s = {.text = script->text, .length = script->length}; s.at < s.length;) {
        int32_t character = -1;
        Span span = {script, (uint32_t)s.at, 1};
        s.at += decode(&s, &character);
        if (character <= 0) FAIL_HINT(cx, WEIR_ERROR_SYNTAX, span, "save it as UTF-8", "the SQL is not UTF-8 text");
    }
    return true;
}

static bool check_token(Context *cx, const Script *script, Token token) {
    Span span = {script, token.offset, 2};
    if (token.kind == TOKEN_QUOTED && token.length == 2) {
        FAIL_HINT(cx, WEIR_ERROR_SYNTAX, span, "empty text is written ''", "a name cannot be empty");
    }
    if (token.kind != TOKEN_UNCLOSED) return true;
    char opener = script->text[token.offset];
    if (opener == '/') FAIL_HINT(cx, WEIR_ERROR_SYNTAX, span, "end it with */", "this comment is never closed");
    span.length = 1;
    if (opener == '"') FAIL_HINT(cx, WEIR_ERROR_SYNTAX, span, "end it with \"", "this quoted name is never closed");
    FAIL_HINT(cx, WEIR_ERROR_SYNTAX, span, "end it with ', and write a quote inside it as ''",
              "this text is never closed");
}

bool lex_script(Context *cx, const Script *script, Tokens *tokens) {
    TRY(check_encoding(cx, script));
    Scanner scanner = {.text = script->text, .length = script->length};
    AUTO_VEC Vec(size_t) open = {0};
    for (;;) {
        Token token = scan(&scanner);
        TRY(check_token(cx, script, token));
        if (token.kind == TOKEN_WORD) token.word_class = word_class(script->text + token.offset, token.length);
        TRY(vec_push(cx, tokens, token));
        if (token.kind == TOKEN_END) return true;
        char first = script->text[token.offset];
        if (first == '(' || first == '[') TRY(vec_push(cx, &open, tokens->count - 1));
        if ((first == ')' || first == ']') && open.count) {
            size_t opener = open.items[--open.count];
            tokens->items[opener].to_closer = (uint32_t)(tokens->count - 1 - opener);
        }
    }
}

/* The code point that the next `digits` digits spell, or -1. */
static int32_t scan_code_point(Scanner *s, size_t digits) {
    static const char HEX[16] = "0123456789ABCDEF";
    int64_t code = 0;
    for (size_t i = 0; i < digits; i++, s->at++) {
        const char *digit = memchr(HEX, ascii_upper(byte_at(s, 0)), sizeof HEX);
        if (!digit) return -1;
        code = code * 16 + (digit - HEX);
    }
    return code > 0 && code <= INT32_MAX && utf8proc_codepoint_valid((int32_t)code) ? (int32_t)code : -1;
}

/* The character meant by what follows a backslash in E'…', or -1. */
static int32_t scan_escape(Scanner *s) {
    static const char LETTERS[5] = "bfnrt";
    int32_t character = -1;
    s->at += decode(s, &character);
    if (character == 'u' || character == 'U') return scan_code_point(s, character == 'u' ? 4 : 8);
    if (character == 'x' || is_digit(character)) return -1;
    const char *letter = character < 0x80 ? memchr(LETTERS, character, sizeof LETTERS) : NULL;
    return letter ? "\b\f\n\r\t"[letter - LETTERS] : character;
}

char *token_value(Context *cx, const Script *script, const Token *token) {
    const char *text = script->text + token->offset;
    if (token->kind != TOKEN_STRING && token->kind != TOKEN_QUOTED) return arena_string(cx, text, token->length);
    char quote = text[token->length - 1];
    bool has_escapes = text[0] != quote;
    char *value = arena_bytes(cx, cx->arena, token->length), *out = value;
    TRY(value);
    for (Scanner s = {.text = text, .length = token->length - 1, .at = 1 + has_escapes}; s.at < s.length;) {
        Span span = {script, token->offset + (uint32_t)s.at, 2};
        if (has_escapes && skip_text(&s, "\\")) {
            int32_t character = scan_escape(&s);
            if (character < 0) {
                FAIL_HINT(cx, WEIR_ERROR_SYNTAX, span, "write a character by its code as \\u00E9",
                          "this escape is not valid");
            }
            out += utf8proc_encode_char(character, (uint8_t *)out);
        } else {
            *out++ = text[s.at];
            s.at += text[s.at] == quote ? 2 : 1;
        }
    }
    *out = '\0';
    return value;
}
