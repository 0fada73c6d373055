/* Each option maps to fixed settings of librdkafka. None is passed through, since some of its settings load code or
 * run commands. */
#include "connect/kafka.h"

#include <stdlib.h>
#include <string.h>

#define AS_NAME(name) "rd_kafka_" #name,

static const Library kafka_library = {"librdkafka.so.1", "librdkafka1",
                                      (const char *const[]){KAFKA_FUNCTIONS(AS_NAME) NULL}};

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

/* ---- Options ---- */

static const WeirOption options[] = {
    SECURITY_OPTIONS,
    {"tls", BOTH_WAYS, BOOLEAN_CHOICES},
    {"sasl", BOTH_WAYS, "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512"},
    {"start_at", WEIR_OPTION_IN, "earliest, latest"},
    {"stop_at", WEIR_OPTION_IN, "end"},
    {"partitioner", WEIR_OPTION_IN, "murmur2, crc32, fnv1a"},
    {"session_timeout", WEIR_OPTION_IN | WEIR_OPTION_DURATION, NULL},
    {"compression", WEIR_OPTION_OUT, "none, gzip, snappy, lz4, zstd"},
    {"max_message_size", WEIR_OPTION_OUT | WEIR_OPTION_COUNT, NULL},
    {"positions_topic", WEIR_OPTION_OUT, NULL},
    {0},
};

static bool has_tls(const WeirLink *link) {
    Security security = security_of(link);
    return option_is(link, "tls", "true") || (!option_is(link, "tls", "false") && (security.ca || security.cert));
}

static bool check_topic(WeirLink *link, const char *topic) {
    size_t length = strspn(topic, WORD_CHARACTERS);
    if (!topic[length] && length > 0 && length < 250) return true;
    return weir_link_fail(link, WEIR_TROUBLE_FINAL, "options go in WITH (...)",
                          "the name of a topic is up to 249 letters, digits, dots, dashes and underscores");
}

static bool check(WeirLink *link) {
    Address address;
    TRY(address_read(link, &address) && check_topic(link, address.topic));
    const char *positions = weir_link_option(link, "positions_topic", POSITIONS_TOPIC);
    TRY(check_topic(link, positions));
    if (weir_link_facts(link)->is_sink && strcmp(positions, address.topic) == 0)
        return weir_link_fail(link, WEIR_TROUBLE_FINAL, "name another", "that topic is for the positions of sinks");
    if (address.hosts[strspn(address.hosts, WORD_CHARACTERS ",:[]")]) {
        return weir_link_fail(link, WEIR_TROUBLE_FINAL, "write them as host:port,host:port",
                              "those are not the addresses of brokers");
    }
    Security security = security_of(link);
    if ((security.username || weir_link_option(link, "sasl", NULL)) && !security.password)
        return weir_link_fail(link, WEIR_TROUBLE_FINAL, "give both", "SASL needs a username and a password");
    if (option_is(link, "stop_at", "end") && weir_link_facts(link)->is_served)
        return weir_link_fail(link, WEIR_TROUBLE_FINAL, "stop_at is for weir run", "a server's streams do not end");
    long long size = strtoll(weir_link_option(link, "max_message_size", "1000"), NULL, 10);
    if (size < 1000 || size > 64 << 20)
        return weir_link_fail(link, WEIR_TROUBLE_FINAL, NULL, "max_message_size is from 1000 bytes to 64MB");
    return security_check(link, has_tls(link), "leave out tls = false");
}

const WeirConnector kafka_connector = {.scheme = "kafka",
                                       .options = options,
                                       .has_keys = true,
                                       .has_history = true,
                                       .has_groups = true,
                                       .check = check,
                                       .read = kafka_read,
                                       .write = kafka_write};

/* ---- Failures ---- */

static const char *cure_for(rd_kafka_resp_err_t code) {
    static const struct {
        rd_kafka_resp_err_t code;
        const char *hint;
    } refusals[] = {
        {RD_KAFKA_RESP_ERR__AUTHENTICATION, "check sasl, username and password"},
        {RD_KAFKA_RESP_ERR__SSL, "check tls_ca, tls_cert and tls_key, and that this port speaks TLS"},
        {RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, "give this user the right to the topic"},
        {RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED, "give this user the right to the group"},
        {RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT,
         "brokers take a session_timeout from 6 seconds to 30 minutes, by default"},
        {RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL, "another program uses this group, so name a new one"},
        {RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED, "let this user write the transactional ids weir-*"},
        {RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE, "set max_message_size to the topic's limit, or raise that"},
        {RD_KAFKA_RESP_ERR_INVALID_RECORD, "a compacted topic needs the option key"},
        {RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, "create it, or correct its name"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        if (refusals[i].code == code) return refusals[i].hint;
    }
    return NULL;
}

static void on_complaint(rd_kafka_t *handle, int code, const char *text, void *user) {
    (void)handle;
    Kafka *kafka = user;
    kafka->has_lost_a_broker = true;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
        kafka->is_cut_off = true;
    } else if (!cure_for(kafka->complaint)) {
        kafka->complaint = code;
        snprintf(kafka->complaint_text, sizeof kafka->complaint_text, "%s", text);
    }
}

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *user) {
    (void)handle;
    Kafka *kafka = user;
    if (message->err && !kafka->undelivered) kafka->undelivered = message->err;
    if (!message->err && message->_private) kafka->marked_offset = message->offset;
}

bool kafka_fail(Kafka *kafka, rd_kafka_resp_err_t code, const char *doing) {
    kafka->api.poll(kafka->handle, 0);
    if (cure_for(kafka->undelivered)) code = kafka->undelivered;
    bool is_explained = kafka->complaint && (kafka->is_cut_off || cure_for(kafka->complaint));
    const char *hint = cure_for(is_explained ? kafka->complaint : code);
    return weir_link_fail(kafka->link, hint ? WEIR_TROUBLE_REFUSAL : WEIR_TROUBLE_PASSING, hint, "cannot %s: %s", doing,
                          is_explained ? kafka->complaint_text : kafka->api.err2str(code));
}

bool kafka_poll(Kafka *kafka, int timeout_ms) {
    kafka->api.poll(kafka->handle, timeout_ms);
    if (kafka->is_cut_off) return kafka_fail(kafka, RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN, "reach a broker");
    return !weir_link_is_stopping(kafka->link);
}

/* ---- The client ---- */

static bool apply(Kafka *kafka, rd_kafka_conf_t *conf, const KafkaSetting *settings) {
    char reason[512];
    for (const KafkaSetting *each = settings; each->name; each++) {
        if (each->value && kafka->api.conf_set(conf, each->name, each->value, reason, sizeof reason))
            return weir_link_fail(kafka->link, WEIR_TROUBLE_REFUSAL, NULL, "%s", reason);
    }
    return true;
}

static bool configure(Kafka *kafka, rd_kafka_conf_t *conf) {
    static const char *const protocols[2][2] = {{"plaintext", "sasl_plaintext"}, {"ssl", "sasl_ssl"}};
    Security security = security_of(kafka->link);
    const KafkaSetting settings[] = {
        {"bootstrap.servers", kafka->address.hosts},
        {"client.id", "weir"},
        {"security.protocol", protocols[has_tls(kafka->link)][security.username != NULL]},
        {"ssl.endpoint.identification.algorithm", "https"},
        {"ssl.ca.location", security.ca},
        {"ssl.certificate.location", security.cert},
        {"ssl.key.location", security.key},
        {"sasl.mechanism", security.username ? weir_link_option(kafka->link, "sasl", "PLAIN") : NULL},
        {"sasl.username", security.username},
        {"sasl.password", security.password},
        {"socket.nagle.disable", "true"},
        {"socket.keepalive.enable", "true"},
        {0},
    };
    kafka->api.conf_set_opaque(conf, kafka);
    kafka->api.conf_set_log_cb(conf, NULL);
    kafka->api.conf_set_error_cb(conf, on_complaint);
    kafka->api.conf_set_dr_msg_cb(conf, on_delivery);
    kafka->api.conf_set_rebalance_cb(conf, kafka->on_rebalance);
    return apply(kafka, conf, settings);
}

bool kafka_open(Kafka *kafka, rd_kafka_type_t type, const KafkaSetting *settings, const char *topic) {
    TRY(address_read(kafka->link, &kafka->address) && library_load(kafka->link, &kafka_library, &kafka->api));
    rd_kafka_conf_t *conf = kafka->api.conf_new();
    char reason[512];
    if (configure(kafka, conf) && apply(kafka, conf, settings)) {
        kafka->handle = kafka->api.new(type, conf, reason, sizeof reason);
        if (!kafka->handle) weir_link_fail(kafka->link, WEIR_TROUBLE_REFUSAL, NULL, "%s", reason);
    }
    if (!kafka->handle) {
        kafka->api.conf_destroy(conf);
        return false;
    }
    kafka->queue = kafka->api.queue_new(kafka->handle);
    kafka->topic = kafka->api.topic_new(kafka->handle, topic ? topic : kafka->address.topic, NULL);
    return kafka->topic || kafka_fail(kafka, kafka->api.last_error(), "open the topic");
}

void kafka_close(Kafka *kafka) {
    if (!kafka->handle) return;
    kafka->api.queue_destroy(kafka->queue);
    if (kafka->topic) kafka->api.topic_destroy(kafka->topic);
    kafka->api.destroy_flags(kafka->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

bool kafka_census(Kafka *kafka, KafkaCensus *census) {
    const struct rd_kafka_metadata *metadata;
    /* Short waits first, so that a refusal or a stop is seen soon. */
    for (int timeout_ms = 2 * TURN_MS;; timeout_ms *= 2) {
        TRY(kafka_poll(kafka, 0));
        rd_kafka_resp_err_t code = kafka->api.metadata(kafka->handle, false, kafka->topic, &metadata, timeout_ms);
        if (!code) break;
        if (timeout_ms > KAFKA_ANSWER_MS / 2) return kafka_fail(kafka, code, "reach a broker");
    }
    rd_kafka_resp_err_t code = metadata->topic_cnt ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    *census = (KafkaCensus){metadata->broker_cnt, code ? 0 : metadata->topics[0].partition_cnt};
    kafka->api.metadata_destroy(metadata);
    kafka->complaint = RD_KAFKA_RESP_ERR_NO_ERROR;
    return !code || code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART || code == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE ||
           kafka_fail(kafka, code, "look up the topic");
}

bool kafka_lacks_topic(Kafka *kafka) {
    return weir_link_fail(kafka->link, WEIR_TROUBLE_REFUSAL, cure_for(RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART),
                          "the topic does not exist");
}
