/* Writing a topic exactly once. Each transaction holds some parcels and the position of the last, which goes to a
 * compacted topic under the sink's id. (A consumer group's offset would expire.) Every connection first fences the
 * one before it, which settles its transaction, and then goes on after the position that it finds. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "connect/kafka.h"

enum {
    TRANSACTION_BYTES = 8 << 20,
    STALL_MS = 60000,
    ABORT_MS = 1000,
    CREATION_MS = 3000,
    FIRST_WINDOW = 1024, /* of offsets that are searched for a position */
    MOST_REPLICAS = 3,
    MARK_ROOM = 48,
};

/* A record in the topic of positions. */
typedef struct Mark {
    uint64_t position;
    uint64_t writer; /* random for each start of a sink */
} Mark;

/* What outlasts a connection. */
typedef struct Progress {
    uint64_t writer;
    bool has_looked, has_written;
    Mark first_seen;
} Progress;

typedef struct Sink {
    Kafka kafka;
    rd_kafka_topic_t *positions;
    const char *positions_name;
    char name[32]; /* the transactional id, and the key of its position */
    Progress *progress;
    bool is_in_transaction;
} Sink;

/* ---- Transactions ---- */

static bool settled(Kafka *kafka, rd_kafka_error_t *error, const char *doing) {
    if (!error) return true;
    rd_kafka_resp_err_t code = kafka->api.error_code(error);
    kafka->api.error_destroy(error);
    return kafka_fail(kafka, code, doing);
}

/* These calls go on where they left off, so short waits let a stop or an outage be seen. */
static bool persist(Kafka *kafka, rd_kafka_error_t *(*step)(rd_kafka_t *, int), const char *doing) {
    for (int64_t deadline = steady_ms() + STALL_MS;;) {
        rd_kafka_error_t *error = step(kafka->handle, 5 * TURN_MS);
        if (!error || !kafka->api.error_is_retriable(error) || steady_ms() > deadline)
            return settled(kafka, error, doing);
        kafka->api.error_destroy(error);
        TRY(kafka_poll(kafka, 0));
    }
}

static bool begin(Sink *sink) {
    Kafka *kafka = &sink->kafka;
    return sink->is_in_transaction = settled(kafka, kafka->api.begin_transaction(kafka->handle), "begin a transaction");
}

static bool produce(Sink *sink, rd_kafka_topic_t *topic, const WeirMessage *message) {
    Kafka *kafka = &sink->kafka;
    bool is_position = topic == sink->positions;
    while (kafka->api.produce(topic, is_position ? 0 : RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY,
                              (char *)message->data, message->size, message->key, message->key_size,
                              is_position ? sink : NULL) < 0) {
        rd_kafka_resp_err_t code = kafka->api.last_error();
        if (code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE)
            return weir_link_reject(kafka->link, message, "the message is larger than max_message_size");
        if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) return kafka_fail(kafka, code, "write a message");
        TRY(kafka_poll(kafka, TURN_MS));
    }
    return true;
}

/* Ends a transaction with a record in the topic of positions. A NULL value is a tombstone. */
static bool commit_with(Sink *sink, const char *key, const char *value) {
    WeirMessage record = {.data = value, .size = value ? strlen(value) : 0, .key = key, .key_size = strlen(key)};
    TRY(produce(sink, sink->positions, &record));
    TRY(persist(&sink->kafka, sink->kafka.api.commit_transaction, "commit a transaction"));
    sink->is_in_transaction = false;
    return true;
}

static bool commit_mark(Sink *sink, uint64_t position) {
    char text[MARK_ROOM];
    snprintf(text, sizeof text, "%" PRIu64 " %" PRIx64, position, sink->progress->writer);
    sink->progress->has_written = true;
    return commit_with(sink, sink->name, text);
}

/* ---- Finding the position ---- */

/* Left to the broker, the topic would not be compacted. A user who may not make it may still find it there. */
static bool create_positions(Sink *sink, int brokers) {
    Kafka *kafka = &sink->kafka;
    char reason[256];
    rd_kafka_NewTopic_t *topic = kafka->api.NewTopic_new(
        sink->positions_name, 1, brokers < MOST_REPLICAS ? brokers : MOST_REPLICAS, reason, sizeof reason);
    if (!topic) return weir_link_fail(kafka->link, WEIR_TROUBLE_PASSING, NULL, "%s", reason);
    kafka->api.NewTopic_set_config(topic, "cleanup.policy", "compact");
    kafka->api.NewTopic_set_config(topic, "segment.bytes", "67108864");
    kafka->api.CreateTopics(kafka->handle, &topic, 1, NULL, kafka->queue);
    kafka->api.NewTopic_destroy(topic);
    rd_kafka_event_t *answer;
    while (!(answer = kafka->api.queue_poll(kafka->queue, TURN_MS))) TRY(kafka_poll(kafka, 0));
    rd_kafka_resp_err_t code = kafka->api.event_error(answer);
    if (!code) {
        size_t count;
        const rd_kafka_topic_result_t **results = kafka->api.CreateTopics_result_topics(answer, &count);
        if (count) code = kafka->api.topic_result_error(results[0]);
    }
    kafka->api.event_destroy(answer);
    return !code || code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS ||
           code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED ||
           kafka_fail(kafka, code, "create the topic of positions");
}

typedef struct Search {
    Kafka reader;
    const char *key;
    bool is_found;
    Mark mark;
} Search;

static void note_record(Search *search, const rd_kafka_message_t *record) {
    if (record->key_len != strlen(search->key) || memcmp(record->key, search->key, record->key_len) != 0) return;
    char text[MARK_ROOM], *rest;
    snprintf(text, sizeof text, "%.*s", (int)record->len, record->payload ? (const char *)record->payload : "");
    search->mark.position = strtoull(text, &rest, 10);
    search->mark.writer = strtoull(rest, NULL, 16);
    search->is_found = true;
}

static bool read_until(Search *search, int64_t last) {
    Kafka *reader = &search->reader;
    for (int64_t offset = -1; offset < last;) {
        TRY(kafka_poll(reader, 0));
        rd_kafka_message_t *record = reader->api.consume_queue(reader->queue, TURN_MS);
        if (!record) continue;
        rd_kafka_resp_err_t code = record->err;
        if (!code) note_record(search, record);
        offset = record->offset;
        reader->api.message_destroy(record);
        if (code) return kafka_fail(reader, code, "read the topic of positions");
    }
    return true;
}

static void search_close(Search *search) {
    kafka_close(&search->reader);
}

/* Reads ever more of the records up to `last`. Another sink's open transaction may hide a committed record for a
 * while, so only the sight of `last` proves that none was missed. */
static bool find_mark(Sink *sink, int64_t last, Mark *mark) {
    static const KafkaSetting settings[] = {
        {"isolation.level", "read_committed"},
        {"enable.auto.commit", "false"},
        {"auto.commit.enable", "false"},
        {"auto.offset.reset", "earliest"},
        {"fetch.wait.max.ms", "10"},
        {"queued.min.messages", "1000000"},
        {0},
    };
    CLEANUP(search_close) Search search = {.reader.link = sink->kafka.link, .key = sink->name};
    Kafka *reader = &search.reader;
    TRY(kafka_open(reader, RD_KAFKA_CONSUMER, settings, sink->positions_name));
    for (int64_t window = FIRST_WINDOW, first = 1; !search.is_found && first > 0; window *= 32) {
        first = last > window ? last - window : 0;
        if (reader->api.consume_start_queue(reader->topic, 0, first, reader->queue) < 0)
            return kafka_fail(reader, reader->api.last_error(), "read the topic of positions");
        bool is_read = read_until(&search, last);
        reader->api.consume_stop(reader->topic, 0);
        TRY(is_read);
    }
    *mark = search.mark;
    return true;
}

static bool recover(Sink *sink) {
    Kafka *kafka = &sink->kafka;
    const WeirLinkFacts *facts = weir_link_facts(kafka->link);
    Progress *progress = sink->progress;
    TRY(persist(kafka, kafka->api.init_transactions, "start transactions"));
    /* A run's id is new, so it has no mark until it has tried to commit one. */
    if (!facts->is_served && !progress->has_written) return true;
    Mark mark = {0};
    TRY(begin(sink) && commit_with(sink, "start", sink->name));
    /* A record that had to be sent again may be acknowledged with no offset. */
    if (kafka->marked_offset < 0) return kafka_fail(kafka, RD_KAFKA_RESP_ERR__NO_OFFSET, "find the sink's position");
    TRY(find_mark(sink, kafka->marked_offset, &mark));
    /* All owners of a partition deliver the same rows at the same positions. */
    if (mark.writer == progress->writer || facts->partition_count)
        return weir_link_delivered(kafka->link, mark.position);
    if (progress->has_looked && mark.writer && memcmp(&mark, &progress->first_seen, sizeof mark) != 0) {
        return weir_link_fail(kafka->link, WEIR_TROUBLE_FINAL,
                              "stop the other server, which runs on a copy of this database",
                              "another writer has taken this sink's place");
    }
    progress->has_looked = true;
    progress->first_seen = mark;
    if (mark.position <= facts->last_position) return weir_link_delivered(kafka->link, mark.position);
    /* To go on after that position would pass over rows that were never written. */
    return weir_link_reject(kafka->link, &(WeirMessage){0},
                            "a later copy of this database has written to the topic, so rows may be there twice") &&
           begin(sink) && commit_mark(sink, 0);
}

/* ---- The sink ---- */

/* A broker that makes topics on demand has one soon. The library itself would hold the rows for 30 seconds. */
static bool await_topic(Kafka *kafka, KafkaCensus *census) {
    for (int64_t deadline = steady_ms() + CREATION_MS;;) {
        TRY(kafka_census(kafka, census));
        if (census->partitions > 0) return true;
        if (steady_ms() > deadline) return kafka_lacks_topic(kafka);
        TRY(kafka_poll(kafka, TURN_MS));
    }
}

static bool sink_open(Sink *sink) {
    Kafka *kafka = &sink->kafka;
    WeirLink *link = kafka->link;
    snprintf(sink->name, sizeof sink->name, "weir-%s", weir_link_facts(link)->id);
    const KafkaSetting settings[] = {
        {"transactional.id", sink->name},
        /* As in Kafka's own client, but rows whose key is NULL stay together. */
        {"partitioner", weir_link_facts(link)->has_key ? "murmur2" : "murmur2_random"},
        {"compression.codec", weir_link_option(link, "compression", "lz4")},
        {"message.max.bytes", weir_link_option(link, "max_message_size", NULL)},
        {"queue.buffering.max.kbytes", "81920"},
        {"retry.backoff.ms", "10"}, /* a transaction often has to wait for the end of the one before it */
        {0},
    };
    KafkaCensus census;
    sink->positions_name = weir_link_option(link, "positions_topic", POSITIONS_TOPIC);
    TRY(kafka_open(kafka, RD_KAFKA_PRODUCER, settings, NULL) && await_topic(kafka, &census));
    TRY(create_positions(sink, census.brokers));
    sink->positions = kafka->api.topic_new(kafka->handle, sink->positions_name, NULL);
    if (!sink->positions) return kafka_fail(kafka, kafka->api.last_error(), "open the topic of positions");
    return recover(sink);
}

static void sink_close(Sink *sink) {
    Kafka *kafka = &sink->kafka;
    if (kafka->handle) {
        /* Until it timed out, an open transaction would hold back the readers of both topics. */
        rd_kafka_error_t *error = sink->is_in_transaction && !kafka->is_cut_off
                                      ? kafka->api.abort_transaction(kafka->handle, ABORT_MS)
                                      : NULL;
        if (error) kafka->api.error_destroy(error);
        kafka->api.purge(kafka->handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
        kafka->api.poll(kafka->handle, 0);
    }
    if (sink->positions) kafka->api.topic_destroy(sink->positions);
    kafka_close(kafka);
}

/* Commits the parcel together with those that are waiting behind it. */
static bool transact(Sink *sink, WeirParcel parcel) {
    Kafka *kafka = &sink->kafka;
    uint64_t position = 0;
    TRY(begin(sink));
    for (size_t bytes = 0; parcel.position;) {
        for (const WeirMessage *message = parcel.messages; message < parcel.messages + parcel.count; message++) {
            TRY(produce(sink, kafka->topic, message));
            bytes += message->size + sizeof *message;
        }
        position = parcel.position;
        if (parcel.is_last && bytes >= TRANSACTION_BYTES) break;
        TRY(kafka_poll(kafka, 0) && weir_link_next(kafka->link, 0, &parcel));
    }
    return commit_mark(sink, position) && weir_link_delivered(kafka->link, position);
}

static void connect_and_write(WeirLink *link, Progress *progress) {
    CLEANUP(sink_close) Sink sink = {.kafka.link = link, .progress = progress};
    if (!sink_open(&sink)) return;
    weir_link_rewind(link);
    weir_link_ready(link);
    for (WeirParcel parcel; weir_link_next(link, 10 * TURN_MS, &parcel);) {
        if (!kafka_poll(&sink.kafka, 0) || (parcel.position && !transact(&sink, parcel))) return;
    }
    if (weir_link_is_over(link) && progress->has_written) (void)(begin(&sink) && commit_with(&sink, sink.name, NULL));
}

bool kafka_write(WeirLink *link) {
    Progress progress = {.writer = (uint64_t)arc4random() << 32 | arc4random() | 1};
    do connect_and_write(link, &progress);
    while (weir_link_retry(link, 0));
    return false;
}
