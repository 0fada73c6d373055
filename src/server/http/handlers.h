/* The handlers of the API, which docs/server.md describes. */
#pragma once

#include "server/http/exchange.h"

void handle_sql(Exchange *exchange);
void handle_subscribe(Exchange *exchange);
void handle_push(Exchange *exchange);
void handle_metrics(Exchange *exchange);
