/* Typed scalar expressions: immutable trees in cx->arena, which may share nodes. The constructors check types,
 * add implicit casts and fold constants. An expression that would fail is not folded, as no row may reach it. */
#pragma once

#include "column/column.h"

/* Names a column throughout a plan. 0 is no column. */
typedef uint32_t ColumnId;

typedef struct Function Function;

typedef enum ExprKind { EXPR_COLUMN, EXPR_CONSTANT, EXPR_CALL } ExprKind;

typedef struct Expr Expr;
struct Expr {
    ExprKind kind;
    Type type;
    Span span;
    union {
        struct { /* EXPR_COLUMN */
            ColumnId column;
            const char *name; /* for EXPLAIN and messages */
        };
        struct { /* EXPR_CONSTANT */
            Value value;
            bool is_null;
            bool is_untyped;     /* a quoted literal: TEXT, unless its use asks for another type */
            Type *inferred_type; /* of a NULL that stands for a parameter: receives the type of its first cast */
        };
        const Function *function; /* EXPR_CALL */
    };
    Expr **args; /* EXPR_CALL */
    size_t arg_count;

    bool or_null;    /* a cast that gives NULL in place of failing */
    bool is_instant; /* a TIMESTAMP known to be UTC, which PostgreSQL would type WITH TIME ZONE */
    bool can_fail;   /* this and the next three cover the arguments, so that shared nodes are never walked twice */
    bool is_costly;  /* worth skipping on the rows that do not reach it */
    uint16_t depth;
    uint32_t size; /* the number of arguments at all depths, a shared one as often as it is used */
};

typedef List(Expr *) Exprs;

Expr *expr_column(Context *cx, ColumnId column, Type type, const char *name, Span span);
/* Text is copied. A NULL `value` gives NULL. */
Expr *expr_constant(Context *cx, Type type, const Value *value, Span span);
Expr *expr_string(Context *cx, const char *text, size_t length, Span span);
/* An integer literal is INTEGER or BIGINT. One with a point is DECIMAL, and with an exponent DOUBLE. */
Expr *expr_number(Context *cx, const char *text, Span span);

/* A function or an operator by its name, in any letter case. The operators are
 *   + - * / % ^ || -> ->> ~ ~* !~ !~*     ("-" and "+" take one argument or two)
 *   = <> < <= > >= "is not distinct from" "is null" "is true" "is false"
 *   "not", and "and" and "or" of two or more; an argument runs only on rows that those before it leave open
 *   "like" and "ilike" (text, pattern [, escape]); "in" (value, candidate, …)
 *   "case" (when, then, …, else); "at time zone" (timestamp, zone)
 *   "raise error" (message), which is of TYPE_NULL and fails on every row that reaches it
 * Both sides of a comparison get one type, so that it can become a join key. */
Expr *expr_call(Context *cx, const char *name, Expr *const *args, size_t count, Span span);
#define EXPR_CALL(cx, name, span, ...)                                                                                 \
    expr_call(cx, name, (Expr *[]){__VA_ARGS__}, sizeof((Expr *[]){__VA_ARGS__}) / sizeof(Expr *), span)
/* Every constructor returns NULL at once when an argument is NULL, so calls nest under one TRY. */

/* Returns `expr` itself if it has that type. With `or_null`, a value that does not fit gives NULL. */
Expr *expr_cast(Context *cx, Expr *expr, Type type, bool or_null, Span span);
/* The type that both convert to implicitly, as in CASE and UNION. False, and no error, if there is none. */
bool type_common(Type a, Type b, Type *common);

/* The same call on other arguments of the same types. */
Expr *expr_with_args(Context *cx, const Expr *call, Expr *const *args);
bool expr_is_call(const Expr *expr, const char *name);
bool expr_equal(const Expr *a, const Expr *b);
/* Whether some row could make it fail. */
bool expr_can_fail(const Expr *expr);
/* Appends it as SQL. */
bool expr_print(Context *cx, const Expr *expr, Bytes *out);

/* The name of the index-th scalar function, or NULL past the last: for completion and suggestions. */
const char *function_name_at(size_t index);
