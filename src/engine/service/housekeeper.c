/* The thread that does what no caller asks for: it lets the clock move streams, delivers to files and tables, and
 * writes checkpoints. It sleeps for as long as none of that is due. */
#include "engine/push/push.h"
#include "engine/service/state.h"

enum { LEAST_LOG_BYTES = 256 << 10, CHECKPOINT_SHARE = 10 };

#define RETRY_DELAY TICKS_PER_SECOND
#define TRIM_GAP (5 * TICKS_PER_SECOND)
#define LONGEST_TICK TICKS_PER_SECOND
#define LONGEST_CHECKPOINT_GAP (60 * TICKS_PER_SECOND)

void housekeeper_remind(Service *service, Tick due) {
    if (due >= service->housekeeper_due) return;
    LOCKED(&service->post);
    service->housekeeper_due = MIN(service->housekeeper_due, due);
    pthread_cond_signal(&service->housekeeper_wake);
}

/* Each tick costs an fsync, so they come less often as a stream stays quiet. A broker's IDLE may begin to count at any
 * time. */
void housekeeper_plan_tick(Service *service, Duty *duty) {
    const Relation *stream = duty->relation;
    Tick now = clock_now();
    int64_t patience = live_patience(stream->live, now);
    if (stream->clauses.has_idle) patience = MIN(patience, LONGEST_TICK);
    if (patience == TICK_MAX) return;
    patience = MAX(patience, MIN((now - live_head(stream->live).arrived) / 16, LONGEST_TICK));
    duty->tick_due = MIN(duty->tick_due, clock_steady() + patience);
    housekeeper_remind(service, duty->tick_due);
}

static bool tick_streams(Context *cx, Service *service) {
    TRY(head_prepare(cx, service));
    FOR_EACH (each, service->duties) {
        Duty *duty = *each;
        Relation *stream = duty->relation;
        if (!stream->live || duty->state != DUTY_RUNNING) continue;
        bool is_due = duty->tick_due <= clock_steady();
        if (is_due) duty->tick_due = TICK_MAX;
        /* With no row and no reader, nothing can tell where the watermark is. */
        if (live_head(stream->live).newest == TICK_MIN && !channel_is_read(duty->channel)) continue;
        if (is_due) TRY(push_tick(cx, service->connection, stream));
        housekeeper_plan_tick(service, duty);
    }
    return true;
}

/* Replay stays about as short as restoring, and checkpoints take a small share of the time. A member's output
 * waits for them. */
static Tick checkpoint_due(const Service *service) {
    uint64_t bytes = log_bytes(service->log);
    Tick rest = MAX(TICKS_PER_SECOND, CHECKPOINT_SHARE * service->checkpoint_took);
    bool has_news = bytes || log_last_appended(service->log) > log_last_durable(service->log);
    if (service->wants_checkpoint || (service->share && has_news) ||
        bytes >= MAX(LEAST_LOG_BYTES, service->checkpoint_bytes / 4))
        return service->checkpoint_ended + rest;
    return bytes || service->has_saved_parcels ? service->checkpoint_ended + MAX(rest, LONGEST_CHECKPOINT_GAP)
                                               : TICK_MAX;
}

static bool keep(Context *cx, Service *service) {
    if (checkpoint_due(service) <= clock_steady()) (void)flow_catch_up(service, service->connection);
    if (!service->is_unreconciled && !sinks_deliver(service, 0))
        housekeeper_remind(service, clock_steady() + RETRY_DELAY);
    /* On a full disk, a checkpoint is what makes room for the rest. */
    if (!service->is_unreconciled && checkpoint_due(service) <= clock_steady())
        TRY(checkpoint_write(cx, service, true));
    housekeeper_remind(service, checkpoint_due(service));
    TRY(tick_streams(cx, service));
    /* A caller that put off its wait may never come back for it. */
    service->connection->awaited_frame = log_last_appended(service->log);
    return true;
}

static bool await_due(Service *service) {
    LOCKED(&service->post);
    while (!service->is_stopping && service->housekeeper_due > clock_steady())
        (void)wait_until(&service->housekeeper_wake, &service->post, service->housekeeper_due);
    service->housekeeper_due = TICK_MAX;
    return !service->is_stopping;
}

void service_note_work(const WeirConnection *connection) {
    Service *service = service_of(connection);
    if (service && connection != service->connection) housekeeper_remind(service, clock_steady() + TRIM_GAP);
}

/* Freed memory is kept for reuse, but not for long. The last work is followed by one more look around. */
static void trim_memory(Service *service, Tick *due) {
    if (clock_steady() < *due) {
        housekeeper_remind(service, *due);
    } else {
        memory_trim(service->memory);
        *due = clock_steady() + TRIM_GAP;
    }
}

void *housekeeper_main(void *state) {
    Service *service = state;
    WeirError error;
    WeirStatus told = WEIR_OK;
    for (Tick trim_due = 0; await_due(service);) {
        WeirStatus status = CALL(service->connection, &error, keep(cx, service));
        trim_memory(service, &trim_due);
        if (status && status != told) service_log(service, "%s", error.message);
        if (status) housekeeper_remind(service, clock_steady() + RETRY_DELAY);
        told = status;
    }
    return NULL;
}
