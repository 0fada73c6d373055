/* Batches in a temporary file that has no name, so that nothing is left behind however the process ends. */
#pragma once

#include "column/batch.h"

/* Starts as {0}; the first write creates the file. */
typedef struct SpillFile {
    bool is_open;
    int descriptor;
    uint64_t size;
} SpillFile;

typedef struct Extent {
    uint64_t offset, size;
} Extent;

bool spill_create(Context *cx, SpillFile *file);
bool spill_append(Context *cx, SpillFile *file, const char *bytes, size_t size);
/* The batch has no stamps. */
bool spill_write(Context *cx, SpillFile *file, const Batch *batch, Extent *extent);
Batch *spill_read(Context *cx, const SpillFile *file, Extent extent);
void spill_close(SpillFile *file);
