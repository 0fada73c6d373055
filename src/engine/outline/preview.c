/* weir_draft_preview: one statement of a draft, run on sample rows in the scratch database.
 * There a live stream replays a table of samples, so its rows may be in any order and all its windows close.
 * Only the definitions that the statement needs are made, and never a sink or a connector. */
#include "column/format.h"
#include "engine/connector/connector.h"
#include "engine/outline/draft.h"
#include "engine/outline/json.h"
#include "engine/run/run.h"
#include "engine/statement/change.h"
#include "engine/statement/define.h"
#include "sql/parser.h"

enum { STREAM_SAMPLE = 1000, TABLE_SAMPLE = 100000, LANE_ROWS = 5000, LANE_LIMIT = 8, CELL_BYTES = 1000 };
enum { PREVIEW_MS = 10000 };

#define ARRIVED "weir arrived"

/* A table of the scratch database that stands for a stream or a table of the draft. */
typedef struct Sample {
    const Part *part;
    const AstStatement *table;
    bool is_by_arrival; /* then its last column is ARRIVED */
    const char *source; /* the query that fills it from the running database, or NULL */
} Sample;

typedef struct Preview {
    Draft draft;
    const Part *subject;
    size_t first_sample;
    bool *is_needed; /* for each part */
    Sample *samples; /* for each part; `table` is NULL where there is none */
    bool is_sample_cut;
    Tick deadline;
} Preview;

static size_t index_of(const Preview *preview, const Part *part) {
    return (size_t)(part - preview->draft.edited.parts.items);
}

static bool is_in_time(void *user, const WeirProgress *progress) {
    (void)progress;
    const Preview *preview = user;
    return !preview->draft.connection->cancelled && clock_steady() < preview->deadline;
}

static const char *quoted(Context *cx, const char *name) {
    char *text = arena_bytes(cx, cx->arena, 2 * strlen(name) + sizeof "\"\""), *out = text;
    TRY(text);
    for (*out++ = '"'; *name; *out++ = *name++) {
        if (*name == '"') *out++ = '"';
    }
    memcpy(out, "\"", sizeof "\"");
    return text;
}

/* `sql` may be NULL, after a failure. */
static AstStatement *parse_statement(Context *cx, const char *sql) {
    Script *script = sql ? NEW(cx, Script) : NULL;
    AstStatements statements = {0};
    TRY(script);
    *script = (Script){.name = "preview", .text = sql, .length = strlen(sql)};
    return sql_parse(cx, script, &statements) ? statements.items[0] : NULL;
}

/* ---- Samples ---- */

static bool has_field(Schema schema, const char *name) {
    return schema_find(schema, name) >= 0;
}

/* The running object of that name has the rows, in the columns that it shares with the draft's. */
static bool choose_source(Context *cx, const Draft *draft, Sample *sample) {
    const Part *running = outline_find(&draft->running, sample->part->name.text);
    if (!running || running->object != sample->part->object) return true;
    const Original *original = &draft->originals[running - draft->running.parts.items];
    bool has_events = running->object == AST_OBJECT_STREAM && !original->ast->stream.primary_key.count;
    const char *name = quoted(cx, running->name.text);
    AUTO_VEC Bytes list = {0};
    FOR_EACH (column, sample->table->columns) {
        const char *label = quoted(cx, column->name.text), *value = "NULL";
        if (has_field(original->schema, column->name.text)) value = label;
        if (strcmp(column->name.text, ARRIVED) == 0) value = has_events ? "valid_from" : "now()";
        TRY(name && label && bytes_printf(cx, &list, "%s%s AS %s", list.count ? ", " : "", value, label));
    }
    sample->source = has_events ? arena_printf(cx,
                                               "SELECT %s FROM %s WHERE valid_from >= (SELECT min(t) FROM (SELECT "
                                               "valid_from AS t FROM %s ORDER BY t DESC LIMIT %d))",
                                               list.items, name, name, STREAM_SAMPLE)
                                : arena_printf(cx, "SELECT %s FROM %s", list.items, name);
    return sample->source != NULL;
}

static bool takes_arrival_time(const AstStatement *stream) {
    bool has_time = stream->stream.event_time != NULL;
    FOR_EACH (column, stream->columns)
        has_time |= schema_has_time((Schema){&(Field){.name = "", .type = column->type}, 1});
    return stream->stream.arrival || !has_time;
}

static bool plan_sample(Context *cx, const Draft *draft, Document *document, const Part *part, Sample *sample) {
    const AstStatement *ast = part->ast;
    *sample = (Sample){.part = part};
    if (part->object == AST_OBJECT_TABLE) {
        const Original *original = draft_unchanged(draft, part);
        if (!original || !original->schema.count) return true;
        return (sample->table = table_like(cx, part->name, original->schema)) && choose_source(cx, draft, sample);
    }
    bool is_finite = ast->table.text || (ast->path.text && !path_is_url(ast->path.text));
    if (part->object != AST_OBJECT_STREAM || is_finite) return true;
    /* It is declared for a moment, since a connector may add columns. */
    Schema schema;
    TRY(define_create(cx, draft->scratch, document, ast));
    TRY(copy_visible_columns(cx, relation_find(draft->scratch, part->name.text)->schema, &schema));
    relation_remove(draft->scratch, part->name.text);
    AstName name = {arena_printf(cx, "samples of %s", part->name.text), part->name.span};
    AstStatement *table = name.text ? table_like(cx, name, schema) : NULL;
    TRY(sample->table = table);
    if ((sample->is_by_arrival = takes_arrival_time(ast)))
        TRY(list_push(cx, &table->columns, (AstColumn){.name = {ARRIVED, name.span}, .type = TYPE(TIMESTAMP)}));
    return choose_source(cx, draft, sample);
}

static void mark_inputs(Preview *preview, const Part *part) {
    FOR_EACH (reference, part->references) {
        const Part *input = outline_find(&preview->draft.edited, reference->name.text);
        if (input && (reference->role == ROLE_READ || input->object == AST_OBJECT_CUBE))
            preview->is_needed[index_of(preview, input)] = true;
    }
}

static bool make_samples(Context *cx, Preview *preview, size_t subject) {
    Draft *draft = &preview->draft;
    USE_ARENA(cx, &draft->arena);
    const Part *parts = draft->edited.parts.items;
    size_t count = draft->edited.parts.count;
    if (subject >= count) FAIL(cx, WEIR_ERROR_USAGE, "the draft has no statement %zu", subject);
    preview->subject = &parts[subject];
    AUTO_DOCUMENT Document *document = scratch_document(cx, draft, 0);
    TRY(document && (preview->is_needed = NEW_ARRAY(cx, bool, count)) &&
        (preview->samples = NEW_ARRAY(cx, Sample, count)));
    preview->is_needed[subject] = true;
    for (size_t i = subject + 1; i--;) {
        Sample *sample = &preview->samples[i];
        if (!preview->is_needed[i]) continue;
        if (!parts[i].ast) cx->error = *parts[i].error;
        TRY(parts[i].ast && (!parts[i].name.text || plan_sample(cx, draft, document, &parts[i], sample)));
        if (sample->table)
            TRY(define_create(cx, draft->scratch, document, sample->table));
        else
            mark_inputs(preview, &parts[i]);
    }
    if (preview->subject->name.text || preview->subject->ast->kind == AST_QUERY) return true;
    FAIL_AT(cx, WEIR_ERROR_USAGE, preview->subject->span, "only a definition or a query has a preview");
}

static WeirStatus push_rows(WeirConnection *scratch, const char *table, const WeirRows *rows, WeirError *error) {
    struct ArrowSchema schema;
    struct ArrowArray array;
    WeirStatus status = weir_rows_to_arrow(rows, &schema, &array, error);
    if (status) return status;
    status = weir_push_arrow(scratch, table, &schema, &array, error);
    schema.release(&schema);
    return status;
}

static WeirStatus fill_sample(Preview *preview, const Sample *sample, WeirError *error) {
    WeirQuery *query;
    WeirResult *result = NULL;
    WeirStatus status = weir_prepare(preview->draft.connection, sample->source, &query, error);
    if (!status) status = weir_query_run(query, &result, error);
    size_t count = 0;
    for (WeirRows *rows; !status && count < TABLE_SAMPLE; count += weir_rows_count(rows)) {
        if ((status = weir_result_next(result, 0, &rows, error)) || !rows) break;
        status = push_rows(preview->draft.scratch, sample->table->name.text, rows, error);
    }
    preview->is_sample_cut |= count >= TABLE_SAMPLE;
    weir_result_free(result);
    weir_query_free(query);
    return status;
}

/* ---- The draft's own statements ---- */

/* A stream of the arrival time has it as a column, which a view under the stream's own name leaves out. */
static bool replay_sample(Context *cx, WeirConnection *scratch, Document *document, const Sample *sample) {
    const AstStatement *declared = sample->part->ast;
    AstStatement *stream = NEW(cx, AstStatement);
    AstExpr *arrived = NEW(cx, AstExpr);
    TRY(stream && arrived);
    *stream = (AstStatement){.kind = AST_CREATE_STREAM,
                             .object = AST_OBJECT_STREAM,
                             .span = declared->span,
                             .name = declared->name,
                             .table = sample->table->name,
                             .stream = declared->stream};
    if (!sample->is_by_arrival) return define_create(cx, scratch, document, stream);
    *arrived = (AstExpr){.kind = AST_COLUMN, .span = declared->name.span, .text = ARRIVED};
    stream->stream.event_time = arrived;
    stream->stream.arrival = false;
    TRY(stream->name.text = arena_printf(cx, "arrivals of %s", declared->name.text));
    AUTO_VEC Bytes list = {0};
    for (size_t i = 0; i + 1 < sample->table->columns.count; i++) {
        const char *label = quoted(cx, sample->table->columns.items[i].name.text);
        TRY(label && bytes_printf(cx, &list, "%s%s", list.count ? ", " : "", label));
    }
    const char *outer = quoted(cx, declared->name.text), *inner = quoted(cx, stream->name.text);
    TRY(outer && inner && define_create(cx, scratch, document, stream));
    const AstStatement *view =
        parse_statement(cx, arena_printf(cx, "CREATE VIEW %s AS SELECT %s FROM %s", outer, list.items, inner));
    return view && define_create(cx, scratch, document, view);
}

/* Statements that fill a stream of the arrival time arrive a second apart. */
static bool fill(Context *cx, Preview *preview, Document *document, const Part *part) {
    Draft *draft = &preview->draft;
    const Part *target = outline_find(&draft->edited, part->ast->name.text);
    if (!target || !preview->is_needed[index_of(preview, target)]) return true;
    const Sample *sample = &preview->samples[index_of(preview, target)];
    bool has_run = sample->source && !draft_seeds(draft, part) && index_of(preview, part) < preview->first_sample;
    if (has_run) return true;
    AstStatement filling = *part->ast;
    if (sample->table) filling.name.text = sample->table->name.text;
    if (sample->table && sample->is_by_arrival && !filling.names.count) {
        for (size_t i = 0; i + 1 < sample->table->columns.count; i++)
            TRY(list_push(cx, &filling.names, sample->table->columns.items[i].name));
    }
    TRY((filling.kind == AST_INSERT ? change_insert : change_copy_from)(cx, draft->scratch, document, &filling));
    if (!sample->is_by_arrival) return true;
    const char *table = quoted(cx, filling.name.text);
    const AstStatement *stamp = parse_statement(
        cx, table ? arena_printf(cx,
                                 "UPDATE %s SET \"" ARRIVED "\" = date_trunc('second', now()) + %zu SECONDS "
                                 "WHERE \"" ARRIVED "\" IS NULL",
                                 table, (size_t)(part - target))
                  : NULL);
    return stamp && change_update_or_delete(cx, draft->scratch, document, stamp);
}

static bool run_part(Context *cx, Preview *preview, Document *document, const Part *part) {
    if (part->ast && (part->ast->kind == AST_INSERT || part->ast->kind == AST_COPY_FROM))
        return fill(cx, preview, document, part);
    const Sample *sample = &preview->samples[index_of(preview, part)];
    if (!preview->is_needed[index_of(preview, part)] || !part->name.text || !part->ast) return true;
    if (part->object == AST_OBJECT_SINK) return true;
    if (!sample->table) return define_create(cx, preview->draft.scratch, document, part->ast);
    return part->object == AST_OBJECT_TABLE || replay_sample(cx, preview->draft.scratch, document, sample);
}

/* ---- Lanes ---- */

static void put_cell(Json *json, const Column *column, size_t row) {
    char room[FORMAT_ROOM];
    if (column_is_null(column, row)) {
        json_put_text(json, NULL, NULL, 0);
    } else if (column->type.id == TYPE_TEXT || column->type.id == TYPE_JSON) {
        const char *text = text_bytes(&column->texts[row]);
        size_t whole = column->texts[row].length, length = MIN(whole, (size_t)CELL_BYTES);
        while (length < whole && (text[length] & 0xC0) == 0x80) length--;
        json_put_text(json, NULL, text, length);
    } else {
        Value value = column_value(column, row);
        json_put_text(json, NULL, room, (size_t)(value_format(column->type, &value, room) - room));
    }
}

/* As in the server, a row on which an expression fails is set aside, and the rest go on. */
static bool put_outcome(Json *json, Run *run) {
    char room[FORMAT_ROOM];
    if (run->horizon.last != TICK_MIN) {
        const char *end = value_format(TYPE(TIMESTAMP), &(Value){.integer = run->horizon.last}, room);
        json_put_text(json, "horizon", room, (size_t)(end - room));
    }
    AUTO_BATCH Batch *rejected = NULL;
    TRY(rejects_take(json->cx, &run->rejects, &rejected));
    if (!rejected) return true;
    const Text *reason = &rejected->columns[schema_find(rejects_schema(), "reason")]->texts[0];
    json_open(json, "rejected", '{');
    json_put_number(json, "rows", (int64_t)rejected->count);
    json_put_text(json, "reason", text_bytes(reason), reason->length);
    json_close(json, '}');
    return true;
}

static bool put_lane(Json *json, const Preview *preview, Document *document, Span label, const AstQuery *query) {
    Context *cx = json->cx;
    AUTO_RUN Run *run = query ? run_new(cx, preview->draft.scratch, document) : NULL;
    TRY(run);
    run->rejects.is_kept = true;
    TRY(run_add(cx, run, (Target){.request.query = query}) && run_start(cx, run));
    Schema schema = run->job->outputs.items[0].schema;
    json_open(json, NULL, '{');
    json_put_text(json, "label", label.script ? span_text(label) : "result",
                  label.script ? label.length : strlen("result"));
    json_put_columns(json, schema);
    json_open(json, "rows", '[');
    size_t count = 0;
    while (count <= LANE_ROWS) {
        AUTO_BATCH Batch *batch = NULL;
        TRY(run_next(cx, run, &batch));
        if (!batch) break;
        for (size_t row = 0; row < batch->count && count++ < LANE_ROWS; row++) {
            json_open(json, NULL, '[');
            for (size_t i = 0; i < schema.count; i++) put_cell(json, batch->columns[i], row);
            json_close(json, ']');
        }
    }
    json_close(json, ']');
    json_put_flag(json, "truncated", count > LANE_ROWS || preview->is_sample_cut);
    TRY(put_outcome(json, run));
    json_close(json, '}');
    return !json->has_failed;
}

/* An input is shown after its windows, since those are the lifetimes that the query sees. */
static bool put_input(Json *json, const Preview *preview, Document *document, const Reference *input) {
    AstQuery *query = select_all(json->cx, input->name);
    TRY(query);
    query->emit = AST_EMIT_INTERVALS;
    const AstFrom *source = input->from;
    bool shows_windows = source && source->windows.count && source->written.script;
    if (source) {
        FOR_EACH (window, source->windows) shows_windows &= window->kind != AST_WINDOW_SESSION && !window->other;
    }
    if (shows_windows) *query->select.from = *source;
    return put_lane(json, preview, document, shows_windows ? source->written : input->name.span, query);
}

static bool run_preview(Context *cx, Preview *preview) {
    Draft *draft = &preview->draft;
    USE_ARENA(cx, &draft->arena);
    AUTO_DOCUMENT Document *document = scratch_document(cx, draft, WEIR_SCRIPT_NO_PUSHES);
    TRY(document);
    FOR_EACH (part, draft->edited.parts) TRY(run_part(cx, preview, document, part));
    const Part *subject = preview->subject;
    Json *json = &(Json){.cx = cx, .out = &draft->answer};
    json_open(json, NULL, '{');
    json_open(json, "lanes", '[');
    size_t lanes = preview->samples[index_of(preview, subject)].table ? LANE_LIMIT : 1;
    FOR_EACH (reference, subject->references) {
        if (reference->role == ROLE_READ && lanes++ < LANE_LIMIT) TRY(put_input(json, preview, document, reference));
    }
    TRY(put_lane(json, preview, document, subject->name.span, lifetimes_of(cx, subject)));
    json_close(json, ']');
    json_close(json, '}');
    return !json->has_failed;
}

static bool explain_timeout(Context *cx, const Preview *preview) {
    TRY(cx->error.status == WEIR_ERROR_CANCELLED && !preview->draft.connection->cancelled);
    FAIL_HINT(cx, WEIR_ERROR_USAGE, (Span){0}, "give it smaller files, or narrow its joins",
              "a preview is limited to %d seconds", PREVIEW_MS / 1000);
}

WeirStatus weir_draft_preview(WeirConnection *connection, const char *sql, size_t length, size_t statement,
                              size_t first_sample, char **json, WeirError *error) {
    Preview preview = {.first_sample = first_sample, .deadline = deadline_after(PREVIEW_MS)};
    Draft *draft = &preview.draft;
    *json = NULL;
    WeirStatus status = draft_load(draft, connection, sql, length, error);
    if (!status) status = CALL(connection, error, scratch_open(cx, draft));
    if (!status) {
        weir_on_progress(draft->scratch, is_in_time, &preview);
        status = CALL(draft->scratch, error, make_samples(cx, &preview, statement));
    }
    for (size_t i = 0; !status && i <= statement; i++) {
        if (preview.samples[i].source) status = fill_sample(&preview, &preview.samples[i], error);
    }
    if (!status) status = CALL(draft->scratch, error, run_preview(cx, &preview) || explain_timeout(cx, &preview));
    if (!status) status = draft_finish(draft, true, json, error);
    draft_close(draft);
    return status;
}
