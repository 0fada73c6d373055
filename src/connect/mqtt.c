#include "connect/mqtt.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define AS_NAME(name) "mosquitto_" #name,

static const Library mosquitto_library = {"libmosquitto.so.1", "libmosquitto1",
                                          (const char *const[]){MOSQUITTO_FUNCTIONS(AS_NAME) "SSL_pending", NULL}};

enum { KEEPALIVE_S = 30, ANSWER_MS = 15000 };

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

bool mqtt_succeeded(Client *client, int code) {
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
bool mqtt_is_readable(Client *client, int timeout_ms) {
    const void *ssl = client->api.ssl_get(client->handle);
    if (ssl && client->api.ssl_pending(ssl) > 0) return true;
    struct pollfd socket = {.fd = client->api.socket(client->handle), .events = POLLIN};
    return poll(&socket, 1, timeout_ms) > 0;
}

bool mqtt_take_turn(Client *client, int timeout_ms) {
    TRY(!weir_link_is_stopping(client->link));
    if (client->api.loop_misc(client->handle) || client->api.socket(client->handle) < 0)
        return weir_link_fail(client->link, WEIR_TROUBLE_PASSING, NULL, "the broker does not answer");
    TRY(mqtt_succeeded(client, client->api.loop_write(client->handle, 1)));
    bool has_more = client->api.want_write(client->handle);
    return !mqtt_is_readable(client, has_more && timeout_ms ? 1 : timeout_ms) ||
           mqtt_succeeded(client, client->api.loop_read(client->handle, 1));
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
    TRY(mqtt_succeeded(client, client->api.username_pw_set(handle, security.username, security.password)));
    if (!client->broker.has_tls) return true;
    if (!security.ca) TRY(mqtt_succeeded(client, client->api.int_option(handle, MOSQ_OPT_TLS_USE_OS_CERTS, 1)));
    if (!security.ca && !security.cert) return true;
    /* The call insists on an authority, so the system's folder stands in for a missing one. */
    const char *folder = security.ca ? NULL : "/etc/ssl/certs";
    return mqtt_succeeded(client,
                          client->api.tls_set(handle, security.ca, folder, security.cert, security.key, no_passphrase));
}

static bool send_connect(Client *client, uint32_t session_s) {
    mosquitto_property *properties = NULL;
    if (client->is_v5 && session_s)
        TRY(mqtt_succeeded(client,
                           client->api.property_add_int32(&properties, MQTT_PROP_SESSION_EXPIRY_INTERVAL, session_s)));
    const Broker *broker = &client->broker;
    bool is_sent = mqtt_succeeded(client, client->api.connect_bind_v5(client->handle, broker->host, (int)broker->port,
                                                                      KEEPALIVE_S, NULL, properties));
    client->api.property_free_all(&properties);
    return is_sent;
}

static bool await_connack(Client *client) {
    bool is_open = true;
    for (int64_t deadline = steady_ms() + ANSWER_MS; is_open && client->answer == NO_ANSWER;) {
        if (steady_ms() > deadline)
            return weir_link_fail(client->link, WEIR_TROUBLE_PASSING, NULL, "the broker does not answer");
        is_open = mqtt_take_turn(client, TURN_MS);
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

bool mqtt_open(Client *client, uint32_t session_s) {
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

bool mqtt_connect(Client *client, uint32_t session_s) {
    TRY(send_connect(client, session_s) && await_connack(client));
    /* While there is a log, the library words a line for each message. */
    client->api.log_callback_set(client->handle, NULL);
    *client->detail = 0;
    return true;
}

void mqtt_close(Client *client) {
    if (!client->handle) return;
    bool is_over = weir_link_is_over(client->link);
    if (client->is_connected) {
        mosquitto_property *properties = NULL;
        if (client->is_v5 && is_over) client->api.property_add_int32(&properties, MQTT_PROP_SESSION_EXPIRY_INTERVAL, 0);
        /* Before version 5 a session cannot be ended from within, but it can be left with nothing to gather. */
        if (!client->is_v5 && is_over && !weir_link_facts(client->link)->is_sink)
            client->api.unsubscribe(client->handle, NULL, client->broker.address.topic);
        client->api.disconnect_v5(client->handle, MQTT_RC_NORMAL_DISCONNECTION, properties);
        client->api.loop_write(client->handle, 1);
        client->api.property_free_all(&properties);
    }
    client->api.destroy(client->handle);
}

const WeirConnector mqtt_connector = {
    .scheme = "mqtt", .options = options, .has_topics = true, .check = check, .read = mqtt_read, .write = mqtt_write};
const WeirConnector mqtts_connector = {
    .scheme = "mqtts", .options = options, .has_topics = true, .check = check, .read = mqtt_read, .write = mqtt_write};
