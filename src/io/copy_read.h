/* A chunk in the text or CSV format of PostgreSQL's COPY. */
#pragma once

#include "io/chunk.h"

typedef struct CopyChunk {
    Chunk chunk;
    bool has_escapes; /* it is the text format */
    bool has_ended;   /* it held the line \. */
} CopyChunk;

/* For the `read` of a CopyChunk. */
bool copy_read_chunk(Context *cx, Chunk *chunk);
/* The end of the last line break that surely ends a row, or 0. */
size_t copy_last_row_end(const CopyChunk *copy);
