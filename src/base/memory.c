#include "base/memory.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/spares.h"

/* The most that is kept for reuse, and its largest share of the budget. */
enum { MOST_SHELVED = 8 << 20, SHELVED_SHARE = 64, MOST_PAGES = 512 << 20, PAGES_SHARE = 8 };

struct Memory {
    _Atomic size_t used; /* one more for the owner, and for each account or forgiven block that needs it */
    _Atomic size_t fail_countdown;
    size_t budget;
    Memory *whole;  /* is charged too */
    Memory *keeper; /* lives at least as long, and has the spares; or NULL */
    Shelves *shelves;
    Pages *pages;
    bool owns_shelves;
};

typedef struct Keeper {
    Memory memory;
    Shelves shelves;
    Pages pages;
} Keeper;

typedef struct Header {
    Memory *memory;
    size_t size : 62, is_reused : 1, is_forgiven : 1;
} Header;

Memory *memory_new(size_t budget) {
    Keeper *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = (Keeper){.memory = {.used = 1, .budget = budget, .shelves = &self->shelves, .pages = &self->pages},
                     .pages.lock = PTHREAD_MUTEX_INITIALIZER};
    self->memory.owns_shelves = true;
    return &self->memory;
}

static Memory *retain(Memory *memory) {
    for (Memory *each = memory; each; each = each->whole) each->used++;
    return memory;
}

Memory *memory_new_beside(Memory *other, size_t budget) {
    Memory *memory = malloc(sizeof *memory);
    if (!memory) return NULL;
    *memory = (Memory){.used = 1, .budget = budget, .shelves = other->shelves, .pages = other->pages};
    memory->keeper = retain(other->keeper ? other->keeper : other);
    return memory;
}

Memory *memory_new_within(Memory *whole, size_t budget) {
    Memory *memory = malloc(sizeof *memory);
    if (!memory) return NULL;
    *memory = (Memory){.used = 1, .budget = budget, .shelves = whole->shelves, .pages = whole->pages};
    memory->whole = retain(whole);
    return memory;
}

Memory *memory_new_share(Memory *whole) {
    return memory_new_within(whole, whole->budget);
}

Memory *memory_new_local(Memory *whole) {
    Memory *memory = memory_new(whole->budget);
    if (!memory) return NULL;
    memory->pages = whole->pages;
    memory->whole = retain(whole);
    return memory;
}

void memory_trim(Memory *memory) {
    shelves_empty(memory->shelves);
    pages_empty(memory->pages);
#ifdef __GLIBC__
    /* By itself it gives back only the end of each heap. */
    malloc_trim(0);
#endif
}

static void destroy(Memory *memory) {
    if (memory->owns_shelves) shelves_empty(memory->shelves);
    if (!memory->keeper && !memory->whole) pages_empty(memory->pages);
    memory_release(memory->keeper);
    free(memory);
}

static void refund(Memory *memory, size_t size) {
    while (memory) {
        Memory *whole = memory->whole;
        if (atomic_fetch_sub_explicit(&memory->used, size, memory_order_acq_rel) == size) destroy(memory);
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

size_t memory_used_in_all(const Memory *memory) {
    while (memory->whole) memory = memory->whole;
    return memory_used(memory);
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

static void *allocate(Context *cx, Memory *memory, size_t size) {
    if (size > SIZE_MAX / 4) FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    size_t total = footprint(size);
    TRY(charge(cx, memory, total));
    bool is_reused = true;
    Header *header =
        total < HUGE_PAGE ? shelves_take(memory->shelves, total) : pages_take(memory->pages, total, &is_reused);
    if (!header) {
        refund(memory, total);
        FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    }
    *header = (Header){memory, size, is_reused, false};
    return header + 1;
}

static Header *header_of(const void *block) {
    return (Header *)block - 1;
}

void *mem_alloc(Context *cx, size_t size) {
    return allocate(cx, cx->memory, size);
}

void *mem_zalloc(Context *cx, size_t size) {
    void *block = mem_alloc(cx, size);
    if (block && header_of(block)->is_reused) memset(block, 0, size);
    return block;
}

void mem_free(void *block) {
    if (!block) return;
    Header header = *header_of(block);
    Memory *memory = header.memory;
    size_t total = footprint(header.size);
    if (total < HUGE_PAGE) {
        shelves_give(memory->shelves, header_of(block), total, MIN(MOST_SHELVED, memory->budget / SHELVED_SHARE));
    } else {
        pages_give(memory->pages, header_of(block), total, MIN(MOST_PAGES, memory->budget / PAGES_SHARE));
    }
    refund(memory, header.is_forgiven ? 1 : total);
}

void mem_forgive(void *block) {
    Header *header = header_of(block);
    refund(header->memory, footprint(header->size) - 1);
    header->is_forgiven = true;
}

size_t mem_size(const void *block) {
    return block ? header_of(block)->size : 0;
}

static void *grow_mapped(Context *cx, Header *header, size_t size) {
    Memory *memory = header->memory;
    size_t before = footprint(header->size), total = footprint(size);
    TRY(charge(cx, memory, total - before));
    bool is_reused = header->is_reused;
    Header *grown = total == before ? header : pages_grow(memory->pages, header, before, total, &is_reused);
    if (!grown) {
        refund(memory, total - before);
        FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    }
    /* A fresh block must be zero past its size, also where it took over the end of a reused one. */
    if (!is_reused && grown->is_reused)
        memset((char *)(grown + 1) + grown->size, 0, before - sizeof *grown - grown->size);
    grown->size = size;
    grown->is_reused = is_reused;
    return grown + 1;
}

void *mem_resize(Context *cx, void *block, size_t size) {
    if (!block) return mem_alloc(cx, size);
    Header *header = header_of(block);
    size_t old_size = header->size;
    if (footprint(old_size) >= HUGE_PAGE && size >= old_size && size <= SIZE_MAX / 4)
        return grow_mapped(cx, header, size);
    void *moved = allocate(cx, header->memory, size);
    TRY(moved);
    memcpy(moved, block, MIN(size, old_size));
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
    if (header_of(block)->is_reused) memset(block + old_size, 0, size - old_size);
    memcpy(array, &block, sizeof block);
    return true;
}
