#include "column/row_store.h"

bool are_adjacent(const Row *rows, size_t count) {
    if (count == 0 || rows[count - 1] - rows[0] != count - 1) return false;
    Row strays = 0, first = rows[0];
    for (size_t i = 0; i < count; i++) strays |= rows[i] ^ (first + (Row)i);
    return !strays;
}

bool row_store_init(Context *cx, RowStore *store, const Type *types, size_t width) {
    *store = (RowStore){0};
    TRY(store->columns = mem_zalloc(cx, width * sizeof(Column *)));
    for (; store->width < width; store->width++) {
        Type type = types[store->width];
        Column *column = column_wrap(cx, type, NULL, 0, NULL, NULL);
        TRY(column);
        column->text_changes = true;
        store->columns[store->width] = column;
        store->has_text |= type_storage(type) == STORAGE_TEXT;
    }
    return true;
}

void row_store_make_permanent(RowStore *store) {
    for (size_t c = 0; c < store->width; c++) store->columns[c]->text_changes = false;
}

void row_store_clear(RowStore *store) {
    for (size_t c = 0; c < store->width; c++) {
        if (type_storage(store->columns[c]->type) == STORAGE_TEXT && store->limit)
            memset(store->columns[c]->texts, 0, store->limit * sizeof(Text));
    }
    pool_free(&store->pool);
    FOR_EACH (row, store->lent) store->is_lent[*row] = false;
    store->lent.count = 0;
    batch_free(MOVE(store->lender));
    store->limit = store->count = store->free.count = store->free_head = 0;
}

void row_store_free(RowStore *store) {
    row_store_clear(store);
    for (size_t c = 0; c < store->width; c++) {
        mem_free(store->columns[c]->values);
        mem_free(store->columns[c]->nulls);
        column_release(store->columns[c]);
    }
    mem_free(store->columns);
    vec_free(&store->free);
    vec_free(&store->lent);
    mem_free(store->is_lent);
    *store = (RowStore){0};
}

bool row_store_make_room(Context *cx, RowStore *store, size_t more) {
    size_t needed = store->limit + more;
    if (needed <= store->capacity) return true;
    if (needed >= ROW_NONE) FAIL(cx, WEIR_ERROR_MEMORY, "one operator cannot hold more than 4 billion rows");
    size_t capacity = MAX(needed, store->capacity * 2);
    for (size_t c = 0; c < store->width; c++) {
        Column *column = store->columns[c];
        TRY(mem_grow_bytes(cx, &column->values, capacity * type_width(column->type)));
        if (column->nulls) TRY(mem_grow(cx, &column->nulls, capacity));
        column->length = capacity;
    }
    store->capacity = capacity;
    return true;
}

bool row_store_reserve(Context *cx, RowStore *store, size_t limit) {
    if (limit <= store->limit) return true;
    TRY(row_store_make_room(cx, store, limit - store->limit));
    store->limit = limit;
    return true;
}

bool row_store_allocate(Context *cx, RowStore *store, size_t count, Row *rows) {
    size_t reused = MIN(count, store->free.count - store->free_head), first = store->limit;
    TRY(row_store_reserve(cx, store, first + count - reused));
    if (reused) memcpy(rows, store->free.items + store->free_head, reused * sizeof *rows);
    store->free_head += reused;
    for (size_t i = reused; i < count; i++) rows[i] = (Row)(first + i - reused);
    store->count += count;
    return true;
}

static bool write_texts(Context *cx, Pool *pool, Column *to, const Row *rows, const Column *column, const Row *from,
                        size_t count) {
    for (size_t i = 0; i < count; i++) {
        const Text *text = &column->texts[from ? from[i] : i];
        TRY(to->text_changes ? text_keep(cx, pool, &to->texts[rows[i]], text)
                             : column_set_text(cx, to, rows[i], text_bytes(text), text->length));
    }
    return true;
}

#define SCATTER(T, target, source)                                                                                     \
    do {                                                                                                               \
        __typeof__(T) *restrict out = (target);                                                                        \
        const T *in = (source);                                                                                        \
        if (from) {                                                                                                    \
            for (size_t i = 0; i < count; i++) out[rows[i]] = in[from[i]];                                             \
        } else {                                                                                                       \
            for (size_t i = 0; i < count; i++) out[rows[i]] = in[i];                                                   \
        }                                                                                                              \
    } while (0)

static bool write_rows(Context *cx, RowStore *store, const Row *rows, Column *const *columns, const Row *from,
                       size_t count, bool copies_text) {
    bool is_run = !from && store->width && are_adjacent(rows, count);
    for (size_t c = 0; c < store->width; c++) {
        Column *to = store->columns[c];
        if (type_storage(to->type) == STORAGE_TEXT && copies_text) {
            TRY(write_texts(cx, &store->pool, to, rows, columns[c], from, count));
        } else if (is_run) {
            memcpy((char *)to->values + rows[0] * type_width(to->type), columns[c]->values,
                   count * type_width(to->type));
        } else if (type_width(to->type) == 8) {
            SCATTER(int64_t, to->ints, columns[c]->ints);
        } else {
            SCATTER(Int128, to->decimals, columns[c]->decimals);
        }
        if (columns[c]->nulls) {
            TRY(mem_grow(cx, &to->nulls, store->capacity));
            SCATTER(uint8_t, to->nulls, columns[c]->nulls);
        } else if (to->nulls) {
            for (size_t i = 0; i < count; i++) to->nulls[rows[i]] = 0;
        }
    }
    return true;
}

bool row_store_write(Context *cx, RowStore *store, const Row *rows, Column *const *columns, const Row *from,
                     size_t count) {
    return write_rows(cx, store, rows, columns, from, count, true);
}

bool row_store_add(Context *cx, RowStore *store, Column *const *columns, size_t count, Row *rows) {
    return row_store_allocate(cx, store, count, rows) && row_store_write(cx, store, rows, columns, NULL, count);
}

bool row_store_settle(Context *cx, RowStore *store) {
    if (!store->lender) return true;
    size_t count = 0;
    FOR_EACH (row, store->lent) {
        store->lent.items[count] = *row;
        count += store->is_lent[*row];
        store->is_lent[*row] = false;
    }
    store->lent.count = 0;
    for (size_t c = 0; c < store->width; c++) {
        if (type_storage(store->columns[c]->type) != STORAGE_TEXT) continue;
        for (size_t i = 0; i < count; i++) {
            Text *text = &store->columns[c]->texts[store->lent.items[i]];
            if (text->length <= TEXT_INLINE) continue;
            char *copy = pool_take(cx, &store->pool, text->length);
            TRY(copy);
            text->pointer = long_bytes_copy(copy, text->pointer, text->length);
        }
    }
    batch_free(MOVE(store->lender));
    return true;
}

bool row_store_add_lazily(Context *cx, RowStore *store, const Batch *batch, size_t first, Row *rows) {
    size_t count = batch->count;
    if (!store->has_text) return row_store_add(cx, store, batch->columns + first, count, rows);
    TRY(row_store_allocate(cx, store, count, rows));
    TRY(mem_grow(cx, &store->is_lent, store->limit) && vec_reserve(cx, &store->lent, count));
    TRY(store->lender = batch_extend(cx, batch, 0));
    for (size_t i = 0; i < count; i++) store->is_lent[store->lent.items[store->lent.count++] = rows[i]] = true;
    return write_rows(cx, store, rows, batch->columns + first, NULL, count, false);
}

static void drop_texts(RowStore *store, Text *texts, const Row *rows, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (store->lender && store->is_lent[rows[i]]) texts[rows[i]].length = 0;
        text_drop(&store->pool, &texts[rows[i]]);
    }
}

bool row_store_release(Context *cx, RowStore *store, const Row *rows, size_t count) {
    if (count == 0) return true;
    vec_compact(&store->free, &store->free_head);
    TRY(vec_reserve(cx, &store->free, count));
    memcpy(store->free.items + store->free.count, rows, count * sizeof *rows);
    store->free.count += count;
    store->count -= count;
    for (size_t c = 0; store->has_text && c < store->width; c++) {
        if (type_storage(store->columns[c]->type) == STORAGE_TEXT)
            drop_texts(store, store->columns[c]->texts, rows, count);
    }
    for (size_t i = 0; store->lender && i < count; i++) store->is_lent[rows[i]] = false;
    return true;
}

bool row_store_gather(Context *cx, const RowStore *store, const Row *rows, size_t count, Column **out) {
    for (size_t c = 0; c < store->width; c++) TRY(out[c] = column_gather(cx, store->columns[c], rows, count));
    return true;
}
