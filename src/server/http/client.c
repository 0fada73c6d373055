/* A connection's limits and deadlines. libevent shows a request only once all of it is in memory, so this watches the
 * bytes as they arrive: a client that has not shown the password cannot make the server hold a body. */
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <string.h>

#include "server/http/json.h"
#include "server/http/port.h"

enum {
    LINGER_MS = 2000,    /* for a refused client to stop sending and read why */
    PATIENCE_MS = 200,   /* before the end of its input counts as leaving: some clients end it with their request */
    REFUSAL_PLACES = 64, /* connections past the limit that are told so; more are just closed */
};

static struct timeval span_of(unsigned milliseconds) {
    return (struct timeval){milliseconds / 1000, milliseconds % 1000 * 1000L};
}

static void set_deadline(Client *client, unsigned milliseconds) {
    struct timeval span = span_of(milliseconds);
    evtimer_add(client->timer, &span);
}

static void client_free(Client *client) {
    Port *port = client->port;
    if (client->watch) evbuffer_remove_cb_entry(bufferevent_get_input(client->socket), client->watch);
    event_free(client->timer);
    bufferevent_decref(client->socket);
    TAILQ_REMOVE(&port->clients, client, link);
    port->server->ports[PORT_HTTP].open--;
    free(client);
    port_check_done(port);
}

static void on_close(struct evhttp_connection *connection, void *argument) {
    (void)connection;
    Client *client = argument;
    if (client->exchange) exchange_abandon(client->exchange);
    client_free(client);
}

void client_close(Client *client) {
    client->connection ? evhttp_connection_free(client->connection) : client_free(client);
}

/* ---- Refusing ---- */

static void discard_input(struct bufferevent *socket, void *client) {
    (void)client;
    evbuffer_drain(bufferevent_get_input(socket), SIZE_MAX);
}

static void on_refused_event(struct bufferevent *socket, short what, void *client) {
    (void)socket;
    if (what != BEV_EVENT_CONNECTED) client_close(client);
}

static void on_refusal_sent(struct bufferevent *socket, void *client) {
    if (!((Client *)client)->port->server->tls) shutdown(bufferevent_getfd(socket), SHUT_WR);
}

/* Takes the connection from libevent's parser. To close it with input unread would reset it, and lose the answer. */
static void refuse(Client *client, const char *status, const char *message, const char *hint) {
    WeirError error;
    fail(&error, WEIR_ERROR_USAGE, hint, "%s", message);
    struct evbuffer *out = bufferevent_get_output(client->socket);
    evbuffer_add_printf(out, "HTTP/1.1 %s\r\nContent-Type: application/json\r\nConnection: close\r\n", status);
    struct evbuffer *body = evbuffer_new();
    if (body) {
        json_add_error(body, &error);
        evbuffer_add_printf(out, "Content-Length: %zu\r\n\r\n", evbuffer_get_length(body));
        evbuffer_add_buffer(out, body);
        evbuffer_free(body);
    }
    client->state = CLIENT_REFUSED;
    server_note_refusal(client->port->server, PORT_HTTP, bufferevent_getfd(client->socket), message);
    bufferevent_setcb(client->socket, discard_input, on_refusal_sent, on_refused_event, client);
    bufferevent_enable(client->socket, EV_READ | EV_WRITE);
    set_deadline(client, LINGER_MS);
}

/* ---- Watching a request arrive ---- */

static const char *header_value(const char *line, const char *end, const char *name) {
    size_t length = strlen(name);
    if ((size_t)(end - line) <= length || strncasecmp(line, name, length) != 0) return NULL;
    for (line += length; line < end && (*line == ' ' || *line == '\t');) line++;
    return line < end ? line : NULL;
}

/* The parser takes whole lines only, and after this has seen them. To see a line twice does no harm. */
static void scan_head(Client *client, struct evbuffer *input) {
    const char *line = (const char *)evbuffer_pullup(input, -1), *limit = line + evbuffer_get_length(input);
    for (const char *next; client->state == CLIENT_IN_HEAD && (next = memchr(line, '\n', limit - line));) {
        const char *end = next > line && next[-1] == '\r' ? next - 1 : next;
        const char *length = header_value(line, end, "Content-Length:");
        const char *authorization = client->is_trusted ? NULL : header_value(line, end, "Authorization:");
        if (length && *length >= '0' && *length <= '9') client->stated_length = strtoull(length, NULL, 10);
        if (authorization)
            client->is_trusted = shows_password(client->port->server, authorization, end - authorization);
        if (end == line) client->state = CLIENT_IN_BODY;
        line = next + 1;
    }
}

static void inspect(Client *client, struct evbuffer *input, size_t added) {
    const ServerLimits *limits = &client->port->server->limits;
    if (!client->received && client->is_trusted) set_deadline(client, limits->stall_ms);
    client->received += added;
    if (client->state == CLIENT_IN_HEAD) scan_head(client, input);
    size_t allowed = client->is_trusted ? limits->body_bytes : limits->head_bytes;
    char message[128];
    if (client->state == CLIENT_IN_HEAD) {
        if (client->received <= limits->head_bytes) return;
        snprintf(message, sizeof message, "the headers are longer than %zu bytes", limits->head_bytes);
        refuse(client, "431 Request Header Fields Too Large", message, "send SQL and rows in the body");
    } else if (client->stated_length <= allowed && client->received <= allowed + limits->head_bytes) {
        if (client->is_trusted) set_deadline(client, limits->stall_ms);
    } else if (client->is_trusted) {
        snprintf(message, sizeof message, "the body is longer than %zu bytes", limits->body_bytes);
        refuse(client, "413 Content Too Large", message, "send it in parts, or raise the server's --max-body");
    } else {
        refuse(client, "401 Unauthorized\r\nWWW-Authenticate: Bearer", "the password is missing or wrong",
               PASSWORD_HINT);
    }
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *argument) {
    Client *client = argument;
    if (!change->n_added || client->state == CLIENT_REFUSED) return;
    if (client->state != CLIENT_ANSWERED) {
        inspect(client, input, change->n_added);
    } else if (evbuffer_get_length(input) > client->port->server->limits.head_bytes) {
        bufferevent_disable(client->socket, EV_READ);
    }
}

/* ---- Between requests ---- */

/* Reading goes on with no callback, so that libevent notices when the client leaves. */
static void watch_for_leaving(Client *client) {
    bufferevent_data_cb on_write;
    bufferevent_event_cb on_event;
    void *argument;
    bufferevent_getcb(client->socket, NULL, &on_write, &on_event, &argument);
    bufferevent_setcb(client->socket, NULL, on_write, on_event, argument);
    bufferevent_enable(client->socket, EV_READ);
}

/* A request that came early is looked at only after libevent has made ready for it. */
static void await_request(Client *client) {
    const ServerLimits *limits = &client->port->server->limits;
    struct evbuffer *input = bufferevent_get_input(client->socket);
    client->state = CLIENT_IN_HEAD;
    client->stated_length = 0;
    client->received = evbuffer_get_length(input);
    if (client->received) scan_head(client, input);
    set_deadline(client, !client->is_trusted ? limits->sign_in_ms
                         : client->received  ? limits->stall_ms
                                             : limits->idle_ms);
    if (!client->port->listener) set_deadline(client, 0);
}

static void on_answered(struct evhttp_request *request, void *client) {
    (void)request;
    await_request(client);
}

void client_begin_answer(Client *client, struct evhttp_request *request) {
    client->state = CLIENT_ANSWERED;
    evhttp_request_set_on_complete_cb(request, on_answered, client);
    set_deadline(client, PATIENCE_MS);
}

Client *client_of(Port *port, struct evhttp_request *request) {
    Client *client;
    TAILQ_FOREACH(client, &port->clients, link) {
        if (client->connection == evhttp_request_get_connection(request)) break;
    }
    return client;
}

/* ---- New connections ---- */

/* Those who have not shown the password cannot keep out those who would. */
static void keep_within_limit(Client *newcomer) {
    Server *server = newcomer->port->server;
    unsigned count = 0;
    Client *stranger = NULL;
    for (Client *other = TAILQ_FIRST(&newcomer->port->clients); other != newcomer; other = TAILQ_NEXT(other, link)) {
        if (other->state == CLIENT_REFUSED) continue;
        count++;
        if (!stranger && !other->is_trusted) stranger = other;
    }
    bool is_crowded = server->ports[PORT_HTTP].open > server->limits.connections + REFUSAL_PLACES;
    for (Client *other = TAILQ_FIRST(&newcomer->port->clients); is_crowded && other != newcomer;
         other = TAILQ_NEXT(other, link)) {
        if (other->state != CLIENT_REFUSED) continue;
        client_close(other);
        break;
    }
    if (count < server->limits.connections) return;
    if (stranger) {
        client_close(stranger);
    } else {
        refuse(newcomer, "503 Service Unavailable\r\nRetry-After: 1", "the server has too many connections",
               "try again, or raise the server's --max-connections");
    }
}

/* libevent names a connection only as the argument of the callbacks that it has by now set on the buffers. */
static void adopt(Client *client) {
    Server *server = client->port->server;
    bufferevent_getcb(client->socket, NULL, NULL, NULL, (void **)&client->connection);
    if (client->connection) evhttp_connection_set_closecb(client->connection, on_close, client);
    client->watch = evbuffer_add_cb(bufferevent_get_input(client->socket), on_input, client);
    if (!client->connection || !client->watch || (server->tls && !bufferevent_openssl_get_ssl(client->socket))) {
        client_close(client);
        return;
    }
    struct timeval stall = span_of(server->limits.stall_ms);
    bufferevent_set_timeouts(client->socket, NULL, &stall);
    await_request(client);
    keep_within_limit(client);
}

static void on_timer(evutil_socket_t unused, short what, void *argument) {
    (void)unused, (void)what;
    Client *client = argument;
    if (!client->connection) {
        adopt(client);
    } else if (client->state == CLIENT_ANSWERED) {
        watch_for_leaving(client);
    } else {
        client_close(client);
    }
}

static struct bufferevent *make_buffers(struct event_base *base, SSL_CTX *tls) {
    SSL *session = tls ? SSL_new(tls) : NULL;
    struct bufferevent *secure =
        session ? bufferevent_openssl_socket_new(base, -1, session, BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE)
                : NULL;
    if (!secure) return bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_openssl_set_allow_dirty_shutdown(secure, 1);
    return secure;
}

struct bufferevent *client_accept(struct event_base *base, void *argument) {
    Port *port = argument;
    Client *client = calloc(1, sizeof *client);
    if (!client) return NULL;
    *client = (Client){.port = port, .timer = evtimer_new(base, on_timer, client)};
    if (!client->timer || !(client->socket = make_buffers(base, port->server->tls))) {
        if (client->timer) event_free(client->timer);
        free(client);
        return NULL;
    }
    bufferevent_incref(client->socket);
    TAILQ_INSERT_TAIL(&port->clients, client, link);
    port->server->ports[PORT_HTTP].open++;
    event_active(client->timer, EV_TIMEOUT, 1);
    return client->socket;
}
