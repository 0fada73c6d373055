/* Membership of a consumer group. This client fetches nothing: it only learns which partitions are this server's, each
 * of which Weir then reads through a link of its own.
 *
 * It commits how far their checkpoints have come, for tools that show lag. Each commit carries the id of the folder of
 * checkpoints, which gives away a server that does not share it. */
#include <stdlib.h>
#include <string.h>

#include "connect/kafka.h"

enum { COMMIT_MS = 5000, LEAVE_MS = 2000, ID_ROOM = 64 };

typedef rd_kafka_topic_partition_list_t PartitionList;

typedef struct Group {
    Kafka kafka; /* comes first, for on_rebalance */
    size_t total;
    char id[ID_ROOM];
    bool has_joined, has_been_dealt;
    bool has_changed; /* so `assigned` may be out of step with what follows it */
    PartitionList *assigned;
    size_t *partitions; /* these two have room for all */
    int64_t *offsets;
    size_t count;
    int64_t commit_due;
} Group;

static bool own(Group *group) {
    return weir_link_own(group->kafka.link,
                         &(WeirAssignment){group->partitions, group->offsets, group->count, group->total});
}

/* The next owner of a partition gets it only when this returns, and so finds its rows delivered. */
static void on_rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t code, PartitionList *moved, void *user) {
    Group *group = user;
    Kafka *kafka = &group->kafka;
    rd_kafka_error_t *error;
    group->has_changed = group->has_been_dealt = true;
    if (code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
        error = kafka->api.incremental_assign(handle, moved);
        (void)kafka->api.pause_partitions(handle, moved);
    } else {
        size_t kept = 0;
        for (size_t i = 0; i < group->count; i++) {
            if (!kafka->api.topic_partition_list_find(moved, kafka->address.topic, (int32_t)group->partitions[i]))
                group->partitions[kept++] = group->partitions[i];
        }
        group->count = kept;
        (void)own(group);
        error = kafka->api.incremental_unassign(handle, moved);
    }
    if (error) kafka->api.error_destroy(error);
}

static rd_kafka_resp_err_t hear(Group *group) {
    Kafka *kafka = &group->kafka;
    rd_kafka_message_t *message = kafka->api.consumer_poll(kafka->handle, TURN_MS);
    rd_kafka_resp_err_t code = message ? message->err : RD_KAFKA_RESP_ERR_NO_ERROR;
    if (message) kafka->api.message_destroy(message);
    return code;
}

static bool is_subscribed(Kafka *kafka) {
    PartitionList *topics;
    if (kafka->api.subscription(kafka->handle, &topics)) return true;
    bool has_topic = topics->cnt > 0;
    kafka->api.topic_partition_list_destroy(topics);
    return has_topic;
}

/* Spares the others its time-out. Older versions of the library crash or hang if they are closed in a rebalance, and
 * a subscription lasts until that is over. */
static void leave(Group *group) {
    Kafka *kafka = &group->kafka;
    group->count = 0;
    (void)own(group);
    if (kafka->is_cut_off || kafka->api.unsubscribe(kafka->handle)) return;
    for (int64_t deadline = steady_ms() + LEAVE_MS; is_subscribed(kafka); (void)hear(group)) {
        if (steady_ms() > deadline) return;
    }
    kafka->api.consumer_close(kafka->handle);
}

static void group_close(Group *group) {
    Kafka *kafka = &group->kafka;
    if (group->has_joined) leave(group);
    if (group->assigned) kafka->api.topic_partition_list_destroy(group->assigned);
    kafka_close(kafka);
    free(group->partitions);
    free(group->offsets);
}

static bool join(Group *group) {
    Kafka *kafka = &group->kafka;
    KafkaCensus census;
    TRY(kafka_census(kafka, &census));
    if (census.partitions == 0) return kafka_lacks_topic(kafka);
    group->total = (size_t)census.partitions;
    TRY(weir_link_group_id(kafka->link, group->total, group->id, sizeof group->id));
    group->partitions = calloc(group->total, sizeof *group->partitions);
    group->offsets = calloc(group->total, sizeof *group->offsets);
    if (!group->partitions || !group->offsets) return out_of_memory(kafka->link);
    PartitionList *topics = kafka->api.topic_partition_list_new(1);
    kafka->api.topic_partition_list_add(topics, kafka->address.topic, RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = kafka->api.subscribe(kafka->handle, topics);
    kafka->api.topic_partition_list_destroy(topics);
    group->has_joined = !code;
    return !code || kafka_fail(kafka, code, "join the group");
}

/* One that fails, as in a rebalance, is made up for by the next. */
static void commit(Group *group) {
    Kafka *kafka = &group->kafka;
    for (int i = 0; i < group->assigned->cnt; i++) {
        rd_kafka_topic_partition_t *partition = &group->assigned->elems[i];
        if (partition->offset < 0) partition->offset = 0;
        free(partition->metadata);
        partition->metadata = strdup(group->id);
        partition->metadata_size = partition->metadata ? strlen(group->id) : 0;
    }
    (void)kafka->api.commit(kafka->handle, group->assigned, true);
}

static void commit_progress(Group *group) {
    if (steady_ms() < group->commit_due) return;
    group->commit_due = steady_ms() + COMMIT_MS;
    for (size_t i = 0; i < group->count; i++) {
        if (group->offsets[i] >= 0) group->assigned->elems[i].offset = group->offsets[i];
    }
    if (group->count) commit(group);
}

/* Sets *is_marked if the broker has this folder's id for each of the partitions. */
static bool check_folder(Group *group, bool *is_marked) {
    Kafka *kafka = &group->kafka;
    *is_marked = true;
    if (group->assigned->cnt == 0) return true;
    rd_kafka_resp_err_t code = kafka->api.committed(kafka->handle, group->assigned, KAFKA_ANSWER_MS);
    for (int i = 0; !code && i < group->assigned->cnt; i++) {
        const rd_kafka_topic_partition_t *partition = &group->assigned->elems[i];
        size_t size = partition->metadata_size;
        code = partition->err;
        *is_marked &= size > 0;
        if (size == 0 || (size == strlen(group->id) && memcmp(partition->metadata, group->id, size) == 0)) continue;
        return weir_link_fail(kafka->link, WEIR_TROUBLE_FINAL,
                              "mount the same folder on every server, or name a new group",
                              "this group has kept its checkpoints in another folder");
    }
    return !code || kafka_fail(kafka, code, "read the group's offsets");
}

/* No partition starts until it is marked, or a server with another folder could deliver its rows again. */
static bool take_assignment(Group *group) {
    Kafka *kafka = &group->kafka;
    if (group->assigned) kafka->api.topic_partition_list_destroy(group->assigned);
    group->assigned = NULL;
    rd_kafka_resp_err_t code = kafka->api.assignment(kafka->handle, &group->assigned);
    if (code) return kafka_fail(kafka, code, "learn this server's partitions");
    bool is_marked;
    TRY(check_folder(group, &is_marked));
    if (!is_marked) {
        commit(group);
        return true;
    }
    for (group->count = 0; group->count < (size_t)group->assigned->cnt; group->count++) {
        size_t partition = (size_t)group->assigned->elems[group->count].partition;
        if (partition >= group->total)
            return weir_link_fail(kafka->link, WEIR_TROUBLE_PASSING, NULL, "the topic has gained partitions");
        group->partitions[group->count] = partition;
        group->offsets[group->count] = WEIR_OFFSET_NONE;
    }
    group->has_changed = false;
    /* Another round may follow, in which a commit would make older versions of the library give up all partitions. */
    group->commit_due = steady_ms() + COMMIT_MS;
    return true;
}

static bool take_part(Group *group) {
    Kafka *kafka = &group->kafka;
    for (;;) {
        rd_kafka_resp_err_t code = hear(group);
        if (code) return kafka_fail(kafka, code, "stay in the group");
        TRY(kafka_poll(kafka, 0) && (!group->has_changed || take_assignment(group)) && own(group));
        if (group->has_changed || !group->has_been_dealt) continue;
        weir_link_ready(kafka->link);
        commit_progress(group);
    }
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
    Group group = {.kafka = {.link = link, .on_rebalance = on_rebalance}};
    bool is_well = kafka_open(&group.kafka, RD_KAFKA_CONSUMER, settings, NULL) && join(&group) && take_part(&group);
    group_close(&group);
    return is_well;
}
