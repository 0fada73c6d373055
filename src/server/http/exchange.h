/* One HTTP request and its answer, as a handler sees them.
 * A handler runs on a thread of its own and may block. The port has already checked the origin, the limits and the
 * password. What these functions return is valid until the handler returns. */
#pragma once

#include <event2/buffer.h>
#include <event2/keyvalq_struct.h>

#include "server/server.h"

#define PATH_HINT "the API is /api/sql, /api/streams/NAME and /api/subscribe/NAME"

typedef struct Exchange Exchange;

typedef struct Route {
    const char *method; /* "GET", which takes HEAD too, or "POST" */
    const char *path;   /* one that ends in "*" matches any rest */
    void (*handle)(Exchange *exchange);
    bool is_public; /* needs no password, so it must tell nothing of the database */
} Route;

/* ---- The request ---- */

Server *exchange_server(const Exchange *exchange);
/* What the route's "*" matched, decoded. */
const char *exchange_rest(const Exchange *exchange);
/* NULL when absent. */
const char *exchange_header(const Exchange *exchange, const char *name);
const char *exchange_parameter(const Exchange *exchange, const char *name);
const struct evkeyvalq *exchange_parameters(const Exchange *exchange);
/* A NUL follows it. */
const char *exchange_body(const Exchange *exchange, size_t *length);
/* A connection for this request alone, which is cancelled when the client goes. NULL once it has answered why not. */
WeirConnection *exchange_database(Exchange *exchange);

/* ---- The answer ---- */

/* These come before the first flush. Every answer is `nosniff` and `no-referrer`, and unless its handler says
 * otherwise it has `Cache-Control: no-store` and a Content-Security-Policy that allows nothing. */
void exchange_begin(Exchange *exchange, int status, const char *content_type);
void exchange_add_header(Exchange *exchange, const char *name, const char *value);

/* What is added here is sent at the next flush, or when the handler returns. */
struct evbuffer *exchange_output(Exchange *exchange);
/* Waits while the client is behind. False when it has gone. */
bool exchange_flush(Exchange *exchange);
bool exchange_has_flushed(const Exchange *exchange);
/* Cuts the connection after the output, so that no client takes a flushed answer for a whole one. */
void exchange_break(Exchange *exchange);

/* Each replaces the output with {"error": {…}}, under a fitting status. Not after a flush. `hint` may be NULL. */
void exchange_fail(Exchange *exchange, const WeirError *error);
void exchange_lack_memory(Exchange *exchange);
__attribute__((format(printf, 4, 5))) void exchange_refuse(Exchange *exchange, int status, const char *hint,
                                                           const char *format, ...);
