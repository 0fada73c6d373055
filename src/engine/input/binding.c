#include "engine/input/binding.h"

#include "base/name.h"
#include "engine/connector/connector.h"
#include "engine/cube/cube.h"
#include "engine/service/file_copies.h"
#include "engine/service/service.h"
#include "engine/statement/define.h"

/* ---- Inputs ---- */

static Schema input_schema(const Input *input) {
    if (input->reader) return reader_schema(input->reader);
    return input->holder->home == HOME_ARROW ? arrow_frame_schema(input->holder->frame) : input->holder->schema;
}

static bool describe_stream(Context *cx, Input *input, Span span) {
    Source *source = &input->source;
    const Relation *relation = input->relation;
    const AstStream *clauses = &relation->clauses;
    source->is_live = relation->home == HOME_PUSHED || (input->reader && reader_is_live(input->reader));
    bool is_declared = relation->declaration && relation->object == AST_OBJECT_STREAM;
    TimingSpec spec = {.name = is_declared ? relation->name : (AstName){source->name, span},
                       .clauses = clauses,
                       .schema = source->schema,
                       .is_live = source->is_live,
                       .chosen = input->time_name};
    TRY(timing_bind(cx, &spec, &input->timing));
    if (input->timing.column >= 0) input->time_name = source->schema.fields[input->timing.column].name;
    source->has_ends = input->timing.end != NULL;
    source->is_untimed = input->timing.kind == TIMING_ORDER;
    source->time_column = input->timing.column;

    const char **key = NEW_ARRAY(cx, const char *, clauses->primary_key.count);
    TRY(key);
    for (size_t i = 0; i < clauses->primary_key.count; i++) key[i] = clauses->primary_key.items[i].text;
    source->primary_key = key;
    source->primary_key_count = clauses->primary_key.count;
    source->delete_when = clauses->delete_when;
    return true;
}

static Source *describe(Context *cx, Binding *binding, Input *input, Span span) {
    if (input->is_described) return &input->source;
    if (input->holder->home == HOME_FILE && !input->reader) {
        input->reader = relation_open(cx, binding->connection, input->holder, &input->own);
        if (!input->reader && !cx->error.span.script && cx->error.status == WEIR_ERROR_IO) cx->error.span = span;
        TRY(input->reader);
    }
    input->source.schema = input_schema(input);
    if (input->reader) TRY(input->source.strays = reader_strays(cx, input->reader));
    if (input->source.is_stream) TRY(describe_stream(cx, input, span));
    input->is_described = true;
    return &input->source;
}

static bool hold(Context *cx, Binding *binding, Relation *relation) {
    if (relations_have(&binding->named, relation)) return true;
    TRY(vec_push(cx, &binding->named, relation));
    relation_retain(relation)->was_read = true;
    return true;
}

static Relation *holder_of(Context *cx, Binding *binding, Relation *relation) {
    if (relation->home != HOME_TABLE) return relation;
    AstName name = relation->declaration->table;
    Relation *table = relation_get(cx, binding->connection, name);
    TRY(table);
    if (table->object != AST_OBJECT_TABLE) {
        FAIL_AT(cx, WEIR_ERROR_QUERY, name.span, "\"%s\" is a %s, not a table", name.text, object_name(table->object));
    }
    return hold(cx, binding, table) ? table : NULL;
}

static bool prefer_copy(Context *cx, Binding *binding, Input *input) {
    Relation *copy;
    TRY(vec_reserve(cx, &binding->hidden, 1) &&
        file_copy_find(cx, binding, input->holder, input->source.is_stream, &copy, &input->time_name));
    if (copy) input->holder = binding->hidden.items[binding->hidden.count++] = copy;
    return true;
}

static Source *source_of(Context *cx, Binding *binding, Relation *relation, bool windowed, Span span) {
    bool is_stream = windowed || relation->object == AST_OBJECT_STREAM;
    const char *scope = binding->catalog.scope;
    FOR_EACH (input, binding->inputs) {
        if ((*input)->relation == relation && (*input)->source.is_stream == is_stream && !(*input)->channel &&
            (relation->home != HOME_FILE || (*input)->scope == scope))
            return describe(cx, binding, *input, span);
    }
    Input *input = NEW(cx, Input);
    TRY(input);
    *input = (Input){.source = {.name = relation->name.text, .is_stream = is_stream, .time_column = -1},
                     .relation = relation,
                     .scope = scope,
                     .timing.column = -1,
                     .rejects.connection = binding->connection};
    TRY(input->holder = holder_of(cx, binding, relation));
    if (scope && input->holder->home == HOME_FILE) TRY(prefer_copy(cx, binding, input));
    TRY(make_ready(cx, binding->connection, input->holder, span) && list_push(cx, &binding->inputs, input));
    if (input->holder->table) input->version = table_pin(input->holder->table);
    if (relation->table && !is_stream && relation->object == AST_OBJECT_TABLE)
        TRY(input->source.cubes = cubes_offer(cx, binding, relation));
    return describe(cx, binding, input, span);
}

Input *binding_add_cube(Context *cx, Binding *binding, Relation *cube) {
    TRY(vec_push(cx, &binding->hidden, cube));
    Source *cells = source_of(cx, binding, relation_retain(cube), false, (Span){0});
    if (cells) cells->is_cube = true;
    return (Input *)cells;
}

void input_unload(Input *input) {
    link_stop(MOVE(input->link), true);
    blocks_cleanup(&input->ordered);
    input->ordered = NULL;
    input->sorted = NULL;
    spool_release(MOVE(input->rows));
    live_release(MOVE(input->live));
    rejects_forget(&input->rejects);
    intake_free(&input->intake);
}

/* ---- The catalog ---- */

static Source *running_source(Context *cx, Binding *binding, Relation *relation, Channel *channel) {
    FOR_EACH (input, binding->inputs) {
        if ((*input)->channel == channel) return &(*input)->source;
    }
    Input *input = NEW(cx, Input);
    TRY(input && channel_check(cx, channel) && list_push(cx, &binding->inputs, input));
    *input = (Input){.source = {.name = relation->name.text,
                                .schema = relation->schema,
                                .is_stream = relation->object != AST_OBJECT_TABLE,
                                .is_live = binding->reading == READING_LIVE,
                                .time_column = -1},
                     .relation = relation,
                     .holder = relation,
                     .channel = channel_retain(channel),
                     .rejects.connection = binding->connection};
    return &input->source;
}

static bool find_running(Context *cx, Binding *binding, Relation *relation, CatalogEntry *entry) {
    if (binding->reading == READING_DEFINITIONS || relation == binding->producing) return true;
    Channel *channel = service_channel(binding->connection->database->service, relation);
    entry->is_as_of_now = !channel && binding->reading == READING_PRESENT && relation->object != AST_OBJECT_TABLE;
    if (channel && entry->source) ((Input *)entry->source)->is_shadowed = true;
    return !channel || (entry->running = running_source(cx, binding, relation, channel));
}

static bool find_rejects(Context *cx, Binding *binding, const char *name, Span span, CatalogEntry *entry) {
    const Service *service = binding->connection->database->service;
    if (!service || !name_equal(name, REJECTS_TABLE)) return true;
    if (binding->reading != READING_PRESENT)
        FAIL_AT(cx, WEIR_ERROR_QUERY, span,
                "only a SELECT can read " REJECTS_TABLE ", and no view, sink or subscriber");
    Relation *table = service_rejects(service);
    return (entry->source = running_source(cx, binding, table, service_channel(service, table))) != NULL;
}

static bool find(Catalog *catalog, Context *cx, const char *name, bool windowed, Span span, CatalogEntry *entry) {
    Binding *binding = (Binding *)catalog;
    *entry = (CatalogEntry){0};
    bool is_draft = binding->draft && name_equal(binding->draft->name.text, name);
    Relation *relation = is_draft ? binding->draft : relation_find(binding->connection, name);
    if (!relation) return find_rejects(cx, binding, name, span, entry);
    if (binding->forbidden && name_equal(binding->forbidden, name)) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, span, "give the new view another name", "view \"%s\" would read itself", name);
    }
    if (relation->object == AST_OBJECT_SINK) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, span, "make its query a view, and read that",
                  "\"%s\" is a sink, and cannot be read", name);
    }
    if (relation->object == AST_OBJECT_CUBE) {
        error_set(cx, WEIR_ERROR_QUERY, span, NULL, "\"%s\" is a cube, and cannot be read itself", name);
        error_hint(cx, "aggregate the table \"%s\", and the cube is used where it fits", relation->reads.items[0]);
        return false;
    }
    TRY(hold(cx, binding, relation));
    if (relation->object == AST_OBJECT_VIEW) {
        entry->view = relation->declaration->query;
        entry->scope = service_copy_scope(binding->connection->database->service, relation);
    } else {
        TRY(entry->source = source_of(cx, binding, relation, windowed, span));
    }
    return find_running(cx, binding, relation, entry);
}

static Relation *find_bare(const Relations *relations, const char *path, AstObject object) {
    FOR_EACH (each, *relations) {
        Relation *relation = *each;
        if (relation_is_bare(relation) && relation->object == object && strcmp(relation->path.text, path) == 0)
            return relation;
    }
    return NULL;
}

/* A pipe stays with the connection, since checking a query has already read some of it. */
static Relation *bare_file(Context *cx, Binding *binding, const char *path, AstObject object) {
    Relations *pipes = &binding->connection->database->bare_pipes;
    Relation *known = find_bare(&binding->named, path, object);
    if (!known) known = find_bare(pipes, path, object);
    if (known) return hold(cx, binding, known) ? known : NULL;
    AUTO_RELATION Relation *relation = relation_new(cx, NULL, (AstName){.text = path}, object);
    TRY(relation);
    relation->home = HOME_FILE;
    relation->path = relation->name;
    TRY(hold(cx, binding, relation));
    if (path_is_pipe(path)) {
        TRY(vec_push(cx, pipes, relation));
        relation_retain(relation);
    }
    return relation;
}

static Source *open_file(Catalog *catalog, Context *cx, const char *path, bool windowed, Span span) {
    Binding *binding = (Binding *)catalog;
    TRY(path_check(cx, (AstName){path, span}));
    Relation *relation = bare_file(cx, binding, path, windowed ? AST_OBJECT_STREAM : AST_OBJECT_TABLE);
    TRY(relation);
    Source *source = source_of(cx, binding, relation, windowed, span);
    TRY(source);
    source->looks_timed = !windowed && schema_has_time(source->schema);
    return source;
}

static const char *name_at(Catalog *catalog, size_t index) {
    const Relations *relations = &((Binding *)catalog)->connection->database->relations;
    return index < relations->count ? relations->items[index]->name.text : NULL;
}

void binding_init(Binding *binding, WeirConnection *connection, Document *document) {
    *binding = (Binding){.catalog = {.find = find, .open_file = open_file, .name_at = name_at},
                         .reading = connection->database->service ? READING_PRESENT : READING_DEFINITIONS,
                         .connection = connection,
                         .document = document_retain(document)};
}

void binding_free(Binding *binding) {
    FOR_EACH (input, binding->inputs) {
        input_unload(*input);
        close_reader(&(*input)->own);
        version_release((*input)->version);
        channel_release((*input)->channel);
    }
    arena_free(&binding->arena);
    relations_free(&binding->named);
    relations_free(&binding->hidden);
    document_release(binding->document);
}

/* ---- Planning ---- */

static Job *plan_once(Context *cx, Binding *binding, const Request *requests, size_t count) {
    FOR_EACH (input, binding->inputs) (*input)->is_described = false;
    binding->catalog.scope = binding->scope;
    return plan_job(cx, &binding->catalog, requests, count, binding->connection->settings.optimizer);
}

static bool revise_schemas(Context *cx, Binding *binding, bool (*revise)(Context *, Reader *, bool *), bool *changed) {
    *changed = false;
    FOR_EACH (input, binding->inputs) {
        bool has_changed = false;
        if ((*input)->reader) TRY(revise(cx, (*input)->reader, &has_changed));
        *changed |= has_changed;
    }
    return true;
}

bool binding_survey(Context *cx, Binding *binding, bool *changed) {
    return revise_schemas(cx, binding, reader_survey, changed);
}

/* A column or its type may show only late in a file, so a query is not wrong until the whole file says so. A column
 * with no value says nothing against it. */
Job *binding_plan(Context *cx, Binding *binding, const Request *requests, size_t count) {
    USE_ARENA(cx, &binding->arena);
    /* A view or a sink is checked as it would run. */
    if (binding->reading == READING_PRESENT && (binding->forbidden || requests->is_sink))
        binding->reading = READING_DEFINITIONS;
    binding->catalog.tables_change = binding->reading == READING_LIVE;
    for (;;) {
        Job *job = plan_once(cx, binding, requests, count);
        if (job || cx->error.status != WEIR_ERROR_QUERY) return job;
        Error error = cx->error;
        bool changed;
        bool is_surveyed = binding_survey(cx, binding, &changed) &&
                           (changed || revise_schemas(cx, binding, reader_untype_empty, &changed));
        TRY(is_surveyed || cx->error.status == WEIR_ERROR_DATA);
        if (is_surveyed && changed) continue;
        cx->error = error;
        bool may_stem_from_text = strstr(error.message, "TEXT") || strstr(error.message, "event time");
        FOR_EACH (input, binding->inputs) {
            if (may_stem_from_text && (*input)->reader) reader_explain(cx, (*input)->reader);
        }
        return NULL;
    }
}

bool binding_is_live(const Binding *binding) {
    FOR_EACH (input, binding->inputs) {
        if ((*input)->source.is_live && !(*input)->is_shadowed) return true;
    }
    return false;
}

bool binding_reads_pipe(const Binding *binding) {
    bool is_served = binding->connection->database->service != NULL;
    FOR_EACH (input, binding->inputs) {
        if ((*input)->source.is_live && ((*input)->reader || ((*input)->relation->is_brokered && !is_served)))
            return true;
    }
    return false;
}
