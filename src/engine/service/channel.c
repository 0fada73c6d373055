#include "engine/service/channel.h"

#include "engine/service/backlog.h"
#include "engine/service/locked.h"

enum { SUBSCRIBER_LAG_BYTES = 32 << 20 };

typedef struct Tap {
    Cursor cursor;
    Channel *channel;
    struct Tap *next;
    TapSpec spec;
    Backlog backlog;
    uint64_t most_bytes; /* that may wait for a subscriber */
    bool is_muted, has_fallen_behind, has_rung;
    /* As of tap_catch_up: */
    uint64_t end;
    Tick watermark;
} Tap;

struct Channel {
    _Atomic size_t references;
    pthread_mutex_t lock; /* of its taps too */
    Holding holding;
    Tick watermark;
    Horizon horizon;
    Tap *taps;
    Error failure; /* has no span */
};

Channel *channel_new(Context *cx, Schema schema, bool is_relation, Retention retention) {
    Channel *channel = mem_alloc(cx, sizeof *channel);
    TRY(channel);
    *channel = (Channel){.references = 1,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .watermark = TICK_MIN,
                         .horizon = {TICK_MAX, TICK_MIN, false}};
    if (holding_init(cx, &channel->holding, schema, is_relation, retention)) return channel;
    channel_release(channel);
    return NULL;
}

Channel *channel_retain(Channel *channel) {
    channel->references++;
    return channel;
}

void channel_release(Channel *channel) {
    if (!channel || atomic_fetch_sub(&channel->references, 1) > 1) return;
    holding_free(&channel->holding);
    mem_free(channel);
}

/* ---- Publishing ---- */

static void ring(Tap *tap) {
    if (tap->spec.bell && !tap->has_rung) bell_ring(tap->spec.bell);
    tap->has_rung = true;
}

static void mute(Tap *tap) {
    tap->is_muted = true;
    backlog_clear(&tap->backlog);
}

static bool enqueue(Context *cx, Tap *tap, const Batch *rows) {
    AUTO_BATCH Batch *wanted = batch_project(cx, rows, tap->spec.columns, tap->spec.column_count);
    TRY(wanted);
    if (tap->spec.kind == TAP_TABLE) column_release(MOVE(wanted->time));
    return backlog_add(cx, &tap->backlog, wanted, 0);
}

bool channel_publish(Context *cx, Channel *channel, const Batch *rows) {
    LOCKED(&channel->lock);
    for (Tap *tap = channel->taps; tap; tap = tap->next) {
        if (tap->is_muted) continue;
        TRY(enqueue(cx, tap, rows));
        tap->has_fallen_behind = tap->backlog.bytes > tap->most_bytes;
        if (tap->has_fallen_behind) mute(tap);
        /* A result of many batches is read while it is made. */
        if (tap->has_fallen_behind || rows->count >= BATCH_ROWS / 2) ring(tap);
    }
    return holding_add(cx, &channel->holding, rows);
}

bool channel_reach(Context *cx, Channel *channel, Tick watermark, Horizon horizon) {
    LOCKED(&channel->lock);
    bool has_moved = watermark > channel->watermark || horizon.last > channel->horizon.last;
    channel->watermark = watermark;
    channel->horizon = (Horizon){MIN(horizon.first, channel->horizon.first), horizon.last, horizon.is_final};
    for (Tap *tap = channel->taps; tap; tap = tap->next) {
        if (!tap->is_muted && (has_moved || tap->end != tap->backlog.end)) ring(tap);
        TRY(backlog_tighten(cx, &tap->backlog));
    }
    return holding_reach(cx, &channel->holding, MIN(watermark, tick_after(horizon.last)));
}

void channel_fail(Channel *channel, const Error *error) {
    LOCKED(&channel->lock);
    channel->failure = *error;
    channel->failure.span = (Span){0};
    holding_free(&channel->holding);
    for (Tap *tap = channel->taps; tap; tap = tap->next) ring(tap);
}

static bool is_sound(Context *cx, const Channel *channel) {
    if (channel->failure.status) cx->error = channel->failure;
    return !channel->failure.status;
}

bool channel_check(Context *cx, Channel *channel) {
    LOCKED(&channel->lock);
    return is_sound(cx, channel);
}

bool channel_is_read(Channel *channel) {
    LOCKED(&channel->lock);
    return channel->taps != NULL;
}

Horizon channel_horizon(Channel *channel) {
    LOCKED(&channel->lock);
    return channel->horizon;
}

bool channel_save(Context *cx, Channel *channel, Image *image) {
    LOCKED(&channel->lock);
    const Horizon *horizon = &channel->horizon;
    return IMAGE_PUT(cx, image, channel->watermark, horizon->first, horizon->last, horizon->is_final) &&
           holding_save(cx, &channel->holding, image);
}

bool channel_restore(Context *cx, Channel *channel, ImageReader *reader) {
    LOCKED(&channel->lock);
    int64_t times[4];
    TRY(image_take_numbers(cx, reader, times, 4));
    channel->watermark = times[0];
    channel->horizon = (Horizon){times[1], times[2], times[3] != 0};
    return holding_restore(cx, &channel->holding, reader);
}

/* ---- Taps ---- */

static bool is_finite(const Tap *tap) {
    return tap->spec.kind == TAP_PRESENT || tap->spec.kind == TAP_TABLE;
}

static bool tap_next(Cursor *cursor, Context *cx, size_t most, Batch **out, Tick *watermark) {
    Tap *tap = (Tap *)cursor;
    Backlog *backlog = &tap->backlog;
    LOCKED(&tap->channel->lock);
    (void)most;
    *out = NULL;
    if (tap->has_fallen_behind) {
        FAIL_HINT(cx, WEIR_ERROR_MEMORY, (Span){0}, "read faster and subscribe again, or use a sink, which can wait",
                  "the subscriber has fallen more than %llu MB behind, and was dropped",
                  (unsigned long long)tap->most_bytes >> 20);
    }
    if (backlog->first == backlog->end && !is_finite(tap)) TRY(is_sound(cx, tap->channel));
    *watermark = tap->watermark;
    if (backlog->first >= tap->end) return true;
    const BacklogEntry *entry = backlog_at(cx, backlog, backlog->first);
    AUTO_BATCH Batch *rows = entry ? batch_extend(cx, entry->rows, 0) : NULL;
    TRY(rows && backlog_drop_first(cx, backlog));
    if (backlog->first < tap->end) *watermark = rows->time ? rows->time->ints[rows->count - 1] : TICK_MIN;
    *out = MOVE(rows);
    return true;
}

static void tap_close(Cursor *cursor) {
    Tap *tap = (Tap *)cursor;
    {
        LOCKED(&tap->channel->lock);
        Tap **place = &tap->channel->taps;
        while (*place && *place != tap) place = &(*place)->next;
        if (*place) *place = tap->next;
    }
    backlog_clear(&tap->backlog);
    channel_release(tap->channel);
    mem_free(tap);
}

static bool attach(Context *cx, Channel *channel, Tap *tap) {
    LOCKED(&channel->lock);
    CLEANUP(batches_free) Batches present = {0};
    TRY(is_sound(cx, channel));
    bool wants_present = is_finite(tap) || (channel->holding.is_relation && tap->spec.kind != TAP_RESTORED);
    if (wants_present) TRY(holding_list(cx, &channel->holding, !is_finite(tap), &present));
    FOR_EACH (rows, present) TRY(enqueue(cx, tap, *rows));
    if (tap->spec.kind == TAP_SUBSCRIBER)
        tap->most_bytes = tap->backlog.bytes + MIN(memory_budget(cx->memory) / 8, (size_t)SUBSCRIBER_LAG_BYTES);
    if (is_finite(tap)) {
        tap->end = tap->backlog.end;
        tap->watermark = TICK_MAX;
    } else {
        tap->next = channel->taps;
        channel->taps = tap;
    }
    return true;
}

Cursor *channel_tap(Context *cx, Channel *channel, TapSpec spec) {
    Tap *tap = mem_alloc(cx, sizeof *tap);
    TRY(tap);
    *tap = (Tap){.cursor = {tap_next, tap_close},
                 .channel = channel_retain(channel),
                 .spec = spec,
                 .backlog.folder = spec.spill_folder,
                 .most_bytes = UINT64_MAX,
                 .watermark = TICK_MIN};
    if (attach(cx, channel, tap)) return &tap->cursor;
    tap_close(&tap->cursor);
    return NULL;
}

bool tap_append(Context *cx, Cursor *cursor, Channel *other) {
    return attach(cx, other, (Tap *)cursor);
}

void tap_catch_up(Cursor *cursor, Horizon *horizon) {
    Tap *tap = (Tap *)cursor;
    const Channel *channel = tap->channel;
    LOCKED(&tap->channel->lock);
    horizon->first = MIN(horizon->first, channel->horizon.first);
    horizon->last = MAX(horizon->last, channel->horizon.last);
    if (is_finite(tap)) return;
    horizon->is_final &= channel->horizon.is_final;
    tap->end = tap->backlog.end;
    tap->watermark = channel->watermark;
    tap->has_rung = false;
}

void tap_mute(Cursor *cursor) {
    Tap *tap = (Tap *)cursor;
    LOCKED(&tap->channel->lock);
    mute(tap);
}

TapStatus tap_status(Cursor *cursor) {
    const Tap *tap = (Tap *)cursor;
    LOCKED(&tap->channel->lock);
    return (TapStatus){tap->backlog.rows, tap->backlog.bytes, backlog_is_full(&tap->backlog)};
}

bool tap_save(Context *cx, Cursor *cursor, Image *image) {
    const Tap *tap = (Tap *)cursor;
    LOCKED(&tap->channel->lock);
    return backlog_save(cx, &tap->backlog, image);
}

bool tap_restore(Context *cx, Cursor *cursor, ImageReader *reader) {
    Tap *tap = (Tap *)cursor;
    LOCKED(&tap->channel->lock);
    return backlog_restore(cx, &tap->backlog, reader);
}
