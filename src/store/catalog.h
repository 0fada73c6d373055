/* The SQLite file that says what a store holds. Every statement on it is here. */
#pragma once

#include "store/folder.h"

typedef enum CatalogQuery {
    CATALOG_BEGIN,
    CATALOG_COMMIT,
    CATALOG_CHANGES, /* -> a number that differs after another process has committed */
    CATALOG_PAGES,   /* -> how many it has */
    CATALOG_COMMITS, /* -> how many there have been, if any */

    CATALOG_FILES,       /* -> id, size; by id */
    CATALOG_TABLES,      /* -> id, name, is_partitioned, version, rows, note, zone rules; by id */
    CATALOG_COLUMNS,     /* table -> name, type, precision, scale, sort key from 1 or else 0 */
    CATALOG_SEGMENTS,    /* -> position, table, partition, file or 0, offset, bytes; by position */
    CATALOG_DEFINITIONS, /* -> name, sql, folder, reads, checksum */
    CATALOG_GET_BLOB,    /* name -> bytes */
    CATALOG_LIST_BLOBS,  /* prefix -> name */
    CATALOG_GET_FILE,    /* name -> id */

    CATALOG_SET_COMMITS,     /* count */
    CATALOG_PUT_FILE,        /* id, size, name or NULL */
    CATALOG_DROP_FILE,       /* id */
    CATALOG_ADD_TABLE,       /* id, name, is_partitioned */
    CATALOG_SET_TABLE,       /* id, version, rows, note, zone rules */
    CATALOG_DROP_TABLE,      /* id */
    CATALOG_ADD_COLUMN,      /* table, position, then as CATALOG_COLUMNS gives them */
    CATALOG_DROP_COLUMNS,    /* table */
    CATALOG_PUT_SEGMENT,     /* as CATALOG_SEGMENTS gives them */
    CATALOG_DROP_SEGMENT,    /* position */
    CATALOG_PUT_DEFINITION,  /* as CATALOG_DEFINITIONS gives them */
    CATALOG_DROP_DEFINITION, /* name */
    CATALOG_PUT_BLOB,        /* name, bytes */
    CATALOG_DROP_BLOB,       /* name */
    CATALOG_QUERY_COUNT
} CatalogQuery;

/* An argument, or a cell of a result, whose bytes last until the next row. A cell's text is never NULL. */
typedef struct Datum {
    enum { DATUM_END, DATUM_INTEGER, DATUM_TEXT, DATUM_BLOB } kind;
    int64_t integer;
    const char *bytes;
    size_t size;
} Datum;

enum { MOST_DATA = 8 };

#define INTEGER_DATUM(value) ((Datum){.kind = DATUM_INTEGER, .integer = (int64_t)(value)})
#define TEXT_DATUM(text) ((Datum){.kind = DATUM_TEXT, .bytes = (text)})
#define BLOB_DATUM(data, count) ((Datum){.kind = DATUM_BLOB, .bytes = (data), .size = (count)})
#define DATA(...) ((const Datum[MOST_DATA]){__VA_ARGS__})

typedef struct StoreCatalog StoreCatalog;

StoreCatalog *catalog_open(Context *cx, Folder *folder, bool is_new);
void catalog_close(StoreCatalog *catalog); /* accepts NULL */

typedef bool TakeRow(Context *cx, void *taker, const Datum *row);

/* `arguments` are DATA(…) or NULL. `take`, which may run other queries, may be NULL. */
bool catalog_query(Context *cx, StoreCatalog *catalog, CatalogQuery query, const Datum *arguments, TakeRow *take,
                   void *taker);
#define CATALOG_DO(cx, catalog, query, ...) catalog_query(cx, catalog, query, DATA(__VA_ARGS__), NULL, NULL)
/* Leaves *value alone if there is no row. */
bool catalog_integer(Context *cx, StoreCatalog *catalog, CatalogQuery query, const Datum *arguments, int64_t *value);

/* Runs `work` in one transaction, which it rolls back on failure. */
bool catalog_transact(Context *cx, StoreCatalog *catalog, bool (*work)(Context *cx, void *worker), void *worker);
/* After a failure for want of room: reuses the log's, or else with `spends` frees some of the folder's reserve. False
 * if another try is of no use. */
bool catalog_make_room(StoreCatalog *catalog, bool is_first_try, bool spends);
/* Fills that reserve with enough to change every page. */
void catalog_hold_room(StoreCatalog *catalog);
/* Whether it was opened as a file that never changes, and so shows no later commit. */
bool catalog_is_frozen(const StoreCatalog *catalog);
/* Copies it to a new file, and syncs that. */
bool catalog_copy(Context *cx, StoreCatalog *catalog, const char *path);
/* Sets the error for a catalog that contradicts itself, and returns false. */
bool catalog_is_damaged(Context *cx, const StoreCatalog *catalog, const char *reason);
