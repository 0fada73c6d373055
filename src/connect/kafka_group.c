/* Membership of a consumer group. This client fetches nothing: it only learns which partitions are this server's, each
 * of which Weir then reads through a link of its own.
 *
 * It commits how far their checkpoints have come, for tools that show lag. Each commit carries the id of the folder of
 * checkpoints, which gives away a server that does not share it. */
#include <stdlib.h>
#include <string.h>

#include "connect/kafka.h"

enum { COMMIT_MS = 5000, ID_ROOM = 64 };

typedef rd_kafka_topic_partition_list_t PartitionList;

typedef struct Group {
    Kafka kafka;
    size_t total;
    char id[ID_ROOM];
    PartitionList *assigned;
    size_t *partitions; /* these two have room for all */
    int64_t *offsets;
    size_t count;
} Group;

static void group_close(Group *group) {
    Kafka *kafka = &group->kafka;
    if (group->assigned) kafka->api.topic_partition_list_destroy(group->assigned);
    /* The others need not wait for its time-out. */
    if (kafka->handle && !kafka->is_cut_off) kafka->api.consumer_close(kafka->handle);
    kafka_close(kafka);
    free(group->partitions);
    free(group->offsets);
}

static bool join(Group *group) {
    Kafka *kafka = &group->kafka;
    KafkaCensus census;
    TRY(kafka_census(kafka, &census));
    if (census.partitions == 0)
        return weir_link_fail(kafka->link, WEIR_TROUBLE_REFUSAL, "create it, or correct its name",
                              "the topic does not exist");
    group->total = (size_t)census.partitions;
    TRY(weir_link_group_id(kafka->link, group->total, group->id, sizeof group->id));
    group->partitions = calloc(group->total, sizeof *group->partitions);
    group->offsets = calloc(group->total, sizeof *group->offsets);
    if (!group->partitions || !group->offsets) return out_of_memory(kafka->link);
    PartitionList *topics = kafka->api.topic_partition_list_new(1);
    kafka->api.topic_partition_list_add(topics, kafka->address.topic, RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = kafka->api.subscribe(kafka->handle, topics);
    kafka->api.topic_partition_list_destroy(topics);
    return !code || kafka_fail(kafka, code, "join the group");
}

static void commit(Group *group) {
    Kafka *kafka = &group->kafka;
    for (size_t i = 0; i < group->count; i++) {
        rd_kafka_topic_partition_t *partition = &group->assigned->elems[i];
        if (group->offsets[i] >= 0 || partition->offset < 0)
            partition->offset = group->offsets[i] < 0 ? 0 : group->offsets[i];
        free(partition->metadata);
        partition->metadata = strdup(group->id);
        partition->metadata_size = partition->metadata ? strlen(group->id) : 0;
    }
    /* One that fails, as in a rebalance, is made up for by the next. */
    if (group->count) (void)kafka->api.commit(kafka->handle, group->assigned, true);
}

static bool check_folder(Group *group) {
    Kafka *kafka = &group->kafka;
    rd_kafka_resp_err_t code = kafka->api.committed(kafka->handle, group->assigned, KAFKA_ANSWER_MS);
    if (code) return kafka_fail(kafka, code, "read the group's offsets");
    for (size_t i = 0; i < group->count; i++) {
        const rd_kafka_topic_partition_t *partition = &group->assigned->elems[i];
        size_t size = partition->metadata_size;
        if (size == 0 || (size == strlen(group->id) && memcmp(partition->metadata, group->id, size) == 0)) continue;
        return weir_link_fail(kafka->link, WEIR_TROUBLE_FINAL,
                              "mount the same folder on every server, or name a new group",
                              "this group has kept its checkpoints in another folder");
    }
    return true;
}

static bool is_same(const PartitionList *a, const PartitionList *b) {
    TRY(a && a->cnt == b->cnt);
    for (int i = 0; i < a->cnt; i++) TRY(a->elems[i].partition == b->elems[i].partition);
    return true;
}

static bool take_assignment(Group *group) {
    Kafka *kafka = &group->kafka;
    PartitionList *assigned;
    rd_kafka_resp_err_t code = kafka->api.assignment(kafka->handle, &assigned);
    if (code) return kafka_fail(kafka, code, "learn this server's partitions");
    bool has_changed = !is_same(group->assigned, assigned);
    PartitionList *unused = has_changed ? group->assigned : assigned;
    if (unused) kafka->api.topic_partition_list_destroy(unused);
    if (!has_changed) return true;
    group->assigned = assigned;
    for (group->count = 0; group->count < (size_t)assigned->cnt; group->count++) {
        size_t partition = (size_t)assigned->elems[group->count].partition;
        if (partition >= group->total)
            return weir_link_fail(kafka->link, WEIR_TROUBLE_PASSING, NULL, "the topic has gained partitions");
        group->partitions[group->count] = partition;
        group->offsets[group->count] = WEIR_OFFSET_NONE;
    }
    if (group->count == 0) return true;
    (void)kafka->api.pause_partitions(kafka->handle, assigned);
    TRY(check_folder(group));
    commit(group);
    return true;
}

static bool hear(Group *group) {
    Kafka *kafka = &group->kafka;
    rd_kafka_message_t *message = kafka->api.consumer_poll(kafka->handle, TURN_MS);
    rd_kafka_resp_err_t code = message ? message->err : RD_KAFKA_RESP_ERR_NO_ERROR;
    if (message) kafka->api.message_destroy(message);
    return (!code || kafka_fail(kafka, code, "stay in the group")) && kafka_poll(kafka, 0);
}

static bool take_part(Group *group) {
    WeirLink *link = group->kafka.link;
    for (int64_t commit_due = 0; hear(group) && take_assignment(group);) {
        TRY(weir_link_own(link, &(WeirAssignment){group->partitions, group->offsets, group->count, group->total}));
        weir_link_ready(link);
        if (steady_ms() < commit_due) continue;
        commit(group);
        commit_due = steady_ms() + COMMIT_MS;
    }
    return false;
}

bool kafka_share(WeirLink *link) {
    const KafkaSetting settings[] = {
        {"group.id", weir_link_facts(link)->group},
        {"partition.assignment.strategy", "cooperative-sticky"},
        {"session.timeout.ms", weir_link_option(link, "session_timeout", "10000")},
        {"heartbeat.interval.ms", "1000"},
        {"max.poll.interval.ms", "3600000"}, /* restoring a partition may take long */
        {"enable.auto.commit", "false"},
        {"enable.auto.offset.store", "false"},
        {"queued.max.messages.kbytes", "1"},
        {"max.partition.fetch.bytes", "1024"},
        {0},
    };
    Group group = {.kafka.link = link};
    bool is_well = kafka_open(&group.kafka, RD_KAFKA_CONSUMER, settings, NULL) && join(&group) && take_part(&group);
    group_close(&group);
    return is_well;
}
