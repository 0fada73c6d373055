/* A column is its NULL flags, if only some rows are NULL, then the values of the other rows. */
#include "column/encoding.h"

#include <math.h>
#include <zstd.h>

#include "base/vectorised.h"
#include "column/compare.h"
#include "column/digits.h"
#include "column/key_table.h"
#include "column/words.h"

typedef struct Encoder {
    Context *cx;
    const Column *column; /* has no NULL, and at least one row */
    size_t count;
    bool is_thorough;
    int64_t *words; /* scratch: one for each row */
    SegmentColumn *about;
    Bytes *out;
} Encoder;

/* A decoder that fails leaves the error alone, unless it is out of memory. */
typedef struct Decoder {
    Context *cx;
    Column *column;
    size_t count;
    Unpacker from;
} Decoder;

bool segment_is_damaged(Context *cx, const char *reason) {
    FAIL(cx, WEIR_ERROR_IO, "a segment is damaged: %s", reason);
}

static bool put_words(const Encoder *e, const int64_t *words, size_t count) {
    return words_pack(e->cx, words, count, e->is_thorough, e->out);
}

static bool put_count(const Encoder *e, size_t count) {
    if (count > UINT32_MAX) FAIL(e->cx, WEIR_ERROR_MEMORY, "one segment cannot hold more than 4 GB of a column's text");
    return bytes_append(e->cx, e->out, &(uint32_t){(uint32_t)count}, sizeof(uint32_t));
}

static bool take_count(Decoder *d, size_t most, size_t *count) {
    uint32_t stated = 0;
    bool is_there = unpack_bytes(&d->from, &stated, sizeof stated);
    *count = stated;
    return is_there && stated <= most;
}

/* For the caller to free. */
static int64_t *take_words(Decoder *d, size_t count) {
    AUTO_FREE int64_t *words = mem_alloc(d->cx, count * sizeof *words);
    TRY(words && words_unpack(&d->from, words, count));
    return MOVE(words);
}

/* ---- Integers ---- */

static bool encode_ints(const Encoder *e) {
    WordRange range = words_range(e->column->ints, e->count);
    e->about->min.integer = range.min;
    e->about->max.integer = range.max;
    return put_words(e, e->column->ints, e->count);
}

static bool decode_ints(Decoder *d) {
    /* Other code relies on these ranges. */
    static const WordRange allowed[TYPE_JSON + 1] = {
        [TYPE_BOOLEAN] = {0, 1}, [TYPE_DATE] = {INT32_MIN, INT32_MAX}, [TYPE_TIME] = {0, TICKS_PER_DAY}};
    TRY(words_unpack(&d->from, d->column->ints, d->count));
    WordRange limits = allowed[d->column->type.id];
    if (!limits.max) return true;
    WordRange range = words_range(d->column->ints, d->count);
    return range.min >= limits.min && range.max <= limits.max;
}

/* ---- Decimals and intervals: the low words, then what the high ones add to the low ones' sign ---- */

static bool encode_pairs(const Encoder *e) {
    const int64_t *halves = e->column->ints;
    Storage storage = type_storage(e->column->type);
    e->about->min = e->about->max = column_value(e->column, 0);
    for (size_t i = 0; i < e->count; i++) {
        Value value = {.decimal = e->column->decimals[i]};
        if (values_compare(storage, &value, &e->about->min) < 0) e->about->min = value;
        if (values_compare(storage, &value, &e->about->max) > 0) e->about->max = value;
        e->words[i] = halves[2 * i];
    }
    TRY(put_words(e, e->words, e->count));
    for (size_t i = 0; i < e->count; i++) e->words[i] = halves[2 * i + 1] ^ (halves[2 * i] >> 63);
    return put_words(e, e->words, e->count);
}

static bool decode_pairs(Decoder *d) {
    AUTO_FREE int64_t *lows = take_words(d, d->count);
    TRY(lows);
    /* Each high word is read before a pair reaches its place. */
    int64_t *halves = d->column->ints, *highs = halves + d->count;
    TRY(words_unpack(&d->from, highs, d->count));
    for (size_t i = 0; i < d->count; i++) {
        int64_t high = highs[i] ^ (lows[i] >> 63);
        halves[2 * i] = lows[i];
        halves[2 * i + 1] = high;
    }
    return true;
}

/* ---- Doubles: as integers over a power of ten, with exceptions, or else as their bits ---- */

enum { MOST_PLACES = 18, AS_BITS = 0xFF, SAMPLES = 64, ROWS_PER_EXCEPTION = 8 };

/* Adding it to a number below 2^51 rounds that to an integer, which is then in the low bits. */
#define ROUNDER 0x1.8p52

ALWAYS_INLINE uint64_t bits_of(double value) {
    return (uint64_t)(Value){.real = value}.integer;
}

ALWAYS_INLINE int64_t scale_up(double value, double power) {
    return (int64_t)(bits_of(value * power + ROUNDER) - bits_of(ROUNDER));
}

ALWAYS_INLINE double scale_down(int64_t scaled, double power) {
    uint64_t bits = (uint64_t)scaled + bits_of(ROUNDER);
    double sum;
    memcpy(&sum, &bits, sizeof sum);
    return (sum - ROUNDER) / power;
}

ALWAYS_INLINE bool survives_scaling(double value, double power) {
    return (fabs(value * power) < 0x1p50) & (bits_of(scale_down(scale_up(value, power), power)) == bits_of(value));
}

VECTORISED(size_t, scale_all_up, (const double *values, size_t count, double power, int64_t *restrict scaled),
           (values, count, power, scaled)) {
    size_t exceptions = 0;
    for (size_t i = 0; i < count; i++) {
        scaled[i] = scale_up(values[i], power);
        exceptions += !survives_scaling(values[i], power);
    }
    return exceptions;
}

VECTORISED(bool, scale_all_down, (int64_t * values, size_t count, double power), (values, count, power)) {
    for (size_t i = 0; i < count; i++) values[i] = (int64_t)bits_of(scale_down(values[i], power));
    return true;
}

/* The number of decimal places that makes a sample smallest, or AS_BITS. */
static unsigned choose_places(const double *values, size_t count) {
    size_t samples = MIN(count, SAMPLES), least = samples * 56;
    unsigned best = AS_BITS;
    for (unsigned places = 0; places <= MOST_PLACES; places++) {
        size_t misses = 0;
        for (size_t i = 0; i < samples; i++)
            misses += !survives_scaling(values[i * count / samples], (double)POWERS_OF_TEN[places]);
        size_t bits = samples * places * 10 / 3 + misses * 80;
        if (bits < least) best = places;
        least = MIN(least, bits);
        if (!misses) break;
    }
    return best;
}

static bool encode_scaled(const Encoder *e, double power, size_t exceptions) {
    AUTO_FREE int64_t *rows = mem_zalloc(e->cx, 2 * exceptions * sizeof *rows);
    TRY(rows);
    int64_t *bits = rows + exceptions;
    size_t ordinary = 0;
    while (!survives_scaling(e->column->doubles[ordinary], power)) ordinary++;
    for (size_t i = 0, found = 0; found < exceptions; i++) {
        if (survives_scaling(e->column->doubles[i], power)) continue;
        rows[found] = (int64_t)i;
        bits[found++] = e->column->ints[i];
        e->words[i] = e->words[i ? i - 1 : ordinary];
    }
    return put_words(e, e->words, e->count) && put_count(e, exceptions) && put_words(e, rows, exceptions) &&
           put_words(e, bits, exceptions);
}

/* Integers in the order of the doubles, with NaN last. It is its own inverse. */
ALWAYS_INLINE int64_t ordered_bits(int64_t bits) {
    return bits ^ (bits >> 63 & INT64_MAX);
}

VECTORISED(WordRange, ordered_range, (const int64_t *bits, size_t count), (bits, count)) {
    int64_t min = INT64_MAX, max = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        int64_t key = (bits[i] & INT64_MAX) > (int64_t)bits_of(INFINITY) ? INT64_MAX : ordered_bits(bits[i]);
        min = MIN(min, key);
        max = MAX(max, key);
    }
    return (WordRange){min, max};
}

static bool encode_doubles(const Encoder *e) {
    const double *values = e->column->doubles;
    WordRange range = ordered_range(e->column->ints, e->count);
    e->about->min.integer = ordered_bits(range.min);
    e->about->max.integer = ordered_bits(range.max);
    unsigned places = e->is_thorough ? choose_places(values, e->count) : AS_BITS;
    if (places != AS_BITS) {
        double power = (double)POWERS_OF_TEN[places];
        size_t exceptions = scale_all_up(values, e->count, power, e->words);
        if (exceptions <= e->count / ROWS_PER_EXCEPTION)
            return vec_push(e->cx, e->out, (char)places) && encode_scaled(e, power, exceptions);
    }
    /* With the sign moved to the low end, numbers of about one size lie close together. A REAL has room for it
     * just below its last digit, which leaves the zeros after that as a common factor. */
    unsigned sign_at = e->column->type.id == TYPE_REAL ? 29 : 0;
    for (size_t i = 0; i < e->count; i++) {
        uint64_t bits = bits_of(values[i]);
        e->words[i] = (int64_t)(bits << 1 | bits >> 63 << sign_at);
    }
    return vec_push(e->cx, e->out, (char)AS_BITS) && put_words(e, e->words, e->count);
}

static bool decode_doubles(Decoder *d) {
    int64_t *values = d->column->ints;
    uint8_t places;
    TRY(unpack_bytes(&d->from, &places, 1) && words_unpack(&d->from, values, d->count));
    if (places == AS_BITS) {
        unsigned sign_at = d->column->type.id == TYPE_REAL ? 29 : 0;
        for (size_t i = 0; i < d->count; i++) {
            uint64_t word = (uint64_t)values[i], sign = word & UINT64_C(1) << sign_at;
            values[i] = (int64_t)((word ^ sign) >> 1 | sign << (63 - sign_at));
        }
        return true;
    }
    size_t exceptions;
    TRY(places <= MOST_PLACES && take_count(d, d->count, &exceptions));
    scale_all_down(values, d->count, (double)POWERS_OF_TEN[places]);
    AUTO_FREE int64_t *rows = take_words(d, exceptions);
    TRY(rows);
    AUTO_FREE int64_t *bits = take_words(d, exceptions);
    TRY(bits);
    for (size_t i = 0; i < exceptions; i++) {
        TRY((uint64_t)rows[i] < d->count);
        values[rows[i]] = bits[i];
    }
    return true;
}

/* ---- Text: a list of lengths and bytes, which may be a dictionary that codes follow ---- */

enum { LEAST_COMPRESSED = 256 };

static bool text_precedes(const Text *a, const Text *b) {
    uint32_t left = __builtin_bswap32((uint32_t)(a->head >> 32)), right = __builtin_bswap32((uint32_t)(b->head >> 32));
    if (left != right) return left < right;
    bool are_short = a->length <= TEXT_INLINE && b->length <= TEXT_INLINE;
    if (are_short && a->tail != b->tail) return __builtin_bswap64(a->tail) < __builtin_bswap64(b->tail);
    return are_short ? a->length < b->length : text_compare(a, b) < 0;
}

/* Replaces the last `size` bytes, and the count before them, if zstd saves a quarter. */
static bool compress_tail(const Encoder *e, size_t size) {
    size_t room = size - size / 4;
    AUTO_FREE char *packed = mem_alloc(e->cx, room);
    TRY(packed);
    size_t packed_size = ZSTD_compress(packed, room, e->out->items + e->out->count - size, size, 1);
    if (ZSTD_isError(packed_size) || packed_size > UINT32_MAX) return true;
    e->out->count -= size + sizeof(uint32_t);
    return put_count(e, packed_size) && bytes_append(e->cx, e->out, packed, packed_size);
}

/* Sets the places of the least and the greatest text too. */
static bool encode_text_list(const Encoder *e, const Text *texts, size_t count, size_t extremes[2]) {
    AUTO_FREE int64_t *lengths = mem_alloc(e->cx, count * sizeof *lengths);
    TRY(lengths);
    size_t size = 0, least = 0, greatest = 0;
    for (size_t i = 0; i < count; i++) {
        lengths[i] = texts[i].length;
        size += texts[i].length;
        if (text_precedes(&texts[i], &texts[least])) least = i;
        if (text_precedes(&texts[greatest], &texts[i])) greatest = i;
    }
    extremes[0] = least;
    extremes[1] = greatest;
    TRY(put_words(e, lengths, count) && put_count(e, 0) && vec_reserve(e->cx, e->out, size + TEXT_INLINE));
    char *at = e->out->items + e->out->count;
    for (size_t i = 0; i < count; at += texts[i++].length) {
        if (texts[i].length <= TEXT_INLINE) {
            memcpy(at, texts[i].bytes, TEXT_INLINE);
        } else {
            memcpy(at, texts[i].pointer, texts[i].length);
        }
    }
    e->out->count += size;
    return !e->is_thorough || size < LEAST_COMPRESSED || compress_tail(e, size);
}

/* Gives each row its code, and lists the distinct texts. It gives up, with none, once most of them are. */
static bool build_dictionary(const Encoder *e, Text *entries, size_t *entry_count) {
    CLEANUP(key_table_free) KeyTable keys = {0};
    TRY(key_table_init(e->cx, &keys, &e->column->type, 1));
    Slot slots[BATCH_ROWS];
    size_t distinct = *entry_count = 0;
    for (size_t first = 0; first < e->count; first += BATCH_ROWS) {
        size_t count = MIN(BATCH_ROWS, e->count - first);
        AUTO_COLUMN Column *part = column_wrap(e->cx, e->column->type, e->column->texts + first, count, NULL, NULL);
        TRY(part && key_table_intern(e->cx, &keys, &part, count, slots));
        if (keys.keys.count > e->count / 2 || keys.keys.count > (first + count) / 16 * 15) return true;
        for (size_t i = 0; i < count; i++) {
            e->words[first + i] = slots[i];
            if (slots[i] >= distinct) entries[slots[i]] = part->texts[i];
        }
        distinct = keys.keys.count;
    }
    *entry_count = distinct;
    return true;
}

static bool encode_texts(const Encoder *e) {
    AUTO_FREE Text *entries = NULL;
    size_t entry_count = 0, extremes[2];
    if (e->is_thorough && e->count >= 16) {
        TRY(entries = mem_alloc(e->cx, e->count / 2 * sizeof *entries));
        TRY(build_dictionary(e, entries, &entry_count));
    }
    const Text *texts = entry_count ? entries : e->column->texts;
    TRY(put_count(e, entry_count) && encode_text_list(e, texts, entry_count ? entry_count : e->count, extremes));
    e->about->min.text = texts[extremes[0]];
    e->about->max.text = texts[extremes[1]];
    return !entry_count || put_words(e, e->words, e->count);
}

static bool decode_text_list(Decoder *d, Text *texts, size_t count) {
    AUTO_FREE int64_t *lengths = take_words(d, count);
    size_t size = 0, packed_size;
    TRY(lengths && take_count(d, UINT32_MAX, &packed_size));
    for (size_t i = 0; i < count; i++) {
        TRY((uint64_t)lengths[i] <= INT32_MAX);
        size += (size_t)lengths[i];
    }
    size_t stored = packed_size ? packed_size : size;
    TRY(stored <= (size_t)(d->from.end - d->from.at));
    TRY(!packed_size || ZSTD_getFrameContentSize(d->from.at, packed_size) == size);
    char *bytes = arena_bytes(d->cx, &d->column->heap, size + 1);
    TRY(bytes);
    if (packed_size) {
        TRY(ZSTD_decompress(bytes, size, d->from.at, packed_size) == size);
    } else {
        memcpy(bytes, d->from.at, size);
    }
    d->from.at += stored;
    for (size_t i = 0; i < count; bytes += lengths[i++]) texts[i] = text_view(bytes, (size_t)lengths[i]);
    return true;
}

static bool decode_texts(Decoder *d) {
    size_t entry_count;
    TRY(take_count(d, d->count, &entry_count));
    if (!entry_count) return decode_text_list(d, d->column->texts, d->count);
    AUTO_FREE Text *entries = mem_alloc(d->cx, entry_count * sizeof *entries);
    TRY(entries && decode_text_list(d, entries, entry_count));
    /* Each code is read before a text reaches its place. */
    int64_t *codes = d->column->ints + d->count;
    TRY(words_unpack(&d->from, codes, d->count));
    WordRange range = words_range(codes, d->count);
    TRY(range.min >= 0 && (uint64_t)range.max < entry_count);
    char *texts = d->column->values;
    for (size_t i = 0, count = d->count; i < count; i++)
        memcpy(texts + i * sizeof(Text), &entries[codes[i]], sizeof(Text));
    return true;
}

/* ---- Columns ---- */

static const struct {
    bool (*encode)(const Encoder *e);
    bool (*decode)(Decoder *d);
} CODECS[] = {
    [STORAGE_INT] = {encode_ints, decode_ints},        [STORAGE_DOUBLE] = {encode_doubles, decode_doubles},
    [STORAGE_DECIMAL] = {encode_pairs, decode_pairs},  [STORAGE_TEXT] = {encode_texts, decode_texts},
    [STORAGE_INTERVAL] = {encode_pairs, decode_pairs},
};

/* The values that are not NULL. Their text stays in `column`. */
static Column *drop_nulls(Context *cx, const Column *column, size_t count) {
    Column *known = column_new(cx, column->type, count);
    TRY(known);
    bool is_narrow = type_width(column->type) == 8;
    for (size_t row = 0, kept = 0; row < count; kept += !column->nulls[row++]) {
        if (is_narrow) {
            known->ints[kept] = column->ints[row];
        } else {
            known->decimals[kept] = column->decimals[row];
        }
    }
    return known;
}

bool column_encode(Context *cx, const Column *column, size_t count, SegmentMode mode, SegmentColumn *about,
                   Bytes *out) {
    size_t nulls = 0;
    for (size_t row = 0; column->nulls && row < count; row++) nulls += column->nulls[row] != 0;
    about->null_count = nulls;
    about->has_bounds = nulls < count;
    if (nulls == count) return true;
    AUTO_FREE int64_t *words = mem_alloc(cx, count * sizeof *words);
    TRY(words);
    Encoder encoder = {cx, column, count - nulls, mode == SEGMENT_SMALL, words, about, out};
    AUTO_COLUMN Column *known = NULL;
    if (nulls) {
        for (size_t row = 0; row < count; row++) words[row] = column->nulls[row] != 0;
        TRY(put_words(&encoder, words, count));
        TRY(encoder.column = known = drop_nulls(cx, column, count));
    }
    return CODECS[type_storage(column->type)].encode(&encoder) &&
           bytes_append(cx, out, (char[WORDS_SLACK]){0}, WORDS_SLACK);
}

static bool decode_nulls(Decoder *d, size_t null_count) {
    size_t count = d->column->length, found = 0;
    int64_t *flags = d->column->ints;
    TRY(words_unpack(&d->from, flags, count));
    uint8_t *nulls = column_nulls(d->column);
    for (size_t row = 0; row < count; row++) found += nulls[row] = flags[row] != 0;
    return found == null_count;
}

/* Moves the first `known` values to the rows that are not NULL, and clears the others. */
static void spread(Column *column, size_t known) {
    bool is_narrow = type_width(column->type) == 8;
    for (size_t row = column->length; row-- > 0;) {
        int64_t mask = (int64_t)column->nulls[row] - 1;
        known -= (size_t)-mask;
        if (is_narrow) {
            column->ints[row] = column->ints[known] & mask;
        } else {
            column->decimals[row] = column->decimals[known] & mask;
        }
    }
}

Column *column_decode(Context *cx, const SegmentColumn *about, size_t count, const char *bytes) {
    if (about->null_count == count) return column_repeat(cx, about->type, NULL, count);
    AUTO_COLUMN Column *column = column_new(cx, about->type, count);
    TRY(column);
    Decoder decoder = {
        cx, column, count - about->null_count, {bytes, bytes + about->size - MIN(about->size, WORDS_SLACK)}};
    cx->error.status = WEIR_OK;
    if ((about->null_count && !decode_nulls(&decoder, about->null_count)) ||
        !CODECS[type_storage(about->type)].decode(&decoder)) {
        if (cx->error.status == WEIR_OK) segment_is_damaged(cx, "a column's values are not sound");
        return NULL;
    }
    if (about->null_count) spread(column, decoder.count);
    return MOVE(column);
}
