/* What the parts of the store share. Nothing outside src/store includes this. */
#pragma once

#include "store/catalog.h"
#include "store/file.h"
#include "store/transaction.h"

/* The catalog, as it is held in memory. */
typedef struct Contents {
    Vec(Table *) tables;
    StoreFiles files;
    int64_t last_table, last_position, commits;
    int64_t changes; /* as CATALOG_CHANGES gave it */
    Lease *lease;    /* NULL for the writer */
    Arena arena;
    Definitions definitions;
} Contents;

struct Store {
    Folder *folder; /* this and the next are NULL in memory */
    StoreCatalog *catalog;
    StoreFile *overflow; /* of a store in memory, once it needs one */
    Contents contents;
    size_t transactions; /* that are open */
    Lease *parting;      /* on every file that it knew of when it last gave up its claim; or NULL */
};

/* `contents` starts as {0}, and is to be freed after a failure too. */
bool contents_load(Context *cx, const Store *store, Contents *contents);
void contents_free(Contents *contents);
uint64_t definition_checksum(const Definition *definition);
StoreFile *contents_file(const Contents *contents, int64_t id);

/* With an empty version. */
Table *table_new(Context *cx, const char *name, const TableLayout *layout);
Version *version_copy(Context *cx, const Version *version);
/* Puts `segment`, which it takes over, at `index`, or after the last. NULL removes what is there. */
bool version_put(Context *cx, Version *version, size_t index, Segment *segment);
/* The same, before what is at `index`. */
bool version_insert(Context *cx, Version *version, size_t index, Segment *segment);
/* The segment's index, or the number of segments. */
size_t version_find(const Version *version, const Segment *segment);

/* Copies the bytes, which are a head or a whole segment. */
Segment *segment_new(Context *cx, const void *bytes, size_t size);
/* The same bytes in the same place, at another position. */
Segment *segment_moved(Context *cx, Segment *segment, int64_t position);
void segment_release(Segment *segment); /* accepts NULL */

static inline void segment_cleanup(Segment **segment) {
    segment_release(*segment);
}
#define AUTO_SEGMENT CLEANUP(segment_cleanup)

/* What one transaction does to one table. */
typedef struct Draft {
    Transaction *transaction;
    Table *table;
    Version *base, *version; /* both NULL until it is taken, and one until it is changed */
    StoreFiles packs;        /* only the last may be unsynced */
    bool is_created, is_dropped;
} Draft;

/* A put or a drop of a name. */
typedef struct Naming {
    CatalogQuery query; /* CATALOG_PUT_FILE replaces or drops the file of the name arguments[0] */
    Datum arguments[MOST_DATA];
    StoreFile *file;
} Naming;

struct Transaction {
    Store *store;
    Arena arena;
    List(Draft *) drafts;
    List(Naming) namings;
    uint64_t held; /* bytes of new segments that are in no file */
};

Draft *draft_of(Context *cx, Transaction *transaction, Table *table);
/* Its version, which no reader shares and so may be changed. */
Version *draft_open(Context *cx, Draft *draft);
/* A segment from its encoded bytes, which go to a file unless they are few. It is in no version yet. */
Segment *draft_write(Context *cx, Draft *draft, const Bytes *bytes, uint64_t partition);
/* Puts a segment of those bytes in the place of the index-th. */
bool draft_rewrite(Context *cx, Draft *draft, size_t index, const Bytes *bytes);
/* Merges the small segments around those that have changed. */
bool draft_compact(Context *cx, Draft *draft);

/* How many bytes of rows, in memory, a segment should not exceed. */
size_t segment_byte_limit(const Context *cx, const TableLayout *layout);
