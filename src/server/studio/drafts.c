/* The routes for a draft. The text that was last applied is kept in the database's folder, with its secrets hidden,
 * for the sake of its comments and its order. The catalog alone says what runs. */
#include <errno.h>
#include <event2/http.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/studio/studio.h"

#define SAVED_NAME "studio.sql"

static void answer(Exchange *exchange, const char *content_type, WeirStatus status, char *text,
                   const WeirError *error) {
    if (status) {
        exchange_fail(exchange, error);
        return;
    }
    exchange_begin(exchange, HTTP_OK, content_type);
    evbuffer_add(exchange_output(exchange), text, strlen(text));
    weir_draft_free(text);
}

/* Gives NULL if there is none. */
static char *read_saved(const Server *server) {
    char path[PATH_MAX], *text = NULL;
    (void)snprintf(path, sizeof path, "%s/" SAVED_NAME, server->directory);
    FILE *file = fopen(path, "re");
    if (!file) return NULL;
    bool is_read = getdelim(&text, &(size_t){0}, '\0', file) > 0;
    (void)fclose(file);
    if (!is_read) free(text);
    return is_read ? text : NULL;
}

static void save(const Server *server, const char *text) {
    char path[PATH_MAX], temporary[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/" SAVED_NAME, server->directory);
    (void)snprintf(temporary, sizeof temporary, "%s/" SAVED_NAME ".XXXXXX", server->directory);
    int file = mkostemp(temporary, O_CLOEXEC);
    if (file < 0 || dprintf(file, "%s", text) < 0 || fsync(file) != 0 || rename(temporary, path) != 0) {
        server_log("cannot keep the comments of Studio's script in %s: %s", path, strerror(errno));
        if (file >= 0) unlink(temporary);
    }
    if (file >= 0) close(file);
}

void serve_script(Exchange *exchange) {
    WeirConnection *database = exchange_database(exchange);
    if (!database) return;
    char *saved = read_saved(exchange_server(exchange)), *script;
    WeirError error;
    WeirStatus status = weir_draft_script(database, saved ? saved : "", saved ? strlen(saved) : 0, &script, &error);
    free(saved);
    answer(exchange, "text/plain; charset=utf-8", status, script, &error);
}

void serve_outline(Exchange *exchange) {
    WeirConnection *database = exchange_database(exchange);
    if (!database) return;
    size_t length;
    const char *sql = exchange_body(exchange, &length);
    char *json;
    WeirError error;
    WeirStatus status = weir_draft_outline(database, sql, length, &json, &error);
    answer(exchange, "application/json", status, json, &error);
}

/* Gives SIZE_MAX for what is not a number. */
static size_t number_of(const Exchange *exchange, const char *parameter) {
    const char *text = exchange_parameter(exchange, parameter);
    return text && *text && !text[strspn(text, "0123456789")] ? strtoul(text, NULL, 10) : SIZE_MAX;
}

void serve_preview(Exchange *exchange) {
    size_t statement = number_of(exchange, "statement"), length;
    if (statement == SIZE_MAX) {
        exchange_refuse(exchange, HTTP_BADREQUEST, "add ?statement=N, counting from 0", "no statement is named");
        return;
    }
    const char *sql = exchange_body(exchange, &length);
    WeirConnection *database = exchange_database(exchange);
    if (!database) return;
    char *json;
    WeirError error;
    WeirStatus status =
        weir_draft_preview(database, sql, length, statement, number_of(exchange, "samples"), &json, &error);
    answer(exchange, "application/json", status, json, &error);
}

void serve_apply(Exchange *exchange) {
    const char *fingerprint = exchange_parameter(exchange, "fingerprint");
    if (!fingerprint) {
        exchange_refuse(exchange, HTTP_BADREQUEST, "add ?fingerprint= with that of the draft's outline",
                        "applying drops what the draft lacks, so its changes must be listed first");
        return;
    }
    /* Not the request's own connection: a browser that goes away must not leave the work half done. */
    WeirConnection *database;
    size_t length;
    const char *sql = exchange_body(exchange, &length);
    char *shown = NULL;
    WeirError error;
    WeirStatus status = weir_connect_again(exchange_server(exchange)->database, &database, &error);
    if (!status) status = weir_draft_apply(database, sql, length, fingerprint, &shown, &error);
    weir_disconnect(database);
    if (!status) save(exchange_server(exchange), shown);
    answer(exchange, "text/plain; charset=utf-8", status, shown, &error);
}
