/* A chunk of JSON: split it into records, list each one's members, and file them by key into columns of cells. */
#include "column/text_scan.h"
#include "io/chunk.h"

static const struct {
    const char *reason, *hint;
} FAULTS[] = {
    [JSON_MALFORMED] = {"the row is not valid JSON", "write each row as one JSON object on a line of its own"},
    [JSON_NOT_OBJECT] = {"the row is not a JSON object", "write each row as one JSON object on a line of its own"},
    [JSON_TOO_DEEP] = {"the row is nested more than 1,024 deep", "flatten it, or write the value as a string"},
    [JSON_TOO_WIDE] = {"the row has more than 10,000 keys", "nest the keys in one object, which is then a JSON column"},
};

size_t json_record_end(const char *text, size_t from, size_t to, JsonState *state) {
    JsonState now = *state;
    size_t at = from;
    bool has_ended = false;
    while (at < to && !has_ended) {
        char c = text[at++];
        if (now.is_in_string) {
            now.is_in_string = (now.is_escaped || c != '"') && c != '\n';
            now.is_escaped = !now.is_escaped && c == '\\';
        } else if (c == '"') {
            now.is_in_string = true;
        } else if (c == '{' || c == '[') {
            now.depth++;
        } else if (c == '}' || c == ']') {
            has_ended = now.depth && !--now.depth;
        } else {
            has_ended = !now.depth && (c == ',' || c == '\n');
        }
    }
    *state = now;
    return has_ended ? at : 0;
}

static bool find_records(Context *cx, Chunk *chunk) {
    const char *text = chunk->text.items;
    size_t size = chunk->text.count;
    Syntax syntax = chunk->part->syntax;
    char line_end = memchr(text, '\n', size) ? '\n' : '\r';
    for (size_t at = 0, end; at < size; at = end) {
        if (syntax == SYNTAX_JSON_LINES) {
            const char *found = memchr(text + at, line_end, size - at);
            end = found ? (size_t)(found - text) + 1 : size;
        } else {
            end = json_record_end(text, at, size, &(JsonState){0});
            if (!end) end = size;
        }
        TextScan record = scan_trimmed(text + at, end - at - (syntax != SYNTAX_JSON_LINES && text[end - 1] == ','));
        if (syntax == SYNTAX_JSON_ARRAY && scan_left(&record) == 1) scan_char(&record, ']');
        if (!scan_left(&record)) continue;
        TRY(vec_push(cx, &chunk->rows, (Extent){(uint32_t)(record.at - text), (uint32_t)(record.end - text)}));
    }
    return true;
}

/* The text is padded, and what follows a value is no digit. */
ALWAYS_INLINE const char *skip_digits(const char *text) {
    uint64_t others;
    while (!(others = word_non_digits(word_load(text) ^ EACH_BYTE('0')))) text += 8;
    return text + __builtin_ctzll(others) / 8;
}

ALWAYS_INLINE bool is_number(const char *text, size_t length) {
    const char *digits = text + (*text == '-'), *at = skip_digits(digits);
    TRY(at > digits && (*digits != '0' || at == digits + 1));
    if (*at == '.' && is_digit(at[1])) at = skip_digits(at + 1);
    if (at < text + length && to_lower(*at) == 'e') {
        digits = at + 1 + (at[1] == '+' || at[1] == '-');
        TRY((at = skip_digits(digits)) > digits);
    }
    return at == text + length;
}

/* Python writes the last three, and they can mean only one thing. */
static bool is_literal_word(const char *text, size_t length) {
    static const char *const WORDS[] = {"null", "true", "false", "NaN", "Infinity", "-Infinity"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
        if (length == strlen(WORDS[i]) && memcmp(text, WORDS[i], length) == 0) return true;
    }
    return false;
}

static JsonFault parse_record(Chunk *chunk, Extent extent, size_t *count) {
    *count = mem_size(chunk->members) / sizeof(JsonMember);
    JsonFault fault = shim_json_record_parse(chunk->json, chunk->text.items + extent.start, extent.end - extent.start,
                                             chunk->members, count);
    for (size_t i = 0; !fault && i < *count; i++) {
        const JsonMember *member = &chunk->members[i];
        if (*member->raw == '"' || *member->raw == '{' || *member->raw == '[') continue;
        if (!is_number(member->raw, member->raw_length) && !is_literal_word(member->raw, member->raw_length)) {
            return JSON_MALFORMED;
        }
    }
    return fault;
}

/* Sets *count to SIZE_MAX for a bad row. */
static bool read_record(Context *cx, Chunk *chunk, Extent extent, size_t *count) {
    JsonFault fault;
    while ((fault = parse_record(chunk, extent, count)) == JSON_TOO_WIDE && *count < COLUMN_LIMIT) {
        size_t room = MIN(4 * *count + 16, COLUMN_LIMIT);
        TRY(mem_grow(cx, &chunk->guesses, room));
        mem_free(chunk->members);
        TRY(chunk->members = mem_alloc(cx, room * sizeof(JsonMember)));
    }
    if (!fault) return true;
    if (fault == JSON_NO_MEMORY) FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    *count = SIZE_MAX;
    if (fault == JSON_NOT_UTF8) return chunk_reject_encoding(chunk, extent);
    Excerpt row = excerpt(chunk->text.items + extent.start, extent.end - extent.start);
    return chunk_reject(chunk, extent, FAULTS[fault].hint, arena_printf(cx, "%s: %s", FAULTS[fault].reason, row.text));
}

/* The i-th key is mostly that of the row before. */
ALWAYS_INLINE uint32_t find_key(Chunk *chunk, const NameTable *keys, size_t i, bool any_case) {
    const JsonMember *member = &chunk->members[i];
    uint32_t guess = chunk->guesses[i];
    if (guess < keys->names.count && keys->names.items[guess].length == member->key_length &&
        memcmp(keys->names.items[guess].text, member->key, member->key_length) == 0) {
        return guess;
    }
    return chunk->guesses[i] = name_table_find(keys, member->key, member->key_length, any_case);
}

ALWAYS_INLINE Cell cell_of(const JsonMember *member, bool as_json) {
    char first = *member->raw;
    if (first == '"' && !as_json) return (Cell){member->text, member->text_length, CELL_STRING};
    if (first == 'n') return (Cell){member->raw, 0, CELL_NULL};
    return (Cell){member->raw, member->raw_length, first == '{' || first == '[' ? CELL_NESTED : CELL_LITERAL};
}

/* Makes the cell outlast the parser's next record. A nested value loses its layout, so equal values are equal text. */
static bool copy_cell(Context *cx, Cell *cell) {
    char *copy = arena_bytes(cx, cx->arena, cell->length + TEXT_PADDING);
    TRY(copy);
    if (cell->kind == CELL_NESTED) {
        cell->length = (uint32_t)shim_json_minify(cell->text, cell->length, copy);
    } else {
        memcpy(copy, cell->text, cell->length);
    }
    memset(copy + cell->length, 0, TEXT_PADDING);
    cell->text = copy;
    return true;
}

static bool is_stated_null(const Cell *cell, const FileOptions *options) {
    return options->has_null && cell->length == strlen(options->null) &&
           memcmp(cell->text, options->null, cell->length) == 0;
}

static bool survey_record(Context *cx, Chunk *chunk, Extent extent, size_t count) {
    const Pass *pass = chunk->pass;
    bool is_declared = pass->declared.count;
    for (size_t i = 0; i < count; i++) {
        uint32_t key = find_key(chunk, is_declared ? pass->keys : &chunk->keys, i, is_declared);
        if (key == NAME_NONE) {
            if (is_declared || chunk->evidence.count > COLUMN_LIMIT) continue;
            key = (uint32_t)chunk->evidence.count;
            TRY(name_table_add(cx, &chunk->keys, chunk->members[i].key, chunk->members[i].key_length));
            TRY(vec_push(cx, &chunk->evidence, evidence_start(TYPE(NULL), pass->options)));
        }
        Cell cell = cell_of(&chunk->members[i], false);
        if (!is_stated_null(&cell, pass->options)) chunk_observe(chunk, &chunk->evidence.items[key], &cell, extent);
    }
    return true;
}

static bool reject_key(Context *cx, Chunk *chunk, Extent extent, const JsonMember *member) {
    return chunk_reject(chunk, extent, "declare the columns, as in CREATE STREAM s (ts TIMESTAMP, …)",
                        arena_printf(cx, "the key \"%s\" is not among those of the first rows",
                                     excerpt(member->key, member->key_length).text));
}

/* `cells` is this row's cell of the first column; that of the next lies `stride` further. */
static bool file_record(Context *cx, Chunk *chunk, Extent extent, size_t count, Cell *cells, size_t stride,
                        bool *is_good) {
    const Pass *pass = chunk->pass;
    for (size_t position = 0; position < pass->count; position++)
        cells[position * stride] = (Cell){chunk->text.items, 0, CELL_NULL};
    for (size_t i = 0; i < count; i++) {
        uint32_t column = find_key(chunk, pass->keys, i, pass->declared.count);
        if (UNLIKELY(column == NAME_NONE)) {
            chunk->must_widen |= pass->may_widen && !pass->declared.count;
            *is_good = !pass->refuses_new_keys;
            if (*is_good) continue;
            return reject_key(cx, chunk, extent, &chunk->members[i]);
        }
        if (pass->positions[column] == NAME_NONE) continue;
        Cell *cell = &cells[pass->positions[column] * stride];
        TypeId type = pass->schema.fields[column].type.id;
        const JsonMember *member = &chunk->members[i];
        *cell = cell_of(member, type == TYPE_JSON);
        if (cell->kind == CELL_NESTED || (cell->kind == CELL_STRING && cell->text != member->raw + 1)) {
            TRY(copy_cell(cx, cell));
        }
        if (UNLIKELY(is_stated_null(cell, pass->options))) *cell = (Cell){cell->text, 0, CELL_NULL};
        if (UNLIKELY(cell->kind == CELL_NESTED) && type == TYPE_TEXT)
            chunk->must_widen |= pass->may_widen && !pass->declared.count;
    }
    return true;
}

bool json_read_chunk(Context *cx, Chunk *chunk) {
    const Pass *pass = chunk->pass;
    if (!chunk->json) chunk->json = shim_json_record_parser_new(JSON_DEPTH_LIMIT);
    if (!chunk->json) FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    TRY(find_records(cx, chunk));
    size_t records = chunk->rows.count;
    if (pass->is_survey) {
        for (size_t i = 0; i < pass->declared.count; i++) {
            TRY(vec_push(cx, &chunk->evidence, evidence_start(pass->declared.fields[i].type, pass->options)));
        }
    } else {
        TRY(vec_reserve(cx, &chunk->cells, records * pass->count + 1));
    }
    chunk->rows.count = 0;
    for (size_t record = 0; record < records && !chunk->must_widen; record++) {
        Extent extent = chunk->rows.items[record];
        size_t count;
        TRY(read_record(cx, chunk, extent, &count));
        if (count == SIZE_MAX) continue;
        bool is_good = true;
        TRY(pass->is_survey
                ? survey_record(cx, chunk, extent, count)
                : file_record(cx, chunk, extent, count, chunk->cells.items + chunk->rows.count, records, &is_good));
        if (is_good) chunk->rows.items[chunk->rows.count++] = extent;
    }
    if (pass->is_survey || chunk->must_widen) return true;
    TRY(chunk_start_batch(cx, chunk));
    for (size_t position = 0; position < pass->count; position++) {
        if (pass->schema.fields[pass->columns[position]].is_hidden) continue;
        TRY(chunk_decode_column(cx, chunk, position, chunk->cells.items + position * records));
    }
    return true;
}
