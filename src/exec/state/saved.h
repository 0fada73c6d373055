/* Saved state: batches that hold keys and rows by value, with no slot number or hash in them.
 * An operator takes its parts back in the order it put them. */
#pragma once

#include "column/key_table.h"

typedef struct Saved {
    Batches parts;
    size_t taken;
} Saved;

/* A stored row under a key, with one time or number beside it. */
typedef struct Held {
    Tick time;
    Slot slot;
    Row row;
} Held;

typedef Vec(Held) HeldRows;

void saved_free(Saved *saved);

/* These take what they are given, also on failure; NULL is a failure that is already in cx->error. */
bool saved_put(Context *cx, Saved *saved, Batch *batch);
bool saved_put_column(Context *cx, Saved *saved, Column *column);
/* What these return belongs to `saved`. */
const Batch *saved_take(Saved *saved);
Column *saved_take_column(Saved *saved);

bool saved_put_int(Context *cx, Saved *saved, int64_t value);
int64_t saved_take_int(Saved *saved);

/* Either of `keys` and `store` may be NULL, and that half of each entry is then left out. */
bool saved_put_rows(Context *cx, Saved *saved, const KeyTable *keys, const RowStore *store, const Held *rows,
                    size_t count);
/* Interns the keys and stores the rows again, and replaces the contents of `rows`. */
bool saved_take_rows(Context *cx, Saved *saved, KeyTable *keys, RowStore *store, HeldRows *rows);

/* values[row] for each of the rows. */
bool saved_put_notes(Context *cx, Saved *saved, const int64_t *values, const HeldRows *rows);
void saved_take_notes(Saved *saved, int64_t *values, const HeldRows *rows);
