/* Each export is one allocation. Arrow lets a child be moved out of its parent and released later, so every struct
 * in it counts as a reference. */
#include "io/arrow_export.h"

#include <stdatomic.h>
#include <stdio.h>

#include "io/arrow_column.h"

enum { ALIGNMENT = 64, FORMAT_SIZE = 16 };

typedef struct ExportType {
    const char *format;
    size_t width; /* of a value or an offset; 0 for bits */
} ExportType;

static const ExportType export_types[] = {
    [TYPE_NULL] = {"n", 0},         [TYPE_BOOLEAN] = {"b", 0},    [TYPE_TINYINT] = {"c", 1}, [TYPE_SMALLINT] = {"s", 2},
    [TYPE_INTEGER] = {"i", 4},      [TYPE_BIGINT] = {"l", 8},     [TYPE_REAL] = {"f", 4},    [TYPE_DOUBLE] = {"g", 8},
    [TYPE_DECIMAL] = {"d:", 16},    [TYPE_TEXT] = {"u", 4},       [TYPE_DATE] = {"tdD", 4},  [TYPE_TIME] = {"ttn", 8},
    [TYPE_TIMESTAMP] = {"tsn:", 8}, [TYPE_INTERVAL] = {"tDn", 8}, [TYPE_JSON] = {"u", 4},
};

typedef struct Export {
    _Atomic size_t references;
    char *next;
} Export;

static size_t aligned(size_t size) {
    return (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
}

/* `size` is the sum of the aligned sizes that will be carved. */
static Export *export_new(Context *cx, size_t size, size_t references) {
    Export *export = mem_alloc(cx, sizeof *export + ALIGNMENT + size);
    TRY(export);
    char *start = (char *)(export + 1);
    *export = (Export){references, start + (-(uintptr_t)start & (ALIGNMENT - 1))};
    return export;
}

static void *carve(Export *export, size_t size) {
    char *start = export->next;
    export->next += aligned(size);
    return start;
}

static void export_release(Export *export) {
    if (atomic_fetch_sub(&export->references, 1) == 1) mem_free(export);
}

/* ---- Schemas ---- */

static void release_schema(struct ArrowSchema *schema) {
    for (int64_t i = 0; i < schema->n_children; i++) {
        if (schema->children[i]->release) schema->children[i]->release(schema->children[i]);
    }
    schema->release = NULL;
    export_release(schema->private_data);
}

static struct ArrowSchema *export_field(Export *export, const Field *field) {
    size_t name_size = strlen(field->name) + 1;
    struct ArrowSchema *schema = carve(export, sizeof *schema);
    char *format = carve(export, FORMAT_SIZE);
    (void)snprintf(format, FORMAT_SIZE, "d:%d,%d", field->type.precision, field->type.scale);
    *schema = (struct ArrowSchema){
        .format = field->type.id == TYPE_DECIMAL ? format : export_types[field->type.id].format,
        .name = memcpy(carve(export, name_size), field->name, name_size),
        .flags = ARROW_FLAG_NULLABLE,
        .release = release_schema,
        .private_data = export,
    };
    return schema;
}

bool arrow_export_schema(Context *cx, Schema schema, struct ArrowSchema *out) {
    size_t size = aligned(schema.count * sizeof(void *));
    for (size_t i = 0; i < schema.count; i++) {
        size += aligned(sizeof *out) + aligned(FORMAT_SIZE) + aligned(strlen(schema.fields[i].name) + 1);
    }
    Export *export = export_new(cx, size, schema.count + 1);
    TRY(export);
    struct ArrowSchema **children = carve(export, schema.count * sizeof(void *));
    for (size_t i = 0; i < schema.count; i++) children[i] = export_field(export, &schema.fields[i]);
    *out = (struct ArrowSchema){.format = "+s",
                                .name = "",
                                .n_children = (int64_t)schema.count,
                                .children = children,
                                .release = release_schema,
                                .private_data = export};
    return true;
}

/* ---- Arrays ---- */

typedef struct ColumnParts {
    Batch *const *batches;
    size_t rows, index;
} ColumnParts;

/* `column` is each batch's in turn, and `at` the place of its first row. */
#define FOR_EACH_PART(column, parts)                                                                                   \
    for (size_t part_ = 0, at = 0; at < (parts)->rows; at += (parts)->batches[part_++]->count)                         \
        for (const Column *column = (parts)->batches[part_]->columns[(parts)->index]; column; column = NULL)

typedef struct ExportedColumn {
    struct ArrowArray array;
    const void *buffers[3];
    Export *export;
    Column *holder; /* of values that are shared */
} ExportedColumn;

static void release_array(struct ArrowArray *array) {
    for (int64_t i = 0; i < array->n_children; i++) {
        if (array->children[i]->release) array->children[i]->release(array->children[i]);
    }
    array->release = NULL;
    export_release(array->private_data);
}

static void release_column(struct ArrowArray *array) {
    const ExportedColumn *column = array->private_data;
    array->release = NULL;
    column_release(column->holder);
    export_release(column->export);
}

/* What keeps a column's values alive, if it holds little else. */
static Column *holder_of(const Column *column) {
    Column *whole = column_whole(column);
    bool is_most = whole->null_space && 2 * column->length >= whole->length && column->length >= BATCH_ROWS;
    return whole->is_slab || is_most ? whole : arrow_holder_of(column);
}

/* Values that lie side by side in one holder go out without a copy, and then no longer count against the budget. */
static Column *shared_holder(Type type, const ColumnParts *parts) {
    const Column *first = parts->batches[0]->columns[parts->index];
    Column *holder = holder_of(first);
    size_t width = type_width(type);
    if (!holder || export_types[type.id].width != width) return NULL;
    FOR_EACH_PART(column, parts) {
        if (holder_of(column) != holder || column->values != (char *)first->values + at * width) return NULL;
    }
    return holder;
}

/* The same for text that comes straight from an array of strings. */
static ArrowTexts shared_texts(const ColumnParts *parts) {
    ArrowTexts first = arrow_texts_of(parts->batches[0]->columns[parts->index]);
    FOR_EACH_PART(column, parts) {
        ArrowTexts own = arrow_texts_of(column);
        if (!first.offsets || own.holder != first.holder || own.bytes != first.bytes ||
            own.offsets != first.offsets + at)
            return (ArrowTexts){0};
    }
    return first;
}

static size_t bitmap_size(size_t rows) {
    return (rows + 7) / 8;
}

static size_t values_size(Type type, size_t rows) {
    size_t width = export_types[type.id].width;
    return width ? (rows + 1) * width : bitmap_size(rows);
}

static size_t text_size(const ColumnParts *parts) {
    size_t size = 0;
    FOR_EACH_PART(column, parts) {
        for (size_t row = 0; row < column->length; row++)
            size += column_is_null(column, row) ? 0 : column->texts[row].length;
    }
    return size;
}

static bool has_months(const ColumnParts *parts) {
    FOR_EACH_PART(column, parts) {
        for (size_t row = 0; row < column->length; row++) {
            if (column->intervals[row].months && !column_is_null(column, row)) return true;
        }
    }
    return false;
}

/* Adds the room that a column needs to *size, if Arrow can hold it. */
static bool measure(Context *cx, const Field *field, const ColumnParts *parts, size_t *size) {
    /* Short text is copied whole, with what follows it. */
    bool copies_text = type_storage(field->type) == STORAGE_TEXT && !shared_texts(parts).offsets;
    size_t text = copies_text ? text_size(parts) + TEXT_INLINE : 0;
    if (text > INT32_MAX) {
        FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, "make batches smaller with SET batch_size = 16",
                  "column \"%s\" has over 2 GiB of text in one Arrow batch", field->name);
    }
    if (field->type.id == TYPE_INTERVAL && has_months(parts)) {
        FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, "cast the column to TEXT",
                  "column \"%s\" has an interval of months, which an Arrow duration cannot hold", field->name);
    }
    *size += aligned(sizeof(ExportedColumn)) + aligned(bitmap_size(parts->rows)) + aligned(text);
    if (!shared_holder(field->type, parts)) *size += aligned(values_size(field->type, parts->rows));
    return true;
}

/* Returns the number of NULLs, and leaves `bits` unset if there is none. */
static size_t write_validity(const ColumnParts *parts, uint8_t *bits) {
    size_t nulls = 0;
    bool is_set = false;
    FOR_EACH_PART(column, parts) {
        if (!column->nulls) continue;
        if (!is_set) memset(bits, 0xff, bitmap_size(parts->rows));
        is_set = true;
        const uint8_t *flags = column->nulls;
        for (size_t row = 0, count = column->length; row < count;) {
            uint64_t eight = flags[row];
            size_t taken = (at + row) % 8 || count - row < 8 ? 1 : 8;
            if (taken == 8) memcpy(&eight, flags + row, sizeof eight);
            /* The top byte of one product has a bit of each flag, and that of the other their sum. */
            bits[(at + row) / 8] ^= (uint8_t)(eight * UINT64_C(0x0102040810204080) >> 56 << (at + row) % 8);
            nulls += eight * UINT64_C(0x0101010101010101) >> 56;
            row += taken;
        }
    }
    return nulls;
}

#define NARROW(To, value)                                                                                              \
    for (size_t row = 0; row < count; row++) ((To *)values)[at + row] = (To)(value)

static void write_values(const Column *column, Type type, void *restrict values, size_t at) {
    size_t count = column->length, width = export_types[type.id].width;
    const int64_t *ints = column->ints;
    switch (type.id) {
    case TYPE_BOOLEAN:
        for (size_t row = 0; row < count; row++)
            ((uint8_t *)values)[(at + row) / 8] |= (ints[row] != 0) << ((at + row) % 8);
        break;
    case TYPE_TINYINT: NARROW(int8_t, ints[row]); break;
    case TYPE_SMALLINT: NARROW(int16_t, ints[row]); break;
    case TYPE_INTEGER:
    case TYPE_DATE: NARROW(int32_t, ints[row]); break;
    case TYPE_REAL: NARROW(float, column->doubles[row]); break;
    case TYPE_INTERVAL: NARROW(int64_t, column->intervals[row].ticks); break;
    default: memcpy((char *)values + at * width, column->values, count * width);
    }
}

static const char *write_texts(Export *export, const ColumnParts *parts, int32_t *restrict offsets, Column **holder) {
    ArrowTexts shared = shared_texts(parts);
    if (shared.offsets) {
        for (size_t row = 0; row <= parts->rows; row++) offsets[row] = shared.offsets[row] - shared.offsets[0];
        *holder = column_retain(shared.holder);
        return shared.bytes + shared.offsets[0];
    }
    char *bytes = export->next;
    int32_t size = offsets[0] = 0;
    FOR_EACH_PART(column, parts) {
        for (size_t row = 0; row < column->length; row++) {
            const Text *text = &column->texts[row];
            uint32_t length = column_is_null(column, row) ? 0 : text->length;
            if (length > TEXT_INLINE) {
                long_bytes_copy(bytes + size, text->pointer, length);
            } else {
                memcpy(bytes + size, text->bytes, TEXT_INLINE);
            }
            offsets[at + row + 1] = size += (int32_t)length;
        }
    }
    return carve(export, (size_t)size + TEXT_INLINE);
}

static struct ArrowArray *export_column(Export *export, Type type, const ColumnParts *parts) {
    ExportedColumn *out = carve(export, sizeof *out);
    int64_t rows = (int64_t)parts->rows;
    *out = (ExportedColumn){.array = {.length = rows,
                                      .null_count = rows,
                                      .buffers = out->buffers,
                                      .release = release_column,
                                      .private_data = out},
                            .export = export,
                            .holder = column_retain(shared_holder(type, parts))};
    if (type.id == TYPE_NULL) return &out->array;
    uint8_t *validity = carve(export, bitmap_size(parts->rows));
    void *values =
        out->holder ? parts->batches[0]->columns[parts->index]->values : carve(export, values_size(type, parts->rows));
    out->array.null_count = (int64_t)write_validity(parts, validity);
    out->buffers[out->array.n_buffers++] = out->array.null_count ? validity : NULL;
    out->buffers[out->array.n_buffers++] = values;
    if (out->holder && out->holder->null_space && !atomic_exchange(&out->holder->is_forgiven, true))
        mem_forgive(out->holder);
    if (out->holder) return &out->array;
    if (type_storage(type) == STORAGE_TEXT) {
        out->buffers[out->array.n_buffers++] = write_texts(export, parts, values, &out->holder);
        return &out->array;
    }
    if (type.id == TYPE_BOOLEAN) memset(values, 0, bitmap_size(parts->rows));
    FOR_EACH_PART(column, parts) {
        write_values(column, type, values, at);
    }
    return &out->array;
}

bool arrow_export_rows(Context *cx, Schema schema, Batch *const *batches, size_t count, struct ArrowArray *out) {
    ColumnParts parts = {.batches = batches};
    for (size_t i = 0; i < count; i++) parts.rows += batches[i]->count;
    size_t size = aligned(schema.count * sizeof(void *)) + aligned(sizeof(void *));
    for (parts.index = 0; parts.index < schema.count; parts.index++) {
        TRY(measure(cx, &schema.fields[parts.index], &parts, &size));
    }
    Export *export = export_new(cx, size, schema.count + 1);
    TRY(export);
    struct ArrowArray **children = carve(export, schema.count * sizeof(void *));
    const void **buffers = carve(export, sizeof(void *));
    buffers[0] = NULL;
    for (parts.index = 0; parts.index < schema.count; parts.index++) {
        children[parts.index] = export_column(export, schema.fields[parts.index].type, &parts);
    }
    *out = (struct ArrowArray){.length = (int64_t)parts.rows,
                               .n_buffers = 1,
                               .buffers = buffers,
                               .n_children = (int64_t)schema.count,
                               .children = children,
                               .release = release_array,
                               .private_data = export};
    return true;
}
