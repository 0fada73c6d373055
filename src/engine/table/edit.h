/* An edit is one transaction as the engine sees it: rows of tables, and names. Every change to a table and every
 * CREATE and DROP goes through one, under the database's lock. After any failure it is only good for freeing.
 *
 * In a served database an edit has the table that it changes to itself, and so may let other calls in while it works.
 */
#pragma once

#include "engine/relation.h"
#include "store/transaction.h"

typedef struct Edit Edit;

/* Sees the change to one table. Make it the first member of the watcher's own state. */
typedef struct Watcher Watcher;
struct Watcher {
    /* Rows that come (`diff` 1) or go (-1), with the table's own columns and no stamps. An UPDATE gives both. They
     * come in batches of any size, and those that go were all there before the edit. */
    bool (*see)(Watcher *watcher, Context *cx, const Batch *rows, int diff);
    /* Fails as `see` would on rows that come, and changes nothing. */
    bool (*vet)(Watcher *watcher, Context *cx, const Batch *rows);
    /* All rows have been seen, and transaction_pin gives the table as it will be. It may add to the transaction. */
    bool (*prepare)(Watcher *watcher, Context *cx, Edit *edit);
    /* Frees it: right after the commit, or with the edit. */
    void (*close)(Watcher *watcher, bool has_committed);
};

typedef struct TableChange {
    Edit *edit;
    Relation *relation; /* whose `table` changes */
    Vec(Watcher *) watchers;
    Relations cubes; /* that have a watcher */
    TableWriter *writer;
    bool is_update;
    uint64_t offered, added, removed; /* rows */
    struct TableChange *next;         /* in the database's list */
} TableChange;

struct Edit {
    WeirConnection *connection;
    Transaction *transaction; /* for blobs, files and hidden tables */
    Vec(TableChange *) changes;
    Relations dropped; /* those that are replaced too */
    Relations created;
    bool only_checks; /* names change for this process alone, and nothing is written */
};

/* Call before looking up the names that an edit is to change: it makes this process the database's writer, and takes
 * in what another has committed. `document` may be NULL; one that only checks claims nothing. */
bool edit_claim(Context *cx, WeirConnection *connection, const Document *document);

Edit *edit_begin(Context *cx, WeirConnection *connection, const Document *document);
/* Prepares the watchers, commits, and then changes the names. */
bool edit_commit(Context *cx, Edit *edit);
void edit_free(Edit *edit); /* accepts NULL */

static inline void edit_cleanup(Edit **edit) {
    edit_free(*edit);
}
#define AUTO_EDIT CLEANUP(edit_cleanup)

/* ---- Names ---- */

/* Gives the relation its name, drops what had it, and keeps its declaration. If it has a `table`, that comes from
 * transaction_create_table in this edit, under the relation's name, and is found again when the database opens. */
bool edit_create(Context *cx, Edit *edit, Relation *relation);
/* With its `table` and its cubes, if it has any. */
bool edit_drop(Context *cx, Edit *edit, Relation *relation);

/* ---- Rows ---- */

/* The edit's change to a table. The first call attaches the watchers, and may wait for another edit of it to end. */
TableChange *edit_table(Context *cx, Edit *edit, Relation *table);
/* Whether it would. */
bool table_is_taken(const Database *database, const Relation *table);
/* connection_yield, unless the edit is a sink's. */
void edit_yield(const Edit *edit);
/* Takes over the watcher, also on failure. */
bool table_change_watch(Context *cx, TableChange *change, Watcher *watcher);

/* The rows, which have the table's own columns, that it may take. One that breaks NOT NULL is an error, or goes to
 * the rejects. */
Batch *table_change_check(Context *cx, TableChange *change, const Batch *rows);
/* Fails if the partition or a cube cannot be computed for one of them. Unlike any other failure, that spoils nothing.
 */
bool table_change_vet(Context *cx, const TableChange *change, const Batch *rows);
/* Checks rows, and appends them. */
bool table_change_add(Context *cx, TableChange *change, const Batch *rows);
/* Puts `rows` (as for transaction_replace) in the place of a segment, from which `removed` go and to which `added`
 * come. Any of the three may be NULL, and `removed` need only be given where there are watchers. */
bool table_change_replace(Context *cx, TableChange *change, const Segment *segment, const Batch *rows,
                          const Batch *removed, const Batch *added);

/* A whole edit that only appends. */
bool edit_append(Context *cx, WeirConnection *connection, Relation *table, Batch *const *batches, size_t count);
