#include "server/pg/sign_in.h"

#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "server/pg/settings.h"

enum { REQUEST_CANCEL = 80877102, REQUEST_TLS = 80877103, REQUEST_GSS = 80877104, MAJOR_VERSION = 3 };
enum { AUTHENTICATION_OK = 0, SASL_START = 10, SASL_CONTINUE = 11, SASL_FINAL = 12 };
enum { KEY_BYTES = SHA256_DIGEST_LENGTH, NONCE_BYTES = 18, ITERATIONS = 4096 };

static const char PLAIN[] = "SCRAM-SHA-256", BOUND[] = "SCRAM-SHA-256-PLUS", BINDING[] = "p=tls-server-end-point,,";

/* ---- The start-up message ---- */

static bool read_packet(Session *session, int64_t *code, Message *packet) {
    TRY(wire_read(&session->wire, 4, 0, packet));
    int64_t length = take_int(packet, 4) - 4;
    if (length < 4 || (size_t)length > session->server->limits.head_bytes)
        FAIL(session, "08P01", "this port speaks PostgreSQL's protocol",
             "the start-up message has an impossible length");
    TRY(wire_read(&session->wire, (size_t)length, 0, packet));
    *code = take_int(packet, 4);
    return true;
}

static bool answer_encryption(Session *session, bool accepts) {
    /* Bytes that came in the clear must not pass for encrypted ones. */
    if (wire_unread(&session->wire))
        FAIL(session, "08P01", NULL, "data came before the request to encrypt was answered");
    put_int(&session->wire.out, accepts ? 'S' : 'N', 1);
    return wire_flush(&session->wire) && (!accepts || wire_start_tls(&session->wire));
}

static bool read_options(Session *session, Message packet, bool is_newer) {
    AUTO_BUFFER Buffer unknown = {0};
    int64_t unknown_count = 0;
    for (const char *name; *(name = take_string(&packet));) {
        const char *value = take_string(&packet);
        if (strcmp(name, "user") == 0) {
            (void)snprintf(session->user, sizeof session->user, "%s", value);
        } else if (strcmp(name, "database") == 0) {
            (void)snprintf(session->database, sizeof session->database, "%s", value);
        } else if (strncmp(name, "_pq_.", strlen("_pq_.")) == 0) {
            put_string(&unknown, name);
            unknown_count++;
        } else {
            TRY(pg_setting_offer(session, name, value));
        }
    }
    if (!message_is_whole(&packet)) FAIL(session, "08P01", NULL, "the start-up message is malformed");
    if (!session->database[0]) memcpy(session->database, session->user, sizeof session->user);
    if (!is_newer && unknown_count == 0) return true;
    Buffer *out = &session->wire.out;
    size_t start = begin_message(out, 'v');
    put_int(out, MAJOR_VERSION << 16, 4);
    put_int(out, unknown_count, 4);
    put_bytes(out, unknown.bytes, unknown.length);
    end_message(out, start);
    return true;
}

bool sign_in_greet(Session *session, Greeting *greeting) {
    int64_t code;
    Message packet;
    TRY(read_packet(session, &code, &packet));
    /* Each may be asked for once, in either order. */
    for (int asked = 0; asked < 2 && !session->wire.tls && (code == REQUEST_GSS || code == REQUEST_TLS); asked++) {
        TRY(answer_encryption(session, code == REQUEST_TLS && session->server->tls));
        TRY(read_packet(session, &code, &packet));
    }
    *greeting = (Greeting){.is_cancel = code == REQUEST_CANCEL};
    if (greeting->is_cancel) {
        greeting->process = (int32_t)take_int(&packet, 4);
        greeting->secret = (int32_t)take_int(&packet, 4);
        return true;
    }
    if (code >> 16 != MAJOR_VERSION)
        FAIL(session, "0A000", NULL, "only version 3 of PostgreSQL's protocol is spoken here");
    if (session->server->tls && !session->wire.tls)
        FAIL(session, "28000", "connect with sslmode=require or stricter", "this server takes only TLS connections");
    return read_options(session, packet, (code & UINT16_MAX) != 0);
}

/* ---- SCRAM ---- */

static bool sign(const unsigned char *key, const char *text, size_t length, unsigned char *signature) {
    return HMAC(EVP_sha256(), key, KEY_BYTES, (const unsigned char *)text, length, signature, NULL) != NULL;
}

static bool derive_keys(const unsigned char *salt, const char *password, ScramKeys *keys) {
    unsigned char salted[KEY_BYTES], client_key[KEY_BYTES];
    return PKCS5_PBKDF2_HMAC(password, -1, salt, SALT_BYTES, ITERATIONS, EVP_sha256(), KEY_BYTES, salted) &&
           sign(salted, "Client Key", strlen("Client Key"), client_key) &&
           SHA256(client_key, KEY_BYTES, keys->stored) &&
           sign(salted, "Server Key", strlen("Server Key"), keys->server);
}

/* libpq normalises a password by SASLprep, unless that forbids a character of it such as an emoji. lib/pq never does.
 */
bool verifier_init(Verifier *verifier, const char *password) {
    utf8proc_uint8_t *normal = NULL;
    (void)utf8proc_map((const utf8proc_uint8_t *)password, 0, &normal,
                       UTF8PROC_NULLTERM | UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_IGNORE);
    bool is_made =
        RAND_bytes(verifier->salt, SALT_BYTES) == 1 && derive_keys(verifier->salt, password, &verifier->plain);
    verifier->normalised = verifier->plain;
    if (is_made && normal && *normal && strcmp((char *)normal, password) != 0)
        is_made = derive_keys(verifier->salt, (char *)normal, &verifier->normalised);
    free(normal);
    return is_made;
}

static void put_base64(Buffer *out, const void *bytes, size_t length) {
    if (!buffer_reserve(out, length * 2 + 4)) return;
    out->length += (size_t)EVP_EncodeBlock((unsigned char *)out->bytes + out->length, bytes, (int)length);
}

static void put_authentication(Session *session, int step, const char *bytes, size_t length) {
    Buffer *out = &session->wire.out;
    size_t start = begin_message(out, 'R');
    put_int(out, step, 4);
    put_bytes(out, bytes, length);
    end_message(out, start);
}

typedef struct Exchange {
    unsigned char certificate[EVP_MAX_MD_SIZE]; /* its hash, as RFC 5929 has it */
    unsigned certificate_length;                /* 0 if the channel cannot be bound */
    Buffer signed_text;                         /* the messages so far, which both sides sign */
    Buffer expected;                            /* the client's last message, up to its proof */
} Exchange;

static void exchange_free(Exchange *exchange) {
    buffer_free(&exchange->signed_text);
    buffer_free(&exchange->expected);
}

static void hash_certificate(const Wire *wire, Exchange *exchange) {
    X509 *certificate = wire->tls ? SSL_get_certificate(wire->tls) : NULL;
    int hash;
    if (!certificate || !X509_get_signature_info(certificate, &hash, NULL, NULL, NULL)) return;
    const EVP_MD *digest = hash == NID_md5 || hash == NID_sha1 ? EVP_sha256() : EVP_get_digestbynid(hash);
    if (digest) (void)X509_digest(certificate, digest, exchange->certificate, &exchange->certificate_length);
}

static bool ask(Session *session, int step, const char *bytes, size_t length, Message *answer) {
    put_authentication(session, step, bytes, length);
    char type;
    TRY(wire_flush(&session->wire) && session_receive(session, session->server->limits.head_bytes, &type, answer));
    if (type != 'p') FAIL(session, "08P01", "the client must sign in by SCRAM-SHA-256", "a password was expected");
    return true;
}

static bool take_text(Message *message, const char *text, size_t length) {
    return message_left(message) >= length && memcmp(message->next, text, length) == 0 && take_bytes(message, length);
}

/* Reads the client's first message, and leaves *first after its header. */
static bool start_exchange(Session *session, Exchange *exchange, Message *first) {
    AUTO_BUFFER Buffer offered = {0}, channel = {0};
    bool can_bind = exchange->certificate_length != 0;
    if (can_bind) put_string(&offered, BOUND);
    put_string(&offered, PLAIN);
    put_string(&offered, "");
    Message answer;
    TRY(ask(session, SASL_START, offered.bytes, offered.length, &answer));
    const char *mechanism = take_string(&answer);
    bool binds = can_bind && strcmp(mechanism, BOUND) == 0;
    if (!take_field(&answer, first) || (!binds && strcmp(mechanism, PLAIN) != 0))
        FAIL(session, "08P01", NULL, "the client must sign in by SCRAM-SHA-256");
    const char *header = first->next;
    /* With "y" the client says that it was offered no binding, so someone took the offer out. */
    if (binds ? !take_text(first, BINDING, strlen(BINDING))
              : !take_text(first, "n,,", 3) && (can_bind || !take_text(first, "y,,", 3)))
        FAIL(session, "08P01", NULL, "the client and the server disagree on SCRAM's channel binding");
    put_bytes(&channel, header, (size_t)(first->next - header));
    put_bytes(&channel, exchange->certificate, binds ? exchange->certificate_length : 0);
    put_format(&exchange->expected, "c=");
    put_base64(&exchange->expected, channel.bytes, channel.length);
    return true;
}

static bool challenge(Session *session, Exchange *exchange, const Verifier *verifier, Message first, Message *last) {
    const char *nonce = memmem(first.next, message_left(&first), ",r=", 3);
    unsigned char random[NONCE_BYTES];
    if (!nonce) FAIL(session, "08P01", NULL, "the SCRAM message has no nonce");
    nonce++;
    if (RAND_bytes(random, sizeof random) != 1) FAIL(session, "XX000", NULL, "no random numbers are to be had");
    const char *nonce_end = memchr(nonce, ',', (size_t)(first.end - nonce));
    Buffer *text = &exchange->signed_text;
    put_bytes(text, first.next, message_left(&first));
    put_int(text, ',', 1);
    size_t start = text->length;
    put_bytes(text, nonce, (size_t)((nonce_end ? nonce_end : first.end) - nonce));
    put_base64(text, random, sizeof random);
    TRY_MEMORY(session, !text->has_failed);
    put_bytes(&exchange->expected, text->bytes + start - 1, text->length - start + 1);
    put_format(text, ",s=");
    put_base64(text, verifier->salt, SALT_BYTES);
    put_format(text, ",i=%d", ITERATIONS);
    return ask(session, SASL_CONTINUE, text->bytes + start, text->length - start, last);
}

static bool is_proof(const Exchange *exchange, const ScramKeys *keys, Message last) {
    enum { PROOF_CHARACTERS = (KEY_BYTES + 2) / 3 * 4 };
    unsigned char key[PROOF_CHARACTERS], signature[KEY_BYTES], stored_key[KEY_BYTES];
    TRY(take_text(&last, exchange->expected.bytes, exchange->expected.length) && take_text(&last, ",p=", 3));
    TRY(message_left(&last) == PROOF_CHARACTERS);
    TRY(EVP_DecodeBlock(key, (const unsigned char *)last.next, PROOF_CHARACTERS) >= KEY_BYTES);
    TRY(sign(keys->stored, exchange->signed_text.bytes, exchange->signed_text.length, signature));
    for (size_t i = 0; i < KEY_BYTES; i++) key[i] ^= signature[i];
    return SHA256(key, KEY_BYTES, stored_key) && CRYPTO_memcmp(stored_key, keys->stored, KEY_BYTES) == 0;
}

bool sign_in_prove(Session *session, const Verifier *verifier) {
    CLEANUP(exchange_free) Exchange exchange = {0};
    hash_certificate(&session->wire, &exchange);
    Message first, last;
    TRY(start_exchange(session, &exchange, &first) && challenge(session, &exchange, verifier, first, &last));
    Buffer *text = &exchange.signed_text;
    put_int(text, ',', 1);
    put_bytes(text, exchange.expected.bytes, exchange.expected.length);
    TRY_MEMORY(session, !text->has_failed && !exchange.expected.has_failed);
    unsigned char signature[KEY_BYTES];
    const ScramKeys *keys = is_proof(&exchange, &verifier->plain, last) ? &verifier->plain : &verifier->normalised;
    if (!is_proof(&exchange, keys, last) || !sign(keys->server, text->bytes, text->length, signature)) {
        FAIL(session, "28P01",
             "it is WEIR_PASSWORD if the server was given one, else in the file \"password\" of its folder",
             "password authentication failed");
    }
    AUTO_BUFFER Buffer answer = {0};
    put_format(&answer, "v=");
    put_base64(&answer, signature, KEY_BYTES);
    put_authentication(session, SASL_FINAL, answer.bytes, answer.length);
    return true;
}

bool sign_in_welcome(Session *session) {
    TRY(ENGINE(session, weir_connect_again, session->server->database, &session->connection));
    session->wire.deadline = 0;
    put_authentication(session, AUTHENTICATION_OK, NULL, 0);
    pg_settings_report(session);
    Buffer *out = &session->wire.out;
    size_t start = begin_message(out, 'K');
    put_int(out, session->process, 4);
    put_int(out, session->secret, 4);
    end_message(out, start);
    return true;
}
