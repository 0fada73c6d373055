/* A chunk of CSV: index its fields, sort its records into rows and bad rows, then read it column by column. */
#include "column/text_scan.h"
#include "io/chunk.h"
#include "io/formula.h"

enum { MARK_BYTES = sizeof "\uFEFF" - 1 };

static const char NOT_DATA_HINT[] = "remove the row, or declare the columns if it is data";

typedef struct Record {
    size_t first, count; /* fields */
    Extent extent;
} Record;

static Cell field_of(const Chunk *chunk, const Record *record, size_t field) {
    return csv_field(chunk->text.items, &chunk->index, record->first + field);
}

static bool is_empty_from(const Chunk *chunk, const Record *record, size_t field) {
    for (; field < record->count; field++) TRY(!csv_trim(field_of(chunk, record, field)).length);
    return true;
}

static Excerpt show(const Chunk *chunk, Extent extent) {
    return excerpt(chunk->text.items + extent.start, extent.end - extent.start);
}

static bool reject_width(Context *cx, Chunk *chunk, const Record *record) {
    const Part *part = chunk->part;
    const char *hint = "put quotes around a field that holds the separator, or state the layout with WITH (delimiter = "
                       "'…', skip = lines above the header)";
    const char *measure = chunk->pass->declared.count ? "the declaration" : "the first row";
    return chunk_reject(chunk, record->extent, hint,
                        arena_printf(cx, "the row has %zu %s, but %s has %zu: %s", record->count,
                                     record->count == 1 ? "column" : "columns",
                                     part->has_header ? "the header" : measure, part->width,
                                     show(chunk, record->extent).text));
}

static bool keep_row(Chunk *chunk, const Record *record) {
    chunk->first_fields.items[chunk->rows.count] = (uint32_t)record->first;
    chunk->rows.items[chunk->rows.count++] = record->extent;
    return true;
}

/* As where files were joined end to end, each perhaps with its byte order mark. */
static bool repeats_header(const Chunk *chunk, Extent extent) {
    const Bytes *header = &chunk->part->header;
    const char *text = chunk->text.items + extent.start;
    size_t mark = strncmp(text, "\uFEFF", MARK_BYTES) == 0 ? MARK_BYTES : 0;
    return header->count && extent.end - extent.start == mark + header->count &&
           memcmp(text + mark, header->items, header->count) == 0;
}

static bool examine_record(Context *cx, Chunk *chunk, const Record *record, bool is_utf8) {
    size_t width = chunk->part->width;
    const char *text = chunk->text.items + record->extent.start;
    /* In a file of one column, an empty line is how NULL is written. */
    if ((width > 1 || record->count > 1) && is_empty_from(chunk, record, 0)) return true;
    if (!is_utf8 && !shim_is_utf8(text, record->extent.end - record->extent.start)) {
        return chunk_reject_encoding(chunk, record->extent);
    }
    if (repeats_header(chunk, record->extent)) {
        return chunk_reject(chunk, record->extent, "read the files one by one with a pattern, such as 'day-*.csv'",
                            arena_printf(cx, "the row repeats the header: %s", show(chunk, record->extent).text));
    }
    bool check_quotes = chunk->index.state.is_suspect || chunk->index.state.is_inside;
    for (size_t field = 0; check_quotes && field < record->count; field++) {
        Cell cell = field_of(chunk, record, field);
        if (csv_is_well_quoted(cell)) continue;
        return chunk_reject(chunk, record->extent, "end the field with a quote, and double each quote inside it",
                            arena_printf(cx, "column %zu has an unclosed or stray quote: %s", field + 1,
                                         excerpt(cell.text, cell.length).text));
    }
    if (record->count < width || !is_empty_from(chunk, record, width)) return reject_width(cx, chunk, record);
    return keep_row(chunk, record);
}

static Record record_of_row(const Chunk *chunk, size_t row) {
    return (Record){chunk->first_fields.items[row], chunk->part->width, chunk->rows.items[row]};
}

/* Whether a row before the last has the same text in that field. */
static bool is_category(const Chunk *chunk, size_t field, Cell label) {
    for (size_t row = 0; row + 1 < chunk->rows.count; row++) {
        Record record = record_of_row(chunk, row);
        Cell cell = csv_trim(field_of(chunk, &record, field));
        if (cell.length == label.length && memcmp(cell.text, label.text, cell.length) == 0) return true;
    }
    return false;
}

/* Whether the fields after the label are numbers. */
static bool holds_sums(const Chunk *chunk, const Record *record, size_t label) {
    for (size_t field = label + 1; field < record->count; field++) {
        Cell cell = csv_trim(field_of(chunk, record, field));
        if (cell.length >= 2 && *cell.text == '"') cell = (Cell){cell.text + 1, cell.length - 2, CELL_STRING};
        TRY(cell_is_typed(&cell, TYPE(DOUBLE), chunk->pass->options));
    }
    return true;
}

/* A sum below a spreadsheet's rows would be counted twice. */
static bool reject_totals(Context *cx, Chunk *chunk) {
    static const char *const LABELS[] = {"total", "totals", "total:", "grand total", "sum", "summe", "gesamt"};
    Record record = record_of_row(chunk, chunk->rows.count - 1);
    size_t first = 0;
    while (first + 1 < record.count && !csv_trim(field_of(chunk, &record, first)).length) first++;
    Cell written = csv_trim(field_of(chunk, &record, first)), label = written;
    TRY(csv_unquote(cx, cx->arena, &label));
    bool is_labelled = false, has_gap = first > 0;
    for (size_t i = 0; i < COUNT_OF(LABELS); i++) is_labelled |= is_word(label.text, label.length, LABELS[i]);
    if (!is_labelled || first + 1 == record.count) return true;
    for (size_t field = 1; field < record.count; field++) has_gap |= !csv_trim(field_of(chunk, &record, field)).length;
    bool follows_rows = chunk->rows.count > 2 || !chunk->is_first;
    if (!has_gap && (!follows_rows || !holds_sums(chunk, &record, first) || is_category(chunk, first, written)))
        return true;
    chunk->rows.count--;
    return chunk_reject(chunk, record.extent, NOT_DATA_HINT,
                        arena_printf(cx, "the last row looks like totals: %s", show(chunk, record.extent).text));
}

static bool reject_units(Context *cx, Chunk *chunk) {
    Extent extent = chunk->rows.items[0];
    size_t count = --chunk->rows.count;
    memmove(chunk->rows.items, chunk->rows.items + 1, count * sizeof(Extent));
    memmove(chunk->first_fields.items, chunk->first_fields.items + 1, count * sizeof(uint32_t));
    return chunk_reject(chunk, extent, NOT_DATA_HINT,
                        arena_printf(cx, "the row looks like units or a second header: %s", show(chunk, extent).text));
}

static bool find_rows(Context *cx, Chunk *chunk) {
    const char *text = chunk->text.items;
    const CsvIndex *index = &chunk->index;
    TRY(csv_index(cx, text, chunk->text.count, chunk->part->delimiter, &chunk->index));
    TRY(vec_reserve(cx, &chunk->rows, index->records.count) &&
        vec_reserve(cx, &chunk->first_fields, index->records.count));
    bool is_utf8 = shim_is_utf8(text, chunk->text.count);
    size_t usual_count = is_utf8 && !index->state.is_suspect && !index->state.is_inside ? chunk->part->width : 0;
    const uint32_t *marks = index->marks.items, *records = index->records.items;
    char delimiter = chunk->part->delimiter;
    /* Only a row that begins like the header, or like a byte order mark, can repeat it. */
    const Bytes *header = &chunk->part->header;
    uint16_t header_start = 0, mark_start, row_start;
    if (header->count >= sizeof header_start) memcpy(&header_start, header->items, sizeof header_start);
    memcpy(&mark_start, "\uFEFF", sizeof mark_start);
    for (size_t i = 1, count = index->records.count; i < count; i++) {
        Record record = {
            records[i - 1] + 1, records[i] - records[i - 1], {marks[records[i - 1]] + 1, marks[records[i]]}};
        const char *start = text + record.extent.start;
        memcpy(&row_start, start, sizeof row_start);
        bool is_plain = (unsigned char)*start > ' ' && *start != delimiter && row_start != mark_start &&
                        (row_start != header_start || record.extent.end - record.extent.start != header->count);
        if (record.count == usual_count && is_plain) {
            keep_row(chunk, &record);
        } else if (*start != '\n' || start == text || start[-1] != '\r') {
            Record unusual = record;
            TRY(examine_record(cx, chunk, &unusual, is_utf8));
        }
    }
    if (chunk->is_first && chunk->part->has_units && chunk->rows.count) TRY(reject_units(cx, chunk));
    return !chunk->is_last || !chunk->rows.count || chunk->pass->declared.count || reject_totals(cx, chunk);
}

static bool tidy_cell(Context *cx, const FileOptions *options, Cell *cell) {
    *cell = csv_trim(*cell);
    if (options->has_null && cell->length == strlen(options->null) &&
        memcmp(cell->text, options->null, cell->length) == 0) {
        cell->length = 0;
    }
    TRY(csv_unquote(cx, cx->arena, cell));
    unescape_formula(cell, options);
    return true;
}

/* Weir writes a row of NULLs as bare separators and then "". */
static bool is_null_mark(const Chunk *chunk, size_t row, size_t field, uint32_t length) {
    size_t width = chunk->part->width;
    Extent extent = chunk->rows.items[row];
    return length == 2 && field && field + 1 == width && extent.end - extent.start == width + 1;
}

static bool gather_cells(Context *cx, Chunk *chunk, size_t field, Cell *cells) {
    const char *text = chunk->text.items;
    const uint32_t *marks = chunk->index.marks.items + field, *first_fields = chunk->first_fields.items;
    const FileOptions *options = chunk->pass->options;
    /* Spaces, quotes and apostrophes all come before this character. */
    unsigned plain_from = options->has_null ? 256 : '(';
    for (size_t row = 0, count = chunk->rows.count; row < count; row++) {
        const uint32_t *mark = marks + first_fields[row];
        uint32_t start = mark[-1] + 1, length = *mark - start;
        const char *bytes = text + start;
        cells[row] = (Cell){bytes, length, length ? CELL_STRING : CELL_NULL};
        if (length && ((unsigned char)*bytes < plain_from || (unsigned char)bytes[length - 1] <= ' ')) {
            TRY(tidy_cell(cx, options, &cells[row]));
            if (!cells[row].length && is_null_mark(chunk, row, field, length)) cells[row].kind = CELL_NULL;
        }
    }
    return true;
}

static bool survey(Context *cx, Chunk *chunk) {
    const Part *part = chunk->part;
    const Pass *pass = chunk->pass;
    for (size_t field = 0; field < part->width; field++) {
        Type type = pass->declared.count ? TYPE(TEXT) : TYPE(NULL);
        if (pass->declared.count && part->columns[field] != NAME_NONE)
            type = pass->declared.fields[part->columns[field]].type;
        TRY(vec_push(cx, &chunk->evidence, evidence_start(type, pass->options)));
    }
    for (size_t row = 0, count = chunk_rows_to_read(chunk, chunk->rows.count); row < count; row++) {
        for (size_t field = 0; field < part->width; field++) {
            Evidence *evidence = &chunk->evidence.items[field];
            Cell cell = csv_field(chunk->text.items, &chunk->index, chunk->first_fields.items[row] + field);
            if (!evidence_is_final(evidence)) TRY(tidy_cell(cx, pass->options, &cell));
            chunk_observe(chunk, evidence, &cell, chunk->rows.items[row]);
        }
    }
    return true;
}

bool csv_read_chunk(Context *cx, Chunk *chunk) {
    TRY(find_rows(cx, chunk));
    if (chunk->pass->is_survey) return survey(cx, chunk);
    TRY(chunk_start_batch(cx, chunk) && vec_reserve(cx, &chunk->cells, chunk->rows.count));
    for (size_t field = 0; field < chunk->part->width && !chunk->must_widen; field++) {
        uint32_t column = chunk->part->columns[field];
        if (column == NAME_NONE || chunk->pass->positions[column] == NAME_NONE) continue;
        TRY(gather_cells(cx, chunk, field, chunk->cells.items));
        TRY(chunk_decode_column(cx, chunk, chunk->pass->positions[column], chunk->cells.items));
    }
    return true;
}
