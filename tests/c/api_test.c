/* The C API as an embedding program uses it. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "api_support.h"

static WeirConnection *db;
static WeirError error;

#define OK(call)                                                                                                       \
    do {                                                                                                               \
        if (call) {                                                                                                    \
            fail_msg("%s", error.text);                                                                                \
            abort();                                                                                                   \
        }                                                                                                              \
    } while (0)

#define FAILS(call, wanted, words)                                                                                     \
    do {                                                                                                               \
        assert_int_equal(call, wanted);                                                                                \
        if (!strstr(error.text, words)) fail_msg("%s", error.text);                                                    \
    } while (0)

#define TEST(name) static void name(__attribute__((unused)) void **state)

static const char totals[] = "SELECT total FROM (SELECT sum(v) AS total FROM s [TUMBLE 10 SECONDS])";

static int set_up(__attribute__((unused)) void **state) {
    return weir_connect(NULL, &db, NULL) || weir_execute(db, "CREATE STREAM s (ts TIMESTAMP, v INTEGER)", NULL);
}

static int tear_down(__attribute__((unused)) void **state) {
    weir_disconnect(db);
    return 0;
}

static void expect_answer(const char *sql, const char *wanted) {
    Seen seen = {0};
    OK(ask(db, sql, &seen, &error));
    assert_string_equal(seen.text, wanted);
}

static void expect_ready(WeirResult *result, const char *wanted) {
    Seen seen = {0};
    OK(drain(result, 0, &seen, &error));
    assert_string_equal(seen.text, wanted);
}

TEST(an_error_has_a_place_and_a_caret) {
    FAILS(weir_execute(db, "SELECT 1;\nSELECT 'é', tss FROM s", &error), WEIR_ERROR_QUERY,
          "   2 | SELECT 'é', tss FROM s\n     |             ^^^ did you mean \"ts\"?\n");
    assert_int_equal(error.line, 2);
    assert_int_equal(error.column, 13);
    assert_int_equal(weir_execute(db, "SELEC", NULL), WEIR_ERROR_SYNTAX);
    WeirConnection *stored;
    FAILS(weir_connect("no/such/folder", &stored, &error), WEIR_ERROR_IO, "cannot make the database");
    assert_null(stored);
}

TEST(values_come_typed) {
    AUTO(result) WeirResult *result = NULL;
    WeirRows *rows;
    OK(start(db, "SELECT 7 AS n, 0.1 AS d, TIMESTAMP '1970-01-01 00:00:02' AS t, NULL::TEXT AS z", &result, &error));
    assert_string_equal(weir_result_column_name(result, 1), "d");
    assert_int_equal(weir_result_column_type(result, 1), WEIR_TYPE_DECIMAL);
    OK(weir_result_next(result, 0, &rows, &error));
    assert_int_equal(weir_rows_int(rows, 0, 0), 7);
    assert_true(weir_rows_double(rows, 0, 1) == 0.1);
    assert_int_equal(weir_rows_int(rows, 0, 2), 2 * SECOND);
    assert_true(weir_rows_is_null(rows, 0, 3));
    OK(weir_result_next(result, 0, &rows, &error));
    assert_true(!rows && weir_result_is_done(result));
}

TEST(a_prepared_query_sees_the_rows_of_its_run) {
    AUTO(query) WeirQuery *query = NULL;
    AUTO(result) WeirResult *before = NULL, *after = NULL;
    OK(weir_prepare(db, "CREATE TABLE t (v INTEGER); INSERT INTO t VALUES (1); SELECT v FROM t", &query, &error));
    OK(weir_query_run(query, &before, &error));
    OK(weir_push_rows(db, "t", &(WeirValue){.type = WEIR_TYPE_TEXT, .text = "2"}, 1, 1, &error));
    OK(weir_query_run(query, &after, &error));
    OK(weir_execute(db, "DROP TABLE t", &error));
    expect_ready(before, "1;");
    expect_ready(after, "1;2;");
}

TEST(a_parameter_out_of_range_is_refused) {
    WeirStatement *statement;
    WeirQuery *query;
    uint64_t rows;
    OK(weir_statement_new(db, "SELECT $1", strlen("SELECT $1"), &statement, &error));
    WeirValue values[] = {{WEIR_TYPE_DATE, .integer = -2147472691}, {WEIR_TYPE_TIMESTAMP, .integer = INT64_MAX}};
    for (size_t i = 0; i < 2; i++)
        FAILS(weir_statement_run(statement, &values[i], 1, &rows, &query, &error), WEIR_ERROR_DATA, "out of range");
    weir_statement_free(statement);
}

TEST(results_are_pulled_once_final) {
    AUTO(result) WeirResult *result = NULL;
    OK(push(db, "s", 1, 1, &error));
    OK(start(db, totals, &result, &error));
    OK(push(db, "s", 9, 2, &error));
    expect_ready(result, "");
    OK(push(db, "s", 10, 4, &error));
    expect_ready(result, "3;");
    OK(weir_advance(db, "s", 20 * SECOND, &error));
    expect_ready(result, "4;");
    FAILS(push(db, "s", 19, 8, &error), WEIR_ERROR_DATA, "late");
    OK(push(db, "s", 20, 16, &error));
    assert_false(weir_result_is_done(result));
    OK(weir_end(db, "s", &error));
    expect_ready(result, "16;");
    assert_true(weir_result_is_done(result));
    FAILS(push(db, "s", 30, 1, &error), WEIR_ERROR_USAGE, "has ended");
}

TEST(flush_makes_the_newest_instant_final) {
    AUTO(result) WeirResult *result = NULL;
    OK(start(db, "SELECT n FROM ISTREAM (SELECT count(*) AS n FROM s)", &result, &error));
    OK(push(db, "s", 1, 1, &error) || push(db, "s", 1, 1, &error));
    expect_ready(result, "");
    OK(weir_flush(db, &error));
    expect_ready(result, "2;");
}

TEST(a_push_is_refused_whole) {
    WeirValue rows[] = {
        {.type = WEIR_TYPE_TEXT, .text = "1970-01-01 00:00:30"},
        {.type = WEIR_TYPE_BIGINT, .integer = 1},
        {.type = WEIR_TYPE_TEXT, .text = "1970-01-01 00:00:05"},
        {.type = WEIR_TYPE_BIGINT, .integer = 2},
    };
    FAILS(weir_push_rows(db, "s", rows, 2, 2, &error), WEIR_ERROR_DATA, "row 2");
    rows[1].integer = INT64_MAX;
    FAILS(weir_push_rows(db, "s", rows, 1, 2, &error), WEIR_ERROR_DATA, "column \"v\"");
    FAILS(weir_push_rows(db, "s", rows, 1, 3, &error), WEIR_ERROR_USAGE, "2 columns");
    OK(weir_push_rows(db, "s", rows + 2, 1, 2, &error) || weir_end(db, "s", &error));
    expect_answer("SELECT v FROM s", "2;");
}

TEST(subscribers_are_called_from_the_push) {
    AUTO(result) WeirResult *sums = NULL, *ratios = NULL;
    Seen seen_sums = {0}, seen_ratios = {0};
    OK(start(db, "SELECT 10 / v FROM s", &ratios, &error) ||
       weir_result_subscribe(ratios, see_rows, &seen_ratios, &error));
    OK(start(db, totals, &sums, &error) || weir_result_subscribe(sums, see_rows, &seen_sums, &error));
    OK(push(db, "s", 1, 5, &error));
    assert_string_equal(seen_ratios.text, "2;");
    FAILS(push(db, "s", 11, 0, &error), WEIR_ERROR_DATA, "division by zero");
    assert_string_equal(seen_sums.text, "5;");
    OK(push(db, "s", 12, 1, &error) || weir_end(db, "s", &error));
    assert_string_equal(seen_sums.text, "5;1;end");
    assert_string_equal(seen_ratios.text, "2;");
}

static bool misbehave(void *user, WeirRows *rows) {
    WeirResult **result = user;
    assert_non_null(rows);
    FAILS(weir_execute(db, "FLUSH", &error), WEIR_ERROR_USAGE, "callback");
    weir_result_free(*result);
    *result = NULL;
    return true;
}

TEST(a_callback_cannot_hang_its_connection) {
    WeirResult *result = NULL;
    OK(start(db, "SELECT v FROM s", &result, &error) || weir_result_subscribe(result, misbehave, &result, &error));
    OK(push(db, "s", 1, 1, &error) || weir_end(db, "s", &error));
    assert_null(result);
}

TEST(a_sink_follows_pushes_until_it_is_dropped) {
    OK(weir_execute(db, "CREATE TABLE kept (v INTEGER); CREATE SINK k INTO kept AS SELECT v FROM s", &error));
    OK(push(db, "s", 1, 1, &error));
    expect_answer("SELECT v FROM kept", "1;");
    OK(weir_execute(db, "DROP SINK k", &error) || push(db, "s", 2, 2, &error));
    expect_answer("SELECT v FROM kept", "1;");
}

TEST(the_clock_closes_the_windows_of_an_idle_stream) {
    AUTO(result) WeirResult *result = NULL;
    Seen seen = {0};
    OK(weir_execute(db, "CREATE OR REPLACE STREAM s (ts TIMESTAMP, v INTEGER) IDLE 20 MILLISECONDS", &error));
    OK(push(db, "s", 1, 3, &error));
    OK(start(db, totals, &result, &error) || weir_result_subscribe(result, see_rows, &seen, &error));
    for (int i = 0; i < 500 && !seen.length; i++) OK(weir_poll(db, 20, &error));
    assert_string_equal(seen.text, "3;");
}

TEST(arrow_goes_out_and_comes_back) {
    const char *rows = "SELECT * FROM (VALUES (TIMESTAMP '1970-01-01 00:00:02', 1.25, 'a text of some length', true),"
                       " (TIMESTAMP '1970-01-01 00:00:01', NULL, NULL, false)) AS t (ts, d, s, b)";
    struct ArrowArrayStream stream;
    OK(start_arrow(db, rows, &stream, &error) || weir_arrow_stream(db, "back", &stream, NULL, NULL, &error));
    assert_null(stream.release);
    expect_answer("SELECT d, s, b FROM back", "NULL,NULL,false;1.25,a text of some length,true;");
}

TEST(an_arrow_batch_is_pushed_by_column_name) {
    AUTO(result) WeirResult *result = NULL;
    WeirRows *rows;
    struct ArrowSchema schema;
    struct ArrowArray array;
    OK(start(db, "SELECT 'x' AS other, 4::BIGINT AS V, DATE '1970-01-02' AS ts", &result, &error));
    OK(weir_result_next(result, 0, &rows, &error) || weir_rows_to_arrow(rows, &schema, &array, &error));
    OK(weir_push_arrow(db, "s", &schema, &array, &error) || weir_end(db, "s", &error));
    assert_null(array.release);
    schema.release(&schema);
    expect_answer("SELECT * FROM s", "1970-01-02 00:00:00,4;");
}

TEST(handles_outlive_their_connection) {
    struct ArrowArrayStream stream;
    struct ArrowArray array;
    OK(start_arrow(db, "SELECT 42::BIGINT", &stream, &error));
    weir_disconnect(db);
    db = NULL;
    assert_int_equal(stream.get_next(&stream, &array), 0);
    stream.release(&stream);
    struct ArrowArray moved = *array.children[0];
    array.children[0]->release = NULL;
    array.release(&array);
    assert_int_equal(*(const int64_t *)moved.buffers[1], 42);
    moved.release(&moved);
}

static void *push_many(void *unused) {
    for (int second = 0; second < 40; second++) push(db, "s", second, 1, NULL);
    weir_end(db, "s", NULL);
    return unused;
}

TEST(one_thread_pulls_while_another_pushes) {
    AUTO(result) WeirResult *result = NULL;
    Seen seen = {0};
    pthread_t thread;
    OK(start(db, totals, &result, &error));
    assert_int_equal(pthread_create(&thread, NULL, push_many, NULL), 0);
    OK(drain(result, WEIR_FOREVER, &seen, &error));
    pthread_join(thread, NULL);
    assert_string_equal(seen.text, "10;10;10;10;");
}

static void cancel_on_signal(__attribute__((unused)) int number) {
    weir_cancel(db); // NOLINT(bugprone-signal-handler): it is safe there, and that is what is tested
}

TEST(a_signal_handler_cancels_a_wait) {
    Seen seen = {0};
    assert_true(signal(SIGALRM, cancel_on_signal) != SIG_ERR);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
    FAILS(ask(db, totals, &seen, &error), WEIR_ERROR_CANCELLED, "cancelled");
    FAILS(weir_execute(db, "SELECT 1", &error), WEIR_ERROR_CANCELLED, "cancelled");
    weir_resume(db);
    expect_answer("SELECT 1", "1;");
}

static void see_word(void *seen, const char *word, WeirWord kind) {
    if (kind == WEIR_WORD_RELATION || kind == WEIR_WORD_COLUMN) see_text(seen, word, strlen(word));
}

TEST(completion_knows_the_columns_of_views) {
    Seen seen = {0};
    OK(weir_execute(db, "CREATE VIEW zebra AS SELECT v AS Zed FROM s", &error));
    weir_complete(db, "ZE", see_word, &seen);
    assert_string_equal(seen.text, "zebraZed");
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(an_error_has_a_place_and_a_caret),
        CASE(values_come_typed),
        CASE(a_prepared_query_sees_the_rows_of_its_run),
        CASE(a_parameter_out_of_range_is_refused),
        CASE(results_are_pulled_once_final),
        CASE(flush_makes_the_newest_instant_final),
        CASE(a_push_is_refused_whole),
        CASE(subscribers_are_called_from_the_push),
        CASE(a_callback_cannot_hang_its_connection),
        CASE(a_sink_follows_pushes_until_it_is_dropped),
        CASE(the_clock_closes_the_windows_of_an_idle_stream),
        CASE(arrow_goes_out_and_comes_back),
        CASE(an_arrow_batch_is_pushed_by_column_name),
        CASE(handles_outlive_their_connection),
        CASE(one_thread_pulls_while_another_pushes),
        CASE(a_signal_handler_cancels_a_wait),
        CASE(completion_knows_the_columns_of_views),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
