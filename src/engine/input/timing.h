/* Where the rows of a stream get their lifetimes from. */
#pragma once

#include "column/schema.h"
#include "expr/expr.h"
#include "sql/ast.h"

typedef enum TimingKind {
    TIMING_NONE,    /* a table */
    TIMING_ORDER,   /* a finite stream with no time: its n-th row is at tick n */
    TIMING_ARRIVAL, /* the clock */
    TIMING_EVENT,   /* expressions over the row */
} TimingKind;

typedef struct Timing {
    TimingKind kind;
    const Expr *start, *end; /* TIMESTAMP or TIME; field i is column i + 1; `end` may be NULL */
    ptrdiff_t column;        /* the column that is the event time, or -1 */
} Timing;

typedef struct TimingSpec {
    AstName name;
    const AstStream *clauses;
    Schema schema;
    bool is_live;
    const char *chosen; /* the column that was picked before the schema widened, or NULL */
} TimingSpec;

/* Builds in cx->arena. */
bool timing_bind(Context *cx, const TimingSpec *spec, Timing *timing);
bool schema_has_time(Schema schema);
