/* What both ports share. It is set up before any port serves, and is then read-only but for its counters.
 * Any thread may call these functions. SIGPIPE is ignored, and no other signal reaches a port's threads. */
#pragma once

#include <openssl/ssl.h>
#include <pthread.h>
#include <stdatomic.h>

#include "client/common.h"
#include "client/text.h"

typedef struct ServerLimits {
    size_t body_bytes;    /* of an HTTP body, or of one message of PostgreSQL's protocol */
    size_t head_bytes;    /* of HTTP's headers, or of any message from a client that has not signed in */
    unsigned connections; /* on each port */
    unsigned sign_in_ms;  /* for a new connection to finish TLS and show the password */
    unsigned idle_ms;     /* between requests; a running statement is not idle */
    unsigned stall_ms;    /* for a client to send more of what it has begun, or to take more of its answer */
} ServerLimits;

typedef enum ServerPort { PORT_PG, PORT_HTTP, PORT_COUNT } ServerPort;

typedef struct PortCounters {
    atomic_uint open;      /* connections */
    atomic_ullong refused; /* for a wrong password, or a limit */
} PortCounters;

enum { TOKEN_SIZE = 33 };

/* What stands for the password over HTTP, so that neither a link nor a browser holds the password itself. */
typedef struct Tokens {
    char session[TOKEN_SIZE]; /* changes only with the password */
    char link[TOKEN_SIZE];    /* new at each start; it can only be traded for the session's */
    time_t link_expiry;       /* or 0 */
} Tokens;

typedef struct Server {
    const char *directory; /* the database's */
    Tokens tokens;
    WeirConnection *database; /* only for weir_connect_again, which gives each client its own */
    char *password;           /* never empty */
    SSL_CTX *tls;             /* NULL without --tls-cert; with it, clients must use TLS */
    ServerLimits limits;
    PortCounters ports[PORT_COUNT];
    int stop_descriptor; /* for poll: it becomes readable when the server stops, and stays so. Never read it. */
    atomic_bool is_stopping;
} Server;

/* Serves clients on `listener`, a non-blocking socket that stays the caller's. Once the server is stopping it cancels
 * their work, and returns when all have gone. If it cannot go on, it logs why and returns false. */
typedef bool ServePort(Server *server, int listener);

/* Makes every port return. */
void server_stop(Server *server);

/* Takes the same time whatever the two have in common. */
bool secret_equals(const char *secret, const char *given, size_t length);

/* Writes a line to standard error, after the time. Control characters are escaped, so clients' text may be in it. */
__attribute__((format(printf, 1, 2))) void server_log(const char *format, ...);

/* Counts a client that is turned away. It logs only the 1st, 2nd, 4th and so on, so that no one can flood the log. */
void server_note_refusal(Server *server, ServerPort port, int socket, const char *why);

/* Starts a thread with enough stack for the engine. Returns 0 or an errno. */
int server_thread(pthread_t *thread, void *(*run)(void *), void *argument);

enum { ADDRESS_SIZE = 80 };

/* "127.0.0.1:5480" or "[::1]:5480", for this end of a socket or for the other. */
void socket_address(int socket, bool of_peer, char text[ADDRESS_SIZE]);
