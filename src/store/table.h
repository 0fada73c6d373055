/* A stored table is a series of versions, and a version a list of segments. Neither a version nor a segment ever
 * changes once it is committed, so any thread may read a version that it has pinned, with no lock.
 *
 * Rows keep the order they came in. In a table with sort keys, those of one change are sorted, stably, and so are
 * those of small segments that are merged. The order never depends on threads, memory or the size of batches. */
#pragma once

#include "column/compare.h"
#include "column/cursor.h"
#include "column/segment.h"
#include "store/store.h"

enum { SEGMENT_ROWS = 8 * BATCH_ROWS, SEVERAL_PARTITIONS = 1 };

typedef struct Segment {
    SegmentHead head; /* its rows and size, and through segment_column each column's bounds */

    /* The store's own: */
    _Atomic size_t references;
    int64_t position;   /* ascends within a version */
    uint64_t partition; /* a hash of its partition's value, or SEVERAL_PARTITIONS */
    StoreFile *file;    /* NULL if all of it follows the head in memory */
    uint64_t offset;
    bool is_committed;
    struct Segment *original; /* whose bytes it shares; or NULL */
} Segment;

typedef struct Version {
    _Atomic size_t references;
    uint64_t number; /* grows with each commit that changes the table, also from one opening to the next */
    uint64_t rows, bytes;
    /* For whoever writes the table; 0 at first. */
    int64_t note;
    uint64_t zone_rules;
    Vec(Segment *) segments;
} Version;

typedef struct TableLayout {
    Schema schema;
    const SortKey *sort_keys; /* ascending with NULL last; there may be none */
    size_t sort_key_count;
    bool is_partitioned; /* rows that differ in the first sort key go to different segments */
} TableLayout;

struct Table {
    const char *name;
    TableLayout layout;

    /* The store's own: */
    _Atomic size_t references;
    Arena arena;
    int64_t id;
    Version *version;
    bool is_listed; /* committed, and not dropped since */
};

/* Any thread may call these four. Those that release accept NULL. */
Table *table_retain(Table *table);
void table_release(Table *table);
Version *version_retain(Version *version);
void version_release(Version *version);

/* The last committed version, for the caller to release. Not while another thread commits. */
Version *table_pin(const Table *table);

/* A table of no store, which stays at the last committed version. */
Table *table_freeze(Context *cx, const Table *table);
/* The segments of `version` that `other` lacks, as a version of their own. */
Version *version_except(Context *cx, const Version *version, const Version *other);

static inline void table_cleanup(Table **table) {
    table_release(*table);
}
static inline void version_cleanup(Version **version) {
    version_release(*version);
}
#define AUTO_TABLE CLEANUP(table_cleanup)
#define AUTO_VERSION CLEANUP(version_cleanup)

/* Those columns of all its rows; with `columns` NULL, the first `count`. */
Batch *segment_load(Context *cx, const Segment *segment, const size_t *columns, size_t count);
