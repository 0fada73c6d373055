/* PostgreSQL's protocol, version 3.0. docs/postgres.md says what clients see. */
#pragma once

#include "server/server.h"

ServePort pg_serve;
