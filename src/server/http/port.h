/* The parts of the HTTP port. One thread runs libevent's loop and does all the reading and writing; it never calls
 * the engine, which may block. Unless it says otherwise, everything here belongs to that thread. */
#pragma once

#include <event2/event.h>
#include <event2/http.h>
#include <sys/queue.h>

#include "server/http/exchange.h"
#include "server/http/workers.h"

typedef enum ClientState { CLIENT_IN_HEAD, CLIENT_IN_BODY, CLIENT_ANSWERED, CLIENT_REFUSED } ClientState;

/* One connection. */
typedef struct Client {
    struct Port *port;
    struct bufferevent *socket;
    struct evhttp_connection *connection;
    struct evbuffer_cb_entry *watch;
    struct event *timer;
    TAILQ_ENTRY(Client) link;
    ClientState state;
    bool is_trusted; /* it has shown the password */
    size_t received; /* of the current request */
    unsigned long long stated_length;
    Exchange *exchange; /* or NULL */
} Client;

typedef struct Port {
    Server *server;
    struct event_base *base;
    struct evhttp *http;
    struct evhttp_bound_socket *listener;
    TAILQ_HEAD(, Client) clients; /* oldest first */
    unsigned exchange_count;      /* one may outlast its client */
    Workers workers;
} Port;

/* Ends the loop if the server is stopping and no work is left. */
void port_check_done(Port *port);

/* ---- client.c ---- */

/* libevent's callback for a new connection's buffers. */
struct bufferevent *client_accept(struct event_base *base, void *port);
Client *client_of(Port *port, struct evhttp_request *request);
void client_begin_answer(Client *client, struct evhttp_request *request);
void client_close(Client *client);

/* ---- exchange.c ---- */

/* Takes the request's headers and body. NULL when out of memory. */
Exchange *exchange_new(Client *client, struct evhttp_request *request);
/* Runs the route's handler on a worker; with no route, sends what the exchange holds. `rest` is then its own. */
void exchange_start(Exchange *exchange, const Route *route, char *rest);
void exchange_cancel(Exchange *exchange);
/* Its client is closing. */
void exchange_abandon(Exchange *exchange);

/* ---- routes.c ---- */

/* libevent's callback for a whole request. */
void route_request(struct evhttp_request *request, void *port);

/* ---- access.c ---- */

extern const char PASSWORD_HINT[];

/* These take the value of an Authorization header. Any thread may call them. */
bool shows_password(const Server *server, const char *authorization, size_t length);
bool shows_link_token(const Server *server, const char *authorization, size_t length);
/* Refuses what a browser sends on behalf of another site. */
bool check_origin(Exchange *exchange, bool is_public);
