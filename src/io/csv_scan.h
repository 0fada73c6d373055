/* Finds the separators and line ends of CSV that lie outside quotes, 64 bytes at a time. A quote opens only at the
 * start of a field, so 5" is plain text. Every text begins at a record and is followed by TEXT_PADDING bytes. */
#pragma once

#include "io/cell.h"

/* What the bytes so far mean for the next one. Starts as {0}. */
typedef struct QuoteState {
    bool is_inside, is_mid_field, has_just_closed;
    bool is_suspect; /* something other than a separator followed a closing quote */
} QuoteState;

/* Returns the end of the last line break in text[from, to) that ends a record, or 0. */
size_t csv_last_record_end(const char *text, size_t from, size_t to, char delimiter, QuoteState *state);

/* Field i, from 1, lies between the bytes marks[i - 1] and marks[i]; marks[0] is -1. Record r, from 1, has the
 * fields after records[r - 1] up to records[r]. CR and LF each end a record, so CRLF leaves an empty one. */
typedef struct CsvIndex {
    Vec(uint32_t) marks, records;
    QuoteState state;
} CsvIndex;

bool csv_index(Context *cx, const char *text, size_t size, char delimiter, CsvIndex *index);
void csv_index_free(CsvIndex *index);

/* As it is written, quotes and all. */
static inline Cell csv_field(const char *text, const CsvIndex *index, size_t field) {
    uint32_t start = index->marks.items[field - 1] + 1;
    return (Cell){text + start, index->marks.items[field] - start, CELL_STRING};
}

/* Without the spaces around it. */
Cell csv_trim(Cell field);
/* Trims it and takes off its quotes, copying to `arena` if it must. An empty field with no quotes is NULL. */
bool csv_unquote(Context *cx, Arena *arena, Cell *field);
/* Whether it has no opening quote, or else ends at its closing quote. */
bool csv_is_well_quoted(Cell field);
