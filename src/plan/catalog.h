/* What the planner needs to know of names and files. The engine implements it. */
#pragma once

#include "column/cursor.h"
#include "sql/ast.h"

typedef struct Cubes Cubes;

/* Rows that come from outside the query. It outlives the plan. One source is one pointer within a statement. */
typedef struct Source {
    const char *name;
    Schema schema;
    bool is_stream;
    bool has_ends; /* declared with UNTIL */
    bool is_live;
    bool is_untimed;       /* a stream with only an order: its n-th row is at tick n */
    bool looks_timed;      /* a bare file read as a table, which has a column that could be its event time */
    ptrdiff_t time_column; /* the column that is the event time, or -1 */
    const char *const *primary_key;
    size_t primary_key_count;
    const AstExpr *delete_when; /* or NULL */
    const Cubes *cubes;         /* of a stored table that is read as one, though it may have none; otherwise NULL */
    bool is_cube;
    const char **strays; /* of a file: for each column, NULL or why it is TEXT though it looks like numbers or dates */
} Source;

/* At most one of `source` and `view` is set. */
typedef struct CatalogEntry {
    Source *source;
    const AstQuery *view;
    /* Set as well if it runs elsewhere; the planner fills in its schema. Unless it is live, it gives the rows that it
     * has now, which are a table where no window follows. */
    Source *running;
    bool is_as_of_now; /* a finite relation is then a table too: its rows at the horizon */
    const char *scope; /* if set, the catalog's `scope` while this view's definition is bound */
} CatalogEntry;

typedef struct Catalog Catalog;
struct Catalog {
    /* An unknown name leaves the entry empty, and is no error. `windowed` asks for a table replayed as a stream. */
    bool (*find)(Catalog *catalog, Context *cx, const char *name, bool windowed, Span span, CatalogEntry *entry);
    /* A path in FROM: a table, or a stream if `windowed`. */
    Source *(*open_file)(Catalog *catalog, Context *cx, const char *path, bool windowed, Span span);
    /* The index-th name, or NULL past the last. */
    const char *(*name_at)(Catalog *catalog, size_t index);
    bool tables_change; /* while a live job runs */
    const char *scope;  /* only the catalog reads it: a file may stand for other rows within a view that runs */
};
