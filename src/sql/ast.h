/* Syntax trees, built in cx->arena. Names are NUL-terminated, unquoted and in the case they were written.
 * An optional part is NULL, zero or empty when left out. No tree is deeper than SQL_MAX_DEPTH.
 * Lowering may share a node between parents, as with the subject of BETWEEN. */
#pragma once

#include "base/vec.h"
#include "column/type.h"

enum { SQL_MAX_DEPTH = 500 };

typedef struct AstExpr AstExpr;
typedef struct AstFrom AstFrom;
typedef struct AstQuery AstQuery;

typedef struct AstName {
    const char *text;
    Span span;
} AstName;

typedef List(AstName) AstNames;
typedef List(AstExpr *) AstExprs;

/* Expressions */

typedef struct AstOrder {
    AstExpr *expr;
    bool descending;
    bool nulls_first; /* always decided: by default NULL is the greatest value */
} AstOrder;

typedef List(AstOrder) AstOrders;

typedef enum AstFrameUnit { AST_FRAME_RANGE, AST_FRAME_ROWS } AstFrameUnit;

/* A named window is already resolved. A frame ends at the current row, unless one of the last three is set;
 * one that is left out is RANGE UNBOUNDED PRECEDING. */
typedef struct AstOver {
    Span span;
    AstExprs partition_by;
    AstOrders order_by;
    AstFrameUnit unit;
    AstExpr *preceding;   /* NULL for UNBOUNDED; CURRENT ROW is the number 0 */
    AstExpr *ends_before; /* the n of ROWS BETWEEN … AND n PRECEDING */
    AstExpr *ends_after;  /* the same for n FOLLOWING */
    bool to_end;          /* UNBOUNDED FOLLOWING; with RANGE, only from UNBOUNDED PRECEDING */
} AstOver;

typedef enum AstExprKind {
    AST_NULL,
    AST_BOOLEAN,     /* boolean */
    AST_NUMBER,      /* text, with its minus sign */
    AST_STRING,      /* text */
    AST_DURATION,    /* interval */
    AST_COLUMN,      /* [qualifier.]text */
    AST_STAR,        /* [qualifier.]* [EXCLUDE (args)], only as a select item; count(*) is a call without arguments */
    AST_CALL,        /* text(args): a function, or an operator by its lower-case name in expr/expr.h */
    AST_CAST,        /* args[0] to type; also a typed literal */
    AST_SUBQUERY,    /* (query), as a scalar */
    AST_EXISTS,      /* EXISTS (query); NOT is a call around it */
    AST_IN_SUBQUERY, /* (args) IN (query); several args for a row; NOT is a call around it */
} AstExprKind;

struct AstExpr {
    AstExprKind kind;
    Span span;
    Span written; /* of a whole item, key or condition: with any parentheses around it */
    const char *text;
    const char *qualifier;
    AstExprs args;
    AstQuery *query;
    Interval interval;
    Type type;
    bool boolean;
    bool or_null;      /* TRY_CAST */
    bool keeps_digits; /* a cast to DECIMAL with no precision: `type` is only for what is not an exact number */
    bool distinct;     /* f(DISTINCT …) */
    AstExpr *filter;   /* f(…) FILTER (WHERE …) */
    AstOver *over;
    Type *inferred_type; /* of an AST_NULL that stands for a parameter: receives the type that its use asks for */
};

/* A select item, a key of GROUP APPLY, or an assignment of UPDATE. */
typedef struct AstItem {
    AstExpr *expr;
    AstName alias;
} AstItem;

typedef List(AstItem) AstItems;

/* FROM */

typedef enum AstWindowKind {
    AST_WINDOW_NOW,
    AST_WINDOW_RANGE, /* size */
    AST_WINDOW_UNBOUNDED,
    AST_WINDOW_ROWS,    /* partition_by, rows, and size if it has a RANGE */
    AST_WINDOW_FIRST,   /* partition_by, size */
    AST_WINDOW_UNTIL,   /* other, using (which may be empty) */
    AST_WINDOW_SHIFT,   /* size */
    AST_WINDOW_AFTER,   /* size */
    AST_WINDOW_TUMBLE,  /* size, offset, zone */
    AST_WINDOW_HOP,     /* size, every, offset, zone */
    AST_WINDOW_SESSION, /* size */
} AstWindowKind;

/* A duration that was written as one, or as a bare number of seconds, is an AST_DURATION. Signs are not checked. */
typedef struct AstWindow {
    AstWindowKind kind;
    Span span;
    AstExpr *size, *every, *offset;
    AstName zone;
    AstExprs partition_by;
    int64_t rows; /* at least 1 */
    AstFrom *other;
    AstNames using;
} AstWindow;

typedef enum AstJoinKind { AST_JOIN_INNER, AST_JOIN_LEFT, AST_JOIN_RIGHT, AST_JOIN_FULL } AstJoinKind;

typedef enum AstFromKind {
    AST_FROM_NAME,     /* name, cubes */
    AST_FROM_FILE,     /* name is the path */
    AST_FROM_QUERY,    /* query; ISTREAM (…) and its like too */
    AST_FROM_FUNCTION, /* name(args), which may read the columns on its left */
    AST_FROM_JOIN,     /* left, right; a comma and CROSS JOIN are inner joins with no condition */
    AST_FROM_APPLY,    /* left GROUP APPLY (keys) AS name (query) */
} AstFromKind;

struct AstFrom {
    AstFromKind kind;
    Span span;
    AstName name;
    AstQuery *query;
    AstExprs args;
    AstItems keys;
    AstFrom *left, *right;
    AstJoinKind join;
    AstExpr *on;
    AstNames using;
    bool natural;
    bool names_cubes; /* USING CUBES (cubes), or USING NO CUBES if there are none */
    AstNames cubes;
    /* These go with every kind but a join. */
    List(AstWindow) windows; /* in the order they apply */
    AstName alias;
    AstNames column_aliases;
    Span written; /* with its windows and alias; of a join, the words before its right side */
};

/* Queries */

typedef struct AstSelect {
    bool distinct;
    AstExprs distinct_on; /* with `distinct` */
    AstItems items;
    AstFrom *from;
    AstExpr *where;
    AstExprs group_by;
    bool groups_by_all; /* by each item that has no aggregate */
    AstExpr *having, *qualify;
    bool implies_last; /* in a CCL WINDOW: a column neither grouped nor aggregated means last(column) */
    struct {
        Span from, where, group_filter, group_by, having;
    } written; /* each clause with its keywords */
} AstSelect;

typedef struct AstWith {
    AstName name;
    AstNames columns;
    AstQuery *query;
} AstWith;

typedef enum AstEmit { AST_EMIT_DEFAULT, AST_EMIT_INTERVALS, AST_EMIT_CHANGES, AST_EMIT_FINAL } AstEmit;

typedef enum AstQueryKind {
    AST_SELECT,    /* select */
    AST_VALUES,    /* rows, all of one length */
    AST_UNION,     /* left, right, all */
    AST_EXCEPT,    /* left, right, all */
    AST_INTERSECT, /* left, right, all */
    AST_ISTREAM,   /* left */
    AST_DSTREAM,   /* left */
    AST_RSTREAM,   /* left, period */
    AST_HISTORY,   /* left */
} AstQueryKind;

struct AstQuery {
    AstQueryKind kind;
    Span span;
    List(AstWith) with;
    AstSelect select;
    List(AstExprs) rows;
    AstQuery *left, *right;
    bool all;
    AstExpr *period; /* always set: one second by default */
    /* These go with every kind. */
    AstOrders order_by;
    bool has_limit, with_ties;
    int64_t limit, offset; /* not negative */
    AstEmit emit;          /* only on the outermost query of a statement */
    Span emit_span;
};

/* Statements */

typedef struct AstColumn {
    AstName name;
    Type type;
    Span type_span;
    bool not_null;
} AstColumn;

/* `name = value`. The value is its text, whether a word, a number or a string; a name alone has the value "true".
 * A duration has its text as written, and its length in `duration`. */
typedef struct AstOption {
    AstName name;
    AstName value;
    AstName variable; /* of env('NAME'), whose value is that text as written */
    bool is_duration;
    Interval duration;
} AstOption;

typedef enum AstObject {
    AST_OBJECT_STREAM,
    AST_OBJECT_TABLE,
    AST_OBJECT_VIEW,
    AST_OBJECT_SINK,
    AST_OBJECT_CUBE
} AstObject;

/* The clauses that only CREATE STREAM has. Lengths of time are not negative. */
typedef struct AstStream {
    AstExpr *event_time, *until;
    bool arrival;
    bool has_lateness, adjust, has_idle;
    int64_t lateness, idle;
    AstNames primary_key;
    AstExpr *delete_when;
} AstStream;

typedef enum AstStatementKind {
    AST_QUERY,         /* query */
    AST_CREATE_STREAM, /* name, columns, path or table, stream, options */
    AST_CREATE_TABLE,  /* name, columns, path or query, options, partition_by, order_by */
    AST_CREATE_VIEW,   /* name, query */
    AST_CREATE_SINK,   /* name, path or table, options, query */
    AST_CREATE_CUBE,   /* name, table, query: a SELECT whose FROM is that table */
    AST_INSERT,        /* name, names, query (VALUES is one) */
    AST_UPDATE,        /* name, alias, from, assignments (the alias is the column), where */
    AST_DELETE,        /* name, alias, from, where; also TRUNCATE */
    AST_COPY_FROM,     /* name, names, path, options */
    AST_COPY_TO,       /* query (a bare name becomes a SELECT), path, options; STDOUT is the path "-" */
    AST_DROP,          /* object, name, if_exists, cascade */
    AST_SHOW,          /* name: TABLES, STREAMS, a setting, … */
    AST_DESCRIBE,      /* name, or else query */
    AST_EXPLAIN,       /* query, analyze */
    AST_SET,           /* options, of which there is one */
    AST_ADVANCE,       /* name, time */
    AST_FLUSH,
    AST_BACKUP,    /* path */
    AST_SUBSCRIBE, /* query */
} AstStatementKind;

typedef struct AstStatement {
    AstStatementKind kind;
    Span span; /* its whole text, without the semicolon */
    AstName name;
    AstObject object; /* of CREATE and DROP */
    bool subscribes;  /* COPY (SUBSCRIBE query) TO STDOUT */
    bool or_replace, if_not_exists, if_exists, analyze, cascade;
    bool has_relative_path; /* anywhere in it */
    List(AstColumn) columns;
    AstNames names;
    AstName path, table;
    AstQuery *query;
    AstStream stream;
    List(AstOption) options;
    AstExpr *partition_by;
    AstNames order_by;
    AstName alias; /* what the clauses call the table, which is its name by default */
    AstFrom *from; /* the table, joined with what follows FROM or USING */
    AstItems assignments;
    AstExpr *where, *time;
} AstStatement;

typedef List(AstStatement *) AstStatements;

/* What $1, $2, … stand for. The parser raises `count` to the highest of them. */
typedef struct SqlParameters {
    Type *types;              /* TYPE_NULL is that of a quoted literal; a NULL pointer only counts the parameters */
    const char *const *texts; /* the values, or a NULL pointer to infer the types that are missing */
    size_t count;
} SqlParameters;
