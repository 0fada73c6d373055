#include "base/spares.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* A block that was kept would hide its use after free. */
#ifdef __SANITIZE_ADDRESS__
#define SMALLEST_SHELVED HUGE_PAGE
#else
#define SMALLEST_SHELVED ((size_t)2048)
#endif

/* It does not see mremap, and would take the next owner of the old pages for a race. */
#ifdef __SANITIZE_THREAD__
#define MAY_REMAP 0
#else
#define MAY_REMAP 1
#endif

/* Eight shelves for each doubling, from 2 KB on. Rounds `*size` up to its shelf's. */
static size_t shelf_of(size_t *size) {
    int step = 60 - __builtin_clzll(*size - 1);
    size_t eighths = ((*size - 1) >> step) + 1;
    *size = eighths << step;
    return (size_t)(step - 8) * 8 + eighths - 9;
}

static bool enter(Shelves *shelves) {
    return !atomic_exchange_explicit(&shelves->is_in_use, true, memory_order_acquire);
}

static void leave(Shelves *shelves) {
    atomic_store_explicit(&shelves->is_in_use, false, memory_order_release);
}

void *shelves_take(Shelves *shelves, size_t size) {
    if (size <= SMALLEST_SHELVED) return malloc(size);
    void **first = &shelves->first[shelf_of(&size)];
    if (!enter(shelves)) return malloc(size);
    void **block = *first;
    if (block) {
        *first = *block;
        shelves->bytes -= size;
    }
    leave(shelves);
    return block ? block : malloc(size);
}

static void empty(Shelves *shelves) {
    for (void **first = shelves->first; first < shelves->first + COUNT_OF(shelves->first); first++) {
        for (void **block; (block = *first); free(block)) *first = *block;
    }
    shelves->bytes = 0;
}

void shelves_give(Shelves *shelves, void *block, size_t size, size_t room) {
    if (size > SMALLEST_SHELVED && enter(shelves)) {
        void **first = &shelves->first[shelf_of(&size)];
        if (size <= room) {
            /* Starting afresh drops the sizes that are no longer asked for. */
            if (shelves->bytes + size > room) empty(shelves);
            *(void **)block = *first;
            *first = MOVE(block);
            shelves->bytes += size;
        }
        leave(shelves);
    }
    free(block);
}

void shelves_empty(Shelves *shelves) {
    if (!enter(shelves)) return;
    empty(shelves);
    leave(shelves);
}

static char *map(size_t size) {
    char *area = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED) return NULL;
    /* Mappings are placed downwards, so the higher of two choices leaves no gap to the one before. */
    size_t lead = HUGE_PAGE - ((uintptr_t)area & (HUGE_PAGE - 1));
    munmap(area, lead);
    if (lead < HUGE_PAGE) munmap(area + lead + size, HUGE_PAGE - lead);
#ifdef MADV_HUGEPAGE
    madvise(area + lead, size, MADV_HUGEPAGE);
#endif
    return area + lead;
}

static char *cut(Pages *pages, struct PageRun *run, size_t size) {
    char *start = run->start;
    pages->bytes -= size;
    *run = run->size > size ? (struct PageRun){start + size, run->size - size} : pages->runs[--pages->count];
    return start;
}

static void unmap_some(Pages *pages, size_t wanted) {
    while (wanted && pages->count) {
        size_t size = MIN(wanted, pages->runs[0].size);
        munmap(cut(pages, pages->runs, size), size);
        wanted -= size;
    }
}

/* From the shortest run that will do. If none does, it makes way for `fresh` new bytes. */
static char *reuse(Pages *pages, size_t size, size_t fresh) {
    pthread_mutex_lock(&pages->lock);
    struct PageRun *best = NULL;
    for (struct PageRun *run = pages->runs; run < pages->runs + pages->count; run++) {
        if (run->size >= size && (!best || run->size < best->size)) best = run;
    }
    char *start = best ? cut(pages, best, size) : NULL;
    if (!start) unmap_some(pages, fresh);
    pthread_mutex_unlock(&pages->lock);
    return start;
}

void *pages_take(Pages *pages, size_t size, bool *is_reused) {
    char *block = reuse(pages, size, size);
    *is_reused = block != NULL;
    return block ? block : map(size);
}

void *pages_grow(Pages *pages, void *block, size_t size, size_t new_size, bool *is_reused) {
    /* A reused block may span several mappings, which cannot be moved as one. */
    bool may_move = MAY_REMAP && !*is_reused;
    char *spare = reuse(pages, new_size, may_move ? new_size - size : new_size), *grown = spare ? spare : map(new_size);
    if (!grown) return NULL;
    if (may_move && !spare) {
        if (mremap(block, size, new_size, MREMAP_MAYMOVE | MREMAP_FIXED, grown) != MAP_FAILED) return grown;
        munmap(grown, new_size);
        return NULL;
    }
    memcpy(grown, block, size);
    pages_give(pages, block, size, spare ? SIZE_MAX : 0);
    *is_reused = spare != NULL;
    return grown;
}

void pages_give(Pages *pages, void *block, size_t size, size_t room) {
    char *start = block;
    pthread_mutex_lock(&pages->lock);
    bool is_kept = pages->bytes + size <= room && pages->count < COUNT_OF(pages->runs);
    if (is_kept) {
        struct PageRun joined = {start, size};
        for (size_t i = pages->count; i-- > 0;) {
            struct PageRun run = pages->runs[i];
            if (run.start + run.size != start && start + size != run.start) continue;
            joined = (struct PageRun){MIN(joined.start, run.start), joined.size + run.size};
            pages->runs[i] = pages->runs[--pages->count];
        }
        pages->runs[pages->count++] = joined;
        pages->bytes += size;
    }
    pthread_mutex_unlock(&pages->lock);
    if (!is_kept) munmap(start, size);
}

void pages_empty(Pages *pages) {
    pthread_mutex_lock(&pages->lock);
    unmap_some(pages, SIZE_MAX);
    pthread_mutex_unlock(&pages->lock);
}
