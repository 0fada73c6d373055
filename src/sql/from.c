/* The FROM clause: sources, joins and GROUP APPLY. */
#include "sql/grammar.h"

static const struct {
    const char *phrase;
    AstJoinKind kind;
} JOINS[] = {
    {"JOIN", AST_JOIN_INNER},           {"INNER JOIN", AST_JOIN_INNER},     {"LEFT JOIN", AST_JOIN_LEFT},
    {"LEFT OUTER JOIN", AST_JOIN_LEFT}, {"RIGHT JOIN", AST_JOIN_RIGHT},     {"RIGHT OUTER JOIN", AST_JOIN_RIGHT},
    {"FULL JOIN", AST_JOIN_FULL},       {"FULL OUTER JOIN", AST_JOIN_FULL},
};

static AstFrom *parse_joins(Parser *p);

AstFrom *ast_from(Parser *p, AstFromKind kind, Span span) {
    AstFrom *from = NEW(p->cx, AstFrom);
    TRY(from);
    from->kind = kind;
    from->span = span;
    return from;
}

static bool parse_named(Parser *p, AstFrom *from) {
    skip_schema(p);
    if (!token_is_name(p->next) || next_is(p, "GROUP BY") || next_is(p, "ORDER BY")) {
        UNEXPECTED(p, "a stream, a table, a 'file' or a (query)",
                   next_is(p, "SELECT") ? "a subquery goes in parentheses" : NULL);
    }
    TRY(take_value(p, &from->name));
    if (next_is(p, ".") || next_is(p, "/")) {
        SYNTAX_ERROR(p, token_span(p, p->next),
                     "there are no schemas, and a path goes in single quotes: FROM 'file.csv'",
                     "the name of a stream or table is one word");
    }
    if (!take(p, "(")) return true;
    from->kind = AST_FROM_FUNCTION;
    return take(p, ")") || (parse_expr_list(p, &from->args) && expect_phrase(p, ")"));
}

static AstFrom *parse_bare_source(Parser *p) {
    const Token *first = p->next;
    TRY(reject_foreign(p, PLACE_FROM));
    /* A function may read the columns on its left with or without this word. */
    if (next_is(p, "LATERAL") && token_is_name(first + 1) && phrase_match(p, first + 2, "(")) p->next++;
    AstFrom *from = ast_from(p, AST_FROM_NAME, token_span(p, first));
    TRY(from);
    if (next_is_conversion(p) || next_is(p, "(")) {
        from->kind = AST_FROM_QUERY;
        TRY(from->query = next_is(p, "(") ? parse_subquery(p) : parse_conversion(p));
    } else if (first->kind == TOKEN_STRING) {
        from->kind = AST_FROM_FILE;
        TRY(parse_path(p, &from->name));
    } else {
        TRY(parse_named(p, from));
    }
    from->span = span_since(p, first);
    return from;
}

AstFrom *parse_source(Parser *p) {
    AstFrom *from = parse_bare_source(p);
    return from && parse_windows(p, from) ? from : NULL;
}

static bool parse_cubes(Parser *p, AstFrom *from) {
    const Token *first = p->next;
    if (take(p, "USING CUBES"))
        TRY(parse_name_list(p, "a cube", &from->cubes));
    else if (!take(p, "USING NO CUBES"))
        return true;
    from->names_cubes = true;
    if (from->kind == AST_FROM_NAME) return true;
    SYNTAX_ERROR(p, span_since(p, first), "put it right after the table's name", "only a stored table has cubes");
}

/* Windows go before the alias, after it, or both. */
static bool parse_trimmings(Parser *p, AstFrom *from) {
    const Token *first = p->next;
    TRY(parse_windows(p, from) && parse_cubes(p, from));
    AstName alias = {0};
    TRY(parse_alias(p, &alias));
    if (alias.text) {
        from->alias = alias;
        from->column_aliases = (AstNames){0};
        /* Only names can follow the parenthesis, so `FROM s WHER (a > 1)` is reported at the misspelt word. */
        const Token *name = p->next + 1;
        bool has_columns = next_is(p, "(") && token_is_name(name) &&
                           (phrase_match(p, name + 1, ",") || phrase_match(p, name + 1, ")"));
        if (has_columns) TRY(parse_name_list(p, "a name for the column", &from->column_aliases));
    }
    TRY(parse_windows(p, from) && parse_cubes(p, from));
    if (from->kind != AST_FROM_JOIN || p->next == first) return true;
    SYNTAX_ERROR(p, span_since(p, first), "make it a subquery: (SELECT … FROM a JOIN b …)",
                 "a join in parentheses takes no window or alias");
}

static bool parse_apply_keys(Parser *p, AstFrom *apply) {
    TRY(expect_phrase(p, "("));
    do {
        AstItem key = {.expr = parse_expr(p)};
        TRY(key.expr && parse_alias(p, &key.alias) && list_push(p->cx, &apply->keys, key));
    } while (take(p, ","));
    return expect_phrase(p, ")");
}

/* Any number of GROUP APPLY clauses after `source`, which starts at `first`. */
static AstFrom *parse_applies(Parser *p, AstFrom *source, const Token *first) {
    const char *form = "the form is FROM s GROUP APPLY (key) AS g (SELECT … FROM g)";
    while (take(p, "GROUP APPLY")) {
        AstFrom *apply = ast_from(p, AST_FROM_APPLY, source->span);
        TRY(apply);
        if (!next_is(p, "(")) UNEXPECTED(p, "the keys in parentheses", form);
        TRY(parse_apply_keys(p, apply));
        take(p, "AS");
        if (!token_is_name(p->next)) UNEXPECTED(p, "a name for each key's rows", form);
        TRY(take_value(p, &apply->name));
        if (!next_is(p, "(")) UNEXPECTED(p, "the branch in parentheses", form);
        TRY(apply->query = parse_subquery(p));
        apply->left = source;
        apply->span = span_since(p, first);
        TRY(branch_grow(p) && parse_trimmings(p, apply));
        apply->written = span_since(p, first);
        source = apply;
    }
    return source;
}

static AstFrom *parse_operand(Parser *p) {
    const Token *first = p->next;
    unsigned outer = branch_open(p);
    AstFrom *from = NULL;
    if (!next_is_subquery(p) && take(p, "(")) {
        TRY(parser_descend(p) && (from = parse_joins(p)) && expect_phrase(p, ")"));
        p->depth--;
    } else {
        from = parse_bare_source(p);
    }
    TRY(from && parse_trimmings(p, from));
    if (from->kind != AST_FROM_JOIN) from->written = span_since(p, first);
    TRY(from = parse_applies(p, from, first));
    branch_close(p, outer);
    return from;
}

static bool take_join(Parser *p, AstJoinKind *kind) {
    for (size_t i = 0; i < COUNT_OF(JOINS); i++) {
        if (take(p, JOINS[i].phrase)) {
            *kind = JOINS[i].kind;
            return true;
        }
    }
    return false;
}

static bool parse_join_condition(Parser *p, AstFrom *join) {
    if (take(p, "ON")) return (join->on = parse_expr(p)) != NULL;
    if (take(p, "USING")) return parse_name_list(p, "a column", &join->using);
    bool has_within = phrase_match(p, p->next - 1, "WITHIN") || next_is(p, "WITHIN");
    UNEXPECTED(p, "ON or USING",
               has_within ? "give the sides windows in place of WITHIN: a [RANGE 1 HOUR] JOIN b [RANGE 1 HOUR] ON …"
                          : "to pair all rows, write CROSS JOIN");
}

AstFrom *ast_join(Parser *p, AstFrom *left, AstFrom *right, const Token *first) {
    AstFrom *join = right ? ast_from(p, AST_FROM_JOIN, span_since(p, first)) : NULL;
    TRY(join && branch_grow(p));
    join->left = left;
    join->right = right;
    return join;
}

static AstFrom *parse_joins(Parser *p) {
    const Token *first = p->next;
    unsigned outer = branch_open(p);
    AstFrom *from = parse_operand(p);
    while (from) {
        AstJoinKind kind = AST_JOIN_INNER;
        const Token *joiner = p->next;
        bool is_cross = take(p, "CROSS JOIN"), is_natural = !is_cross && take(p, "NATURAL");
        if (!is_cross && !take_join(p, &kind)) {
            if (is_natural) UNEXPECTED(p, "JOIN", NULL);
            if (next_is(p, "OUTER JOIN")) UNEXPECTED(p, "a kind of join", "write LEFT JOIN, RIGHT JOIN or FULL JOIN");
            break;
        }
        Span words = span_since(p, joiner);
        TRY(from = ast_join(p, from, parse_operand(p), first));
        from->written = words;
        from->join = kind;
        from->natural = is_natural;
        if (!is_cross && !is_natural) TRY(parse_join_condition(p, from));
        from->span = span_since(p, first);
        from = parse_applies(p, from, first);
    }
    branch_close(p, outer);
    return from;
}

AstFrom *parse_from(Parser *p) {
    const Token *first = p->next;
    unsigned outer = branch_open(p);
    AstFrom *from = parse_joins(p);
    while (from && take(p, ",")) {
        Span comma = token_span(p, p->next - 1);
        TRY(from = ast_join(p, from, parse_joins(p), first));
        from->written = comma;
    }
    branch_close(p, outer);
    return from;
}
