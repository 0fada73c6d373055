/* A chunk: some whole records of one file, which one thread turns into a batch or into evidence of types. */
#pragma once

#include "io/csv_scan.h"
#include "io/evidence.h"
#include "io/json_object.h"
#include "io/name_table.h"
#include "io/reader.h"

typedef enum Syntax {
    SYNTAX_CSV,
    SYNTAX_JSON_LINES,
    SYNTAX_JSON_SPREAD, /* objects that may span lines */
    SYNTAX_JSON_ARRAY,
} Syntax;

/* One file of the input. */
typedef struct Part {
    char *path;
    Syntax syntax;
    uint64_t line; /* where the next chunk to be collected begins */

    char delimiter;
    bool has_header, has_units;
    Bytes header; /* as written, if a row just like it would be a second one */
    size_t width;
    NameTable names;   /* of the fields, until they are matched to columns */
    uint32_t *columns; /* for each field, its column or NAME_NONE */
} Part;

/* What the chunks of one reading share. It does not change while any is at work. */
typedef struct Pass {
    bool is_survey;
    size_t sample_rows; /* if set, a survey sees only so many rows of a chunk that is not its file's last */
    bool may_widen;
    bool refuses_new_keys;
    const FileOptions *options;
    Schema declared;
    const NameTable *keys; /* the columns, as the files name them */
    Schema schema;
    const Verdict *verdicts;
    size_t *columns, count; /* those to decode */
    uint32_t *positions;    /* for each column, its place in a batch or NAME_NONE */
} Pass;

typedef struct Extent {
    uint32_t start, end;
} Extent;

typedef struct BadRow {
    Extent extent;
    const char *reason, *hint;
} BadRow;

/* Where a member of a JSON row goes: to that cell, for the chunk's first row. */
typedef struct Route {
    size_t cell;
    uint32_t member;
    bool is_json;
} Route;

typedef struct Chunk {
    Task task;
    const Pass *pass;
    Part *part;
    Bytes text; /* padded */
    bool is_first, is_last;
    bool (*read)(Context *cx, struct Chunk *chunk); /* or NULL, for that of its syntax */

    Context cx;
    Arena arena;
    bool has_failed, must_widen;
    uint64_t line_count;
    Vec(Extent) rows; /* the good ones */
    Vec(BadRow) bad_rows;
    Batch *batch;
    Vec(Evidence) evidence; /* for each field of CSV, or each of `keys` */
    NameTable keys;

    size_t counted_bytes, counted_lines;
    Vec(Cell) cells;
    Vec(uint8_t) misfits;
    CsvIndex index;
    Vec(uint32_t) first_fields;
    JsonObject object;
    uint32_t *member_keys;
    Vec(Route) routes;
} Chunk;

/* The task of a chunk whose pass, part, text and cx.memory are set. */
void chunk_run(Task *task);
void chunk_free(Chunk *chunk);

/* LF, CRLF and CR each end a line. */
size_t count_lines(const char *text, size_t size);
/* How many lines end before that offset. */
size_t chunk_lines_before(Chunk *chunk, size_t offset);

/* For the readers of each syntax. */
bool csv_read_chunk(Context *cx, Chunk *chunk);
bool json_read_chunk(Context *cx, Chunk *chunk);

bool chunk_reject(Chunk *chunk, Extent extent, const char *hint, const char *reason);
bool chunk_reject_encoding(Chunk *chunk, Extent extent);
/* How many of its `count` rows the pass reads. */
size_t chunk_rows_to_read(const Chunk *chunk, size_t count);
void chunk_observe(Chunk *chunk, Evidence *evidence, const Cell *cell, Extent row);
/* Makes a batch for chunk->rows. Then each column is decoded from one cell for each row. */
bool chunk_start_batch(Context *cx, Chunk *chunk);
bool chunk_decode_column(Context *cx, Chunk *chunk, size_t position, const Cell *cells);

/* What the bytes so far mean for the next one, in JSON whose records may span lines. Starts as {0}. */
typedef struct JsonState {
    size_t depth;
    bool is_in_string, is_escaped;
} JsonState;

/* Returns the offset after the first byte in text[from, to) that ends a record or a gap between two, or 0. */
size_t json_record_end(const char *text, size_t from, size_t to, JsonState *state);
