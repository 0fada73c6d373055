/* Syntax trees to read-only plans, which are built in cx->arena. */
#pragma once

#include "expr/expr.h"
#include "plan/catalog.h"

typedef struct Plan Plan;

typedef enum Kind { KIND_TABLE, KIND_POINTS, KIND_WINDOWS, KIND_INTERVALS, KIND_RELATION } Kind;

const char *kind_name(Kind kind);

/* A query to plan. Its EMIT clause is in its tree. */
typedef struct Request {
    const AstQuery *query;
    bool is_sink; /* a relation is then written as changes by default */
    /* In place of a query: a stream or view, whose rows come with their stamps and with all that a reader may ask of
     * them, for a CatalogEntry's `running`. */
    AstName to_run;
} Request;

typedef struct Output {
    Plan *plan;
    Schema schema; /* as written: valid_from, diff and the like included */
    Exprs columns; /* those of the plan that the schema describes */
    Kind kind;
} Output;

/* One reading of a source. A stream has one; a table may have several. */
typedef struct Scan {
    Source *source;
    size_t *columns; /* those needed, ascending, as indexes into the source's schema; there may be none */
    size_t column_count;
    /* A filter right above it drops the rows that fail these, which call the source's i-th column first_column + i. */
    Exprs conjuncts;
    ColumnId first_column;
    size_t node;      /* in job->plans */
    bool is_follower; /* its cursor gives the changes of the next output of job->tables, with no times */
} Scan;

/* Queries that run together in one pass over their sources. */
typedef struct Job {
    List(Output) outputs; /* one for each request */
    List(Scan) scans;
    List(Plan *) plans; /* every node, inputs first */
    struct Job *tables; /* or NULL: what a live job reads of tables that may change */
} Job;

Job *plan_job(Context *cx, Catalog *catalog, const Request *requests, size_t count, bool optimize);

/* What one node did in a run. */
typedef struct PlanProfile {
    uint64_t rows, nanoseconds, peak_bytes;
} PlanProfile;

/* Appends the text of EXPLAIN; with `profiles`, one for each of job->plans, that of EXPLAIN ANALYZE. */
bool plan_explain(Context *cx, const Job *job, const PlanProfile *profiles, Bytes *out);

/* Binds an expression over one row, such as EVENT TIME or an item of VALUES. Field i is column i + 1. */
Expr *plan_row_expr(Context *cx, const AstExpr *ast, const Schema *schema, const char *source_name);
