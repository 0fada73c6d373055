/* What a group can run: each partition's rows alone must give their share of the result. */
#include <xxhash.h>

#include "base/name.h"
#include "engine/confinement.h"
#include "engine/connector/connector.h"
#include "engine/input/binding.h"
#include "engine/service/group.h"
#include "plan/split.h"

static const char *option_text(const AstStatement *statement, const char *name) {
    const AstOption *option = statement_option(statement, name);
    return option ? option->value.text : NULL;
}

static const char *group_named_by(const AstStatement *statement) {
    bool is_brokered = statement && statement->kind == AST_CREATE_STREAM && path_is_url(statement->path.text);
    return is_brokered ? option_text(statement, "group") : NULL;
}

const char *group_of(const Relation *relation) {
    return group_named_by(relation->declaration);
}

static bool is_in(const Relation *relation, const char *group) {
    return group_of(relation) && strcmp(group_of(relation), group) == 0;
}

bool group_is_led_by(const Database *database, const Relation *stream) {
    FOR_EACH (other, database->relations) {
        if (is_in(*other, group_of(stream)) && strcmp((*other)->name.text, stream->name.text) < 0) return false;
    }
    return true;
}

uint64_t group_options_hash(const Relation *relation) {
    static const char *const names[] = {"format",           "delimiter", "decimal",    "null", "escape_formulas",
                                        "timestamp_format", "time_zone", "max_future", "key",  "partitioner",
                                        "start_at"};
    uint64_t hash = 0;
    for (size_t i = 0; group_of(relation) && i < COUNT_OF(names); i++) {
        const char *value = option_text(relation->declaration, names[i]);
        if (value) hash = XXH3_64bits_withSeed(value, strlen(value), hash + i);
    }
    return hash;
}

/* ---- Streams ---- */

static const AstColumn *key_column(const AstStatement *stream) {
    const char *key = option_text(stream, "key");
    FOR_EACH (column, stream->columns) {
        if (key && name_equal(column->name.text, key)) return column;
    }
    return NULL;
}

static bool check_agreement(Context *cx, const AstStatement *stream, const AstStatement *other) {
    static const char *const shared[] = {"checkpoints", "partitioner"};
    for (size_t i = 0; i < COUNT_OF(shared); i++) {
        const char *own = option_text(stream, shared[i]), *theirs = option_text(other, shared[i]);
        if (own && theirs ? strcmp(own, theirs) == 0 : own == theirs) continue;
        FAIL_AT(cx, WEIR_ERROR_QUERY, stream->name.span, "\"%s\" is in the same group, and has another option %s",
                other->name.text, shared[i]);
    }
    return true;
}

static bool check_stream(Context *cx, const WeirConnection *connection, const AstStatement *stream) {
    const char *group = group_named_by(stream);
    const AstOption *folder = statement_option(stream, "checkpoints");
    const AstColumn *key = key_column(stream);
    Span span = stream->name.span;
    if (!*group || *group == '.' || strchr(group, '/'))
        FAIL_AT(cx, WEIR_ERROR_QUERY, span,
                "a group's name is also a folder's, so it cannot start with a dot or hold a slash");
    if (!folder) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, span, "add checkpoints = 'folder', which all its servers share under --files",
                  "a group needs a place for its state");
    }
    if (!key || (key->type.id != TYPE_TEXT && !type_is_integer(key->type))) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, span, "add key = 'column', for a declared column of text or integers",
                  "a group needs the column whose text is the key of the topic's messages");
    }
    bool has_key = stream->stream.primary_key.count == 0;
    FOR_EACH (name, stream->stream.primary_key) has_key |= name_equal(name->text, key->name.text);
    if (!has_key)
        FAIL_AT(cx, WEIR_ERROR_QUERY, span, "the PRIMARY KEY must hold the topic's key, \"%s\"", key->name.text);
    FOR_EACH (other, connection->database->relations) {
        if (is_in(*other, group) && !name_equal((*other)->name.text, stream->name.text))
            TRY(check_agreement(cx, stream, (*other)->declaration));
    }
    return confine_path(cx, connection->database, folder->value);
}

/* ---- Views and sinks ---- */

static const Relation *grouped_input(const Binding *binding) {
    FOR_EACH (input, binding->inputs) {
        if (group_of((*input)->relation)) return (*input)->relation;
    }
    return NULL;
}

static bool check_inputs(Context *cx, const Binding *binding, const Relation *grouped, Span span) {
    FOR_EACH (each, binding->inputs) {
        const Relation *other = (*each)->relation;
        /* A server stores every declared table, though the check of a draft leaves one in its file. */
        bool is_stored = other->table || (other->object == AST_OBJECT_TABLE && other->declaration);
        if ((*each)->source.is_stream ? is_in(other, group_of(grouped)) : is_stored) continue;
        FAIL_HINT(cx, WEIR_ERROR_QUERY, span, "a group reads its own streams, and stored tables",
                  "\"%s\" is shared by a group of servers, and \"%s\" is not", grouped->name.text, other->name.text);
    }
    return true;
}

static bool splits_by_topic_key(const Split *split, size_t key) {
    FOR_EACH (input, split->inputs) {
        const Relation *relation = ((const Input *)input->source)->relation;
        if (input->role == SPLIT_BROADCAST) continue;
        TRY(input->source->is_stream);
        if (input->role == SPLIT_ANYHOW) continue;
        const AstColumn *column = key_column(relation->declaration);
        TRY(key < split->key_count && column &&
            input->keys.items[key] == (size_t)(column - relation->declaration->columns.items));
    }
    return true;
}

static bool check_split(Context *cx, const Job *job, const Relation *grouped, Span span) {
    Split split;
    TRY(plan_split(cx, job, &split));
    for (size_t key = 0; !split.reason && key < MAX(split.key_count, 1); key++) {
        if (splits_by_topic_key(&split, key)) return true;
    }
    AUTO_VEC Bytes splits = {0};
    TRY(split.reason ? bytes_printf(cx, &splits, "%s", split.reason)
                     : bytes_printf(cx, &splits, "it splits ") && split_print(cx, &split, &splits) &&
                           bytes_printf(cx, &splits, "%s", ""));
    const char *key = option_text(grouped->declaration, "key");
    error_set(cx, WEIR_ERROR_QUERY, split.reason && split.span.script ? split.span : span, NULL,
              "the query does not split by \"%s\", the key of \"%s\": %s", key, grouped->name.text, splits.items);
    error_hint(cx,
               "add \"%s\" to each GROUP BY, PARTITION BY and join; or write the rows to another topic WITH (key = …), "
               "and read that",
               key);
    return false;
}

bool group_check(Context *cx, WeirConnection *connection, const AstStatement *statement, bool *is_grouped) {
    *is_grouped = group_named_by(statement) != NULL;
    if (*is_grouped) return check_stream(cx, connection, statement);
    bool has_groups = false;
    FOR_EACH (relation, connection->database->relations) has_groups |= group_of(*relation) != NULL;
    if (!has_groups || !statement || (statement->kind != AST_CREATE_VIEW && statement->kind != AST_CREATE_SINK))
        return true;
    AUTO_BINDING Binding binding;
    binding_init(&binding, connection, NULL);
    const Job *job = binding_plan(cx, &binding, &(Request){.query = statement->query, .is_sink = true}, 1);
    const Relation *grouped = job ? grouped_input(&binding) : NULL;
    *is_grouped = grouped != NULL;
    if (!grouped) return true;
    Span span = statement->name.span;
    if (statement->kind == AST_CREATE_SINK && !path_is_url(statement->path.text)) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, span, "write to a topic, and read that on one server",
                  "\"%s\" is shared by a group of servers, so no one's file or table would have all the rows",
                  grouped->name.text);
    }
    USE_ARENA(cx, &binding.arena);
    return check_inputs(cx, &binding, grouped, span) && check_split(cx, job, grouped, span);
}
