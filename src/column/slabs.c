#include "column/slabs.h"

#include "base/spares.h"

typedef struct Slab Slab;

void slabs_free(Slabs *slabs) {
    for (size_t i = 0; i < mem_size(slabs->of_column) / sizeof(Slab); i++) column_release(slabs->of_column[i].column);
    mem_free(MOVE(slabs->of_column));
}

static Column *stow(Context *cx, Slab *slab, Column *column) {
    size_t width = type_width(column->type), count = column->length,
           room = (HUGE_PAGE - 2 * sizeof(Column)) / (width + 1);
    /* Text may point anywhere, and values that are read in place take no room. */
    if (type_storage(column->type) == STORAGE_TEXT || column_whole(column)->release || count > room)
        return column_retain(column);
    if (!slab->column || slab->used + count > room) {
        column_release(slab->column);
        *slab = (Slab){column_new(cx, column->type, room), 0};
        TRY(slab->column);
        slab->column->is_slab = true;
    }
    void *values = memcpy((char *)slab->column->values + slab->used * width, column->values, count * width);
    Column *slice = column_wrap(cx, column->type, values, count, NULL, NULL);
    TRY(slice);
    if (column->nulls) slice->nulls = memcpy(slab->column->null_space + slab->used, column->nulls, count);
    slice->lender = column_retain(slab->column);
    slab->used += count;
    return slice;
}

bool slabs_stow(Context *cx, Slabs *slabs, Batch *batch) {
    AUTO_BATCH Batch *before = batch_extend(cx, batch, 0);
    TRY(before && mem_grow(cx, &slabs->of_column, BATCH_STAMPS + batch->width));
    for (size_t i = 0; i < BATCH_STAMPS + batch->width; i++) {
        Column *column = *batch_part(before, i), *stowed = NULL;
        if (!column) continue;
        /* A column that shows a stamp is often that very column. */
        for (size_t s = 0; s < MIN(i, BATCH_STAMPS) && !stowed; s++) {
            if (before->stamps[s] && columns_coincide(column, before->stamps[s]))
                stowed = column_retain(batch->stamps[s]);
        }
        TRY(stowed || (stowed = stow(cx, &slabs->of_column[i], column)));
        column_release(column);
        *batch_part(batch, i) = stowed;
    }
    return true;
}
