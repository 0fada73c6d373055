/* Interning: turns keys of any columns into dense slot numbers, so that keyed state is plain arrays.
 * NULL is a key like any other. With no columns there is one key. */
#pragma once

#include "column/row_store.h"

typedef uint32_t Slot;
#define SLOT_NONE UINT32_MAX

typedef struct KeyTable {
    RowStore keys; /* row `slot` is that slot's key; every slot is below keys.limit */
    /* The index from key to slot is one of these two. Both hold a slot plus one, so zero is empty. */
    struct KeyEntry *entries; /* a hash table */
    uint32_t *direct;         /* for integers that lie close together: an array that starts at key `base` */
    uint64_t base;
    size_t capacity; /* of the index */
    uint64_t seed;
    bool is_word;   /* one 8-byte column: a hash stands for its key */
    Slot null_slot; /* of such a key, outside the index */
    size_t sweep_at;
    struct KeyScratch *scratch;
} KeyTable;

bool key_table_init(Context *cx, KeyTable *table, const Type *types, size_t width);
void key_table_free(KeyTable *table);

/* Gives each row's key its slot, new if need be. Until a sweep, new slots count up from 0. */
bool key_table_intern(Context *cx, KeyTable *table, Column *const *columns, size_t count, Slot *slots);
/* The same, but an unknown key gives SLOT_NONE. */
bool key_table_find(Context *cx, KeyTable *table, Column *const *columns, size_t count, Slot *slots);
void key_table_clear(KeyTable *table);

/* Call between batches. Once the keys have doubled since the last sweep, frees the slots that are not in use,
 * so memory follows the live keys at a constant cost for each. A slot is in use while its counter, which lies
 * `slot * stride` bytes after `counters`, is not zero. */
bool key_table_sweep(Context *cx, KeyTable *table, const uint32_t *counters, size_t stride);

static inline bool key_table_sweep_is_due(const KeyTable *table) {
    return table->keys.count >= table->sweep_at;
}
