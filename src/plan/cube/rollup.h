/* A roll-up: an aggregate straight over a table, with all that lies between the two written out.
 * Both a cube's definition and a query are read into this form, where field i of the table is column i + 1. */
#pragma once

#include "plan/build.h"
#include "plan/cube.h"

/* A filter's conjunct, or a value that is computed for the rows that have come so far. */
typedef struct RollupStep {
    Expr *expr;
    bool filters;
} RollupStep;

typedef struct Rollup {
    List(RollupStep) steps; /* in the order in which a row meets them */
    Exprs keys;
    List(CubeMeasure) measures;
} Rollup;

/* The scan that an aggregate over a table reads through filters and computed columns alone, or NULL. */
Plan *rollup_scan(const Plan *aggregate);
/* Fails with WEIR_ERROR_QUERY where the aggregate has no such form. */
bool rollup_read(Context *cx, const Plan *aggregate, Rollup *rollup);

/* Where the shape has the partial that the measure needs, or -1. */
ptrdiff_t shape_find_measure(const CubeShape *shape, const CubeMeasure *measure);
