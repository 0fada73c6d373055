#include "server/server.h"

#include <netdb.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <string.h>
#include <sys/eventfd.h>

enum { THREAD_STACK_BYTES = 8 << 20 };

void server_stop(Server *server) {
    server->is_stopping = true;
    (void)eventfd_write(server->stop_descriptor, 1);
}

/* Digests are compared, so that not even the secret's length shows in the time taken. */
bool secret_equals(const char *secret, const char *given, size_t length) {
    unsigned char expected[SHA256_DIGEST_LENGTH], found[SHA256_DIGEST_LENGTH];
    return SHA256((const unsigned char *)secret, strlen(secret), expected) &&
           SHA256((const unsigned char *)given, length, found) && CRYPTO_memcmp(expected, found, sizeof found) == 0;
}

int server_thread(pthread_t *thread, void *(*run)(void *), void *argument) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    int failure = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return failure;
}

void socket_address(int socket, bool of_peer, char text[ADDRESS_SIZE]) {
    struct sockaddr_storage storage = {0};
    struct sockaddr *address = (struct sockaddr *)&storage;
    socklen_t size = sizeof storage;
    char host[64] = "unknown", port[8] = "0";
    if ((of_peer ? getpeername(socket, address, &size) : getsockname(socket, address, &size)) == 0) {
        getnameinfo(address, size, host, sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    }
    snprintf(text, ADDRESS_SIZE, storage.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}
