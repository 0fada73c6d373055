/* Finite rows in blocks of any size, and the cursor that deals them out to a query. */
#pragma once

#include "column/cursor.h"

typedef struct Blocks Blocks;
struct Blocks {
    /* Sets *block to one or more rows, with no stamps, or to NULL at the end. */
    bool (*next)(Blocks *blocks, Context *cx, Batch **block);
    void (*close)(Blocks *blocks);
};

static inline void blocks_cleanup(Blocks **blocks) {
    if (*blocks) (*blocks)->close(*blocks);
}
#define AUTO_BLOCKS CLEANUP(blocks_cleanup)

/* Which columns of a block a query reads, and which are its stamps. Whoever is given it does not copy `columns`. */
typedef struct Layout {
    const size_t *columns;
    size_t count;
    ptrdiff_t time, end; /* or -1 */
} Layout;

/* Shares `count` rows of a block from `first` on, as a batch of that layout. */
Batch *layout_slice(Context *cx, const Layout *layout, const Batch *block, size_t first, size_t count);
/* How many rows from `first` on make a batch: at most `most`, and whole instants where that leaves any. */
size_t layout_batch_rows(const Layout *layout, const Batch *block, size_t first, size_t most);

/* The blocks are in time order if the layout has a time. They are the cursor's from here on, also on failure. */
Cursor *blocks_cursor(Context *cx, Blocks *blocks, Layout layout);
