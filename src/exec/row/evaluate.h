/* Running expressions on an operator's rows, where a row that fails either stops the run or is rejected. */
#pragma once

#include "exec/operator.h"
#include "expr/program.h"

/* A program for batches whose columns are `layout`, then `more` unless that is NULL. */
Program *evaluate_compile(Context *cx, const Expr *expr, const Exprs *layout, const Exprs *more);
/* Lists the rows on which a condition holds. */
bool evaluate_condition(Context *cx, const Operator *op, Program *program, const Batch *batch, Row *rows,
                        size_t *count);
/* Sets *column, and replaces *batch with a shorter one if rows were rejected. */
bool evaluate_value(Context *cx, const Operator *op, Program *program, Batch **batch, Column **column);
