/* The order of a live stream: its watermark, the rows that wait for it, and the log of ordered rows that queries tap.
 * It reads no clock and never blocks: the caller says what time it is.
 *
 * Rows are judged against their partition, which live_note moves, and reach the taps through live_accept. The two
 * share no state, so a server can put its log between them, and call them under different locks. */
#pragma once

#include "io/order_blocks.h"

typedef struct LiveRules {
    int64_t lateness;
    int64_t idle; /* if has_idle */
    bool has_idle, adjust;
    bool arrival;     /* a row's time is the clock's when it comes */
    bool is_brokered; /* IDLE counts only for a partition that has caught up */
} LiveRules;

/* How far a stream has come. */
typedef struct LiveMarks {
    Tick watermark; /* no later row starts before it */
    Tick newest;    /* the latest start */
    Tick reach;     /* the latest start or stated end */
    Tick arrived;   /* the clock when a row last came */
} LiveMarks;

/* Where a broker's partition is read next. */
typedef struct Bookmark {
    int64_t offset;
    uint64_t seal; /* tells a topic from a later one of its name */
    bool is_set;
} Bookmark;

typedef struct Partition {
    LiveMarks marks;
    Bookmark bookmark;
    bool has_ended;
} Partition;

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

size_t live_partition_count(const Live *live);
/* One that is not there yet starts at the stream's watermark. */
Partition live_partition(const Live *live, size_t partition);
/* The marks of all partitions together, as they have been noted. */
LiveMarks live_head(const Live *live);
/* Says that a broker has no more rows for now, or that it may have. */
void live_catch_up(Live *live, size_t partition, bool is_caught_up);

/* Moves a copy of the partition's marks row by row, finds the faults, and changes nothing else. */
LiveMarks live_judge(const Live *live, size_t partition, const Arrivals *arrivals);
/* Where the clock puts the partition's watermark, as ARRIVAL, IDLE and the cap ask. */
Tick live_watermark_at(const Live *live, size_t partition, Tick now);
/* How long until that is worth asking again, or TICK_MAX if only a row can change anything. */
int64_t live_patience(const Live *live, Tick now);

/* Makes room for live_note, which then cannot fail. `partition` is at most the count. */
bool live_reserve(Context *cx, Live *live, size_t partition);
/* What the head would be after live_note. */
LiveMarks live_combine(const Live *live, size_t partition, const Partition *after);
void live_note(Live *live, size_t partition, const Partition *after);
/* Takes good rows, or NULL, and the head that they lead to: all or nothing. With `keep`, or when nothing taps the
 * stream, later taps start with these rows too. */
bool live_accept(Context *cx, Live *live, const Batch *rows, LiveMarks marks, bool keep);
bool live_end(Context *cx, Live *live);

/* Sets *rows to those that wait for the watermark, in order, or to NULL. */
bool live_waiting(Context *cx, const Live *live, Batch **rows);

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
/* The bytes that are ready and unread: by this tap, and by the one that lags most. */
size_t live_tap_backlog(const Cursor *tap);
size_t live_backlog(const Live *live);
/* Widens `horizon` by what this tap has been given, and clears is_final unless it has ended. */
void live_tap_reach(Cursor *tap, Horizon *horizon);
