/* The HTTP port's loop: starting, and stopping once the last answer has left. */
#include "server/http/port.h"

#include <errno.h>
#include <event2/listener.h>
#include <event2/thread.h>
#include <string.h>

#include "server/http/http.h"

static const struct timeval STOP_GRACE = {.tv_sec = 2}, ACCEPT_PAUSE = {.tv_usec = 250000};

void port_check_done(Port *port) {
    if (!port->listener && TAILQ_EMPTY(&port->clients) && !port->exchange_count) event_base_loopbreak(port->base);
}

static void close_all(evutil_socket_t unused, short what, void *argument) {
    (void)unused, (void)what;
    Port *port = argument;
    for (Client *client = TAILQ_FIRST(&port->clients), *next; client; client = next) {
        next = TAILQ_NEXT(client, link);
        client_close(client);
    }
}

/* Answers that are under way get a moment to end, so that a push that was taken is also acknowledged. */
static void on_stop(evutil_socket_t unused, short what, void *argument) {
    (void)unused, (void)what;
    Port *port = argument;
    evconnlistener_disable(evhttp_bound_socket_get_listener(port->listener));
    port->listener = NULL;
    for (Client *client = TAILQ_FIRST(&port->clients), *next; client; client = next) {
        next = TAILQ_NEXT(client, link);
        if (client->exchange) exchange_cancel(client->exchange);
        if (client->state != CLIENT_ANSWERED) client_close(client);
    }
    event_base_once(port->base, -1, EV_TIMEOUT, close_all, port, &STOP_GRACE);
    port_check_done(port);
}

static void resume_accepting(evutil_socket_t unused, short what, void *listener) {
    (void)unused, (void)what;
    evconnlistener_enable(listener);
}

/* With no descriptor to spare the listener stays readable, and the loop would spin. */
static void on_accept_error(struct evconnlistener *listener, void *unused) {
    (void)unused;
    server_log("cannot accept an HTTP connection: %s", strerror(errno));
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_accepting, listener, &ACCEPT_PAUSE);
}

/* By itself libevent writes to standard error, with a client's bytes as they came. */
static void on_library_message(int severity, const char *message) {
    if (severity >= EVENT_LOG_ERR) server_log("libevent: %s", message);
}

static bool port_open(Port *port, int descriptor) {
    const ServerLimits *limits = &port->server->limits;
    if (!workers_open(&port->workers, limits->connections)) return false;
    event_set_log_callback(on_library_message);
    if (evthread_use_pthreads() != 0 || !(port->base = event_base_new())) return false;
    if (!(port->http = evhttp_new(port->base))) return false;
    /* client.c refuses sooner, and says why. */
    evhttp_set_max_headers_size(port->http, (ev_ssize_t)(4 * limits->head_bytes));
    evhttp_set_max_body_size(port->http, (ev_ssize_t)limits->body_bytes);
    evhttp_set_allowed_methods(port->http, UINT16_MAX);
    evhttp_set_bevcb(port->http, client_accept, port);
    evhttp_set_gencb(port->http, route_request, port);
    struct evconnlistener *listener = evconnlistener_new(port->base, NULL, NULL, LEV_OPT_CLOSE_ON_EXEC, 0, descriptor);
    if (!listener) return false;
    evconnlistener_set_error_cb(listener, on_accept_error);
    port->listener = evhttp_bind_listener(port->http, listener);
    if (!port->listener) evconnlistener_free(listener);
    return port->listener &&
           event_base_once(port->base, port->server->stop_descriptor, EV_READ, on_stop, port, NULL) == 0;
}

bool http_serve(Server *server, int listener) {
    Port port = {.server = server};
    TAILQ_INIT(&port.clients);
    bool has_served = port_open(&port, listener) && event_base_loop(port.base, EVLOOP_NO_EXIT_ON_EMPTY) == 0;
    if (!has_served) server_log("cannot serve HTTP: %s", strerror(errno));
    workers_close(&port.workers);
    if (port.http) evhttp_free(port.http);
    if (port.base) event_base_free(port.base);
    return has_served;
}
