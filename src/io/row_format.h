/* Rows as the text of CSV or JSON Lines. */
#pragma once

#include "column/cursor.h"
#include "io/options.h"

/* Once made, any thread may use it. */
typedef struct RowFormat RowFormat;

/* `options` has a format, and a delimiter unless that is JSON Lines. The result is freed by row_format_free. */
RowFormat *row_format_new(Context *cx, Schema schema, const FileOptions *options);
void row_format_free(RowFormat *format);

/* These append to `out`. */
bool append_json_string(Context *cx, Bytes *out, const char *text, size_t length);
bool row_format_header(Context *cx, const RowFormat *format, Bytes *out);
bool row_format_rows(Context *cx, const RowFormat *format, const Batch *batch, Bytes *out);
/* For a file that may end with the rows in `out`. Readers pass over empty lines there, so it fills the last one. */
bool row_format_end(Context *cx, const RowFormat *format, Bytes *out);
