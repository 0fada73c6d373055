#include "column/radix_sort.h"

#include <string.h>

enum { RADIX_BITS = 11 };

static void insertion_sort(SortEntry *entries, size_t count) {
    for (size_t i = 1; i < count; i++) {
        SortEntry entry = entries[i];
        size_t at = i;
        for (; at > 0 && entries[at - 1].key > entry.key; at--) entries[at] = entries[at - 1];
        entries[at] = entry;
    }
}

static int bit_length(uint64_t value) {
    return 64 - __builtin_clzll(value);
}

/* Deals the entries into buckets by the top bits of their own range, so times, which are spread about evenly, take
 * two or three passes whatever their unit. Each level narrows the range by at least five bits. */
void radix_sort(SortEntry *entries, SortEntry *scratch, size_t count) {
    if (count <= INSERTION_LIMIT) {
        insertion_sort(entries, count);
        return;
    }
    uint64_t low = entries[0].key, high = low;
    bool descends = false;
    for (size_t i = 1; i < count; i++) {
        low = MIN(low, entries[i].key);
        high = MAX(high, entries[i].key);
        descends |= entries[i].key < entries[i - 1].key;
    }
    if (!descends) return;

    int shift = MAX(bit_length(high - low) - MIN(bit_length(count), RADIX_BITS), 0);
    size_t buckets = ((high - low) >> shift) + 1;
    uint32_t ends[1 << RADIX_BITS];
    memset(ends, 0, buckets * sizeof *ends);
    for (size_t i = 0; i < count; i++) ends[(entries[i].key - low) >> shift]++;
    for (uint32_t bucket = 0, start = 0; bucket < buckets; bucket++) {
        uint32_t size = ends[bucket];
        ends[bucket] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++) scratch[ends[(entries[i].key - low) >> shift]++] = entries[i];
    memcpy(entries, scratch, count * sizeof *entries);

    /* Neighbouring small buckets share one insertion sort, in which no entry leaves its bucket. */
    size_t start = 0, unsorted = 0;
    for (size_t bucket = 0; bucket < buckets; start = ends[bucket++]) {
        if (ends[bucket] - start <= INSERTION_LIMIT) continue;
        insertion_sort(entries + unsorted, start - unsorted);
        radix_sort(entries + start, scratch, ends[bucket] - start);
        unsorted = ends[bucket];
    }
    insertion_sort(entries + unsorted, count - unsorted);
}
