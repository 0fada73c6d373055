#include "column/compare.h"

#include <math.h>
#include <sys/auxv.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/vectorised.h"
#include "column/hash.h"

ALWAYS_INLINE bool values_differ(Storage storage, const Column *a, size_t i, const Column *b, size_t j) {
    switch (storage) {
    case STORAGE_INT: return a->ints[i] != b->ints[j];
    case STORAGE_DOUBLE:
        return (a->doubles[i] != b->doubles[j]) & ((a->doubles[i] == a->doubles[i]) | (b->doubles[j] == b->doubles[j]));
    case STORAGE_DECIMAL: return a->decimals[i] != b->decimals[j];
    case STORAGE_TEXT: return !text_equal(&a->texts[i], &b->texts[j]);
    default: return interval_length(a->intervals[i]) != interval_length(b->intervals[j]);
    }
}

bool cells_equal(const Column *a, size_t a_row, const Column *b, size_t b_row) {
    bool a_null = column_is_null(a, a_row), b_null = column_is_null(b, b_row);
    return a_null || b_null ? a_null == b_null : !values_differ(type_storage(a->type), a, a_row, b, b_row);
}

bool rows_equal(Column *const *a, size_t a_row, Column *const *b, size_t b_row, size_t width) {
    for (size_t c = 0; c < width; c++) {
        if (!cells_equal(a[c], a_row, b[c], b_row)) return false;
    }
    return true;
}

int rows_compare_across(Column *const *a, size_t a_row, Column *const *b, size_t b_row, const SortKey *keys,
                        size_t key_count) {
    for (const SortKey *key = keys; key < keys + key_count; key++) {
        const Column *a_column = a[key->column], *b_column = b[key->column];
        bool a_null = column_is_null(a_column, a_row), b_null = column_is_null(b_column, b_row);
        if (a_null != b_null) return a_null == key->nulls_first ? -1 : 1;
        if (a_null) continue;
        Value left = column_value(a_column, a_row), right = column_value(b_column, b_row);
        int order = values_compare(type_storage(a_column->type), &left, &right);
        if (order) return (order < 0) != key->descending ? -1 : 1;
    }
    return 0;
}

ALWAYS_INLINE void mark_different(Storage storage, const Column *a, const Column *b, const Row *b_rows, size_t count,
                                  uint8_t *restrict differs) {
    enum { PREFETCH_DISTANCE = 16 };
    if (a->nulls && b->nulls && !b_rows) {
        const uint8_t *a_nulls = a->nulls, *b_nulls = b->nulls;
        for (size_t i = 0; i < count; i++)
            differs[i] |= (a_nulls[i] ^ b_nulls[i]) | ((a_nulls[i] ^ 1) & values_differ(storage, a, i, b, i));
    } else if (a->nulls || b->nulls) {
        for (size_t i = 0; i < count; i++) {
            size_t j = b_rows ? b_rows[i] : i;
            bool a_null = column_is_null(a, i), b_null = column_is_null(b, j);
            differs[i] |= (a_null != b_null) | (!a_null & values_differ(storage, a, i, b, j));
        }
    } else if (b_rows && b->length > 16384) {
        for (size_t i = 0; i < count; i++) {
            size_t soon = b_rows[MIN(i + PREFETCH_DISTANCE, count - 1)],
                   later = b_rows[MIN(i + 2 * PREFETCH_DISTANCE, count - 1)];
            __builtin_prefetch((const char *)b->values + later * (storage <= STORAGE_DOUBLE ? 8 : 16));
            if (storage == STORAGE_TEXT) __builtin_prefetch(text_bytes(&b->texts[soon]));
            differs[i] |= values_differ(storage, a, i, b, b_rows[i]);
        }
    } else if (b_rows) {
        for (size_t i = 0; i < count; i++) differs[i] |= values_differ(storage, a, i, b, b_rows[i]);
    } else {
        for (size_t i = 0; i < count; i++) differs[i] |= values_differ(storage, a, i, b, i);
    }
}

VECTORISED(bool, mark_any,
           (const Column *a, const Column *b, const Row *b_rows, size_t count, uint8_t *restrict differs),
           (a, b, b_rows, count, differs)) {
    FOR_STORAGE(a->type, mark_different, a, b, b_rows, count, differs);
    return true;
}

void column_mark_different(const Column *a, const Column *b, const Row *b_rows, size_t count, uint8_t *differs) {
    mark_any(a, b, b_rows, count, differs);
}

void columns_mark_different_from_next(Column *const *columns, size_t width, size_t count, uint8_t *differs) {
    for (size_t c = 0; c < width; c++) {
        Column next = {.type = columns[c]->type,
                       .values = (char *)columns[c]->values + type_width(columns[c]->type),
                       .nulls = columns[c]->nulls ? columns[c]->nulls + 1 : NULL};
        mark_any(columns[c], &next, NULL, count - 1, differs);
    }
}

uint64_t hash_seed(void) {
    /* The kernel gives each process 16 random bytes. libc uses them too, so only their hash leaves here. */
    return XXH3_64bits((const void *)getauxval(AT_RANDOM), 16); // NOLINT(performance-no-int-to-ptr)
}

ALWAYS_INLINE uint64_t hash_wide(Int128 value, uint64_t seed) {
    return hash_word((uint64_t)(value >> 64), hash_word((uint64_t)value, seed));
}

ALWAYS_INLINE uint64_t hash_value(Storage storage, const Column *column, size_t row, uint64_t seed) {
    switch (storage) {
    case STORAGE_INT: return hash_word((uint64_t)column->ints[row], seed);
    case STORAGE_DOUBLE: {
        /* Adding zero turns -0.0 into 0.0. */
        Value value = {.real = isnan(column->doubles[row]) ? NAN : column->doubles[row] + 0.0};
        return hash_word((uint64_t)value.integer, seed);
    }
    case STORAGE_DECIMAL: return hash_wide(column->decimals[row], seed);
    case STORAGE_TEXT: {
        const Text *text = &column->texts[row];
        if (text->length <= TEXT_INLINE) return hash_word(text->tail, hash_word(text->head, seed));
        return XXH3_64bits_withSeed(text->pointer, text->length, seed);
    }
    default: return hash_wide(interval_length(column->intervals[row]), seed);
    }
}

ALWAYS_INLINE void hash_column(Storage storage, const Column *column, size_t count, uint64_t *restrict hashes) {
    const uint8_t *nulls = column->nulls;
    if (nulls) {
        for (size_t i = 0; i < count; i++) {
            uint64_t hash = hash_value(storage, column, i, hashes[i]), null_hash = hash_word(hashes[i] >> 1, hashes[i]);
            hashes[i] = nulls[i] ? null_hash : hash;
        }
    } else {
        for (size_t i = 0; i < count; i++) hashes[i] = hash_value(storage, column, i, hashes[i]);
    }
}

void rows_hash(Column *const *columns, size_t width, size_t count, uint64_t seed, uint64_t *hashes) {
    for (size_t i = 0; i < count; i++) hashes[i] = seed;
    for (size_t c = 0; c < width; c++) {
        FOR_STORAGE(columns[c]->type, hash_column, columns[c], count, hashes);
    }
}
