/* Scripts, and every statement but CREATE. */
#include "sql/grammar.h"
#include "sql/parser.h"

/* Shared subtrees may expand a script to this many nodes, and this many more for each token. */
enum { NODES_ALLOWED = 1 << 20, NODES_FOR_EACH_TOKEN = 16 };

static bool parse_variable(Parser *p, AstOption *option) {
    Span span = token_span(p, p->next);
    TRY(expect_phrase(p, "ENV ("));
    if (p->next->kind != TOKEN_STRING) UNEXPECTED(p, "a variable's name", "write it like env('KAFKA_PASSWORD')");
    TRY(take_value(p, &option->variable));
    span.length = p->next->offset + p->next->length - span.offset;
    option->value = (AstName){arena_string(p->cx, p->script->text + span.offset, span.length), span};
    return option->value.text && expect_phrase(p, ")");
}

static bool parse_option_value(Parser *p, AstOption *option) {
    const Token *first = p->next;
    if (next_is(p, "ENV (")) return parse_variable(p, option);
    if (first->kind == TOKEN_WORD || first->kind == TOKEN_QUOTED || first->kind == TOKEN_STRING) {
        if (!next_is(p, "INTERVAL") || !next_is_literal(p)) return take_value(p, &option->value);
    } else if (first->kind != TOKEN_NUMBER && !next_is(p, "-")) {
        UNEXPECTED(p, "a value", "text goes in single quotes, as in delimiter = ';'");
    }
    const AstExpr *value = parse_term(p);
    TRY(value);
    if (value->kind != AST_NUMBER && value->kind != AST_DURATION) {
        SYNTAX_ERROR(p, value->span, "write a word, a number, a duration or 'text'",
                     "an option cannot be an expression");
    }
    option->is_duration = value->kind == AST_DURATION;
    option->duration = value->interval;
    option->value.span = value->span;
    option->value.text = option->is_duration
                             ? arena_string(p->cx, p->script->text + value->span.offset, value->span.length)
                             : value->text;
    return option->value.text != NULL;
}

/* The equals sign may be left out, as in PostgreSQL's COPY. */
bool parse_options(Parser *p, AstStatement *statement) {
    TRY(expect_phrase(p, "("));
    do {
        AstOption option = {0};
        TRY(parse_label(p, "an option", &option.name));
        option.value = (AstName){"true", option.name.span};
        if (take(p, "=") || (!next_is(p, ",") && !next_is(p, ")"))) TRY(parse_option_value(p, &option));
        TRY(list_push(p->cx, &statement->options, option));
    } while (take(p, ","));
    return expect_phrase(p, ")");
}

static bool parse_set(Parser *p, AstStatement *statement) {
    AstOption option = {0};
    TRY(parse_name(p, "a setting", &option.name));
    if (!take(p, "=") && !take(p, "TO")) UNEXPECTED(p, "\"=\"", "the form is SET name = value");
    return parse_option_value(p, &option) && list_push(p->cx, &statement->options, option);
}

static bool parse_statement_query(Parser *p, AstStatement *statement) {
    return (statement->query = parse_outer_query(p)) != NULL;
}

/* A query, or a name or path that stands for all its rows. */
static bool parse_query_or_name(Parser *p, AstStatement *statement) {
    skip_schema(p);
    bool is_name = token_is_name(p->next) && !next_is_conversion(p) && !next_is(p, "VALUES (");
    if (!is_name && p->next->kind != TOKEN_STRING) return parse_statement_query(p, statement);
    AstFrom *from = ast_from(p, is_name ? AST_FROM_NAME : AST_FROM_FILE, token_span(p, p->next));
    return from && take_value(p, &from->name) && (statement->query = ast_select_all(p, from));
}

static bool parse_insert(Parser *p, AstStatement *statement) {
    TRY(expect_phrase(p, "INTO") && parse_name(p, "a table or stream", &statement->name));
    if (next_is(p, "(") && !next_is_subquery(p)) TRY(parse_name_list(p, "a column", &statement->names));
    return parse_statement_query(p, statement);
}

/* The table of UPDATE or DELETE, and its alias. */
static bool parse_target(Parser *p, AstStatement *statement) {
    TRY(parse_name(p, "a table", &statement->name));
    AstFrom *from = statement->from = ast_from(p, AST_FROM_NAME, statement->name.span);
    TRY(from && (next_is(p, "SET") || parse_alias(p, &from->alias)));
    from->name = statement->name;
    statement->alias = from->alias.text ? from->alias : from->name;
    return true;
}

/* `word` leads to the other tables that the statement reads. */
static bool parse_choice(Parser *p, AstStatement *statement, const char *word) {
    const Token *first = p->next;
    if (take(p, word)) TRY(statement->from = ast_join(p, statement->from, parse_from(p), first));
    return !take(p, "WHERE") || (statement->where = parse_expr(p));
}

static bool parse_update(Parser *p, AstStatement *statement) {
    const char *form = "the form is SET a = 1, b = 2, with no table before a column";
    TRY(parse_target(p, statement) && expect_phrase(p, "SET"));
    do {
        AstItem assignment = {0};
        if (next_is(p, "(")) UNEXPECTED(p, "a column", form);
        TRY(parse_name(p, "a column", &assignment.alias));
        if (!take(p, "=")) UNEXPECTED(p, "\"=\"", form);
        TRY((assignment.expr = parse_expr(p)) && list_push(p->cx, &statement->assignments, assignment));
    } while (take(p, ","));
    return parse_choice(p, statement, "FROM");
}

static bool parse_delete(Parser *p, AstStatement *statement) {
    return expect_phrase(p, "FROM") && parse_target(p, statement) && parse_choice(p, statement, "USING");
}

static bool parse_truncate(Parser *p, AstStatement *statement) {
    if (next_is(p, "TABLE") && token_is_name(p->next + 1)) p->next++;
    return parse_name(p, "a table", &statement->name);
}

/* COPY name (columns) TO … is SELECT columns FROM name. */
static bool select_copied_columns(Parser *p, AstStatement *statement) {
    AstFrom *from = ast_from(p, AST_FROM_NAME, statement->name.span);
    TRY(from && (statement->query = ast_select_all(p, from)));
    from->name = statement->name;
    AstItems *items = &statement->query->select.items;
    if (statement->names.count) items->count = 0;
    FOR_EACH (name, statement->names) {
        AstItem item = {.expr = ast_text_node(p, AST_COLUMN, name->text, name->span)};
        TRY(item.expr && list_push(p->cx, items, item));
    }
    return true;
}

/* PostgreSQL's options without parentheses, as in CSV HEADER DELIMITER ';'. */
static bool parse_bare_options(Parser *p, AstStatement *statement) {
    static const struct {
        const char *word, *name, *value;
    } WORDS[] = {{"CSV", "format", "csv"},         {"BINARY", "format", "binary"}, {"HEADER", "header", "true"},
                 {"DELIMITER", "delimiter", NULL}, {"NULL", "null", NULL},         {"QUOTE", "quote", NULL},
                 {"ESCAPE", "escape", NULL},       {"ENCODING", "encoding", NULL}};
    for (;;) {
        Span span = token_span(p, p->next);
        size_t i = 0;
        while (i < COUNT_OF(WORDS) && !take(p, WORDS[i].word)) i++;
        if (i == COUNT_OF(WORDS)) return true;
        AstOption option = {.name = {WORDS[i].name, span}, .value = {WORDS[i].value, span}};
        if (!option.value.text) {
            take(p, "AS");
            TRY(parse_string(p, "a value", &option.value));
        }
        TRY(list_push(p->cx, &statement->options, option));
    }
}

static bool parse_copy(Parser *p, AstStatement *statement) {
    if (take(p, "(")) {
        statement->subscribes = take(p, "SUBSCRIBE");
        TRY((statement->subscribes ? parse_query_or_name : parse_statement_query)(p, statement) &&
            expect_phrase(p, ")"));
        if (statement->subscribes && !next_is(p, "TO STDOUT"))
            UNEXPECTED(p, "TO STDOUT", "to keep writing a file, use CREATE SINK name TO 'path' AS query");
    } else {
        TRY(parse_name(p, "a table, a stream or a (query)", &statement->name));
        if (next_is(p, "(")) TRY(parse_name_list(p, "a column", &statement->names));
        if (take(p, "FROM"))
            statement->kind = AST_COPY_FROM;
        else
            TRY(select_copied_columns(p, statement));
    }
    bool is_out = statement->kind == AST_COPY_TO;
    if (is_out && !take(p, "TO"))
        UNEXPECTED(p, statement->name.text ? "FROM or TO" : "TO",
                   "the forms are COPY name FROM 'path' and COPY (query) TO 'path'");
    if (take(p, is_out ? "STDOUT" : "STDIN"))
        statement->path = (AstName){"-", token_span(p, p->next - 1)};
    else
        TRY(parse_path(p, &statement->path));
    take(p, "WITH");
    return next_is(p, "(") ? parse_options(p, statement) : parse_bare_options(p, statement);
}

static bool parse_drop(Parser *p, AstStatement *statement) {
    TRY(parse_object(p, &statement->object));
    statement->if_exists = take(p, "IF EXISTS");
    TRY(parse_name(p, "a name", &statement->name));
    if (next_is(p, ",")) UNEXPECTED(p, "the end of the statement", "write a DROP for each name");
    statement->cascade = !take(p, "RESTRICT") && take(p, "CASCADE");
    return true;
}

static bool parse_backup(Parser *p, AstStatement *statement) {
    if (!take(p, "TO")) UNEXPECTED(p, "TO", "the form is BACKUP TO 'folder'");
    return parse_path(p, &statement->path);
}

static bool parse_show(Parser *p, AstStatement *statement) {
    return parse_name(p, "STREAMS, TABLES, VIEWS or a setting", &statement->name);
}

static bool parse_describe(Parser *p, AstStatement *statement) {
    skip_schema(p);
    const Token *first = p->next;
    bool names_kind = next_is(p, "STREAM") || next_is(p, "TABLE") || next_is(p, "VIEW");
    if (names_kind && token_is_name(first + 1)) first = ++p->next;
    if (token_is_name(first) && (first[1].kind == TOKEN_END || phrase_match(p, first + 1, ";")))
        return take_value(p, &statement->name);
    return parse_query_or_name(p, statement);
}

static bool parse_explain(Parser *p, AstStatement *statement) {
    statement->analyze = take(p, "ANALYZE") || take(p, "( ANALYZE )");
    return parse_query_or_name(p, statement);
}

static bool parse_advance(Parser *p, AstStatement *statement) {
    return parse_name(p, "a stream", &statement->name) && expect_phrase(p, "TO") && (statement->time = parse_expr(p));
}

/* Each starts after its word, and may settle on another kind. */
static const struct Verb {
    const char *word;
    AstStatementKind kind;
    bool (*parse)(Parser *p, AstStatement *statement);
} VERBS[] = {
    {"CREATE", AST_CREATE_STREAM, parse_create},
    {"REGISTER", AST_CREATE_STREAM, parse_register},
    {"INSERT", AST_INSERT, parse_insert},
    {"UPDATE", AST_UPDATE, parse_update},
    {"DELETE", AST_DELETE, parse_delete},
    {"TRUNCATE", AST_DELETE, parse_truncate},
    {"COPY", AST_COPY_TO, parse_copy},
    {"DROP", AST_DROP, parse_drop},
    {"SHOW", AST_SHOW, parse_show},
    {"DESCRIBE", AST_DESCRIBE, parse_describe},
    {"DESC", AST_DESCRIBE, parse_describe},
    {"EXPLAIN", AST_EXPLAIN, parse_explain},
    {"SET", AST_SET, parse_set},
    {"ADVANCE", AST_ADVANCE, parse_advance},
    {"FLUSH", AST_FLUSH, NULL},
    {"BACKUP", AST_BACKUP, parse_backup},
    {"SUBSCRIBE", AST_SUBSCRIBE, parse_query_or_name},
};

static const struct Verb *next_verb(const Parser *p) {
    for (size_t i = 0; i < COUNT_OF(VERBS); i++) {
        if (next_is(p, VERBS[i].word)) return &VERBS[i];
    }
    return NULL;
}

/* Why a statement that could have ended here goes on. */
static const char *leftover_hint(const Parser *p) {
    static const char *const CLAUSES[] = {"FROM",   "JOIN",     "WHERE", "GROUP BY", "GROUP FILTER",
                                          "HAVING", "ORDER BY", "LIMIT", "UNION"};
    if (next_verb(p) || next_is(p, "SELECT")) return "end the statement before it with a semicolon";
    if (next_is(p, ")")) return "no parenthesis is open here";
    if (p->bare_alias == p->next - 1 && is_window_word(p, p->bare_alias))
        return "a window goes in brackets, as in FROM s [TUMBLE 1 MINUTE]";
    if (next_is(p, "["))
        return "a window goes in FROM, right after its stream or subquery; for an element of JSON, write x -> 0";
    for (size_t i = 0; i < COUNT_OF(CLAUSES); i++) {
        if (next_is(p, CLAUSES[i]))
            return "clauses go in the order SELECT, FROM, WHERE, GROUP BY, HAVING, UNION, ORDER BY, LIMIT, EMIT";
    }
    return NULL;
}

static bool expect_end(Parser *p) {
    if (p->next->kind == TOKEN_END || next_is(p, ";")) return true;
    report_unexpected(p, "the end of the statement", leftover_hint(p));
    if (!p->cx->error.hint[0]) error_hint(p->cx, "look for a missing comma, operator or keyword before it");
    return false;
}

static AstStatement *parse_statement(Parser *p) {
    const Token *first = p->next;
    AstStatement *statement = NEW(p->cx, AstStatement);
    TRY(statement && reject_foreign(p, PLACE_STATEMENT));
    p->height = 0;
    p->has_relative_path = false;
    const struct Verb *verb = next_verb(p);
    if (verb) {
        p->next++;
        statement->kind = verb->kind;
        if (verb->parse) TRY(verb->parse(p, statement));
    } else if (next_is_query(p)) {
        TRY(parse_statement_query(p, statement));
    } else {
        UNEXPECTED(p, "a statement",
                   "a statement starts with SELECT, WITH, ISTREAM, CREATE, INSERT, UPDATE, DELETE, COPY, DROP, SHOW, "
                   "DESCRIBE, EXPLAIN or SET");
    }
    statement->span = span_since(p, first);
    statement->has_relative_path = p->has_relative_path;
    return expect_end(p) && resolve_overs(p) ? statement : NULL;
}

static Parser parser_start(Context *cx, const Script *script, const Tokens *tokens) {
    return (Parser){.cx = cx,
                    .script = script,
                    .tokens = tokens->items,
                    .next = tokens->items,
                    .node_limit = NODES_ALLOWED + NODES_FOR_EACH_TOKEN * tokens->count};
}

bool sql_parse(Context *cx, const Script *script, AstStatements *statements) {
    return sql_parse_with(cx, script, NULL, statements);
}

bool sql_parse_with(Context *cx, const Script *script, SqlParameters *parameters, AstStatements *statements) {
    AUTO_VEC Tokens tokens = {0};
    TRY(lex_script(cx, script, &tokens));
    Parser parser = parser_start(cx, script, &tokens);
    parser.parameters = parameters;
    while (parser.next->kind != TOKEN_END) {
        if (take(&parser, ";")) continue;
        AstStatement *statement = parse_statement(&parser);
        TRY(statement && list_push(cx, statements, statement));
    }
    return true;
}

AstStatement *sql_parse_tokens(Context *cx, const Script *script, const Token *first, size_t count) {
    Parser parser = parser_start(cx, script, &(Tokens){.items = (Token *)first, .count = count});
    return parse_statement(&parser);
}

AstExpr *sql_parse_expr(Context *cx, const Script *script) {
    AUTO_VEC Tokens tokens = {0};
    TRY(lex_script(cx, script, &tokens));
    Parser parser = parser_start(cx, script, &tokens);
    AstExpr *expr = parse_expr(&parser);
    TRY(expr && resolve_overs(&parser));
    if (parser.next->kind != TOKEN_END)
        UNEXPECTED(&parser, "the end of the expression", "write a name with spaces in double quotes");
    return expr;
}
