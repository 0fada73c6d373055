/* Making and comparing expression nodes. */
#include "expr/expr.h"

#include "base/name.h"
#include "column/parse.h"
#include "expr/function.h"
#include "expr/number.h"
#include "expr/program.h"

/* Views and aliases nest expressions deeper than the parser does, and every walk over one recurses. */
enum { MOST_DEPTH = 4000 };
/* A function that uses an argument twice, as nullif does, doubles the length of such a walk each time it is nested. */
enum { MOST_SIZE = 2000000 };

static Expr *node_new(Context *cx, Expr node) {
    Expr *expr = NEW(cx, Expr);
    TRY(expr);
    *expr = node;
    return expr;
}

Expr *expr_column(Context *cx, ColumnId column, Type type, const char *name, Span span) {
    return node_new(cx, (Expr){.kind = EXPR_COLUMN, .type = type, .span = span, .column = column, .name = name});
}

Expr *expr_constant(Context *cx, Type type, const Value *value, Span span) {
    Expr *expr = node_new(cx, (Expr){.kind = EXPR_CONSTANT, .type = type, .span = span});
    TRY(expr);
    expr->is_null = !value;
    expr->is_untyped = false;
    expr->inferred_type = NULL;
    expr->value.decimal = 0;
    if (value) memcpy(&expr->value, value, type_width(type));
    if (value && type_storage(type) == STORAGE_TEXT && value->text.length > TEXT_INLINE) {
        TRY(expr->value.text.pointer = arena_string(cx, value->text.pointer, value->text.length));
    }
    return expr;
}

Expr *expr_string(Context *cx, const char *text, size_t length, Span span) {
    Expr *expr = expr_constant(cx, TYPE(TEXT), &(Value){.text = text_view(text, length)}, span);
    TRY(expr);
    expr->is_untyped = true;
    return expr;
}

Expr *expr_number(Context *cx, const char *text, Span span) {
    size_t length = strlen(text);
    const char *first = text + strspn(text, " +-0"), *point = strchr(text, '.');
    size_t whole = strspn(first, "0123456789"), scale = point ? strspn(point + 1, "0123456789") : 0;
    Type candidates[] = {TYPE(INTEGER), TYPE(BIGINT),
                         decimal_type((int)MIN(whole, DECIMAL_DIGITS), (int)MIN(scale, DECIMAL_DIGITS)), TYPE(DOUBLE)};
    bool is_exact = !strpbrk(text, "eE") && whole + scale <= DECIMAL_DIGITS;
    for (size_t i = !is_exact ? 3 : point ? 2 : 0; i < COUNT_OF(candidates); i++) {
        Value value;
        if (value_parse(candidates[i], text, length, &value)) return expr_constant(cx, candidates[i], &value, span);
    }
    FAIL_AT(cx, WEIR_ERROR_QUERY, span, "'%.100s' is not a number in the range of DOUBLE", text);
}

Expr *call_start(Context *cx, const Function *function, Type type, Expr *const *args, size_t count, Span span) {
    Expr **copy = NEW_ARRAY(cx, Expr *, count);
    TRY(copy);
    for (size_t i = 0; i < count; i++) TRY(copy[i] = args[i]);
    return node_new(cx, (Expr){.kind = EXPR_CALL,
                               .type = type,
                               .span = span,
                               .function = function,
                               .args = copy,
                               .arg_count = count,
                               .is_instant = function->flags & GIVES_INSTANT,
                               .can_fail = function->flags & FALLIBLE,
                               .is_costly = function->flags & ROW_WISE});
}

/* Runs the call on one row. It stays a call if that row fails. */
static Expr *fold(Context *cx, Expr *call) {
    Program *program = program_new(cx, call, NULL, 0);
    TRY(program);
    uint8_t failed = 0;
    AUTO_COLUMN Column *result = program_run(cx, program, &(Batch){.count = 1}, &failed);
    program_free(program);
    TRY(result);
    if (failed) return call;
    Value value = column_value(result, 0);
    Expr *constant = expr_constant(cx, call->type, column_is_null(result, 0) ? NULL : &value, call->span);
    TRY(constant);
    constant->is_instant = call->is_instant;
    return constant;
}

Expr *call_finish(Context *cx, Expr *call) {
    TRY(call);
    bool is_constant = true, keeps_instant = call->type.id == TYPE_TIMESTAMP && !(call->function->flags & GIVES_LOCAL);
    for (size_t i = 0; i < call->arg_count; i++) {
        const Expr *arg = call->args[i];
        is_constant &= arg->kind == EXPR_CONSTANT;
        call->is_instant |= keeps_instant && arg->is_instant;
        call->can_fail |= arg->can_fail;
        call->is_costly |= arg->is_costly;
        call->depth = MAX(call->depth, (uint16_t)(arg->depth + 1));
        call->size = MIN(call->size + arg->size + 1, (uint32_t)MOST_SIZE + 1);
    }
    if (call->depth > MOST_DEPTH) {
        FAIL_AT(cx, WEIR_ERROR_QUERY, call->span, "the expression is nested more than %d deep", MOST_DEPTH);
    }
    if (call->size > MOST_SIZE) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, call->span, "compute its inner part in a subquery in FROM",
                  "the expression has more than %d parts once it is written out", MOST_SIZE);
    }
    return is_constant ? fold(cx, call) : call;
}

Expr *call_new(Context *cx, const Function *function, Type type, Expr *const *args, size_t count, Span span) {
    Expr *call = call_start(cx, function, type, args, count, span);
    TRY(call);
    if (function->preparation) TRY(preparation_check(cx, call));
    Expr *bound = function->bind ? function->bind(cx, call) : call;
    return bound == call ? call_finish(cx, call) : bound;
}

Expr *expr_with_args(Context *cx, const Expr *call, Expr *const *args) {
    if (!call->or_null) return call_new(cx, call->function, call->type, args, call->arg_count, call->span);
    return expr_cast(cx, args[0], call->type, true, call->span);
}

bool expr_is_call(const Expr *expr, const char *name) {
    return expr->kind == EXPR_CALL && name_equal(expr->function->name, name);
}

static bool constants_equal(const Expr *a, const Expr *b) {
    if (a->is_null || b->is_null) return a->is_null == b->is_null;
    if (type_storage(a->type) == STORAGE_TEXT) return text_equal(&a->value.text, &b->value.text);
    return type_width(a->type) == 8 ? a->value.integer == b->value.integer : a->value.decimal == b->value.decimal;
}

bool expr_equal(const Expr *a, const Expr *b) {
    if (a == b) return true;
    if (a->kind != b->kind || !type_equal(a->type, b->type)) return false;
    if (a->kind == EXPR_COLUMN) return a->column == b->column;
    if (a->kind == EXPR_CONSTANT) return constants_equal(a, b);
    if (a->function != b->function || a->or_null != b->or_null || a->arg_count != b->arg_count) return false;
    for (size_t i = 0; i < a->arg_count; i++) {
        if (!expr_equal(a->args[i], b->args[i])) return false;
    }
    return true;
}

bool expr_can_fail(const Expr *expr) {
    return expr->can_fail;
}
