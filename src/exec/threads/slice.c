#include "exec/threads/slice.h"

#include "exec/threads/replay.h"
#include "plan/recall.h"

enum { BATCHES_A_TURN = 2 };

/* A cursor that seems to run dry when the turn is over. */
typedef struct Gate {
    Cursor cursor;
    SliceRun *run;
    Cursor *inner;
    Tick watermark;
    size_t rows;
} Gate;

struct SliceRun {
    const Operator *owner;
    Pipeline *pipeline;
    Gate *gates;
    Cursor **cursors;
    size_t reads_left;
    Tick *exact;    /* for each node */
    size_t known;   /* how many of those are final */
    size_t cleared; /* of the first that is not */
    SliceState state;
};

static bool gate_next(Cursor *cursor, Context *cx, size_t most, Batch **batch, Tick *watermark) {
    Gate *gate = (Gate *)cursor;
    *batch = NULL;
    if (gate->run->reads_left) {
        gate->run->reads_left--;
        TRY(gate->inner->next(gate->inner, cx, most, batch, &gate->watermark));
        gate->rows += *batch ? (*batch)->count : 0;
    }
    *watermark = gate->watermark;
    return true;
}

void slice_free(SliceRun *run) {
    if (!run) return;
    pipeline_free(run->pipeline);
    for (size_t s = 0; run->gates && s < run->owner->job->scans.count; s++) {
        if (run->gates[s].inner) run->gates[s].inner->close(run->gates[s].inner);
    }
    mem_free(run->gates);
    mem_free(run->cursors);
    mem_free(run->exact);
    mem_free(run);
}

static void slice_cleanup(SliceRun **run) {
    slice_free(*run);
}

/* Sets run->exact as for that slice, and *start to when it has all events. Its first instant may lack some. */
static bool find_start(Context *cx, SliceRun *run, size_t index, Tick *start) {
    const Operator *owner = run->owner;
    const Slicing *slicing = owner->slicing;
    TRY(replay_time(cx, owner->options->replays[slicing->longest], index * slicing->stride, start));
    *start = tick_after(*start);
    plan_exact_times(owner->job, owner->plan->index + 1, *start, run->exact);
    return true;
}

static bool open_gates(Context *cx, SliceRun *run, size_t index, Tick start) {
    const Operator *owner = run->owner;
    size_t count = owner->job->scans.count;
    TRY(mem_grow(cx, &run->gates, count) && (run->cursors = mem_alloc(cx, count * sizeof(Cursor *))));
    for (size_t s = 0; s < count; s++) {
        const Replay *replay = owner->options->replays[s];
        size_t first = s == owner->slicing->longest ? index * owner->slicing->stride : 0;
        if (index && !first && owner->job->scans.items[s].source->is_stream)
            TRY(replay_find(cx, replay, start, owner->batch_rows / 4, &first));
        run->gates[s] = (Gate){{.next = gate_next}, run, replay->open(replay, cx, first, replay->rows), TICK_MIN, 0};
        TRY(run->gates[s].inner);
        run->cursors[s] = &run->gates[s].cursor;
    }
    return true;
}

SliceRun *slice_open(Context *cx, const Operator *owner, size_t index, PipelineOptions options) {
    CLEANUP(slice_cleanup) SliceRun *run = mem_alloc(cx, sizeof *run);
    TRY(run);
    *run = (SliceRun){.owner = owner, .state = {.next_from = TICK_MAX, .exact_from = TICK_MIN, .is_exact = index == 0}};
    TRY(mem_grow(cx, &run->exact, owner->plan->index + 1));
    Tick start = TICK_MIN;
    if (index + 1 < owner->slicing->count) {
        TRY(find_start(cx, run, index + 1, &start));
        run->state.next_from = run->exact[owner->plan->index];
    }
    if (index) TRY(find_start(cx, run, index, &start));
    TRY(open_gates(cx, run, index, start) && (run->pipeline = pipeline_new_part(cx, owner, run->cursors, options)));
    return MOVE(run);
}

/* Settles when each node is exact, as far as that can be told yet. */
static void learn_exact_times(SliceRun *run) {
    for (; run->known <= run->owner->plan->index; run->known++, run->cleared = 0) {
        const Plan *plan = run->owner->job->plans.items[run->known];
        Tick *exact = &run->exact[run->known];
        if (plan->input_count) *exact = plan_exact_from(plan, run->exact);
        if (!plan_recalls_starts(plan) || *exact == TICK_MIN) continue;
        const Operator *op = pipeline_operator(run->pipeline, plan);
        if (op->watermark < *exact) return;
        if (op->watermark != TICK_MAX && op->class->holds_before(op, *exact, &run->cleared)) return;
        *exact = tick_after(op->watermark);
    }
}

static Tick exact_from(const SliceRun *run) {
    size_t root = run->owner->plan->index;
    return run->state.is_exact ? run->state.exact_from : run->known > root ? run->exact[root] : TICK_MAX;
}

static bool keep_exact(Context *cx, const SliceRun *run, Batch *batch, Batches *given) {
    AUTO_BATCH Batch *all = batch;
    size_t wrong = count_before(all->time->ints, all->count, exact_from(run));
    if (wrong == all->count) return true;
    TRY(vec_reserve(cx, given, 1));
    return (given->items[given->count++] = wrong ? batch_slice(cx, all, wrong, all->count - wrong) : MOVE(all));
}

bool slice_turn(Context *cx, SliceRun *run, Batches *given, SliceState *state) {
    const Operator *owner = run->owner;
    SliceState *own = &run->state;
    if (!own->is_exact) learn_exact_times(run);
    run->reads_left = BATCHES_A_TURN;
    for (size_t rows = 0, output; rows < 2 * BATCHES_A_TURN * owner->batch_rows;) {
        Progress progress;
        Batch *batch;
        TRY(pipeline_next(cx, run->pipeline, &progress, &output, &batch));
        if (!batch) break;
        rows += batch->count;
        TRY(keep_exact(cx, run, batch, given));
    }
    own->frontier = pipeline_frontier(run->pipeline);
    own->exact_from = exact_from(run);
    own->is_exact = own->exact_from != TICK_MAX && own->frontier >= own->exact_from;
    own->is_hopeless = !own->is_exact && (own->frontier == TICK_MAX ||
                                          run->gates[owner->slicing->longest].rows > owner->slicing->patience);
    *state = *own;
    return true;
}
