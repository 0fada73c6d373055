/* Where the windows of TUMBLE and HOP lie. Windows are numbered in time order. */
#pragma once

#include "base/calendar.h"

typedef struct Grid {
    int64_t size, hop; /* ticks, or months if `in_months` */
    bool in_months;
    int64_t offset;
    const Zone *zone; /* NULL for UTC */
    int64_t shift;    /* how far SHIFT has moved the lifetimes since */
} Grid;

bool grid_equal(const Grid *a, const Grid *b);

Tick grid_start(const Grid *grid, int64_t window);
Tick grid_end(const Grid *grid, int64_t window);
/* The windows that hold `time` are those from grid_first to grid_last. There are none between spaced windows. */
int64_t grid_first(const Grid *grid, Tick time);
int64_t grid_last(const Grid *grid, Tick time);

/* A window's rows live from here to its end, so that one window holds at a time. */
static inline Tick grid_holds_from(const Grid *grid, int64_t window) {
    return grid_end(grid, window - 1);
}
