/* count. Its state and its partial are the count itself. */
#include "expr/aggregate/family.h"

/* What a row counts for. Only count(*) can do without reading the row. */
ALWAYS_INLINE int64_t weight_of(const Work *work, Row row, bool takes_partials) {
    int64_t is_present = !(work->nulls && work->nulls[row]);
    return takes_partials && is_present ? ((const int64_t *)work->values)[row] : is_present;
}

ALWAYS_INLINE void count_rows(int64_t *counts, Work work, bool reads_rows, bool takes_partials) {
    if (work.slots) {
        for (size_t i = 0; i < work.count; i++) {
            counts[work_slot(&work, i, counts, sizeof *counts)] +=
                reads_rows ? weight_of(&work, (Row)i, takes_partials) : 1;
        }
        return;
    }
    int64_t *out = work.out->ints;
    for (size_t i = 0; i < work.count; i++) {
        Step step = work_step(&work, i, counts, sizeof *counts);
        int64_t change = step_sign(step.actions);
        if (reads_rows && change) change *= weight_of(&work, step.row, takes_partials);
        *out = counts[step.slot] += change;
        out += step_finishes(step.actions);
        if (UNLIKELY(step.actions & STEP_CLEAR)) counts[step.slot] = 0;
    }
}

static bool run(Context *cx, Aggregate *aggregate, const Work *work) {
    (void)cx;
    int64_t *counts = (int64_t *)aggregate->states;
    if (work->nulls || aggregate->call.takes_partials) {
        count_rows(counts, *work, true, aggregate->call.takes_partials);
    } else {
        count_rows(counts, *work, false, false);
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
