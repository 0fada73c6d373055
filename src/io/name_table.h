/* The names of a file's columns, numbered as they come. A table starts as {0}. */
#pragma once

#include "base/vec.h"

#define NAME_NONE UINT32_MAX

typedef struct TableName {
    const char *text; /* ends in NUL */
    size_t length;
} TableName;

typedef struct NameTable {
    Vec(TableName) names;
    uint32_t *slots; /* each is a name's number + 1, or 0 */
    size_t slot_count;
    Arena arena;
} NameTable;

void name_table_free(NameTable *table);
uint32_t name_table_find(const NameTable *table, const char *text, size_t length, bool any_case);
bool name_table_add(Context *cx, NameTable *table, const char *text, size_t length);
/* Adds it as SQL can tell it apart: an empty name becomes column3, and a second "a" becomes a_2. */
bool name_table_add_distinct(Context *cx, NameTable *table, const char *text, size_t length);
