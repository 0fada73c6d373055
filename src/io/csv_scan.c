#include "io/csv_scan.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

enum { BLOCK = 64, STRETCH = 64 * BLOCK };

/* One bit for each byte of a block. */
typedef struct Masks {
    uint64_t quotes, delimiters, line_ends;
} Masks;

typedef uint64_t FindBytes(const char *block, char a, char b);

#if defined(__x86_64__)
ALWAYS_INLINE uint64_t find_bytes(const char *block, char a, char b) {
    uint64_t mask = 0;
    for (int i = 0; i < BLOCK; i += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(block + i));
        __m128i hits = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(a)), _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b)));
        mask |= (uint64_t)(uint32_t)_mm_movemask_epi8(hits) << i;
    }
    return mask;
}

#define WITH_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

WITH_AVX2 ALWAYS_INLINE uint64_t find_bytes_avx2(const char *block, char a, char b) {
    uint64_t mask = 0;
    for (int i = 0; i < BLOCK; i += 32) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(block + i));
        __m256i hits = _mm256_or_si256(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(a)),
                                       _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(b)));
        mask |= (uint64_t)(uint32_t)_mm256_movemask_epi8(hits) << i;
    }
    return mask;
}
#elif defined(__aarch64__)
ALWAYS_INLINE uint64_t find_bytes(const char *block, char a, char b) {
    const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint8x16_t hits[4];
    for (size_t i = 0; i < 4; i++) {
        uint8x16_t bytes = vld1q_u8((const uint8_t *)block + 16 * i);
        hits[i] = vandq_u8(vorrq_u8(vceqq_u8(bytes, vdupq_n_u8((uint8_t)a)), vceqq_u8(bytes, vdupq_n_u8((uint8_t)b))),
                           weights);
    }
    uint8x16_t sums = vpaddq_u8(vpaddq_u8(hits[0], hits[1]), vpaddq_u8(hits[2], hits[3]));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
}
#else
ALWAYS_INLINE uint64_t find_bytes(const char *block, char a, char b) {
    uint64_t mask = 0;
    for (int i = 0; i < BLOCK; i++) mask |= (uint64_t)(block[i] == a || block[i] == b) << i;
    return mask;
}
#endif

/* Bit i is the parity of bits 0 to i. */
ALWAYS_INLINE uint64_t running_parity(uint64_t bits) {
    for (int shift = 1; shift < BLOCK; shift *= 2) bits ^= bits << shift;
    return bits;
}

static bool begins_field(const char *text, size_t at, char delimiter) {
    while (at && text[at - 1] != delimiter && (text[at - 1] == ' ' || text[at - 1] == '\t')) at--;
    return !at || text[at - 1] == delimiter || text[at - 1] == '\n' || text[at - 1] == '\r';
}

/* Leaves out the quotes that are plain text. */
static uint64_t working_quotes(const char *text, size_t at, char delimiter, uint64_t quotes, QuoteState state) {
    uint64_t working = 0;
    for (; quotes; quotes &= quotes - 1) {
        uint64_t bit = quotes & -quotes;
        bool is_doubled = (working << 1 | state.has_just_closed) & bit;
        if (state.is_inside || is_doubled || begins_field(text, at + (size_t)__builtin_ctzll(bit), delimiter)) {
            working |= bit;
            state.is_inside = !state.is_inside;
        }
    }
    return working;
}

/* The delimiters and line ends that are outside quotes, among the 1 to 64 bytes from `at`. */
ALWAYS_INLINE Masks scan_block(FindBytes *find, const char *text, size_t at, size_t count, char delimiter,
                               QuoteState *state) {
    uint64_t valid = UINT64_MAX >> (BLOCK - count), closes = 0;
    Masks masks = {find(text + at, '"', '"') & valid, find(text + at, delimiter, delimiter) & valid,
                   find(text + at, '\n', '\r') & valid};
    uint64_t marks = masks.delimiters | masks.line_ends;
    if (masks.quotes || state->is_inside || state->has_just_closed) {
        uint64_t quotes = masks.quotes, inside = running_parity(quotes) ^ -(uint64_t)state->is_inside;
        if (UNLIKELY(quotes & inside & ~((marks | quotes) << 1 | !state->is_mid_field))) {
            quotes = working_quotes(text, at, delimiter, quotes, *state);
            inside = running_parity(quotes) ^ -(uint64_t)state->is_inside;
        }
        closes = quotes & ~inside;
        state->is_suspect |= ((closes << 1 | state->has_just_closed) & ~(marks | quotes) & valid) != 0;
        state->is_inside = inside >> (count - 1) & 1;
        state->has_just_closed = closes >> (count - 1) & 1;
        masks.delimiters &= ~inside;
        masks.line_ends &= ~inside;
    }
    state->is_mid_field = !((marks | closes) >> (count - 1) & 1);
    return masks;
}

size_t csv_last_record_end(const char *text, size_t from, size_t to, char delimiter, QuoteState *state) {
    size_t end = 0;
    if (!state->is_inside && !memchr(text + from, '"', to - from)) {
        /* With no quote in the way, only the last line needs a look. */
        size_t line = to;
        while (line > from && text[line - 1] != '\n' && text[line - 1] != '\r') line--;
        if (line > from) {
            *state = (QuoteState){0};
            from = end = line;
        }
    }
    for (size_t at = from; at < to; at += BLOCK) {
        uint64_t line_ends = scan_block(find_bytes, text, at, MIN(BLOCK, to - at), delimiter, state).line_ends;
        if (line_ends) end = at + BLOCK - (size_t)__builtin_clzll(line_ends);
    }
    return end;
}

/* The index has room for a mark at every byte, and a block more. */
ALWAYS_INLINE void index_stretch(FindBytes *find, const char *text, size_t from, size_t to, char delimiter,
                                 CsvIndex *index) {
    uint32_t *marks = index->marks.items, *records = index->records.items + index->records.count;
    uint32_t count = (uint32_t)index->marks.count;
    QuoteState state = index->state;
    for (size_t at = from; at < to; at += BLOCK) {
        Masks masks = scan_block(find, text, at, MIN(BLOCK, to - at), delimiter, &state);
        uint64_t all = masks.delimiters | masks.line_ends, left = all;
        /* Writing several at a time, and a few too many, spares a mispredicted branch for each block. */
        uint32_t *out = marks + count;
        do {
            for (int i = 0; i < 8; i++, left &= left - 1)
                *out++ = (uint32_t)at + (uint32_t)__builtin_ctzll(left | UINT64_C(1) << 63);
        } while (left);
        uint32_t *record = records;
        left = masks.line_ends;
        do {
            for (int i = 0; i < 3; i++, left &= left - 1)
                *record++ = count + (uint32_t)__builtin_popcountll(all & (left - 1) & ~left);
        } while (left);
        records += __builtin_popcountll(masks.line_ends);
        count += (uint32_t)__builtin_popcountll(all);
    }
    index->state = state;
    index->marks.count = count;
    index->records.count = (size_t)(records - index->records.items);
}

#ifdef WITH_AVX2
WITH_AVX2 static void index_stretch_avx2(const char *text, size_t from, size_t to, char delimiter, CsvIndex *index) {
    index_stretch(find_bytes_avx2, text, from, to, delimiter, index);
}
#endif

static void index_stretch_best(const char *text, size_t from, size_t to, char delimiter, CsvIndex *index) {
#ifdef WITH_AVX2
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) {
        index_stretch_avx2(text, from, to, delimiter, index);
        return;
    }
#endif
    index_stretch(find_bytes, text, from, to, delimiter, index);
}

bool csv_index(Context *cx, const char *text, size_t size, char delimiter, CsvIndex *index) {
    index->marks.count = index->records.count = 0;
    index->state = (QuoteState){0};
    TRY(vec_push(cx, &index->marks, UINT32_MAX) && vec_push(cx, &index->records, 0));
    for (size_t from = 0; from < size; from += STRETCH) {
        size_t count = MIN(STRETCH, size - from);
        TRY(vec_reserve(cx, &index->marks, count + BLOCK) && vec_reserve(cx, &index->records, count + BLOCK));
        index_stretch_best(text, from, from + count, delimiter, index);
    }
    uint32_t last_end = index->marks.items[index->records.items[index->records.count - 1]];
    if (last_end + 1 == size) return true;
    return vec_push(cx, &index->records, (uint32_t)index->marks.count) && vec_push(cx, &index->marks, (uint32_t)size);
}

void csv_index_free(CsvIndex *index) {
    vec_free(&index->marks);
    vec_free(&index->records);
}

Cell csv_trim(Cell field) {
    while (field.length && (*field.text == ' ' || *field.text == '\t')) field.text++, field.length--;
    while (field.length && (field.text[field.length - 1] == ' ' || field.text[field.length - 1] == '\t'))
        field.length--;
    return field;
}

bool csv_unquote(Context *cx, Arena *arena, Cell *field) {
    *field = csv_trim(*field);
    if (!field->length) field->kind = CELL_NULL;
    if (field->length < 2 || *field->text != '"') return true;
    const char *text = ++field->text;
    size_t length = field->length -= 2;
    if (!memchr(text, '"', length)) return true;
    char *copy = arena_bytes(cx, arena, length + TEXT_PADDING);
    TRY(copy);
    *field = (Cell){copy, 0, CELL_STRING};
    for (size_t i = 0; i < length; i += 1 + (text[i] == '"')) copy[field->length++] = text[i];
    memset(copy + field->length, 0, TEXT_PADDING);
    return true;
}

bool csv_is_well_quoted(Cell field) {
    field = csv_trim(field);
    if (!field.length || *field.text != '"') return true;
    for (size_t i = 1; i < field.length; i++) {
        if (field.text[i] != '"') continue;
        if (++i == field.length) return true;
        TRY(field.text[i] == '"');
    }
    return false;
}
