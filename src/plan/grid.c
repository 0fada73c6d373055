#include "plan/grid.h"

#include "column/type.h"

bool grid_equal(const Grid *a, const Grid *b) {
    return a->size == b->size && a->hop == b->hop && a->in_months == b->in_months && a->offset == b->offset &&
           a->zone == b->zone && a->shift == b->shift;
}

/* An edge beyond the range of time is moved to its rim. */
static Tick clamp(Int128 time) {
    return (Tick)MAX(TICK_MIN + 1, MIN(time, TICK_MAX - 1));
}

static Tick edge(const Grid *grid, Int128 units) {
    enum { FARTHEST_MONTH = 12 * 400 };
    if (grid->in_months) {
        int64_t months = (int64_t)MAX(-FARTHEST_MONTH, MIN(units, FARTHEST_MONTH));
        CivilDate first = {(int32_t)(1970 + floor_div(months, 12)), (int32_t)floor_mod(months, 12) + 1, 1};
        units = (Int128)days_from_civil(first) * TICKS_PER_DAY;
    }
    Tick local = clamp(units + grid->offset);
    bool at_rim = local < TICK_MIN + TICKS_PER_DAY || local > TICK_MAX - TICKS_PER_DAY;
    return grid->zone && !at_rim ? zone_to_utc(grid->zone, local) : local;
}

Tick grid_start(const Grid *grid, int64_t window) {
    return edge(grid, (Int128)window * grid->hop);
}

Tick grid_end(const Grid *grid, int64_t window) {
    return edge(grid, (Int128)window * grid->hop + grid->size);
}

/* The last window whose edge, `reach` after its start, is not after `time`. */
static int64_t last_with_edge_by(const Grid *grid, Tick time, int64_t reach) {
    time = MAX(TICK_MIN + 1, MIN(time, TICK_MAX - 2));
    bool at_rim = time < TICK_MIN + 2 * TICKS_PER_DAY || time > TICK_MAX - 2 * TICKS_PER_DAY;
    const Zone *zone = at_rim ? NULL : grid->zone;
    Int128 units = (Int128)(zone ? zone_to_local(zone, time) : time) - grid->offset;
    if (grid->in_months) {
        CivilDate date = civil_from_days(floor_div(clamp(units), TICKS_PER_DAY));
        units = (date.year - 1970) * 12 + date.month - 1;
    }
    units -= reach;
    int64_t window = units == (int64_t)units ? floor_div((int64_t)units, grid->hop)
                                             : clamp(units / grid->hop - (units % grid->hop < 0));
    /* In the hour that a zone repeats, the local time lags behind edges that have already passed. */
    while (zone && edge(grid, (Int128)(window + 1) * grid->hop + reach) <= time) window++;
    return window;
}

int64_t grid_first(const Grid *grid, Tick time) {
    return last_with_edge_by(grid, time, grid->size) + 1;
}

int64_t grid_last(const Grid *grid, Tick time) {
    return last_with_edge_by(grid, time, 0);
}
