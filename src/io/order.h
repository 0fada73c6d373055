/* Puts any number of rows in order, stably, within the memory budget. Rows gather in memory; when they outgrow
 * their share they go to disk as a sorted run. Runs that follow one another are chained, and the others merged. */
#pragma once

#include <stdatomic.h>

#include "column/compare.h"
#include "io/order_spool.h"

typedef struct Sorter Sorter;

/* `key` is a TIMESTAMP column with no NULLs. Once `cancelled` is true, long work fails. */
Sorter *sorter_new(Context *cx, size_t key, const _Atomic bool *cancelled);
/* By any columns. The keys outlive the rows that it gives. */
Sorter *sorter_new_by(Context *cx, const SortKey *keys, size_t key_count);
void sorter_free(Sorter *sorter); /* accepts NULL */

/* Shares the columns of a batch that has no stamps. */
bool sorter_add(Context *cx, Sorter *sorter, const Batch *batch);
/* The same for a sorter by time, given also the segment that the batch was decoded from. While the batches make a few
 * ordered runs, it keeps only their segments, which are several times smaller. */
bool sorter_add_packed(Context *cx, Sorter *sorter, const Batch *batch, const void *segment, size_t size);
/* Ends the input, and gives the rows in order. They outlive the sorter. */
Blocks *sorter_finish(Context *cx, Sorter *sorter);
/* After that: the spool that has the rows in order, or NULL if they are being merged. It lives as long as the blocks.
 */
Spool *sorter_spool(const Sorter *sorter);
