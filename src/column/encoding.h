/* The bytes of one column of a segment. Every type comes down to lists of words (words.h), and text also to bytes. */
#pragma once

#include "column/segment.h"

/* Appends its first `count` rows, and sets the count of NULLs and the bounds in `about`. The bounds are whole values,
 * whose text is the column's. */
bool column_encode(Context *cx, const Column *column, size_t count, SegmentMode mode, SegmentColumn *about, Bytes *out);
Column *column_decode(Context *cx, const SegmentColumn *about, size_t count, const char *bytes);

/* Sets the error for bytes that are not sound, and returns false. */
bool segment_is_damaged(Context *cx, const char *reason);
