/* Each scenario runs with its n-th allocation failing, and with the disk filling up at its n-th write, for one n after
 * another. It must give the right answer or a clear error, and leave no block, descriptor or partial file behind. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "api_support.h"
#include "engine/connection.h"

/* ---- A disk that fills up ---- */

static size_t writes_left; /* 0 for no limit */
static bool disk_is_full;

/* The write that fills the disk is a short one, and those after it fail. */
static ssize_t room_for(int descriptor, size_t size) {
    struct stat status;
    if (descriptor <= STDERR_FILENO || fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return (ssize_t)size;
    if (disk_is_full) {
        errno = ENOSPC;
        return -1;
    }
    disk_is_full = writes_left && --writes_left == 0;
    return (ssize_t)(disk_is_full ? size / 2 : size);
}

ssize_t write(int descriptor, const void *bytes, size_t size) {
    ssize_t room = room_for(descriptor, size);
    return room < 0 ? room : syscall(SYS_write, descriptor, bytes, room);
}

ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset) {
    ssize_t room = room_for(descriptor, size);
    return room < 0 ? room : syscall(SYS_pwrite64, descriptor, bytes, room, offset);
}

/* ---- Scenarios ---- */

typedef struct Scenario {
    WeirStatus (*run)(WeirConnection *db, Seen *seen, WeirError *error);
    const char *answer;
    const char *memory;
    size_t allocation_step, write_step; /* how n grows; a write_step of 0 means that it writes nothing */
} Scenario;

static WeirStatus files(WeirConnection *db, Seen *seen, WeirError *error) {
    CHECK(weir_input(db, "s", "small.csv", error));
    return ask(db,
               "CREATE TABLE names FROM 'names.jsonl';"
               "CREATE VIEW sums AS SELECT k, sum(v) AS total FROM s [TUMBLE 1 MINUTE] GROUP BY k;"
               "SELECT name, total FROM sums JOIN names USING (k) ORDER BY total",
               seen, error);
}

static WeirStatus tables(WeirConnection *db, Seen *seen, WeirError *error) {
    CHECK(weir_execute(db,
                       "CREATE TABLE t (k TEXT, v INTEGER); COPY t FROM 'small.csv'; INSERT INTO t (v) VALUES (8);"
                       "UPDATE t SET v = -v WHERE k = 'b'; DELETE FROM t WHERE v = 1",
                       error));
    CHECK(ask(db, "SHOW TABLES", seen, error));
    CHECK(ask(db, "DESCRIBE t", seen, error));
    return ask(db, "SELECT sum(v) FROM t", seen, error);
}

static WeirStatus cubes(WeirConnection *db, Seen *seen, WeirError *error) {
    CHECK(weir_execute(
        db,
        "CREATE TABLE t FROM 'small.csv';"
        "CREATE CUBE c ON t AS SELECT k, date_trunc('second', ts), avg(v), max(v) WHERE v > 0 GROUP BY 1, 2;"
        "INSERT INTO t VALUES ('2026-01-01 10:00:03.5', 'a', 8), ('2026-01-01 10:00:01.5', 'a', 16);"
        "UPDATE t SET v = 3 WHERE v = 8",
        error));
    return ask(db, "SELECT sum(v), max(v) FROM t WHERE v > 0 AND ts > '2026-01-01 10:00:01.2'", seen, error);
}

static WeirStatus pushes(WeirConnection *db, Seen *seen, WeirError *error) {
    AUTO(result) WeirResult *result = NULL;
    CHECK(start(db, "CREATE STREAM s (ts TIMESTAMP, v SMALLINT) LATENESS 5 SECONDS; SELECT v FROM s", &result, error));
    CHECK(weir_result_subscribe(result, see_rows, seen, error));
    static const int seconds[] = {3, 1, 2, 9, 7, 20};
    for (size_t i = 0; i < COUNT_OF(seconds); i++) CHECK(push(db, "s", seconds[i], seconds[i], error));
    return weir_end(db, "s", error);
}

static WeirStatus texts(WeirConnection *db, Seen *seen, WeirError *error) {
    const WeirText forms[] = {
        {.bytes = "V;K\n1;a\n"},
        {.bytes = "{\"v\": 2}"},
        {.bytes = "a\\tb\"\t3\n", .format = "text"},
        {.bytes = "\" a\"\"b\",4\r\n\"\",5\r\n,\r\n\\.\r\n", .is_copy = true},
        {.bytes = "6", .columns = (const char *const[]){"v"}, .column_count = 1},
    };
    CHECK(weir_execute(db, "CREATE TABLE t (k TEXT, v INTEGER)", error));
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        WeirText text = forms[i];
        text.length = strlen(text.bytes);
        CHECK(weir_push_text(db, "t", &text, NULL, error));
    }
    return ask(db, "SELECT * FROM t ORDER BY v", seen, error);
}

static void statement_cleanup(WeirStatement **statement) {
    weir_statement_free(*statement);
}

static WeirStatus statements(WeirConnection *db, Seen *seen, WeirError *error) {
    static const char *const texts[] = {"INSERT INTO t (v, k) VALUES ($1, $2), (-$1, upper($2))",
                                        "SELECT k, v * $1 FROM t WHERE lower(k) = $2 ORDER BY v"};
    const WeirValue values[] = {{.type = WEIR_TYPE_BIGINT, .integer = 3}, {.type = WEIR_TYPE_TEXT, .text = "it's"}};
    AUTO(query) WeirQuery *query = NULL;
    CHECK(weir_execute(db, "CREATE TABLE t (k TEXT, v INTEGER)", error));
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        AUTO(statement) WeirStatement *statement = NULL;
        const WeirColumn *columns;
        size_t count;
        uint64_t rows;
        CHECK(weir_statement_new(db, texts[i], strlen(texts[i]), &statement, error));
        CHECK(weir_statement_describe(statement, &columns, &count, error));
        assert_int_equal(weir_statement_parameter_type(statement, 0), WEIR_TYPE_INTEGER);
        CHECK(weir_statement_run(statement, values, COUNT_OF(values), &rows, &query, error));
        assert_int_equal(query ? count : rows, 2);
    }
    AUTO(result) WeirResult *result = NULL;
    CHECK(weir_query_run(query, &result, error));
    return drain(result, WEIR_FOREVER, seen, error);
}

static WeirStatus arrow(WeirConnection *db, Seen *seen, WeirError *error) {
    struct ArrowArrayStream stream;
    CHECK(start_arrow(db, "SELECT * FROM 'small.csv'", &stream, error));
    WeirStatus status = weir_arrow_stream(db, "a", &stream, "ts", NULL, error);
    /* A producer's failure reaches the consumer as a failure to read. */
    CHECK(status == WEIR_ERROR_IO && strstr(error->message, "out of memory") ? WEIR_ERROR_MEMORY : status);
    return ask(db, "SELECT k FROM a", seen, error);
}

static WeirStatus sinks(WeirConnection *db, Seen *seen, WeirError *error) {
    CHECK(weir_set(db, "rejects", "rejects.csv", error));
    CHECK(weir_execute(db,
                       "CREATE STREAM s (ts TIMESTAMP, v INTEGER) FROM 'dirty.csv';"
                       "CREATE SINK one TO 'one.csv' AS SELECT v FROM s;"
                       "CREATE SINK two TO 'two.jsonl.gz' AS SELECT 2 * v AS w FROM s",
                       error));
    assert_int_equal(weir_reject_count(db), 2);
    return ask(db, "SELECT sum(v + w) FROM 'one.csv', 'two.jsonl.gz'", seen, error);
}

static void writer_cleanup(WeirWriter **writer) {
    weir_writer_free(*writer);
}

static WeirStatus spills(WeirConnection *db, Seen *seen, WeirError *error) {
    AUTO(result) WeirResult *result = NULL;
    AUTO(writer) WeirWriter *writer = NULL;
    CHECK(weir_writer_to_path(db, "one.csv", NULL, &writer, error));
    CHECK(start(db, "SELECT count(*) AS n, first(v) AS head, last(v) AS tail FROM 'big.csv' [TUMBLE 1 YEAR]", &result,
                error));
    CHECK(weir_writer_write(writer, result, error));
    CHECK(weir_writer_commit(writer, error));
    return ask(db, "SELECT n, head, tail FROM 'one.csv'", seen, error);
}

static void answer_cleanup(char **answer) {
    weir_draft_free(*answer);
}

static WeirStatus drafts(WeirConnection *db, Seen *seen, WeirError *error) {
    static const char sql[] = "CREATE TABLE t (v INT); CREATE STREAM s (v INT); INSERT INTO s VALUES (1);"
                              "CREATE VIEW w AS SELECT t.v + 1 FROM t; SELECT * FROM s [RANGE 1] JOIN t USING (v)";
    AUTO(answer) char *script = NULL, *outline = NULL, *preview = NULL, *shown = NULL;
    CHECK(
        weir_execute(db, "CREATE TABLE t (v INT); INSERT INTO t VALUES (3); CREATE VIEW w AS SELECT v FROM t", error));
    CHECK(weir_draft_script(db, sql, strlen(sql), &script, error));
    CHECK(weir_draft_outline(db, sql, strlen(sql), &outline, error));
    CHECK(weir_draft_preview(db, sql, strlen(sql), 4, SIZE_MAX, &preview, error));
    CHECK(weir_draft_apply(db, sql, strlen(sql), NULL, &shown, error));
    return ask(db, "SELECT * FROM w", seen, error);
}

static void task_cleanup(WeirTask **task) {
    weir_task_free(*task);
}

/* The stages are a chain, and one task takes all the parts of each. */
static WeirStatus stages(WeirConnection *db, Seen *seen, WeirError *error) {
    AUTO(query) WeirQuery *query = NULL;
    AUTO(task) WeirTask *giver = NULL, *taker = NULL;
    AUTO(result) WeirResult *result = NULL;
    const WeirSplit *split;
    CHECK(weir_prepare(db, "SELECT max(n) AS n FROM (SELECT sum(v) AS n FROM 'small.csv' [TUMBLE 1 DAY] GROUP BY k)",
                       &query, error));
    CHECK(weir_query_split(query, &split, error));
    assert_int_equal(split->stage_count, 3);
    for (size_t stage = split->stage_count; stage-- > 0;) {
        weir_task_free(giver);
        giver = MOVE(taker);
        CHECK(weir_task_new(query, &(WeirTaskSpec){.stage = stage, .parts = 5, .now = split->now}, &taker, error));
        for (WeirBlock block; giver;) {
            CHECK(weir_task_next(giver, &block, error));
            if (!block.bytes) break;
            CHECK(weir_task_add(taker, block.bytes, block.size, error));
        }
    }
    CHECK(weir_task_result(taker, &result, error));
    return drain(result, WEIR_FOREVER, seen, error);
}

static const Scenario scenarios[] = {
    {files, "the second of the names,2;first,5;", NULL, 1, 0},
    {tables, "t,memory,3,237;k,TEXT,NULL;v,INTEGER,NULL;10;", NULL, 1, 0},
    {pushes, "1;2;3;7;9;20;end", NULL, 1, 0},
    {arrow, "b;a;a;", NULL, 1, 0},
    {sinks, "30;", NULL, 1, 1},
    {spills, "30000,0,29999;", "4MB", 41, 9},
    {texts, "a,1;NULL,2;a\tb\",3; a\"b,4;,5;NULL,6;NULL,NULL;", NULL, 1, 0},
    {statements, "IT'S,-9;it's,9;", NULL, 1, 0},
    {cubes, "24,16;", NULL, 1, 0},
    {stages, "2026-01-01 00:00:00,2026-01-02 00:00:00,5;", NULL, 1, 0},
    {drafts, "4;", NULL, 3, 0},
};

/* ---- The harness ---- */

static void make_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int make_inputs(__attribute__((unused)) void **state) {
    make_file("small.csv", "ts,k,v\n2026-01-01 10:00:02,a,1\n2026-01-01 10:00:01,b,2\n2026-01-01 10:00:03,a,4\n");
    make_file("dirty.csv", "ts,v\n2026-01-01 10:00:01,1\n,2\n2026-01-01 10:00:02,x\n2026-01-01 10:00:03,4\n");
    make_file("names.jsonl",
              "{\"k\": \"a\", \"name\": \"first\"}\n{\"k\": \"b\", \"name\": \"the second of the names\"}\n");
    FILE *big = fopen("big.csv", "w");
    assert_true(big && fputs("ts,v\n", big) >= 0);
    for (int row = 0; row < 30000; row++) {
        int v = row * 7919 % 30000;
        assert_true(fprintf(big, "2026-01-01 %02d:%02d:%02d,%d\n", v / 3600, v / 60 % 60, v % 60, v) > 0);
    }
    return fclose(big) || setenv("TMPDIR", ".", 1);
}

static size_t entries_in(const char *path) {
    DIR *folder = opendir(path);
    size_t count = 0;
    assert_non_null(folder);
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

/* An output that is there is whole, and is as it is after a run without faults. */
static void remove_outputs(bool is_reference) {
    static const char *const outputs[] = {"one.csv", "two.jsonl.gz"};
    static off_t sizes[COUNT_OF(outputs)];
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        struct stat status;
        if (stat(outputs[i], &status) != 0) continue;
        if (is_reference) sizes[i] = status.st_size;
        assert_int_equal(status.st_size, sizes[i]);
        unlink(outputs[i]);
    }
    unlink("rejects.csv");
}

typedef enum Failing { FAILING_NOTHING, FAILING_QUERY_MEMORY, FAILING_EXPORT_MEMORY, FAILING_WRITE } Failing;

/* Returns whether the scenario failed. */
static bool run_once(const Scenario *scenario, Failing failing, size_t n) {
    size_t descriptors = entries_in("/proc/self/fd"), names = entries_in(".");
    WeirConnection *db;
    WeirError error;
    Seen seen = {0};
    assert_int_equal(weir_connect(NULL, &db, NULL) || weir_set(db, "threads", "1", NULL), WEIR_OK);
    if (scenario->memory) assert_int_equal(weir_set(db, "memory", scenario->memory, NULL), WEIR_OK);
    Memory *account = failing == FAILING_EXPORT_MEMORY ? db->database->exports : db->memory;
    void *probe = mem_alloc(&(Context){.memory = account}, 1);
    memory_fail_nth(account, failing == FAILING_WRITE ? 0 : n);
    writes_left = failing == FAILING_WRITE ? n : 0;

    WeirStatus status = scenario->run(db, &seen, &error);
    memory_fail_nth(account, 0);
    writes_left = disk_is_full = 0;
    WeirStatus wanted = failing == FAILING_WRITE ? WEIR_ERROR_IO : WEIR_ERROR_MEMORY;
    const char *cause = failing == FAILING_WRITE ? strerror(ENOSPC) : "out of memory";
    if (status && (!n || status != wanted || !strstr(error.message, cause))) fail_msg("n = %zu: %s", n, error.text);
    if (!status) assert_string_equal(seen.text, scenario->answer);

    assert_int_equal(ask(db, "SELECT 1", &seen, NULL), WEIR_OK);
    weir_disconnect(db);
    if (memory_used(account) > 32) fail_msg("n = %zu: %zu bytes are left", n, memory_used(account));
    mem_free(probe);
    remove_outputs(failing == FAILING_NOTHING);
    assert_int_equal(entries_in("/proc/self/fd"), descriptors);
    assert_int_equal(entries_in("."), names);
    return status != WEIR_OK;
}

/* A failure may be absorbed, so only several successes in a row show that n is past the end. */
static size_t count_failures(const Scenario *scenario, Failing failing, size_t step) {
    size_t failures = 0;
    for (size_t n = 1, successes = 0; successes < 3; n += step) {
        bool has_failed = run_once(scenario, failing, n);
        failures += has_failed;
        successes = has_failed ? 0 : successes + 1;
    }
    return failures;
}

static void survives(void **state) {
    const Scenario *scenario = *state;
    run_once(scenario, FAILING_NOTHING, 0);
    assert_true(count_failures(scenario, FAILING_QUERY_MEMORY, scenario->allocation_step) > 10);
    if (scenario->run == arrow) assert_true(count_failures(scenario, FAILING_EXPORT_MEMORY, 1) > 2);
    if (scenario->write_step) assert_true(count_failures(scenario, FAILING_WRITE, scenario->write_step) > 2);
}

#define CASE(label, index)                                                                                             \
    { .name = label, .test_func = survives, .initial_state = (void *)&scenarios[index] }

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE("files", 0), CASE("tables", 1), CASE("pushes", 2),  CASE("arrow", 3),
        CASE("sinks", 4), CASE("spills", 5), CASE("texts", 6),   CASE("statements", 7),
        CASE("cubes", 8), CASE("stages", 9), CASE("drafts", 10),
    };
    return cmocka_run_group_tests(tests, make_inputs, NULL);
}
