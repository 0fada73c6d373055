/* Each kind of change runs with the power cut, a write or sync failing, or memory running out, at one step after
 * another. The database must then open in the old state or the new one, and in the new one if it said so. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api_support.h"
#include "engine/connection.h"

/* ---- A disk that fails ---- */

typedef enum Fault { FAULT_NONE, FAULT_KILL, FAULT_POWER, FAULT_ONCE, FAULT_FULL, FAULT_MEMORY } Fault;

enum { ACKNOWLEDGED = 1, STRUCK = 2, UNSYNCED = 4, BAD_ERROR = 8, EXIT_BASE = 64, MOST_FILES = 32 };

static struct {
    Fault fault;
    size_t steps_left;
    int outcome;
    struct Written {
        char path[PATH_MAX];
        bool has_synced_bytes, has_synced_name;
    } files[MOST_FILES];
    size_t file_count;
} disk;

static struct Written *written_file(int descriptor, bool adds, char *path) {
    char link[64];
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[MAX(length, 0)] = '\0';
    for (size_t i = 0; i < disk.file_count; i++) {
        if (strcmp(disk.files[i].path, path) == 0) return &disk.files[i];
    }
    if (!adds || disk.file_count == MOST_FILES) return NULL;
    memcpy(disk.files[disk.file_count].path, path, PATH_MAX);
    return &disk.files[disk.file_count++];
}

/* A power cut takes the new files that were not synced, with their folder, and leaves all that SQLite has written. */
static void stop(void) {
    for (size_t i = 0; disk.fault == FAULT_POWER && i < disk.file_count; i++) {
        const struct Written *file = &disk.files[i];
        if (strstr(file->path, ".seg") && !(file->has_synced_bytes && file->has_synced_name))
            syscall(SYS_unlinkat, AT_FDCWD, file->path, 0);
    }
    _exit(EXIT_BASE + disk.outcome);
}

/* Counts a step, and tells whether it is to go wrong. */
static bool strikes(void) {
    if (disk.fault == FAULT_NONE || disk.fault == FAULT_MEMORY) return false;
    if (disk.outcome & STRUCK) return disk.fault == FAULT_FULL;
    if (--disk.steps_left == 0) disk.outcome |= STRUCK;
    return disk.steps_left == 0;
}

static int strike(void) {
    if (disk.fault == FAULT_KILL || disk.fault == FAULT_POWER) stop();
    errno = disk.fault == FAULT_FULL ? ENOSPC : EIO;
    return -1;
}

ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset) {
    char path[PATH_MAX];
    struct Written *file = disk.fault ? written_file(descriptor, true, path) : NULL;
    if (file) file->has_synced_bytes = false;
    bool fails = strikes();
    /* The format file's few bytes lie in one sector, which is written whole or not at all. */
    ssize_t written = syscall(SYS_pwrite64, descriptor, bytes, !fails ? size : size > 64 ? size / 2 : 0, offset);
    return fails ? strike() : written;
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t size, off64_t offset) {
    return pwrite(descriptor, bytes, size, offset);
}

int fsync(int descriptor) {
    if (strikes()) return strike();
    char path[PATH_MAX];
    struct Written *file = written_file(descriptor, false, path);
    if (file) file->has_synced_bytes = true;
    for (size_t i = 0, length = strlen(path); i < disk.file_count; i++) {
        const char *other = disk.files[i].path;
        disk.files[i].has_synced_name |= strncmp(other, path, length) == 0 && strrchr(other, '/') == other + length;
    }
    return 0;
}

int fdatasync(int descriptor) {
    return fsync(descriptor);
}

int unlinkat(int folder, const char *name, int flags) {
    return strikes() ? strike() : (int)syscall(SYS_unlinkat, folder, name, flags);
}

/* ---- Changes ---- */

typedef struct Change {
    const char *sql;
    const char *folder; /* whose state it changes */
    bool starts_bare;   /* with no database */
} Change;

#define NUMBERS(count)                                                                                                 \
    "(SELECT row_number() OVER (ORDER BY a.n, b.n) AS n FROM digits a, digits b WHERE a.n <= " #count ")"
#define ROWS_OF(count) "SELECT n, n % 2 AS k, sqrt(n) AS v FROM " NUMBERS(count)

static const char START[] = "CREATE TABLE digits FROM 'digits.csv';"
                            "CREATE TABLE t PARTITION BY k AS " ROWS_OF(
                                60) ";"
                                    "INSERT INTO t VALUES (-1, 0, 0.5);"
                                    "CREATE CUBE by_k ON t AS SELECT k, count(*), sum(v), max(n) GROUP BY k;"
                                    "CREATE VIEW shown AS SELECT * FROM t";

static const Change changes[] = {
    {"CREATE TABLE t (n BIGINT, k BIGINT, v DOUBLE)", "db", true},
    {"INSERT INTO t VALUES (-2, 0, 1.5)", "db", false},
    {"INSERT INTO t " ROWS_OF(55), "db", false},
    {"COPY t (n) FROM 'digits.csv'", "db", false},
    {"UPDATE t SET v = v + 1 WHERE n % 100 = 1", "db", false},
    {"UPDATE t SET k = 7 WHERE n > 5000", "db", false},
    {"DELETE FROM t WHERE k = 1 OR n < 2000", "db", false},
    {"DELETE FROM t", "db", false},
    {"CREATE OR REPLACE TABLE t AS " ROWS_OF(30), "db", false},
    {"CREATE CUBE by_n ON t AS SELECT n, sum(v) GROUP BY n", "db", false},
    {"CREATE OR REPLACE VIEW shown AS SELECT 1", "db", false},
    {"DROP TABLE t CASCADE", "db", false},
    {"BACKUP TO 'copy'", "copy", false},
};

/* ---- The harness ---- */

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int copy_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    char target[PATH_MAX];
    (void)walk, (void)snprintf(target, sizeof target, "db%s", path + strlen("start"));
    if (kind == FTW_D) return mkdir(target, 0700);
    int from = open(path, O_RDONLY), to = open(target, O_WRONLY | O_CREAT, 0600);
    bool is_copied = copy_file_range(from, NULL, to, NULL, (size_t)status->st_size, 0) == status->st_size;
    return close(from) || close(to) || !is_copied;
}

static size_t count_paths(const char *pattern, bool removes) {
    glob_t found = {0};
    glob(pattern, GLOB_BRACE, NULL, &found);
    size_t count = found.gl_pathc;
    for (size_t i = 0; removes && i < count; i++) nftw(found.gl_pathv[i], remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    globfree(&found);
    return count;
}

static void reset(const Change *change) {
    count_paths("{db,copy*}", true);
    if (!change->starts_bare) assert_int_equal(nftw("start", copy_entry, 4, FTW_PHYS), 0);
}

static void ask_all(WeirConnection *db, Seen *seen) {
    static const char *const questions[] = {
        "SHOW TABLES", "SHOW VIEWS", "SHOW CUBES", "SELECT k, count(*), sum(v), max(n) FROM t GROUP BY k ORDER BY k",
        "SELECT k, count(*), sum(v), sum(n) FROM t USING NO CUBES GROUP BY k ORDER BY k"};
    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        WeirError error;
        if (ask(db, questions[i], seen, &error) && error.status != WEIR_ERROR_QUERY) fail_msg("%s", error.text);
    }
}

/* With the number of files, which shows that those left behind are swept. */
static Seen state_of(const Change *change) {
    Seen seen = {0};
    WeirConnection *db;
    WeirError error;
    if (weir_connect(change->folder, &db, &error)) fail_msg("%s", error.text);
    ask_all(db, &seen);
    char pattern[32];
    (void)snprintf(pattern, sizeof pattern, "%s/data/*", change->folder);
    see_text(&seen, &(char){(char)('0' + count_paths(pattern, false))}, 1);
    if (weir_execute(db, "CREATE VIEW still_works AS SELECT 1", &error)) fail_msg("%s", error.text);
    weir_disconnect(db);
    return seen;
}

/* A connection that has said that a change failed must not show it. */
static void attempt(const Change *change, Fault fault, size_t step) {
    WeirConnection *db = NULL;
    WeirError error;
    Seen before = {0}, after = {0};
    if (!change->starts_bare && !weir_connect("db", &db, &error) && fault >= FAULT_ONCE) ask_all(db, &before);
    disk.fault = fault;
    disk.steps_left = step;
    WeirStatus status = db ? WEIR_OK : weir_connect("db", &db, &error);
    Memory *account = db ? db->memory : NULL;
    void *probe = db ? mem_alloc(&(Context){.memory = account}, 1) : NULL;
    if (fault == FAULT_MEMORY) memory_fail_nth(account, step);
    if (!status) status = weir_execute(db, change->sql, &error);
    if (fault == FAULT_MEMORY) memory_fail_nth(account, 0);
    if (fault == FAULT_MEMORY && status) disk.outcome |= STRUCK;
    if (!status) disk.outcome |= ACKNOWLEDGED;
    for (size_t i = 0; !status && i < disk.file_count; i++) {
        if (strstr(disk.files[i].path, "db/catalog.sqlite-wal") && !disk.files[i].has_synced_bytes)
            disk.outcome |= UNSYNCED;
    }
    if (status && db && fault >= FAULT_ONCE) ask_all(db, &after);
    if (status &&
        (status != (fault == FAULT_MEMORY ? WEIR_ERROR_MEMORY : WEIR_ERROR_IO) || strcmp(before.text, after.text) != 0))
        disk.outcome |= BAD_ERROR;
    weir_disconnect(db);
    if (account && memory_used(account) > 32) disk.outcome |= BAD_ERROR;
    mem_free(probe);
    stop();
}

static int outcome_of(const Change *change, Fault fault, size_t step) {
    reset(change);
    int status;
    pid_t child = fork();
    if (child == 0) attempt(change, fault, step);
    assert_true(waitpid(child, &status, 0) == child && WIFEXITED(status));
    assert_in_range(WEXITSTATUS(status), EXIT_BASE, EXIT_BASE + 2 * BAD_ERROR - 1);
    return WEXITSTATUS(status) - EXIT_BASE;
}

/* Power cuts and single failures come at every step. WEIR_STRIDE=1 does the same for the other faults. */
static size_t stride_of(Fault fault) {
    static const size_t strides[] = {
        [FAULT_KILL] = 7, [FAULT_POWER] = 1, [FAULT_ONCE] = 1, [FAULT_FULL] = 5, [FAULT_MEMORY] = 37};
    const char *given = getenv("WEIR_STRIDE");
    return given ? (size_t)MAX(strtol(given, NULL, 10), 1) : strides[fault];
}

static void is_atomic_and_durable(void **state) {
    const Change *change = *state;
    reset(change);
    Seen old = state_of(change);
    assert_int_equal(outcome_of(change, FAULT_NONE, 0), ACKNOWLEDGED);
    Seen new = state_of(change);
    assert_string_not_equal(old.text, new.text);
    for (Fault fault = FAULT_KILL; fault <= FAULT_MEMORY; fault++) {
        size_t step = 1;
        for (int outcome = STRUCK; outcome & STRUCK; step += stride_of(fault)) {
            outcome = outcome_of(change, fault, step);
            Seen seen = state_of(change);
            bool is_sound =
                strcmp(seen.text, new.text) == 0 || (!(outcome & ACKNOWLEDGED) && strcmp(seen.text, old.text) == 0);
            if (!is_sound || outcome & (UNSYNCED | BAD_ERROR))
                fail_msg("fault %d at step %zu has outcome %d, and leaves %s", fault, step, outcome, seen.text);
        }
        assert_true(step > 1 + stride_of(fault));
    }
}

static int make_start(__attribute__((unused)) void **state) {
    FILE *digits = fopen("digits.csv", "w");
    assert_true(digits && fputs("n\n", digits) >= 0);
    for (int n = 1; n <= 100; n++) assert_true(fprintf(digits, "%d\n", n) > 0);
    assert_int_equal(fclose(digits), 0);
    WeirConnection *db;
    WeirError error;
    count_paths("start", true);
    if (weir_connect("start", &db, &error) || weir_execute(db, START, &error)) fail_msg("%s", error.text);
    weir_disconnect(db);
    return count_paths("start/data/*", false) == 0;
}

int main(void) {
    struct CMUnitTest tests[COUNT_OF(changes)];
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        tests[i] = (struct CMUnitTest){
            .name = changes[i].sql, .test_func = is_atomic_and_durable, .initial_state = (void *)&changes[i]};
    }
    return cmocka_run_group_tests(tests, make_start, NULL);
}
