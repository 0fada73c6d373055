/* GET /metrics: the columns of SHOW STREAMS, VIEWS and SINKS, and the ports' counters, in Prometheus's text format. */
#include <event2/http.h>
#include <string.h>

#include "server/http/handlers.h"

static const double NANOSECONDS = 1e9;

static const struct Measure {
    const char *column, *suffix, *type, *help;
} MEASURES[] = {
    {"rows", "rows_total", "counter", "Rows so far"},
    {"rejects", "rejects_total", "counter", "Rows rejected"},
    {"waiting", "waiting_rows", "gauge", "Rows that wait"},
    {"watermark", "watermark_seconds", "gauge", "The watermark, since 1970"},
    {"lag", "watermark_lag_seconds", "gauge", "How far the watermark is behind the clock"},
    {"state_bytes", "state_bytes", "gauge", "Memory held"},
    {"status", "failed", "gauge", "1 after a failure"},
};
enum { MEASURE_COUNT = COUNT_OF(MEASURES) };

static const char *const KINDS[][2] = {{"stream", "SHOW STREAMS"}, {"view", "SHOW VIEWS"}, {"sink", "SHOW SINKS"}};

static void add_label(struct evbuffer *out, const char *text, size_t length) {
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\\' || text[i] == '"' || text[i] == '\n') evbuffer_add(out, "\\", 1);
        evbuffer_add(out, text[i] == '\n' ? "n" : text + i, 1);
    }
}

static double value_of(WeirRows *rows, size_t row, size_t column, WeirType type) {
    size_t length;
    switch (type) {
    case WEIR_TYPE_TIMESTAMP: return (double)weir_rows_int(rows, row, column) / NANOSECONDS;
    case WEIR_TYPE_INTERVAL: return (double)weir_rows_interval(rows, row, column).nanoseconds / NANOSECONDS;
    case WEIR_TYPE_TEXT: {
        const char *status = weir_rows_text(rows, row, column, &length);
        return length >= strlen("failed") && memcmp(status, "failed", strlen("failed")) == 0;
    }
    default: return weir_rows_double(rows, row, column);
    }
}

static void add_samples(struct evbuffer *out, const char *kind, const struct Measure *measure, const WeirResult *result,
                        WeirRows *rows) {
    size_t column = 0, count = weir_result_column_count(result);
    while (column < count && strcmp(weir_result_column_name(result, column), measure->column) != 0) column++;
    for (size_t row = 0, length; column < count && row < weir_rows_count(rows); row++) {
        if (weir_rows_is_null(rows, row, column)) continue;
        if (!evbuffer_get_length(out)) {
            evbuffer_add_printf(out, "# HELP weir_%s_%s %s.\n# TYPE weir_%s_%s %s\n", kind, measure->suffix,
                                measure->help, kind, measure->suffix, measure->type);
        }
        evbuffer_add_printf(out, "weir_%s_%s{%s=\"", kind, measure->suffix, kind);
        const char *name = weir_rows_text(rows, row, 0, &length);
        add_label(out, name, length);
        evbuffer_add_printf(out, "\"} %.15g\n", value_of(rows, row, column, weir_result_column_type(result, column)));
    }
}

/* A metric's samples must stand together, so each has a buffer of its own. */
static WeirStatus add_kind(struct evbuffer *out, struct evbuffer *const *metrics, WeirConnection *database,
                           const char *const kind[2], WeirError *error) {
    WeirQuery *query;
    WeirResult *result = NULL;
    WeirStatus status = weir_prepare(database, kind[1], &query, error);
    if (!status) status = weir_query_run(query, &result, error);
    for (WeirRows *rows; !status && !(status = weir_result_next(result, WEIR_FOREVER, &rows, error)) && rows;) {
        for (size_t i = 0; i < MEASURE_COUNT; i++) add_samples(metrics[i], kind[0], &MEASURES[i], result, rows);
    }
    for (size_t i = 0; i < MEASURE_COUNT; i++) evbuffer_add_buffer(out, metrics[i]);
    weir_result_free(result);
    weir_query_free(query);
    return status;
}

static void add_ports(struct evbuffer *out, Server *server) {
    evbuffer_add_printf(out,
                        "# HELP weir_connections Open connections.\n# TYPE weir_connections gauge\n"
                        "weir_connections{port=\"pg\"} %u\nweir_connections{port=\"http\"} %u\n"
                        "# HELP weir_refusals_total Clients refused for a wrong password or a limit.\n"
                        "# TYPE weir_refusals_total counter\n"
                        "weir_refusals_total{port=\"pg\"} %llu\nweir_refusals_total{port=\"http\"} %llu\n",
                        atomic_load(&server->ports[PORT_PG].open), atomic_load(&server->ports[PORT_HTTP].open),
                        atomic_load(&server->ports[PORT_PG].refused), atomic_load(&server->ports[PORT_HTTP].refused));
}

static void add_metrics(Exchange *exchange, struct evbuffer *const *metrics) {
    WeirConnection *database = exchange_database(exchange);
    if (!database) return;
    exchange_begin(exchange, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8");
    add_ports(exchange_output(exchange), exchange_server(exchange));
    WeirError error;
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        if (!add_kind(exchange_output(exchange), metrics, database, KINDS[i], &error)) continue;
        exchange_fail(exchange, &error);
        return;
    }
}

void handle_metrics(Exchange *exchange) {
    struct evbuffer *metrics[MEASURE_COUNT];
    size_t count = 0;
    while (count < MEASURE_COUNT && (metrics[count] = evbuffer_new())) count++;
    if (count == MEASURE_COUNT) {
        add_metrics(exchange, metrics);
    } else {
        exchange_lack_memory(exchange);
    }
    while (count) evbuffer_free(metrics[--count]);
}
