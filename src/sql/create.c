/* CREATE, and what means the same in CQL and CCL. */
#include "sql/grammar.h"

static const char STREAM_CLAUSES[] =
    "a stream takes FROM, EVENT TIME … [UNTIL …], LATENESS, IDLE, PRIMARY KEY and WITH, each at most once";

static bool reject_repeat(Parser *p, bool is_repeat, const Token *first) {
    if (is_repeat) SYNTAX_ERROR(p, span_since(p, first), "keep one of them", "this clause is given twice");
    return true;
}

/* `first` is the word PRIMARY. */
static bool allow_primary_key(Parser *p, const AstStatement *statement, const Token *first) {
    if (statement->kind == AST_CREATE_STREAM) return reject_repeat(p, statement->stream.primary_key.count != 0, first);
    SYNTAX_ERROR(p, span_since(p, first),
                 "leave it out; for the latest row of each key, write CREATE STREAM … PRIMARY KEY (…)",
                 "a table has no PRIMARY KEY");
}

static bool parse_primary_key(Parser *p, AstStatement *statement, const Token *first) {
    return allow_primary_key(p, statement, first) && parse_name_list(p, "a column", &statement->stream.primary_key);
}

static bool parse_column(Parser *p, AstStatement *statement) {
    const Token *first = p->next;
    if (take(p, "PRIMARY KEY")) return parse_primary_key(p, statement, first);
    TRY(reject_foreign(p, PLACE_COLUMN));
    AstColumn column = {0};
    int64_t length;
    TRY(parse_name(p, "a column", &column.name) && parse_type(p, &column.type, &length));
    column.type_span = span_since(p, first + 1);
    for (first = p->next;; first = p->next) {
        if (take(p, "NOT NULL"))
            column.not_null = true;
        else if (take(p, "PRIMARY KEY"))
            TRY(allow_primary_key(p, statement, first) &&
                list_push(p->cx, &statement->stream.primary_key, column.name));
        else if (!take(p, "NULL"))
            return list_push(p->cx, &statement->columns, column);
    }
}

static bool parse_columns(Parser *p, AstStatement *statement) {
    TRY(expect_phrase(p, "("));
    do TRY(parse_column(p, statement));
    while (take(p, ","));
    if (!take(p, ")")) UNEXPECTED(p, "\",\" or \")\"", "a column is a name and a type, and may be NOT NULL");
    return true;
}

static bool parse_origin(Parser *p, AstStatement *statement, const Token *first) {
    TRY(reject_repeat(p, statement->path.text || statement->table.text, first));
    if (statement->kind == AST_CREATE_STREAM && take(p, "TABLE")) return parse_name(p, "a table", &statement->table);
    return parse_path(p, &statement->path);
}

static bool parse_event_time(Parser *p, AstStatement *statement, const Token *first) {
    AstStream *stream = &statement->stream;
    TRY(reject_repeat(p, stream->event_time || stream->arrival, first));
    const Token *start = p->next;
    TRY(stream->event_time = parse_expr(p));
    if (take(p, "UNTIL")) return (stream->until = parse_expr(p)) != NULL;
    /* Only the word alone is the clock: `arrival UNTIL departure` names a column. */
    stream->arrival = p->next == start + 1 && phrase_match(p, start, "ARRIVAL");
    if (stream->arrival) stream->event_time = NULL;
    return true;
}

static bool parse_fixed_duration(Parser *p, int64_t *ticks) {
    const AstExpr *duration = parse_duration(p);
    TRY(duration);
    if (duration->kind != AST_DURATION || duration->interval.months || duration->interval.ticks < 0) {
        SYNTAX_ERROR(p, duration->span, "write it as 10 SECONDS, in units up to WEEKS",
                     "this must be a fixed duration that is not negative");
    }
    *ticks = duration->interval.ticks;
    return true;
}

static bool parse_lateness(Parser *p, AstStatement *statement, const Token *first) {
    AstStream *stream = &statement->stream;
    TRY(reject_repeat(p, stream->has_lateness, first) && parse_fixed_duration(p, &stream->lateness));
    stream->has_lateness = true;
    stream->adjust = take(p, "ADJUST");
    return true;
}

static bool parse_idle(Parser *p, AstStatement *statement, const Token *first) {
    TRY(reject_repeat(p, statement->stream.has_idle, first));
    statement->stream.has_idle = true;
    return parse_fixed_duration(p, &statement->stream.idle);
}

static bool parse_delete_when(Parser *p, AstStatement *statement, const Token *first) {
    TRY(reject_repeat(p, statement->stream.delete_when != NULL, first));
    return (statement->stream.delete_when = parse_expr(p)) != NULL;
}

static bool parse_with(Parser *p, AstStatement *statement, const Token *first) {
    return reject_repeat(p, statement->options.count != 0, first) && parse_options(p, statement);
}

static bool parse_partition_by(Parser *p, AstStatement *statement, const Token *first) {
    return reject_repeat(p, statement->partition_by != NULL, first) && (statement->partition_by = parse_expr(p));
}

static bool parse_order_by(Parser *p, AstStatement *statement, const Token *first) {
    TRY(reject_repeat(p, statement->order_by.count != 0, first));
    if (next_is(p, "(")) return parse_name_list(p, "a column", &statement->order_by);
    do {
        AstName column;
        TRY(parse_name(p, "a column", &column) && list_push(p->cx, &statement->order_by, column));
    } while (take(p, ","));
    return true;
}

enum { FOR_STREAM = 1, FOR_TABLE = 2 };

/* Each starts after its phrase, which is at `first`. */
static const struct Clause {
    const char *phrase;
    bool (*parse)(Parser *p, AstStatement *statement, const Token *first);
    unsigned objects;
} CLAUSES[] = {
    {"FROM", parse_origin, FOR_STREAM | FOR_TABLE},
    {"WITH", parse_with, FOR_STREAM | FOR_TABLE},
    {"PRIMARY KEY", parse_primary_key, FOR_STREAM | FOR_TABLE},
    {"EVENT TIME", parse_event_time, FOR_STREAM},
    {"LATENESS", parse_lateness, FOR_STREAM},
    {"IDLE", parse_idle, FOR_STREAM},
    {"DELETE WHEN", parse_delete_when, FOR_STREAM},
    {"PARTITION BY", parse_partition_by, FOR_TABLE},
    {"ORDER BY", parse_order_by, FOR_TABLE},
};

static bool parse_clauses(Parser *p, AstStatement *statement) {
    bool is_stream = statement->kind == AST_CREATE_STREAM;
    for (;;) {
        const Token *first = p->next;
        const struct Clause *clause = CLAUSES;
        while (!take(p, clause->phrase)) {
            if (++clause == CLAUSES + COUNT_OF(CLAUSES)) return true;
        }
        if (!(clause->objects & (is_stream ? FOR_STREAM : FOR_TABLE))) {
            SYNTAX_ERROR(p, span_since(p, first),
                         is_stream ? STREAM_CLAUSES : "for rows with a time, write CREATE STREAM", "a %s has no %s",
                         is_stream ? "stream" : "table", clause->phrase);
        }
        TRY(clause->parse(p, statement, first));
    }
}

static bool parse_stream(Parser *p, AstStatement *statement) {
    if (next_is(p, "(")) TRY(parse_columns(p, statement));
    TRY(parse_clauses(p, statement));
    if (next_is(p, "AS"))
        SYNTAX_ERROR(p, token_span(p, p->next), "write CREATE VIEW name AS query",
                     "a stream that comes from a query is a view");
    if (next_is(p, "UNTIL")) UNEXPECTED(p, "EVENT TIME before UNTIL", "the form is EVENT TIME starts UNTIL ends");
    const AstStream *stream = &statement->stream;
    if (stream->delete_when && !stream->primary_key.count) {
        SYNTAX_ERROR(p, stream->delete_when->span, "add PRIMARY KEY (columns)",
                     "DELETE WHEN ends the row of a key, and this stream has no key");
    }
    return true;
}

static bool parse_as_query(Parser *p, AstStatement *statement) {
    return expect_phrase(p, "AS") && (statement->query = parse_outer_query(p));
}

static bool parse_table(Parser *p, AstStatement *statement) {
    if (next_is(p, "(")) TRY(parse_columns(p, statement));
    TRY(parse_clauses(p, statement));
    return statement->path.text || !next_is(p, "AS") || parse_as_query(p, statement);
}

static bool parse_view(Parser *p, AstStatement *statement) {
    if (next_is(p, "(")) UNEXPECTED(p, "AS", "name the columns in the select list");
    if (take(p, "WITH")) TRY(parse_options(p, statement));
    return parse_as_query(p, statement);
}

static bool parse_sink(Parser *p, AstStatement *statement) {
    if (take(p, "TO"))
        TRY(parse_path(p, &statement->path));
    else if (take(p, "INTO"))
        TRY(parse_name(p, "a table", &statement->table));
    else
        UNEXPECTED(p, "TO or INTO", "the form is CREATE SINK name TO 'path' AS query, or INTO table AS query");
    if (take(p, "WITH")) TRY(parse_options(p, statement));
    return parse_as_query(p, statement);
}

static bool parse_cube(Parser *p, AstStatement *statement) {
    TRY(expect_phrase(p, "ON") && parse_name(p, "a table", &statement->table) && parse_as_query(p, statement));
    AstQuery *query = statement->query;
    if (query->kind != AST_SELECT || query->select.from) {
        SYNTAX_ERROR(p, query->span, "the form is CREATE CUBE name ON table AS SELECT key, sum(x) GROUP BY key",
                     "a cube is one SELECT without FROM");
    }
    TRY(query->select.from = ast_from(p, AST_FROM_NAME, statement->table.span));
    query->select.from->name = statement->table;
    return true;
}

static const struct {
    const char *word;
    AstStatementKind kind;
    bool (*parse)(Parser *p, AstStatement *statement);
} OBJECTS[] = {
    [AST_OBJECT_STREAM] = {"STREAM", AST_CREATE_STREAM, parse_stream},
    [AST_OBJECT_TABLE] = {"TABLE", AST_CREATE_TABLE, parse_table},
    [AST_OBJECT_VIEW] = {"VIEW", AST_CREATE_VIEW, parse_view},
    [AST_OBJECT_SINK] = {"SINK", AST_CREATE_SINK, parse_sink},
    [AST_OBJECT_CUBE] = {"CUBE", AST_CREATE_CUBE, parse_cube},
};

bool parse_object(Parser *p, AstObject *object) {
    for (size_t i = 0; i < COUNT_OF(OBJECTS); i++) {
        if (take(p, OBJECTS[i].word)) {
            *object = (AstObject)i;
            return true;
        }
    }
    UNEXPECTED(p, "STREAM, TABLE, VIEW, SINK or CUBE", NULL);
}

static bool parse_new_name(Parser *p, AstStatement *statement, AstObject object) {
    statement->object = object;
    statement->kind = OBJECTS[object].kind;
    const Token *first = p->next;
    statement->if_not_exists = take(p, "IF NOT EXISTS");
    if (statement->if_not_exists && statement->or_replace) {
        SYNTAX_ERROR(p, span_since(p, first), "keep one of them", "OR REPLACE and IF NOT EXISTS contradict each other");
    }
    return parse_name(p, "a name", &statement->name);
}

/* A CCL window that is declared keeps all its rows. */
static bool parse_ccl_retention(Parser *p) {
    if (take(p, "KEEP ALL ROWS") || take(p, "KEEP ALL") || !next_is(p, "KEEP")) return true;
    TRY(reject_foreign(p, PLACE_WINDOW));
    SYNTAX_ERROR(p, token_span(p, p->next), "put the policy where the rows are read: FROM name KEEP 30 SECONDS",
                 "Weir has no KEEP policy on a declaration, but for KEEP ALL");
}

static bool parse_ccl_input(Parser *p, AstStatement *statement, bool is_window) {
    TRY(parse_new_name(p, statement, AST_OBJECT_STREAM) && expect_phrase(p, "SCHEMA"));
    if (!next_is(p, "("))
        UNEXPECTED(p, "the columns", "Weir has no named SCHEMA: list the columns here, as SCHEMA (id INTEGER, …)");
    TRY(parse_stream(p, statement));
    if (is_window && !statement->stream.primary_key.count)
        UNEXPECTED(p, "PRIMARY KEY", "a WINDOW holds the latest row of each key");
    return parse_ccl_retention(p);
}

static void imply_last(AstQuery *query) {
    query->select.implies_last = query->kind == AST_SELECT;
    if (query->left) imply_last(query->left);
    if (query->right) imply_last(query->right);
}

static bool parse_ccl_view(Parser *p, AstStatement *statement, bool is_window) {
    TRY(parse_new_name(p, statement, AST_OBJECT_VIEW));
    if (next_is(p, "SCHEMA")) {
        SYNTAX_ERROR(p, token_span(p, p->next), "name and cast the columns in the select list",
                     "Weir has no SCHEMA on a derived stream or window");
    }
    AstNames key = {0}; /* the planner deduces keys itself */
    if (take(p, "PRIMARY KEY") && !take(p, "DEDUCED")) TRY(parse_name_list(p, "a column", &key));
    TRY(parse_ccl_retention(p) && parse_as_query(p, statement));
    if (is_window) imply_last(statement->query);
    return true;
}

bool parse_create(Parser *p, AstStatement *statement) {
    statement->or_replace = take(p, "OR REPLACE");
    bool is_input = take(p, "INPUT");
    if (is_input || take(p, "OUTPUT") || take(p, "LOCAL") || next_is(p, "WINDOW")) {
        bool is_window = take(p, "WINDOW");
        if (!is_window && !take(p, "STREAM")) UNEXPECTED(p, "STREAM or WINDOW", NULL);
        return is_input ? parse_ccl_input(p, statement, is_window) : parse_ccl_view(p, statement, is_window);
    }
    AstObject object;
    return parse_object(p, &object) && parse_new_name(p, statement, object) && OBJECTS[object].parse(p, statement);
}

bool parse_register(Parser *p, AstStatement *statement) {
    if (take(p, "STREAM")) return parse_new_name(p, statement, AST_OBJECT_STREAM) && parse_stream(p, statement);
    if (!take(p, "QUERY")) UNEXPECTED(p, "STREAM or QUERY", NULL);
    TRY(parse_new_name(p, statement, AST_OBJECT_VIEW));
    take(p, "AS");
    return (statement->query = parse_outer_query(p)) != NULL;
}
