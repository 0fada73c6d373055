/* A file that was dropped on the canvas, read by the engine in a database of its own. Of the request, only a format
 * from a list and one quoted name reach its SQL. */
#include <errno.h>
#include <event2/http.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "server/http/json.h"
#include "server/studio/studio.h"

#define MEMORY_LIMIT "1GB"
#define PATH_FORMAT "/proc/self/fd/%d"

typedef struct Upload {
    Exchange *exchange;
    int input, output;
    WeirConnection *database;
    WeirQuery *query;
    WeirResult *result;
    WeirWriter *writer;
    WeirError error;
} Upload;

static void upload_free(Upload *upload) {
    weir_writer_free(upload->writer);
    weir_result_free(upload->result);
    weir_query_free(upload->query);
    weir_disconnect(upload->database);
    if (upload->input >= 0) close(upload->input);
    if (upload->output >= 0) close(upload->output);
}

static bool refuse_for_memory(const Upload *upload) {
    exchange_refuse(upload->exchange, HTTP_SERVUNAVAIL, NULL, "cannot hold the file: %s", strerror(errno));
    return false;
}

/* The engine knows the file by a path that would mean nothing to its owner. */
static bool refuse_for_error(Upload *upload) {
    char path[32], message[sizeof upload->error.message + sizeof "the file"];
    int length = snprintf(path, sizeof path, PATH_FORMAT, upload->input);
    const char *text = upload->error.message, *at = strstr(text, path);
    (void)snprintf(message, sizeof message, "%.*s%s%s", at ? (int)(at - text) : 0, text, at ? "the file" : "",
                   at ? at + length : text);
    exchange_refuse(upload->exchange, HTTP_BADREQUEST, upload->error.hint, "%s", message);
    return false;
}

/* Runs a query over the table `upload`. If it cannot, it has answered why. */
static bool run(Upload *upload, const char *query) {
    const char *format = exchange_parameter(upload->exchange, "format");
    if (!format || (strcmp(format, "csv") != 0 && strcmp(format, "tsv") != 0 && strcmp(format, "jsonl") != 0)) {
        exchange_refuse(upload->exchange, HTTP_BADREQUEST, NULL, "format is csv, tsv or jsonl");
        return false;
    }
    size_t length;
    const char *body = exchange_body(upload->exchange, &length);
    upload->input = memfd_create("upload", MFD_CLOEXEC);
    if (upload->input < 0 || write(upload->input, body, length) != (ssize_t)length) return refuse_for_memory(upload);
    char declaration[128];
    (void)snprintf(declaration, sizeof declaration, "CREATE TABLE upload FROM '" PATH_FORMAT "' WITH (format = %s)",
                   upload->input, format);
    WeirError *error = &upload->error;
    bool has_failed =
        weir_connect(NULL, &upload->database, error) || weir_set(upload->database, "memory", MEMORY_LIMIT, error) ||
        weir_set(upload->database, "threads", "1", error) || weir_execute(upload->database, declaration, error) ||
        weir_prepare(upload->database, query, &upload->query, error) ||
        weir_query_run(upload->query, &upload->result, error);
    return !has_failed || refuse_for_error(upload);
}

void serve_description(Exchange *exchange) {
    CLEANUP(upload_free) Upload upload = {exchange, .input = -1, .output = -1};
    if (!run(&upload, "SELECT * FROM upload")) return;
    struct evbuffer *out = exchange_output(exchange);
    exchange_begin(exchange, HTTP_OK, "application/json");
    json_add_columns(out, upload.result);
    evbuffer_add(out, "\n", 1);
}

static bool write_rows(Upload *upload) {
    if ((upload->output = memfd_create("sorted", MFD_CLOEXEC)) < 0) return refuse_for_memory(upload);
    WeirError *error = &upload->error;
    bool has_failed = weir_writer_to_descriptor(upload->database, upload->output, "jsonl", &upload->writer, error) ||
                      weir_writer_write(upload->writer, upload->result, error) ||
                      weir_writer_commit(upload->writer, error);
    if (has_failed) return refuse_for_error(upload);
    exchange_begin(upload->exchange, HTTP_OK, "application/x-ndjson");
    lseek(upload->output, 0, SEEK_SET);
    int got;
    while ((got = evbuffer_read(exchange_output(upload->exchange), upload->output, -1)) > 0) continue;
    return got == 0 || refuse_for_memory(upload);
}

void serve_sorted(Exchange *exchange) {
    CLEANUP(upload_free) Upload upload = {exchange, .input = -1, .output = -1};
    const char *column = exchange_parameter(exchange, "column");
    if (!column) {
        exchange_refuse(exchange, HTTP_BADREQUEST, "add ?column=NAME", "the column of the event time is not named");
        return;
    }
    /* A stream is in the order of its time, and keeps the file's order within an instant. */
    char *sql =
        sqlite3_mprintf("CREATE STREAM sorted FROM TABLE upload EVENT TIME \"%w\"; SELECT * FROM sorted", column);
    if (sql ? run(&upload, sql) : refuse_for_memory(&upload)) write_rows(&upload);
    sqlite3_free(sql);
}
