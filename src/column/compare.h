/* Hashing, equality and order of rows. Here NULL equals NULL, NaN equals NaN, and 0.0 equals -0.0. */
#pragma once

#include "column/column.h"

typedef struct SortKey {
    size_t column;
    bool descending, nulls_first;
} SortKey;

static inline int values_compare(Storage storage, const Value *a, const Value *b) {
    switch (storage) {
    case STORAGE_INT: return (a->integer > b->integer) - (a->integer < b->integer);
    case STORAGE_DOUBLE: return double_compare(a->real, b->real);
    case STORAGE_DECIMAL: return (a->decimal > b->decimal) - (a->decimal < b->decimal);
    case STORAGE_TEXT: return text_compare(&a->text, &b->text);
    default: {
        Int128 left = interval_length(a->interval), right = interval_length(b->interval);
        return (left > right) - (left < right);
    }
    }
}

/* Calls an inline kernel with the storage as a constant. */
#define FOR_STORAGE(type, kernel, ...)                                                                                 \
    do {                                                                                                               \
        switch (type_storage(type)) {                                                                                  \
        case STORAGE_INT: kernel(STORAGE_INT, __VA_ARGS__); break;                                                     \
        case STORAGE_DOUBLE: kernel(STORAGE_DOUBLE, __VA_ARGS__); break;                                               \
        case STORAGE_DECIMAL: kernel(STORAGE_DECIMAL, __VA_ARGS__); break;                                             \
        case STORAGE_TEXT: kernel(STORAGE_TEXT, __VA_ARGS__); break;                                                   \
        case STORAGE_INTERVAL: kernel(STORAGE_INTERVAL, __VA_ARGS__); break;                                           \
        }                                                                                                              \
    } while (0)

bool cells_equal(const Column *a, size_t a_row, const Column *b, size_t b_row);
bool rows_equal(Column *const *a, size_t a_row, Column *const *b, size_t b_row, size_t width);
int rows_compare_across(Column *const *a, size_t a_row, Column *const *b, size_t b_row, const SortKey *keys,
                        size_t key_count);

static inline int rows_compare(Column *const *columns, const SortKey *keys, size_t key_count, size_t a_row,
                               size_t b_row) {
    return rows_compare_across(columns, a_row, columns, b_row, keys, key_count);
}

/* Sets differs[i] where a[i] is not b[b_rows[i]], or not b[i] where `b_rows` is NULL. Leaves the other flags. */
void column_mark_different(const Column *a, const Column *b, const Row *b_rows, size_t count, uint8_t *differs);
/* The same for each of `count` rows, which are at least one, and the row after it. */
void columns_mark_different_from_next(Column *const *columns, size_t width, size_t count, uint8_t *differs);

/* A seed that input cannot be crafted against. */
uint64_t hash_seed(void);
/* For one column of STORAGE_INT or STORAGE_DOUBLE, different values never share a hash. */
void rows_hash(Column *const *columns, size_t width, size_t count, uint64_t seed, uint64_t *hashes);

/* A word that never descends in the rows' order by this key, and so settles most comparisons. */
uint64_t row_leading_word(const Column *column, const SortKey *key, Row row);
/* Orders `rows`, stably. */
bool rows_sort(Context *cx, Column *const *columns, const SortKey *keys, size_t key_count, Row *rows, size_t count);
/* The same. Many rows are shared among up to `threads`, by the first eight bytes of the first key. */
bool rows_sort_on_threads(Context *cx, size_t threads, Column *const *columns, const SortKey *keys, size_t key_count,
                          Row *rows, size_t count);
