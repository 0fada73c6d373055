/* From a new connection to a client that has shown the password, by SCRAM-SHA-256 (RFC 5802 and RFC 7677). */
#pragma once

#include <openssl/sha.h>

#include "server/pg/session.h"

enum { SALT_BYTES = 16 };

typedef struct ScramKeys {
    unsigned char stored[SHA256_DIGEST_LENGTH], server[SHA256_DIGEST_LENGTH];
} ScramKeys;

/* What the password comes to, worked out once. */
typedef struct Verifier {
    unsigned char salt[SALT_BYTES];
    ScramKeys plain, normalised;
} Verifier;

bool verifier_init(Verifier *verifier, const char *password);

typedef struct Greeting {
    bool is_cancel; /* it only asks to cancel the session with these two numbers */
    int32_t process, secret;
} Greeting;

/* Starts TLS if it is asked for, and reads the start-up message. */
bool sign_in_greet(Session *session, Greeting *greeting);
bool sign_in_prove(Session *session, const Verifier *verifier);
/* Gives the session its connection, and the client its settings and its key for cancelling. */
bool sign_in_welcome(Session *session);
