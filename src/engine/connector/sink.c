/* The way out: an outbox's parcels become messages. A run fills an outbox of its own, and waits while that is full. */
#include "engine/connector/link.h"
#include "engine/push/push.h"
#include "io/cell.h"

enum { RUN_OUTBOX_BYTES = 8 << 20, PROGRESS_MS = 100 };

bool link_prepare_sink(Context *cx, WeirLink *link, Outbox *outbox) {
    const Endpoint *endpoint = &link->endpoint;
    link->outbox = outbox;
    Schema schema = outbox_schema(outbox);
    EncoderSpec spec = {schema, endpoint->format, endpoint->key ? schema_find(schema, endpoint->key) : -1,
                        endpoint->rows_per_message, endpoint->connector->wants_ids};
    return (link->encoder = encoder_new(cx, &spec)) != NULL;
}

/* ---- What a connector calls ---- */

bool weir_link_next(WeirLink *link, int timeout_ms, WeirParcel *parcel) {
    Context *cx = &link->cx;
    Parcel next;
    *parcel = (WeirParcel){0};
    bool winds_down = link->is_retired;
    TRY(!weir_link_is_stopping(link));
    /* A closed outbox would not wait, and its link is about to be stopped. */
    if (outbox_is_closed(link->outbox)) return poll(NULL, 0, PROGRESS_MS) >= 0;
    if (!outbox_next(cx, link->outbox, winds_down ? 0 : timeout_ms, &next)) return link_trip(link, cx);
    AUTO_BATCH Batch *rows = next.rows;
    if (!rows && winds_down && link->delivered >= link->position) link->stop_at = 0;
    if (!rows) return !weir_link_is_stopping(link);
    *parcel = (WeirParcel){.position = next.position, .is_last = next.is_last};
    link->position = next.position;
    return encoder_run(cx, link->encoder, rows, next.part == 0, parcel) || link_trip(link, cx);
}

void weir_link_rewind(WeirLink *link) {
    outbox_rewind(link->outbox);
}

bool weir_link_delivered(WeirLink *link, uint64_t position) {
    if (link->ready_since) link_progress(link);
    if (position <= link->delivered) return true;
    if (!outbox_delivered(&link->cx, link->outbox, position)) return link_trip(link, &link->cx);
    link->delivered = position;
    if (!link->endpoint.facts.is_served) bell_ring(&link->news);
    return true;
}

static bool keep_refused(Context *cx, WeirLink *link, const RowPlace *place, const char *reason) {
    CLEANUP(rejects_forget) Rejects rejects = rejects_of(link->handle.connection);
    return rejects_add(&rejects, cx, place, reason) && push_rejects(cx, link->handle.connection, &rejects);
}

bool weir_link_reject(WeirLink *link, const WeirMessage *message, const char *reason) {
    RowPlace place = {.file = link->endpoint.label, .text = message->data, .length = message->size};
    if (link->endpoint.facts.is_served)
        return LINK_CALL(link, keep_refused(cx, link, &place, reason)) && weir_link_sync(link);
    if (!rejects_wanted(&link->refused)) {
        error_set(&link->cx, WEIR_ERROR_DATA, (Span){0}, "--rejects FILE keeps such rows and goes on", "%s: %s", reason,
                  excerpt(message->data, message->size).text);
        return link_trip(link, &link->cx);
    }
    pthread_mutex_lock(&link->lock);
    bool is_kept = rejects_add(&link->refused, &link->cx, &place, reason);
    pthread_mutex_unlock(&link->lock);
    return is_kept || link_trip(link, &link->cx);
}

/* ---- The sink of a run ---- */

typedef struct UrlOutlet {
    Outlet outlet;
    WeirConnection *connection;
    const AstStatement *sink;
    WeirLink *link;
    uint64_t position;
} UrlOutlet;

static bool url_open(Outlet *outlet, Context *cx, Schema schema, bool is_live) {
    (void)is_live;
    UrlOutlet *self = (UrlOutlet *)outlet;
    WeirLink *link = link_new(cx, self->connection, random_id());
    TRY(link);
    Outbox *outbox = NULL;
    if (!endpoint_read(cx, self->connection, self->sink, link) || !(outbox = outbox_new(cx, link->id, schema, NULL)) ||
        !link_prepare_sink(cx, link, outbox)) {
        handle_free(&link->handle);
        return false;
    }
    TRY(link_launch(cx, link));
    self->link = link;
    outlet->alarm = &link->news;
    return true;
}

static bool hear_news(Context *cx, WeirLink *link) {
    bell_silence(&link->news);
    pthread_mutex_lock(&link->lock);
    bool is_written = !link->refused.rows || rejects_write(cx, &link->refused);
    pthread_mutex_unlock(&link->lock);
    return is_written && link_is_sound(cx, link);
}

/* It keeps the lock, as a write to a full pipe does, so that the run's inputs wait too. */
static bool await_deliveries(Context *cx, const UrlOutlet *self, uint64_t bytes_left) {
    for (;;) {
        Burden burden = outbox_burden(self->link->outbox);
        TRY(hear_news(cx, self->link));
        if (burden.rows == 0 || (bytes_left && burden.bytes <= bytes_left)) return true;
        TRY(connection_progress(cx, self->connection, "waiting", -1, 0));
        poll(&(struct pollfd){.fd = link_descriptor(self->link), .events = POLLIN}, 1, PROGRESS_MS);
    }
}

static bool url_write(Outlet *outlet, Context *cx, const Batch *batch) {
    UrlOutlet *self = (UrlOutlet *)outlet;
    TRY(await_deliveries(cx, self, RUN_OUTBOX_BYTES) && outbox_add(cx, self->link->outbox, batch, ++self->position));
    outbox_seal(self->link->outbox);
    return true;
}

static bool url_reach(Outlet *outlet, Context *cx, OutletStage stage) {
    return await_deliveries(cx, (UrlOutlet *)outlet, stage == OUTLET_FLUSH ? UINT64_MAX : 0);
}

static void url_close(Outlet *outlet) {
    UrlOutlet *self = (UrlOutlet *)outlet;
    if (self->link && outbox_burden(self->link->outbox).rows) {
        link_wind_down(self->link);
    } else {
        link_stop(self->link, true);
    }
    mem_free(self);
}

Outlet *outlet_to_url(Context *cx, WeirConnection *connection, const AstStatement *sink) {
    UrlOutlet *self = mem_alloc(cx, sizeof *self);
    TRY(self);
    *self = (UrlOutlet){
        .outlet = {url_open, url_write, url_reach, url_close, NULL}, .connection = connection, .sink = sink};
    return &self->outlet;
}
