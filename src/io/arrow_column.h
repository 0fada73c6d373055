/* One flat Arrow array to a column. */
#pragma once

#include "column/column.h"

typedef struct ArrowFormat ArrowFormat;
typedef struct ArrowNesting ArrowNesting;

/* How the arrays of one field are read. */
typedef struct ArrowField {
    Type type;
    const ArrowFormat *format;   /* of the values; NULL for a type that Weir lacks */
    const ArrowFormat *indexes;  /* of a dictionary's indexes, or NULL */
    const ArrowFormat *run_ends; /* of a run-end encoded array, or NULL */
    ArrowNesting *nesting;       /* see arrow_nested.h; then there is no format */
} ArrowField;

ArrowField arrow_field(const struct ArrowSchema *schema);
bool arrow_is_null(const struct ArrowArray *array, size_t row);

/* Rows of `array` from `first` on, its own offset aside. The column points into the array, and retains `holder`.
 * A value that Weir cannot hold is a WEIR_ERROR_DATA that says only why. */
Column *arrow_column(Context *cx, const ArrowField *field, const struct ArrowArray *array, size_t first, size_t count,
                     Column *holder);
/* The holder of the array that a column's values lie in, or NULL if they are Weir's own. */
Column *arrow_holder_of(const Column *column);

/* A column's texts as they lie in an array of strings. */
typedef struct ArrowTexts {
    Column *holder;
    const int32_t *offsets; /* of each row, and one more; NULL where the texts do not lie so */
    const char *bytes;
} ArrowTexts;

ArrowTexts arrow_texts_of(const Column *column);
