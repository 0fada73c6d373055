/* A light client for the server benchmarks, the same for Weir and PostgreSQL. It prints one time, in seconds.
 *   pg_client DSN copy BATCHES KEYS        COPY into events; the time for all
 *   pg_client DSN insert ROWS SQL          16 clients each run SQL for ROWS rows; the time for all
 *   pg_client DSN notice ROWS SQL LISTEN   from sending SQL to hearing of it on LISTEN; the 99th percentile */
#include <libpq-fe.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BATCH_ROWS = 10000, LINE_ROOM = 64, CLIENTS = 16, NUMBER_ROOM = 24 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void require(PGconn *db, int condition) {
    if (condition) return;
    fprintf(stderr, "pg_client: %s\n", PQerrorMessage(db));
    exit(1);
}

static ExecStatusType expect(PGconn *db, PGresult *result) {
    ExecStatusType status = PQresultStatus(result);
    require(db, status != PGRES_FATAL_ERROR);
    PQclear(result);
    return status;
}

static void finish(PGconn *db) {
    for (PGresult *result; (result = PQgetResult(db));) expect(db, result);
}

static PGconn *connect_to(const char *dsn, const char *prepared) {
    PGconn *db = PQconnectdb(dsn);
    require(db, PQstatus(db) == CONNECTION_OK);
    if (prepared) expect(db, PQprepare(db, "push", prepared, 0, NULL));
    return db;
}

static void send_row(PGconn *db, long number) {
    char key[NUMBER_ROOM], value[NUMBER_ROOM];
    snprintf(key, sizeof key, "%ld", number % 1000);
    snprintf(value, sizeof value, "%ld.5", number);
    require(db, PQsendQueryPrepared(db, "push", 2, (const char *[]){key, value}, NULL, NULL, 0));
}

/* One row a millisecond. */
static int write_batch(char *text, long first, long keys) {
    int length = 0;
    for (long row = first; row < first + BATCH_ROWS; row++) {
        length += (int)strftime(text + length, LINE_ROOM, "%F %T", gmtime(&(time_t){1767225600 + row / 1000}));
        length += sprintf(text + length, ".%03ld\t%ld\t%ld.%02ld\n", row % 1000, random() % keys, random() % 1000,
                          random() % 100);
    }
    return length;
}

static double copy(const char *dsn, long batches, long keys) {
    PGconn *db = connect_to(dsn, NULL);
    char(*texts)[BATCH_ROWS * LINE_ROOM] = calloc((size_t)batches, sizeof *texts);
    int *lengths = calloc((size_t)batches, sizeof *lengths);
    require(db, texts && lengths);
    for (long i = 0; i < batches; i++) lengths[i] = write_batch(texts[i], i * BATCH_ROWS, keys);
    double start = now();
    for (long i = 0; i < batches; i++) {
        expect(db, PQexec(db, "COPY events FROM STDIN"));
        require(db, PQputCopyData(db, texts[i], lengths[i]) == 1 && PQputCopyEnd(db, NULL) == 1);
        finish(db);
    }
    double seconds = now() - start;
    free(texts);
    free(lengths);
    return seconds;
}

typedef struct Inserter {
    PGconn *db;
    long rows;
    pthread_t thread;
} Inserter;

static void *insert_rows(void *argument) {
    const Inserter *inserter = argument;
    for (long row = 0; row < inserter->rows; row++) {
        send_row(inserter->db, row);
        finish(inserter->db);
    }
    return NULL;
}

static double insert(const char *dsn, long rows, const char *sql) {
    Inserter inserters[CLIENTS];
    for (int i = 0; i < CLIENTS; i++) inserters[i] = (Inserter){.db = connect_to(dsn, sql), .rows = rows};
    double start = now();
    for (int i = 0; i < CLIENTS; i++) pthread_create(&inserters[i].thread, NULL, insert_rows, &inserters[i]);
    for (int i = 0; i < CLIENTS; i++) pthread_join(inserters[i].thread, NULL);
    return now() - start;
}

static double await_value(PGconn *listener, int is_copy) {
    char *line = NULL;
    PGnotify *notice = NULL;
    if (is_copy) require(listener, PQgetCopyData(listener, &line, 0) > 0);
    while (!is_copy && !(notice = PQnotifies(listener))) {
        poll(&(struct pollfd){PQsocket(listener), POLLIN, 0}, 1, -1);
        require(listener, PQconsumeInput(listener));
    }
    double value = strtod(is_copy ? line : notice->extra, NULL);
    PQfreemem(is_copy ? (void *)line : notice);
    return value;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double notice(const char *dsn, long rows, const char *sql, const char *listen) {
    PGconn *db = connect_to(dsn, sql), *listener = connect_to(dsn, NULL);
    int is_copy = expect(listener, PQexec(listener, listen)) == PGRES_COPY_OUT;
    double *delays = calloc((size_t)rows, sizeof *delays);
    require(db, delays != NULL);
    for (long row = 0; row < rows; row++) {
        double start = now();
        send_row(db, row);
        require(listener, await_value(listener, is_copy) == (double)row + 0.5);
        delays[row] = now() - start;
        finish(db);
    }
    qsort(delays, (size_t)rows, sizeof *delays, compare);
    double seconds = delays[rows * 99 / 100];
    free(delays);
    return seconds;
}

int main(int count, char **arguments) {
    if (count < 5) return 2;
    const char *dsn = arguments[1], *mode = arguments[2];
    long size = strtol(arguments[3], NULL, 10);
    double seconds = strcmp(mode, "copy") == 0     ? copy(dsn, size, strtol(arguments[4], NULL, 10))
                     : strcmp(mode, "insert") == 0 ? insert(dsn, size, arguments[4])
                                                   : notice(dsn, size, arguments[4], arguments[5]);
    printf("%.9f\n", seconds);
    return 0;
}
