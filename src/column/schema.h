/* Searching, copying and comparing lists of columns. */
#pragma once

#include "column/cursor.h"

/* The index of a column, or -1. An exact match comes before one in another letter case. */
ptrdiff_t schema_find(Schema schema, const char *name);
/* With its names, in cx->arena. */
bool schema_copy(Context *cx, Schema schema, Schema *copy);
/* In names and types. */
bool schemas_equal(Schema a, Schema b);
