/* Accepts clients, and gives each a thread, since calls of the engine block. This thread watches for hang-ups.
 * Those who have yet to sign in are counted apart, so they can crowd out neither a client nor a cancel request. */
#include "server/pg/pg.h"

#include <errno.h>
#include <openssl/rand.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "server/pg/sign_in.h"

enum { EVENTS_AT_ONCE = 32, BACK_OFF_MS = 100 };

typedef enum Stage { STAGE_SIGNING_IN, STAGE_SIGNED_IN, STAGE_LEAVING, STAGE_GONE, STAGE_COUNT } Stage;

typedef struct Client {
    Session session;
    struct Port *port;
    pthread_t thread;
    Stage stage;
    TAILQ_ENTRY(Client) link;
} Client;

typedef struct Port {
    Server *server;
    Verifier verifier;
    int listener, events, farewells; /* the last is readable when a client has gone */
    int32_t last_process;
    pthread_mutex_t lock;         /* for the stages and the list, which only the port's thread changes */
    TAILQ_HEAD(, Client) clients; /* the oldest first */
    size_t counts[STAGE_COUNT];
} Port;

/* ---- A client's thread ---- */

/* Under the lock. */
static void set_stage(Client *client, Stage stage) {
    client->port->counts[client->stage]--;
    client->port->counts[client->stage = stage]++;
}

static void cancel_session(Port *port, Greeting request) {
    pthread_mutex_lock(&port->lock);
    Client *client;
    TAILQ_FOREACH(client, &port->clients, link) {
        Session *session = &client->session;
        if (session->process == request.process && session->secret == request.secret) session_cancel(session);
    }
    pthread_mutex_unlock(&port->lock);
}

static bool admit(Client *client) {
    Port *port = client->port;
    unsigned limit = port->server->limits.connections;
    pthread_mutex_lock(&port->lock);
    bool has_room = port->counts[STAGE_SIGNED_IN] < limit;
    if (has_room) set_stage(client, STAGE_SIGNED_IN);
    pthread_mutex_unlock(&port->lock);
    if (!has_room)
        FAIL(&client->session, "53300", "close one, and try again", "the limit of %u connections is reached", limit);
    return true;
}

static bool sign_in(Client *client) {
    Session *session = &client->session;
    Greeting greeting;
    TRY(sign_in_greet(session, &greeting));
    if (greeting.is_cancel) cancel_session(client->port, greeting);
    return !greeting.is_cancel && sign_in_prove(session, &client->port->verifier) && admit(client) &&
           sign_in_welcome(session);
}

static void *serve_client(void *argument) {
    Client *client = argument;
    Session *session = &client->session;
    Port *port = client->port;
    if (sign_in(client)) {
        session_serve(session);
    } else if (session->problem.error.sqlstate[0]) {
        server_note_refusal(port->server, PORT_PG, session->wire.socket, session->problem.error.message);
    }
    session_end(session);
    session_free(session);
    pthread_mutex_lock(&port->lock);
    set_stage(client, STAGE_GONE);
    pthread_mutex_unlock(&port->lock);
    (void)eventfd_write(port->farewells, 1);
    return NULL;
}

/* ---- The port's thread ---- */

static bool watch(const Port *port, int descriptor, uint32_t events, void *tag) {
    return epoll_ctl(port->events, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){events, {.ptr = tag}}) == 0;
}

static void remove_client(Port *port, Client *client) {
    pthread_mutex_lock(&port->lock);
    TAILQ_REMOVE(&port->clients, client, link);
    port->counts[client->stage]--;
    pthread_mutex_unlock(&port->lock);
    close(client->session.wire.socket);
    port->server->ports[PORT_PG].open--;
    free(client);
}

/* Frees those that have gone, or waits for all. */
static void reap(Port *port, bool waits) {
    eventfd_t count;
    (void)eventfd_read(port->farewells, &count);
    for (Client *client = TAILQ_FIRST(&port->clients), *next; client; client = next) {
        next = TAILQ_NEXT(client, link);
        pthread_mutex_lock(&port->lock);
        bool is_gone = client->stage == STAGE_GONE;
        pthread_mutex_unlock(&port->lock);
        if (!is_gone && !waits) continue;
        pthread_join(client->thread, NULL);
        remove_client(port, client);
    }
}

/* Under the lock: drops the one that has been signing in for longest. */
static void make_room(Port *port) {
    Client *oldest = TAILQ_FIRST(&port->clients);
    while (oldest && oldest->stage != STAGE_SIGNING_IN) oldest = TAILQ_NEXT(oldest, link);
    if (!oldest) return;
    set_stage(oldest, STAGE_LEAVING);
    server_note_refusal(port->server, PORT_PG, oldest->session.wire.socket, "too many are signing in");
    (void)shutdown(oldest->session.wire.socket, SHUT_RDWR);
}

static void accept_client(Port *port) {
    Server *server = port->server;
    int socket = accept4(port->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    /* The listener stays readable while there is no descriptor or memory to accept with. */
    if (socket < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM))
        (void)poll(NULL, 0, BACK_OFF_MS);
    if (socket < 0) return;
    Client *client = calloc(1, sizeof *client);
    if (!client) {
        close(socket);
        return;
    }
    Session *session = &client->session;
    session_init(session, server, socket);
    session->wire.deadline = steady_ms() + server->limits.sign_in_ms;
    session->process = port->last_process = port->last_process % INT32_MAX + 1;
    bool has_secret = RAND_bytes((unsigned char *)&session->secret, sizeof session->secret) == 1;
    client->port = port;
    server->ports[PORT_PG].open++;

    pthread_mutex_lock(&port->lock);
    if (port->counts[STAGE_SIGNING_IN] >= server->limits.connections) make_room(port);
    TAILQ_INSERT_TAIL(&port->clients, client, link);
    port->counts[STAGE_SIGNING_IN]++;
    pthread_mutex_unlock(&port->lock);
    if (!has_secret || !watch(port, socket, EPOLLRDHUP | EPOLLONESHOT, client) ||
        server_thread(&client->thread, serve_client, client) != 0) {
        remove_client(port, client);
    }
}

static bool run(Port *port) {
    Server *server = port->server;
    TRY(watch(port, port->listener, EPOLLIN, &port->listener) &&
        watch(port, port->farewells, EPOLLIN, &port->farewells) &&
        watch(port, server->stop_descriptor, EPOLLIN, server));
    while (!server->is_stopping) {
        struct epoll_event events[EVENTS_AT_ONCE];
        int count = epoll_wait(port->events, events, EVENTS_AT_ONCE, -1);
        TRY(count >= 0 || errno == EINTR);
        bool has_farewell = false;
        for (int i = 0; i < count; i++) {
            void *tag = events[i].data.ptr;
            if (tag == &port->listener) {
                accept_client(port);
            } else if (tag == &port->farewells) {
                has_farewell = true;
            } else if (tag != server) {
                session_hang_up(&((Client *)tag)->session);
            }
        }
        if (has_farewell) reap(port, false);
    }
    return true;
}

bool pg_serve(Server *server, int listener) {
    Port port = {.server = server,
                 .listener = listener,
                 .events = epoll_create1(EPOLL_CLOEXEC),
                 .farewells = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                 .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&port.clients);
    bool has_stopped = verifier_init(&port.verifier, server->password) && run(&port);
    if (!has_stopped) {
        server_log("the PostgreSQL port cannot go on: %s", strerror(errno));
        server_stop(server);
    }
    Client *client;
    TAILQ_FOREACH(client, &port.clients, link) session_cancel(&client->session);
    reap(&port, true);
    close(port.events);
    close(port.farewells);
    return has_stopped;
}
