/* What a path names: one file, the files of a glob in the order of their names, or a pipe. */
#pragma once

#include "base/vec.h"

typedef struct FileSet {
    Vec(char *) paths; /* as messages show them */
    Arena arena;
    uint64_t total_bytes;
    const char *bytes; /* there is one file, and it is this borrowed memory; or NULL */
    bool is_open;      /* there is one file, and it is `descriptor` */
    int descriptor;
    int64_t offset; /* of its first byte, or -1 for a pipe */
} FileSet;

/* The set starts as {0}, and is closed also after a failure. */
bool file_set_open(Context *cx, FileSet *files, const char *path);
bool file_set_in_memory(Context *cx, FileSet *files, const char *name, const char *bytes, size_t length);
void file_set_close(FileSet *files);

static inline bool file_set_is_pipe(const FileSet *files) {
    return files->is_open && files->offset < 0;
}

/* Copies a pipe, to its end, into a file with no name, which then stands in for it. */
bool file_set_spool(Context *cx, FileSet *files, const _Atomic bool *cancelled);
/* Returns a new descriptor of the index-th file, or -1. */
int file_set_descriptor(Context *cx, const FileSet *files, size_t index);
