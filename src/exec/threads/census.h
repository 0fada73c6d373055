/* Judges from some rows whether a stream has too many keys for their state to stay in the cache. */
#pragma once

#include "column/batch.h"

typedef struct Census {
    uint8_t seen[1 << 15]; /* few keys leave most of this table of their hashes clear */
} Census;

bool census_add(Context *cx, Census *census, Column *const *keys, size_t width, size_t count);
bool census_has_many(const Census *census);
