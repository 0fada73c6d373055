#include "server/pg/wire.h"

#include <errno.h>
#include <limits.h>
#include <openssl/err.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READ_BYTES = 16 << 10, KEPT_BYTES = 1 << 20, LINGER_MS = 500 };

void wire_free(Wire *wire) {
    SSL_free(wire->tls);
    wire->tls = NULL;
    buffer_free(&wire->in);
    buffer_free(&wire->out);
}

static bool end_with(Wire *wire, WireState state) {
    wire->state = state;
    return false;
}

/* No `events` means that the socket has failed. */
static bool await(Wire *wire, short events, unsigned timeout_ms) {
    if (!events) return end_with(wire, WIRE_CLOSED);
    int64_t wait = wire->deadline ? wire->deadline - steady_ms() : timeout_ms;
    if (wait <= 0) return end_with(wire, WIRE_TIMED_OUT);
    struct pollfd waited[] = {{wire->socket, events, 0}, {wire->server->stop_descriptor, POLLIN, 0}};
    int ready = poll(waited, COUNT_OF(waited), wait < INT_MAX ? (int)wait : INT_MAX);
    if (ready == 0) return end_with(wire, WIRE_TIMED_OUT);
    if (ready < 0) return errno == EINTR || end_with(wire, WIRE_CLOSED);
    return !waited[1].revents || end_with(wire, WIRE_STOPPED);
}

/* What a read or a write that moved nothing waits for. */
static short wanted_events(const Wire *wire, ssize_t outcome, short usual) {
    if (!wire->tls) return (short)(outcome < 0 && (errno == EAGAIN || errno == EINTR) ? usual : 0);
    int reason = SSL_get_error(wire->tls, (int)outcome);
    ERR_clear_error();
    return (short)(reason == SSL_ERROR_WANT_READ ? POLLIN : reason == SSL_ERROR_WANT_WRITE ? POLLOUT : 0);
}

bool wire_start_tls(Wire *wire) {
    wire->tls = SSL_new(wire->server->tls);
    if (!wire->tls || !SSL_set_fd(wire->tls, wire->socket)) return end_with(wire, WIRE_CLOSED);
    SSL_set_mode(wire->tls, SSL_MODE_ENABLE_PARTIAL_WRITE);
    for (int outcome; (outcome = SSL_accept(wire->tls)) != 1;) {
        if (!await(wire, wanted_events(wire, outcome, 0), 0)) return end_with(wire, WIRE_CLOSED);
    }
    return true;
}

static int at_most_int(size_t size) {
    return size < INT_MAX ? (int)size : INT_MAX;
}

static bool read_more(Wire *wire, unsigned timeout_ms) {
    Buffer *in = &wire->in;
    if (!buffer_reserve(in, READ_BYTES)) return end_with(wire, WIRE_CLOSED);
    /* Most reads are for a request that has yet to come. */
    if (!wire->tls || !SSL_has_pending(wire->tls)) TRY(await(wire, POLLIN, timeout_ms));
    for (;;) {
        char *room = in->bytes + in->length;
        size_t size = in->capacity - in->length;
        ssize_t count = wire->tls ? SSL_read(wire->tls, room, at_most_int(size)) : read(wire->socket, room, size);
        if (count > 0) {
            in->length += (size_t)count;
            return true;
        }
        TRY(await(wire, wanted_events(wire, count, POLLIN), timeout_ms));
    }
}

static void drop_taken(Wire *wire) {
    if (wire->taken == 0) return;
    wire->in.length = wire_unread(wire);
    memmove(wire->in.bytes, wire->in.bytes + wire->taken, wire->in.length);
    wire->taken = 0;
    if (wire->in.length == 0 && wire->in.capacity > KEPT_BYTES) buffer_free(&wire->in);
}

bool wire_read(Wire *wire, size_t length, unsigned timeout_ms, Message *bytes) {
    if (wire_unread(wire) < length) drop_taken(wire);
    while (wire_unread(wire) < length) TRY(read_more(wire, timeout_ms));
    *bytes = (Message){.next = wire->in.bytes + wire->taken, .end = wire->in.bytes + wire->taken + length};
    wire->taken += length;
    return true;
}

bool wire_flush(Wire *wire) {
    Buffer *out = &wire->out;
    if (out->has_failed || wire->state == WIRE_CLOSED) return end_with(wire, WIRE_CLOSED);
    for (size_t sent = 0; sent < out->length;) {
        const char *rest = out->bytes + sent;
        size_t size = out->length - sent;
        ssize_t count = wire->tls ? SSL_write(wire->tls, rest, at_most_int(size)) : write(wire->socket, rest, size);
        if (count > 0) {
            sent += (size_t)count;
        } else if (!await(wire, wanted_events(wire, count, POLLOUT), wire->server->limits.stall_ms)) {
            return end_with(wire, WIRE_CLOSED);
        }
    }
    out->length = 0;
    if (out->capacity > KEPT_BYTES) buffer_free(out);
    return true;
}

void wire_finish(Wire *wire) {
    if (wire->state == WIRE_CLOSED) return;
    if (wire->tls) (void)SSL_shutdown(wire->tls);
    (void)shutdown(wire->socket, SHUT_WR);
    wire->deadline = steady_ms() + LINGER_MS;
    char discarded[READ_BYTES];
    while (await(wire, POLLIN, 0) && read(wire->socket, discarded, sizeof discarded) > 0) continue;
}
