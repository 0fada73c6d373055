#include "engine/relation.h"

#include <sys/stat.h>

#include "base/name.h"
#include "engine/confinement.h"
#include "engine/connector/connector.h"
#include "engine/statement/sinks.h"
#include "io/name_table.h"

Relation *relation_new(Context *cx, Document *document, AstName name, AstObject object) {
    AUTO_RELATION Relation *relation = mem_alloc(cx, sizeof *relation);
    TRY(relation);
    *relation = (Relation){
        .references = 1, .document = document_retain(document), .name = name, .object = object, .max_future = -1};
    USE_ARENA(cx, &relation->arena);
    TRY(relation->name.text = arena_string(cx, name.text, strlen(name.text)));
    return MOVE(relation);
}

Relation *relation_retain(Relation *relation) {
    relation->references++;
    return relation;
}

void relation_release(Relation *relation) {
    if (!relation || --relation->references) return;
    close_reader(&relation->pipe);
    arrow_frame_release(relation->frame);
    table_release(relation->table);
    relation_release(relation->input);
    live_release(relation->live);
    intake_free(&relation->intake);
    arena_free(&relation->arena);
    document_release(relation->document);
    mem_free(relation);
}

void relations_free(Relations *relations) {
    FOR_EACH (relation, *relations) relation_release(*relation);
    vec_free(relations);
}

bool relations_have(const Relations *relations, const Relation *relation) {
    FOR_EACH (each, *relations) {
        if (*each == relation) return true;
    }
    return false;
}

bool relation_reads(const Relation *relation, const char *name) {
    FOR_EACH (read, relation->reads) {
        if (name_equal(*read, name)) return true;
    }
    return false;
}

const char *object_name(AstObject object) {
    static const char *const names[] = {
        [AST_OBJECT_STREAM] = "stream", [AST_OBJECT_TABLE] = "table", [AST_OBJECT_VIEW] = "view",
        [AST_OBJECT_SINK] = "sink",     [AST_OBJECT_CUBE] = "cube",
    };
    return names[object];
}

/* ---- Names ---- */

static Relation **find_place(const WeirConnection *connection, const char *name) {
    FOR_EACH (relation, connection->database->relations) {
        if (name_equal((*relation)->name.text, name)) return relation;
    }
    return NULL;
}

Relation *relation_find(const WeirConnection *connection, const char *name) {
    Relation **place = find_place(connection, name);
    return place ? *place : NULL;
}

Relation *relation_get(Context *cx, const WeirConnection *connection, AstName name) {
    Relation *found = relation_find(connection, name.text);
    if (found) return found;
    Suggestion suggestion = {.wanted = name.text};
    FOR_EACH (relation, connection->database->relations) suggestion_offer(&suggestion, (*relation)->name.text);
    error_set(cx, WEIR_ERROR_QUERY, name.span, NULL, "there is no stream, table, view or sink \"%s\"", name.text);
    suggestion_hint(cx, &suggestion);
    return NULL;
}

bool relation_put(Context *cx, WeirConnection *connection, Relation *relation) {
    TRY(vec_reserve(cx, &connection->database->relations, 1));
    relation_remove(connection, relation->name.text);
    connection->database->relations.items[connection->database->relations.count++] = relation_retain(relation);
    return true;
}

void relation_remove(WeirConnection *connection, const char *name) {
    Relations *relations = &connection->database->relations;
    Relation **place = find_place(connection, name);
    if (!place) return;
    relation_release(*place);
    memmove(place, place + 1, (size_t)(relations->items + --relations->count - place) * sizeof *place);
}

/* ---- Rows of its own ---- */

bool relation_set_schema(Context *cx, Relation *relation, Schema schema) {
    USE_ARENA(cx, &relation->arena);
    Schema copy = {NEW_ARRAY(cx, Field, schema.count), 0};
    TRY(copy.fields);
    CLEANUP(name_table_free) NameTable seen = {0};
    for (const Field *field = schema.fields; field < schema.fields + schema.count; field++) {
        if (field->is_hidden) continue;
        size_t length = strlen(field->name);
        if (name_table_find(&seen, field->name, length, true) != NAME_NONE) {
            FAIL_HINT(cx, WEIR_ERROR_QUERY, relation->name.span, "give one of them another name",
                      "\"%s\" would have two columns called \"%s\"", relation->name.text, field->name);
        }
        const char *name = arena_string(cx, field->name, length);
        TRY(name && name_table_add(cx, &seen, name, length));
        copy.fields[copy.count++] =
            (Field){.name = name, .type = field->type.id == TYPE_NULL ? TYPE(TEXT) : field->type};
    }
    relation->schema = copy;
    return true;
}

bool relation_go_live(Context *cx, Relation *relation, const Intake *intake) {
    const AstStream *clauses = &relation->clauses;
    LiveRules rules = {.lateness = clauses->lateness,
                       .idle = clauses->idle,
                       .has_idle = clauses->has_idle,
                       .adjust = clauses->adjust,
                       .is_brokered = relation->is_brokered,
                       .arrival = intake->spec.timing.kind == TIMING_ARRIVAL};
    live_release(MOVE(relation->live));
    TRY(relation->live = live_new(cx, rules, (size_t)intake->layout.time, clock_now()));
    return true;
}

bool relation_take_pushes(Context *cx, Relation *relation) {
    USE_ARENA(cx, &relation->arena);
    bool is_stream = relation->object == AST_OBJECT_STREAM;
    IntakeSpec spec = {.name = relation->name.text,
                       .schema = relation->schema,
                       .timing.column = -1,
                       .declaration = relation->declaration,
                       .is_live = is_stream};
    TimingSpec timing = {
        .name = relation->name, .clauses = &relation->clauses, .schema = relation->schema, .is_live = true};
    if (is_stream) TRY(timing_bind(cx, &timing, &spec.timing));
    TRY(columns_first(cx, relation->schema.count, &spec.needed) && intake_init(cx, &relation->intake, &spec));
    relation->home = is_stream ? HOME_PUSHED : HOME_STORED;
    return !is_stream || relation_go_live(cx, relation, &relation->intake);
}

int64_t relation_max_future(const WeirConnection *connection, const Relation *relation) {
    return relation->max_future < 0 ? connection->settings.max_future : relation->max_future;
}

/* ---- Files ---- */

bool path_is_pipe(const char *path) {
    struct stat status;
    return strcmp(path, "-") == 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

bool paths_meet(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool path_check(Context *cx, AstName path) {
    if (!path_is_url(path.text)) return true;
    FAIL_HINT(cx, WEIR_ERROR_QUERY, path.span, "use a file, or pipe the rows through another program with '-'",
              "only CREATE STREAM … FROM and CREATE SINK … TO take a URL");
}

static bool takes_time_from_column(const Relation *relation) {
    const AstExpr *time = relation->clauses.event_time;
    return relation->object == AST_OBJECT_STREAM && !relation->clauses.arrival && (!time || time->kind == AST_COLUMN);
}

Reader *relation_open(Context *cx, WeirConnection *connection, Relation *relation, OpenReader *own) {
    if (relation->pipe.reader) return relation->pipe.reader;
    AstName path = relation->path;
    TRY(confine_path(cx, connection->database, path));
    TRY(path_check(cx, path) && sinks_check_published(cx, connection, path));
    if (connection->settings.rejects && paths_meet(connection->settings.rejects, path.text)) {
        FAIL_HINT(cx, WEIR_ERROR_USAGE, path.span, "give the rejects another path",
                  "'%s' is both an input and the rejects file", path.text);
    }
    bool is_stdin = strcmp(path.text, "-") == 0;
    if (is_stdin && connection->database->has_read_stdin) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, path.span, "declare it once, and make views of it",
                  "standard input is already read under another name");
    }
    OpenReader *input = path_is_pipe(path.text) ? &relation->pipe : own;
    if (!input->pool) TRY(input->pool = thread_pool_new(cx, connection->settings.threads));
    connection->database->has_read_stdin |= is_stdin;
    ReaderSpec spec = {.path = path.text,
                       .span = path.span,
                       .options = relation->options,
                       .declared = relation->schema,
                       .is_finite = relation->object == AST_OBJECT_TABLE,
                       .wants_time = takes_time_from_column(relation),
                       .pool = input->pool,
                       /* A pipe's reader may outlive any connection but the first. */
                       .cancelled = input == own ? &connection->cancelled : &connection->database->first->cancelled};
    return input->reader = reader_open(cx, &spec);
}

void close_reader(OpenReader *input) {
    reader_close(MOVE(input->reader));
    thread_pool_free(MOVE(input->pool));
}
