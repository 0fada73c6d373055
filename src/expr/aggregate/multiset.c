/* The multisets of an aggregate, and min, max, arg_min and arg_max on them. */
#include "expr/aggregate/multiset.h"

/* In packed form, an entry that has one copy stands alone, as it does in a partial. Otherwise its number of copies
 * goes first, after a header that no entry has: an entry's byte after the rank is 0 or 1. */
typedef struct __attribute__((packed)) Repeat {
    uint64_t copies;
    uint8_t mark;
} Repeat;

enum { REPEAT_MARK = 2, LEAST_CAPACITY = 16, FETCHED_TOGETHER = 16, CACHED_ITEMS = 1 << 16 };

static Entry *entry_at(const Aggregate *aggregate, uint32_t item) {
    return (Entry *)(aggregate->multisets.entries + item * aggregate->entry_size);
}

static int compare_items(const void *owner, uint32_t a, uint32_t b) {
    return entries_break_tie(owner, entry_at(owner, a), entry_at(owner, b));
}

static bool take_item(Context *cx, Aggregate *aggregate, uint32_t *item) {
    Multisets *sets = &aggregate->multisets;
    if (sets->spare) {
        *item = sets->spare - 1;
        sets->spare = (uint32_t)entry_at(aggregate, *item)->rank;
        return true;
    }
    if (sets->limit == sets->capacity) {
        size_t capacity = MAX((size_t)sets->capacity * 2, LEAST_CAPACITY);
        TRY(forest_reserve(cx, &sets->forest, capacity));
        TRY(mem_grow_bytes(cx, &sets->entries, capacity * aggregate->entry_size));
        sets->capacity = (uint32_t)capacity;
        sets->forest.compare = compare_items;
        sets->forest.owner = aggregate;
    }
    *item = sets->limit++;
    return true;
}

static void give_item(Aggregate *aggregate, uint32_t item) {
    entry_at(aggregate, item)->rank = aggregate->multisets.spare;
    aggregate->multisets.spare = item + 1;
}

static bool discard_item(void *aggregate, uint32_t item, uint64_t copies) {
    (void)copies;
    entry_release(aggregate, entry_at(aggregate, item));
    give_item(aggregate, item);
    return true;
}

bool multiset_change(Context *cx, Aggregate *aggregate, Tree *set, const Entry *view, int64_t copies) {
    Forest *forest = &aggregate->multisets.forest;
    uint32_t probe;
    TRY(take_item(cx, aggregate, &probe));
    Entry *entry = entry_at(aggregate, probe);
    entry_copy(aggregate, entry, view);
    if (copies < 0) {
        uint32_t gone = tree_remove_copy(forest, set, probe, view->rank);
        if (gone != TREE_NO_ITEM) discard_item(aggregate, gone, 1);
    } else if (tree_add_copies(forest, set, probe, view->rank, (uint64_t)copies)) {
        return !entries_have_text(aggregate) || entry_copy_texts(cx, aggregate, entry);
    }
    give_item(aggregate, probe);
    return true;
}

size_t multiset_size(const Aggregate *aggregate, Tree set) {
    return tree_size(&aggregate->multisets.forest, set);
}

const Entry *multiset_at(const Aggregate *aggregate, Tree set, size_t rank) {
    return entry_at(aggregate, tree_at(&aggregate->multisets.forest, set, rank));
}

const Entry *multiset_last(const Aggregate *aggregate, Tree set) {
    return entry_at(aggregate, tree_last(&aggregate->multisets.forest, set));
}

bool multiset_update(Context *cx, Aggregate *aggregate, void *state, const Work *work, Row row, int sign) {
    Entry view = {0};
    entry_view(aggregate, work, row, entry_rank(aggregate, work, row), &view);
    return multiset_change(cx, aggregate, state, &view, sign);
}

void multiset_look_ahead(const Aggregate *aggregate, const Work *work, size_t i) {
    if (i % FETCHED_TOGETHER || aggregate->multisets.limit < CACHED_ITEMS || aggregate->takes_packed) return;
    Tree sets[FETCHED_TOGETHER];
    uint64_t ranks[FETCHED_TOGETHER];
    size_t count = 0;
    for (size_t end = MIN(i + FETCHED_TOGETHER, work->count); i < end; i++) {
        Step step = work->steps[i];
        if (!step_has_value(work, step)) continue;
        sets[count] = *(const Tree *)work_state(work, step.slot);
        ranks[count++] = entry_rank(aggregate, work, step.row);
    }
    trees_prefetch(&aggregate->multisets.forest, sets, ranks, count);
}

void multiset_release(Aggregate *aggregate, void *state) {
    tree_visit(&aggregate->multisets.forest, *(Tree *)state, discard_item, aggregate);
}

typedef struct Saver {
    Context *cx;
    const Aggregate *aggregate;
    Bytes *out;
} Saver;

static bool save_item(void *visitor, uint32_t item, uint64_t copies) {
    const Saver *saver = visitor;
    Repeat repeat = {copies, REPEAT_MARK};
    if (copies > 1) TRY(PACK(saver->cx, saver->out, repeat));
    return entry_pack(saver->cx, saver->aggregate, entry_at(saver->aggregate, item), saver->out);
}

bool multiset_save(Context *cx, Aggregate *aggregate, const void *state, Bytes *out) {
    return tree_visit(&aggregate->multisets.forest, *(const Tree *)state, save_item, &(Saver){cx, aggregate, out});
}

bool multiset_unpack(Context *cx, const Aggregate *aggregate, Unpacker *in, Entry *view, int64_t *copies) {
    Repeat repeat = {.copies = 1};
    if (in->left >= sizeof repeat && in->next[offsetof(Repeat, mark)] == REPEAT_MARK) TRY(UNPACK(cx, in, repeat));
    *copies = (int64_t)repeat.copies;
    return entry_unpack(cx, aggregate, in, view);
}

bool multiset_merge(Context *cx, Aggregate *aggregate, void *state, Unpacker *in, int sign) {
    Entry view = {0};
    int64_t copies;
    return multiset_unpack(cx, aggregate, in, &view, &copies) &&
           multiset_change(cx, aggregate, state, &view, sign * copies);
}

static inline bool finish_extreme(Context *cx, Aggregate *aggregate, void *state, Column *out, size_t at) {
    Tree set = *(Tree *)state;
    if (!set) return emit_null(out, at);
    return entry_emit(cx, aggregate, multiset_last(aggregate, set), out, at);
}

static bool run_extreme(Context *cx, Aggregate *aggregate, const Work *work) {
    return drive(cx, aggregate, work,
                 (Kernel){sizeof(Tree), multiset_update, finish_extreme, .release = multiset_release,
                          .look_ahead = multiset_look_ahead});
}

const Family extreme_set_family = {sizeof(Tree), run_extreme, multiset_save, multiset_merge};
