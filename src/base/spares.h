/* Where blocks come from, and freed ones that are kept for the next request. Memory that is new to the process costs a
 * page fault and clearing, which on a virtual machine can take longer than the work done in it. Any thread may call. */
#pragma once

#include <pthread.h>

#include "base/context.h"

/* A block of this size or more is a multiple of it, and is mapped. Such blocks are mostly keyed state, read at random,
 * and huge pages spare them most TLB misses. */
#define HUGE_PAGE ((size_t)2 << 20)

/* Blocks for the columns and scratch space of batches, listed by size. */
typedef struct Shelves {
    _Atomic bool is_in_use; /* then other threads go to malloc, and never wait */
    size_t bytes;
    void *first[80];
} Shelves;

void *shelves_take(Shelves *shelves, size_t size);
/* Keeps the block if they then hold no more than `room` bytes. */
void shelves_give(Shelves *shelves, void *block, size_t size, size_t room);
void shelves_empty(Shelves *shelves);

/* Mapped blocks. Those kept and those in use together never take more than was once in use. */
typedef struct Pages {
    pthread_mutex_t lock;
    size_t bytes, count;
    struct PageRun {
        char *start;
        size_t size;
    } runs[256]; /* none touches another */
} Pages;

/* A block that `is_reused` may hold anything, and the others are zero. NULL when the system has no memory. */
void *pages_take(Pages *pages, size_t size, bool *is_reused);
/* Likewise for the added part. *is_reused is the block's, before and after. */
void *pages_grow(Pages *pages, void *block, size_t size, size_t new_size, bool *is_reused);
void pages_give(Pages *pages, void *block, size_t size, size_t room);
void pages_empty(Pages *pages);
