/* A result's rows as JSON Lines, in memory. */
#include "engine/result/result.h"

static bool format_rows(Context *cx, WeirRows *rows) {
    if (!rows->json_format) {
        TRY(rows->json_format = row_format_new(cx, rows->schema, &(FileOptions){.format = FILE_FORMAT_JSONL}));
    }
    rows->json.count = 0;
    return row_format_rows(cx, rows->json_format, rows->batch, &rows->json);
}

WeirStatus weir_rows_to_json(WeirRows *rows, const char **text, size_t *length, WeirError *error) {
    Context cx = {.memory = rows->exports};
    bool is_made = format_rows(&cx, rows);
    *text = is_made ? rows->json.items : NULL;
    *length = is_made ? rows->json.count : 0;
    return is_made ? WEIR_OK : error_publish(&cx, error);
}
