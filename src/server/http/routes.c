/* Finds a request's route, and lets it in or says why not. */
#include <event2/bufferevent.h>
#include <string.h>

#include "server/http/handlers.h"
#include "server/http/port.h"
#include "server/studio/studio.h"

enum { HTTP_UNAUTHORIZED = 401, HTTP_LENGTH_REQUIRED = 411 };

static void handle_health(Exchange *exchange) {
    exchange_begin(exchange, HTTP_OK, "application/json");
    evbuffer_add_printf(exchange_output(exchange), "{\"status\":\"ok\"}\n");
}

static void handle_session(Exchange *exchange) {
    exchange_begin(exchange, HTTP_OK, "application/json");
    evbuffer_add_printf(exchange_output(exchange), "{\"token\":\"%s\"}\n", exchange_server(exchange)->tokens.session);
}

static const Route API_ROUTES[] = {
    {"POST", "/api/sql", handle_sql, false},
    {"POST", "/api/streams/*", handle_push, false},
    {"GET", "/api/subscribe/*", handle_subscribe, false},
    {"POST", "/api/session", handle_session, false},
    {"GET", "/metrics", handle_metrics, false},
    {"GET", "/health", handle_health, true},
    {0},
};

static const Route *const TABLES[] = {API_ROUTES, STUDIO_ROUTES, NULL};

/* What the pattern's "*" matches, or NULL. */
static const char *match(const char *pattern, const char *path) {
    size_t fixed = strcspn(pattern, "*");
    return strncmp(pattern, path, fixed) == 0 && (pattern[fixed] || !path[fixed]) ? path + fixed : NULL;
}

/* The first pattern that fits decides. Of the routes that have it, this gives the one for the method, or else any. */
static const Route *find_route(const char *method, const char *path) {
    const Route *found = NULL;
    for (const Route *const *table = TABLES; *table; table++) {
        for (const Route *route = *table; route->path; route++) {
            if (found ? strcmp(route->path, found->path) != 0 : !match(route->path, path)) continue;
            if (strcmp(route->method, method) == 0) return route;
            found = route;
        }
    }
    return found;
}

static const char *method_of(const struct evhttp_request *request) {
    enum evhttp_cmd_type command = evhttp_request_get_command(request);
    return command == EVHTTP_REQ_POST ? "POST" : command & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD) ? "GET" : "";
}

static bool check_password(Client *client, const Route *route) {
    Exchange *exchange = client->exchange;
    Server *server = client->port->server;
    const char *given = exchange_header(exchange, "Authorization");
    if (given && shows_password(server, given, strlen(given))) return true;
    if (given && route->handle == handle_session && shows_link_token(server, given, strlen(given))) return true;
    const char *why = given ? "the password is wrong" : "the password is missing";
    server_note_refusal(server, PORT_HTTP, bufferevent_getfd(client->socket), why);
    exchange_refuse(exchange, HTTP_UNAUTHORIZED, PASSWORD_HINT, "%s", why);
    exchange_add_header(exchange, "WWW-Authenticate", "Bearer");
    return false;
}

/* libevent would take such a body for none, or for a part of itself, and the answer would say that all is well. */
static bool check_length(Exchange *exchange, const Route *route, struct evhttp_request *request) {
    if (strcmp(route->method, "POST") != 0 || route->handle == handle_session) return true;
    const char *length = exchange_header(exchange, "Content-Length"),
               *coding = exchange_header(exchange, "Transfer-Encoding");
    bool is_clear = coding ? !length && strcasecmp(coding, "chunked") == 0 : length != NULL;
    const struct evkeyval *header;
    TAILQ_FOREACH(header, evhttp_request_get_input_headers(request), next) {
        if (length && strcasecmp(header->key, "Content-Length") == 0) is_clear &= strcmp(header->value, length) == 0;
    }
    if (is_clear) return true;
    exchange_refuse(exchange, HTTP_LENGTH_REQUIRED, "send one Content-Length, or Transfer-Encoding: chunked",
                    "the request does not say where its body ends");
    exchange_add_header(exchange, "Connection", "close");
    return false;
}

static bool admit(Client *client, const Route *route, const char *method, const char *path) {
    Exchange *exchange = client->exchange;
    if (!check_origin(exchange, route && route->is_public)) return false;
    bool fits = route && strcmp(route->method, method) == 0;
    if (!route || (!fits && strcmp(route->path, "/*") == 0)) {
        exchange_refuse(exchange, HTTP_NOTFOUND, PATH_HINT, "there is nothing at %s", path);
        return false;
    }
    if (!fits) {
        exchange_refuse(exchange, HTTP_BADMETHOD, NULL, "%s takes only %s", path, route->method);
        exchange_add_header(exchange, "Allow", route->method);
        return false;
    }
    return route->is_public || check_password(client, route);
}

void route_request(struct evhttp_request *request, void *port) {
    Client *client = client_of(port, request);
    if (client) client_begin_answer(client, request);
    Exchange *exchange = client ? exchange_new(client, request) : NULL;
    if (!exchange) {
        evhttp_send_error(request, HTTP_SERVUNAVAIL, NULL);
        return;
    }
    const char *method = method_of(request), *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    if (!path) path = "";
    const Route *route = strstr(path, "%00") ? NULL : find_route(method, path);
    char *rest = NULL;
    if (admit(client, route, method, path) && check_length(exchange, route, request) &&
        !(rest = evhttp_uridecode(match(route->path, path), 0, NULL))) {
        exchange_lack_memory(exchange);
    }
    exchange_start(exchange, rest ? route : NULL, rest);
}
