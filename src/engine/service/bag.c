#include "engine/service/bag.h"

bool bag_init(Context *cx, Bag *bag, Schema schema) {
    AUTO_FREE Type *types = mem_alloc(cx, schema.count * sizeof *types);
    TRY(types);
    for (size_t i = 0; i < schema.count; i++) types[i] = schema.fields[i].type;
    *bag = (Bag){.is_ready = true};
    return key_table_init(cx, &bag->rows, types, schema.count);
}

void bag_free(Bag *bag) {
    if (bag->is_ready) key_table_free(&bag->rows);
    mem_free(bag->counts);
    *bag = (Bag){0};
}

void bag_clear(Bag *bag) {
    key_table_clear(&bag->rows);
    mem_free(MOVE(bag->counts));
}

bool bag_add(Context *cx, Bag *bag, const Batch *rows, int sign) {
    AUTO_FREE Slot *slots = mem_alloc(cx, rows->count * sizeof *slots);
    TRY(slots && mem_grow(cx, &bag->counts, bag->rows.keys.limit + rows->count + 1));
    TRY(key_table_intern(cx, &bag->rows, rows->columns, rows->count, slots));
    const int64_t *diffs = rows->diff ? rows->diff->ints : NULL;
    for (size_t row = 0; row < rows->count; row++) bag->counts[slots[row]] += diffs ? sign * (int)diffs[row] : sign;
    return key_table_sweep(cx, &bag->rows, (const uint32_t *)bag->counts, sizeof *bag->counts);
}

static bool list_rows(Context *cx, const Bag *bag, const Row *rows, size_t count, int diff, Batches *changes) {
    AUTO_BATCH Batch *batch = batch_new(cx, bag->rows.keys.width, count);
    TRY(batch && row_store_gather(cx, &bag->rows.keys, rows, count, batch->columns));
    TRY(batch->diff = column_repeat(cx, TYPE(BIGINT), &(Value){.integer = diff}, count));
    TRY(vec_push(cx, changes, batch));
    batch = NULL;
    return true;
}

bool bag_list(Context *cx, const Bag *bag, Batches *changes) {
    Row rows[BATCH_ROWS];
    for (int diff = -1; diff <= 1 && bag->counts; diff += 2) {
        size_t count = 0;
        for (Row row = 0; row < bag->rows.keys.limit; row++) {
            for (int32_t left = bag->counts[row] * diff; left > 0; left--) {
                rows[count++] = row;
                if (count < BATCH_ROWS) continue;
                TRY(list_rows(cx, bag, rows, count, diff, changes));
                count = 0;
            }
        }
        if (count) TRY(list_rows(cx, bag, rows, count, diff, changes));
    }
    return true;
}

bool bag_save(Context *cx, const Bag *bag, Image *image) {
    CLEANUP(batches_free) Batches changes = {0};
    return bag_list(cx, bag, &changes) && image_put_all(cx, image, changes.items, changes.count);
}

bool bag_restore(Context *cx, Bag *bag, ImageReader *reader) {
    CLEANUP(batches_free) Batches changes = {0};
    TRY(image_take_all(cx, reader, &changes));
    FOR_EACH (batch, changes) TRY(bag_add(cx, bag, *batch, 1));
    return true;
}
