/* Cubes as the planner knows them. A cube's cells hold the partial aggregates of a table's rows, for each key.
 * Every cell has rows, a key may have several cells, and none of the cube's expressions fails on a row of the table. */
#pragma once

#include "expr/aggregate.h"
#include "plan/planner.h"

typedef struct CubeMeasure {
    AggregateCall call;
    Expr *args[2];
} CubeMeasure;

/* Its expressions read field i of the table as column i + 1. */
typedef struct CubeShape {
    Exprs columns;   /* that they read */
    Exprs where;     /* conjuncts */
    Expr *condition; /* all of those, or NULL */
    Exprs keys;
    List(CubeMeasure) measures; /* the first is count(*) */
    uint64_t zone_rules;        /* as expr_zone_rules gives them; cells made under others are out of date */
    Schema schema;              /* of a cell: the keys, then the partial of each measure */
} CubeShape;

typedef struct Cube {
    const char *name;
    const CubeShape *shape;
    uint64_t rows, zone_rules;
    Source *cells;
} Cube;

/* What a stored table offers. */
struct Cubes {
    List(Cube) list;
    /* About how many rows have an integer, date or time field from `low` to `high`. */
    double (*rows_between)(const Source *table, size_t field, int64_t low, int64_t high);
};

/* Binds the query of CREATE CUBE, in cx->arena. */
CubeShape *cube_shape(Context *cx, const AstQuery *query, const char *table, Schema schema);

/* The field that a key never falls with, as date_trunc('day', ts) does with ts; or -1. */
ptrdiff_t cube_key_field(Context *cx, Expr *key);
/* Turns the least and the greatest value of that field into those of the key, unless *is_known turns out false. */
bool cube_key_bounds(Context *cx, Expr *key, Value *least, Value *most, bool *is_known);
