/* Rows that an operator keeps: growable columns that own their text. A row keeps its number until it is
 * released. Numbers are reused oldest first, so rows that leave in the order they came stay adjacent. */
#pragma once

#include "base/pool.h"
#include "column/batch.h"

typedef struct RowStore {
    Column **columns; /* read them with column_gather or by index; never retain them */
    size_t width;
    size_t limit; /* every row is below it */
    size_t count; /* rows in use */
    size_t capacity;
    bool has_text;
    Pool pool;     /* of long text */
    Vec(Row) free; /* free.items[free_head..] may be reused */
    size_t free_head;
    Batch *lender; /* of the long text of the rows in `lent` */
    Vec(Row) lent;
    uint8_t *is_lent; /* by row */
} RowStore;

/* Whether there are rows, and each follows the one before, so that a slice or a copy can stand in for a gather. */
bool are_adjacent(const Row *rows, size_t count);

bool row_store_init(Context *cx, RowStore *store, const Type *types, size_t width);
/* For an empty store whose rows will never be released or overwritten. Its readers then borrow text, and copy none. */
void row_store_make_permanent(RowStore *store);
void row_store_free(RowStore *store);

/* Keeps the first `count` rows of `columns`, and tells their numbers. */
bool row_store_add(Context *cx, RowStore *store, Column *const *columns, size_t count, Row *rows);
/* The same for a batch's columns from `first` on, but it only borrows their text. Call row_store_settle before adding
 * more: that copies the text of those rows that have not been released. */
bool row_store_add_lazily(Context *cx, RowStore *store, const Batch *batch, size_t first, Row *rows);
bool row_store_settle(Context *cx, RowStore *store);
bool row_store_release(Context *cx, RowStore *store, const Row *rows, size_t count);
void row_store_clear(RowStore *store);
/* Sets out[0..width) to new columns; on failure the caller releases those that were set. */
bool row_store_gather(Context *cx, const RowStore *store, const Row *rows, size_t count, Column **out);

/* The two halves of row_store_add. A store that is indexed by slot uses row_store_reserve in place of the first. */
bool row_store_allocate(Context *cx, RowStore *store, size_t count, Row *rows);
/* Overwrites each of `rows` with row from[i] of `columns`, or with row i where `from` is NULL. */
bool row_store_write(Context *cx, RowStore *store, const Row *rows, Column *const *columns, const Row *from,
                     size_t count);
/* Makes the rows below `limit` exist; new ones are zero. */
bool row_store_reserve(Context *cx, RowStore *store, size_t limit);

/* For a loop that allocates as it goes: make room for the most that it may need, then take rows one by one. */
bool row_store_make_room(Context *cx, RowStore *store, size_t more);

static inline Row row_store_take(RowStore *store) {
    store->count++;
    return store->free_head < store->free.count ? store->free.items[store->free_head++] : (Row)store->limit++;
}

/* These are for a kept text, whose bytes are in a pool if it is long. */
static inline void text_drop(Pool *pool, Text *kept) {
    if (kept->length > TEXT_INLINE) pool_give(pool, (void *)kept->pointer, kept->length);
    *kept = (Text){.head = 0, .tail = 0};
}

static inline bool text_keep(Context *cx, Pool *pool, Text *kept, const Text *text) {
    text_drop(pool, kept);
    char *copy = text->length > TEXT_INLINE ? pool_take(cx, pool, text->length) : NULL;
    TRY(copy || text->length <= TEXT_INLINE);
    *kept = *text;
    if (copy) kept->pointer = long_bytes_copy(copy, text->pointer, text->length);
    return true;
}
