/* Queries: SELECT, VALUES, set operations, conversions between kinds, and the clauses that close them. */
#include "sql/grammar.h"

typedef struct QueryWord {
    const char *word;
    AstQueryKind kind;
} QueryWord;

static const QueryWord CONVERSIONS[] = {
    {"ISTREAM", AST_ISTREAM}, {"DSTREAM", AST_DSTREAM}, {"RSTREAM", AST_RSTREAM}, {"HISTORY", AST_HISTORY}};

/* What may follow a query's first operand, and no expression or source. */
static const char *const CONTINUATIONS[] = {")",     "UNION",  "EXCEPT", "INTERSECT", "ORDER BY",
                                            "LIMIT", "OFFSET", "FETCH",  "EMIT"};

static AstQuery *parse_query(Parser *p);

static const QueryWord *conversion_at(const Parser *p, const Token *token) {
    for (size_t i = 0; i < COUNT_OF(CONVERSIONS); i++) {
        if (phrase_match(p, token, CONVERSIONS[i].word)) return &CONVERSIONS[i];
    }
    return NULL;
}

/* The parenthesis of a conversion that starts at `token`, or NULL: `history` may as well be a stream. */
static const Token *conversion_opener(const Parser *p, const Token *token) {
    const QueryWord *conversion = conversion_at(p, token);
    if (!conversion) return NULL;
    const Token *opener = token + 1;
    if (conversion->kind == AST_RSTREAM && phrase_match(p, opener, "[")) opener = past_brackets(opener);
    return opener && phrase_match(p, opener, "(") ? opener : NULL;
}

static bool starts_plain_query(const Parser *p, const Token *token) {
    return phrase_match(p, token, "SELECT") || phrase_match(p, token, "WITH") || phrase_match(p, token, "VALUES (");
}

static bool continues_query(const Parser *p, const Token *token) {
    for (size_t i = 0; i < COUNT_OF(CONTINUATIONS); i++) {
        if (phrase_match(p, token, CONTINUATIONS[i])) return true;
    }
    return false;
}

bool next_is_conversion(const Parser *p) {
    return conversion_opener(p, p->next) != NULL;
}

bool next_is_query(const Parser *p) {
    return starts_plain_query(p, p->next) || next_is(p, "(") || conversion_at(p, p->next);
}

/* `((SELECT 1) UNION …)` is a query and `((SELECT 1) + 2)` is not: what follows the inner parenthesis decides. */
bool next_is_subquery(const Parser *p) {
    const Token *opener = p->next;
    for (unsigned depth = 0; depth <= SQL_MAX_DEPTH && phrase_match(p, opener, "("); depth++) {
        const Token *inner = opener + 1, *conversion = conversion_opener(p, inner);
        if (starts_plain_query(p, inner)) return true;
        const Token *after = past_brackets(conversion ? conversion : inner);
        if (!after || !continues_query(p, after)) return false;
        if (conversion) return true;
        opener = inner;
    }
    return false;
}

static AstQuery *query_node(Parser *p, AstQueryKind kind, Span span) {
    AstQuery *query = NEW(p->cx, AstQuery);
    TRY(query);
    query->kind = kind;
    query->span = span;
    return query;
}

AstQuery *ast_select_all(Parser *p, AstFrom *from) {
    AstQuery *query = query_node(p, AST_SELECT, from->span);
    AstItem star = {.expr = query ? ast_node(p, AST_STAR, from->span) : NULL};
    TRY(star.expr && list_push(p->cx, &query->select.items, star));
    query->select.from = from;
    return query;
}

/* Makes room for more clauses around a query in parentheses that has its own. */
static AstQuery *wrap(Parser *p, AstQuery *query) {
    AstFrom *from = ast_from(p, AST_FROM_QUERY, query->span);
    TRY(from && branch_grow(p));
    from->query = query;
    return ast_select_all(p, from);
}

static bool parse_excluded(Parser *p, AstExpr *star) {
    AstNames names = {0};
    AstName only;
    TRY(next_is(p, "(") ? parse_name_list(p, "a column", &names)
                        : parse_name(p, "a column", &only) && list_push(p->cx, &names, only));
    FOR_EACH (name, names) TRY(ast_append(p, &star->args, ast_text_node(p, AST_COLUMN, name->text, name->span)));
    return true;
}

static bool parse_item(Parser *p, AstItem *item) {
    skip_column_schema(p);
    const Token *first = p->next;
    AstName qualifier = {0};
    if (token_is_name(first) && phrase_match(p, first + 1, ". *")) TRY(take_value(p, &qualifier) && take(p, "."));
    if (!take(p, "*")) return (item->expr = parse_expr(p)) && parse_alias(p, &item->alias);
    TRY(item->expr = ast_node(p, AST_STAR, span_since(p, first)));
    item->expr->qualifier = qualifier.text;
    if (next_is(p, "EXCEPT (") && token_is_name(p->next + 2) && !starts_plain_query(p, p->next + 2))
        UNEXPECTED(p, "EXCLUDE", "to leave columns out, write * EXCLUDE (a, b)");
    if (take(p, "EXCLUDE")) TRY(parse_excluded(p, item->expr));
    item->expr->written = span_since(p, first);
    return true;
}

static bool parse_items(Parser *p, AstSelect *select) {
    select->distinct = take(p, "DISTINCT");
    if (select->distinct && take(p, "ON"))
        TRY(expect_phrase(p, "(") && parse_expr_list(p, &select->distinct_on) && expect_phrase(p, ")"));
    if (!select->distinct && !next_is(p, "ALL ,") && !next_is(p, "ALL FROM")) take(p, "ALL");
    if (next_is(p, "TOP") && p->next[1].kind == TOKEN_NUMBER) {
        SYNTAX_ERROR(p, token_span(p, p->next), "end the query with ORDER BY … LIMIT n", "Weir has no SELECT TOP");
    }
    do {
        AstItem item = {0};
        TRY(parse_item(p, &item) && list_push(p->cx, &select->items, item));
    } while (take(p, ","));
    return true;
}

/* What has been taken since `first`, or no place if nothing has. */
static Span taken_since(const Parser *p, const Token *first) {
    return p->next == first ? (Span){0} : span_since(p, first);
}

static bool parse_condition(Parser *p, const char *phrase, AstExpr **condition, Span *written) {
    const Token *first = p->next;
    if (take(p, phrase)) TRY(*condition = parse_expr(p));
    *written = taken_since(p, first);
    return true;
}

static bool parse_filters(Parser *p, AstSelect *select) {
    AstExpr *filter = NULL;
    TRY(parse_condition(p, "WHERE", &select->where, &select->written.where));
    TRY(parse_condition(p, "GROUP FILTER", &filter, &select->written.group_filter));
    if (!filter) return true;
    select->where = select->where ? AST_CALL_OF(p, "and", filter->span, select->where, filter) : filter;
    return select->where != NULL;
}

static bool parse_select(Parser *p, AstSelect *select) {
    p->overs.definitions.count = 0;
    TRY(parse_items(p, select));
    const Token *first = p->next;
    if (take(p, "FROM")) TRY(select->from = parse_from(p));
    select->written.from = taken_since(p, first);
    TRY(parse_filters(p, select) && reject_foreign(p, PLACE_CLAUSE));
    first = p->next;
    select->groups_by_all = take(p, "GROUP BY ALL");
    if (!select->groups_by_all && take(p, "GROUP BY")) TRY(parse_expr_list(p, &select->group_by));
    select->written.group_by = taken_since(p, first);
    TRY(parse_condition(p, "HAVING", &select->having, &select->written.having));
    TRY(reject_foreign(p, PLACE_CLAUSE));
    if (take(p, "WINDOW")) TRY(parse_window_clause(p));
    if (take(p, "QUALIFY")) TRY(select->qualify = parse_expr(p));
    return resolve_overs(p);
}

static bool parse_values(Parser *p, AstQuery *query) {
    do {
        const Token *first = p->next;
        AstExprs row = {0};
        TRY(expect_phrase(p, "(") && parse_expr_list(p, &row) && expect_phrase(p, ")"));
        size_t width = query->rows.count ? query->rows.items[0].count : row.count;
        if (row.count != width) {
            SYNTAX_ERROR(p, span_since(p, first), "give every row the same length, with NULL for a missing value",
                         "the first row of VALUES has a length of %zu, and this one of %zu", width, row.count);
        }
        TRY(list_push(p->cx, &query->rows, row));
    } while (take(p, ","));
    return true;
}

AstQuery *parse_conversion(Parser *p) {
    const Token *first = p->next++;
    AstQuery *query = query_node(p, conversion_at(p, first)->kind, token_span(p, first));
    TRY(query);
    if (query->kind == AST_RSTREAM && take(p, "[")) {
        TRY(parser_descend(p) && (query->period = parse_duration(p)) && expect_phrase(p, "]"));
        p->depth--;
    } else if (query->kind == AST_RSTREAM) {
        TRY(query->period = ast_node(p, AST_DURATION, query->span));
        query->period->interval.ticks = TICKS_PER_SECOND;
    }
    if (!next_is(p, "("))
        UNEXPECTED(p, "a query in parentheses", "write it as ISTREAM (SELECT …) or RSTREAM [1 MINUTE] (SELECT …)");
    TRY((query->left = parse_subquery(p)) && branch_grow(p));
    query->span = span_since(p, first);
    return query;
}

static AstQuery *parse_operand(Parser *p) {
    const Token *first = p->next;
    if (next_is(p, "(")) return parse_subquery(p);
    if (conversion_at(p, first)) return parse_conversion(p);
    bool is_select = take(p, "SELECT");
    if (!is_select && !take(p, "VALUES"))
        UNEXPECTED(p, "a query", "a query starts with SELECT, WITH, VALUES, ISTREAM, DSTREAM, RSTREAM or HISTORY");
    AstQuery *query = query_node(p, is_select ? AST_SELECT : AST_VALUES, token_span(p, first));
    TRY(query && (is_select ? parse_select(p, &query->select) : parse_values(p, query)));
    query->span = span_since(p, first);
    return query;
}

/* INTERSECT binds more tightly than UNION and EXCEPT. */
static AstQuery *parse_set_operations(Parser *p, bool is_tight) {
    const Token *first = p->next;
    unsigned outer = branch_open(p);
    AstQuery *left = is_tight ? parse_operand(p) : parse_set_operations(p, true);
    while (left && (is_tight ? next_is(p, "INTERSECT") : next_is(p, "UNION") || next_is(p, "EXCEPT"))) {
        AstQuery *query = query_node(p,
                                     is_tight              ? AST_INTERSECT
                                     : next_is(p, "UNION") ? AST_UNION
                                                           : AST_EXCEPT,
                                     left->span);
        TRY(query);
        p->next++;
        query->all = !take(p, "DISTINCT") && take(p, "ALL");
        query->left = left;
        TRY((query->right = is_tight ? parse_operand(p) : parse_set_operations(p, true)) && branch_grow(p));
        query->span = span_since(p, first);
        left = query;
    }
    branch_close(p, outer);
    return left;
}

static bool take_rows(Parser *p) {
    return take(p, "ROWS") || take(p, "ROW");
}

/* Drivers put parentheses around a count, or cast it. */
static bool parse_row_count(Parser *p, int64_t *count) {
    bool is_cast = take(p, "CAST ("), is_enclosed = is_cast || take(p, "(");
    TRY(parse_count(p, "the number of rows", count));
    const Token *first = p->next;
    Type type = TYPE(BIGINT);
    if (take(p, is_cast ? "AS" : "::")) TRY(parse_type(p, &type, &(int64_t){0}));
    if (!type_is_integer(type)) SYNTAX_ERROR(p, span_since(p, first), NULL, "the number of rows is an integer");
    return !is_enclosed || expect_phrase(p, ")");
}

static bool parse_fetch(Parser *p, AstQuery *query) {
    const char *form = "the form is FETCH FIRST 3 ROWS ONLY, or FETCH FIRST 3 ROWS WITH TIES";
    if (!take(p, "FIRST") && !take(p, "NEXT")) UNEXPECTED(p, "FIRST", form);
    query->has_limit = true;
    query->limit = 1;
    if (!take_rows(p)) {
        TRY(parse_row_count(p, &query->limit));
        if (!take_rows(p)) UNEXPECTED(p, "ROWS", form);
    }
    const Token *first = p->next;
    query->with_ties = take(p, "WITH TIES");
    if (!query->with_ties && !take(p, "ONLY")) UNEXPECTED(p, "ONLY or WITH TIES", form);
    if (query->with_ties && !query->order_by.count)
        SYNTAX_ERROR(p, span_since(p, first), "add an ORDER BY", "without an order there are no ties");
    return true;
}

static bool parse_limit(Parser *p, AstQuery *query) {
    if (take(p, "FETCH")) return parse_fetch(p, query);
    if (!take(p, "LIMIT") || take(p, "ALL") || take(p, "NULL")) return true;
    query->has_limit = true;
    TRY(parse_row_count(p, &query->limit));
    if (next_is(p, ","))
        SYNTAX_ERROR(p, token_span(p, p->next), "write LIMIT count OFFSET skipped", "LIMIT takes one number");
    return true;
}

static AstQuery *parse_tail(Parser *p, AstQuery *query) {
    if (!next_is(p, "ORDER BY") && !next_is(p, "LIMIT") && !next_is(p, "OFFSET") && !next_is(p, "FETCH")) return query;
    if (query->has_limit || query->offset) TRY(query = wrap(p, query));
    TRY(reject_foreign(p, PLACE_CLAUSE));
    if (take(p, "ORDER BY")) {
        query->order_by = (AstOrders){0};
        TRY(parse_order_list(p, &query->order_by));
    }
    TRY(parse_limit(p, query));
    if (take(p, "OFFSET")) {
        TRY(parse_row_count(p, &query->offset));
        take_rows(p);
        if (!query->has_limit) TRY(parse_limit(p, query));
    }
    return query;
}

static bool parse_with(Parser *p, AstQuery *holder) {
    TRY(reject_foreign(p, PLACE_CLAUSE) && take(p, "WITH"));
    do {
        AstWith with = {0};
        TRY(parse_name(p, "a name for the query", &with.name));
        if (next_is_subquery(p)) UNEXPECTED(p, "AS", "the form is WITH name AS (SELECT …)");
        if (next_is(p, "(")) TRY(parse_name_list(p, "a name for the column", &with.columns));
        TRY(expect_phrase(p, "AS"));
        if (!take(p, "MATERIALIZED")) take(p, "NOT MATERIALIZED");
        TRY((with.query = parse_subquery(p)) && list_push(p->cx, &holder->with, with));
    } while (take(p, ","));
    return true;
}

static AstQuery *parse_query(Parser *p) {
    const Token *first = p->next;
    TRY(parser_descend(p));
    unsigned outer = branch_open(p);
    OverScope outer_overs = p->overs;
    p->overs = (OverScope){0};
    AstQuery holder = {0};
    if (next_is(p, "WITH")) TRY(parse_with(p, &holder));
    if (holder.with.count && (next_is(p, "INSERT") || next_is(p, "UPDATE") || next_is(p, "DELETE")))
        UNEXPECTED(p, "a query", "put WITH inside the statement: INSERT INTO t WITH …, or in its subquery");
    AstQuery *query = parse_set_operations(p, false);
    TRY(query);
    if (holder.with.count) {
        if (query->with.count) TRY(query = wrap(p, query));
        query->with = holder.with;
    }
    TRY((query = parse_tail(p, query)) && resolve_overs(p));
    query->span = span_since(p, first);
    p->overs = outer_overs;
    branch_close(p, outer);
    p->depth--;
    return query;
}

AstQuery *parse_subquery(Parser *p) {
    unsigned outer = branch_open(p);
    TRY(expect_phrase(p, "("));
    AstQuery *query = parse_query(p);
    TRY(query);
    if (next_is(p, "EMIT")) {
        SYNTAX_ERROR(p, token_span(p, p->next),
                     "to use a result's changes or intervals, write ISTREAM (…), DSTREAM (…) or HISTORY (…)",
                     "EMIT goes only at the end of a statement");
    }
    TRY(expect_phrase(p, ")") && branch_grow(p));
    branch_close(p, outer);
    return query;
}

AstQuery *parse_outer_query(Parser *p) {
    AstQuery *query = parse_query(p);
    const Token *first = p->next;
    if (!query || !take(p, "EMIT")) return query;
    query->emit = take(p, "INTERVALS") ? AST_EMIT_INTERVALS
                  : take(p, "CHANGES") ? AST_EMIT_CHANGES
                  : take(p, "FINAL")   ? AST_EMIT_FINAL
                                       : AST_EMIT_DEFAULT;
    if (query->emit == AST_EMIT_DEFAULT)
        UNEXPECTED(p, "INTERVALS, CHANGES or FINAL", "a window's result leaves when the window closes, with no EMIT");
    query->emit_span = span_since(p, first);
    return query;
}
