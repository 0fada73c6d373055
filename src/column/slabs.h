/* Room for rows that will wait a long time to be read. Their values are moved to large blocks, a column after its
 * like, so that the small blocks they were made in are used again while still in the cache. */
#pragma once

#include "column/batch.h"

/* With its header it fills two huge pages. */
enum { SLAB_BYTES = (4 << 20) - 2 * sizeof(Column) };

typedef struct Slabs {
    struct Slab {
        Column *column;
        size_t used;
    } * of_column; /* the stamps first */
} Slabs;

void slabs_free(Slabs *slabs);
/* Replaces the batch's columns by slices of slabs. Every batch given to it has the same layout. */
bool slabs_stow(Context *cx, Slabs *slabs, Batch *batch);
