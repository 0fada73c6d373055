#include "io/order_spool.h"

#include "io/order_spill.h"

/* Rows from `first` on: in `batch`, or else at `extent`. */
typedef struct Piece {
    size_t first, count;
    Batch *batch;
    Extent extent;
} Piece;

typedef Vec(Piece) Pieces;

struct Spool {
    _Atomic size_t references;
    size_t rows;
    Pieces stored, held; /* the rows on disk come before those in memory */
    size_t held_bytes;
    bool has_spilled;
    SpillFile file;
};

bool should_spill(const Memory *memory, size_t held) {
    size_t budget = memory_budget(memory);
    return held > budget / 4 || (held > budget / 64 && memory_used(memory) > budget / 3 * 2);
}

/* Small enough that a merge can hold one piece of each of its runs. */
static size_t piece_bytes(const Memory *memory) {
    return MIN(MAX(memory_budget(memory) / 2048, (size_t)4 << 10), (size_t)1 << 20);
}

Spool *spool_new(Context *cx) {
    Spool *spool = mem_zalloc(cx, sizeof *spool);
    if (spool) spool->references = 1;
    return spool;
}

void spool_release(Spool *spool) {
    if (!spool || --spool->references) return;
    FOR_EACH (piece, spool->held) batch_free(piece->batch);
    vec_free(&spool->held);
    vec_free(&spool->stored);
    spill_close(&spool->file);
    mem_free(spool);
}

size_t spool_rows(const Spool *spool) {
    return spool->rows;
}

static bool store_piece(Context *cx, Spool *spool, const Piece *piece) {
    size_t row_bytes = batch_bytes(piece->batch) / piece->batch->count + 1;
    size_t step = piece_bytes(cx->memory) / row_bytes + 1;
    for (size_t row = 0; row < piece->count; row += step) {
        Piece stored = {.first = piece->first + row, .count = MIN(step, piece->count - row)};
        AUTO_BATCH Batch *slice = batch_slice(cx, piece->batch, row, stored.count);
        TRY(slice && spill_write(cx, &spool->file, slice, &stored.extent));
        TRY(vec_push(cx, &spool->stored, stored));
    }
    return true;
}

bool spool_spill(Context *cx, Spool *spool) {
    size_t stored = spool->stored.count;
    FOR_EACH (piece, spool->held) {
        if (store_piece(cx, spool, piece)) continue;
        spool->stored.count = stored;
        return false;
    }
    FOR_EACH (piece, spool->held) batch_free(piece->batch);
    spool->held.count = spool->held_bytes = 0;
    spool->has_spilled = true;
    return true;
}

/* Joins small pieces of about one size, so that a table filled row by row is still read in full batches. */
static bool coalesce(Context *cx, Pieces *held) {
    while (held->count > 1) {
        Piece *last = &held->items[held->count - 1], *before = last - 1;
        if (before->count > 2 * last->count || before->count + last->count > BATCH_ROWS) break;
        Batch *joined = batch_concat(cx, (Batch *[]){before->batch, last->batch}, 2);
        TRY(joined);
        batch_free(before->batch);
        batch_free(last->batch);
        *before = (Piece){.first = before->first, .count = joined->count, .batch = joined};
        held->count--;
    }
    return true;
}

bool spool_add(Context *cx, Spool *spool, const Batch *batch) {
    if (batch->count == 0) return true;
    TRY(vec_reserve(cx, &spool->held, 1));
    Batch *kept = batch_new(cx, batch->width, batch->count);
    TRY(kept);
    for (size_t i = 0; i < batch->width; i++) kept->columns[i] = column_retain(batch->columns[i]);
    spool->held.items[spool->held.count++] = (Piece){.first = spool->rows, .count = kept->count, .batch = kept};
    spool->rows += kept->count;
    spool->held_bytes += batch_bytes(kept);
    TRY(coalesce(cx, &spool->held));
    bool is_full =
        spool->has_spilled ? spool->held_bytes >= piece_bytes(cx->memory) : should_spill(cx->memory, spool->held_bytes);
    return !is_full || spool_spill(cx, spool);
}

static const Piece *find_piece(const Spool *spool, size_t row) {
    const Pieces *pieces = spool->held.count && spool->held.items[0].first <= row ? &spool->held : &spool->stored;
    size_t low = 0, high = pieces->count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (pieces->items[middle].first <= row) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return &pieces->items[low];
}

Batch *spool_read(Context *cx, const Spool *spool, size_t first, size_t end) {
    const Piece *piece = find_piece(spool, first);
    AUTO_BATCH Batch *loaded = NULL;
    if (!piece->batch) TRY(loaded = spill_read(cx, &spool->file, piece->extent));
    size_t count = MIN(end, piece->first + piece->count) - first;
    return batch_slice(cx, loaded ? loaded : piece->batch, first - piece->first, count);
}

typedef struct SpoolBlocks {
    Blocks blocks;
    Spool *spool;
    size_t position, end;
} SpoolBlocks;

static bool blocks_next(Blocks *blocks, Context *cx, Batch **block) {
    SpoolBlocks *self = (SpoolBlocks *)blocks;
    *block = NULL;
    if (self->position == self->end) return true;
    TRY(*block = spool_read(cx, self->spool, self->position, self->end));
    self->position += (*block)->count;
    return true;
}

static void blocks_close(Blocks *blocks) {
    spool_release(((SpoolBlocks *)blocks)->spool);
    mem_free(blocks);
}

Blocks *spool_open(Context *cx, Spool *spool, size_t first, size_t end) {
    SpoolBlocks *self = mem_alloc(cx, sizeof *self);
    TRY(self);
    spool->references++;
    *self = (SpoolBlocks){{blocks_next, blocks_close}, spool, first, end};
    return &self->blocks;
}
