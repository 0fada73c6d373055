#include "engine/input/conform.h"

#include "base/calendar.h"
#include "base/name.h"
#include "shim/json_record.h"

static Expr *cast_column(Context *cx, Schema given, ptrdiff_t source, const Field *target, Span span) {
    if (source < 0) return expr_constant(cx, target->type, NULL, span);
    Expr *column = expr_column(cx, (ColumnId)source + 1, given.fields[source].type, target->name, span);
    Expr *cast = expr_cast(cx, column, target->type, false, span);
    if (!cast && cx->error.status == WEIR_ERROR_QUERY) error_append(cx, ", for column \"%s\"", target->name);
    return cast;
}

bool conformer_init(Context *cx, Conformer *conformer, Schema given, Schema target, const ptrdiff_t *sources,
                    Span span) {
    ColumnId *ids = NEW_ARRAY(cx, ColumnId, given.count);
    TRY(ids);
    for (size_t i = 0; i < given.count; i++) ids[i] = (ColumnId)i + 1;
    TRY(conformer->programs = mem_alloc(cx, target.count * sizeof *conformer->programs));
    for (conformer->width = 0; conformer->width < target.count; conformer->width++) {
        size_t i = conformer->width;
        const Expr *expr = cast_column(cx, given, sources[i], &target.fields[i], span);
        TRY(expr);
        TRY(conformer->programs[i] = program_new(cx, expr, ids, given.count));
    }
    return true;
}

void conformer_free(Conformer *conformer) {
    for (size_t i = 0; i < conformer->width; i++) program_free(conformer->programs[i]);
    mem_free(conformer->programs);
    *conformer = (Conformer){0};
}

Batch *conformer_run(Context *cx, const Conformer *conformer, const Batch *batch) {
    AUTO_BATCH Batch *out = batch_new(cx, conformer->width, batch->count);
    TRY(out);
    for (size_t i = 0; i < out->width; i++) TRY(out->columns[i] = program_run(cx, conformer->programs[i], batch, NULL));
    return MOVE(out);
}

bool find_column(Context *cx, const Relation *relation, AstName name, ptrdiff_t *column) {
    *column = schema_find(relation->schema, name.text);
    if (*column >= 0) return true;
    Suggestion suggestion = {.wanted = name.text};
    for (size_t i = 0; i < relation->schema.count; i++) suggestion_offer(&suggestion, relation->schema.fields[i].name);
    error_set(cx, WEIR_ERROR_QUERY, name.span, NULL, "%s \"%s\" has no column \"%s\"", object_name(relation->object),
              relation->name.text, name.text);
    suggestion_hint(cx, &suggestion);
    return false;
}

bool set_cell(Context *cx, Column *column, size_t row, const Value *value) {
    if (type_storage(column->type) == STORAGE_TEXT) {
        return column_set_text(cx, column, row, text_bytes(&value->text), value->text.length);
    }
    memcpy((char *)column->values + row * type_width(column->type), value, type_width(column->type));
    return true;
}

bool read_given_value(Context *cx, const WeirValue *given, Value *value) {
    *value = (Value){.integer = given->integer};
    bool is_valid = true;
    switch (given->type) {
    case WEIR_TYPE_BOOLEAN: value->integer = given->integer != 0; break;
    case WEIR_TYPE_BIGINT: break;
    case WEIR_TYPE_DOUBLE: value->real = given->real; break;
    case WEIR_TYPE_DATE: is_valid = given->integer >= FIRST_DATE && given->integer <= LAST_DATE; break;
    case WEIR_TYPE_TIME: is_valid = given->integer >= 0 && given->integer < TICKS_PER_DAY; break;
    case WEIR_TYPE_TIMESTAMP: is_valid = given->integer != TICK_MIN && given->integer != TICK_MAX; break;
    case WEIR_TYPE_TEXT: {
        size_t length = strlen(given->text);
        if (length > INT32_MAX || !shim_is_utf8(given->text, length))
            FAIL(cx, WEIR_ERROR_DATA, "the text is not UTF-8, or is over 2 GiB");
        value->text = text_view(given->text, length);
        break;
    }
    default: FAIL(cx, WEIR_ERROR_USAGE, "a value is NULL, BOOLEAN, BIGINT, DOUBLE, TEXT, DATE, TIME or TIMESTAMP");
    }
    if (!is_valid) FAIL(cx, WEIR_ERROR_DATA, "the value is out of range");
    return true;
}
