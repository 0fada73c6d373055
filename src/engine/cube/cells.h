/* Cells of a cube while they are added up in memory. Keys are told apart by their bits, so 0.0 and -0.0 have a cell
 * each, and whatever a query computes from a cell's key is what it would compute from each of its rows. */
#pragma once

#include "expr/program.h"
#include "plan/cube.h"

/* A cube's expressions, compiled. */
typedef struct CubeTerms {
    Vec(size_t) fields; /* of the table, that they read */
    Program *where;     /* or NULL */
    Vec(Program *) keys, args;
} CubeTerms;

/* It starts as {0}, and is to be freed after a failure too. */
bool cube_terms_init(Context *cx, CubeTerms *terms, const CubeShape *shape);
void cube_terms_free(CubeTerms *terms);

/* The n-th key to come has slot n. */
typedef struct Cells Cells;

/* One takes either rows of the table, or cells. */
Cells *cells_for_rows(Context *cx, const CubeShape *shape);
Cells *cells_for_cells(Context *cx, const CubeShape *shape);
void cells_free(Cells *cells); /* accepts NULL */

static inline void cells_cleanup(Cells **cells) {
    cells_free(*cells);
}
#define AUTO_CELLS CLEANUP(cells_cleanup)

size_t cells_count(const Cells *cells);
/* Makes empty cells for the keys of `batch`, whose first columns they are. */
bool cells_open(Context *cx, Cells *cells, const Batch *batch);
/* From now on the rows and cells of other keys are passed over; or no longer. */
void cells_seal(Cells *cells, bool is_sealed);

/* `rows` has the columns of terms->fields. */
bool cells_add_rows(Context *cx, Cells *cells, const CubeTerms *terms, const Batch *rows);
/* Gives the slot of each cell of `batch`, or SLOT_NONE if it was passed over. They last until the next call. */
const Slot *cells_add_cells(Context *cx, Cells *cells, const Batch *batch);
/* Takes the n-th cell of `batch` out of slot n, as far as its measures subtract. */
bool cells_subtract(Context *cx, Cells *cells, const Batch *batch);

/* All cells, in the order of their slots and with the columns of the shape's schema. Only free it afterwards. */
Batch *cells_finish(Context *cx, Cells *cells);

/* Whether two partials or keys are the same bits. */
bool cell_values_match(const Column *a, size_t a_row, const Column *b, size_t b_row);
