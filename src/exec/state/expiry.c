#include "exec/state/expiry.h"

void expiry_free(Expiry *expiry) {
    vec_free(&expiry->queue);
    vec_free(&expiry->heap);
    vec_free(&expiry->due);
    expiry->head = 0;
}

static bool queue_reserve(Context *cx, Expiry *expiry, size_t more) {
    HeldRows *queue = &expiry->queue;
    if (queue->count + more > queue->capacity && expiry->head > queue->count / 2) {
        queue->count -= expiry->head;
        memmove(queue->items, queue->items + expiry->head, queue->count * sizeof(Held));
        expiry->head = 0;
    }
    return vec_reserve(cx, queue, more);
}

static bool queue_accepts(const Expiry *expiry, Tick time) {
    return expiry->head == expiry->queue.count || expiry->queue.items[expiry->queue.count - 1].time <= time;
}

bool expiry_push(Context *cx, Expiry *expiry, Held entry) {
    if (queue_accepts(expiry, entry.time)) {
        TRY(queue_reserve(cx, expiry, 1));
        expiry->queue.items[expiry->queue.count++] = entry;
        return true;
    }
    TRY(vec_reserve(cx, &expiry->heap, 1));
    Held *heap = expiry->heap.items;
    size_t at = expiry->heap.count++;
    for (; at > 0 && heap[(at - 1) / 2].time > entry.time; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    heap[at] = entry;
    return true;
}

static Held heap_pop(HeldRows *entries) {
    Held *heap = entries->items, first = heap[0], last = heap[--entries->count];
    size_t at = 0;
    for (size_t child = 1; child < entries->count; at = child, child = 2 * at + 1) {
        child += heap[child + 1].time < heap[child].time; /* one past the end still holds `last` */
        if (heap[child].time >= last.time) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static Tick time_at(const HeldRows *entries, size_t at) {
    return at < entries->count ? entries->items[at].time : TICK_MAX;
}

Tick expiry_next(const Expiry *expiry) {
    return MIN(time_at(&expiry->queue, expiry->head), time_at(&expiry->heap, 0));
}

Tick expiry_reach(const Expiry *expiry, size_t most) {
    return tick_after(MIN(time_at(&expiry->queue, expiry->head + most), time_at(&expiry->heap, most)));
}

bool expiry_take(Context *cx, Expiry *expiry, Tick limit, const Held **due, size_t *count) {
    const HeldRows *queue = &expiry->queue;
    if (time_at(&expiry->heap, 0) >= limit) {
        size_t first = expiry->head, end = first;
        for (size_t leap = 64; leap; leap /= 8) {
            while (time_at(queue, end + leap - 1) < limit) end += leap;
        }
        *due = end > first ? queue->items + first : NULL;
        *count = end - first;
        expiry->head = end;
        return true;
    }
    expiry->due.count = 0;
    while (expiry_next(expiry) < limit) {
        bool queued = time_at(queue, expiry->head) <= time_at(&expiry->heap, 0);
        TRY(vec_push(cx, &expiry->due, queued ? queue->items[expiry->head++] : heap_pop(&expiry->heap)));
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
        Held *restrict out = expiry->queue.items + expiry->queue.count;
        for (size_t i = 0; i < count; i++) out[i] = (Held){times[i] + duration, arrivals->slots[i], arrivals->rows[i]};
        expiry->queue.count += count;
        return true;
    }
    for (size_t i = 0; i < count; i++) {
        Tick end = arrivals->ends ? arrivals->ends[i] : tick_add(times[i], duration);
        if (end != TICK_MAX) TRY(expiry_push(cx, expiry, (Held){end, arrivals->slots[i], arrivals->rows[i]}));
    }
    return true;
}

bool expiry_schedule(Context *cx, Expiry *expiry, const Arrivals *arrivals, Tick limit, Schedule *schedule) {
    const Held *due;
    size_t due_count, count = arrivals->count, left = 0, came = 0;
    TRY(expiry_push_arrivals(cx, expiry, arrivals) && expiry_take(cx, expiry, limit, &due, &due_count));
    TRY(schedule_reset(cx, schedule, count + due_count));
    Step *restrict steps = schedule->steps;
    Tick *restrict times = schedule->times;
    const Tick *starts = arrivals->times;
    const Slot *slots = arrivals->slots;
    const Row *rows = arrivals->rows;
    for (; came <= count; came++) {
        Tick start = came < count ? starts[came] : TICK_MAX;
        for (; left < due_count && due[left].time <= start; left++) {
            times[came + left] = due[left].time;
            steps[came + left] = (Step){due[left].slot, due[left].row, STEP_REMOVE};
        }
        if (came == count) break;
        times[came + left] = start;
        steps[came + left] = (Step){slots[came], rows[came], STEP_ADD};
    }
    schedule->count = count + due_count;
    return true;
}

bool expiry_list(Context *cx, const Expiry *expiry, HeldRows *rows) {
    for (size_t i = expiry->head; i < expiry->queue.count; i++) TRY(vec_push(cx, rows, expiry->queue.items[i]));
    FOR_EACH (entry, expiry->heap) TRY(vec_push(cx, rows, *entry));
    return true;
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
