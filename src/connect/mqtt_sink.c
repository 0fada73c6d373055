/* Writing a topic at QoS 1. A position is delivered once the broker has answered for each of its messages. */
#include <stdio.h>

#include "connect/mqtt.h"

enum { MOST_SENT = 256 };

typedef struct Sent {
    const WeirMessage *message;
    int id, answer;
} Sent;

typedef struct Sink {
    Client client;
    bool is_retained;
    Sent sent[MOST_SENT];
    size_t sent_count, unacknowledged;
} Sink;

static void sink_close(Sink *sink) {
    mqtt_close(&sink->client);
}

static void on_publish(struct mosquitto *handle, void *user, int id, int code, const mosquitto_property *properties) {
    (void)handle, (void)properties;
    Sink *sink = user;
    /* Answers come in order, as a rule. */
    for (size_t i = 0, first = sink->sent_count - sink->unacknowledged; i < sink->sent_count; i++) {
        Sent *sent = &sink->sent[(first + i) % sink->sent_count];
        if (sent->id != id || sent->answer != NO_ANSWER) continue;
        sent->answer = code;
        sink->unacknowledged--;
        return;
    }
}

/* Only an answer about the message itself sets it aside. */
static bool take_answer(Sink *sink, Sent sent) {
    if (sent.answer < MQTT_RC_UNSPECIFIED) return true;
    char reason[128];
    snprintf(reason, sizeof reason, "the broker refuses the message: %s", sink->client.api.reason_string(sent.answer));
    if (sent.answer == MQTT_RC_PACKET_TOO_LARGE || sent.answer == MQTT_RC_PAYLOAD_FORMAT_INVALID)
        return weir_link_reject(sink->client.link, sent.message, reason);
    if (sent.answer == MQTT_RC_QUOTA_EXCEEDED)
        return weir_link_fail(sink->client.link, WEIR_TROUBLE_PASSING, NULL, "%s", reason);
    return weir_link_fail(sink->client.link, WEIR_TROUBLE_REFUSAL, "check what this user may write", "%s", reason);
}

static bool await_answers(Sink *sink) {
    while (sink->unacknowledged) TRY(mqtt_take_turn(&sink->client, TURN_MS));
    for (size_t i = 0; i < sink->sent_count; i++) TRY(take_answer(sink, sink->sent[i]));
    sink->sent_count = 0;
    return true;
}

static bool publish_one(Sink *sink, const WeirMessage *message) {
    if (sink->sent_count == MOST_SENT) TRY(await_answers(sink));
    int id;
    int code = message->size > MQTT_MAX_PAYLOAD
                   ? MOSQ_ERR_PAYLOAD_SIZE
                   : sink->client.api.publish(sink->client.handle, &id, sink->client.broker.address.topic,
                                              (int)message->size, message->data, 1, sink->is_retained);
    if (code == MOSQ_ERR_PAYLOAD_SIZE || code == MOSQ_ERR_OVERSIZE_PACKET)
        return weir_link_reject(sink->client.link, message, "the message is larger than the broker takes");
    if (code != MOSQ_ERR_SUCCESS) return mqtt_succeeded(&sink->client, code);
    sink->sent[sink->sent_count++] = (Sent){message, id, NO_ANSWER};
    sink->unacknowledged++;
    return true;
}

bool mqtt_write(WeirLink *link) {
    CLEANUP(sink_close) Sink sink = {.client.link = link, .is_retained = option_is(link, "retained", "true")};
    Client *client = &sink.client;
    TRY(mqtt_open(client, 0) && mqtt_connect(client, 0));
    client->api.publish_v5_callback_set(client->handle, on_publish);
    weir_link_ready(link);
    for (WeirParcel parcel; mqtt_take_turn(client, 0) && weir_link_next(link, 10 * TURN_MS, &parcel);) {
        for (size_t i = 0; i < parcel.count; i++) TRY(publish_one(&sink, &parcel.messages[i]));
        TRY(await_answers(&sink) && (!parcel.is_last || weir_link_delivered(link, parcel.position)));
    }
    return false;
}
