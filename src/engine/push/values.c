/* Rows that a C caller pushes, as values or as an Arrow batch. */

#include "column/parse.h"
#include "engine/input/conform.h"
#include "engine/push/push.h"
#include "engine/statement/change.h"

/* ---- Rows of values ---- */

/* The general way, which also words the error. */
static bool cast_cell(Context *cx, const Field *field, Column *column, size_t row, Type type, const Value *value) {
    CLEANUP(arena_free) Arena scratch = {0};
    USE_ARENA(cx, &scratch);
    CLEANUP(conformer_free) Conformer conformer = {0};
    Schema given = {&(Field){.name = field->name, .type = type}, 1}, target = {(Field *)field, 1};
    TRY(conformer_init(cx, &conformer, given, target, &(ptrdiff_t){0}, (Span){0}));
    AUTO_BATCH Batch *one = batch_new(cx, 1, 1);
    TRY(one);
    TRY(one->columns[0] = column_repeat(cx, type, value, 1));
    AUTO_BATCH Batch *cast = conformer_run(cx, &conformer, one);
    return cast && column_copy(cx, column, row, cast->columns[0], 1);
}

static bool fill_cell(Context *cx, const Field *field, Column *column, size_t row, const WeirValue *given) {
    if (given->type == WEIR_TYPE_NULL || (given->type == WEIR_TYPE_TEXT && !given->text)) {
        column_set_null(column, row);
        return true;
    }
    Value value, parsed;
    TRY(read_given_value(cx, given, &value));
    TypeId from = (TypeId)given->type, to = field->type.id;
    bool fits = from == TYPE_BIGINT && to == TYPE_INTEGER && value.integer == (int32_t)value.integer;
    if (from == to || fits) return set_cell(cx, column, row, &value);
    if (from == TYPE_BIGINT && to == TYPE_DOUBLE)
        return set_cell(cx, column, row, &(Value){.real = (double)value.integer});
    if (from == TYPE_TEXT && to != TYPE_JSON && value_parse(field->type, given->text, value.text.length, &parsed)) {
        return set_cell(cx, column, row, &parsed);
    }
    return cast_cell(cx, field, column, row, (Type){.id = from}, &value);
}

static bool push_rows(Context *cx, WeirConnection *connection, const char *name, const WeirValue *values, size_t count,
                      size_t width) {
    Relation *relation = writable_relation(cx, connection, NULL, (AstName){.text = name});
    TRY(relation);
    const Field *fields = relation->schema.fields;
    if (width != relation->schema.count) {
        FAIL(cx, WEIR_ERROR_USAGE, "\"%s\" has %zu columns, and the pushed rows have %zu", name, relation->schema.count,
             width);
    }
    AUTO_BATCH Batch *batch = batch_new(cx, width, count);
    TRY(batch);
    for (size_t i = 0; i < width; i++) {
        TRY(batch->columns[i] = column_new(cx, fields[i].type, count));
        for (size_t row = 0; row < count; row++) {
            if (fill_cell(cx, &fields[i], batch->columns[i], row, &values[row * width + i])) continue;
            FAIL_HINT(cx, cx->error.status, (Span){0}, cx->error.hint,
                      "row %zu of the push to \"%s\", column \"%s\": %s", row + 1, name, fields[i].name,
                      cx->error.message);
        }
    }
    return count == 0 || push_batch(cx, connection, relation, batch, false);
}

WeirStatus weir_push_rows(WeirConnection *connection, const char *name, const WeirValue *values, size_t row_count,
                          size_t column_count, WeirError *error) {
    return CALL(connection, error, push_rows(cx, connection, name, values, row_count, column_count));
}

/* ---- Arrow batches ---- */

/* Lists the frame's column for each of the relation's, and makes a conformer for blocks of that list. */
static bool match_frame(Context *cx, const Relation *relation, Schema offered, size_t *columns, Conformer *conformer) {
    Schema target = relation->schema, given = {NEW_ARRAY(cx, Field, target.count), target.count};
    ptrdiff_t *sources = NEW_ARRAY(cx, ptrdiff_t, target.count);
    TRY(given.fields && sources);
    for (size_t i = 0; i < target.count; i++) {
        ptrdiff_t column = schema_find(offered, target.fields[i].name);
        if (column < 0) {
            FAIL(cx, WEIR_ERROR_DATA, "the batch pushed to \"%s\" has no column \"%s\"", relation->name.text,
                 target.fields[i].name);
        }
        columns[i] = (size_t)column;
        given.fields[i] = offered.fields[column];
        sources[i] = (ptrdiff_t)i;
    }
    return conformer_init(cx, conformer, given, target, sources, (Span){0});
}

static bool read_frame(Context *cx, const Relation *relation, ArrowFrame *frame, Batches *parts) {
    CLEANUP(arena_free) Arena scratch = {0};
    USE_ARENA(cx, &scratch);
    CLEANUP(conformer_free) Conformer conformer = {0};
    size_t *columns = NEW_ARRAY(cx, size_t, relation->schema.count);
    TRY(columns && match_frame(cx, relation, arrow_frame_schema(frame), columns, &conformer));
    AUTO_BLOCKS Blocks *blocks = arrow_frame_open(cx, frame, columns, relation->schema.count);
    TRY(blocks);
    for (;;) {
        AUTO_BATCH Batch *block = NULL;
        TRY(blocks->next(blocks, cx, &block));
        if (!block) return true;
        TRY(vec_reserve(cx, parts, 1));
        TRY(parts->items[parts->count] = conformer_run(cx, &conformer, block));
        parts->count++;
    }
}

/* The rows are copied, since a sender often fills the same memory again. */
static bool push_arrow(Context *cx, WeirConnection *connection, const char *name, const struct ArrowSchema *schema,
                       struct ArrowArray *array) {
    Relation *relation = writable_relation(cx, connection, NULL, (AstName){.text = name});
    TRY(relation);
    CLEANUP(arrow_frame_cleanup) ArrowFrame *frame = arrow_frame_new(cx, name, schema);
    CLEANUP(batches_free) Batches parts = {0};
    TRY(frame && arrow_frame_add(cx, frame, array) && read_frame(cx, relation, frame, &parts));
    if (parts.count == 0) return true;
    AUTO_BATCH Batch *batch = batch_concat(cx, parts.items, parts.count);
    return batch && push_batch(cx, connection, relation, batch, false);
}

WeirStatus weir_push_arrow(WeirConnection *connection, const char *name, const struct ArrowSchema *schema,
                           struct ArrowArray *array, WeirError *error) {
    WeirStatus status = CALL(connection, error, push_arrow(cx, connection, name, schema, array));
    if (array->release) array->release(array);
    return status;
}
