/* A radix heap of times: an entry lies in the bucket of the highest bit in which it differs from the time that was
 * last taken, and moves to lower ones as that draws near. All its work is sequential, however large it is.
 * No entry may be earlier than one that has been taken. A heap starts as {0}. */
#pragma once

#include "exec/state/saved.h"

enum { TIME_HEAP_BUCKETS = 65 };

typedef struct TimeBucket {
    HeldRows entries;
    Tick earliest;
} TimeBucket;

typedef struct TimeHeap {
    TimeBucket *buckets;
    uint64_t last;   /* taken, with its sign bit flipped */
    uint64_t filled; /* a bit for each bucket after the first that has entries */
} TimeHeap;

void time_heap_free(TimeHeap *heap);
bool time_heap_push(Context *cx, TimeHeap *heap, Held entry);
/* The earliest time, or TICK_MAX. */
Tick time_heap_next(const TimeHeap *heap);
/* A time up to which at most about `most` entries lie, and at least one; TICK_MAX if that is all. */
Tick time_heap_reach(const TimeHeap *heap, size_t most);
/* Moves all entries of the earliest time to the end of `taken`. */
bool time_heap_take(Context *cx, TimeHeap *heap, HeldRows *taken);
bool time_heap_list(Context *cx, const TimeHeap *heap, HeldRows *rows);
