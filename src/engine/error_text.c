#include "engine/error_text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

#include "engine/secret.h"
#include "engine/sqlstate.h"

/* Of a long line, only this many characters before and after the place are shown. */
enum { SHOWN_BEFORE = 80, SHOWN_AFTER = 100 };

/* A fixed buffer. What does not fit is left out, whole characters at a time. */
typedef struct Page {
    char *next;
    size_t room;
} Page;

static void put(Page *page, const char *bytes, size_t length) {
    if (length >= page->room) {
        page->room = 1;
        return;
    }
    memcpy(page->next, bytes, length);
    page->next += length;
    page->room -= length;
    *page->next = '\0';
}

PRINTF_LIKE(2) static void put_format(Page *page, const char *format, ...) {
    char text[64];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    put(page, text, strlen(text));
}

static Page page_on(char *buffer, size_t size) {
    buffer[0] = '\0';
    return (Page){buffer, size};
}

/* Returns how many terminal cells it takes. */
static size_t put_escaped(Page *page, const char *text, const char *end) {
    size_t width = 0;
    while (text < end) {
        utf8proc_int32_t code;
        utf8proc_ssize_t length = utf8proc_iterate((const utf8proc_uint8_t *)text, end - text, &code);
        if (code == '\t') {
            put(page, " ", 1);
            width++;
        } else if (length < 0 || (code != '\n' && utf8proc_category(code) == UTF8PROC_CATEGORY_CC)) {
            put_format(page, "\\x%02x", length < 0 ? (unsigned char)*text : (unsigned)code);
            width += 4;
        } else {
            put(page, text, (size_t)length);
            width += (size_t)utf8proc_charwidth(code);
        }
        text += MAX(length, 1);
    }
    return width;
}

static void put_string(Page *page, const char *text) {
    put_escaped(page, text, text + strlen(text));
}

/* A part of the scan's text, with its secrets hidden. */
static size_t put_redacted(Page *page, SecretScan scan, const char *from, const char *to) {
    const char *text = scan.text;
    size_t width = 0;
    for (Secret secret; from < to && secret_next(&scan, &secret) && text + secret.start < to;) {
        if (text + secret.end <= from) continue;
        const char *mask = secret_mask(secret);
        if (text + secret.start >= from) {
            width += put_escaped(page, from, text + secret.start) + put_escaped(page, mask, mask + strlen(mask));
        }
        from = text + secret.end;
    }
    return width + put_escaped(page, from, to);
}

static SecretScan scan_of(Span span) {
    return (SecretScan){.text = span.script->text, .length = span.script->length, .suspect = span.offset};
}

/* The parser quotes the start of whatever it finds, which may end too soon to be known for a URL's secret. */
static bool may_quote_secret(const Error *error) {
    Span span = error->span;
    if (!span.script) return false;
    SecretScan scan = scan_of(span);
    for (Secret secret; secret_next(&scan, &secret) && secret.start < (size_t)span.offset + MAX(span.length, 1);) {
        if (span.offset < secret.end && (secret.is_value || error->status == WEIR_ERROR_SYNTAX)) return true;
    }
    return false;
}

/* With no `quotes`, only what is known for a secret is hidden; else all from the first of them on. */
static void put_message(Page *page, const char *message, const char *quotes) {
    size_t shown = strcspn(message, quotes);
    put_redacted(page, (SecretScan){.text = message, .length = strlen(message)}, message, message + shown);
    if (message[shown]) put_string(page, "'***'");
}

static bool starts_character(char byte) {
    return ((unsigned char)byte & 0xc0) != 0x80;
}

uint32_t span_line(Span span) {
    if (!span.script) return 0;
    uint32_t line = 1;
    for (size_t i = 0; i < MIN(span.offset, span.script->length); i++) line += span.script->text[i] == '\n';
    return line;
}

static void put_place(Page *page, Span span, WeirError *out) {
    const char *text = span.script->text, *text_end = text + span.script->length;
    const char *at = MIN(text + span.offset, text_end), *start = at, *shown = at, *end = at;
    out->line = span_line(span);
    for (out->column = 1; start > text && start[-1] != '\n'; out->column += starts_character(*start)) {
        start--;
        if (out->column <= SHOWN_BEFORE) shown = start;
    }
    for (size_t count = 0; end < text_end && *end != '\n' && *end != '\r'; end++) {
        if (starts_character(*end) && count++ == SHOWN_AFTER) break;
    }
    const char *marked_end = MIN(at + span.length, end);

    put_string(page, "  --> ");
    put_string(page, span.script->name ? span.script->name : "sql");
    put_format(page, ":%u:%u\n%4u | ", out->line, out->column, out->line);
    size_t indent = shown > start ? put_escaped(page, "...", &"..."[3]) : 0;
    indent += put_redacted(page, scan_of(span), shown, at);
    size_t carets = put_redacted(page, scan_of(span), at, marked_end);
    put_redacted(page, scan_of(span), marked_end, end);
    put_format(page, "\n%*s | ", MAX(snprintf(NULL, 0, "%u", out->line), 4), "");
    for (size_t i = 0; i < indent; i++) put(page, " ", 1);
    for (size_t i = 0; i < MAX(carets, 1); i++) put(page, "^", 1);
    if (*out->hint) put(page, " ", 1);
}

void error_render(const Error *error, WeirError *out) {
    out->status = error->status;
    memcpy(out->sqlstate, error_sqlstate(error), sizeof out->sqlstate);
    out->line = out->column = 0;
    Page page = page_on(out->message, sizeof out->message);
    const char *quotes = may_quote_secret(error) ? "'\"" : "";
    put_message(&page, error->message, quotes);
    page = page_on(out->hint, sizeof out->hint);
    put_message(&page, error->hint, *quotes ? "\"" : "");

    page = page_on(out->text, sizeof out->text);
    put_string(&page, "error: ");
    put_string(&page, out->message);
    put_string(&page, "\n");
    if (error->span.script) {
        put_place(&page, error->span, out);
    } else if (*out->hint) {
        put_string(&page, "  hint: ");
    } else {
        return;
    }
    put_string(&page, out->hint);
    put_string(&page, "\n");
}
