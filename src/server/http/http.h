/* The HTTP port. */
#pragma once

#include "server/server.h"

ServePort http_serve;
