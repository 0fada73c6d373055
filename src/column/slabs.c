#include "column/slabs.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

typedef struct Slab Slab;

void slabs_free(Slabs *slabs) {
    for (size_t i = 0; i < mem_size(slabs->of_column) / sizeof(Slab); i++) column_release(slabs->of_column[i].column);
    mem_free(MOVE(slabs->of_column));
}

/* Nothing will read them soon, so they go past the cache where the processor allows that. */
static void *copy_away(void *to, const int64_t *words, size_t count) {
#ifdef __x86_64__
    for (size_t i = 0; i < count; i++) _mm_stream_si64((long long *)to + i, words[i]);
    _mm_sfence();
    return to;
#else
    return memcpy(to, words, count * sizeof *words);
#endif
}

static Column *stow(Context *cx, Slab *slab, Column *column) {
    size_t width = type_width(column->type), count = column->length, room = SLAB_BYTES / (width + 1);
    /* Text may point anywhere, and values that are read in place take no room. */
    if (type_storage(column->type) == STORAGE_TEXT || column_whole(column)->release || count > room)
        return column_retain(column);
    if (!slab->column || slab->used + count > room) {
        column_release(slab->column);
        *slab = (Slab){column_new(cx, column->type, room), 0};
        TRY(slab->column);
        slab->column->is_slab = true;
    }
    void *values = copy_away((char *)slab->column->values + slab->used * width, column->ints, count * width / 8);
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
