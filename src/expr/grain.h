/* The buckets of time that a function cannot see into: date_trunc('day', t) and extract(dow FROM t) both give one
 * value for all of a day. */
#pragma once

#include "expr/expr.h"

typedef struct Grain {
    Expr *subject;    /* the DATE or TIMESTAMP that the function reads */
    Interval width;   /* in ticks or in months */
    int64_t phase;    /* where a bucket starts after 1970, in the unit of the width */
    const Expr *zone; /* the name of the zone whose whole days make up the buckets, or NULL */
    bool rounds;      /* the function gives the start of the bucket */
    bool rises;       /* it never gives less for a later bucket */
} Grain;

/* False, and no error, unless the call is such a function and its other arguments are constant. */
bool expr_grain(Context *cx, const Expr *call, Grain *grain);

/* Whether each bucket of `fine` lies within one of `coarse`. */
static inline bool grain_nests(const Grain *fine, const Grain *coarse) {
    if (!fine->zone != !coarse->zone || (fine->zone && !expr_equal(fine->zone, coarse->zone))) return false;
    if (coarse->width.months && !fine->width.months) return TICKS_PER_DAY % fine->width.ticks == 0 && !fine->phase;
    if (fine->width.months && !coarse->width.months) return false;
    int64_t width = fine->width.months + fine->width.ticks;
    return (coarse->width.months + coarse->width.ticks) % width == 0 && (coarse->phase - fine->phase) % width == 0;
}
