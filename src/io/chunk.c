#include "io/chunk.h"

#include <stdlib.h>

size_t count_lines(const char *text, size_t size) {
    enum { RUN = 192 };
    size_t lines = 0, at = 0;
    /* A byte-wide total lets the compiler use every lane of a vector. */
    for (; at + RUN < size; at += RUN) {
        uint8_t ends = 0;
        for (size_t i = at; i < at + RUN; i++) ends += (text[i] == '\n') | ((text[i] == '\r') & (text[i + 1] != '\n'));
        lines += ends;
    }
    for (; at < size; at++) lines += text[at] == '\n' || (text[at] == '\r' && (at + 1 == size || text[at + 1] != '\n'));
    return lines;
}

size_t chunk_lines_before(Chunk *chunk, size_t offset) {
    if (offset < chunk->counted_bytes) chunk->counted_bytes = chunk->counted_lines = 0;
    chunk->counted_lines += count_lines(chunk->text.items + chunk->counted_bytes, offset - chunk->counted_bytes);
    chunk->counted_bytes = offset;
    return chunk->counted_lines;
}

bool chunk_reject(Chunk *chunk, Extent extent, const char *hint, const char *reason) {
    return reason && vec_push(&chunk->cx, &chunk->bad_rows, (BadRow){extent, reason, hint});
}

bool chunk_reject_encoding(Chunk *chunk, Extent extent) {
    Excerpt row = excerpt(chunk->text.items + extent.start, extent.end - extent.start);
    return chunk_reject(chunk, extent, "name the file's encoding, as in WITH (encoding = 'windows-1252')",
                        arena_printf(&chunk->cx, "the row is not valid UTF-8: %s", row.text));
}

size_t chunk_rows_to_read(const Chunk *chunk, size_t count) {
    const Pass *pass = chunk->pass;
    return pass->is_survey && pass->sample_rows && !chunk->is_last ? MIN(count, pass->sample_rows) : count;
}

void chunk_observe(Chunk *chunk, Evidence *evidence, const Cell *cell, Extent row) {
    if (evidence_add(evidence, cell, chunk->pass->options)) evidence->line = chunk_lines_before(chunk, row.start);
}

static const char *misfit_hint(const Pass *pass, size_t column, const Cell *cell) {
    Type type = pass->schema.fields[column].type;
    if (is_error_cell(cell)) return "correct the spreadsheet's formula, or read its error as NULL: WITH (null = '…')";
    if (!pass->declared.count && !pass->verdicts[column].has_strays) {
        return "the type was inferred from the first rows; declare the columns, as in CREATE STREAM s (v DOUBLE, …)";
    }
    if (type.id >= TYPE_DATE && type.id <= TYPE_TIMESTAMP) {
        return "correct the value, or say how it is written with WITH (timestamp_format = '…')";
    }
    if (!type_is_numeric(type)) return "correct the value, or declare the column TEXT";
    return "correct the value, declare another type, or say how it is written with WITH (decimal = ',') or (null = "
           "'…')";
}

static size_t field_number(const Part *part, size_t column) {
    size_t field = 0;
    while (part->columns[field] != column) field++;
    return field + 1;
}

static bool reject_misfit(Context *cx, Chunk *chunk, size_t row, size_t column, const Cell *cell) {
    const Field *field = &chunk->pass->schema.fields[column];
    Excerpt name = excerpt(field->name, strlen(field->name));
    const char *place = chunk->part->syntax == SYNTAX_CSV
                            ? arena_printf(cx, "column %zu (%s)", field_number(chunk->part, column), name.text)
                            : arena_printf(cx, "column %s", name.text);
    TRY(place);
    chunk->misfits.items[row] = true;
    return chunk_reject(chunk, chunk->rows.items[row], misfit_hint(chunk->pass, column, cell),
                        arena_printf(cx, "\"%s\" in %s is not a valid %s", excerpt(cell->text, cell->length).text,
                                     place, type_name(field->type).text));
}

bool chunk_start_batch(Context *cx, Chunk *chunk) {
    size_t count = chunk->rows.count;
    TRY(vec_reserve(cx, &chunk->misfits, 2 * count + 1));
    memset(chunk->misfits.items, 0, 2 * count);
    return (chunk->batch = batch_new(cx, chunk->pass->count, count)) != NULL;
}

bool chunk_decode_column(Context *cx, Chunk *chunk, size_t position, const Cell *cells) {
    const Pass *pass = chunk->pass;
    size_t column = pass->columns[position], count = chunk->rows.count;
    Spelling spelling = pass->verdicts[column].spelling;
    uint8_t *rejected = chunk->misfits.items, *misfits = rejected + count;
    bool has_misfits = false;
    TRY(chunk->batch->columns[position] = column_new(cx, spelling.type, count));
    TRY(cells_decode(cx, cells, spelling, pass->options, chunk->batch->columns[position], misfits, &has_misfits));
    for (size_t row = 0; has_misfits && row < count; row++) {
        if (!misfits[row]) continue;
        misfits[row] = 0;
        if (pass->may_widen && (!spelling.is_declared || cell_is_typed(&cells[row], spelling.type, pass->options))) {
            chunk->must_widen = true;
        }
        if (!rejected[row] && !chunk->must_widen) TRY(reject_misfit(cx, chunk, row, column, &cells[row]));
    }
    return true;
}

/* The columns that this file lacks are NULL, and the last of the schema may be its name. */
static bool fill_other_columns(Context *cx, Chunk *chunk) {
    const Pass *pass = chunk->pass;
    Value path = {.text = text_view(chunk->part->path, strlen(chunk->part->path))};
    for (size_t position = 0; position < pass->count; position++) {
        const Field *field = &pass->schema.fields[pass->columns[position]];
        Column **column = &chunk->batch->columns[position];
        if (field->is_hidden && !shim_is_utf8(chunk->part->path, path.text.length)) {
            FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, "rename the file", "the file name %s is not valid UTF-8",
                      excerpt(chunk->part->path, path.text.length).text);
        }
        if (!*column) TRY(*column = column_repeat(cx, field->type, field->is_hidden ? &path : NULL, chunk->rows.count));
    }
    return true;
}

static int compare_bad_rows(const void *a, const void *b) {
    uint32_t left = ((const BadRow *)a)->extent.start, right = ((const BadRow *)b)->extent.start;
    return (left > right) - (left < right);
}

static bool drop_bad_rows(Context *cx, Chunk *chunk) {
    qsort(chunk->bad_rows.items, chunk->bad_rows.count, sizeof(BadRow), compare_bad_rows);
    AUTO_FREE Row *kept = mem_alloc(cx, chunk->rows.count * sizeof *kept);
    TRY(kept);
    size_t count = 0;
    for (size_t row = 0; row < chunk->rows.count; row++) {
        if (chunk->misfits.items[row]) continue;
        chunk->rows.items[count] = chunk->rows.items[row];
        kept[count++] = (Row)row;
    }
    if (count == chunk->rows.count) return true;
    chunk->rows.count = count;
    AUTO_BATCH Batch *all = chunk->batch;
    return (chunk->batch = batch_gather(cx, all, kept, count)) != NULL;
}

static bool read_chunk(Context *cx, Chunk *chunk) {
    TRY((chunk->read ? chunk->read : chunk->part->syntax == SYNTAX_CSV ? csv_read_chunk : json_read_chunk)(cx, chunk));
    if (chunk->pass->is_survey || chunk->must_widen) return true;
    return fill_other_columns(cx, chunk) && (!chunk->bad_rows.count || drop_bad_rows(cx, chunk));
}

static void clear_results(Chunk *chunk) {
    batch_free(MOVE(chunk->batch));
    arena_free(&chunk->arena);
    name_table_free(&chunk->keys);
    chunk->rows.count = chunk->bad_rows.count = chunk->evidence.count = chunk->cells.count = 0;
    chunk->counted_bytes = chunk->counted_lines = 0;
    chunk->must_widen = false;
}

void chunk_run(Task *task) {
    Chunk *chunk = (Chunk *)task;
    clear_results(chunk);
    chunk->cx.arena = &chunk->arena;
    chunk->line_count = count_lines(chunk->text.items, chunk->text.count);
    chunk->has_failed = !read_chunk(&chunk->cx, chunk);
}

void chunk_free(Chunk *chunk) {
    clear_results(chunk);
    vec_free(&chunk->text);
    vec_free(&chunk->rows);
    vec_free(&chunk->bad_rows);
    vec_free(&chunk->evidence);
    vec_free(&chunk->cells);
    vec_free(&chunk->misfits);
    vec_free(&chunk->first_fields);
    csv_index_free(&chunk->index);
    json_object_free(&chunk->object);
    mem_free(chunk->member_keys);
    vec_free(&chunk->routes);
}
