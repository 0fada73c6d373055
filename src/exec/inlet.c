#include "exec/inlet.h"

void inlet_free(Inlet *inlet) {
    batches_free(&inlet->queue);
    *inlet = (Inlet){.watermark = inlet->watermark};
}

bool inlet_push(Context *cx, Inlet *inlet, Batch *batch) {
    AUTO_BATCH Batch *owned = batch;
    vec_compact(&inlet->queue, &inlet->head);
    TRY(vec_push(cx, &inlet->queue, owned));
    inlet->watermark = MAX(inlet->watermark, owned->time->ints[owned->count - 1]);
    inlet->rows += MOVE(owned)->count;
    return true;
}

static Batch *head_of(const Inlet *inlet) {
    return inlet->queue.items[inlet->head];
}

/* How many rows one take would give without joining batches. */
static size_t at_hand(const Inlet *inlet, size_t most) {
    return inlet->rows ? MIN(most, head_of(inlet)->count - inlet->taken) : 0;
}

static size_t at_hand_before(const Inlet *inlet, size_t most, Tick limit) {
    return inlet->rows ? count_before(head_of(inlet)->time->ints + inlet->taken, at_hand(inlet, most), limit) : 0;
}

/* The frontier once `count` rows that are at hand have been taken. */
static Tick frontier_after(const Inlet *inlet, size_t count) {
    if (count == inlet->rows) return inlet->watermark;
    const Batch *head = head_of(inlet);
    size_t row = inlet->taken + count;
    return row < head->count ? head->time->ints[row] : inlet->queue.items[inlet->head + 1]->time->ints[0];
}

Tick inlet_frontier(const Inlet *inlet) {
    return frontier_after(inlet, 0);
}

Tick inlet_frontier_after(const Inlet *inlet, size_t most) {
    return frontier_after(inlet, at_hand(inlet, most));
}

Tick inlet_reach(const Inlet *inlet, size_t most) {
    Tick first = inlet_frontier(inlet), next = inlet_frontier_after(inlet, most);
    if (first < next || inlet->rows == 0) return next;
    return first < inlet->watermark ? first + 1 : first;
}

bool inlet_take(Context *cx, Inlet *inlet, size_t most, Batch **batch) {
    size_t count = at_hand(inlet, most);
    *batch = NULL;
    if (count == 0) return true;
    Batch **head = &inlet->queue.items[inlet->head];
    bool empties = inlet->taken + count == (*head)->count;
    TRY(*batch = count == (*head)->count ? MOVE(*head) : batch_slice(cx, *head, inlet->taken, count));
    inlet->rows -= count;
    inlet->taken += count;
    if (empties) {
        batch_free(MOVE(*head));
        inlet->head++;
        inlet->taken = 0;
    }
    return true;
}

bool inlet_take_some_before(Context *cx, Inlet *inlet, size_t most, Tick limit, Batch **batch) {
    return inlet_take(cx, inlet, at_hand_before(inlet, most, limit), batch);
}

bool inlet_take_before(Context *cx, Inlet *inlet, Tick limit, Batch **batch) {
    TRY(inlet_take_some_before(cx, inlet, SIZE_MAX, limit, batch));
    if (!inlet->rows || inlet_frontier(inlet) >= limit) return true;
    CLEANUP(batches_free) Batches parts = {0};
    while (*batch) {
        TRY(vec_push(cx, &parts, *batch));
        TRY(inlet_take_some_before(cx, inlet, SIZE_MAX, limit, batch));
    }
    return (*batch = batch_concat(cx, parts.items, parts.count));
}

Batch *inlet_take_newest(Inlet *inlet) {
    Batch *newest = inlet->queue.items[--inlet->queue.count];
    inlet->rows -= newest->count;
    return newest;
}

bool inlets_take_merged(Context *cx, Inlet *first, Inlet *second, size_t most, Batch **from_first,
                        Batch **from_second) {
    size_t seconds = at_hand_before(second, most, inlet_frontier_after(first, most));
    Tick limit = tick_after(frontier_after(second, seconds));
    return inlet_take_some_before(cx, first, most, limit, from_first) && inlet_take(cx, second, seconds, from_second);
}
