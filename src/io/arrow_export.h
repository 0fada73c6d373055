/* Batches out as Arrow record batches. What is exported stands alone, and any thread may release it. */
#pragma once

#include "column/cursor.h"

bool arrow_export_schema(Context *cx, Schema schema, struct ArrowSchema *out);
/* The rows of one or more batches as one record batch. */
bool arrow_export_rows(Context *cx, Schema schema, Batch *const *batches, size_t count, struct ArrowArray *out);
