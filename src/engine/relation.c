#include "engine/relation.h"

#include "base/name.h"
#include "engine/input/file.h"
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

bool relation_check_usable(Context *cx, const Relation *relation, Span span) {
    if (!relation->unusable) return true;
    FAIL_HINT(cx, WEIR_ERROR_QUERY, span, "install what it needs and open the database again, or drop or replace it",
              "the definition of %s \"%s\" does not work on this machine: %s", object_name(relation->object),
              relation->name.text, relation->unusable);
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
    Live *live = live_new(cx, rules, (size_t)intake->layout.time, clock_now());
    TRY(live);
    live_release(relation->live);
    relation->live = live;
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
