/* The log: one plain line for each event, on standard error. */
#include <stdarg.h>
#include <string.h>
#include <time.h>
#include <utf8proc.h>

#include "server/server.h"

enum { MESSAGE_SIZE = 2048, ESCAPE_WIDTH = 4, STAMP_SIZE = 32 };

static bool is_printable(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    return category != UTF8PROC_CATEGORY_CC && category != UTF8PROC_CATEGORY_CF && category != UTF8PROC_CATEGORY_ZL &&
           category != UTF8PROC_CATEGORY_ZP;
}

static char *append_escaped(char *out, const char *text) {
    for (const char *end = text + strlen(text); text < end;) {
        int32_t code;
        ssize_t size = utf8proc_iterate((const uint8_t *)text, end - text, &code);
        if (size > 0 && is_printable(code)) {
            out = mempcpy(out, text, size);
            text += size;
        } else {
            out += snprintf(out, ESCAPE_WIDTH + 1, "\\x%02x", (uint8_t)*text++);
        }
    }
    return out;
}

void server_log(const char *format, ...) {
    char message[MESSAGE_SIZE], line[STAMP_SIZE + ESCAPE_WIDTH * MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    time_t now = time(NULL);
    struct tm parts;
    char *end = line + strftime(line, STAMP_SIZE, "%Y-%m-%dT%H:%M:%SZ ", gmtime_r(&now, &parts));
    end = append_escaped(end, message);
    *end++ = '\n';
    fwrite(line, 1, end - line, stderr);
}

void server_note_refusal(Server *server, ServerPort port, int socket, const char *why) {
    unsigned long long count = ++server->ports[port].refused;
    if (count & (count - 1)) return;
    char address[ADDRESS_SIZE];
    socket_address(socket, true, address);
    server_log("refused %s: %s (refusal %llu on this port)", address, why, count);
}
