#include "server/setup.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/hmac.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef LATE_LIBRARIES
#define LATE_LIBRARIES
#endif

enum { TOKEN_BYTES = TOKEN_SIZE / 2, PASSWORD_LIMIT = 1024, BACKLOG = 1024, KEEP_ALIVE_SECONDS = 60 };

const ServerLimits DEFAULT_LIMITS = {.body_bytes = 32 << 20,
                                     .head_bytes = 16 << 10,
                                     .connections = 256,
                                     .sign_in_ms = 10 * 1000,
                                     .idle_ms = 3600 * 1000,
                                     .stall_ms = 30 * 1000};

/* False, after describing the failure. */
#define REFUSE(error, ...) (fail(error, WEIR_ERROR_USAGE, __VA_ARGS__) == WEIR_OK)

bool setup_libraries(WeirError *error) {
    static const char *const NAMES[] = {LATE_LIBRARIES NULL};
    for (const char *const *name = NAMES; *name; name++) {
        if (dlopen(*name, RTLD_NOW | RTLD_GLOBAL)) continue;
        return REFUSE(error, "install OpenSSL and libevent", "cannot load %s", dlerror());
    }
    return true;
}

/* ---- The password ---- */

static void write_token(const unsigned char bytes[TOKEN_BYTES], char token[TOKEN_SIZE]) {
    for (size_t i = 0; i < TOKEN_BYTES; i++) snprintf(token + 2 * i, 3, "%02x", bytes[i]);
}

static bool make_token(char token[TOKEN_SIZE]) {
    unsigned char bytes[TOKEN_BYTES];
    if (getentropy(bytes, sizeof bytes) != 0) return false;
    write_token(bytes, token);
    return true;
}

/* By way of another name, so that a crash leaves no empty password file. */
static bool make_password_file(int folder) {
    char token[TOKEN_SIZE];
    (void)unlinkat(folder, "password.new", 0);
    int file = openat(folder, "password.new", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0) return false;
    bool is_written = make_token(token) && dprintf(file, "%s\n", token) > 0 && fsync(file) == 0;
    return close(file) == 0 && is_written && renameat(folder, "password.new", folder, "password") == 0 &&
           fsync(folder) == 0;
}

static int open_password_file(const char *directory) {
    int folder = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return -1;
    bool exists = faccessat(folder, "password", F_OK, 0) == 0 || (errno == ENOENT && make_password_file(folder));
    int file = exists ? openat(folder, "password", O_RDONLY | O_CLOEXEC) : -1;
    close(folder);
    return file;
}

static bool read_password(const char *directory, char text[PASSWORD_LIMIT + 2], WeirError *error) {
    int file = open_password_file(directory);
    struct stat status;
    ssize_t length = file >= 0 && fstat(file, &status) == 0 ? read(file, text, PASSWORD_LIMIT + 1) : -1;
    if (length < 0) fail(error, WEIR_ERROR_USAGE, NULL, "cannot use %s/password: %s", directory, strerror(errno));
    if (file >= 0) close(file);
    if (length < 0) return false;
    if (status.st_mode & (S_IRWXO | S_IWGRP)) {
        return REFUSE(error, "keep it to yourself with chmod 600", "other users have access to %s/password", directory);
    }
    while (length && (text[length - 1] == '\n' || text[length - 1] == '\r')) length--;
    text[length] = '\0';
    const char *start = past_byte_order_mark(text);
    memmove(text, start, strlen(start) + 1);
    return true;
}

/* Whether an HTTP header can carry it. */
static bool is_usable(const char *password) {
    size_t length = strlen(password);
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)password[i] < ' ') return false;
    }
    return length && length <= PASSWORD_LIMIT && password[0] != ' ' && password[length - 1] != ' ';
}

static bool make_tokens(Server *server) {
    static const unsigned char PURPOSE[] = "weir http session";
    unsigned char digest[EVP_MAX_MD_SIZE];
    const char *password = server->password;
    if (!HMAC(EVP_sha256(), password, (int)strlen(password), PURPOSE, sizeof PURPOSE, digest, NULL)) return false;
    write_token(digest, server->tokens.session);
    return make_token(server->tokens.link);
}

bool setup_password(Server *server, bool *is_from_file, WeirError *error) {
    char stored[PASSWORD_LIMIT + 2];
    const char *password = getenv("WEIR_PASSWORD");
    *is_from_file = !password;
    if (!password && !read_password(server->directory, stored, error)) return false;
    if (!is_usable(password ? password : stored)) {
        return REFUSE(error, "a password is one line of 1 to 1024 bytes, with no space at either end",
                      "%s%s holds no usable password", password ? "WEIR_PASSWORD" : server->directory,
                      password ? "" : "/password");
    }
    server->password = strdup(password ? password : stored);
    unsetenv("WEIR_PASSWORD");
    return (server->password && make_tokens(server)) || REFUSE(error, NULL, "cannot make the sign-in tokens");
}

/* ---- TLS ---- */

static bool refuse_file(WeirError *error, const char *hint, const char *path) {
    unsigned long first = ERR_get_error();
    const char *reason = ERR_SYSTEM_ERROR(first) ? strerror(ERR_GET_REASON(first)) : ERR_reason_error_string(first);
    return REFUSE(error, hint, "cannot use \"%s\": %s", path, reason ? reason : "it is not valid");
}

bool setup_tls(Server *server, const char *certificate_path, const char *key_path, WeirError *error) {
    SSL_CTX *tls = server->tls = SSL_CTX_new(TLS_server_method());
    if (!tls) return REFUSE(error, NULL, "cannot set up TLS");
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
    /* An empty pass phrase keeps OpenSSL from prompting for one. */
    SSL_CTX_set_default_passwd_cb_userdata(tls, "");
    if (SSL_CTX_use_certificate_chain_file(tls, certificate_path) != 1) {
        return refuse_file(error, "--tls-cert takes a PEM file: the certificate, then its chain", certificate_path);
    }
    if (SSL_CTX_use_PrivateKey_file(tls, key_path, SSL_FILETYPE_PEM) != 1 || SSL_CTX_check_private_key(tls) != 1) {
        return refuse_file(error, "--tls-key takes the certificate's key as a PEM file with no pass phrase", key_path);
    }
    return true;
}

/* ---- Listening ---- */

static bool is_loopback(const struct sockaddr *address) {
    if (address->sa_family == AF_INET6) return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static struct addrinfo *resolve(const char *address, WeirError *error) {
    static const char HINT[] = "write HOST:PORT, such as 127.0.0.1:8480 or [::1]:8480";
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
    char host[NI_MAXHOST] = "127.0.0.1";
    if (colon && colon > address) {
        int brackets = address[0] == '[' && colon[-1] == ']';
        snprintf(host, sizeof host, "%.*s", (int)(colon - address) - 2 * brackets, address + brackets);
    }
    if (!*port || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > UINT16_MAX) {
        fail(error, WEIR_ERROR_USAGE, HINT, "\"%s\" does not end in a port from 0 to 65535", address);
        return NULL;
    }
    struct addrinfo *found = NULL;
    int failure = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure) fail(error, WEIR_ERROR_USAGE, HINT, "cannot listen on %s: %s", address, gai_strerror(failure));
    return failure ? NULL : found;
}

/* Accepted sockets inherit the listener's options. */
static int listen_on(const struct addrinfo *place) {
    static const int ON = 1;
    int listener = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0) return -1;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &ON, sizeof ON);
    setsockopt(listener, SOL_SOCKET, SO_KEEPALIVE, &ON, sizeof ON);
    setsockopt(listener, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEP_ALIVE_SECONDS}, sizeof(int));
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &ON, sizeof ON);
    if (bind(listener, place->ai_addr, place->ai_addrlen) == 0 && listen(listener, BACKLOG) == 0) return listener;
    close(listener);
    return -1;
}

int setup_listener(const Server *server, const char *address, WeirError *error) {
    struct addrinfo *found = resolve(address, error);
    if (!found) return -1;
    int listener = -1;
    if (!server->tls && !is_loopback(found->ai_addr)) {
        fail(error, WEIR_ERROR_USAGE, "give --tls-cert and --tls-key, or listen on 127.0.0.1",
             "%s can be reached from other machines, so it needs TLS", address);
    } else if ((listener = listen_on(found)) < 0) {
        fail(error, WEIR_ERROR_USAGE, "choose another address with --pg or --http; port 0 takes any that is free",
             "cannot listen on %s: %s", address, strerror(errno));
    }
    freeaddrinfo(found);
    return listener;
}
