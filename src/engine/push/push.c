#include "engine/push/push.h"

#include "engine/run/standing.h"
#include "engine/service/service.h"
#include "engine/table/edit.h"

enum { PAUSE_BYTES = 64 << 20 };

static bool has_open_partition(const Live *live) {
    for (size_t i = 0; i < live_partition_count(live); i++) {
        if (!live_partition(live, i).has_ended) return true;
    }
    return false;
}

static bool take_move(Context *cx, WeirConnection *connection, Relation *stream, const Move *move, bool keep) {
    if (connection->database->service) return service_move(cx, connection, stream, move);
    Live *live = stream->live;
    TRY(live_reserve(cx, live, move->partition));
    TRY(live_accept(cx, live, move->rows, live_combine(live, move->partition, &move->after), keep));
    live_note(live, move->partition, &move->after);
    return !move->after.has_ended || has_open_partition(live) || live_end(cx, live);
}

/* ---- Rows ---- */

typedef struct Terms {
    Intake *intake;
    bool is_atomic, keep;
    const PushKey *key;
} Terms;

static bool deliver(Context *cx, WeirConnection *connection, Relation *stream, const Delivery *delivery, Terms terms) {
    size_t partition = delivery->partition;
    Move move = {partition, live_partition(stream->live, partition), NULL, delivery->origin.rejects, terms.key};
    AUTO_BATCH Batch *rows = NULL;
    bool is_whole = true;
    if (delivery->rows) {
        Admission admission = {stream->live, partition, relation_max_future(connection, stream), terms.is_atomic};
        TRY(move.rows = rows = intake_live(cx, terms.intake, delivery->rows, delivery->origin, admission,
                                           &move.after.marks, &is_whole));
    }
    if (delivery->bookmark.is_set) move.after.bookmark = delivery->bookmark;
    return take_move(cx, connection, stream, &move, terms.keep) && is_whole;
}

bool push_from_pipe(Context *cx, WeirConnection *connection, Relation *stream, Intake *intake,
                    const Delivery *delivery) {
    return deliver(cx, connection, stream, delivery, (Terms){.intake = intake});
}

static bool push_to_stream(Context *cx, WeirConnection *connection, Relation *stream, const Delivery *delivery,
                           Terms terms) {
    if (connection->database->service) {
        TRY(service_admit(cx, connection, stream, delivery->rows));
    } else if (live_status(stream->live).has_ended) {
        FAIL(cx, WEIR_ERROR_USAGE, "stream \"%s\" has ended", stream->name.text);
    }
    /* Errors number the rows of this push, and one that is refused leaves no trace. */
    Intake intake = stream->intake;
    intake.rows = 0;
    terms.intake = &intake;
    if (!deliver(cx, connection, stream, delivery, terms)) {
        connection_wake(connection);
        return false;
    }
    stream->intake = intake;
    Rejects *rejects = delivery->origin.rejects;
    return (!rejects->rows || rejects_write(cx, rejects)) && standing_serve(cx, connection);
}

static bool push_whole(Context *cx, WeirConnection *connection, Relation *stream, const Batch *batch, Terms terms) {
    CLEANUP(rejects_forget) Rejects rejects = {.connection = connection};
    terms.is_atomic = true;
    return push_to_stream(cx, connection, stream, &(Delivery){.rows = batch, .origin.rejects = &rejects}, terms);
}

bool push_batch(Context *cx, WeirConnection *connection, Relation *relation, const Batch *batch, bool keep) {
    if (relation->object == AST_OBJECT_STREAM)
        return push_whole(cx, connection, relation, batch, (Terms){.keep = keep});
    return edit_append(cx, connection, relation, (Batch *[]){(Batch *)batch}, 1);
}

bool push_once(Context *cx, WeirConnection *connection, Relation *stream, const Batch *batch, const char *key,
               bool *is_repeat) {
    if (!connection->database->service || stream->object != AST_OBJECT_STREAM) {
        FAIL_HINT(cx, WEIR_ERROR_USAGE, (Span){0}, "push to a stream, and keep its rows with CREATE SINK … INTO",
                  "only a stream of a served database takes an idempotency key");
    }
    PushKey hashed;
    TRY(service_check_key(cx, connection, stream, key, batch, &hashed, is_repeat));
    return *is_repeat || push_whole(cx, connection, stream, batch, (Terms){.key = &hashed});
}

/* ---- Brokers ---- */

bool push_delivery(Context *cx, WeirConnection *connection, Relation *stream, const Delivery *delivery) {
    const Batch *rows = delivery->rows;
    if (rows && rows->count) stream->row_bytes = (3 * stream->row_bytes + batch_bytes(rows) / rows->count) / 4;
    return push_partitions(cx, connection, stream, delivery->partition + 1) &&
           push_to_stream(cx, connection, stream, delivery, (Terms){0});
}

bool push_partitions(Context *cx, WeirConnection *connection, Relation *stream, size_t count) {
    for (size_t i = live_partition_count(stream->live); i < count; i++) {
        TRY(take_move(cx, connection, stream, &(Move){.partition = i, .after = live_partition(stream->live, i)},
                      false));
    }
    return true;
}

bool push_end_partition(Context *cx, WeirConnection *connection, Relation *stream, size_t partition) {
    if (connection->database->service) FAIL(cx, WEIR_ERROR_USAGE, "a stream of a served database does not end");
    Move move = {.partition = partition, .after = live_partition(stream->live, partition)};
    move.after.has_ended = true;
    return take_move(cx, connection, stream, &move, false) && standing_serve(cx, connection);
}

bool push_must_pause(const WeirConnection *connection, const Relation *stream, size_t partition) {
    const Service *service = connection->database->service;
    size_t most = MIN(connection->settings.memory / 16, (size_t)PAUSE_BYTES);
    if (service ? service_is_congested(service, stream) : live_backlog(stream->live) > most) return true;
    /* In this order, a row that is applied meanwhile is still counted. */
    size_t unapplied = service ? service_unapplied(service) : 0;
    size_t waiting = service ? service_waiting(service, stream) : live_status(stream->live).waiting;
    bool leads = live_partition(stream->live, partition).marks.watermark > live_head(stream->live).watermark;
    return leads && unapplied + waiting * MAX(stream->row_bytes, sizeof(Value) * (stream->schema.count + 1)) > most;
}

bool push_rejects(Context *cx, WeirConnection *connection, Rejects *rejects) {
    if (!rejects->rows) return true;
    return rejects->is_kept ? service_move(cx, connection, NULL, &(Move){.rejects = rejects})
                            : rejects_write(cx, rejects);
}

/* ---- Time ---- */

static bool move_partition(Context *cx, WeirConnection *connection, Relation *stream, size_t partition, Tick time) {
    Move move = {.partition = partition, .after = live_partition(stream->live, partition)};
    if (move.after.has_ended || time <= move.after.marks.watermark) return true;
    move.after.marks.watermark = time;
    return take_move(cx, connection, stream, &move, false);
}

static bool advance(Context *cx, WeirConnection *connection, Relation *stream, Tick time) {
    for (size_t i = 0; i < live_partition_count(stream->live); i++)
        TRY(move_partition(cx, connection, stream, i, time));
    return true;
}

/* A broker's stream only looks quiet while its connector is held up. */
static bool may_hide_rows(const Relation *stream) {
    if (!stream->is_brokered || !stream->clauses.has_idle || stream->clauses.arrival) return false;
    Tick now = clock_steady();
    return now < stream->watched_from || now > stream->watched_until;
}

bool push_tick(Context *cx, WeirConnection *connection, Relation *stream) {
    if (may_hide_rows(stream)) return true;
    Tick now = clock_now();
    for (size_t i = 0; i < live_partition_count(stream->live); i++)
        TRY(move_partition(cx, connection, stream, i, live_watermark_at(stream->live, i, now)));
    return true;
}

static Relation *live_stream(Context *cx, const WeirConnection *connection, AstName name) {
    Relation *stream = relation_get(cx, connection, name);
    TRY(stream);
    if (stream->live) return stream;
    FAIL_HINT(cx, WEIR_ERROR_QUERY, name.span, "only pushed rows, and a pipe that is being read, have a watermark",
              "\"%s\" is not a live stream", name.text);
}

bool push_advance(Context *cx, WeirConnection *connection, AstName name, Tick time) {
    Relation *stream = live_stream(cx, connection, name);
    TRY(stream);
    if (service_of(connection)) TRY(service_admit(cx, connection, stream, NULL));
    if (time == TICK_MAX) FAIL_HINT(cx, WEIR_ERROR_USAGE, name.span, "weir_end ends a stream", "that is not a time");
    return advance(cx, connection, stream, time) && standing_serve(cx, connection);
}

bool push_flush(Context *cx, WeirConnection *connection) {
    FOR_EACH (each, connection->database->relations) {
        Relation *stream = *each;
        if (stream->live) TRY(advance(cx, connection, stream, tick_add(live_head(stream->live).newest, 1)));
    }
    return standing_serve(cx, connection);
}

static bool end_stream(Context *cx, WeirConnection *connection, AstName name) {
    Relation *stream = live_stream(cx, connection, name);
    TRY(stream);
    if (stream->home != HOME_PUSHED) FAIL(cx, WEIR_ERROR_USAGE, "\"%s\" ends when its pipe does", name.text);
    for (size_t i = 0; i < live_partition_count(stream->live); i++) TRY(push_end_partition(cx, connection, stream, i));
    return true;
}

WeirStatus weir_advance(WeirConnection *connection, const char *name, int64_t time, WeirError *error) {
    return CALL(connection, error, push_advance(cx, connection, (AstName){.text = name}, time));
}

WeirStatus weir_flush(WeirConnection *connection, WeirError *error) {
    return CALL(connection, error, push_flush(cx, connection));
}

WeirStatus weir_end(WeirConnection *connection, const char *name, WeirError *error) {
    return CALL(connection, error, end_stream(cx, connection, (AstName){.text = name}));
}
