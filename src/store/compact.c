/* Merges small segments as a binary counter carries: a segment joins those before it in its partition while they are
 * at most twice its size. So a row is rewritten a logarithmic number of times, and a partition has few small segments.
 */
#include "io/order_sort.h"
#include "io/order_spool.h"
#include "store/contents.h"

enum { LONGEST_CHAIN = 64 };

static bool lies_below(const SegmentColumn *a, const SegmentColumn *b) {
    return a->has_bounds && b->has_bounds && values_compare(type_storage(a->type), &a->max, &b->min) < 0;
}

/* Of two segments with different hashes. A text may be too long to have bounds. */
static bool may_share_partition(const TableLayout *layout, const Segment *a, const Segment *b) {
    if (a->partition != SEVERAL_PARTITIONS && b->partition != SEVERAL_PARTITIONS) return false;
    SegmentColumn left = segment_column(&a->head, layout->sort_keys[0].column);
    SegmentColumn right = segment_column(&b->head, layout->sort_keys[0].column);
    if (left.null_count && right.null_count) return true;
    return left.null_count < a->head.rows && right.null_count < b->head.rows && !lies_below(&left, &right) &&
           !lies_below(&right, &left);
}

/* Lists the segments that could merge, from the index-th backwards. No row passes another of its partition. */
static size_t find_chain(const Draft *draft, size_t index, size_t *chain) {
    Segment *const *segments = draft->version->segments.items;
    size_t length = 0, rows = segments[index]->head.rows;
    chain[length++] = index;
    for (size_t i = index; i-- > 0 && rows < SEGMENT_ROWS && length < LONGEST_CHAIN;) {
        if (segments[i]->partition != segments[index]->partition) {
            if (segments[index]->partition == SEVERAL_PARTITIONS) break;
            if (may_share_partition(&draft->table->layout, segments[i], segments[index])) break;
            continue;
        }
        if (segments[i]->head.rows > 2 * rows || segments[i]->head.rows + rows > SEGMENT_ROWS) break;
        rows += segments[i]->head.rows;
        chain[length++] = i;
    }
    return length;
}

/* Loads as many of the chain as fit in one segment, in row order. */
static bool load_chain(Context *cx, const Draft *draft, const size_t *chain, size_t length, Batches *parts) {
    TRY(vec_reserve(cx, parts, length));
    for (size_t i = 0, bytes = 0; i < length; i++) {
        const Segment *segment = draft->version->segments.items[chain[i]];
        AUTO_BATCH Batch *part = segment_load(cx, segment, NULL, segment->head.width);
        TRY(part);
        bytes += batch_bytes(part);
        if (bytes > segment_byte_limit(cx, &draft->table->layout)) break;
        memmove(parts->items + 1, parts->items, parts->count++ * sizeof(Batch *));
        parts->items[0] = MOVE(part);
    }
    return true;
}

/* Sets *removed to how many fewer segments there are. */
static bool merge_back(Context *cx, Draft *draft, size_t index, size_t *removed) {
    size_t chain[LONGEST_CHAIN] = {0}, length = find_chain(draft, index, chain);
    CLEANUP(batches_free) Batches parts = {0};
    *removed = 0;
    if (length > 1) TRY(load_chain(cx, draft, chain, length, &parts));
    if (parts.count < 2) return true;
    AUTO_BATCH Batch *joined = batch_concat(cx, parts.items, parts.count);
    TRY(joined);
    const TableLayout *layout = &draft->table->layout;
    AUTO_BATCH Batch *sorted = batch_sort(cx, joined, layout->sort_keys, layout->sort_key_count);
    AUTO_VEC Bytes bytes = {0};
    TRY(sorted && segment_encode(cx, sorted, SEGMENT_SMALL, &bytes));
    TRY(draft_rewrite(cx, draft, chain[parts.count - 1], &bytes));
    for (; *removed < parts.count - 1; ++*removed) TRY(version_put(cx, draft->version, chain[*removed], NULL));
    return true;
}

bool draft_compact(Context *cx, Draft *draft) {
    bool follows_change = false;
    for (size_t i = 0; i < draft->version->segments.count; i++) {
        bool is_new = !draft->version->segments.items[i]->is_committed;
        size_t removed = 0;
        if (is_new || follows_change) TRY(merge_back(cx, draft, i, &removed));
        follows_change = is_new || removed;
        i -= removed;
    }
    return true;
}
