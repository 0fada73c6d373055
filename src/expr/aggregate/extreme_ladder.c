/* min and max of 8-byte values whose rows leave in order. A ladder holds the ranks of the rows that no later row beats,
 * so they never rise and the first is the result. A row that leaves is the oldest: it is either first on the ladder,
 * or was beaten and is below the first. How many rows a new one beats cannot be predicted, so nothing branches on it.
 */
#include "expr/aggregate/family.h"
#include "expr/aggregate/rank.h"

enum { NEAR = 3, PEEKED = 6, LEAST_BLOCK = 16, SMALL_BLOCK = 128 };

typedef struct Ladder {
    union {
        uint64_t near[NEAR]; /* zero past the last */
        struct {
            uint64_t best;         /* a copy of the first, so that most rows leave without a look at the block */
            uint64_t *first, *end; /* all of the block before `first` holds the greatest rank */
        };
    };
    union {
        uint32_t near_count;
        uint32_t limit; /* the low bits of where the block ends, counted in ranks */
    };
    uint32_t block_size; /* in ranks; zero while they are near */
} Ladder;

static uint32_t low_bits(const uint64_t *place) {
    return (uint32_t)((uintptr_t)place / sizeof *place);
}

static uint32_t room_left(const Ladder *ladder) {
    return ladder->limit - low_bits(ladder->end);
}

static const uint64_t *ranks_of(const Ladder *ladder) {
    return ladder->block_size ? ladder->first : ladder->near;
}

static size_t length_of(const Ladder *ladder) {
    return ladder->block_size ? (size_t)(ladder->end - ladder->first) : ladder->near_count;
}

static void clear(Pool *pool, Ladder *ladder) {
    size_t size = ladder->block_size * sizeof(uint64_t);
    if (size) pool_give(pool, ladder->end + room_left(ladder) - ladder->block_size, size);
    *ladder = (Ladder){0};
}

/* Moves the ranks to the start of a block that has room for as many again. */
static __attribute__((noinline)) bool refit(Context *cx, Pool *pool, Ladder *ladder) {
    size_t length = length_of(ladder), size = LEAST_BLOCK;
    if (length > 1 << 29) FAIL(cx, WEIR_ERROR_MEMORY, "an aggregate must keep over 500 million values of one group");
    while (size < PEEKED + 2 * length) size *= 2;
    uint64_t *block = length ? pool_take(cx, pool, size * sizeof *block) : NULL;
    TRY(block || !length);
    if (length) {
        memset(block, 0xff, PEEKED * sizeof *block);
        memcpy(block + PEEKED, ranks_of(ladder), length * sizeof *block);
    }
    clear(pool, ladder);
    if (length)
        *ladder = (Ladder){.best = block[PEEKED],
                           .first = block + PEEKED,
                           .end = block + PEEKED + length,
                           .limit = low_bits(block + size),
                           .block_size = (uint32_t)size};
    return true;
}

ALWAYS_INLINE bool climb_near(Ladder *ladder, uint64_t rank) {
    uint64_t *near = ladder->near, first = near[0], second = near[1];
    if (UNLIKELY(ladder->near_count == NEAR && near[2] >= rank)) return false;
    uint32_t kept = (first >= rank) + (uint32_t)(second >= rank);
    near[0] = MAX(first, rank);
    near[1] = MAX(second, rank) & -(uint64_t)(first >= rank);
    near[2] = rank & -(uint64_t)(second >= rank);
    ladder->near_count = MIN(kept, ladder->near_count) + 1;
    return true;
}

ALWAYS_INLINE bool add(Context *cx, Pool *pool, Ladder *ladder, uint64_t rank) {
    if (!ladder->block_size && climb_near(ladder, rank)) return true;
    if (UNLIKELY(!ladder->block_size || !room_left(ladder))) TRY(refit(cx, pool, ladder));
    uint64_t *end = ladder->end;
    size_t beaten;
    do {
        beaten = 0;
        for (int back = 1; back <= PEEKED; back++) beaten += end[-back] < rank;
        end -= beaten;
    } while (UNLIKELY(beaten == PEEKED));
    *end = rank;
    ladder->end = end + 1;
    ladder->best = MAX(ladder->best, rank);
    return true;
}

ALWAYS_INLINE bool take_out(Context *cx, Pool *pool, Ladder *ladder, uint64_t rank) {
    if (!ladder->block_size) {
        uint64_t *near = ladder->near, stays = -(uint64_t)(near[0] != rank);
        near[0] = (near[0] & stays) | (near[1] & ~stays);
        near[1] = (near[1] & stays) | (near[2] & ~stays);
        near[2] &= stays;
        ladder->near_count -= !stays;
        return true;
    }
    if (ladder->best != rank) return true;
    *ladder->first++ = UINT64_MAX;
    /* A block shrinks when a sixteenth is left; a small one only when it is empty, as its length swings too freely. */
    if (length_of(ladder) <= (ladder->block_size < SMALL_BLOCK ? 0 : ladder->block_size / 16))
        return refit(cx, pool, ladder);
    ladder->best = *ladder->first;
    return true;
}

/* One of two neighbouring steps is usually an arrival. A prefetch of what is no address does no harm. */
ALWAYS_INLINE void fetch_ahead(const Work *work, size_t i) {
    if (i + 2 * RING_AHEAD >= work->count) return;
    const Step *later = &work->steps[i + 2 * RING_AHEAD - 1];
    const Ladder *ladder = work_state(work, later[later[1].actions & STEP_ADD].slot);
    uintptr_t peeked = (uintptr_t)ladder->end - PEEKED * sizeof(uint64_t);
    __builtin_prefetch((const void *)peeked); // NOLINT(performance-no-int-to-ptr)
    __builtin_prefetch(ladder->end, 1);
}

ALWAYS_INLINE bool run_steps(Context *cx, Aggregate *aggregate, Work work, bool is_double, bool is_plain) {
    uint64_t flip = aggregate->flip;
    void *results = work.out->values;
    for (size_t i = 0, at = 0; i < work.count; i++) {
        Step step = work_step(&work, i, !is_plain);
        Ladder *ladder = work_state(&work, step.slot);
        if (is_plain ? step.actions & STEP_CHANGE : step_has_value(&work, step)) {
            uint64_t rank = rank_of_word(word_at(work.values, step.row), is_double) ^ flip;
            if ((step.actions & STEP_ADD) && ladder->block_size) fetch_ahead(&work, i);
            TRY(step.actions & STEP_ADD ? add(cx, &aggregate->pool, ladder, rank)
                                        : take_out(cx, &aggregate->pool, ladder, rank));
        }
        if (step.actions & STEP_FINISH) {
            word_put(results, at, word_of_rank(ladder->best ^ flip, is_double));
            if (UNLIKELY(!(ladder->block_size | ladder->near_count))) column_set_null(work.out, at);
            at++;
        }
        if (UNLIKELY(step.actions & STEP_CLEAR)) clear(&aggregate->pool, ladder);
    }
    return true;
}

static bool run(Context *cx, Aggregate *aggregate, const Work *work) {
    bool is_double = aggregate->storage == STORAGE_DOUBLE;
    if (work->steps && (work->nulls || work->prefetch_limit))
        return is_double ? run_steps(cx, aggregate, *work, true, false) : run_steps(cx, aggregate, *work, false, false);
    if (work->steps)
        return is_double ? run_steps(cx, aggregate, *work, true, true) : run_steps(cx, aggregate, *work, false, true);
    for (size_t i = 0; i < work->count; i++) {
        Ladder *ladder = work_state(work, work_slot(work, i, true));
        if (work->nulls && work->nulls[i]) continue;
        TRY(add(cx, &aggregate->pool, ladder, rank_of_word(word_at(work->values, i), is_double) ^ aggregate->flip));
    }
    return true;
}

static bool save(Context *cx, Aggregate *aggregate, const void *state, Bytes *out) {
    (void)aggregate;
    return bytes_append(cx, out, ranks_of(state), length_of(state) * sizeof(uint64_t));
}

static bool merge(Context *cx, Aggregate *aggregate, void *state, Unpacker *in, int sign) {
    (void)sign;
    uint64_t rank;
    return UNPACK(cx, in, rank) && add(cx, &aggregate->pool, state, rank);
}

const Family word_ladder_family = {sizeof(Ladder), run, save, merge};
