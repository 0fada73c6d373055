/* Makes what a Server needs before it takes clients. A step that fails says why in `error`. */
#pragma once

#include "server/server.h"

extern const ServerLimits DEFAULT_LIMITS;

/* Comes before any call to OpenSSL or libevent; cmake/Server.cmake says why. */
bool setup_libraries(WeirError *error);
/* Takes WEIR_PASSWORD out of the environment, or reads the directory's password file, making it if there is none.
 * Sets the password and the tokens. No other thread may be running. */
bool setup_password(Server *server, bool *is_from_file, WeirError *error);
bool setup_tls(Server *server, const char *certificate_path, const char *key_path, WeirError *error);
/* `address` is HOST:PORT, or a PORT on loopback. Returns a non-blocking socket, or -1. */
int setup_listener(const Server *server, const char *address, WeirError *error);
