/* What MQTT's source and sink share: the library, and a client that sends and reads only when it is told to. */
#pragma once

#include <mosquitto.h>
#include <mqtt_protocol.h>

#include "connect/common.h"

/* clang-format off */
#define MOSQUITTO_FUNCTIONS(X)                                                                                         \
    X(lib_init) X(new) X(destroy) X(threaded_set) X(int_option) X(tls_set) X(username_pw_set) X(connect_bind_v5)       \
    X(disconnect_v5) X(subscribe_v5) X(publish) X(socket) X(want_write) X(loop_read) X(loop_write) X(loop_misc)        \
    X(property_add_int32) X(property_free_all) X(message_copy) X(message_free_contents) X(strerror) X(reason_string)   \
    X(connack_string) X(log_callback_set) X(connect_with_flags_callback_set) X(subscribe_callback_set)                 \
    X(message_callback_set) X(publish_v5_callback_set) X(unsubscribe) X(topic_matches_sub) X(ssl_get)
/* clang-format on */
#define MQTT_MEMBER(name) __typeof__(mosquitto_##name) *name;

enum { NO_ANSWER = -1 };

typedef struct Broker {
    Address address;
    const char *host;
    long port;
    bool has_tls;
} Broker;

/* The library's callbacks get this, so it comes first in a source or sink. */
typedef struct Client {
    WeirLink *link;
    struct {
        MOSQUITTO_FUNCTIONS(MQTT_MEMBER)
        int (*ssl_pending)(const void *ssl); /* of OpenSSL, which the library brings along */
    } api;
    struct mosquitto *handle;
    Broker broker;
    bool is_v5, is_connected, has_old_session;
    int answer;       /* to the last CONNECT or SUBSCRIBE */
    char detail[256]; /* the library's first complaint */
} Client;

/* `client` is cleared, but for its link. The broker keeps the session for `session_s` after a connection is lost. */
bool mqtt_open(Client *client, uint32_t session_s);
bool mqtt_connect(Client *client, uint32_t session_s);
/* If it is connected, it sends what is queued and says goodbye. */
void mqtt_close(Client *client);

/* Fails the link, unless the library's `code` is that of success. */
bool mqtt_succeeded(Client *client, int code);
bool mqtt_is_readable(Client *client, int timeout_ms);
/* Sends what is queued, acknowledgements included, and waits a little for input. */
bool mqtt_take_turn(Client *client, int timeout_ms);

bool mqtt_read(WeirLink *link);
bool mqtt_write(WeirLink *link);
