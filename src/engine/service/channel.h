/* The rows of a running stream or view, on their way to its readers. Each reader has a tap, in which rows wait for
 * it. Any thread may call these. */
#pragma once

#include "engine/connection.h"
#include "engine/service/holding.h"

typedef struct Channel Channel;

Channel *channel_new(Context *cx, Schema schema, bool is_relation, Retention retention);
Channel *channel_retain(Channel *channel);
void channel_release(Channel *channel); /* accepts NULL */

/* The rows have stamps, and are in time order. */
bool channel_publish(Context *cx, Channel *channel, const Batch *rows);
bool channel_reach(Context *cx, Channel *channel, Tick watermark, Horizon horizon);
/* Frees what it has. Its readers fail with this once they have read what waits for them. */
void channel_fail(Channel *channel, const Error *error);
/* Fails as its readers would. */
bool channel_check(Context *cx, Channel *channel);
/* Whether it has taps. */
bool channel_is_read(Channel *channel);
Horizon channel_horizon(Channel *channel);

bool channel_save(Context *cx, Channel *channel, Image *image);
bool channel_restore(Context *cx, Channel *channel, ImageReader *reader);

/* ---- Taps. Their batches have at most 2 * BATCH_ROWS rows, however few are asked for. ---- */

typedef enum TapKind {
    TAP_PRESENT,    /* the rows that it has now, and then the end */
    TAP_TABLE,      /* the same, with no stamps */
    TAP_SUBSCRIBER, /* a relation's present rows, then all that comes; it is dropped if it falls too far behind */
    TAP_DUTY,       /* the same, but it waits on the disk */
    TAP_RESTORED,   /* the same, with no present rows */
} TapKind;

typedef struct TapSpec {
    TapKind kind;
    const size_t *columns; /* they outlive the tap, as do the other two */
    size_t column_count;
    const char *spill_folder;
    const Bell *bell; /* or NULL; it is rung when there is news */
} TapSpec;

Cursor *channel_tap(Context *cx, Channel *channel, TapSpec spec);
/* Adds the rows that another channel of the same columns has now to a TAP_TABLE. */
bool tap_append(Context *cx, Cursor *cursor, Channel *other);
/* Lets the tap give what has come so far, and widens `horizon` by that. */
void tap_catch_up(Cursor *cursor, Horizon *horizon);
/* No more rows wait in it. */
void tap_mute(Cursor *cursor);

typedef struct TapStatus {
    uint64_t rows, bytes;
    bool is_full;
} TapStatus;
TapStatus tap_status(Cursor *cursor);

bool tap_save(Context *cx, Cursor *cursor, Image *image);
bool tap_restore(Context *cx, Cursor *cursor, ImageReader *reader);
