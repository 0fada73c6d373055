/* The messages of a client that has signed in: simple queries, and the steps of extended ones. */
#pragma once

#include "server/pg/session.h"

bool request_serve(Session *session, char type, Message *message);
/* Ends a cycle of requests with ReadyForQuery. */
void request_ready(Session *session);
