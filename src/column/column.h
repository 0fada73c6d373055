/* A column: values of one type, shared by counting and unchanged once a second reader has it.
 * The value under a NULL is arbitrary, but it is initialised, and if it is text it can be read. */
#pragma once

#include "base/vec.h"
#include "column/type.h"

typedef uint32_t Row;
#define ROW_NONE UINT32_MAX

typedef struct Column Column;
struct Column {
    union {
        void *values;
        int64_t *ints;
        double *doubles;
        Int128 *decimals;
        Text *texts;
        Interval *intervals;
    };
    uint8_t *nulls; /* 1 for each NULL row; a NULL pointer means that there is none */
    size_t length;
    Type type;

    bool text_changes; /* as in a RowStore, so its readers copy long text */
    bool is_slab;      /* holds the results of many batches side by side, and only slices of it are read */
    _Atomic bool is_forgiven;
    _Atomic uint32_t references;
    uint8_t *null_space;
    Arena heap;            /* long text of its own */
    Column *lender;        /* a column whose memory this one points into */
    Vec(Column *) lenders; /* more of them */
    void (*release)(void *owner);
    void *owner;
};

/* The values are not initialised, and none is NULL. */
Column *column_new(Context *cx, Type type, size_t length);
/* `length` copies of `value`, whose text is copied; or of NULL, where `value` is NULL. */
Column *column_repeat(Context *cx, Type type, const Value *value, size_t length);
/* Reads `values` in place. Calls `release`, unless it is NULL, when the column dies, but not on failure. */
Column *column_wrap(Context *cx, Type type, const void *values, size_t length, void (*release)(void *), void *owner);

/* Both accept NULL, and any thread may call them. */
Column *column_retain(Column *column);
void column_release(Column *column);

static inline void column_cleanup(Column **column) {
    column_release(*column);
}
#define AUTO_COLUMN CLEANUP(column_cleanup)

/* For filling a column from column_new. */
uint8_t *column_nulls(Column *column);            /* its null flags, made and cleared at the first call */
void column_set_null(Column *column, size_t row); /* also clears the value */
bool column_set_text(Context *cx, Column *column, size_t row, const char *bytes, size_t length); /* copies */
/* Keeps `lender` alive for as long as `column`, whose texts point into it. */
bool column_borrow(Context *cx, Column *column, Column *lender);

static inline bool column_is_null(const Column *column, size_t row) {
    return column->nulls && column->nulls[row];
}

/* Whether both read the same memory. */
static inline bool columns_coincide(const Column *a, const Column *b) {
    return a->values == b->values && a->nulls == b->nulls && type_equal(a->type, b->type);
}

static inline Value column_value(const Column *column, size_t row) {
    return type_width(column->type) == 8 ? (Value){.integer = column->ints[row]}
                                         : (Value){.decimal = column->decimals[row]};
}

/* The column that a slice was cut from, or else the column itself. */
static inline Column *column_whole(const Column *column) {
    bool is_slice = !column->null_space && column->lender && !column->lenders.count && !column->release;
    return is_slice ? column->lender : (Column *)column;
}

/* Shares the memory of `column`. */
Column *column_slice(Context *cx, Column *column, size_t first, size_t length);
Column *column_gather(Context *cx, Column *column, const Row *rows, size_t count);
/* The same, and ROW_NONE gives NULL. */
Column *column_gather_padded(Context *cx, Column *column, const Row *rows, size_t count);
/* Copies the first `count` rows of `from`, with their text, into a column from column_new, from row `at` on. */
bool column_copy(Context *cx, Column *to, size_t at, const Column *from, size_t count);
/* About how many bytes its values take, long text included. */
size_t column_bytes(const Column *column);
