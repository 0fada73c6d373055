/* A chunk of rows is first only looked up, in a loop that prefetches and writes nothing; the misses are then added.
 * Keys of several words are matched by their hashes and checked a column at a time afterwards.
 * No entry of a hash table is ever deleted: a sweep builds it again. */
#include "column/key_table.h"

#include "column/compare.h"
#include "column/hash.h"

enum {
    CHUNK = 1024,
    PREFETCH_DISTANCE = 24,
    CACHED_BYTES = 128 << 10, /* an index below this needs no prefetching */
    FEWEST_TO_SWEEP = 4096,
};

typedef struct KeyEntry {
    uint64_t hash;
    uint32_t slot_after;
} KeyEntry;

typedef Vec(KeyEntry) KeyEntries;

typedef struct KeyScratch {
    uint64_t hashes[CHUNK + PREFETCH_DISTANCE];
    Row misses[CHUNK], new_rows[CHUNK];
    Slot new_slots[CHUNK];
    uint8_t differs[CHUNK];
    Column **chunk; /* points at `views` */
    Column views[]; /* the rows of the caller's columns that are in hand */
} KeyScratch;

typedef struct Range {
    int64_t low, high;
} Range;

static const Range no_range = {INT64_MAX, INT64_MIN};

static Range range_with(Range range, int64_t key) {
    return (Range){MIN(range.low, key), MAX(range.high, key)};
}

static bool is_integer(const KeyTable *table) {
    return table->is_word && type_storage(table->keys.columns[0]->type) == STORAGE_INT;
}

static size_t bucket_of(const KeyTable *table, uint64_t hash) {
    return hash >> (__builtin_clzll(table->capacity) + 1);
}

/* The entry with this hash, or the empty one where it belongs. */
static inline KeyEntry *probe(const KeyTable *table, uint64_t hash) {
    size_t at = bucket_of(table, hash);
    while (table->entries[at].hash != hash && table->entries[at].slot_after) at = (at + 1) & (table->capacity - 1);
    return &table->entries[at];
}

static KeyEntry *next_entry(const KeyTable *table, const KeyEntry *entry) {
    return &table->entries[(size_t)(entry + 1 - table->entries) & (table->capacity - 1)];
}

/* A small table is kept emptier, as there a wrong branch costs more than a cache miss. */
static size_t capacity_for(size_t keys) {
    size_t wanted = keys < 8192 ? keys * 4 : keys * 2, capacity = 16;
    while (capacity < wanted) capacity *= 2;
    return capacity;
}

/* How far integers may spread and still be indexed directly: sparsely while that takes only a few megabytes. */
static uint64_t widest_direct(size_t keys) {
    uint64_t sparse = MIN(64 * keys + 4096, (size_t)1 << 20);
    return MAX(sparse, 8 * keys);
}

/* Where the index would have a slot. One that is free still holds a key, which may lie outside the range. */
static uint32_t *direct_place(const KeyTable *table, size_t slot) {
    uint64_t at = (uint64_t)table->keys.columns[0]->ints[slot] - table->base;
    return at < table->capacity ? &table->direct[at] : NULL;
}

static bool list_entries(Context *cx, const KeyTable *table, KeyEntries *list) {
    TRY(list->items = mem_alloc(cx, (table->keys.count + 1) * sizeof *list->items));
    KeyEntry *restrict items = list->items;
    size_t count = 0;
    for (size_t at = 0, end = table->direct ? 0 : table->capacity; at < end; at++) {
        items[count] = table->entries[at];
        count += table->entries[at].slot_after != 0;
    }
    /* A direct index is listed by its places or by its slots, whichever are fewer. */
    bool by_slots = table->keys.limit < table->capacity / 4;
    for (size_t i = 0, end = !table->direct ? 0 : by_slots ? table->keys.limit : table->capacity; i < end; i++) {
        const uint32_t *place = by_slots ? direct_place(table, i) : &table->direct[i];
        if (!place) continue;
        items[count] = (KeyEntry){hash_word(table->base + (uint64_t)(place - table->direct), table->seed), *place};
        count += by_slots ? *place == i + 1 : *place != 0;
    }
    list->count = count;
    return true;
}

/* Indexes `list`, with room for `more` keys, which lie in `range` if they are integers. */
static bool build_index(Context *cx, KeyTable *table, const KeyEntries *list, size_t more, Range range) {
    const Column *keys = is_integer(table) ? table->keys.columns[0] : NULL;
    for (size_t i = 0; keys && i < list->count; i++)
        range = range_with(range, keys->ints[list->items[i].slot_after - 1]);
    uint64_t span = (uint64_t)range.high - (uint64_t)range.low;
    bool direct = keys && range.low <= range.high && span < widest_direct(list->count + more);
    /* Margins on both sides make the rebuilds of a spreading range geometric. */
    size_t capacity = direct ? 2 * span + 16 : capacity_for(list->count + more);
    void *index = mem_zalloc(cx, capacity * (direct ? sizeof *table->direct : sizeof *table->entries));
    TRY(index);
    mem_free(table->direct);
    mem_free(table->entries);
    table->direct = direct ? index : NULL;
    table->entries = direct ? NULL : index;
    table->capacity = capacity;
    table->base = (uint64_t)range.low - span / 2;
    FOR_EACH (entry, *list) {
        if (direct) {
            table->direct[(uint64_t)keys->ints[entry->slot_after - 1] - table->base] = entry->slot_after;
        } else {
            KeyEntry *place = &table->entries[bucket_of(table, entry->hash)];
            while (place->slot_after) place = next_entry(table, place);
            *place = *entry;
        }
    }
    return true;
}

bool key_table_init(Context *cx, KeyTable *table, const Type *types, size_t width) {
    *table = (KeyTable){.seed = hash_seed(),
                        .is_word = width == 1 && type_width(types[0]) == 8,
                        .null_slot = SLOT_NONE,
                        .sweep_at = FEWEST_TO_SWEEP};
    TRY(row_store_init(cx, &table->keys, types, width));
    if (width == 0) return true;
    TRY(table->scratch = mem_zalloc(cx, sizeof(KeyScratch) + width * (sizeof(Column) + sizeof(Column *))));
    table->scratch->chunk = (Column **)(table->scratch->views + width);
    for (size_t c = 0; c < width; c++) table->scratch->chunk[c] = &table->scratch->views[c];
    return build_index(cx, table, &(KeyEntries){0}, 0, no_range);
}

void key_table_free(KeyTable *table) {
    row_store_free(&table->keys);
    mem_free(table->entries);
    mem_free(table->direct);
    mem_free(table->scratch);
    *table = (KeyTable){0};
}

static void look_up_direct(const KeyTable *table, const int64_t *keys, size_t count, Slot *restrict slots) {
    const uint32_t *direct = table->direct;
    uint64_t base = table->base, capacity = table->capacity;
    for (size_t i = 0; i < count; i++) {
        uint64_t at = (uint64_t)keys[i] - base;
        slots[i] = at < capacity ? direct[at] - 1 : SLOT_NONE;
    }
}

static void look_up_hashed(const KeyTable *table, size_t count, Slot *restrict slots) {
    uint64_t *hashes = table->scratch->hashes;
    rows_hash(table->scratch->chunk, table->keys.width, count, table->seed, hashes);
    bool is_large = table->capacity * sizeof(KeyEntry) > CACHED_BYTES;
    const KeyEntry *entries = table->entries;
    Row *restrict displaced = table->scratch->misses;
    size_t left = 0;
    /* Whether a key lies in its first place cannot be predicted, so the others are looked for afterwards. */
    for (size_t i = 0; i < count; i++) {
        if (is_large) __builtin_prefetch(&entries[bucket_of(table, hashes[i + PREFETCH_DISTANCE])]);
        KeyEntry entry = entries[bucket_of(table, hashes[i])];
        slots[i] = entry.slot_after - 1;
        displaced[left] = (Row)i;
        left += (entry.hash != hashes[i]) & (entry.slot_after != 0);
    }
    for (size_t i = 0; i < left; i++) slots[displaced[i]] = probe(table, hashes[displaced[i]])->slot_after - 1;
}

/* Makes sure that the index can take the keys of the missed rows. */
static bool fit_misses(Context *cx, KeyTable *table, size_t count, size_t missed) {
    KeyScratch *scratch = table->scratch;
    const Column *first = scratch->chunk[0];
    bool fits = table->direct || capacity_for(table->keys.count + missed) <= table->capacity;
    if (!table->direct && fits) return true;
    Range range = no_range;
    for (size_t i = 0; is_integer(table) && i < missed; i++) {
        if (column_is_null(first, scratch->misses[i])) continue;
        int64_t key = first->ints[scratch->misses[i]];
        range = range_with(range, key);
        fits &= (uint64_t)key - table->base < table->capacity;
    }
    if (fits) return true;
    AUTO_VEC KeyEntries list = {0};
    TRY(list_entries(cx, table, &list) && build_index(cx, table, &list, missed, range));
    if (!table->direct) rows_hash(scratch->chunk, table->keys.width, count, table->seed, scratch->hashes);
    return true;
}

static bool add_misses(Context *cx, KeyTable *table, size_t count, Slot *slots) {
    KeyScratch *scratch = table->scratch;
    uint32_t any_missed = 0;
    for (size_t i = 0; i < count; i++) any_missed |= slots[i] == SLOT_NONE;
    if (!any_missed) return true;
    size_t missed = 0, added = 0;
    for (size_t i = 0; i < count; i++) {
        scratch->misses[missed] = (Row)i;
        missed += slots[i] == SLOT_NONE;
    }
    TRY(fit_misses(cx, table, count, missed) && row_store_make_room(cx, &table->keys, missed));
    const Column *first = scratch->chunk[0];
    uint32_t null_after = table->null_slot + 1;
    for (size_t i = 0; i < missed; i++) {
        Row row = scratch->misses[i];
        uint32_t *slot_after;
        if (table->is_word && column_is_null(first, row)) {
            slot_after = &null_after;
        } else if (table->direct) {
            slot_after = &table->direct[(uint64_t)first->ints[row] - table->base];
        } else {
            KeyEntry *entry = probe(table, scratch->hashes[row]);
            entry->hash = scratch->hashes[row];
            slot_after = &entry->slot_after;
        }
        if (!*slot_after) {
            scratch->new_rows[added] = row;
            *slot_after = (scratch->new_slots[added++] = row_store_take(&table->keys)) + 1;
        }
        slots[row] = *slot_after - 1;
    }
    table->null_slot = null_after - 1;
    return row_store_write(cx, &table->keys, scratch->new_slots, scratch->chunk, scratch->new_rows, added);
}

/* For a row whose hash another key has too. */
static bool resolve_collision(Context *cx, KeyTable *table, Row row, bool adds, Slot *slot) {
    KeyScratch *scratch = table->scratch;
    KeyEntry *entry = probe(table, scratch->hashes[row]);
    while (entry->slot_after &&
           !rows_equal(scratch->chunk, row, table->keys.columns, entry->slot_after - 1, table->keys.width)) {
        entry = next_entry(table, entry);
    }
    *slot = entry->slot_after - 1;
    if (entry->slot_after || !adds) return true;
    TRY(row_store_allocate(cx, &table->keys, 1, slot));
    *entry = (KeyEntry){scratch->hashes[row], *slot + 1};
    return row_store_write(cx, &table->keys, slot, scratch->chunk, &row, 1) && fit_misses(cx, table, 0, 1);
}

static bool check_matches(Context *cx, KeyTable *table, size_t count, bool adds, Slot *slots) {
    KeyScratch *scratch = table->scratch;
    if (table->keys.limit == 0) return true;
    Slot *restrict known = scratch->new_slots;
    for (size_t i = 0; i < count; i++) known[i] = slots[i] == SLOT_NONE ? 0 : slots[i];
    memset(scratch->differs, 0, count);
    /* Where the other columns and the hash are equal, so is a last one of integers. */
    const Column *last = table->keys.columns[table->keys.width - 1];
    bool is_implied =
        type_storage(last->type) == STORAGE_INT && !last->nulls && !scratch->chunk[table->keys.width - 1]->nulls;
    for (size_t c = 0; c + is_implied < table->keys.width; c++) {
        column_mark_different(scratch->chunk[c], table->keys.columns[c], scratch->new_slots, count, scratch->differs);
    }
    uint8_t collides = 0, *restrict differs = scratch->differs;
    for (size_t i = 0; i < count; i++) collides |= differs[i] &= slots[i] != SLOT_NONE;
    for (size_t i = 0; collides && i < count; i++) {
        if (scratch->differs[i]) TRY(resolve_collision(cx, table, (Row)i, adds, &slots[i]));
    }
    return true;
}

static bool resolve_chunk(Context *cx, KeyTable *table, size_t count, bool adds, Slot *slots) {
    const Column *first = table->scratch->chunk[0];
    if (table->direct) {
        look_up_direct(table, first->ints, count, slots);
    } else {
        look_up_hashed(table, count, slots);
    }
    if (table->is_word && first->nulls) {
        const uint8_t *nulls = first->nulls;
        Slot null_slot = table->null_slot;
        for (size_t i = 0; i < count; i++) slots[i] = nulls[i] ? null_slot : slots[i];
    }
    if (adds) TRY(add_misses(cx, table, count, slots));
    return table->is_word || check_matches(cx, table, count, adds, slots);
}

static bool resolve(Context *cx, KeyTable *table, Column *const *columns, size_t count, bool adds, Slot *slots) {
    if (count == 0) return true;
    if (table->keys.width == 0) {
        if (adds && table->keys.count == 0) TRY(row_store_allocate(cx, &table->keys, 1, slots));
        memset(slots, table->keys.count ? 0 : 0xff, count * sizeof *slots);
        return true;
    }
    for (size_t first = 0; first < count; first += CHUNK) {
        for (size_t c = 0; c < table->keys.width; c++) {
            Column *view = table->scratch->chunk[c];
            view->type = columns[c]->type;
            view->values = (char *)columns[c]->values + first * type_width(view->type);
            view->nulls = columns[c]->nulls ? columns[c]->nulls + first : NULL;
        }
        TRY(resolve_chunk(cx, table, MIN(CHUNK, count - first), adds, slots + first));
    }
    return true;
}

bool key_table_intern(Context *cx, KeyTable *table, Column *const *columns, size_t count, Slot *slots) {
    return resolve(cx, table, columns, count, true, slots);
}

bool key_table_find(Context *cx, KeyTable *table, Column *const *columns, size_t count, Slot *slots) {
    return resolve(cx, table, columns, count, false, slots);
}

void key_table_clear(KeyTable *table) {
    if (table->direct) {
        for (size_t slot = 0; slot < table->keys.limit; slot++) {
            uint32_t *place = direct_place(table, slot);
            if (place) *place = 0;
        }
    } else if (table->entries) {
        /* Using less of the block keeps small windows cheap after one large one. */
        table->capacity = MIN(table->capacity, 4 * capacity_for(table->keys.count));
        memset(table->entries, 0, table->capacity * sizeof *table->entries);
    }
    table->null_slot = SLOT_NONE;
    row_store_clear(&table->keys);
}

bool key_table_sweep(Context *cx, KeyTable *table, const uint32_t *counters, size_t stride) {
    if (!key_table_sweep_is_due(table)) return true;
    size_t step = stride / sizeof *counters, used = 0;
    /* Where far more slots were once in use, only the index lists the keys quickly. */
    size_t counted = table->keys.limit <= 4 * table->keys.count ? table->keys.limit : 0;
    for (size_t slot = 0; slot < counted; slot++) used += counters[slot * step] != 0;
    table->sweep_at = 2 * table->keys.count;
    /* Keys often come back, and until most are idle it is cheaper to keep them. */
    if (used > table->keys.count / 3) return true;
    AUTO_VEC KeyEntries list = {0};
    AUTO_FREE Slot *unused = mem_alloc(cx, table->keys.count * sizeof *unused);
    TRY(unused && list_entries(cx, table, &list));
    size_t kept = 0, freed = 0;
    for (size_t i = 0; i < list.count; i++) {
        KeyEntry entry = list.items[i];
        bool in_use = counters[(entry.slot_after - 1) * step] != 0;
        list.items[kept] = entry;
        unused[freed] = entry.slot_after - 1;
        kept += in_use;
        freed += !in_use;
    }
    list.count = kept;
    table->sweep_at = MAX(FEWEST_TO_SWEEP, 3 * kept);
    bool stays_direct = table->direct && table->capacity <= 4 * widest_direct(table->sweep_at);
    for (size_t i = 0; stays_direct && i < freed; i++) *direct_place(table, unused[i]) = 0;
    return (stays_direct || build_index(cx, table, &list, table->sweep_at - kept, no_range)) &&
           row_store_release(cx, &table->keys, unused, freed);
}
