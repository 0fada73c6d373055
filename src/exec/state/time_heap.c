#include "exec/state/time_heap.h"

/* A bucket that is emptied keeps its memory only up to this many entries. */
enum { KEPT_ENTRIES = 4096 };

void time_heap_free(TimeHeap *heap) {
    for (size_t b = 0; heap->buckets && b < TIME_HEAP_BUCKETS; b++) vec_free(&heap->buckets[b].entries);
    mem_free(heap->buckets);
}

static inline bool file_entry(Context *cx, TimeHeap *heap, Held entry) {
    uint64_t differing = (uint64_t)entry.time ^ (uint64_t)TICK_MIN ^ heap->last;
    size_t index = differing ? 64 - (size_t)__builtin_clzll(differing) : 0;
    TimeBucket *bucket = &heap->buckets[index];
    bucket->earliest = bucket->entries.count ? MIN(bucket->earliest, entry.time) : entry.time;
    heap->filled |= index ? UINT64_C(1) << (index - 1) : 0;
    return vec_push(cx, &bucket->entries, entry);
}

bool time_heap_push(Context *cx, TimeHeap *heap, Held entry) {
    return mem_grow(cx, &heap->buckets, TIME_HEAP_BUCKETS) && file_entry(cx, heap, entry);
}

static TimeBucket *lowest_bucket(const TimeHeap *heap) {
    if (!heap->buckets || heap->buckets->entries.count) return heap->buckets;
    return heap->filled ? &heap->buckets[1 + __builtin_ctzll(heap->filled)] : NULL;
}

Tick time_heap_next(const TimeHeap *heap) {
    const TimeBucket *bucket = lowest_bucket(heap);
    return bucket ? bucket->earliest : TICK_MAX;
}

Tick time_heap_reach(const TimeHeap *heap, size_t most) {
    for (size_t b = 0, count = 0; heap->buckets && b < TIME_HEAP_BUCKETS; b++) {
        count += heap->buckets[b].entries.count;
        if (count > most) return heap->buckets[b].earliest;
    }
    return TICK_MAX;
}

bool time_heap_take(Context *cx, TimeHeap *heap, HeldRows *taken) {
    TimeBucket *bucket = lowest_bucket(heap);
    Tick time = bucket->earliest;
    if (bucket != heap->buckets) heap->filled &= heap->filled - 1;
    heap->last = (uint64_t)time ^ (uint64_t)TICK_MIN;
    FOR_EACH (entry, bucket->entries)
        TRY(entry->time == time ? vec_push(cx, taken, *entry) : file_entry(cx, heap, *entry));
    bucket->entries.count = 0;
    if (bucket->entries.capacity > KEPT_ENTRIES) vec_free(&bucket->entries);
    return true;
}

bool time_heap_list(Context *cx, const TimeHeap *heap, HeldRows *rows) {
    for (size_t b = 0; heap->buckets && b < TIME_HEAP_BUCKETS; b++) {
        FOR_EACH (entry, heap->buckets[b].entries) TRY(vec_push(cx, rows, *entry));
    }
    return true;
}
