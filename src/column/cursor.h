/* How rows reach a query: a schema says what they are, and a cursor hands them over in time order. */
#pragma once

#include "column/batch.h"

typedef struct Field {
    const char *name;
    Type type;
    bool is_hidden; /* can be named, but is left out of `*` */
} Field;

typedef struct Schema {
    Field *fields;
    size_t count;
} Schema;

typedef struct Cursor Cursor;
struct Cursor {
    /* Sets *batch to the next 1 to `most` rows, or to NULL, and *watermark to a time that no later row is before:
     * the next row's time where that is known, and TICK_MAX at the end. A stream's rows are events. A table's
     * have no stamps, and its watermark is TICK_MIN until the end. It never blocks: a live input with nothing
     * new gives no batch and the same watermark. */
    bool (*next)(Cursor *cursor, Context *cx, size_t most, Batch **batch, Tick *watermark);
    void (*close)(Cursor *cursor);
};

/* Finite rows that can be read again from any place, by several threads at once. */
typedef struct Replay Replay;
struct Replay {
    size_t rows;
    /* A cursor over the rows from `first` up to `end`. */
    Cursor *(*open)(const Replay *replay, Context *cx, size_t first, size_t end);
};

/* The reach of a statement's streams. Whoever feeds the cursors keeps it current between steps. */
typedef struct Horizon {
    Tick first;    /* the earliest event time so far; TICK_MAX while there is none */
    Tick last;     /* the latest event time, UNTIL or live watermark so far; TICK_MIN while there is none */
    bool is_final; /* every input has ended, or was read whole before the start */
} Horizon;

static inline void horizon_widen(Horizon *horizon, Horizon other) {
    horizon->first = MIN(horizon->first, other.first);
    horizon->last = MAX(horizon->last, other.last);
}
