/* MQTT at QoS 1, in and out.
 *
 * libmosquitto queues a message's acknowledgement before it shows the message. In its threaded mode it sends nothing
 * until it is told to, so a source reads, stores, syncs, and only then lets it write. */
#include <errno.h>
#include <mosquitto.h>
#include <mqtt_protocol.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "connect/common.h"

/* clang-format off */
#define MOSQUITTO_FUNCTIONS(X)                                                                                         \
    X(lib_init) X(new) X(destroy) X(threaded_set) X(int_option) X(tls_set) X(username_pw_set) X(connect_bind_v5)       \
    X(disconnect_v5) X(subscribe_v5) X(publish) X(socket) X(want_write) X(loop_read) X(loop_write) X(loop_misc)        \
    X(property_add_int32) X(property_free_all) X(message_copy) X(message_free_contents) X(strerror) X(reason_string)   \
    X(connack_string) X(log_callback_set) X(connect_with_flags_callback_set) X(subscribe_callback_set)                 \
    X(message_callback_set) X(publish_v5_callback_set) X(unsubscribe) X(topic_matches_sub) X(ssl_get)
/* clang-format on */
#define AS_MEMBER(name) __typeof__(mosquitto_##name) *name;
#define AS_NAME(name) "mosquitto_" #name,

static const Library mosquitto_library = {"libmosquitto.so.1", "libmosquitto1",
                                          (const char *const[]){MOSQUITTO_FUNCTIONS(AS_NAME) "SSL_pending", NULL}};

enum {
    KEEPALIVE_S = 30,
    ANSWER_MS = 15000,
    RUN_SESSION_S = 300, /* how long a broker keeps messages for a run that has lost its connection */
    UNACKNOWLEDGED_OUT = 256,
    NO_ANSWER = -1,
};

typedef struct Broker {
    Address address;
    const char *host;
    long port;
    bool has_tls;
} Broker;

typedef struct Sent {
    const WeirMessage *message;
    int id, answer;
} Sent;

typedef struct Client {
    WeirLink *link;
    struct {
        MOSQUITTO_FUNCTIONS(AS_MEMBER)
        int (*ssl_pending)(const void *ssl); /* of OpenSSL, which the library brings along */
    } api;
    struct mosquitto *handle;
    Broker broker;
    bool is_v5, is_connected, has_old_session;
    int answer;       /* to the last CONNECT or SUBSCRIBE */
    char detail[256]; /* the library's first complaint */

    struct mosquitto_message *held; /* read, and not yet pushed */
    size_t held_count, held_capacity, held_bytes;
    bool skips_retained, has_lost_one;
    WeirBookmark bookmark; /* counts the messages */

    Sent sent[UNACKNOWLEDGED_OUT];
    size_t sent_count, unacknowledged;
} Client;

/* ---- Options ---- */

static const WeirOption options[] = {
    SECURITY_OPTIONS,
    {"client_id", BOTH_WAYS, NULL},
    {"version", BOTH_WAYS, "5, 3.1.1"},
    {"retained", BOTH_WAYS, BOOLEAN_CHOICES},
    {0},
};

static bool broker_read(WeirLink *link, Broker *broker) {
    TRY(address_read(link, &broker->address));
    char *host = broker->address.hosts, *bracket = *host == '[' ? strchr(host, ']') : NULL;
    char *colon = strchr(bracket ? bracket : host, ':'), *rest = "";
    broker->has_tls = strncasecmp(weir_link_facts(link)->url, "mqtts:", 6) == 0;
    broker->port = colon ? strtol(colon + 1, &rest, 10) : broker->has_tls ? 8883 : 1883;
    if (colon) *colon = 0;
    if (bracket) *bracket = 0;
    broker->host = host + (bracket != NULL);
    if (*broker->host && !*rest && broker->port > 0 && broker->port <= UINT16_MAX) return true;
    return weir_link_fail(link, WEIR_TROUBLE_FINAL, "write it as host or host:port", "that is not a broker's address");
}

static bool check(WeirLink *link) {
    Broker broker;
    TRY(broker_read(link, &broker));
    const char *topic = broker.address.topic;
    if (strlen(topic) > UINT16_MAX) return weir_link_fail(link, WEIR_TROUBLE_FINAL, NULL, "the topic is too long");
    for (const char *at = strpbrk(topic, "+#"); at; at = strpbrk(at + 1, "+#")) {
        if (weir_link_facts(link)->is_sink)
            return weir_link_fail(link, WEIR_TROUBLE_FINAL, "name one topic", "a sink's topic cannot hold + or #");
        if ((at == topic || at[-1] == '/') && (!at[1] || (*at == '+' && at[1] == '/'))) continue;
        return weir_link_fail(link, WEIR_TROUBLE_FINAL, "as in plant/+/meters/#",
                              "+ stands for one whole level of a topic, and # for all the last levels");
    }
    return security_check(link, broker.has_tls, "start the URL with mqtts://");
}

/* ---- The connection ---- */

static bool succeeded(Client *client, int code) {
    if (code == MOSQ_ERR_SUCCESS) return true;
    const char *cause = *client->detail ? client->detail : client->api.strerror(code);
    if (code == MOSQ_ERR_TLS || (client->broker.has_tls && strstr(cause, "certificate"))) {
        return weir_link_fail(client->link, WEIR_TROUBLE_REFUSAL, "check tls_ca, tls_cert and tls_key", "%s", cause);
    }
    if (code == MOSQ_ERR_QOS_NOT_SUPPORTED)
        return weir_link_fail(client->link, WEIR_TROUBLE_REFUSAL, "let the broker take QoS 1", "%s", cause);
    if (code == MOSQ_ERR_MALFORMED_UTF8)
        return weir_link_fail(client->link, WEIR_TROUBLE_REFUSAL, "check the topic and username", "%s", cause);
    client->is_connected = false;
    return weir_link_fail(client->link, WEIR_TROUBLE_PASSING, NULL, "%s", cause);
}

/* One record of TLS may hold many packets, and the library takes one at a time. */
static bool is_readable(Client *client, int timeout_ms) {
    const void *ssl = client->api.ssl_get(client->handle);
    if (ssl && client->api.ssl_pending(ssl) > 0) return true;
    struct pollfd socket = {.fd = client->api.socket(client->handle), .events = POLLIN};
    return poll(&socket, 1, timeout_ms) > 0;
}

/* Sends what is queued, acknowledgements included, and waits a little for input. */
static bool take_turn(Client *client, int timeout_ms) {
    TRY(!weir_link_is_stopping(client->link));
    if (client->api.loop_misc(client->handle) || client->api.socket(client->handle) < 0)
        return weir_link_fail(client->link, WEIR_TROUBLE_PASSING, NULL, "the broker does not answer");
    TRY(succeeded(client, client->api.loop_write(client->handle, 1)));
    bool has_more = client->api.want_write(client->handle);
    return !is_readable(client, has_more && timeout_ms ? 1 : timeout_ms) ||
           succeeded(client, client->api.loop_read(client->handle, 1));
}

static void on_log(struct mosquitto *handle, void *user, int level, const char *text) {
    (void)handle;
    Client *client = user;
    if (level == MOSQ_LOG_ERR && !*client->detail) snprintf(client->detail, sizeof client->detail, "%s", text);
}

static void on_connect(struct mosquitto *handle, void *user, int code, int flags) {
    (void)handle;
    Client *client = user;
    client->answer = code;
    client->has_old_session = flags & 1;
}

static int no_passphrase(char *buffer, int size, int is_writing, void *user) {
    (void)buffer, (void)size, (void)is_writing, (void)user;
    return 0;
}

static bool configure(Client *client) {
    struct mosquitto *handle = client->handle;
    Security security = security_of(client->link);
    client->api.threaded_set(handle, true);
    client->api.log_callback_set(handle, on_log);
    client->api.connect_with_flags_callback_set(handle, on_connect);
    client->api.int_option(handle, MOSQ_OPT_PROTOCOL_VERSION, client->is_v5 ? MQTT_PROTOCOL_V5 : MQTT_PROTOCOL_V311);
    client->api.int_option(handle, MOSQ_OPT_TCP_NODELAY, 1);
    /* The more a broker may send unacknowledged, the more share one sync, and the fewer fill its short queue. */
    client->api.int_option(handle, MOSQ_OPT_RECEIVE_MAXIMUM, UINT16_MAX);
    TRY(succeeded(client, client->api.username_pw_set(handle, security.username, security.password)));
    if (!client->broker.has_tls) return true;
    if (!security.ca) TRY(succeeded(client, client->api.int_option(handle, MOSQ_OPT_TLS_USE_OS_CERTS, 1)));
    if (!security.ca && !security.cert) return true;
    /* The call insists on an authority, so the system's folder stands in for a missing one. */
    const char *folder = security.ca ? NULL : "/etc/ssl/certs";
    return succeeded(client,
                     client->api.tls_set(handle, security.ca, folder, security.cert, security.key, no_passphrase));
}

static bool send_connect(Client *client, uint32_t session_s) {
    mosquitto_property *properties = NULL;
    if (client->is_v5 && session_s)
        TRY(succeeded(client,
                      client->api.property_add_int32(&properties, MQTT_PROP_SESSION_EXPIRY_INTERVAL, session_s)));
    const Broker *broker = &client->broker;
    bool is_sent = succeeded(client, client->api.connect_bind_v5(client->handle, broker->host, (int)broker->port,
                                                                 KEEPALIVE_S, NULL, properties));
    client->api.property_free_all(&properties);
    return is_sent;
}

static bool await_connack(Client *client) {
    bool is_open = true;
    for (int64_t deadline = steady_ms() + ANSWER_MS; is_open && client->answer == NO_ANSWER;) {
        if (steady_ms() > deadline)
            return weir_link_fail(client->link, WEIR_TROUBLE_PASSING, NULL, "the broker does not answer");
        is_open = take_turn(client, TURN_MS);
    }
    int code = client->answer;
    if (code <= 0) return client->is_connected = is_open;
    bool is_busy =
        code == CONNACK_REFUSED_SERVER_UNAVAILABLE || code == MQTT_RC_SERVER_UNAVAILABLE || code == MQTT_RC_SERVER_BUSY;
    bool is_older = code == CONNACK_REFUSED_PROTOCOL_VERSION || code == MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION;
    const char *hint = is_older ? "add WITH (version = '3.1.1')" : "check username, password and client_id";
    return weir_link_fail(client->link, is_busy ? WEIR_TROUBLE_PASSING : WEIR_TROUBLE_REFUSAL, is_busy ? NULL : hint,
                          "the broker refuses the connection: %s",
                          code < MQTT_RC_UNSPECIFIED ? client->api.connack_string(code)
                                                     : client->api.reason_string(code));
}

/* The broker keeps the session for `session_s` after a connection is lost. */
static bool client_open(Client *client, uint32_t session_s) {
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
    WeirLink *link = client->link;
    TRY(broker_read(link, &client->broker) && library_load(link, &mosquitto_library, &client->api));
    pthread_mutex_lock(&starting);
    client->api.lib_init();
    pthread_mutex_unlock(&starting);
    char id[24];
    snprintf(id, sizeof id, "weir%s", weir_link_facts(link)->id);
    client->is_v5 = !option_is(link, "version", "3.1.1");
    /* Before version 5 a session never expires, so only a server, which comes back for it, leaves one. */
    bool is_clean = client->is_v5 ? session_s == 0 : session_s != UINT32_MAX;
    client->answer = NO_ANSWER;
    client->handle = client->api.new(weir_link_option(link, "client_id", id), is_clean, client);
    if (!client->handle) return weir_link_fail(link, WEIR_TROUBLE_REFUSAL, "check client_id", "%s", strerror(errno));
    return configure(client);
}

static bool client_connect(Client *client, uint32_t session_s) {
    TRY(send_connect(client, session_s) && await_connack(client));
    /* While there is a log, the library words a line for each message. */
    client->api.log_callback_set(client->handle, NULL);
    *client->detail = 0;
    return true;
}

static void drop_held(Client *client) {
    for (size_t i = 0; i < client->held_count; i++) client->api.message_free_contents(&client->held[i]);
    client->held_count = client->held_bytes = 0;
}

static void client_close(Client *client) {
    if (!client->handle) return;
    bool is_over = weir_link_is_over(client->link);
    /* A goodbye would take the queued acknowledgements of unstored messages with it. */
    if (client->is_connected && (is_over || (!client->held_count && !client->has_lost_one))) {
        mosquitto_property *properties = NULL;
        if (client->is_v5 && is_over) client->api.property_add_int32(&properties, MQTT_PROP_SESSION_EXPIRY_INTERVAL, 0);
        /* Before version 5 a session cannot be ended from within, but it can be left with nothing to gather. */
        if (!client->is_v5 && is_over && !weir_link_facts(client->link)->is_sink)
            client->api.unsubscribe(client->handle, NULL, client->broker.address.topic);
        client->api.disconnect_v5(client->handle, MQTT_RC_NORMAL_DISCONNECTION, properties);
        client->api.loop_write(client->handle, 1);
        client->api.property_free_all(&properties);
    }
    drop_held(client);
    free(client->held);
    client->api.destroy(client->handle);
}

/* ---- In ---- */

static bool hold(Client *client, const struct mosquitto_message *message) {
    if (client->held_count == client->held_capacity) {
        size_t capacity = client->held_capacity * 2 + 64;
        struct mosquitto_message *held = reallocarray(client->held, capacity, sizeof *held);
        TRY(held);
        client->held = held;
        client->held_capacity = capacity;
    }
    TRY(client->api.message_copy(&client->held[client->held_count], message) == MOSQ_ERR_SUCCESS);
    client->held_count++;
    client->held_bytes += (size_t)message->payloadlen;
    return true;
}

/* A session may still have the subscription of an earlier stream with this client_id. */
static bool is_subscribed(const Client *client, const char *topic) {
    const char *filter = client->broker.address.topic;
    bool matches = false;
    /* Brokers deliver $share/… and the like under other names. */
    return *filter == '$' || client->api.topic_matches_sub(filter, topic, &matches) != MOSQ_ERR_SUCCESS || matches;
}

static void on_message(struct mosquitto *handle, void *user, const struct mosquitto_message *message) {
    (void)handle;
    Client *client = user;
    if ((message->retain && client->skips_retained) || !is_subscribed(client, message->topic)) return;
    if (!hold(client, message)) client->has_lost_one = true;
}

static void on_subscribe(struct mosquitto *handle, void *user, int id, int count, const int *granted) {
    (void)handle, (void)id;
    ((Client *)user)->answer = count > 0 ? granted[0] : MQTT_RC_UNSPECIFIED;
}

static bool push(Client *client, const WeirMessage *messages, size_t count, bool is_caught_up) {
    client->bookmark.offset += (int64_t)count;
    WeirArrival arrival = {
        .messages = messages, .count = count, .bookmark = client->bookmark, .is_caught_up = is_caught_up};
    return weir_link_push(client->link, &arrival) && (count == 0 || weir_link_sync(client->link));
}

static bool store_held(Client *client, bool is_caught_up) {
    WeirMessage *messages = client->has_lost_one ? NULL : calloc(client->held_count + 1, sizeof *messages);
    if (!messages) return out_of_memory(client->link);
    for (size_t i = 0; i < client->held_count; i++) {
        const struct mosquitto_message *held = &client->held[i];
        messages[i] = (WeirMessage){.data = held->payload ? held->payload : "",
                                    .size = (size_t)held->payloadlen,
                                    .topic = held->topic,
                                    .offset = WEIR_OFFSET_NONE};
    }
    bool is_stored = push(client, messages, client->held_count, is_caught_up);
    free(messages);
    if (is_stored) drop_held(client);
    return is_stored;
}

/* Reads what has come, writing nothing, and stores it. What came before a failure is stored too, since a message
 * that was published at QoS 0 does not come again. */
static bool receive_round(Client *client) {
    bool is_open = take_turn(client, TURN_MS), is_quiet = is_open && client->held_count == 0;
    for (size_t reads = 0; is_open && reads < ROUND_MESSAGES && client->held_bytes < ROUND_BYTES; reads++) {
        if (!is_readable(client, 0)) break;
        is_open = succeeded(client, client->api.loop_read(client->handle, 1));
    }
    return store_held(client, is_quiet && client->held_count == 0) && is_open;
}

static bool subscribe(Client *client) {
    WeirLink *link = client->link;
    bool is_back = client->bookmark.offset != WEIR_OFFSET_NONE;
    if (!is_back) client->bookmark.offset = 0;
    /* Each subscription brings the retained messages again, and a session that has lasted has had them. */
    bool wants_retained = !option_is(link, "retained", "false");
    client->skips_retained = !wants_retained || (!client->is_v5 && is_back && client->has_old_session);
    TRY(store_held(client, false) && weir_link_sync(link));
    if (is_back && !client->has_old_session) {
        WeirMessage gap = {.topic = client->broker.address.topic,
                           .offset = WEIR_OFFSET_NONE,
                           .fault = "the broker has lost the session, and any messages that it kept for Weir"};
        TRY(push(client, &gap, 1, false));
    }
    client->answer = NO_ANSWER;
    int retained = client->is_v5 ? MQTT_SUB_OPT_SEND_RETAIN_NEW : 0;
    TRY(succeeded(client,
                  client->api.subscribe_v5(client->handle, NULL, client->broker.address.topic, 1, retained, NULL)));
    while (client->answer == NO_ANSWER) TRY(receive_round(client));
    if (client->answer == 1) return true;
    return weir_link_fail(link, WEIR_TROUBLE_REFUSAL, "check what this user may read",
                          "the broker refuses to send the topic at QoS 1: %s",
                          client->answer ? client->api.reason_string(client->answer) : "it offers QoS 0");
}

static bool receive(WeirLink *link) {
    CLEANUP(client_close) Client client = {.link = link, .bookmark = weir_link_bookmark(link, 0)};
    uint32_t session_s = weir_link_facts(link)->is_served ? UINT32_MAX : RUN_SESSION_S;
    TRY(!weir_link_is_stopping(link) && client_open(&client, session_s));
    client.api.message_callback_set(client.handle, on_message);
    client.api.subscribe_callback_set(client.handle, on_subscribe);
    TRY(client_connect(&client, session_s) && subscribe(&client));
    weir_link_ready(link);
    while (!weir_link_is_stopping(link)) {
        if (!weir_link_is_ahead(link, 0)) {
            TRY(receive_round(&client));
        } else {
            TRY(succeeded(&client, client.api.loop_write(client.handle, 1)) && push(&client, NULL, 0, false));
            poll(NULL, 0, TURN_MS / 10);
        }
    }
    return false;
}

/* ---- Out ---- */

static void on_publish(struct mosquitto *handle, void *user, int id, int code, const mosquitto_property *properties) {
    (void)handle, (void)properties;
    Client *client = user;
    /* Answers come in order, as a rule. */
    for (size_t i = 0, first = client->sent_count - client->unacknowledged; i < client->sent_count; i++) {
        Sent *sent = &client->sent[(first + i) % client->sent_count];
        if (sent->id != id || sent->answer != NO_ANSWER) continue;
        sent->answer = code;
        client->unacknowledged--;
        return;
    }
}

/* Only an answer about the message itself sets it aside. */
static bool take_answer(Client *client, Sent sent) {
    if (sent.answer < MQTT_RC_UNSPECIFIED) return true;
    char reason[128];
    snprintf(reason, sizeof reason, "the broker refuses the message: %s", client->api.reason_string(sent.answer));
    if (sent.answer == MQTT_RC_PACKET_TOO_LARGE || sent.answer == MQTT_RC_PAYLOAD_FORMAT_INVALID)
        return weir_link_reject(client->link, sent.message, reason);
    if (sent.answer == MQTT_RC_QUOTA_EXCEEDED)
        return weir_link_fail(client->link, WEIR_TROUBLE_PASSING, NULL, "%s", reason);
    return weir_link_fail(client->link, WEIR_TROUBLE_REFUSAL, "check what this user may write", "%s", reason);
}

static bool await_answers(Client *client) {
    while (client->unacknowledged) TRY(take_turn(client, TURN_MS));
    for (size_t i = 0; i < client->sent_count; i++) TRY(take_answer(client, client->sent[i]));
    client->sent_count = 0;
    return true;
}

static bool publish_one(Client *client, const WeirMessage *message) {
    if (client->sent_count == UNACKNOWLEDGED_OUT) TRY(await_answers(client));
    int id;
    int code = message->size > MQTT_MAX_PAYLOAD
                   ? MOSQ_ERR_PAYLOAD_SIZE
                   : client->api.publish(client->handle, &id, client->broker.address.topic, (int)message->size,
                                         message->data, 1, option_is(client->link, "retained", "true"));
    if (code == MOSQ_ERR_PAYLOAD_SIZE || code == MOSQ_ERR_OVERSIZE_PACKET)
        return weir_link_reject(client->link, message, "the message is larger than the broker takes");
    if (code != MOSQ_ERR_SUCCESS) return succeeded(client, code);
    client->sent[client->sent_count++] = (Sent){message, id, NO_ANSWER};
    client->unacknowledged++;
    return true;
}

static bool publish(WeirLink *link) {
    CLEANUP(client_close) Client client = {.link = link};
    TRY(client_open(&client, 0) && client_connect(&client, 0));
    client.api.publish_v5_callback_set(client.handle, on_publish);
    weir_link_ready(link);
    for (WeirParcel parcel; take_turn(&client, 0) && weir_link_next(link, 10 * TURN_MS, &parcel);) {
        for (size_t i = 0; i < parcel.count; i++) TRY(publish_one(&client, &parcel.messages[i]));
        TRY(await_answers(&client) && (!parcel.is_last || weir_link_delivered(link, parcel.position)));
    }
    return false;
}

const WeirConnector mqtt_connector = {"mqtt", options, .has_topics = true, .check = check, receive, publish};
const WeirConnector mqtts_connector = {"mqtts", options, .has_topics = true, .check = check, receive, publish};
