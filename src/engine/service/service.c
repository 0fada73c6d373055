/* Starting and stopping a served database, and what statements ask of it. */
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/name.h"
#include "engine/connector/connector.h"
#include "engine/secret.h"
#include "engine/service/group.h"
#include "engine/service/state.h"
#include "engine/statement/define.h"
#include "engine/table/edit.h"

#define LOG_FOLDER "%s/log"

enum { KEPT_REJECTS = 100000, KEPT_REJECT_BYTES = 32 << 20 };

uint64_t random_id(void) {
    uint64_t id = 0;
    while (id == 0 && getrandom(&id, sizeof id, 0) != sizeof id) continue;
    return id;
}

void service_log(const Service *service, const char *format, ...) {
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    CLEANUP(arena_free) Arena scratch = {0};
    Context cx = {.memory = service->memory, .arena = &scratch};
    const char *safe = redact(&cx, line, strlen(line));
    if (safe && service->on_log) service->on_log(service->log_user, safe);
}

Service *service_of(const WeirConnection *connection) {
    Service *service = connection->database->service;
    return service && service->connection ? service : NULL;
}

const Share *service_share(const Service *service) {
    return service ? service->share : NULL;
}

bool service_owns(const WeirConnection *connection) {
    const Service *service = connection->database->service;
    return service && service->connection == connection;
}

bool service_is_running(Context *cx, const Service *service) {
    if (!service->connection) FAIL(cx, WEIR_ERROR_CANCELLED, "the server has stopped");
    return true;
}

/* ---- Duties ---- */

Duty *service_duty(const Service *service, const Relation *relation) {
    FOR_EACH (duty, service->duties) {
        if ((*duty)->relation == relation) return *duty;
    }
    return NULL;
}

Channel *service_channel(const Service *service, const Relation *relation) {
    if (relation == service->rejects_table) return service->rejects;
    const Duty *duty = service_duty(service, relation);
    return duty ? duty->channel : NULL;
}

const char *service_copy_scope(const Service *service, const Relation *view) {
    const Duty *duty = service ? service_duty(service, view) : NULL;
    return duty && duty->state == DUTY_RUNNING ? duty->scope.text : NULL;
}

Relation *service_rejects(const Service *service) {
    return service->rejects_table;
}

uint64_t service_id(const Service *service, const Relation *relation) {
    const Duty *duty = service_duty(service, relation);
    return duty ? duty->id : 0;
}

uint64_t service_position(const Service *service) {
    return log_last_durable(service->log);
}

Outbox *service_outbox(const Service *service, const Relation *sink) {
    const Duty *duty = service_duty(service, sink);
    return duty && duty->outbox ? outbox_retain(duty->outbox) : NULL;
}

/* Whether something reads it together with a stream that is further on. */
static bool holds_back(const Service *service, const Relation *stream) {
    FOR_EACH (reader, service->duties) {
        if (!duty_reads(*reader, stream->name.text)) continue;
        FOR_EACH (name, (*reader)->reads) {
            const Relation *other = relation_find(service->connection, *name);
            if (other && other->live && live_head(other->live).watermark > live_head(stream->live).watermark)
                return true;
        }
    }
    return false;
}

Figures service_figures(const Service *service, const Relation *relation) {
    const Duty *duty = service_duty(service, relation);
    if (!duty) return (Figures){0};
    DutyState state = duty->state;
    Figures figures = {.runs = state != DUTY_FINITE || relation->object == AST_OBJECT_SINK,
                       .is_done = state == DUTY_FINITE || duty->watermark == TICK_MAX,
                       .holds_back = relation->live && holds_back(service, relation),
                       .is_grouped = state == DUTY_GROUPED,
                       .trouble = duty->trouble[0] ? duty->trouble : NULL,
                       .watermark = TICK_MAX};
    if (figures.is_grouped) {
        group_add_figures(service, relation, &figures);
    } else {
        duty_add_figures(duty, &figures);
    }
    return figures;
}

void service_hold(Service *service) {
    pthread_mutex_lock(&service->flow);
}

void service_let_run(Service *service) {
    pthread_mutex_unlock(&service->flow);
    housekeeper_remind(service, clock_steady() + TICKS_PER_SECOND / 20);
}

/* ---- Statements ---- */

const AstOption *statement_option(const AstStatement *statement, const char *name) {
    for (size_t i = 0; statement && i < statement->options.count; i++) {
        if (name_equal(statement->options.items[i].name.text, name)) return &statement->options.items[i];
    }
    return NULL;
}

/* With `settles` it goes on to all that has been appended, and holds the lock from then on. */
static bool catch_up(Context *cx, WeirConnection *connection, bool settles) {
    Service *service = connection->database->service;
    TRY(service_is_running(cx, service) && log_sync(cx, service->log, connection->awaited_frame, &(bool){0}));
    uint64_t frame = flow_catch_up(service, connection);
    for (;;) {
        TRY(service_is_running(cx, service) && (!settles || flow_settle(cx, service)));
        if (service->is_unreconciled) return true;
        if (settles) frame = service->applied;
        (void)sinks_deliver(service, frame);
        if (!sinks_are_kept_out(service, frame)) return true;
        TRY(connection_await_change(cx, connection));
    }
}

bool service_catch_up(Context *cx, WeirConnection *connection) {
    return !connection->database->service || catch_up(cx, connection, false);
}

static bool changes_names(const AstStatement *statement) {
    static const bool kinds[] = {[AST_CREATE_STREAM] = true,
                                 [AST_CREATE_TABLE] = true,
                                 [AST_CREATE_VIEW] = true,
                                 [AST_CREATE_SINK] = true,
                                 [AST_DROP] = true};
    return statement->kind < COUNT_OF(kinds) && kinds[statement->kind];
}

static bool has_log(const Database *database, bool with_frames) {
    const char *folder = store_folder(database->store);
    char path[PATH_MAX];
    return folder && snprintf(path, sizeof path, LOG_FOLDER, folder) < PATH_MAX && log_exists(path, with_frames);
}

bool service_check_pushed(Context *cx, const Database *database, AstName stream) {
    if (database->service || !has_log(database, false)) return true;
    FAIL_HINT(cx, WEIR_ERROR_QUERY, stream.span, "start the server, and send the rows to it",
              "stream \"%s\" belongs to a server, which would never see rows that are pushed here", stream.text);
}

/* The rows that a crash has left in the log need the definitions that they were pushed under. */
static bool check_replayed(Context *cx, WeirConnection *connection, const AstStatement *statement) {
    if (!relation_find(connection, statement->name.text) || !has_log(connection->database, true)) return true;
    FAIL_HINT(cx, WEIR_ERROR_QUERY, statement->name.span,
              "send the statement to the server; if none runs, start one first",
              "\"%s\" cannot be dropped or replaced here, as the server's log has rows that no checkpoint has",
              statement->name.text);
}

/* A table that nothing reads needs no checkpoint, and so can be dropped from a full disk. */
static bool concerns_duties(const WeirConnection *connection, const char *name) {
    const Relation *relation = relation_find(connection, name);
    FOR_EACH (other, connection->database->relations) {
        if ((*other)->object != AST_OBJECT_CUBE && relation_reads(*other, name)) return true;
    }
    return relation && relation_has_duty(relation);
}

/* No log may need a definition that is gone, and a backup has no log. */
static bool empty_log(Context *cx, WeirConnection *connection) {
    Service *service = connection->database->service;
    TRY(catch_up(cx, connection, true));
    bool is_needed = log_bytes(service->log) || service->wants_checkpoint || service->cuts != service->committed_cut;
    return !is_needed || checkpoint_write(cx, service, false);
}

static bool follow_names(Context *cx, Service *service, const WeirConnection *author) {
    service->author = author;
    bool is_reconciled = reconcile(cx, service);
    service->author = NULL;
    return is_reconciled;
}

bool statement_needs_duties(const AstStatement *statement) {
    bool fills = statement->kind == AST_CREATE_TABLE || statement->kind == AST_INSERT;
    return fills && statement->query && statement->query->kind != AST_VALUES;
}

/* A batch cannot wait for a table, as no other statement could give it back. */
bool service_begin_batch(Context *cx, WeirConnection *connection) {
    if (!connection->database->service) return true;
    TRY(catch_up(cx, connection, false));
    while (connection->database->changes) TRY(connection_await_change(cx, connection));
    connection->is_in_batch = true;
    return connection->is_in_batch = empty_log(cx, connection);
}

bool service_end_batch(Context *cx, WeirConnection *connection) {
    if (!connection->is_in_batch) return true;
    connection->is_in_batch = false;
    return follow_names(cx, connection->database->service, connection);
}

bool service_before(Context *cx, WeirConnection *connection, const AstStatement *statement) {
    Service *service = connection->database->service;
    bool only_pushes = statement->kind == AST_INSERT && statement->query->kind == AST_VALUES;
    bool may_end_duties = statement->kind == AST_DROP || statement->or_replace;
    if (!service) return !may_end_duties || check_replayed(cx, connection, statement);
    if (only_pushes || statement->kind == AST_SET) return true;
    TRY(group_check(cx, connection, statement, &(bool){0}));
    if (connection->is_in_batch && !statement_needs_duties(statement)) return true;
    if (connection->is_in_batch) TRY(follow_names(cx, service, connection));
    TRY(catch_up(cx, connection, false));
    bool ends_duties = may_end_duties && concerns_duties(connection, statement->name.text);
    return (statement->kind != AST_BACKUP && !ends_duties) || empty_log(cx, connection);
}

bool service_check_started(Context *cx, WeirConnection *connection, AstName name) {
    const Service *service = service_of(connection);
    const Relation *relation = service ? relation_find(connection, name.text) : NULL;
    const Duty *duty = relation ? service_duty(service, relation) : NULL;
    if (!duty || duty->state != DUTY_FAILED) return true;
    FAIL_HINT(cx, duty->failure.status, name.span, duty->failure.hint,
              "%s \"%s\" is defined, but has failed to start: %s", object_name(relation->object), relation->name.text,
              duty->failure.message);
}

bool service_after(Context *cx, WeirConnection *connection, const AstStatement *statement) {
    Service *service = service_of(connection);
    if (!service || !changes_names(statement) || connection->is_in_batch) return true;
    const Relation *relation = relation_find(connection, statement->name.text);
    Duty *duty = relation ? service_duty(service, relation) : NULL;
    bool was_there = duty != NULL;
    if (duty && duty->state == DUTY_FAILED && statement->or_replace) {
        LOCKED(&service->flow);
        duty_close(duty, "been replaced");
        was_there = false;
    }
    return follow_names(cx, service, connection) &&
           (was_there || service_check_started(cx, connection, statement->name));
}

/* ---- Starting and stopping ---- */

static bool make_rejects(Context *cx, Service *service) {
    Schema given = rejects_schema();
    AUTO_FREE Field *fields = mem_alloc(cx, (given.count + 1) * sizeof *fields);
    TRY(fields);
    fields[0] = (Field){.name = "rejected_at", .type = TYPE(TIMESTAMP)};
    memcpy(fields + 1, given.fields, given.count * sizeof *fields);
    Relation *table = service->rejects_table =
        relation_new(cx, NULL, (AstName){.text = REJECTS_TABLE}, AST_OBJECT_TABLE);
    TRY(table && relation_set_schema(cx, table, (Schema){fields, given.count + 1}));
    service->rejects = channel_new(cx, table->schema, false, (Retention){KEPT_REJECTS, KEPT_REJECT_BYTES, TICK_MAX});
    return service->rejects != NULL;
}

/* The time that no server ran is not a time that the stream was quiet. */
static void restart_idle_clock(Live *live) {
    for (size_t i = 0; i < live_partition_count(live); i++) {
        Partition partition = live_partition(live, i);
        partition.marks.arrived = clock_now();
        live_note(live, i, &partition);
    }
}

static bool recover(Context *cx, Service *service, WeirConnection *connection) {
    Database *database = connection->database;
    TRY(service->share ? bytes_printf(cx, &service->folder, "%s", service->share->spill_folder)
                       : bytes_printf(cx, &service->folder, LOG_FOLDER, store_folder(database->store)));
    TRY((service->connection = connection_clone(cx, connection)) && make_rejects(cx, service));
    Settings *settings = &service->connection->settings, usual = settings_default();
    settings->batch_size = usual.batch_size;
    settings->optimizer = usual.optimizer;
    settings->restore_each_batch = usual.restore_each_batch;
    FOR_EACH (each, database->relations) {
        Relation *stream = *each;
        if (stream->object != AST_OBJECT_STREAM) continue;
        if (stream->unusable || path_is_url(stream->declaration ? stream->declaration->path.text : NULL))
            TRY(make_ready(cx, connection, stream, (Span){0}));
        if (relation_has_duty(stream)) TRY(relation_go_live(cx, stream, &stream->intake));
    }
    TRY(checkpoint_recover(cx, service) && reconcile(cx, service));
    FOR_EACH (duty, service->duties) {
        if ((*duty)->relation->live) restart_idle_clock((*duty)->relation->live);
        if ((*duty)->outbox) (*duty)->may_have_tail = outbox_seal((*duty)->outbox);
    }
    return true;
}

static void close_duties(Service *service) {
    LOCKED(&service->flow);
    while (service->duties.count) {
        Duty *duty = service->duties.items[--service->duties.count];
        duty_close(duty, "stopped with the server");
        duty_free(duty);
    }
    connection_drop(MOVE(service->connection));
}

void service_free(Service *service) {
    if (!service) return;
    service->pending.count -= service->pending_head;
    if (service->pending.count)
        memmove(service->pending.items, service->pending.items + service->pending_head,
                service->pending.count * sizeof(LogRecord));
    log_records_free(&service->pending);
    vec_free(&service->duties);
    vec_free(&service->members);
    log_free(service->log);
    channel_release(service->rejects);
    relation_release(service->rejects_table);
    vec_free(&service->folder);
    mem_free(service);
}

bool service_start(Context *cx, WeirConnection *connection, WeirLogCallback *log, void *user, Share *share) {
    Database *database = connection->database;
    if (database->service) FAIL(cx, WEIR_ERROR_USAGE, "the database has been served already; connect to it anew");
    if (!share && !store_folder(database->store))
        FAIL(cx, WEIR_ERROR_USAGE, "only a database in a folder can be served");
    if (database->standing.count)
        FAIL(cx, WEIR_ERROR_USAGE, "a database must be served before any sink or subscriber runs");
    TRY(edit_claim(cx, connection, NULL));
    USE_MEMORY(cx, database->exports);
    Service *service = database->service = mem_alloc(cx, sizeof *service);
    TRY(service);
    *service = (Service){.memory = database->exports,
                         .share = share,
                         .on_log = log,
                         .log_user = user,
                         .flow = PTHREAD_MUTEX_INITIALIZER,
                         .post = PTHREAD_MUTEX_INITIALIZER,
                         .runner_wake = PTHREAD_COND_INITIALIZER,
                         .housekeeper_wake = PTHREAD_COND_INITIALIZER};
    if (!recover(cx, service, connection)) {
        close_duties(service);
        service_free(MOVE(database->service));
        return false;
    }
    connection->serves = true;
    void *(*const mains[])(void *) = {runner_main, housekeeper_main};
    for (; service->thread_count < COUNT_OF(mains); service->thread_count++) {
        if (!thread_start(&service->threads[service->thread_count], mains[service->thread_count], service))
            FAIL(cx, WEIR_ERROR_MEMORY, "cannot start a thread");
    }
    return links_follow_catalog(cx, service->connection, NULL);
}

/* A member's next owner may have begun, and reads again what was not published. */
static bool finish(Context *cx, Service *service) {
    if (service->share) {
        close_duties(service);
        return true;
    }
    bool is_saved = service->is_unreconciled ? reconcile(cx, service) : flow_settle(cx, service);
    if (is_saved) (void)sinks_deliver(service, service->applied);
    is_saved = is_saved && checkpoint_write(cx, service, false);
    if (service->log) log_hold_room(service->log, 0);
    close_duties(service);
    return is_saved;
}

/* Only the first caller gets it. */
static bool begin_stopping(const WeirConnection *connection, Service **out) {
    Service *service = service_of(connection);
    if (!service) return true;
    links_stop_served(connection->database);
    LOCKED(&service->post);
    *out = service->is_stopping ? NULL : service;
    service->is_stopping = true;
    pthread_cond_signal(&service->runner_wake);
    pthread_cond_signal(&service->housekeeper_wake);
    return true;
}

WeirStatus weir_serve_stop(WeirConnection *connection, WeirError *error) {
    Service *service = NULL;
    WeirStatus status = CALL(connection, error, begin_stopping(connection, &service));
    if (!service) return status;
    links_await(connection);
    for (size_t i = 0; i < service->thread_count; i++) pthread_join(service->threads[i], NULL);
    return CALL(connection, error, finish(cx, service));
}

WeirStatus weir_serve(WeirConnection *connection, WeirLogCallback *log, void *user, WeirError *error) {
    return CALL(connection, error, service_start(cx, connection, log, user, NULL));
}
