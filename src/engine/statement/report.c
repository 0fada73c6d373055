#include "engine/statement/report.h"

#include "base/name.h"
#include "engine/connector/connector.h"
#include "engine/run/run.h"
#include "engine/secret.h"
#include "engine/service/group.h"

typedef struct Cell {
    Value value;
    bool is_null;
} Cell;

/* A report that is being filled in, row after row. Its text must last until it is finished. */
typedef struct Sheet {
    Report *report;
    Vec(Cell) cells;
} Sheet;

static void sheet_free(Sheet *sheet) {
    vec_free(&sheet->cells);
}

static const Cell null_cell = {.is_null = true};

static Cell text_cell(const char *text) {
    return text ? (Cell){.value.text = text_view(text, strlen(text))} : null_cell;
}

static Cell int_cell(int64_t value) {
    return (Cell){.value.integer = value};
}

static Cell time_cell(Tick time) {
    return time == TICK_MIN || time == TICK_MAX ? null_cell : int_cell(time);
}

#define FIELD(label, kind)                                                                                             \
    {                                                                                                                  \
        .name = label, .type = {.id = TYPE_##kind }                                                                    \
    }
#define SET_FIELDS(sheet, fields) ((sheet)->report->schema = (Schema){(Field *)(fields), COUNT_OF(fields)})
#define ADD_ROW(cx, sheet, ...) add_row(cx, sheet, (Cell[]){__VA_ARGS__}, sizeof((Cell[]){__VA_ARGS__}) / sizeof(Cell))

static bool add_row(Context *cx, Sheet *sheet, const Cell *cells, size_t count) {
    for (size_t i = 0; i < count; i++) TRY(vec_push(cx, &sheet->cells, cells[i]));
    return true;
}

static bool finish(Context *cx, const Sheet *sheet) {
    Report *report = sheet->report;
    size_t width = report->schema.count, count = sheet->cells.count / width;
    if (count == 0) return true;
    TRY(report->rows = batch_new(cx, width, count));
    for (size_t i = 0; i < width; i++) {
        Column *column = report->rows->columns[i] = column_new(cx, report->schema.fields[i].type, count);
        TRY(column);
        for (size_t row = 0; row < count; row++) {
            const Cell *cell = &sheet->cells.items[row * width + i];
            if (cell->is_null) {
                column_set_null(column, row);
            } else if (column->type.id == TYPE_TEXT) {
                const char *text = redact(cx, text_bytes(&cell->value.text), cell->value.text.length);
                TRY(text && column_set_text(cx, column, row, text, strlen(text)));
            } else {
                memcpy((char *)column->values + row * type_width(column->type), &cell->value, type_width(column->type));
            }
        }
    }
    return true;
}

/* ---- SHOW ---- */

static Cell source_cell(const Relation *relation) {
    static const char *const homes[] = {[HOME_ARROW] = "Arrow", [HOME_PUSHED] = "pushed"};
    if (relation->table) return text_cell(relation->kept.sql ? "stored" : "memory");
    if (relation->home == HOME_FILE || relation->is_brokered) return text_cell(relation->path.text);
    return text_cell(relation->home == HOME_TABLE ? relation->declaration->table.text : homes[relation->home]);
}

static Cell query_cell(const Relation *relation) {
    Span span = relation->declaration->query->span;
    return span.script ? (Cell){.value.text = text_view(span.script->text + span.offset, span.length)} : null_cell;
}

/* The lowest watermark among the streams that have not ended. */
static Tick lowest_watermark(const WeirConnection *connection) {
    Tick lowest = TICK_MAX;
    FOR_EACH (relation, connection->database->relations) {
        if (!(*relation)->live) continue;
        LiveStatus status = live_status((*relation)->live);
        if (!status.has_ended) lowest = MIN(lowest, status.marks.watermark);
    }
    return lowest;
}

static bool show_stream(Context *cx, Sheet *sheet, const WeirConnection *connection, const Relation *stream) {
    TRY(ADD_ROW(cx, sheet, text_cell(stream->name.text), source_cell(stream)));
    if (!stream->live) return ADD_ROW(cx, sheet, null_cell, null_cell, null_cell, null_cell);
    if (connection->database->service) {
        Figures figures = service_figures(connection->database->service, stream);
        LiveMarks head = live_head(stream->live);
        return ADD_ROW(cx, sheet, time_cell(head.newest),
                       time_cell(figures.is_grouped ? figures.watermark : head.watermark),
                       int_cell((int64_t)figures.waiting), int_cell(figures.holds_back));
    }
    LiveStatus status = live_status(stream->live);
    bool holds_back = !status.has_ended && status.marks.watermark == lowest_watermark(connection);
    return ADD_ROW(cx, sheet, time_cell(status.marks.newest), time_cell(status.marks.watermark),
                   int_cell((int64_t)status.waiting), int_cell(holds_back));
}

static bool show_table(Context *cx, Sheet *sheet, const WeirConnection *connection, const Relation *table) {
    (void)connection;
    Cell rows = null_cell;
    AUTO_VERSION Version *version = table->table ? table_pin(table->table) : NULL;
    if (version) rows = int_cell((int64_t)version->rows);
    if (table->frame) rows = int_cell((int64_t)arrow_frame_rows(table->frame));
    return ADD_ROW(cx, sheet, text_cell(table->name.text), source_cell(table), rows,
                   version ? int_cell((int64_t)version->bytes) : null_cell);
}

static bool show_view(Context *cx, Sheet *sheet, const WeirConnection *connection, const Relation *view) {
    (void)connection;
    return ADD_ROW(cx, sheet, text_cell(view->name.text), query_cell(view));
}

static bool show_sink(Context *cx, Sheet *sheet, const WeirConnection *connection, const Relation *sink) {
    (void)connection;
    const AstStatement *statement = sink->declaration;
    const char *target = statement->path.text ? statement->path.text : statement->table.text;
    return ADD_ROW(cx, sheet, text_cell(sink->name.text), text_cell(target), query_cell(sink));
}

static bool show_cube(Context *cx, Sheet *sheet, const WeirConnection *connection, const Relation *cube) {
    (void)connection;
    AUTO_VERSION Version *cells = table_pin(cube->table);
    return ADD_ROW(cx, sheet, text_cell(cube->name.text), text_cell(cube->reads.items[0]),
                   int_cell((int64_t)cells->rows), int_cell((int64_t)cells->bytes), query_cell(cube));
}

/* What a served database adds. A stream has the first two already. */
static const Field running_fields[] = {
    FIELD("watermark", TIMESTAMP), FIELD("waiting", BIGINT),     FIELD("rows", BIGINT), FIELD("rejects", BIGINT),
    FIELD("lag", INTERVAL),        FIELD("state_bytes", BIGINT), FIELD("status", TEXT)};
enum { STREAM_HAS = 2 };

/* `link` is what link_status says. */
static const char *status_of(Context *cx, Figures figures, const char *link) {
    if (figures.failure) return arena_printf(cx, "failed: %s", figures.failure);
    if (figures.trouble) return arena_printf(cx, "retrying: %s", figures.trouble);
    if (!link || *link) return link;
    if (figures.is_grouped)
        return arena_printf(cx, "running %zu partition%s", figures.partitions, figures.partitions == 1 ? "" : "s");
    return figures.is_done && !figures.waiting ? "done" : "running";
}

static bool show_running(Context *cx, Sheet *sheet, const Database *database, const Relation *relation) {
    Figures figures = service_figures(database->service, relation);
    const char *link = link_status(cx, database, relation);
    if (link && !*link && figures.is_grouped) link = group_link_status(cx, database->service, relation);
    const char *status = status_of(cx, figures, link);
    Cell lag = time_cell(figures.watermark);
    lag.value = (Value){.interval.ticks = lag.is_null ? 0 : tick_add(clock_now(), -figures.watermark)};
    Cell cells[] = {time_cell(figures.watermark),
                    int_cell((int64_t)figures.waiting),
                    int_cell((int64_t)figures.rows),
                    int_cell((int64_t)figures.rejects),
                    lag,
                    int_cell((int64_t)figures.state_bytes),
                    text_cell(status)};
    for (size_t i = 0; i < COUNT_OF(cells); i++) cells[i].is_null |= !figures.runs;
    size_t first = relation->object == AST_OBJECT_STREAM ? STREAM_HAS : 0;
    return status && add_row(cx, sheet, cells + first, COUNT_OF(cells) - first);
}

static bool add_running_fields(Context *cx, Schema *schema, AstObject object) {
    size_t first = object == AST_OBJECT_STREAM ? STREAM_HAS : 0, count = COUNT_OF(running_fields) - first;
    Field *fields = NEW_ARRAY(cx, Field, schema->count + count);
    TRY(fields);
    memcpy(fields, schema->fields, schema->count * sizeof *fields);
    memcpy(fields + schema->count, running_fields + first, count * sizeof *fields);
    *schema = (Schema){fields, schema->count + count};
    return true;
}

static const Field stream_fields[] = {FIELD("name", TEXT),        FIELD("source", TEXT),
                                      FIELD("newest", TIMESTAMP), FIELD("watermark", TIMESTAMP),
                                      FIELD("waiting", BIGINT),   FIELD("holds_back", BOOLEAN)};
static const Field table_fields[] = {FIELD("name", TEXT), FIELD("source", TEXT), FIELD("rows", BIGINT),
                                     FIELD("bytes", BIGINT)};
static const Field cube_fields[] = {FIELD("name", TEXT), FIELD("table", TEXT), FIELD("rows", BIGINT),
                                    FIELD("bytes", BIGINT), FIELD("query", TEXT)};
static const Field view_fields[] = {FIELD("name", TEXT), FIELD("query", TEXT)};
static const Field sink_fields[] = {FIELD("name", TEXT), FIELD("target", TEXT), FIELD("query", TEXT)};

static const struct {
    const char *word;
    AstObject object;
    const Field *fields;
    size_t field_count;
    bool (*show)(Context *cx, Sheet *sheet, const WeirConnection *connection, const Relation *relation);
} lists[] = {
    {"STREAMS", AST_OBJECT_STREAM, stream_fields, COUNT_OF(stream_fields), show_stream},
    {"TABLES", AST_OBJECT_TABLE, table_fields, COUNT_OF(table_fields), show_table},
    {"CUBES", AST_OBJECT_CUBE, cube_fields, COUNT_OF(cube_fields), show_cube},
    {"VIEWS", AST_OBJECT_VIEW, view_fields, COUNT_OF(view_fields), show_view},
    {"SINKS", AST_OBJECT_SINK, sink_fields, COUNT_OF(sink_fields), show_sink},
};

static bool show_settings(Context *cx, Sheet *sheet, const WeirConnection *connection, AstName word) {
    static const Field fields[] = {FIELD("name", TEXT), FIELD("value", TEXT)};
    SET_FIELDS(sheet, fields);
    bool wants_all = name_equal(word.text, "SETTINGS") || name_equal(word.text, "ALL");
    for (size_t i = 0; setting_name_at(i); i++) {
        if (!wants_all && !name_equal(word.text, setting_name_at(i))) continue;
        const char *value = setting_text_at(cx, &connection->settings, i);
        TRY(value && ADD_ROW(cx, sheet, text_cell(setting_name_at(i)), text_cell(value)));
    }
    if (sheet->cells.count) return true;
    FAIL_HINT(cx, WEIR_ERROR_QUERY, word.span,
              "SHOW takes STREAMS, TABLES, CUBES, VIEWS, SINKS, SETTINGS or a setting; DESCRIBE gives columns",
              "cannot show \"%s\"", word.text);
}

static bool show(Context *cx, Sheet *sheet, const WeirConnection *connection, AstName word) {
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        if (!name_equal(word.text, lists[i].word)) continue;
        sheet->report->schema = (Schema){(Field *)lists[i].fields, lists[i].field_count};
        AstObject object = lists[i].object;
        const Service *service =
            object == AST_OBJECT_TABLE || object == AST_OBJECT_CUBE ? NULL : connection->database->service;
        if (service) TRY(add_running_fields(cx, &sheet->report->schema, object));
        FOR_EACH (relation, connection->database->relations) {
            if ((*relation)->object != object) continue;
            TRY(lists[i].show(cx, sheet, connection, *relation) &&
                (!service || show_running(cx, sheet, connection->database, *relation)));
        }
        return true;
    }
    return show_settings(cx, sheet, connection, word);
}

/* ---- DESCRIBE and EXPLAIN ---- */

static const Field describe_fields[] = {FIELD("column", TEXT), FIELD("type", TEXT), FIELD("role", TEXT)};
static const Field explain_fields[] = {FIELD("plan", TEXT)};

/* Plans what the statement is about. Sets *declared if that is a stream or a table. */
static bool plan_subject(Context *cx, Run *run, const AstStatement *statement, bool *declared) {
    Request request = {.query = statement->query};
    *declared = false;
    if (!request.query && service_of(run->binding.connection) && name_equal(statement->name.text, REJECTS_TABLE))
        TRY(request.query = select_all(cx, statement->name));
    if (!request.query) {
        const Relation *relation = relation_get(cx, run->binding.connection, statement->name);
        TRY(relation);
        *declared = relation->object != AST_OBJECT_VIEW && relation->object != AST_OBJECT_SINK;
        request.is_sink = relation->object == AST_OBJECT_SINK;
        TRY(request.query = *declared ? select_all(cx, statement->name) : relation->declaration->query);
    }
    return run_add(cx, run, (Target){.request = request}) && run_plan(cx, run);
}

static const char *column_role(const Input *input, size_t column) {
    const Expr *end = input->timing.end;
    if ((ptrdiff_t)column == input->timing.column) return "event time";
    if (end && end->kind == EXPR_COLUMN && end->column == column + 1) return "until";
    for (size_t i = 0; i < input->source.primary_key_count; i++) {
        if (name_equal(input->source.primary_key[i], input->source.schema.fields[column].name)) return "primary key";
    }
    return NULL;
}

static bool describe(Context *cx, Sheet *sheet, Run *run, bool declared) {
    SET_FIELDS(sheet, describe_fields);
    bool changed;
    TRY(binding_survey(cx, &run->binding, &changed) && (!changed || run_plan(cx, run)));
    const Input *input = declared ? run->binding.inputs.items[0] : NULL;
    Schema schema = input ? input->source.schema : run->job->outputs.items[0].schema;
    for (size_t i = 0; i < schema.count; i++) {
        if (schema.fields[i].is_hidden) continue;
        const char *type = arena_printf(cx, "%s", type_name(schema.fields[i].type).text);
        TRY(type);
        TRY(ADD_ROW(cx, sheet, text_cell(schema.fields[i].name), text_cell(type),
                    text_cell(input ? column_role(input, i) : NULL)));
    }
    return true;
}

static bool explain(Context *cx, Sheet *sheet, Run *run, bool analyze) {
    SET_FIELDS(sheet, explain_fields);
    run->profiles = analyze;
    if (analyze) TRY(run_whole(cx, run));
    AUTO_VEC Bytes bytes = {0};
    TRY(plan_explain(cx, run->job, analyze ? pipeline_profiles(run->pipeline) : NULL, &bytes));
    char *text = arena_string(cx, bytes.items, bytes.count);
    TRY(text);
    for (char *line; (line = strsep(&text, "\n"));) {
        if (*line) TRY(ADD_ROW(cx, sheet, text_cell(line)));
    }
    return true;
}

bool report_make(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement,
                 Report *report) {
    USE_ARENA(cx, &report->arena);
    CLEANUP(sheet_free) Sheet sheet = {.report = report};
    if (statement->kind == AST_SHOW) return show(cx, &sheet, connection, statement->name) && finish(cx, &sheet);
    AUTO_RUN Run *run = run_new(cx, connection, document);
    bool declared;
    TRY(run && plan_subject(cx, run, statement, &declared));
    TRY(statement->kind == AST_DESCRIBE ? describe(cx, &sheet, run, declared)
                                        : explain(cx, &sheet, run, statement->analyze));
    return finish(cx, &sheet);
}

bool report_check(Context *cx, WeirConnection *connection, Document *document, const AstStatement *statement,
                  Schema *schema) {
    CLEANUP(report_free) Report report = {0};
    if (statement->kind == AST_SHOW) {
        CLEANUP(sheet_free) Sheet sheet = {.report = &report};
        TRY(show(cx, &sheet, connection, statement->name));
        *schema = report.schema;
        return true;
    }
    *schema = statement->kind == AST_DESCRIBE ? (Schema){(Field *)describe_fields, COUNT_OF(describe_fields)}
                                              : (Schema){(Field *)explain_fields, COUNT_OF(explain_fields)};
    USE_ARENA(cx, &report.arena);
    AUTO_RUN Run *run = run_new(cx, connection, document);
    bool declared;
    return run && plan_subject(cx, run, statement, &declared);
}

void report_free(Report *report) {
    batch_free(MOVE(report->rows));
    arena_free(&report->arena);
}
