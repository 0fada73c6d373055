/* The way into the log: what is refused, what is remembered at once, and what must be logged first. */
#include "engine/push/push.h"
#include "engine/service/state.h"

enum { MOST_PENDING_BYTES = 64 << 20, LONGEST_KEY = 255 };

/* ---- Refusals ---- */

static const Duty *duty_burdened_by(const Service *service, const Relation *stream) {
    FOR_EACH (each, service->duties) {
        const Duty *duty = *each;
        if (!duty->is_burdened || !duty_reads(duty, stream->name.text)) continue;
        if (duty->outbox && outbox_burden(duty->outbox).is_full) return duty;
        const Input *input;
        for (size_t i = 0; (input = duty_input(duty, i)); i++) {
            const Duty *source = service_duty(service, input->relation);
            if (source && duty_reads(source, stream->name.text) && tap_status(input->tap).is_full) return duty;
        }
    }
    return NULL;
}

bool service_is_congested(const Service *service, const Relation *stream) {
    return duty_burdened_by(service, stream) != NULL;
}

size_t service_unapplied(const Service *service) {
    return service->pending_bytes;
}

size_t service_waiting(const Service *service, const Relation *stream) {
    const Duty *duty = service_duty(service, stream);
    return duty ? duty->waiting : 0;
}

static Duty *running_stream(Context *cx, Service *service, const Relation *stream) {
    TRY(head_prepare(cx, service));
    Duty *duty = service_duty(service, stream);
    if (!duty) FAIL(cx, WEIR_ERROR_QUERY, "stream \"%s\" has been dropped", stream->name.text);
    return channel_check(cx, duty->channel) ? duty : NULL;
}

bool service_admit(Context *cx, WeirConnection *connection, const Relation *stream, const Batch *rows) {
    Service *service = connection->database->service;
    const Duty *duty = running_stream(cx, service, stream);
    TRY(duty);
    if (!rows || rows->count == 0) return true;
    const Duty *burdened = duty_burdened_by(service, stream);
    if (burdened) {
        FAIL_HINT(cx, WEIR_ERROR_MEMORY, (Span){0},
                  "SHOW SINKS and SHOW STREAMS tell what is stuck; push again once it has moved",
                  "\"%s\" takes no rows for now, as too many wait for %s \"%s\"", stream->name.text,
                  object_name(burdened->relation->object), burdened->relation->name.text);
    }
    uint64_t waiting = duty->waiting;
    if (waiting > BATCH_ROWS && waiting * (batch_bytes(rows) / rows->count) > duty->connection->settings.memory / 2) {
        FAIL_HINT(cx, WEIR_ERROR_MEMORY, (Span){0}, "ADVANCE the stream, use a shorter LATENESS, or raise --memory",
                  "\"%s\" takes no rows for now, as %llu wait for its watermark", stream->name.text,
                  (unsigned long long)waiting);
    }
    return true;
}

bool service_check_key(Context *cx, WeirConnection *connection, const Relation *stream, const char *text,
                       const Batch *rows, PushKey *key, bool *is_repeat) {
    Service *service = connection->database->service;
    if (strlen(text) > LONGEST_KEY) FAIL(cx, WEIR_ERROR_USAGE, "an idempotency key has at most %d bytes", LONGEST_KEY);
    Duty *duty = running_stream(cx, service, stream);
    USE_MEMORY(cx, service->memory);
    *key = push_key_make(text, rows);
    TRY(duty && push_keys_find(cx, &duty->keys, key, is_repeat));
    /* The first push may still be on its way to the disk. */
    if (*is_repeat) connection->awaited_frame = log_last_appended(service->log);
    return true;
}

/* ---- Appending ---- */

bool head_append(Context *cx, Service *service, LogRecord *records, size_t count) {
    USE_MEMORY(cx, service->memory);
    AUTO_VEC Bytes bytes = {0};
    Tick now = clock_now();
    for (LogRecord *record = records; record < records + count; record++) {
        size_t before = bytes.count;
        record->now = now;
        TRY(log_record_encode(cx, record, &bytes));
        record->size = MAX(bytes.count - before, record->rows ? record->rows->count * record->rows->width * 8 : 0);
    }
    /* No frame may become durable before its records are listed. */
    LOCKED(&service->post);
    uint64_t frame;
    TRY(vec_reserve(cx, &service->pending, count) && log_append(cx, service->log, bytes.items, bytes.count, &frame));
    for (LogRecord *record = records; record < records + count; record++) {
        record->frame = frame;
        service->pending_bytes += record->size;
        service->pending.items[service->pending.count++] = *record;
        record->rows = NULL;
    }
    return true;
}

static bool add_record(Context *cx, LogRecords *records, LogRecord record, const Batch *rows) {
    TRY(vec_reserve(cx, records, 1));
    if (rows && rows->count) TRY(record.rows = batch_extend(cx, rows, 0));
    records->items[records->count++] = record;
    return true;
}

static bool add_rejects(Context *cx, LogRecords *records, const Duty *duty, Rejects *rejects) {
    if (!rejects || !rejects->is_kept || !rejects->rows) return true;
    AUTO_BATCH Batch *rows = NULL;
    return rejects_take(cx, rejects, &rows) &&
           add_record(cx, records, (LogRecord){.kind = RECORD_REJECTS, .duty = duty ? duty->id : 0}, rows);
}

/* What later pushes are judged by. */
static bool note_move(Context *cx, Duty *duty, const LogRecord *record) {
    live_note(duty->relation->live, record->index, &record->partition);
    return !record->has_key || push_keys_add(cx, &duty->keys, &record->key);
}

bool service_move(Context *cx, WeirConnection *connection, Relation *stream, const Move *move) {
    Service *service = connection->database->service;
    Duty *duty = NULL;
    TRY(stream ? (duty = running_stream(cx, service, stream)) != NULL : head_prepare(cx, service));
    USE_MEMORY(cx, service->memory);
    CLEANUP(log_records_free) LogRecords records = {0};
    if (stream) {
        TRY(live_reserve(cx, stream->live, move->partition));
        LogRecord record = {.kind = RECORD_MOVE,
                            .duty = duty->id,
                            .index = move->partition,
                            .partition = move->after,
                            .marks = live_combine(stream->live, move->partition, &move->after),
                            .has_key = move->key != NULL,
                            .key = move->key ? *move->key : (PushKey){{0, 0}, 0}};
        TRY(add_record(cx, &records, record, move->rows));
    }
    TRY(add_rejects(cx, &records, duty, move->rejects));
    if (records.count == 0) return true;
    if (service->pending_bytes > MOST_PENDING_BYTES) TRY(flow_settle(cx, service));
    TRY(head_append(cx, service, records.items, records.count));
    connection->awaited_frame = records.items[0].frame;
    housekeeper_remind(service, clock_steady() + TICKS_PER_SECOND);
    if (!duty) return true;
    TRY(note_move(cx, duty, &records.items[0]));
    housekeeper_plan_tick(service, duty);
    return true;
}

bool head_reject_delivered(Context *cx, Duty *sink, Rejects *rejects, uint64_t position) {
    Service *service = sink->service;
    CLEANUP(log_records_free) LogRecords records = {0};
    TRY(head_prepare(cx, service) && add_rejects(cx, &records, sink, rejects));
    FOR_EACH (record, records) record->index = position;
    return head_append(cx, service, records.items, records.count) && flow_settle(cx, service);
}

bool head_replay(void *state, Context *cx, uint64_t frame, const char *bytes, size_t size) {
    Service *service = state;
    CLEANUP(log_records_free) LogRecords records = {0};
    TRY(log_records_decode(cx, bytes, size, &records));
    FOR_EACH (record, records) {
        FOR_EACH (duty, service->duties) {
            if (record->kind != RECORD_MOVE || (*duty)->id != record->duty) continue;
            TRY(live_reserve(cx, (*duty)->relation->live, record->index) && note_move(cx, *duty, record));
        }
    }
    flow_apply_frame(service, frame, records.items, records.count);
    return true;
}

/* ---- Tables ---- */

static bool list_differences(Context *cx, Duty *duty, LogRecords *records) {
    USE_MEMORY(cx, duty->connection->memory);
    TRY(following_compare(cx, duty->run));
    for (size_t i = 0; i < duty->run->following.followers.count; i++) {
        Bag *difference = &duty->run->following.followers.items[i]->difference;
        CLEANUP(batches_free) Batches changes = {0};
        TRY(bag_list(cx, difference, &changes));
        bag_free(difference);
        FOR_EACH (rows, changes)
            TRY(add_record(cx, records, (LogRecord){.kind = RECORD_TABLES, .duty = duty->id, .index = i}, *rows));
    }
    return add_rejects(cx, records, duty, &duty->run->rejects);
}

/* A change can only show once a watermark moves, so it is enough to log it before the next thing that is logged. After
 * a crash the tables are compared anew, so their commits need not wait for the log. */
static bool follow_tables(Context *cx, Service *service, Duty *duty) {
    TRY(flow_settle(cx, service));
    LOCKED(&service->flow);
    CLEANUP(log_records_free) LogRecords records = {0};
    if (duty->state != DUTY_RUNNING) return true;
    Tick now = cx->now;
    bool is_listed = list_differences(cx, duty, &records);
    cx->now = now;
    if (!is_listed) duty_fail(duty, &cx->error);
    if (!is_listed || records.count == 0 || head_append(cx, service, records.items, records.count)) return true;
    following_forget(&duty->run->following);
    return false;
}

bool head_prepare(Context *cx, Service *service) {
    TRY(service_is_running(cx, service));
    if (service->fatal.status) {
        cx->error = service->fatal;
        return false;
    }
    if (service->is_unreconciled) TRY(reconcile(cx, service));
    FOR_EACH (duty, service->duties) {
        if ((*duty)->state == DUTY_RUNNING && following_is_stale((*duty)->run)) TRY(follow_tables(cx, service, *duty));
    }
    return true;
}
