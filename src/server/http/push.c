/* POST /api/streams/NAME. */
#include <event2/http.h>
#include <inttypes.h>
#include <string.h>
#include <sys/queue.h>

#include "server/http/handlers.h"

enum { OPTION_LIMIT = 32, KEY_LIMIT = 255, CHARSET_SIZE = 64 };

/* Under any other type, such as curl's default, the reader tells the format from the bytes as it does for a file. */
static const char *format_of(const char *content_type) {
    static const char *const FORMATS[][2] = {
        {"text/csv", "csv"},           {"text/tab-separated-values", "tsv"}, {"application/x-ndjson", "jsonl"},
        {"application/json", "jsonl"}, {"application/jsonl", "jsonl"},
    };
    size_t length = strcspn(content_type, "; \t");
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        if (strlen(FORMATS[i][0]) == length && strncasecmp(content_type, FORMATS[i][0], length) == 0) {
            return FORMATS[i][1];
        }
    }
    return NULL;
}

static bool find_charset(const char *content_type, char charset[CHARSET_SIZE]) {
    const char *start = strcasestr(content_type, "charset=");
    if (!start) return false;
    start += strlen("charset=");
    start += *start == '"';
    return snprintf(charset, CHARSET_SIZE, "%.*s", (int)strcspn(start, "\"; \t"), start) > 0;
}

/* The names, and after them the text that they point into, in one allocation. */
static const char **split_names(const char *list, size_t *count) {
    size_t most = strlen(list) + 1;
    const char **names = malloc(most * sizeof *names + most);
    char *rest = names ? memcpy(names + most, list, most) : NULL;
    while (rest) names[(*count)++] = strsep(&rest, ",");
    return names;
}

static void push(Exchange *exchange, const WeirText *text) {
    WeirConnection *database = exchange_database(exchange);
    if (!database) return;
    WeirPushed pushed;
    WeirError error;
    if (weir_push_text(database, exchange_rest(exchange), text, &pushed, &error)) {
        exchange_fail(exchange, &error);
        return;
    }
    exchange_begin(exchange, HTTP_OK, "application/json");
    evbuffer_add_printf(exchange_output(exchange), "{\"rows\":%" PRIu64 ",\"repeated\":%s}\n", pushed.rows,
                        pushed.is_repeat ? "true" : "false");
}

void handle_push(Exchange *exchange) {
    WeirTextOption options[OPTION_LIMIT + 1];
    WeirText text = {.options = options, .label = "the body", .key = exchange_header(exchange, "Idempotency-Key")};
    text.bytes = exchange_body(exchange, &text.length);
    if (text.key && (!*text.key || strlen(text.key) > KEY_LIMIT)) {
        exchange_refuse(exchange, HTTP_BADREQUEST, NULL, "an Idempotency-Key has 1 to %d bytes", KEY_LIMIT);
        return;
    }
    const char *type = exchange_header(exchange, "Content-Type");
    char charset[CHARSET_SIZE];
    if (type && find_charset(type, charset)) options[text.option_count++] = (WeirTextOption){"encoding", charset};
    text.format = exchange_parameter(exchange, "format");
    if (!text.format && type) text.format = format_of(type);
    const struct evkeyval *parameter;
    TAILQ_FOREACH(parameter, exchange_parameters(exchange), next) {
        if (strcasecmp(parameter->key, "columns") == 0 || strcasecmp(parameter->key, "format") == 0) continue;
        if (text.option_count == OPTION_LIMIT) {
            exchange_refuse(exchange, HTTP_BADREQUEST, NULL, "a push takes at most %d options", OPTION_LIMIT);
            return;
        }
        options[text.option_count++] = (WeirTextOption){parameter->key, parameter->value};
    }
    const char *list = exchange_parameter(exchange, "columns");
    const char **columns = list ? split_names(list, &text.column_count) : NULL;
    text.columns = columns;
    if (list && !columns) {
        exchange_lack_memory(exchange);
    } else {
        push(exchange, &text);
    }
    free((void *)columns);
}
