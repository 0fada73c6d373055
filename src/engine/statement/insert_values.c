#include "engine/statement/insert_values.h"

#include "column/parse.h"
#include "engine/input/conform.h"
#include "engine/push/push.h"
#include "engine/statement/change.h"
#include "plan/planner.h"

bool insert_is_values(const AstStatement *statement) {
    const AstQuery *query = statement->query;
    return query->kind == AST_VALUES && !query->with.count && !query->order_by.count && !query->has_limit &&
           !query->offset && !query->emit;
}

size_t *filled_columns(Context *cx, const Relation *target, AstNames names, size_t *count) {
    *count = names.count ? names.count : target->schema.count;
    size_t *columns = NEW_ARRAY(cx, size_t, *count);
    bool *is_filled = NEW_ARRAY(cx, bool, target->schema.count);
    TRY(columns && is_filled);
    for (size_t i = 0; i < *count; i++) {
        ptrdiff_t column = (ptrdiff_t)i;
        if (names.count) {
            AstName name = names.items[i];
            TRY(find_column(cx, target, name, &column));
            if (is_filled[column]) FAIL_AT(cx, WEIR_ERROR_QUERY, name.span, "column \"%s\" is listed twice", name.text);
        }
        is_filled[column] = true;
        columns[i] = (size_t)column;
    }
    return columns;
}

/* Reads a literal that is written as a value of that very type. */
static bool read_literal(const AstExpr *ast, Type type, Value *value) {
    /* An integer is held the same way in any wider type. */
    if (ast->kind == AST_CAST && type_is_integer(ast->type) && type_is_integer(type))
        type.id = MIN(type.id, ast->type.id);
    if (ast->kind == AST_CAST && type_equal(ast->type, type)) ast = ast->args.items[0];
    bool is_number = ast->kind == AST_NUMBER && (type_is_integer(type) || type.id == TYPE_DOUBLE);
    if ((ast->kind != AST_STRING && !is_number) || type.id == TYPE_JSON) return false;
    /* An exact number has no negative zero, so the cast must decide. */
    if (type.id != TYPE_TEXT)
        return value_parse(type, ast->text, strlen(ast->text), value) && !(is_number && value->integer == INT64_MIN);
    value->text = text_view(ast->text, strlen(ast->text));
    return true;
}

static bool fill_cell(Context *cx, Column *column, size_t row, const AstExpr *ast) {
    Value value;
    if (!read_literal(ast, column->type, &value)) {
        const Expr *expr = expr_cast(cx, plan_row_expr(cx, ast, NULL, NULL), column->type, false, ast->span);
        TRY(expr && expr->kind == EXPR_CONSTANT);
        if (expr->is_null) {
            column_set_null(column, row);
            return true;
        }
        value = expr->value;
    }
    return set_cell(cx, column, row, &value);
}

/* NULL, perhaps with no error, if the rows are not plain constants. */
static Batch *constant_rows(Context *cx, const Relation *target, const AstStatement *statement) {
    CLEANUP(arena_free) Arena scratch = {0};
    USE_ARENA(cx, &scratch);
    const AstExprs *rows = statement->query->rows.items;
    size_t count = statement->query->rows.count, width;
    const size_t *columns = filled_columns(cx, target, statement->names, &width);
    TRY(columns && width == rows[0].count);
    AUTO_BATCH Batch *batch = batch_new(cx, target->schema.count, count);
    TRY(batch);
    for (size_t i = 0; i < width; i++) {
        Column *column = batch->columns[columns[i]] = column_new(cx, target->schema.fields[columns[i]].type, count);
        TRY(column);
        for (size_t row = 0; row < count; row++) TRY(fill_cell(cx, column, row, rows[row].items[i]));
    }
    for (size_t i = 0; i < batch->width; i++) {
        if (!batch->columns[i]) TRY(batch->columns[i] = column_repeat(cx, target->schema.fields[i].type, NULL, count));
    }
    return MOVE(batch);
}

bool insert_values(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement) {
    if (!insert_is_values(statement) || (document->flags & WEIR_SCRIPT_CHECK))
        return change_insert(cx, connection, document, statement);
    Relation *target = writable_relation(cx, connection, document, statement->name);
    TRY(target);
    AUTO_BATCH Batch *batch = constant_rows(cx, target, statement);
    if (!batch) return cx->error.status != WEIR_ERROR_MEMORY && change_insert(cx, connection, document, statement);
    document->changed_rows = batch->count;
    return push_batch(cx, connection, target, batch, document->flags & WEIR_SCRIPT_NO_PUSHES);
}
