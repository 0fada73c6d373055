/* The way out of the log: frames that are on the disk take effect, in order. */
#include "engine/service/state.h"

enum {
    /* A frame's writer applies this little itself, which is quicker than waking the runner. Any caller applies this
       much, which holds it back. */
    FEW_BYTES = 32 << 10,
    MANY_BYTES = 16 << 20,
    REJECTS_A_BATCH = 64,
};

/* How long the rows of a sink gather before they go to its file or table. */
#define DELIVERY_DELAY (TICKS_PER_SECOND / 50)

static Duty *duty_with_id(const Service *service, uint64_t id) {
    FOR_EACH (duty, service->duties) {
        if ((*duty)->id == id) return *duty;
    }
    return NULL;
}

/* ---- Rejects ---- */

static bool keep_rejects(Context *cx, Service *service, Duty *duty, const Batch *rows) {
    USE_MEMORY(cx, service->memory);
    AUTO_BATCH Batch *stamped = batch_new(cx, rows->width + 1, rows->count);
    TRY(stamped &&
        (stamped->time = column_repeat(cx, TYPE(TIMESTAMP), &(Value){.integer = service->now}, rows->count)));
    stamped->columns[0] = column_retain(stamped->time);
    for (size_t i = 0; i < rows->width; i++) stamped->columns[i + 1] = column_retain(rows->columns[i]);
    if (duty) duty->rejects += rows->count;
    /* The oldest go a batch at a time. */
    for (size_t first = 0; first < rows->count; first += REJECTS_A_BATCH) {
        AUTO_BATCH Batch *some = batch_slice(cx, stamped, first, MIN(rows->count - first, (size_t)REJECTS_A_BATCH));
        TRY(some && channel_publish(cx, service->rejects, some));
    }
    return channel_reach(cx, service->rejects, TICK_MIN, channel_horizon(service->rejects));
}

bool flow_reject(Context *cx, Duty *duty, Rejects *rejects) {
    AUTO_BATCH Batch *rows = NULL;
    return !rejects->rows || (rejects_take(cx, rejects, &rows) && keep_rejects(cx, duty->service, duty, rows));
}

/* ---- Frames ---- */

static bool apply_record(Context *cx, Service *service, Duty *duty, const LogRecord *record) {
    if (record->kind == RECORD_REJECTS) {
        if (duty && record->index) duty->rejected = record->index;
        return keep_rejects(cx, service, duty, record->rows);
    }
    if (!duty || duty->state != DUTY_RUNNING) return true;
    if (record->kind == RECORD_TABLES) {
        USE_MEMORY(cx, duty->connection->memory);
        return follower_apply(cx, duty->run->following.followers.items[record->index], record->rows);
    }
    Live *live = duty->relation->live;
    TRY(live_accept(cx, live, record->rows, record->marks, false));
    duty->rows += record->rows ? record->rows->count : 0;
    duty->waiting = live_status(live).waiting;
    return true;
}

void flow_apply_frame(Service *service, uint64_t frame, const LogRecord *records, size_t count) {
    Context cx;
    cx.memory = service->memory;
    cx.arena = NULL;
    service->applied = frame;
    for (const LogRecord *record = records; record < records + count; record++) {
        Duty *duty = duty_with_id(service, record->duty);
        service->now = MAX(service->now, record->now);
        if (!apply_record(&cx, service, duty, record) && duty) duty_fail(duty, &cx.error);
    }
    FOR_EACH (each, service->duties) {
        Duty *duty = *each;
        duty_drain(duty);
        if (duty->outbox && !service->share && outbox_seal(duty->outbox) && sink_is_local(duty))
            housekeeper_remind(service, clock_steady() + DELIVERY_DELAY);
    }
}

/* Moves the records of the next frame, if that is at most `last`, to `taken`, whose room is kept. */
static void take_frame(Service *service, uint64_t last, LogRecords *taken) {
    LOCKED(&service->post);
    LogRecords *pending = &service->pending;
    const LogRecord *first = pending->items + service->pending_head;
    size_t count = 0, left = pending->count - service->pending_head;
    while (count < left && first[count].frame == first->frame && first->frame <= last) count++;
    Context cx = {.memory = service->memory};
    if (count == 0 || !vec_reserve(&cx, taken, count)) return;
    memcpy(taken->items, first, count * sizeof *first);
    taken->count = count;
    service->pending_head += count;
    if (service->pending_head <= pending->count / 2) return;
    pending->count -= service->pending_head;
    memmove(pending->items, pending->items + service->pending_head, pending->count * sizeof *first);
    service->pending_head = 0;
}

void flow_apply_up_to(Service *service, uint64_t frame) {
    AUTO_VEC LogRecords records = {0};
    while (service->applied < frame) {
        records.count = 0;
        take_frame(service, frame, &records);
        if (records.count == 0) break;
        flow_apply_frame(service, records.items[0].frame, records.items, records.count);
        FOR_EACH (record, records) {
            service->pending_bytes -= record->size;
            batch_free(record->rows);
        }
    }
}

bool flow_settle(Context *cx, Service *service) {
    uint64_t frame = log_last_appended(service->log);
    TRY(log_sync(cx, service->log, frame, &(bool){0}));
    LOCKED(&service->flow);
    flow_apply_up_to(service, frame);
    if (service->applied < frame) FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    return true;
}

/* ---- Who applies them ---- */

uint64_t flow_catch_up(Service *service, WeirConnection *connection) {
    uint64_t frame = log_last_durable(service->log);
    if (service->applied >= frame && pthread_mutex_trylock(&service->flow) == 0) {
        pthread_mutex_unlock(&service->flow);
        return frame;
    }
    connection_let_go(connection);
    pthread_mutex_lock(&service->flow);
    flow_apply_up_to(service, frame);
    pthread_mutex_unlock(&service->flow);
    connection_take_back(connection);
    return frame;
}

bool service_await(Context *cx, Service *service, uint64_t frame) {
    bool has_written;
    TRY(log_sync(cx, service->log, frame, &has_written));
    size_t bytes = service->pending_bytes;
    if (service->applied >= frame || (!has_written && bytes <= MANY_BYTES)) return true;
    bool applies = bytes > MANY_BYTES ? pthread_mutex_lock(&service->flow) == 0
                                      : bytes < FEW_BYTES && pthread_mutex_trylock(&service->flow) == 0;
    if (applies) {
        flow_apply_up_to(service, frame);
        pthread_mutex_unlock(&service->flow);
    } else {
        LOCKED(&service->post);
        pthread_cond_signal(&service->runner_wake);
    }
    return true;
}

static bool await_frames(Service *service) {
    LOCKED(&service->post);
    while (!service->is_stopping && service->applied >= log_last_durable(service->log))
        pthread_cond_wait(&service->runner_wake, &service->post);
    return !service->is_stopping;
}

void *runner_main(void *state) {
    Service *service = state;
    while (await_frames(service)) {
        LOCKED(&service->flow);
        flow_apply_up_to(service, log_last_durable(service->log));
        housekeeper_remind(service, clock_steady() + TICKS_PER_SECOND);
    }
    return NULL;
}
