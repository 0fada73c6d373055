/* The segment codec: every batch comes back as it was, and no bytes make the decoder misbehave. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "column/compare.h"
#include "column/encoding.h"
#include "column/hash.h"

static uint64_t draw(uint64_t *state) {
    uint64_t word = hash_word(++*state, 7);
    return word ^ word >> 32;
}

static int64_t draw_word(uint64_t *state, unsigned shape, size_t row) {
    static const int64_t edges[] = {INT64_MIN, INT64_MAX, 0, -1};
    switch (shape % 7) {
    case 0: return (int64_t)draw(state);
    case 1: return (int64_t)(draw(state) >> (shape % 63 + 1)) - 1000;
    case 2: return (int64_t)(row * 3 + draw(state) % 3) * TICKS_PER_SECOND;
    case 3: return (int64_t)(row / 20) * -7;
    case 4: return edges[draw(state) % 4];
    case 5: return (int64_t)(draw(state) % 5);
    default: return 42;
    }
}

static Column *draw_column(Context *cx, uint64_t *state, Type type, size_t count) {
    static const double odd[] = {NAN, -NAN, INFINITY, -INFINITY, -0.0, 1e300, 5e-324, 0.1 + 0.2};
    Column *column = column_new(cx, type, count);
    unsigned shape = (unsigned)draw(state), null_eighths = draw(state) % 2 ? 0 : draw(state) % 9;
    for (size_t row = 0; row < count; row++) {
        int64_t word = draw_word(state, shape, row);
        double real = draw(state) % 50 ? (double)word / (shape & 64 ? 100 : 3) : odd[draw(state) % COUNT_OF(odd)];
        char text[200];
        if (type.id == TYPE_TEXT) {
            int length = snprintf(text, sizeof text, "%*s%ld", (int)(shape % 3 * 40), "", word);
            if (shape % 5 == 0) memset(text, 0xFF, (size_t)length - 1);
            assert_true(column_set_text(cx, column, row, text, word == 3 ? 0 : (size_t)length));
        } else if (type_width(type) == 16) {
            column->decimals[row] = (Int128)word * (shape & 64 ? 1 : 1000003);
        } else if (type_storage(type) == STORAGE_DOUBLE) {
            column->doubles[row] = type.id == TYPE_REAL ? (float)real : real;
        } else {
            column->ints[row] = type.id == TYPE_BOOLEAN ? word & 1 : word;
        }
        if (draw(state) % 8 < null_eighths) column_set_null(column, row);
    }
    return column;
}

static Batch *draw_batch(Context *cx, uint64_t *state, size_t most) {
    const Type types[] = {TYPE(BOOLEAN),         TYPE(BIGINT), TYPE(REAL),    TYPE(DOUBLE),
                          {TYPE_DECIMAL, 38, 2}, TYPE(TEXT),   TYPE(INTERVAL)};
    Batch *batch = batch_new(cx, COUNT_OF(types) + 1, draw(state) % (draw(state) % 2 ? most : 20));
    batch->duration = (int64_t)draw(state);
    for (size_t i = 0; i < COUNT_OF(types); i++) batch->columns[i] = draw_column(cx, state, types[i], batch->count);
    if (draw(state) % 2) batch->time = column_repeat(cx, TYPE(TIMESTAMP), &(Value){.integer = TICK_MIN}, batch->count);
    return batch;
}

static void assert_same(const Column *given, const Column *decoded, const SegmentColumn *about) {
    assert_true(type_equal(given->type, decoded->type));
    Storage storage = type_storage(given->type);
    for (size_t row = 0; row < given->length; row++) {
        assert_int_equal(column_is_null(given, row), column_is_null(decoded, row));
        if (column_is_null(given, row)) continue;
        Value before = column_value(given, row), after = column_value(decoded, row);
        assert_true(storage == STORAGE_TEXT ? text_equal(&before.text, &after.text)
                                            : memcmp(&before, &after, type_width(given->type)) == 0);
        assert_true(about->has_bounds || storage == STORAGE_TEXT);
        assert_true(!about->has_bounds || (values_compare(storage, &about->min, &before) <= 0 &&
                                           values_compare(storage, &before, &about->max) <= 0));
    }
}

static void batches_come_back_bit_for_bit(void **unused) {
    (void)unused;
    Context cx = {.memory = memory_new(SIZE_MAX)};
    uint64_t state = 1;
    for (int round = 0; round < 200; round++) {
        AUTO_BATCH Batch *batch = draw_batch(&cx, &state, round % 50 ? 3000 : 40000);
        AUTO_VEC Bytes bytes = {0};
        assert_true(segment_encode(&cx, batch, round % 3 ? SEGMENT_SMALL : SEGMENT_FAST, &bytes));
        size_t used;
        AUTO_BATCH Batch *decoded = segment_decode(&cx, bytes.items, bytes.count, &used);
        SegmentHead head;
        assert_true(decoded && segment_read_head(&cx, bytes.items, bytes.count, &head));
        assert_true(used == bytes.count && decoded->count == batch->count && decoded->duration == batch->duration);
        assert_true(!decoded->time == !batch->time && !decoded->end && !decoded->columns[batch->width - 1]);
        for (size_t i = 0; i + 1 < batch->width; i++) {
            SegmentColumn about = segment_column(&head, i);
            assert_same(batch->columns[i], decoded->columns[i], &about);
        }
    }
    assert_int_equal(memory_used(cx.memory), 0);
    memory_release(cx.memory);
}

/* Behind the checksum, a column must either decode or be refused, which the sanitizers watch. */
static void damage_is_noticed_and_harmless(void **unused) {
    (void)unused;
    Context cx = {.memory = memory_new(64 << 20)};
    uint64_t state = 2;
    for (int round = 0; round < 100; round++) {
        AUTO_BATCH Batch *batch = draw_batch(&cx, &state, 400);
        AUTO_VEC Bytes bytes = {0};
        SegmentHead head;
        assert_true(segment_encode(&cx, batch, SEGMENT_SMALL, &bytes));
        assert_true(segment_read_head(&cx, bytes.items, bytes.count, &head));
        assert_null(segment_decode(&cx, bytes.items, draw(&state) % bytes.count, NULL));
        for (int trial = 0; trial < 100; trial++) {
            SegmentColumn about = segment_column(&head, draw(&state) % (batch->width - 1));
            size_t at = about.size && trial % 4 ? about.offset + draw(&state) % MIN(about.size, 1U << trial % 12)
                                                : draw(&state) % head.head_size;
            char flip = (char)(draw(&state) % 255 + 1);
            bytes.items[at] = (char)(bytes.items[at] ^ flip);
            assert_null(segment_decode(&cx, bytes.items, bytes.count, NULL));
            assert_int_equal(cx.error.status, WEIR_ERROR_IO);
            AUTO_FREE char *own = mem_alloc(&cx, about.size);
            column_release(column_decode(&cx, &about, head.rows, memcpy(own, bytes.items + about.offset, about.size)));
            bytes.items[at] = (char)(bytes.items[at] ^ flip);
        }
    }
    assert_int_equal(memory_used(cx.memory), 0);
    memory_release(cx.memory);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(batches_come_back_bit_for_bit),
                                       cmocka_unit_test(damage_is_noticed_and_harmless)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
