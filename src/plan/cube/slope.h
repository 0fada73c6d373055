/* A slope: an expression that never falls as its one column rises, such as date_trunc('day', ts) or id / 1000.
 * Where it passes a value is found by running it, so the planner needs no calendar of its own. */
#pragma once

#include "plan/cube.h"

typedef struct Slope {
    Expr *expr;
    Expr *column;     /* an integer, a date or a time */
    int64_t min, max; /* of the column's type */
    const Expr *zone; /* its name, or NULL; local time falls when the clocks go back, so no bound may lie near that */
} Slope;

/* False, and no error, if the expression is none. */
bool slope_of(Context *cx, Expr *expr, Slope *slope);

/* Values of a slope's column. */
typedef struct Stretch {
    int64_t low, high;
} Stretch;

/* In both, *is_found is false if the stretch is empty or cannot be told. */

/* Where a comparison of a slope with a constant is true. Sets *slope to that slope. */
bool comparison_stretch(Context *cx, Expr *expr, Slope *slope, Stretch *stretch, bool *is_found);

typedef struct Buckets {
    Stretch stretch;
    Expr *least, *most; /* the slope's values at the two ends; NULL where it has no lesser, or no greater */
} Buckets;

/* The longest part of `within` whose values the slope gives nowhere else. */
bool slope_buckets(Context *cx, const Slope *slope, Stretch within, Buckets *buckets, bool *is_found);
