/* Starts a server, waits for a signal, and stops it in order: the ports, then the database. */
#include "cli/serve.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/session.h"
#include "cli/terminal.h"
#include "server/http/http.h"
#include "server/pg/pg.h"
#include "server/setup.h"

enum { LINK_MINUTES = 15 };

static const struct {
    const char *name, *address;
    ServePort *serve;
} PORTS[PORT_COUNT] = {
    [PORT_PG] = {"PostgreSQL", "127.0.0.1:5480", pg_serve},
    [PORT_HTTP] = {"HTTP", "127.0.0.1:8480", http_serve},
};

typedef struct Listener {
    Server *server;
    ServePort *serve;
    int socket;
    pthread_t thread;
    bool is_running, has_failed;
} Listener;

typedef struct Process {
    const Options *options;
    Server server;
    Session session;
    Listener listeners[PORT_COUNT];
    char *directory;
    char *script; /* or NULL */
    size_t script_length;
    bool has_password_file, is_served;
    int signals;
    atomic_bool is_ready;
} Process;

static bool report(const WeirError *error) {
    print_error(error);
    return false;
}

/* ---- Signals ---- */

/* Before any thread starts, so that all inherit the mask. What nohup has ignored stays ignored. */
static int divert_signals(void) {
    static const int SIGNALS[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        struct sigaction inherited;
        sigaction(SIGNALS[i], NULL, &inherited);
        if (inherited.sa_handler != SIG_IGN) sigaddset(&set, SIGNALS[i]);
    }
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

static void *await_signal(void *argument) {
    Process *process = argument;
    struct pollfd events[] = {{process->signals, POLLIN, 0}, {process->server.stop_descriptor, POLLIN, 0}};
    while (poll(events, 2, -1) < 0) continue;
    if (!events[0].revents) return NULL;
    server_log("stopping");
    server_stop(&process->server);
    if (!process->is_ready) weir_cancel(process->server.database);
    return NULL;
}

/* ---- Confinement ---- */

static bool is_token(const char *sql, WeirToken token, const char *text) {
    return token.length == strlen(text) && strncasecmp(sql + token.offset, text, token.length) == 0;
}

/* The script is the operator's, so to name a variable in it is to allow it. Each name's closing quote becomes a NUL. */
static size_t find_variables(char *sql, size_t length, const char **names) {
    size_t count = 0;
    WeirToken older = {0}, old = {0};
    for (WeirToken token; (token = weir_sql_token(sql, length, old.offset + old.length)).kind;
         older = old, old = token) {
        if (token.kind != WEIR_TOKEN_STRING || !is_token(sql, older, "env") || !is_token(sql, old, "(")) continue;
        sql[token.offset + token.length - 1] = '\0';
        names[count++] = sql + token.offset + 1;
    }
    return count;
}

static bool confine_to(Process *process, const char *folder, char *script, const char **variables) {
    const ServeOptions *options = &process->options->serve;
    size_t count = find_variables(script, process->script_length, variables);
    for (size_t i = 0; i < options->variable_count; i++) variables[count++] = options->variables[i];
    const char *hidden[] = {process->directory, options->key, options->certificate, process->options->script};
    size_t hidden_count = 1;
    for (size_t i = 1; i < COUNT_OF(hidden); i++) {
        struct stat status;
        if (hidden[i] && stat(hidden[i], &status) == 0 && S_ISREG(status.st_mode)) hidden[hidden_count++] = hidden[i];
    }
    WeirConfinement confinement = {folder, hidden, hidden_count, variables, count};
    WeirError error;
    if (weir_confine(process->server.database, &confinement, &error)) return report(&error);
    return chdir(folder) == 0 || complain(NULL, "cannot enter %s: %s", folder, strerror(errno));
}

static bool confine(Process *process) {
    const ServeOptions *options = &process->options->serve;
    char own[PATH_MAX + sizeof "/files"];
    snprintf(own, sizeof own, "%s/files", process->directory);
    if (!options->files && mkdir(own, 0777) != 0 && errno != EEXIST) {
        return complain(NULL, "cannot create %s: %s", own, strerror(errno));
    }
    char *script = strdup(process->script ? process->script : "");
    const char **variables =
        calloc(options->variable_count + process->script_length / strlen("env('')") + 1, sizeof(char *));
    bool is_confined = script && variables
                           ? confine_to(process, options->files ? options->files : own, script, variables)
                           : complain(NULL, "out of memory");
    free(script);
    free((void *)variables);
    return is_confined;
}

/* ---- Starting ---- */

/* Each client takes a few descriptors, and the usual soft limit is 1,024. */
static void raise_descriptor_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

/* The path is made absolute, since the server moves to the folder of its files. */
static bool open_database(Process *process) {
    Options options = *process->options;
    char here[PATH_MAX] = "";
    bool is_relative = *options.database != '/';
    if ((is_relative && !getcwd(here, sizeof here)) ||
        asprintf(&process->directory, "%s%s%s", here, is_relative ? "/" : "", options.database) < 0) {
        process->directory = NULL;
        return complain(NULL, "cannot find the current folder: %s", strerror(errno));
    }
    process->server.directory = options.database = process->directory;
    WeirError error;
    if (session_open(&process->session, &options, &error)) return report(&error);
    process->server.database = process->session.connection;
    return true;
}

static bool set_up(Process *process) {
    const Options *options = process->options;
    const ServeOptions *serve = &options->serve;
    Server *server = &process->server;
    WeirError error;
    if (options->script && read_script(options->script, &process->script, &process->script_length, &error)) {
        return report(&error);
    }
    if (!setup_libraries(&error)) return report(&error);
    raise_descriptor_limit();
    process->signals = divert_signals();
    server->stop_descriptor = eventfd(0, EFD_CLOEXEC);
    if (process->signals < 0 || server->stop_descriptor < 0) return complain(NULL, "cannot start: %s", strerror(errno));
    if (serve->key && !setup_tls(server, serve->certificate, serve->key, &error)) return report(&error);
    const char *addresses[] = {[PORT_PG] = serve->pg, [PORT_HTTP] = serve->http};
    for (size_t i = 0; i < PORT_COUNT; i++) {
        process->listeners[i].socket = setup_listener(server, addresses[i] ? addresses[i] : PORTS[i].address, &error);
        if (process->listeners[i].socket < 0) return report(&error);
    }
    if (!open_database(process)) return false;
    return (setup_password(server, &process->has_password_file, &error) || report(&error)) && confine(process);
}

static void log_line(void *unused, const char *line) {
    (void)unused;
    server_log("%s", line);
}

static void *run_port(void *argument) {
    Listener *listener = argument;
    listener->has_failed = !listener->serve(listener->server, listener->socket);
    server_stop(listener->server);
    return NULL;
}

static void announce(const Process *process) {
    const Server *server = &process->server;
    server_log("weir %s serves %s", weir_version(), server->directory);
    server_log("the password is in %s%s", process->has_password_file ? server->directory : "WEIR_PASSWORD",
               process->has_password_file ? "/password" : "");
    char address[ADDRESS_SIZE];
    for (size_t i = 0; i < PORT_COUNT; i++) {
        socket_address(process->listeners[i].socket, false, address);
        server_log("%s on %s%s", PORTS[i].name, address, server->tls ? " with TLS" : "");
    }
    char host[HOST_NAME_MAX + 1] = "localhost", *port = strrchr(address, ':');
    *port++ = '\0';
    bool is_everywhere = strcmp(address, "0.0.0.0") == 0 || strcmp(address, "[::]") == 0;
    if (is_everywhere) gethostname(host, sizeof host - 1);
    if (server->tokens.link_expiry) server_log("the link below signs in for %d minutes", LINK_MINUTES);
    server_log("Studio at http%s://%s:%s/#token=%s", server->tls ? "s" : "", is_everywhere ? host : address, port,
               server->tokens.link);
}

static bool start(Process *process) {
    Server *server = &process->server;
    const char *path = process->options->script;
    WeirError error;
    WeirStatus status = weir_serve(server->database, log_line, NULL, &error);
    process->is_served = !status;
    if (!status && process->script) {
        status = session_run(&process->session, strcmp(path, "-") == 0 ? NULL : path, process->script,
                             process->script_length, WEIR_SCRIPT_FILL_ONCE, &error);
    }
    process->is_ready = true;
    if (server->is_stopping) return true;
    if (status) return report(&error);
    /* A log is kept, and read by others, so the link in it must not last. */
    if (!isatty(STDERR_FILENO)) server->tokens.link_expiry = time(NULL) + LINK_MINUTES * 60L;
    for (size_t i = 0; i < PORT_COUNT; i++) {
        Listener *listener = &process->listeners[i];
        int failure = server_thread(&listener->thread, run_port, listener);
        listener->is_running = !failure;
        if (failure) return complain(NULL, "cannot start a thread: %s", strerror(failure));
    }
    announce(process);
    return true;
}

/* ---- The whole life ---- */

static bool run(Process *process) {
    Server *server = &process->server;
    pthread_t watcher;
    int failure = server_thread(&watcher, await_signal, process);
    if (failure) return complain(NULL, "cannot start a thread: %s", strerror(failure));
    bool is_well = start(process);
    if (!is_well) server_stop(server);
    pthread_join(watcher, NULL);
    for (Listener *listener = process->listeners; listener < process->listeners + PORT_COUNT; listener++) {
        if (listener->is_running) pthread_join(listener->thread, NULL);
        is_well &= !listener->has_failed;
    }
    weir_resume(server->database);
    WeirError error;
    if (process->is_served && weir_serve_stop(server->database, &error)) return report(&error);
    if (is_well) server_log("stopped");
    return is_well;
}

static ServerLimits limits_of(const ServeOptions *options) {
    ServerLimits limits = DEFAULT_LIMITS;
    if (options->body_megabytes) limits.body_bytes = (size_t)options->body_megabytes << 20;
    if (options->connections) limits.connections = options->connections;
    if (options->idle_seconds) limits.idle_ms = options->idle_seconds * 1000;
    if (limits.idle_ms < limits.stall_ms) limits.stall_ms = limits.idle_ms;
    if (limits.idle_ms < limits.sign_in_ms) limits.sign_in_ms = limits.idle_ms;
    return limits;
}

int serve(const Options *options) {
    Process process = {.options = options, .server.limits = limits_of(&options->serve)};
    for (size_t i = 0; i < PORT_COUNT; i++) {
        process.listeners[i] = (Listener){.server = &process.server, .serve = PORTS[i].serve, .socket = -1};
    }
    bool is_well = set_up(&process) && run(&process);
    session_close(&process.session);
    if (process.server.tls) SSL_CTX_free(process.server.tls);
    free(process.server.password);
    free(process.directory);
    free(process.script);
    return is_well ? EXIT_SUCCESS : EXIT_FAILED;
}
