#include "io/copy_read.h"

#include "column/text_scan.h"

static bool is_escaped(const char *text, size_t at) {
    size_t start = at;
    while (start && text[start - 1] == '\\') start--;
    return (at - start) % 2;
}

size_t copy_last_row_end(const CopyChunk *copy) {
    const Bytes *text = &copy->chunk.text;
    /* The last byte stays back, since it may be the first half of a CRLF. */
    size_t end = text->count - 1;
    if (!copy->has_escapes) {
        end = csv_last_record_end(text->items, 0, end, copy->chunk.part->delimiter, &(QuoteState){0});
    } else {
        while (end &&
               (!strchr("\r\n", text->items[end - 1]) || !text->items[end - 1] || is_escaped(text->items, end - 1)))
            end--;
    }
    return end + (end && text->items[end - 1] == '\r' && text->items[end] == '\n');
}

/* ---- Fields ---- */

/* Whether the index of CSV would be wrong for this text, in which a quote means nothing. */
static bool needs_own_index(const char *text, size_t size, char delimiter) {
    for (const char *end = text + size, *at = text; at < end && (at = memchr(at, '\\', (size_t)(end - at))); at += 2) {
        if (at[1] == delimiter || at[1] == '\n' || at[1] == '\r') return true;
    }
    return memchr(text, '"', size);
}

static bool index_escaped(Context *cx, const char *text, size_t size, char delimiter, CsvIndex *index) {
    index->marks.count = index->records.count = 0;
    index->state = (QuoteState){0};
    TRY(vec_push(cx, &index->marks, UINT32_MAX) && vec_push(cx, &index->records, 0));
    for (size_t at = 0; at <= size; at += 1 + (text[at] == '\\' && at + 1 < size)) {
        bool ends_row = at == size || text[at] == '\n' || text[at] == '\r';
        if (ends_row) TRY(vec_push(cx, &index->records, (uint32_t)index->marks.count));
        if (ends_row || text[at] == delimiter) TRY(vec_push(cx, &index->marks, (uint32_t)at));
    }
    return true;
}

static int digit_value(char c) {
    return is_digit(c) ? c - '0' : (c | ' ') >= 'a' && (c | ' ') <= 'f' ? (c | ' ') - 'a' + 10 : 16;
}

/* Reads what follows a backslash. */
static char read_escape(TextScan *scan) {
    static const char LETTERS[] = "bfnrtv", MEANINGS[] = "\b\f\n\r\t\v";
    bool is_hex = scan_left(scan) > 1 && *scan->at == 'x' && digit_value(scan->at[1]) < 16;
    int base = is_hex ? 16 : 8, value = 0, count = 0;
    for (scan->at += is_hex; count < 3 - is_hex && digit_value(scan_peek(scan)) < base; count++) {
        value = value * base + digit_value(*scan->at++);
    }
    if (count) return (char)value;
    const char *letter = memchr(LETTERS, *scan->at, sizeof LETTERS - 1);
    scan->at++;
    return *(letter ? &MEANINGS[letter - LETTERS] : scan->at - 1);
}

static bool unescape(Context *cx, Chunk *chunk, size_t row, Cell *cell) {
    if (!memchr(cell->text, '\\', cell->length)) return true;
    char *copy = arena_zalloc(cx, cx->arena, cell->length + TEXT_PADDING), *out = copy;
    TRY(copy);
    for (TextScan scan = {cell->text, cell->text + cell->length}; scan_left(&scan); out++) {
        *out = *scan.at++;
        if (*out == '\\' && scan_left(&scan)) *out = read_escape(&scan);
    }
    *cell = (Cell){copy, (uint32_t)(out - copy), CELL_STRING};
    if (shim_is_utf8(copy, cell->length) || chunk->misfits.items[row]) return true;
    chunk->misfits.items[row] = true;
    return chunk_reject_encoding(chunk, chunk->rows.items[row]);
}

static bool gather_cells(Context *cx, CopyChunk *copy, size_t field, bool is_plain) {
    Chunk *chunk = &copy->chunk;
    const char *text = chunk->text.items, *null = chunk->pass->options->null;
    const uint32_t *marks = chunk->index.marks.items + field, *first_fields = chunk->first_fields.items;
    size_t null_length = strlen(null);
    Cell *cells = chunk->cells.items;
    for (size_t row = 0, count = chunk->rows.count; row < count; row++) {
        const uint32_t *mark = marks + first_fields[row];
        Cell cell = {text + (uint32_t)(mark[-1] + 1), *mark - mark[-1] - 1, CELL_STRING};
        cells[row] = cell;
        if (cell.length == null_length && (!null_length || *cell.text == *null) &&
            memcmp(cell.text, null, null_length) == 0) {
            cells[row] = (Cell){cell.text, 0, CELL_NULL};
        } else if (!is_plain && copy->has_escapes) {
            TRY(unescape(cx, chunk, row, &cells[row]));
        } else if (!is_plain && cell.length && *cell.text == '"') {
            TRY(csv_unquote(cx, cx->arena, &cells[row]));
        }
    }
    return true;
}

/* ---- Rows ---- */

/* Makes it a bad row if it is one. */
static bool check_row(Context *cx, CopyChunk *copy, size_t first, size_t count, Extent extent, bool *is_good) {
    Chunk *chunk = &copy->chunk;
    const char *text = chunk->text.items;
    size_t width = chunk->part->width, length = extent.end - extent.start;
    *is_good = false;
    if (!shim_is_utf8(text + extent.start, length)) return chunk_reject_encoding(chunk, extent);
    for (size_t field = 0; !copy->has_escapes && field < count; field++) {
        Cell cell = csv_field(text, &chunk->index, first + field);
        if (csv_is_well_quoted(cell)) continue;
        return chunk_reject(chunk, extent, "end the field with a quote, and double each quote inside it",
                            arena_printf(cx, "column %zu has an unclosed or stray quote: %s", field + 1,
                                         excerpt(cell.text, cell.length).text));
    }
    *is_good = count == width;
    return *is_good || chunk_reject(chunk, extent, "check the format and the delimiter, or list the columns",
                                    arena_printf(cx, "the row has %zu %s, but %zu %s expected: %s", count,
                                                 count == 1 ? "column" : "columns", width, width == 1 ? "is" : "are",
                                                 excerpt(text + extent.start, length).text));
}

static bool find_rows(Context *cx, CopyChunk *copy) {
    Chunk *chunk = &copy->chunk;
    const char *text = chunk->text.items;
    size_t size = chunk->text.count, width = chunk->part->width;
    CsvIndex *index = &chunk->index;
    bool is_special = copy->has_escapes && needs_own_index(text, size, chunk->part->delimiter);
    TRY((is_special ? index_escaped : csv_index)(cx, text, size, chunk->part->delimiter, index));
    TRY(vec_reserve(cx, &chunk->rows, index->records.count) &&
        vec_reserve(cx, &chunk->first_fields, index->records.count));
    bool is_sound = !index->state.is_suspect && !index->state.is_inside && shim_is_utf8(text, size);
    const uint32_t *marks = index->marks.items, *records = index->records.items;
    for (size_t i = 1 + (chunk->is_first && chunk->part->has_header); i < index->records.count; i++) {
        size_t first = records[i - 1] + 1, count = records[i] - records[i - 1];
        Extent extent = {marks[first - 1] + 1, marks[records[i]]};
        const char *start = text + extent.start;
        if (UNLIKELY(extent.end - extent.start <= 2)) {
            if (extent.start >= size || (extent.start && *start == '\n' && start[-1] == '\r')) continue;
            copy->has_ended = start[0] == '\\' && start[1] == '.';
            if (copy->has_ended) break;
            if (extent.start == extent.end && width > 1) continue;
        }
        bool is_good = is_sound && count == width;
        if (!is_good) TRY(check_row(cx, copy, first, count, extent, &is_good));
        chunk->first_fields.items[chunk->rows.count] = (uint32_t)first;
        chunk->rows.items[chunk->rows.count] = extent;
        chunk->rows.count += is_good;
    }
    return true;
}

bool copy_read_chunk(Context *cx, Chunk *chunk) {
    CopyChunk *copy = (CopyChunk *)chunk;
    TRY(find_rows(cx, copy) && chunk_start_batch(cx, chunk) && vec_reserve(cx, &chunk->cells, chunk->rows.count));
    bool is_plain = !memchr(chunk->text.items, copy->has_escapes ? '\\' : '"', chunk->text.count);
    for (size_t field = 0; field < chunk->part->width; field++) {
        TRY(gather_cells(cx, copy, field, is_plain) && chunk_decode_column(cx, chunk, field, chunk->cells.items));
    }
    return true;
}
