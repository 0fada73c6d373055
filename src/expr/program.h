/* An expression compiled to flat steps over columns. A program holds scratch space, so it belongs to one thread. */
#pragma once

#include "column/batch.h"
#include "expr/expr.h"

typedef struct Program Program;

/* `layout` names the columns of the batches that it will run on. The expression outlives the program. */
Program *program_new(Context *cx, const Expr *expr, const ColumnId *layout, size_t width);
void program_free(Program *program);

/* The value for each row of a batch of any size.
 * Where `failed` is NULL, the first row that fails is an error that gives the place, the cause and the row's values.
 * Otherwise each such row gives NULL and sets its flag in `failed`; the other flags are left as they are. */
Column *program_run(Context *cx, Program *program, const Batch *batch, uint8_t *failed);
/* Lists the rows on which a BOOLEAN expression is true, in order. */
bool program_select(Context *cx, Program *program, const Batch *batch, uint8_t *failed, Row *rows, size_t *count);
