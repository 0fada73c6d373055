/* Rows kept in the order they came: in memory while they fit a share of the budget, and on disk from then on.
 * Readers go by row number, so rows may be added while they read. While none are, any thread may read. */
#pragma once

#include "io/order_blocks.h"

typedef struct Spool Spool;

Spool *spool_new(Context *cx);
void spool_release(Spool *spool); /* accepts NULL; it lives on until its readers close */

static inline void spool_cleanup(Spool **spool) {
    spool_release(*spool);
}
#define AUTO_SPOOL CLEANUP(spool_cleanup)

/* Shares the columns, and ignores the stamps. After a failure it may hold the rows or not. */
bool spool_add(Context *cx, Spool *spool, const Batch *batch);
size_t spool_rows(const Spool *spool);
/* Moves the rows to disk, and later ones too. */
bool spool_spill(Context *cx, Spool *spool);

/* Some of the rows from `first` up to `end`, the first among them. */
Batch *spool_read(Context *cx, const Spool *spool, size_t first, size_t end);
Blocks *spool_open(Context *cx, Spool *spool, size_t first, size_t end);

/* Whether whoever holds this many bytes of rows should now put them on disk. */
bool should_spill(const Memory *memory, size_t held);
