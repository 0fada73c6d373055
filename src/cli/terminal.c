#include "cli/terminal.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

enum { ESCAPE_SIZE = 12 };

static bool is_control(int32_t code) {
    const utf8proc_property_t *property = utf8proc_get_property(code);
    switch (property->bidi_class) {
    case UTF8PROC_BIDI_CLASS_LRE:
    case UTF8PROC_BIDI_CLASS_LRO:
    case UTF8PROC_BIDI_CLASS_LRI:
    case UTF8PROC_BIDI_CLASS_RLE:
    case UTF8PROC_BIDI_CLASS_RLO:
    case UTF8PROC_BIDI_CLASS_RLI:
    case UTF8PROC_BIDI_CLASS_FSI:
    case UTF8PROC_BIDI_CLASS_PDF:
    case UTF8PROC_BIDI_CLASS_PDI: return true;
    default:
        return property->category == UTF8PROC_CATEGORY_CC || property->category == UTF8PROC_CATEGORY_ZL ||
               property->category == UTF8PROC_CATEGORY_ZP;
    }
}

static size_t write_escape(char escape[ESCAPE_SIZE], unsigned code, bool is_byte) {
    static const char LETTERS[] = {['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r'};
    if (code < sizeof LETTERS && LETTERS[code]) return snprintf(escape, ESCAPE_SIZE, "\\%c", LETTERS[code]);
    return snprintf(escape, ESCAPE_SIZE, is_byte ? "\\x%02x" : "\\u%04x", code);
}

size_t print_escaped(FILE *out, const char *text, size_t length) {
    size_t width = 0;
    for (const char *end = text + length; text < end;) {
        int32_t code;
        ssize_t size = utf8proc_iterate((const uint8_t *)text, end - text, &code);
        if (size > 0 && !is_control(code)) {
            width += utf8proc_charwidth(code);
            if (out) fwrite(text, 1, size, out);
        } else {
            char escape[ESCAPE_SIZE];
            width += size > 1 ? write_escape(escape, code, false) : write_escape(escape, (uint8_t)*text, true);
            if (out) fputs(escape, out);
        }
        text += size > 0 ? size : 1;
    }
    return width;
}

void print_escaped_lines(FILE *out, const char *text, size_t length) {
    size_t start = 0;
    for (size_t i = 0; i < length; i++) {
        if (text[i] != '\n' && text[i] != '\t') continue;
        print_escaped(out, text + start, i - start);
        fputc(text[i], out);
        start = i + 1;
    }
    print_escaped(out, text + start, length - start);
}

bool can_redraw(FILE *out) {
    const char *kind = getenv("TERM");
    return isatty(fileno(out)) && kind && strcmp(kind, "dumb") != 0;
}

bool wants_color(FILE *out) {
    const char *refusal = getenv("NO_COLOR");
    return can_redraw(out) && !(refusal && *refusal);
}

size_t terminal_width(FILE *out) {
    struct winsize size;
    return ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

void print_error(const WeirError *error) {
    size_t label = strcspn(error->text, " ");
    fprintf(stderr, wants_color(stderr) ? "\033[1;31m%.*s\033[0m" : "%.*s", (int)label, error->text);
    print_escaped_lines(stderr, error->text + label, strlen(error->text + label));
}

static void describe(WeirError *error, WeirStatus status, const char *hint, const char *format, va_list arguments) {
    *error = (WeirError){.status = status};
    vsnprintf(error->message, sizeof error->message, format, arguments);
    if (hint) {
        snprintf(error->text, sizeof error->text, "error: %s\n  hint: %s\n", error->message, hint);
    } else {
        snprintf(error->text, sizeof error->text, "error: %s\n", error->message);
    }
}

WeirStatus fail(WeirError *error, WeirStatus status, const char *hint, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    describe(error, status, hint, format, arguments);
    va_end(arguments);
    return status;
}

bool complain(const char *hint, const char *format, ...) {
    WeirError error;
    va_list arguments;
    va_start(arguments, format);
    describe(&error, WEIR_ERROR_USAGE, hint, format, arguments);
    va_end(arguments);
    print_error(&error);
    return false;
}

WeirStatus flush_output(WeirError *error) {
    if (fflush(stdout) == 0 && !ferror(stdout)) return WEIR_OK;
    int cause = errno;
    clearerr(stdout);
    WeirStatus status = cause == EPIPE ? WEIR_ERROR_CLOSED : cause == EINTR ? WEIR_ERROR_CANCELLED : WEIR_ERROR_IO;
    return fail(error, status, NULL, "cannot write to standard output: %s", strerror(cause));
}
