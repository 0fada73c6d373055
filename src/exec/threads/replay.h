/* Finding one's way in a stream that can be read again. */
#pragma once

#include "column/cursor.h"

/* Sets *batch to some of the `count` rows from `first` on, or to NULL. */
bool replay_read(Context *cx, const Replay *replay, size_t first, size_t count, Batch **batch);
/* The time of the first row that a cursor from `row` on would give. */
bool replay_time(Context *cx, const Replay *replay, size_t row, Tick *time);
/* A row, at most `slack` rows early, from which on a cursor gives all the events that are not before `time`. */
bool replay_find(Context *cx, const Replay *replay, Tick time, size_t slack, size_t *row);
