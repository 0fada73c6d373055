/* The files of a store: numbered ones in its folder, which are named or hold segments (packs), and the one temporary
 * file of a store in memory. */
#pragma once

#include <unistd.h>

#include "store/folder.h"

struct StoreFile {
    _Atomic size_t references;
    Folder *folder; /* NULL for the temporary file */
    Lease *lease;   /* or NULL */
    int64_t id;
    uint64_t size;
    int descriptor; /* while it is written, else -1 */
    bool is_synced;
    _Atomic bool is_listed; /* in the catalog */
    uint64_t live;          /* scratch of a commit: how many bytes of a pack it leaves in use */
    StoreFile *next;        /* among the condemned */
};

typedef Vec(StoreFile *) StoreFiles;

typedef struct FileName {
    char text[32];
} FileName;

FileName file_name(int64_t id);

/* A file that the catalog lists. */
StoreFile *file_listed(Context *cx, Folder *folder, Lease *lease, int64_t id, uint64_t size);
StoreFile *file_create(Context *cx, Folder *folder);
StoreFile *file_temporary(Context *cx);
StoreFile *file_retain(StoreFile *file);
void files_free(StoreFiles *files);
/* Gives the room of some bytes of the temporary file back. */
void file_discard(const StoreFile *file, uint64_t offset, uint64_t size);
/* Adds the file's path to the error. */
void file_blame(Context *cx, const StoreFile *file);

/* Several reads of one file. Starts as {file, -1}. */
typedef struct FileReading {
    const StoreFile *file;
    int descriptor;
} FileReading;

bool file_reading_fetch(Context *cx, FileReading *reading, uint64_t offset, void *bytes, size_t size);
void file_reading_end(const FileReading *reading);

/* Deletes the files in the folder that are not among the ascending `ids`, and makes new ones follow them all. */
bool files_sweep(Context *cx, Folder *folder, const int64_t *ids, size_t count);
/* Whether files_sweep would find any. */
bool files_have_strays(const Folder *folder, const int64_t *ids, size_t count);
/* Deletes those whose leases have ended. */
void files_delete_condemned(Folder *folder);
