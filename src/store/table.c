#include "store/table.h"

#include "column/schema.h"
#include "store/contents.h"

/* ---- Segments ---- */

Segment *segment_new(Context *cx, const void *bytes, size_t size) {
    AUTO_FREE Segment *segment = mem_alloc(cx, sizeof *segment + size);
    TRY(segment);
    *segment = (Segment){.references = 1};
    TRY(segment_read_head(cx, memcpy(segment + 1, bytes, size), size, &segment->head));
    return MOVE(segment);
}

Segment *segment_moved(Context *cx, Segment *segment, int64_t position) {
    Segment *moved = mem_alloc(cx, sizeof *moved);
    TRY(moved);
    *moved = (Segment){.head = segment->head,
                       .references = 1,
                       .position = position,
                       .partition = segment->partition,
                       .file = file_retain(segment->file),
                       .offset = segment->offset,
                       .original = segment->original ? segment->original : segment};
    moved->original->references++;
    return moved;
}

void segment_release(Segment *segment) {
    if (!segment || --segment->references) return;
    segment_release(segment->original);
    if (!segment->original && segment->file && !segment->file->folder)
        file_discard(segment->file, segment->offset, segment->head.size);
    store_file_release(segment->file);
    mem_free(segment);
}

static Column *load_column(Context *cx, const Segment *segment, size_t index, FileReading *reading) {
    SegmentColumn about = segment_column(&segment->head, index);
    AUTO_FREE char *fetched = NULL;
    if (segment->file) {
        TRY(fetched = mem_alloc(cx, about.size));
        TRY(file_reading_fetch(cx, reading, segment->offset + about.offset, fetched, about.size));
    }
    Column *column =
        segment_decode_column(cx, &segment->head, index, fetched ? fetched : segment->head.bytes + about.offset);
    if (column || cx->error.status != WEIR_ERROR_IO) return column;
    error_hint(cx, "restore the database from a backup, or drop the table");
    if (segment->file) {
        file_blame(cx, segment->file);
    } else {
        error_append(cx, " ('" CATALOG_FILE "')");
    }
    return NULL;
}

Batch *segment_load(Context *cx, const Segment *segment, const size_t *columns, size_t count) {
    CLEANUP(file_reading_end) FileReading reading = {segment->file, -1};
    AUTO_BATCH Batch *batch = batch_new(cx, count, segment->head.rows);
    TRY(batch);
    for (size_t i = 0; i < count; i++)
        TRY(batch->columns[i] = load_column(cx, segment, columns ? columns[i] : i, &reading));
    return MOVE(batch);
}

/* ---- Versions ---- */

Version *version_retain(Version *version) {
    version->references++;
    return version;
}

void version_release(Version *version) {
    if (!version || --version->references) return;
    FOR_EACH (segment, version->segments) segment_release(*segment);
    vec_free(&version->segments);
    mem_free(version);
}

Version *version_copy(Context *cx, const Version *version) {
    AUTO_VERSION Version *copy = mem_alloc(cx, sizeof *copy);
    TRY(copy);
    *copy = (Version){.references = 1,
                      .number = version->number,
                      .rows = version->rows,
                      .bytes = version->bytes,
                      .note = version->note,
                      .zone_rules = version->zone_rules};
    TRY(vec_reserve(cx, &copy->segments, version->segments.count + 1));
    FOR_EACH (segment, version->segments) {
        (*segment)->references++;
        copy->segments.items[copy->segments.count++] = *segment;
    }
    return MOVE(copy);
}

Version *version_except(Context *cx, const Version *version, const Version *other) {
    AUTO_VERSION Version *rest = version_copy(cx, &(Version){.number = version->number});
    TRY(rest);
    size_t at = 0;
    FOR_EACH (segment, version->segments) {
        while (at < other->segments.count && other->segments.items[at]->position < (*segment)->position) at++;
        if (at < other->segments.count && other->segments.items[at] == *segment) continue;
        (*segment)->references++;
        TRY(version_put(cx, rest, rest->segments.count, *segment));
    }
    return MOVE(rest);
}

bool version_put(Context *cx, Version *version, size_t index, Segment *segment) {
    AUTO_SEGMENT Segment *owned = segment;
    if (index == version->segments.count) TRY(vec_push(cx, &version->segments, NULL));
    Segment **place = &version->segments.items[index];
    AUTO_SEGMENT Segment *old = *place;
    version->rows += (segment ? segment->head.rows : 0) - (old ? old->head.rows : 0);
    version->bytes += (segment ? segment->head.size : 0) - (old ? old->head.size : 0);
    *place = MOVE(owned);
    if (!segment) memmove(place, place + 1, (--version->segments.count - index) * sizeof(Segment *));
    return true;
}

bool version_insert(Context *cx, Version *version, size_t index, Segment *segment) {
    TRY(version_put(cx, version, version->segments.count, segment));
    Segment **place = &version->segments.items[index];
    memmove(place + 1, place, (version->segments.count - 1 - index) * sizeof(Segment *));
    *place = segment;
    return true;
}

size_t version_find(const Version *version, const Segment *segment) {
    size_t low = 0, high = version->segments.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (version->segments.items[middle]->position < segment->position) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    while (low < version->segments.count && version->segments.items[low] != segment) low++;
    return low;
}

/* ---- Tables ---- */

static bool copy_layout(Context *cx, Table *table, const char *name, const TableLayout *layout) {
    USE_ARENA(cx, &table->arena);
    SortKey *keys = NEW_ARRAY(cx, SortKey, layout->sort_key_count);
    table->layout = (TableLayout){.sort_keys = keys, .is_partitioned = layout->is_partitioned};
    TRY(keys && schema_copy(cx, layout->schema, &table->layout.schema));
    TRY(table->name = arena_string(cx, name, strlen(name)));
    /* A key that comes twice adds nothing to the order, and the catalog gives a column one place among them. */
    for (size_t i = 0; i < layout->sort_key_count; i++) {
        size_t earlier = 0;
        while (layout->sort_keys[earlier].column != layout->sort_keys[i].column) earlier++;
        if (earlier == i) keys[table->layout.sort_key_count++] = layout->sort_keys[i];
    }
    return true;
}

Table *table_new(Context *cx, const char *name, const TableLayout *layout) {
    AUTO_TABLE Table *table = mem_zalloc(cx, sizeof *table);
    TRY(table);
    table->references = 1;
    TRY(copy_layout(cx, table, name, layout));
    TRY(table->version = version_copy(cx, &(Version){0}));
    return MOVE(table);
}

Table *table_retain(Table *table) {
    table->references++;
    return table;
}

void table_release(Table *table) {
    if (!table || --table->references) return;
    version_release(table->version);
    arena_free(&table->arena);
    mem_free(table);
}

Table *table_freeze(Context *cx, const Table *table) {
    Table *frozen = table_new(cx, table->name, &table->layout);
    TRY(frozen);
    version_release(frozen->version);
    frozen->version = table_pin(table);
    return frozen;
}

Version *table_pin(const Table *table) {
    return version_retain(table->version);
}
