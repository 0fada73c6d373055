#include "engine/run/run.h"

#include "engine/error_text.h"
#include "engine/input/replay.h"
#include "engine/service/group.h"

Run *run_new(Context *cx, WeirConnection *connection, Document *document) {
    Run *run = mem_zalloc(cx, sizeof *run);
    TRY(run);
    binding_init(&run->binding, connection, document);
    run->rejects.connection = connection;
    run->told = (Horizon){TICK_MAX, TICK_MIN, true};
    return run;
}

void run_stop(Run *run) {
    if (run->pipeline) pipeline_free(MOVE(run->pipeline));
    for (size_t i = 0; run->cursors && i < run->job->scans.count; i++) {
        if (run->cursors[i]) run->cursors[i]->close(run->cursors[i]);
    }
    run->cursors = NULL;
    following_free(&run->following);
    if (run->has_bell) bell_close(&run->bell);
    run->has_bell = false;
    FOR_EACH (input, run->binding.inputs) {
        (*input)->tap = NULL;
        input_unload(*input);
    }
    FOR_EACH (target, run->targets) {
        outlet_cleanup(&target->outlet);
        target->outlet = NULL;
    }
}

void run_free(Run *run) {
    if (!run) return;
    run_stop(run);
    shuffle_free(run->shuffle);
    vec_free(&run->targets);
    rejects_forget(&run->rejects);
    binding_free(&run->binding);
    mem_free(run);
}

bool run_add(Context *cx, Run *run, Target target) {
    if (vec_push(cx, &run->targets, target)) return true;
    outlet_cleanup(&target.outlet);
    return false;
}

/* ---- Starting ---- */

bool run_plan(Context *cx, Run *run) {
    AUTO_FREE Request *requests = mem_alloc(cx, run->targets.count * sizeof *requests);
    TRY(requests);
    for (size_t i = 0; i < run->targets.count; i++) requests[i] = run->targets.items[i].request;
    TRY(run->job = binding_plan(cx, &run->binding, requests, run->reads_only_tables ? 1 : run->targets.count));
    run->began = cx->now;
    if (run->reads_only_tables && !(run->job = run->job->tables))
        FAIL(cx, WEIR_ERROR_QUERY, "a stream that the query reads has been replaced");
    return !run->shuffle || (run->job = shuffle_plan(cx, run->shuffle, run->job));
}

/* The columns that any scan of the input needs; *is_scanned tells whether there is one. */
static bool needed_columns(Context *cx, const Job *job, const Input *input, Columns *needed, bool *is_scanned) {
    size_t count = input->source.schema.count;
    uint8_t *flags = NEW_ARRAY(cx, uint8_t, count);
    TRY(flags);
    *is_scanned = false;
    FOR_EACH (scan, job->scans) {
        if (scan->source != &input->source) continue;
        *is_scanned = true;
        for (size_t i = 0; i < scan->column_count; i++) flags[scan->columns[i]] = 1;
    }
    return columns_flagged(cx, flags, count, needed);
}

static bool load_input(Context *cx, const Run *run, Input *input, Columns needed, bool *widened) {
    WeirConnection *connection = run->binding.connection;
    if (run->may_let_go) connection_let_go(connection);
    bool is_loaded = input_load(cx, connection, input, needed, widened);
    if (run->may_let_go) connection_take_back(connection);
    return is_loaded;
}

static bool open_inputs(Context *cx, Run *run, bool are_live, bool *widened) {
    *widened = false;
    FOR_EACH (each, run->binding.inputs) {
        Input *input = *each;
        Columns needed;
        bool is_scanned;
        TRY(needed_columns(cx, run->job, input, &needed, &is_scanned));
        if (!is_scanned || input->channel || input->source.is_live != are_live) continue;
        TRY(are_live ? input_attach(cx, input, needed) : load_input(cx, run, input, needed, widened));
        if (*widened) break;
    }
    return true;
}

static bool plan_and_load(Context *cx, Run *run) {
    for (bool widened = true; widened;) {
        FOR_EACH (input, run->binding.inputs) input_unload(*input);
        TRY(run_plan(cx, run) && open_inputs(cx, run, false, &widened));
    }
    run->finite = run->told;
    FOR_EACH (each, run->binding.inputs) {
        Input *input = *each;
        TRY(rejects_write(cx, &input->rejects));
        if (input->ordered) horizon_widen(&run->finite, (Horizon){input->intake.first, input->intake.last, true});
    }
    /* Even a run with no input replaces the rejects of an earlier day. */
    return rejects_write(cx, &run->rejects);
}

/* A forgotten --input, or one with a misspelt name, must not look like a stream with no rows. */
static bool check_fed(Context *cx, const Run *run) {
    const Document *document = run->binding.document;
    if (!document || !(document->flags & WEIR_SCRIPT_NO_PUSHES)) return true;
    FOR_EACH (input, run->binding.inputs) {
        const Relation *stream = (*input)->relation;
        if (stream->home != HOME_PUSHED || stream->is_brokered || stream->intake.rows) continue;
        FOR_EACH (other, run->binding.connection->database->relations) {
            if (!(*other)->is_implied || (*other)->was_read) continue;
            error_set(cx, WEIR_ERROR_QUERY, stream->name.span, NULL,
                      "stream \"%s\" has no input, and the input \"%s\" is not used", stream->name.text,
                      (*other)->name.text);
            error_hint(cx, "did you mean --input %s=%s?", stream->name.text, (*other)->path.text);
            return false;
        }
    }
    return true;
}

bool run_is_fed_by_script(const Run *run) {
    const Document *document = run->binding.document;
    return document && (document->flags & WEIR_SCRIPT_NO_PUSHES) && !binding_reads_pipe(&run->binding);
}

static bool open_outlets(Context *cx, Run *run) {
    for (size_t i = 0; i < run->targets.count; i++) {
        const Target *target = &run->targets.items[i];
        /* A script's own rows are finite, so a file of them can appear whole. */
        bool is_live = run->is_live && !(target->path && run_is_fed_by_script(run));
        if (target->outlet && target->outlet->open)
            TRY(target->outlet->open(target->outlet, cx, run->job->outputs.items[i].schema, is_live));
    }
    return true;
}

static bool reject_row(void *owner, Context *cx, const Error *reason) {
    const Script *script = reason->span.script;
    RowPlace place = {.file = script && script->name ? script->name : "sql", .line = span_line(reason->span)};
    if (((Run *)owner)->name) place = (RowPlace){.file = ((Run *)owner)->name};
    return rejects_add(&((Run *)owner)->rejects, cx, &place, reason->message);
}

static bool pulse(void *owner, Context *cx) {
    const Run *run = owner;
    const Meter *meter = &run->meter;
    uint64_t read = meter->done, done = MIN(read, meter->total);
    double fraction = run->is_live || !meter->total ? -1 : (double)done / (double)meter->total;
    return connection_progress(cx, run->binding.connection, "running", fraction, done);
}

static void update_horizon(Run *run) {
    run->horizon = run->finite;
    FOR_EACH (input, run->binding.inputs) {
        if ((*input)->tap) ((*input)->channel ? tap_catch_up : live_tap_reach)((*input)->tap, &run->horizon);
    }
}

static Cursor *open_tap(Context *cx, Run *run, Input *input, const Scan *scan) {
    TapSpec spec = {.columns = scan->columns, .column_count = scan->column_count, .spill_folder = run->spill_folder};
    spec.kind = !input->source.is_stream ? TAP_TABLE
                : !input->source.is_live ? TAP_PRESENT
                : !run->name             ? TAP_SUBSCRIBER
                : run->is_restored       ? TAP_RESTORED
                                         : TAP_DUTY;
    if (spec.kind == TAP_SUBSCRIBER) {
        if (!run->has_bell) TRY(run->has_bell = bell_open(cx, &run->bell));
        spec.bell = &run->bell;
    }
    return input->tap = channel_tap(cx, input->channel, spec);
}

static bool open_cursors(Context *cx, Run *run, Replay **replays) {
    for (size_t i = 0; i < run->job->scans.count; i++) {
        const Scan *scan = &run->job->scans.items[i];
        Input *input = (Input *)scan->source;
        if (run->shuffle && !shuffle_stage(run->shuffle)->scan) {
            TRY(run->cursors[i] = shuffle_open(cx, run->shuffle, i));
        } else if (scan->is_follower) {
            TRY(run->cursors[i] = following_open(cx, &run->following, run->job->tables));
        } else if (input->channel) {
            TRY(run->cursors[i] = open_tap(cx, run, input, scan));
            if (!input->source.is_stream)
                TRY(group_add_rejects(cx, run->binding.connection->database->service, input->tap));
        } else {
            TRY((run->cursors[i] = input_open(cx, input, scan, &run->meter)) &&
                input_replay(cx, input, scan, &run->meter, &replays[i]));
        }
    }
    /* It may run for months, and must not keep what its tables were. */
    FOR_EACH (input, run->binding.inputs) {
        if (run->job->tables && !(*input)->source.is_stream) version_release(MOVE((*input)->version));
    }
    return true;
}

bool run_start(Context *cx, Run *run) {
    WeirConnection *connection = run->binding.connection;
    const Settings *settings = &connection->settings;
    USE_ARENA(cx, &run->binding.arena);
    if (connection->cancelled) FAIL(cx, WEIR_ERROR_CANCELLED, "cancelled");
    bool widened;
    TRY(plan_and_load(cx, run) && check_fed(cx, run));
    run->may_let_go &= !binding_reads_pipe(&run->binding);
    run->is_live = run->ends_pushes ? binding_reads_pipe(&run->binding) : binding_is_live(&run->binding);
    TRY(open_inputs(cx, run, true, &widened) && open_outlets(cx, run));
    TRY(run->cursors = NEW_ARRAY(cx, Cursor *, run->job->scans.count));
    Replay **replays = NEW_ARRAY(cx, Replay *, run->job->scans.count);
    TRY(replays);
    Service *service = run->name || run->reads_only_tables ? NULL : service_of(connection);
    if (service) service_hold(service);
    bool is_open = open_cursors(cx, run, replays);
    if (service) service_let_run(service);
    TRY(is_open);
    if (run->ends_pushes) TRY(run_end_pushes(cx, run));
    update_horizon(run);
    PipelineOptions options = {.batch_rows = settings->batch_size,
                               .threads = settings->threads,
                               .profile = run->profiles,
                               .restore_each_batch = settings->restore_each_batch,
                               .replays = replays,
                               .always_slice = settings->always_slice,
                               .cancel = &connection->cancelled,
                               .reject = rejects_wanted(&run->rejects) ? reject_row : NULL,
                               .pulse = pulse,
                               .owner = run};
    TRY(run->pipeline = pipeline_new(cx, run->job, run->cursors, &run->horizon, options));
    return true;
}

static bool takes_pushes(const Input *input) {
    return input->tap && !input->channel && !input->reader && !input->link && !input->has_ended;
}

bool run_takes_pushes(const Run *run) {
    FOR_EACH (input, run->binding.inputs) {
        if (takes_pushes(*input)) return true;
    }
    return false;
}

bool run_end_pushes(Context *cx, Run *run) {
    FOR_EACH (input, run->binding.inputs) {
        if (!takes_pushes(*input)) continue;
        TRY(live_tap_end(cx, (*input)->tap));
        (*input)->has_ended = true;
    }
    return true;
}

/* ---- Running ---- */

static bool reach_all(Context *cx, const Run *run, OutletStage stage) {
    FOR_EACH (target, run->targets) {
        if (target->outlet && target->outlet->reach) TRY(target->outlet->reach(target->outlet, cx, stage));
    }
    return true;
}

bool run_close_target(Context *cx, Target *target) {
    AUTO_OUTLET Outlet *outlet = MOVE(target->outlet);
    return !outlet || (outlet->reach(outlet, cx, OUTLET_COMPLETE) && outlet->reach(outlet, cx, OUTLET_PUBLISH));
}

static bool step_pipeline(Context *cx, Run *run, Progress *progress, size_t *index, Batch **batch) {
    WeirConnection *connection = run->binding.connection;
    if (run->has_bell) TRY(following_refresh(cx, run));
    update_horizon(run);
    if (run->may_let_go) connection_let_go(connection);
    bool has_stepped = pipeline_next(cx, run->pipeline, progress, index, batch);
    if (run->may_let_go) connection_take_back(connection);
    return has_stepped;
}

static bool work(Context *cx, Run *run, Batch **out) {
    USE_ARENA(cx, &run->binding.arena);
    *out = NULL;
    while (!run->is_done) {
        AUTO_BATCH Batch *batch = NULL;
        Progress progress;
        size_t index;
        TRY(step_pipeline(cx, run, &progress, &index, &batch));
        if (run->rejects.rows) TRY(rejects_write(cx, &run->rejects));
        if (progress == PROGRESS_STARVED) {
            TRY(reach_all(cx, run, OUTLET_FLUSH));
            if (run->has_bad_input) cx->error = run->bad_input;
            return !run->has_bad_input;
        }
        if (progress == PROGRESS_DONE) {
            TRY(reach_all(cx, run, OUTLET_COMPLETE) && reach_all(cx, run, OUTLET_PUBLISH));
            run->is_done = true;
            if (!run->profiles && !run->name) run_stop(run);
            break;
        }
        const Target *target = &run->targets.items[index];
        if (target->outlet) {
            TRY(target->outlet->write(target->outlet, cx, batch));
            if (run->may_let_go) connection_yield(run->binding.connection);
        } else if (!target->sink) {
            *out = MOVE(batch);
            break;
        }
    }
    return true;
}

bool run_next(Context *cx, Run *run, Batch **batch) {
    if (work(cx, run, batch)) return true;
    /* What a live run has found final stays true when the run fails. */
    Error error = cx->error;
    if (run->is_live) (void)reach_all(cx, run, OUTLET_FLUSH);
    cx->error = error;
    return false;
}

bool run_plan_wait(Context *cx, const Run *run, Wait *wait) {
    if (run->has_bell)
        return vec_push(cx, &wait->descriptors, (struct pollfd){.fd = run->bell.ends[0], .events = POLLIN});
    FOR_EACH (input, run->binding.inputs) TRY(input_plan_wait(cx, *input, wait));
    FOR_EACH (target, run->targets) {
        const Bell *alarm = target->outlet ? target->outlet->alarm : NULL;
        if (alarm) TRY(vec_push(cx, &wait->descriptors, (struct pollfd){.fd = alarm->ends[0], .events = POLLIN}));
    }
    return true;
}

bool run_pump(Context *cx, Run *run) {
    if (run->has_bell) {
        bell_silence(&run->bell);
        return true;
    }
    FOR_EACH (input, run->binding.inputs) {
        if (input_pump(cx, run->binding.connection, *input)) continue;
        TRY(cx->error.status == WEIR_ERROR_DATA);
        run->has_bad_input = true;
        run->bad_input = cx->error;
        break;
    }
    return true;
}

bool run_await(Context *cx, Run *run, Tick deadline) {
    if (!run->is_live) FAIL(cx, WEIR_ERROR_INTERNAL, "a query over finite input has stalled");
    CLEANUP(mem_cleanup) Wait wait = {.deadline = deadline};
    return run_plan_wait(cx, run, &wait) && connection_wait(cx, run->binding.connection, &wait) && run_pump(cx, run);
}

bool run_finish(Context *cx, Run *run) {
    while (!run->is_done) {
        AUTO_BATCH Batch *batch = NULL;
        TRY(run_next(cx, run, &batch));
        if (!batch && !run->is_done) TRY(run_await(cx, run, TICK_MAX));
    }
    return true;
}

bool run_whole(Context *cx, Run *run) {
    run->ends_pushes = true;
    run->may_let_go = run->binding.connection->database->service && !run->reads_only_tables;
    return run_start(cx, run) && run_finish(cx, run);
}
