#include "io/order_sort.h"

enum { PREFETCH_DISTANCE = 16 };

static const Tick *part_times(const Part *part, size_t key) {
    return part->batch->columns[key]->ints + part->first;
}

bool times_ascend(const Tick *times, size_t count) {
    bool descends = false;
    for (size_t i = 1; i < count; i++) descends |= times[i] < times[i - 1];
    return !descends;
}

bool parts_ascend(const Part *parts, size_t count, size_t key) {
    Tick last = TICK_MIN;
    for (size_t i = 0; i < count; i++) {
        const Part *part = &parts[i];
        const Tick *times = part_times(part, key);
        if (times[0] < last || !times_ascend(times, part->count)) return false;
        last = times[part->count - 1];
    }
    return true;
}

size_t parts_rows(const Part *parts, size_t count) {
    size_t rows = 0;
    for (size_t i = 0; i < count; i++) rows += parts[i].count;
    return rows;
}

SortEntry *parts_sort(Context *cx, const Part *parts, size_t count, size_t key) {
    size_t rows = parts_rows(parts, count);
    if (rows >= ROW_NONE) FAIL(cx, WEIR_ERROR_MEMORY, "one step cannot hold more than 4 billion rows");
    AUTO_FREE SortEntry *entries = mem_alloc(cx, rows * sizeof *entries);
    TRY(entries);
    SortEntry *entry = entries;
    for (uint32_t part = 0; part < count; part++) {
        const Tick *times = parts[part].batch->columns[key]->ints;
        size_t end = parts[part].first + parts[part].count;
        for (size_t row = parts[part].first; row < end; row++) {
            *entry++ = (SortEntry){(uint64_t)times[row] ^ SIGN_BIT, part, (uint32_t)row};
        }
    }
    AUTO_FREE SortEntry *scratch = NULL;
    if (rows > INSERTION_LIMIT) TRY(scratch = mem_alloc(cx, rows * sizeof *scratch));
    radix_sort(entries, scratch, rows);
    return MOVE(entries);
}

ALWAYS_INLINE void gather_values(char *restrict to, const void *const *from, const SortEntry *entries, size_t count,
                                 size_t width) {
    for (size_t i = 0; i < count; i++) {
        const SortEntry *ahead = &entries[MIN(i + PREFETCH_DISTANCE, count - 1)];
        __builtin_prefetch((const char *)from[ahead->part] + ahead->row * width);
        memcpy(to + i * width, (const char *)from[entries[i].part] + entries[i].row * width, width);
    }
}

/* `from` is scratch space for a pointer to each part. */
static Column *gather_column(Context *cx, const Part *parts, size_t part_count, size_t index, const void **from,
                             const SortEntry *entries, size_t count) {
    AUTO_COLUMN Column *column = column_new(cx, parts[0].batch->columns[index]->type, count);
    TRY(column);
    bool has_nulls = false;
    for (size_t part = 0; part < part_count; part++) {
        from[part] = parts[part].batch->columns[index]->values;
        has_nulls |= parts[part].batch->columns[index]->nulls != NULL;
    }
    if (type_width(column->type) == 8) {
        gather_values(column->values, from, entries, count, 8);
    } else {
        gather_values(column->values, from, entries, count, 16);
    }
    if (has_nulls) {
        uint8_t *nulls = column_nulls(column);
        for (size_t i = 0; i < count; i++) {
            nulls[i] = column_is_null(parts[entries[i].part].batch->columns[index], entries[i].row);
        }
    }
    if (type_storage(column->type) == STORAGE_TEXT) {
        for (size_t i = 0; i < count; i++) {
            const Text *text = &column->texts[i];
            if (text->length > TEXT_INLINE) TRY(column_set_text(cx, column, i, text->pointer, text->length));
        }
    }
    return MOVE(column);
}

Batch *parts_gather(Context *cx, const Part *parts, size_t part_count, const SortEntry *entries, size_t count) {
    AUTO_FREE const void **from = mem_alloc(cx, part_count * sizeof *from);
    TRY(from);
    AUTO_BATCH Batch *batch = batch_new(cx, parts[0].batch->width, count);
    TRY(batch);
    for (size_t i = 0; i < batch->width; i++) {
        TRY(batch->columns[i] = gather_column(cx, parts, part_count, i, from, entries, count));
    }
    return MOVE(batch);
}

Batch *parts_merge(Context *cx, const Part *parts, size_t count, size_t key) {
    if (count == 1 && parts_ascend(parts, 1, key)) return batch_slice(cx, parts->batch, parts->first, parts->count);
    AUTO_FREE SortEntry *entries = parts_sort(cx, parts, count, key);
    TRY(entries);
    return parts_gather(cx, parts, count, entries, parts_rows(parts, count));
}

Batch *batch_sort(Context *cx, const Batch *rows, const SortKey *keys, size_t key_count) {
    size_t sorted = key_count ? 1 : rows->count;
    while (sorted < rows->count && rows_compare(rows->columns, keys, key_count, sorted - 1, sorted) <= 0) sorted++;
    if (sorted >= rows->count) return batch_extend(cx, rows, 0);
    AUTO_FREE Row *order = mem_alloc(cx, rows->count * sizeof *order);
    TRY(order);
    for (size_t row = 0; row < rows->count; row++) order[row] = (Row)row;
    TRY(rows_sort(cx, rows->columns, keys, key_count, order, rows->count));
    return batch_gather(cx, rows, order, rows->count);
}
