#include "exec/state/expiry.h"

#include "column/merge.h"

void expiry_free(Expiry *expiry) {
    mem_free(expiry->ring);
    time_heap_free(&expiry->heap);
    vec_free(&expiry->due);
}

static Held *queued(const Expiry *expiry, size_t index) {
    size_t at = expiry->head + index;
    return &expiry->ring[at < expiry->capacity ? at : at - expiry->capacity];
}

static Tick queued_time(const Expiry *expiry, size_t index) {
    return index < expiry->count ? queued(expiry, index)->time : TICK_MAX;
}

/* How many of `count` places from `index` on come before the ring wraps. */
static size_t unbroken(const Expiry *expiry, size_t index, size_t count) {
    return MIN(count, (size_t)(expiry->ring + expiry->capacity - queued(expiry, index)));
}

static void copy_queued(const Expiry *expiry, size_t count, Held *to) {
    if (count == 0) return;
    size_t first = unbroken(expiry, 0, count);
    memcpy(to, queued(expiry, 0), first * sizeof *to);
    memcpy(to + first, expiry->ring, (count - first) * sizeof *to);
}

static void drop_queued(Expiry *expiry, size_t count) {
    if (count) expiry->head = (size_t)(queued(expiry, count) - expiry->ring);
    expiry->count -= count;
}

static bool queue_reserve(Context *cx, Expiry *expiry, size_t more) {
    if (expiry->count + more <= expiry->capacity) return true;
    size_t capacity = (expiry->count + more) * 3 / 2 + 8;
    Held *ring = mem_resize(cx, expiry->ring, capacity * sizeof *ring);
    TRY(ring);
    expiry->ring = ring;
    if (expiry->head + expiry->count > expiry->capacity) {
        size_t older = expiry->capacity - expiry->head;
        memmove(ring + capacity - older, ring + expiry->head, older * sizeof *ring);
        expiry->head = capacity - older;
    }
    expiry->capacity = capacity;
    return true;
}

static bool queue_accepts(const Expiry *expiry, Tick time) {
    return expiry->count == 0 || queued_time(expiry, expiry->count - 1) <= time;
}

bool expiry_push(Context *cx, Expiry *expiry, Held entry) {
    if (queue_accepts(expiry, entry.time)) {
        TRY(queue_reserve(cx, expiry, 1));
        *queued(expiry, expiry->count++) = entry;
        return true;
    }
    return time_heap_push(cx, &expiry->heap, entry);
}

Tick expiry_reach(const Expiry *expiry, size_t most) {
    Tick in_queue = queued_time(expiry, most), in_heap = time_heap_reach(&expiry->heap, most);
    return tick_after(MIN(in_queue, in_heap));
}

bool expiry_take(Context *cx, Expiry *expiry, Tick limit, const Held **due, size_t *count) {
    expiry->due.count = 0;
    if (time_heap_next(&expiry->heap) >= limit) {
        /* Reading one entry of each cache line, in order, also fetches them for the caller. */
        size_t found = 0;
        while (queued_time(expiry, found + 3) < limit) found += 4;
        while (queued_time(expiry, found) < limit) found++;
        bool wraps = found && unbroken(expiry, 0, found) < found;
        if (wraps) {
            TRY(vec_reserve(cx, &expiry->due, found));
            copy_queued(expiry, found, expiry->due.items);
        }
        *due = wraps ? expiry->due.items : found ? queued(expiry, 0) : NULL;
        *count = found;
        drop_queued(expiry, found);
        return true;
    }
    for (;;) {
        Tick next = time_heap_next(&expiry->heap);
        for (; queued_time(expiry, 0) < MIN(limit, tick_after(next)); drop_queued(expiry, 1))
            TRY(vec_push(cx, &expiry->due, *queued(expiry, 0)));
        if (next >= limit) break;
        TRY(time_heap_take(cx, &expiry->heap, &expiry->due));
    }
    *due = expiry->due.items;
    *count = expiry->due.count;
    return true;
}

bool expiry_push_arrivals(Context *cx, Expiry *expiry, const Arrivals *arrivals) {
    size_t count = arrivals->count;
    const Tick *times = arrivals->times;
    int64_t duration = arrivals->duration;
    if (count == 0 || (!arrivals->ends && duration == TICK_MAX)) return true;
    bool is_plain = !arrivals->ends && times[0] != TICK_MIN && tick_add(times[count - 1], duration) != TICK_MAX;
    if (is_plain && queue_accepts(expiry, times[0] + duration)) {
        TRY(queue_reserve(cx, expiry, count));
        const Slot *slots = arrivals->slots;
        const Row *rows = arrivals->rows;
        for (size_t first = 0, run; first < count; first += run, expiry->count += run) {
            Held *restrict out = queued(expiry, expiry->count);
            run = unbroken(expiry, expiry->count, count - first);
            for (size_t i = first; i < first + run; i++)
                out[i - first] = (Held){times[i] + duration, slots[i], rows[i]};
        }
        return true;
    }
    for (size_t i = 0; i < count; i++) {
        Tick end = arrivals->ends ? arrivals->ends[i] : tick_add(times[i], duration);
        if (end != TICK_MAX) TRY(expiry_push(cx, expiry, (Held){end, arrivals->slots[i], arrivals->rows[i]}));
    }
    return true;
}

/* In a window over rows that come at a steady rate, one leaves for each that comes. Merges for as long as that holds,
 * and tells how many rows have left and come. */
static void merge_steady(Schedule *schedule, const Held *due, size_t due_count, const Arrivals *arrivals,
                         uint32_t actions, size_t *left_so_far, size_t *came_so_far) {
    Step *restrict steps = schedule->steps;
    Tick *restrict times = schedule->times;
    const Tick *starts = arrivals->times;
    const Slot *slots = arrivals->slots;
    const Row *rows = arrivals->rows;
    size_t left = 0, came = 0, count = arrivals->count;
    /* A batch may begin with either. */
    size_t lead = due_count && count && starts[0] < due[0].time;
    for (; came < lead; came++) {
        *times++ = starts[came];
        *steps++ = (Step){slots[came], rows[came], actions};
    }
    for (size_t pairs = due_count ? MIN(due_count - 1, count - lead) : 0; left < pairs; left++, came++) {
        if (due[left].time > starts[came] || starts[came] >= due[left + 1].time) break;
        *times++ = due[left].time;
        *times++ = starts[came];
        *steps++ = (Step){due[left].slot, due[left].row, STEP_REMOVE};
        *steps++ = (Step){slots[came], rows[came], actions};
    }
    *left_so_far = left;
    *came_so_far = came;
}

bool schedule_merge(Context *cx, Schedule *schedule, const Held *due, size_t due_count, const Arrivals *arrivals,
                    uint32_t actions) {
    size_t count = arrivals->count, left, came;
    TRY(schedule_reset(cx, schedule, due_count + count));
    schedule->count = due_count + count;
    merge_steady(schedule, due, due_count, arrivals, actions, &left, &came);
    AUTO_FREE Row *due_places = mem_alloc(cx, (schedule->count - left - came) * sizeof *due_places);
    TRY(due_places);
    Row *places = due_places + (due_count - left);
    const Tick *starts = arrivals->times;
    const Tick none = 0;
    merge_places(left < due_count ? &due[left].time : &none, sizeof(Held) / sizeof(Tick), due_count - left,
                 came < count ? starts + came : &none, count - came, due_places, places);
    Step *restrict steps = schedule->steps + left + came;
    Tick *restrict times = schedule->times + left + came;
    for (size_t i = left; i < due_count; i++) {
        times[due_places[i - left]] = due[i].time;
        steps[due_places[i - left]] = (Step){due[i].slot, due[i].row, STEP_REMOVE};
    }
    const Slot *slots = arrivals->slots;
    const Row *rows = arrivals->rows;
    for (size_t i = came; i < count; i++) {
        times[places[i - came]] = starts[i];
        steps[places[i - came]] = (Step){slots[i], rows[i], actions};
    }
    return true;
}

bool expiry_list(Context *cx, const Expiry *expiry, HeldRows *rows) {
    for (size_t i = 0; i < expiry->count; i++) TRY(vec_push(cx, rows, *queued(expiry, i)));
    return time_heap_list(cx, &expiry->heap, rows);
}

bool expiry_save(Context *cx, const Expiry *expiry, Saved *saved, const KeyTable *keys, const RowStore *store) {
    AUTO_VEC HeldRows rows = {0};
    return expiry_list(cx, expiry, &rows) && saved_put_rows(cx, saved, keys, store, rows.items, rows.count);
}

bool expiry_restore(Context *cx, Expiry *expiry, Saved *saved, KeyTable *keys, RowStore *store, HeldRows *rows) {
    TRY(saved_take_rows(cx, saved, keys, store, rows));
    FOR_EACH (entry, *rows) TRY(expiry_push(cx, expiry, *entry));
    return true;
}

bool schedule_reset(Context *cx, Schedule *schedule, size_t most) {
    schedule->count = 0;
    return mem_grow(cx, &schedule->steps, most) && mem_grow(cx, &schedule->times, most);
}

void schedule_free(Schedule *schedule) {
    mem_free(schedule->steps);
    mem_free(schedule->times);
}
