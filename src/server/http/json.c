#include "server/http/json.h"

#include <string.h>
#include <utf8proc.h>

#include "client/common.h"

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
    const char *kind = error->status < COUNT_OF(KINDS) ? KINDS[error->status] : NULL;
    evbuffer_add_printf(out, "{\"error\":{\"kind\":\"%s\",\"message\":", kind ? kind : "internal");
    json_add_string(out, error->message);
    evbuffer_add_printf(out, ",\"hint\":");
    json_add_string(out, error->hint);
    evbuffer_add_printf(out, ",\"line\":%u,\"column\":%u,\"text\":", error->line, error->column);
    json_add_string(out, error->text);
    evbuffer_add_printf(out, "}}\n");
}

void json_add_columns(struct evbuffer *out, const WeirResult *result) {
    evbuffer_add(out, "[", 1);
    for (size_t i = 0; i < weir_result_column_count(result); i++) {
        evbuffer_add_printf(out, "%s{\"name\":", i ? "," : "");
        json_add_string(out, weir_result_column_name(result, i));
        evbuffer_add_printf(out, ",\"type\":\"%s\"}", weir_result_column_type_name(result, i));
    }
    evbuffer_add(out, "]", 1);
}
