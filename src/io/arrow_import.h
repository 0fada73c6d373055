/* Arrow record batches in, by reference. A column is converted only when it is read, a block at a time, and not at
 * all where Arrow's layout is Weir's own. The producer is trusted to keep to Arrow's specification. */
#pragma once

#include "io/order_blocks.h"

typedef struct ArrowFrame ArrowFrame;

/* Errors call it `name`. A column of a type that Weir lacks is an error only when it is read. */
ArrowFrame *arrow_frame_new(Context *cx, const char *name, const struct ArrowSchema *schema);
/* Takes over a record batch, also on failure. */
bool arrow_frame_add(Context *cx, ArrowFrame *frame, struct ArrowArray *array);
/* A frame of all that the stream gives. The stream stays the caller's. */
ArrowFrame *arrow_frame_read(Context *cx, const char *name, struct ArrowArrayStream *stream);
void arrow_frame_release(ArrowFrame *frame); /* accepts NULL; it lives on until its readers close */

static inline void arrow_frame_cleanup(ArrowFrame **frame) {
    arrow_frame_release(*frame);
}

Schema arrow_frame_schema(const ArrowFrame *frame);
size_t arrow_frame_rows(const ArrowFrame *frame);
/* Blocks of the listed columns. The list outlives them. */
Blocks *arrow_frame_open(Context *cx, ArrowFrame *frame, const size_t *columns, size_t count);
/* The same for the rows from `first` up to `end`. Any thread may open and read these. */
Blocks *arrow_frame_open_rows(Context *cx, ArrowFrame *frame, const size_t *columns, size_t count, size_t first,
                              size_t end);
