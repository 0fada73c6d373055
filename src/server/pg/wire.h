/* A client's socket, with TLS or without. Every wait has a deadline, and ends when the server stops. */
#pragma once

#include "server/pg/message.h"
#include "server/server.h"

typedef enum WireState { WIRE_OPEN, WIRE_CLOSED, WIRE_TIMED_OUT, WIRE_STOPPED } WireState;

typedef struct Wire {
    const Server *server;
    int socket; /* non-blocking */
    SSL *tls;
    Buffer in, out;
    size_t taken;     /* of `in` */
    int64_t deadline; /* for all waits together, by steady_ms; 0 for none */
    WireState state;  /* why the last read or write failed */
} Wire;

/* Leaves the socket open. */
void wire_free(Wire *wire);
bool wire_start_tls(Wire *wire);

static inline size_t wire_unread(const Wire *wire) {
    return wire->in.length - wire->taken;
}

/* Takes the next `length` bytes, which are valid until the next read. Memory grows only as they arrive. */
bool wire_read(Wire *wire, size_t length, unsigned timeout_ms, Message *bytes);
/* Sends all of `out`. After a failure nothing more is sent. */
bool wire_flush(Wire *wire);
/* Ends the output, and discards input for a moment, since closing over unread bytes would destroy the last answer. */
void wire_finish(Wire *wire);
