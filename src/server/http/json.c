#include "server/http/json.h"

#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

void json_add_text(struct evbuffer *out, const char *text, size_t length) {
    const char *plain = text, *end = text + length;
    evbuffer_add(out, "\"", 1);
    while (text < end) {
        int32_t code = (uint8_t)*text;
        ssize_t size = code < 0x80 ? 1 : utf8proc_iterate((const uint8_t *)text, end - text, &code);
        if (size > 0 && code >= ' ' && code != '"' && code != '\\') {
            text += size;
            continue;
        }
        evbuffer_add(out, plain, text - plain);
        if (size > 0 && (code == '\n' || code >= ' ')) {
            evbuffer_add_printf(out, "\\%c", code == '\n' ? 'n' : code);
        } else {
            evbuffer_add_printf(out, "\\u%04x", size > 0 ? code : 0xFFFD);
        }
        plain = ++text;
    }
    evbuffer_add(out, plain, text - plain);
    evbuffer_add(out, "\"", 1);
}

void json_add_string(struct evbuffer *out, const char *text) {
    json_add_text(out, text, strlen(text));
}

void json_add_error(struct evbuffer *out, const WeirError *error) {
    static const char *const KINDS[] = {
        [WEIR_ERROR_SYNTAX] = "syntax", [WEIR_ERROR_QUERY] = "query",   [WEIR_ERROR_DATA] = "data",
        [WEIR_ERROR_IO] = "io",         [WEIR_ERROR_MEMORY] = "memory", [WEIR_ERROR_CANCELLED] = "cancelled",
        [WEIR_ERROR_USAGE] = "usage",
    };
    const char *kind = error->status < sizeof KINDS / sizeof *KINDS ? KINDS[error->status] : NULL;
    evbuffer_add_printf(out, "{\"error\":{\"kind\":\"%s\",\"message\":", kind ? kind : "internal");
    json_add_string(out, error->message);
    evbuffer_add_printf(out, ",\"hint\":");
    json_add_string(out, error->hint);
    evbuffer_add_printf(out, ",\"line\":%u,\"column\":%u,\"text\":", error->line, error->column);
    json_add_string(out, error->text);
    evbuffer_add_printf(out, "}}\n");
}

void describe_refusal(WeirError *error, const char *message, const char *hint) {
    snprintf(error->message, sizeof error->message, "%s", message);
    snprintf(error->hint, sizeof error->hint, "%s", hint ? hint : "");
    snprintf(error->text, sizeof error->text, "error: %s\n%s%s%s", message, hint ? "  hint: " : "", hint ? hint : "",
             hint ? "\n" : "");
}
