#include "column/batch.h"

Batch *batch_new(Context *cx, size_t width, size_t count) {
    Batch *batch = mem_zalloc(cx, sizeof *batch + width * sizeof(Column *));
    TRY(batch);
    batch->count = count;
    batch->width = width;
    batch->duration = 1;
    return batch;
}

void batch_free(Batch *batch) {
    if (!batch) return;
    for (size_t i = 0; i < BATCH_STAMPS + batch->width; i++) column_release(*batch_part(batch, i));
    mem_free(batch);
}

void batches_free(Batches *batches) {
    FOR_EACH (batch, *batches) batch_free(*batch);
    vec_free(batches);
}

static Batch *with_stamps_of(Context *cx, const Batch *batch, size_t width) {
    Batch *out = batch_new(cx, width, batch->count);
    TRY(out);
    out->duration = batch->duration;
    for (size_t i = 0; i < BATCH_STAMPS; i++) out->stamps[i] = column_retain(batch->stamps[i]);
    return out;
}

Batch *batch_extend(Context *cx, const Batch *batch, size_t extra) {
    Batch *out = with_stamps_of(cx, batch, batch->width + extra);
    TRY(out);
    for (size_t i = 0; i < batch->width; i++) out->columns[i] = column_retain(batch->columns[i]);
    return out;
}

Batch *batch_project(Context *cx, const Batch *batch, const size_t *columns, size_t width) {
    Batch *out = with_stamps_of(cx, batch, width);
    TRY(out);
    for (size_t i = 0; i < width; i++) out->columns[i] = column_retain(batch->columns[columns[i]]);
    return out;
}

static Batch *pick(Context *cx, const Batch *batch, const Row *rows, size_t first, size_t count) {
    AUTO_BATCH Batch *out = batch_new(cx, batch->width, count);
    TRY(out);
    out->duration = batch->duration;
    for (size_t i = 0; i < BATCH_STAMPS + batch->width; i++) {
        Column *from = *batch_part(batch, i);
        if (!from) continue;
        /* The event time is usually among the columns too. */
        bool repeats_time = i && batch->time && columns_coincide(from, batch->time);
        TRY(*batch_part(out, i) = repeats_time ? column_retain(out->time)
                                  : rows       ? column_gather(cx, from, rows, count)
                                               : column_slice(cx, from, first, count));
    }
    return MOVE(out);
}

Batch *batch_slice(Context *cx, const Batch *batch, size_t first, size_t count) {
    return pick(cx, batch, NULL, first, count);
}

Batch *batch_gather(Context *cx, const Batch *batch, const Row *rows, size_t count) {
    return pick(cx, batch, rows, 0, count);
}

/* Batches of one stream may differ in how they tell their ends. */
static bool concat_ends(Context *cx, Batch *out, Batch *const *batches, size_t count) {
    bool varies = false;
    for (size_t b = 0; b < count; b++) varies |= batches[b]->end || batches[b]->duration != out->duration;
    if (!varies) return true;
    TRY(out->end = column_new(cx, TYPE(TIMESTAMP), out->count));
    Tick *ends = out->end->ints;
    for (size_t b = 0; b < count; b++) {
        for (size_t row = 0; row < batches[b]->count; row++) *ends++ = batch_end(batches[b], row);
    }
    return true;
}

Batch *batch_concat(Context *cx, Batch *const *batches, size_t count) {
    size_t total = 0;
    for (size_t b = 0; b < count; b++) total += batches[b]->count;
    if (total >= ROW_NONE) FAIL(cx, WEIR_ERROR_MEMORY, "one step cannot hold more than 4 billion rows");
    AUTO_BATCH Batch *out = batch_new(cx, batches[0]->width, total);
    TRY(out);
    out->duration = batches[0]->duration;
    for (size_t i = 0; i < BATCH_STAMPS + out->width; i++) {
        Column **to = batch_part(out, i);
        if (to == &out->end || !*batch_part(batches[0], i)) continue;
        TRY(*to = column_new(cx, (*batch_part(batches[0], i))->type, total));
        for (size_t b = 0, at = 0; b < count; at += batches[b++]->count) {
            TRY(column_copy(cx, *to, at, *batch_part(batches[b], i), batches[b]->count));
        }
    }
    if (out->time && !out->diff) TRY(concat_ends(cx, out, batches, count));
    return MOVE(out);
}

Column *batch_ends(Context *cx, const Batch *batch) {
    if (batch->end) return column_retain(batch->end);
    Column *ends = column_new(cx, TYPE(TIMESTAMP), batch->count);
    TRY(ends);
    const Tick *times = batch->time->ints;
    Tick *restrict out = ends->ints, duration = batch->duration;
    size_t count = batch->count;
    /* The times ascend, so an open start comes first and an open end last. */
    if (count && times[0] != TICK_MIN && batch_end(batch, count - 1) != TICK_MAX) {
        for (size_t row = 0; row < count; row++) out[row] = times[row] + duration;
    } else {
        for (size_t row = 0; row < count; row++) out[row] = batch_end(batch, row);
    }
    return ends;
}

size_t batch_bytes(const Batch *batch) {
    size_t bytes = 0;
    for (size_t i = 0; i < batch->width; i++) bytes += column_bytes(batch->columns[i]);
    return bytes;
}

size_t count_before(const Tick *times, size_t count, Tick limit) {
    if (count == 0 || times[count - 1] < limit) return count;
    /* Galloping first makes a short run cost its own length, not the batch's. */
    size_t low = 0, high = 1;
    while (high < count && times[high - 1] < limit) {
        low = high;
        high *= 2;
    }
    high = MIN(high, count);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (times[middle] < limit) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}
