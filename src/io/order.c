#include "io/order.h"

#include "io/input.h"
#include "io/order_packed.h"
#include "io/order_sort.h"

enum { FAN_IN = 32, GATHER_ROWS = 8 * BATCH_ROWS, MOST_RUN_ROWS = 1 << 30 };

/* Rows of the spool that are in order. */
typedef struct SortedRun {
    size_t first, end;
} SortedRun;

/* By one column of times, which is quicker, unless it has `keys`. */
typedef struct Order {
    size_t time;
    const SortKey *keys;
    size_t key_count;
} Order;

struct Sorter {
    Order order;
    const _Atomic bool *cancelled; /* or NULL */
    Vec(Part) pending;             /* whole batches, owned */
    size_t pending_rows, pending_bytes;
    Spool *spool;
    Vec(SortedRun) runs;
    Tick last; /* the time of the last row of the spool, or of `packed` */

    Blocks *packed[FAN_IN]; /* runs; while there are any, there are no other rows */
    size_t packed_count, packed_bytes;
    size_t widest_block; /* of those, decoded */
};

static int order_compare(const Order *order, const Batch *a, size_t a_row, const Batch *b, size_t b_row) {
    if (order->keys) return rows_compare_across(a->columns, a_row, b->columns, b_row, order->keys, order->key_count);
    Tick left = a->columns[order->time]->ints[a_row], right = b->columns[order->time]->ints[b_row];
    return (left > right) - (left < right);
}

static Batch *join_parts(Context *cx, const Part *parts, size_t count) {
    CLEANUP(batches_free) Batches slices = {0};
    TRY(vec_reserve(cx, &slices, count));
    for (const Part *part = parts; part < parts + count; part++)
        TRY(slices.items[slices.count++] = batch_slice(cx, part->batch, part->first, part->count));
    return batch_concat(cx, slices.items, count);
}

static Batch *order_parts(Context *cx, const Order *order, const Part *parts, size_t count) {
    if (!order->keys) return parts_merge(cx, parts, count, order->time);
    AUTO_BATCH Batch *joined = join_parts(cx, parts, count);
    return joined ? batch_sort(cx, joined, order->keys, order->key_count) : NULL;
}

/* ---- Merging ---- */

typedef struct MergeInput {
    Blocks *blocks;
    Batch *block; /* NULL at the end */
    size_t position;
} MergeInput;

typedef struct Merge {
    Blocks blocks;
    Order order;
    size_t count;
    MergeInput inputs[FAN_IN];
} Merge;

static bool merge_refill(Context *cx, MergeInput *input) {
    if (input->block && input->position < input->block->count) return true;
    batch_free(MOVE(input->block));
    input->position = 0;
    return input->blocks->next(input->blocks, cx, &input->block);
}

static int compare_to_end(const Merge *merge, const MergeInput *input, size_t row, const MergeInput *bounding) {
    return order_compare(&merge->order, input->block, row, bounding->block, bounding->block->count - 1);
}

/* Equal rows go to the earlier run, so the runs after the bounding one must keep back their rows at the bound. */
static size_t rows_to_give(const Merge *merge, const MergeInput *input, const MergeInput *bounding) {
    size_t low = input->position, high = input->block->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_to_end(merge, input, middle, bounding) < (input <= bounding)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low - input->position;
}

/* The block that ends first bounds what is safe to merge. */
static bool merge_next(Blocks *blocks, Context *cx, Batch **out) {
    Merge *merge = (Merge *)blocks;
    const MergeInput *bounding = NULL;
    *out = NULL;
    for (MergeInput *input = merge->inputs; input < merge->inputs + merge->count; input++) {
        TRY(merge_refill(cx, input));
        if (input->block && (!bounding || compare_to_end(merge, input, input->block->count - 1, bounding) < 0))
            bounding = input;
    }
    if (!bounding) return true;

    Part parts[FAN_IN];
    size_t part_count = 0;
    for (MergeInput *input = merge->inputs; input < merge->inputs + merge->count; input++) {
        size_t count = input->block ? rows_to_give(merge, input, bounding) : 0;
        if (count) parts[part_count++] = (Part){input->block, input->position, count};
        input->position += count;
    }
    return (*out = order_parts(cx, &merge->order, parts, part_count)) != NULL;
}

static void merge_close(Blocks *blocks) {
    Merge *merge = (Merge *)blocks;
    for (size_t i = 0; i < merge->count; i++) {
        batch_free(merge->inputs[i].block);
        blocks_cleanup(&merge->inputs[i].blocks);
    }
    mem_free(merge);
}

static Merge *merge_new(Context *cx, Order order, size_t count) {
    Merge *merge = mem_alloc(cx, sizeof *merge);
    if (merge) *merge = (Merge){.blocks = {merge_next, merge_close}, .order = order, .count = count};
    return merge;
}

static Blocks *open_packed(Context *cx, Sorter *sorter) {
    if (sorter->packed_count == 1) return MOVE(sorter->packed[0]);
    Merge *merge = merge_new(cx, sorter->order, sorter->packed_count);
    TRY(merge);
    for (size_t i = 0; i < merge->count; i++) merge->inputs[i].blocks = MOVE(sorter->packed[i]);
    return &merge->blocks;
}

static Blocks *open_runs(Context *cx, Sorter *sorter, const SortedRun *runs, size_t count) {
    if (count == 0) return spool_open(cx, sorter->spool, 0, 0);
    if (count == 1) return spool_open(cx, sorter->spool, runs->first, runs->end);
    Merge *merge = merge_new(cx, sorter->order, count);
    TRY(merge);
    AUTO_BLOCKS Blocks *blocks = &merge->blocks;
    for (size_t i = 0; i < count; i++) {
        TRY(merge->inputs[i].blocks = spool_open(cx, sorter->spool, runs[i].first, runs[i].end));
    }
    return MOVE(blocks);
}

/* ---- Making runs ---- */

static Sorter *sorter_of(Context *cx, Order order, const _Atomic bool *cancelled) {
    AUTO_FREE Sorter *sorter = mem_alloc(cx, sizeof *sorter);
    TRY(sorter);
    *sorter = (Sorter){.order = order, .cancelled = cancelled};
    TRY(sorter->spool = spool_new(cx));
    return MOVE(sorter);
}

Sorter *sorter_new(Context *cx, size_t key, const _Atomic bool *cancelled) {
    return sorter_of(cx, (Order){.time = key}, cancelled);
}

Sorter *sorter_new_by(Context *cx, const SortKey *keys, size_t key_count) {
    return sorter_of(cx, (Order){.keys = keys, .key_count = key_count}, NULL);
}

static void drop_pending(Sorter *sorter) {
    FOR_EACH (part, sorter->pending) batch_free((Batch *)part->batch);
    sorter->pending.count = sorter->pending_rows = sorter->pending_bytes = 0;
}

void sorter_free(Sorter *sorter) {
    if (!sorter) return;
    drop_pending(sorter);
    for (size_t i = 0; i < sorter->packed_count; i++) blocks_cleanup(&sorter->packed[i]);
    vec_free(&sorter->pending);
    vec_free(&sorter->runs);
    spool_release(sorter->spool);
    mem_free(sorter);
}

/* Adds rows that are in order to the last run, or to a new one if they start before its end. */
static bool append(Context *cx, Sorter *sorter, const Batch *batch) {
    const Tick *times = batch->columns[sorter->order.time]->ints;
    size_t first = spool_rows(sorter->spool);
    TRY(check_cancelled(cx, sorter->cancelled));
    if (sorter->runs.count == 0 || times[0] < sorter->last) TRY(vec_push(cx, &sorter->runs, (SortedRun){first, first}));
    TRY(spool_add(cx, sorter->spool, batch));
    sorter->runs.items[sorter->runs.count - 1].end += batch->count;
    sorter->last = times[batch->count - 1];
    return true;
}

static bool sort_pending(Context *cx, Sorter *sorter) {
    const Part *parts = sorter->pending.items;
    AUTO_FREE SortEntry *entries = parts_sort(cx, parts, sorter->pending.count, sorter->order.time);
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

static bool flush_by_keys(Context *cx, Sorter *sorter) {
    if (sorter->pending.count == 0) return true;
    AUTO_BATCH Batch *joined = join_parts(cx, sorter->pending.items, sorter->pending.count);
    drop_pending(sorter);
    AUTO_BATCH Batch *sorted = joined ? batch_sort(cx, joined, sorter->order.keys, sorter->order.key_count) : NULL;
    size_t first = spool_rows(sorter->spool);
    return sorted && vec_push(cx, &sorter->runs, (SortedRun){first, first + sorted->count}) &&
           spool_add(cx, sorter->spool, sorted);
}

static bool flush_pending(Context *cx, Sorter *sorter) {
    if (sorter->order.keys) return flush_by_keys(cx, sorter);
    if (parts_ascend(sorter->pending.items, sorter->pending.count, sorter->order.time)) {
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
    size_t copies = sorter->order.keys ? 2 : 1;
    if (should_spill(cx->memory, copies * sorter->pending_bytes + sorter->pending_rows * SORT_BYTES_PER_ROW)) {
        return spool_spill(cx, sorter->spool) && flush_pending(cx, sorter);
    }
    return sorter->pending_rows < MOST_RUN_ROWS || flush_pending(cx, sorter);
}

static bool unpack_runs(Context *cx, Sorter *sorter) {
    for (size_t i = 0; i < sorter->packed_count; i++) {
        AUTO_BLOCKS Blocks *run = MOVE(sorter->packed[i]);
        for (;;) {
            AUTO_BATCH Batch *block = NULL;
            TRY(run->next(run, cx, &block));
            if (!block) break;
            TRY(sorter_add(cx, sorter, block));
        }
    }
    sorter->packed_count = 0;
    return true;
}

bool sorter_add_packed(Context *cx, Sorter *sorter, const Batch *batch, const void *segment, size_t size) {
    if (batch->count == 0) return true;
    if (sorter->pending.count || sorter->runs.count) return sorter_add(cx, sorter, batch);
    const Tick *times = batch->columns[sorter->order.time]->ints;
    size_t runs = sorter->packed_count + (!sorter->packed_count || times[0] < sorter->last);
    sorter->packed_bytes += size;
    sorter->widest_block = MAX(sorter->widest_block, batch_bytes(batch));
    /* A merge holds a block of each run, and a copy. Unpacking must have room too. */
    size_t held = 2 * (sorter->packed_bytes + runs * sorter->widest_block);
    if (runs > FAN_IN || should_spill(cx->memory, held) ||
        !parts_ascend(&(Part){batch, 0, batch->count}, 1, sorter->order.time))
        return unpack_runs(cx, sorter) && sorter_add(cx, sorter, batch);
    if (runs > sorter->packed_count) TRY(sorter->packed[sorter->packed_count++] = packed_run_new(cx));
    sorter->last = times[batch->count - 1];
    return packed_run_add(cx, sorter->packed[runs - 1], segment, size);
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
            TRY(check_cancelled(cx, sorter->cancelled) && blocks->next(blocks, cx, &block));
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
    if (sorter->packed_count) return open_packed(cx, sorter);
    TRY(flush_pending(cx, sorter));
    while (sorter->runs.count > FAN_IN) TRY(merge_pass(cx, sorter));
    return open_runs(cx, sorter, sorter->runs.items, sorter->runs.count);
}

Spool *sorter_spool(const Sorter *sorter) {
    return sorter->runs.count == 1 ? sorter->spool : NULL;
}
