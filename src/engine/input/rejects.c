#include "engine/input/rejects.h"

#include "engine/output_file.h"

#include <utf8proc.h>

enum { SOURCE, LINE, REASON, ROW, FIELD_COUNT };

static const Field fields[FIELD_COUNT] = {
    [SOURCE] = {.name = "source", .type = {.id = TYPE_TEXT}},
    [LINE] = {.name = "line", .type = {.id = TYPE_BIGINT}},
    [REASON] = {.name = "reason", .type = {.id = TYPE_TEXT}},
    [ROW] = {.name = "row", .type = {.id = TYPE_TEXT}},
};

Schema rejects_schema(void) {
    return (Schema){(Field *)fields, FIELD_COUNT};
}

/* A byte that is not UTF-8 is kept as \xNN. */
static Column *text_column(Context *cx, const char *text, size_t length) {
    if (!text) return column_repeat(cx, TYPE(TEXT), NULL, 1);
    AUTO_VEC Bytes valid = {0};
    for (size_t at = 0; at < length;) {
        utf8proc_int32_t code;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text + at, (ssize_t)(length - at), &code);
        TRY(size > 0 ? bytes_append(cx, &valid, text + at, (size_t)size)
                     : bytes_printf(cx, &valid, "\\x%02x", (unsigned char)text[at]));
        at += (size_t)MAX(size, 1);
    }
    return column_repeat(cx, TYPE(TEXT), &(Value){.text = text_view(valid.items, valid.count)}, 1);
}

bool rejects_add(void *state, Context *cx, const RowPlace *place, const char *reason) {
    Rejects *rejects = state;
    if (!rejects_wanted(rejects)) FAIL(cx, WEIR_ERROR_DATA, "%s: %s", place->file, reason);
    if (!rejects->rows) TRY(rejects->rows = spool_new(cx));
    AUTO_BATCH Batch *row = batch_new(cx, FIELD_COUNT, 1);
    TRY(row);
    Value line = {.integer = (int64_t)place->line};
    TRY(row->columns[SOURCE] = text_column(cx, place->file, strlen(place->file)));
    TRY(row->columns[LINE] = column_repeat(cx, TYPE(BIGINT), place->line ? &line : NULL, 1));
    TRY(row->columns[REASON] = text_column(cx, reason, strlen(reason)));
    TRY(row->columns[ROW] = text_column(cx, place->text, place->length));
    return spool_add(cx, rejects->rows, row);
}

static bool open_file(Context *cx, WeirConnection *connection) {
    const char *path = connection->settings.rejects;
    /* The file grows by flushes and is never completed, which a compressed one would need. */
    if (path_compression(path) != COMPRESSION_NONE) FAIL(cx, WEIR_ERROR_USAGE, "the rejects file cannot be compressed");
    WriterSpec spec = {.path = path, .is_live = true, .schema = rejects_schema()};
    return open_writer(cx, connection, spec, &connection->rejects) && writer_flush(cx, connection->rejects.writer);
}

bool rejects_write(Context *cx, Rejects *rejects) {
    WeirConnection *connection = rejects->connection;
    if (rejects->is_kept) return true;
    AUTO_SPOOL Spool *rows = MOVE(rejects->rows);
    if (!rejects_wanted(rejects)) return true;
    if (!connection->rejects.writer) TRY(open_file(cx, connection));
    if (!rows) return true;
    for (size_t row = 0; row < spool_rows(rows);) {
        AUTO_BATCH Batch *batch = spool_read(cx, rows, row, spool_rows(rows));
        TRY(batch && writer_write(cx, connection->rejects.writer, batch));
        row += batch->count;
    }
    TRY(writer_flush(cx, connection->rejects.writer));
    connection->reject_count += spool_rows(rows);
    return true;
}

bool rejects_take(Context *cx, Rejects *rejects, Batch **rows) {
    AUTO_SPOOL Spool *held = MOVE(rejects->rows);
    CLEANUP(batches_free) Batches parts = {0};
    *rows = NULL;
    for (size_t row = 0; held && row < spool_rows(held); row += parts.items[parts.count++]->count) {
        TRY(vec_reserve(cx, &parts, 1) && (parts.items[parts.count] = spool_read(cx, held, row, spool_rows(held))));
    }
    return parts.count == 0 || (*rows = batch_concat(cx, parts.items, parts.count));
}

void rejects_forget(Rejects *rejects) {
    spool_release(MOVE(rejects->rows));
}

uint64_t weir_reject_count(WeirConnection *connection) {
    return connection->reject_count;
}
