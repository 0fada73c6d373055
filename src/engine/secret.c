#include "engine/secret.h"

#include <stdlib.h>

#include "column/text_scan.h"
#include "engine/confinement.h"
#include "sql/lexer.h"

enum { NAME_ROOM = 128, LEAST_PATH_TOKEN = 20 };

/* ---- The values of options ---- */

static bool token_is(const SecretScan *scan, Token token, const char *word) {
    return is_word(scan->text + token.offset, token.length, word);
}

static Token token_after(const SecretScan *scan, Token token) {
    return token_from(scan->text, scan->length, (size_t)token.offset + token.length);
}

/* `key` alone names the column of a message's key, and `header` alone a line of CSV. */
static bool names_secret(const SecretScan *scan, Token token) {
    static const char *const PARTS[] = {"pass", "pwd",  "secret",  "token",   "_key",   ".key",       "apikey",
                                        "jaas", "auth", "headers", "header_", "cookie", "credential", "bearer"};
    if (scan->is_of_url && token.offset == scan->suspect && token_is(scan, token_after(scan, token), "=")) return true;
    char name[NAME_ROOM] = "";
    memcpy(name, scan->text + token.offset, MIN(token.length, sizeof name - 1));
    for (size_t i = 0; token.kind != TOKEN_STRING && i < COUNT_OF(PARTS); i++) {
        if (strcasestr(name, PARTS[i])) return true;
    }
    return false;
}

/* A list of options follows WITH or a URL, and ends where a query or another statement begins. */
static void follow_context(SecretScan *scan, Token token, Token next) {
    bool is_url = next.kind == TOKEN_STRING && memmem(scan->text + next.offset, next.length, "://", 3) &&
                  (token_is(scan, token, "from") || token_is(scan, token, "into") || token_is(scan, token, "to"));
    bool is_with =
        token_is(scan, token, "with") && (token_is(scan, next, "(") || token_is(scan, token_after(scan, next), "="));
    if (is_url || is_with) scan->is_in_options = true;
    scan->is_of_url |= is_url;
    if (token_is(scan, token, ";") || token_is(scan, token, "select")) scan->is_in_options = scan->is_of_url = false;
}

static bool ends_value(const SecretScan *scan, Token token) {
    return token.kind == TOKEN_END || (token.kind == TOKEN_SYMBOL && strchr(",);", scan->text[token.offset]));
}

static Secret find_value(SecretScan *scan) {
    Token previous = {0}, token = token_from(scan->text, scan->length, scan->token_at);
    for (Token next; token.kind != TOKEN_END; previous = token, token = next) {
        next = token_after(scan, token);
        follow_context(scan, token, next);
        if (!scan->is_in_options || !names_secret(scan, token)) continue;
        if (previous.kind == TOKEN_WORD && !token_is(scan, next, "=")) continue;
        while (token_is(scan, next, ".")) next = token_after(scan, token_after(scan, next));
        if (token_is(scan, next, "=")) next = token_after(scan, next);
        Token last = next, after = token_after(scan, next);
        if (ends_value(scan, next) || (token_is(scan, next, "env") && token_is(scan, after, "("))) continue;
        /* A value whose quotes are missing or undoubled is many tokens. */
        for (; !ends_value(scan, after); after = token_after(scan, after)) last = after;
        scan->token_at = (size_t)last.offset + last.length;
        return (Secret){next.offset, scan->token_at, true};
    }
    return (Secret){SIZE_MAX, SIZE_MAX, true};
}

/* ---- The parts of URLs ---- */

static size_t skip_until(const char *text, size_t at, size_t end, const char *stops) {
    while (at < end && !(text[at] && strchr(stops, text[at]))) at++;
    return at;
}

/* Moves to the next URL, and gives its credentials, which may be empty. */
static bool enter_url(SecretScan *scan, Secret *credentials) {
    const char *text = scan->text, *mark = memmem(text + scan->url_end, scan->length - scan->url_end, "://", 3);
    TRY(mark);
    size_t start = (size_t)(mark - text) + 3, scheme = start - 3;
    while (scheme && is_letter(text[scheme - 1])) scheme--;
    bool is_quoted = scheme && text[scheme - 1] == '\'';
    size_t end = skip_until(text, start, scan->length, is_quoted ? "'\n" : "'\" \t\r\n");
    while (end + 1 < scan->length && text[end] == '\'' && text[end + 1] == '\'')
        end = skip_until(text, end + 2, scan->length, "'\n");
    /* A password may hold a slash by mistake, and then what follows the colon is no port. */
    size_t host_end = skip_until(text, start, end, "/?"), colon = skip_until(text, start, host_end, ":@");
    bool has_login = colon < host_end && skip_until(text, colon + 1, host_end, "@") < host_end;
    for (size_t at = colon; at < host_end; at++) has_login |= at > colon ? !is_digit(text[at]) : text[at] == '@';
    const char *sign = has_login ? memrchr(text + start, '@', end - start) : NULL;
    *credentials = (Secret){start, sign ? (size_t)(sign - text) : start, false};
    scan->url_at = skip_until(text, credentials->end, end, "/?");
    scan->url_end = end;
    scan->has_paths = ascii_upper(text[scheme]) == 'H';
    return true;
}

/* The paths of many webhooks hold their token. */
static bool looks_like_token(const char *text, size_t length) {
    size_t digits = 0, capitals = 0;
    for (size_t i = 0; i < length; i++) digits += is_digit(text[i]), capitals += text[i] >= 'A' && text[i] <= 'Z';
    return length >= LEAST_PATH_TOKEN && digits + capitals >= length / 4;
}

static Secret find_part(SecretScan *scan) {
    for (;;) {
        Secret part = {scan->url_at + 1, scan->url_end, false};
        if (scan->url_at == scan->url_end) {
            if (!enter_url(scan, &part)) return (Secret){SIZE_MAX, SIZE_MAX, false};
        } else if (scan->text[scan->url_at] == '?') {
            scan->url_at = part.end;
        } else {
            scan->url_at = part.end = skip_until(scan->text, part.start, part.end, "/?");
            if (!scan->has_paths || !looks_like_token(scan->text + part.start, part.end - part.start)) continue;
        }
        if (part.end > part.start) return part;
    }
}

/* ---- Comments, where prose such as "author: Ann" must stay, so fewer names count ---- */

static bool ends_with(const char *text, size_t length, const char *ending) {
    size_t size = strlen(ending);
    return size <= length && strncasecmp(text + length - size, ending, size) == 0;
}

static bool ends_with_secret_name(const char *text, size_t length) {
    static const char *const ENDINGS[] = {
        "password", "passwd",  "passphrase", "pwd",        "secret",      "token",         "apikey",      "api_key",
        "api-key",  "api key", "access_key", "secret_key", "private_key", "authorization", "credentials", "cookie"};
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++) {
        if (ends_with(text, length, ENDINGS[i])) return true;
    }
    return false;
}

static size_t skip_over(const char *text, size_t at, size_t end, const char *skipped) {
    while (at < end && text[at] && strchr(skipped, text[at])) at++;
    return at;
}

/* Moves to the next stretch between two tokens that is long enough to hold a comment. */
static bool enter_gap(SecretScan *scan) {
    for (size_t at = scan->comment_end; at < scan->length;) {
        Token token = token_from(scan->text, scan->length, at);
        bool is_open_comment = token.kind == TOKEN_UNCLOSED && scan->text[token.offset] == '/';
        scan->comment_at = at;
        scan->comment_end = is_open_comment ? scan->length : token.offset;
        if (scan->comment_end > at + 2) return true;
        at = (size_t)token.offset + token.length;
    }
    scan->comment_at = scan->comment_end = scan->length;
    return false;
}

/* What follows a name that ends at `at`: text in quotes, or after = or a colon the rest of the line. It may be empty.
 */
static Secret value_in_comment(const char *text, size_t at, size_t end) {
    size_t sign = skip_over(text, at + (text[at] == '"' || text[at] == '\''), end, " \t");
    bool has_sign = sign < end && (text[sign] == '=' || text[sign] == ':');
    size_t start = skip_over(text, sign + has_sign, end, " \t");
    bool is_quoted = start < end && text[start] == '\'' && start > at;
    if ((!has_sign && !is_quoted) || (end - start > 4 && strncasecmp(text + start, "env(", 4) == 0)) return (Secret){0};
    size_t stop = start;
    while (stop < end && text[stop] != '\n' && text[stop] != '\r' &&
           !(stop + 1 < end && memcmp(text + stop, "*/", 2) == 0)) {
        if (is_quoted && stop > start + 1 && text[stop - 1] == '\'' && strchr(",)", text[stop])) break;
        stop++;
    }
    while (stop > start && text[stop - 1] == ' ') stop--;
    return (Secret){start, stop, is_quoted};
}

static Secret find_remark(SecretScan *scan) {
    const char *text = scan->text;
    while (scan->comment_at < scan->comment_end || enter_gap(scan)) {
        size_t at = scan->comment_at++;
        if (at == 0 || is_letter(text[at]) || !is_letter(text[at - 1])) continue;
        bool needs_quotes = ends_with(text, at, "headers");
        if (!needs_quotes && !ends_with_secret_name(text, at)) continue;
        Secret value = value_in_comment(text, at, scan->comment_end);
        if (value.end == value.start || (needs_quotes && !value.is_value)) continue;
        scan->comment_at = value.end;
        return value;
    }
    return (Secret){SIZE_MAX, SIZE_MAX, false};
}

/* ---- All of them ---- */

bool secret_next(SecretScan *scan, Secret *secret) {
    while (scan->value.end <= scan->done) scan->value = find_value(scan);
    while (scan->part.end <= scan->done) scan->part = find_part(scan);
    while (scan->remark.end <= scan->done) scan->remark = find_remark(scan);
    *secret = scan->value.start <= scan->part.start ? scan->value : scan->part;
    if (scan->remark.start < secret->start) *secret = scan->remark;
    TRY(secret->start != SIZE_MAX);
    secret->start = MAX(secret->start, scan->done);
    scan->done = secret->end;
    return true;
}

static size_t append(char *out, size_t capacity, size_t used, const char *text, size_t length) {
    if (used < capacity) memcpy(out + used, text, MIN(length, capacity - used));
    return used + length;
}

size_t weir_redact(const char *text, size_t length, char *out, size_t capacity) {
    SecretScan scan = {.text = text, .length = length};
    size_t used = 0, at = 0;
    for (Secret secret; secret_next(&scan, &secret); at = secret.end) {
        used = append(out, capacity, used, text + at, secret.start - at);
        used = append(out, capacity, used, secret_mask(secret), strlen(secret_mask(secret)));
    }
    used = append(out, capacity, used, text + at, length - at);
    if (capacity) out[MIN(used, capacity - 1)] = '\0';
    return used;
}

char *redact(Context *cx, const char *text, size_t length) {
    size_t size = weir_redact(text, length, NULL, 0) + 1;
    char *copy = arena_bytes(cx, cx->arena, size);
    if (copy) weir_redact(text, length, copy, size);
    return copy;
}

const char *option_value(Context *cx, const WeirConnection *connection, const AstOption *option) {
    AstName variable = option->variable;
    if (!variable.text) return option->value.text;
    TRY(confine_variable(cx, connection->database, variable));
    const char *value = getenv(variable.text);
    if (value) return value;
    FAIL_HINT(cx, WEIR_ERROR_QUERY, variable.span, "set it before Weir starts",
              "the environment variable %s is not set", variable.text);
}
