/* Expressions over a table's rows, as expressions over a cube's cells. */
#pragma once

#include "plan/cube/rollup.h"
#include "plan/cube/slope.h"

typedef struct Deriver {
    Context *cx;
    const CubeShape *shape;
    Exprs columns; /* of a cell */
    Exprs proven;  /* expressions that have not failed on any row that is left */
} Deriver;

/* These set *derived to NULL where the cells do not tell. */

/* Gives for a cell what `expr` gives for each of its rows, and fails where that fails. */
bool derive(Deriver *deriver, Expr *expr, Expr **derived);
/* Gives the partial of a cell's rows; for count(DISTINCT …), their one value. */
bool derive_measure(Deriver *deriver, const CubeMeasure *measure, Expr **derived);

/* The condition that a cell's key lies among the buckets. */
Expr *among_buckets(Context *cx, Expr *key, const Buckets *buckets);
/* Whether `part` is evaluated on every row that `whole` is. */
bool evaluates(const Expr *whole, const Expr *part);
/* Whether it is known not to fail on the rows that are left. */
bool is_proven(const Deriver *deriver, const Expr *expr);
