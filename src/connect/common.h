/* What the connectors share: loading a library, the parts of a broker's URL, and the options for TLS. */
#pragma once

#include "client/common.h"
#include "weir.h"

extern const WeirConnector kafka_connector, mqtt_connector, mqtts_connector, http_connector, https_connector;

enum {
    TURN_MS = 100, /* the longest wait between two looks at weir_link_is_stopping */
    /* What is read before it is pushed. */
    ROUND_MESSAGES = 8192,
    ROUND_BYTES = 2 << 20,
};

bool out_of_memory(WeirLink *link);

/* Linking these libraries would triple the time that every command takes to start, so each is loaded when a link
 * needs it, and stays. `functions` is a struct of one pointer for each of `names`, which ends with NULL. */
typedef struct Library {
    const char *file, *package;
    const char *const *names;
} Library;

bool library_load(WeirLink *link, const Library *library, void *functions);

/* scheme://hosts/topic */
typedef struct Address {
    char hosts[1024];
    const char *topic; /* as written, in the link's URL */
} Address;

bool address_read(WeirLink *link, Address *address);

#define BOTH_WAYS (WEIR_OPTION_IN | WEIR_OPTION_OUT)
#define BOOLEAN_CHOICES "true, false"
/* clang-format off */
#define SECURITY_OPTIONS                                                                                               \
    {"tls_ca", BOTH_WAYS | WEIR_OPTION_FILE, NULL},                                                                    \
    {"tls_cert", BOTH_WAYS | WEIR_OPTION_FILE, NULL},                                                                  \
    {"tls_key", BOTH_WAYS | WEIR_OPTION_FILE, NULL},                                                                   \
    {"username", BOTH_WAYS, NULL},                                                                                     \
    {"password", BOTH_WAYS | WEIR_OPTION_SECRET, NULL}
/* clang-format on */

typedef struct Security {
    const char *ca, *cert, *key, *username, *password; /* each may be NULL */
} Security;

Security security_of(const WeirLink *link);
/* Refuses halves of pairs, and certificates that would go unused. `cure` says how to turn TLS on. */
bool security_check(WeirLink *link, bool has_tls, const char *cure);

bool option_is(const WeirLink *link, const char *name, const char *value);
