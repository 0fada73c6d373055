#include "store/store.h"

#include "store/contents.h"

/* Long enough for a process that only opens the database, or runs one small statement, to be done. */
enum { CLAIM_PATIENCE_MS = 500 };

typedef Vec(int64_t) FileIds;

static bool take_id(Context *cx, void *ids, const Datum *row) {
    return vec_push(cx, (FileIds *)ids, row[0].integer);
}

static bool claim(Context *cx, Store *store, int patience_ms) {
    TRY(folder_claim(cx, store->folder, patience_ms));
    AUTO_VEC FileIds ids = {0};
    bool is_swept = catalog_query(cx, store->catalog, CATALOG_FILES, NULL, take_id, &ids) &&
                    files_sweep(cx, store->folder, ids.items, ids.count);
    if (!is_swept) folder_unclaim(store->folder);
    return is_swept;
}

bool store_claim(Context *cx, Store *store) {
    return !store->folder || store->folder->is_claimed || claim(cx, store, CLAIM_PATIENCE_MS);
}

bool store_unclaim(Context *cx, Store *store) {
    if (!store->folder || !store->folder->is_claimed || store->transactions) return true;
    files_delete_condemned(store->folder);
    Lease *lease = lease_take(cx, store->folder);
    TRY(lease);
    lease_narrow(lease, store->folder->last_id);
    lease_release(store->parting);
    store->parting = lease;
    /* A lease on the contents, even of no file, is what makes store_refresh look. */
    if (!store->contents.lease) TRY(store->contents.lease = lease_take(cx, store->folder));
    lease_narrow(store->contents.lease, 0);
    folder_unclaim(store->folder);
    return true;
}

static bool reload(Context *cx, Store *store) {
    CLEANUP(contents_free) Contents other = {0};
    TRY(contents_load(cx, store, &other));
    Contents loaded = other;
    other = store->contents;
    store->contents = loaded;
    return true;
}

/* The files of a writer that was killed. If one is at work, they are its own. */
static bool sweep_if_idle(Context *cx, Store *store) {
    AUTO_VEC FileIds ids = {0};
    FOR_EACH (file, store->contents.files) TRY(vec_push(cx, &ids, (*file)->id));
    if (!files_have_strays(store->folder, ids.items, ids.count)) return true;
    if (!claim(cx, store, 0)) return cx->error.status == WEIR_ERROR_IO;
    contents_free(&store->contents);
    store->contents = (Contents){0};
    files_delete_condemned(store->folder);
    folder_unclaim(store->folder);
    files_delete_condemned(store->folder);
    return reload(cx, store);
}

static bool refuse_empty_format(Context *cx, void *folder, const Datum *definition) {
    (void)definition;
    FAIL_HINT(cx, WEIR_ERROR_IO, (Span){0}, "restore it from a backup",
              "the database '%s' is damaged: its '" FORMAT_FILE "' is empty", ((const Folder *)folder)->path);
}

/* A database whose making was cut short holds nothing yet. */
static bool open_stored(Context *cx, Store *store, const char *path) {
    bool is_new;
    TRY(store->folder = folder_open(cx, path, &is_new));
    if (is_new && files_have_strays(store->folder, NULL, 0)) return refuse_empty_format(cx, store->folder, NULL);
    TRY(store->catalog = catalog_open(cx, store->folder, is_new));
    if (is_new) TRY(catalog_query(cx, store->catalog, CATALOG_DEFINITIONS, NULL, refuse_empty_format, store->folder));
    return (!is_new || folder_finish(cx, store->folder)) && reload(cx, store) && sweep_if_idle(cx, store);
}

Store *store_open(Context *cx, const char *folder) {
    Store *store = mem_zalloc(cx, sizeof *store);
    if (!store || !folder || open_stored(cx, store, folder)) return store;
    store_close(store);
    return NULL;
}

void store_close(Store *store) {
    if (!store) return;
    contents_free(&store->contents);
    store_file_release(store->overflow);
    lease_release(store->parting);
    catalog_close(store->catalog);
    if (store->folder) {
        files_delete_condemned(store->folder);
        folder_unclaim(store->folder);
    }
    folder_release(store->folder);
    mem_free(store);
}

const char *store_folder(const Store *store) {
    return store->folder ? store->folder->path : NULL;
}

static bool reopen_catalog(Context *cx, Store *store) {
    StoreCatalog *catalog = catalog_open(cx, store->folder, false);
    TRY(catalog);
    catalog_close(store->catalog);
    store->catalog = catalog;
    store->contents.changes = -1;
    return true;
}

bool store_refresh(Context *cx, Store *store, bool *changed) {
    Contents *contents = &store->contents;
    *changed = false;
    if (!contents->lease) return true;
    if (catalog_is_frozen(store->catalog) && folder_last_commit(store->folder) > contents->commits)
        TRY(reopen_catalog(cx, store));
    int64_t changes = 0;
    TRY(catalog_integer(cx, store->catalog, CATALOG_CHANGES, NULL, &changes));
    if (changes != contents->changes) return *changed = reload(cx, store);
    if (store->folder->is_claimed) {
        lease_narrow(contents->lease, 0);
        lease_release(MOVE(contents->lease));
    }
    return true;
}

Table *store_table(const Store *store, const char *name) {
    FOR_EACH (table, store->contents.tables) {
        if (strcmp((*table)->name, name) == 0) return *table;
    }
    return NULL;
}

Table *store_table_at(const Store *store, size_t index) {
    return index < store->contents.tables.count ? store->contents.tables.items[index] : NULL;
}

Definitions store_definitions(const Store *store) {
    return store->contents.definitions;
}

/* ---- Blobs and files ---- */

typedef struct BlobSearch {
    Bytes *value;
    bool *found;
} BlobSearch;

static bool take_blob(Context *cx, void *taker, const Datum *row) {
    const BlobSearch *search = taker;
    *search->found = true;
    return bytes_append(cx, search->value, row[0].bytes, row[0].size);
}

bool store_get_blob(Context *cx, Store *store, const char *name, Bytes *value, bool *found) {
    *found = false;
    return !store->catalog || catalog_query(cx, store->catalog, CATALOG_GET_BLOB, DATA(TEXT_DATUM(name)), take_blob,
                                            &(BlobSearch){value, found});
}

static bool take_name(Context *cx, void *names, const Datum *row) {
    const char *name = arena_string(cx, row[0].bytes, row[0].size);
    return name && list_push(cx, (StoreNames *)names, name);
}

bool store_list_blobs(Context *cx, Store *store, const char *prefix, StoreNames *names) {
    *names = (StoreNames){0};
    return !store->catalog ||
           catalog_query(cx, store->catalog, CATALOG_LIST_BLOBS, DATA(TEXT_DATUM(prefix)), take_name, names);
}

StoreFile *store_file_new(Context *cx, Store *store) {
    if (!store->folder || !store->folder->is_claimed) FAIL(cx, WEIR_ERROR_INTERNAL, "a file needs a claimed folder");
    return file_create(cx, store->folder);
}

bool store_find_file(Context *cx, Store *store, const char *name, StoreFile **file) {
    int64_t id = 0;
    *file = NULL;
    TRY(!store->catalog || catalog_integer(cx, store->catalog, CATALOG_GET_FILE, DATA(TEXT_DATUM(name)), &id));
    *file = file_retain(contents_file(&store->contents, id));
    return true;
}
