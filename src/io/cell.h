/* The text of one value in a file, and how a column of such texts becomes values. */
#pragma once

#include "column/column.h"
#include "io/options.h"

/* This many bytes after any cell, and after any text that is scanned, may be read. */
enum { TEXT_PADDING = 64 };

/* A double holds every integer of this many digits. */
enum { EXACT_DIGITS = 15 };

typedef enum CellKind {
    CELL_NULL,
    CELL_STRING,
    CELL_LITERAL, /* a JSON number, true or false, to which no local custom applies */
    CELL_NESTED,
} CellKind;

typedef struct Cell {
    const char *text;
    uint32_t length;
    uint32_t kind;
} Cell;

typedef enum Style {
    STYLE_PLAIN,       /* as a cast reads it */
    STYLE_POINT,       /* 1,234.5 */
    STYLE_COMMA,       /* 1.234,5 */
    STYLE_DAY_FIRST,   /* 31/01/2026 */
    STYLE_MONTH_FIRST, /* 01/31/2026 */
    STYLE_YEAR_FIRST,  /* 26/01/31 */
    STYLE_FORMAT,      /* by the option timestamp_format */
    STYLE_EMPTY,       /* TEXT, for want of any value */
} Style;

typedef struct Spelling {
    Type type;
    Style style;
    bool is_declared; /* so 007 is a number, and not a code */
} Spelling;

/* Whether it stands for NULL in a column that is not text. */
bool cell_is_blank(const Cell *cell, const FileOptions *options);
/* Not for TEXT or JSON. */
bool cell_read(const Cell *cell, Spelling spelling, const FileOptions *options, Value *value);

/* Fills `column`. A cell that does not fit becomes NULL and is marked in `misfits`; *has_misfits is then set. */
bool cells_decode(Context *cx, const Cell *cells, Spelling spelling, const FileOptions *options, Column *column,
                  uint8_t *misfits, bool *has_misfits);

/* For messages: the start of a text, with control characters and invalid bytes escaped. */
typedef struct Excerpt {
    char text[96];
} Excerpt;
Excerpt excerpt(const char *text, size_t length);
