/* Reading a topic exactly once. Weir stores each partition's bookmark with the rows before it, so nothing is committed
 * to the broker, and every connection starts from the bookmarks.
 *
 * A bookmark's seal is a hash of the last message and how far before the offset that lies. A connection reads that
 * message again: if it differs, the offsets no longer mean what they did. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "connect/kafka.h"

enum {
    CENSUS_MS = 3000, /* how often to look for new partitions */
    STARVED_MS = 10,
    DISTANCE_BITS = 16,
    DISTANCE_MASK = (1 << DISTANCE_BITS) - 1,
};

typedef struct Partition {
    WeirBookmark bookmark;
    int64_t end; /* where to stop */
    bool is_fetching, is_caught_up, is_unverified, is_owed_fetch;
} Partition;

typedef struct Source {
    Kafka kafka;
    Partition *partitions;
    size_t count;
    size_t first, fixed_total; /* for a link of one partition: its number, and the topic's count; else 0 */
    __typeof__(rd_kafka_msg_partitioner_murmur2) *partitioner;
    rd_kafka_message_t *round[ROUND_MESSAGES];
    WeirMessage messages[ROUND_MESSAGES];
    const rd_kafka_message_t *originals[ROUND_MESSAGES]; /* of those */
    size_t round_size;
} Source;

/* ---- Bookmarks ---- */

static uint64_t message_hash(const Source *source, const rd_kafka_message_t *message) {
    uint64_t hash = (uint64_t)source->kafka.api.message_timestamp(message, NULL) ^ message->len;
    for (size_t i = 0; i <= message->len; i++) {
        hash = (hash ^ (i < message->len ? ((const uint8_t *)message->payload)[i] : 0)) * 0x100000001b3;
    }
    return hash << DISTANCE_BITS;
}

static int64_t sealed_offset(WeirBookmark bookmark) {
    return bookmark.offset - (int64_t)(bookmark.seal & DISTANCE_MASK);
}

/* Steps over transaction markers and aborted messages, so that their removal is not taken for a loss. */
static void skip_to(WeirBookmark *bookmark, int64_t offset) {
    if (offset <= bookmark->offset) return;
    int64_t distance = offset - sealed_offset(*bookmark);
    bool keeps_seal = bookmark->seal && distance <= DISTANCE_MASK;
    *bookmark =
        (WeirBookmark){offset, keeps_seal ? (bookmark->seal & ~(uint64_t)DISTANCE_MASK) | (uint64_t)distance : 0};
}

static bool fail_changed(Source *source, size_t index) {
    return weir_link_fail(source->kafka.link, WEIR_TROUBLE_FINAL,
                          "to read the topic as it is now, drop the stream and create it again",
                          "partition %zu no longer holds what was read from it: the topic was recreated or cut short",
                          source->first + index);
}

/* ---- Partitions ---- */

static void stop_fetching(Source *source, size_t index) {
    Partition *partition = &source->partitions[index];
    if (partition->is_fetching) source->kafka.api.consume_stop(source->kafka.topic, (int32_t)(source->first + index));
    partition->is_fetching = partition->is_caught_up = partition->is_owed_fetch = false;
}

static bool is_own_key(void *user, const char *key, size_t size) {
    const Source *source = user;
    return source->partitioner(source->kafka.topic, key, size, (int32_t)source->fixed_total, NULL, NULL) ==
           (int32_t)source->first;
}

/* Of several with one name the last counts, as in Kafka's own client. */
static const char *find_header(void *user, size_t message, const char *name, size_t *size) {
    const Source *source = user;
    rd_kafka_headers_t *headers;
    if (source->kafka.api.message_headers(source->originals[message], &headers)) return NULL;
    const char *found = NULL, *its_name;
    const void *value;
    for (size_t i = 0, length; !source->kafka.api.header_get_all(headers, i, &its_name, &value, &length); i++) {
        if (strcasecmp(its_name, name) != 0) continue;
        found = value;
        *size = length;
    }
    return found;
}

static bool push(Source *source, size_t index, size_t count) {
    Partition *partition = &source->partitions[index];
    if (partition->bookmark.offset >= partition->end) {
        partition->bookmark.offset = WEIR_OFFSET_END;
        stop_fetching(source, index);
    }
    WeirArrival arrival = {.partition = index,
                           .messages = source->messages,
                           .count = count,
                           .bookmark = partition->bookmark,
                           .is_caught_up = partition->is_caught_up,
                           .is_own_key = source->fixed_total ? is_own_key : NULL,
                           .header = find_header,
                           .user = source};
    return weir_link_push(source->kafka.link, &arrival);
}

static bool find_bounds(Source *source, size_t index, int64_t *low, int64_t *high) {
    Kafka *kafka = &source->kafka;
    rd_kafka_resp_err_t code = kafka->api.query_watermark_offsets(
        kafka->handle, kafka->address.topic, (int32_t)(source->first + index), low, high, KAFKA_ANSWER_MS);
    if (!code) return true;
    /* Even an unknown partition passes, as that is how a new one looks for a moment. */
    return weir_link_fail(kafka->link, WEIR_TROUBLE_PASSING, NULL, "cannot find the ends of partition %zu: %s",
                          source->first + index, kafka->api.err2str(code));
}

static bool open_partition(Source *source, size_t index, bool skips_old) {
    WeirLink *link = source->kafka.link;
    Partition *partition = &source->partitions[index];
    *partition = (Partition){.bookmark = weir_link_bookmark(link, index), .end = WEIR_OFFSET_END};
    int64_t low, high, offset = partition->bookmark.offset;
    if (offset == WEIR_OFFSET_END) return true;
    TRY(kafka_poll(&source->kafka, 0) && find_bounds(source, index, &low, &high));
    if (offset > high) return fail_changed(source, index);
    if (option_is(link, "stop_at", "end")) partition->end = high;
    if (offset < low) partition->bookmark = (WeirBookmark){offset == WEIR_OFFSET_NONE && skips_old ? high : low, 0};
    partition->is_unverified = partition->bookmark.seal && sealed_offset(partition->bookmark) >= low;
    char loss[128];
    snprintf(loss, sizeof loss, "the broker removed offsets %" PRId64 " to %" PRId64 " before they were read", offset,
             low - 1);
    source->messages[0] = (WeirMessage){.topic = source->kafka.address.topic, .offset = offset, .fault = loss};
    return push(source, index, offset != WEIR_OFFSET_NONE && offset < low);
}

static bool open_partitions(Source *source, size_t total, bool skips_old) {
    WeirLink *link = source->kafka.link;
    if (source->fixed_total && total != source->fixed_total) {
        return weir_link_fail(link, WEIR_TROUBLE_FINAL,
                              "a key must be in the same partition of all its topics, for good",
                              "the topic has %zu partitions, and its group %zu", total, source->fixed_total);
    }
    if (source->fixed_total) total = 1;
    if (total <= source->count) return true;
    Partition *partitions = reallocarray(source->partitions, total, sizeof *partitions);
    if (!partitions) return out_of_memory(link);
    source->partitions = partitions;
    TRY(weir_link_add_partitions(link, total));
    for (; source->count < total; source->count++) TRY(open_partition(source, source->count, skips_old));
    return weir_link_sync(link);
}

/* Any of them may have lost its leader. Each must show its end anew, or IDLE would pass over what waits there. */
static bool doubt_ends(Source *source) {
    source->kafka.has_lost_a_broker = false;
    for (size_t index = 0; index < source->count; index++) {
        if (!source->partitions[index].is_caught_up) continue;
        stop_fetching(source, index);
        TRY(push(source, index, 0));
    }
    return true;
}

/* Fetches from the partitions that are not ahead, and counts those that have not ended. */
static bool steer(Source *source, size_t *open_count) {
    Kafka *kafka = &source->kafka;
    *open_count = 0;
    for (size_t index = 0; index < source->count; index++) {
        Partition *partition = &source->partitions[index];
        if (partition->bookmark.offset == WEIR_OFFSET_END) continue;
        ++*open_count;
        if (weir_link_is_ahead(kafka->link, index) != partition->is_fetching) continue;
        if (partition->is_fetching) {
            stop_fetching(source, index);
            TRY(push(source, index, 0));
            continue;
        }
        int64_t offset = partition->is_unverified ? sealed_offset(partition->bookmark) : partition->bookmark.offset;
        if (kafka->api.consume_start_queue(kafka->topic, (int32_t)(source->first + index), offset, kafka->queue) < 0)
            return kafka_fail(kafka, kafka->api.last_error(), "read the topic");
        partition->is_fetching = partition->is_owed_fetch = true;
    }
    return true;
}

/* Once its queue has been full, librdkafka may sleep for a second before it fetches again. Any request wakes it. */
static void wake_fetchers(Source *source) {
    for (size_t index = 0; index < source->count; index++) {
        if (!source->partitions[index].is_owed_fetch) continue;
        int64_t low, high;
        (void)find_bounds(source, index, &low, &high);
        source->partitions[index].is_owed_fetch = false;
        return;
    }
}

/* ---- Messages ---- */

static void drop_round(Source *source) {
    while (source->round_size) source->kafka.api.message_destroy(source->round[--source->round_size]);
}

static void gather_round(Source *source, int timeout_ms) {
    for (size_t bytes = 0; source->round_size < ROUND_MESSAGES && bytes < ROUND_BYTES; timeout_ms = 0) {
        rd_kafka_message_t *message = source->kafka.api.consume_queue(source->kafka.queue, timeout_ms);
        if (!message) break;
        source->round[source->round_size++] = message;
        bytes += message->len;
    }
}

/* A message before the bookmark must be the sealed one, which compaction may have removed. */
static bool verify(Source *source, Partition *partition, const rd_kafka_message_t *message) {
    WeirBookmark bookmark = partition->bookmark;
    partition->is_unverified = false;
    bool is_same = message->offset == sealed_offset(bookmark) &&
                   message_hash(source, message) == (bookmark.seal & ~(uint64_t)DISTANCE_MASK);
    return is_same || message->offset >= bookmark.offset ||
           fail_changed(source, (size_t)message->partition - source->first);
}

/* Pushes messages of one partition, of which only the last may be the news that it has no more. */
static bool take_run(Source *source, rd_kafka_message_t *const *run, size_t length) {
    size_t index = (size_t)run[0]->partition - source->first, count = 0;
    if (index >= source->count || !source->partitions[index].is_fetching) return true;
    Partition *partition = &source->partitions[index];
    const rd_kafka_message_t *last = NULL;
    for (size_t i = 0; i < length && !run[i]->err; i++) {
        if (partition->is_unverified) TRY(verify(source, partition, run[i]));
        if (run[i]->offset < partition->bookmark.offset || run[i]->offset >= partition->end) continue;
        last = source->originals[count] = run[i];
        source->messages[count++] = (WeirMessage){.data = last->payload,
                                                  .size = last->len,
                                                  .key = last->key,
                                                  .key_size = last->key_len,
                                                  .topic = source->kafka.address.topic,
                                                  .offset = last->offset,
                                                  .time = source->kafka.api.message_timestamp(last, NULL)};
    }
    if (last) partition->bookmark = (WeirBookmark){last->offset + 1, message_hash(source, last) | 1};
    skip_to(&partition->bookmark, run[length - 1]->offset);
    partition->is_caught_up = run[length - 1]->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    partition->is_owed_fetch = !partition->is_caught_up && source->round_size == ROUND_MESSAGES;
    return push(source, index, count);
}

static bool take_round(Source *source) {
    rd_kafka_message_t *const *round = source->round;
    for (size_t i = 0; i < source->round_size; i++) {
        if (!round[i]->err || round[i]->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) continue;
        /* The next connection finds out what became of the topic or the offset. */
        return weir_link_fail(source->kafka.link, WEIR_TROUBLE_PASSING, NULL, "cannot read partition %d: %s",
                              round[i]->partition, source->kafka.api.err2str(round[i]->err));
    }
    for (size_t first = 0, end = 1; end <= source->round_size; end++) {
        if (end < source->round_size && round[end]->partition == round[first]->partition && !round[end - 1]->err)
            continue;
        TRY(take_run(source, round + first, end - first));
        first = end;
    }
    drop_round(source);
    return true;
}

/* ---- The source ---- */

static bool await_topic(Source *source) {
    WeirLink *link = source->kafka.link;
    bool skips_old = option_is(link, "start_at", "latest") && weir_link_bookmark(link, 0).offset == WEIR_OFFSET_NONE;
    for (KafkaCensus census; kafka_census(&source->kafka, &census);) {
        if (census.partitions > 0) {
            if ((size_t)census.partitions < weir_link_partitions(link))
                return fail_changed(source, (size_t)census.partitions);
            return open_partitions(source, (size_t)census.partitions, skips_old);
        }
        kafka_lacks_topic(&source->kafka);
        TRY(weir_link_retry(link, 0));
        skips_old = false;
    }
    return false;
}

static bool recount(Source *source) {
    KafkaCensus census;
    TRY(kafka_census(&source->kafka, &census));
    if (census.partitions == 0)
        return weir_link_fail(source->kafka.link, WEIR_TROUBLE_PASSING, NULL, "the topic is gone");
    return open_partitions(source, (size_t)census.partitions, false);
}

static bool follow(Source *source) {
    bool is_busy = true;
    for (int64_t census_due = steady_ms() + CENSUS_MS;;) {
        size_t open_count;
        TRY(kafka_poll(&source->kafka, 0) && (!source->kafka.has_lost_a_broker || doubt_ends(source)));
        TRY(steer(source, &open_count));
        if (open_count == 0) return true;
        gather_round(source, is_busy ? STARVED_MS : TURN_MS);
        is_busy = source->round_size > 0;
        if (!is_busy) wake_fetchers(source);
        TRY(take_round(source));
        if (steady_ms() < census_due) continue;
        TRY(recount(source));
        census_due = steady_ms() + CENSUS_MS;
    }
}

bool kafka_read(WeirLink *link) {
    static const KafkaSetting settings[] = {
        {"isolation.level", "read_committed"},
        {"enable.auto.commit", "false"},
        {"auto.commit.enable", "false"},
        {"auto.offset.reset", "error"},
        {"enable.partition.eof", "true"},
        {"check.crcs", "true"},
        {"fetch.wait.max.ms", "100"},
        /* These two count compressed bytes, and a fetch is unpacked whole. A longer message still comes, alone. */
        {"fetch.max.bytes", "1048576"},
        {"max.partition.fetch.bytes", "262144"},
        {"queued.max.messages.kbytes", "8192"},
        {0},
    };
    const WeirLinkFacts *facts = weir_link_facts(link);
    if (facts->group) return kafka_share(link);
    Source *source = calloc(1, sizeof *source);
    if (!source) return out_of_memory(link);
    Kafka *kafka = &source->kafka;
    kafka->link = link;
    source->first = facts->partition;
    source->fixed_total = facts->partition_count;
    bool has_ended = kafka_open(kafka, RD_KAFKA_CONSUMER, settings, NULL) && await_topic(source);
    source->partitioner = option_is(link, "partitioner", "crc32")   ? kafka->api.msg_partitioner_consistent
                          : option_is(link, "partitioner", "fnv1a") ? kafka->api.msg_partitioner_fnv1a
                                                                    : kafka->api.msg_partitioner_murmur2;
    if (has_ended) weir_link_ready(link);
    has_ended = has_ended && follow(source);
    drop_round(source);
    for (size_t index = 0; index < source->count; index++) stop_fetching(source, index);
    kafka_close(&source->kafka);
    free(source->partitions);
    free(source);
    return has_ended;
}
