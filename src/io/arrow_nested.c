/* The children of a nested array are read as columns and written as JSON Lines, whose lines are then put together. */
#include "io/arrow_nested.h"

#include <stdlib.h>

#include "io/row_format.h"

enum { DEPTH_LIMIT = 64 };

struct ArrowNesting {
    bool is_list;
    bool is_view;        /* each list has a size of its own, and its items may lie anywhere */
    size_t offset_width; /* of a list; 0 where each has `list_size` items */
    size_t list_size;
    Schema schema;
    ArrowField *children;
};

static bool read_shape(const char *format, ArrowNesting *nesting) {
    bool is_fixed = strncmp(format, "+w:", 3) == 0;
    if (is_fixed) nesting->list_size = strtoul(format + 3, NULL, 10);
    nesting->is_view = strncmp(format, "+v", 2) == 0;
    const char *letter = *format == '+' ? format + 1 + nesting->is_view : "";
    if (strcmp(letter, "l") == 0 || strcmp(letter, "m") == 0) nesting->offset_width = sizeof(int32_t);
    if (strcmp(letter, "L") == 0) nesting->offset_width = sizeof(int64_t);
    nesting->is_list = is_fixed || nesting->offset_width;
    return nesting->is_list || strcmp(format, "+s") == 0;
}

static bool describe(Context *cx, const struct ArrowSchema *schema, size_t depth, ArrowField *field) {
    ArrowNesting shape = {0};
    *field = arrow_field(schema);
    size_t count = (size_t)schema->n_children;
    if (!read_shape(schema->format, &shape) || count == 0 || depth == DEPTH_LIMIT) return true;
    shape.schema = (Schema){NEW_ARRAY(cx, Field, count), count};
    shape.children = NEW_ARRAY(cx, ArrowField, count);
    TRY(shape.schema.fields && shape.children && (field->nesting = NEW(cx, ArrowNesting)));
    for (size_t i = 0; i < count; i++) {
        const char *name = shape.is_list || !schema->children[i]->name ? "" : schema->children[i]->name;
        TRY(describe(cx, schema->children[i], depth + 1, &shape.children[i]));
        shape.schema.fields[i] = (Field){.name = arena_string(cx, name, strlen(name)), .type = shape.children[i].type};
        TRY(shape.schema.fields[i].name);
    }
    *field->nesting = shape;
    field->type = TYPE(JSON);
    return true;
}

bool arrow_describe(Context *cx, const struct ArrowSchema *schema, ArrowField *field) {
    return describe(cx, schema, 0, field);
}

static size_t number_at(const ArrowNesting *nesting, const void *buffer, size_t at) {
    const char *number = (const char *)buffer + at * nesting->offset_width;
    uint32_t narrow;
    size_t wide;
    if (nesting->offset_width == sizeof narrow) return *(uint32_t *)memcpy(&narrow, number, sizeof narrow);
    return *(size_t *)memcpy(&wide, number, sizeof wide);
}

/* Where the children of a row start. */
static size_t child_start(const ArrowNesting *nesting, const struct ArrowArray *array, size_t row) {
    size_t at = (size_t)array->offset + row;
    if (!nesting->offset_width) return nesting->is_list ? at * nesting->list_size : at;
    return number_at(nesting, array->buffers[1], at);
}

static size_t child_count(const ArrowNesting *nesting, const struct ArrowArray *array, size_t row) {
    if (nesting->is_view) return number_at(nesting, array->buffers[2], (size_t)array->offset + row);
    return child_start(nesting, array, row + 1) - child_start(nesting, array, row);
}

static bool write_children(Context *cx, const ArrowNesting *nesting, const struct ArrowArray *array, size_t first,
                           size_t count, Column *holder, Bytes *lines) {
    if (count == 0) return true;
    AUTO_BATCH Batch *batch = batch_new(cx, nesting->schema.count, count);
    TRY(batch);
    for (size_t i = 0; i < batch->width; i++) {
        TRY(batch->columns[i] = arrow_read(cx, &nesting->children[i], array->children[i], first, count, holder));
    }
    RowFormat *format = row_format_new(cx, nesting->schema, &(FileOptions){.format = FILE_FORMAT_JSONL});
    TRY(format);
    bool is_written = row_format_rows(cx, format, batch, lines);
    row_format_free(format);
    return is_written;
}

/* Appends the next `count` lines as one value, and steps past them. A list's lines are {"":item}. */
static bool join_lines(Context *cx, const ArrowNesting *nesting, const Bytes *lines, size_t *at, size_t count,
                       Bytes *out) {
    size_t before = nesting->is_list ? strlen("{\"\":") : 0, after = nesting->is_list ? strlen("}") : 0;
    if (nesting->is_list) TRY(bytes_append(cx, out, "[", 1));
    for (size_t i = 0; i < count; i++) {
        const char *line = lines->items + *at;
        size_t length = (size_t)((const char *)memchr(line, '\n', lines->count - *at) - line);
        if (i) TRY(bytes_append(cx, out, ",", 1));
        TRY(bytes_append(cx, out, line + before, length - before - after));
        *at += length + 1;
    }
    return !nesting->is_list || bytes_append(cx, out, "]", 1);
}

Column *arrow_read(Context *cx, const ArrowField *field, const struct ArrowArray *array, size_t first, size_t count,
                   Column *holder) {
    const ArrowNesting *nesting = field->nesting;
    if (!nesting) return arrow_column(cx, field, array, first, count, holder);
    AUTO_VEC Bytes lines = {0};
    AUTO_VEC Bytes value = {0};
    TRY(vec_reserve(cx, &lines, 1));
    /* The children of neighbouring rows mostly lie side by side, and are then written together. */
    for (size_t row = first; row < first + count;) {
        size_t start = child_start(nesting, array, row), end = start;
        while (row < first + count && child_start(nesting, array, row) == end)
            end += child_count(nesting, array, row++);
        TRY(write_children(cx, nesting, array, start, end - start, holder, &lines));
    }
    AUTO_COLUMN Column *column = column_new(cx, TYPE(JSON), count);
    TRY(column);
    for (size_t row = 0, at = 0; row < count; row++) {
        value.count = 0;
        TRY(join_lines(cx, nesting, &lines, &at, child_count(nesting, array, first + row), &value));
        TRY(column_set_text(cx, column, row, value.items, value.count));
        if (arrow_is_null(array, first + row)) column_set_null(column, row);
    }
    return MOVE(column);
}
