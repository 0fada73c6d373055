/* What only the C level can provoke: each allocation and each write of a copy failing in turn. */
#include <dirent.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "io/reader.h"
#include "io/writer.h"

typedef struct Copy {
    Reader *reader;
    Writer *writer;
    Batches batches;
} Copy;

static bool read_all(Context *cx, Copy *copy) {
    static const size_t COLUMNS[] = {0, 1, 2, 3};
    ReadResult result = READ_WIDENED;
    while (result != READ_END) {
        if (result == READ_WIDENED) {
            batches_free(&copy->batches);
            TRY(reader_start(cx, copy->reader, COLUMNS, COUNT_OF(COLUMNS), NULL, NULL));
        }
        TRY(vec_reserve(cx, &copy->batches, 1));
        TRY(result = reader_next(cx, copy->reader, &copy->batches.items[copy->batches.count]));
        copy->batches.count += result == READ_ROWS;
    }
    return true;
}

static bool run_copy(Context *cx, Copy *copy, const char *from, const char *to, ThreadPool *pool) {
    TRY(copy->reader = reader_open(cx, &(ReaderSpec){.path = from, .pool = pool}));
    TRY(read_all(cx, copy));
    TRY(copy->writer = writer_open(cx, &(WriterSpec){.path = to, .schema = reader_schema(copy->reader), .pool = pool}));
    FOR_EACH (batch, copy->batches) TRY(writer_write(cx, copy->writer, *batch));
    return writer_finish(cx, copy->writer);
}

static WeirStatus copy_file(const char *from, const char *to, size_t threads, size_t failing_allocation) {
    Context cx = {.memory = memory_new(SIZE_MAX)};
    ThreadPool *pool = thread_pool_new(&cx, threads);
    memory_fail_nth(cx.memory, failing_allocation);
    Copy copy = {0};
    WeirStatus status = run_copy(&cx, &copy, from, to, pool) ? WEIR_OK : cx.error.status;
    writer_close(copy.writer);
    reader_close(copy.reader);
    batches_free(&copy.batches);
    thread_pool_free(pool);
    assert_int_equal(memory_used(cx.memory), 0);
    memory_release(cx.memory);
    return status;
}

static size_t count_outputs(void) {
    DIR *folder = opendir("out");
    size_t count = 0;
    while (folder && readdir(folder)) count++;
    if (folder) closedir(folder);
    return count - 2;
}

/* Several chunks, with a last row that widens a column. */
static int write_inputs(void **state) {
    (void)state;
    enum { ROWS = 300, PAD = 1000 };
    FILE *csv = fopen("in.csv", "w"), *json = fopen("in.jsonl", "w");
    if (!csv || !json) return 1;
    (void)fputs("ts,v,note\n", csv);
    for (int row = 1; row <= ROWS; row++) {
        const char *fraction = row == ROWS ? ".5" : "";
        (void)fprintf(csv, "2026-01-01 10:00:00,%d%s,\"a \"\"%*d\"\n", row, fraction, PAD, row);
        (void)fprintf(json, "{\"o\": {\"a\": 1}, \"v\": %d%s, \"note\": \"\\n%*d\"}\n", row, fraction, PAD, row);
    }
    return fclose(csv) || fclose(json) || mkdir("out", 0700);
}

static void each_allocation_may_fail(void **state) {
    (void)state;
    static const struct {
        const char *from, *to;
        size_t threads;
    } COPIES[] = {{"in.csv", "out/o.jsonl.zst", 1}, {"*.jsonl", "out/o.csv", 3}};
    for (size_t i = 0; i < COUNT_OF(COPIES); i++) {
        size_t nth = 1;
        for (WeirStatus status; (status = copy_file(COPIES[i].from, COPIES[i].to, COPIES[i].threads, nth)); nth++) {
            assert_int_equal(status, WEIR_ERROR_MEMORY);
            assert_int_equal(count_outputs(), 0);
        }
        assert_true(nth > 30);
        assert_int_equal(unlink(COPIES[i].to), 0);
    }
}

static void a_disk_may_fill_at_any_byte(void **state) {
    (void)state;
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    (void)signal(SIGXFSZ, SIG_IGN);
    for (rlim_t room = 0; room < 300000; room += 29999) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, before.rlim_max});
        WeirStatus status = copy_file("in.csv", "out/o.csv", 2, 0);
        setrlimit(RLIMIT_FSIZE, &before);
        assert_int_equal(status, WEIR_ERROR_IO);
        assert_int_equal(count_outputs(), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_allocation_may_fail),
                                       cmocka_unit_test(a_disk_may_fill_at_any_byte)};
    return cmocka_run_group_tests(tests, write_inputs, NULL);
}
