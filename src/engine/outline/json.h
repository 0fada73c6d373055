/* Writes JSON, and puts in the commas. After a failure it writes no more, so callers look only at the end. */
#pragma once

#include "base/vec.h"
#include "column/cursor.h"

typedef struct Json {
    Context *cx;
    Bytes *out;
    bool has_failed;
} Json;

/* `key` is NULL for an item of an array. `bracket` is one of { and [, and for json_close one of } and ]. */
void json_open(Json *json, const char *key, char bracket);
void json_close(Json *json, char bracket);
void json_put_number(Json *json, const char *key, int64_t value);
void json_put_flag(Json *json, const char *key, bool value);
/* NULL is null in an array, and leaves a member out. */
void json_put_text(Json *json, const char *key, const char *text, size_t length);
void json_put_string(Json *json, const char *key, const char *text);
/* "columns": [{"name", "type"}] */
void json_put_columns(Json *json, Schema schema);
