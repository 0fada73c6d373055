/* What SQL cannot see of compiled expressions: the mask of failed rows, shared nodes, and running out of memory. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "expr/program.h"

static const Span NOWHERE = {0};
static const ColumnId LAYOUT[] = {7};

typedef struct Fixture {
    Context cx;
    Arena arena;
    Batch *batch; /* n: 2, 0, NULL, 5 */
    Expr *n;
} Fixture;

static int set_up(void **state) {
    Fixture *fixture = *state = test_calloc(1, sizeof *fixture);
    fixture->cx = (Context){.memory = memory_new(SIZE_MAX), .arena = &fixture->arena};
    fixture->batch = batch_new(&fixture->cx, 1, 4);
    Column *column = fixture->batch->columns[0] = column_new(&fixture->cx, TYPE(BIGINT), 4);
    memcpy(column->ints, (int64_t[]){2, 0, 0, 5}, 4 * sizeof(int64_t));
    column_set_null(column, 2);
    fixture->n = expr_column(&fixture->cx, LAYOUT[0], TYPE(BIGINT), "n", NOWHERE);
    return 0;
}

static int tear_down(void **state) {
    Fixture *fixture = *state;
    batch_free(fixture->batch);
    arena_free(&fixture->arena);
    size_t leaked = memory_used(fixture->cx.memory);
    memory_release(fixture->cx.memory);
    test_free(fixture);
    return leaked ? -1 : 0;
}

static Column *run(Fixture *fixture, const Expr *expr, uint8_t *failed) {
    Program *program = expr ? program_new(&fixture->cx, expr, LAYOUT, 1) : NULL;
    Column *result = program ? program_run(&fixture->cx, program, fixture->batch, failed) : NULL;
    program_free(program);
    return result;
}

#define CALL(name, ...) EXPR_CALL(&fixture->cx, name, NOWHERE, __VA_ARGS__)
#define NUMBER(text) expr_number(&fixture->cx, text, NOWHERE)
#define STRING(text) expr_string(&fixture->cx, text, strlen(text), NOWHERE)

static void a_failed_row_is_null_and_flagged(void **state) {
    Fixture *fixture = *state;
    uint8_t failed[] = {0, 0, 0, 1};
    AUTO_COLUMN Column *result =
        run(fixture, CALL("coalesce", CALL("/", NUMBER("10"), fixture->n), NUMBER("-1")), failed);
    assert_non_null(result);
    assert_memory_equal(failed, ((uint8_t[]){0, 1, 0, 1}), 4);
    assert_memory_equal(result->nulls, ((uint8_t[]){0, 1, 0, 0}), 4);
    assert_true(result->ints[0] == 5 && result->ints[2] == -1 && result->ints[3] == 2);
}

static void the_error_is_about_the_first_row(void **state) {
    Fixture *fixture = *state;
    Expr *fails_last = CALL("/", NUMBER("1"), CALL("-", fixture->n, NUMBER("5")));
    assert_null(run(fixture, CALL("+", fails_last, CALL("/", NUMBER("10"), fixture->n)), NULL));
    assert_string_equal(fixture->cx.error.message, "division by zero: 10 / 0, in the row with n = 0");
}

static void shared_nodes_run_until_they_are_too_many_to_walk(void **state) {
    Fixture *fixture = *state;
    Expr *sum = fixture->n;
    for (int i = 0; i < 18; i++) sum = CALL("+", sum, sum);
    AUTO_COLUMN Column *result = run(fixture, sum, NULL);
    assert_non_null(result);
    assert_true(result->ints[3] == INT64_C(5) << 18);
    for (int i = 18; i < 60; i++) sum = CALL("+", sum, sum);
    assert_null(sum);
    assert_non_null(strstr(fixture->cx.error.message, "parts once it is written out"));
}

static void a_shared_node_runs_again_for_other_rows(void **state) {
    Fixture *fixture = *state;
    Expr *next = CALL("+", fixture->n, NUMBER("1"));
    AUTO_COLUMN Column *result = run(fixture, CALL("case", CALL(">", fixture->n, NUMBER("3")), next, next), NULL);
    assert_non_null(result);
    assert_true(!column_is_null(result, 0) && result->ints[0] == 3 && result->ints[3] == 6);
}

static void any_allocation_may_fail(void **state) {
    Fixture *fixture = *state;
    for (size_t nth = 1;; nth++) {
        memory_fail_nth(fixture->cx.memory, nth);
        Expr *text = CALL("json_build_object", STRING("a rather long key"),
                          CALL("strftime", CALL("epoch_ms", fixture->n), STRING("%c.%g")));
        text = CALL("regexp_replace", CALL("->>", text, STRING("a rather long key")), STRING("\\d{4}"), STRING("year"));
        Expr *listed = CALL("in", fixture->n, NUMBER("1"), NUMBER("2"), NUMBER("3"));
        AUTO_COLUMN Column *result = run(fixture, CALL("and", listed, CALL("ilike", text, STRING("YEAR%.002"))), NULL);
        if (result) {
            assert_true(nth > 20 && result->ints[0] == 1 && result->ints[3] == 0);
            return;
        }
        assert_int_equal(fixture->cx.error.status, WEIR_ERROR_MEMORY);
        fixture->cx.error.status = WEIR_OK;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_failed_row_is_null_and_flagged, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_error_is_about_the_first_row, set_up, tear_down),
        cmocka_unit_test_setup_teardown(shared_nodes_run_until_they_are_too_many_to_walk, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_shared_node_runs_again_for_other_rows, set_up, tear_down),
        cmocka_unit_test_setup_teardown(any_allocation_may_fail, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
