/* A chunk is about a megabyte of entries, and is saved, on its own or in a checkpoint, as their tags and then each
 * one's rows. One that has spilled never changes, so a checkpoint copies its bytes. */
#include "engine/service/backlog.h"

#include "engine/service/tighten.h"

enum {
    CHUNK_BYTES = 1 << 20,
    RESIDENT_BYTES = 4 << 20,
    UNSPILLED_BYTES = 64 << 20,
    MOST_BYTES = 1 << 30,
};

static void unload(Chunk *chunk) {
    FOR_EACH (entry, chunk->entries) batch_free(entry->rows);
    vec_free(&chunk->entries);
}

static void remove_head(Backlog *backlog) {
    Chunk *head = backlog->chunks.items;
    backlog->first = head->first + head->count;
    backlog->rows -= head->rows;
    backlog->bytes -= head->bytes;
    if (head->extent.spill) backlog->spilled_bytes -= head->bytes;
    unload(head);
    spill_release(head->extent.spill);
    memmove(head, head + 1, --backlog->chunks.count * sizeof *head);
    if (backlog->chunks.count == 0) spill_release(MOVE(backlog->spill));
}

void backlog_clear(Backlog *backlog) {
    while (backlog->chunks.count) remove_head(backlog);
    vec_free(&backlog->chunks);
}

/* ---- Adding ---- */

/* Of a chunk in memory, from entry `from` on. */
static bool put_entries(Context *cx, const Chunk *chunk, size_t from, Image *image) {
    AUTO_FREE int64_t *tags = mem_alloc(cx, chunk->count * sizeof *tags);
    TRY(tags);
    for (size_t i = from; i < chunk->count; i++) tags[i - from] = (int64_t)chunk->entries.items[i].tag;
    TRY(image_put_numbers(cx, image, tags, chunk->count - from));
    for (size_t i = from; i < chunk->count; i++) TRY(image_put(cx, image, chunk->entries.items[i].rows));
    return true;
}

static void try_to_spill(const Context *outer, Backlog *backlog, Chunk *chunk) {
    if (!backlog->folder || chunk == backlog->chunks.items || backlog->bytes - backlog->spilled_bytes < RESIDENT_BYTES)
        return;
    Context cx = {.memory = outer->memory};
    AUTO_IMAGE Image image = {0};
    if (!put_entries(&cx, chunk, 0, &image) ||
        !image_spill(&cx, &image, backlog->folder, &backlog->spill, &chunk->extent))
        return;
    backlog->spilled_bytes += chunk->bytes;
    unload(chunk);
}

static BacklogEntry entry_of(Batch *rows, uint64_t tag) {
    return (BacklogEntry){rows, tag, batch_bytes(rows) + (rows->width + BATCH_STAMPS) * sizeof(Column)};
}

bool backlog_add(Context *cx, Backlog *backlog, const Batch *rows, uint64_t tag) {
    size_t count = backlog->chunks.count;
    if (count == 0 || backlog->chunks.items[count - 1].bytes >= CHUNK_BYTES)
        TRY(vec_push(cx, &backlog->chunks, (Chunk){.first = backlog->end}));
    Chunk *tail = &backlog->chunks.items[backlog->chunks.count - 1];
    TRY(vec_reserve(cx, &tail->entries, 1));
    Batch *shared = batch_extend(cx, rows, 0);
    TRY(shared);
    BacklogEntry entry = tail->entries.items[tail->entries.count++] = entry_of(shared, tag);
    tail->count++;
    tail->last_tag = tag;
    tail->rows += rows->count;
    tail->bytes += entry.bytes;
    backlog->end++;
    backlog->rows += rows->count;
    backlog->bytes += entry.bytes;
    if (tail->bytes >= CHUNK_BYTES) try_to_spill(cx, backlog, tail);
    return true;
}

bool backlog_tighten(Context *cx, Backlog *backlog) {
    uint64_t from = MAX(backlog->tight_end, backlog->first), to = backlog->seen_end;
    for (size_t i = backlog->chunks.count; from < to && i-- > 0;) {
        Chunk *chunk = &backlog->chunks.items[i];
        for (uint64_t at = MAX(from, chunk->first); at < MIN(to, chunk->first + chunk->entries.count); at++)
            TRY(batch_tighten(cx, chunk->entries.items[at - chunk->first].rows));
        to = MIN(to, chunk->first);
    }
    backlog->tight_end = backlog->seen_end;
    backlog->seen_end = backlog->end;
    return true;
}

bool backlog_is_full(const Backlog *backlog) {
    return backlog->bytes > MOST_BYTES || backlog->bytes - backlog->spilled_bytes > UNSPILLED_BYTES;
}

/* ---- Reading ---- */

static Chunk *chunk_of(const Backlog *backlog, uint64_t number) {
    Chunk *chunk = backlog->chunks.items;
    while (number >= chunk->first + chunk->count) chunk++;
    return chunk;
}

static bool read_entries(Context *cx, Chunk *chunk) {
    ImageReader reader = {.extent = chunk->extent};
    AUTO_COLUMN Column *tags = image_take_column(cx, &reader);
    TRY(tags && vec_reserve(cx, &chunk->entries, chunk->count));
    for (size_t i = 0; i < chunk->count; i++) {
        Batch *rows = image_take(cx, &reader);
        TRY(rows);
        chunk->entries.items[chunk->entries.count++] = entry_of(rows, (uint64_t)tags->ints[i]);
    }
    return true;
}

static bool load(Context *cx, Backlog *backlog, Chunk *chunk) {
    if (backlog->loaded >= backlog->chunks.items[0].first && backlog->loaded < backlog->end) {
        Chunk *earlier = chunk_of(backlog, backlog->loaded);
        if (earlier->extent.spill) unload(earlier);
    }
    backlog->loaded = chunk->first;
    if (read_entries(cx, chunk)) return true;
    unload(chunk);
    return false;
}

const BacklogEntry *backlog_at(Context *cx, Backlog *backlog, uint64_t number) {
    Chunk *chunk = chunk_of(backlog, number);
    if (chunk->entries.count == 0) TRY(load(cx, backlog, chunk));
    return &chunk->entries.items[number - chunk->first];
}

/* A chunk's bytes count until all of it is gone. */
bool backlog_drop_first(Context *cx, Backlog *backlog) {
    Chunk *head = backlog->chunks.items;
    TRY(backlog_at(cx, backlog, backlog->first));
    BacklogEntry *entry = &head->entries.items[backlog->first++ - head->first];
    head->rows -= entry->rows->count;
    backlog->rows -= entry->rows->count;
    batch_free(MOVE(entry->rows));
    if (backlog->first == head->first + head->count) remove_head(backlog);
    return true;
}

bool backlog_drop_up_to(Context *cx, Backlog *backlog, uint64_t tag) {
    while (backlog->chunks.count && backlog->chunks.items[0].last_tag <= tag) remove_head(backlog);
    while (backlog->first < backlog->end) {
        const BacklogEntry *entry = backlog_at(cx, backlog, backlog->first);
        TRY(entry);
        if (entry->tag > tag) break;
        TRY(backlog_drop_first(cx, backlog));
    }
    return true;
}

/* ---- Checkpoints ---- */

bool backlog_save(Context *cx, const Backlog *backlog, Image *image) {
    const Chunk *head = backlog->chunks.items;
    size_t gone = backlog->chunks.count ? backlog->first - head->first : 0;
    TRY(IMAGE_PUT(cx, image, (int64_t)backlog->chunks.count, gone && head->extent.spill ? (int64_t)gone : 0));
    FOR_EACH (chunk, backlog->chunks) {
        TRY(chunk->extent.spill ? image_put_extent(cx, image, chunk->extent, chunk->count + 1)
                                : put_entries(cx, chunk, chunk == head ? gone : 0, image));
    }
    return true;
}

bool backlog_restore(Context *cx, Backlog *backlog, ImageReader *reader) {
    enum { CHUNKS, GONE };
    int64_t counts[2];
    TRY(image_take_numbers(cx, reader, counts, 2));
    for (; counts[CHUNKS] > 0; counts[CHUNKS]--) {
        AUTO_COLUMN Column *tags = image_take_column(cx, reader);
        TRY(tags);
        for (size_t i = 0; i < tags->length; i++) {
            AUTO_BATCH Batch *rows = image_take(cx, reader);
            TRY(rows && (counts[GONE]-- > 0 || backlog_add(cx, backlog, rows, (uint64_t)tags->ints[i])));
        }
    }
    return true;
}
