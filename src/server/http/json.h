/* Pieces of JSON for answers. */
#pragma once

#include <event2/buffer.h>

#include "weir.h"

/* In quotes, and on one line. Bytes that are not UTF-8 become U+FFFD. */
void json_add_text(struct evbuffer *out, const char *text, size_t length);
void json_add_string(struct evbuffer *out, const char *text);
/* {"error": {"kind", "message", "hint", "line", "column", "text"}} and a line end. */
void json_add_error(struct evbuffer *out, const WeirError *error);
/* [{"name", "type"}, …] */
void json_add_columns(struct evbuffer *out, const WeirResult *result);
