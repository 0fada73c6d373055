/* Queries, their runs and their rows, as the caller holds them. */
#pragma once

#include "column/format.h"
#include "engine/run/standing.h"
#include "engine/statement/report.h"
#include "io/row_format.h"

struct WeirQuery {
    Handle handle;
    Document *document;
    const AstStatement *statement; /* a query, a view or a report */
    Arena arena;
    Schema schema; /* as it was when the query was checked */
    bool is_live, reads_pipe;
    Horizon told; /* by weir_query_set_horizon */
};

struct WeirRows {
    Batch *batch;
    Schema schema;
    Memory *exports;
    char text[FORMAT_ROOM];
    TimestampMemo memo;
    RowFormat *json_format; /* these two are made when first asked for */
    Bytes json;
};

struct WeirResult {
    Handle handle;
    Run *run; /* NULL for a report */
    Report report;
    Schema schema;
    TypeName *type_names;
    bool is_live, is_done;
    WeirRows rows;
    bool has_failed;
    Error failure;

    Standing standing;
    WeirRowsCallback *callback; /* once it is subscribed */
    void *user;
    _Atomic bool is_freed; /* so that a result which one callback frees is not called back before the call ends */
};

/* Checks the statement. */
WeirQuery *query_new(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement);

/* Takes over a finite run that has started, also on failure. */
WeirResult *result_of_run(Context *cx, Run *run);

/* The next rows, or NULL when there are none by `deadline`. With TICK_MIN it does not even look for new input. */
bool result_next(Context *cx, WeirResult *result, Tick deadline, Batch **batch);
