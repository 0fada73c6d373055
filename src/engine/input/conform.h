/* Brings rows into the shape of the stream or table that takes them. */
#pragma once

#include "engine/relation.h"

typedef struct Conformer {
    Program **programs; /* one for each column of the target */
    size_t width;
} Conformer;

/* Column i of `target` is cast from column sources[i] of `given`, or is NULL where that is -1. Builds in cx->arena.
 * conformer_free is safe after a failure, and on {0}. */
bool conformer_init(Context *cx, Conformer *conformer, Schema given, Schema target, const ptrdiff_t *sources,
                    Span span);
void conformer_free(Conformer *conformer);
Batch *conformer_run(Context *cx, const Conformer *conformer, const Batch *batch);

/* An unknown column is an error. */
bool find_column(Context *cx, const Relation *relation, AstName name, ptrdiff_t *column);
/* For filling a column from column_new. Text is copied. */
bool set_cell(Context *cx, Column *column, size_t row, const Value *value);
/* Checks a caller's value that is not NULL. Text stays the caller's. */
bool read_given_value(Context *cx, const WeirValue *given, Value *value);
