/* What a programmer would write by hand for one query on one thread: the floor that the engine is measured against.
 *
 * The loops take any 64-bit keys, keep sums exact, and write every column of the result a batch at a time.
 * They assume what the benchmark's data gives: no NULLs, and times that are distinct and in order. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "weir.h"

#define INLINE static inline __attribute__((always_inline))

enum { BATCH = 2048, AHEAD = 32, FIRST_BITS = 12 };

typedef struct Events {
    size_t count;
    const int64_t *time, *key;
    const double *value;
} Events;

typedef struct Answer {
    int64_t rows;
    double totals[16];
} Answer;

/* ---- Results ---- */

INLINE double sum_doubles(const double *values, size_t count) {
    double lanes[8] = {0}, total = 0;
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        for (size_t lane = 0; lane < 8; lane++) lanes[lane] += values[i + lane];
    }
    for (; i < count; i++) total += values[i];
    for (size_t lane = 0; lane < 8; lane++) total += lanes[lane];
    return total;
}

typedef struct Output {
    Answer *answer;
    size_t count;
    int64_t start[BATCH], end[BATCH], key[BATCH];
    double x[BATCH], y[BATCH];
} Output;

static __attribute__((noinline)) void hand_over(Output *out) {
    __asm__ volatile("" : : "r"(out) : "memory"); /* so that no column's stores are optimised away */
    out->answer->rows += (int64_t)out->count;
    out->answer->totals[0] += sum_doubles(out->x, out->count);
    out->answer->totals[1] += sum_doubles(out->y, out->count);
    out->count = 0;
}

INLINE void emit(Output *out, int64_t start, int64_t end, int64_t key, double x, double y) {
    size_t row = out->count++;
    out->start[row] = start, out->end[row] = end, out->key[row] = key, out->x[row] = x, out->y[row] = y;
    if (row + 1 == BATCH) hand_over(out);
}

/* ---- Exact sums ---- */

typedef struct Sum {
    double high, low;
} Sum;

INLINE double add_with_error(double *total, double value) {
    double before = *total, after = before + value, taken = after - before;
    *total = after;
    return (before - (after - taken)) + (value - taken);
}

/* A sum that two doubles cannot hold becomes NaN, which fails the comparison of answers. */
INLINE void sum_add(Sum *sum, double value) {
    if (__builtin_expect(add_with_error(&sum->low, add_with_error(&sum->high, value)) != 0, 0)) sum->high = NAN;
}

/* ---- A hash table whose entries hold the state, so that a row costs one cache miss ---- */

/* An entry starts with its key plus 2^63, or 0 if it is vacant. The one key that this cannot mark has a spare entry
 * after the others. */
typedef struct Table {
    char *entries;
    int bits;
    size_t used;
    bool has_spare;
} Table;

INLINE uint64_t mark(int64_t key) {
    return (uint64_t)key ^ (1ull << 63);
}

INLINE size_t table_bytes(const Table *table, size_t stride) {
    return (((size_t)1 << table->bits) + 1) * stride;
}

static Table table_new(int bits, size_t stride) {
    Table table = {.bits = bits};
    table.entries = mmap(NULL, table_bytes(&table, stride), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (table.entries == MAP_FAILED) abort();
    madvise(table.entries, table_bytes(&table, stride), MADV_HUGEPAGE);
    return table;
}

static void table_free(Table table, size_t stride) {
    munmap(table.entries, table_bytes(&table, stride));
}

INLINE size_t home(const Table *table, int64_t key) {
    return ((uint64_t)key * 0x9E3779B97F4A7C15ull) >> (64 - table->bits);
}

INLINE void prefetch(const Table *table, size_t stride, const Events *events, size_t row) {
    if (table->bits > 14 && row + AHEAD < events->count) {
        const char *entry = table->entries + home(table, events->key[row + AHEAD]) * stride;
        __builtin_prefetch(entry, 1);
        if (64 % stride) __builtin_prefetch(entry + stride - 1, 1); /* it may straddle two cache lines */
    }
}

/* The key's entry, or the vacant one where it would go. */
INLINE uint64_t *probe(const Table *table, size_t stride, int64_t key) {
    size_t mask = ((size_t)1 << table->bits) - 1;
    if (__builtin_expect(!mark(key), 0)) return (uint64_t *)(table->entries + (mask + 1) * stride);
    for (size_t at = home(table, key);; at = (at + 1) & mask) {
        uint64_t *entry = (uint64_t *)(table->entries + at * stride);
        if (__builtin_expect(*entry == mark(key), 1) || !*entry) return entry;
    }
}

static Table table_grow(Table old, size_t stride) {
    Table grown = table_new(old.bits + 1, stride);
    grown.used = old.used, grown.has_spare = old.has_spare;
    for (size_t at = 0; at <= (size_t)1 << old.bits; at++) {
        const uint64_t *entry = (const uint64_t *)(old.entries + at * stride);
        bool is_spare = at == (size_t)1 << old.bits;
        if (*entry || is_spare) memcpy(probe(&grown, stride, (int64_t)mark((int64_t)*entry)), entry, stride);
    }
    table_free(old, stride);
    return grown;
}

INLINE void *find_or_add(Table *table, size_t stride, int64_t key) {
    uint64_t *entry = probe(table, stride, key);
    if (__builtin_expect(*entry != 0, 1)) return entry;
    if (!mark(key)) {
        table->has_spare = true;
    } else if (++table->used > (size_t)1 << (table->bits - 1)) {
        *table = table_grow(*table, stride);
        entry = probe(table, stride, key);
    }
    *entry = mark(key);
    return entry;
}

/* ---- The four queries ---- */

typedef struct Mean {
    uint64_t marked_key;
    int64_t count;
    Sum sum;
} Mean;

INLINE void mean_change(Mean *mean, int sign, double value) {
    mean->count += sign;
    sum_add(&mean->sum, sign * value);
}

INLINE double mean_value(const Mean *mean) {
    return (mean->sum.high + mean->sum.low) / (double)mean->count;
}

void loop_tumble(const Events *a, const Events *b, int64_t span, Answer *answer) {
    (void)b;
    Output out = {.answer = answer};
    Table table = table_new(FIRST_BITS, sizeof(Mean));
    for (size_t row = 0; row < a->count;) {
        int64_t start = a->time[row] - (a->time[row] % span + span) % span;
        for (; row < a->count && a->time[row] < start + span; row++) {
            prefetch(&table, sizeof(Mean), a, row);
            mean_change(find_or_add(&table, sizeof(Mean), a->key[row]), 1, a->value[row]);
        }
        Mean *means = (Mean *)table.entries;
        for (Mean *mean = means; mean <= means + ((size_t)1 << table.bits); mean++) {
            if (mean->count) emit(&out, start, start + span, mark(mean->marked_key), mean_value(mean), 0);
            *mean = (Mean){0};
        }
        table.used = 0;
    }
    hand_over(&out);
    table_free(table, sizeof(Mean));
}

void loop_apply_avg(const Events *a, const Events *b, int64_t span, Answer *answer) {
    (void)b;
    Output out = {.answer = answer};
    Table table = table_new(FIRST_BITS, sizeof(Mean));
    for (size_t row = 0, oldest = 0; row < a->count; row++) {
        for (; a->time[oldest] + span <= a->time[row]; oldest++) {
            prefetch(&table, sizeof(Mean), a, oldest);
            mean_change((Mean *)probe(&table, sizeof(Mean), a->key[oldest]), -1, a->value[oldest]);
        }
        prefetch(&table, sizeof(Mean), a, row);
        Mean *mean = find_or_add(&table, sizeof(Mean), a->key[row]);
        mean_change(mean, 1, a->value[row]);
        emit(&out, a->time[row], 0, a->key[row], mean_value(mean), a->value[row]);
    }
    hand_over(&out);
    table_free(table, sizeof(Mean));
}

typedef struct Snapshot {
    Mean mean;
    int64_t since;
} Snapshot;

INLINE void snapshot_change(Table *table, Output *out, const Events *a, size_t row, int sign, int64_t time) {
    prefetch(table, sizeof(Snapshot), a, row);
    Snapshot *state = find_or_add(table, sizeof(Snapshot), a->key[row]);
    if (state->mean.count) emit(out, state->since, time, a->key[row], state->mean.count, mean_value(&state->mean));
    mean_change(&state->mean, sign, a->value[row]);
    state->since = time;
}

void loop_snapshot(const Events *a, const Events *b, int64_t span, Answer *answer) {
    (void)b;
    Output out = {.answer = answer};
    Table table = table_new(FIRST_BITS, sizeof(Snapshot));
    for (size_t row = 0, oldest = 0; oldest < a->count; oldest++) {
        int64_t expiry = a->time[oldest] + span;
        for (; row < a->count && a->time[row] < expiry; row++) snapshot_change(&table, &out, a, row, 1, a->time[row]);
        snapshot_change(&table, &out, a, oldest, -1, expiry);
    }
    hand_over(&out);
    table_free(table, sizeof(Snapshot));
}

typedef struct Latest {
    uint64_t marked_key;
    double value;
} Latest;

void loop_asof(const Events *a, const Events *b, int64_t span, Answer *answer) {
    (void)span;
    Output out = {.answer = answer};
    Table table = table_new(FIRST_BITS, sizeof(Latest));
    for (size_t row = 0, other = 0; row < a->count; row++) {
        for (; other < b->count && b->time[other] <= a->time[row]; other++) {
            prefetch(&table, sizeof(Latest), b, other);
            ((Latest *)find_or_add(&table, sizeof(Latest), b->key[other]))->value = b->value[other];
        }
        prefetch(&table, sizeof(Latest), a, row);
        const Latest *latest = (Latest *)probe(&table, sizeof(Latest), a->key[row]);
        if (latest->marked_key || (!mark(a->key[row]) && table.has_spare)) {
            emit(&out, a->time[row], 0, a->key[row], a->value[row] + latest->value, 0);
        }
    }
    hand_over(&out);
    table_free(table, sizeof(Latest));
}

/* ---- Totalling Weir's results, as the peers total theirs: without a trip through Python for each batch ---- */

static double sum_column(const struct ArrowArray *column, bool is_double) {
    const uint8_t *valid = column->null_count ? column->buffers[0] : NULL;
    const double *reals = column->buffers[1];
    const int64_t *integers = column->buffers[1];
    if (is_double && !valid) return sum_doubles(reals + column->offset, column->length);
    double real_total = 0;
    uint64_t integer_total = 0;
    for (int64_t i = column->offset; i < column->offset + column->length; i++) {
        if (valid && !(valid[i / 8] >> i % 8 & 1)) continue;
        is_double ? (void)(real_total += reals[i]) : (void)(integer_total += integers[i]);
    }
    return real_total + (double)(int64_t)integer_total;
}

/* Counts the rows, and sums each named column, which must be DOUBLE or BIGINT. Returns why it failed, or NULL. */
const char *total_stream(struct ArrowArrayStream *stream, const char *const *names, size_t count, Answer *answer) {
    struct ArrowSchema schema;
    if (stream->get_schema(stream, &schema)) return stream->get_last_error(stream);
    struct {
        int64_t index;
        char format;
    } columns[16] = {0};
    for (size_t i = 0; i < count; i++) {
        for (int64_t child = 0; child < schema.n_children; child++) {
            if (strcmp(schema.children[child]->name, names[i]) != 0) continue;
            columns[i].index = child, columns[i].format = schema.children[child]->format[0];
        }
    }
    schema.release(&schema);
    for (size_t i = 0; i < count; i++) {
        if (columns[i].format != 'g' && columns[i].format != 'l') return "a column is missing or of another type";
    }
    for (struct ArrowArray batch;; batch.release(&batch)) {
        if (stream->get_next(stream, &batch)) return stream->get_last_error(stream);
        if (!batch.release) return NULL;
        answer->rows += batch.length;
        for (size_t i = 0; i < count; i++) {
            answer->totals[i] += sum_column(batch.children[columns[i].index], columns[i].format == 'g');
        }
    }
}
