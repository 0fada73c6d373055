/* A run of rows that stay packed, as segments, until they are read. */
#pragma once

#include "io/order_blocks.h"

/* It is read once, and frees each segment as it goes. */
Blocks *packed_run_new(Context *cx);
/* Copies a sound segment of one or more rows to the end of a run that has not been read. */
bool packed_run_add(Context *cx, Blocks *run, const void *segment, size_t size);
