#include "engine/outline/json.h"

#include <inttypes.h>

#include "io/row_format.h"

#define PUT(json, ...) ((json)->has_failed = (json)->has_failed || !bytes_printf((json)->cx, (json)->out, __VA_ARGS__))

static void begin_value(Json *json, const char *key) {
    const Bytes *out = json->out;
    if (out->count && !strchr("{[", out->items[out->count - 1])) PUT(json, ",");
    if (key) PUT(json, "\"%s\":", key);
}

void json_open(Json *json, const char *key, char bracket) {
    begin_value(json, key);
    PUT(json, "%c", bracket);
}

void json_close(Json *json, char bracket) {
    PUT(json, "%c", bracket);
}

void json_put_number(Json *json, const char *key, int64_t value) {
    begin_value(json, key);
    PUT(json, "%" PRId64, value);
}

void json_put_flag(Json *json, const char *key, bool value) {
    begin_value(json, key);
    PUT(json, "%s", value ? "true" : "false");
}

void json_put_text(Json *json, const char *key, const char *text, size_t length) {
    if (!text && key) return;
    begin_value(json, key);
    if (!text)
        PUT(json, "null");
    else if (!json->has_failed)
        json->has_failed = !append_json_string(json->cx, json->out, text, length);
}

void json_put_string(Json *json, const char *key, const char *text) {
    json_put_text(json, key, text, text ? strlen(text) : 0);
}

void json_put_columns(Json *json, Schema schema) {
    json_open(json, "columns", '[');
    for (size_t i = 0; i < schema.count; i++) {
        json_open(json, NULL, '{');
        json_put_string(json, "name", schema.fields[i].name);
        json_put_string(json, "type", type_name(schema.fields[i].type).text);
        json_close(json, '}');
    }
    json_close(json, ']');
}
