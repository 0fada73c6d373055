/* Reading a topic at QoS 1. libmosquitto queues a message's acknowledgement before it shows the message. In its
 * threaded mode it sends nothing until it is told to, so a source reads, stores, syncs, and only then lets it write. */
#include <poll.h>
#include <stdlib.h>

#include "connect/mqtt.h"

enum { RUN_SESSION_S = 300 }; /* how long a broker keeps messages for a run that has lost its connection */

typedef struct Source {
    Client client;
    struct mosquitto_message *held; /* read, and not yet pushed */
    size_t held_count, held_capacity, held_bytes;
    bool skips_retained, has_lost_one;
    WeirBookmark bookmark; /* counts the messages */
} Source;

static void drop_held(Source *source) {
    for (size_t i = 0; i < source->held_count; i++) source->client.api.message_free_contents(&source->held[i]);
    source->held_count = source->held_bytes = 0;
}

static void source_close(Source *source) {
    /* A goodbye would take the queued acknowledgements of unstored messages with it. */
    if ((source->held_count || source->has_lost_one) && !weir_link_is_over(source->client.link))
        source->client.is_connected = false;
    drop_held(source);
    free(source->held);
    mqtt_close(&source->client);
}

static bool hold(Source *source, const struct mosquitto_message *message) {
    if (source->held_count == source->held_capacity) {
        size_t capacity = source->held_capacity * 2 + 64;
        struct mosquitto_message *held = reallocarray(source->held, capacity, sizeof *held);
        TRY(held);
        source->held = held;
        source->held_capacity = capacity;
    }
    TRY(source->client.api.message_copy(&source->held[source->held_count], message) == MOSQ_ERR_SUCCESS);
    source->held_count++;
    source->held_bytes += (size_t)message->payloadlen;
    return true;
}

/* A session that the user names may still have the subscription of an earlier stream. */
static bool is_subscribed(const Client *client, const char *topic) {
    const char *filter = client->broker.address.topic;
    /* Brokers deliver $share/… and the like under other names. */
    if (*filter == '$' || !weir_link_option(client->link, "client_id", NULL)) return true;
    bool matches = false;
    return client->api.topic_matches_sub(filter, topic, &matches) != MOSQ_ERR_SUCCESS || matches;
}

static void on_message(struct mosquitto *handle, void *user, const struct mosquitto_message *message) {
    (void)handle;
    Source *source = user;
    if ((message->retain && source->skips_retained) || !is_subscribed(&source->client, message->topic)) return;
    if (!hold(source, message)) source->has_lost_one = true;
}

static void on_subscribe(struct mosquitto *handle, void *user, int id, int count, const int *granted) {
    (void)handle, (void)id;
    ((Client *)user)->answer = count > 0 ? granted[0] : MQTT_RC_UNSPECIFIED;
}

static bool push(Source *source, const WeirMessage *messages, size_t count, bool is_caught_up) {
    source->bookmark.offset += (int64_t)count;
    WeirArrival arrival = {
        .messages = messages, .count = count, .bookmark = source->bookmark, .is_caught_up = is_caught_up};
    return weir_link_push(source->client.link, &arrival) && (count == 0 || weir_link_sync(source->client.link));
}

static bool store_held(Source *source, bool is_caught_up) {
    WeirMessage *messages = source->has_lost_one ? NULL : calloc(source->held_count + 1, sizeof *messages);
    if (!messages) return out_of_memory(source->client.link);
    for (size_t i = 0; i < source->held_count; i++) {
        const struct mosquitto_message *held = &source->held[i];
        messages[i] = (WeirMessage){.data = held->payload ? held->payload : "",
                                    .size = (size_t)held->payloadlen,
                                    .topic = held->topic,
                                    .offset = WEIR_OFFSET_NONE};
    }
    bool is_stored = push(source, messages, source->held_count, is_caught_up);
    free(messages);
    if (is_stored) drop_held(source);
    return is_stored;
}

/* Reads what has come, writing nothing, and stores it. What came before a failure is stored too, since a message
 * that was published at QoS 0 does not come again. */
static bool receive_round(Source *source) {
    bool is_open = mqtt_take_turn(&source->client, TURN_MS), is_quiet = is_open && source->held_count == 0;
    for (size_t reads = 0; is_open && reads < ROUND_MESSAGES && source->held_bytes < ROUND_BYTES; reads++) {
        if (!mqtt_is_readable(&source->client, 0)) break;
        is_open = mqtt_succeeded(&source->client, source->client.api.loop_read(source->client.handle, 1));
    }
    return store_held(source, is_quiet && source->held_count == 0) && is_open;
}

static bool subscribe(Source *source) {
    Client *client = &source->client;
    WeirLink *link = client->link;
    bool is_back = source->bookmark.offset != WEIR_OFFSET_NONE;
    if (!is_back) source->bookmark.offset = 0;
    /* Each subscription brings the retained messages again, and a session that has lasted has had them. */
    bool wants_retained = !option_is(link, "retained", "false");
    source->skips_retained = !wants_retained || (!client->is_v5 && is_back && client->has_old_session);
    TRY(store_held(source, false) && weir_link_sync(link));
    if (is_back && !client->has_old_session) {
        WeirMessage gap = {.topic = client->broker.address.topic,
                           .offset = WEIR_OFFSET_NONE,
                           .fault = "the broker has lost the session, and any messages that it kept for Weir"};
        TRY(push(source, &gap, 1, false));
    }
    client->answer = NO_ANSWER;
    int retained = client->is_v5 ? MQTT_SUB_OPT_SEND_RETAIN_NEW : 0;
    TRY(mqtt_succeeded(
        client, client->api.subscribe_v5(client->handle, NULL, client->broker.address.topic, 1, retained, NULL)));
    while (client->answer == NO_ANSWER) TRY(receive_round(source));
    if (client->answer == 1) return true;
    return weir_link_fail(link, WEIR_TROUBLE_REFUSAL, "check what this user may read",
                          "the broker refuses to send the topic at QoS 1: %s",
                          client->answer ? client->api.reason_string(client->answer) : "it offers QoS 0");
}

bool mqtt_read(WeirLink *link) {
    CLEANUP(source_close) Source source = {.client.link = link, .bookmark = weir_link_bookmark(link, 0)};
    Client *client = &source.client;
    uint32_t session_s = weir_link_facts(link)->is_served ? UINT32_MAX : RUN_SESSION_S;
    TRY(!weir_link_is_stopping(link) && mqtt_open(client, session_s));
    client->api.message_callback_set(client->handle, on_message);
    client->api.subscribe_callback_set(client->handle, on_subscribe);
    TRY(mqtt_connect(client, session_s) && subscribe(&source));
    weir_link_ready(link);
    while (!weir_link_is_stopping(link)) {
        if (!weir_link_is_ahead(link, 0)) {
            TRY(receive_round(&source));
        } else {
            TRY(mqtt_succeeded(client, client->api.loop_write(client->handle, 1)) && push(&source, NULL, 0, false));
            poll(NULL, 0, TURN_MS / 10);
        }
    }
    return false;
}
