/* The log: one plain line for each event, on standard error. */
#include <stdarg.h>
#include <string.h>
#include <time.h>

#include "server/server.h"

enum { MESSAGE_SIZE = 2048, STAMP_SIZE = 32 };

void server_log(const char *format, ...) {
    char message[MESSAGE_SIZE], stamp[STAMP_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    time_t now = time(NULL);
    struct tm parts;
    strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ ", gmtime_r(&now, &parts));
    flockfile(stderr);
    fputs(stamp, stderr);
    print_escaped(stderr, message, strlen(message));
    fputc('\n', stderr);
    funlockfile(stderr);
}

void server_note_refusal(Server *server, ServerPort port, int socket, const char *why) {
    unsigned long long count = ++server->ports[port].refused;
    if (count & (count - 1)) return;
    char address[ADDRESS_SIZE];
    socket_address(socket, true, address);
    server_log("refused %s: %s (refusal %llu on this port)", address, why, count);
}
