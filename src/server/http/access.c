/* Who gets in over HTTP. No cookie is used, so a browser never adds credentials to another site's request. */
#include <arpa/inet.h>
#include <string.h>

#include "server/http/port.h"

enum { HTTP_FORBIDDEN = 403 };

const char PASSWORD_HINT[] = "send the header \"Authorization: Bearer PASSWORD\"; the password is the server's "
                             "WEIR_PASSWORD, or else in the file \"password\" of its database";

static bool is_bearer_of(const char *secret, const char *authorization, size_t length) {
    static const char SCHEME[] = "Bearer ";
    size_t start = strlen(SCHEME);
    if (length < start || strncasecmp(authorization, SCHEME, start) != 0) return false;
    while (start < length && authorization[start] == ' ') start++;
    while (length > start && authorization[length - 1] == ' ') length--;
    return secret_equals(secret, authorization + start, length - start);
}

bool shows_password(const Server *server, const char *authorization, size_t length) {
    return is_bearer_of(server->password, authorization, length) ||
           is_bearer_of(server->tokens.session, authorization, length);
}

bool shows_link_token(const Server *server, const char *authorization, size_t length) {
    const Tokens *tokens = &server->tokens;
    return (!tokens->link_expiry || time(NULL) < tokens->link_expiry) &&
           is_bearer_of(tokens->link, authorization, length);
}

/* Whether no DNS server has a say in what the name means. */
static bool is_fixed_host(const char *host) {
    bool is_v6 = *host == '[';
    char name[INET6_ADDRSTRLEN + 1];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(host + is_v6, is_v6 ? "]" : ":"), host + is_v6);
    struct in6_addr address;
    return strcasecmp(name, "localhost") == 0 || inet_pton(is_v6 ? AF_INET6 : AF_INET, name, &address) == 1;
}

static bool is_own_origin(const char *origin, const char *host, bool has_tls) {
    const char *scheme = has_tls ? "https://" : "http://";
    return host && strncmp(origin, scheme, strlen(scheme)) == 0 && strcasecmp(origin + strlen(scheme), host) == 0;
}

bool check_origin(Exchange *exchange, bool is_public) {
    bool has_tls = exchange_server(exchange)->tls != NULL;
    const char *host = exchange_header(exchange, "Host"), *origin = exchange_header(exchange, "Origin");
    /* A site could point its own name at this machine. With TLS, the browser would find the certificate wrong. */
    if (host && !has_tls && !is_fixed_host(host)) {
        exchange_refuse(exchange, HTTP_FORBIDDEN, "use localhost or the server's address, or serve with TLS",
                        "the server does not answer to the name \"%s\"", host);
        return false;
    }
    const char *site = exchange_header(exchange, "Sec-Fetch-Site"), *mode = exchange_header(exchange, "Sec-Fetch-Mode");
    bool follows_link = is_public && mode && strcmp(mode, "navigate") == 0;
    bool is_foreign = site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0 && !follows_link;
    if (!is_foreign && (!origin || is_own_origin(origin, host, has_tls))) return true;
    exchange_refuse(exchange, HTTP_FORBIDDEN, "call the server from a program, not from another site's page",
                    "cross-origin requests are refused");
    return false;
}
