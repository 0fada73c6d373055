#include "exec/state/saved.h"

void saved_free(Saved *saved) {
    batches_free(&saved->parts);
}

bool saved_put(Context *cx, Saved *saved, Batch *batch) {
    if (batch && vec_push(cx, &saved->parts, batch)) return true;
    batch_free(batch);
    return false;
}

bool saved_put_column(Context *cx, Saved *saved, Column *column) {
    AUTO_COLUMN Column *owned = column;
    Batch *batch = owned ? batch_new(cx, 1, owned->length) : NULL;
    TRY(batch);
    batch->columns[0] = MOVE(owned);
    return saved_put(cx, saved, batch);
}

const Batch *saved_take(Saved *saved) {
    return saved->parts.items[saved->taken++];
}

Column *saved_take_column(Saved *saved) {
    return saved_take(saved)->columns[0];
}

bool saved_put_int(Context *cx, Saved *saved, int64_t value) {
    return saved_put_column(cx, saved, column_repeat(cx, TYPE(BIGINT), &(Value){.integer = value}, 1));
}

int64_t saved_take_int(Saved *saved) {
    return saved_take_column(saved)->ints[0];
}

bool saved_put_rows(Context *cx, Saved *saved, const KeyTable *keys, const RowStore *store, const Held *rows,
                    size_t count) {
    size_t key_width = keys ? keys->keys.width : 0;
    AUTO_BATCH Batch *batch = batch_new(cx, key_width + (store ? store->width : 0), count);
    AUTO_FREE Row *numbers = mem_alloc(cx, 2 * count * sizeof *numbers);
    TRY(batch && numbers && (batch->time = column_new(cx, TYPE(BIGINT), count)));
    for (size_t i = 0; i < count; i++) {
        batch->time->ints[i] = rows[i].time;
        numbers[i] = rows[i].slot;
        numbers[count + i] = rows[i].row;
    }
    if (keys) TRY(row_store_gather(cx, &keys->keys, numbers, count, batch->columns));
    if (store) TRY(row_store_gather(cx, store, numbers + count, count, batch->columns + key_width));
    return saved_put(cx, saved, MOVE(batch));
}

bool saved_take_rows(Context *cx, Saved *saved, KeyTable *keys, RowStore *store, HeldRows *rows) {
    const Batch *batch = saved_take(saved);
    size_t count = batch->count;
    AUTO_FREE Row *numbers = mem_zalloc(cx, 2 * count * sizeof *numbers);
    rows->count = 0;
    TRY(numbers && vec_reserve(cx, rows, count));
    if (keys) TRY(key_table_intern(cx, keys, batch->columns, count, numbers));
    if (store) TRY(row_store_add(cx, store, batch->columns + batch->width - store->width, count, numbers + count));
    for (size_t i = 0; i < count; i++)
        rows->items[rows->count++] = (Held){batch->time->ints[i], numbers[i], numbers[count + i]};
    return true;
}

bool saved_put_notes(Context *cx, Saved *saved, const int64_t *values, const HeldRows *rows) {
    Column *notes = column_new(cx, TYPE(BIGINT), rows->count);
    for (size_t i = 0; notes && i < rows->count; i++) notes->ints[i] = values[rows->items[i].row];
    return saved_put_column(cx, saved, notes);
}

void saved_take_notes(Saved *saved, int64_t *values, const HeldRows *rows) {
    const Column *notes = saved_take_column(saved);
    for (size_t i = 0; i < rows->count; i++) values[rows->items[i].row] = notes->ints[i];
}
