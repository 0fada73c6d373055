/* For each slot, a ring of stored rows from oldest to newest. Any row leaves in constant time. */
#pragma once

#include "exec/state/saved.h"

typedef struct Chain {
    uint32_t count;
    Row oldest; /* valid while there is one */
} Chain;

typedef struct Link {
    Row newer, older;
} Link;

typedef struct Chains {
    Chain *of_slot;
    Link *of_row;
} Chains;

static inline bool chains_reserve(Context *cx, Chains *chains, size_t slots, size_t rows) {
    return mem_grow(cx, &chains->of_slot, slots) && mem_grow(cx, &chains->of_row, rows);
}

static inline void chains_free(Chains *chains) {
    mem_free(chains->of_slot);
    mem_free(chains->of_row);
}

static inline void chains_append(Chains *chains, Slot slot, Row row) {
    Chain *chain = &chains->of_slot[slot];
    Link *links = chains->of_row;
    /* A lone row has no links, which spares most keys a cache miss. */
    if (chain->count++ == 0) {
        chain->oldest = row;
        return;
    }
    Row oldest = chain->oldest, newest = chain->count == 2 ? oldest : links[oldest].older;
    links[row] = (Link){oldest, newest};
    links[newest].newer = row;
    links[oldest].older = row;
}

static inline void chains_remove(Chains *chains, Slot slot, Row row) {
    Chain *chain = &chains->of_slot[slot];
    if (--chain->count == 0) return;
    Link link = chains->of_row[row];
    chains->of_row[link.older].newer = link.newer;
    chains->of_row[link.newer].older = link.older;
    chain->oldest = chain->oldest == row ? link.newer : chain->oldest;
}

static inline Row chains_pop(Chains *chains, Slot slot) {
    Row row = chains->of_slot[slot].oldest;
    chains_remove(chains, slot, row);
    return row;
}

/* Appends every chained row to `rows`, each chain from its oldest on. */
static inline bool chains_list(Context *cx, const Chains *chains, size_t slots, HeldRows *rows) {
    for (Slot slot = 0; slot < MIN(slots, mem_size(chains->of_slot) / sizeof(Chain)); slot++) {
        Row row = chains->of_slot[slot].oldest;
        for (uint32_t i = 0; i < chains->of_slot[slot].count; i++, row = chains->of_row[row].newer) {
            TRY(vec_push(cx, rows, (Held){0, slot, row}));
        }
    }
    return true;
}

static inline bool chains_sweep(Context *cx, const Chains *chains, KeyTable *keys) {
    return !chains->of_slot || key_table_sweep(cx, keys, &chains->of_slot->count, sizeof(Chain));
}
