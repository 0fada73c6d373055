/* When rows end. Ends that come in order wait in a queue, and only the others need the heap. */
#pragma once

#include "exec/state/time_heap.h"
#include "expr/aggregate.h"

typedef struct Expiry {
    Held *ring; /* the queue: `count` entries from `head` on, by time */
    size_t head, count, capacity;
    TimeHeap heap;
    HeldRows due;
} Expiry;

/* What happens to stored rows, in time order: STEP_REMOVE before STEP_ADD within an instant. */
typedef struct Schedule {
    Step *steps;
    Tick *times;
    size_t count;
} Schedule;

void expiry_free(Expiry *expiry);
bool expiry_push(Context *cx, Expiry *expiry, Held entry);

/* A time before which about `most` entries are due, and at least one; TICK_MAX if that is all of them. */
Tick expiry_reach(const Expiry *expiry, size_t most);
/* Removes the entries before `limit`, and lists them by time. The list is valid until the next call. */
bool expiry_take(Context *cx, Expiry *expiry, Tick limit, const Held **due, size_t *count);

/* Rows that start at `times`, and end at `ends` or, where that is NULL, after `duration`. */
typedef struct Arrivals {
    const Tick *times, *ends;
    int64_t duration;
    const Slot *slots;
    const Row *rows;
    size_t count;
} Arrivals;

bool expiry_push_arrivals(Context *cx, Expiry *expiry, const Arrivals *arrivals);

/* Appends every entry to `rows`, in an order that expiry_push keeps. */
bool expiry_list(Context *cx, const Expiry *expiry, HeldRows *rows);
bool expiry_save(Context *cx, const Expiry *expiry, Saved *saved, const KeyTable *keys, const RowStore *store);
/* Also lists the entries in `rows`. */
bool expiry_restore(Context *cx, Expiry *expiry, Saved *saved, KeyTable *keys, RowStore *store, HeldRows *rows);

/* Empties it, with room for `most` steps. */
bool schedule_reset(Context *cx, Schedule *schedule, size_t most);
/* Replaces it with a removal for each row that is due, and a step with `actions` for each arrival. */
bool schedule_merge(Context *cx, Schedule *schedule, const Held *due, size_t due_count, const Arrivals *arrivals,
                    uint32_t actions);
void schedule_free(Schedule *schedule);

static inline void schedule_add(Schedule *schedule, Tick time, Step step) {
    schedule->times[schedule->count] = time;
    schedule->steps[schedule->count++] = step;
}
