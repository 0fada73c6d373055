/* What the tests of the C API share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "weir.h"

#define SECOND INT64_C(1000000000)

/* Passes a failure on, in a function that returns a WeirStatus. */
#define CHECK(call)                                                                                                    \
    do {                                                                                                               \
        WeirStatus status_ = (call);                                                                                   \
        if (status_) return status_;                                                                                   \
    } while (0)

#define AUTO(kind) __attribute__((cleanup(kind##_cleanup)))

static inline void query_cleanup(WeirQuery **query) {
    weir_query_free(*query);
}

static inline void result_cleanup(WeirResult **result) {
    weir_result_free(*result);
}

/* Rows as text: commas between values, a semicolon after each row, and "end" when a subscription ends. */
typedef struct Seen {
    char text[4096];
    size_t length;
} Seen;

static inline void see_text(Seen *seen, const char *text, size_t length) {
    assert_true(seen->length + length < sizeof seen->text);
    memcpy(seen->text + seen->length, text, length);
    seen->text[seen->length += length] = '\0';
}

static inline bool see_rows(void *seen, WeirRows *rows) {
    if (!rows) see_text(seen, "end", 3);
    for (size_t row = 0; rows && row < weir_rows_count(rows); row++) {
        for (size_t column = 0; column < weir_rows_column_count(rows); column++) {
            size_t length;
            const char *text = weir_rows_text(rows, row, column, &length);
            see_text(seen, text ? text : "NULL", text ? length : 4);
            see_text(seen, column + 1 < weir_rows_column_count(rows) ? "," : ";", 1);
        }
    }
    return true;
}

static inline WeirStatus start(WeirConnection *connection, const char *sql, WeirResult **result, WeirError *error) {
    AUTO(query) WeirQuery *query = NULL;
    CHECK(weir_prepare(connection, sql, &query, error));
    return weir_query_run(query, result, error);
}

/* Takes the rows that come within `timeout_ms` of one another. */
static inline WeirStatus drain(WeirResult *result, int timeout_ms, Seen *seen, WeirError *error) {
    for (WeirRows *rows;; see_rows(seen, rows)) {
        CHECK(weir_result_next(result, timeout_ms, &rows, error));
        if (!rows) return WEIR_OK;
    }
}

static inline WeirStatus ask(WeirConnection *connection, const char *sql, Seen *seen, WeirError *error) {
    AUTO(result) WeirResult *result = NULL;
    CHECK(start(connection, sql, &result, error));
    return drain(result, WEIR_FOREVER, seen, error);
}

static inline WeirStatus start_arrow(WeirConnection *connection, const char *sql, struct ArrowArrayStream *stream,
                                     WeirError *error) {
    WeirResult *result;
    CHECK(start(connection, sql, &result, error));
    return weir_result_to_arrow(result, stream, error);
}

/* To a stream (ts TIMESTAMP, v …). */
static inline WeirStatus push(WeirConnection *connection, const char *name, int64_t second, int64_t value,
                              WeirError *error) {
    WeirValue row[] = {{.type = WEIR_TYPE_TIMESTAMP, .integer = second * SECOND},
                       {.type = WEIR_TYPE_BIGINT, .integer = value}};
    return weir_push_rows(connection, name, row, 1, 2, error);
}
