/* A batch: some rows as columns. It has one owner, and shares its columns with other batches.
 *
 * Between operators it is in time order and has one of two shapes:
 *   events   a row lives from `time` to `end`, or for `duration` where `end` is NULL; never for no time
 *   changes  a row comes (`diff` 1) or goes (`diff` -1) at `time`
 * A batch that is only data, such as rows of a file before they are ordered, has no `time`. */
#pragma once

#include "column/column.h"

enum { BATCH_ROWS = 4096, BATCH_STAMPS = 3 };

typedef struct Batch {
    size_t count;     /* rows */
    size_t width;     /* columns */
    int64_t duration; /* 1 for points, TICK_MAX for rows that never end */
    union {
        struct {
            Column *time, *end, *diff; /* TIMESTAMP, TIMESTAMP and BIGINT, with no NULLs; an open end is TICK_MAX */
        };
        Column *stamps[BATCH_STAMPS];
    };
    Column *columns[];
} Batch;

typedef Vec(Batch *) Batches;

/* Its columns are NULL pointers until the caller sets them, and its duration is 1. */
Batch *batch_new(Context *cx, size_t width, size_t count);
void batch_free(Batch *batch);
void batches_free(Batches *batches);

static inline void batch_cleanup(Batch **batch) {
    batch_free(*batch);
}
#define AUTO_BATCH CLEANUP(batch_cleanup)

/* The stamps and columns of `batch`, and `extra` more columns for the caller to set. */
Batch *batch_extend(Context *cx, const Batch *batch, size_t extra);
/* The stamps of `batch`, and those of its columns that `columns` lists. */
Batch *batch_project(Context *cx, const Batch *batch, const size_t *columns, size_t width);
Batch *batch_slice(Context *cx, const Batch *batch, size_t first, size_t count);
Batch *batch_gather(Context *cx, const Batch *batch, const Row *rows, size_t count);
/* Copies one or more batches of one layout into one. */
Batch *batch_concat(Context *cx, Batch *const *batches, size_t count);

/* Two batches of one shape in time order, those of `a` first within an instant. */
Batch *batch_merge(Context *cx, const Batch *a, const Batch *b);
/* The end of each event. */
Column *batch_ends(Context *cx, const Batch *batch);
/* About how many bytes its columns take. */
size_t batch_bytes(const Batch *batch);

/* Stamps and columns in one numbering, for work that treats them alike. */
static inline Column **batch_part(const Batch *batch, size_t index) {
    return (Column **)(index < BATCH_STAMPS ? &batch->stamps[index] : &batch->columns[index - BATCH_STAMPS]);
}

static inline Tick batch_end(const Batch *batch, size_t row) {
    if (batch->end) return batch->end->ints[row];
    return batch->duration == TICK_MAX ? TICK_MAX : tick_add(batch->time->ints[row], batch->duration);
}

/* How many of the ascending `times` are before `limit`. */
size_t count_before(const Tick *times, size_t count, Tick limit);
