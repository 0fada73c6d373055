#include "engine/service/tighten.h"

enum { FACTOR = 4, SLACK = 1024 };

static bool take(size_t *room, size_t size) {
    TRY(size <= *room);
    *room -= size;
    return true;
}

/* Takes what the column keeps alive off *room. False if that is more, or is not known. */
static bool fits_in(const Column *column, size_t *room) {
    TRY(!column->release && take(room, mem_size(column)) && (!column->heap.blocks || take(room, column_bytes(column))));
    FOR_EACH (lender, column->lenders) TRY(fits_in(*lender, room));
    return !column->lender || fits_in(column->lender, room);
}

bool batch_tighten(Context *cx, Batch *batch) {
    for (size_t i = 0; i < BATCH_STAMPS + batch->width; i++) {
        Column **place = batch_part(batch, i), *old = *place;
        if (!old || !old->lender || fits_in(old, &(size_t){FACTOR * column_bytes(old) + SLACK})) continue;
        AUTO_COLUMN Column *copy = column_new(cx, old->type, old->length);
        TRY(copy && column_copy(cx, copy, 0, old, old->length));
        *place = MOVE(copy);
        column_release(old);
    }
    return true;
}
