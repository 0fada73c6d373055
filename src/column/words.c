/* All arithmetic on values wraps around, so any bytes decode to some list. */
#include "column/words.h"

#include "base/vectorised.h"
#include "column/digits.h"

enum { BLOCK = 1024, WIDEST_SHIFTED = 56, HAS_DELTAS = 0x80, LEAST_MEAN_RUN = 16 };
enum { FORM_BLOCKS, FORM_SCALED_BLOCKS, FORM_RUNS };

bool unpack_bytes(Unpacker *from, void *out, size_t size) {
    TRY(size <= (size_t)(from->end - from->at));
    memcpy(out, from->at, size);
    from->at += size;
    return true;
}

VECTORISED(WordRange, range_of, (const int64_t *values, size_t count), (values, count)) {
    int64_t min = values[0], max = values[0];
    for (size_t i = 0; i < count; i++) {
        min = MIN(min, values[i]);
        max = MAX(max, values[i]);
    }
    return (WordRange){min, max};
}

WordRange words_range(const int64_t *values, size_t count) {
    return range_of(values, count);
}

/* ---- Common factors ---- */

/* Divides multiples of `value` by a multiplication. Any other number comes out greater than `limit`. */
typedef struct Factor {
    uint64_t value, inverse, limit;
    unsigned shift;
} Factor;

static Factor factor_of(uint64_t value) {
    unsigned shift = (unsigned)__builtin_ctzll(value);
    uint64_t odd = value >> shift, inverse = odd;
    for (int step = 0; step < 5; step++) inverse *= 2 - odd * inverse;
    return (Factor){value, inverse, UINT64_MAX / value, shift};
}

ALWAYS_INLINE uint64_t divide(uint64_t number, Factor factor) {
    uint64_t product = number * factor.inverse;
    return product >> factor.shift | product << (-factor.shift & 63);
}

/* The greatest number that divides the difference of any two values. */
static uint64_t common_factor(const int64_t *values, size_t count) {
    Factor factor = {.inverse = 1};
    uint64_t first = (uint64_t)values[0];
    for (size_t i = 1; i < count && factor.value != 1; i++) {
        uint64_t distance = values[i] < values[0] ? first - (uint64_t)values[i] : (uint64_t)values[i] - first;
        if (divide(distance, factor) <= factor.limit) continue;
        for (uint64_t other = factor.value, rest; other; other = rest) {
            rest = distance % other;
            distance = other;
        }
        factor = factor_of(distance);
    }
    return MAX(factor.value, 1);
}

/* ---- Packing ---- */

static uint64_t extent(WordRange range) {
    return (uint64_t)range.max - (uint64_t)range.min;
}

/* A width is one that a single load and shift can read. */
static unsigned bits_for(WordRange range, Factor factor) {
    uint64_t greatest = divide(extent(range), factor);
    unsigned width = greatest ? 64 - (unsigned)__builtin_clzll(greatest) : 0;
    return width > WIDEST_SHIFTED ? 64 : width;
}

ALWAYS_INLINE char *pack_bits_by(const int64_t *values, size_t count, int64_t base, Factor factor, unsigned width,
                                 char *out) {
    uint64_t pending = 0;
    unsigned filled = 0;
    for (size_t i = 0; i < count; i++) {
        pending |= divide((uint64_t)values[i] - (uint64_t)base, factor) << filled;
        word_store(out, pending);
        filled += width;
        out += filled / 8;
        pending = width == 64 ? 0 : pending >> (filled & ~7U);
        filled %= 8;
    }
    return out + (filled != 0);
}

VECTORISED(char *, pack_bits,
           (const int64_t *values, size_t count, int64_t base, Factor factor, unsigned width, char *out),
           (values, count, base, factor, width, out)) {
    if (width == 64) return pack_bits_by(values, count, base, factor, 64, out);
    if (factor.value == 1) return pack_bits_by(values, count, base, (Factor){.inverse = 1}, width & 63, out);
    return pack_bits_by(values, count, base, factor, width & 63, out);
}

VECTORISED(WordRange, take_deltas, (const int64_t *values, size_t count, int64_t *restrict deltas),
           (values, count, deltas)) {
    for (size_t i = 1; i < count; i++) deltas[i - 1] = values[i] - values[i - 1];
    return range_of_body(deltas, count - 1);
}

static char *pack_block(const int64_t *values, size_t count, Factor factor, char *out) {
    int64_t deltas[BLOCK];
    WordRange range = range_of(values, count);
    unsigned width = bits_for(range, factor);
    char *mark = out++;
    *mark = 0;
    if (width > 1 && count > 8 && extent(range) < UINT64_C(1) << 62) {
        WordRange steps = take_deltas(values, count, deltas);
        if (bits_for(steps, factor) < width) {
            *mark = (char)HAS_DELTAS;
            word_store(out, (uint64_t)values[0]);
            out += 8;
            values = deltas;
            count--;
            range = steps;
            width = bits_for(steps, factor);
        }
    }
    *mark = (char)(*mark | (char)width);
    word_store(out, (uint64_t)range.min);
    return width ? pack_bits(values, count, range.min, factor, width, out + 8) : out + 8;
}

static bool pack_blocks(Context *cx, const int64_t *values, size_t count, bool is_thorough, Bytes *out) {
    TRY(vec_reserve(cx, out, 8 * count + 17 * (count / BLOCK + 2)));
    Factor factor = factor_of(is_thorough && count > 2 ? common_factor(values, count) : 1);
    char *at = out->items + out->count;
    *at++ = factor.value == 1 ? FORM_BLOCKS : FORM_SCALED_BLOCKS;
    if (factor.value != 1) {
        word_store(at, factor.value);
        at += 8;
    }
    for (size_t i = 0; i < count; i += BLOCK) at = pack_block(values + i, MIN(BLOCK, count - i), factor, at);
    out->count = (size_t)(at - out->items);
    return true;
}

VECTORISED(size_t, count_runs, (const int64_t *values, size_t count), (values, count)) {
    size_t runs = 1;
    for (size_t i = 1; i < count; i++) runs += values[i] != values[i - 1];
    return runs;
}

static bool pack_runs(Context *cx, const int64_t *values, size_t count, uint64_t runs, Bytes *out) {
    AUTO_FREE int64_t *heads = mem_zalloc(cx, 2 * runs * sizeof *heads);
    TRY(heads);
    int64_t *lengths = heads + runs;
    for (size_t run = 0, first = 0, end = 0; first < count; run++, first = end) {
        while (end < count && values[end] == values[first]) end++;
        heads[run] = values[first];
        lengths[run] = (int64_t)(end - first);
    }
    TRY(vec_push(cx, out, FORM_RUNS) && bytes_append(cx, out, &runs, sizeof runs));
    for (size_t run = 0; run < runs; run += BLOCK) {
        size_t part = MIN(BLOCK, runs - run);
        TRY(pack_blocks(cx, heads + run, part, true, out) && pack_blocks(cx, lengths + run, part, true, out));
    }
    return true;
}

bool words_pack(Context *cx, const int64_t *values, size_t count, bool is_thorough, Bytes *out) {
    if (count == 0) return true;
    size_t runs = is_thorough ? count_runs(values, count) : count;
    if (runs * LEAST_MEAN_RUN < count) return pack_runs(cx, values, count, runs, out);
    return pack_blocks(cx, values, count, is_thorough, out);
}

/* ---- Unpacking ---- */

typedef struct Block {
    const char *bits;
    uint64_t base, factor, previous;
    unsigned width;
    bool has_deltas;
} Block;

/* Eight values fill whole bytes, so each group of eight has the same offsets and shifts. */
ALWAYS_INLINE void unpack_bits_by(Block block, int64_t *restrict values, size_t count, bool has_deltas, bool scales) {
    uint64_t mask = block.width == 64 ? UINT64_MAX : (UINT64_C(1) << block.width) - 1;
#define UNPACK(i)                                                                                                      \
    do {                                                                                                               \
        size_t bit = (size_t)(i)*block.width;                                                                          \
        uint64_t packed = word_load(block.bits + bit / 8) >> bit % 8 & mask;                                           \
        block.previous = (has_deltas ? block.previous : 0) + (block.base + (scales ? packed * block.factor : packed)); \
        values[i] = (int64_t)block.previous;                                                                           \
    } while (0)
    for (; count >= 8; count -= 8, values += 8, block.bits += block.width) {
        for (size_t i = 0; i < 8; i++) UNPACK(i);
    }
    for (size_t i = 0; i < count; i++) UNPACK(i);
#undef UNPACK
}

VECTORISED(bool, unpack_bits, (Block block, int64_t *values, size_t count), (block, values, count)) {
    if (block.has_deltas) {
        unpack_bits_by(block, values, count, true, true);
    } else if (block.width == 0) {
        for (size_t i = 0; i < count; i++) values[i] = (int64_t)block.base;
    } else if (block.factor == 1) {
        unpack_bits_by(block, values, count, false, false);
    } else {
        unpack_bits_by(block, values, count, false, true);
    }
    return true;
}

static bool unpack_block(Unpacker *from, uint64_t factor, int64_t *values, size_t count) {
    uint8_t mark;
    TRY(unpack_bytes(from, &mark, 1));
    Block block = {.factor = factor, .width = mark & ~(unsigned)HAS_DELTAS, .has_deltas = mark & HAS_DELTAS};
    TRY(block.width <= WIDEST_SHIFTED || block.width == 64);
    if (block.has_deltas) {
        TRY(unpack_bytes(from, &block.previous, 8));
        *values++ = (int64_t)block.previous;
        count--;
    }
    size_t size = (count * block.width + 7) / 8;
    TRY(unpack_bytes(from, &block.base, 8) && size <= (size_t)(from->end - from->at));
    block.bits = from->at;
    from->at += size;
    return unpack_bits(block, values, count);
}

static bool unpack_blocks(Unpacker *from, int64_t *values, size_t count) {
    uint8_t form;
    uint64_t factor = 1;
    TRY(unpack_bytes(from, &form, 1));
    TRY(form == FORM_BLOCKS || (form == FORM_SCALED_BLOCKS && unpack_bytes(from, &factor, 8)));
    for (size_t i = 0; i < count; i += BLOCK) TRY(unpack_block(from, factor, values + i, MIN(BLOCK, count - i)));
    return true;
}

static bool unpack_runs(Unpacker *from, int64_t *values, size_t count) {
    int64_t heads[BLOCK], lengths[BLOCK];
    uint64_t runs;
    TRY(unpack_bytes(from, &runs, sizeof runs));
    for (size_t part; runs; runs -= part) {
        part = MIN(BLOCK, runs);
        TRY(unpack_blocks(from, heads, part) && unpack_blocks(from, lengths, part));
        for (size_t run = 0; run < part; run++) {
            size_t length = (size_t)lengths[run];
            TRY(length <= count);
            for (size_t i = 0; i < length; i++) values[i] = heads[run];
            values += length;
            count -= length;
        }
    }
    return count == 0;
}

bool words_unpack(Unpacker *from, int64_t *values, size_t count) {
    if (count == 0) return true;
    if (from->at == from->end || *from->at != FORM_RUNS) return unpack_blocks(from, values, count);
    from->at++;
    return unpack_runs(from, values, count);
}
