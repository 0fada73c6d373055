#include "base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct Memory {
    _Atomic size_t used; /* one more while the owner holds the account */
    _Atomic size_t fail_countdown;
    size_t budget;
    Memory *whole; /* is charged too */
};

typedef struct Header {
    Memory *memory;
    size_t size;
} Header;

/* Large blocks are keyed state, read at random: huge pages spare them most TLB misses. */
#define HUGE_PAGE ((size_t)2 << 20)

/* It does not see mremap, and would take the next owner of the old pages for a race. */
#ifdef __SANITIZE_THREAD__
#define UNDER_THREAD_SANITIZER 1
#else
#define UNDER_THREAD_SANITIZER 0
#endif

Memory *memory_new(size_t budget) {
    Memory *memory = malloc(sizeof *memory);
    if (memory) *memory = (Memory){.used = 1, .budget = budget};
    return memory;
}

Memory *memory_new_share(Memory *whole) {
    Memory *memory = memory_new(whole->budget);
    if (!memory) return NULL;
    memory->whole = whole;
    for (; whole; whole = whole->whole) whole->used++;
    return memory;
}

static void refund(Memory *memory, size_t size) {
    while (memory) {
        Memory *whole = memory->whole;
        if (atomic_fetch_sub_explicit(&memory->used, size, memory_order_acq_rel) == size) free(memory);
        memory = whole;
    }
}

void memory_release(Memory *memory) {
    refund(memory, 1);
}

size_t memory_budget(const Memory *memory) {
    return memory->budget;
}

size_t memory_used(const Memory *memory) {
    return atomic_load_explicit(&memory->used, memory_order_relaxed) - 1;
}

void memory_fail_nth(Memory *memory, size_t n) {
    memory->fail_countdown = n;
}

static bool charge(Context *cx, Memory *memory, size_t size) {
    if (UNLIKELY(atomic_load_explicit(&memory->fail_countdown, memory_order_relaxed)) &&
        atomic_fetch_sub(&memory->fail_countdown, 1) == 1) {
        FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    }
    size_t budget = memory->budget;
    if (memory->whole) TRY(charge(cx, memory->whole, size));
    if (atomic_fetch_add_explicit(&memory->used, size, memory_order_relaxed) + size - 1 <= budget) return true;
    refund(memory, size);
    FAIL_HINT(cx, WEIR_ERROR_MEMORY, (Span){0}, "raise the budget with --memory",
              "the memory budget of %.4g MB is used up", (double)budget / (1 << 20));
}

/* The bytes that a block of `size` takes, which also tell whether it is mapped. */
static size_t footprint(size_t size) {
    size_t total = size + sizeof(Header);
    return total < HUGE_PAGE ? total : (total + HUGE_PAGE - 1) & ~(HUGE_PAGE - 1);
}

static Header *map_huge(size_t size) {
    char *area = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED) return NULL;
    size_t lead = -(uintptr_t)area & (HUGE_PAGE - 1);
    if (lead) munmap(area, lead);
    munmap(area + lead + size, HUGE_PAGE - lead);
#ifdef MADV_HUGEPAGE
    madvise(area + lead, size, MADV_HUGEPAGE);
#endif
    return (Header *)(area + lead);
}

static void *allocate(Context *cx, Memory *memory, size_t size) {
    if (size > SIZE_MAX / 4) FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    size_t total = footprint(size);
    TRY(charge(cx, memory, total));
    Header *header = total < HUGE_PAGE ? malloc(total) : map_huge(total);
    if (!header) {
        refund(memory, total);
        FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    }
    *header = (Header){memory, size};
    return header + 1;
}

void *mem_alloc(Context *cx, size_t size) {
    return allocate(cx, cx->memory, size);
}

void *mem_zalloc(Context *cx, size_t size) {
    void *block = mem_alloc(cx, size);
    if (block && footprint(size) < HUGE_PAGE) memset(block, 0, size);
    return block;
}

void mem_free(void *block) {
    if (!block) return;
    Header *header = (Header *)block - 1;
    Memory *memory = header->memory;
    size_t total = footprint(header->size);
    if (total < HUGE_PAGE) {
        free(header);
    } else {
        munmap(header, total);
    }
    refund(memory, total);
}

size_t mem_size(const void *block) {
    return block ? ((const Header *)block - 1)->size : 0;
}

/* Moves the pages of a mapped block, which neither copies them nor has new ones cleared. */
static void *grow_mapped(Context *cx, Header *header, size_t size) {
    Memory *memory = header->memory;
    size_t before = footprint(header->size), total = footprint(size);
    TRY(charge(cx, memory, total - before));
    Header *grown = total == before ? header : map_huge(total);
    if (grown && grown != header && mremap(header, before, total, MREMAP_MAYMOVE | MREMAP_FIXED, grown) == MAP_FAILED) {
        munmap(grown, total);
        grown = NULL;
    }
    if (!grown) {
        refund(memory, total - before);
        FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    }
    grown->size = size;
    return grown + 1;
}

void *mem_resize(Context *cx, void *block, size_t size) {
    if (!block) return mem_alloc(cx, size);
    Header *header = (Header *)block - 1;
    if (footprint(header->size) >= HUGE_PAGE && size >= header->size && size <= SIZE_MAX / 4 && !UNDER_THREAD_SANITIZER)
        return grow_mapped(cx, header, size);
    void *moved = allocate(cx, header->memory, size);
    TRY(moved);
    memcpy(moved, block, MIN(size, header->size));
    mem_free(block);
    return moved;
}

bool mem_grow_bytes(Context *cx, void *array, size_t size) {
    char *block;
    memcpy(&block, array, sizeof block);
    size_t old_size = mem_size(block);
    if (block && size <= old_size) return true;
    size = MAX(size, old_size + old_size / 2);
    TRY(block = mem_resize(cx, block, size));
    if (footprint(size) < HUGE_PAGE) memset(block + old_size, 0, size - old_size);
    memcpy(array, &block, sizeof block);
    return true;
}
