/* Rows at or before the watermark are in their final order, and go to the log. The others wait in a few sorted runs,
 * oldest first, each over twice the size of the next, so a row is copied a logarithmic number of times at most. */
#include "io/live.h"

#include "io/order_sort.h"
#include "io/order_spool.h"

enum { MOST_RUNS = 64 };

/* How often the watermark is moved while it follows the clock. */
#define CLOCK_STEP (TICKS_PER_SECOND / 20)

/* The log is a chain that ends in an empty link. A link lives while a tap, or the link before it, points at it. */
typedef struct Link {
    size_t references;
    size_t offset; /* the bytes of all the rows before it */
    Batch *rows;
    struct Link *next;
} Link;

typedef struct Lane {
    Partition state;
    bool is_caught_up;
} Lane;

struct Live {
    size_t references;
    LiveRules rules;
    size_t key;

    Vec(Lane) partitions;
    LiveMarks head;

    LiveMarks marks;
    bool has_ended;
    Part runs[MOST_RUNS]; /* their batches are owned */
    size_t run_count;
    Link *tail;
    Link *kept; /* where a new tap starts, or NULL for the tail */
    struct Tap *taps;
};

static Link *link_retain(Link *link) {
    link->references++;
    return link;
}

static void link_release(Link *link) {
    while (link && --link->references == 0) {
        Link *next = link->next;
        batch_free(link->rows);
        mem_free(link);
        link = next;
    }
}

Live *live_new(Context *cx, LiveRules rules, size_t key, Tick now) {
    Live *live = mem_alloc(cx, sizeof *live);
    TRY(live);
    LiveMarks start = {TICK_MIN, TICK_MIN, TICK_MIN, now};
    *live = (Live){.references = 1, .rules = rules, .key = key, .head = start, .marks = start};
    if (!vec_push(cx, &live->partitions, (Lane){.state.marks = start}) ||
        !(live->tail = mem_zalloc(cx, sizeof(Link)))) {
        live_release(live);
        return NULL;
    }
    live->kept = link_retain(link_retain(live->tail));
    return live;
}

Live *live_retain(Live *live) {
    live->references++;
    return live;
}

void live_release(Live *live) {
    if (!live || --live->references) return;
    for (size_t i = 0; i < live->run_count; i++) batch_free((Batch *)live->runs[i].batch);
    link_release(live->kept);
    link_release(live->tail);
    vec_free(&live->partitions);
    mem_free(live);
}

/* ---- Partitions ---- */

size_t live_partition_count(const Live *live) {
    return live->partitions.count;
}

Partition live_partition(const Live *live, size_t partition) {
    if (partition < live->partitions.count) return live->partitions.items[partition].state;
    return (Partition){.marks = {live->head.watermark, TICK_MIN, TICK_MIN, live->head.arrived}};
}

LiveMarks live_head(const Live *live) {
    return live->head;
}

void live_catch_up(Live *live, size_t partition, bool is_caught_up) {
    if (partition < live->partitions.count) live->partitions.items[partition].is_caught_up = is_caught_up;
}

bool live_reserve(Context *cx, Live *live, size_t partition) {
    return partition < live->partitions.count || vec_reserve(cx, &live->partitions, 1);
}

LiveMarks live_combine(const Live *live, size_t partition, const Partition *after) {
    Tick lowest = after->has_ended ? TICK_MAX : after->marks.watermark;
    for (size_t i = 0; i < live->partitions.count; i++) {
        const Partition *other = &live->partitions.items[i].state;
        if (i != partition && !other->has_ended) lowest = MIN(lowest, other->marks.watermark);
    }
    const LiveMarks *head = &live->head, *marks = &after->marks;
    return (LiveMarks){lowest == TICK_MAX ? head->watermark : MAX(head->watermark, lowest),
                       MAX(head->newest, marks->newest), MAX(head->reach, marks->reach),
                       MAX(head->arrived, marks->arrived)};
}

void live_note(Live *live, size_t partition, const Partition *after) {
    live->head = live_combine(live, partition, after);
    if (partition == live->partitions.count) live->partitions.items[live->partitions.count++] = (Lane){0};
    live->partitions.items[partition].state = *after;
}

/* ---- The watermark ---- */

static Fault judge_row(const LiveRules *rules, const Arrivals *arrivals, size_t row, LiveMarks *marks) {
    Tick end = arrivals->ends ? arrivals->ends[row] : TICK_MAX;
    Tick start = rules->arrival ? MAX(arrivals->now, marks->watermark) : arrivals->times[row];
    if (!rules->arrival && start > tick_add(arrivals->now, arrivals->max_future)) return FAULT_FUTURE;
    if (start < marks->watermark) {
        start = arrivals->starts[row] = marks->watermark;
        if (!rules->adjust || end <= start) return FAULT_LATE;
    }
    arrivals->starts[row] = start;
    marks->newest = MAX(marks->newest, start);
    marks->reach = MAX(marks->reach, end == TICK_MAX ? start : end);
    /* Under ARRIVAL each row has an instant of its own, which is final at once. */
    Tick moved = rules->arrival ? tick_add(start, 1) : tick_add(MIN(marks->newest, arrivals->now), -rules->lateness);
    marks->watermark = MAX(marks->watermark, moved);
    return FAULT_NONE;
}

/* Most batches are in order, on time, and of points; the last row then decides all. */
static bool are_plain(const Live *live, const Arrivals *arrivals, const LiveMarks *marks) {
    size_t count = arrivals->count;
    if (count == 0 || live->rules.arrival || arrivals->ends) return false;
    uint8_t faults = 0;
    for (size_t row = 0; row < count; row++) faults |= arrivals->faults[row];
    const Tick *times = arrivals->times;
    return !faults && times[0] >= MAX(marks->watermark, marks->newest) && times_ascend(times, count) &&
           times[count - 1] <= tick_add(arrivals->now, arrivals->max_future);
}

LiveMarks live_judge(const Live *live, size_t partition, const Arrivals *arrivals) {
    LiveMarks marks = live_partition(live, partition).marks;
    marks.arrived = arrivals->now;
    size_t first = are_plain(live, arrivals, &marks) ? arrivals->count - 1 : 0;
    if (first) memcpy(arrivals->starts, arrivals->times, first * sizeof(Tick));
    for (size_t row = first; row < arrivals->count; row++) {
        if (!arrivals->faults[row]) arrivals->faults[row] = (uint8_t)judge_row(&live->rules, arrivals, row, &marks);
        if (arrivals->faults[row] && arrivals->stop_at_fault) break;
    }
    return marks;
}

static bool may_idle(const Live *live, const Lane *lane) {
    return live->rules.has_idle && (!live->rules.is_brokered || lane->is_caught_up);
}

Tick live_watermark_at(const Live *live, size_t partition, Tick now) {
    const Lane *lane = &live->partitions.items[partition];
    if (live->rules.arrival) return now;
    Tick capped = tick_add(MIN(lane->state.marks.newest, now), -live->rules.lateness);
    bool is_idle = may_idle(live, lane) && now - lane->state.marks.arrived >= live->rules.idle;
    return is_idle ? MAX(capped, now - live->rules.idle) : capped;
}

int64_t live_patience(const Live *live, Tick now) {
    int64_t patience = TICK_MAX;
    FOR_EACH (lane, live->partitions) {
        const LiveMarks *marks = &lane->state.marks;
        if (live->has_ended || lane->state.has_ended) continue;
        if (live->rules.arrival || tick_add(marks->newest, -live->rules.lateness) > marks->watermark) return CLOCK_STEP;
        if (may_idle(live, lane))
            patience = MIN(patience, MAX(tick_add(marks->arrived, live->rules.idle) - now, CLOCK_STEP));
    }
    return patience;
}

/* ---- Ordering ---- */

static size_t rows_due(const Live *live, const Part *run, Tick watermark) {
    return count_before(run->batch->columns[live->key]->ints + run->first, run->count, tick_add(watermark, 1));
}

static bool compact_runs(Context *cx, Live *live) {
    while (live->run_count > 1) {
        Part *pair = &live->runs[live->run_count - 2];
        if (pair[0].count > 2 * pair[1].count && live->run_count < MOST_RUNS) break;
        Batch *merged = parts_merge(cx, pair, 2, live->key);
        TRY(merged);
        batch_free((Batch *)pair[0].batch);
        batch_free((Batch *)pair[1].batch);
        pair[0] = (Part){merged, 0, merged->count};
        live->run_count--;
    }
    return true;
}

static void drop_due(Live *live, Tick watermark) {
    size_t count = 0;
    for (size_t i = 0; i < live->run_count; i++) {
        Part run = live->runs[i];
        size_t due = rows_due(live, &run, watermark);
        if (due == run.count) {
            batch_free((Batch *)run.batch);
        } else {
            live->runs[count++] = (Part){run.batch, run.first + due, run.count - due};
        }
    }
    live->run_count = count;
}

/* Moves the rows at or before `watermark` to the log: all or nothing. */
static bool release_due(Context *cx, Live *live, Tick watermark) {
    Part due[MOST_RUNS];
    size_t count = 0;
    for (size_t i = 0; i < live->run_count; i++) {
        due[count] = live->runs[i];
        due[count].count = rows_due(live, &live->runs[i], watermark);
        count += due[count].count > 0;
    }
    if (count == 0) return true;
    AUTO_FREE Link *tail = mem_zalloc(cx, sizeof *tail);
    TRY(tail);
    Link *filled = live->tail;
    TRY(filled->rows = parts_merge(cx, due, count, live->key));
    tail->offset = filled->offset + batch_bytes(filled->rows);
    filled->next = link_retain(tail);
    live->tail = link_retain(MOVE(tail));
    link_release(filled);
    drop_due(live, watermark);
    return true;
}

static bool take_rows(Context *cx, Live *live, const Batch *rows, LiveMarks marks, bool keep) {
    Batch *sorted = NULL;
    if (rows && rows->count) {
        TRY(compact_runs(cx, live));
        TRY(sorted = parts_merge(cx, &(Part){rows, 0, rows->count}, 1, live->key));
        live->runs[live->run_count++] = (Part){sorted, 0, sorted->count};
    }
    keep = rows ? keep || !live->taps : live->kept != NULL;
    if (keep && !live->kept) live->kept = link_retain(live->tail);
    if (!release_due(cx, live, marks.watermark)) {
        live->run_count -= sorted != NULL;
        batch_free(sorted);
        return false;
    }
    if (!keep) link_release(MOVE(live->kept));
    live->marks = marks;
    return true;
}

bool live_accept(Context *cx, Live *live, const Batch *rows, LiveMarks marks, bool keep) {
    if (take_rows(cx, live, rows, marks, keep)) return true;
    size_t waiting = parts_rows(live->runs, live->run_count);
    if (cx->error.status == WEIR_ERROR_MEMORY && waiting > BATCH_ROWS) {
        error_append(cx, ", while %zu rows wait for the watermark", waiting);
        error_hint(cx, "use a shorter LATENESS, or raise the budget with --memory");
    }
    return false;
}

bool live_end(Context *cx, Live *live) {
    TRY(release_due(cx, live, TICK_MAX));
    live->has_ended = true;
    return true;
}

bool live_waiting(Context *cx, const Live *live, Batch **rows) {
    *rows = NULL;
    return live->run_count == 0 || (*rows = parts_merge(cx, live->runs, live->run_count, live->key));
}

LiveStatus live_status(const Live *live) {
    return (LiveStatus){live->marks, parts_rows(live->runs, live->run_count), live->has_ended};
}

/* ---- Taps ---- */

typedef struct Tap {
    Cursor cursor;
    Live *live;
    struct Tap *next;
    Layout layout;
    Link *link;   /* the next to read */
    Batch *block; /* the rows being dealt out */
    size_t position;
    Tick first;
    /* After live_tap_end: */
    Link *stop;
    Batch *remainder; /* the rows that were still waiting */
    LiveMarks last_marks;
} Tap;

static bool has_link(const Tap *tap, const Link *link) {
    return link != tap->stop && link->rows;
}

static void note_first(Tap *tap) {
    const Batch *rows = has_link(tap, tap->link) ? tap->link->rows : tap->remainder;
    if (rows) tap->first = MIN(tap->first, rows->columns[tap->live->key]->ints[0]);
}

/* Takes the next links, as many as make a batch, so that rows pushed one by one are still processed in columns. */
static bool take_links(Context *cx, Tap *tap) {
    AUTO_VEC Batches taken = {0};
    Link *link = tap->link;
    for (size_t rows = 0; has_link(tap, link); link = link->next) {
        rows += link->rows->count;
        if (taken.count && rows > BATCH_ROWS) break;
        TRY(vec_push(cx, &taken, link->rows));
    }
    tap->block = taken.count == 1 ? batch_extend(cx, taken.items[0], 0) : batch_concat(cx, taken.items, taken.count);
    TRY(tap->block);
    link_retain(link);
    link_release(tap->link);
    tap->link = link;
    return true;
}

static bool tap_refill(Context *cx, Tap *tap) {
    if (tap->block && tap->position < tap->block->count) return true;
    batch_free(MOVE(tap->block));
    tap->position = 0;
    note_first(tap);
    if (has_link(tap, tap->link)) return take_links(cx, tap);
    tap->block = MOVE(tap->remainder);
    return true;
}

static bool tap_next(Cursor *cursor, Context *cx, size_t most, Batch **out, Tick *watermark) {
    Tap *tap = (Tap *)cursor;
    AUTO_BATCH Batch *batch = NULL;
    *out = NULL;
    TRY(tap_refill(cx, tap));
    if (tap->block) {
        size_t count = layout_batch_rows(&tap->layout, tap->block, tap->position, most);
        TRY(batch = layout_slice(cx, &tap->layout, tap->block, tap->position, count));
        tap->position += count;
        TRY(tap_refill(cx, tap));
    }
    if (tap->block) {
        *watermark = tap->block->columns[tap->live->key]->ints[tap->position];
    } else {
        *watermark = tap->stop || tap->live->has_ended ? TICK_MAX : tap->live->marks.watermark;
    }
    *out = MOVE(batch);
    return true;
}

static void tap_close(Cursor *cursor) {
    Tap *tap = (Tap *)cursor;
    batch_free(tap->block);
    batch_free(tap->remainder);
    link_release(tap->link);
    Tap **place = &tap->live->taps;
    while (*place != tap) place = &(*place)->next;
    *place = tap->next;
    live_release(tap->live);
    mem_free(tap);
}

Cursor *live_tap(Context *cx, Live *live, Layout layout) {
    Tap *tap = mem_alloc(cx, sizeof *tap);
    TRY(tap);
    Link *start = link_retain(live->kept ? live->kept : live->tail);
    *tap = (Tap){.cursor = {tap_next, tap_close}, .live = live, .layout = layout, .link = start, .first = TICK_MAX};
    tap->next = live->taps;
    live_retain(live)->taps = tap;
    return &tap->cursor;
}

bool live_tap_end(Context *cx, Cursor *cursor) {
    Tap *tap = (Tap *)cursor;
    const Live *live = tap->live;
    if (tap->stop) return true;
    TRY(live_waiting(cx, live, &tap->remainder));
    tap->stop = live->tail;
    tap->last_marks = live->marks;
    return true;
}

size_t live_tap_backlog(const Cursor *cursor) {
    const Tap *tap = (const Tap *)cursor;
    return (tap->stop ? tap->stop : tap->live->tail)->offset - tap->link->offset;
}

size_t live_backlog(const Live *live) {
    size_t most = 0;
    for (const Tap *tap = live->taps; tap; tap = tap->next) most = MAX(most, live_tap_backlog(&tap->cursor));
    return most;
}

void live_tap_reach(Cursor *cursor, Horizon *horizon) {
    Tap *tap = (Tap *)cursor;
    const LiveMarks *marks = tap->stop ? &tap->last_marks : &tap->live->marks;
    note_first(tap);
    horizon->first = MIN(horizon->first, tap->first);
    horizon->last = MAX(horizon->last, MAX(marks->reach, marks->watermark));
    horizon->is_final &= tap->stop || tap->live->has_ended;
}
