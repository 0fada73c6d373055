/* Hands an answer from its handler's thread to the loop. The handler fills `output`; a flush moves that to `outbox`;
 * and the loop takes the outbox whenever the socket has taken what came before. */
#include <event2/http.h>
#include <event2/http_struct.h>
#include <event2/keyvalq_struct.h>
#include <stdarg.h>
#include <string.h>

#include "server/http/json.h"
#include "server/http/port.h"

enum { OUTBOX_BYTES = 256 << 10 };

struct Exchange {
    Port *port;
    struct event *wake;
    bool is_head;

    /* The handler's; the loop reads the status and headers after the first flush. */
    const Route *route;
    char *rest;
    struct evkeyvalq headers, parameters, answer_headers;
    struct evbuffer *body, *output;
    int status;
    bool has_flushed, is_broken;

    /* The loop's. */
    Client *client; /* NULL once it has gone, and so is the request */
    struct evhttp_request *request;
    Job job;
    bool is_streaming, is_sending;

    pthread_mutex_t lock;
    pthread_cond_t has_room;
    struct evbuffer *outbox;
    WeirConnection *database;
    bool is_cancelled, is_gone, is_finished;
};

static const char *const DEFAULT_HEADERS[][2] = {
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'"},
};

/* ---- On the loop ---- */

static void exchange_free(Exchange *exchange) {
    Port *port = exchange->port;
    if (exchange->client) exchange->client->exchange = NULL;
    struct evbuffer *buffers[] = {exchange->body, exchange->output, exchange->outbox};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        if (buffers[i]) evbuffer_free(buffers[i]);
    }
    if (exchange->wake) event_free(exchange->wake);
    evhttp_clear_headers(&exchange->headers);
    evhttp_clear_headers(&exchange->parameters);
    evhttp_clear_headers(&exchange->answer_headers);
    pthread_mutex_destroy(&exchange->lock);
    pthread_cond_destroy(&exchange->has_room);
    free(exchange->rest);
    free(exchange);
    port->exchange_count--;
    port_check_done(port);
}

static void set_headers(Exchange *exchange) {
    struct evkeyvalq *headers = evhttp_request_get_output_headers(exchange->request);
    TAILQ_CONCAT(headers, &exchange->answer_headers, next);
    for (size_t i = 0; i < COUNT_OF(DEFAULT_HEADERS); i++) {
        const char *name = DEFAULT_HEADERS[i][0];
        if (!evhttp_find_header(headers, name)) evhttp_add_header(headers, name, DEFAULT_HEADERS[i][1]);
    }
}

static void send_whole(Exchange *exchange) {
    set_headers(exchange);
    if (exchange->is_head) evbuffer_drain(exchange->outbox, SIZE_MAX);
    evhttp_send_reply(exchange->request, exchange->status, NULL, exchange->outbox);
}

static void on_sent(struct evhttp_connection *connection, void *argument) {
    (void)connection;
    Exchange *exchange = argument;
    exchange->is_sending = false;
    event_active(exchange->wake, 0, 1);
}

static void send_part(Exchange *exchange) {
    struct evhttp_request *request = exchange->request;
    if (!exchange->is_streaming) {
        /* HTTP/1.0 has no chunks, so only closing can end the answer. */
        if (request->minor == 0) evhttp_remove_header(request->input_headers, "Connection");
        set_headers(exchange);
        evhttp_send_reply_start(request, exchange->status, NULL);
        exchange->is_streaming = true;
    }
    exchange->is_sending = evbuffer_get_length(exchange->outbox) > 0;
    evhttp_send_reply_chunk_with_cb(request, exchange->outbox, on_sent, exchange);
    pthread_cond_signal(&exchange->has_room);
}

static void on_wake(evutil_socket_t unused, short what, void *argument) {
    (void)unused, (void)what;
    Exchange *exchange = argument;
    pthread_mutex_lock(&exchange->lock);
    bool is_finished = exchange->is_finished, is_whole = is_finished && !exchange->has_flushed;
    if (exchange->client && !is_whole && !exchange->is_sending) send_part(exchange);
    pthread_mutex_unlock(&exchange->lock);
    if (!is_finished || (exchange->client && exchange->is_sending)) return;

    Client *client = exchange->client;
    exchange->client = NULL;
    if (client) {
        client->exchange = NULL;
        if (is_whole) {
            send_whole(exchange);
        } else {
            exchange->is_broken ? client_close(client) : evhttp_send_reply_end(exchange->request);
        }
    }
    exchange_free(exchange);
}

void exchange_cancel(Exchange *exchange) {
    pthread_mutex_lock(&exchange->lock);
    exchange->is_cancelled = true;
    if (exchange->database) weir_cancel(exchange->database);
    pthread_mutex_unlock(&exchange->lock);
}

void exchange_abandon(Exchange *exchange) {
    /* When libevent finds a connection dead, it leaves an unanswered request to its user. */
    if (!evhttp_request_get_connection(exchange->request)) evhttp_request_free(exchange->request);
    exchange->client = NULL;
    exchange_cancel(exchange);
    pthread_mutex_lock(&exchange->lock);
    exchange->is_gone = true;
    pthread_cond_signal(&exchange->has_room);
    pthread_mutex_unlock(&exchange->lock);
    event_active(exchange->wake, 0, 1);
}

static bool take_request(Exchange *exchange, struct evhttp_request *request) {
    struct evkeyval *header;
    TAILQ_FOREACH(header, evhttp_request_get_input_headers(request), next) {
        if (evhttp_add_header(&exchange->headers, header->key, header->value) != 0) return false;
    }
    return evbuffer_add_buffer(exchange->body, evhttp_request_get_input_buffer(request)) == 0 &&
           evbuffer_add(exchange->body, "", 1) == 0;
}

Exchange *exchange_new(Client *client, struct evhttp_request *request) {
    Exchange *exchange = malloc(sizeof *exchange);
    if (!exchange) return NULL;
    *exchange = (Exchange){.port = client->port,
                           .wake = event_new(client->port->base, -1, 0, on_wake, exchange),
                           .is_head = evhttp_request_get_command(request) == EVHTTP_REQ_HEAD,
                           .body = evbuffer_new(),
                           .output = evbuffer_new(),
                           .outbox = evbuffer_new(),
                           .status = HTTP_OK,
                           .client = client,
                           .request = request,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .has_room = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&exchange->headers);
    TAILQ_INIT(&exchange->parameters);
    TAILQ_INIT(&exchange->answer_headers);
    client->port->exchange_count++;
    client->exchange = exchange;
    if (exchange->wake && exchange->body && exchange->output && exchange->outbox && take_request(exchange, request)) {
        return exchange;
    }
    exchange_free(exchange);
    return NULL;
}

/* The loop may free the exchange as soon as the lock is let go. */
static void finish(Exchange *exchange) {
    pthread_mutex_lock(&exchange->lock);
    evbuffer_add_buffer(exchange->outbox, exchange->output);
    exchange->is_finished = true;
    event_active(exchange->wake, 0, 1);
    pthread_mutex_unlock(&exchange->lock);
}

static void run_handler(void *argument) {
    Exchange *exchange = argument;
    if (evbuffer_pullup(exchange->body, -1)) {
        exchange->route->handle(exchange);
    } else {
        exchange_lack_memory(exchange);
    }
    pthread_mutex_lock(&exchange->lock);
    WeirConnection *database = exchange->database;
    exchange->database = NULL;
    pthread_mutex_unlock(&exchange->lock);
    weir_disconnect(database);
    finish(exchange);
}

void exchange_start(Exchange *exchange, const Route *route, char *rest) {
    exchange->route = route;
    exchange->rest = rest;
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(exchange->request));
    if (route && query && (strstr(query, "%00") || evhttp_parse_query_str(query, &exchange->parameters) != 0)) {
        exchange_refuse(exchange, HTTP_BADREQUEST, "write ?name=value&name=value", "the query string is malformed");
    } else if (route) {
        Port *port = exchange->port;
        exchange->job = (Job){.run = run_handler, .argument = exchange};
        bool has_room = port->exchange_count <= port->server->limits.connections;
        if (has_room && workers_start(&port->workers, &exchange->job, port->exchange_count)) return;
        exchange_refuse(exchange, HTTP_SERVUNAVAIL, "try again", "the server has too many requests under way");
    }
    finish(exchange);
}

/* ---- For handlers ---- */

Server *exchange_server(const Exchange *exchange) {
    return exchange->port->server;
}

const char *exchange_rest(const Exchange *exchange) {
    return exchange->rest;
}

const char *exchange_header(const Exchange *exchange, const char *name) {
    return evhttp_find_header(&exchange->headers, name);
}

const char *exchange_parameter(const Exchange *exchange, const char *name) {
    return evhttp_find_header(&exchange->parameters, name);
}

const struct evkeyvalq *exchange_parameters(const Exchange *exchange) {
    return &exchange->parameters;
}

const char *exchange_body(const Exchange *exchange, size_t *length) {
    *length = evbuffer_get_length(exchange->body) - 1;
    return (const char *)evbuffer_pullup(exchange->body, -1);
}

WeirConnection *exchange_database(Exchange *exchange) {
    if (exchange->database) return exchange->database;
    WeirConnection *database;
    WeirError error;
    if (weir_connect_again(exchange->port->server->database, &database, &error)) {
        exchange_fail(exchange, &error);
        return NULL;
    }
    pthread_mutex_lock(&exchange->lock);
    exchange->database = database;
    if (exchange->is_cancelled) weir_cancel(database);
    pthread_mutex_unlock(&exchange->lock);
    return database;
}

void exchange_begin(Exchange *exchange, int status, const char *content_type) {
    exchange->status = status;
    evhttp_remove_header(&exchange->answer_headers, "Content-Type");
    if (content_type) exchange_add_header(exchange, "Content-Type", content_type);
}

void exchange_add_header(Exchange *exchange, const char *name, const char *value) {
    evhttp_add_header(&exchange->answer_headers, name, value);
}

struct evbuffer *exchange_output(Exchange *exchange) {
    return exchange->output;
}

bool exchange_flush(Exchange *exchange) {
    if (exchange->is_head) return false;
    pthread_mutex_lock(&exchange->lock);
    while (!exchange->is_gone && evbuffer_get_length(exchange->outbox) >= OUTBOX_BYTES) {
        pthread_cond_wait(&exchange->has_room, &exchange->lock);
    }
    bool is_there = !exchange->is_gone;
    exchange->has_flushed = true;
    evbuffer_add_buffer(exchange->outbox, exchange->output);
    pthread_mutex_unlock(&exchange->lock);
    event_active(exchange->wake, 0, 1);
    return is_there;
}

bool exchange_has_flushed(const Exchange *exchange) {
    return exchange->has_flushed;
}

void exchange_break(Exchange *exchange) {
    exchange->is_broken = true;
}

static void answer_error(Exchange *exchange, int status, const WeirError *error) {
    exchange_begin(exchange, status, "application/json");
    evbuffer_drain(exchange->output, SIZE_MAX);
    json_add_error(exchange->output, error);
}

void exchange_fail(Exchange *exchange, const WeirError *error) {
    static const int STATUSES[] = {[WEIR_ERROR_MEMORY] = HTTP_SERVUNAVAIL,
                                   [WEIR_ERROR_CANCELLED] = HTTP_SERVUNAVAIL,
                                   [WEIR_ERROR_INTERNAL] = HTTP_INTERNAL};
    int status = error->status < COUNT_OF(STATUSES) ? STATUSES[error->status] : 0;
    /* A file that the SQL names is the client's concern; any other is the server's, and worth trying again. */
    if (error->status == WEIR_ERROR_IO && !error->line) status = HTTP_SERVUNAVAIL;
    answer_error(exchange, status ? status : HTTP_BADREQUEST, error);
}

void exchange_refuse(Exchange *exchange, int status, const char *hint, const char *format, ...) {
    WeirError error;
    va_list arguments;
    va_start(arguments, format);
    vfail(&error, status >= HTTP_INTERNAL ? WEIR_ERROR_INTERNAL : WEIR_ERROR_USAGE, hint, format, arguments);
    va_end(arguments);
    answer_error(exchange, status, &error);
}

void exchange_lack_memory(Exchange *exchange) {
    WeirError error;
    fail(&error, WEIR_ERROR_MEMORY, NULL, "the server is out of memory");
    exchange_fail(exchange, &error);
}
