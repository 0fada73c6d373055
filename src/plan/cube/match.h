/* Whether a cube can answer a roll-up, and how. The answer must be the one that a scan gives, its errors included. */
#pragma once

#include "plan/cube/rollup.h"
#include "plan/cube/slope.h"

typedef struct Match {
    const char *misfit; /* why the cube cannot answer, or NULL */
    /* Over the cube's cells. */
    Exprs conjuncts, keys, measures;
    /* The ends of a range that are no whole buckets, and so come from the table. */
    Expr *ragged_column;
    Stretch ends[2];
    size_t end_count;
    Exprs row_conjuncts; /* that their rows must meet */
} Match;

/* `columns` are those of a cell. */
bool cube_match(Context *cx, const Rollup *rollup, const CubeShape *shape, Exprs columns, Match *match);
