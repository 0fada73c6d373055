/* A database's folder: the file that gives its format, the locks on that file, and the numbered files in data/.
 *
 * The writer locks byte 0. A reader locks byte n for each file n that it may need (a lease), and the writer deletes
 * no file whose byte is locked. The locks belong to open files, so they part connections in one process too. */
#pragma once

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/disk.h"
#include "store/store.h"

#define FORMAT_FILE "weir-format"
#define CATALOG_FILE "catalog.sqlite"
#define DATA_FOLDER "data"
#define LAST_COMMIT_FILE "last-commit"

typedef struct Folder {
    _Atomic size_t references;
    int root, data, format; /* descriptors, or -1 */
    int write_errno;        /* why it cannot be written, or 0 */
    _Atomic bool is_claimed;
    _Atomic bool has_failed; /* what is on disk is not known, so nothing more is committed or deleted */
    _Atomic int64_t last_id;
    _Atomic(StoreFile *) condemned; /* files that wait for a lease to end */
    char path[PATH_MAX];
} Folder;

/* Makes the folder if need be, and checks its format. With *is_new set, it is claimed and has no catalog yet, or an
 * unfinished one: make that, and call folder_finish. */
Folder *folder_open(Context *cx, const char *path, bool *is_new);
bool folder_finish(Context *cx, Folder *folder);
void folder_release(Folder *folder); /* accepts NULL */
/* Writes and syncs the format file that is open at `descriptor`; sets errno on failure. */
bool format_write(int descriptor);

/* Waits up to `patience_ms` for another writer to go. */
bool folder_claim(Context *cx, Folder *folder, int patience_ms);
void folder_unclaim(Folder *folder);

/* The number of a commit that the catalog must have, or 0. SQLite takes a log that is missing or damaged for one that
 * ends there, so without this the catalog could go back unnoticed. It is noted after the commit, and never synced. */
int64_t folder_last_commit(const Folder *folder);
void folder_note_commit(const Folder *folder, int64_t number);

typedef struct Lease {
    _Atomic size_t references;
    int descriptor;
} Lease;

/* Covers every file. Take it before reading the catalog, and narrow it afterwards. */
Lease *lease_take(Context *cx, const Folder *folder);
/* Keeps only the files up to `last_id`, which may be 0. */
void lease_narrow(const Lease *lease, int64_t last_id);
void lease_release(Lease *lease); /* accepts NULL */

bool folder_is_leased(const Folder *folder, int64_t id);
