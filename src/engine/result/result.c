#include "engine/result/result.h"

#include "column/parse.h"
#include "engine/connector/connector.h"
#include "engine/service/service.h"
#include "engine/statement/restore.h"
#include "engine/statement/sinks.h"
#include "io/arrow_export.h"

#define SAME_TYPE(name) ((int)WEIR_TYPE_##name == (int)TYPE_##name)
_Static_assert(SAME_TYPE(NULL) && SAME_TYPE(BIGINT) && SAME_TYPE(TEXT) && SAME_TYPE(JSON), "WeirType mirrors TypeId");

/* ---- Queries ---- */

static bool is_report(const AstStatement *statement) {
    return statement->kind == AST_SHOW || statement->kind == AST_DESCRIBE || statement->kind == AST_EXPLAIN;
}

static void query_destroy(Handle *handle) {
    document_release(((WeirQuery *)handle)->document);
    arena_free(&((WeirQuery *)handle)->arena);
}

static bool keep_schema(Context *cx, WeirQuery *query, Schema schema) {
    USE_ARENA(cx, &query->arena);
    return schema_copy(cx, schema, &query->schema);
}

/* A subscriber gets a relation as changes, as a sink does. */
static Request request_for(const AstStatement *statement, Binding *binding) {
    bool subscribes = statement->kind == AST_SUBSCRIBE;
    if (subscribes && binding->connection->database->service) binding->reading = READING_LIVE;
    return (Request){.query = statement->query, .is_sink = subscribes};
}

WeirQuery *query_new(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement) {
    AUTO_BINDING Binding binding;
    binding_init(&binding, connection, document);
    Schema schema;
    if (is_report(statement)) {
        USE_ARENA(cx, &binding.arena);
        TRY(report_check(cx, connection, document, statement, &schema));
    } else {
        Request request = request_for(statement, &binding);
        const Job *job = binding_plan(cx, &binding, &request, 1);
        TRY(job);
        if (binding.reading == READING_LIVE && !binding_is_live(&binding)) {
            FAIL_HINT(cx, WEIR_ERROR_QUERY, statement->span, "SELECT reads tables and files",
                      "there is nothing to subscribe to, as the query reads no live stream");
        }
        schema = job->outputs.items[0].schema;
    }
    WeirQuery *query = handle_new(cx, connection, sizeof *query, query_destroy);
    TRY(query);
    query->document = document_retain(document);
    query->statement = statement;
    query->told = (Horizon){TICK_MAX, TICK_MIN, true};
    query->is_live = binding_is_live(&binding);
    query->reads_pipe = binding_reads_pipe(&binding);
    if (!keep_schema(cx, query, schema)) handle_free((Handle *)MOVE(query));
    return query;
}

bool weir_query_is_live(const WeirQuery *query) {
    return query->is_live;
}

bool weir_query_is_text(const WeirQuery *query) {
    return query->statement->kind == AST_EXPLAIN;
}

void weir_query_free(WeirQuery *query) {
    handle_dispose((Handle *)query, true);
}

/* ---- Results ---- */

static void result_destroy(Handle *handle) {
    WeirResult *result = (WeirResult *)handle;
    standing_remove(handle->connection, &result->standing);
    if (result->callback) connection_wake(handle->connection);
    batch_free(result->rows.batch);
    row_format_free(result->rows.json_format);
    vec_free(&result->rows.json);
    mem_free(result->type_names);
    report_free(&result->report);
    run_free(result->run);
}

static bool start_run(Context *cx, WeirResult *result, const WeirQuery *query) {
    Run *run = result->run = run_new(cx, query->handle.connection, query->document);
    TRY(run && run_add(cx, run, (Target){.request = request_for(query->statement, &run->binding)}));
    run->may_let_go = query->handle.connection->database->service && !query->reads_pipe;
    /* A pipe is read once, so the sinks before the query share its pass. */
    if (query->reads_pipe) TRY(sinks_join(cx, run));
    run->ends_pushes = query->document->flags & WEIR_SCRIPT_NO_PUSHES;
    run->told = query->told;
    TRY(run_start(cx, run));
    result->schema = run->job->outputs.items[0].schema;
    result->is_live = run->is_live;
    return true;
}

static bool describe_rows(Context *cx, WeirResult *result) {
    result->rows = (WeirRows){.schema = result->schema, .exports = result->handle.connection->database->exports};
    TRY(result->type_names = mem_alloc(cx, result->schema.count * sizeof *result->type_names));
    for (size_t i = 0; i < result->schema.count; i++) result->type_names[i] = type_name(result->schema.fields[i].type);
    return true;
}

static bool start(Context *cx, WeirResult *result, const WeirQuery *query) {
    WeirConnection *connection = query->handle.connection;
    TRY(restore_names(cx, connection) && service_catch_up(cx, connection));
    if (is_report(query->statement)) {
        TRY(report_make(cx, connection, query->document, query->statement, &result->report));
        result->schema = result->report.schema;
    } else {
        TRY(start_run(cx, result, query));
    }
    return describe_rows(cx, result);
}

WeirResult *result_of_run(Context *cx, Run *run) {
    AUTO_RUN Run *owned = run;
    WeirResult *result = handle_new(cx, run->binding.connection, sizeof *result, result_destroy);
    TRY(result);
    result->run = MOVE(owned);
    result->schema = run->job->outputs.items[0].schema;
    if (!describe_rows(cx, result)) handle_free((Handle *)MOVE(result));
    return result;
}

static bool query_run(Context *cx, const WeirQuery *query, WeirResult **out) {
    WeirResult *result = handle_new(cx, query->handle.connection, sizeof *result, result_destroy);
    TRY(result);
    if (start(cx, result, query)) {
        *out = result;
    } else {
        handle_free(&result->handle);
    }
    return *out != NULL;
}

/* A script that has come to a SUBSCRIBE never ends, so the streams that it made start now. */
static bool release_streams(const WeirQuery *query) {
    if (weir_query_is_live(query)) links_release(query->handle.connection);
    return true;
}

WeirStatus weir_query_run(WeirQuery *query, WeirResult **result, WeirError *error) {
    *result = NULL;
    return CALL(query->handle.connection, error, query_run(cx, query, result) && release_streams(query));
}

void weir_result_free(WeirResult *result) {
    if (result) result->is_freed = true;
    handle_dispose((Handle *)result, true);
}

size_t weir_result_column_count(const WeirResult *result) {
    return result->schema.count;
}

const char *weir_result_column_name(const WeirResult *result, size_t column) {
    return result->schema.fields[column].name;
}

WeirType weir_result_column_type(const WeirResult *result, size_t column) {
    return (WeirType)result->schema.fields[column].type.id;
}

WeirColumn weir_result_column(const WeirResult *result, size_t column) {
    const Field *field = &result->schema.fields[column];
    return (WeirColumn){field->name, (WeirType)field->type.id, field->type.precision, field->type.scale};
}

const char *weir_result_column_type_name(const WeirResult *result, size_t column) {
    return result->type_names[column].text;
}

bool weir_result_is_done(const WeirResult *result) {
    return result->is_done;
}

static bool pull(Context *cx, WeirResult *result, Tick deadline, Batch **batch) {
    if (!result->run) {
        *batch = MOVE(result->report.rows);
        result->is_done = !*batch;
        return true;
    }
    for (bool is_last_look = deadline == TICK_MIN;;) {
        TRY(run_next(cx, result->run, batch));
        result->is_done = result->run->is_done;
        if (*batch || result->is_done || is_last_look) return true;
        TRY(run_await(cx, result->run, deadline));
        is_last_look = clock_steady() >= deadline;
    }
}

/* The run stays, for its schema and the SQL that the error points into, but it holds no rows or files any more. */
static void note_failure(WeirResult *result, const Error *failure) {
    result->has_failed = true;
    result->failure = *failure;
    if (result->run) run_stop(result->run);
}

bool result_next(Context *cx, WeirResult *result, Tick deadline, Batch **batch) {
    *batch = NULL;
    if (result->has_failed) {
        cx->error = result->failure;
        return false;
    }
    if (result->callback) FAIL(cx, WEIR_ERROR_USAGE, "the result is subscribed, so its rows go to the callback");
    if (pull(cx, result, deadline, batch)) return true;
    note_failure(result, &cx->error);
    return false;
}

static bool next_rows(Context *cx, WeirResult *result, int timeout_ms, WeirRows **rows) {
    batch_free(MOVE(result->rows.batch));
    TRY(result_next(cx, result, deadline_after(timeout_ms), &result->rows.batch));
    *rows = result->rows.batch ? &result->rows : NULL;
    return true;
}

WeirStatus weir_result_next(WeirResult *result, int timeout_ms, WeirRows **rows, WeirError *error) {
    *rows = NULL;
    return CALL(result->handle.connection, error, next_rows(cx, result, timeout_ms, rows));
}

/* ---- Subscriptions ---- */

static WeirResult *subscriber(Standing *standing) {
    return (WeirResult *)((char *)standing - offsetof(WeirResult, standing));
}

static bool serve(Standing *standing, Context *cx, bool *is_over) {
    WeirResult *result = subscriber(standing);
    for (*is_over = result->is_freed; !*is_over;) {
        batch_free(MOVE(result->rows.batch));
        TRY(pull(cx, result, TICK_MIN, &result->rows.batch));
        if (!result->rows.batch && !result->is_done) break;
        bool goes_on = result->callback(result->user, result->rows.batch ? &result->rows : NULL);
        *is_over = !goes_on || result->is_done || result->is_freed;
    }
    return true;
}

static void retire(Standing *standing, const Error *failure) {
    WeirResult *result = subscriber(standing);
    result->is_done = true;
    if (failure) note_failure(result, failure);
    if (result->run) run_stop(result->run);
}

static bool subscribe(Context *cx, WeirResult *result, WeirRowsCallback *callback, void *user) {
    if (result->has_failed) {
        cx->error = result->failure;
        return false;
    }
    if (result->callback) FAIL(cx, WEIR_ERROR_USAGE, "the result is subscribed already");
    if (result->run) result->run->may_let_go = false;
    result->callback = callback;
    result->user = user;
    result->standing = (Standing){.run = result->run, .serve = serve, .retire = retire};
    return standing_add(cx, result->handle.connection, &result->standing);
}

WeirStatus weir_result_subscribe(WeirResult *result, WeirRowsCallback *callback, void *user, WeirError *error) {
    return CALL(result->handle.connection, error, subscribe(cx, result, callback, user));
}

/* ---- Rows ---- */

size_t weir_rows_count(const WeirRows *rows) {
    return rows->batch->count;
}

size_t weir_rows_column_count(const WeirRows *rows) {
    return rows->schema.count;
}

bool weir_rows_is_null(const WeirRows *rows, size_t row, size_t column) {
    return column_is_null(rows->batch->columns[column], row);
}

int64_t weir_rows_int(const WeirRows *rows, size_t row, size_t column) {
    const Column *values = rows->batch->columns[column];
    return type_storage(values->type) == STORAGE_INT && !column_is_null(values, row) ? values->ints[row] : 0;
}

double weir_rows_double(const WeirRows *rows, size_t row, size_t column) {
    const Column *values = rows->batch->columns[column];
    if (!type_is_numeric(values->type) || column_is_null(values, row)) return 0;
    if (type_is_integer(values->type)) return (double)values->ints[row];
    if (values->type.id != TYPE_DECIMAL) return values->doubles[row];
    /* By way of text, which rounds once. */
    char text[FORMAT_ROOM];
    Value value = column_value(values, row);
    size_t length = (size_t)(value_format(values->type, &value, text) - text);
    return value_parse(TYPE(DOUBLE), text, length, &value) ? value.real : 0;
}

WeirInterval weir_rows_interval(const WeirRows *rows, size_t row, size_t column) {
    const Column *values = rows->batch->columns[column];
    if (values->type.id != TYPE_INTERVAL || column_is_null(values, row)) return (WeirInterval){0};
    return (WeirInterval){values->intervals[row].months, values->intervals[row].ticks};
}

const char *weir_rows_text(WeirRows *rows, size_t row, size_t column, size_t *length) {
    const Column *values = rows->batch->columns[column];
    *length = 0;
    if (column_is_null(values, row)) return NULL;
    if (type_storage(values->type) == STORAGE_TEXT) {
        *length = values->texts[row].length;
        return text_bytes(&values->texts[row]);
    }
    Value value = column_value(values, row);
    const char *end = values->type.id == TYPE_TIMESTAMP ? timestamp_format(value.integer, &rows->memo, rows->text)
                                                        : value_format(values->type, &value, rows->text);
    *length = (size_t)(end - rows->text);
    return rows->text;
}

WeirStatus weir_rows_to_arrow(const WeirRows *rows, struct ArrowSchema *schema, struct ArrowArray *array,
                              WeirError *error) {
    Context cx = {.memory = rows->exports};
    if (schema && !arrow_export_schema(&cx, rows->schema, schema)) return error_publish(&cx, error);
    if (!array || arrow_export_rows(&cx, rows->schema, &rows->batch, 1, array)) return WEIR_OK;
    if (schema) schema->release(schema);
    return error_publish(&cx, error);
}
