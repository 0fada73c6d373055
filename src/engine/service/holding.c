#include "engine/service/holding.h"

#include <stdlib.h>

#include "base/name.h"
#include "engine/settings.h"
#include "io/order_spool.h"

enum { SMALL_ROWS = 64, MOST_LOOSE = 64 };

static bool read_retention(Context *cx, const AstOption *option, Retention *retention) {
    char *unit;
    const char *text = option->value.text;
    long long rows = strtoll(text, &unit, 10);
    unit += strspn(unit, " ");
    *retention = RETAIN_ALL;
    if (unit > text && rows >= 0 && (!*unit || name_equal(unit, "rows") || name_equal(unit, "row"))) {
        retention->rows = (uint64_t)rows;
    } else if (!setting_duration(cx, text, option->value.span, &retention->duration)) {
        FAIL_AT(cx, WEIR_ERROR_QUERY, option->value.span, "retain is a number of rows or a length of time, not '%s'",
                text);
    }
    return true;
}

bool retention_of(Context *cx, const AstOption *option, Retention *retention) {
    *retention = RETAIN_ALL;
    retention->rows = RETAINED_ROWS;
    return !option || read_retention(cx, option, retention);
}

bool holding_init(Context *cx, Holding *holding, Schema schema, bool is_relation, Retention retention) {
    *holding = (Holding){.is_relation = is_relation, .retention = retention, .now = TICK_MIN};
    return !is_relation || bag_init(cx, &holding->alive, schema);
}

void holding_free(Holding *holding) {
    bag_free(&holding->alive);
    batches_free(&holding->recent);
    *holding = (Holding){0};
}

static size_t counted_bytes(const Holding *holding, const Batch *rows) {
    return holding->retention.bytes == UINT64_MAX ? 0 : batch_bytes(rows);
}

/* Takes the batch, for which there is room. */
static void append(Holding *holding, Batch *rows) {
    holding->recent.items[holding->recent.count++] = rows;
    holding->fresh++;
    holding->rows += rows->count;
    holding->bytes += counted_bytes(holding, rows);
}

static void forget(Holding *holding, Batch **rows) {
    holding->rows -= (*rows)->count;
    holding->bytes -= counted_bytes(holding, *rows);
    batch_free(MOVE(*rows));
}

static void drop_head(Holding *holding) {
    Batches *recent = &holding->recent;
    forget(holding, &recent->items[holding->head++]);
    holding->loose = MIN(holding->loose, recent->count - holding->head);
    if (holding->head <= recent->count / 2) return;
    recent->count -= holding->head;
    memmove(recent->items, recent->items + holding->head, recent->count * sizeof(Batch *));
    holding->head = 0;
}

/* Rows that were pushed one by one would take many times their size. */
static bool join_loose(Context *cx, Holding *holding) {
    Batches *recent = &holding->recent;
    Batch *joined = batch_concat(cx, recent->items + recent->count - holding->loose, holding->loose);
    TRY(joined);
    for (; holding->loose; holding->loose--) forget(holding, &recent->items[--recent->count]);
    append(holding, joined);
    return true;
}

/* The first time that a stream keeps. */
static Tick oldest_kept(const Holding *holding) {
    return holding->retention.duration == TICK_MAX ? TICK_MIN : tick_add(holding->now, -holding->retention.duration);
}

static void trim(Holding *holding) {
    while (holding->head < holding->recent.count) {
        const Batch *head = holding->recent.items[holding->head];
        bool is_kept = holding->rows - head->count < holding->retention.rows &&
                       holding->bytes <= holding->retention.bytes &&
                       head->time->ints[head->count - 1] >= oldest_kept(holding);
        if (is_kept) break;
        drop_head(holding);
    }
}

bool holding_add(Context *cx, Holding *holding, const Batch *rows) {
    TRY(vec_reserve(cx, &holding->recent, 1));
    Batch *shared = batch_extend(cx, rows, 0);
    TRY(shared);
    append(holding, shared);
    holding->loose = rows->count < SMALL_ROWS ? holding->loose + 1 : 0;
    if (holding->loose == MOST_LOOSE) TRY(join_loose(cx, holding));
    if (!holding->is_relation) trim(holding);
    return true;
}

static bool apply_final(Context *cx, Holding *holding) {
    while (holding->head < holding->recent.count) {
        Batch **head = &holding->recent.items[holding->head];
        size_t count = (*head)->count, due = count_before((*head)->time->ints, count, holding->now);
        if (due == count) {
            TRY(bag_add(cx, &holding->alive, *head, 1));
            drop_head(holding);
            continue;
        }
        if (due == 0) break;
        AUTO_BATCH Batch *whole = *head;
        AUTO_BATCH Batch *final = batch_slice(cx, whole, 0, due);
        *head = batch_slice(cx, whole, due, count - due);
        holding->rows -= due;
        return final && *head && bag_add(cx, &holding->alive, final, 1);
    }
    return true;
}

/* As they came, rows keep their whole push alive, and count against the budget of the clients. */
static bool own_fresh(Context *cx, Holding *holding) {
    Batches *recent = &holding->recent;
    for (holding->fresh = MIN(holding->fresh, recent->count - holding->head); holding->fresh; holding->fresh--) {
        Batch **place = &recent->items[recent->count - holding->fresh];
        Batch *copy = batch_concat(cx, place, 1);
        TRY(copy);
        batch_free(*place);
        *place = copy;
    }
    return true;
}

bool holding_reach(Context *cx, Holding *holding, Tick now) {
    holding->now = MAX(holding->now, now);
    if (holding->is_relation) {
        TRY(apply_final(cx, holding));
    } else {
        trim(holding);
    }
    return own_fresh(cx, holding);
}

bool holding_list(Context *cx, const Holding *holding, bool with_later, Batches *rows) {
    size_t first = rows->count;
    if (holding->is_relation) TRY(bag_list(cx, &holding->alive, rows));
    for (size_t i = first; i < rows->count; i++) {
        Batch *batch = rows->items[i];
        TRY(batch->time = column_repeat(cx, TYPE(TIMESTAMP), &(Value){.integer = holding->now - 1}, batch->count));
    }
    if (holding->is_relation && !with_later) return true;
    for (size_t i = holding->head; i < holding->recent.count; i++) {
        const Batch *batch = holding->recent.items[i];
        size_t gone = 0;
        if (i == holding->head && !holding->is_relation) {
            size_t excess = holding->rows - MIN(holding->rows, holding->retention.rows);
            gone = MAX(excess, count_before(batch->time->ints, batch->count, oldest_kept(holding)));
        }
        TRY(vec_reserve(cx, rows, 1) && (rows->items[rows->count] = batch_slice(cx, batch, gone, batch->count - gone)));
        rows->count++;
    }
    return true;
}

bool holding_save(Context *cx, const Holding *holding, Image *image) {
    TRY(IMAGE_PUT(cx, image, holding->now) && (!holding->is_relation || bag_save(cx, &holding->alive, image)));
    size_t count = holding->recent.count - holding->head;
    return image_put_all(cx, image, count ? holding->recent.items + holding->head : NULL, count);
}

bool holding_restore(Context *cx, Holding *holding, ImageReader *reader) {
    CLEANUP(batches_free) Batches recent = {0};
    TRY(image_take_numbers(cx, reader, &holding->now, 1));
    TRY((!holding->is_relation || bag_restore(cx, &holding->alive, reader)) && image_take_all(cx, reader, &recent));
    FOR_EACH (batch, recent) TRY(holding_add(cx, holding, *batch));
    return true;
}
