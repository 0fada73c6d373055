/* The way in: messages are decoded on the link's thread, and pushed under the database's lock. */
#include <inttypes.h>
#include <stdio.h>

#include "column/format.h"
#include "engine/connector/decode.h"
#include "engine/connector/envelope.h"
#include "engine/connector/link.h"
#include "engine/push/push.h"
#include "io/cell.h"

#define WATCH_GAP (TICKS_PER_SECOND / 2)

WeirLink *link_start_reading(Context *cx, WeirConnection *connection, Relation *stream) {
    FOR_EACH (other, connection->database->links->running) {
        if ((*other)->relation != stream) continue;
        FAIL_HINT(cx, WEIR_ERROR_QUERY, stream->name.span,
                  "write the other results with CREATE SINK: sinks run together",
                  "another query is reading \"%s\" from its broker", stream->name.text);
    }
    WeirLink *link = link_new(cx, connection, random_id());
    TRY(link);
    link->relation = relation_retain(stream);
    if (endpoint_read(cx, connection, stream->declaration, link) && relation_go_live(cx, stream, &stream->intake)) {
        return link_launch(cx, link) ? link : NULL;
    }
    handle_free(&link->handle);
    return NULL;
}

/* ---- Partitions ---- */

size_t weir_link_partitions(WeirLink *link) {
    size_t count = 1;
    (void)LINK_CALL(link, (count = live_partition_count(link->relation->live)) > 0);
    return count;
}

bool weir_link_add_partitions(WeirLink *link, size_t total) {
    return LINK_CALL(link, push_partitions(cx, link->handle.connection, link->relation, total));
}

WeirBookmark weir_link_bookmark(WeirLink *link, size_t partition) {
    Partition found = {0};
    (void)LINK_CALL(link, (found = live_partition(link->relation->live, partition), true));
    if (found.has_ended) return (WeirBookmark){WEIR_OFFSET_END, 0};
    return (WeirBookmark){found.bookmark.is_set ? found.bookmark.offset : WEIR_OFFSET_NONE, found.bookmark.seal};
}

/* A source asks several times a second. After a longer gap it needs a moment to bring what came meanwhile. */
static void note_watching(Relation *stream) {
    Tick now = clock_steady();
    if (now > stream->watched_until) stream->watched_from = now + WATCH_GAP;
    stream->watched_until = now + WATCH_GAP;
}

static bool look_ahead(Context *cx, WeirLink *link) {
    note_watching(link->relation);
    size_t count = live_partition_count(link->relation->live);
    link->ahead.count = 0;
    for (size_t i = 0; i < count; i++)
        TRY(vec_push(cx, &link->ahead, push_must_pause(link->handle.connection, link->relation, i)));
    return true;
}

/* One look serves a round over all partitions. */
bool weir_link_is_ahead(WeirLink *link, size_t partition) {
    bool is_new_round = partition <= link->last_asked || partition >= link->ahead.count;
    link->last_asked = partition;
    if (is_new_round && !LINK_CALL(link, look_ahead(cx, link))) return true;
    return partition >= link->ahead.count || link->ahead.items[partition];
}

static bool clear_caught_up(Live *live) {
    for (size_t i = 0; i < live_partition_count(live); i++) live_catch_up(live, i, false);
    return true;
}

void link_lose_sight(WeirLink *link) {
    if (!link->endpoint.facts.is_sink) (void)LINK_CALL(link, clear_caught_up(link->relation->live));
}

/* ---- Pushing ---- */

typedef struct Consignment {
    const WeirArrival *arrival;
    size_t partition; /* as the broker numbers it */
    Decoded decoded;
    char source[256];
} Consignment;

static void consignment_free(Consignment *consignment) {
    decoded_free(&consignment->decoded);
}

static const char *source_of(Consignment *consignment, size_t index) {
    const WeirMessage *message = &consignment->arrival->messages[index];
    Excerpt topic = excerpt(message->topic, strlen(message->topic));
    const char *form = message->offset < 0 ? "topic %s" : "topic %s, partition %zu, offset %" PRId64;
    (void)snprintf(consignment->source, sizeof consignment->source, form, topic.text, consignment->partition,
                   message->offset);
    return consignment->source;
}

/* A message is the text of its row, unless it has several. */
static RowPlace locate(void *state, size_t row) {
    Consignment *consignment = state;
    const MessageIndexes *origins = &consignment->decoded.origins;
    size_t index = origins->items[row];
    bool has_several =
        (row && origins->items[row - 1] == index) || (row + 1 < origins->count && origins->items[row + 1] == index);
    const WeirMessage *message = &consignment->arrival->messages[index];
    return (RowPlace){source_of(consignment, index), 0, has_several ? NULL : message->data, message->size};
}

/* The messages before it count, so that what a run prints does not depend on how they came in batches. */
static bool stop_at_first_bad(Context *cx, WeirLink *link, Consignment *consignment, Delivery delivery) {
    const Decoded *decoded = &consignment->decoded;
    const BadMessage *first = decoded->bad.items;
    FOR_EACH (bad, decoded->bad) {
        if (bad->index < first->index) first = bad;
    }
    size_t count = 0;
    while (count < decoded->origins.count && decoded->origins.items[count] < first->index) count++;
    AUTO_BATCH Batch *before = batch_slice(cx, decoded->rows, 0, count);
    TRY(delivery.rows = before);
    if (count) TRY(push_delivery(cx, link->handle.connection, link->relation, &delivery));
    FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, "--rejects FILE keeps bad rows and goes on", "%s: %s",
              source_of(consignment, first->index), first->reason);
}

static bool deliver(Context *cx, WeirLink *link, Consignment *consignment) {
    WeirConnection *connection = link->handle.connection;
    const WeirArrival *arrival = consignment->arrival;
    const Decoded *decoded = &consignment->decoded;
    /* A change of names that is still to be saved may start the stream over, without this link. */
    if (link->endpoint.facts.is_served)
        TRY(service_admit(cx, connection, link->relation, NULL) && !weir_link_is_stopping(link));
    Live *live = link->relation->live;
    CLEANUP(rejects_forget) Rejects rejects = rejects_of(connection);
    Delivery delivery = {arrival->partition, decoded->origins.count ? decoded->rows : NULL,
                         (Bookmark){arrival->bookmark.offset, arrival->bookmark.seal, true},
                         (Origin){.rejects = &rejects, .locate = locate, .state = consignment}};
    if (decoded->bad.count && !rejects_wanted(&rejects)) return stop_at_first_bad(cx, link, consignment, delivery);
    FOR_EACH (bad, decoded->bad) {
        TRY(rejects_add(&rejects, cx, &(RowPlace){source_of(consignment, bad->index), 0, bad->text, bad->length},
                        bad->reason));
    }
    Bookmark old = live_partition(live, arrival->partition).bookmark;
    if (arrival->count || !old.is_set || old.offset != delivery.bookmark.offset)
        TRY(push_delivery(cx, connection, link->relation, &delivery));
    if (arrival->bookmark.offset == WEIR_OFFSET_END)
        return push_end_partition(cx, connection, link->relation, arrival->partition);
    live_catch_up(live, arrival->partition, arrival->is_caught_up);
    if (arrival->is_caught_up) connection_wake(connection);
    return true;
}

static bool is_stray(const WeirArrival *arrival, const Column *keys, size_t row) {
    char digits[FORMAT_ROOM];
    if (column_is_null(keys, row)) return !arrival->is_own_key(arrival->user, "", 0);
    Value key = column_value(keys, row);
    if (keys->type.id == TYPE_TEXT) return !arrival->is_own_key(arrival->user, text_bytes(&key.text), key.text.length);
    return !arrival->is_own_key(arrival->user, digits, (size_t)(value_format(keys->type, &key, digits) - digits));
}

/* A row in another partition than the rest of its key would be counted apart from them. */
static bool set_strays_aside(Context *cx, const WeirLink *link, Consignment *consignment) {
    static const char reason[] =
        "the row's key belongs in another partition: key each message by the text of that column, "
        "and set the option partitioner to what the producer uses";
    Decoded *decoded = &consignment->decoded;
    size_t count = decoded->origins.count, kept = 0;
    if (count == 0) return true;
    const Column *keys = decoded->rows->columns[schema_find(link->relation->schema, link->endpoint.key)];
    AUTO_FREE Row *rows = mem_alloc(cx, count * sizeof *rows);
    TRY(rows);
    for (size_t row = 0; row < count; row++) {
        size_t index = decoded->origins.items[row];
        const WeirMessage *message = &consignment->arrival->messages[index];
        if (is_stray(consignment->arrival, keys, row)) {
            TRY(vec_push(cx, &decoded->bad, (BadMessage){index, reason, message->data, message->size}));
        } else {
            rows[kept] = (Row)row;
            decoded->origins.items[kept++] = decoded->origins.items[row];
        }
    }
    decoded->origins.count = kept;
    if (kept == count) return true;
    AUTO_BATCH Batch *all = decoded->rows;
    return (decoded->rows = batch_gather(cx, all, rows, kept)) != NULL;
}

/* Only a stream whose primary key is the message's can tell which row a tombstone is about. */
static Tombstones tombstones_of(const WeirLink *link) {
    const AstStream *clauses = &link->relation->clauses;
    if (clauses->primary_key.count == 0) return TOMBSTONES_PASS;
    if (!clauses->delete_when) return TOMBSTONES_ARE_BAD;
    EnvelopePart key = envelope_column(link->endpoint.connector, clauses->primary_key.items[0].text).part;
    if (clauses->primary_key.count > 1 || key != ENVELOPE_KEY) return TOMBSTONES_PASS;
    return link->endpoint.format.format == FILE_FORMAT_JSONL ? TOMBSTONES_ARE_NULLS : TOMBSTONES_ARE_BAD;
}

bool weir_link_push(WeirLink *link, const WeirArrival *arrival) {
    const Endpoint *endpoint = &link->endpoint;
    size_t partition = endpoint->facts.partition + arrival->partition;
    Decoding decoding = {link->relation->schema, endpoint->format, endpoint->connector, partition, tombstones_of(link)};
    CLEANUP(consignment_free) Consignment consignment = {.arrival = arrival, .partition = partition};
    if (arrival->count && !decode_messages(&link->cx, &decoding, arrival, &consignment.decoded))
        return link_trip(link, &link->cx);
    if (arrival->is_own_key && !set_strays_aside(&link->cx, link, &consignment)) return link_trip(link, &link->cx);
    TRY(LINK_CALL(link, deliver(cx, link, &consignment)));
    if (arrival->count) link_progress(link);
    return true;
}

bool weir_link_sync(WeirLink *link) {
    WeirError error;
    if (!link->endpoint.facts.is_served || weir_sync(link->handle.connection, &error) == WEIR_OK) return true;
    return weir_link_fail(link, WEIR_TROUBLE_REFUSAL, error.hint, "%s", error.message);
}
