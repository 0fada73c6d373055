/* The order of a live stream: its watermark, the rows that wait for it, and the log of ordered rows that queries tap.
 * It reads no clock and never blocks: the caller says what time it is. */
#pragma once

#include "io/order_blocks.h"

typedef struct LiveRules {
    int64_t lateness;
    int64_t idle; /* if has_idle */
    bool has_idle, adjust;
    bool arrival; /* a row's time is the clock's when it comes */
} LiveRules;

/* How far a stream has come. */
typedef struct LiveMarks {
    Tick watermark; /* no later row starts before it */
    Tick newest;    /* the latest start */
    Tick reach;     /* the latest start or stated end */
    Tick arrived;   /* the clock when a row last came */
} LiveMarks;

/* Why a row is bad. */
typedef enum Fault {
    FAULT_NONE,
    FAULT_NULL, /* in a column that is declared NOT NULL */
    FAULT_TIME_FAILS,
    FAULT_NO_TIME,
    FAULT_MIDNIGHT,
    FAULT_END_FAILS,
    FAULT_ENDS_EARLY,
    FAULT_LATE,
    FAULT_FUTURE,
} Fault;

typedef struct Live Live;

/* Its batches have no stamps, and the rows' starts in the column `key`. */
Live *live_new(Context *cx, LiveRules rules, size_t key, Tick now);
Live *live_retain(Live *live);
void live_release(Live *live); /* accepts NULL; it lives on until its taps close */

/* Rows that have just come, in the order they came. */
typedef struct Arrivals {
    size_t count;
    const Tick *times; /* NULL under ARRIVAL */
    const Tick *ends;  /* or NULL */
    Tick now;
    int64_t max_future;
    bool stop_at_fault;
    uint8_t *faults; /* a Fault for each row; a row that has one already is passed over */
    Tick *starts;    /* receives each good row's start, and for a late row the watermark that it is behind */
} Arrivals;

/* Moves a copy of the marks row by row, finds the faults, and changes nothing else. */
LiveMarks live_judge(const Live *live, const Arrivals *arrivals);
/* Takes the good rows, which may be none, and the marks that judging them gave: all or nothing. With `keep`, or when
 * nothing taps the stream, later taps start with these rows too. */
bool live_accept(Context *cx, Live *live, const Batch *rows, LiveMarks marks, bool keep);

bool live_advance(Context *cx, Live *live, Tick watermark);
/* Lets the clock move the watermark, as ARRIVAL, IDLE and the cap ask. Call it only when no row is waiting to be read.
 */
bool live_tick(Context *cx, Live *live, Tick now);
/* How long until live_tick is worth calling again, or TICK_MAX if only a row can change anything. */
int64_t live_patience(const Live *live, Tick now);
bool live_end(Context *cx, Live *live);

typedef struct LiveStatus {
    LiveMarks marks;
    size_t waiting; /* rows ahead of the watermark */
    bool has_ended;
} LiveStatus;
LiveStatus live_status(const Live *live);

/* A cursor over the rows that were kept, and those that become ordered from now on. */
Cursor *live_tap(Context *cx, Live *live, Layout layout);
/* Ends the stream for this tap alone, with the rows that have come so far. */
bool live_tap_end(Context *cx, Cursor *tap);
/* The bytes that are ready and unread. */
size_t live_tap_backlog(const Cursor *tap);
/* Widens `horizon` by what this tap has been given, and clears is_final unless it has ended. */
void live_tap_reach(Cursor *tap, Horizon *horizon);
