/* A store: tables, definitions, small named blobs and named files, which change together in transactions
 * (transaction.h). With a folder it is durable. Without one it holds only tables, in memory while they fit a share of
 * the budget and in a temporary file from then on.
 *
 * One thread at a time calls these functions, unless a comment says otherwise. Many processes may read a folder, and
 * the first to claim it writes to it until it closes. */
#pragma once

#include "base/vec.h"

typedef struct Store Store;
typedef struct Table Table;

/* Makes the folder if it is missing; NULL is a store in memory. */
Store *store_open(Context *cx, const char *folder);
/* Accepts NULL. Pinned versions and open files stay readable. */
void store_close(Store *store);
/* Its absolute path, or NULL. Any thread may ask. */
const char *store_folder(const Store *store);

/* Makes this process the writer, if it is not, and sweeps the files that nothing names. Fails if another is.
 * store_refresh must follow before a transaction. */
bool store_claim(Context *cx, Store *store);
/* Lets another process claim it, unless a transaction is open. Pinned versions stay readable. */
bool store_unclaim(Context *cx, Store *store);
/* Catches up with the commits of another process. After *changed, tables must be found anew. */
bool store_refresh(Context *cx, Store *store, bool *changed);

/* The table of exactly that name, or NULL. It is the store's: retain it to keep it. */
Table *store_table(const Store *store, const char *name);
/* The index-th, in no order, or NULL past the last. */
Table *store_table_at(const Store *store, size_t index);

typedef struct Definition {
    const char *name, *sql;
    const char *folder;       /* that its relative paths start from, or NULL */
    const char *const *reads; /* the names that it depends on */
    size_t read_count;
} Definition;

typedef List(Definition) Definitions;
typedef List(const char *) StoreNames;

/* In the order they were made, as they were when the store was opened or last found changed. They last until then. */
Definitions store_definitions(const Store *store);

/* Appends the blob to `value`, if there is one. */
bool store_get_blob(Context *cx, Store *store, const char *name, Bytes *value, bool *found);
/* Lists in ascending order, in cx->arena. */
bool store_list_blobs(Context *cx, Store *store, const char *prefix, StoreNames *names);

/* A copy of the last commit, in a folder that is new or empty. It appears whole or not at all. */
typedef struct Backup Backup;

Backup *backup_begin(Context *cx, Store *store, const char *folder);
/* The long part. Any thread may call it, while the store goes on changing. */
bool backup_finish(Context *cx, Backup *backup, const _Atomic bool *cancelled);
void backup_free(Backup *backup); /* accepts NULL */

/* ---- Files ----
 *
 * A file is written once, synced, and then given a name by a transaction. It is deleted when it has no name and its
 * last holder has released it. Any thread may call these, but for store_find_file. */

typedef struct StoreFile StoreFile;

/* The store has a folder, and is claimed. */
StoreFile *store_file_new(Context *cx, Store *store);
bool store_file_append(Context *cx, StoreFile *file, const void *bytes, size_t size);
/* Ends the writing, and syncs the file and its folder. After a failure the file is only good for releasing. */
bool store_file_sync(Context *cx, StoreFile *file);

/* Sets *file to the named file, for the caller to release, or to NULL. */
bool store_find_file(Context *cx, Store *store, const char *name, StoreFile **file);
uint64_t store_file_size(const StoreFile *file);
bool store_file_read(Context *cx, const StoreFile *file, uint64_t offset, void *bytes, size_t size);
void store_file_release(StoreFile *file); /* accepts NULL */

static inline void store_file_cleanup(StoreFile **file) {
    store_file_release(*file);
}
#define AUTO_STORE_FILE CLEANUP(store_file_cleanup)
