#include <xxhash.h>

#include "base/name.h"
#include "engine/service/group.h"
#include "engine/service/state.h"
#include "sql/lexer.h"

/* ---- Where its rows go ---- */

static bool open_output(Outlet *outlet, Context *cx, Schema schema, bool is_live) {
    Duty *duty = (Duty *)outlet;
    (void)is_live;
    if (duty->relation->object == AST_OBJECT_SINK) return sink_open(cx, duty, schema);
    bool is_relation = duty->run->job->outputs.items[0].kind == KIND_RELATION;
    Retention retention;
    TRY(retention_of(cx, statement_option(duty->relation->declaration, "retain"), &retention));
    if (!is_relation) retention.bytes = duty->connection->settings.memory / 4;
    /* No SELECT reaches a member. */
    if (duty->service->share) retention.rows = 0;
    return (duty->channel = channel_new(cx, schema, is_relation, retention)) != NULL;
}

static bool write_output(Outlet *outlet, Context *cx, const Batch *batch) {
    Duty *duty = (Duty *)outlet;
    if (duty->relation->object != AST_OBJECT_STREAM) duty->rows += batch->count;
    TRY(flow_reject(cx, duty, &duty->run->rejects));
    return duty->channel ? channel_publish(cx, duty->channel, batch)
                         : outbox_add(cx, duty->outbox, batch, duty->service->applied);
}

/* ---- Stalls ---- */

static bool has_stalled(const Duty *duty) {
    return duty->stall > duty->connection->settings.max_stall;
}

/* All duties take turns, and no statement can stop one, so one that works on and on without reading fails. The calls
 * are counted, not timed: a process that was suspended has not worked. */
static bool watch_progress(void *state, const WeirProgress *progress) {
    Duty *duty = state;
    if (!duty->run || !duty->run->pipeline || duty->relation->object == AST_OBJECT_STREAM) return true;
    uint64_t mark = progress->rows;
    const Input *input;
    for (size_t i = 0; (input = duty_input(duty, i)); i++) mark -= tap_status(input->tap).rows;
    FOR_EACH (follower, duty->run->following.followers) mark += (*follower)->sent;
    duty->stall = mark == duty->reading_mark ? duty->stall + PROGRESS_STEP : 0;
    duty->reading_mark = mark;
    return !has_stalled(duty);
}

static void explain_stall(Duty *duty) {
    Context cx;
    error_set(&cx, WEIR_ERROR_DATA, (Span){0},
              "look for a cross join, or for a tiny HOP or RSTREAM step over a gap in time; or raise max_stall",
              "it held up all other views, working for over %g seconds without getting on in its input",
              (double)duty->connection->settings.max_stall / TICKS_PER_SECOND);
    duty->failure = cx.error;
}

/* ---- Life ---- */

Duty *duty_new(Context *cx, Service *service, Relation *relation) {
    AUTO_FREE Duty *duty = mem_zalloc(cx, sizeof *duty);
    TRY(duty && (duty->connection = connection_clone(cx, service->connection)));
    /* State is saved on one thread. */
    duty->connection->settings.threads = 1;
    duty->connection->on_progress = watch_progress;
    duty->connection->progress_user = duty;
    duty->outlet = (Outlet){.open = open_output, .write = write_output};
    duty->service = service;
    duty->relation = relation_retain(relation);
    duty->id = random_id();
    duty->watermark = TICK_MIN;
    duty->tick_due = TICK_MAX;
    return MOVE(duty);
}

void duty_close(Duty *duty, const char *has) {
    run_free(MOVE(duty->run));
    if (duty->channel) {
        Context cx;
        error_set(&cx, WEIR_ERROR_CANCELLED, (Span){0}, NULL, "%s \"%s\" has %s", object_name(duty->relation->object),
                  duty->relation->name.text, has);
        channel_fail(duty->channel, &cx.error);
    }
    channel_release(MOVE(duty->channel));
    duty->state = DUTY_STALE;
    duty->stall = 0;
}

void duty_free(Duty *duty) {
    if (!duty) return;
    duty_close(duty, "been dropped");
    if (duty->outbox) outbox_close(duty->outbox);
    outbox_release(duty->outbox);
    push_keys_free(&duty->keys);
    arena_free(&duty->arena);
    relation_release(duty->relation);
    connection_drop(duty->connection);
    mem_free(duty);
}

const Input *duty_input(const Duty *duty, size_t index) {
    if (!duty->run) return NULL;
    FOR_EACH (input, duty->run->binding.inputs) {
        if ((*input)->channel && (*input)->tap && index-- == 0) return *input;
    }
    return NULL;
}

void duty_fail(Duty *duty, const Error *error) {
    const Relation *relation = duty->relation;
    const char *object = object_name(relation->object);
    if (duty->state == DUTY_FAILED) return;
    duty->failure = *error;
    duty->failure.span = (Span){0};
    if (has_stalled(duty)) explain_stall(duty);
    error = &duty->failure;
    duty->state = DUTY_FAILED;
    const Input *input;
    for (size_t i = 0; (input = duty_input(duty, i)); i++) tap_mute(input->tap);

    Context cx = {.memory = duty->service->memory};
    if (!duty->channel && relation->object != AST_OBJECT_SINK)
        duty->channel = channel_new(&cx, (Schema){0}, false, RETAIN_ALL);
    error_set(&cx, WEIR_ERROR_DATA, (Span){0}, NULL, "%s \"%s\" has failed: %s", object, relation->name.text,
              error->message);
    error_hint(&cx, "%s%s%s starts the %s again", error->hint, *error->hint ? "; " : "",
               duty->service->share ? "a higher group_version" : "CREATE OR REPLACE", object);
    if (duty->channel) channel_fail(duty->channel, &cx.error);
    service_log(duty->service, "%s", cx.error.message);
    /* Only the rows would make it fail on every server. */
    if (duty->service->share && error->status != WEIR_ERROR_DATA) duty->service->share->has_faltered = true;
    duty->service->wants_checkpoint = true;
    housekeeper_remind(duty->service, clock_steady());
}

bool duty_hand_over(Context *cx, Duty *duty) {
    const Relation *relation = duty->relation;
    duty->state = DUTY_GROUPED;
    if (relation->object == AST_OBJECT_SINK) return true;
    TRY(duty->channel = channel_new(cx, (Schema){0}, false, RETAIN_ALL));
    Context refusal;
    error_set(&refusal, WEIR_ERROR_QUERY, (Span){0}, "write them to a topic with CREATE SINK, and read that",
              "the rows of %s \"%s\" are spread over a group of servers", object_name(relation->object),
              relation->name.text);
    channel_fail(duty->channel, &refusal.error);
    return true;
}

void duty_add_figures(const Duty *duty, Figures *figures) {
    Tick watermark = duty->watermark;
    if (duty->state == DUTY_FAILED) figures->failure = duty->failure.message;
    figures->rows += duty->rows;
    figures->rejects += duty->rejects;
    figures->waiting += duty->waiting + (duty->outbox ? outbox_burden(duty->outbox).rows : 0);
    figures->state_bytes += memory_used(duty->connection->memory);
    figures->watermark = MIN(figures->watermark, watermark);
}

/* ---- What it reads ---- */

static Request request_of(const Duty *duty) {
    const Relation *relation = duty->relation;
    if (relation->object != AST_OBJECT_SINK) return (Request){.to_run = relation->name};
    return (Request){.query = relation->declaration->query, .is_sink = true};
}

bool duty_survey(Context *cx, Duty *duty, bool *is_live) {
    AUTO_BINDING Binding binding;
    binding_init(&binding, duty->connection, NULL);
    binding.reading = READING_DEFINITIONS;
    Request request = request_of(duty);
    bool is_planned = binding_plan(cx, &binding, &request, 1);
    arena_free(&duty->arena);
    memset(&duty->reads, 0, sizeof duty->reads);
    USE_ARENA(cx, &duty->arena);
    FOR_EACH (read, binding.named) {
        const char *name = (*read)->name.text;
        if (relation_find(duty->connection, name) != *read) continue;
        TRY((name = arena_string(cx, name, strlen(name))) && list_push(cx, &duty->reads, name));
    }
    duty->meaning = duty_meaning(duty);
    TRY(is_planned);
    if (binding_reads_pipe(&binding)) FAIL(cx, WEIR_ERROR_QUERY, "a served database cannot read a pipe");
    *is_live = binding_is_live(&binding);
    return true;
}

bool duty_reads(const Duty *duty, const char *name) {
    FOR_EACH (read, duty->reads) {
        if (name_equal(*read, name)) return true;
    }
    return false;
}

/* Of its words from the name on, so that servers whose scripts differ in layout agree. A member leaves out a stream's
 * options, which hold the group's version. */
uint64_t definition_hash(const Service *service, const Relation *relation, uint64_t hash) {
    const AstStatement *statement = relation ? relation->declaration : NULL;
    if (!statement) return hash + 1;
    size_t skipped_from = 0, skipped_to = 0;
    if (service->share && group_of(relation)) {
        Span last = statement->options.items[statement->options.count - 1].value.span;
        skipped_from = statement->options.items[0].name.span.offset;
        skipped_to = last.offset + last.length;
    }
    const char *text = statement->span.script->text;
    size_t end = statement->span.offset + statement->span.length;
    for (Token token = token_from(text, end, statement->name.span.offset); token.kind != TOKEN_END;
         token = token_from(text, end, token.offset + token.length)) {
        if (token.offset >= skipped_from && token.offset < skipped_to) continue;
        for (const char *at = text + token.offset; at < text + token.offset + token.length; at++) {
            char letter = token.kind == TOKEN_WORD && *at >= 'A' && *at <= 'Z' ? (char)(*at - 'A' + 'a') : *at;
            hash = XXH3_64bits_withSeed(&letter, 1, hash);
        }
        hash++;
    }
    return hash;
}

uint64_t duty_meaning(const Duty *duty) {
    uint64_t hash = definition_hash(duty->service, relation_find(duty->connection, duty->relation->name.text), 0);
    FOR_EACH (read, duty->reads) hash = definition_hash(duty->service, relation_find(duty->connection, *read), hash);
    return hash;
}

/* ---- Running ---- */

static Run *run_for(Context *cx, const Duty *duty) {
    AUTO_RUN Run *run = run_new(cx, duty->connection, NULL);
    TRY(run && run_add(cx, run, (Target){.request = request_of(duty)}));
    run->binding.reading = READING_LIVE;
    run->binding.producing = duty->relation;
    run->binding.scope = duty->scope.text;
    return MOVE(run);
}

/* The member of a group has no folder to keep them in, and each server has its own files. */
static bool copy_files(Context *cx, const Duty *duty) {
    if (duty->service->share) return true;
    AUTO_RUN Run *run = run_for(cx, duty);
    return run && file_copies_make(cx, run);
}

static bool start_run(Context *cx, Duty *duty, bool is_restored) {
    TRY(is_restored || copy_files(cx, duty));
    Run *run = duty->run = run_for(cx, duty);
    TRY(run);
    run->targets.items[0].outlet = &duty->outlet;
    run->rejects.is_kept = true;
    run->name = duty->relation->name.text;
    run->is_restored = is_restored;
    run->spill_folder = duty->service->folder.items;
    return run_start(cx, run) && (is_restored || following_refresh(cx, run));
}

bool duty_open(Context *cx, Duty *duty, bool is_restored) {
    USE_MEMORY(cx, duty->connection->memory);
    if (!is_restored) duty->began = clock_now() / 1000 * 1000;
    duty->scope = copy_scope(duty->id, duty->began);
    Tick now = cx->now;
    cx->now = duty->began;
    bool has_started = start_run(cx, duty, is_restored);
    cx->now = now;
    if (has_started) duty->state = DUTY_RUNNING;
    return has_started;
}

static bool drain(Context *cx, Duty *duty) {
    Run *run = duty->run;
    Batch *none;
    TRY(run_next(cx, run, &none) && flow_reject(cx, duty, &run->rejects));
    Tick watermark = pipeline_frontier(run->pipeline);
    duty->watermark = watermark;
    bool is_burdened = duty->outbox && outbox_burden(duty->outbox).is_full;
    uint64_t waiting = 0;
    for (size_t i = 0; i < run->job->scans.count; i++) {
        const Scan *scan = &run->job->scans.items[i];
        if (scan->is_follower || !((Input *)scan->source)->channel) continue;
        if (!pipeline_wants(run->pipeline, i)) tap_mute(run->cursors[i]);
        TapStatus status = tap_status(run->cursors[i]);
        is_burdened |= status.is_full;
        waiting += status.rows;
    }
    duty->is_burdened = is_burdened;
    if (duty->relation->object != AST_OBJECT_STREAM) duty->waiting = waiting;
    return duty->channel ? channel_reach(cx, duty->channel, watermark, run->horizon) : outbox_tighten(cx, duty->outbox);
}

static Context *context_for(const Duty *duty, Context *cx) {
    cx->memory = duty->connection->memory;
    cx->arena = NULL;
    cx->now = duty->began;
    return cx;
}

void duty_drain(Duty *duty) {
    Context cx;
    if (duty->state == DUTY_RUNNING && !drain(context_for(duty, &cx), duty)) duty_fail(duty, &cx.error);
    duty->stall = 0;
}

void duty_settle(Duty *duty) {
    Context cx;
    for (bool has_moved = true; has_moved;) {
        duty_drain(duty);
        if (duty->state != DUTY_RUNNING) break;
        if (!pipeline_settle(context_for(duty, &cx), duty->run->pipeline, &has_moved)) duty_fail(duty, &cx.error);
    }
}
