/* POST /api/sql and GET /api/subscribe/NAME: one way of running SQL, in three ways of writing what it gives. */
#include <event2/http.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <string.h>

#include "server/http/handlers.h"
#include "server/http/json.h"

enum {
    FLUSH_BYTES = 64 << 10, /* a shorter answer leaves whole, so that its status can tell of a failure */
    QUIET_MS = 15 * 1000,   /* proxies close a connection that says nothing */
};

typedef struct Answer Answer;

typedef struct Style {
    const char *content_type;
    WeirStatus (*add_rows)(struct evbuffer *out, WeirRows *rows, WeirError *error);
    void (*add_failure)(Answer *answer);
    const char *still_here;
    bool has_frames;
} Style;

struct Answer {
    Exchange *exchange;
    const Style *style;
    struct evbuffer *out;
    WeirError error;
    bool is_over; /* no one reads it any more */
};

/* ---- JSON Lines ---- */

static WeirStatus add_lines(struct evbuffer *out, WeirRows *rows, WeirError *error) {
    const char *text;
    size_t length;
    WeirStatus status = weir_rows_to_json(rows, &text, &length, error);
    if (status || evbuffer_add(out, text, length) == 0) return status;
    return fail(error, WEIR_ERROR_MEMORY, NULL, "the server is out of memory");
}

static void add_last_line(Answer *answer) {
    if (!exchange_has_flushed(answer->exchange)) {
        exchange_fail(answer->exchange, &answer->error);
        return;
    }
    json_add_error(answer->out, &answer->error);
    exchange_break(answer->exchange);
}

/* ---- Server-sent events ---- */

static WeirStatus add_events(struct evbuffer *out, WeirRows *rows, WeirError *error) {
    const char *text;
    size_t length;
    WeirStatus status = weir_rows_to_json(rows, &text, &length, error);
    if (status) return status;
    for (const char *limit = text + length, *end; (end = memchr(text, '\n', limit - text)); text = end + 1) {
        evbuffer_add(out, "data: ", 6);
        evbuffer_add(out, text, end - text);
        evbuffer_add(out, "\n\n", 2);
    }
    return WEIR_OK;
}

static void add_error_event(Answer *answer) {
    if (!exchange_has_flushed(answer->exchange)) {
        exchange_fail(answer->exchange, &answer->error);
        return;
    }
    evbuffer_add_printf(answer->out, "event: error\ndata: ");
    json_add_error(answer->out, &answer->error);
    evbuffer_add(answer->out, "\n", 1);
}

/* ---- Frames ---- */

static void add_columns_frame(struct evbuffer *out, const WeirQuery *query, const WeirResult *result) {
    evbuffer_add_printf(out, "{\"columns\":");
    json_add_columns(out, result);
    evbuffer_add_printf(out, ",\"live\":%s,\"text\":%s}\n", weir_query_is_live(query) ? "true" : "false",
                        weir_query_is_text(query) ? "true" : "false");
}

static WeirStatus add_rows_frame(struct evbuffer *out, WeirRows *rows, WeirError *error) {
    (void)error;
    evbuffer_add_printf(out, "{\"rows\":[");
    for (size_t row = 0; row < weir_rows_count(rows); row++) {
        row ? evbuffer_add(out, ",[", 2) : evbuffer_add(out, "[", 1);
        for (size_t column = 0, length; column < weir_rows_column_count(rows); column++) {
            const char *text = weir_rows_text(rows, row, column, &length);
            if (column) evbuffer_add(out, ",", 1);
            text ? json_add_text(out, text, length) : (void)evbuffer_add(out, "null", 4);
        }
        evbuffer_add(out, "]", 1);
    }
    evbuffer_add_printf(out, "]}\n");
    return WEIR_OK;
}

static void add_error_frame(Answer *answer) {
    json_add_error(answer->out, &answer->error);
}

static const Style LINES = {"application/x-ndjson", add_lines, add_last_line, "", false};
static const Style FRAMES = {"application/x-ndjson", add_rows_frame, add_error_frame, "{}\n", true};
static const Style EVENTS = {"text/event-stream", add_events, add_error_event, ":\n\n", false};

/* ---- Running ---- */

static void flush(Answer *answer, bool is_urgent) {
    if (is_urgent || evbuffer_get_length(answer->out) >= FLUSH_BYTES)
        answer->is_over = !exchange_flush(answer->exchange);
}

static WeirStatus send_result(Answer *answer, WeirQuery *query, uint64_t *count) {
    WeirResult *result;
    WeirStatus status = weir_query_run(query, &result, &answer->error);
    if (status) return status;
    bool is_live = weir_query_is_live(query);
    if (answer->style->has_frames) add_columns_frame(answer->out, query, result);
    /* So that the client knows that it is subscribed. */
    if (is_live && answer->style == &EVENTS) evbuffer_add_printf(answer->out, "%s", EVENTS.still_here);
    while (!status && !weir_result_is_done(result)) {
        flush(answer, is_live);
        if (answer->is_over) break;
        WeirRows *rows;
        status = weir_result_next(result, QUIET_MS, &rows, &answer->error);
        if (rows) {
            *count += weir_rows_count(rows);
            status = answer->style->add_rows(answer->out, rows, &answer->error);
        } else if (!status && !weir_result_is_done(result)) {
            evbuffer_add_printf(answer->out, "%s", answer->style->still_here);
        }
    }
    weir_result_free(result);
    return status;
}

static WeirStatus run_statements(Answer *answer, WeirScript *script, const char *sql) {
    for (size_t line = 1, offset = 0; !answer->is_over; flush(answer, false)) {
        WeirStep step;
        WeirStatus status = weir_script_step(script, &step, &answer->error);
        if (!status && step.query) status = send_result(answer, step.query, &step.rows);
        weir_query_free(step.query);
        if (status || !step.command || answer->is_over) return status;
        for (; offset < step.offset; offset++) line += sql[offset] == '\n';
        if (!answer->style->has_frames) continue;
        evbuffer_add_printf(answer->out, "{\"done\":{\"command\":\"%s\",\"rows\":%" PRIu64 ",\"line\":%zu}}\n",
                            step.command, step.rows, line);
    }
    return WEIR_OK;
}

static void run(Exchange *exchange, const Style *style, const char *sql, size_t length) {
    WeirConnection *database = exchange_database(exchange);
    if (!database) return;
    Answer answer = {.exchange = exchange, .style = style, .out = exchange_output(exchange)};
    exchange_begin(exchange, HTTP_OK, style->content_type);
    /* nginx would otherwise hold a live query's rows back until its buffer is full. */
    exchange_add_header(exchange, "X-Accel-Buffering", "no");
    WeirScript *script;
    WeirStatus status = weir_script_new(database, NULL, sql, length, 0, &script, &answer.error);
    if (!status) status = run_statements(&answer, script, sql);
    weir_script_free(script);
    if (status == WEIR_ERROR_CANCELLED && exchange_server(exchange)->is_stopping) {
        fail(&answer.error, status, NULL, "the server is stopping");
    }
    if (status) style->add_failure(&answer);
}

void handle_sql(Exchange *exchange) {
    const char *frames = exchange_parameter(exchange, "frames");
    if (frames && strcmp(frames, "true") != 0 && strcmp(frames, "false") != 0) {
        exchange_refuse(exchange, HTTP_BADREQUEST, NULL, "frames is true or false, not \"%s\"", frames);
        return;
    }
    size_t length;
    const char *sql = exchange_body(exchange, &length);
    run(exchange, frames && *frames == 't' ? &FRAMES : &LINES, sql, length);
}

void handle_subscribe(Exchange *exchange) {
    char *sql = sqlite3_mprintf("SUBSCRIBE SELECT * FROM \"%w\"", exchange_rest(exchange));
    sql ? run(exchange, &EVENTS, sql, strlen(sql)) : exchange_lack_memory(exchange);
    sqlite3_free(sql);
}
