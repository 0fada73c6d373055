/* count. Its state and its partial are the count itself. */
#include "expr/aggregate/family.h"

/* What a row counts for. Only count(*) can do without reading the row. */
ALWAYS_INLINE int64_t weight_of(const Work *work, Row row, bool takes_partials) {
    int64_t is_present = !(work->nulls && work->nulls[row]);
    return takes_partials && is_present ? ((const int64_t *)work->values)[row] : is_present;
}

ALWAYS_INLINE void count_rows(Work work, bool reads_rows, bool takes_partials, bool may_fetch) {
    if (work.slots) {
        for (size_t i = 0; i < work.count; i++) {
            int64_t *count = work_state(&work, work_slot(&work, i, may_fetch));
            *count += reads_rows ? weight_of(&work, (Row)i, takes_partials) : 1;
        }
        return;
    }
    static const int64_t signs[STEP_CHANGE] = {[STEP_ADD] = 1, [STEP_REMOVE] = -1};
    int64_t *out = work.out->ints;
    for (size_t i = 0; i < work.count; i++) {
        Step step = work_step(&work, i, may_fetch);
        int64_t change = signs[step.actions & STEP_CHANGE], *count = work_state(&work, step.slot);
        if (reads_rows && change) change *= weight_of(&work, step.row, takes_partials);
        *out = change += *count;
        out += step_finishes(step.actions);
        *count = change & ((int64_t)(step.actions / STEP_CLEAR) - 1);
    }
}

static bool run(Context *cx, Aggregate *aggregate, const Work *work) {
    (void)cx;
    if (work->has_one_slot && !aggregate->call.takes_partials) {
        *(int64_t *)work->states += (int64_t)work_count_values(work);
    } else if (work->nulls || aggregate->call.takes_partials) {
        count_rows(*work, true, aggregate->call.takes_partials, true);
    } else if (work->prefetch_limit) {
        count_rows(*work, false, false, true);
    } else {
        count_rows(*work, false, false, false);
    }
    return true;
}

static bool save(Context *cx, Aggregate *aggregate, const void *state, Bytes *out) {
    (void)aggregate;
    const int64_t *count = state;
    return *count == 0 || PACK(cx, out, *count);
}

static bool merge(Context *cx, Aggregate *aggregate, void *state, Unpacker *in, int sign) {
    (void)aggregate;
    int64_t count;
    TRY(UNPACK(cx, in, count));
    *(int64_t *)state += sign * count;
    return true;
}

const Family count_family = {sizeof(int64_t), run, save, merge};
