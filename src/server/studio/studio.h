/* Studio's routes: the page itself, and what it asks of the server beyond the HTTP API. */
#pragma once

#include "server/http/exchange.h"

/* It ends with {0}, and its last route matches every path. */
extern const Route STUDIO_ROUTES[];

/* page.c */
void serve_page_file(Exchange *exchange);

/* drafts.c */
void serve_script(Exchange *exchange);
void serve_outline(Exchange *exchange);
void serve_preview(Exchange *exchange);
void serve_apply(Exchange *exchange);

/* upload.c */
void serve_description(Exchange *exchange);
void serve_sorted(Exchange *exchange);
