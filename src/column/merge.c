/* Merging by time. The place of each row is found first, and each column is then written in one pass. */
#include "column/merge.h"

#include "column/batch.h"

static bool scatter(Context *cx, Column *to, Column *from, const Row *restrict places, size_t count) {
    if (type_width(to->type) == 8) {
        int64_t *restrict out = to->ints;
        const int64_t *in = from->ints;
        for (size_t i = 0; i < count; i++) out[places[i]] = in[i];
    } else {
        Int128 *restrict out = to->decimals;
        const Int128 *in = from->decimals;
        for (size_t i = 0; i < count; i++) out[places[i]] = in[i];
    }
    const uint8_t *nulls = from->nulls;
    uint8_t *restrict out_nulls = nulls ? column_nulls(to) : NULL;
    for (size_t i = 0; nulls && i < count; i++) out_nulls[places[i]] = nulls[i];
    return type_storage(to->type) != STORAGE_TEXT || column_borrow(cx, to, from);
}

static Column *merge_columns(Context *cx, Column *a, size_t a_count, Column *b, size_t b_count, const Row *places) {
    AUTO_COLUMN Column *out = column_new(cx, a->type, a_count + b_count);
    return out && scatter(cx, out, a, places, a_count) && scatter(cx, out, b, places + a_count, b_count) ? MOVE(out)
                                                                                                         : NULL;
}

Batch *batch_merge(Context *cx, const Batch *a, const Batch *b) {
    AUTO_BATCH Batch *out = batch_new(cx, a->width, a->count + b->count);
    AUTO_FREE Row *places = mem_alloc(cx, (a->count + b->count) * sizeof *places);
    TRY(out && places);
    merge_places(a->time->ints, 1, a->count, b->time->ints, b->count, places, places + a->count);
    out->duration = a->duration;
    TRY(out->time = merge_columns(cx, a->time, a->count, b->time, b->count, places));
    if (a->diff) {
        TRY(out->diff = merge_columns(cx, a->diff, a->count, b->diff, b->count, places));
    } else if (a->end || b->end || a->duration != b->duration) {
        AUTO_COLUMN Column *a_ends = batch_ends(cx, a);
        AUTO_COLUMN Column *b_ends = batch_ends(cx, b);
        TRY(a_ends && b_ends && (out->end = merge_columns(cx, a_ends, a->count, b_ends, b->count, places)));
    }
    for (size_t c = 0; c < a->width; c++) {
        /* A column that shows a stamp is often that very column. */
        for (size_t s = 0; s < BATCH_STAMPS && !out->columns[c]; s++) {
            if (a->stamps[s] && b->stamps[s] && columns_coincide(a->columns[c], a->stamps[s]) &&
                columns_coincide(b->columns[c], b->stamps[s]))
                out->columns[c] = column_retain(out->stamps[s]);
        }
        if (!out->columns[c])
            TRY(out->columns[c] = merge_columns(cx, a->columns[c], a->count, b->columns[c], b->count, places));
    }
    return MOVE(out);
}
