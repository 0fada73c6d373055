#include "client/text.h"

#include <string.h>
#include <utf8proc.h>

/* ---- Errors ---- */

WeirStatus vfail(WeirError *error, WeirStatus status, const char *hint, const char *format, va_list arguments) {
    *error = (WeirError){.status = status};
    vsnprintf(error->message, sizeof error->message, format, arguments);
    snprintf(error->hint, sizeof error->hint, "%s", hint ? hint : "");
    snprintf(error->text, sizeof error->text, "error: %s%s%s\n", error->message, *error->hint ? "\n  hint: " : "",
             error->hint);
    return status;
}

WeirStatus fail(WeirError *error, WeirStatus status, const char *hint, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfail(error, status, hint, format, arguments);
    va_end(arguments);
    return status;
}

/* ---- Characters ---- */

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

size_t count_characters(const char *text, size_t length) {
    size_t count = 0;
    for (size_t i = 0; i < length; i++) count += starts_character(text[i]);
    return count;
}

const char *past_byte_order_mark(const char *text) {
    static const char MARK[] = "\xef\xbb\xbf";
    return strncmp(text, MARK, strlen(MARK)) == 0 ? text + strlen(MARK) : text;
}
