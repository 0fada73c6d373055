#include "exec/threads/replay.h"

bool replay_read(Context *cx, const Replay *replay, size_t first, size_t count, Batch **batch) {
    Cursor *cursor = replay->open(replay, cx, first, MIN(first + count, replay->rows));
    TRY(cursor);
    Tick watermark;
    bool ok = cursor->next(cursor, cx, count, batch, &watermark);
    cursor->close(cursor);
    return ok;
}

bool replay_time(Context *cx, const Replay *replay, size_t row, Tick *time) {
    *time = TICK_MAX;
    /* Events that live for no time are not given, so one row may not be enough. */
    for (size_t count = 1; *time == TICK_MAX && row < replay->rows; row += count, count *= 2) {
        AUTO_BATCH Batch *batch = NULL;
        TRY(replay_read(cx, replay, row, count, &batch));
        if (batch) *time = batch->time->ints[0];
    }
    return true;
}

bool replay_find(Context *cx, const Replay *replay, Tick time, size_t slack, size_t *row) {
    *row = 0;
    for (size_t end = replay->rows; end - *row > slack + 1;) {
        size_t middle = *row + (end - *row) / 2;
        Tick found;
        TRY(replay_time(cx, replay, middle, &found));
        *(found < time ? row : &end) = middle;
    }
    return true;
}
