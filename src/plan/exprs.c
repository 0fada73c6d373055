#include "plan/exprs.h"

ptrdiff_t columns_find(Exprs columns, const Expr *column) {
    for (size_t i = 0; column && column->kind == EXPR_COLUMN && i < columns.count; i++) {
        if (columns.items[i]->column == column->column) return (ptrdiff_t)i;
    }
    return -1;
}

bool columns_have_all(Exprs columns, Exprs wanted) {
    FOR_EACH (column, wanted) {
        if (!columns_have(columns, *column)) return false;
    }
    return true;
}

bool columns_add(Context *cx, Exprs *columns, Expr *column) {
    return column && (columns_have(*columns, column) || list_push(cx, columns, column));
}

bool exprs_append(Context *cx, Exprs *to, Exprs more) {
    FOR_EACH (expr, more) TRY(*expr && list_push(cx, to, *expr));
    return true;
}

bool expr_list_columns(Context *cx, Expr *expr, Exprs *columns) {
    if (expr->kind == EXPR_COLUMN) return columns_add(cx, columns, expr);
    for (size_t i = 0; i < expr->arg_count; i++) TRY(expr_list_columns(cx, expr->args[i], columns));
    return true;
}

static const Expr *find_column(const Expr *expr, Exprs columns, bool among_them) {
    if (expr->kind == EXPR_COLUMN) return columns_have(columns, expr) == among_them ? expr : NULL;
    const Expr *found = NULL;
    for (size_t i = 0; !found && i < expr->arg_count; i++) found = find_column(expr->args[i], columns, among_them);
    return found;
}

bool expr_reads_any(const Expr *expr, Exprs columns) {
    return find_column(expr, columns, true);
}

const Expr *expr_reads_outside(const Expr *expr, Exprs columns) {
    return find_column(expr, columns, false);
}

Expr *expr_replace(Context *cx, Expr *expr, Exprs from, Exprs to) {
    if (!expr || expr->kind == EXPR_CONSTANT) return expr;
    for (size_t i = 0; i < from.count; i++) {
        if (expr_equal(expr, from.items[i])) return to.items[i];
    }
    if (expr->kind != EXPR_CALL || from.count == 0) return expr;
    Expr **args = NEW_ARRAY(cx, Expr *, expr->arg_count);
    TRY(args);
    bool changed = false;
    for (size_t i = 0; i < expr->arg_count; i++) {
        TRY(args[i] = expr_replace(cx, expr->args[i], from, to));
        changed |= args[i] != expr->args[i];
    }
    return changed ? expr_with_args(cx, expr, args) : expr;
}

bool expr_split_and(Context *cx, Expr *condition, Exprs *conjuncts) {
    if (!condition || (condition->kind == EXPR_CONSTANT && !condition->is_null && condition->value.integer))
        return true;
    if (!expr_is_call(condition, "and")) return list_push(cx, conjuncts, condition);
    for (size_t i = 0; i < condition->arg_count; i++) TRY(expr_split_and(cx, condition->args[i], conjuncts));
    return true;
}

bool expr_join_and(Context *cx, Exprs conjuncts, Expr **condition) {
    *condition = conjuncts.count ? conjuncts.items[0] : NULL;
    return conjuncts.count < 2 ||
           (*condition = expr_call(cx, "and", conjuncts.items, conjuncts.count, conjuncts.items[0]->span));
}

Expr *expr_integer(Context *cx, int64_t value, Span span) {
    return expr_constant(cx, TYPE(BIGINT), &(Value){.integer = value}, span);
}

Expr *expr_boolean(Context *cx, bool value, Span span) {
    return expr_constant(cx, TYPE(BOOLEAN), &(Value){.integer = value}, span);
}

Expr *expr_same(Context *cx, Expr *a, Expr *b, Span span) {
    return EXPR_CALL(cx, "is not distinct from", span, a, b);
}
