/* Expressions as SQL, for EXPLAIN and for messages. */
#include <ctype.h>

#include "column/format.h"
#include "expr/function.h"

/* Shared nodes can make the text of an expression exponentially long. */
enum { MOST_TEXT_BYTES = 80, MOST_PRINTED_BYTES = 8192 };

typedef struct Syntax {
    const char *name, *before, *between, *after;
} Syntax;

static const Syntax syntaxes[] = {
    {"and", "", " AND ", ""},
    {"or", "", " OR ", ""},
    {"not", "NOT ", "", ""},
    {"is null", "", "", " IS NULL"},
    {"is true", "", "", " IS TRUE"},
    {"is false", "", "", " IS FALSE"},
    {"is not distinct from", "", " IS NOT DISTINCT FROM ", ""},
    {"like", "", " LIKE ", ""},
    {"ilike", "", " ILIKE ", ""},
    {"in", "", " IN (", ")"},
    {"at time zone", "", " AT TIME ZONE ", ""},
};

static const Syntax *syntax_find(const char *name) {
    for (size_t i = 0; i < COUNT_OF(syntaxes); i++) {
        if (strcmp(syntaxes[i].name, name) == 0) return &syntaxes[i];
    }
    return NULL;
}

static bool is_symbol(const char *name) {
    return !isalpha((unsigned char)name[0]);
}

static bool print_quoted(Context *cx, Slice text, Bytes *out) {
    size_t shown = MIN(text.length, MOST_TEXT_BYTES);
    while (shown < text.length && is_continuation(text.bytes[shown])) shown++;
    TRY(vec_push(cx, out, '\''));
    for (size_t i = 0; i < shown; i++) {
        if (text.bytes[i] == '\'') TRY(vec_push(cx, out, '\''));
        TRY(vec_push(cx, out, text.bytes[i] ? text.bytes[i] : '?'));
    }
    return bytes_printf(cx, out, "%s'", shown < text.length ? "..." : "");
}

bool value_print(Context *cx, Type type, const Value *value, Bytes *out) {
    if (!value) return bytes_printf(cx, out, "NULL");
    if (type_storage(type) == STORAGE_TEXT) return print_quoted(cx, slice_of(&value->text), out);
    char text[FORMAT_ROOM];
    int length = (int)(value_format(type, value, text) - text);
    if (type.id < TYPE_DATE) return bytes_printf(cx, out, "%.*s", length, text);
    return bytes_printf(cx, out, "%s '%.*s'", type_name(type).text, length, text);
}

/* The text before the index-th of `count` arguments, or after the last where `index` is `count`. */
static bool print_joint(Context *cx, const Function *function, size_t index, size_t count, Bytes *out) {
    const char *name = function->name;
    const Syntax *syntax = syntax_find(name);
    if (function->control == CONTROL_CASE) {
        const char *word = index == count ? " END" : index % 2 ? " THEN " : index + 1 == count ? " ELSE " : " WHEN ";
        return bytes_printf(cx, out, "%s%s", index ? "" : "CASE", word);
    }
    if (is_symbol(name)) {
        bool is_between = index > 0 && index < count;
        return bytes_printf(cx, out, is_between ? " %s " : "%s", is_between || (count == 1 && !index) ? name : "");
    }
    if (!syntax) {
        if (index == 0) TRY(bytes_printf(cx, out, "%s(", name));
        return bytes_printf(cx, out, "%s", index == count ? ")" : index ? ", " : "");
    }
    const char *joint = index == count ? syntax->after : index ? syntax->between : syntax->before;
    if (index > 1 && index < count && !function->control) joint = strcmp(name, "in") == 0 ? ", " : " ESCAPE ";
    return bytes_printf(cx, out, "%s", joint);
}

bool call_print(Context *cx, const Expr *call, bool (*print)(Context *, const void *, size_t, Bytes *),
                const void *args, Bytes *out) {
    if (expr_is_call(call, "cast")) {
        TRY(bytes_printf(cx, out, call->or_null ? "TRY_CAST(" : "CAST(") && print(cx, args, 0, out));
        return bytes_printf(cx, out, " AS %s)", type_name(call->type).text);
    }
    for (size_t i = 0; i < call->arg_count; i++) {
        TRY(print_joint(cx, call->function, i, call->arg_count, out) && print(cx, args, i, out));
    }
    return print_joint(cx, call->function, call->arg_count, call->arg_count, out);
}

static bool is_operator(const Expr *expr) {
    return expr->kind == EXPR_CALL && (is_symbol(expr->function->name) || syntax_find(expr->function->name));
}

typedef struct Printing {
    const Expr *call;
    size_t limit;
} Printing;

static bool print_expr(Context *cx, const Expr *expr, size_t limit, Bytes *out);

static bool print_argument(Context *cx, const void *context, size_t index, Bytes *out) {
    const Printing *printing = context;
    const Expr *arg = printing->call->args[index];
    if (!is_operator(printing->call) || !is_operator(arg)) return print_expr(cx, arg, printing->limit, out);
    return bytes_printf(cx, out, "(") && print_expr(cx, arg, printing->limit, out) && bytes_printf(cx, out, ")");
}

static bool print_expr(Context *cx, const Expr *expr, size_t limit, Bytes *out) {
    if (expr->kind == EXPR_COLUMN) return bytes_printf(cx, out, "%s", expr->name ? expr->name : "?");
    if (expr->kind == EXPR_CONSTANT) return value_print(cx, expr->type, expr->is_null ? NULL : &expr->value, out);
    if (out->count > limit) return bytes_printf(cx, out, "...");
    return call_print(cx, expr, print_argument, &(Printing){expr, limit}, out);
}

bool expr_print(Context *cx, const Expr *expr, Bytes *out) {
    return print_expr(cx, expr, out->count + MOST_PRINTED_BYTES, out);
}

bool function_print_signature(Context *cx, const Function *function, Bytes *out) {
    Slice params[8];
    size_t count = 0;
    const char *at = function->signature;
    for (; *at != '-'; at += strspn(at, ", ")) {
        params[count] = (Slice){at, strcspn(at, ", ")};
        at += params[count++].length;
    }
    for (size_t i = 0; i < count; i++) {
        TRY(print_joint(cx, function, i, count, out) && bytes_append(cx, out, params[i].bytes, params[i].length));
    }
    return print_joint(cx, function, count, count, out);
}
