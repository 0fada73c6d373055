/* The registered connectors, and the checks of statements that name one. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/name.h"
#include "engine/confinement.h"
#include "engine/connector/envelope.h"
#include "engine/connector/link.h"
#include "engine/secret.h"

/* ---- Connectors ---- */

static size_t scheme_length(const char *path) {
    size_t length = strspn(path, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+");
    return strncmp(path + length, "://", 3) == 0 ? length : 0;
}

bool path_is_url(const char *path) {
    return path && scheme_length(path) > 0;
}

static const WeirConnector *connector_named(const Links *links, const char *scheme, size_t length) {
    for (size_t i = 0; links && i < links->connectors.count; i++) {
        const WeirConnector *connector = links->connectors.items[i];
        if (strlen(connector->scheme) == length && strncasecmp(connector->scheme, scheme, length) == 0)
            return connector;
    }
    return NULL;
}

static bool add_connector(Context *cx, Database *database, const WeirConnector *connector) {
    if (connector_named(database->links, connector->scheme, strlen(connector->scheme)))
        FAIL(cx, WEIR_ERROR_USAGE, "%s:// has a connector already", connector->scheme);
    if (!database->links) TRY(database->links = mem_zalloc(cx, sizeof(Links)));
    return vec_push(cx, &database->links->connectors, connector);
}

WeirStatus weir_register_connector(WeirConnection *connection, const WeirConnector *connector, WeirError *error) {
    return CALL(connection, error, add_connector(cx, connection->database, connector));
}

bool connectors_copy(Context *cx, Database *database, const Database *model) {
    for (size_t i = 0; model->links && i < model->links->connectors.count; i++)
        TRY(add_connector(cx, database, model->links->connectors.items[i]));
    return true;
}

static const WeirConnector *connector_for(Context *cx, const Links *links, AstName url, bool is_sink) {
    int length = (int)scheme_length(url.text);
    const WeirConnector *connector = connector_named(links, url.text, (size_t)length);
    if (connector && (is_sink ? connector->write : connector->read)) return connector;
    AUTO_VEC Bytes known = {0};
    for (size_t i = 0; links && i < links->connectors.count; i++) {
        const WeirConnector *other = links->connectors.items[i];
        if (is_sink ? other->write : other->read) TRY(bytes_printf(cx, &known, "%s://, ", other->scheme));
    }
    error_set(cx, WEIR_ERROR_QUERY, url.span, "the command weir has the connectors", "no connector %s %.*s://",
              is_sink ? "writes to" : "reads from", length, url.text);
    if (known.count) error_hint(cx, "use %sor a file", known.items);
    return NULL;
}

/* ---- Options ---- */

enum {
    BOTH_WAYS = WEIR_OPTION_IN | WEIR_OPTION_OUT,
    /* Flags beyond those of weir.h: */
    OF_FORMAT = 1 << 16, /* as for files */
    NEEDS_KEYS = 1 << 17,
    NEEDS_GROUPS = 1 << 18,
};

/* Those that Weir reads itself. */
static const WeirOption own_options[] = {
    {"format", BOTH_WAYS | OF_FORMAT, NULL},
    {"delimiter", BOTH_WAYS | OF_FORMAT, NULL},
    {"decimal", BOTH_WAYS | OF_FORMAT, NULL},
    {"null", BOTH_WAYS | OF_FORMAT, NULL},
    {"escape_formulas", BOTH_WAYS | OF_FORMAT, NULL},
    {"timestamp_format", WEIR_OPTION_IN | OF_FORMAT, NULL},
    {"time_zone", WEIR_OPTION_IN | OF_FORMAT, NULL},
    {"max_future", WEIR_OPTION_IN, NULL},
    {"retain", WEIR_OPTION_IN, NULL},
    {"key", WEIR_OPTION_OUT | NEEDS_KEYS, NULL},
    {"key", WEIR_OPTION_IN | NEEDS_GROUPS, NULL},
    {"group", WEIR_OPTION_IN | NEEDS_GROUPS, NULL},
    {"checkpoints", WEIR_OPTION_IN | NEEDS_GROUPS, NULL},
    {"group_version", WEIR_OPTION_IN | WEIR_OPTION_COUNT | NEEDS_GROUPS, NULL},
    {"rows_per_message", WEIR_OPTION_OUT | WEIR_OPTION_COUNT, NULL},
    {"retry_for", BOTH_WAYS | WEIR_OPTION_DURATION, NULL},
    {0},
};

static bool applies(const Endpoint *endpoint, const WeirOption *option) {
    unsigned lacks =
        (endpoint->connector->has_keys ? 0 : NEEDS_KEYS) | (endpoint->connector->has_groups ? 0 : NEEDS_GROUPS);
    return !(option->flags & lacks) && option->flags & (endpoint->facts.is_sink ? WEIR_OPTION_OUT : WEIR_OPTION_IN);
}

static const WeirOption *option_named(const Endpoint *endpoint, const WeirOption *options, const char *name) {
    for (; options->name; options++) {
        if (name_equal(options->name, name) && applies(endpoint, options)) return options;
    }
    return NULL;
}

static bool refuse_option(Context *cx, const Endpoint *endpoint, AstName name) {
    AUTO_VEC Bytes known = {0};
    Suggestion suggestion = {.wanted = name.text};
    const WeirOption *const tables[] = {endpoint->connector->options, own_options};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const WeirOption *option = tables[i]; option->name; option++) {
            if (!applies(endpoint, option)) continue;
            suggestion_offer(&suggestion, option->name);
            TRY(bytes_printf(cx, &known, "%s%s", known.count ? ", " : "its options are ", option->name));
        }
    }
    error_set(cx, WEIR_ERROR_QUERY, name.span, known.items, "a %s %s:// has no option \"%s\"",
              endpoint->facts.is_sink ? "sink to" : "stream from", endpoint->connector->scheme, name.text);
    suggestion_hint(cx, &suggestion);
    return false;
}

static const char *choose(Context *cx, const WeirOption *option, const char *value, Span span) {
    for (const char *choice = option->choices; *choice; choice += strspn(choice, ", ")) {
        size_t length = strcspn(choice, ",");
        if (strlen(value) == length && strncasecmp(choice, value, length) == 0) return arena_string(cx, choice, length);
        choice += length;
    }
    FAIL_AT(cx, WEIR_ERROR_QUERY, span, "the option %s must be one of: %s", option->name, option->choices);
}

static bool check_file(Context *cx, const WeirConnection *connection, AstName path) {
    struct stat status;
    TRY(confine_path(cx, connection->database, path));
    if (access(path.text, R_OK) || stat(path.text, &status))
        FAIL_AT(cx, WEIR_ERROR_IO, path.span, "cannot read '%s': %s", path.text, strerror(errno));
    if (!S_ISREG(status.st_mode)) FAIL_AT(cx, WEIR_ERROR_IO, path.span, "'%s' is not a regular file", path.text);
    return true;
}

static const char *read_value(Context *cx, WeirConnection *connection, const WeirOption *option,
                              const AstOption *given) {
    Span span = given->name.span;
    const char *value = option_value(cx, connection, given);
    TRY(value);
    if (option->choices) return choose(cx, option, value, span);
    if (option->flags & WEIR_OPTION_FILE) TRY(check_file(cx, connection, (AstName){value, given->value.span}));
    if (option->flags & WEIR_OPTION_COUNT) {
        double count = setting_size(value);
        if (count >= 1 && count <= INT32_MAX && count == (int32_t)count) return arena_printf(cx, "%.0f", count);
        FAIL_AT(cx, WEIR_ERROR_QUERY, span, "the option %s must be a whole number above 0", option->name);
    }
    if (option->flags & WEIR_OPTION_DURATION) {
        int64_t ticks;
        TRY(setting_duration(cx, value, span, &ticks));
        return arena_printf(cx, "%" PRId64, MAX(MIN(ticks / TICKS_PER_MILLISECOND, INT32_MAX), 1));
    }
    return arena_string(cx, value, strlen(value));
}

static bool read_option(Context *cx, WeirConnection *connection, Endpoint *endpoint, const AstOption *given) {
    const WeirOption *theirs = option_named(endpoint, endpoint->connector->options, given->name.text);
    const WeirOption *option = theirs ? theirs : option_named(endpoint, own_options, given->name.text);
    if (!option) return refuse_option(cx, endpoint, given->name);
    /* Errors may quote the values of these. */
    if (given->variable.text && (!theirs || (option->flags & (WEIR_OPTION_FILE | WEIR_OPTION_DURATION)))) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, given->value.span, "write its value out", "the option %s cannot be env()",
                  option->name);
    }
    const char *name = option->name, *value = read_value(cx, connection, option, given);
    TRY(value);
    if (theirs) {
        endpoint->values[theirs - endpoint->connector->options] = value;
    } else if (strcmp(name, "key") == 0) {
        endpoint->key = value;
        endpoint->facts.has_key = true;
    } else if (strcmp(name, "group") == 0) {
        if (endpoint->facts.is_served && !endpoint->facts.partition_count) endpoint->facts.group = value;
    } else if (strcmp(name, "rows_per_message") == 0) {
        endpoint->rows_per_message = strtoull(value, NULL, 10);
    } else if (strcmp(name, "retry_for") == 0) {
        endpoint->retry_for = strtoll(value, NULL, 10) * TICKS_PER_MILLISECOND;
    } else if (option->flags & OF_FORMAT) {
        return file_options_set(cx, &endpoint->format, name, value, given->name.span);
    }
    return true;
}

static bool settle_format(Context *cx, Endpoint *endpoint, Span span) {
    FileOptions *format = &endpoint->format;
    if (!format->format) format->format = format->delimiter ? FILE_FORMAT_CSV : FILE_FORMAT_JSONL;
    bool is_json = format->format == FILE_FORMAT_JSONL, is_tsv = format->format == FILE_FORMAT_TSV;
    if (is_json && (format->delimiter || (endpoint->facts.is_sink && (format->decimal || format->has_null)))) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, span, "leave them out, or add format = 'csv'",
                  "the options delimiter, decimal and null do not apply to these messages of JSON");
    }
    if (!format->delimiter) format->delimiter = is_tsv ? '\t' : ',';
    if (!is_json && strchr(format->null, format->delimiter))
        FAIL_AT(cx, WEIR_ERROR_QUERY, span, "the option null holds the delimiter");
    if (endpoint->key && endpoint->rows_per_message > 1)
        FAIL_HINT(cx, WEIR_ERROR_QUERY, span, "leave out rows_per_message", "a message with a key holds one row");
    const char *json_type = endpoint->rows_per_message == 1 ? "application/json" : "application/x-ndjson";
    const char *text_type = is_tsv ? "text/tab-separated-values; charset=utf-8" : "text/csv; charset=utf-8";
    endpoint->facts.media_type = is_json ? json_type : text_type;
    return true;
}

static bool check_url(Context *cx, AstName url) {
    const char *authority = url.text + scheme_length(url.text) + 3;
    if (memchr(authority, '@', strcspn(authority, "/?#"))) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, url.span, "use WITH (username = '…', password = env('NAME'))",
                  "credentials do not belong in the URL");
    }
    for (const char *at = url.text; *at; at++) {
        if ((unsigned char)*at < ' ' || *at == 0x7f)
            FAIL_AT(cx, WEIR_ERROR_QUERY, url.span, "the URL holds a line end or a control character");
    }
    return true;
}

bool endpoint_read(Context *cx, WeirConnection *connection, const AstStatement *statement, WeirLink *link) {
    Endpoint *endpoint = &link->endpoint;
    WeirLinkFacts *facts = &endpoint->facts;
    AstName url = statement->path;
    USE_ARENA(cx, &endpoint->arena);
    facts->is_sink = statement->object == AST_OBJECT_SINK;
    facts->is_served = connection->database->service != NULL;
    const Share *share = service_share(connection->database->service);
    facts->partition = share ? share->partition : 0;
    facts->partition_count = share ? share->partition_count : 0;
    endpoint->rows_per_message = 1;
    endpoint->retry_for = -1;
    TRY(endpoint->label = arena_printf(cx, "%s \"%s\"", object_name(statement->object), statement->name.text));
    TRY(endpoint->connector = connector_for(cx, connection->database->links, url, facts->is_sink));
    TRY(check_url(cx, url) && (facts->url = arena_string(cx, url.text, strlen(url.text))));
    TRY(facts->id = arena_printf(cx, "%016" PRIx64, link->id));
    size_t count = 0;
    while (endpoint->connector->options[count].name) count++;
    TRY(endpoint->values = NEW_ARRAY(cx, const char *, count));
    FOR_EACH (option, statement->options) TRY(read_option(cx, connection, endpoint, option));
    TRY(settle_format(cx, endpoint, url.span));
    if (endpoint->connector->check(link)) return true;
    FAIL_HINT(cx, WEIR_ERROR_QUERY, url.span, link->cx.error.hint, "%s", link->cx.error.message);
}

const WeirLinkFacts *weir_link_facts(const WeirLink *link) {
    return &link->endpoint.facts;
}

const char *weir_link_option(const WeirLink *link, const char *name, const char *fallback) {
    const Endpoint *endpoint = &link->endpoint;
    const WeirOption *option = option_named(endpoint, endpoint->connector->options, name);
    const char *value = option ? endpoint->values[option - endpoint->connector->options] : NULL;
    return value ? value : fallback;
}

/* ---- Statements ---- */

static void draft_free(WeirLink *draft) {
    arena_free(&draft->endpoint.arena);
}

static bool add_topic_column(Context *cx, Relation *stream) {
    Schema declared = stream->schema;
    if (schema_find(declared, "topic") >= 0) return true;
    AUTO_FREE Field *fields = mem_alloc(cx, (declared.count + 1) * sizeof *fields);
    TRY(fields);
    memcpy(fields, declared.fields, declared.count * sizeof *fields);
    fields[declared.count] = (Field){.name = "topic", .type = TYPE(TEXT)};
    return relation_set_schema(cx, stream, (Schema){fields, declared.count + 1});
}

bool stream_has_history(const Database *database, const Relation *stream) {
    TRY(stream->is_brokered);
    const char *url = stream->path.text;
    const WeirConnector *connector = connector_named(database->links, url, scheme_length(url));
    const AstOption *start = statement_option(stream->declaration, "start_at");
    return connector && connector->has_history &&
           !(start && start->value.text && name_equal(start->value.text, "latest"));
}

/* Without a group they would do nothing, in silence. */
static bool check_group_options(Context *cx, const Endpoint *endpoint, const AstStatement *stream) {
    FOR_EACH (given, stream->options) {
        const WeirOption *option = option_named(endpoint, own_options, given->name.text);
        if (!option || !(option->flags & NEEDS_GROUPS) || statement_option(stream, "group")) continue;
        error_set(cx, WEIR_ERROR_QUERY, given->name.span, NULL, "the option %s is for a group of servers",
                  option->name);
        error_hint(cx, "add the option group; or, to read the keys of messages, declare the column %s_key TEXT",
                   endpoint->connector->scheme);
        return false;
    }
    return true;
}

bool connector_define_stream(Context *cx, WeirConnection *connection, Relation *stream) {
    CLEANUP(draft_free) WeirLink draft = {0};
    const WeirConnector *connector = connector_for(cx, connection->database->links, stream->declaration->path, false);
    /* A secret or certificate that is gone by now stops only the link, and not the replay of the stream's rows. */
    TRY(connector && (stream->is_restored || (endpoint_read(cx, connection, stream->declaration, &draft) &&
                                              check_group_options(cx, &draft.endpoint, stream->declaration))));
    AstName name = stream->name;
    if (!stream->clauses.has_lateness && !stream->clauses.arrival) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, name.span,
                  "add LATENESS 5 SECONDS, or EVENT TIME ARRIVAL to go by the time that a row comes",
                  "stream \"%s\" reads a broker, so it must say how late a row may be", name.text);
    }
    if (stream->schema.count == 0) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, name.span, "list them, as in CREATE STREAM s (ts TIMESTAMP, v DOUBLE) FROM …",
                  "stream \"%s\" reads a broker, so its columns must be declared", name.text);
    }
    TRY(envelope_check(cx, connector, stream->schema, name.span));
    if (connector->has_topics) TRY(add_topic_column(cx, stream));
    stream->path = stream->declaration->path;
    stream->is_brokered = true;
    return relation_take_pushes(cx, stream);
}

bool connector_check_sink(Context *cx, WeirConnection *connection, const AstStatement *sink, Schema schema) {
    CLEANUP(draft_free) WeirLink draft = {0};
    TRY(endpoint_read(cx, connection, sink, &draft));
    const char *key = draft.endpoint.key;
    if (!key || schema_find(schema, key) >= 0) return true;
    Suggestion suggestion = {.wanted = key};
    for (size_t i = 0; i < schema.count; i++) suggestion_offer(&suggestion, schema.fields[i].name);
    error_set(cx, WEIR_ERROR_QUERY, sink->name.span, "the option key names one of the query's columns",
              "sink \"%s\" has no column \"%s\" to use as the key", sink->name.text, key);
    suggestion_hint(cx, &suggestion);
    return false;
}
