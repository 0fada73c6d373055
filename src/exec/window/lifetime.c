/* Windows that need no state: a row's new lifetime follows from the row alone. */
#include "exec/operator.h"

/* Drops the events that now live for no time. */
static bool emit_living(Context *cx, Operator *op, Batch *batch) {
    AUTO_BATCH Batch *owned = batch;
    AUTO_FREE Row *rows = mem_alloc(cx, batch->count * sizeof *rows);
    TRY(rows);
    size_t count = 0;
    for (size_t row = 0; row < batch->count; row++) {
        rows[count] = (Row)row;
        count += batch->time->ints[row] < batch_end(batch, row);
    }
    return operator_emit(cx, op, count == batch->count ? MOVE(owned) : batch_gather(cx, batch, rows, count));
}

static bool move_times(Context *cx, const Operator *op, Column **times) {
    AUTO_COLUMN Column *from = MOVE(*times);
    TRY(*times = column_new(cx, TYPE(TIMESTAMP), from->length));
    bool overflows = false;
    for (size_t row = 0; row < from->length; row++) {
        Tick time = from->ints[row], moved = (*times)->ints[row] = tick_add(time, op->plan->amount);
        overflows |= (moved == TICK_MAX || moved == TICK_MIN) && moved != time;
    }
    if (overflows)
        FAIL_AT(cx, WEIR_ERROR_DATA, op->plan->span,
                "overflow: this window moves a row outside the years 1678 to 2261");
    return true;
}

static void fix_duration(Batch *batch, int64_t duration) {
    column_release(MOVE(batch->end));
    column_release(MOVE(batch->diff));
    batch->duration = duration;
}

static bool vary_ends(Context *cx, const Operator *op, const Column *lengths, Batch *out) {
    fix_duration(out, 0);
    TRY(out->end = column_new(cx, TYPE(TIMESTAMP), out->count));
    for (size_t row = 0; row < out->count; row++) {
        Tick *end = &out->end->ints[row];
        if (!column_is_null(lengths, row) && interval_length(lengths->intervals[row]) < 0) {
            FAIL_AT(cx, WEIR_ERROR_DATA, op->plan->span,
                    "the RANGE of a row is negative, so it would end before it starts");
        }
        if (column_is_null(lengths, row) || !tick_add_interval(out->time->ints[row], lengths->intervals[row], end))
            *end = TICK_MAX;
    }
    return true;
}

static bool start_later(Context *cx, const Operator *op, Batch *out) {
    if (!out->end && out->duration != TICK_MAX) out->duration = MAX(0, out->duration - op->plan->amount);
    return move_times(cx, op, &out->time);
}

static void fill(Column *column, size_t first, size_t end, Tick time) {
    Tick *restrict times = column->ints;
    for (size_t row = first; row < end; row++) times[row] = time;
}

/* Points in the same windows are neighbours, so the calendar is asked once for each run of them. */
static bool enter_windows(Context *cx, const Operator *op, Batch *out, bool *has_gaps) {
    const Grid *grid = &op->plan->grid;
    AUTO_COLUMN Column *times = MOVE(out->time);
    Column **window_start = operator_created(op, out, 0), **window_end = operator_created(op, out, 1);
    fix_duration(out, op->plan->duration);
    TRY(out->time = column_new(cx, TYPE(TIMESTAMP), out->count));
    if (!op->plan->duration) TRY(out->end = column_new(cx, TYPE(TIMESTAMP), out->count));
    for (size_t first = 0, end; first < out->count; first = end) {
        int64_t earliest = grid_first(grid, times->ints[first]), latest = grid_last(grid, times->ints[first]);
        Tick start = grid_holds_from(grid, earliest), stop = grid_end(grid, latest);
        Tick next = MIN(grid_end(grid, earliest), grid_start(grid, latest + 1));
        end = first + 1 + count_before(times->ints + first + 1, out->count - first - 1, next);
        fill(out->time, first, end, start);
        if (out->end) fill(out->end, first, end, stop);
        *has_gaps |= stop <= start;
    }
    /* These are only asked of TUMBLE, where a window holds for all of its length. */
    if (window_start) *window_start = column_retain(out->time);
    if (window_end && out->end) {
        *window_end = column_retain(out->end);
    } else if (window_end) {
        TRY(*window_end = column_new(cx, TYPE(TIMESTAMP), out->count));
        const Tick *starts = out->time->ints;
        Tick *restrict ends = (*window_end)->ints, size = grid->size;
        for (size_t row = 0, count = out->count; row < count; row++)
            ends[row] = MIN(starts[row], TICK_MAX - 1 - size) + size;
    }
    return true;
}

/* An event that never ends counts up to the last window that holds the horizon. */
static bool span_windows(Context *cx, const Operator *op, Batch *out) {
    const Grid *grid = &op->plan->grid;
    AUTO_COLUMN Column *ends = batch_ends(cx, out);
    AUTO_COLUMN Column *times = MOVE(out->time);
    fix_duration(out, 0);
    TRY(ends && (out->time = column_new(cx, TYPE(TIMESTAMP), out->count)) &&
        (out->end = column_new(cx, TYPE(TIMESTAMP), out->count)));
    for (size_t row = 0; row < out->count; row++) {
        Tick last = ends->ints[row] == TICK_MAX ? op->horizon->last : ends->ints[row] - 1;
        out->time->ints[row] = grid_holds_from(grid, grid_first(grid, times->ints[row]));
        out->end->ints[row] = grid_end(grid, grid_last(grid, last));
    }
    return true;
}

static Tick moved_watermark(const Plan *plan, Tick watermark) {
    if (watermark == TICK_MAX || watermark == TICK_MIN) return watermark;
    switch (plan->lifetime) {
    case LIFETIME_SHIFT:
    case LIFETIME_AFTER: return MIN(tick_add(watermark, plan->amount), TICK_MAX - 1);
    case LIFETIME_WINDOWS: return grid_holds_from(&plan->grid, grid_first(&plan->grid, watermark));
    case LIFETIME_ALWAYS: return TICK_MIN;
    default: return watermark;
    }
}

static bool lifetime_step(Context *cx, Operator *op) {
    const Plan *plan = op->plan;
    AUTO_BATCH Batch *batch = NULL;
    TRY(operator_take(cx, op, &batch));
    op->watermark = moved_watermark(plan, op->watermark);
    if (!batch) return true;
    AUTO_BATCH Batch *out = operator_carry(cx, op, batch);
    TRY(out);
    bool may_be_empty = (plan->lifetime == LIFETIME_VARYING && !plan->keeps_empty) || plan->lifetime == LIFETIME_AFTER;
    switch (plan->lifetime) {
    case LIFETIME_FIXED: fix_duration(out, plan->duration); break;
    case LIFETIME_VARYING: TRY(vary_ends(cx, op, batch->columns[operands_at(&plan->inputs[0])], out)); break;
    case LIFETIME_SHIFT: TRY(move_times(cx, op, &out->time) && (!out->end || move_times(cx, op, &out->end))); break;
    case LIFETIME_AFTER: TRY(start_later(cx, op, out)); break;
    case LIFETIME_WINDOWS:
        may_be_empty = plan->inputs[0].plan->kind != KIND_POINTS;
        TRY(may_be_empty ? span_windows(cx, op, out) : enter_windows(cx, op, out, &may_be_empty));
        break;
    case LIFETIME_ALWAYS:
        fix_duration(out, TICK_MAX);
        column_release(MOVE(out->time));
        TRY(out->time = column_repeat(cx, TYPE(TIMESTAMP), &(Value){.integer = TICK_MIN}, out->count));
        break;
    }
    return may_be_empty ? emit_living(cx, op, MOVE(out)) : operator_emit(cx, op, MOVE(out));
}

const OperatorClass lifetime_class = {.size = sizeof(Operator), .step = lifetime_step};
