/* A slice or a selection keeps alive all that it was taken from, so a few rows that are kept could hold a whole push.
 */
#pragma once

#include "column/batch.h"

/* Copies those of its columns that keep several times their own size alive. */
bool batch_tighten(Context *cx, Batch *batch);
