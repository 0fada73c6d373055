/* Spares a top-k most of its sorting: a row is out once `wanted` others of its partition beat it on the first key
 * alone. A contest that is {0} puts no row out. */
#pragma once

#include "exec/operator.h"

typedef struct Contest {
    KeyTable partitions;
    size_t keys_at; /* among a batch's columns */
    SortKey key;
    size_t wanted;
    Column *bars; /* by slot: the worst key that is still in, or NULL where there is room; NULL before a contest */
} Contest;

bool contest_init(Context *cx, Contest *contest, const PlanInput *input, SortKey key, size_t wanted);
void contest_free(Contest *contest);

/* Lists those of the rows from `first` up to `end` that are still in, in order. Sets the bars, if that pays. */
bool contest_hold(Context *cx, Contest *contest, const Batch *batch, size_t first, size_t end, Row *rows,
                  size_t *count);
/* Lists the rows that are no worse than the bars. */
bool contest_qualify(Context *cx, Contest *contest, const Batch *batch, Row *rows, size_t *count);

static inline void contest_lower_bars(Contest *contest) {
    column_release(MOVE(contest->bars));
}
