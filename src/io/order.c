#include "io/order.h"

#include "io/order_sort.h"

enum { FAN_IN = 32, GATHER_ROWS = 8 * BATCH_ROWS, MOST_RUN_ROWS = 1 << 30 };

/* Rows of the spool that are in order. */
typedef struct SortedRun {
    size_t first, end;
} SortedRun;

struct Sorter {
    size_t key;
    const _Atomic bool *cancelled;
    Vec(Part) pending; /* whole batches, owned */
    size_t pending_rows, pending_bytes;
    Spool *spool;
    Vec(SortedRun) runs;
    Tick last; /* the time of the spool's last row */
};

/* ---- Merging ---- */

typedef struct MergeInput {
    Blocks *blocks;
    Batch *block; /* NULL at the end */
    size_t position;
} MergeInput;

typedef struct Merge {
    Blocks blocks;
    size_t key, count;
    MergeInput inputs[FAN_IN];
} Merge;

static bool merge_refill(Context *cx, MergeInput *input) {
    if (input->block && input->position < input->block->count) return true;
    batch_free(MOVE(input->block));
    input->position = 0;
    return input->blocks->next(input->blocks, cx, &input->block);
}

/* The block that ends first bounds what is safe to merge. Equal times go to the earlier run, so the runs after that
 * block's own must keep back their rows at the bound. */
static bool merge_next(Blocks *blocks, Context *cx, Batch **out) {
    Merge *merge = (Merge *)blocks;
    const MergeInput *bounding = NULL;
    Tick bound = TICK_MAX;
    *out = NULL;
    for (MergeInput *input = merge->inputs; input < merge->inputs + merge->count; input++) {
        TRY(merge_refill(cx, input));
        if (!input->block) continue;
        Tick last = input->block->columns[merge->key]->ints[input->block->count - 1];
        if (last >= bound) continue;
        bounding = input;
        bound = last;
    }
    if (!bounding) return true;

    Part parts[FAN_IN];
    size_t part_count = 0;
    for (MergeInput *input = merge->inputs; input < merge->inputs + merge->count; input++) {
        if (!input->block) continue;
        const Tick *times = input->block->columns[merge->key]->ints + input->position;
        size_t count = count_before(times, input->block->count - input->position, bound + (input <= bounding));
        if (count) parts[part_count++] = (Part){input->block, input->position, count};
        input->position += count;
    }
    TRY(*out = parts_merge(cx, parts, part_count, merge->key));
    return true;
}

static void merge_close(Blocks *blocks) {
    Merge *merge = (Merge *)blocks;
    for (size_t i = 0; i < merge->count; i++) {
        batch_free(merge->inputs[i].block);
        blocks_cleanup(&merge->inputs[i].blocks);
    }
    mem_free(merge);
}

static Blocks *open_runs(Context *cx, Sorter *sorter, const SortedRun *runs, size_t count) {
    if (count == 0) return spool_open(cx, sorter->spool, 0, 0);
    if (count == 1) return spool_open(cx, sorter->spool, runs->first, runs->end);
    Merge *merge = mem_alloc(cx, sizeof *merge);
    TRY(merge);
    *merge = (Merge){.blocks = {merge_next, merge_close}, .key = sorter->key, .count = count};
    AUTO_BLOCKS Blocks *blocks = &merge->blocks;
    for (size_t i = 0; i < count; i++) {
        TRY(merge->inputs[i].blocks = spool_open(cx, sorter->spool, runs[i].first, runs[i].end));
    }
    return MOVE(blocks);
}

/* ---- Making runs ---- */

Sorter *sorter_new(Context *cx, size_t key, const _Atomic bool *cancelled) {
    AUTO_FREE Sorter *sorter = mem_alloc(cx, sizeof *sorter);
    TRY(sorter);
    *sorter = (Sorter){.key = key, .cancelled = cancelled};
    TRY(sorter->spool = spool_new(cx));
    return MOVE(sorter);
}

static void drop_pending(Sorter *sorter) {
    FOR_EACH (part, sorter->pending) batch_free((Batch *)part->batch);
    sorter->pending.count = sorter->pending_rows = sorter->pending_bytes = 0;
}

void sorter_free(Sorter *sorter) {
    if (!sorter) return;
    drop_pending(sorter);
    vec_free(&sorter->pending);
    vec_free(&sorter->runs);
    spool_release(sorter->spool);
    mem_free(sorter);
}

static bool go_on(Context *cx, const Sorter *sorter) {
    if (*sorter->cancelled) FAIL(cx, WEIR_ERROR_CANCELLED, "cancelled");
    return true;
}

/* Adds rows that are in order to the last run, or to a new one if they start before its end. */
static bool append(Context *cx, Sorter *sorter, const Batch *batch) {
    const Tick *times = batch->columns[sorter->key]->ints;
    size_t first = spool_rows(sorter->spool);
    TRY(go_on(cx, sorter));
    if (sorter->runs.count == 0 || times[0] < sorter->last) TRY(vec_push(cx, &sorter->runs, (SortedRun){first, first}));
    TRY(spool_add(cx, sorter->spool, batch));
    sorter->runs.items[sorter->runs.count - 1].end += batch->count;
    sorter->last = times[batch->count - 1];
    return true;
}

static bool sort_pending(Context *cx, Sorter *sorter) {
    const Part *parts = sorter->pending.items;
    AUTO_FREE SortEntry *entries = parts_sort(cx, parts, sorter->pending.count, sorter->key);
    TRY(entries);
    size_t row_bytes = sorter->pending_bytes / sorter->pending_rows + 1;
    size_t step = MIN(memory_budget(cx->memory) / 64 / row_bytes + 1, GATHER_ROWS);
    for (size_t row = 0; row < sorter->pending_rows; row += step) {
        size_t count = MIN(step, sorter->pending_rows - row);
        AUTO_BATCH Batch *batch = parts_gather(cx, parts, sorter->pending.count, entries + row, count);
        TRY(batch && append(cx, sorter, batch));
    }
    return true;
}

static bool flush_pending(Context *cx, Sorter *sorter) {
    if (parts_ascend(sorter->pending.items, sorter->pending.count, sorter->key)) {
        FOR_EACH (part, sorter->pending) TRY(append(cx, sorter, part->batch));
    } else {
        TRY(sort_pending(cx, sorter));
    }
    drop_pending(sorter);
    return true;
}

bool sorter_add(Context *cx, Sorter *sorter, const Batch *batch) {
    if (batch->count == 0) return true;
    TRY(vec_reserve(cx, &sorter->pending, 1));
    Batch *kept = batch_extend(cx, batch, 0);
    TRY(kept);
    sorter->pending.items[sorter->pending.count++] = (Part){kept, 0, kept->count};
    sorter->pending_rows += kept->count;
    sorter->pending_bytes += batch_bytes(kept);
    if (should_spill(cx->memory, sorter->pending_bytes + sorter->pending_rows * SORT_BYTES_PER_ROW)) {
        return spool_spill(cx, sorter->spool) && flush_pending(cx, sorter);
    }
    return sorter->pending_rows < MOST_RUN_ROWS || flush_pending(cx, sorter);
}

/* Replaces each FAN_IN neighbouring runs by one. */
static bool merge_pass(Context *cx, Sorter *sorter) {
    AUTO_SPOOL Spool *merged = spool_new(cx);
    TRY(merged && spool_spill(cx, merged));
    size_t count = 0;
    for (size_t run = 0; run < sorter->runs.count; run += FAN_IN) {
        AUTO_BLOCKS Blocks *blocks =
            open_runs(cx, sorter, sorter->runs.items + run, MIN(FAN_IN, sorter->runs.count - run));
        TRY(blocks);
        size_t first = spool_rows(merged);
        for (;;) {
            AUTO_BATCH Batch *block = NULL;
            TRY(go_on(cx, sorter) && blocks->next(blocks, cx, &block));
            if (!block) break;
            TRY(spool_add(cx, merged, block));
        }
        sorter->runs.items[count++] = (SortedRun){first, spool_rows(merged)};
    }
    sorter->runs.count = count;
    spool_release(sorter->spool);
    sorter->spool = MOVE(merged);
    return true;
}

Blocks *sorter_finish(Context *cx, Sorter *sorter) {
    TRY(flush_pending(cx, sorter));
    while (sorter->runs.count > FAN_IN) TRY(merge_pass(cx, sorter));
    return open_runs(cx, sorter, sorter->runs.items, sorter->runs.count);
}

Spool *sorter_spool(const Sorter *sorter) {
    return sorter->runs.count == 1 ? sorter->spool : NULL;
}
