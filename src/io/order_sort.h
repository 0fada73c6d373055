/* Stable sorts: by a column of times, of rows that lie in several batches; and by any columns, of one batch. */
#pragma once

#include "column/batch.h"
#include "column/compare.h"
#include "column/radix_sort.h"

/* Some adjacent rows of a batch that has no stamps. */
typedef struct Part {
    const Batch *batch;
    size_t first, count;
} Part;

/* What sorting needs beside the rows themselves. */
enum { SORT_BYTES_PER_ROW = 2 * sizeof(SortEntry) };

bool times_ascend(const Tick *times, size_t count);
/* Whether the parts, none of them empty, are in order as they stand. */
bool parts_ascend(const Part *parts, size_t count, size_t key);
size_t parts_rows(const Part *parts, size_t count);

/* One entry for each row, in order. The caller frees them. */
SortEntry *parts_sort(Context *cx, const Part *parts, size_t count, size_t key);
/* Copies the rows that `entries` name, with their text. */
Batch *parts_gather(Context *cx, const Part *parts, size_t part_count, const SortEntry *entries, size_t count);
/* All the rows of one or more parts, in order, as one batch. A single part that is in order is shared. */
Batch *parts_merge(Context *cx, const Part *parts, size_t count, size_t key);

/* Rows that are in order already are shared. */
Batch *batch_sort(Context *cx, const Batch *rows, const SortKey *keys, size_t key_count);
