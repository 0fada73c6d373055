/* Files and pipes to batches: CSV, TSV and JSON Lines, plain or compressed. One thread uses a reader.
 *
 *   reader_open, then bind the query to reader_schema; if binding fails, reader_survey may cure it
 *   reader_start with the needed columns, then reader_next until READ_END
 *   on READ_WIDENED drop all rows and rejects so far, bind again, and reader_start again on the same reader */
#pragma once

#include "base/thread_pool.h"
#include "column/cursor.h"
#include "io/options.h"

enum { RECORD_LIMIT = 64 << 20, COLUMN_LIMIT = 10000, JSON_DEPTH_LIMIT = 1024 };

typedef struct Reader Reader;

typedef struct ReaderSpec {
    const char *path;  /* a file, a named pipe, a glob, or "-" for standard input */
    const char *bytes; /* if set, the file is this borrowed memory, and `path` only names it */
    size_t length;
    Span span; /* where the query names it, for errors while opening */
    FileOptions options;
    Schema declared; /* with no fields, the columns are inferred */
    bool is_finite;  /* wait for the end of a pipe and treat it as a file, as a table needs */
    /* If no column is a date or a time, one that mostly is takes that type, and its other values are bad rows. */
    bool wants_time;
    ThreadPool *pool;              /* or NULL */
    const _Atomic bool *cancelled; /* or NULL; once it is true, calls fail with WEIR_ERROR_CANCELLED */
} ReaderSpec;

/* Copies what it needs of `spec`. Reads a sample, and so waits for a pipe's first row, unless columns are declared. */
Reader *reader_open(Context *cx, const ReaderSpec *spec);
void reader_close(Reader *reader); /* accepts NULL */

/* The declared or inferred columns, then a hidden `filename` unless a column has that name. Every schema that it
 * returns stays valid until reader_close. */
Schema reader_schema(const Reader *reader);
/* Whether it is a pipe, which is read once and never widens: a value that does not fit is a bad row. */
bool reader_is_live(const Reader *reader);

/* Infers the schema from every row instead of a sample, and says whether it changed. It is free where the schema
 * is already final. Call it for DESCRIBE, and when binding fails: a key or a type may show only late in a file. */
bool reader_survey(Context *cx, Reader *reader, bool *changed);

/* After a survey, gives the columns that have no value the type of NULL, which suits any use, in place of TEXT. */
bool reader_untype_empty(Context *cx, Reader *reader, bool *changed);

/* For an error of binding: adds to its message which stray value made a column of numbers or dates TEXT, if any. */
void reader_explain(Context *cx, const Reader *reader);

/* For each column that a few stray values among numbers or dates have made TEXT, a sentence with the first of them and
 * its place; NULL for the others. Builds in cx->arena. */
const char **reader_strays(Context *cx, const Reader *reader);

/* Where a row stands. The pointers hold until the next reader_next. */
typedef struct RowPlace {
    const char *file;
    uint64_t line;    /* from 1 */
    const char *text; /* the row as written, without its line end; not always valid UTF-8 in a bad row */
    size_t length;
} RowPlace;

/* Takes a malformed row, which the batch then lacks. To return false, with an error set, stops the reading. */
typedef bool RejectRow(void *state, Context *cx, const RowPlace *place, const char *reason);

/* Begins at the first row; a file may be started any number of times. Batches will hold `columns`, which are
 * ascending indexes into the schema, and may be none. Where `reject` is NULL, a bad row is a WEIR_ERROR_DATA with
 * file, line, column and cure, which comes after the rows before it. */
bool reader_start(Context *cx, Reader *reader, const size_t *columns, size_t count, RejectRow *reject, void *state);

typedef enum ReadResult {
    READ_FAILED,  /* zero, so TRY works */
    READ_ROWS,    /* *batch has one or more rows (often many thousands), in file order, with no stamps */
    READ_WAIT,    /* live only: no complete row has arrived; poll reader_descriptor for input */
    READ_WIDENED, /* a value or a key did not fit; reader_schema is now final, so this happens at most once */
    READ_END,
} ReadResult;

/* Never blocks on a live input. The batch is the caller's and outlives the reader. */
ReadResult reader_next(Context *cx, Reader *reader, Batch **batch);
/* Of a row of the latest batch. Cheap for rows asked in ascending order. */
RowPlace reader_place(Reader *reader, size_t row);
int reader_descriptor(const Reader *reader);

/* Bytes as stored, so compressed ones where the file is. `total` is 0 for a pipe. */
typedef struct ReadProgress {
    uint64_t done, total;
} ReadProgress;
ReadProgress reader_progress(const Reader *reader);
