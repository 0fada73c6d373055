/* The driver. It asks for an output's next rows by stepping its operator, and when that can do nothing, by asking
 * the same of the input whose watermark is lowest. So inputs stay level in time and little waits in between. */
#include "exec/pipeline.h"

#include <stdatomic.h>
#include <time.h>

#include "exec/assembly.h"

enum { STEPS_A_PULSE = 256 };

const PlanProfile *pipeline_profiles(const Pipeline *pipeline) {
    return pipeline->profiles;
}

static uint64_t clock_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)(now.tv_sec * TICKS_PER_SECOND + now.tv_nsec);
}

static bool step_profiled(Context *cx, Pipeline *pipeline, Operator *op) {
    PlanProfile *profile = &pipeline->profiles[op->plan->index];
    Memory *whole = cx->memory;
    cx->memory = pipeline->accounts[op->plan->index];
    uint64_t began = clock_nanoseconds(), emitted = op->emitted;
    bool ok = op->class->step(cx, op);
    profile->nanoseconds += clock_nanoseconds() - began;
    profile->rows += op->emitted - emitted;
    profile->peak_bytes = MAX(profile->peak_bytes, memory_used(cx->memory));
    cx->memory = whole;
    return ok;
}

/* Says whose state is too large: it is the likeliest to have asked when memory ran out. */
static void blame(Context *cx, const Operator *op) {
    const char *bound = op->cursor || op->class != operator_class(op->plan) ? NULL : plan_state_bound(op->plan);
    if (cx->error.status != WEIR_ERROR_MEMORY || !bound) return;
    error_append(cx, " in the operator \"%s\", which holds %s", plan_name(op->plan), bound);
    error_hint(cx, "use a shorter window or fewer keys, or raise the budget with --memory");
    cx->error.span = op->plan->span;
}

/* An operator that is done, as after a LIMIT, stops those that only it reads. */
static void stop_inputs(Operator *op) {
    for (size_t i = 0; i < op->input_count; i++) {
        Operator *input = op->inputs[i];
        bool is_read = input->watermark == TICK_MAX;
        inlet_free(&op->inlets[i]);
        FOR_EACH (outlet, input->outlets) is_read |= !outlet->reader || outlet->reader->watermark != TICK_MAX;
        if (is_read) continue;
        input->watermark = TICK_MAX;
        input->is_busy = false;
        stop_inputs(input);
    }
}

static void announce_watermark(Operator *op) {
    FOR_EACH (outlet, op->outlets) outlet->inlet->watermark = MAX(outlet->inlet->watermark, op->watermark);
}

typedef enum Effect { EFFECT_NONE, EFFECT_WORKED, EFFECT_GAVE } Effect;

static bool step(Context *cx, Pipeline *pipeline, Operator *op, Effect *effect) {
    if (pipeline->options.cancel && atomic_load_explicit(pipeline->options.cancel, memory_order_relaxed)) {
        FAIL(cx, WEIR_ERROR_CANCELLED, "the query was cancelled");
    }
    if (pipeline->options.pulse && ++pipeline->steps % STEPS_A_PULSE == 0)
        TRY(pipeline->options.pulse(pipeline->options.owner, cx));
    size_t waiting = op->inlets[0].rows + op->inlets[1].rows;
    uint64_t emitted = op->emitted;
    Tick watermark = op->watermark;
    bool was_busy = op->is_busy;
    op->has_worked = false;
    if (!(pipeline->accounts ? step_profiled(cx, pipeline, op) : op->class->step(cx, op))) {
        blame(cx, op);
        return false;
    }
    op->watermark = MAX(op->watermark, watermark);
    bool worked = op->has_worked || was_busy || op->is_busy || waiting != op->inlets[0].rows + op->inlets[1].rows;
    *effect = op->emitted != emitted || op->watermark != watermark ? EFFECT_GAVE : worked ? EFFECT_WORKED : EFFECT_NONE;
    pipeline->moves += *effect != EFFECT_NONE;
    announce_watermark(op);
    if (op->watermark == TICK_MAX) stop_inputs(op);
    pipeline->restore_is_due |= pipeline->options.restore_each_batch && op->cursor && *effect == EFFECT_GAVE;
    return true;
}

/* Runs until the operator gives rows or moves its watermark, unless it must wait for a live input. */
static bool advance(Context *cx, Pipeline *pipeline, Operator *op, bool *gave) {
    *gave = false;
    while (op->watermark != TICK_MAX && !pipeline->restore_is_due) {
        Effect effect;
        TRY(step(cx, pipeline, op, &effect));
        *gave = effect == EFFECT_GAVE;
        if (*gave || (effect == EFFECT_NONE && op->input_count == 0)) break;
        if (effect == EFFECT_WORKED) continue;
        bool fed;
        TRY(advance(cx, pipeline, op->inputs[operator_lagging_input(op)], &fed));
        if (!fed) break;
    }
    return true;
}

static bool save(Context *cx, Pipeline *pipeline, Saved *saved) {
    for (size_t i = 0; i < pipeline->job->plans.count; i++) {
        Operator *op = pipeline->operators[i];
        for (Effect effect; op->is_busy;) TRY(step(cx, pipeline, op, &effect));
        TRY(saved_put_int(cx, saved, op->watermark));
        if (op->watermark == TICK_MAX) continue;
        for (Inlet *inlet = op->inlets; inlet < op->inlets + op->input_count; inlet++) {
            TRY(saved_put_int(cx, saved, (int64_t)inlet->rows));
            for (Batch *batch; inlet->rows;)
                TRY(inlet_take(cx, inlet, SIZE_MAX, &batch) && saved_put(cx, saved, batch));
        }
        if (op->class->save) TRY(op->class->save(cx, op, saved));
    }
    return true;
}

bool pipeline_restore(Context *cx, Pipeline *pipeline, Saved *saved) {
    for (size_t i = 0; i < pipeline->job->plans.count; i++) {
        Operator *op = pipeline->operators[i];
        op->watermark = saved_take_int(saved);
        announce_watermark(op);
        if (op->watermark == TICK_MAX) continue;
        for (Inlet *inlet = op->inlets; inlet < op->inlets + op->input_count; inlet++) {
            for (size_t rows = (size_t)saved_take_int(saved); inlet->rows < rows;) {
                Batch *batch = batch_extend(cx, saved_take(saved), 0);
                TRY(batch && inlet_push(cx, inlet, batch));
            }
        }
        if (op->class->restore) TRY(op->class->restore(cx, op, saved));
    }
    return true;
}

bool pipeline_save(Context *cx, Pipeline *pipeline, Saved *saved, Memory *copies) {
    Memory *own = cx->memory;
    cx->memory = copies;
    bool is_saved = save(cx, pipeline, saved);
    cx->memory = own;
    TRY(is_saved);
    return pipeline_rebuild(cx, pipeline) && pipeline_restore(cx, pipeline, saved);
}

static bool save_and_restore(Context *cx, Pipeline *pipeline) {
    CLEANUP(saved_free) Saved saved = {0};
    TRY(pipeline_save(cx, pipeline, &saved, cx->memory));
    pipeline->restore_is_due = false;
    return true;
}

bool pipeline_settle(Context *cx, Pipeline *pipeline, bool *has_moved) {
    uint64_t moves = pipeline->moves;
    FOR_EACH (node, pipeline->job->plans) {
        Operator *op = pipeline->operators[(*node)->index];
        bool is_finite = op->cursor && !(*node)->source->is_live;
        for (Effect effect; op->is_busy || (is_finite && op->watermark != TICK_MAX);)
            TRY(step(cx, pipeline, op, &effect));
    }
    *has_moved = moves != pipeline->moves;
    return true;
}

bool pipeline_wants(const Pipeline *pipeline, size_t scan) {
    const Operator *op = pipeline->operators[pipeline->job->scans.items[scan].node];
    return op && op->watermark != TICK_MAX;
}

/* Moves the output that lags most, or if that one must wait, the others. */
static bool advance_outputs(Context *cx, Pipeline *pipeline) {
    size_t count = pipeline->wanted.count, lagging = 0;
    for (size_t i = 1; i < count; i++) {
        if (pipeline->outputs[i].watermark < pipeline->outputs[lagging].watermark) lagging = i;
    }
    bool gave = false;
    for (size_t i = 0; i < count && !gave; i++) {
        const Plan *plan = pipeline->wanted.items[(lagging + i) % count].plan;
        TRY(advance(cx, pipeline, pipeline->operators[plan->index], &gave));
    }
    return !pipeline->restore_is_due || save_and_restore(cx, pipeline);
}

bool pipeline_next(Context *cx, Pipeline *pipeline, Progress *progress, size_t *output, Batch **batch) {
    *batch = NULL;
    for (uint64_t moves = pipeline->moves - 1;;) {
        bool is_done = true;
        for (*output = 0; *output < pipeline->wanted.count; ++*output) {
            Inlet *inlet = &pipeline->outputs[*output];
            *progress = PROGRESS_BATCH;
            if (inlet->rows) return inlet_take(cx, inlet, 2 * pipeline->options.batch_rows, batch);
            is_done &= inlet->watermark == TICK_MAX;
        }
        *progress = is_done ? PROGRESS_DONE : PROGRESS_STARVED;
        if (is_done || moves == pipeline->moves) return true;
        moves = pipeline->moves;
        TRY(advance_outputs(cx, pipeline));
    }
}
