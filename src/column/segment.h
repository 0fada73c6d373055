/* A segment: one batch as bytes that check themselves. Its head describes each column, with its least and greatest
 * value, and the columns follow, each with a checksum of its own, so that a reader fetches only those that it needs.
 * No reader trusts the bytes: whatever is wrong with them is a WEIR_ERROR_IO. docs/storage.md has the layout. */
#pragma once

#include "column/batch.h"

typedef enum SegmentMode {
    SEGMENT_FAST,  /* only packs bits: for logs and checkpoints */
    SEGMENT_SMALL, /* also tries dictionaries, runs, common factors, decimal forms of doubles, and zstd */
} SegmentMode;

/* Appends the batch, with its stamps and duration. Any column may be a NULL pointer. A failure appends nothing. */
bool segment_encode(Context *cx, const Batch *batch, SegmentMode mode, Bytes *out);
/* The segment that `bytes` start with, which need no alignment and are not kept. Sets *used, unless that is NULL, to
 * the segment's size. */
Batch *segment_decode(Context *cx, const void *bytes, size_t size, size_t *used);

/* ---- Column by column ---- */

typedef struct SegmentHead {
    const char *bytes; /* those that it was read from */
    size_t head_size, size;
    size_t rows, width;
    int64_t duration;
    bool has_stamps; /* they follow the columns */
} SegmentHead;

typedef struct SegmentColumn {
    bool is_present;
    Type type;
    size_t null_count;
    /* No value is outside the bounds. They are values of the column, but for long text, which is cut short.
     * A column of NULLs has none. Text points into the head. */
    bool has_bounds;
    Value min, max;
    size_t offset, size; /* of its bytes in the segment */
    uint64_t checksum;
} SegmentColumn;

/* Checks the head that `bytes` start with. The columns need not follow. */
bool segment_read_head(Context *cx, const void *bytes, size_t size, SegmentHead *head);
SegmentColumn segment_column(const SegmentHead *head, size_t index);
/* `bytes` are the column's own, and are not kept. */
Column *segment_decode_column(Context *cx, const SegmentHead *head, size_t index, const void *bytes);
