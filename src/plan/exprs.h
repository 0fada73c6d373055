/* Lists of columns, and the walks over expressions that planning needs. */
#pragma once

#include "expr/expr.h"

/* A list that borrows its arguments' storage: only for passing to a function that copies it. */
#define EXPRS(...) ((Exprs){(Expr *[]){__VA_ARGS__}, sizeof((Expr *[]){__VA_ARGS__}) / sizeof(Expr *), 0})
#define NO_EXPRS ((Exprs){0})

/* Where a column stands in a list of columns, or -1. */
ptrdiff_t columns_find(Exprs columns, const Expr *column);
static inline bool columns_have(Exprs columns, const Expr *column) {
    return columns_find(columns, column) >= 0;
}
bool columns_have_all(Exprs columns, Exprs wanted);
/* Adds a column unless it is there. */
bool columns_add(Context *cx, Exprs *columns, Expr *column);
bool exprs_append(Context *cx, Exprs *to, Exprs more);

/* Adds each column that the expression reads. */
bool expr_list_columns(Context *cx, Expr *expr, Exprs *columns);
bool expr_reads_any(const Expr *expr, Exprs columns);
/* The first column that it reads and `columns` lacks, or NULL. */
const Expr *expr_reads_outside(const Expr *expr, Exprs columns);
/* Replaces each part that equals an item of `from` by that item of `to`, the largest parts first. */
Expr *expr_replace(Context *cx, Expr *expr, Exprs from, Exprs to);

/* Appends the conjuncts of a condition, which may be NULL, from left to right. */
bool expr_split_and(Context *cx, Expr *condition, Exprs *conjuncts);
/* Sets *condition to NULL where there are none. */
bool expr_join_and(Context *cx, Exprs conjuncts, Expr **condition);

Expr *expr_integer(Context *cx, int64_t value, Span span);
Expr *expr_boolean(Context *cx, bool value, Span span);
/* Like `=`, but NULL equals NULL. */
Expr *expr_same(Context *cx, Expr *a, Expr *b, Span span);
