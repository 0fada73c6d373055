/* Serves the page from the binary. */
#include <event2/http.h>
#include <inttypes.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <string.h>

#include "server/studio/files.h"
#include "server/studio/studio.h"

#define NONCE_MARK "{{nonce}}"

/* Scripts come from this server alone, and none can turn text into markup. The nonce is for the editor's styles. */
#define POLICY                                                                                                         \
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-%s'; img-src 'self'; font-src 'self'; "            \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "                                \
    "require-trusted-types-for 'script'; trusted-types 'none'"

static const char *content_type(const char *path) {
    static const char *const TYPES[][2] = {{".js", "text/javascript; charset=utf-8"},
                                           {".css", "text/css; charset=utf-8"},
                                           {".svg", "image/svg+xml"},
                                           {".woff2", "font/woff2"}};
    const char *ending = strrchr(path, '.');
    for (size_t i = 0; ending && i < COUNT_OF(TYPES); i++) {
        if (strcmp(ending, TYPES[i][0]) == 0) return TYPES[i][1];
    }
    return "text/plain; charset=utf-8";
}

static void serve_index(Exchange *exchange, const PageFile *file) {
    uint64_t random[2];
    char nonce[2 * sizeof random + 1], policy[sizeof POLICY + sizeof nonce];
    const char *mark = memmem(file->start, file->end - file->start, NONCE_MARK, strlen(NONCE_MARK));
    if (!mark || RAND_bytes((unsigned char *)random, sizeof random) != 1) {
        exchange_refuse(exchange, HTTP_INTERNAL, NULL, "cannot give the page its nonce");
        return;
    }
    (void)snprintf(nonce, sizeof nonce, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    (void)snprintf(policy, sizeof policy, POLICY, nonce);
    exchange_begin(exchange, HTTP_OK, "text/html; charset=utf-8");
    exchange_add_header(exchange, "Content-Security-Policy", policy);
    exchange_add_header(exchange, "Cross-Origin-Opener-Policy", "same-origin");
    const char *rest = mark + strlen(NONCE_MARK);
    evbuffer_add_printf(exchange_output(exchange), "%.*s%s%.*s", (int)(mark - file->start), file->start, nonce,
                        (int)(file->end - rest), rest);
}

void serve_page_file(Exchange *exchange) {
    const char *asked = exchange_rest(exchange), *path = *asked ? asked : "index.html";
    const PageFile *file = PAGE_FILES;
    while (file->path && strcmp(file->path, path) != 0) file++;
    if (!file->path && !*asked) {
        exchange_refuse(exchange, HTTP_NOTFOUND, "install Node.js and npm, and build it again with -DWEIR_STUDIO=ON",
                        "this build of Weir has no Studio");
    } else if (!file->path) {
        exchange_refuse(exchange, HTTP_NOTFOUND, PATH_HINT, "there is nothing at /%s", path);
    } else if (strcmp(path, "index.html") == 0) {
        serve_index(exchange, file);
    } else {
        exchange_begin(exchange, HTTP_OK, content_type(path));
        /* The name of an asset holds a hash of its content. */
        if (strstr(path, "assets/") == path)
            exchange_add_header(exchange, "Cache-Control", "max-age=31536000, immutable");
        evbuffer_add_reference(exchange_output(exchange), file->start, file->end - file->start, NULL, NULL);
    }
}
