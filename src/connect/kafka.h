/* What Kafka's source and sink share: the library, and a client that has the link's address and credentials. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "connect/common.h"

/* clang-format off */
#define KAFKA_FUNCTIONS(X)                                                                                             \
    X(conf_new) X(conf_destroy) X(conf_set) X(conf_set_opaque) X(conf_set_log_cb) X(conf_set_error_cb)                 \
    X(conf_set_dr_msg_cb) X(new) X(destroy_flags) X(poll) X(purge) X(err2str) X(last_error) X(metadata)                \
    X(metadata_destroy) X(topic_new) X(topic_destroy) X(query_watermark_offsets) X(queue_new) X(queue_destroy)         \
    X(queue_poll) X(consume_start_queue) X(consume_stop) X(consume_queue) X(message_destroy) X(message_timestamp)      \
    X(produce) X(init_transactions) X(begin_transaction) X(commit_transaction) X(error_code) X(error_string)           \
    X(error_is_retriable) X(error_destroy) X(NewTopic_new) X(NewTopic_set_config) X(NewTopic_destroy) X(CreateTopics)  \
    X(event_destroy) X(event_error) X(CreateTopics_result_topics) X(topic_result_error) X(abort_transaction)           \
    X(subscribe) X(consumer_poll) X(consumer_close) X(assignment) X(pause_partitions) X(commit) X(committed)           \
    X(topic_partition_list_new) X(topic_partition_list_add) X(topic_partition_list_destroy) X(conf_set_rebalance_cb)   \
    X(incremental_assign) X(incremental_unassign) X(topic_partition_list_find) X(message_headers) X(header_get_all)    \
    X(unsubscribe) X(subscription) X(msg_partitioner_murmur2) X(msg_partitioner_consistent) X(msg_partitioner_fnv1a)
/* clang-format on */
#define KAFKA_MEMBER(name) __typeof__(rd_kafka_##name) *name;

#define POSITIONS_TOPIC "weir-positions"

enum { KAFKA_ANSWER_MS = 10000 };

typedef struct KafkaSetting {
    const char *name, *value; /* one with no value is left out */
} KafkaSetting;

typedef struct Kafka {
    WeirLink *link;
    struct {
        KAFKA_FUNCTIONS(KAFKA_MEMBER)
    } api;
    Address address;
    rd_kafka_t *handle;
    rd_kafka_topic_t *topic;
    rd_kafka_queue_t *queue;
    /* For the member of a group. Its last argument is this struct. */
    void (*on_rebalance)(rd_kafka_t *, rd_kafka_resp_err_t, rd_kafka_topic_partition_list_t *, void *);

    /* What the library has reported through its callbacks. */
    rd_kafka_resp_err_t complaint;
    char complaint_text[512];
    bool has_lost_a_broker, is_cut_off; /* the first is for its reader to clear */
    rd_kafka_resp_err_t undelivered;
    int64_t marked_offset; /* of the last delivered message that was produced with an opaque pointer */
} Kafka;

/* `kafka` is cleared, but for its link and callback. `settings` ends with one that has no name; `topic` is NULL for the
 * URL's. */
bool kafka_open(Kafka *kafka, rd_kafka_type_t type, const KafkaSetting *settings, const char *topic);
void kafka_close(Kafka *kafka);

/* Fails the link, with the best explanation that the library has given. */
bool kafka_fail(Kafka *kafka, rd_kafka_resp_err_t code, const char *doing);
/* Serves the callbacks. Fails once no broker can be reached, or the link is to stop. */
bool kafka_poll(Kafka *kafka, int timeout_ms);

typedef struct KafkaCensus {
    int brokers;
    int partitions; /* of the topic; 0 if it does not exist */
} KafkaCensus;

bool kafka_census(Kafka *kafka, KafkaCensus *census);
bool kafka_lacks_topic(Kafka *kafka); /* fails the link */

bool kafka_read(WeirLink *link);
bool kafka_share(WeirLink *link);
bool kafka_write(WeirLink *link);
