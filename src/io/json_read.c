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

/* Sets *is_good, and makes it a bad row if it is not. */
static bool read_record(Context *cx, Chunk *chunk, Extent extent, bool *is_good) {
    const char *text = chunk->text.items + extent.start;
    JsonFault fault;
    TRY(json_object_read(cx, &chunk->object, text, extent.end - extent.start, &fault));
    *is_good = fault == JSON_FINE;
    if (*is_good) return true;
    if (fault == JSON_NOT_UTF8) return chunk_reject_encoding(chunk, extent);
    Excerpt row = excerpt(text, extent.end - extent.start);
    return chunk_reject(chunk, extent, FAULTS[fault].hint, arena_printf(cx, "%s: %s", FAULTS[fault].reason, row.text));
}

/* Sets chunk->member_keys, which mostly are those of the row before. */
static bool find_keys(Context *cx, Chunk *chunk, const NameTable *keys) {
    const JsonObject *object = &chunk->object;
    if (object->has_same_keys) return true;
    TRY(mem_grow(cx, &chunk->member_keys, object->count));
    for (size_t i = 0; i < object->count; i++) {
        const JsonMember *member = &object->members[i];
        uint32_t *key = &chunk->member_keys[i];
        if (*key >= keys->names.count || keys->names.items[*key].length != member->key_length ||
            memcmp(keys->names.items[*key].text, member->key, member->key_length) != 0) {
            *key = name_table_find(keys, member->key, member->key_length, chunk->pass->declared.count);
        }
    }
    return true;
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

static bool add_key(Context *cx, Chunk *chunk, const JsonMember *member, uint32_t *key) {
    /* A key may occur twice in one row. One key past the limit is enough to have the file refused. */
    *key = name_table_find(&chunk->keys, member->key, member->key_length, false);
    if (*key != NAME_NONE || chunk->evidence.count > COLUMN_LIMIT) return true;
    *key = (uint32_t)chunk->evidence.count;
    return name_table_add(cx, &chunk->keys, member->key, member->key_length) &&
           vec_push(cx, &chunk->evidence, evidence_start(TYPE(NULL), chunk->pass->options));
}

static bool survey_record(Context *cx, Chunk *chunk, Extent extent) {
    const Pass *pass = chunk->pass;
    TRY(find_keys(cx, chunk, pass->declared.count ? pass->keys : &chunk->keys));
    for (size_t i = 0; i < chunk->object.count; i++) {
        const JsonMember *member = &chunk->object.members[i];
        uint32_t *key = &chunk->member_keys[i];
        if (*key == NAME_NONE && !pass->declared.count) TRY(add_key(cx, chunk, member, key));
        Cell cell = cell_of(member, false);
        if (*key == NAME_NONE || is_stated_null(&cell, pass->options)) continue;
        chunk_observe(chunk, &chunk->evidence.items[*key], &cell, extent);
    }
    return true;
}

static bool reject_key(Context *cx, Chunk *chunk, Extent extent, const JsonMember *member) {
    return chunk_reject(chunk, extent, "declare the columns, as in CREATE STREAM s (ts TIMESTAMP, …)",
                        arena_printf(cx, "the key \"%s\" is not among those of the first rows",
                                     excerpt(member->key, member->key_length).text));
}

/* Works out where the members of rows with these keys go. */
static bool plan_routes(Context *cx, Chunk *chunk, Extent extent, size_t stride, bool *is_good) {
    const Pass *pass = chunk->pass;
    TRY(find_keys(cx, chunk, pass->keys));
    chunk->routes.count = 0;
    for (uint32_t i = 0; i < chunk->object.count; i++) {
        uint32_t column = chunk->member_keys[i];
        if (column == NAME_NONE) {
            chunk->must_widen |= pass->may_widen && !pass->declared.count;
            *is_good = !pass->refuses_new_keys;
            if (*is_good) continue;
            json_object_forget(&chunk->object);
            return reject_key(cx, chunk, extent, &chunk->object.members[i]);
        }
        if (pass->positions[column] == NAME_NONE) continue;
        Route route = {pass->positions[column] * stride, i, pass->schema.fields[column].type.id == TYPE_JSON};
        TRY(vec_push(cx, &chunk->routes, route));
    }
    return true;
}

/* For a cell that may be nested, escaped or the stated spelling of NULL. */
static bool finish_cell(Context *cx, Chunk *chunk, const Route *route, Cell *cell) {
    const Pass *pass = chunk->pass;
    bool is_nested = cell->kind == CELL_NESTED;
    chunk->must_widen |= is_nested && !route->is_json && pass->may_widen && !pass->declared.count;
    if (is_nested || (cell->kind == CELL_STRING && cell->text != chunk->object.members[route->member].raw + 1)) {
        TRY(copy_cell(cx, cell));
    }
    if (is_stated_null(cell, pass->options)) *cell = (Cell){cell->text, 0, CELL_NULL};
    return true;
}

/* Fills the next row's cells. Those of one column are adjacent, and the next column's lie `stride` further. */
static bool file_record(Context *cx, Chunk *chunk, Extent extent, size_t stride, bool *is_good) {
    if (!chunk->object.has_same_keys) TRY(plan_routes(cx, chunk, extent, stride, is_good));
    if (!*is_good) return true;
    const JsonMember *members = chunk->object.members;
    Cell *cells = chunk->cells.items + chunk->rows.count;
    bool is_plain = chunk->object.is_flat && !chunk->pass->options->has_null;
    for (const Route *route = chunk->routes.items; route != chunk->routes.items + chunk->routes.count; route++) {
        cells[route->cell] = cell_of(&members[route->member], route->is_json);
        if (!is_plain) TRY(finish_cell(cx, chunk, route, &cells[route->cell]));
    }
    return true;
}

/* A key that a row lacks is NULL. */
static bool clear_cells(Context *cx, Chunk *chunk, size_t count) {
    TRY(vec_reserve(cx, &chunk->cells, count + 1) && vec_reserve(cx, &chunk->routes, 1));
    Cell *cells = chunk->cells.items, null = {chunk->text.items, 0, CELL_NULL};
    for (size_t i = 0; i < count; i++) cells[i] = null;
    return true;
}

bool json_read_chunk(Context *cx, Chunk *chunk) {
    const Pass *pass = chunk->pass;
    TRY(find_records(cx, chunk));
    json_object_restart(&chunk->object, shim_is_utf8(chunk->text.items, chunk->text.count));
    size_t records = chunk_rows_to_read(chunk, chunk->rows.count);
    for (size_t i = 0; pass->is_survey && i < pass->declared.count; i++) {
        TRY(vec_push(cx, &chunk->evidence, evidence_start(pass->declared.fields[i].type, pass->options)));
    }
    if (!pass->is_survey) TRY(clear_cells(cx, chunk, records * pass->count));
    chunk->rows.count = 0;
    for (size_t record = 0; record < records && !chunk->must_widen; record++) {
        Extent extent = chunk->rows.items[record];
        bool is_good;
        TRY(read_record(cx, chunk, extent, &is_good));
        if (!is_good) continue;
        TRY(pass->is_survey ? survey_record(cx, chunk, extent) : file_record(cx, chunk, extent, records, &is_good));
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
