/* A running view or sink reads each of its files once, when it is made, into a hidden table. So no restart, and no
 * change to another table, makes it depend on what has become of the file. The tables' names start with a scope, which
 * is new at each start of the duty. */
#pragma once

#include "engine/run/run.h"

typedef struct CopyScope {
    char text[48];
} CopyScope;

CopyScope copy_scope(uint64_t duty, Tick began);
/* Copies the files of a run that has its scope and has not started. One that is not live needs no copies. */
bool file_copies_make(Context *cx, Run *run);
/* Sets *copy to a relation, for the caller to release, that holds what the file did; or to NULL. A stream's
 * *time_name is that of the column which was picked as its time, or NULL. */
bool file_copy_find(Context *cx, const Binding *binding, const Relation *file, bool is_stream, Relation **copy,
                    const char **time_name);
/* Whether the table is a copy; with a scope, one of that. */
bool is_file_copy(const Table *table, const char *scope);
