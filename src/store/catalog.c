#include "store/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <string.h>
#include <unistd.h>

enum { BUSY_PATIENCE_MS = 10000, PAGE_BYTES = 4096, RESERVE_STEP = 256 << 10 };

struct StoreCatalog {
    Folder *folder;
    sqlite3 *sqlite;
    bool is_frozen;
    bool lacks_room;                               /* as the last failure had it */
    sqlite3_stmt *statements[CATALOG_QUERY_COUNT]; /* each is prepared when it is first needed */
};

static const char SCHEMA[] =
    "PRAGMA journal_mode = WAL; BEGIN;"
    "CREATE TABLE IF NOT EXISTS definitions (position INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE,"
    " sql TEXT NOT NULL, folder TEXT, reads BLOB NOT NULL, checksum INTEGER NOT NULL);"
    "CREATE TABLE IF NOT EXISTS tables (id INTEGER PRIMARY KEY, name TEXT NOT NULL, is_partitioned INTEGER NOT NULL,"
    " version INTEGER NOT NULL, row_count INTEGER NOT NULL, note INTEGER NOT NULL, zone_rules INTEGER NOT NULL);"
    "CREATE TABLE IF NOT EXISTS columns (table_id INTEGER, position INTEGER, name TEXT NOT NULL, type INTEGER NOT NULL,"
    " precision INTEGER NOT NULL, scale INTEGER NOT NULL, sort_key INTEGER NOT NULL,"
    " PRIMARY KEY (table_id, position)) WITHOUT ROWID;"
    "CREATE TABLE IF NOT EXISTS segments (position INTEGER PRIMARY KEY, table_id INTEGER NOT NULL,"
    " partition_hash INTEGER NOT NULL, file_id INTEGER NOT NULL, file_offset INTEGER NOT NULL, bytes BLOB NOT NULL);"
    "CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY, size INTEGER NOT NULL, name TEXT UNIQUE);"
    "CREATE TABLE IF NOT EXISTS blobs (name TEXT PRIMARY KEY, bytes BLOB NOT NULL);"
    "COMMIT";

static const char *const QUERIES[CATALOG_QUERY_COUNT] = {
    [CATALOG_BEGIN] = "BEGIN",
    [CATALOG_COMMIT] = "COMMIT",
    [CATALOG_CHANGES] = "PRAGMA data_version",
    [CATALOG_PAGES] = "PRAGMA page_count",
    [CATALOG_COMMITS] = "SELECT bytes FROM blobs WHERE name = 'commits'",
    [CATALOG_SET_COMMITS] = "INSERT INTO blobs VALUES ('commits', ?1) ON CONFLICT (name) DO UPDATE SET bytes = ?1",
    [CATALOG_FILES] = "SELECT id, size FROM files ORDER BY id",
    [CATALOG_TABLES] = "SELECT id, name, is_partitioned, version, row_count, note, zone_rules FROM tables ORDER BY id",
    [CATALOG_COLUMNS] =
        "SELECT name, type, precision, scale, sort_key FROM columns WHERE table_id = ? ORDER BY position",
    [CATALOG_SEGMENTS] =
        "SELECT position, table_id, partition_hash, file_id, file_offset, bytes FROM segments ORDER BY position",
    [CATALOG_DEFINITIONS] = "SELECT name, sql, folder, reads, checksum FROM definitions ORDER BY position",
    [CATALOG_GET_BLOB] = "SELECT bytes FROM blobs WHERE name = ?",
    [CATALOG_LIST_BLOBS] = "SELECT name FROM blobs WHERE name >= ?1 AND name < ?1 || x'FF' ORDER BY name",
    [CATALOG_GET_FILE] = "SELECT id FROM files WHERE name = ?",
    [CATALOG_PUT_FILE] = "INSERT INTO files VALUES (?, ?, ?)",
    [CATALOG_DROP_FILE] = "DELETE FROM files WHERE id = ?",
    [CATALOG_ADD_TABLE] = "INSERT INTO tables VALUES (?, ?, ?, 0, 0, 0, 0)",
    [CATALOG_SET_TABLE] = "UPDATE tables SET version = ?2, row_count = ?3, note = ?4, zone_rules = ?5 WHERE id = ?1",
    [CATALOG_DROP_TABLE] = "DELETE FROM tables WHERE id = ?",
    [CATALOG_ADD_COLUMN] = "INSERT INTO columns VALUES (?, ?, ?, ?, ?, ?, ?)",
    [CATALOG_DROP_COLUMNS] = "DELETE FROM columns WHERE table_id = ?",
    [CATALOG_PUT_SEGMENT] = "INSERT OR REPLACE INTO segments VALUES (?, ?, ?, ?, ?, ?)",
    [CATALOG_DROP_SEGMENT] = "DELETE FROM segments WHERE position = ?",
    [CATALOG_PUT_DEFINITION] = "INSERT OR REPLACE INTO definitions VALUES (NULL, ?, ?, ?, ?, ?)",
    [CATALOG_DROP_DEFINITION] = "DELETE FROM definitions WHERE name = ?",
    [CATALOG_PUT_BLOB] = "INSERT OR REPLACE INTO blobs VALUES (?, ?)",
    [CATALOG_DROP_BLOB] = "DELETE FROM blobs WHERE name = ?",
};

bool catalog_is_damaged(Context *cx, const StoreCatalog *catalog, const char *reason) {
    FAIL_HINT(cx, WEIR_ERROR_IO, (Span){0}, "restore the database from a backup",
              "the database '%s' is damaged: %s ('" CATALOG_FILE "')", catalog->folder->path, reason);
}

/* Only ENOSPC in a write is SQLITE_FULL. A quota is an SQLITE_IOERR, as is a full disk where a file is made. */
static bool is_out_of_room(sqlite3 *sqlite) {
    int code = sqlite3_errcode(sqlite), cause = sqlite3_system_errno(sqlite);
    return code == SQLITE_FULL ||
           ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && (cause == ENOSPC || cause == EDQUOT));
}

static bool fail(Context *cx, StoreCatalog *catalog) {
    sqlite3 *sqlite = catalog->sqlite;
    catalog->lacks_room = is_out_of_room(sqlite);
    int code = sqlite3_errcode(sqlite), system_code = sqlite3_system_errno(sqlite);
    if (code == SQLITE_NOMEM) FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
        return catalog_is_damaged(cx, catalog, sqlite3_errmsg(sqlite));
    if (code == SQLITE_FULL) system_code = ENOSPC;
    bool has_cause = system_code && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN || code == SQLITE_FULL);
    FAIL_HINT(cx, WEIR_ERROR_IO, (Span){0},
              catalog->lacks_room ? "free some space or drop a table, and try again" : NULL,
              "cannot use the catalog of the database '%s': %s", catalog->folder->path,
              has_cause ? strerror(system_code) : sqlite3_errmsg(sqlite));
}

/* SQLite cannot read a file in WAL mode where it cannot make the log, unless it is told that nothing will change. */
static bool write_address(Context *cx, StoreCatalog *catalog, Bytes *address) {
    const Folder *folder = catalog->folder;
    TRY(bytes_printf(cx, address, "file:"));
    for (const char *c = folder->path; *c; c++) TRY(bytes_printf(cx, address, strchr("%?#", *c) ? "%%%X" : "%c", *c));
    catalog->is_frozen = folder->write_errno && faccessat(folder->root, CATALOG_FILE "-wal", F_OK, 0) != 0;
    return bytes_printf(cx, address, "/" CATALOG_FILE "%s", catalog->is_frozen ? "?immutable=1" : "");
}

static bool connect_sqlite(Context *cx, StoreCatalog *catalog, bool is_new) {
    const Folder *folder = catalog->folder;
    if (!is_new && faccessat(folder->root, CATALOG_FILE, F_OK, 0) != 0 && errno == ENOENT)
        return catalog_is_damaged(cx, catalog, "the file is missing");
    AUTO_VEC Bytes address = {0};
    TRY(write_address(cx, catalog, &address));
    int flags = SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX | (is_new ? SQLITE_OPEN_CREATE : 0) |
                (folder->write_errno ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE);
    bool is_open = sqlite3_open_v2(address.items, &catalog->sqlite, flags, NULL) == SQLITE_OK &&
                   sqlite3_busy_timeout(catalog->sqlite, BUSY_PATIENCE_MS) == SQLITE_OK &&
                   sqlite3_exec(catalog->sqlite,
                                "PRAGMA synchronous = FULL; PRAGMA trusted_schema = OFF; "
                                "PRAGMA secure_delete = OFF; PRAGMA journal_size_limit = 8000000",
                                NULL, NULL, NULL) == SQLITE_OK &&
                   (!is_new || sqlite3_exec(catalog->sqlite, SCHEMA, NULL, NULL, NULL) == SQLITE_OK);
    return is_open || fail(cx, catalog);
}

StoreCatalog *catalog_open(Context *cx, Folder *folder, bool is_new) {
    StoreCatalog *catalog = mem_zalloc(cx, sizeof *catalog);
    TRY(catalog);
    catalog->folder = folder;
    /* Even to read it, SQLite must make the index of its log. */
    while (!connect_sqlite(cx, catalog, is_new)) {
        sqlite3_close(MOVE(catalog->sqlite));
        if (catalog_make_room(catalog, false, true)) continue;
        catalog_close(catalog);
        return NULL;
    }
    return catalog;
}

bool catalog_is_frozen(const StoreCatalog *catalog) {
    return catalog->is_frozen;
}

void catalog_close(StoreCatalog *catalog) {
    if (!catalog) return;
    for (size_t i = 0; i < CATALOG_QUERY_COUNT; i++) sqlite3_finalize(catalog->statements[i]);
    sqlite3_close(catalog->sqlite);
    mem_free(catalog);
}

static int bind_datum(sqlite3_stmt *statement, int place, const Datum *datum) {
    if (datum->kind == DATUM_INTEGER) return sqlite3_bind_int64(statement, place, datum->integer);
    if (datum->kind == DATUM_TEXT) return sqlite3_bind_text(statement, place, datum->bytes, -1, SQLITE_STATIC);
    return sqlite3_bind_blob64(statement, place, datum->size ? datum->bytes : "", datum->size, SQLITE_STATIC);
}

static void read_row(sqlite3_stmt *statement, Datum *row) {
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        bool is_integer = sqlite3_column_type(statement, i) == SQLITE_INTEGER;
        const char *bytes = is_integer ? NULL : (const char *)sqlite3_column_text(statement, i);
        row[i] = (Datum){.integer = is_integer ? sqlite3_column_int64(statement, i) : 0,
                         .bytes = bytes ? bytes : "",
                         .size = bytes ? (size_t)sqlite3_column_bytes(statement, i) : 0};
    }
}

/* A write that has found no room has left no commit record. After any other failure, one may be on disk. */
static bool may_have_committed(sqlite3 *sqlite) {
    int code = sqlite3_extended_errcode(sqlite);
    return code != SQLITE_FULL && !(code == SQLITE_IOERR_WRITE && is_out_of_room(sqlite));
}

static void statement_reset(sqlite3_stmt **statement) {
    sqlite3_reset(*statement);
}

bool catalog_query(Context *cx, StoreCatalog *catalog, CatalogQuery query, const Datum *arguments, TakeRow *take,
                   void *taker) {
    sqlite3_stmt **prepared = &catalog->statements[query];
    int code = *prepared ? SQLITE_OK : sqlite3_prepare_v2(catalog->sqlite, QUERIES[query], -1, prepared, NULL);
    CLEANUP(statement_reset) sqlite3_stmt *statement = *prepared;
    for (int i = 0; code == SQLITE_OK && arguments && arguments[i].kind != DATUM_END; i++)
        code = bind_datum(statement, i + 1, &arguments[i]);
    if (code != SQLITE_OK) return fail(cx, catalog);
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
        Datum row[MOST_DATA] = {0};
        read_row(statement, row);
        if (take) TRY(take(cx, taker, row));
    }
    if (code != SQLITE_DONE && query == CATALOG_COMMIT && may_have_committed(catalog->sqlite))
        catalog->folder->has_failed = true;
    return code == SQLITE_DONE || fail(cx, catalog);
}

static bool take_integer(Context *cx, void *value, const Datum *row) {
    (void)cx;
    *(int64_t *)value = row[0].integer;
    return true;
}

bool catalog_integer(Context *cx, StoreCatalog *catalog, CatalogQuery query, const Datum *arguments, int64_t *value) {
    return catalog_query(cx, catalog, query, arguments, take_integer, value);
}

bool catalog_transact(Context *cx, StoreCatalog *catalog, bool (*work)(Context *cx, void *worker), void *worker) {
    TRY(catalog_query(cx, catalog, CATALOG_BEGIN, NULL, NULL, NULL));
    if (work(cx, worker) && catalog_query(cx, catalog, CATALOG_COMMIT, NULL, NULL, NULL)) return true;
    sqlite3_exec(catalog->sqlite, "ROLLBACK", NULL, NULL, NULL);
    return false;
}

/* Only the writer checkpoints, or the last to close: before 3.51.3, SQLite could lose a commit that met another
 * connection's checkpoint. */
bool catalog_make_room(StoreCatalog *catalog, bool is_first_try, bool spends) {
    TRY(catalog->lacks_room && !catalog->folder->has_failed);
    catalog->lacks_room = false;
    if (is_first_try && sqlite3_wal_checkpoint(catalog->sqlite, NULL) == SQLITE_OK) return true;
    return spends && reserve_spend(catalog->folder->root);
}

void catalog_hold_room(StoreCatalog *catalog) {
    Context cx;
    int64_t pages = 0;
    if (catalog_integer(&cx, catalog, CATALOG_PAGES, NULL, &pages))
        reserve_hold(catalog->folder->root, ((uint64_t)pages * PAGE_BYTES / RESERVE_STEP + 2) * RESERVE_STEP);
}

bool catalog_copy(Context *cx, StoreCatalog *catalog, const char *path) {
    sqlite3 *copy;
    bool is_copied = sqlite3_open_v2(path, &copy, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, NULL) == SQLITE_OK;
    sqlite3_backup *backup = is_copied ? sqlite3_backup_init(copy, "main", catalog->sqlite, "main") : NULL;
    is_copied = backup && sqlite3_backup_step(backup, -1) == SQLITE_DONE;
    is_copied &= sqlite3_backup_finish(backup) == SQLITE_OK;
    if (!is_copied) error_set(cx, WEIR_ERROR_IO, (Span){0}, NULL, "cannot write '%s': %s", path, sqlite3_errmsg(copy));
    sqlite3_close(copy);
    return is_copied;
}
