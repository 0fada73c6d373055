/* Where the rows of a sink, a COPY or an INSERT go. */
#pragma once

#include "engine/table/edit.h"

typedef enum OutletStage {
    OUTLET_FLUSH,    /* the run waits for input: let others see what there is */
    OUTLET_COMPLETE, /* all rows are written */
    OUTLET_PUBLISH,  /* every outlet of the run has completed */
} OutletStage;

/* One that something else owns may have only `write`. */
typedef struct Outlet Outlet;
struct Outlet {
    /* Builds in cx->arena, which outlives the outlet, as the schema does. */
    bool (*open)(Outlet *outlet, Context *cx, Schema schema, bool is_live);
    bool (*write)(Outlet *outlet, Context *cx, const Batch *batch);
    bool (*reach)(Outlet *outlet, Context *cx, OutletStage stage);
    /* Undoes the work of a finite run, unless it was published. */
    void (*close)(Outlet *outlet);
    const Bell *alarm; /* or NULL; asks a run that waits for another OUTLET_FLUSH */
};

static inline void outlet_cleanup(Outlet **outlet) {
    if (*outlet && (*outlet)->close) (*outlet)->close(*outlet);
}
#define AUTO_OUTLET CLEANUP(outlet_cleanup)

/* To the path of a sink or a COPY. The statement outlives it. `rows` counts them, unless it is NULL. */
Outlet *outlet_to_file(Context *cx, WeirConnection *connection, const AstStatement *statement, uint64_t *rows);

typedef struct Insertion {
    Relation *target; /* takes pushed rows; or is a new table with no schema, which gets the query's */
    AstNames columns; /* those that the query fills; none for all */
    Span span;
    bool keep;      /* as for live_accept */
    Edit *edit;     /* that makes the table, and that the caller commits; NULL for a stream or table that exists */
    uint64_t *rows; /* counts those that are taken; or NULL */
} Insertion;

Outlet *outlet_to_relation(Context *cx, WeirConnection *connection, Insertion insertion);
