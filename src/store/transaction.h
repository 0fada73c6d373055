/* Changes to a store that take effect together or not at all. The order is always: sync the new files and their
 * folder, commit in the catalog, delete what is replaced.
 *
 * Several transactions may be open. One takes its draft of a table when it first changes or asks for it, and cannot
 * commit if another has changed that table since. After any failure a transaction is only good for freeing. */
#pragma once

#include "store/table.h"

typedef struct Transaction Transaction;

Transaction *transaction_begin(Context *cx, Store *store);
/* Merges small segments, and commits. It is durable once this returns true. If the catalog cannot tell whether it is,
 * the store takes no more commits until it is opened again. */
bool transaction_commit(Context *cx, Transaction *transaction);
/* Undoes it, unless it has committed. Accepts NULL. */
void transaction_free(Transaction *transaction);

static inline void transaction_cleanup(Transaction **transaction) {
    transaction_free(*transaction);
}
#define AUTO_TRANSACTION CLEANUP(transaction_cleanup)

/* ---- Tables ---- */

/* An empty table, for the caller to release. It replaces any of exactly that name. The layout is copied. */
Table *transaction_create_table(Context *cx, Transaction *transaction, const char *name, const TableLayout *layout);
bool transaction_drop_table(Context *cx, Transaction *transaction, Table *table);

/* The table as this transaction has left it so far, for the caller to release. Later changes do not show in it. */
Version *transaction_pin(Context *cx, Transaction *transaction, Table *table);
/* Puts `rows`, as they are, in the place of a segment of that version; NULL or none removes it. They have all the
 * table's columns and should not be many more than SEGMENT_ROWS; if they take too many bytes, they become several. */
bool transaction_replace(Context *cx, Transaction *transaction, Table *table, const Segment *segment,
                         const Batch *rows);
bool transaction_set_notes(Context *cx, Transaction *transaction, Table *table, int64_t note, uint64_t zone_rules);
/* Removes every segment. */
bool transaction_truncate(Context *cx, Transaction *transaction, Table *table);
/* Appends any number of rows, through a TableWriter of its own. */
bool transaction_append(Context *cx, Transaction *transaction, Table *table, const Batch *rows);

/* Cuts rows into segments by the table's layout, and encodes them on several threads, in bounded memory. */
typedef struct TableWriter TableWriter;

TableWriter *table_writer_new(Context *cx, Transaction *transaction, Table *table, size_t threads);
/* The batch has all the table's columns, which are shared until the writer finishes. Its stamps are ignored. */
bool table_writer_add(Context *cx, TableWriter *writer, const Batch *rows);
/* Appends the rows to the transaction's draft, which it has not touched before this. */
bool table_writer_finish(Context *cx, TableWriter *writer);
void table_writer_free(TableWriter *writer); /* accepts NULL; before its transaction */

/* ---- Names. These need a folder. Each put replaces what had the name, and dropping what is not there is no error. */

/* A definition that is put goes last. */
bool transaction_put_definition(Context *cx, Transaction *transaction, const Definition *definition);
bool transaction_drop_definition(Context *cx, Transaction *transaction, const char *name);
bool transaction_put_blob(Context *cx, Transaction *transaction, const char *name, const void *bytes, size_t size);
bool transaction_drop_blob(Context *cx, Transaction *transaction, const char *name);
/* The file is synced and has no name yet. The caller still releases it. */
bool transaction_put_file(Context *cx, Transaction *transaction, const char *name, StoreFile *file);
