/* A stable sort of rows by one unsigned word. */
#pragma once

#include "base/context.h"

/* Names a row, and carries its value in a form that compares unsigned. */
typedef struct SortEntry {
    uint64_t key;
    uint32_t part, row; /* `part` tells the batch, where there are several */
} SortEntry;

/* Up to this many entries are sorted in place, and need no scratch space. */
enum { INSERTION_LIMIT = 24 };

/* `scratch` has room for `count` entries. */
void radix_sort(SortEntry *entries, SortEntry *scratch, size_t count);
