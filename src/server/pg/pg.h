/* PostgreSQL's protocol, version 3.0. docs/postgres.md says what clients see. */
#pragma once

#include "server/server.h"

/* A ServePort. */
bool pg_serve(Server *server, int listener);
