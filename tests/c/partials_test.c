/* The partial aggregates that cubes store: their bytes are those of docs/cubes.md, and no others do harm. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "column/hash.h"
#include "expr/aggregate.h"

typedef struct Example {
    const char *function;
    TypeId type;
    Value rows[2]; /* the value of arg_min and arg_max is its key */
    const char *hex;
} Example;

static const Example examples[] = {
    {"sum", TYPE_BIGINT, {{.integer = 1}, {.integer = -3}}, "feffffffffffffff 02000000"},
    {"sum",
     TYPE_BIGINT,
     {{.integer = INT64_MAX}, {.integer = 1}},
     "0000000000000080 0000000000000000 0000000000000000 0200000000000000"},
    {"sum",
     TYPE_INTERVAL,
     {{.interval = {5, 0}}, {.interval = {0, -1}}},
     "0500000000000000 0000000000000000 0000000000000000 0200000000000000"
     "ffffffffffffffff ffffffffffffffff ffffffffffffffff 0200000000000000"},
    {"avg", TYPE_DOUBLE, {{.real = 0.5}, {.real = 1}}, "000000000000f83f 02000000"},
    {"avg", TYPE_DOUBLE, {{.real = 1}, {.real = 0x1p-100}}, "0000000000000040 000000000000f03f 000000000000b039"},
    {"avg",
     TYPE_DOUBLE,
     {{.real = -0.5}, {.real = INFINITY}},
     "00000000000000c0 0000000000000000 0100000000000000 0000000000000000 ffff ffff 0000000000000080"},
    {"stddev",
     TYPE_DOUBLE,
     {{.real = 3}, {.real = NAN}},
     "0200000000000000 0100000000000000 0000 0100 0300000000000000 0000 0100 0900000000000000"},
    {"arg_min", TYPE_BIGINT, {{.integer = 2}, {.integer = 1}}, "feffffffffffff7f 00 0100000000000000"},
    {"arg_max",
     TYPE_TEXT,
     {{.text = {.length = 1, .bytes = "b"}}, {.text = {.length = 1, .bytes = "a"}}},
     "0000000000000062 00 01000000 62 01000000 62"},
};

/* Aggregates all rows of the column into one result. */
static Column *aggregate_all(Context *cx, const Example *example, Column *column, bool takes_partials) {
    Type type = {.id = example->type};
    AggregateCall call = {.function = aggregate_find(example->function), .args = {type, type}};
    call.arg_count = strncmp(example->function, "arg_", 4) == 0 ? 2 : 1;
    assert_true(aggregate_resolve(cx, &call));
    call.takes_partials = takes_partials;
    call.gives_partial = !takes_partials;
    Aggregate *aggregate = aggregate_new(cx, &call, REMOVAL_NEVER);
    assert_true(aggregate && aggregate_reserve(cx, aggregate, 1));
    Step steps[] = {{0, 0, STEP_ADD}, {0, 1, STEP_ADD | STEP_FINISH}};
    Column *result = aggregate_run(cx, aggregate, (Column *[]){column, column}, steps, 2, 1);
    aggregate_free(aggregate);
    return result;
}

static Column *partial_of(Context *cx, const Example *example) {
    AUTO_COLUMN Column *rows = column_new(cx, (Type){.id = example->type}, 2);
    size_t width = type_width(rows->type);
    for (size_t i = 0; i < 2; i++) memcpy((char *)rows->values + i * width, &example->rows[i], width);
    return aggregate_all(cx, example, rows, false);
}

static void the_bytes_are_the_documented_ones(void **unused) {
    (void)unused;
    Context cx = {.memory = memory_new(SIZE_MAX)};
    for (const Example *example = examples; example < examples + COUNT_OF(examples); example++) {
        AUTO_COLUMN Column *partial = partial_of(&cx, example);
        char found[200] = "", wanted[200] = "";
        for (size_t i = 0; i < partial->texts->length; i++)
            snprintf(found + 2 * i, 3, "%02x", (unsigned char)text_bytes(partial->texts)[i]);
        for (size_t i = 0, at = 0; example->hex[i]; i++) {
            if (example->hex[i] != ' ') wanted[at++] = example->hex[i];
        }
        assert_string_equal(found, wanted);
    }
    memory_release(cx.memory);
}

static void damaged_bytes_give_an_error_or_a_number(void **unused) {
    (void)unused;
    static const uint8_t likely[] = {0, 1, 17, 34, 0x7F, 0x80, 0xDE, 0xEF, 0xF0, 0xFF};
    Context cx = {.memory = memory_new(SIZE_MAX)};
    size_t refused = 0;
    for (uint64_t trial = 0; trial < 200000; trial++) {
        const Example *example = &examples[trial % COUNT_OF(examples)];
        AUTO_COLUMN Column *partial = partial_of(&cx, example);
        uint64_t noise = hash_word(trial, 1);
        char bytes[640];
        memset(bytes, likely[noise % COUNT_OF(likely)], sizeof bytes);
        size_t length = partial->texts->length;
        memcpy(bytes, text_bytes(partial->texts), length);
        for (uint64_t i = 0; i <= trial % 4; i++) {
            noise = hash_word(noise, i) >> 8;
            bytes[(noise >> 32) % length] = (char)likely[(noise >> 16) % COUNT_OF(likely)];
        }
        if (trial % 7 == 0) length = (noise >> 24) % (sizeof bytes / 4) * 4;
        AUTO_COLUMN Column *damaged = column_repeat(&cx, TYPE(TEXT), &(Value){.text = text_view(bytes, length)}, 2);
        AUTO_COLUMN Column *result = aggregate_all(&cx, example, damaged, true);
        if (!result) assert_int_equal(cx.error.status, WEIR_ERROR_DATA);
        refused += !result;
    }
    assert_true(refused > 0);
    assert_int_equal(memory_used(cx.memory), 0);
    memory_release(cx.memory);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_bytes_are_the_documented_ones),
                                       cmocka_unit_test(damaged_bytes_give_an_error_or_a_number)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
