/* Rows as they are read or pushed, to rows as they are ordered: it gives each its lifetime, and stops at or rejects
 * those that are bad. A block that it makes has the needed columns first, and then the stamps that are not among them.
 */
#pragma once

#include "engine/input/rejects.h"
#include "engine/input/timing.h"
#include "expr/program.h"
#include "io/live.h"

typedef struct Columns {
    size_t *items; /* ascending indexes into a schema */
    size_t count;
} Columns;

typedef struct IntakeSpec {
    const char *name;
    Schema schema;
    Timing timing;
    Columns needed;
    const AstStatement *declaration; /* for NOT NULL; or NULL */
    bool is_live;
} IntakeSpec;

typedef struct Intake {
    IntakeSpec spec;
    Columns reads; /* the columns of the batches that it takes */
    Layout layout; /* of the blocks that it makes */
    size_t *kept;  /* where each needed column is in a batch */
    Columns required;
    Program *start, *end;
    uint64_t rows;    /* seen so far */
    Tick previous;    /* the latest row's TIME */
    Tick first, last; /* as in Horizon; kept for a finite input */
} Intake;

/* Builds in cx->arena. intake_free is safe after a failure, and on {0}. */
bool intake_init(Context *cx, Intake *intake, const IntakeSpec *spec);
/* For another thread, which takes the rows from `first_row` on. It uses no arena. */
bool intake_copy(Context *cx, Intake *copy, const Intake *intake, uint64_t first_row);
void intake_free(Intake *intake);

/* Where a batch came from, and what becomes of its bad rows. */
typedef struct Origin {
    Reader *reader; /* whose latest batch it is, or NULL */
    Rejects *rejects;
    /* Or NULL. Tells the place of a row that has no reader. */
    RowPlace (*locate)(void *state, size_t row);
    void *state;
    bool is_update; /* the rows have no numbers, and none can be rejected */
} Origin;

/* The good rows of a finite input, which may be none. */
Batch *intake_finite(Context *cx, Intake *intake, const Batch *batch, Origin origin);
/* The same, and sets *is_clean to false in place of reporting a bad row. */
Batch *intake_probe(Context *cx, Intake *intake, const Batch *batch, bool *is_clean);
/* The same for rows that intake_probe has found clean. */
Batch *intake_again(Context *cx, Intake *intake, const Batch *batch);

/* Rejects a row that never was text. */
bool intake_reject(Context *cx, Rejects *rejects, RowPlace place, const Batch *batch, size_t row, const char *reason);

typedef struct Admission {
    const Live *live;
    size_t partition;
    int64_t max_future;
    bool is_atomic; /* a bad row refuses the rows before it too */
} Admission;

/* The good rows of a live input, and the marks that they move its partition to. Where a bad row stops an admission that
 * is not atomic, it clears *is_whole and leaves the reason in cx->error. */
Batch *intake_live(Context *cx, Intake *intake, const Batch *batch, Origin origin, Admission admission,
                   LiveMarks *marks, bool *is_whole);

/* The columns of a schema whose flag is set, in cx->arena. */
bool columns_flagged(Context *cx, const uint8_t *flags, size_t count, Columns *columns);
bool columns_first(Context *cx, size_t count, Columns *columns);
size_t columns_position(Columns columns, size_t column);
